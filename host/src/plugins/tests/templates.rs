use serde_json::{Value, json};

use super::*;

const FALLBACK: &str = "<p>fallback</p>";

/// The guest beside a minimal fallback plugin.
fn active(guest: Guest) -> Arc<Active> {
    let plugins = registry();
    let fallback = Guest::new(FALLBACK_PLUGIN).template("web.html", FALLBACK);
    let deploy = |guest| Deployment { live: install(&plugins, &guest).unwrap(), canary: None };
    plugins.activate(&[guest, fallback].map(deploy));
    plugins.live()
}

async fn render(file: &str, source: &str, data: Value) -> String {
    let active = active(Guest::new("probe").template(file, source));
    let context = json!({"activity": {"data": data}}).to_string();
    active.render(file.split('.').next().unwrap(), "probe.post", &context).await
}

async fn html(source: &str) -> String {
    render("web.html", source, json!({})).await
}

#[tokio::test]
async fn users_text_stays_text_in_every_format() {
    let text = "<b>\"a\\b\"</b>\n&";
    let shown = "{{ activity.data }}";
    assert_eq!(render("web.html", shown, json!(text)).await, "&lt;b&gt;\"a\\b\"&lt;/b&gt;\n&amp;");
    assert_eq!(render("text.txt", shown, json!(text)).await, text);
    let card = r#"{"text": "{{ activity.data.text }}", "all": {{ activity.data | json }} }"#;
    let data = json!({"text": text, "large": u64::MAX, "none": null});
    let card: Value =
        serde_json::from_str(&render("mobile.json", card, data.clone()).await).unwrap();
    assert_eq!(card, json!({"text": text, "all": data}));
    assert!(!render("web.html", "{{ activity.data | json }}", data).await.contains("<b>"));
}

#[tokio::test]
async fn script_is_removed_and_structure_is_kept() {
    let kept = r#"<article class="a"><time datetime="2027">x</time><img src="https://a.example/b"></article>"#;
    assert_eq!(html(kept).await, kept);
    let hostile = r#"<script>x()</script><img src="data:text/html,x" onerror="x()"><p style="x" id="y">
        <a href="javascript:x()">a</a><iframe src="https://a.example"></iframe></p></article>"#;
    let cleaned = html(hostile).await;
    for word in ["script", "x()", "data:", "style", "id=", "iframe", "article", "fallback"] {
        assert!(!cleaned.contains(word), "{cleaned}");
    }
}

#[tokio::test]
async fn a_template_that_loops_or_doubles_a_string_gives_way_to_the_fallback() {
    let looping = |end| {
        let each = format!("{{% for i in range(end={end}) %}}").repeat(3);
        format!("{each}{}done", "{% endfor %}".repeat(3))
    };
    assert_eq!(html(&looping(5)).await, "done");
    assert_eq!(html(&looping(1000)).await, FALLBACK);
    let doubling = |times| {
        let double = "{% set s = s ~ s %}".repeat(times);
        format!("{{% set s = 'x' %}}{double}{{{{ s | length }}}}")
    };
    assert_eq!(html(&doubling(10)).await, "1024");
    assert_eq!(html(&doubling(40)).await, FALLBACK);
}

#[tokio::test]
async fn deep_nesting_harms_only_its_own_template() {
    let nested =
        |depth| format!("{}x{}", "{% if true %}".repeat(depth), "{% endif %}".repeat(depth));
    assert_eq!(html(&nested(10)).await, "x");
    assert_eq!(html(&nested(10_000)).await, FALLBACK);
    assert!(
        plugin(Guest::new("probe").template("web.html", &nested(10_000))).prepare().await.is_err()
    );
    let elements = |depth| format!("{{% for i in range(end={depth}) %}}<div>{{% endfor %}}");
    assert!(html(&elements(20)).await.ends_with("</div></div>"));
    assert_eq!(html(&elements(10_000)).await, FALLBACK);
}

#[tokio::test]
async fn the_largest_activity_renders_however_much_escaping_it_needs() {
    for text in ["<", "\n", "é", "a "] {
        let data = json!(text.repeat(64 * 1024 / text.len()));
        let source = "<p>{{ activity.data | escape | newlines_to_br | safe }}.</p>";
        assert!(render("web.html", source, data).await.ends_with(".</p>"), "{text:?}");
    }
}

#[tokio::test]
async fn a_failed_item_does_not_spoil_the_next() {
    let source = "{% for i in range(end=activity.n) %}{% for j in range(end=activity.n) %}\
                  {% endfor %}{% endfor %}{{ settings.word }}";
    let active =
        active(Guest::new("probe").manifest("settings.word = 'ok'").template("web.html", source));
    for (n, expected) in [(2, "ok"), (10_000, FALLBACK), (2, "ok")] {
        let context = json!({"activity": {"n": n}}).to_string();
        assert_eq!(active.render("web", "probe.post", &context).await, expected);
    }
}

#[tokio::test]
async fn every_kind_has_every_template() {
    let guest = Guest::new("probe")
        .template("_part.html", "part")
        .template(
            "mail.html",
            r#"{% include "_part.html" %} {{ "2027-01-02T23:00:00-02:00" | date }}"#,
        )
        .template("mobile.json", "{not json}");
    let active = active(guest);
    assert_eq!(active.template_names(), ["desktop", "mail", "mobile", "text", "web"]);
    assert_eq!(active.render("mail", "probe.post", "{}").await, "part Jan 3, 2027");
    assert_eq!(active.render("mail", "removed.post", "{}").await, FALLBACK);
    assert_eq!(
        active.render("mobile", "probe.post", "{}").await,
        render::placeholder(Format::Json)
    );
}
