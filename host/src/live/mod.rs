//! Live updates: the change log, turned into events for those whom it concerns.
//!
//! Changes become *signals*, which name what may have changed and for whom. The [`Hub`] hands each
//! to the streams that draw from its outboxes. A stream then judges it on the present state, by
//! the stages that a page goes through.

mod event;
mod home;
mod hub;
mod notifications;
mod replay;
mod signal;
mod stream;

pub use hub::Hub;
pub use stream::{Stream, Subscription};
