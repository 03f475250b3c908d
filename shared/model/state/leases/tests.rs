use std::collections::BTreeMap;
use std::ops::Range;

use super::*;
use crate::entry::IndexId;
use crate::lease::LeaseId;
use crate::record::Record;
use crate::state::TopicConfig;

const GROUP: &str = "g";
const QUEUE: Queue = Queue { topic: TopicId(1), id: 0 };

fn state_with_topic() -> State {
    let mut state = State::default();
    state.apply(&Record::Topic(TopicConfig::new(QUEUE.topic, "t", 1)));
    state
}

fn message(offset: u64, attempt: u32, key: u32) -> GrantedMessage {
    GrantedMessage { offset, attempt, key: OrderKey(key), is_last_attempt: false }
}

fn grant(state: &mut State, passed: Range<u64>, deadline: i64, messages: Vec<GrantedMessage>) {
    let id = LeaseId { given_millis: deadline, nonce: 1000 + deadline as u32 };
    let grant = Grant { passed, id, deadline: LeaseTime(deadline), messages };
    let holder = format!("consumer-{}", deadline % 7);
    state.apply(&Record::Lease { group: GROUP, queue: QUEUE, holder: &holder, grant });
}

fn grant_all(state: &mut State, offsets: Range<u64>) {
    grant(state, offsets.clone(), 100, offsets.map(|offset| message(offset, 1, 0)).collect());
}

fn settle(state: &mut State, offsets: impl IntoIterator<Item = u64>) {
    state.apply(&Record::SettleLeases { group: GROUP, queue: QUEUE, offsets: Vec::from_iter(offsets) });
}

fn leases(state: &State) -> &QueueLeases {
    state.leases.get(GROUP, QUEUE).unwrap()
}

fn ended(state: &State, now: i64) -> Vec<u64> {
    let ended = leases(state).ended(Ending::Redelivery, LeaseTime(now));
    let mut offsets: Vec<_> = ended.map(|lease| lease.offset).collect();
    offsets.sort_unstable();
    offsets
}

#[test]
fn leases_agree_with_a_plain_map_and_survive_a_snapshot() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut state = state_with_topic();
    let mut deadlines = BTreeMap::new();
    let mut next = 0;
    grant(&mut state, 0..0, 1, Vec::new());
    for round in 0..3000 {
        let deadline = random.i64(1..1000);
        let chosen: Vec<u64> = deadlines.keys().copied().filter(|_| random.u8(..20) == 0).collect();
        match random.u8(..3) {
            0 => {
                let passed = next..next + random.u64(..60);
                let offsets: Vec<_> = passed.clone().filter(|_| random.bool()).collect();
                next = passed.end;
                grant(&mut state, passed, deadline, offsets.iter().map(|&at| message(at, 1, 0)).collect());
                deadlines.extend(offsets.into_iter().map(|offset| (offset, deadline)));
            }
            1 => {
                deadlines.retain(|offset, _| !chosen.contains(offset));
                settle(&mut state, chosen);
            }
            _ => {
                deadlines.extend(chosen.iter().map(|&offset| (offset, deadline)));
                state.apply(&Record::ExtendLeases {
                    group: GROUP,
                    queue: QUEUE,
                    deadline: LeaseTime(deadline),
                    extension: Extension::Plain,
                    offsets: chosen,
                });
            }
        }
        let expected = deadlines.iter().filter(|&(_, &at)| at <= deadline).map(|(&offset, _)| offset);
        assert_eq!(ended(&state, deadline), Vec::from_iter(expected));
        let earliest = deadlines.values().min().copied().map(LeaseTime);
        assert_eq!(leases(&state).next_deadline(Ending::Redelivery), earliest);
        assert_eq!(state.offset(GROUP, QUEUE), Some(deadlines.keys().next().copied().unwrap_or(next)));
        if round % 100 == 0 {
            assert_eq!(State::from_snapshot(&state.snapshot()).as_ref(), Some(&state));
        }
    }
    settle(&mut state, deadlines.into_keys());
    assert_eq!((state.leases.open_count(), state.leases.holders.names().len()), (0, 0));
}

