//! What the kernel knows of its clock.

use nix::libc::{TIME_ERROR, adjtimex, timex};

/// Whether a time service keeps the clock right. `None` if the kernel will not tell.
pub fn is_synchronised() -> Option<bool> {
    read().map(|(is_synchronised, _)| is_synchronised)
}

/// The kernel's own time in seconds since 1970, if a time service keeps that right.
pub fn synchronised_seconds() -> Option<i64> {
    read().and_then(|(is_synchronised, seconds)| is_synchronised.then_some(seconds))
}

fn read() -> Option<(bool, i64)> {
    // SAFETY: `timex` holds only integers, so all zeros is valid.
    let mut status: timex = unsafe { std::mem::zeroed() };
    // SAFETY: With `modes` zero the call changes nothing and only fills in the struct, which outlives it.
    let state = unsafe { adjtimex(&mut status) };
    (state >= 0).then_some((state != TIME_ERROR, status.time.tv_sec))
}
