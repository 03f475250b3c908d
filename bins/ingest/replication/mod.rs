//! The threads and sockets of ingest as a replica. The decisions are in `duemq_node::replication`.

mod elector;
mod fetcher;
mod forwarder;
mod network;
mod setup;
mod standby;

use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use duemq_client::Dialer;
use duemq_host::config::Config;
use duemq_host::replication::connection::{ReplicationConnection, Service};
use duemq_host::stream::resolve;

pub use elector::ElectorHandle;
pub use setup::replica_setup;
pub use standby::Standby;

/// Ends a leader that steps down. As after a crash, the next ingest keeps this one's store and addresses.
pub fn restart() -> ! {
    std::process::exit(0)
}

/// Connects to the shipper of `replica`, which is a host and its `listenPort`.
fn dial(config: &Config, replica: &str, service: Service) -> Result<ReplicationConnection> {
    let (host, mut address) = resolve(replica)?;
    address.set_port(address.port().saturating_add(1));
    let dialer = Dialer::of(config)?;
    ReplicationConnection::dial(service, || {
        let stream = dialer.open(host, address);
        stream.with_context(|| {
            format!("nothing takes followers at {address}, where a leader with a brokerRole does")
        })
    })
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("a panic ends the process")
}
