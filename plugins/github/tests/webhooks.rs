//! What GitHub's events mean.

use feedloom_plugin_github::PLUGIN;
use feedloom_sdk::testing::{Meaning, NOW, Submitting, data};
use feedloom_sdk::{Activity, Value, foreign_name, json};

/// The fixture, with these members set.
fn event(name: &str, changes: &[(&str, Value)]) -> Submitting {
    let mut payload: Value =
        serde_json::from_str(include_str!("../fixtures/issues.json")).expect("the fixture is JSON");
    for (path, value) in changes {
        *path.split('.').fold(&mut payload, |object, key| &mut object[key]) = value.clone();
    }
    PLUGIN.submit(payload.to_string()).header("X-GitHub-Event", name)
}

fn retraction(activity: &Activity) -> Meaning {
    Meaning::Retract(foreign_name(&activity.actor, activity.foreign_id()))
}

#[test]
fn an_issue_is_its_authors_activity_on_the_repositorys_feed() {
    let issue = event("issues", &[]).activity();
    assert_eq!((issue.actor.as_str(), issue.kind.as_str()), ("github:ann", "github.issue"));
    assert_eq!(issue.audience.as_ref().unwrap().to, ["public", "feed:github:mill/loom"]);
    assert_eq!(data(&issue)["text"], "It stops at thread 400.");
    assert_eq!(issue.topics, ["bug"]);
    assert_eq!(event("issues", &[("action", json!("edited"))]).activity(), issue);
}

#[test]
fn closing_is_the_senders_activity_and_deleting_retracts_both() {
    let closed_at = ("issue.closed_at", json!("2027-01-02T12:00:00Z"));
    let closed = event("issues", &[("action", json!("closed")), closed_at.clone()]).activity();
    assert_eq!((closed.actor.as_str(), closed.time), ("github:bob", Some(NOW)));
    let actions = event("issues", &[("action", json!("deleted")), closed_at]).actions();
    assert!(actions.contains(&retraction(&event("issues", &[]).activity())));
    assert!(actions.contains(&retraction(&closed)));
}

#[test]
fn a_private_repository_is_seen_only_by_the_operators_audience() {
    for private in
        [("repository.private", json!(true)), ("repository.visibility", json!("internal"))]
    {
        let event = event("issues", &[private]);
        assert!(event.clone().rejection().contains("mill/loom is private"));
        let terms = json!(["user:lead", "feed:staff:{repository}"]);
        let audience = event.setting("private_audience", terms).activity().audience.unwrap();
        assert_eq!(audience.to, ["user:lead", "feed:staff:mill/loom"]);
    }
    assert!(event("issues", &[("repository.private", json!(null))]).outcome().is_err());
}

#[test]
fn a_deletion_holds_after_the_repository_turns_private() {
    let changes = [("repository.private", json!(true)), ("action", json!("deleted"))];
    let opened = event("issues", &[]).activity();
    assert!(event("issues", &changes).actions().contains(&retraction(&opened)));
}

#[test]
fn a_draft_release_is_not_announced() {
    let release = |draft| {
        let url = "https://github.com/mill/loom/releases/1";
        let release = json!({"id": 1, "tag_name": "v1", "html_url": url, "draft": draft, "prerelease": false});
        event("release", &[("action", json!("created")), ("release", release)])
    };
    assert_eq!(release(true).actions(), []);
    assert_eq!(data(&release(false).activity())["title"], "v1");
}

#[test]
fn one_star_is_one_activity() {
    let star = event("star", &[("action", json!("created"))]).activity();
    assert_eq!(event("watch", &[("action", json!("started"))]).activity(), star);
    assert_eq!(event("star", &[("action", json!("deleted"))]).actions(), [retraction(&star)]);
}

#[test]
fn a_form_encoded_body_reads_like_json() {
    let json = include_str!("../fixtures/issues.json");
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", json).finish();
    let issue = PLUGIN.submit(form).header("x-github-event", "issues").activity();
    assert_eq!(issue, event("issues", &[]).activity());
}

#[test]
fn unknown_events_yield_nothing_and_wrong_ones_a_reason() {
    assert_eq!(event("ping", &[]).actions(), []);
    assert_eq!(event("sponsorship", &[]).actions(), []);
    assert_eq!(event("issues", &[("action", json!("pinned"))]).actions(), []);
    assert!(event("release", &[]).rejection().contains("`release` is missing"));
    assert!(PLUGIN.submit("{}").rejection().contains("X-GitHub-Event"));
}

#[test]
fn every_real_payload_is_handled() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/github");
    let Ok(files) = std::fs::read_dir(folder) else {
        return eprintln!("skipped: ../shared/data/github is absent");
    };
    let (mut published, mut retracted) = (vec![], vec![]);
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let (event, action) = name.split_once("__").unwrap();
        let submit = PLUGIN.submit(std::fs::read(&path).unwrap()).header("x-github-event", event);
        match (event, action.split('.').next().unwrap()) {
            ("ping", _) | (_, "review_requested" | "synchronize") => {
                assert_eq!(submit.actions(), [], "{name}");
            }
            (_, "transferred") => assert!(submit.rejection().contains("is private")),
            (_, "deleted") => retracted.push(submit.actions().remove(0)),
            _ => {
                let activity = submit.activity();
                let data = data(&activity);
                assert!(data["title"].as_str().is_some_and(|title| !title.is_empty()), "{name}");
                assert!(data["url"].as_str().unwrap().starts_with("https://github.com/"), "{name}");
                assert!(
                    !data.to_string().contains("octo-repo"),
                    "{name} names a private repository"
                );
                published.push(retraction(&activity));
            }
        }
    }
    assert_eq!((published.len(), retracted.len()), (25, 4));
    assert!(retracted.iter().all(|retraction| published.contains(retraction)));
}
