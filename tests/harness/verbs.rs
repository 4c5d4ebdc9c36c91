//! Everyday requests by name. Each asserts that it succeeded.

use serde_json::{Value, json};

use super::{Client, Feed, encode, merged, string, strings, wait_until};

impl Client {
    /// Publishes a new activity, and returns its id.
    #[track_caller]
    pub fn publish(&self, activity: Value) -> String {
        string(&self.post("/v1/activities", activity).expect(201)["id"])
    }

    /// Publishes any number of activities in batches, and returns their ids.
    #[track_caller]
    pub fn publish_all(&self, activities: impl IntoIterator<Item = Value>) -> Vec<String> {
        let mut ids = Vec::new();
        for batch in Vec::from_iter(activities).chunks(1000) {
            let answer = self.post("/v1/activities/batch", json!({"items": batch})).expect(200);
            ids.extend(strings(&answer["items"], "/id"));
        }
        ids
    }

    /// Publishes a public `post` with `data.text`.
    #[track_caller]
    pub fn say(&self, actor: &str, text: &str) -> String {
        self.say_with(actor, text, json!({}))
    }

    /// The same, with more fields of the activity.
    #[track_caller]
    pub fn say_with(&self, actor: &str, text: &str, fields: Value) -> String {
        let post = json!({"actor": actor, "kind": "post", "data": {"text": text}});
        self.publish(merged(post, fields))
    }

    /// The same, to one audience term.
    #[track_caller]
    pub fn say_to(&self, actor: &str, term: &str, text: &str) -> String {
        self.say_with(actor, text, json!({"audience": {"to": [term]}}))
    }

    /// Publishes `count` posts, and returns their ids newest first, as a feed has them.
    #[track_caller]
    pub fn say_many(&self, actor: &str, count: usize) -> Vec<String> {
        let post =
            |n: usize| json!({"actor": actor, "kind": "post", "data": {"text": n.to_string()}});
        self.publish_all((0..count).map(post)).into_iter().rev().collect()
    }

    #[track_caller]
    pub fn share(&self, actor: &str, original: &str) -> String {
        self.publish(json!({"actor": actor, "kind": "share", "refers_to": original}))
    }

    #[track_caller]
    pub fn edit(&self, id: &str, patch: Value) -> Value {
        self.patch(&format!("/v1/activities/{id}"), patch).expect(200)
    }

    #[track_caller]
    pub fn retract(&self, id: &str) {
        self.delete(&format!("/v1/activities/{id}")).expect(204);
    }

    /// An activity as `viewer`, or anonymously, sees it; `None` for a 404.
    #[track_caller]
    pub fn read(&self, id: &str, viewer: Option<&str>) -> Option<Value> {
        let query = viewer.map(|viewer| format!("?viewer={}", encode(viewer))).unwrap_or_default();
        let reply = self.get(&format!("/v1/activities/{id}{query}"));
        if reply.status == 404 { None } else { Some(reply.expect(200)) }
    }

    /// `relation` is `following`, `blocks`, `mutes`, `hidden`, `followers` or `lists/NAME`.
    #[track_caller]
    pub fn relate(&self, user: &str, relation: &str, target: &str) {
        self.put_empty(&relation_path(user, relation, target)).expect(204);
    }

    #[track_caller]
    pub fn unrelate(&self, user: &str, relation: &str, target: &str) {
        self.delete(&relation_path(user, relation, target)).expect(204);
    }

    #[track_caller]
    pub fn follow(&self, user: &str, target: &str) {
        self.relate(user, "following", target);
    }

    #[track_caller]
    pub fn unfollow(&self, user: &str, target: &str) {
        self.unrelate(user, "following", target);
    }

    #[track_caller]
    pub fn react(&self, user: &str, kind: &str, id: &str) {
        self.put_empty(&reaction_path(user, kind, id)).expect(204);
    }

    #[track_caller]
    pub fn unreact(&self, user: &str, kind: &str, id: &str) {
        self.delete(&reaction_path(user, kind, id)).expect(204);
    }

