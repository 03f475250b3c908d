//! Where the broker listens, and which address it gives to clients.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result, bail, ensure};
use duemq_model::identity::BrokerIdentity;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{Backlog, listen};

use super::effective::NONE;
use super::file::Settings;
use super::overrides::Origin;
use super::values::{name, number};

/// The broker's addresses and ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub bind: IpAddr,
    /// The address or the host's name that clients are given, if `brokerIP1` is set.
    advertised_host: Option<String>,
    /// The port that clients are given.
    advertised_port: u16,
    /// The address in ids, as the running broker has worked it out at its start.
    resolved: Option<SocketAddr>,
    pub port: u16,
    /// The port of the built-in name server, or `None` if stock name servers stand in for it.
    pub name_port: Option<u16>,
    /// The stock name servers to register with, as hosts and ports.
    pub name_servers: Vec<String>,
    pub external: Option<ExternalListener>,
    /// Whether the broker may have replicas.
    pub(super) has_replicas: bool,
}

/// A further port, for clients that know the broker by another address, such as those outside its container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalListener {
    pub port: u16,
    /// The host and the port that its clients are given.
    pub address: String,
}

impl Network {
    pub(super) fn take(settings: &mut Settings, resolved: Option<SocketAddr>) -> Result<Network> {
        let bind = settings.take("bindAddress", parse_address)?;
        let advertised_host = settings.take("brokerIP1", parse_advertised)?;
        let name_servers = take_name_servers(settings)?;
        let port = settings.take("listenPort", number(3..=u16::MAX))?.unwrap_or(10911);
        let advertised_port = settings.take("advertisedPort", number(3..=u16::MAX))?.unwrap_or(port);
        let default_name_port = name_servers.is_empty().then_some(9876);
        let name_port = settings.take("namesrvListenPort", number(1..=u16::MAX))?.or(default_name_port);
        if let Some(name_port) = name_port {
            ensure!(
                name_port != port && name_port != port - 2,
                "namesrvListenPort {name_port} is taken by the broker, which uses listenPort and listenPort - 2"
            );
        }
        let external = ExternalListener::take(settings)?;
        if let Some(ExternalListener { port: external_port, .. }) = external {
            ensure!(
                ![Some(port), Some(port - 2), name_port].contains(&Some(external_port)),
                "externalListenPort {external_port} is one of the broker's other ports"
            );
        }
        let bind = bind.unwrap_or_else(|| default_bind_address(advertised_host.as_deref(), &name_servers));
        Ok(Network {
            bind,
            advertised_host,
            advertised_port,
            resolved,
            port,
            name_port,
            name_servers,
            external,
            has_replicas: false,
        })
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let name_servers =
            if self.name_servers.is_empty() { NONE.into() } else { self.name_servers.join(";") };
        let external = self.external.as_ref();
        vec![
            ("advertisedPort", self.advertised_port.to_string()),
            ("bindAddress", self.bind.to_string()),
            ("brokerIP1", self.host()),
            ("externalAddress", external.map_or(NONE.into(), |external| external.address.clone())),
            ("externalListenPort", external.map_or(NONE.into(), |external| external.port.to_string())),
            ("listenPort", self.port.to_string()),
            ("namesrvAddr", name_servers),
            ("namesrvListenPort", self.name_port.map_or(NONE.into(), |port| port.to_string())),
        ]
    }

    /// The broker's port, the one two below it that older clients use, the name server's and the external one.
    /// Every port serves every request.
    pub fn listen_addresses(&self) -> Vec<SocketAddr> {
        self.addresses_with_keys().map(|(address, _)| address).collect()
    }

    fn addresses_with_keys(&self) -> impl Iterator<Item = (SocketAddr, &'static str)> {
        let ports = [
            (Some(self.port), "listenPort"),
            (Some(self.port - 2), "listenPort - 2"),
            (self.name_port, "namesrvListenPort"),
            (self.external.as_ref().map(|external| external.port), "externalListenPort"),
        ];
        ports.into_iter().filter_map(|(port, key)| Some((SocketAddr::new(self.bind, port?), key)))
    }

    /// What clients are given as their name server.
    pub fn name_service(&self) -> String {
        match self.name_port.filter(|_| self.name_servers.is_empty()) {
            Some(port) => host_and_port(&self.host(), port),
            None => self.name_servers.join(";"),
        }
    }

