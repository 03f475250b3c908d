//! A temporary store, and the simplest leader that can write a log into it.

use std::path::PathBuf;

use duemq_host::storage::file_system;
use duemq_model::entry::IndexId;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::record::{Batch, Message, Placement, Record, Seal};
use duemq_model::segment::{FORMAT, SegmentHeader, StoreSecret};
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{KIB, Position, Queue, Time, TopicId};
use duemq_store::{Layout, Log, OpenMode, SegmentName, SegmentSize, SegmentWriter, Space, Store};
use tempfile::TempDir;

pub const QUEUE: Queue = Queue { topic: TopicId(1), id: 0 };
pub const LANE: Lane = Lane(1);
pub const SEGMENT_SIZE: u64 = 64 * KIB;
/// The span that a leader gives a segment of `SEGMENT_SIZE`.
pub const SPAN: u64 = SEGMENT_SIZE + SegmentHeader::HEADROOM;
const SECRET: StoreSecret = StoreSecret(0x5eed);
/// The length of the record that starts a batch.
const BATCH_LEN: usize = 32;

/// A store whose files are removed when it is dropped.
pub struct TestStore {
    pub store: Store,
    _directory: TempDir,
}

impl TestStore {
    pub fn new() -> TestStore {
        // Thousands of recoveries sync thousands of times, so memory is the better disk.
        let directory = tempfile::tempdir_in("/dev/shm").unwrap();
        let layout = Layout::new(directory.path().to_owned(), None);
        let store = Store { layout, secret: SECRET, storage: file_system() };
        store.layout.create_directories(&*store.storage).unwrap();
        TestStore { store, _directory: directory }
    }

    pub fn log(&self, end: Position) -> Log {
        Log::open(&self.store, end).unwrap()
    }

    pub fn segment_path(&self, base: Position) -> PathBuf {
        SegmentName::full(base).path(self.store.layout.log())
    }

    /// The whole file of the full segment at `base`.
    pub fn read_segment(&self, base: Position) -> Vec<u8> {
        let file = self.store.storage.open(&self.segment_path(base), OpenMode::Read).unwrap();
        let mut bytes = vec![0; file.info().unwrap().len as usize];
        file.read_at(&mut bytes, 0).unwrap();
        bytes
    }

    pub fn replace_segment(&self, base: Position, bytes: &[u8]) {
        let file = self.store.storage.open(&self.segment_path(base), OpenMode::Truncate).unwrap();
        file.write_at(bytes, 0).unwrap();
    }
}

/// Encodes batches, applies their records to a state, and writes them.
pub struct TestLeader {
    store: Store,
    space: Space,
    pub writer: SegmentWriter,
    pub state: State,
    synced: Position,
    /// The records of the open batch, after room for the record that starts it.
    batch: Vec<u8>,
}

impl TestLeader {
    /// Starts the first segment of `store`, with `QUEUE` in its snapshot.
    pub fn start(store: &Store, span: u64) -> TestLeader {
        let mut state = State::default();
        state.apply(&Record::Topic(TopicConfig::new(QUEUE.topic, "orders", 1)));
        let mut space = Space::open(store, Some(0)).unwrap();
        let header = SegmentHeader { span, ..store.identity(FORMAT) };
        let writer = create_segment(store, &mut space, header, &mut state, Time(1));
        let synced = writer.written();
        TestLeader { store: store.clone(), space, writer, state, synced, batch: vec![0; BATCH_LEN] }
    }

    /// Adds a record to the open batch, and returns its position.
    pub fn append(&mut self, record: &Record) -> Position {
        let position = self.writer.written() + self.batch.len() as u64;
        record.encode(SECRET, position, &mut self.batch);
        self.state.apply(record);
        position
    }

    pub fn enqueue(&mut self, body: &[u8]) -> Position {
        let offset = self.state.topics.span(QUEUE).end;
        self.append(&message(Placement::Queued { offset }, body))
    }

    pub fn park(&mut self, body: &[u8]) -> (Ticket, Position) {
        let ticket = self.state.next_ticket(LANE);
        (ticket, self.append(&message(Placement::Parked { ticket, due: Time(1) }, body)))
    }

    /// Takes every message out of `QUEUE`, as an expiry does before it compacts.
    pub fn trim(&mut self) {
        let start = self.state.topics.span(QUEUE).end;
        self.append(&Record::Trim { index: IndexId::Queue(QUEUE), start, bytes: None });
    }

    /// Writes the open batch, and returns its end.
    pub fn write(&mut self) -> Position {
        let position = self.writer.written();
        let mut batch = std::mem::replace(&mut self.batch, vec![0; BATCH_LEN]);
        close_batch(&mut batch, position, self.synced);
        self.writer.write(&mut self.space, position, &[&batch]).unwrap();
        self.writer.written()
    }

    pub fn sync(&mut self) {
        self.writer.sync().unwrap();
        self.synced = self.writer.written();
    }

    /// Seals the segment and opens the next at `time`. Returns the base of the new one.
    pub fn roll(&mut self, time: Time) -> Position {
        self.writer.seal(Seal::Rolled).unwrap();
        let header = SegmentHeader { base: self.writer.header().span_end(), ..self.writer.header() };
        self.writer = create_segment(&self.store, &mut self.space, header, &mut self.state, time);
        self.synced = self.writer.written();
        header.base
    }
}

fn create_segment(
    store: &Store,
    space: &mut Space,
    header: SegmentHeader,
    state: &mut State,
    time: Time,
) -> SegmentWriter {
    let start = header.base + SegmentHeader::LEN as u64;
    let snapshot = Record::Snapshot { time, state: &state.snapshot() };
    let mut opening = vec![0; BATCH_LEN];
    for _ in 0..2 {
        snapshot.encode(SECRET, start + opening.len() as u64, &mut opening);
    }
    close_batch(&mut opening, start, start);
    let size = SegmentSize { preferred: SEGMENT_SIZE, min: 0 };
    SegmentWriter::create(store, space, header, size, &[&opening]).unwrap()
}

/// Fills in the record that starts `batch`.
fn close_batch(batch: &mut [u8], position: Position, synced: Position) {
    let mut start = Vec::new();
    Record::Batch(Batch { epoch: 0, len: batch.len() as u32, synced }).encode(SECRET, position, &mut start);
    batch[..BATCH_LEN].copy_from_slice(&start);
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

/// The body of the message at `position`, if the log has one there.
pub fn body_at(log: &Log, position: Position) -> Option<&[u8]> {
    match log.read(position)?.record {
        Record::Message(message) => Some(message.body),
        _ => None,
    }
}
