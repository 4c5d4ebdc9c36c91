//! Runs untrusted WebAssembly under fuel, memory, stack, output and log limits.
//!
//! A guest is a pure function from bytes to bytes. It is first tried on the
//! calling thread with a small slice of fuel. One that needs more starts again
//! in its [`Lane`], off the async workers, which purity makes harmless.

mod code;
mod engine;
mod inspect;
mod instance;
mod lane;
mod outcome;
mod program;

pub use code::{CodeCache, Compiler, compile_for_parent};
pub use inspect::{Outline, inspect};
pub use instance::Instance;
pub use lane::{Lane, Patience, Share};
pub use outcome::{Budget, Fault, Level, LogLine, Outcome, Usage};
pub use program::{Code, Export, Program};

/// The unit of the memory limits.
pub const MIB: usize = 1 << 20;
