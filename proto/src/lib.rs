//! The schema that Feedloom's host, its clients and its plugins share.

#![allow(
    clippy::large_enum_variant,
    reason = "in generated code, where nearly all are the large one"
)]

mod candidate;

pub use candidate::Candidate;

include!(concat!(env!("OUT_DIR"), "/feedloom.rs"));

/// The version of the plugin ABI that these types describe.
pub const ABI_VERSION: u32 = 1;
