//! Every route with every kind of credential, by the table in `credentials.txt`.

use super::webhooks::{Sender, status_sender};
use super::*;
use crate::plugins::poster;

/// Who may read as ann, and who may publish and change relations as her.
const GROUPS: [(&str, &str); 2] = [
    ("readers", "admin,own,own-reader,granted,ann,ann-by-granted"),
    ("writers", "admin,own,granted,ann,ann-by-granted"),
];

struct Row {
    method: &'static str,
    target: &'static str,
    statuses: &'static str,
    allowed: String,
    body: Option<&'static str>,
}

fn rows() -> Vec<Row> {
    let lines = include_str!("credentials.txt").lines();
    let row = |line: &'static str| {
        let cells: Vec<_> = line.split_whitespace().collect();
        let allowed =
            GROUPS.iter().fold(cells[3].to_owned(), |it, (name, all)| it.replace(name, all));
        let body = cells.get(4).copied();
        Row { method: cells[0], target: cells[1], statuses: cells[2], allowed, body }
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

struct Stage {
    server: Server,
    credentials: Vec<(&'static str, Client)>,
    granted: Client,
    webhook: Sender,
    wasm: Vec<u8>,
}

impl Stage {
    fn new() -> Self {
        let server = Server::start();
        let app = |name, settings| third_party(&server, name, settings);
        let [granted, stranger, suspended, revoked] =
            ["granted", "stranger", "suspended", "revoked"]
                .map(|name| app(name, json!({"plugins": ["status"]})));
        for name in ["granted", "suspended", "revoked"] {
            grant(&server, "ann", name, &["publish", "read", "graph"]).expect(204);
        }
        server.patch("/v1/apps/suspended", json!({"suspended": true})).expect(200);
        server.post("/v1/apps/revoked/keys", json!({"overlap": 0})).expect(201);
        let [team, other_team] =
            ["team", "other"].map(|name| app(name, json!({"scopes": ["plugins"]})));
        let wasm = poster("teams", "Hello").wasm();
        team.upload("", wasm.clone()).expect(201);
        let webhook = status_sender(&server, json!({}));
        let credentials = vec![
            ("none", server.without_key()),
            ("revoked", revoked),
            ("webhook-secret", server.with_key(&webhook.secret)),
            ("suspended", suspended),
            ("unscoped", app("unscoped", json!({"first_party": true, "scopes": []}))),
            ("stranger", stranger),
            ("other-team", other_team),
            ("team", team),
            // User tokens. The admin key minted two of them, and gave them none of its powers.
            ("bob", server.signed_in("bob")),
            ("ann", server.signed_in("ann")),
            ("ann-by-granted", granted.signed_in("ann")),
            ("granted", granted.clone()),
            ("own-reader", app("reader", json!({"first_party": true, "scopes": ["read"]}))),
            ("own", app("own", json!({"first_party": true}))),
            ("admin", Client::clone(&server)),
        ];
        Self { server, credentials, granted, webhook, wasm }
    }

    /// A path in which everything exists. Activities and comments are ann's, by the granted app.
    fn fill(&self, template: &str) -> String {
        let mut path = template.to_owned();
        if template.contains("/activities/{") || template.contains("{activity}") {
            let id = self.granted.say("ann", "Hello");
            path = path.replace("/activities/{id}", &format!("/activities/{id}"));
            path = path.replace("{activity}", &id);
            if template.contains("{comment}") {
                let comment = json!({"user": "ann", "text": "Hello"});
                let comment = self.granted.post(&format!("/v1/activities/{id}/comments"), comment);
                path = path.replace("{comment}", &string(&comment.expect(201)["id"]));
            }
        }
        if template.contains("{key}") {
            let app = self.server.get("/v1/apps/chess").expect(200);
            path = path.replace("{key}", &string(&app["keys"][0]["id"]));
        }
        if template.contains("/followers/") {
            self.server.follow("bob", "ann");
        }
        let fixed = [
            ("/users/{id}", "/users/ann"),
            ("/apps/{id}", "/apps/chess"),
            ("{app}", "chess"),
            ("{webhook}", self.webhook.path.rsplit('/').next().unwrap()),
            ("{plugin}", "status"),
            ("{name}", "teams"),
            ("{kind}/{user}", "like/ann"),
            ("{target}", "bob"),
            ("{member}", "bob"),
        ];
        fixed.iter().fold(path, |path, (variable, value)| path.replace(variable, value))
    }

    fn ask(&self, client: &Client, row: &Row) -> u16 {
        let request = client.request(row.method, &self.fill(row.target));
        let request = match row.body {
            Some("WASM") => request.body("application/wasm", self.wasm.clone()),
            Some(body) => request.body("application/json", body),
            None => request,
        };
        // A refusal may close a connection whose body is unread, so none is used twice.
        request.header("Connection", "close").open().unwrap().status().as_u16()
    }
}

#[test]
fn the_table_has_every_operation() {
    let document = Server::start().get("/openapi.json").expect(200);
    let mut operations = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        operations.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let operation = |row: &Row| format!("{} {}", row.method, row.target.split('?').next().unwrap());
    let listed = sorted(rows().iter().map(operation));
    let missing = Vec::from_iter(operations.iter().filter(|it| !listed.contains(it)));
    assert!(missing.is_empty(), "add rows to tests/platform/credentials.txt for {missing:#?}");
    assert_eq!(listed, sorted(operations));
}

#[test]
fn each_route_admits_exactly_the_credentials_in_its_row() {
    let (stage, mut faults) = (Stage::new(), Vec::new());
    for row in rows() {
        let may = |name: &str| row.allowed.split(',').any(|it| it == name || it == "anyone");
        // The refused go first, while there is still something to do.
        let mut credentials = stage.credentials.clone();
        credentials.sort_by_key(|(name, _)| may(name));
        for (name, client) in credentials {
            let expected = match name {
                _ if may(name) => row.statuses,
                _ if row.allowed == "nobody" => "401",
                "none" | "revoked" | "webhook-secret" => "401",
                _ => "403",
            };
            let status = stage.ask(&client, &row).to_string();
            if !expected.split(',').any(|it| it == status) {
                faults.push(format!(
                    "{} {}: {name} got {status}, not {expected}",
                    row.method, row.target
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
