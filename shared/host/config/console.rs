//! Where the console listens, and what lets it change things.

use std::net::SocketAddr;

use anyhow::{Result, ensure};

use super::Network;
use super::file::Settings;
use super::values::{address_or_off, secret};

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
        let address = match settings.take("consoleAddress", address_or_off(DEFAULT_PORT))? {
            Some(given) => given,
            None => Some(network.on_loopback(DEFAULT_PORT)).filter(is_free),
        };
        ensure!(address.as_ref().is_none_or(is_free), "consoleAddress has one of the broker's ports");
        let is_in_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
        let token = settings.take_secret("consoleToken", secret(is_in_token))?;
        Ok(ConsoleSettings { address, token })
    }
}
