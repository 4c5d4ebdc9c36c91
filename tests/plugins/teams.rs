use feedloom_proto::Kept;

use super::*;

fn team(server: &Server, name: &str) -> (String, Client) {
    server.create_app(json!({"name": name, "scopes": ["plugins"]}))
}

#[test]
fn a_team_manages_only_its_own_plugins() {
    let server = Server::start();
    let ((our_id, ours), (their_id, theirs)) = (team(&server, "ours"), team(&server, "theirs"));
    let plugin = || poster("notes", "x").manifest("settings.secret = ''");
    assert_eq!(ours.deploy(&plugin())["owner"], our_id);
    ours.put("/v1/plugins/notes/settings", json!({"secret": "hunter2"})).expect(200);

    let refused = [
        theirs.upload("", poster("notes", "y").wasm()),
        theirs.upload("", poster("status", "y").wasm()),
        theirs.upload("/notes/replay", plugin().wasm()),
        theirs.put("/v1/plugins/notes/settings", json!({})),
        theirs.put("/v1/plugins/notes/canary", json!({"percent": 5})),
        theirs.patch("/v1/plugins/notes", json!({"enabled": false})),
        theirs.post("/v1/plugins/notes/rollback", Value::Null),
        theirs.post("/v1/plugins/notes/promote", Value::Null),
        theirs.post("/v1/plugins/notes/preview", json!({})),
        theirs.get("/v1/plugins/notes/logs"),
        theirs.delete("/v1/plugins/notes"),
    ];
    refused.into_iter().for_each(|reply| drop(reply.problem(403, "another team")));
    for (client, sees_settings) in [(&ours, true), (&*server, true), (&theirs, false)] {
        for path in ["/v1/plugins", "/v1/plugins/notes"] {
            assert_eq!(client.get(path).with_status(200).text().contains("hunter2"), sees_settings);
        }
    }

    let hand_over = json!({"owner": their_id});
    ours.patch("/v1/plugins/notes", hand_over.clone()).problem(403, "admin");
    server.patch("/v1/plugins/notes", json!({"owner": "999"})).problem(422, "owner");
    server.patch("/v1/plugins/notes", hand_over).expect(200);
    theirs.delete("/v1/plugins/notes").expect(204);
    ours.upload("", plugin().wasm()).problem(403, "another team");
}

#[test]
fn deploying_needs_the_plugins_scope() {
    let server = Server::start();
    for client in [server.first_party_app("site").1, server.signed_in("ann")] {
        client.upload("", poster("notes", "x").wasm()).problem(403, "plugins");
        client.get("/v1/plugins").problem(403, "plugins");
    }
}

#[test]
fn views_and_template_formats_cannot_be_taken_over() {
    let server = Server::start();
    let (_, ours) = team(&server, "ours");
    ours.upload("", Guest::new("mine").manifest("[views.top]").wasm()).problem(409, "view `top`");
    server.deploy(&Guest::new("first").template("mail.html", "x"));
    ours.upload("", Guest::new("mine").template("mail.txt", "x").wasm()).problem(409, "mail.html");
    ours.deploy(&Guest::new("mine").template("mail.html", "y"));
}

#[test]
fn only_admins_see_the_logs_of_read_hooks() {
    let server = Server::builder().embedded().start();
    let (_, ours) = team(&server, "ours");
    let log = "(call $log (i32.const 1) (i32.const 0) (i32.const 1))";
    ours.deploy(&poster_after("notes", log).answers("filter", log, &Kept::default()));
    server.send_to("notes").expect(200);
    server.home("b").with("view", "notes").page();
    let hooks = |client: &Client| {
        strings(&client.get("/v1/plugins/notes/logs").expect(200)["items"], "/hook")
    };
    assert_eq!(hooks(&ours), ["normalize"]);
    assert_eq!(hooks(&server), ["normalize", "filter"]);
}
