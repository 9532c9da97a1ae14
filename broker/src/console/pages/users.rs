//! The people who can sign in.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::grants;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListUsers { cursor: visit.query("cursor")? }).await?;
    let invite = visit.form::<CreateUser>(None).field(Field::text("name", "Name").required());
    let invite = grants::edit(invite.field(email()), &[Grant::everywhere(Role::Viewer)])
        .done("Give them this link. It works once, and lets them choose a password.")
        .reveal("link");
    let rows = html! { @for user in &list.users { (row(&visit, user)) } };
    let page = Page::new("Users").summary("People sign in with a password, and have roles.");
    Ok(page
        .tools(invite.icon("plus").class("primary").dialog("New user", "New user", "Invite"))
        .body(html! {
            section.card {
                (table(&["Name", "Status", "Mail", "Roles", "Last sign-in", ""], rows))
                (page_footer(&visit.here, list.next.as_deref()))
            }
        }))
}

fn email() -> Field {
    Field::new(Kind::Email, "email", "Mail address").hint("For alerts and password resets.")
}

fn row(visit: &Visit, user: &UserInfo) -> Markup {
    let name = &user.name;
    let edit = visit.form::<UpdateUser>(None).with("name", name).with("email", "");
    let edit = grants::edit(edit.field(email().value(optional(user.email.as_ref()))), &user.grants)
        .field(
            Field::new(Kind::Check, "disabled", "Disabled")
                .value(user.disabled)
                .hint("Ends their sessions, and keeps them out."),
        )
        .done("Saved.");
    let reset = visit
        .form::<ResetUser>(None)
        .with("name", name)
        .explain("Makes a one-time link by which they choose a new password.")
        .done("Give them this link. It works once.")
        .reveal("link");
    let delete = visit.form::<DeleteUser>(None).with("name", name);
    let delete = delete.explain("Their sessions end at once. The audit trail keeps their name.");
    html! { tr {
        td { strong { (name) } }
        td {
            @if user.disabled { (badge(Tone::Plain, "Disabled")) }
            @else if user.has_password { (badge(Tone::Good, "Active")) }
            @else { (badge(Tone::Waiting, "Invited")) }
        }
        td { (optional(user.email.as_ref())) }
        td.prose { (grants::show(&user.grants)) }
        td.soft { (relative(user.last_sign_in)) }
        td { div.tools {
            (edit.class("small").dialog("Edit", &format!("Edit {name}"), "Save"))
            (reset.class("small").dialog("Reset password", &format!("Reset the password of {name}"), "Make the link"))
            @if name != visit.name() {
                (delete.done("Deleted.").class("small danger").dialog("Delete", &format!("Delete {name}?"), "Delete"))
            }
        } }
    } }
}
