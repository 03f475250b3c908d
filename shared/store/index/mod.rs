//! The files that lead from an offset in a queue or lane to a record in the log.
//!
//! The dispatcher writes them. Each entry has its own checksum, so a reader notices one that is
//! missing or damaged, and has it rebuilt from the log.

mod checkpoint;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub use checkpoint::Checkpoint;

use duemq_model::entry::{Entry, IndexId};

use crate::sys::page_cache;
use crate::{Store, if_found};

pub const ENTRIES_PER_FILE: u64 = 1 << 18;

/// Whether a read may wait for the disk. If not, it fails with `WouldBlock` instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMode {
    Wait,
    CachedOnly,
}

#[derive(Clone, Copy)]
pub struct Index<'a> {
    pub store: &'a Store,
    pub id: IndexId,
}

impl Index<'_> {
    pub fn directory(&self) -> PathBuf {
        self.store.layout.indexes().join(self.id.to_string())
    }

    /// The file that holds the entry at `offset`, and where in that file.
    pub fn locate(&self, offset: u64) -> (PathBuf, u64) {
        let within = offset % ENTRIES_PER_FILE;
        (self.directory().join(format!("{:020}", offset - within)), within * Entry::LEN as u64)
    }

    /// The entries at `offsets`, as far as they are whole and in one file.
    /// If none comes back, the first needs rebuilding.
    pub fn read(&self, offsets: Range<u64>, patience: ReadMode) -> io::Result<Vec<Entry>> {
        Ok(self.read_slots(offsets, patience)?.into_iter().map_while(|slot| slot).collect())
    }

    /// One slot for each of `offsets` up to the end of the first one's file, empty where the entry is not whole.
    pub fn read_slots(&self, offsets: Range<u64>, patience: ReadMode) -> io::Result<Vec<Option<Entry>>> {
        let end = offsets.end.min((offsets.start / ENTRIES_PER_FILE + 1) * ENTRIES_PER_FILE);
        let mut bytes = vec![0; end.saturating_sub(offsets.start) as usize * Entry::LEN];
        let (path, at) = self.locate(offsets.start);
        if let Some(file) = if_found(File::open(path))? {
            match patience {
                ReadMode::Wait => file.read_at(&mut bytes, at)?,
                ReadMode::CachedOnly => match page_cache::read_cached_at(&file, &mut bytes, at)? {
                    read if read < bytes.len() => return Err(io::ErrorKind::WouldBlock.into()),
                    read => read,
                },
            };
        }
        let slots = bytes.as_chunks().0.iter().zip(offsets);
        Ok(slots.map(|(bytes, offset)| Entry::decode(bytes, self.store.secret, self.id, offset)).collect())
    }

    pub fn entry(&self, offset: u64) -> io::Result<Option<Entry>> {
        Ok(self.read(offset..offset + 1, ReadMode::Wait)?.pop())
    }
}
