//! libfaketime moves the wall clock of the broker's processes only.

use std::fs;
use std::time::{Duration, Instant};

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

fn broker_with_a_clock(settings: &str) -> Broker {
    let mut broker = Broker::prepare(&format!("messageDelayLevel=1s 50s 1h\n{settings}"));
    let clock_file = broker.path("clock");
    broker
        .fake_wall_clock([("FAKETIME_TIMESTAMP_FILE", clock_file.into()), ("FAKETIME_NO_CACHE", "1".into())]);
    set_clock(&broker, "+0");
    broker.up();
    broker
}

/// Sets the broker's clock to an offset from the true time.
fn set_clock(broker: &Broker, offset: &str) {
    fs::write(broker.path("clock.new"), offset).unwrap();
    fs::rename(broker.path("clock.new"), broker.path("clock")).unwrap();
}

/// Takes a second of real time, in which anything else that is due would be released as well.
#[track_caller]
fn assert_level_1_works(broker: &Broker) {
    let client = &mut broker.client();
    let started = Instant::now();
    let topic = format!("probe{}", fastrand::u64(..));
    send(client, &topic, 1, "x").unwrap();
    read(client, &topic, 0, 1);
    assert!(started.elapsed() >= Duration::from_secs(1) && !broker.log().contains("failed"));
}

#[test]
fn a_small_step_forward_releases_what_is_then_due() {
    let mut broker = broker_with_a_clock("maxClockStepSeconds=4000");
    for level in [2, 3] {
        send(&mut broker.client(), "t", level, &level.to_string()).unwrap();
    }
    set_clock(&broker, "+3601");
    assert_eq!(read(&mut broker.client(), "t", 0, 2).len(), 2);
    broker.stop();
}

#[test]
fn a_leap_releases_and_expires_nothing_until_it_is_accepted() {
    let mut broker = broker_with_a_clock("fileReservedTime=1\ndeleteWhen=*");
    send(&mut broker.client(), "t", 0, "kept").unwrap();
    let unpaid = send_with(&mut broker.client(), "t", &[("DELAY", "3")], "unpaid").unwrap();
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    set_clock(&broker, "+2d");
    broker.await_log("the clock has leapt 17");
    assert_level_1_works(&broker);
    broker.crash();
    broker.up();
    assert_level_1_works(&broker);
    assert_eq!((broker.pending(), bounds(&mut broker.client(), "t")), (1, (0, 1)));
    assert!(broker.levels().clock_held_back_ms > 172_799_000);

    broker.await_finding("clock", "has leapt");
    broker.follow_advice(&broker.await_verdict(&[&unpaid], "held_by_clock", "is not followed"), "");
    assert_eq!(bodies(&read(&mut broker.client(), "t", 1, 1)), ["unpaid"]);
    wait_until("expiry", || bounds(&mut broker.client(), "t").0 == 1);
}

#[test]
fn a_leap_ends_when_the_clock_returns() {
    let broker = broker_with_a_clock("");
    send(&mut broker.client(), "t", 3, "unpaid").unwrap();
    set_clock(&broker, "+2h");
    broker.await_log("the clock has leapt");
    set_clock(&broker, "+0");
    broker.await_log("the clock has returned");
    assert_level_1_works(&broker);
    assert_eq!((broker.pending(), broker.levels().clock_held_back_ms), (1, 0));
}

#[test]
fn after_a_step_back_nothing_is_early_and_new_messages_pass_the_old() {
    let broker = broker_with_a_clock("");
    let scheduler = Role::Scheduler(Lane(1));
    broker.freeze(scheduler);
    send(&mut broker.client(), "t", 1, "before the step").unwrap();
    set_clock(&broker, "-1h");
    broker.await_log("the clock stepped by -");
    broker.signal(scheduler, Signal::SIGCONT);
    assert_level_1_works(&broker);
    assert_eq!((broker.pending(), bounds(&mut broker.client(), "t")), (1, (0, 0)));
}
