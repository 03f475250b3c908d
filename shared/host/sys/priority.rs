//! A thread's share of the processors.

use nix::errno::Errno;
use nix::libc::{PRIO_PROCESS, setpriority};

/// About a tenth of the share of a usual thread.
const BACKGROUND_NICENESS: i32 = 10;

/// Has the calling thread give way to others for the rest of its life.
pub fn make_thread_background() -> nix::Result<()> {
    // SAFETY: The call takes only integers. On Linux, the id 0 means the calling thread alone.
    Errno::result(unsafe { setpriority(PRIO_PROCESS, 0, BACKGROUND_NICENESS) }).map(drop)
}
