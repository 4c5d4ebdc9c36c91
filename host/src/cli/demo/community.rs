//! The invented people of the demo, and their last two days.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::cli::client::Client;
use crate::model::Time;

/// The demo's page finds everyone among those whom this user follows.
const DIRECTORY: &str = "directory";
const REPOSITORY: &str = "github:harbour/tides";

/// Each person's id, name, bio and the ids they follow.
const PEOPLE: [(&str, &str, &str, &str); 6] = [
    ("ann", "Ann Abara", "Weaves, walks, reads tide tables", "ben cleo dev emi"),
    ("ben", "Ben Okoro", "Baker. Up before the gulls", "ann cleo emi"),
    ("cleo", "Cleo Marsh", "Photographs hills, slowly", "ann ben emi finn"),
    ("dev", "Dev Raman", "Keeps the harbour's software afloat", "ann emi finn"),
    ("emi", "Emi Sato", "Writes about how things are made", "ann cleo dev"),
    ("finn", "Finn Lindqvist", "Boatbuilder, new in town", "ben cleo"),
];

pub fn fill(client: &Client, site: &str) -> Result<()> {
    let town = Town { client, site };
    town.people()?;
    town.yesterday()?;
    town.repository()?;
    town.today()
}

struct Town<'a> {
    client: &'a Client,
    site: &'a str,
}

