//! `duemq-shipper`: sends a leader's log to its followers, and tells ingest how far each has it.

mod server;
mod strangers;

use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use duemq_host::config::Config;
use duemq_host::link::{Link, Peer, Wake};
use duemq_host::process::{self, Location, Watchdog};
use duemq_model::link::{FromShipper, Role, Shipment};
use duemq_store::Store;

use server::FollowerServer;

/// Sends the log to followers. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-shipper", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    process::run(Role::Shipper, || {
        // systemd starts it for every broker, and `duemq up` only where it is needed.
        let is_needless =
            Config::load(location.config.as_deref()).is_ok_and(|config| !config.replication.ships);
        if is_needless && std::env::var_os(process::SUPERVISOR).is_none() {
            return Ok(sd_notify::notify(&[sd_notify::NotifyState::Ready])?);
        }
        let peer = Peer::start(Role::Shipper, &location)?;
        peer.serve(|link, store| ship(&peer, link, store))
    })
}

/// Serves followers for as long as one ingest is linked.
fn ship(peer: &Peer, link: &Link<FromShipper, Shipment>, store: &Store) -> Result<()> {
    let config = peer.runtime.settings().context("ingest has left no settings")?.parse()?;
    let address = SocketAddr::new(config.network.bind, config.network.port + 1);
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen for followers on {address} (listenPort + 1)"))?;
    listener.set_nonblocking(true)?;
    let server = FollowerServer::new(config, store.clone());
    let outlet = link.outlet()?;
    while let Wake::Messages(shipments) = peer.wait(link, Some(listener.as_fd()), Watchdog::INTERVAL)? {
        for receipt in server.receive(shipments) {
            // A link that has ended shows at the next wait.
            let _ = outlet.send(receipt);
        }
        while let Ok((socket, from)) = listener.accept() {
            server.accept(socket, from, link.outlet()?);
        }
    }
    server.close();
    Ok(())
}
