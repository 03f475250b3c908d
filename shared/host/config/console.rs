//! Where the console listens, and what lets it change things.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};

use super::Network;
use super::file::Settings;

const PORT: u16 = 5557;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleSettings {
    /// `None` if it is turned off.
    pub address: Option<SocketAddr>,
    pub token: Option<String>,
}

impl ConsoleSettings {
    pub(super) fn take(settings: &mut Settings, network: &Network) -> Result<ConsoleSettings> {
        let address = settings.take("consoleAddress", |text| match text.parse::<SocketAddr>() {
            _ if text.eq_ignore_ascii_case("off") => Ok(None),
            parsed => parsed
                .ok()
                .filter(|address| address.port() != 0)
                .map(Some)
                .context("write an IP address and a port, such as 127.0.0.1:5557, or off"),
        })?;
        // Brokers that share a host on loopback addresses of their own each get a console.
        let usual = if network.bind.is_loopback() { network.bind } else { Ipv4Addr::LOCALHOST.into() };
        let is_free = |address: &SocketAddr| {
            network.listen_addresses().iter().all(|other| other.port() != address.port())
        };
        ensure!(
            address.flatten().as_ref().is_none_or(is_free),
            "consoleAddress has one of the broker's ports"
        );
        let token = settings.take_secret("consoleToken", |text| {
            ensure!(
                (16..=256).contains(&text.len())
                    && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte)),
                "write 16 to 256 letters and digits, as `openssl rand -hex 16` gives"
            );
            Ok(text.into())
        })?;
        Ok(ConsoleSettings { address: address.unwrap_or(Some((usual, PORT).into()).filter(is_free)), token })
    }
}
