//! How a broker names itself.

use std::net::SocketAddr;

/// The broker as its clients know it.
#[derive(Clone, Debug)]
pub struct BrokerIdentity {
    pub cluster: String,
    pub name: String,
    pub address: SocketAddr,
}
