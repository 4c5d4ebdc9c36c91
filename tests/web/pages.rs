use super::*;

#[test]
fn public_pages_and_the_demos_sign_in_are_off_by_default() {
    let server = Server::builder().env("FEEDLOOM_DEMO", true).start();
    let id = server.say("ann", "hello");
    for path in ["/", "/u/ann", "/u/ann/feed.atom", &format!("/a/{id}"), "/counts?ids=1", "/demo"] {
        visit(&server, path).problem(404, "no route");
    }
    public_server().post("/demo/tokens/ann", Value::Null).problem(404, "no route");
}

#[test]
fn what_is_not_public_looks_like_what_is_absent() {
    let server = public_server();
    server.set_profile("quiet", json!({"name": "Quiet"}));
    let private = server.say_to("quiet", "followers", "secret");
    let excepting = server.say_with("quiet", "secret", json!({"audience": {"except": ["user:b"]}}));
    server.react("quiet", "like", &private);
    let absent = visit(&server, "/u/nobody").with_status(404).text();
    let (private_page, excepting_page) = (format!("/a/{private}"), format!("/a/{excepting}"));
    for path in ["/u/quiet", "/u/quiet/feed.json", &private_page, &excepting_page, "/a/x", "/u/%FF"]
    {
        assert_eq!(visit(&server, path).with_status(404).text(), absent, "{path}");
    }
    assert!(!visit(&server, "/").with_status(200).text().contains("secret"));
    assert_eq!(visit(&server, &format!("/counts?ids={private}")).expect(200), json!({"items": {}}));
}

#[test]
fn absolute_links_come_from_the_setting_and_never_from_the_request() {
    let post = json!({"actor": "a/b", "title": "Tides", "body": "In and out.", "image": "https://p.example/1"});
    let page = |server: &Server| {
        let id = server.post("/v1/ingest/blog", post.clone()).expect(200)["items"][0]["id"].take();
        let request = server.request("GET", &format!("/a/{}", string(&id)));
        (request.header("Host", "elsewhere.example").send().with_status(200).text(), string(&id))
    };
    let (html, _) = page(&public_server());
    assert!(!html.contains("elsewhere") && !html.contains("og:url"), "{html}");

    let builder = Server::builder().switch("public-pages");
    let (html, id) = page(&builder.set("public-url", "https://Feeds.example/").start());
    let url = format!("https://feeds.example/a/{id}");
    for (property, content) in [
        ("title", "Tides"),
        ("description", "In and out."),
        ("image", "https://p.example/1"),
        ("url", &url),
    ] {
        assert!(html.contains(&format!(r#""og:{property}" content="{content}""#)), "{html}");
    }
    assert!(html.contains(r#"href="/u/a%2Fb""#), "{html}");
    feedloom(&["serve", "--public-url", "https://feeds.example/blog"])
        .run()
        .failed("only a scheme");
}

#[test]
fn a_feed_reader_reads_both_of_a_users_feeds() {
    let server =
        Server::builder().switch("public-pages").set("public-url", "https://f.example").start();
    server.set_profile("ann", json!({"name": "Ann & Co", "bio": "bell \u{7} ]]>"}));
    let older = server.say_with("ann", "first \u{8}", json!({"time": "2020-01-02T03:04:05Z"}));
    let newer = server.say("ann", "second");
    for (file, media_type) in [("atom", "application/atom+xml"), ("json", "application/feed+json")]
    {
        let feed = visit(&server, &format!("/u/ann/feed.{file}")).with_status(200);
        assert!(feed.header("Content-Type").unwrap().starts_with(media_type));
        assert!(!feed.body.iter().any(|byte| [7, 8].contains(byte)));
        let ingest = server.request("POST", "/v1/ingest/syndication").query("actor", file);
        let read = ingest.body(media_type, feed.body).send().expect(200)["items"].take();
        let links = [&newer, &older].map(|id| format!("https://f.example/a/{id}"));
        assert_eq!(strings(&read, "/data/url"), links);
        assert_eq!(read[0]["data"]["title"], "Ann & Co posted");
        assert_eq!(read[1]["time"], "2020-01-02T03:04:05.000Z");
    }
}

#[test]
fn a_visitor_sees_counts_and_older_pages_and_likes_with_a_token() {
    let server = public_server();
    let post = |n| json!({"actor": "ann", "kind": "post", "time": "2020-01-01T00:00:00Z", "data": {"text": format!("n{n}.")}});
    let ids = server.publish_all((0..31).map(post));
    server.react("ben", "like", &ids[30]);
    let (browser, page) = (Browser::start(), format!("{}/u/ann", server.url()));
    browser.use_a_phone();
    browser.visit(&page);
    browser.see(".item:first-child .like[data-count='1']:disabled", "Like");
    browser.assert_fits_the_screen();
    browser.click("[rel=next]");
    browser.see(".item:only-child", "n0.");

    let token = server.signed_in("zoë").key().to_owned();
    browser.evaluate(&format!("localStorage.setItem('feedloom.token', '{token}')"));
    browser.visit(&page);
    browser.click(".item:first-child .like:enabled");
    browser.see(".item:first-child .like[data-count='2'][aria-pressed=true]", "Like");
    browser.assert_no_errors();
}

#[test]
fn markup_on_public_pages_stays_text() {
    let (server, link) = (public_server(), "javascript://%0Afail()");
    server.set_profile(MARKUP, json!({"name": MARKUP, "bio": MARKUP, "url": link, "avatar": link}));
    let data = json!({"title": MARKUP, "text": MARKUP, "url": link, "image": link});
    let id = server.say_with(MARKUP, "", json!({"data": data, "topics": [MARKUP]}));
    let browser = Browser::start();
    for path in ["/".to_owned(), format!("/u/{}", encode(MARKUP)), format!("/a/{id}")] {
        let _ = visit(&server, &path).with_status(200);
        browser.visit(&(server.url() + &path));
        browser.see(".fl-title", MARKUP);
        browser.see(".fl-name", MARKUP);
        assert_nothing_was_injected(&browser);
    }
    assert_eq!(browser.evaluate("document.title"), MARKUP);
}
