//! What the kernel knows of its clock.

use nix::libc::{TIME_ERROR, adjtimex, timex};

/// Whether a time service keeps the clock right. `None` if the kernel will not tell.
pub fn is_synchronised() -> Option<bool> {
    // SAFETY: `timex` holds only integers, so all zeros is valid. With `modes` zero the call changes
    // nothing and only fills in the struct, which outlives it.
    let state = unsafe { adjtimex(&mut std::mem::zeroed::<timex>()) };
    (state >= 0).then_some(state != TIME_ERROR)
}
