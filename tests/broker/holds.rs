//! A broker that starts from a log which lacks a part of its past holds what was pending, and nothing else.

use std::fs;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use duemq_client::{ClientError, PullRequest};
use duemq_host::clock::wall_time;
use duemq_host::storage::file_system;
use duemq_model::admin::{Action, EndHolds, HoldsReport, When};
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::record::Record;
use duemq_model::state::HoldCause;
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_store::Log;
use nix::sys::signal::{Signal, kill};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{files, segments, wait_until, zero};
use crate::upgrades::with_released_store;

fn causes(broker: &Broker) -> Vec<HoldCause> {
    broker.levels().hold.holds.iter().map(|hold| hold.id.cause).collect()
}

fn end(broker: &Broker, shown: &HoldsReport) -> Result<HoldsReport, ClientError> {
    let holds = shown.holds.iter().map(|hold| hold.id).collect();
    broker.client().call_json(request::END_HOLDS, &EndHolds { holds })
}

fn end_all(broker: &Broker) {
    assert!(end(broker, &broker.levels().hold).unwrap().holds.is_empty());
}

fn await_waiting(broker: &Broker, count: u64) {
    wait_until("the hold's lane", || broker.levels().hold.waiting == count);
}

/// Sends a message of level 1 whose key is its body. The level's scheduler has to be frozen.
fn park(broker: &Broker, name: &str) {
    send_with(&mut broker.client(), "t", &[("DELAY", "1"), ("KEYS", name)], name).unwrap();
}

fn cancel(broker: &Broker, name: &str) {
    assert_eq!(act(&mut broker.client(), key("t", name), Action::Cancel).unwrap().done, 1);
}

/// A stopped broker with the messages `cancelled`, `doubted` and `later`. The first is cancelled before the
/// last is sent.
fn with_a_cancel(mut broker: Broker) -> Broker {
    broker.up();
    broker.json(&["pause", "--level", "1"]);
    park(&broker, "cancelled");
    park(&broker, "doubted");
    cancel(&broker, "cancelled");
    park(&broker, "later");
    broker.stop();
    broker
}

fn is_of_a_cancel(record: &Record) -> bool {
    matches!(record, Record::Close { .. } | Record::KeyCleared { .. })
}

fn resume(broker: &Broker) {
    broker.json(&["resume", "--level", "1"]);
}

/// Overwrites each record of the last segment that `is_chosen`, and removes whatever could mend it.
fn destroy(broker: &Broker, is_chosen: impl Fn(&Record) -> bool) {
    let store = broker.config().store.inspect(&file_system()).unwrap().unwrap();
    let log = Log::open(&store, Position(u64::MAX)).unwrap();
    let segment = log.segments().last().unwrap();
    let file = fs::File::options().write(true).open(segment.name.path(store.layout.log())).unwrap();
    let chosen = log.scan_segment(segment).records().filter(|stored| is_chosen(&stored.record));
    let places: Vec<_> =
        chosen.map(|stored| (stored.position - segment.name.base, stored.bytes.len())).collect();
    assert!(!places.is_empty());
    for (offset, len) in places {
        file.write_all_at(&vec![0; len], offset).unwrap();
    }
    remove_all_but_segments(broker);
}

fn remove_all_but_segments(broker: &Broker) {
    for file in files(&broker.path("store/commitlog")) {
        if !file.extension().is_some_and(|extension| extension == "seg" || extension == "thin") {
            fs::remove_file(file).unwrap();
        }
    }
}

/// A broker on a backup in which `first`, `second` and `third` are due and pending.
fn restored(settings: &str) -> Broker {
    let original = Broker::start("");
    original.freeze(Role::Scheduler(Lane(1)));
    for name in ["first", "second", "third"] {
        park(&original, name);
    }
    let mut restored = Broker::prepare(settings);
    original.json(&["backup", &restored.store().display().to_string()]);
    restored.up();
    await_waiting(&restored, 3);
    restored
}

