//! Connections to the broker on this host, to other brokers and to name servers.

use std::net::SocketAddr;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use duemq_client::{Client, Dialer};
use duemq_host::config::{Config, servers};
use duemq_host::stream::resolve;

use crate::running;

/// How long a server has for its first response. A frozen broker still accepts connections.
const FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Connects to the broker on this host, as the user who runs this program.
pub fn connect(config: &Config) -> Result<Client> {
    running::refuse_other_broker(config)?;
    connect_as(config, &current_user())
}

/// Connects to the broker on this host. The audit log names `user` for what the connection does.
pub fn connect_as(config: &Config, user: &str) -> Result<Client> {
    let address = config.network.local();
    let dialer = Dialer::local(config, user)?;
    dialer.dial_at(&config.network.host(), address).map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused => {
            anyhow!("no broker answers at {address}; `duemq up` or systemd starts one: {error}")
        }
        _ => anyhow!("cannot reach the broker at {address}: {error}"),
    })
}

/// The name of the user who runs this program, or else their number.
pub fn current_user() -> String {
    let name = ["SUDO_USER", "USER"].into_iter().find_map(|variable| env::var(variable).ok());
    name.unwrap_or_else(|| nix::unistd::getuid().to_string())
}

/// Connects to a broker or a name server at `HOST:PORT`, and returns the resolved address too.
///
/// The client waits only briefly for responses, until the caller raises its timeout. The broker on this
/// host needs no account from its own user.
pub fn dial(config: &Config, server: &str) -> Result<(Client, SocketAddr)> {
    // The address that clients are given need not lead to the broker from its own host.
    if config.network.is_running_as(server) {
        let mut client = connect(config)?;
        client.reply_timeout = FIRST_RESPONSE_TIMEOUT;
        return Ok((client, config.network.advertised()?));
    }
    let (host, address) = resolve(server)?;
    let is_this_host = config.network.advertised().is_ok_and(|own| own.ip() == address.ip());
    let is_own_port = config.network.listen_addresses().iter().any(|own| own.port() == address.port());
    let dialer = if is_this_host && is_own_port {
        Dialer::local(config, &current_user())?
    } else {
        Dialer::of(config)?
    };
    let mut client = dialer.dial_at(host, address).with_context(|| format!("cannot reach {server}"))?;
    client.reply_timeout = FIRST_RESPONSE_TIMEOUT;
    Ok((client, address))
}

/// Connects to the first of `name_servers` that responds. If none does, the error is the last one's.
pub fn connect_to_name_server(config: &Config, name_servers: &str) -> Result<Client> {
    let probe = |server: &str| {
        let (mut client, _) = dial(config, server)?;
        client.brokers()?;
        anyhow::Ok(client)
    };
    let mut last_error = anyhow!("no name server");
    for server in servers(name_servers)? {
        match probe(&server) {
            Ok(client) => return Ok(client),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}
