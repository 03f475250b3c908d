//! Writes the index files of queues and lanes, and remembers which of them are not synced.
//!
//! Schedulers and delivery read these files. Each entry has a checksum, so they notice one that a crash
//! has left out or torn.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::limits;
use duemq_model::units::{Queue, TopicId};
use duemq_store::index::{ENTRIES_PER_FILE, Index};
use duemq_store::{OpenMode, StorageFile, Store, if_found};
use rustc_hash::FxHashMap;

use crate::WorkerError;

/// The unit in which files become dirty, and in which their space is freed.
const PAGE: u64 = 4096;
/// Up to this many dirty files, the configured budget holds however small it is.
const FILES_IN_ANY_BUDGET: u64 = 256;
/// With more dirty files, the limit grows to this many pages for each.
const MIN_PAGES_PER_FILE: u64 = 4;

/// One file of an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct IndexFile {
    index: IndexId,
    /// The offset of the first entry that the file has room for.
    base: u64,
}

impl IndexFile {
    /// The file that the entry at `offset` belongs in.
    pub fn holding(index: IndexId, offset: u64) -> IndexFile {
        IndexFile { index, base: offset - offset % ENTRIES_PER_FILE }
    }

    pub fn path(self, store: &Store) -> PathBuf {
        let (path, _) = Index { store, id: self.index }.locate(self.base);
        path
    }

    pub fn directory(self, store: &Store) -> PathBuf {
        Index { store, id: self.index }.directory()
    }
}

/// Files that need a sync, each with whether it is new. A new file's directory needs a sync too.
pub(super) type DirtyFiles = FxHashMap<IndexFile, bool>;

/// Consecutive entries of one file, gathered for one write.
struct PendingWrite {
    first_offset: u64,
    bytes: Vec<u8>,
}

impl PendingWrite {
    fn starting_at(first_offset: u64) -> PendingWrite {
        PendingWrite { first_offset, bytes: Vec::new() }
    }

    fn end_offset(&self) -> u64 {
        self.first_offset + (self.bytes.len() / Entry::LEN) as u64
    }

    fn write_to(&self, index: &Index) -> Result<(), WorkerError> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        let file = IndexFile::holding(index.id, self.first_offset);
        assert!(self.end_offset() <= file.base + ENTRIES_PER_FILE, "a write to {} spans two files", index.id);
        let (path, file_offset) = index.locate(self.first_offset);
        open_or_create(index, &path)
            .and_then(|file| file.write_at(&self.bytes, file_offset))
            .map_err(|error| WorkerError::WriteIndex(path, error))
    }
}

/// The writing side of all indexes of queues and lanes.
pub(super) struct IndexWriter {
    store: Store,
    pending: FxHashMap<IndexId, PendingWrite>,
    /// The files that were written since the last checkpoint started.
    dirty_files: DirtyFiles,
    /// The entries that were written in that time.
    dirty_entries: u64,
}

impl IndexWriter {
    pub fn new(store: &Store) -> IndexWriter {
        IndexWriter {
            store: store.clone(),
            pending: FxHashMap::default(),
            dirty_files: DirtyFiles::default(),
            dirty_entries: 0,
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Sets the entry at `offset`. Other processes are sure to see it after [`IndexWriter::flush`].
    pub fn put(&mut self, id: IndexId, offset: u64, entry: &Entry) -> Result<(), WorkerError> {
        let index = Index { store: &self.store, id };
        let starts_file = offset.is_multiple_of(ENTRIES_PER_FILE);
        let pending = self.pending.entry(id).or_insert_with(|| PendingWrite::starting_at(offset));
        if starts_file || offset != pending.end_offset() {
            pending.write_to(&index)?;
            *pending = PendingWrite::starting_at(offset);
        }
        if pending.bytes.is_empty() {
            let is_new = self.dirty_files.entry(IndexFile::holding(id, offset)).or_default();
            *is_new |= starts_file;
        }
        self.dirty_entries += 1;
        entry.encode(self.store.secret, id, offset, &mut pending.bytes);
        Ok(())
    }

    /// Writes the gathered entries to their files.
    pub fn flush(&mut self) -> Result<(), WorkerError> {
        for (id, pending) in self.pending.drain() {
            pending.write_to(&Index { store: &self.store, id })?;
        }
        Ok(())
    }

    /// An upper bound of the bytes that are not synced. A file dirties the pages that its entries fill,
    /// and at most one more.
    pub fn dirty_bytes(&self) -> u64 {
        self.dirty_entries * Entry::LEN as u64 + self.dirty_files.len() as u64 * PAGE
    }

    /// The dirty bytes at which writing has to stop. One half of the budget fills while a checkpoint
    /// syncs the other.
    pub fn dirty_limit(&self, budget: u64) -> u64 {
        (budget / 2).max(self.min_dirty_limit())
    }

    /// The limit that the number of dirty files calls for. Under a lower one, each file would be synced
    /// for every few entries.
    pub fn min_dirty_limit(&self) -> u64 {
        let files = self.dirty_files.len() as u64;
        if files > FILES_IN_ANY_BUDGET { files * MIN_PAGES_PER_FILE * PAGE } else { 0 }
    }

    /// Hands the dirty files to a checkpoint.
    pub fn take_dirty_files(&mut self) -> DirtyFiles {
        assert!(self.pending.is_empty(), "a checkpoint would cover entries that are not written");
        self.dirty_entries = 0;
        std::mem::take(&mut self.dirty_files)
    }

    /// Removes the indexes of a deleted topic's queues.
    pub fn remove_topic(&mut self, topic: TopicId) -> Result<(), WorkerError> {
        self.flush()?;
        for id in 0..limits::QUEUES_PER_TOPIC {
            let index = Index { store: &self.store, id: IndexId::Queue(Queue { topic, id }) };
            let removed = self.store.storage.remove_directory(&index.directory());
            if_found(removed).map_err(WorkerError::RemoveTopicIndexes)?;
        }
        Ok(())
    }

    /// Frees the space of the entries before `start`.
    pub fn trim(&mut self, id: IndexId, start: u64) -> Result<(), WorkerError> {
        self.flush()?;
        let index = Index { store: &self.store, id };
        free_entries_before(&index, start).map_err(|error| WorkerError::TrimIndex(id, error))
    }
}

/// A file is opened anew for each write, so that one which somebody has deleted is made again.
fn open_or_create(index: &Index, path: &Path) -> io::Result<Arc<dyn StorageFile>> {
    let storage = &index.store.storage;
    if let Some(file) = if_found(storage.open(path, OpenMode::Create))? {
        return Ok(file);
    }
    storage.create_directory(&index.directory())?;
    storage.open(path, OpenMode::Create)
}

fn free_entries_before(index: &Index, start: u64) -> io::Result<()> {
    let storage = &index.store.storage;
    let directory = index.directory();
    let (first_kept, expired_bytes) = index.locate(start);
    for name in if_found(storage.list(&directory))?.unwrap_or_default() {
        // A file's name is its first offset at a fixed width, so names sort as offsets do.
        let path = directory.join(name);
        if path < first_kept {
            storage.remove_file(&path)?;
        }
    }
    let expired_pages = expired_bytes / PAGE;
    if expired_pages > 0
        && let Some(file) = if_found(storage.open(&first_kept, OpenMode::Write))?
    {
        file.punch_hole(0..expired_pages * PAGE)?;
    }
    Ok(())
}
