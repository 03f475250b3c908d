//! The files that lead from an offset in a queue or lane to a record in the log.
//!
//! The dispatcher writes them, and any process reads them. Each entry has its own checksum, so a reader
//! notices one that is missing or damaged, and has it rebuilt from the log.

mod checkpoint;

use std::io;
use std::ops::Range;
use std::path::PathBuf;

pub use checkpoint::Checkpoint;
use duemq_model::entry::{Entry, IndexId};

pub use crate::storage::ReadMode;
use crate::{OpenMode, Store, if_found};

/// An index is cut into files of this many entries, so that expired ones can be removed.
pub const ENTRIES_PER_FILE: u64 = 1 << 18;

/// The index of one queue or lane. Each read opens its file anew.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    pub store: &'a Store,
    pub id: IndexId,
}

impl Index<'_> {
    /// The directory of the index's files.
    pub fn directory(&self) -> PathBuf {
        self.store.layout.indexes().join(self.id.to_string())
    }

    /// The file that holds the entry at `offset`, and where in that file.
    pub fn locate(&self, offset: u64) -> (PathBuf, u64) {
        let within = offset % ENTRIES_PER_FILE;
        let path = self.directory().join(format!("{:020}", offset - within));
        (path, within * Entry::LEN as u64)
    }

    /// The entries at `offsets`, as far as they are whole and in one file.
    /// If none comes back, the first needs rebuilding.
    pub fn read(&self, offsets: Range<u64>, mode: ReadMode) -> io::Result<Vec<Entry>> {
        Ok(self.read_slots(offsets, mode)?.into_iter().map_while(|slot| slot).collect())
    }

    /// One slot for each of `offsets`, up to the end of the first one's file. A slot is empty if its entry
    /// is missing or damaged.
    pub fn read_slots(&self, offsets: Range<u64>, mode: ReadMode) -> io::Result<Vec<Option<Entry>>> {
        let file_end = (offsets.start / ENTRIES_PER_FILE + 1) * ENTRIES_PER_FILE;
        let count = offsets.end.min(file_end).saturating_sub(offsets.start);
        let mut bytes = vec![0; count as usize * Entry::LEN];
        let (path, at) = self.locate(offsets.start);
        if let Some(file) = if_found(self.store.storage.open(&path, OpenMode::Read))? {
            mode.read(&*file, &mut bytes, at)?;
        }
        let slots = bytes.as_chunks().0.iter().zip(offsets);
        Ok(slots.map(|(bytes, offset)| Entry::decode(bytes, self.store.secret, self.id, offset)).collect())
    }

    /// The entry at `offset`, if it is whole. This may wait for the disk.
    pub fn entry(&self, offset: u64) -> io::Result<Option<Entry>> {
        Ok(self.read(offset..offset + 1, ReadMode::Wait)?.pop())
    }
}
