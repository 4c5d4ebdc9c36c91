//! Writers and readers that keep going through a fault, and check all that they are told.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use crate::harness::*;

const ACTORS: [&str; 2] = ["b", "c"];
const READERS: [&str; 2] = ["a", "z"];
/// Paces the load, so that it leaves some of the machine to the servers.
const PAUSE: Duration = Duration::from_millis(15);

pub struct Load {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    client: Client,
    stopping: AtomicBool,
    /// Acknowledged, and never to be deleted.
    kept: Mutex<Vec<String>>,
    /// Acknowledged as deleted.
    withdrawn: Mutex<Vec<String>>,
    pages: AtomicUsize,
    failures: AtomicUsize,
}

impl Load {
    /// Returns once it is under way.
    pub fn start(client: &Client) -> Self {
        for (reader, actor) in READERS.iter().flat_map(|it| ACTORS.map(|actor| (it, actor))) {
            client.follow(reader, actor);
        }
        let shared = Arc::new(Shared {
            client: client.clone(),
            stopping: false.into(),
            kept: Mutex::default(),
            withdrawn: Mutex::default(),
            pages: 0.into(),
            failures: 0.into(),
        });
        let spawn = |work: fn(&Shared, &str, usize), user: &'static str| {
            let shared = shared.clone();
            std::thread::spawn(move || {
                for round in (0..).take_while(|_| !shared.stopping.load(SeqCst)) {
                    work(&shared, user, round);
                    std::thread::sleep(PAUSE);
                }
            })
        };
        let writers = ACTORS.map(|actor| spawn(Shared::write, actor));
        let threads =
            writers.into_iter().chain(READERS.map(|it| spawn(Shared::read, it))).collect();
        let load = Self { shared, threads };
        load.goes_on();
        load
    }

    /// Waits until more writes and reads have succeeded.
    #[track_caller]
    pub fn goes_on(&self) {
        let done = || [self.shared.kept.lock().len(), self.shared.pages.load(SeqCst)];
        let before = done();
        wait_until("writes and reads succeed", || {
            assert!(!self.threads.iter().any(JoinHandle::is_finished), "the load met a fault");
            done().iter().zip(before).all(|(now, before)| *now >= before + 8)
        });
    }

    /// Requests that got a 503 or no answer.
    pub fn failures(&self) -> usize {
        self.shared.failures.load(SeqCst)
    }

    /// Stops, and checks that every node shows each kept activity once, and nothing else.
    /// Returns how many requests failed.
    #[track_caller]
    pub fn finish(mut self) -> usize {
        self.goes_on();
        self.shared.stopping.store(true, SeqCst);
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
        let mut kept = self.shared.kept.lock().clone();
        kept.sort();
        for node in self.shared.client.each_node() {
            for reader in READERS {
                let mut shown = node.home(reader).with("limit", 100).texts();
                shown.sort();
                assert_eq!(shown, kept);
            }
        }
        self.failures()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
    }
}

impl Shared {
    /// Retries as a client should, until there is a real answer.
    fn insist<'a>(&self, request: impl Fn() -> Request<'a>) -> Reply {
        wait_for("a request is answered", || {
            let reply = request().try_send().ok().filter(|reply| reply.status != 503);
            self.failures.fetch_add(usize::from(reply.is_none()), SeqCst);
            reply
        })
    }

    fn write(&self, actor: &str, round: usize) {
        let text = format!("{actor}-{round}");
        let post = json!({"actor": actor, "kind": "post", "data": {"text": text}});
        let publish = || self.client.request("POST", "/v1/activities").json(post.clone());
        let created = self.insist(|| publish().header("Idempotency-Key", &text)).expect(201);
        if round % 3 == 2 {
            let path = format!("/v1/activities/{}", string(&created["id"]));
            self.insist(|| self.client.request("DELETE", &path)).expect(204);
            self.withdrawn.lock().push(text);
        } else {
            self.kept.lock().push(text);
        }
    }

    /// Reads two pages, each from any node.
    fn read(&self, reader: &str, round: usize) {
        let withdrawn = self.withdrawn.lock().clone();
        let mut feed = self.client.home(reader).with("limit", 4);
        if round % 4 == 3 {
            feed = feed.with("template", "text");
        }
        let first = Page(self.insist(|| feed.request()).expect(200));
        let mut shown = first.texts();
        if let Some(rest) = first.next().map(|next| feed.at(&next)) {
            shown.extend(Page(self.insist(|| rest.request()).expect(200)).texts());
        }
        assert_eq!(HashSet::<&String>::from_iter(&shown).len(), shown.len(), "repeats: {shown:?}");
        assert!(!shown.iter().any(|text| withdrawn.contains(text)), "withdrawn: {shown:?}");
        self.pages.fetch_add(1, SeqCst);
    }
}
