//! A leader and its standby mend each other's logs.

use duemq_model::admin::Action;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::state::HoldCause;
use nix::sys::signal::{Signal, kill};

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::messages::*;
use crate::support::{remove_parity, segments};

/// The messages on either side of the cancel. They fill several pages.
const AROUND: usize = 30;

/// Parks the numbers below `AROUND` in each of the topics `before` and `after`, and
/// cancels a message in between.
fn park_around_a_cancel(leader: &Broker) {
    let client = &mut leader.client();
    send_with(client, "before", &[("DELAY", "3"), ("KEYS", "k")], "cancelled").unwrap();
    flood(client, "before", 3, AROUND, 1000);
    assert_eq!(act(client, key("before", "k"), Action::Cancel).unwrap().done, 1);
    flood(client, "after", 3, AROUND, 1000);
    send(client, "last", 0, "in a batch of its own").unwrap();
}

fn destroy_the_cancel(stopped: &Broker) {
    stopped.destroy_pages_around(stopped.positions_of(|record| matches!(record, Record::Close { .. }))[0]);
}

#[track_caller]
fn assert_all_but_the_cancelled_go_out(leader: &Broker) {
    assert_eq!((leader.pending(), leader.hold_causes()), (2 * AROUND as u64, vec![]));
    for topic in ["before", "after"] {
        leader.json(&["reschedule", "-t", topic, "--now", "--yes"]);
        assert_eq!(bodies(&read(&mut leader.client(), topic, 0, AROUND)), numbers(AROUND));
    }
    leader.json(&["verify"]);
}

fn take_over(standby: &Broker, leader: &mut Broker) {
    standby.await_replica_status("it to catch up", |status| status.is_in_sync);
    leader.crash();
    standby.await_replica_status("the leader to be missed", |status| status.trouble.is_some());
    standby.json(&["promote"]);
}

#[test]
fn a_leader_gets_a_destroyed_cancel_back_from_its_standby_before_it_recovers() {
    let (mut leader, _standby) = leader_and_standby();
    park_around_a_cancel(&leader);
    leader.stop();
    destroy_the_cancel(&leader);
    leader.up();
    leader.await_followers(1);
    assert!(leader.log().contains("from another replica"));
    assert_all_but_the_cancelled_go_out(&leader);
}

#[test]
fn a_damaged_standby_is_mended_before_it_is_in_sync() {
    let (mut leader, mut standby) = leader_and_standby();
    park_around_a_cancel(&leader);
    standby.stop();
    destroy_the_cancel(&standby);
    let frozen = leader.freeze(Role::Shipper);
    standby.up();
    standby.await_log("does not answer a request");
    kill(frozen, Signal::SIGCONT).unwrap();
    standby.await_replica_status("every commit", |status| status.has_every_commit);
    assert!(standby.log().contains("from another replica"));
    take_over(&standby, &mut leader);
    assert_all_but_the_cancelled_go_out(&standby);
}

#[test]
fn damage_that_both_have_is_held_and_stops_neither() {
    let (mut leader, mut standby) = leader_and_standby();
    park_around_a_cancel(&leader);
    for broker in [&mut leader, &mut standby] {
        broker.stop();
        destroy_the_cancel(broker);
    }
    standby.up();
    leader.up();
    leader.await_followers(1);
    assert_eq!(leader.hold_causes(), [HoldCause::Damage]);
    send(&mut leader.client(), "new", 1, "on time").unwrap();
    assert_eq!(bodies(&read(&mut leader.client(), "new", 0, 1)), ["on time"]);

    standby.stop();
    std::fs::remove_dir_all(standby.store()).unwrap();
    standby.up();
    standby.await_replica_status("a new copy", |status| status.is_whole);
}

#[test]
fn the_shipper_has_damage_mended_before_a_new_standby_copies_it() {
    let (mut leader, first) = leader_and_standby();
    park_around_a_cancel(&leader);
    leader.stop();
    let cancel = leader.positions_of(|record| matches!(record, Record::Close { .. }))[0];
    leader.set("scrubBytesPerSecond=0");
    leader.up();
    leader.await_followers(1);
    leader.destroy_pages_around(cancel);

    let mut second = Broker::start(&format!("replicaOf={}\nscrubBytesPerSecond=0", leader.address()));
    second.await_replica_status("a whole copy", |status| status.is_whole);
    drop(first);
    second.stop();
    assert!(leader.log().contains("has to be mended first") && !second.log().contains("mended"));
    second.json(&["verify"]);
}

#[test]
fn a_consumer_waits_at_damage_until_the_standby_has_answered() {
    let (mut leader, standby) = leader_and_standby();
    flood(&mut leader.client(), "t", 0, AROUND, 1000);
    let messages = leader.positions_of(|record| matches!(record, Record::Message(_)));
    leader.stop();
    leader.set("scrubBytesPerSecond=0");
    leader.up();
    leader.await_followers(1);
    let frozen = standby.freeze(Role::Shipper);
    leader.destroy_pages_around(messages[AROUND / 2]);

    let mut consumer = leader.client();
    let reading = std::thread::spawn(move || read(&mut consumer, "t", 0, AROUND));
    leader.await_log("its readers wait for a replica");
    kill(frozen, Signal::SIGCONT).unwrap();
    assert_eq!(bodies(&reading.join().unwrap()), numbers(AROUND));
    assert_eq!(leader.counter(Role::Ingest, Counter::Damaged), 0);
}

#[test]
fn a_standby_that_has_lost_its_whole_log_is_copied_anew() {
    let (mut leader, mut standby) = leader_and_standby();
    park_around_a_cancel(&leader);
    standby.stop();
    let log = standby.path("store/commitlog");
    remove_parity(&log);
    for segment in segments(&log) {
        std::fs::remove_file(segment).unwrap();
    }
    standby.up();
    standby.await_replica_status("every commit", |status| status.has_every_commit);
    take_over(&standby, &mut leader);
    assert_all_but_the_cancelled_go_out(&standby);
}
