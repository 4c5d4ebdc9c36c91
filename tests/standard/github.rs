//! GitHub's webhooks.

use super::*;

fn deliver(client: &Client, event: &str, body: impl Into<Vec<u8>>) -> Reply {
    let request = client.request("POST", "/v1/ingest/github").header("X-GitHub-Event", event);
    request.body("application/json", body).send()
}

fn issue(change: impl FnOnce(&mut Value)) -> String {
    let mut payload = serde_json::from_str(&fixture("github/fixtures/issues.json")).unwrap();
    change(&mut payload);
    payload.to_string()
}

#[test]
fn a_follower_of_the_repository_reads_every_real_payload() {
    let (deletions, others): (Vec<_>, Vec<_>) =
        documents("github").into_iter().partition(|(name, _)| name.contains("__deleted"));
    if others.is_empty() {
        return;
    }
    let server = Server::start();
    server.follow("a", "github:Codertocat/Hello-World");
    let home = server.home("a").with("limit", 100);
    let deliver_all = |payloads: &[(String, Vec<u8>)]| {
        let mut ids = Vec::new();
        for (name, body) in payloads {
            let reply = deliver(&server, name.split_once("__").unwrap().0, body.clone());
            match name.as_str() {
                "issues__transferred.payload.json" => drop(reply.problem(422, "private")),
                _ => ids.extend(strings(&items(reply).into(), "/id")),
            }
        }
        let mut ids = sorted(ids);
        ids.dedup();
        ids
    };
    let published = deliver_all(&others);
    assert_eq!(sorted(home.ids()), published);
    assert_rendered_by("github", &home);
    assert_eq!(deliver_all(&others), published, "a redelivery adds nothing");

    let count = |kind| home.with("kind", kind).ids().len();
    let kinds = ["github.comment", "github.issue", "github.release"];
    assert_eq!(kinds.map(count), [1, 2, 1]);
    deliver_all(&deletions);
    deliver_all(&others);
    assert_eq!(kinds.map(count), [0, 0, 0], "a redelivery revives nothing");
}

#[test]
fn a_private_repository_reaches_only_the_operators_audience() {
    let server = Server::start();
    server.follow("outsider", "github:mill/loom");
    server.follow("outsider", "github:ann");
    let private = issue(|payload| payload["repository"]["private"] = true.into());
    deliver(&server, "issues", private.clone()).problem(422, "private_audience");

    let settings = json!({"private_audience": ["user:lead"]});
    server.put("/v1/plugins/github/settings", settings).expect(200);
    let id = string(&items(deliver(&server, "issues", private))[0]["id"]);
    assert_eq!(server.home("lead").ids(), [id.as_str()]);
    assert_eq!((server.home("outsider").ids(), server.read(&id, None)), (vec![], None));
}

#[test]
fn markup_in_a_title_or_body_stays_text() {
    let server = Server::start();
    let marked = issue(|payload| {
        payload["issue"]["title"] = MARKUP.into();
        payload["issue"]["body"] = MARKUP.into();
        payload["issue"]["labels"][0]["name"] = MARKUP.into();
    });
    items(deliver(&server, "issues", marked));
    assert_rendered_by("github", &server.home("github:ann"));
    assert_markup_stays_text(&server.home("github:ann"));
}

#[test]
fn one_persons_pushes_to_a_branch_are_one_item() {
    let server = Server::start();
    for (before, after) in [("a", "b"), ("b", "c"), ("c", "d")] {
        let url = "https://github.com/mill/loom/commit/1";
        let commits =
            [json!({"id": after, "message": format!("Commit {after}\n\nWhy."), "url": url})];
        let push = json!({"ref": "refs/heads/main", "before": before, "after": after, "compare": url, "commits": commits});
        items(deliver(&server, "push", issue(|payload| *payload = merged(payload.take(), push))));
    }
    let cards = rendered(&server.home("github:bob"), "web");
    assert!(
        cards.len() == 1 && cards[0].contains("Commit b") && cards[0].contains("2 earlier pushes"),
        "{cards:?}"
    );
    assert_rendered_by("github", &server.home("github:bob"));
}
