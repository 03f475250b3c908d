//! Recovery against logs that are cut or damaged at every byte.

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::metrics::Metrics;
use duemq_model::record::{ALIGNMENT, CloseReason, Record, Release};
use duemq_model::state::{LaneState, State};
use duemq_model::units::{Position, Time};
use duemq_store::{Index, Mender, OpenMode, recover};

use crate::support::{LANE, QUEUE, SPAN, TestLeader, TestStore};

const BASE: Position = Position(0);
/// How many batches follow the segment's opening.
const BATCHES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Syncing {
    /// Each batch is on the disk before the next is written, and the next says so.
    EveryBatch,
    Never,
}

struct BatchEnd {
    /// In the segment's file.
    offset: usize,
    state: State,
}

/// A log as a crash leaves it.
struct CrashedLog {
    files: TestStore,
    /// The only segment, up to a little beyond its last batch.
    bytes: Vec<u8>,
    /// The first is that of the segment's opening.
    batch_ends: Vec<BatchEnd>,
}

/// What a recovery has found.
#[derive(Debug, PartialEq)]
struct Outcome {
    state: State,
    damaged_places: usize,
}

impl CrashedLog {
    fn new(seed: u64, syncing: Syncing) -> CrashedLog {
        let files = TestStore::new();
        let mut leader = TestLeader::start(&files.store, SPAN);
        let mut random = fastrand::Rng::with_seed(seed);
        let end_of = |leader: &TestLeader| BatchEnd {
            offset: (leader.writer.written() - BASE) as usize,
            state: leader.state.clone(),
        };
        let mut batch_ends = vec![end_of(&leader)];
        for _ in 0..BATCHES {
            for _ in 0..random.usize(1..=3) {
                append_random(&mut leader, &mut random);
            }
            leader.write();
            if syncing == Syncing::EveryBatch {
                leader.sync();
            }
            batch_ends.push(end_of(&leader));
        }
        let mut bytes = files.read_segment(BASE);
        bytes.truncate(batch_ends[BATCHES].offset + 256);
        CrashedLog { files, bytes, batch_ends }
    }

    /// Recovers a segment that holds `bytes`. A second recovery has to find the same.
    fn recover_from(&self, bytes: &[u8]) -> Outcome {
        self.files.replace_segment(BASE, bytes);
        let first = recover(&self.files.store, &|| {}).unwrap();
        let second = recover(&self.files.store, &|| {}).unwrap();
        assert_eq!(first.state, second.state);
        assert_eq!(first.damage, second.damage);
        assert!(first.next_base >= BASE + SPAN, "positions of the old segment would be used again");
        Outcome { state: first.state, damaged_places: first.damage.len() }
    }

    /// The state after the last batch that `bytes` holds unchanged, along with all before it.
    fn state_of_whole_batches(&self, bytes: &[u8]) -> &State {
        let is_whole = |end: &&BatchEnd| bytes.get(..end.offset) == Some(&self.bytes[..end.offset]);
        &self.batch_ends.iter().rfind(is_whole).unwrap().state
    }
}

fn append_random(leader: &mut TestLeader, random: &mut fastrand::Rng) {
    let body: Vec<_> = (0..random.usize(..40)).map(|_| random.u8(1..)).collect();
    let first_open = leader.state.lanes.get(&LANE).and_then(LaneState::first_open);
    match (random.u8(..4), first_open) {
        (0, _) => {
            leader.enqueue(&body);
        }
        (1, Some(offset)) => {
            leader.append(&Record::Release(Release {
                ticket: Ticket { lane: LANE, offset },
                parked: Position(1),
                queue: QUEUE,
                offset: leader.state.topics.span(QUEUE).end,
                tag_hash: 0,
                due: Time(1),
                time: Time(1),
                size: Default::default(),
            }));
        }
        _ => {
            leader.park(&body);
        }
    }
}

#[test]
fn a_log_cut_at_any_byte_recovers_its_whole_batches() {
    for (seed, syncing) in (0..4).zip([Syncing::EveryBatch, Syncing::Never].into_iter().cycle()) {
        let log = CrashedLog::new(seed, syncing);
        for cut in log.batch_ends[0].offset..=log.batch_ends[BATCHES].offset {
            let mut zeroed = log.bytes.clone();
            zeroed[cut..].fill(0);
            let mut garbled = log.bytes.clone();
            fastrand::Rng::with_seed(seed).fill(&mut garbled[cut..]);
            // Padding is not checked, so a batch that lacks only that may count as whole.
            let with_padding = &log.bytes[..cut.next_multiple_of(ALIGNMENT as usize)];

            for bytes in [&log.bytes[..cut], &zeroed, &garbled] {
                let outcome = log.recover_from(bytes);
                let expected = [bytes, with_padding].map(|bytes| log.state_of_whole_batches(bytes));
                assert_eq!(outcome.damaged_places, 0, "seed {seed}, byte {cut}");
                assert!(expected.contains(&&outcome.state), "seed {seed}, byte {cut}");
            }
        }
    }
}

