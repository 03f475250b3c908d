//! `duemq-delivery`: the process around [`Delivery`], which decides what a pull returns.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use duemq_driver::Driver;
use duemq_host::link::Peer;
use duemq_host::process::{self, Location};
use duemq_model::link::Role;
use duemq_workers::{Delivery, Tuning};

/// The cold reads that may wait for the disk at once.
const TASK_THREADS: usize = 4;

/// Answers consumers' pulls. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-delivery", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    process::run(Role::Delivery, || serve(&location))
}

fn serve(location: &Location) -> Result<()> {
    let peer = Peer::start(Role::Delivery, location)?;
    peer.serve(|link, store| {
        let delivery = Delivery::new(store, peer.watchdog.metrics.clone(), Tuning::default())?;
        Driver::new(&peer, link, delivery, TASK_THREADS)?.run()
    })
}
