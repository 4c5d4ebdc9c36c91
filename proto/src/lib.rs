//! The schema that Feedloom's host, its clients and its plugins share.

mod candidate;

pub use candidate::Candidate;

include!(concat!(env!("OUT_DIR"), "/feedloom.rs"));

/// The version of the plugin ABI that these types describe.
pub const ABI_VERSION: u32 = 1;
