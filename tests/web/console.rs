use super::*;
use crate::plugins::guest::{CRASH, Guest};

const FORM: &str = "application/x-www-form-urlencoded";

/// The console over plain HTTP.
struct Session {
    client: Client,
    cookie: String,
}

impl Session {
    fn try_log_in(client: &Client, key: &str, header: (&str, &str)) -> Reply {
        let anonymous = client.without_key();
        let request = anonymous.request("POST", "/console/login").header(header.0, header.1);
        request.body(FORM, format!("key={}", encode(key))).send()
    }

    fn of(client: &Client) -> Self {
        let reply = Self::try_log_in(client, client.key(), ("Sec-Fetch-Site", "same-origin"));
        let cookie = reply.header("Set-Cookie").unwrap().split(';').next().unwrap().to_owned();
        Self { client: client.without_key(), cookie }
    }

    fn get(&self, path: &str) -> Reply {
        self.client.request("GET", path).header("Cookie", &self.cookie).send()
    }

    fn token(&self) -> String {
        let page = self.get("/console/plugins").with_status(200).text();
        page.split(r#"name="token" value=""#).nth(1).unwrap()[..64].to_owned()
    }

    fn form(&self, path: &str, fields: &str) -> Request<'_> {
        self.client.request("POST", path).header("Cookie", &self.cookie).body(FORM, fields)
    }
}

fn log_in(server: &Server) -> Browser {
    let browser = Browser::start();
    browser.visit(&format!("{}/console", server.on_node(0).url()));
    browser.fill("[name=key]", &format!("{}{ENTER}", server.key()));
    browser.see("h1", "This node");
    browser
}

#[test]
fn only_an_operators_key_logs_in_and_the_cookie_is_no_key() {
    let server = Server::start();
    for page in ["", "/metrics", "/plugins", "/plugins/blog", "/playground", "/apps", "/inspector"]
    {
        let reply = server.get(&format!("/console{page}")).with_status(303);
        assert_eq!(reply.header("Location"), Some("/console/login"));
    }
    let own = ("Sec-Fetch-Site", "same-origin");
    for key in ["wrong", server.signed_in("ann").key(), server.first_party_app("site").1.key()] {
        let refused = Session::try_log_in(&server, key, own).with_status(403);
        assert_eq!(refused.header("Set-Cookie"), None);
    }
    let session = Session::of(&server);
    let page = session.get("/console").with_status(200);
    assert_eq!(page.header("Cache-Control"), Some("no-store"));
    let policy = page.header("Content-Security-Policy").unwrap();
    assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"), "{policy}");
    assert!(!session.cookie.contains(server.key()));
    session.get("/v1/apps").problem(401, "key");
    let altered = Session { cookie: session.cookie.replacen('-', "-9", 1), ..session };
    let _ = altered.get("/console").with_status(303);

    let node = server.on_node(0);
    let origin = node.url().replace("http:", "https:");
    let reply = Session::try_log_in(&node, server.key(), ("Origin", &origin)).with_status(303);
    for attribute in ["HttpOnly", "SameSite", "Secure", "Path=/console"] {
        assert!(reply.header("Set-Cookie").unwrap().contains(attribute));
    }
}

#[test]
fn a_form_needs_its_own_sessions_token_and_origin() {
    let server = Server::start();
    let (session, other) = (Session::of(&server), Session::of(&server));
    let disable = |token: &str| {
        session.form("/console/plugins/blog", &format!("action=disable&token={token}"))
    };
    let _ = disable("").send().with_status(403);
    let _ = disable(&other.token()).send().with_status(403);
    for header in
        [("Sec-Fetch-Site", "same-site"), ("Origin", "https://other.example"), ("Origin", "null")]
    {
        let _ = disable(&session.token()).header(header.0, header.1).send().with_status(403);
        let _ = Session::try_log_in(&server, server.key(), header).with_status(403);
    }
    assert_eq!(server.get("/v1/plugins/blog").expect(200)["enabled"], true);
    let _ = disable(&session.token()).send().with_status(303);
    wait_until("it is disabled", || server.get("/v1/plugins/blog").json()["enabled"] == false);
}

