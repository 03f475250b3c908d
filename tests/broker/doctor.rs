//! What `duemq doctor` finds, and whether its remedies work.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use duemq_store::{OpenMode, Storage};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::broker::{Broker, DUEMQ};
use crate::support::messages::*;
use crate::support::wait_until;

#[test]
fn the_exit_status_follows_the_worst_finding_and_the_remedies_work() {
    let mut broker = Broker::prepare("watchdogSeconds=600");
    assert_eq!(broker.run(&["doctor"], b"").status.code(), Some(3));
    broker.up();
    send(&mut broker.client(), "t", 3, "").unwrap();
    assert_eq!(broker.doctor(), (0, vec![]));

    broker.json(&["pause", "-t", "t"]);
    let brake = broker.await_finding("brakes", "t is paused");
    wait_until("only a warning", || broker.doctor() == (1, vec![brake.clone()]));
    broker.follow_advice(&brake, "");
    broker.freeze(Role::Scheduler(Lane(1)));
    flood(&mut broker.client(), "t", 1, 3, 1);
    let frozen = broker.await_finding("processes", "scheduler@1 has been frozen");
    broker.await_finding("overdue", "Lane 1 has 3 messages overdue");
    assert_eq!(broker.doctor().0, 2);
    let status = broker.run(&["status", "--json"], b"");
    let stuck = &serde_json::from_slice::<serde_json::Value>(&status.stdout).unwrap()["processes"][3];
    assert!(
        stuck["state"] == "stuck"
            && stuck["memory_bytes"].as_u64() > Some(0)
            && stuck["since_ms"].as_i64() >= stuck["started_ms"].as_i64()
    );
    broker.follow_advice(&frozen, "");
    wait_until("all to be well", || broker.doctor() == (0, vec![]));
    broker.stop();
    assert_eq!((broker.doctor().0, broker.doctor().1.len()), (2, 1));
}

#[test]
fn settings_that_miss_their_aim_are_found() {
    let mut broker = Broker::start("brokerIP1=192.0.2.7\ndelayLevelOverflow=clamp");
    broker.await_finding("address", "no address of this host");
    send(&mut broker.client(), "t", 9, "").unwrap();
    broker.await_finding("clamped_levels", "1 send asked for a level above 3");
    broker.set("messageDelayLevel=1s 3s 1h");
    broker.follow_advice(&broker.await_finding("config_file", "The edit is not applied"), "");
    assert!(broker.doctor().1.iter().all(|finding| finding["check"] != "config_file"));
    fs::write(broker.conf(), "listenPort=x").unwrap();
    broker.await_finding("config_file", "line 1: listenPort");
}

#[test]
fn messages_that_are_not_consumed_are_found() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    flood(client, "t", 0, 10_001, 1);
    client.commit(Kind::Request, "g", "t", 0, 1).unwrap();
    broker.await_finding("lag", "g is 10000 messages behind in t");
    client.commit(Kind::Request, "g", "t", 0, 2).unwrap();
    assert_eq!(broker.doctor(), (0, vec![]));
    send(client, "%DLQ%g", 0, "").unwrap();
    broker.follow_advice(&broker.await_finding("dead_letters", "g has 1 dead letter"), "");

    // Removal waits for an hour that is not this one.
    let hour = (jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour() + 12) % 24;
    let settings = format!("fileReservedTime=0.0001\ndeleteWhen={hour}\ndiskMaxUsedSpaceRatio=100");
    client.call(request::UPDATE_CONFIG, &[], settings.as_bytes()).unwrap();
    send(client, "unread", 0, "").unwrap();
    broker.await_finding("expiry", "g is 9999 messages behind");
    broker.await_finding("expiry", "none has read the 1 message in unread");

    client.join("one", "g", "t", "*").unwrap();
    let forget = ["group", "forget", "-g", "g", "-t", "t", "--yes"];
    assert!(broker.failure(&forget).contains("stop it first"));
    client.join("one", "g", "other", "*").unwrap();
    broker.json(&forget);
    assert!(broker.failure(&forget).contains("has no offsets"));
    broker.await_finding("expiry", "none has read the 10001 messages in t");
}

#[test]
fn a_broken_file_does_not_hide_a_broker_that_duemq_up_runs() {
    let broker = Broker::prepare("");
    let duemq = |word| {
        let mut command = broker.command(DUEMQ);
        command
            .env_remove(Runtime::ENV)
            .arg(word)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut up = duemq("up");
    up.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::write(broker.conf(), "flushDiskType=FOO").unwrap();
    let report = duemq("doctor").wait_with_output().unwrap();
    kill(Pid::from_raw(up.id() as i32), Signal::SIGTERM).unwrap();
    up.wait().unwrap();
    assert!(String::from_utf8(report.stdout).unwrap().contains("The next start will not take broker.conf"));
    assert_eq!(broker.run(&["doctor", "--ignore", "typo"], b"").status.code(), Some(3));
}

#[test]
fn a_reserve_that_holds_no_space_is_told_and_taken_anew_at_the_next_start() {
    let mut broker = Broker::start("");
    let reserve = FileSystem.open(&broker.config().store.reserve(), OpenMode::Write).unwrap();
    reserve.punch_hole(0..reserve.info().unwrap().len).unwrap();
    broker.await_finding("disk", "sets no space aside");
    broker.await_log("sends leave room for the releases instead");
    broker.stop();
    broker.up();
    assert!(reserve.info().unwrap().len > 0 && !reserve.is_sparse().unwrap());
}
