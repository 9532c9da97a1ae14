//! One's own account.

use botq_protocol::Refusal;
use botq_protocol::admin::{ChangePassword, SetOwnTimeZone};
use maud::html;

use super::entrance::new_password;
use super::grants;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let me = &visit.identity;
    let facts = html! { dl.facts {
        (fact("Name", &me.name))
        (fact("Mail", me.email.as_deref().unwrap_or("None. An admin can add one, for alerts and password resets.")))
        (fact("Roles", grants::show(&me.grants)))
        (fact("Session ends", exact(me.expires)))
    } };
    let zone = Field::text("time_zone", "Time zone for mail")
        .value(me.time_zone.as_deref().unwrap_or_default())
        .example(visit.time_zone.as_deref().unwrap_or("Europe/Berlin"))
        .hint("The console itself shows times in your browser's zone.");
    let zone = visit.form::<SetOwnTimeZone>(None).with("time_zone", "").field(zone).done("Saved.");
    let password = visit
        .form::<ChangePassword>(None)
        .field(
            Field::new(Kind::Password("current-password"), "password", "Present password")
                .required(),
        )
        .field(new_password("new_password", "New password"))
        .done("Your password is changed, and your other sessions have ended.");
    Ok(Page::new("Your account").body(html! { div.halves {
        div.stack { (card("Profile", "", facts)) (card("Time zone", "", zone.inline("Save"))) }
        (card("Password", "", password.inline("Change password")))
    } }))
}