#[test]
fn a_lost_cancel_holds_what_it_could_have_cancelled_and_nothing_later() {
    let mut broker = with_a_cancel(Broker::prepare(""));
    destroy(&broker, is_of_a_cancel);
    broker.up();
    resume(&broker);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["later"]);
    await_waiting(&broker, 2);
    broker.crash();
    broker.up();
    assert_eq!(causes(&broker), [HoldCause::Damage]);
    assert_eq!(bounds(&mut broker.client(), "t"), (0, 1));

    cancel(&broker, "cancelled");
    end_all(&broker);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["later", "doubted"]);
    assert_eq!(broker.pending(), 0);
}

#[test]
fn what_is_left_of_a_cancel_is_believed() {
    let mut broker = with_a_cancel(Broker::prepare(""));
    destroy(&broker, |record| matches!(record, Record::Close { .. }));
    broker.up();
    resume(&broker);
    read(&mut broker.client(), "t", 0, 1);
    await_waiting(&broker, 1);
    end_all(&broker);
    wait_until("the releases", || broker.pending() == 0);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["later", "doubted"]);
}

#[test]
fn a_message_whose_release_is_lost_does_not_return_after_a_later_cancel_of_its_key() {
    let mut broker = Broker::start("");
    park(&broker, "order");
    read(&mut broker.client(), "t", 0, 1);
    send_with(&mut broker.client(), "t", &[("DELAY", "3"), ("KEYS", "order")], "again").unwrap();
    cancel(&broker, "order");
    broker.stop();
    destroy(&broker, |record| matches!(record, Record::Release(_)));
    broker.up();
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_message_whose_first_reschedule_is_lost_is_pending_once_and_can_be_cancelled() {
    let mut broker = Broker::start("");
    send_with(&mut broker.client(), "t", &[("DELAY", "3"), ("KEYS", "moved")], "moved").unwrap();
    for hours in [1, 2] {
        let later = Action::Reschedule(When::InMillis(hours * 3_600_000));
        assert_eq!(act(&mut broker.client(), key("t", "moved"), later).unwrap().done, 1);
    }
    broker.stop();
    destroy(&broker, |record| matches!(record, Record::Move { from, .. } if from.lane != Lane::TIMER));
    broker.up();
    assert_eq!(broker.pending(), 1);
    cancel(&broker, "moved");
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_store_of_the_release_holds_too_and_keeps_its_format() {
    let mut broker = with_a_cancel(with_released_store());
    destroy(&broker, is_of_a_cancel);
    broker.up();
    resume(&broker);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["later"]);
    broker.stop();
    broker.up();
    assert!(causes(&broker).contains(&HoldCause::Damage));
    assert_eq!(bounds(&mut broker.client(), "t"), (0, 1));
    assert_eq!(broker.config().store.format(&*file_system()).unwrap(), 3);
}

#[test]
fn a_timer_whose_release_is_lost_is_held_and_not_forgotten() {
    let mut broker = Broker::start("");
    for name in ["a", "b"] {
        send_with(&mut broker.client(), "t", &[("TIMER_DELAY_MS", "1")], name).unwrap();
    }
    read(&mut broker.client(), "t", 0, 2);
    broker.stop();
    destroy(&broker, |record| matches!(record, Record::Release(release) if release.offset == 0));
    broker.up();
    await_waiting(&broker, 1);
    end_all(&broker);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["b", "a"]);
}

#[test]
fn a_topic_whose_record_is_lost_gives_its_messages_to_no_other() {
    let mut broker = with_a_cancel(Broker::prepare(""));
    destroy(&broker, |record| matches!(record, Record::Topic(_)));
    broker.up();
    resume(&broker);
    send(&mut broker.client(), "newsletter", 0, "hello").unwrap();
    await_waiting(&broker, 2);
    end_all(&broker);
    wait_until("the releases", || broker.pending() == 0);
    assert_eq!(bounds(&mut broker.client(), "newsletter"), (0, 1));
}