#[test]
fn a_team_gets_only_its_own_plugins_until_its_key_is_revoked() {
    let server = Server::start();
    let (id, team) = server
        .create_app(json!({"name": "team", "scopes": ["plugins", "read"], "first_party": true}));
    team.deploy(&Guest::new("ours"));
    let session = Session::of(&team);
    for page in ["/metrics", "/apps", "/inspector?user=ann"] {
        let _ = session.get(&format!("/console{page}")).with_status(403);
    }
    let fields = format!("action=disable&token={}", session.token());
    let _ = session.form("/console/plugins/blog", &fields).send().with_status(403);
    let _ = session.form("/console/plugins/ours", &fields).send().with_status(303);
    assert!(!session.get("/console/plugins/blog").with_status(200).text().contains("Logs"));

    let key = string(&server.get(&format!("/v1/apps/{id}")).expect(200)["keys"][0]["id"]);
    server.delete(&format!("/v1/apps/{id}/keys/{key}")).expect(204);
    let _ = session.get("/console/plugins").with_status(303);
}

#[test]
fn an_operator_watches_charts_and_manages_plugins() {
    let server = Server::start();
    let version = |text| Guest::new("notes").hook("normalize", CRASH).template("text.txt", text);
    server.deploy(&version("one"));
    server.post("/v1/ingest/notes", json!({})).problem(503, "notes");
    server.upload("?canary=10", version("two").wasm()).expect(201);
    let browser = log_in(&server);
    browser.see("#figures .panel", "Plugin failures1");
    wait_until("the chart shows traffic", || {
        server.home("a").page();
        browser
            .texts(".legend span")
            .first()
            .is_some_and(|it| !["homes 0", "homes –"].contains(&&**it))
    });

    browser.click("nav [href$=plugins]");
    browser.click("[href$=notes]");
    browser.see("#logs", "normalize");
    browser.see("#fuel tbody tr", "normalize11");
    browser.fill("[name=percent]", &format!("50{ENTER}"));
    browser.see(".badge", "version 2 for 50%");
    browser.click("[value=promote]");
    browser.see("h1 + .badge", "version 2");
    browser.click("[value=rollback]");
    browser.see("h1 + .badge", "version 1");
    browser.fill("[name=settings]", r#"{"typo": 1}"#);
    browser.click("[value=settings]");
    browser.see(".problem", "typo");

    browser.visit(&format!("{}/console/plugins/notes", server.url()));
    browser.use_a_phone();
    browser.assert_fits_the_screen();
    browser.click("[action$=logout] button");
    browser.see("h1", "Feedloom console");
    browser.assert_no_errors();
}

#[test]
fn an_operator_tries_payloads_issues_keys_and_inspects_a_feed() {
    let server = Server::start();
    let browser = log_in(&server);
    browser.click("nav [href$=playground]");
    browser.fill("[name=payload]", &json!({"actor": "ann", "text": MARKUP}).to_string());
    browser.click("main .primary");
    browser.see("#result .fl-card", MARKUP);
    assert_eq!(browser.texts("#result h3.muted"), ["web", "text", "mobile", "desktop", "as JSON"]);
    assert_nothing_was_injected(&browser);
    browser.fill("[name=payload]", r#"{"actor": "ann"}"#);
    browser.click("main .primary");
    browser.see("#result .problem", "text");
    assert_eq!(server.activities_of("ann").ids(), NOTHING);

    browser.click("nav [href$=apps]");
    browser.click("#create [name=read]");
    browser.fill("#create [name=name]", &format!("{MARKUP}{ENTER}"));
    let app = server.with_key(&browser.see("#key", "flk_"));
    app.get("/v1/hot").expect(200);
    browser.click("[value=suspend]");
    browser.see("#apps .badge", "suspended");
    browser.see("#apps .number", "1");
    app.get("/v1/hot").problem(403, "suspended");
    assert_nothing_was_injected(&browser);

    server.follow(MARKUP, "ben");
    let (hidden, _) = (server.say_to("ben", "friends", "private"), server.say("ben", "hello"));
    browser.click("nav [href$=inspector]");
    browser.click("#inspect option[value=top]");
    browser.fill("[name=user]", &format!("{MARKUP}{ENTER}"));
    browser.click(".why");
    browser.see("#explanation h2", "is in item 1");
    browser.see(".signals", "affinity");
    browser.fill("[name=activity]", &format!("{hidden}{ENTER}"));
    browser.see("#explanation .stopped", "audience");
    assert_nothing_was_injected(&browser);
}
