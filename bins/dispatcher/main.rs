//! `duemq-dispatcher`: the process around [`Dispatcher`], which turns the log into indexes.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::Parser;
use duemq_driver::Driver;
use duemq_host::config::{Config, DirtyBudget};
use duemq_host::link::Peer;
use duemq_host::process::{self, Location};
use duemq_model::link::Role;
use duemq_workers::{Dispatcher, DispatcherTask, Tuning};
use signal_hook::consts::SIGHUP;

/// Turns the log into indexes. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-dispatcher", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    process::run(Role::Dispatcher, || serve(&location))
}

fn serve(location: &Location) -> Result<()> {
    let wants_reload = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGHUP, wants_reload.clone())?;
    let peer = Peer::start(Role::Dispatcher, location)?;
    peer.runtime.forget_budget(Role::Dispatcher)?;
    peer.serve(|link, store| {
        let metrics = peer.watchdog.metrics.clone();
        let dispatcher = Dispatcher::new(store, metrics, dirty_budget(&peer)?, Tuning::default())?;
        Driver::new(&peer, link, dispatcher, DispatcherTask::MAX_AT_ONCE)?.run_with(|dispatcher| {
            if wants_reload.swap(false, Ordering::Relaxed) {
                dispatcher.set_dirty_budget(dirty_budget(&peer)?);
            }
            Ok(())
        })
    })
}

fn dirty_budget(peer: &Peer) -> Result<u64> {
    DirtyBudget::in_force(&peer.runtime, Role::Dispatcher, |config: &Config| config.dispatcher_dirty)
}
