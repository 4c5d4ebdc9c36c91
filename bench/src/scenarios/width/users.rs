//! Profiles, relations and erasure.

use anyhow::Result;
use serde_json::json;

use super::{FIXED, Input, Sweep};
use crate::http::Request;
use crate::traffic::{batch, follow, follow_all, publication, rng};
use crate::world::{PAGE_ITEMS, post};

pub(super) async fn time(sweep: &Sweep<'_>) -> Result<()> {
    let follows = Input { what: "Follows", sizes: [10, 10_000] };
    sweep
        .route("`POST /v1/follows/batch`", follows, |size, call| {
            let follow = |number| {
                follow(format!("joiner{size}-{call}-{}", number / 100), format!("source{number}"))
            };
            batch("/v1/follows/batch", (0..size).map(follow))
        })
        .await;

    let followers = sweep.input("Followers", PAGE_ITEMS, 1_000_000);
    for size in followers.sizes {
        follow_all(
            sweep.client(),
            (0..size).map(|fan| follow(format!("fan{fan}"), format!("star{size}"))),
        )
        .await?;
    }
    let star = |size| format!("/v1/users/star{size}");
    sweep
        .listing("`GET followers`", followers, PAGE_ITEMS, |size| {
            format!("{}/followers", star(size))
        })
        .await;
    sweep
        .route("`PUT /v1/users/ID`", followers, |size, call| {
            Request::put(star(size)).json(json!({"name": format!("Star {call}")}))
        })
        .await;
    sweep.route("`GET /v1/users/ID`", followers, |size, _| Request::get(star(size))).await;
    let say = |size, _| publication(post(format!("star{size}"), "", &mut rng()));
    sweep.route("`POST /v1/activities`", followers, say).await;
    for relation in ["following", "mutes", "blocks", "lists/close"] {
        let change = async |method| {
            let request = |size, call| {
                Request::new(method, format!("/v1/users/fickle{call}/{relation}/star{size}"))
            };
            sweep.route(&format!("`{method} {relation}/ID`"), followers, request).await;
        };
        change("PUT").await;
        sweep
            .listing(&format!("`GET {relation}`"), FIXED, 1, |_| {
                format!("/v1/users/fickle0/{relation}")
            })
            .await;
        change("DELETE").await;
    }
    let remove = |size, call| Request::delete(format!("{}/followers/fan{call}", star(size)));
    sweep.route("`DELETE followers/ID`", followers, remove).await;
    sweep.listing("`GET requests`", followers, 0, |size| format!("{}/requests", star(size))).await;

    let history = sweep.input("Activities, and as many followers", 10, 50_000);
    sweep
        .prepared("`DELETE /v1/users/ID`", history, async |size, call| {
            let user = format!("leaver{size}-{call}");
            follow_all(sweep.client(), (0..size).map(|fan| follow(format!("fan{fan}"), &user)))
                .await?;
            sweep.posts(&user, size).await?;
            Ok(Request::delete(format!("/v1/users/{user}")))
        })
        .await;
    Ok(())
}