    /// Whether a client that dials `server`, which is a host and a port, comes to this broker.
    pub(super) fn is_reached_at(&self, server: &str) -> bool {
        let Some((host, port)) = split_server(server) else { return false };
        if self.external.as_ref().is_some_and(|external| external.address == server) {
            return true;
        }
        let is_listened_on = self.listen_addresses().iter().any(|own| own.port() == port);
        if self.advertised_host.as_deref() == Some(host) {
            return is_listened_on || port == self.advertised_port;
        }
        let is_own = |found: SocketAddr| match self.bind.is_unspecified() {
            true => TcpListener::bind((found.ip(), 0)).is_ok(),
            false => found.ip() == self.bind || (found.ip().is_unspecified() && self.bind.is_loopback()),
        };
        is_listened_on && (host, port).to_socket_addrs().is_ok_and(|mut found| found.any(is_own))
    }

    /// Whether this host could listen on the address at all, whoever has the ports now.
    pub fn check_bind_address(&self) -> Result<()> {
        TcpListener::bind((self.bind, 0))
            .map(drop)
            .with_context(|| format!("cannot listen on {} (bindAddress)", self.bind))
    }

    /// One socket for each address: an inherited one where that fits, else a new one.
    pub fn listen(&self, mut inherited: Vec<TcpListener>) -> Result<Vec<TcpListener>> {
        let mut listeners = Vec::new();
        for (address, key) in self.addresses_with_keys() {
            let fits = |socket: &TcpListener| socket.local_addr().is_ok_and(|local| local == address);
            listeners.push(match inherited.iter().position(fits) {
                Some(found) => inherited.swap_remove(found),
                None => bind(address).with_context(|| format!("cannot listen on {address} ({key})"))?,
            });
        }
        Ok(listeners)
    }

    /// The address in message ids, by which replicas know the broker too.
    ///
    /// An id has no room for a name. If this host cannot resolve `brokerIP1`, ids get an address that the
    /// broker listens on.
    pub fn advertised(&self) -> Result<SocketAddr> {
        if let Some(address) = self.resolved {
            return Ok(address);
        }
        let own_ip = || if self.bind.is_unspecified() { first_network_address() } else { Ok(self.bind) };
        let Some(host) = &self.advertised_host else {
            return Ok(SocketAddr::new(own_ip()?, self.advertised_port));
        };
        let listened_on = || own_ip().map_or(self.local(), |ip| SocketAddr::new(ip, self.port));
        let found = self.look_up(host, self.advertised_port);
        Ok(found.filter(|found| !self.is_ambiguous(host, found.ip())).unwrap_or_else(listened_on))
    }

    /// Whether `host` has resolved to an address by which other brokers could not tell this one from themselves.
    /// Debian resolves each host's own name to 127.0.1.1.
    fn is_ambiguous(&self, host: &str, found: IpAddr) -> bool {
        let is_among_brokers =
            self.has_replicas || !self.name_servers.iter().all(|server| is_loopback(server));
        is_among_brokers && parse_address(host).is_err() && found.is_loopback() && !self.bind.is_loopback()
    }

    /// An address of `host`, of the family that the broker listens on if it has one.
    fn look_up(&self, host: &str, port: u16) -> Option<SocketAddr> {
        let found = (host, port).to_socket_addrs().ok()?;
        found.min_by_key(|address| address.is_ipv4() != self.bind.is_ipv4())
    }

    /// What clients call the broker, and so what its certificate names.
    pub fn host(&self) -> String {
        let own_ip = || self.advertised().unwrap_or(self.local()).ip().to_string();
        self.advertised_host.clone().unwrap_or_else(own_ip)
    }

    /// The hosts that the settings give to clients.
    pub fn given_hosts(&self) -> impl Iterator<Item = &str> {
        let external = self.external.as_ref().and_then(|external| split_server(&external.address));
        self.advertised_host.as_deref().into_iter().chain(external.map(|(host, _)| host))
    }

    /// The host and the port in routes.
    pub fn route_address(&self) -> String {
        host_and_port(&self.host(), self.advertised_port)
    }

