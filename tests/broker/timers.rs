//! Messages with a due time of their own.

use std::fs;
use std::os::unix::fs::FileExt;

use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::units::Time;
use duemq_remoting::codes::result;
use duemq_remoting::message::Received;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{files, wait_until};

#[test]
fn each_timer_property_delays_by_its_time_and_overtakes_what_waits() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send_with(client, "t", &[("TIMER_DELAY_SEC", "315360000")], "in ten years").unwrap();
    for (offset, name) in
        (0..).zip(["TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "__STARTDELIVERTIME"])
    {
        let before = wall_time().millis();
        let (value, delay) = match name {
            "TIMER_DELAY_SEC" => (1, 1000),
            "TIMER_DELAY_MS" => (333, 333),
            _ => (before + 333, 333),
        };
        send_with(client, "t", &[(name, &value.to_string())], name).unwrap();
        let answered = wall_time().millis();
        let [message] = &read(client, "t", offset, 1)[..] else { panic!() };
        let due = message.due_millis().unwrap();
        assert!((before + delay..=answered + delay).contains(&due) && wall_time().millis() >= due, "{name}");
        assert_eq!((message.property(name), message.property("DELAY")), (None, None));
    }
    send_with(client, "t", &[("TIMER_DELIVER_MS", "1000000000000")], "in 2001").unwrap();
    assert_eq!((bodies(&read(client, "t", 4, 1)), broker.pending()), (vec!["in 2001"], 1));
}

#[test]
fn the_longest_delay_is_a_setting_for_every_topic() {
    let broker = Broker::start("timerMaxDelaySec=60");
    let client = &mut broker.client();
    for topic in ["t", "%RETRY%g", "%DLQ%g"] {
        let refused = send_with(client, topic, &[("TIMER_DELAY_SEC", "61")], "x");
        assert_refused(refused, result::ILLEGAL_MESSAGE, "timerMaxDelaySec is 60");
    }
}

#[test]
fn send_takes_a_delay_or_a_time() {
    let broker = Broker::start("");
    assert_eq!(broker.json(&["send", "-t", "t", "--delay", "1h30m", "x"])[0]["delay_ms"], 5_400_000);
    let at = Time::from_millis(wall_time().millis() + 3_600_000);
    broker.json(&["send", "-t", "t", "--at", &at.to_string(), "x"]);
    let [first, second] = &broker.json(&["pending"])[..] else { panic!() };
    assert_eq!(first["due_ms"], at.millis());
    assert_eq!(second["due_ms"].as_i64().unwrap() - second["sent_ms"].as_i64().unwrap(), 5_400_000);
    assert_eq!(broker.json(&["levels"])[0]["timers"]["next_due_ms"], at.millis());
    broker.json(&["send", "-t", "t", "--at", "1971-01-01", "past"]);
    assert_eq!(broker.json(&["consume", "-t", "t", "--count", "1"])[0]["body"], "past");
}

/// Parks enough timers for several sorted runs and a merge. Many share a due time.
/// Returns the times asked for.
fn park_at_random(broker: &Broker) -> Vec<i64> {
    broker.json(&["pause", "--level", "timer"]);
    let mut random = fastrand::Rng::with_seed(5);
    let start = wall_time().millis() + 3000;
    let wanted: Vec<_> = (0..150_000).map(|_| start + random.i64(0..500)).collect();
    flood_with(&mut broker.client(), "t", wanted.len(), 1, |number| {
        join(&[("TIMER_DELIVER_MS", &wanted[number].to_string())])
    });
    wanted
}

fn assert_once_each_in_due_order(messages: &[Received], wanted: &[i64]) {
    let numbers = bodies(messages).into_iter().map(|body| body.parse::<usize>().unwrap());
    let order: Vec<_> = messages.iter().map(|message| message.due_millis().unwrap()).zip(numbers).collect();
    assert_eq!(order.len(), wanted.len());
    assert!(
        order.is_sorted_by_key(|&(due, _)| due) && order.iter().all(|&(due, number)| due >= wanted[number])
    );
    // On a slow machine the last ones are sent after their time, and are due in the microsecond of their
    // arrival.
    assert!(order.iter().filter(|&&(due, number)| due == wanted[number]).is_sorted_by(|a, b| a < b));
    assert!(messages.iter().all(|message| Some(message.store_millis) >= message.due_millis()));
}

#[test]
fn timers_come_once_each_in_due_order_and_then_in_sending_order_across_kills() {
    let broker = Broker::start("");
    let wanted = park_at_random(&broker);
    broker.json(&["resume", "--level", "timer"]);
    for (left, role) in
        [(140_000, Role::Scheduler(Lane::TIMER)), (100_000, Role::Ingest), (60_000, Role::Dispatcher)]
    {
        wait_until("releases", || broker.pending() <= left);
        broker.restart_role(role, Signal::SIGKILL);
    }
    assert_once_each_in_due_order(&read(&mut broker.client(), "t", 0, wanted.len()), &wanted);
    broker.assert_no_error();
}

#[test]
fn damaged_runs_of_timers_are_rebuilt() {
    let mut broker = Broker::start("");
    let wanted = park_at_random(&broker);
    broker.stop();
    let runs = files(&broker.path("store/indexes/timers"));
    let largest = runs.iter().max_by_key(|run| fs::metadata(run).unwrap().len()).unwrap();
    fs::File::options().write(true).open(largest).unwrap().write_all_at(b"damage", 100_000).unwrap();
    broker.up();
    broker.json(&["resume", "--level", "timer"]);
    let messages = read(&mut broker.client(), "t", 0, wanted.len());
    let mut arrived: Vec<usize> = bodies(&messages).iter().map(|body| body.parse().unwrap()).collect();
    arrived.sort_unstable();
    assert!(arrived.into_iter().eq(0..wanted.len()));
    broker.await_log("is damaged: rebuilding it");
}
