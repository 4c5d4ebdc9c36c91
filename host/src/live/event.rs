//! The `text/event-stream` format.

use std::io::Write;

use crate::model::{Position, Tally, json};

pub struct Event {
    pub name: &'static str,
    /// The change that it tells of.
    pub position: Position,
    /// Compact JSON, and so one line.
    pub data: Vec<u8>,
}

impl Event {
    pub fn new(name: &'static str, position: Position, data: &impl serde::Serialize) -> Self {
        let mut encoded = Vec::new();
        json::write(&mut encoded, data);
        Self { name, position, data: encoded }
    }
}

/// Events in the order of their positions. `following` is the position of what comes after them.
///
/// An id promises that everything up to its position was sent, so where one change makes several
/// events, only the last has that change's.
pub fn encode(events: &[Event], following: Option<Position>, epoch: u32) -> Vec<u8> {
    let mut out = Vec::with_capacity(events.iter().map(|event| event.data.len() + 64).sum());
    let nexts = events.iter().skip(1).map(|event| Some(event.position)).chain([following]);
    for (Event { name, position, data }, next) in events.iter().zip(nexts) {
        let id = Tally { epoch, number: position.0 - u64::from(next == Some(*position)) };
        let _ = write!(out, "id: {id}\nevent: {name}\ndata: ");
        out.extend_from_slice(data);
        out.extend_from_slice(b"\n\n");
    }
    out
}

/// No event, but it keeps the connection open and moves the client's `Last-Event-ID` on.
pub fn heartbeat(position: Position, epoch: u32) -> Vec<u8> {
    format!("retry: 1000\nid: {}\n\n", Tally { epoch, number: position.0 }).into_bytes()
}
