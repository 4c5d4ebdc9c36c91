//! Reading server-sent events as a browser would.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use ureq::BodyReader;

use super::{Client, Feed, Request, encode, string};

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Event {
    /// Its name and what it is about, such as `delete 16` or `notification reaction:8:like`.
    pub fn summary(&self) -> String {
        let subject = self.data.pointer("/activity/id").or(self.data.get("id"));
        subject.map_or(self.name.clone(), |id| format!("{} {}", self.name, string(id)))
    }
}

/// An open stream. It sees everything that is written after it is made.
pub struct Events {
    body: BufReader<BodyReader<'static>>,
    pub last_id: String,
}

impl Events {
    #[track_caller]
    pub fn open(request: Request<'_>) -> Self {
        let response = request.open().unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.into_body().read_to_string());
        assert_eq!(response.headers()["Content-Type"], "text/event-stream");
        let body = BufReader::new(response.into_body().into_reader());
        Self { body, last_id: String::new() }
    }

    /// The next block of lines, whether or not it is an event; `None` once the stream ends.
    fn block(&mut self) -> Option<Option<Event>> {
        let (mut name, mut data) = (String::new(), None);
        for line in (&mut self.body).lines() {
            match line.ok()?.split_once(": ") {
                Some(("event", value)) => name = value.into(),
                Some(("id", value)) => self.last_id = value.into(),
                Some(("data", value)) => data = Some(serde_json::from_str(value).unwrap()),
                Some(_) => {}
                None => {
                    return Some(data.map(|data| Event { name, id: self.last_id.clone(), data }));
                }
            }
        }
        None
    }

    /// The next event; `None` once the stream ends.
    pub fn try_next(&mut self) -> Option<Event> {
        std::iter::from_fn(|| self.block()).flatten().next()
    }

    #[track_caller]
    pub fn next_event(&mut self) -> Event {
        self.try_next().expect("the stream ended")
    }

    /// The events for all that was written so far; with false if the stream ended first.
    ///
    /// It knows the end by showing `user` an activity again that does not exist, which changes
    /// nothing and brings a `delete`.
    pub fn try_so_far(&mut self, client: &Client, user: &str) -> (Vec<Event>, bool) {
        const FIRST_MARKER: u64 = 1 << 40;
        static MARKERS: AtomicU64 = AtomicU64::new(FIRST_MARKER);
        let marker = MARKERS.fetch_add(8, Ordering::Relaxed);
        let position =
            client.delete(&format!("/v1/users/{}/hidden/{marker}", encode(user))).position();
        let mut events = Vec::new();
        while let Some(event) = self.try_next() {
            let number = |field| string(&event.data[field]).parse::<u64>().unwrap();
            match &*event.name {
                "delete" if number("id") == marker => return (events, true),
                "delete" if number("id") >= FIRST_MARKER => {}
                "reset" if number("position") >= position => {
                    events.push(event);
                    return (events, true);
                }
                _ => events.push(event),
            }
        }
        (events, false)
    }
}

/// A user's stream, with a client that can tell when it has caught up.
pub struct Watch {
    client: Client,
    user: String,
    pub feed: Feed,
    pub events: Events,
}

impl Watch {
    #[track_caller]
    pub fn so_far(&mut self) -> Vec<Event> {
        let (events, is_open) = self.events.try_so_far(&self.client, &self.user);
        assert!(is_open, "the stream ended after {events:?}");
        events
    }

    #[track_caller]
    pub fn summaries(&mut self) -> Vec<String> {
        self.so_far().iter().map(Event::summary).collect()
    }

    /// Connects anew with `Last-Event-ID`.
    #[track_caller]
    pub fn resume_from(&mut self, id: &str) {
        self.events = Events::open(self.feed.request().header("Last-Event-ID", id));
        self.events.last_id = id.into();
    }

    #[track_caller]
    pub fn reconnect(&mut self) {
        self.resume_from(&self.events.last_id.clone());
    }
}

impl Client {
    /// Opens `user`'s stream with these query parameters, and waits for its first id.
    #[track_caller]
    pub fn watch(&self, user: &str, parameters: &[(&str, &str)]) -> Watch {
        let with = |feed: Feed, (name, value): &(&str, &str)| feed.with(name, value);
        let feed = parameters.iter().fold(self.listing(user, "stream"), with);
        let mut events = Events::open(feed.request());
        assert!(matches!(events.block(), Some(None)), "a stream begins with its id");
        Watch { client: self.clone(), user: user.into(), feed, events }
    }
}
