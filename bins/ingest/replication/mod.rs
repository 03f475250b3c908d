//! The threads and sockets of ingest as a replica. The decisions are in `duemq_node::replication`.

mod elector;
mod fetcher;
mod forwarder;
mod standby;

use std::sync::{Mutex, MutexGuard};

pub use elector::ElectorHandle;
pub use standby::Standby;

/// Ends a leader that steps down. As after a crash, the next ingest keeps this one's store and addresses.
pub fn restart() -> ! {
    std::process::exit(0)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("a panic ends the process")
}
