//! Listening sockets that a supervisor keeps open across restarts of ingest.

use std::io;
use std::net::TcpListener;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};

/// How `duemq up` names the descriptors it passes: numbers joined by commas.
pub const LISTEN_FDS: &str = "DUEMQ_LISTEN_FDS";

/// The sockets passed by systemd or `duemq up`. Only the first call gets any.
pub fn listeners() -> io::Result<Vec<TcpListener>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    if TAKEN.swap(true, Ordering::SeqCst) {
        return Ok(Vec::new());
    }
    let descriptors: Vec<RawFd> = match std::env::var(LISTEN_FDS) {
        Ok(list) => list.split(',').map(str::parse).collect::<Result<_, _>>().map_err(io::Error::other)?,
        Err(_) => sd_notify::listen_fds()?.collect(),
    };
    // SAFETY: the supervisor opened these for this process, and `TAKEN` gives each a single owner.
    Ok(descriptors.into_iter().map(|fd| unsafe { TcpListener::from_raw_fd(fd) }).collect())
}
