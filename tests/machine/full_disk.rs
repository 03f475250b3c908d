//! A disk that fills up refuses sends, and loses nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::disk::Disk;
use crate::support::messages::*;
use crate::support::{segments, wait_for, wait_until};

const SCHEDULER: Role = Role::Scheduler(Lane(1));

/// Takes every free block of the disk, as another program might.
fn fill(path: &Path) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    while file.write_all(&[1; 4096]).is_ok() {}
    let _ = file.sync_all();
}

#[test]
fn a_disk_filled_by_another_program_refuses_sends_and_still_releases_everything() {
    const PENDING: usize = 60_000;
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=256K\nwatchdogSeconds=600");
    let disk = Disk::for_broker(&mut broker, 96);
    broker.up();
    broker.freeze(SCHEDULER);
    flood(&mut broker.client(), "t", 1, PENDING, 1);
    let filler = disk.mount_point.join("filler");
    fill(&filler);
    wait_until("the broker to notice", || broker.counter(Role::Ingest, Counter::DiskFull) == 1);
    assert_refused(send(&mut broker.client(), "t", 0, "x"), result::UNAVAILABLE, "is full");
    assert_eq!(broker.await_finding("disk", "Sends are refused")["severity"], "critical");
    assert_eq!(broker.metric(r#"duemq_refusals_total{cause="disk_full"}"#), Some(1.0));

    fill(&filler);
    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    let client = &mut broker.client();
    // Not after the releases, which give back their reserve and so make room.
    let refusal = wait_for("a refusal for the full disk", || {
        // A merge of the indexes may have freed some room meanwhile.
        fill(&filler);
        send(client, "other", 0, "x").err().filter(|refusal| refusal.to_string().contains("is full"))
    });
    assert_refused::<()>(Err(refusal), result::UNAVAILABLE, "is full");
    broker.signal(SCHEDULER, Signal::SIGCONT);
    assert_eq!(bodies(&read(client, "t", 0, PENDING)), numbers(PENDING));
    client.commit(Kind::Request, "g", "t", 0, 5).unwrap();

    fs::remove_file(filler).unwrap();
    wait_until("sends to resume", || send(client, "t", 0, "again").is_ok());
    assert_eq!(bodies(&read(client, "t", PENDING as u64, 1)), ["again"]);
    broker.json(&["verify"]);
}

#[test]
fn a_disk_filled_by_sends_keeps_them_all_and_retention_makes_room_in_its_own_time() {
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=1G\ndiskMaxUsedSpaceRatio=10");
    let _disk = Disk::for_broker(&mut broker, 64);
    broker.up();
    let client = &mut broker.client();
    let body = "x".repeat(20_000);
    flood(client, "early", 0, 100, body.len());
    broker.await_finding("disk", "is full in");
    let accepted = (0..10_000).take_while(|_| send(client, "t", 1, &body).is_ok()).count();
    assert_refused(send(client, "t", 1, &body), result::UNAVAILABLE, "is nearly full");
    assert!(accepted > 1000);
    let messages = read(client, "t", 0, accepted);
    assert_eq!(messages.len(), accepted);
    // More than a segment holds by now. Retries may take the space that sends must leave.
    for message in &messages[..64] {
        send_back(client, "g", message, 1, 16).unwrap();
    }
    assert_eq!(read(client, "%RETRY%g", 0, 64).len(), 64);
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);

    broker.stop();
    broker.set("fileReservedTime=0.0005");
    broker.up();
    wait_until("expiry to make room", || {
        bounds(&mut broker.client(), "t").0 > 0 && send(&mut broker.client(), "t", 0, "x").is_ok()
    });
}

#[test]
fn a_full_disk_compacts_a_segment_that_keeps_more_than_there_is_room_for() {
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=1G");
    let disk = Disk::for_broker(&mut broker, 64);
    broker.up();
    broker.json(&["pause", "--level", "1"]);
    let client = &mut broker.client();
    let body = |number: usize| format!("{number:<20000}");
    let is_pending = |number: usize| !number.is_multiple_of(5);
    let is_accepted = |&number: &usize| send(client, "t", is_pending(number).into(), &body(number)).is_ok();
    let accepted = (0..10_000).take_while(is_accepted).count();
    broker.stop();
    let first = segments(&disk.mount_point).remove(0);

    // The first rounds take the disk below `diskMaxUsedSpaceRatio`, and the rest would wait for their hour.
    broker.set("fileReservedTime=0.0005\ndeleteWhen=*");
    broker.up();
    wait_until("compaction", || !first.exists());
    wait_until("sends to resume", || send(&mut broker.client(), "other", 0, "x").is_ok());
    assert!(!broker.log().contains("cannot compact"));
    broker.stop();
    broker.json(&["verify"]);

    broker.set("fileReservedTime=72");
    broker.up();
    let (_, end) = bounds(&mut broker.client(), "t");
    broker.json(&["resume", "--level", "1"]);
    let expected: Vec<_> =
        (0..accepted).filter(|&number| is_pending(number)).map(|number| number.to_string()).collect();
    let messages = read(&mut broker.client(), "t", end, expected.len());
    assert_eq!(Vec::from_iter(bodies(&messages).into_iter().map(str::trim_end)), expected);
}