impl Town<'_> {
    fn people(&self) -> Result<()> {
        let mut follows = Vec::new();
        for (id, name, bio, following) in PEOPLE {
            let avatar = format!("{}/demo/avatars/{id}", self.site);
            self.put(&format!("users/{id}"), json!({"name": name, "bio": bio, "avatar": avatar}))?;
            follows.push(json!({"user": DIRECTORY, "target": id}));
            for target in following.split(' ') {
                let closeness = ((id, target) == ("ann", "ben")).then_some(0.9);
                follows.push(json!({"user": id, "target": target, "closeness": closeness}));
            }
        }
        let profile = json!({
            "name": "harbour/tides", "bio": "A repository's events", "data": {"source": true},
        });
        self.put(&format!("users/{}", REPOSITORY.replace('/', "%2F")), profile)?;
        let watchers = [DIRECTORY, "ann", "dev"];
        follows.extend(watchers.map(|user| json!({"user": user, "target": REPOSITORY})));
        follows.iter_mut().for_each(|follow| follow["time"] = json!(ago(30 * 24 * 60)));
        self.send("POST", "follows/batch", &[], &json!({"items": follows})).map(drop)
    }

    fn yesterday(&self) -> Result<()> {
        let boat = self.ingest("blog", json!({
            "actor": "finn", "time": ago(2_300), "categories": ["boats"],
            "title": "Steaming oak in a drainpipe",
            "body": "An hour per inch, the old rule says, and then you have forty seconds to bend \
                     the rib before it remembers that it was a tree. I broke three. The fourth is \
                     now part of a dinghy.",
        }))?;
        self.react(&boat, "like", "ben cleo")?;
        let scarf = self.say(
            "ann",
            1_500,
            "Off the loom at last: two metres of herringbone, \
                                            and only one mistake that I will admit to. #weaving",
        )?;
        self.react(&scarf, "like", "ben cleo emi")?;
        self.comment(&scarf, "emi", "I cannot find the mistake, and I have looked.")?;
        let bread = self.say(
            "ben",
            420,
            "Rye with caraway comes out at seven. Ann, one has \
                                          your name on it. #baking",
        )?;
        self.react(&bread, "like", "ann dev")
    }

    fn repository(&self) -> Result<()> {
        let home = "https://example.com/harbour/tides";
        let event = |name: &str, login: &str, mut payload: Value| {
            payload["sender"] = json!({"login": login});
            payload["repository"] =
                json!({"id": 1, "full_name": "harbour/tides", "html_url": home, "private": false});
            self.send("POST", "ingest/github", &[("x-github-event", name)], &payload).map(drop)
        };
        event(
            "issues",
            "marsh",
            json!({"action": "opened", "issue": {
                "id": 1, "number": 41, "user": {"login": "marsh"}, "labels": [{"name": "bug"}],
                "title": "High water is an hour out after the clocks change",
                "body": "The table said 06:12. My boots say otherwise.",
                "html_url": format!("{home}/issues/41"),
                "created_at": ago(1_200), "updated_at": ago(1_200),
            }}),
        )?;
        event(
            "release",
            "raman",
            json!({"action": "published", "release": {
                "id": 2, "tag_name": "v2.1.0", "name": "Tides 2.1", "author": {"login": "raman"},
                "body": "Times now follow the harbour's own zone, and spring tides are marked.",
                "html_url": format!("{home}/releases/v2.1.0"),
                "draft": false, "prerelease": false, "published_at": ago(200),
            }}),
        )
    }

    fn today(&self) -> Result<()> {
        let essay = self.ingest("blog", json!({
            "actor": "emi", "time": ago(260), "categories": ["weaving", "history"],
            "title": "What a loom knew about programming",
            "image": self.picture(3),
            "body": "Long before anyone wrote software, weavers kept their patterns on punched \
                     cards, swapped them between mills and argued about whose fault the bugs were. \
                     I spent a week at the old mill, learning to read one.",
        }))?;
        self.react(&essay, "like", "ann ben cleo dev finn")?;

        self.comment(&essay, "dev", "So the first merge conflict was a literal knot.")?;
        self.comment(&essay, "ann", "The cards are still in the mill's attic. Come and see them!")?;

        let captions = ["First light", "The long ridge", "Mist in the valley"];
        let photos = captions.iter().zip([0, 1, 2]);
        let photos = photos.map(|(caption, n)| json!({"url": self.picture(n), "caption": caption}));
        let album = self.ingest(
            "photo",
            json!({
                "actor": "cleo", "time": ago(48), "album": "Three days on the ridge",
                "photos": photos.collect::<Vec<_>>(),
            }),
        )?;
        self.react(&album, "like", "ben emi finn")?;

        self.ingest("status", json!({"actor": "dev", "time": ago(180), "text": "Debugging."}))?;
        let status = self.ingest(
            "status",
            json!({
                "actor": "dev", "time": ago(75), "text": "Fixed. It was the moon all along.",
            }),
        )?;
        self.react(&status, "like", "emi")?;
        self.say("finn", 30, "Launching on Saturday's tide. Bring a bucket. #boats")?;
        for (actor, minutes) in [("ben", 21), ("cleo", 9)] {
            let share =
                json!({"actor": actor, "kind": "share", "refers_to": essay, "time": ago(minutes)});
            self.send("POST", "activities", &[], &share)?;
        }
        Ok(())
    }

    fn picture(&self, number: u8) -> String {
        format!("{}/demo/pictures/{number}", self.site)
    }

    fn say(&self, actor: &str, minutes_ago: u64, text: &str) -> Result<String> {
        let (text, topic) = text.rsplit_once(" #").context("a post lacks its topic")?;
        let post = json!({
            "actor": actor, "kind": "post", "time": ago(minutes_ago),
            "topics": [topic], "data": {"text": text},
        });
        id_of(&self.send("POST", "activities", &[], &post)?)
    }

    /// Returns the id of the last activity that the payload became.
    fn ingest(&self, plugin: &str, payload: Value) -> Result<String> {
        let answer = self.send("POST", &format!("ingest/{plugin}"), &[], &payload)?;
        id_of(answer["items"].as_array().and_then(|items| items.last()).unwrap_or(&answer))
    }

    fn react(&self, id: &str, kind: &str, users: &str) -> Result<()> {
        let react = |user| self.put(&format!("activities/{id}/reactions/{kind}/{user}"), json!({}));
        users.split(' ').try_for_each(react)
    }

    fn comment(&self, id: &str, user: &str, text: &str) -> Result<()> {
        let comment = json!({"user": user, "text": text});
        self.send("POST", &format!("activities/{id}/comments"), &[], &comment).map(drop)
    }

    fn put(&self, path: &str, body: Value) -> Result<()> {
        self.send("PUT", path, &[], &body).map(drop)
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> Result<Value> {
        let (path, body) = (format!("/v1/{path}"), body.to_string());
        let mut answer = self.client.send(method, &path, headers, body.as_bytes()).context(path)?;
        Ok(if answer.status() == 204 { Value::Null } else { answer.body_mut().read_json()? })
    }
}

fn ago(minutes: u64) -> Time {
    Time::now().minus(Duration::from_secs(60 * minutes))
}

fn id_of(activity: &Value) -> Result<String> {
    Ok(activity["id"].as_str().context("nothing was published")?.to_owned())
}
