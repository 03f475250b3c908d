//! Where the console listens, and what lets it change things.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};

use super::Network;
use super::file::Settings;
use super::values::secret;

const DEFAULT_PORT: u16 = 5557;

/// The settings of the web console.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleSettings {
    /// `None` if the console is turned off.
    pub address: Option<SocketAddr>,
    /// What a request must show to change anything.
    pub token: Option<String>,
}

impl ConsoleSettings {
    pub(super) fn take(settings: &mut Settings, network: &Network) -> Result<ConsoleSettings> {
        let is_free = |address: &SocketAddr| {
            network.listen_addresses().iter().all(|other| other.port() != address.port())
        };
        let address = match settings.take("consoleAddress", parse_address)? {
            Some(given) => given,
            None => Some(default_address(network)).filter(is_free),
        };
        ensure!(address.as_ref().is_none_or(is_free), "consoleAddress has one of the broker's ports");
        let is_in_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
        let token = settings.take_secret("consoleToken", secret(is_in_token))?;
        Ok(ConsoleSettings { address, token })
    }
}

/// `None` for "off".
fn parse_address(text: &str) -> Result<Option<SocketAddr>> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    let address = text.parse().ok().filter(|address: &SocketAddr| address.port() != 0);
    address.map(Some).context("write an IP address and a port, such as 127.0.0.1:5557, or off")
}

/// Brokers that share a host, each on a loopback address of its own, each get a console.
fn default_address(network: &Network) -> SocketAddr {
    let address = if network.bind.is_loopback() { network.bind } else { Ipv4Addr::LOCALHOST.into() };
    SocketAddr::new(address, DEFAULT_PORT)
}
