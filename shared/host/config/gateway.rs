//! Where the gateway listens.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, ensure};

use super::file::Settings;
use super::network::bind;
use super::values::{address_or_off, name};
use super::{ConsoleSettings, Network};

/// That of RocketMQ's proxy.
const DEFAULT_PORT: u16 = 8081;

/// The settings of the gateway, which serves gRPC and HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewaySettings {
    /// `None` if the gateway is turned off.
    pub address: Option<SocketAddr>,
    /// The names, beside addresses and `localhost`, under which it serves HTTP without TLS.
    pub host_names: Vec<String>,
}

impl GatewaySettings {
    pub(super) fn take(
        settings: &mut Settings,
        network: &Network,
        console: &ConsoleSettings,
    ) -> Result<Self> {
        let taken = Vec::from_iter(network.listen_addresses().into_iter().chain(console.address));
        let is_free = |address: &SocketAddr| taken.iter().all(|other| other.port() != address.port());
        let address = match settings.take("gatewayAddress", address_or_off(DEFAULT_PORT))? {
            Some(given) => given,
            None => Some(network.on_loopback(DEFAULT_PORT)).filter(is_free),
        };
        ensure!(address.as_ref().is_none_or(is_free), "gatewayAddress has one of the broker's other ports");
        let names = |text: &str| text.split(',').map(|word| name(word.trim())).collect();
        let host_names = settings.take("gatewayHostNames", names)?.unwrap_or_default();
        Ok(GatewaySettings { address, host_names })
    }

    /// Whether the gateway is where it would be without the setting, so that perhaps nobody wants it.
    pub fn is_default(&self, network: &Network) -> bool {
        self.address == Some(network.on_loopback(DEFAULT_PORT))
    }

    /// The gateway's socket. `None` if the gateway is off, or if its default port is taken, which is logged.
    pub fn listen(&self, network: &Network) -> Result<Option<TcpListener>> {
        let Some(address) = self.address else { return Ok(None) };
        match bind(address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && self.is_default(network) => {
                log::warn!(
                    "there is no gRPC or HTTP: {address} is taken; \
                     set gatewayAddress to another port, or to off"
                );
                Ok(None)
            }
            bound => bound.map(Some).with_context(|| format!("cannot listen on {address} (gatewayAddress)")),
        }
    }
}
