//! What expires, and what is left of it.

use std::time::Duration;

use duemq_model::metrics::Metrics;
use duemq_model::record::{CloseReason, Record};
use duemq_model::segment::FORMAT;
use duemq_model::units::{MIB, Position, Time};
use duemq_store::{Mender, SegmentName, compact, find_retention_point, recover};

use crate::support::{LANE, SPAN, TestLeader, TestStore, body_at};

const KEEP: Duration = Duration::from_secs(3600);
const ROLLED_AT: Time = Time(1000);

#[test]
fn a_segment_expires_when_the_next_has_been_open_for_as_long_as_messages_are_kept() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let base = leader.roll(ROLLED_AT);
    let log = files.log(leader.writer.written());
    let find = |compacted_up_to, now| Some(find_retention_point(&log, KEEP, compacted_up_to, now)?.position);

    assert_eq!(find(Position(0), ROLLED_AT + KEEP - Duration::from_micros(1)), None);
    assert_eq!(find(Position(0), ROLLED_AT + KEEP), Some(base));
    assert_eq!(find(base, ROLLED_AT + KEEP), None);
}

#[test]
fn compaction_keeps_only_pending_messages_and_recovery_finishes_it() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    let queued = leader.enqueue(b"queued");
    let (ticket, cancelled) = leader.park(b"cancelled");
    leader.append(&Record::Close { ticket, time: Time(1), reason: CloseReason::Cancelled });
    // This one lies in the segment's headroom.
    leader.enqueue(&vec![7; MIB as usize]);
    let (_, pending) = leader.park(b"pending");
    leader.write();
    leader.roll(ROLLED_AT);
    let full_form = files.read_segment(Position(0));

    let mut log = files.log(leader.writer.written());
    let point = find_retention_point(&log, KEEP, Position(0), ROLLED_AT + KEEP).unwrap();
    let compacted = compact(&log, &Mender::alone(Metrics::in_memory()), &point, FORMAT, MIB);
    assert!(compacted.is_complete);
    assert_eq!(Vec::from_iter(&compacted.forgotten[&LANE]), [ticket.offset]);
    assert_eq!(body_at(&log, queued), Some(&b"queued"[..]), "a reader keeps what it has mapped");

    // As if a crash had come before the full form was removed.
    files.replace_segment(Position(0), &full_form);
    log.refresh().unwrap();
    assert_eq!(log.segments()[0].name, SegmentName::compacted(Position(0)));
    assert_eq!(body_at(&log, pending), Some(&b"pending"[..]));
    assert_eq!(body_at(&log, queued), None);
    assert_eq!(body_at(&log, cancelled), None);

    assert_eq!(recover(&files.store, &|| {}).unwrap().state.pending(), 1);
    assert!(!files.store.storage.exists(&files.segment_path(Position(0))));
}
