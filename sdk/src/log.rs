//! Lines for `feedloom plugin logs`. Natively they go to standard error.
//!
//! The host limits how much one call may log. A panic is logged with its
//! message and line without any help.

/// Logs a detail for debugging.
pub fn debug(message: &str) {
    write(0, message);
}

/// Logs an ordinary event.
pub fn info(message: &str) {
    write(1, message);
}

/// Logs something that an operator should look at.
pub fn warn(message: &str) {
    write(2, message);
}

/// Logs a failure.
pub fn error(message: &str) {
    write(3, message);
}

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "the ABI's one import, which only reads the bytes it is given")]
fn write(level: u32, message: &str) {
    #[link(wasm_import_module = "feedloom")]
    unsafe extern "C" {
        #[link_name = "log"]
        safe fn feedloom_log(level: u32, pointer: *const u8, length: usize);
    }
    feedloom_log(level, message.as_ptr(), message.len());
}

#[cfg(not(target_arch = "wasm32"))]
fn write(level: usize, message: &str) {
    eprintln!("{}: {message}", ["debug", "info", "warn", "error"][level]);
}
