//! `duemq-scheduler`: the process around [`Scheduler`], which decides what is due in one lane.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use duemq_driver::Driver;
use duemq_host::link::Peer;
use duemq_host::process::{self, Location};
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_workers::{Scheduler, Tuning};

/// A scheduler has no background work.
const TASK_THREADS: usize = 0;

/// Decides what is due in one delay level. `duemq up` or systemd runs one for each.
#[derive(Parser)]
#[command(name = "duemq-scheduler", version)]
struct Arguments {
    /// The level to serve, or `timer`
    #[arg(long, value_name = "N")]
    level: Lane,
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { level, location } = Arguments::parse();
    process::run(Role::Scheduler(level), || serve(level, &location))
}

fn serve(lane: Lane, location: &Location) -> Result<()> {
    let peer = Peer::start(Role::Scheduler(lane), location)?;
    peer.serve(|link, store| {
        let scheduler = Scheduler::new(store, lane, Tuning::default());
        Driver::new(&peer, link, scheduler, TASK_THREADS)?.run()
    })
}