    /// Whether these are the settings of a broker that runs on this host, and has `server` in its routes.
    pub fn is_running_as(&self, server: &str) -> bool {
        self.resolved.is_some() && server == self.route_address()
    }

    /// The broker of this cluster and name, as its clients know it.
    pub fn identity(&self, cluster: &str, name: &str) -> Result<BrokerIdentity> {
        let address = self.advertised()?;
        let known_as = |route_address, address| BrokerIdentity {
            route_address,
            ..BrokerIdentity::new(cluster, name, address)
        };
        let external = self.external.as_ref().map(|external| {
            let found = split_server(&external.address).and_then(|(host, port)| self.look_up(host, port));
            Box::new(known_as(external.address.clone(), found.unwrap_or(address)))
        });
        Ok(BrokerIdentity { external, ..known_as(self.route_address(), address) })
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

impl ExternalListener {
    fn take(settings: &mut Settings) -> Result<Option<ExternalListener>> {
        let port = settings.take("externalListenPort", number(1..=u16::MAX))?;
        let address = settings.take("externalAddress", |text| {
            let (host, port) = split_server(text)
                .filter(|&(_, port)| port > 0)
                .context("write the host and the port that clients dial, such as 127.0.0.1:10911")?;
            Ok(host_and_port(&parse_advertised(host)?, port))
        })?;
        ensure!(port.is_some() == address.is_some(), "set both externalListenPort and externalAddress");
        Ok(port.zip(address).map(|(port, address)| ExternalListener { port, address }))
    }
}

/// A variable that was set for clients can put a broker in their cluster, so that gets a warning.
fn take_name_servers(settings: &mut Settings) -> Result<Vec<String>> {
    let is_from_variable = settings.origin("namesrvAddr") == Some(Origin::NameServersVariable);
    let name_servers = settings.take("namesrvAddr", servers)?.unwrap_or_default();
    if is_from_variable {
        settings.warnings.push(format!(
            "NAMESRV_ADDR has the broker register with {}; \
             to keep it on its own, unset that variable or give an empty namesrvAddr",
            name_servers.join(";")
        ));
    }
    Ok(name_servers)
}

fn parse_address(text: &str) -> Result<IpAddr> {
    text.parse().ok().context("write an IP address, such as 10.0.0.5 or fd00::5")
}

/// An address or a host's name.
fn parse_advertised(text: &str) -> Result<String> {
    match parse_address(text) {
        Ok(address) if address.is_unspecified() => {
            bail!("clients dial this address; to listen everywhere set bindAddress")
        }
        Ok(address) => Ok(address.to_string()),
        Err(_) if text == "localhost" => Ok(Ipv4Addr::LOCALHOST.to_string()),
        Err(_) if is_host_name(text) => Ok(text.into()),
        Err(_) if split_server(text).is_some() => {
            bail!("write the host alone, and its port in advertisedPort")
        }
        Err(_) => bail!("write an IP address, such as 10.0.0.5 or fd00::5, or a host's name"),
    }
}

/// The name is not resolved, so nothing else would catch a mistyped IP address such as `10.0.0.5x`.
fn is_host_name(text: &str) -> bool {
    const MAX_LEN: usize = 253;
    let labels = Vec::from_iter(text.strip_suffix('.').unwrap_or(text).split('.'));
    let is_label = |label: &&str| !label.is_empty() && name(label).is_ok();
    let looks_like_an_address =
        labels.len() > 1 && labels[labels.len() - 1].starts_with(|c: char| c.is_ascii_digit());
    text.len() <= MAX_LEN
        && labels.iter().all(is_label)
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && !looks_like_an_address
}

/// An IPv6 address gets brackets.
fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The host, without brackets, and the port.
fn split_server(server: &str) -> Option<(&str, u16)> {
    let (host, port) = server.rsplit_once(':')?;
    Some((host.trim_matches(['[', ']']), port.parse().ok()?))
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
    let (host, _) = split_server(server).unwrap_or_default();
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn first_network_address() -> Result<IpAddr> {
    getifaddrs()?
        .filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING))
        .filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()))
        .find(|address| !address.is_loopback() && !address.is_link_local())
        .map(IpAddr::V4)
        .context("this host has no network address to give to clients: set brokerIP1")
}