#[test]
fn any_proof_that_the_log_was_longer_is_believed() {
    let losses: [fn(&std::path::Path); 3] = [
        |segment| fs::remove_file(segment).unwrap(),
        |segment| fs::write(segment, b"").unwrap(),
        |segment| fs::write(segment, &fs::read(segment).unwrap()[..2000]).unwrap(),
    ];
    let proofs = ["store/progress", "store/indexes/checkpoint"];
    for (lose, proof) in losses.into_iter().zip(proofs.into_iter().cycle()) {
        let mut broker = Broker::start("");
        broker.json(&["pause", "--level", "1"]);
        park(&broker, "cancelled");
        broker.stop();
        broker.up();
        flood(&mut broker.client(), "other", 0, 100, 100);
        cancel(&broker, "cancelled");
        let lost_id = send_with(&mut broker.client(), "other", &[], "lost").unwrap();
        read(&mut broker.client(), "other", 0, 101);
        broker.stop();
        remove_all_but_segments(&broker);
        lose(files(&broker.path("store/commitlog")).last().unwrap());
        for other in proofs.into_iter().filter(|&other| other != proof) {
            fs::remove_file(broker.path(other)).unwrap();
        }

        broker.up();
        resume(&broker);
        await_waiting(&broker, 1);
        assert_eq!(causes(&broker), [HoldCause::LostTail], "{proof}");
        assert!(broker.json(&["status"])[0]["damaged"].as_u64() > Some(0));
        let new_id = send_with(&mut broker.client(), "other", &[], "new").unwrap();
        assert!(position_in(&new_id) > position_in(&lost_id), "a position was given out twice");
    }
}

#[test]
fn the_very_end_of_the_log_is_missed_after_a_crash_of_ingest() {
    let broker = Broker::start("");
    broker.json(&["pause", "--level", "1"]);
    park(&broker, "cancelled");
    let supervisor = broker.supervisor_pid().unwrap();
    kill(supervisor, Signal::SIGSTOP).unwrap();
    broker.freeze(Role::Dispatcher);
    let last = position_in(&send_with(&mut broker.client(), "other", &[], "last").unwrap());
    send_with(&mut broker.client(), "t", &[("DUEMQ_CANCEL_KEY", "cancelled")], "x").unwrap();
    let ingest = broker.freeze(Role::Ingest);
    remove_all_but_segments(&broker);
    let segment = fs::File::options().write(true).open(&files(&broker.path("store/commitlog"))[0]).unwrap();
    segment.write_all_at(&[0; 4096], last).unwrap();
    for role in [Role::Dispatcher, Role::Ingest] {
        broker.signal(role, Signal::SIGKILL);
    }
    kill(supervisor, Signal::SIGCONT).unwrap();
    broker.await_successor(Role::Ingest, ingest);
    resume(&broker);
    await_waiting(&broker, 1);
    assert_eq!(causes(&broker), [HoldCause::LostTail]);
}

#[test]
fn a_bad_last_page_after_a_kill_of_the_whole_broker_revives_nothing() {
    let mut broker = Broker::start("");
    broker.json(&["pause", "--level", "1"]);
    park(&broker, "cancelled");
    broker.freeze(Role::Dispatcher);
    let last = position_in(&send_with(&mut broker.client(), "other", &[], "last").unwrap());
    send_with(&mut broker.client(), "t", &[("DUEMQ_CANCEL_KEY", "cancelled")], "x").unwrap();
    broker.signal(Role::Dispatcher, Signal::SIGKILL);
    broker.crash();
    remove_all_but_segments(&broker);
    let segment = fs::File::options().write(true).open(&files(&broker.path("store/commitlog"))[0]).unwrap();
    segment.write_all_at(&[0; 4096], last).unwrap();
    broker.up();
    resume(&broker);
    await_waiting(&broker, 1);
}