#[test]
fn scattered_leases_share_chunks_whichever_way_their_neighbours_were_settled() {
    for is_backwards in [false, true] {
        let mut state = state_with_topic();
        grant_all(&mut state, 0..6400);
        let mut neighbours: Vec<_> = (0..6400).filter(|offset| offset % 64 != 0).collect();
        if is_backwards {
            neighbours.reverse();
        }
        settle(&mut state, neighbours);
        assert_eq!(leases(&state).open_count(), 100);
        assert!(leases(&state).chunk_count() <= 5);
    }
}

#[test]
fn a_message_waits_only_for_the_earlier_ones_with_its_key() {
    let mut state = state_with_topic();
    let messages = vec![message(0, 1, 7), message(1, 0, 7), message(2, 1, 8), message(3, 0, 7)];
    grant(&mut state, 0..4, 100, messages);
    assert!(ended(&state, 99).is_empty());
    assert_eq!(ended(&state, 100), [0, 2]);
    settle(&mut state, [0]);
    assert_eq!(ended(&state, 99), [1]);
    assert_eq!(State::from_snapshot(&state.snapshot()).as_ref(), Some(&state));
}

#[test]
fn the_messages_of_a_grant_that_damage_has_taken_do_not_count_as_settled() {
    let mut state = state_with_topic();
    grant_all(&mut state, 0..2);
    grant_all(&mut state, 4..6);
    settle(&mut state, [0, 1, 4, 5]);
    assert_eq!((state.next_to_lease(GROUP, QUEUE), state.offset(GROUP, QUEUE)), (Some(2), Some(2)));
}

#[test]
fn a_commit_settles_what_is_before_it_and_never_brings_a_message_back() {
    let mut state = state_with_topic();
    grant_all(&mut state, 0..6);
    settle(&mut state, [0, 1, 3]);
    state.apply(&Record::Offset { group: GROUP, queue: QUEUE, offset: 1 });
    assert_eq!(state.offset(GROUP, QUEUE), Some(2));
    state.apply(&Record::Offset { group: GROUP, queue: QUEUE, offset: 3 });
    assert_eq!(state.offset(GROUP, QUEUE), Some(4));
    state.apply(&Record::Offset { group: GROUP, queue: QUEUE, offset: 6 });
    assert_eq!(state.leases, Leases::default());
}

#[test]
fn leases_go_with_their_messages_their_topic_and_their_offsets() {
    let records = [
        Record::Trim { index: IndexId::Queue(QUEUE), start: 6, bytes: None },
        Record::DeleteTopic(QUEUE.topic),
        Record::DeleteOffsets { group: GROUP, topic: QUEUE.topic },
        Record::DeleteGroup { name: GROUP, with_offsets: true },
        Record::ForgetLeases { group: GROUP, queue: QUEUE },
    ];
    for record in records {
        let mut state = state_with_topic();
        grant_all(&mut state, 0..6);
        state.apply(&record);
        assert_eq!((state.leases.open_count(), state.leases.holders.names().len()), (0, 0), "{record:?}");
    }
}

#[test]
fn a_queue_keeps_its_guaranteed_leases_when_others_have_taken_all_the_rest() {
    let mut state = state_with_topic();
    assert_eq!(state.leases.room(GROUP, QUEUE), limits::OPEN_LEASES_PER_QUEUE);
    state.leases.open_count = limits::OPEN_LEASES;
    assert_eq!(state.leases.room(GROUP, QUEUE), limits::GUARANTEED_LEASES_PER_QUEUE);
    grant_all(&mut state, 0..limits::GUARANTEED_LEASES_PER_QUEUE as u64);
    assert_eq!(state.leases.room(GROUP, QUEUE), 0);
}
