//! The tokens of bots and scripts.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::grants;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListTokens { cursor: visit.query("cursor")? }).await?;
    let create = visit.form::<CreateToken>(None).field(Field::text("name", "Name").required());
    let create = grants::edit(create, &[Grant::everywhere(Role::Bot)])
        .field(html! { div.fields {
            (extras(&[], &[]))
            (Field::text("bot", "Fixed bot name").hint("Otherwise each bot gives its own."))
            (Field::new(Kind::When, "expires", "Expires").example("90d, or a date").hint("Never, if empty."))
        } })
        .done("Copy the token now: it is not shown again. Bots read it from BOTQ_TOKEN.")
        .reveal("token");
    let rows = html! { @for token in &list.tokens { (row(&visit, token)) } };
    let page = Page::new("Tokens").summary("Bots and scripts sign in with a token.");
    Ok(page
        .tools(create.icon("plus").class("primary").dialog(
            "New token",
            "New token",
            "Make the token",
        ))
        .body(html! {
            section.card {
                (table(&["Name", "Roles", "Labels and rights", "Bot", "Made", "Expires", ""], rows))
                (page_footer(&visit.here, list.next.as_deref()))
            }
        }))
}

fn extras(labels: &[String], rights: &[String]) -> Markup {
    html! {
        (Field::list("labels", "Item labels", labels).hint("It gets the items that name one."))
        (Field::list("rights", "Further rights", rights).hint("Operations, such as queue.create."))
    }
}

fn row(visit: &Visit, token: &TokenInfo) -> Markup {
    let name = &token.name;
    let edit = visit
        .form::<UpdateToken>(None)
        .with("name", name)
        .with("labels", [(); 0])
        .with("rights", [(); 0]);
    let edit = grants::edit(edit, &token.grants)
        .field(html! { div.fields { (extras(&token.labels, &token.rights)) } });
    let revoke = visit.form::<RevokeToken>(None).with("name", name).done("Revoked.");
    let revoke =
        revoke.explain("Whatever uses it is refused from now on, and its waiting locks end.");
    html! { tr {
        td { strong { (name) } }
        td.prose { (grants::show(&token.grants)) }
        td.prose { (tags(&token.labels)) (tags(&token.rights)) }
        td { (optional(token.bot.as_ref())) }
        td.soft { (relative(token.created)) " by " (token.created_by) }
        td.soft { (relative(token.expires)) @if token.expires.is_none() { "Never" } }
        td { div.tools {
            (edit.done("Saved.").class("small").dialog("Edit", &format!("Edit {name}"), "Save"))
            (revoke.class("small danger").dialog("Revoke", &format!("Revoke {name}?"), "Revoke"))
        } }
    } }
}