    /// Comments on an activity, and returns the comment's id.
    #[track_caller]
    pub fn comment(&self, user: &str, id: &str, text: &str) -> String {
        let path = format!("/v1/activities/{id}/comments");
        string(&self.post(&path, json!({"user": user, "text": text})).expect(201)["id"])
    }

    #[track_caller]
    pub fn set_profile(&self, user: &str, profile: Value) {
        let reply = self.put(&format!("/v1/users/{}", encode(user)), profile);
        assert!(matches!(reply.status, 200 | 204), "{reply:?}");
    }

    #[track_caller]
    pub fn profile(&self, user: &str) -> Value {
        self.get(&format!("/v1/users/{}", encode(user))).expect(200)
    }

    #[track_caller]
    pub fn erase(&self, user: &str) {
        let reply = self.delete(&format!("/v1/users/{}", encode(user)));
        if reply.status == 202 {
            wait_until("the erasure ends", || self.metric("feedloom_erasures_unfinished") == 0.0);
        } else {
            reply.expect(204);
        }
    }

    /// Makes this client's reads reflect what others wrote, such as a command.
    #[track_caller]
    pub fn catch_up(&self) {
        self.unfollow("nobody", "no one");
    }

    pub fn home(&self, user: &str) -> Feed {
        self.listing(user, "home")
    }

    /// What `user` published or was posted onto it; add `.with("viewer", …)`.
    pub fn activities_of(&self, user: &str) -> Feed {
        self.listing(user, "activities")
    }

    /// Any paged route below a user, such as `followers`.
    pub fn listing(&self, user: &str, name: &str) -> Feed {
        Feed::new(self, &format!("/v1/users/{}/{name}", encode(user)))
    }

    /// Creates an app, and returns its id and a client with its key.
    #[track_caller]
    pub fn create_app(&self, app: Value) -> (String, Client) {
        let created = self.post("/v1/apps", app).expect(201);
        (string(&created["id"]), self.with_key(&string(&created["key"])))
    }

    /// An app that may publish, read and change relations for any user.
    #[track_caller]
    pub fn first_party_app(&self, name: &str) -> (String, Client) {
        let scopes = ["publish", "read", "graph"];
        self.create_app(json!({"name": name, "scopes": scopes, "first_party": true}))
    }

    /// A client with a token of `user`.
    #[track_caller]
    pub fn signed_in(&self, user: &str) -> Client {
        let minted = self.post(&format!("/v1/users/{}/tokens", encode(user)), json!({}));
        self.with_key(&string(&minted.expect(201)["token"]))
    }

    /// Waits for fan-out and persists the index, on every node.
    #[track_caller]
    pub fn flush(&self) {
        self.on_every_node("POST", "/v1/admin/flush");
    }

    /// Empties every cache and makes all readers `warm` or `cold`, on every node.
    #[track_caller]
    pub fn drop_caches(&self, readers: &str) {
        self.on_every_node("POST", &format!("/v1/admin/caches/drop?readers={readers}"));
    }

    /// Until fan-out resumes, read through `unsynced()`.
    #[track_caller]
    pub fn pause_fanout(&self) {
        self.on_every_node("PUT", "/v1/admin/fanout/pause");
    }

    #[track_caller]
    pub fn resume_fanout(&self) {
        self.unsynced().on_every_node("DELETE", "/v1/admin/fanout/pause");
    }

    #[track_caller]
    fn on_every_node(&self, method: &str, path: &str) {
        for node in self.each_node() {
            node.request(method, path).send().expect(204);
        }
    }

    /// The sum over all nodes of the series that start with `prefix`, such as
    /// `feedloom_readers{tier="hot"`.
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> f64 {
        let scrape = |node: &Client| node.unsynced().get("/metrics").with_status(200).text();
        let text: String = self.each_node().iter().map(scrape).collect();
        let series = text.lines().filter(|line| line.starts_with(prefix));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

fn relation_path(user: &str, relation: &str, target: &str) -> String {
    format!("/v1/users/{}/{relation}/{}", encode(user), encode(target))
}

fn reaction_path(user: &str, kind: &str, id: &str) -> String {
    format!("/v1/activities/{id}/reactions/{kind}/{}", encode(user))
}
