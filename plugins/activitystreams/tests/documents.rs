//! What Activity Streams documents mean.

use feedloom_plugin_activitystreams::PLUGIN;
use feedloom_sdk::testing::{Meaning, NOW, Submitting, data};
use feedloom_sdk::{ForeignName, Reaction, Value, foreign_name, json};

const ANN: &str = "https://social.example/ann";
const BOB: &str = "https://other.example/bob";
const NOTE: &str = "https://social.example/ann/1";

fn send(document: Value) -> Submitting {
    PLUGIN.submit(document.to_string())
}

fn with(mut object: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object
}

fn note(more: Value) -> Value {
    with(json!({"id": NOTE, "type": "Note", "attributedTo": ANN, "content": "Hi"}), more)
}

fn by(actor: &str, sort: &str, object: Value) -> Value {
    json!({"type": sort, "actor": actor, "object": object})
}

fn audience(document: Value) -> Vec<String> {
    send(document).activity().audience.expect("it has an audience").to
}

#[test]
fn a_create_publishes_its_object() {
    let post = PLUGIN.submit(include_str!("../fixtures/create.json")).activity();
    assert_eq!((post.actor.as_str(), post.foreign_id(), post.time), (ANN, NOTE, Some(NOW)));
    assert_eq!(data(&post)["text"], "First frost.\nBring the #lemons in.");
    assert_eq!(data(&post)["images"][0]["alt"], "A frosted leaf");
    assert_eq!(post.topics, ["lemons"]);
}

#[test]
fn addressing_is_never_widened() {
    let (followers, bob) = (format!("{ANN}/followers"), format!("user:{BOB}"));
    let only_ann = [format!("user:{ANN}")];
    assert_eq!(audience(note(json!({"to": "as:Public", "cc": [BOB]}))), ["public", &bob]);
    assert_eq!(audience(note(json!({"to": [followers]}))), ["followers"]);
    assert_eq!(audience(note(json!({"to": BOB}))), [bob.as_str()]);
    assert_eq!(audience(note(json!({"to": format!("{BOB}/followers")}))), only_ann);
    assert_eq!(audience(note(json!({"audience": {"name": "The club"}}))), only_ann);
    assert_eq!(audience(note(json!({}))), only_ann);
    for (outer, inner) in [("Public", BOB), (BOB, "Public")] {
        let create = with(by(ANN, "Create", note(json!({"to": inner}))), json!({"to": outer}));
        assert_eq!(audience(create), [bob.as_str()]);
    }
}

#[test]
fn the_callers_audience_serves_only_a_document_without_addressing() {
    let audience = |more| send(note(more)).query("to", "public").activity().audience;
    assert_eq!(audience(json!({})), None);
    assert_eq!(audience(json!({"to": []})).unwrap().to, [format!("user:{ANN}")]);
}

#[test]
fn blind_recipients_are_in_the_audience_and_nowhere_else() {
    for blind in ["bto", "bcc"] {
        for document in [
            with(by(ANN, "Create", note(json!({"to": "Public"}))), json!({blind: BOB})),
            by(ANN, "Create", note(json!({blind: [BOB]}))),
            json!({"type": "Arrive", "actor": ANN, "summary": "Here", blind: BOB}),
        ] {
            let mut post = send(document).activity();
            assert_eq!(post.audience.take().unwrap().to, [format!("user:{BOB}")]);
            assert!(!format!("{post:?}").contains("bob"));
        }
    }
}

#[test]
fn each_verb_does_what_it_means() {
    let name = ForeignName { actor: None, foreign_id: NOTE.into() };
    let like = Reaction { user: BOB.into(), kind: "like".into(), activity: Some(name.clone()) };
    let liking = by(BOB, "Like", json!(NOTE));
    assert_eq!(send(liking.clone()).actions(), [Meaning::React(like.clone())]);
    assert_eq!(send(by(BOB, "Undo", liking)).actions(), [Meaning::Unreact(like)]);

    for id in [json!(null), json!("https://other.example/bob/7")] {
        let announce = with(by(BOB, "Announce", json!(NOTE)), json!({"id": id}));
        let share = send(announce.clone()).activity();
        assert_eq!(share.refers_to_foreign.as_ref(), Some(&name));
        let undone = Meaning::Retract(foreign_name(BOB, share.foreign_id()));
        assert_eq!(send(by(BOB, "Undo", announce)).actions(), [undone]);
    }

    let update = send(by(ANN, "Update", note(json!({"content": "New", "to": BOB})))).activity();
    assert_eq!((update.foreign_id(), &data(&update)["text"]), (NOTE, &json!("New")));
    let unaddressed = send(by(ANN, "Update", note(json!({})))).actions();
    assert!(matches!(&unaddressed[..], [Meaning::Edit(post)] if post.audience.is_none()));
    let tombstone = json!({"type": "Tombstone", "id": NOTE});
    assert_eq!(
        send(by(ANN, "Delete", tombstone)).actions(),
        [Meaning::Retract(foreign_name(ANN, NOTE))]
    );
}

