//! The pages for somebody who has no session.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use maud::html;

use crate::console::kit::*;
use crate::console::session::{ASK_FOR_RESET, SIGN_IN};
use crate::service::Service;

fn name() -> Field {
    Field::new(Kind::UserName, "name", "Name").required()
}

pub fn new_password(name: &str, label: &str) -> Field {
    Field::new(Kind::Password("new-password"), name, label)
        .required()
        .hint("At least 8 characters.")
}

fn shown(page: Page) -> Html<String> {
    Html(page.alone().0)
}

pub async fn sign_in(State(service): State<Arc<Service>>, uri: Uri) -> Html<String> {
    let here = Link::of(&uri);
    // Anything else could lead to another site.
    let then = here.get("then").filter(|then| then.starts_with("/console")).unwrap_or("/console");
    let password = Field::new(Kind::Password("current-password"), "password", "Password");
    let form = Form::post(SIGN_IN).field(name()).field(password.required()).then(then);
    let page = Page::new("Sign in").body(html! {
        @if service.first_user_link().is_some() {
            (notice(Tone::Waiting, "There is no user yet. Open the link that botq printed when it started."))
        }
        (form.inline("Sign in"))
    });
    shown(page.summary(html! { a href=(Link::to("/forgotten")) { "Forgot your password?" } }))
}

pub async fn forgotten() -> Html<String> {
    let form = Form::post(ASK_FOR_RESET)
        .explain("botq mails you a link. Without a mail address, ask an admin for one.")
        .field(name())
        .done("If that user has a mail address, a link is on its way.")
        .then(Link::to("/sign-in"));
    let back = html! { a href=(Link::to("/sign-in")) { "Back to the sign-in" } };
    shown(Page::new("Reset your password").body(form.inline("Send the link")).summary(back))
}

/// Opening a link does not use it up, since mail scanners open links too.
pub async fn link(State(service): State<Arc<Service>>, Path(link): Path<String>) -> Html<String> {
    let form = Form::post(SIGN_IN).with("link", &link).then(Link::to(""));
    let (title, form) = match service.user_of_link(&link) {
        Ok(Some(user)) => {
            ("Choose a password", form.explain(&format!("You will sign in as {user}.")))
        }
        Ok(None) => {
            ("Welcome to botq", form.explain("Make the first user, who is an admin.").field(name()))
        }
        Err(refusal) => {
            let page =
                Page::new("This link no longer works").body(notice(Tone::Bad, refusal.message));
            return shown(page.summary(html! { a href=(Link::to("/sign-in")) { "Sign in" } }));
        }
    };
    shown(Page::new(title).body(form.field(new_password("password", "Password")).inline("Sign in")))
}
