//! A follower's log: the leader's bytes, in files of the same names.
//!
//! The bytes come in chunks, and each is on the disk before the follower acknowledges it. A crash in the
//! middle of a chunk leaves a torn tail or an unfinished file, as a crash of a leader does.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duemq_model::disk::zeros_ahead;
use duemq_model::record::{Record, SEAL_LEN};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::{Position, Time};

use crate::layout::create_durably;
use crate::lost_records::mark_indexes_stale;
use crate::storage::remove_if_present;
use crate::{Log, OpenMode, PacedWriter, SegmentName, SegmentWriter};
use crate::{StorageFile, Store, StoreError, WriteError, parity, read_header, side_file};

/// Where in the follower's log a chunk goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkTarget<'a> {
    /// The chunk is whole batches that follow the last ones, or is empty.
    OpenSegment,
    /// The chunk is the start of the segment at `base`. `seal` ends the open segment, if there is one.
    NewSegment { base: Position, seal: &'a [u8] },
    /// The chunk is the whole file of a segment that has expired. Those come before the first open segment.
    ExpiredSegment(SegmentName),
}

/// Why a follower's log cannot take a chunk. The [`ReplicaLog`] is of no use afterwards: the follower has
/// to recover its log, and open another.
#[derive(Debug, thiserror::Error)]
pub enum ReplicaLogError {
    #[error("no segment is open")]
    NoOpenSegment,
    #[error("the log has no position {0}")]
    NoSuchPosition(Position),
    #[error("{0} has a damaged header")]
    DamagedHeader(PathBuf),
    #[error("the leader's segment at {0} has a damaged header")]
    DamagedChunk(Position),
    #[error("the segment at {0} does not follow")]
    SegmentOutOfOrder(Position),
    #[error("an expired segment cannot follow an open one")]
    ExpiredAfterOpen,
    #[error("the leader's bytes go beyond the segment at {0}")]
    BeyondSegment(Position),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ReplicaLogError {
    /// Whether the process has to end. It does after a failed sync, as a leader's does.
    pub fn is_fatal(&self) -> bool {
        matches!(self, ReplicaLogError::Write(WriteError::Sync(_)))
    }
}

/// What [`ReplicaLog::set_aside`] has kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetAside {
    /// The directory with the copies. It exists only if there were messages.
    pub directory: PathBuf,
    /// How many messages are in the part that is to be cut off.
    pub messages: usize,
}

/// The writing side of a follower's log. Each chunk takes one `begin`, any number of `write` and a `finish`.
pub struct ReplicaLog {
    store: Store,
    /// The last segment. `None` while there are only expired ones.
    writer: Option<SegmentWriter>,
    /// How far the last segment is on the disk.
    synced: Position,
    /// The file that tells recovery about `synced`. It is not synced itself, so after a power cut it
    /// says too little, which is safe.
    copied: Arc<dyn StorageFile>,
    /// At most about this many bytes are written without a sync.
    dirty_budget: u64,
    /// The chunk between `begin` and `finish`.
    incoming: Option<IncomingChunk>,
}

enum IncomingChunk {
    /// Batches, which go straight into the open segment from `start` on.
    Batches { start: Position },
    /// A new file, which gets its `name` only when it is whole.
    File { name: SegmentName, is_expired: bool, out: BufWriter<PacedWriter> },
}

impl ReplicaLog {
    /// Removes whatever log there is, so that the leader's can be copied from its start.
    pub fn from_nothing(store: Store, dirty_budget: u64) -> Result<ReplicaLog, ReplicaLogError> {
        remove_log(&store).map_err(StoreError::io("empty", store.layout.log()))?;
        ReplicaLog::new(store, Position::default(), dirty_budget)
    }

    /// Cuts a recovered log at `end`, the end of a batch in a full segment, to go on from there.
    pub fn cut_at(store: Store, end: Position, dirty_budget: u64) -> Result<ReplicaLog, ReplicaLogError> {
        // `copied` comes first: it must never vouch for bytes that are written anew after the cut.
        let mut replica_log = ReplicaLog::new(store, end, dirty_budget)?;
        let store = &replica_log.store;
        let directory = store.layout.log();
        let lock = store.storage.mending_lock().lock();
        parity::cut_at(store, end).map_err(StoreError::io("cut", directory))?;
        let last = remove_segments_from(store, end).map_err(StoreError::io("cut", directory))?;
        let last = last.filter(|name| !name.compacted).ok_or(ReplicaLogError::NoSuchPosition(end))?;
        let path = last.path(directory);
        let Some(header) = read_header(&*store.storage, &path)? else {
            return Err(ReplicaLogError::DamagedHeader(path));
        };
        let cut = || {
            let file = store.storage.open(&path, OpenMode::Write)?;
            file.set_len(end - header.base)?;
            SegmentWriter::resume(file, header, end)
        };
        let writer = cut().map_err(StoreError::io("write", &path))?;
        drop(lock);
        replica_log.writer = Some(writer);
        Ok(replica_log)
    }

