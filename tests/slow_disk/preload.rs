//! A library for `LD_PRELOAD` that makes each sync of a queue's index take a quarter of a second.
//! `tests/broker/stopping.rs` compiles it.

use std::ffi::c_int;
use std::time::Duration;

unsafe extern "C" {
    safe fn fsync(descriptor: c_int) -> c_int;
}

/// Takes the place of the C library's function.
#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    let path = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    if path.to_string_lossy().contains("/indexes/topic-") {
        std::thread::sleep(Duration::from_millis(250));
    }
    fsync(descriptor)
}
