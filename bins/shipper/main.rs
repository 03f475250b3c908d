//! `duemq-shipper`: sends a leader's log to its followers, and tells ingest how far each has it.
//! On any replica, it gives the others what they need to mend their logs.

mod port;
mod server;
mod strangers;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use duemq_host::config::Config;
use duemq_host::link::{Link, Peer, Wake};
use duemq_host::process::{self, Location, Runtime, Watchdog};
use duemq_model::link::{FromShipper, Role, Shipment};
use duemq_store::Store;

use port::ReplicaPort;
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
        let port = ReplicaPort::open(Runtime::at(peer.runtime.path().into()));
        peer.serve(|link, store| ship(&peer, &port, link, store))
    })
}

/// Serves followers for as long as one ingest is linked.
fn ship(peer: &Peer, port: &ReplicaPort, link: &Link<FromShipper, Shipment>, store: &Store) -> Result<()> {
    let config = peer.runtime.settings().context("ingest has left no settings")?.parse()?;
    let server = FollowerServer::new(config.broker_name, store.clone(), link.outlet()?);
    port.set_server(Some(server.clone()));
    while let Wake::Messages(shipments) = peer.wait(link, None, Watchdog::INTERVAL)? {
        for receipt in server.receive(shipments) {
            // A link that has ended shows at the next wait.
            let _ = server.tell_ingest(receipt);
        }
    }
    port.set_server(None);
    server.close();
    Ok(())
}
