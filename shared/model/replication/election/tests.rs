//! Each test is one group without a leader. Replica 0 has led it in epoch 4.

use super::*;
use crate::replication::LogEnd;
use crate::units::Position;

const REVISION: i64 = 7;

fn replica(number: u16) -> Replica {
    Replica { address: ([127, 0, 0, 1], number).into(), id: number.into() }
}

fn set(numbers: &[u16]) -> ReplicaSet {
    numbers.iter().copied().map(replica).collect()
}

/// A follower that has just started, with a log that ends at `end`.
fn voter(number: u16, end: u64) -> Presence {
    let end = LogEnd { epoch: 4, position: Position(end) };
    let copy = CopySummary {
        store: 1,
        end,
        committed: Position(0),
        is_current: false,
        is_damaged: false,
        has_failed_replay: false,
    };
    let ballot = Ballot {
        revision: REVISION,
        max_epoch: 4,
        copy: Some(copy),
        peers: set(&[0, 1, 2]),
        has_led: number == 0,
        yields: number == 0,
        needs_second: true,
    };
    Presence { ballot: Some(ballot), ..Presence::of(replica(number)) }
}

fn with_ballot(mut presence: Presence, change: impl FnOnce(&mut Ballot)) -> Presence {
    change(presence.ballot.as_mut().unwrap());
    presence
}

fn with_copy(presence: Presence, change: impl FnOnce(&mut CopySummary)) -> Presence {
    with_ballot(presence, |ballot| change(ballot.copy.as_mut().unwrap()))
}

fn current(presence: Presence) -> Presence {
    with_copy(presence, |copy| copy.is_current = true)
}

fn view(epoch: u32, in_sync: &[u16], present: &[Presence]) -> GroupView {
    let record = ReplicaGroup { epoch, in_sync: set(in_sync), ..ReplicaGroup::imposed(replica(0), 0) };
    GroupView {
        group: Some((record, REVISION)),
        present: present.iter().map(|presence| (presence.member.address, presence.clone())).collect(),
        ..GroupView::default()
    }
}

fn winner(epoch: u32, in_sync: &[u16], present: &[Presence]) -> Option<u32> {
    Election::new(&view(epoch, in_sync, present), &present[0]).winner().map(|replica| replica.id)
}

#[test]
fn a_member_that_has_just_started_waits_for_another_member() {
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50)]), None);
    assert_eq!(winner(4, &[0, 1], &[voter(1, 50), voter(2, 40)]), None);
    assert_eq!(winner(4, &[0, 1], &[current(voter(1, 50)), voter(2, 40)]), Some(1));
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 90), voter(2, 50)]), Some(1));
}

#[test]
fn the_last_leader_yields_only_to_a_follower_that_cannot_be_an_old_copy() {
    assert_eq!(winner(4, &[0, 1], &[voter(0, 90), current(voter(1, 80))]), Some(1));
    assert_eq!(winner(4, &[0, 1], &[voter(0, 90), voter(1, 80)]), Some(0));
    let went_on_without = with_ballot(voter(0, 90), |ballot| ballot.peers = set(&[0, 2]));
    assert_eq!(winner(4, &[0, 1, 2], &[went_on_without, current(voter(1, 80))]), Some(0));
}

#[test]
fn a_ballot_for_another_revision_does_not_count() {
    let outdated = with_ballot(voter(2, 50), |ballot| ballot.revision -= 1);
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50), outdated]), None);
}

#[test]
fn a_record_from_the_past_is_replaced_by_the_best_copy() {
    let present = [voter(2, 90), voter(1, 50)];
    let claim = Election::new(&view(2, &[0, 1], &present), &present[0]).claim(replica(2)).unwrap();
    assert_eq!((claim.epoch, claim.in_sync, claim.forced_epoch), (5, set(&[2]), 1));
    assert_eq!(winner(2, &[0, 1], &present), Some(2));
}

#[test]
fn the_store_of_another_group_takes_nothing_over() {
    let stranger = with_ballot(voter(7, 900), |ballot| {
        ballot.max_epoch = 9;
        ballot.peers = set(&[7]);
        ballot.needs_second = false;
        ballot.copy.as_mut().unwrap().store = 2;
    });
    assert_eq!(winner(4, &[0, 1, 2], std::slice::from_ref(&stranger)), None);
    assert_eq!(winner(4, &[0, 1, 2], &[stranger, voter(1, 90), voter(2, 50)]), Some(1));
}

#[test]
fn a_known_loss_waits_for_every_member_and_then_counts_as_forced() {
    let cut_short = with_copy(voter(1, 50), |copy| copy.committed = Position(90));
    assert_eq!(winner(4, &[0, 1, 2], &[cut_short.clone(), current(voter(2, 80))]), None);
    let present = [cut_short, voter(2, 80), voter(0, 70)];
    let claim = Election::new(&view(4, &[0, 1, 2], &present), &present[0]).claim(replica(2)).unwrap();
    assert_eq!(claim.forced_epoch, claim.epoch);
}

#[test]
fn a_damaged_copy_leads_only_if_no_other_may() {
    let damaged = |end| with_copy(voter(2, end), |copy| copy.is_damaged = true);
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50), damaged(50)]), Some(1));
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50), damaged(60)]), Some(2));
}

#[test]
fn a_longer_copy_that_cannot_be_replayed_makes_way_for_a_member_which_then_holds() {
    let unfit = |committed| {
        with_copy(voter(2, 60), |copy| {
            copy.has_failed_replay = true;
            copy.committed = Position(committed);
        })
    };
    let present = [voter(1, 50), unfit(50)];
    let view = view(4, &[0, 1, 2], &present);
    let election = Election::new(&view, &present[0]);
    assert_eq!(election.winner(), Some(replica(1)));
    assert_eq!(election.claim(replica(1)).map(|claim| claim.forced_epoch), Ok(5));
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50), unfit(55)]), Some(2));
}

#[test]
fn a_replica_of_the_first_release_counts_as_its_record_says() {
    let old: Presence = serde_json::from_str(
        r#"{"member":{"address":"127.0.0.1:0","id":0},"has_store":true,"leads":null,"lag_bytes":0,"trouble":null}"#,
    )
    .unwrap();
    assert_eq!(winner(4, &[0, 1, 2], &[voter(1, 50), old.clone()]), Some(1));
    assert_eq!(winner(4, &[0, 2], &[voter(1, 50), old]), None);
}