#[test]
fn nobody_acts_for_another() {
    assert!(send(by(BOB, "Update", note(json!({})))).rejection().contains("attributedTo"));
    assert!(
        send(by(BOB, "Undo", by(ANN, "Like", json!(NOTE))))
            .rejection()
            .contains("only the `actor`")
    );
    let deletion = send(by(BOB, "Delete", note(json!({})))).actions();
    assert_eq!(deletion, [Meaning::Retract(foreign_name(BOB, NOTE))]);
    assert_eq!(send(by(BOB, "Announce", note(json!({})))).activity().actor, BOB);
}

#[test]
fn the_actor_parameter_serves_only_a_document_that_names_none() {
    let anonymous = json!({"type": "Note", "content": "Hi"});
    assert!(send(anonymous.clone()).rejection().contains("?actor="));
    assert_eq!(send(anonymous).query("actor", "cleo").activity().actor, "cleo");
    assert_eq!(send(note(json!({}))).query("actor", "cleo").activity().actor, ANN);
}

#[test]
fn a_content_warning_is_kept_apart() {
    let post = send(note(json!({"summary": "Spoilers", "sensitive": true}))).activity();
    assert_eq!((&data(&post)["warning"], &data(&post)["text"]), (&json!("Spoilers"), &json!("Hi")));
}

#[test]
fn an_outbox_is_applied_in_the_order_that_it_happened() {
    let items = [by(ANN, "Delete", json!(NOTE)), by(ANN, "Follow", json!(BOB)), note(json!({}))];
    let actions = send(json!({"type": "OrderedCollection", "orderedItems": items})).actions();
    assert!(matches!(actions[..], [Meaning::Publish(_), Meaning::Retract(_)]), "{actions:?}");
}

fn shared(folder: &str) -> Vec<(String, Submitting)> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/activitystreams");
    let Ok(files) = std::fs::read_dir(format!("{root}/{folder}")) else {
        eprintln!("skipped: ../shared/data/activitystreams is absent");
        return vec![];
    };
    let read = |file: std::fs::DirEntry| {
        let submit = PLUGIN.submit(std::fs::read(file.path()).ok()?).query("actor", "someone");
        Some((file.file_name().into_string().ok()?, submit))
    };
    files.flatten().filter_map(read).collect()
}

#[test]
fn the_w3cs_invalid_documents_are_rejected_for_their_fault() {
    for (name, submit) in shared("w3c/fail") {
        let fault = match name.trim_end_matches(".json") {
            "bad-character-set" => "not UTF-8",
            "content-map-with-invalid-language-tag" => "de-419-DE",
            "namemap-as-name" => "`nameMap`",
            "number-as-actor" => "`actor` must be",
            "number-as-content" => "`content` must be",
            "number-at-top" => "is a JSON object",
            "ordered-collection-with-non-page-first" => "`first` must be",
            "other-context" => "`@context`",
            "relative-uri-for-url" => "`url` must be absolute",
            _ => "not `orderedItems`",
        };
        assert!(submit.rejection().contains(fault), "{name}");
    }
}

#[test]
fn valid_documents_are_never_called_invalid_and_their_posts_are_taken() {
    for (name, submit) in [shared("w3c"), shared("activitypub")].concat() {
        match submit.outcome() {
            Ok(actions) => assert!(!actions.is_empty(), "{name}"),
            // This one has the fault of fail/namemap-as-name.json.
            Err(reason) if name == "simple0011.json" => assert!(reason.contains("`nameMap`")),
            Err(reason) => {
                assert!(
                    !reason.contains("must") && !reason.contains("@context"),
                    "{name}: {reason}"
                );
                let posts =
                    ["create", "update", "objects__page", "message", "like", "announce", "misskey"];
                assert!(!posts.iter().any(|word| name.contains(word)), "{name}: {reason}");
            }
        }
    }
}
