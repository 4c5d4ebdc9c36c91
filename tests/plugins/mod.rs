//! Deploying plugins to a real server, and what they can and cannot do there.

mod abi;
mod containment;
pub mod guest;
mod lifecycle;
mod replay;
mod teams;
mod tools;

use feedloom_proto::{Action, Activity, Normalized, action};
use guest::Guest;

use crate::harness::*;

impl Client {
    /// Sends a module to `/v1/plugins`, followed by `rest`.
    pub fn upload(&self, rest: &str, wasm: Vec<u8>) -> Reply {
        self.request("POST", &format!("/v1/plugins{rest}")).body("application/wasm", wasm).send()
    }

    #[track_caller]
    pub fn deploy(&self, guest: &Guest) -> Value {
        self.upload("", guest.wasm()).expect(201)
    }

    fn plugin(&self, name: &str) -> Value {
        self.get(&format!("/v1/plugins/{name}")).expect(200)
    }

    pub fn send_to(&self, plugin: &str) -> Reply {
        self.post(&format!("/v1/ingest/{plugin}"), json!({}))
    }

    /// What the `text` template makes of each item in a user's home.
    fn lines(&self, user: &str) -> Vec<String> {
        strings(&self.home(user).with("template", "text").items().into(), "/rendered")
    }
}

fn publishing(activity: Activity) -> Normalized {
    let actions = vec![Action { action: Some(action::Action::Publish(activity)) }];
    Normalized { actions, rejection: None }
}

fn post(plugin: &str) -> Activity {
    Activity { actor: "b".into(), kind: format!("{plugin}.post"), ..Activity::default() }
}

/// A plugin that runs `first`, and then publishes one post as `b`.
pub fn poster_after(plugin: &str, first: &str) -> Guest {
    Guest::new(plugin).answers("normalize", first, &publishing(post(plugin)))
}

/// A plugin that publishes one post as `b`, and renders it as `line`.
pub fn poster(plugin: &str, line: &str) -> Guest {
    poster_after(plugin, "").template("text.txt", line)
}