    fn new(store: Store, synced: Position, dirty_budget: u64) -> Result<ReplicaLog, ReplicaLogError> {
        let path = store.layout.copied();
        let copied = side_file::replace(&*store.storage, &path, &synced.0.to_le_bytes())
            .and_then(|()| store.storage.sync_directory(store.layout.log()))
            .and_then(|()| store.storage.open(&path, OpenMode::Write))
            .map_err(StoreError::io("write", &path))?;
        Ok(ReplicaLog { store, writer: None, synced, copied, dirty_budget, incoming: None })
    }

    /// Prepares a cut at `from` of what may have been committed: has the indexes rebuilt, and copies the
    /// segments from there on if they hold messages.
    pub fn set_aside(log: &Log, from: Position, now: Time) -> Result<SetAside, ReplicaLogError> {
        let store = log.store();
        let directory = store.layout.cut_off().join(now.millis().to_string());
        let records = log.scan(from).records();
        let messages = records.filter(|stored| matches!(stored.record, Record::Message(_))).count();
        let progress = store.layout.progress();
        remove_if_present(&*store.storage, &progress).map_err(StoreError::io("remove", &progress))?;
        mark_indexes_stale(store).map_err(StoreError::io("write", &store.layout.stale_indexes()))?;
        if messages > 0 {
            copy_segments(log, from, &directory.join("commitlog"))
                .map_err(StoreError::io("write", &directory))?;
        }
        Ok(SetAside { directory, messages })
    }

    /// The store that the log belongs to.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Stores a chunk that is in memory as a whole. Returns what `finish` does.
    pub fn store_chunk(&mut self, target: ChunkTarget, bytes: &[u8]) -> Result<Position, ReplicaLogError> {
        self.begin(target)?;
        self.write(bytes)?;
        self.finish()
    }

    /// Starts a chunk.
    pub fn begin(&mut self, target: ChunkTarget) -> Result<(), ReplicaLogError> {
        assert!(self.incoming.is_none(), "the chunk before is not finished");
        let incoming = match target {
            ChunkTarget::OpenSegment => IncomingChunk::Batches { start: self.open_segment()?.written() },
            ChunkTarget::NewSegment { base, seal } => {
                self.seal_open_segment(seal, base)?;
                self.begin_file(SegmentName::full(base), false)?
            }
            ChunkTarget::ExpiredSegment(_) if self.writer.is_some() => {
                return Err(ReplicaLogError::ExpiredAfterOpen);
            }
            ChunkTarget::ExpiredSegment(name) => self.begin_file(name, true)?,
        };
        self.incoming = Some(incoming);
        Ok(())
    }

    /// Takes the next piece of the chunk.
    pub fn write(&mut self, piece: &[u8]) -> Result<(), ReplicaLogError> {
        match self.incoming.as_mut().expect("a chunk has begun") {
            IncomingChunk::Batches { .. } => self.append(piece),
            IncomingChunk::File { out, .. } => {
                let path = self.store.layout.unfinished_segment();
                Ok(out.write_all(piece).map_err(StoreError::io("write", &path))?)
            }
        }
    }

    /// Returns when the chunk is on the disk. Gives the end of the last batch, or the base of the last
    /// segment while there are only expired ones.
    pub fn finish(&mut self) -> Result<Position, ReplicaLogError> {
        match self.incoming.take().expect("a chunk has begun") {
            IncomingChunk::Batches { start } => self.finish_batches(start),
            IncomingChunk::File { name, is_expired, out } => self.finish_file(name, is_expired, out),
        }
    }

    fn open_segment(&mut self) -> Result<&mut SegmentWriter, ReplicaLogError> {
        self.writer.as_mut().ok_or(ReplicaLogError::NoOpenSegment)
    }

    fn append(&mut self, piece: &[u8]) -> Result<(), ReplicaLogError> {
        if self.open_segment()?.written() - self.synced >= self.dirty_budget {
            self.sync()?;
        }
        let writer = self.open_segment()?;
        if !writer.fits(piece.len() as u64) {
            return Err(ReplicaLogError::BeyondSegment(writer.header().base));
        }
        Ok(writer.append(&[piece], |file, range| file.allocate(range))?)
    }

    fn sync(&mut self) -> Result<(), ReplicaLogError> {
        let writer = self.open_segment()?;
        writer.sync()?;
        self.synced = writer.written();
        Ok(())
    }

    fn finish_batches(&mut self, start: Position) -> Result<Position, ReplicaLogError> {
        let dirty_budget = self.dirty_budget;
        let writer = self.open_segment()?;
        let len = writer.written() - start;
        if len == 0 {
            return Ok(start);
        }
        if let Some(zeros) = zeros_ahead(len, dirty_budget) {
            writer.fill_ahead(zeros)?;
        }
        self.sync()?;
        self.note_synced()
    }

