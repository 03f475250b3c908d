//! Where the broker listens, and which address it gives to clients.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{Backlog, listen};

use super::effective::NONE;
use super::file::Settings;
use super::values::{name, number};

/// The broker's addresses and ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub bind: IpAddr,
    /// The address or the host's name that clients are given, if the file sets one.
    advertised: Option<String>,
    pub port: u16,
    /// The port of the built-in name server, or `None` if stock name servers stand in for it.
    pub name_port: Option<u16>,
    /// The stock name servers to register with, as hosts and ports.
    pub name_servers: Vec<String>,
}

impl Network {
    pub(super) fn take(settings: &mut Settings) -> Result<Network> {
        let bind = settings.take("bindAddress", parse_address)?;
        let advertised = settings.take("brokerIP1", parse_advertised)?;
        let name_servers = settings.take("namesrvAddr", servers)?.unwrap_or_default();
        // A shell often has this variable for its clients, and that must not make a
        // broker join their cluster.
        if name_servers.is_empty() && std::env::var_os("NAMESRV_ADDR").is_some_and(|value| !value.is_empty())
        {
            let warning =
                "the variable NAMESRV_ADDR has no effect: to register with name servers, set namesrvAddr";
            settings.warnings.push(warning.into());
        }
        let port = settings.take("listenPort", number(3..=u16::MAX))?.unwrap_or(10911);
        let default_name_port = name_servers.is_empty().then_some(9876);
        let name_port = settings.take("namesrvListenPort", number(1..=u16::MAX))?.or(default_name_port);
        if let Some(name_port) = name_port {
            ensure!(
                name_port != port && name_port != port - 2,
                "namesrvListenPort {name_port} is taken by the broker, which uses listenPort and listenPort - 2"
            );
        }
        let bind = bind.unwrap_or_else(|| default_bind_address(advertised.as_deref(), &name_servers));
        Ok(Network { bind, advertised, port, name_port, name_servers })
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let advertised = self.advertised().map_or("(unknown)".into(), |address| address.ip().to_string());
        let name_servers =
            if self.name_servers.is_empty() { NONE.into() } else { self.name_servers.join(";") };
        vec![
            ("bindAddress", self.bind.to_string()),
            ("brokerIP1", advertised),
            ("listenPort", self.port.to_string()),
            ("namesrvAddr", name_servers),
            ("namesrvListenPort", self.name_port.map_or(NONE.into(), |port| port.to_string())),
        ]
    }

    /// The broker's port, the one two below it that older clients use, and the name server's. Every port
    /// serves every request.
    pub fn listen_addresses(&self) -> Vec<SocketAddr> {
        [self.port, self.port - 2]
            .into_iter()
            .chain(self.name_port)
            .map(|port| SocketAddr::new(self.bind, port))
            .collect()
    }

    /// What clients are given as their name server.
    pub fn name_service(&self, advertised: IpAddr) -> String {
        match self.name_port.filter(|_| self.name_servers.is_empty()) {
            Some(port) => SocketAddr::new(advertised, port).to_string(),
            None => self.name_servers.join(";"),
        }
    }

    /// Whether this host could listen on the address at all, whoever has the ports now.
    pub fn check_bind_address(&self) -> Result<()> {
        TcpListener::bind((self.bind, 0))
            .map(drop)
            .with_context(|| format!("cannot listen on {} (bindAddress)", self.bind))
    }

    /// One socket for each address: an inherited one where that fits, else a new one.
    pub fn listen(&self, mut inherited: Vec<TcpListener>) -> Result<Vec<TcpListener>> {
        let keys = ["listenPort", "listenPort - 2", "namesrvListenPort"];
        let mut listeners = Vec::new();
        for (address, key) in self.listen_addresses().into_iter().zip(keys) {
            let fits = |socket: &TcpListener| socket.local_addr().is_ok_and(|local| local == address);
            listeners.push(match inherited.iter().position(fits) {
                Some(found) => inherited.swap_remove(found),
                None => bind(address).with_context(|| format!("cannot listen on {address} ({key})"))?,
            });
        }
        Ok(listeners)
    }

