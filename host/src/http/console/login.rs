//! Logging in with a key. The browser keeps a session, never the key.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{ORIGIN, SET_COOKIE};
use axum::response::{IntoResponse, Redirect};

use super::operator::{Form, SESSION_COOKIE, Submitted};
use super::{Outcome, page, page_with};
use crate::access::SESSION_LIFETIME;
use crate::http::Services;

const ATTRIBUTES: &str = "Path=/console; HttpOnly; SameSite=Lax";

#[derive(Default, Template)]
#[template(path = "console/login.html")]
struct Login {
    problem: String,
}

pub async fn show() -> Outcome {
    page(&Login::default())
}

pub async fn log_in(State(services): State<Arc<Services>>, Form(fields, head): Form) -> Outcome {
    let session = match services.access.open_session(fields.get("key").trim()) {
        Ok(session) => session,
        Err(error) => return page_with(StatusCode::FORBIDDEN, &Login { problem: error.detail }),
    };
    // TLS ends at a proxy, so only the browser knows of it.
    let is_https = head.headers.get(ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
    let (secure, seconds) = (if is_https { "; Secure" } else { "" }, SESSION_LIFETIME.as_secs());
    let cookie = format!("{SESSION_COOKIE}={session}; Max-Age={seconds}; {ATTRIBUTES}{secure}");
    Ok(([(SET_COOKIE, cookie)], Redirect::to("/console")).into_response())
}

pub async fn log_out(_: Submitted) -> impl IntoResponse {
    let cookie = format!("{SESSION_COOKIE}=; Max-Age=0; {ATTRIBUTES}");
    ([(SET_COOKIE, cookie)], Redirect::to("/console/login"))
}