    /// Ends the open segment, if there is one, because the next starts at `next_base`.
    fn seal_open_segment(&mut self, seal: &[u8], next_base: Position) -> Result<(), ReplicaLogError> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        if seal.len() as u64 != SEAL_LEN || next_base < writer.header().span_end() {
            return Err(ReplicaLogError::SegmentOutOfOrder(next_base));
        }
        assert_eq!(writer.written(), self.synced, "every finished chunk is synced");
        Ok(writer.seal_with(seal)?)
    }

    fn begin_file(&self, name: SegmentName, is_expired: bool) -> Result<IncomingChunk, StoreError> {
        let path = self.store.layout.unfinished_segment();
        let out = PacedWriter::create(&*self.store.storage, &path, self.dirty_budget)
            .map_err(StoreError::io("write", &path))?;
        Ok(IncomingChunk::File { name, is_expired, out })
    }

    /// A file gets its name only once it is known to be this store's, in a format that this duemq reads.
    fn finish_file(
        &mut self,
        name: SegmentName,
        is_expired: bool,
        mut out: BufWriter<PacedWriter>,
    ) -> Result<Position, ReplicaLogError> {
        let unfinished = self.store.layout.unfinished_segment();
        out.flush().map_err(StoreError::io("write", &unfinished))?;
        let header = read_header(&*self.store.storage, &unfinished)?
            .filter(|header| header.base == name.base && header.secret == self.store.secret)
            .ok_or(ReplicaLogError::DamagedChunk(name.base))?;
        if is_expired {
            self.publish(name)?;
            return Ok(name.base);
        }

        let end = name.base + out.get_ref().written_len();
        if end + SEAL_LEN > header.span_end() {
            return Err(ReplicaLogError::BeyondSegment(name.base));
        }
        let writer = (self.store.storage.open(&unfinished, OpenMode::Write))
            .and_then(|file| SegmentWriter::resume(file, header, end))
            .map_err(StoreError::io("write", &name.path(self.store.layout.log())))?;
        self.publish(name)?;
        self.raise_format(header)?;
        self.writer = Some(writer);
        self.synced = end;
        self.note_synced()
    }

    /// Gives the unfinished segment its name, durably.
    fn publish(&self, name: SegmentName) -> Result<(), StoreError> {
        let Store { layout, storage, .. } = &self.store;
        let path = name.path(layout.log());
        storage
            .rename(&layout.unfinished_segment(), &path)
            .and_then(|()| storage.sync_directory(layout.log()))
            .map_err(StoreError::io("write", &path))
    }

    /// Writes the identity file if there is none yet, or if `header` has a later format.
    fn raise_format(&self, header: SegmentHeader) -> Result<(), StoreError> {
        let identity = self.store.read_identity()?;
        if identity.is_none_or(|identity| identity.format < header.format) {
            self.store.write_identity(header.format)?;
        }
        Ok(())
    }

    /// Tells a later recovery how far the log is on the disk, and returns that position.
    fn note_synced(&self) -> Result<Position, ReplicaLogError> {
        self.copied.write_at(&self.synced.0.to_le_bytes(), 0).map_err(WriteError::Write)?;
        Ok(self.synced)
    }
}

/// Removes every segment, and the files that speak of them.
fn remove_log(store: &Store) -> io::Result<()> {
    let Store { layout, storage, .. } = store;
    let _lock = storage.compaction_lock().lock();
    let _mending_lock = storage.mending_lock().lock();
    mark_indexes_stale(store)?;
    parity::cut_at(store, Position::default())?;
    // The identity goes first, because a store with an identity and no log is refused.
    remove_if_present(&**storage, &layout.identity())?;
    remove_if_present(&**storage, &layout.snapshot_hint())?;
    remove_if_present(&**storage, &layout.progress())?;
    storage.sync_directory(layout.root())?;
    // A segment that exists in both forms is listed in its other form once the first is gone.
    while let Some(name) = SegmentName::list(&**storage, layout.log())?.pop() {
        storage.remove_file(&name.path(layout.log()))?;
    }
    Ok(())
}

/// Removes the segments that start at or after `end`, and a hint that points there. Returns the last
/// segment that is left.
fn remove_segments_from(store: &Store, end: Position) -> io::Result<Option<SegmentName>> {
    let Store { layout, storage, .. } = store;
    let hint: Option<Position> = side_file::read(&**storage, &layout.snapshot_hint());
    if hint.is_some_and(|hint| hint >= end) {
        storage.remove_file(&layout.snapshot_hint())?;
        storage.sync_directory(layout.root())?;
    }
    let mut names = SegmentName::list(&**storage, layout.log())?;
    // Newest first and one at a time, so that a crash leaves a log without holes.
    while let Some(name) = names.pop_if(|name| name.base >= end) {
        storage.remove_file(&name.path(layout.log()))?;
        storage.sync_directory(layout.log())?;
    }
    Ok(names.pop())
}

/// Copies the segments that reach beyond `from` into the new `directory`, durably.
fn copy_segments(log: &Log, from: Position, directory: &Path) -> io::Result<()> {
    let storage = &*log.store().storage;
    if storage.exists(directory) {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    create_durably(storage, directory)?;
    for segment in log.segments().iter().filter(|segment| segment.file_end() > from) {
        let file = storage.open(&segment.name.path(directory), OpenMode::Truncate)?;
        file.write_at(segment.contents(log.end()), 0)?;
        file.sync_all()?;
    }
    storage.sync_directory(directory)
}
