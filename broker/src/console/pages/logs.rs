//! The files of the logs, and how logs and backups get to S3.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use bytesize::ByteSize;
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

fn download(name: impl ToString) -> Link {
    Link::to("/api/v1/logs").join(name).join("export").with("bom", true)
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListLogs { log: visit.query("log")? }).await?;
    let shipping = visit.call(GetShipping {}).await?;
    let (files, next) = visit.page_of(&list.files)?;
    let rows = html! { @for file in files { tr #{ "file-" (file.name) } {
        td { a.subject href=(download(&file.name)) { (file.name) } }
        td { (title(file.log)) }
        td.soft { (exact(file.written)) }
        td.number { (number(file.rows)) }
        td.number { (size(file.bytes)) }
        td { (badge(if file.shipped_bytes == file.bytes { Tone::Good } else { Tone::Later }, title(file.shipped()))) }
    } } };
    let none = empty("No files here", "A log gets its first file with its first row.");
    let whole = html! { @for log in LogKind::ALL { a href=(download(log)) { (title(log)) } } };
    let page = Page::new("Logs and backups")
        .summary("The four CSV logs, and what is shipped to S3.")
        .tools(menu(html! { (icon("download")) "Download a whole log" }, whole));
    Ok(page.live().body(html! {
        @if let Some(why) = &list.error { (notice(Tone::Bad, format!("Newer rows wait in the store: {why}"))) }
        (shipped(&visit, &shipping))
        section.card #files {
            header { (switch(&visit.here, "log", LogKind::ALL)) }
            (table_or(&["File", "Log", "Last row", "#Rows", "#Size", "Shipped"], rows, none))
            (page_footer(&visit.here, next.as_deref()))
        }
    }))
}

fn shipped(visit: &Visit, status: &ShippingStatus) -> Markup {
    let Some(url) = &status.url else {
        return html! { p.soft { "Nothing is shipped: the configuration file has no table " code { "[shipping]" } "." } };
    };
    let logs = visit.form::<ShipLogs>(None).done("The logs are on their way.");
    let backup = visit.form::<ShipBackup>(None).done("A backup is ordered.");
    let errors = [("logs", &status.logs_error), ("backups", &status.backup_error)];
    let backups = html! { @for backup in status.backups.iter().take(10) { tr #{ "backup-" (backup.number) } {
        td { (exact(backup.time)) }
        td.number { (size(backup.bytes)) }
        td { (copy_button("Copy its address", &backup.url)) }
    } } };
    let backups =
        table_or(&["Taken", "#Size", ""], backups, empty("No backup has been shipped", ""));
    html! {
        @for (cargo, error) in errors { @if let Some(error) = error {
            (notice(Tone::Bad, html! {
                h2 { "Shipping of " (cargo) " fails, and is tried again." }
                p { (error.message) }
                p.soft { (counted(error.tries, "failure")) " since " (exact(error.since)) }
            }))
        } }
        div.halves {
            (card("Shipping", html! { @if status.ships_logs { (logs.button("Ship the logs now")) } }, html! { dl.facts {
                (fact("To", html! { code { (url) } }))
                (fact("Logs", match status.waiting_files {
                    _ if !status.ships_logs => "Not shipped".into(),
                    0 => "Nothing waits".into(),
                    files => format!("{} waiting, in {}", size(status.waiting_bytes), counted(files, "file")),
                }))
                (fact("Backup", match status.waiting_backup {
                    Some(_) => format!("One waits; {} sent", size(status.sent_bytes)),
                    None => "Nothing waits".into(),
                }))
                (fact("Next backup", html! { @if status.next_backup.is_some() { (exact(status.next_backup)) } @else { "Only on demand" } }))
            } }))
            (card("Latest backups", backup.button("Back up now"), backups))
        }
    }
}
