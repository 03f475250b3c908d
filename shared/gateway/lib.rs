//! The gateway: RocketMQ 5's gRPC protocol and duemq's HTTP API, translated into requests to ingest.
//!
//! It keeps nothing that matters, and judges no permission: each request goes on with its caller's address
//! and credentials. `server` holds the connections, `service` has a file for each family of calls, `http`
//! puts JSON in front of those, and `upstream` reaches the brokers. All run on one thread, apart from work on
//! large bodies.

pub mod proto;

mod call;
mod http;
mod limits;
mod memory;
mod message;
mod process;
mod refusal;
mod reporter;
mod server;
mod service;
mod upstream;

pub use message::{read_send, unpack_bodies};
pub use process::run;

use std::sync::{Mutex, MutexGuard};

/// No lock is held across an `await`, and none is contended. They are there because tonic wants `Send`.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
