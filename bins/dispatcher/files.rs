//! Writes index entries, gathered into one write for each file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duemq_host::storage::FileSystem;
use duemq_model::entry::{Entry, IndexId};
use duemq_model::limits;
use duemq_model::units::{Queue, TopicId};
use duemq_store::Storage;
use duemq_store::index::{ENTRIES_PER_FILE, Index};
use duemq_store::{Store, if_found};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;

/// Consecutive entries of one file.
struct Stretch {
    first: u64,
    bytes: Vec<u8>,
}

pub struct IndexFiles<'a> {
    store: &'a Store,
    unwritten: FxHashMap<IndexId, Stretch>,
    /// The files written since `take_dirty`, by index and number, and whether each is new.
    dirty: FxHashMap<(IndexId, u64), bool>,
    dirty_entries: u64,
}

impl<'a> IndexFiles<'a> {
    pub fn new(store: &'a Store) -> IndexFiles<'a> {
        IndexFiles { store, unwritten: FxHashMap::default(), dirty: FxHashMap::default(), dirty_entries: 0 }
    }

    pub fn put(&mut self, id: IndexId, offset: u64, entry: &Entry) -> Result<()> {
        let index = Index { store: self.store, id };
        let stretch =
            self.unwritten.entry(id).or_insert_with(|| Stretch { first: offset, bytes: Vec::new() });
        let follows = offset == stretch.first + (stretch.bytes.len() / Entry::LEN) as u64;
        if !follows || offset.is_multiple_of(ENTRIES_PER_FILE) {
            write(&index, stretch)?;
            *stretch = Stretch { first: offset, bytes: Vec::new() };
        }
        if stretch.bytes.is_empty() {
            *self.dirty.entry((id, offset / ENTRIES_PER_FILE)).or_default() |=
                offset.is_multiple_of(ENTRIES_PER_FILE);
        }
        self.dirty_entries += 1;
        entry.encode(index.store.secret, index.id, offset, &mut stretch.bytes);
        Ok(())
    }

    /// Makes the entries visible to other processes.
    pub fn flush(&mut self) -> Result<()> {
        self.unwritten.drain().try_for_each(|(id, stretch)| write(&Index { store: self.store, id }, &stretch))
    }

    /// A file dirties the pages that its entries fill, and at most one more.
    pub fn dirty_bytes(&self) -> u64 {
        self.dirty_entries * Entry::LEN as u64 + self.dirty.len() as u64 * PAGE
    }

    /// The least that has to be allowed. Under it, a file would be synced for every few entries.
    pub fn least_share(&self) -> u64 {
        const FILES_IN_ANY_BUDGET: u64 = 256;
        let files = self.dirty.len() as u64;
        if files > FILES_IN_ANY_BUDGET { 4 * files * PAGE } else { 0 }
    }

    /// The files to sync, and the directories of those that are new.
    pub fn take_dirty(&mut self) -> Vec<PathBuf> {
        self.dirty_entries = 0;
        let paths = |((id, number), is_new): ((IndexId, u64), bool)| {
            let index = Index { store: self.store, id };
            [index.locate(number * ENTRIES_PER_FILE).0].into_iter().chain(is_new.then(|| index.directory()))
        };
        self.dirty.drain().flat_map(paths).collect()
    }

    pub fn remove(&mut self, topic: TopicId) -> Result<()> {
        self.flush()?;
        for id in 0..limits::QUEUES_PER_TOPIC {
            if_found(fs::remove_dir_all(
                Index { store: self.store, id: IndexId::Queue(Queue { topic, id }) }.directory(),
            ))?;
        }
        Ok(())
    }

    /// Frees the space of the entries before `start`.
    pub fn trim(&mut self, id: IndexId, start: u64) -> Result<()> {
        self.flush()?;
        let index = Index { store: self.store, id };
        let (first_kept, expired_bytes) = index.locate(start);
        for file in if_found(fs::read_dir(index.directory()))?.into_iter().flatten() {
            let path = file?.path();
            if path < first_kept {
                fs::remove_file(path)?;
            }
        }
        if let Some(file) =
            if_found(File::options().write(true).open(first_kept))?.filter(|_| expired_bytes >= PAGE)
        {
            let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            match fallocate(&file, punch, 0, (expired_bytes / PAGE * PAGE) as i64) {
                // The space comes back when the whole file has expired.
                Err(Errno::EOPNOTSUPP) => {}
                punched => punched?,
            }
        }
        Ok(())
    }
}

fn write(index: &Index, stretch: &Stretch) -> Result<()> {
    if stretch.bytes.is_empty() {
        return Ok(());
    }
    let (path, at) = index.locate(stretch.first);
    open_or_create(&path, index)
        .and_then(|file| file.write_all_at(&stretch.bytes, at))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Opened for each write, so that a file that somebody has deleted is made again.
fn open_or_create(path: &Path, index: &Index) -> io::Result<File> {
    let open = || File::options().write(true).create(true).truncate(false).mode(0o600).open(path);
    match if_found(open())? {
        Some(file) => Ok(file),
        None => FileSystem.create_directory(&index.directory()).and_then(|()| open()),
    }
}
