//! The segment that is being written: where each record goes, and the bytes of its batches.

use duemq_model::record::{Batch, Record, SEAL_LEN};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::{KIB, MIB, Position, Time};

use crate::ports::{LogOperation, Outputs};

/// The length of the record that opens a batch.
const BATCH_OPENING_LEN: usize = 32;
/// A segment is at least this many times as large as a snapshot, so that snapshots stay
/// a small part of the log.
const MIN_SNAPSHOTS_PER_SEGMENT: u64 = 8;
/// A segment counts as full this far before its end, so that only an unusually large
/// step makes its file grow.
const MAX_SLACK: u64 = 64 * KIB;
/// The size of a segment while the whole log holds less than half of this.
const SIZE_IN_SMALL_LOG: u64 = 32 * MIB;

/// The size of the next segment of a log that holds `log_bytes`.
///
/// A segment takes its disk space when it starts. So a broker that holds next to nothing gets small
/// ones, and one that has filled such a segment gets the `configured` size.
pub fn size_for_log(log_bytes: u64, configured: u64) -> u64 {
    if log_bytes < SIZE_IN_SMALL_LOG / 2 { configured.min(SIZE_IN_SMALL_LOG) } else { configured }
}

/// What it takes to start a segment.
pub struct NewSegment<'a> {
    /// Its span is chosen when the segment starts.
    pub header: SegmentHeader,
    pub preferred_size: u64,
    pub epoch: u32,
    /// No earlier record is later than this.
    pub time: Time,
    pub snapshot: &'a [u8],
}

pub struct ActiveSegment {
    header: SegmentHeader,
    epoch: u32,
    /// The end of the space that the file was given. A step that goes beyond it makes the file grow.
    allocated_end: Position,
    /// The open batch, which goes at `written`.
    batch: Vec<u8>,
    written: Position,
}

impl ActiveSegment {
    /// Has the segment created with two copies of the snapshot, so that one flipped bit
    /// cannot cost the state.
    pub fn start(new: NewSegment, outputs: &mut dyn Outputs) -> ActiveSegment {
        let min_size = MIN_SNAPSHOTS_PER_SEGMENT * new.snapshot.len() as u64 + KIB;
        let size = new.preferred_size.max(min_size).next_multiple_of(4 * KIB);
        let header = SegmentHeader { span: size + SegmentHeader::HEADROOM, ..new.header };
        let first_record = header.base + SegmentHeader::LEN as u64;
        let mut segment = ActiveSegment {
            header,
            epoch: new.epoch,
            allocated_end: header.base + size,
            batch: Vec::new(),
            written: first_record,
        };
        let opening = segment.encode_snapshots(new.time, new.snapshot, 2, first_record);
        outputs.write_log(LogOperation::StartSegment {
            header,
            preferred_size: size,
            min_size,
            opening: &opening.parts(new.snapshot),
        });
        segment.written = opening.end;
        segment
    }

    pub fn header(&self) -> SegmentHeader {
        self.header
    }

    /// The end of what has been handed to the kernel.
    pub fn written(&self) -> Position {
        self.written
    }

    /// The end of the open batch.
    pub fn end(&self) -> Position {
        self.written + self.batch.len() as u64
    }

    pub fn allocated_end(&self) -> Position {
        self.allocated_end
    }

    /// Takes the size that the file really got. News of an earlier segment is ignored.
    pub fn note_allocated(&mut self, end: Position) {
        if end > self.header.base {
            self.allocated_end = self.allocated_end.min(end);
        }
    }

    /// Whether this many more bytes would leave the segment short of full.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        let slack = MAX_SLACK.min((self.allocated_end - self.header.base) / 16);
        self.end() + bytes + slack < self.allocated_end
    }

    /// Adds a record to the open batch, and returns its position.
    pub fn append(&mut self, record: &Record) -> Position {
        self.open_batch();
        let position = self.end();
        record.encode(self.header.secret, position, &mut self.batch);
        assert!(
            self.end() + SEAL_LEN <= self.header.base + self.header.span,
            "the limits keep the records of one step within a segment's headroom"
        );
        position
    }

    /// Makes sure that the next write has a batch, even one of no records.
    pub fn open_batch(&mut self) {
        if self.batch.is_empty() {
            self.batch.resize(BATCH_OPENING_LEN, 0);
        }
    }

    /// Closes the open batch and hands it to the kernel. `synced` is how far the log is on the disk.
    pub fn write(&mut self, synced: Position, outputs: &mut dyn Outputs) {
        if self.batch.is_empty() {
            return;
        }
        let opening = self.encode_batch_opening(self.batch.len(), synced);
        self.batch[..BATCH_OPENING_LEN].copy_from_slice(&opening);
        outputs.write_log(LogOperation::Write { position: self.written, parts: &[&self.batch] });
        self.written = self.end();
        self.batch.clear();
        self.batch.shrink_to(MIB as usize);
    }

    /// Writes the open batch and then a batch of one snapshot, whose position it returns.
    pub fn write_snapshot(
        &mut self,
        time: Time,
        snapshot: &[u8],
        synced: Position,
        outputs: &mut dyn Outputs,
    ) -> Position {
        self.write(synced, outputs);
        let position = self.written + BATCH_OPENING_LEN as u64;
        let batch = self.encode_snapshots(time, snapshot, 1, synced);
        outputs.write_log(LogOperation::Write { position: self.written, parts: &batch.parts(snapshot) });
        self.written = batch.end;
        position
    }

    fn encode_snapshots(
        &self,
        time: Time,
        snapshot: &[u8],
        copies: usize,
        synced: Position,
    ) -> SnapshotBatch {
        let record = Record::Snapshot { time, state: snapshot };
        let mut end = self.written + BATCH_OPENING_LEN as u64;
        let mut envelopes = Vec::new();
        for _ in 0..copies {
            let mut front = Vec::new();
            let len = record.encode_front(self.header.secret, end, &mut front);
            let padding = vec![0; len - front.len() - snapshot.len()];
            envelopes.push(Envelope { front, padding });
            end = end + len as u64;
        }
        let opening = self.encode_batch_opening((end - self.written) as usize, synced);
        SnapshotBatch { opening, envelopes, end }
    }

    /// The record that starts a batch of `len` bytes at `written`.
    fn encode_batch_opening(&self, len: usize, synced: Position) -> Vec<u8> {
        let len = u32::try_from(len).expect("the limits keep a batch far below 4 GiB");
        let mut opening = Vec::with_capacity(BATCH_OPENING_LEN);
        let batch = Batch { epoch: self.epoch, len, synced };
        Record::Batch(batch).encode(self.header.secret, self.written, &mut opening);
        opening
    }
}

/// A batch of equal snapshots, without the state itself: a copy of a large one would take long.
struct SnapshotBatch {
    opening: Vec<u8>,
    envelopes: Vec<Envelope>,
    end: Position,
}

/// What comes before and after the body of a record.
struct Envelope {
    front: Vec<u8>,
    padding: Vec<u8>,
}

impl SnapshotBatch {
    fn parts<'a>(&'a self, snapshot: &'a [u8]) -> Vec<&'a [u8]> {
        let mut parts = vec![&self.opening[..]];
        for envelope in &self.envelopes {
            parts.extend([&envelope.front[..], snapshot, &envelope.padding[..]]);
        }
        parts
    }
}
