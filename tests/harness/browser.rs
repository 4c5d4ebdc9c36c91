//! Headless Chromium, driven through chromedriver by the WebDriver protocol.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Process, string, strings, wait_for};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Every method that takes a CSS selector waits for it to match.
pub struct Browser {
    driver: Client,
    session: String,
    _process: Process,
    _profile: TempDir,
}

impl Browser {
    #[track_caller]
    pub fn start() -> Self {
        let profile = TempDir::with_prefix("feedloom-browser-").unwrap();
        let mut process = Process::spawn(Command::new("chromedriver").arg("--port=0"));
        let port = process.wait_for_line("started successfully on port ");
        let url = format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
        let driver = Client::at(&url, "").without_key();

        let mut args = vec![
            "--headless".to_owned(),
            "--window-size=1280,900".into(),
            "--disable-gpu".into(),
            "--disable-quic".into(),
            "--disable-dev-shm-usage".into(),
            "--disable-component-update".into(),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into(),
            format!("--user-data-dir={}", profile.path().display()),
        ];
        // Chromium's own sandbox refuses to run as root.
        if profile.path().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox".into());
        }
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let made = driver.post("/session", json!({"capabilities": {"alwaysMatch": wanted}}));
        let session = format!("/session/{}", string(&made.expect(200)["value"]["sessionId"]));
        Self { driver, session, _process: process, _profile: profile }
    }

    fn try_command(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = self.driver.post(&format!("{}{path}", self.session), body);
        let value = reply.json()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value) }
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        self.try_command(path, body).unwrap()
    }

    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each match, at once.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        strings(&self.evaluate(&format!("{all}.map(it => it.textContent)")), "")
    }

    /// Waits until a match holds `text`, and returns all of that match's text.
    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) -> String {
        wait_for(&format!("`{selector}` shows {text:?}"), || {
            self.texts(selector).into_iter().find(|found| found.contains(text))
        })
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Replaces a field's text.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({"text": text}));
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        wait_for(&format!("`{selector}` takes a {action}"), || {
            let query = json!({"using": "css selector", "value": selector});
            let id = string(&self.try_command("/element", query).ok()?[ELEMENT]);
            self.try_command(&format!("/element/{id}/{action}"), body.clone()).ok()
        });
    }

    /// Presses keys, wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let strokes: Vec<_> = keys.chars().flat_map(stroke).collect();
        self.command(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        );
    }

    /// Presses Tab until the focus is on a match.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let arrived = format!("document.activeElement.matches({})", json!(selector));
        let reached = (0..100).any(|_| {
            self.press(TAB);
            self.evaluate(&arrived) == true
        });
        assert!(reached, "Tab never reaches `{selector}`");
    }

    #[track_caller]
    pub fn use_a_phone(&self) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.command("/goog/cdp/execute", command);
    }

    #[track_caller]
    pub fn assert_fits_the_screen(&self) {
        let widths = self.evaluate("[document.documentElement.scrollWidth, innerWidth]");
        assert!(widths[0].as_u64() <= widths[1].as_u64(), "the page is too wide: {widths}");
    }

    /// No script has failed, and nothing has run into the content security policy.
    #[track_caller]
    pub fn assert_no_errors(&self) {
        let log = self.command("/se/log", json!({"type": "browser"}));
        let is_error = |it: &&Value| it["level"] == "SEVERE" && it["source"] != "network";
        let errors: Vec<_> = log.as_array().unwrap().iter().filter(is_error).collect();
        assert!(errors.is_empty(), "{errors:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave the browser running.
        let _ = self.driver.request("DELETE", &self.session).try_send();
    }
}
