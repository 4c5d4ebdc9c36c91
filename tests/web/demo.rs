use std::process::Command;

use tempfile::TempDir;

use super::*;

struct Demo {
    process: Process,
    link: String,
    admin: Client,
    temporary: TempDir,
}

fn start() -> Demo {
    let temporary = TempDir::new().unwrap();
    let mut process = feedloom(&["demo", "--listen", "127.0.0.1:0", "--code-cache"])
        .arg(code_cache())
        .env("TMPDIR", temporary.path())
        .env("FEEDLOOM_DATABASE", "this must be ignored")
        .spawn();
    let mut after = |marker| process.wait_for_line(marker).trim().to_owned();
    let (link, key) = (after("Ann's timeline"), after("Admin key"));
    let admin = Client::at(link.trim_end_matches("/demo"), &key);
    Demo { process, link, admin, temporary }
}

fn open(demo: &Demo) -> Browser {
    let browser = Browser::start();
    browser.visit(&demo.link);
    browser.see("#live", "Live");
    browser
}

#[test]
fn the_printed_curl_line_works_and_nothing_is_left_at_exit() {
    let mut demo = start();
    let line = format!("curl {} --noproxy '*'", demo.process.wait_for_line("  curl "));
    let output = Command::new("sh").args(["-c", &line]).output().unwrap();
    let page: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(strings(&page["items"], "/rendered").len(), 3);
    let kinds = strings(&demo.admin.home("ann").items().into(), "/activity/kind");
    for kind in ["share", "post", "status.update", "photo.upload", "github.release"] {
        assert!(kinds.iter().any(|it| it == kind), "no {kind} among {kinds:?}");
    }
    demo.process.signal("INT");
    assert!(demo.process.wait().success());
    assert_eq!(std::fs::read_dir(demo.temporary.path()).unwrap().count(), 0);
}

#[test]
fn a_visitor_reads_publishes_reacts_follows_and_watches_items_arrive() {
    let demo = start();
    let browser = open(&demo);
    browser.see(".item:first-child", "Cleo Marsh and Ben Okoro shared");
    let essays =
        browser.texts(".fl-title").into_iter().filter(|it| it.contains("What a loom knew"));
    assert_eq!(essays.count(), 1);
    let drawn =
        "[...document.querySelectorAll('.item:first-child img')].every(it => it.naturalWidth > 0)";
    wait_until("the pictures load", || browser.evaluate(drawn) == true);

    let id = demo.admin.say("ben", "Fresh from the oven");
    browser.see(".item.arrived:first-child", "Fresh from the oven");
    browser.click(".item:first-child .like");
    browser.see(".item:first-child .like[aria-pressed=true][data-count='1']", "Like");
    browser.click(".item:first-child .share");
    browser.see(".item:first-child", "Ann Abara shared");
    demo.admin.retract(&id);
    browser.see(".item:first-child", "Cleo Marsh and Ben Okoro shared");

    browser.click("#people [data-user=finn]");
    browser.see("#feed", "Steaming oak");
    for kind in ["status", "photo", "blog"] {
        browser.click(&format!("[name=kind] [value={kind}]"));
        if kind == "blog" {
            browser.fill("[name=title]", "A title");
        }
        browser.fill("[name=text]", &format!("My {kind}"));
        browser.click("#composer button");
        browser.see(&format!(".item:first-child .fl-{kind}"), &format!("My {kind}"));
    }
    browser.click("#view option[value=top]");
    browser.click("#template option[value=text]");
    browser.see("#request", "view=top&template=text");
    browser.see(".item pre", "Ann Abara says: My status");

    browser.click("#user [value=finn]");
    browser.see("#inbox .new", "Ann Abara");
    browser.click("#mark");
    browser.see("#unread:empty", "");
    assert_eq!(browser.texts("#problem"), [""]);
    browser.assert_no_errors();
}

#[test]
fn it_works_by_keyboard_on_a_phone_and_markup_stays_text() {
    let demo = start();
    let link = "javascript://%0Afail()";
    demo.admin.set_profile("ben", json!({"name": MARKUP, "bio": MARKUP, "avatar": link}));
    let browser = open(&demo);
    browser.use_a_phone();
    browser.tab_to("[name=text]");
    browser.press(MARKUP);
    browser.tab_to("#composer button");
    browser.press(ENTER);
    browser.see(".item:first-child .fl-text", MARKUP);
    browser.tab_to(".item:first-child .like");
    browser.press(" ");
    browser.see(".like:focus[aria-pressed=true]", "Like");
    browser.press(&format!("{TAB}{ENTER}"));
    browser.see(".thread input:focus", "");
    browser.press(&format!("{MARKUP}{ENTER}"));
    browser.see(".thread .entry", MARKUP);

    let own = demo.admin.activities_of("ann").page().ids().remove(0);
    demo.admin.react("ben", "like", &own);
    demo.admin.say_with("ben", "", json!({"data": {"title": MARKUP, "url": link, "image": link}}));
    browser.see(".fl-title", MARKUP);
    for (pane, list) in [("feed", "#feed"), ("inbox", "#inbox"), ("people", "#people")] {
        browser.tab_to(&format!("#panes [data-pane={pane}]"));
        browser.press(ENTER);
        browser.see(&format!("{list} strong"), MARKUP);
        assert_eq!(
            browser.evaluate(&format!("document.querySelector('{list}').checkVisibility()")),
            true
        );
        browser.assert_fits_the_screen();
    }
    assert_nothing_was_injected(&browser);
}
