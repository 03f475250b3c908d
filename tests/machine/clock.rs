//! libfaketime moves the wall clock of the broker's processes only.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use duemq_client::{Client, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::properties::BORN_AT_GATEWAY;
use duemq_model::state::HoldCause;
use duemq_remoting::frame::Kind;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::leases::{assert_nothing_to_lease, extend_to, receive_from, settle_all, take};
use crate::support::messages::*;
use crate::support::{output_of, wait_until};

pub fn broker_with_a_clock(settings: &str) -> Broker {
    let mut broker = Broker::prepare(&format!("messageDelayLevel=1s 50s 1h\n{settings}"));
    let clock_file = broker.path("clock");
    broker
        .fake_wall_clock([("FAKETIME_TIMESTAMP_FILE", clock_file.into()), ("FAKETIME_NO_CACHE", "1".into())]);
    set_clock(&broker, "+0");
    broker.up();
    broker
}

/// Sets the broker's clock to an offset from the true time.
pub fn set_clock(broker: &Broker, offset: &str) {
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
fn a_step_that_a_raised_limit_allows_releases_what_is_then_due() {
    let mut broker = broker_with_a_clock("maxClockStepSeconds=4000");
    for level in [2, 3] {
        send(&mut broker.client(), "t", level, &level.to_string()).unwrap();
    }
    set_clock(&broker, "+3601");
    assert_eq!(read(&mut broker.client(), "t", 0, 2).len(), 2);
    broker.stop();
}

#[test]
fn a_step_within_the_default_limit_shortens_no_delay() {
    let broker = broker_with_a_clock("");
    send(&mut broker.client(), "t", 2, "due in 50 s").unwrap();
    set_clock(&broker, "+55");
    broker.await_log("the clock stepped by +5");
    assert_level_1_works(&broker);
    assert_eq!((broker.pending(), broker.levels().hold.holds.len()), (1, 0));
}

#[test]
fn no_step_of_the_clock_ends_a_lease_or_keeps_one_from_ending() {
    let mut broker = broker_with_a_clock("maxClockStepSeconds=40000");
    send(&mut broker.client(), "t", 0, "leased for an hour").unwrap();
    let leased = take(&mut broker.client(), &receive_from("t"), 1);
    set_clock(&broker, "+2h");
    broker.await_log("the clock stepped by +7");
    assert_nothing_to_lease(&mut broker.client(), &receive_from("t"));

    broker.crash();
    set_clock(&broker, "+4h");
    broker.fake_new_boot();
    broker.up();
    let client = &mut broker.client();
    assert_nothing_to_lease(client, &receive_from("t"));
    settle_all(client, &leased, extend_to(1000));
    set_clock(&broker, "+0");
    assert_eq!(take(client, &receive_from("t"), 1)[0].lease.attempt, 2);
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

/// Stops the broker, and starts it as on a host that has booted since, with its clock at this offset.
fn reboot(broker: &mut Broker, offset: &str) {
    broker.stop();
    broker.fake_new_boot();
    set_clock(broker, offset);
    broker.up();
}

#[test]
fn a_clock_that_is_ahead_at_boot_releases_and_expires_nothing() {
    for offset in ["+365d", "+8h"] {
        let mut broker = broker_with_a_clock("fileReservedTime=1\ndeleteWhen=*");
        send(&mut broker.client(), "t", 0, "kept").unwrap();
        send(&mut broker.client(), "t", 3, "unpaid").unwrap();
        broker.restart_role(Role::Ingest, Signal::SIGTERM);
        reboot(&mut broker, offset);
        assert_level_1_works(&broker);
        assert_eq!(broker.levels().hold.holds[0].id.cause, HoldCause::Clock);

        set_clock(&broker, "+0");
        wait_until("the end of the hold", || broker.levels().hold.holds.is_empty());
        assert_level_1_works(&broker);
        assert_eq!((broker.pending(), bounds(&mut broker.client(), "t")), (1, (0, 1)));
    }
}

#[test]
fn a_short_gap_at_boot_is_downtime_and_idle_time_is_no_gap() {
    let mut broker = broker_with_a_clock("maxClockStepSeconds=900");
    send(&mut broker.client(), "t", 2, "due in 50 s").unwrap();
    send(&mut broker.client(), "t", 3, "due in an hour").unwrap();
    reboot(&mut broker, "+14m");
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["due in 50 s"]);
    // No record tells of the time that passes here.
    set_clock(&broker, "+28m");
    broker.await_log("the clock stepped by +8");
    reboot(&mut broker, "+42m");
    assert!(broker.levels().hold.holds.is_empty());
}

#[test]
fn a_clock_that_is_put_right_is_followed_and_cuts_no_delay_short() {
    let broker = broker_with_a_clock("");
    send(&mut broker.client(), "t", 1, "before").unwrap();
    set_clock(&broker, "-1h");
    broker.await_log("the clock stepped by -");
    send(&mut broker.client(), "t", 2, "during").unwrap();
    set_clock(&broker, "+0");
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["before"]);
    assert_level_1_works(&broker);
    assert_eq!((broker.pending(), broker.levels().hold.holds.len()), (1, 0));
}

#[test]
fn a_delay_that_is_sent_in_doubt_keeps_its_length_when_the_clock_is_accepted() {
    let mut broker = broker_with_a_clock("");
    set_clock(&broker, "+2h");
    broker.await_log("the clock has leapt");
    let sent = Instant::now();
    send(&mut broker.client(), "t", 2, "level").unwrap();
    send_with(&mut broker.client(), "t", &[("TIMER_DELAY_SEC", "3")], "timer").unwrap();
    broker.json(&["clock", "accept"]);
    broker.crash();
    broker.up();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["timer"]);
    assert!(sent.elapsed() >= Duration::from_secs(3));
    assert_eq!(broker.pending(), 1);
}

#[test]
fn in_doubt_a_date_is_reckoned_by_its_senders_clock_unless_that_is_this_hosts() {
    // A thread with a network of its own can have addresses that are not the loopback's.
    std::thread::spawn(|| {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let add_addresses = "ip link set lo up; ip address add 192.0.2.1 dev lo";
        output_of(Command::new("sh").args(["-ec", add_addresses]));
        let broker = broker_with_a_clock("");
        set_clock(&broker, "+5m");
        broker.await_log("the clock has leapt");
        let sent = Instant::now();
        let senders_time = wall_time().millis() + 300_000;
        let date = (senders_time + 1000).to_string();
        let send_date = |client: &mut Client, body: &str, more: &[(&str, &str)]| {
            let properties = &join(&[&[("TIMER_DELIVER_MS", date.as_str())], more].concat());
            let message =
                OutgoingMessage { topic: "t", properties, body: body.as_bytes(), ..Default::default() };
            client.post_send_as(Kind::Request, &message, 0, senders_time);
            await_success(client);
        };
        send_date(&mut broker.client(), "local", &[]);
        let route = format!("ip route add local {} dev lo src 192.0.2.1 table local", broker.address().ip());
        output_of(Command::new("sh").args(["-ec", &route]));
        let client = &mut broker.client();
        // Its born time is from the gateway's clock, which is this host's.
        send_date(client, "over HTTP", &[(BORN_AT_GATEWAY, "true")]);
        send_date(client, "remote", &[]);
        assert_eq!(bodies(&read(client, "t", 0, 1)), ["remote"]);
        assert!(sent.elapsed() >= Duration::from_secs(1));
        assert_eq!(broker.pending(), 2);
    })
    .join()
    .unwrap();
}
