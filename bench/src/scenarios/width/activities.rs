//! Writing and reading single activities, and what people do to them.

use std::collections::HashMap;

use anyhow::Result;
use feedloom_proto::{Activities, Activity};
use prost::Message;
use serde_json::json;

use super::{FIXED, Input, Sweep};
use crate::http::{PROTOBUF, Request};
use crate::load::{Pace, drive};
use crate::traffic::{
    WRITE_CONNECTIONS, batch, like, publication, publish, publish_all, publish_batch, rng,
};
use crate::world::{PAGE_ITEMS, TEXT_BYTES, post, text};

/// The large size leaves room for the other fields within 64 KiB.
const TEXT: Input = Input { what: "Bytes of text", sizes: [TEXT_BYTES, 64_000] };
const BATCH: Input = Input { what: "Activities", sizes: [10, 1000] };

fn data(bytes: usize) -> String {
    json!({"text": text(bytes, &mut rng())}).to_string()
}

fn as_json(bytes: usize, fields: &str) -> String {
    format!(r#"{{"actor":"writer{bytes}","kind":"post",{fields}"data":{}}}"#, data(bytes))
}

fn as_protobuf(bytes: usize) -> Activity {
    let (actor, kind) = (format!("writer{bytes}"), "post".into());
    Activity { actor, kind, data: Some(data(bytes)), ..Activity::default() }
}

fn protobuf(path: &str, message: &impl Message) -> Request {
    Request::post(path).header("accept", PROTOBUF).body(PROTOBUF, message.encode_to_vec())
}

pub(super) async fn time(sweep: &Sweep<'_>) -> Result<()> {
    let publishing = "`POST /v1/activities`";
    sweep.route(publishing, TEXT, |size, _| publication(as_json(size, ""))).await;
    sweep
        .route(&format!("{publishing}, protobuf"), TEXT, |size, _| {
            protobuf("/v1/activities", &as_protobuf(size))
        })
        .await;
    let update = |size, _| publication(as_json(size, r#""foreign_id":"named","#));
    sweep.route(&format!("{publishing}, an update by `foreign_id`"), TEXT, update).await;
    let once = |size, call| {
        publication(as_json(size, "")).header("idempotency-key", &format!("{size}-{call}"))
    };
    sweep.route(&format!("{publishing}, with `Idempotency-Key`"), TEXT, once).await;
    let terms = Input { what: "Audience terms", sizes: [1, 1000] };
    sweep
        .route(&format!("{publishing}, addressed"), terms, |size, _| {
            let to: Vec<_> = (0..size).map(|user| format!("user:addressee{user}")).collect();
            publication(as_json(TEXT_BYTES, &format!(r#""audience":{},"#, json!({"to": to}))))
        })
        .await;

    let path = "/v1/activities/batch";
    sweep
        .route("`POST …/batch`", BATCH, |size, _| {
            batch(path, (0..size).map(|_| as_json(TEXT_BYTES, "")))
        })
        .await;
    let activities =
        |size| Activities { items: (0..size).map(|_| as_protobuf(TEXT_BYTES)).collect() };
    sweep
        .route("`POST …/batch`, protobuf", BATCH, |size, _| protobuf(path, &activities(size)))
        .await;

    for size in TEXT.sizes {
        publish_all(sweep.client(), PAGE_ITEMS, |_| as_json(size, "")).await?;
    }
    for query in ["", "?template=web"] {
        let path = |size| format!("/v1/users/writer{size}/home{query}");
        sweep.page(&format!("`GET home{query}`"), TEXT, PAGE_ITEMS, path).await;
    }
    let by_name =
        |size, _| Request::get(format!("/v1/activities?actor=writer{size}&foreign_id=named"));
    sweep.route("`GET /v1/activities?foreign_id=`", TEXT, by_name).await;
    for method in ["GET", "PATCH", "DELETE"] {
        sweep
            .prepared(&format!("`{method} /v1/activities/ID`"), TEXT, async |size, _| {
                let id = publish(&mut sweep.client().connect().await?, as_json(size, "")).await?;
                let request = Request::new(method, format!("/v1/activities/{id}"));
                Ok(if method == "PATCH" {
                    request.json(r#"{"data":{"edited":true}}"#)
                } else {
                    request
                })
            })
            .await;
    }
    Ok(())
}

fn comment(id: &str, user: &str) -> Request {
    Request::post(format!("/v1/activities/{id}/comments"))
        .json(json!({"user": user, "text": "Well said"}))
}

pub(super) async fn time_reactions(sweep: &Sweep<'_>) -> Result<()> {
    let crowd = sweep.input("Likes, and as many comments", PAGE_ITEMS, 20_000);
    let mut ids = HashMap::new();
    for size in crowd.sizes {
        let id = sweep.post(&format!("liked{size}")).await?;
        drive(sweep.client(), WRITE_CONNECTIONS, Pace::Times(size), async |connection, number| {
            let user = format!("admirer{number}");
            connection.send(&like(&id, &user)).await?;
            connection.send(&comment(&id, &user)).await.map(drop)
        })
        .await?;
        ids.insert(size, id);
    }
    for method in ["PUT", "DELETE"] {
        let react = |size, call| {
            Request::new(method, format!("/v1/activities/{}/reactions/like/late{call}", ids[&size]))
        };
        sweep.route(&format!("`{method} …/reactions/like/USER`"), crowd, react).await;
    }
    sweep.route("`POST …/comments`", crowd, |size, _| comment(&ids[&size], "late")).await;
    sweep
        .listing("`GET …/comments`", crowd, PAGE_ITEMS, |size| {
            format!("/v1/activities/{}/comments", ids[&size])
        })
        .await;
    sweep.listing("`GET inbox`", crowd, 1, |size| format!("/v1/users/liked{size}/inbox")).await;
    let mark = |size, _| {
        Request::post(format!("/v1/users/liked{size}/inbox/marks")).json(json!({"read": "all"}))
    };
    sweep.route("`POST inbox/marks`", crowd, mark).await;
    sweep.page("`GET /v1/hot`", FIXED, 1, |_| "/v1/hot".into()).await;
    sweep.listing("`GET /v1/notifications`", FIXED, 1, |_| "/v1/notifications".into()).await;

    let posts = (0..100).map(|_| post("counted", "", &mut rng()));
    let counted = publish_batch(&mut sweep.client().connect().await?, posts).await?;
    let counts = |size, _| Request::get(format!("/v1/counts?ids={}", counted[..size].join(",")));
    sweep.route("`GET /v1/counts`", Input { what: "Ids", sizes: [1, 100] }, counts).await;
    for method in ["PUT", "DELETE"] {
        let hide = |_, call: usize| {
            Request::new(method, format!("/v1/users/fussy/hidden/{}", counted[call]))
        };
        sweep.route(&format!("`{method} hidden/ID`"), FIXED, hide).await;
    }
    Ok(())
}
