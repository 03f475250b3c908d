//! How a broker names itself.

use std::net::SocketAddr;

/// The broker as its clients know it.
#[derive(Clone, Debug)]
pub struct BrokerIdentity {
    pub cluster: String,
    /// Its `brokerName`.
    pub name: String,
    /// The address in routes and offset ids.
    pub address: SocketAddr,
}
