//! How a broker names itself.

use std::net::SocketAddr;

/// The broker as its clients know it.
#[derive(Clone, Debug)]
pub struct BrokerIdentity {
    pub cluster: String,
    /// Its `brokerName`.
    pub name: String,
    /// The address in offset ids and store hosts, which have no room for a host's name.
    pub address: SocketAddr,
    /// The host and the port in routes. The host may be a name.
    pub route_address: String,
    /// The broker as the clients know it that come through `externalListenPort`.
    pub external: Option<Box<BrokerIdentity>>,
}

impl BrokerIdentity {
    /// A broker that has one address for all purposes.
    pub fn new(cluster: &str, name: &str, address: SocketAddr) -> BrokerIdentity {
        BrokerIdentity {
            cluster: cluster.into(),
            name: name.into(),
            address,
            route_address: address.to_string(),
            external: None,
        }
    }

    /// The broker as one connection's client knows it.
    #[inline]
    pub fn as_seen(&self, is_external: bool) -> &BrokerIdentity {
        self.external.as_deref().filter(|_| is_external).unwrap_or(self)
    }

    /// Every address that the broker puts in ids now.
    pub fn id_addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.external.iter().map(|external| external.address).chain([self.address])
    }
}