#[test]
fn unsynced_batches_after_a_hole_are_cut_with_it() {
    let log = CrashedLog::new(1, Syncing::Never);
    for hole in (log.batch_ends[0].offset..log.batch_ends[BATCHES].offset).step_by(8) {
        let mut bytes = log.bytes.clone();
        bytes[hole..hole + 8].fill(0);
        let expected = Outcome { state: log.state_of_whole_batches(&bytes).clone(), damaged_places: 0 };
        assert_eq!(log.recover_from(&bytes), expected, "byte {hole}");
    }
}

#[test]
fn a_flipped_bit_in_what_was_synced_costs_one_record_at_most() {
    let log = CrashedLog::new(2, Syncing::EveryBatch);
    let whole = &log.batch_ends[BATCHES].state;
    let mut noticed = 0;
    // No batch vouches for the last one.
    for byte in 0..log.batch_ends[BATCHES - 1].offset {
        let mut bytes = log.bytes.clone();
        bytes[byte] ^= 1 << (byte % 8);
        let Outcome { state, damaged_places } = log.recover_from(&bytes);
        let lost_offsets = whole.topics.span(QUEUE).end - state.topics.span(QUEUE).end;
        assert!(state.pending().abs_diff(whole.pending()) <= 1 && lost_offsets <= 1, "byte {byte}");
        assert!(state == *whole || damaged_places == 1, "byte {byte} was lost in silence");
        noticed += damaged_places;
    }
    assert!(noticed > 500);
}

#[test]
fn a_cancel_stands_although_the_move_before_it_is_lost() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let (first_ticket, message) = leader.park(b"close the order");
    let ticket = leader.state.next_ticket(Lane::TIMER);
    let to = Parked::new(ticket, message, Time(5), QUEUE, 0, 1);
    let moved = leader.append(&Record::Move { from: first_ticket, to, time: Time(2) });
    leader.append(&Record::Close { ticket, time: Time(3), reason: CloseReason::Cancelled, message: None });
    leader.write();
    leader.sync();
    // This batch vouches for the one before.
    leader.enqueue(b"later");
    leader.write();

    let index = Index { store: &files.store, id: IndexId::Lane(Lane::TIMER) };
    let mut bytes = Vec::new();
    to.entry.encode(files.store.secret, index.id, ticket.offset, &mut bytes);
    let (path, offset) = index.locate(ticket.offset);
    files.store.storage.create_directory(&index.directory()).unwrap();
    files.store.storage.open(&path, OpenMode::Create).unwrap().write_at(&bytes, offset).unwrap();
    let mut segment = files.read_segment(BASE);
    segment[(moved - BASE) as usize..][..16].fill(0);
    files.replace_segment(BASE, &segment);

    let recovered = recover(&files.store, &|| {}).unwrap();
    assert_eq!((recovered.damage.len(), recovered.state.pending()), (1, 0));
}

#[test]
fn a_lost_move_leaves_one_ticket_although_its_message_has_to_be_mended_first() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let (mut ticket, message) = leader.park(b"close the order");
    leader.write();
    leader.sync();
    let second_base = leader.roll(Time(2));
    let mender = Mender::alone(Metrics::in_memory());
    assert!(mender.protect(&files.store, second_base));
    let moves = [5, 6].map(|due| {
        let to = Parked::new(leader.state.next_ticket(Lane::TIMER), message, Time(due), QUEUE, 0, 1);
        let from = std::mem::replace(&mut ticket, to.ticket);
        leader.append(&Record::Move { from, to, time: Time(3) })
    });
    leader.write();
    leader.sync();
    // This batch vouches for the one before.
    leader.enqueue(b"later");
    leader.write();
    for (base, record) in [(BASE, message), (second_base, moves[0])] {
        let mut segment = files.read_segment(base);
        segment[(record - base) as usize..][..16].fill(0);
        files.replace_segment(base, &segment);
    }

    let first = recover(&files.store, &|| {}).unwrap();
    assert!(mender.mend_older_damage(&files.store, &first, &|| {}).unwrap());
    assert_eq!(recover(&files.store, &|| {}).unwrap().state.pending(), 1);
}
