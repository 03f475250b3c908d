//! A follower's log against its leader's.

use std::ops::Range;

use duemq_model::record::SEAL_LEN;
use duemq_model::segment::SegmentHeader;
use duemq_model::units::{KIB, MIB, Position, Time};
use duemq_store::{ChunkTarget, ReplicaLog, ReplicaLogError, SegmentName, recover};

use crate::support::{SEGMENT_SIZE, SPAN, TestLeader, TestStore};

const FIRST: Position = Position(0);
const DIRTY_BUDGET: u64 = 256 * KIB;

/// A leader, and a follower that has copied the opening of the leader's first segment.
struct Pair {
    leader_files: TestStore,
    follower_files: TestStore,
    leader: TestLeader,
    follower: ReplicaLog,
}

impl Pair {
    fn new(span: u64) -> Pair {
        let leader_files = TestStore::new();
        let follower_files = TestStore::new();
        let leader = TestLeader::start(&leader_files.store, span);
        let follower = ReplicaLog::from_nothing(follower_files.store.clone(), DIRTY_BUDGET).unwrap();
        let mut pair = Pair { leader_files, follower_files, leader, follower };
        let opening = FIRST..pair.leader.writer.written();
        pair.copy(ChunkTarget::NewSegment { base: FIRST, seal: &[] }, opening).unwrap();
        pair
    }

    fn leaders_bytes(&self, range: Range<Position>) -> Vec<u8> {
        self.leader_files.log(range.end).bytes_from(range.start).to_vec()
    }

    /// Gives the follower a range of the leader's log as one chunk, in pieces.
    fn copy(&mut self, target: ChunkTarget, range: Range<Position>) -> Result<Position, ReplicaLogError> {
        self.follower.begin(target)?;
        for piece in self.leaders_bytes(range).chunks(100_000) {
            self.follower.write(piece)?;
        }
        self.follower.finish()
    }

    /// Has the leader write a message, and the follower copy it. Returns the end of both logs.
    fn replicate(&mut self, body: &[u8]) -> Position {
        let start = self.leader.writer.written();
        self.leader.enqueue(body);
        let end = self.leader.write();
        assert_eq!(self.copy(ChunkTarget::OpenSegment, start..end).unwrap(), end);
        end
    }
}

#[test]
fn a_follower_allocates_no_headroom() {
    // The second span is one that release 0.1.0 would have written.
    for span in [SPAN, SEGMENT_SIZE] {
        let pair = Pair::new(span);
        assert_eq!(pair.follower_files.read_segment(FIRST).len() as u64, SEGMENT_SIZE, "span {span}");
    }
}

#[test]
fn a_follower_grows_and_seals_its_segment_to_the_leaders_bytes() {
    let mut pair = Pair::new(SPAN);
    pair.replicate(b"small");
    let end = pair.replicate(&vec![7; 2 * MIB as usize]);
    let base = pair.leader.roll(Time(2));
    let seal = pair.leaders_bytes(end..end + SEAL_LEN);
    pair.copy(ChunkTarget::NewSegment { base, seal: &seal }, base..pair.leader.writer.written()).unwrap();
    let end = pair.replicate(b"in the second segment");

    assert!(pair.follower_files.read_segment(FIRST) == pair.leader_files.read_segment(FIRST));
    let recovered = recover(&pair.follower_files.store, &|| {}).unwrap();
    assert_eq!(recovered.state, pair.leader.state);
    assert_eq!(recovered.end, end);
}

#[test]
fn a_follower_goes_on_from_a_cut_in_the_headroom() {
    let mut pair = Pair::new(SPAN);
    let kept = pair.replicate(&vec![7; MIB as usize]);
    let end = pair.replicate(b"cut off, and copied again");
    let store = pair.follower_files.store.clone();
    recover(&store, &|| {}).unwrap();

    pair.follower = ReplicaLog::cut_at(store.clone(), kept, DIRTY_BUDGET).unwrap();
    assert!(pair.follower_files.log(end).read(kept).is_none());
    assert_eq!(pair.copy(ChunkTarget::OpenSegment, kept..end).unwrap(), end);
    assert_eq!(recover(&store, &|| {}).unwrap().state, pair.leader.state);
}

#[test]
fn a_follower_refuses_chunks_that_do_not_continue_its_log() {
    let refusal = |target: ChunkTarget, bytes: &[u8]| {
        let error = Pair::new(SEGMENT_SIZE).follower.store_chunk(target, bytes).unwrap_err();
        assert!(!error.is_fatal());
        error
    };
    let seal = &[0; SEAL_LEN as usize];
    let next = FIRST + SEGMENT_SIZE;

    let error = refusal(ChunkTarget::OpenSegment, &vec![0; SEGMENT_SIZE as usize]);
    assert!(matches!(error, ReplicaLogError::BeyondSegment(FIRST)), "{error}");
    let error = refusal(ChunkTarget::NewSegment { base: Position(next.0 - 8), seal }, &[]);
    assert!(matches!(error, ReplicaLogError::SegmentOutOfOrder(_)), "{error}");
    let error = refusal(ChunkTarget::NewSegment { base: next, seal: &[] }, &[]);
    assert!(matches!(error, ReplicaLogError::SegmentOutOfOrder(_)), "{error}");
    let error = refusal(ChunkTarget::NewSegment { base: next, seal }, &[0; SegmentHeader::LEN]);
    assert!(matches!(error, ReplicaLogError::DamagedChunk(_)), "{error}");
    let error = refusal(ChunkTarget::ExpiredSegment(SegmentName::compacted(next)), &[]);
    assert!(matches!(error, ReplicaLogError::ExpiredAfterOpen), "{error}");
}