#[test]
fn a_message_whose_reschedule_is_lost_behind_a_snapshot_can_be_cancelled() {
    let mut broker = Broker::start("scrubBytesPerSecond=0");
    send_with(&mut broker.client(), "t", &[("DELAY", "3"), ("KEYS", "moved")], "moved").unwrap();
    let in_an_hour = Action::Reschedule(When::InMillis(3_600_000));
    assert_eq!(act(&mut broker.client(), key("t", "moved"), in_an_hour).unwrap().done, 1);
    let position = broker.positions_of(|record| matches!(record, Record::Move { .. }))[0];
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    assert_eq!(act(&mut broker.client(), key("t", "moved"), Action::Find).unwrap().pending.len(), 1);
    broker.stop();

    let first_segment = segments(&broker.path("store/commitlog")).remove(0);
    zero(&first_segment, position.0..position.0 + 16);
    remove_all_but_segments(&broker);
    broker.up();
    cancel(&broker, "moved");
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_transaction_whose_record_is_lost_can_still_be_settled() {
    let mut broker = Broker::start("");
    let half = [("TRAN_MSG", "true"), ("PGROUP", "shop"), ("CHECK_IMMUNITY_TIME_IN_SECONDS", "3600")];
    let id = send_with(&mut broker.client(), "t", &half, "half").unwrap();
    broker.stop();
    destroy(&broker, |record| matches!(record, Record::OpenTransaction(_)));
    broker.up();
    let commit = [
        ("producerGroup", "shop".into()),
        ("tranStateTableOffset", 0.into()),
        ("commitLogOffset", position_in(&id).into()),
        ("commitOrRollback", 8.into()),
    ];
    broker.client().call(request::END_TRANSACTION, &commit, &[]).unwrap();
    // The damage may have hidden an earlier commit.
    await_waiting(&broker, 1);
    assert_eq!(bounds(&mut broker.client(), "t"), (0, 0));
    end_all(&broker);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["half"]);
}

#[test]
fn a_restored_backup_holds_once_and_says_what_time_is_missing() {
    let before = wall_time().millis();
    let mut broker = restored("");
    let hold = &broker.levels().hold.holds[0];
    assert_eq!((hold.id.cause, hold.covered), (HoldCause::Restore, 3));
    let missing =
        [before, hold.missing_from_ms.unwrap(), hold.missing_until_ms.unwrap(), wall_time().millis() + 1];
    assert!(missing.is_sorted(), "{missing:?}");

    send(&mut broker.client(), "t", 1, "new").unwrap();
    let consumer = &mut broker.client();
    assert_eq!(bodies(&read(consumer, "t", 0, 1)), ["new"]);
    send(&mut broker.client(), "t", 3, "in an hour").unwrap();
    end_all(&broker);
    assert_eq!(bodies(&read(consumer, "t", 1, 3)), ["first", "second", "third"]);
    broker.crash();
    broker.up();
    assert_eq!((causes(&broker), broker.pending()), (vec![], 1));
}

/// A broker on a backup with two messages, of which the group `tests` had consumed one. It has restarted
/// since, and has three new messages.
fn restored_with_new_messages() -> Broker {
    let original = Broker::start("");
    flood(&mut original.client(), "t", 0, 2, 10);
    original.client().commit(Kind::Request, "tests", "t", 0, 1).unwrap();
    let mut restored = Broker::prepare("");
    original.json(&["backup", &restored.store().display().to_string()]);
    restored.up();
    restored.restart_role(Role::Ingest, Signal::SIGKILL);
    for body in ["first", "second", "third"] {
        send(&mut restored.client(), "t", 0, body).unwrap();
    }
    restored
}

#[test]
fn a_consumer_that_ran_through_a_restore_goes_back_to_what_its_group_has_committed() {
    let restored = restored_with_new_messages();
    let client = &mut restored.client();
    // The consumer had pulled two more messages from the original.
    assert_refused(client.commit(Kind::Request, "tests", "t", 0, 4), result::BUSY, "restored or promoted");
    let moved = client.pull(&pull("t", 4)).unwrap();
    assert_eq!((moved.code, moved.next_offset), (result::OFFSET_MOVED, 1));
    assert_eq!(read(client, "t", 1, 4).len(), 4);
    assert_eq!(bodies(&read(client, "t", 4, 1)), ["third"]);
    assert_eq!(restored.client().pull(&pull("t", 4)).unwrap().code, result::OFFSET_MOVED);
    client.commit(Kind::Request, "tests", "t", 0, 5).unwrap();
}

