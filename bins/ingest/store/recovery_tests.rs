//! Recovery against logs that are cut or damaged at every byte.

use std::fs;
use std::path::PathBuf;

use duemq_host::config::{Config, ConfigSource};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::record::{Message, Placement, Record, Release};
use duemq_model::segment::StoreSecret;
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{Position, Queue, Time, TopicId};
use duemq_store::Store;
use duemq_store::log::SegmentName;
use tempfile::TempDir;

use super::{Ledger, Space, Syncer, recover};

const QUEUE: Queue = Queue { topic: TopicId(1), id: 0 };

/// A log as a crash leaves it.
struct Crashed {
    _directory: TempDir,
    store: Store,
    segment: PathBuf,
    bytes: Vec<u8>,
    /// Where each batch ends, and the state there. The first is the segment's opening.
    batches: Vec<(usize, State)>,
}

fn message(placement: Placement, body: &[u8]) -> Record<'_> {
    Record::Message(Message {
        queue: QUEUE,
        placement,
        stored: Time(1),
        born_millis: 1,
        born_host: ([127, 0, 0, 1], 1).into(),
        flag: 0,
        sys_flag: 0,
        reconsume_times: 0,
        tag_hash: 0,
        properties: "",
        body,
    })
}

fn append_random(ledger: &mut Ledger, random: &mut fastrand::Rng) {
    let (state, lane) = (ledger.state(), Lane(1));
    let (offset, parked) =
        (state.topics.span(QUEUE).end, state.lanes.get(&lane).cloned().unwrap_or_default());
    let body: Vec<_> = (0..random.usize(..40)).map(|_| random.u8(1..)).collect();
    let record = match (random.u8(..4), parked.first_open()) {
        (0, _) => message(Placement::Queued { offset }, &body),
        (1, Some(first)) => {
            let (ticket, parked, time) = (Ticket { lane, offset: first }, Position(1), Time(1));
            Record::Release(Release { ticket, parked, queue: QUEUE, offset, tag_hash: 0, due: time, time })
        }
        _ => message(Placement::Parked { ticket: Ticket { lane, offset: parked.end }, due: Time(1) }, &body),
    };
    ledger.append(&record);
}

/// With `synced`, each batch is on the disk before the next is written, and says so.
fn crashed(seed: u64, synced: bool) -> Crashed {
    // Thousands of recoveries sync thousands of times, so memory is the better disk.
    let directory = tempfile::tempdir_in("/dev/shm").unwrap();
    let bytes = b"storePathRootDir=store\nmappedFileSizeCommitLog=64K".into();
    let config: Config =
        ConfigSource { path: Some(directory.path().join("broker.conf")), bytes }.parse().unwrap();
    config.store.create_directories().unwrap();
    let store = Store { layout: config.store.clone(), secret: StoreSecret(seed) };
    let mut state = State::default();
    state.apply(&Record::Topic(TopicConfig::new(QUEUE.topic, "t", 1)));
    let (space, syncer) = (Space::open(&config).unwrap(), Syncer::start(|| {}).unwrap());
    let mut ledger = Ledger::open(&store, state, Position(0), Time(1), space, syncer).unwrap();

    let mut random = fastrand::Rng::with_seed(seed);
    let mut batches = vec![(ledger.committed().0 as usize, ledger.state().clone())];
    for _ in 0..6 {
        (0..random.usize(1..=3)).for_each(|_| append_random(&mut ledger, &mut random));
        ledger.await_commit();
        ledger.write();
        while synced && ledger.dirty() > 0 {
            ledger.collect_sync();
        }
        batches.push(((ledger.committed().0 + ledger.dirty()) as usize, ledger.state().clone()));
    }
    let segment = SegmentName { base: Position(0), thin: false }.path(store.layout.log());
    let mut bytes = fs::read(&segment).unwrap();
    bytes.truncate(batches[6].0 + 256);
    Crashed { _directory: directory, store, segment, bytes, batches }
}

impl Crashed {
    /// Returns the state and the number of damaged places. A second recovery has to find the same.
    fn recover_from(&self, bytes: &[u8]) -> (State, usize) {
        fs::write(&self.segment, bytes).unwrap();
        let [first, second] = [(); 2].map(|()| recover(&self.store, &|| {}).unwrap());
        assert!(
            first.state == second.state
                && first.damage == second.damage
                && first.next_base >= Position(64 << 10)
        );
        (first.state, first.damage.len())
    }

    /// The state after the last batch that `bytes` holds unchanged, along with all before it.
    fn whole_prefix(&self, bytes: &[u8]) -> &State {
        &self.batches.iter().rfind(|(end, _)| bytes.get(..*end) == Some(&self.bytes[..*end])).unwrap().1
    }
}

#[test]
fn a_log_cut_at_any_byte_recovers_its_whole_batches() {
    for seed in 0..4 {
        let log = crashed(seed, seed % 2 == 0);
        for cut in log.batches[0].0..=log.batches[6].0 {
            let [mut zeroed, mut garbled] = [log.bytes.clone(), log.bytes.clone()];
            zeroed[cut..].fill(0);
            fastrand::Rng::with_seed(seed).fill(&mut garbled[cut..]);
            for bytes in [&log.bytes[..cut], &zeroed, &garbled] {
                let (state, damage) = log.recover_from(bytes);
                // Padding is not checked, so a batch that lacks only that is whole too.
                let padded = [&log.bytes[..cut.next_multiple_of(8)], &[0xff]].concat();
                assert!(
                    damage == 0 && [bytes, &padded].iter().any(|b| *log.whole_prefix(b) == state),
                    "seed {seed}, byte {cut}"
                );
            }
        }
    }
}

#[test]
fn unsynced_batches_after_a_hole_are_cut_with_it() {
    let log = crashed(1, false);
    for hole in (log.batches[0].0..log.batches[6].0).step_by(8) {
        let mut bytes = log.bytes.clone();
        bytes[hole..hole + 8].fill(0);
        assert_eq!(log.recover_from(&bytes), (log.whole_prefix(&bytes).clone(), 0), "byte {hole}");
    }
}

#[test]
fn a_flipped_bit_in_what_was_synced_costs_one_record_at_most() {
    let log = crashed(2, true);
    let whole = &log.batches[6].1;
    let mut noticed = 0;
    for byte in 0..log.batches[5].0 {
        let mut bytes = log.bytes.clone();
        bytes[byte] ^= 1 << (byte % 8);
        let (state, damage) = log.recover_from(&bytes);
        let lost_offsets = whole.topics.span(QUEUE).end - state.topics.span(QUEUE).end;
        assert!(state.pending().abs_diff(whole.pending()) <= 1 && lost_offsets <= 1, "byte {byte}");
        assert!(state == *whole || damage == 1, "byte {byte} was lost in silence");
        noticed += damage;
    }
    assert!(noticed > 500);
}
