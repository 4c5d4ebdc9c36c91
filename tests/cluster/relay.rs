//! The network between nodes and PostgreSQL, with the ways in which it fails.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};

/// Forwards a loopback port to another.
pub struct Relay {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    target: AtomicU16,
    /// Odd while cut. A connection carries nothing once this differs from when it was made.
    cuts: AtomicUsize,
    loses_next_commit: AtomicBool,
    stopped: AtomicBool,
}

impl Relay {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { target: target.into(), ..State::default() });
        let relay = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        std::thread::spawn(move || {
            for node in listener.incoming().flatten().take_while(|_| !state.stopped.load(SeqCst)) {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", state.target.load(SeqCst))) {
                    connect(node, server, &state);
                }
            }
        });
        relay
    }

    /// A relay to the server of a database's URL, and that URL through it.
    pub fn for_url(url: &str) -> (Self, String) {
        let (start, rest) = url.rsplit_once(':').unwrap();
        let (port, database) = rest.split_once('/').unwrap();
        let relay = Self::to(port.parse().unwrap());
        let url = format!("{start}:{}/{database}?sslmode=disable", relay.port);
        (relay, url)
    }

    pub fn redirect(&self, target: u16) {
        self.state.target.store(target, SeqCst);
    }

    /// From now on bytes vanish, and neither side is told, as with a frozen or unplugged server.
    pub fn cut(&self) {
        self.state.cuts.fetch_add(1, SeqCst);
    }

    /// New connections work again. The old ones stay silent.
    pub fn mend(&self) {
        self.state.cuts.fetch_add(1, SeqCst);
    }

    /// The next transaction that stores an activity commits, and its node never hears so.
    pub fn lose_next_commit(&self) {
        self.state.loses_next_commit.store(true, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn connect(node: TcpStream, server: TcpStream, state: &Arc<State>) {
    let cuts = state.cuts.load(SeqCst);
    let ends = [(node.try_clone().unwrap(), server.try_clone().unwrap()), (server, node)];
    for (mut from, mut to) in ends {
        let state = state.clone();
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || {
            let is_whole = || cuts.is_multiple_of(2) && state.cuts.load(SeqCst) == cuts;
            let (mut buffer, mut has_stored) = (vec![0; 1 << 16], false);
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                // The server's answers end in the name of what it did.
                let says = |tag: &[u8]| buffer[..length].windows(tag.len()).any(|it| it == tag);
                has_stored |= state.loses_next_commit.load(SeqCst) && says(b"INSERT 0 1\0");
                if has_stored && says(b"COMMIT\0") && state.loses_next_commit.swap(false, SeqCst) {
                    break;
                }
                if is_whole() && to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            if is_whole() {
                let _already_closed = to.shutdown(Shutdown::Both);
            }
        });
    }
}
