//! Power cuts, which lose all that was not synced.

use duemq_host::storage::FileSystem;
use duemq_model::link::Role;
use duemq_store::Storage;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::chaos::Chaos;
use crate::support::disk::Disk;
use crate::support::messages::{flood, read, send};
use crate::support::number_from_env;

fn chaos(flush: &str) {
    let mut broker = Broker::prepare(&format!(
        "flushDiskType={flush}\nmappedFileSizeCommitLog=1M\nmessageDelayLevel=1s 2s"
    ));
    let kills = number_from_env("DUEMQ_KILLS", 40);
    let power_cuts = number_from_env("DUEMQ_POWER_CUTS", 10);
    let disk = Disk::for_broker(&mut broker, 256 + u64::from(kills));
    broker.up();
    Chaos { seed: number_from_env("DUEMQ_SEED", 2), kills, power_cuts, cut_power: &|| disk.cut_power() }
        .run(&mut broker);
}

#[test]
fn sync_flush_loses_nothing_that_was_acknowledged() {
    chaos("SYNC_FLUSH");
}

#[test]
fn async_flush_loses_only_the_last_sends() {
    chaos("ASYNC_FLUSH");
}

#[test]
fn a_dispatchers_checkpoint_covers_what_the_one_before_it_wrote() {
    let mut broker = Broker::prepare("");
    let disk = Disk::for_broker(&mut broker, 64);
    broker.up();
    flood(&mut broker.client(), "old", 0, 1000, 1);
    read(&mut broker.client(), "old", 0, 1000);
    broker.restart_role(Role::Dispatcher, Signal::SIGKILL);
    send(&mut broker.client(), "new", 0, "").unwrap();
    read(&mut broker.client(), "new", 0, 1);
    broker.restart_role(Role::Dispatcher, Signal::SIGTERM);
    broker.crash();
    // The checkpoint's name may or may not reach the disk. Only if it does can it claim too much.
    FileSystem.sync_directory(&broker.config().store.indexes()).unwrap();
    disk.cut_power();
    assert_eq!(broker.json(&["verify"])[0]["index_entries_to_rebuild"], 0);
}
