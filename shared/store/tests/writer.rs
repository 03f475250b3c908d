//! Segments that outgrow their allocation, and their readers.

use duemq_model::record::SEAL_LEN;
use duemq_model::units::{MIB, Position, Time};
use duemq_store::recover;

use crate::support::{SEGMENT_SIZE, SPAN, TestLeader, TestStore, body_at};

#[test]
fn headroom_takes_no_disk_space() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    leader.writer.fill_ahead(MIB).unwrap();
    assert_eq!(files.read_segment(Position(0)).len() as u64, SEGMENT_SIZE);
}

#[test]
fn a_reader_and_recovery_follow_a_segment_that_grows() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let mut log = files.log(leader.writer.written());
    let body = vec![7; 700_000];
    for _ in 0..4 {
        let position = leader.enqueue(&body);
        let end = leader.write();
        assert!(end + SEAL_LEN <= leader.writer.allocated_end(), "a seal must never need more space");
        log.advance(end).unwrap();
        assert!(body_at(&log, position) == Some(&body));
    }
    assert_eq!(leader.writer.allocated_end(), Position(SEGMENT_SIZE + 3 * MIB));

    let recovered = recover(&files.store, &|| {}).unwrap();
    assert_eq!(recovered.state, leader.state);
    assert_eq!(recovered.end, leader.writer.written());
    assert_eq!(recovered.next_base, Position(SPAN));
}

#[test]
fn the_unused_positions_between_segments_are_not_counted_as_bytes() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let from = leader.writer.written();
    let mut log = files.log(from);
    leader.enqueue(b"in the first segment");
    let in_first = leader.write() - from + SEAL_LEN;
    let base = leader.roll(Time(2));
    leader.enqueue(b"in the second segment");
    let to = leader.write();
    let in_second = to - base;

    // This reader has yet to see where the first segment was sealed.
    assert_eq!(log.bytes_between(from, to), SEGMENT_SIZE - from.0 + in_second);
    log.advance(to).unwrap();
    assert_eq!(log.bytes_between(from, to), in_first + in_second);
    assert_eq!(log.bytes_between(to, from), 0);
}
