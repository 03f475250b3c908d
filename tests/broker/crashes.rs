//! Processes that are killed or stopped while the broker is at work.

use duemq_client::OutgoingMessage;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::chaos::Chaos;
use crate::support::messages::*;
use crate::support::{DEADLINE, number_from_env, wait_until};

fn chaos(settings: &str) {
    let mut broker =
        Broker::start(&format!("{settings}\nmappedFileSizeCommitLog=1M\nmessageDelayLevel=1s 2s"));
    let seed = number_from_env("DUEMQ_SEED", 1);
    let kills = number_from_env("DUEMQ_KILLS", 40);
    Chaos { seed, kills, power_cuts: 0, cut_power: &|| {} }.run(&mut broker);
}

#[test]
fn chaos_with_sync_flush() {
    chaos("flushDiskType=SYNC_FLUSH\nioThreads=2");
}

#[test]
fn chaos_with_async_flush() {
    chaos("flushDiskType=ASYNC_FLUSH\nioThreads=0");
}

#[test]
fn kills_in_the_middle_of_a_flood_of_releases_repeat_and_lose_none() {
    let broker = Broker::start("");
    let scheduler = Role::Scheduler(Lane(1));
    broker.freeze(scheduler);
    flood(&mut broker.client(), "t", 1, 60_000, 1);
    broker.restart_role(scheduler, Signal::SIGKILL);
    for left in [55_000, 35_000, 15_000] {
        wait_until("releases", || broker.pending() <= left);
        broker.restart_role(Role::Ingest, Signal::SIGKILL);
    }
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 60_000)), numbers(60_000));
}

#[test]
fn a_stop_answers_exactly_the_sends_that_it_keeps() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 3, "x").unwrap();
    for _ in 0..200 {
        client.post_send(
            Kind::Request,
            &OutgoingMessage { topic: "t", properties: &delay(3), body: b"x", ..Default::default() },
        );
    }
    client.flush().unwrap();
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    let answered = std::iter::from_fn(|| client.receive(DEADLINE).ok().flatten()).count();
    assert_eq!(broker.pending(), 1 + answered as u64);
}

#[test]
fn a_restart_replays_from_a_snapshot_in_the_middle_of_a_segment() {
    let mut broker = Broker::start("mappedFileSizeCommitLog=128M");
    // These fill the small first segment, and 64 MiB of the second.
    flood(&mut broker.client(), "t", 3, 1600, 64 << 10);
    wait_until("a snapshot", || broker.path("store/snapshot-hint").exists());
    broker.crash();
    broker.up();
    assert_eq!(broker.pending(), 1600);
    broker.json(&["verify"]);
}
