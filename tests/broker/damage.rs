//! Damaged, copied and restored stores: what is derived is rebuilt, and damage to the log is reported.

use std::path::Path;
use std::{fs, io};

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_store::if_found;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{copy_directory, files, flip_a_bit_of, remove_parity, segments, wait_until};

const SCHEDULER: Role = Role::Scheduler(Lane(1));

/// Starts a broker with 500 messages in the topic `queued`, and 500 for `parked` that a frozen scheduler
/// holds.
fn filled() -> Broker {
    let broker = Broker::start("mappedFileSizeCommitLog=64K");
    broker.freeze(SCHEDULER);
    flood(&mut broker.client(), "parked", 1, 500, 100);
    flood(&mut broker.client(), "queued", 0, 500, 100);
    read(&mut broker.client(), "queued", 0, 500);
    broker
}

#[track_caller]
fn assert_whole(broker: &Broker) {
    for topic in ["queued", "parked"] {
        assert_eq!(bodies(&read(&mut broker.client(), topic, 0, 500)), numbers(500));
    }
    broker.json(&["verify"]);
}

/// The ways in which a file is damaged.
const DAMAGES: [fn(&Path) -> io::Result<()>; 3] = [delete, cut_short, garble];

fn delete(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

fn cut_short(path: &Path) -> io::Result<()> {
    let file = fs::File::options().write(true).open(path)?;
    file.set_len(file.metadata()?.len() / 3)
}

fn garble(path: &Path) -> io::Result<()> {
    let mut bytes = fs::read(path)?;
    let mut random = fastrand::Rng::with_seed(1);
    // A kill may leave a file that was created and not yet written.
    bytes.resize(bytes.len().max(1), 0);
    for _ in 0..20 {
        *random.choice(bytes.iter_mut()).unwrap() ^= 0x55;
    }
    fs::write(path, bytes)
}

#[test]
fn deleted_cut_or_garbled_files_beside_the_log_are_rebuilt() {
    for (damage, with_checkpoint) in DAMAGES.into_iter().flat_map(|damage| [(damage, true), (damage, false)])
    {
        let mut broker = filled();
        broker.restart_role(Role::Dispatcher, Signal::SIGTERM);
        broker.crash();
        for path in files(&broker.path("store/indexes")) {
            if with_checkpoint || !path.ends_with("checkpoint") {
                damage(&path).unwrap();
            }
        }
        damage(&broker.path("store/identity")).unwrap();
        fs::write(broker.path("store/snapshot-hint"), "garbage").unwrap();
        broker.up();
        assert_whole(&broker);
    }
}

#[test]
fn a_missing_checkpoint_is_reported_only_when_one_was_due() {
    let mut broker = Broker::start("");
    let is_reported_after = |broker: &mut Broker, topic, mebibytes| {
        flood(&mut broker.client(), topic, 0, mebibytes, 1 << 20);
        broker.crash();
        if_found(fs::remove_file(broker.config().store.index_checkpoint())).unwrap();
        broker.up();
        read(&mut broker.client(), topic, mebibytes as u64 - 1, 1);
        broker.log().contains("the indexes are rebuilt")
    };
    assert!(!is_reported_after(&mut broker, "young", 10));
    assert!(is_reported_after(&mut broker, "grown", 60));
}

#[test]
fn indexes_are_rebuilt_under_a_running_broker() {
    for damage in DAMAGES {
        let broker = filled();
        for path in &files(&broker.path("store/indexes")) {
            // The dispatcher may have renamed or merged the file since the listing.
            duemq_store::if_found(damage(path)).unwrap();
        }
        broker.signal(SCHEDULER, Signal::SIGCONT);
        assert_whole(&broker);
        broker.await_log("rebuilding");
    }
}

#[test]
fn without_parity_a_flipped_bit_costs_one_message_is_reported_and_blocks_nothing() {
    for (needle, level, rebuild) in [
        ("body-b", 1, false),
        ("KEY-b", 1, false),
        ("KEY-b", 1, true),
        ("body-b", 0, true),
        ("KEY-c", 0, false),
    ] {
        let mut broker = Broker::start("");
        broker.freeze(SCHEDULER);
        for name in ["a", "b", "c"] {
            let id = format!("KEY-{name}");
            let properties = [("UNIQ_KEY", id.as_str()), ("DELAY", &level.to_string())];
            send_with(&mut broker.client(), "t", &properties, &format!("body-{name}")).unwrap();
        }
        wait_until("the index", || {
            broker.levels().levels[0].lane.next_due_ms.is_some()
                || level == 0 && read(&mut broker.client(), "t", 0, 3).len() == 3
        });
        // A later batch vouches that these were synced. Until then damage is a torn write.
        send(&mut broker.client(), "other", 0, "x").unwrap();
        broker.crash();
        flip_a_bit_of(needle.as_bytes(), &broker.path("store/commitlog"));
        remove_parity(&broker.path("store/commitlog"));
        if rebuild {
            fs::remove_dir_all(broker.path("store/indexes")).unwrap();
        }
        assert!(broker.failure(&["verify"]).contains("the store is damaged"));
        broker.up();
        let client = &mut broker.client();
        send(client, "t", level, "body-d").unwrap();
        let mut expected = vec!["body-a", "body-b", "body-c", "body-d"];
        expected.retain(|body| body.chars().last() != needle.chars().last());
        let messages = read(client, "t", 0, 3);
        assert_eq!(bodies(&messages), expected);
        assert!(level > 0 || messages[2].offset == 3, "an offset was given out twice");
        assert!(
            broker.log().contains("damaged") && broker.json(&["status"])[0]["damaged"].as_u64() > Some(0)
        );
        assert_eq!(broker.pending(), 0);
    }
}

#[test]
fn verify_notices_a_missing_segment() {
    let mut broker = filled();
    broker.crash();
    fs::remove_file(&segments(&broker.path("store/commitlog"))[0]).unwrap();
    let report = String::from_utf8(broker.run(&["verify"], b"").stdout).unwrap();
    assert!(report.contains("pending messages are not in the log"), "{report}");
}

#[test]
fn a_plain_copy_of_a_stopped_store_opens_elsewhere() {
    let mut original = filled();
    let mut copy = Broker::prepare("");
    original.stop();
    copy_directory(&original.store(), &copy.store());
    drop(original);
    copy.up();
    assert_whole(&copy);
}

#[test]
fn a_backup_of_a_busy_broker_holds_all_that_was_acknowledged_before_it() {
    let original = filled();
    let mut restored = Broker::prepare("");
    let target = restored.store().display().to_string();
    original.client().update_topic("busy", 1, 6).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| flood(&mut original.client(), "busy", 0, 5000, 1000));
        wait_until("the flood", || bounds(&mut original.client(), "busy").1 > 0);
        original.json(&["backup", &target]);
    });
    assert!(original.failure(&["backup", &target]).contains("is not empty"));
    restored.up();
    restored.json(&["hold", "end", "--cause", "restore", "--yes"]);
    assert_whole(&restored);
    let busy = read(&mut restored.client(), "busy", 0, 1);
    assert_eq!(bodies(&busy), numbers(busy.len()));
}

#[test]
fn indexes_that_are_ahead_of_a_restored_log_are_dropped() {
    let mut broker = Broker::start("");
    send(&mut broker.client(), "t", 0, "kept").unwrap();
    broker.json(&["backup", &broker.path("backup").display().to_string()]);
    flood(&mut broker.client(), "t", 0, 100, 1);
    read(&mut broker.client(), "t", 0, 101);
    broker.stop();
    broker.set("storePathCommitLog=backup/commitlog");
    broker.up();
    send(&mut broker.client(), "t", 0, "new").unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["kept", "new"]);
    broker.await_log("the records between are lost");
}
