//! The demo's page, its pictures and its sign-in. `feedloom serve` has none of these routes.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::json;

use super::Services;
use super::call::Segments;
use super::html::{Document, HTML, SVG, assets, render};
use super::reply::Reply;
use crate::access::MAX_TOKEN_LIFETIME;
use crate::model::{Result, UserName};

/// The colours of the top and the foot of the sky, the sun, and the hills.
const PALETTES: [[&str; 4]; 6] = [
    ["#f6a785", "#fde9c4", "#fffaf0", "#5b3a63"],
    ["#5aa9e0", "#dcf1f7", "#fffbe6", "#14524f"],
    ["#a9b4e6", "#f7e3ea", "#ffffff", "#2f3d73"],
    ["#35307a", "#f59f7d", "#ffe3b0", "#221a45"],
    ["#f2c14e", "#fdf3d0", "#ffffff", "#7a3b22"],
    ["#0e1b3d", "#3f6f9e", "#f2f5ff", "#070d20"],
];

pub fn routes() -> Router<Arc<Services>> {
    assets!["demo/demo.css", "demo/main.js", "demo/api.js", "demo/feed.js", "demo/side.js"]
        .route("/demo", get(show_page))
        .route("/demo/tokens/{user}", post(sign_in))
        .route("/demo/pictures/{number}", get(draw_picture))
        .route("/demo/avatars/{user}", get(draw_avatar))
}

#[derive(Template)]
#[template(path = "demo/page.html")]
struct Page<'a> {
    views: Vec<&'a str>,
    templates: Vec<&'a str>,
}

async fn show_page(State(services): State<Arc<Services>>, request: HeaderMap) -> Result<Response> {
    let plugins = services.plugins.live();
    let page = Page { views: plugins.view_names(), templates: plugins.template_names() };
    Ok(Document::new(HTML, "no-cache", render(&page)?).answer(&request))
}

/// Stands in for a real site's backend, which would first check a password.
async fn sign_in(
    State(services): State<Arc<Services>>,
    Segments(user): Segments<UserName>,
) -> Result<Reply> {
    let access = &services.access;
    let backend =
        access.authenticate(services.settings.admin_key.as_deref().unwrap_or_default())?;
    let (token, _) = access.mint_token(&backend, user, None, MAX_TOKEN_LIFETIME).await?;
    Ok(Reply::json(&json!({"token": token})))
}

#[derive(Template)]
#[template(path = "demo/picture.svg")]
struct Picture {
    palette: [&'static str; 4],
    sun: u32,
    /// The outline of each ridge, the farthest first.
    ridges: Vec<String>,
}

async fn draw_picture(Segments(number): Segments<u8>, request: HeaderMap) -> Result<Response> {
    let ridge = |depth: u8| {
        let (phase, depth) = (f32::from(number) * 2.3 + f32::from(depth) * 4.1, f32::from(depth));
        let point = |step: u8| {
            let x = f32::from(step) * 8.0;
            let waves = [(0.006, 40.0), (0.017, 17.0), (0.043, 6.0), (0.11, 2.0)];
            let height: f32 =
                waves.iter().map(|(rate, size)| (x * rate + phase * size).sin() * size).sum();
            format!("{x},{:.0} ", 290.0 + depth * 58.0 + height)
        };
        (0..=100).map(point).collect()
    };
    let picture = Picture {
        palette: PALETTES[usize::from(number) % PALETTES.len()],
        sun: 180 + u32::from(number) * 270 % 460,
        ridges: (0..5).map(ridge).collect(),
    };
    Ok(Document::new(SVG, "no-cache", render(&picture)?).answer(&request))
}

#[derive(Template)]
#[template(path = "demo/avatar.svg")]
struct Avatar {
    initial: char,
    hue: u32,
}

async fn draw_avatar(Segments(user): Segments<UserName>, request: HeaderMap) -> Result<Response> {
    let initial = user.chars().next().unwrap_or_default().to_ascii_uppercase();
    let avatar = Avatar { initial, hue: u32::from(initial) * 137 % 360 };
    Ok(Document::new(SVG, "no-cache", render(&avatar)?).answer(&request))
}
