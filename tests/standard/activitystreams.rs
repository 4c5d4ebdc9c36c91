//! Activity Streams 2.0.

use std::collections::BTreeSet;

use super::*;

const ANN: &str = "https://social.example/ann";
const BOB: &str = "https://other.example/bob";
const NOTE: &str = "https://social.example/ann/1";

fn send(client: &Client, actor: &str, sort: &str, object: Value) -> Vec<Value> {
    ingested(client, "activitystreams", json!({"type": sort, "actor": actor, "object": object}))
}

fn note(more: Value) -> Value {
    merged(json!({"type": "Note", "id": NOTE, "content": "Hi"}), more)
}

#[test]
fn every_real_document_is_taken_or_declined_and_the_invalid_are_rejected() {
    let server = Server::start();
    let route = "activitystreams?actor=someone";
    for (_, body) in documents("activitystreams/w3c/fail") {
        ingest(&server, route, body).problem(422, "rejected the payload");
    }
    let mut actors = BTreeSet::new();
    for (_, body) in
        [documents("activitystreams/w3c"), documents("activitystreams/activitypub")].concat()
    {
        match ingest(&server, route, body) {
            reply if reply.status == 200 => actors.extend(strings(&items(reply).into(), "/actor")),
            reply => drop(reply.problem(422, "rejected the payload")),
        }
    }
    for home in actors.iter().map(|actor| server.home(actor)).filter(|home| !home.ids().is_empty())
    {
        assert_rendered_by("activitystreams", &home);
    }
}

#[test]
fn create_update_like_announce_undo_and_delete_do_what_they_mean() {
    let server = Server::start();
    server.follow("fan", BOB);
    let id = string(
        &ingested(&server, "activitystreams", fixture("activitystreams/fixtures/create.json"))[0]["id"],
    );
    send(&server, ANN, "Update", note(json!({"content": "Edited"})));
    assert_eq!(server.read(&id, None).unwrap()["data"]["text"], "Edited");

    let counts = || server.home(ANN).items()[0]["counts"].clone();
    send(&server, BOB, "Like", NOTE.into());
    assert_eq!(counts(), json!({"like": 1}));
    send(&server, BOB, "Undo", json!({"type": "Like", "object": NOTE}));
    assert_eq!(counts(), json!({}));

    let announce = json!({"type": "Announce", "id": "https://other.example/7", "actor": BOB, "object": NOTE, "to": "as:Public"});
    ingested(&server, "activitystreams", &announce);
    assert_eq!(server.home("fan").items()[0]["original"]["id"], id);
    assert_rendered_by("activitystreams", &server.home("fan"));
    send(&server, BOB, "Undo", announce);
    assert_eq!(server.home("fan").ids(), NOTHING);

    send(&server, BOB, "Delete", NOTE.into());
    assert!(server.read(&id, None).is_some(), "only its actor can delete it");
    send(&server, ANN, "Delete", NOTE.into());
    assert_eq!(server.read(&id, None), None);
}

#[test]
fn an_update_without_addressing_neither_widens_nor_creates() {
    let server = Server::start();
    let update =
        json!({"type": "Update", "actor": ANN, "object": note(json!({"content": "Edited"}))});
    assert!(ingested(&server, "activitystreams", &update).is_empty());
    let id = string(&send(&server, ANN, "Create", note(json!({"to": BOB})))[0]["id"]);
    ingested(&server, "activitystreams?to=public", &update);
    assert_eq!(
        (server.home(BOB).texts(), server.read(&id, None)),
        (vec!["Edited".to_owned()], None)
    );
}

#[test]
fn a_post_for_followers_is_not_widened_by_the_caller_or_an_announce() {
    let server = Server::start();
    server.follow(BOB, ANN);
    server.follow("fan", BOB);
    let post = note(json!({"attributedTo": ANN, "to": format!("{ANN}/followers")}));
    let id = string(&ingested(&server, "activitystreams?to=public", &post)[0]["id"]);
    assert_eq!((server.home(BOB).ids(), server.read(&id, None)), (vec![id.clone()], None));
    let announce = json!({"type": "Announce", "actor": BOB, "object": post, "to": "Public"});
    assert_eq!(ingested(&server, "activitystreams", announce).len(), 1);
    assert_eq!(server.home("fan").ids(), NOTHING);
}

#[test]
fn blind_recipients_read_the_post_and_nobody_learns_of_them() {
    let server = Server::start();
    let blind = ["https://x.example/hidden-1", "https://x.example/hidden-2"];
    let post = note(json!({"to": BOB, "bto": blind[0], "bcc": [blind[1]]}));
    let id = string(&send(&server, ANN, "Create", post)[0]["id"]);
    for reader in [BOB, blind[0], blind[1]] {
        assert!(!server.read(&id, Some(reader)).unwrap().to_string().contains("hidden"));
        for template in TEMPLATES {
            let page = server.home(reader).with("template", template).page();
            assert_eq!(page.ids(), [id.as_str()]);
            assert!(!page.0.to_string().contains("hidden"), "{}", page.0);
        }
    }
    assert_eq!(server.read(&id, Some("stranger")), None);
}

#[test]
fn markup_in_a_name_or_a_warning_stays_text() {
    let server = Server::start();
    send(
        &server,
        ANN,
        "Create",
        json!({"type": "Question", "name": MARKUP, "oneOf": [{"name": MARKUP}]}),
    );
    let summary = MARKUP.replace('<', "&lt;");
    send(
        &server,
        ANN,
        "Create",
        note(json!({"summary": summary, "sensitive": true, "content": MARKUP})),
    );
    assert_rendered_by("activitystreams", &server.home(ANN));
    assert_markup_stays_text(&server.home(ANN));
}