    /// The address in routes and message ids.
    pub fn advertised(&self) -> Result<SocketAddr> {
        let address = match &self.advertised {
            Some(host) => {
                let found = (host.as_str(), self.port).to_socket_addrs().into_iter().flatten();
                let best = found.min_by_key(|address| address.is_ipv4() != self.bind.is_ipv4());
                best.with_context(|| format!("brokerIP1 is {host:?}, and no host of that name is known"))?
                    .ip()
            }
            None if self.bind.is_unspecified() => first_network_address()?.into(),
            None => self.bind,
        };
        Ok(SocketAddr::new(address, self.port))
    }

    /// What clients call the broker, and so what its certificate names.
    pub fn host(&self) -> String {
        self.advertised.clone().unwrap_or_else(|| self.advertised().unwrap_or(self.local()).ip().to_string())
    }

    /// A port that only this host reaches. Brokers that share a host, each on a loopback address of its own,
    /// can all have it.
    pub(super) fn on_loopback(&self, port: u16) -> SocketAddr {
        let address = if self.bind.is_loopback() { self.bind } else { Ipv4Addr::LOCALHOST.into() };
        SocketAddr::new(address, port)
    }

    /// Where a command on this host reaches the broker.
    pub fn local(&self) -> SocketAddr {
        match self.bind {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, self.port).into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, self.port).into(),
            address => (address, self.port).into(),
        }
    }
}

fn parse_address(text: &str) -> Result<IpAddr> {
    text.parse().ok().context("write an IP address, such as 10.0.0.5 or fd00::5")
}

/// An address or a host's name.
fn parse_advertised(text: &str) -> Result<String> {
    let is_name = name(text).is_ok() && text.contains(|c: char| c.is_ascii_alphabetic());
    ensure!(
        is_name || !parse_address(text)?.is_unspecified(),
        "clients dial this address; to listen everywhere set bindAddress"
    );
    Ok(if text == "localhost" { "127.0.0.1" } else { text }.to_string())
}

/// A broker listens on loopback only, unless a setting shows that it is meant for a network.
fn default_bind_address(advertised: Option<&str>, name_servers: &[String]) -> IpAddr {
    match advertised.map(parse_address) {
        Some(Ok(address)) if address.is_loopback() => address,
        Some(Ok(IpAddr::V6(_))) => Ipv6Addr::UNSPECIFIED.into(),
        None if name_servers.iter().all(|server| is_loopback(server)) => Ipv4Addr::LOCALHOST.into(),
        _ => Ipv4Addr::UNSPECIFIED.into(),
    }
}

pub(super) fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    // Every client reconnects at once after a restart.
    listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}

/// Parses a list of hosts with their ports.
pub fn servers(text: &str) -> Result<Vec<String>> {
    const MAX_SERVERS: usize = 32;
    let servers: Vec<_> =
        text.split([';', ',']).map(str::trim).filter(|server| !server.is_empty()).map(String::from).collect();
    let is_server = |server: &String| {
        server.rsplit_once(':').is_some_and(|(host, port)| {
            port.parse::<u16>().is_ok() && !host.is_empty() && !host.contains([' ', '/', '"'])
        })
    };
    ensure!(
        (1..=MAX_SERVERS).contains(&servers.len()) && servers.iter().all(is_server),
        "write host:port, with ; between up to {MAX_SERVERS} servers"
    );
    Ok(servers)
}

fn is_loopback(server: &str) -> bool {
    let host = server.rsplit_once(':').unwrap_or_default().0.trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn first_network_address() -> Result<Ipv4Addr> {
    getifaddrs()?
        .filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING))
        .filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()))
        .find(|address| !address.is_loopback() && !address.is_link_local())
        .context("this host has no network address to give to clients: set brokerIP1")
}
