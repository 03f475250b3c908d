//! Where the broker listens, and which address it gives to clients.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{Backlog, listen};

use super::file::{Settings, name, number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub bind: IpAddr,
    /// An address or a host's name.
    advertised: Option<String>,
    pub port: u16,
    pub name_port: u16,
}

impl Network {
    pub(super) fn take(settings: &mut Settings) -> Result<Network> {
        let address = |text: &str| {
            text.parse::<IpAddr>().ok().context("write an IP address, such as 10.0.0.5 or fd00::5")
        };
        let bind = settings.take("bindAddress", address)?;
        let advertised = settings.take("brokerIP1", |text| {
            let is_name = name(text).is_ok() && text.contains(|c: char| c.is_ascii_alphabetic());
            ensure!(
                is_name || !address(text)?.is_unspecified(),
                "clients dial this address; to listen everywhere set bindAddress"
            );
            Ok(if text == "localhost" { "127.0.0.1" } else { text }.to_string())
        })?;
        let remote_name_servers = settings.take("namesrvAddr", names_another_host)?;
        if remote_name_servers.is_some() {
            let warning =
                "duemq does not register with the servers in namesrvAddr: point clients at duemq itself";
            settings.warnings.push(warning.into());
        }
        let port = settings.take("listenPort", number(3..=u16::MAX))?.unwrap_or(10911);
        let name_port = settings.take("namesrvListenPort", number(1..=u16::MAX))?.unwrap_or(9876);
        ensure!(
            name_port != port && name_port != port - 2,
            "namesrvListenPort {name_port} is taken by the broker, which uses listenPort and listenPort - 2"
        );
        let bind = bind.unwrap_or(match advertised.as_deref().map(address) {
            Some(Ok(address)) if address.is_loopback() => address,
            None if remote_name_servers != Some(true) => Ipv4Addr::LOCALHOST.into(),
            Some(Ok(IpAddr::V6(_))) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        });
        Ok(Network { bind, advertised, port, name_port })
    }

    /// Every port serves every request.
    pub fn listen_addresses(&self) -> [SocketAddr; 3] {
        [self.port, self.port - 2, self.name_port].map(|port| SocketAddr::new(self.bind, port))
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

    /// Where a command on this host reaches the broker.
    pub fn local(&self) -> SocketAddr {
        match self.bind {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, self.port).into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, self.port).into(),
            address => (address, self.port).into(),
        }
    }
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    // Every client reconnects at once after a restart.
    listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}

fn names_another_host(servers: &str) -> Result<bool> {
    let mut another = false;
    for server in servers.split_terminator(';') {
        let parts = server.trim().rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let (host, _) = parts.context("write host:port, with ; between servers")?;
        another |= !(host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback()));
    }
    Ok(another)
}

fn first_network_address() -> Result<Ipv4Addr> {
    getifaddrs()?
        .filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING))
        .filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()))
        .find(|address| !address.is_loopback() && !address.is_link_local())
        .context("this host has no network address to give to clients: set brokerIP1")
}