#[test]
fn a_broadcasting_consumer_that_ran_through_a_restore_skips_nothing_and_a_tool_is_left_alone() {
    let restored = restored_with_new_messages();
    let looking = PullRequest { group: "others", ..pull("t", 4) };
    assert_eq!(bodies(&restored.client().pull(&looking).unwrap().messages), ["third"]);
    let waiting = restored.client().pull(&PullRequest { hold: Duration::from_secs(1), ..looking }).unwrap();
    assert_eq!((waiting.code, waiting.next_offset), (result::PULL_AGAIN, 2));
}

#[test]
fn a_hold_ends_by_itself_when_nothing_is_left_in_doubt() {
    let broker = restored("");
    assert!(broker.failure(&["reschedule", "-t", "t", "--now", "--yes"]).contains("a hold covers 3"));
    cancel(&broker, "first");
    cancel(&broker, "second");
    act(&mut broker.client(), key("t", "third"), Action::Reschedule(When::InMillis(0))).unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["third"]);
    wait_until("the end of the hold", || causes(&broker).is_empty());
}

#[test]
fn a_hold_outlives_damage_to_both_snapshots_that_began_it() {
    let mut broker = restored("");
    broker.stop();
    let segment = segments(&broker.path("store/commitlog")).pop().unwrap();
    let starts = broker.positions_of(|record| matches!(record, Record::Snapshot { .. } | Record::Batch(_)));
    let base: u64 = segment.file_stem().unwrap().to_str().unwrap().parse().unwrap();
    let offsets: Vec<_> = starts.iter().filter_map(|position| position.0.checked_sub(base)).collect();
    // The segment opens with a batch and two snapshots. Their heads stay whole.
    for snapshot in offsets[1..].windows(2).take(2) {
        let middle = snapshot[0].midpoint(snapshot[1]);
        zero(&segment, middle..middle + 64);
    }
    remove_all_but_segments(&broker);
    broker.up();
    assert!(broker.log().contains("recovery goes on without"));
    assert_eq!((causes(&broker).is_empty(), broker.pending()), (false, 3));
}

#[test]
fn only_the_holds_that_were_shown_can_be_ended() {
    let broker = restored("");
    let shown = broker.levels().hold;
    let mut outdated = shown.clone();
    outdated.holds[0].id.since_ms = Some(1);
    assert_refused(end(&broker, &outdated), result::ERROR, "no longer those that were shown");
    assert_eq!(broker.levels().hold, shown);
    end(&broker, &shown).unwrap();
    assert_refused(end(&broker, &shown), result::ERROR, "no hold to end");
}

#[test]
fn what_a_hold_lets_go_keeps_to_its_throttle() {
    let broker = restored("");
    broker.json(&["throttle", "-t", "t", "--per-second", "2"]);
    let ended = Instant::now();
    end_all(&broker);
    read(&mut broker.client(), "t", 0, 3);
    assert!(ended.elapsed().as_millis() >= 980);
}

#[test]
fn nothing_expires_under_a_hold() {
    let broker = restored("fileReservedTime=0.0001\ndeleteWhen=*");
    send(&mut broker.client(), "unread", 0, "kept").unwrap();
    // This takes two seconds, in which the message would have expired several times over.
    send(&mut broker.client(), "probe", 2, "x").unwrap();
    read(&mut broker.client(), "probe", 0, 1);
    assert_refused(broker.client().call(request::REMOVE_EXPIRED, &[], &[]), result::ERROR, "there is a hold");
    assert_eq!(bounds(&mut broker.client(), "unread"), (0, 1));
    end_all(&broker);
    wait_until("expiry", || bounds(&mut broker.client(), "unread") == (1, 1));
}
