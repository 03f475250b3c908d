//! `duemq-dispatcher`: turns the log into indexes, and rebuilds entries that readers find damaged.

mod checkpoint;
mod files;
mod indexer;
mod repair;
mod sorting;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::Parser;
use duemq_host::config::{Config, DirtyBudget};
use duemq_host::link::{Link, Peer, Wake};
use duemq_host::process::{self, Location, Watchdog};
use duemq_model::link::{Assignment, IndexProgress, Role};
use duemq_store::Store;
use signal_hook::consts::SIGHUP;

use indexer::Indexer;

/// Turns the log into indexes. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-dispatcher", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    process::run(Role::Dispatcher, || {
        let reload = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGHUP, reload.clone())?;
        let peer = Peer::start(Role::Dispatcher, &location)?;
        peer.runtime.forget_budget(Role::Dispatcher)?;
        peer.serve(|link, store| dispatch(&peer, link, store, &reload))
    })
}

fn dispatch(
    peer: &Peer,
    link: &Link<IndexProgress, Assignment>,
    store: &Store,
    reload: &AtomicBool,
) -> Result<()> {
    let budget =
        || DirtyBudget::in_force(&peer.runtime, Role::Dispatcher, |config: &Config| config.dispatcher_dirty);
    let mut indexer = Indexer::new(store, &peer.pulse, budget()?)?;
    while let Wake::Messages(assignments) = peer.wait(link, None, Watchdog::INTERVAL)? {
        for assignment in assignments {
            // If ingest has gone, the next wait says so.
            let _ = link.send(indexer.work(assignment)?);
        }
        if reload.swap(false, Ordering::Relaxed) {
            indexer.set_dirty_budget(budget()?);
        }
        indexer.checkpoint_if_due()?;
    }
    indexer.finish()
}
