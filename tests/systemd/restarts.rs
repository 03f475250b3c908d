//! Processes that are restarted, killed or frozen.

use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::broker::THREE_LEVELS;
use crate::host::{Host, eventually, stdout};

#[test]
fn a_frozen_process_is_replaced_and_a_waiting_one_is_not() {
    let host = Host::with_broker("messageDelayLevel=1s 1s\nwatchdogSeconds=4");
    let peers = ["dispatcher", "delivery", "scheduler@1"];
    let pids = peers.map(|unit| host.pid(unit));
    host.replace("ingest", "STOP");
    host.run("systemctl stop duemq-ingest.socket duemq-ingest.service");
    // Two rounds of the watchdog pass, while the others have no ingest.
    host.replace("scheduler@2", "STOP");
    host.replace("scheduler@2", "STOP");
    assert_eq!(host.property("scheduler@1", "StatusText"), "waiting for ingest");
    assert_eq!(peers.map(|unit| host.pid(unit)), pids);

    host.run("systemctl start duemq-ingest");
    host.assert_delivers(2);
}

#[test]
fn restarts_never_give_up() {
    let host = Host::boot("messageDelayLevel=soon");
    // By default, systemd gives up after five starts.
    eventually("ingest has failed often", || {
        host.property("ingest", "NRestarts").parse::<u32>().unwrap() > 6
    });
    assert!(host.journal("ingest", "err").contains("messageDelayLevel"));
    host.edit_config("messageDelayLevel=1s\nlistenPort=20911");
    host.wait_until_well();
    for unit in ["dispatcher", "delivery", "scheduler@1"] {
        assert_eq!(host.property(unit, "StartLimitIntervalUSec"), "0");
    }
    for _ in 0..6 {
        host.replace("scheduler@1", "KILL");
    }
    host.assert_delivers(1);
}

#[test]
fn the_ports_stay_open_while_ingest_is_away() {
    let host = Host::with_broker(THREE_LEVELS);
    let listeners = host.listeners();
    assert_eq!(listeners.len(), 3);
    host.run("systemctl restart duemq-ingest");
    host.replace("ingest", "KILL");
    host.run("systemctl stop duemq-ingest.service");
    assert_eq!(host.listeners(), listeners);
    host.assert_delivers(1);
    assert_eq!(host.listeners(), listeners);
}

/// Neither `duemq send` nor `duemq consume` outlives a refusal or a dropped connection.
#[test]
fn clients_do_not_notice_the_restart_of_any_process_but_ingest() {
    let host = Host::with_broker(THREE_LEVELS);
    host.run("duemq send -t load 0");
    let start = |line| host.command(line).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut consumer = start("duemq consume -t load --json >/tmp/consumed");
    let mut producer = start("duemq send -t load --level 3 >/dev/null");
    let mut input = producer.stdin.take().unwrap();
    let (working, stop) = mpsc::channel::<()>();
    let feeder = thread::spawn(move || {
        let mut sent = 1;
        while stop.recv_timeout(Duration::from_micros(500)) == Err(RecvTimeoutError::Timeout) {
            writeln!(input, "{sent}").expect("the producer has failed");
            sent += 1;
        }
        sent
    });
    let consumed = || host.run("cat /tmp/consumed | wc -l").parse::<u64>().unwrap();
    let work_goes_on = || {
        let before = consumed();
        eventually("more messages arrive", || consumed() > before + 200);
    };
    let ingest = host.pid("ingest");
    for _ in 0..2 {
        work_goes_on();
        host.run("systemctl restart duemq-scheduler@3");
        for unit in ["dispatcher", "delivery"] {
            work_goes_on();
            host.replace(unit, "KILL");
        }
    }
    drop(working);
    let sent = feeder.join().unwrap();
    stdout(producer.wait_with_output().unwrap());
    eventually("every message has arrived", || consumed() >= sent);
    assert!(consumer.try_wait().unwrap().is_none(), "the consumer has failed");
    assert_eq!(host.pid("ingest"), ingest);

    let number =
        |line| serde_json::from_str::<Value>(line).unwrap()["body"].as_str().unwrap().parse().unwrap();
    let lines = host.run("cat /tmp/consumed");
    let mut numbers: Vec<u64> = lines.lines().map(number).collect();
    numbers.sort();
    assert!(numbers.into_iter().eq(0..sent), "a message was lost or repeated");
    drop(host);
    consumer.wait().unwrap();
}
