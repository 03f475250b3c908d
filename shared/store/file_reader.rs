//! Reads a file of the log without mapping it, so that a page which the disk cannot read kills no process.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use duemq_model::record::{Prefix, Record, Stored};
use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::units::{MIB, Position};

use crate::parity::{PAGE, STRIPE};
use crate::{OpenMode, SegmentName, StorageFile, Store, if_found};

/// What has been read is kept up to this length, as a stripe is often wanted again after its records.
const KEPT_BYTES: u64 = 4 * MIB;

/// Whether reads go through the page cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caching {
    /// The reader sees what the log's other readers see.
    Usual,
    /// The reader sees what the disk holds, and pushes nothing out of memory.
    Bypass,
}

/// A record whose head passed its check.
#[derive(Clone, Copy)]
pub(crate) struct CheckedRecord {
    /// With its padding.
    pub len: u64,
    /// Whether its body is all there, and right.
    pub is_intact: bool,
    pub is_seal: bool,
}

/// A window on one file. Unreadable pages read as zeros, and are noted.
pub(crate) struct FileReader {
    pub name: SegmentName,
    secret: StoreSecret,
    file: Arc<dyn StorageFile>,
    len: u64,
    window_start: u64,
    window: Vec<u8>,
    /// The offsets of the pages that the disk has refused.
    unreadable: BTreeSet<u64>,
}

impl FileReader {
    /// Reads the log file `name` up to the position `end`. `None` if there is no such file.
    pub fn open(
        store: &Store,
        name: SegmentName,
        end: Position,
        caching: Caching,
    ) -> io::Result<Option<FileReader>> {
        FileReader::open_at(store, name, &name.path(store.layout.log()), end, caching)
    }

    /// Like `open`, for a file that does not have its name yet.
    pub fn open_at(
        store: &Store,
        name: SegmentName,
        path: &Path,
        end: Position,
        caching: Caching,
    ) -> io::Result<Option<FileReader>> {
        let opened = match caching {
            Caching::Usual => store.storage.open(path, OpenMode::Read),
            Caching::Bypass => store.storage.open_uncached(path),
        };
        let Some(file) = if_found(opened)? else { return Ok(None) };
        let file_len = file.info()?.len;
        let len = if name.compacted { file_len } else { file_len.min(end - name.base) };
        Ok(Some(FileReader::new(name, store.secret, file, len)))
    }

    fn new(name: SegmentName, secret: StoreSecret, file: Arc<dyn StorageFile>, len: u64) -> FileReader {
        FileReader {
            name,
            secret,
            file,
            len,
            window_start: 0,
            window: Vec::new(),
            unreadable: BTreeSet::new(),
        }
    }

    /// A reader of the same file that has read nothing yet.
    pub fn afresh(&self) -> FileReader {
        FileReader::new(self.name, self.secret, self.file.clone(), self.len)
    }

    /// How many bytes there are to read.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn secret(&self) -> StoreSecret {
        self.secret
    }

    /// The value of `Stripe::compacted_len` for this file.
    pub fn compacted_len(&self) -> u32 {
        if self.name.compacted { self.len as u32 } else { 0 }
    }

    /// The pages within `offsets` that the disk has refused so far.
    pub fn unreadable_pages(&self, offsets: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let pages = self.unreadable.iter().map(|&start| start..(start + PAGE).min(self.len));
        pages.filter(move |page| overlap(page, &offsets))
    }

    /// `len` bytes at `offset`, or as many of them as there are.
    pub fn bytes(&mut self, offset: u64, len: u64) -> &[u8] {
        let end = offset.saturating_add(len).min(self.len);
        if offset >= end {
            return &[];
        }
        if offset < self.window_start || end > self.window_end() {
            self.load(offset..end);
        }
        &self.window[(offset - self.window_start) as usize..(end - self.window_start) as usize]
    }

    /// Drops what has been read. A reader that never looks back thus keeps one stripe, which stays in the
    /// processor's cache.
    pub fn forget_window(&mut self) {
        self.window.clear();
    }

    /// Like `bytes`, with zeros for what lies beyond the end.
    pub fn padded_bytes(&mut self, offset: u64, len: u64) -> Vec<u8> {
        let mut bytes = self.bytes(offset, len).to_vec();
        bytes.resize(len as usize, 0);
        bytes
    }

    /// Whether the file starts with an undamaged header that is its own.
    pub fn has_header(&mut self) -> bool {
        let header = SegmentHeader::decode(self.bytes(0, SegmentHeader::LEN as u64));
        // A format that this build cannot read is no damage, and must not be mended away.
        let is_own = |header: SegmentHeader| header.secret == self.secret && header.base == self.name.base;
        header.map_or(true, |header| header.is_some_and(is_own))
    }

    /// The prefix at `offset`, if it can be that of a record.
    pub fn prefix(&mut self, offset: u64) -> Option<Prefix> {
        Prefix::read(self.bytes(offset, Prefix::LEN))
    }

    /// Whether the record for `position` starts at `offset`. Its body is not read.
    pub fn has_head(&mut self, offset: u64, position: Position) -> bool {
        let secret = self.secret;
        self.prefix(offset)
            .is_some_and(|prefix| prefix.is_of(secret, position, self.bytes(offset, prefix.front_len())))
    }

    /// The record for `position`, if it starts at `offset` and has an undamaged head.
    pub fn record(&mut self, offset: u64, position: Position) -> Option<CheckedRecord> {
        if !self.has_head(offset, position) {
            return None;
        }
        let prefix = self.prefix(offset)?;
        let secret = self.secret;
        let stored = Stored::decode(secret, position, self.bytes(offset, prefix.padded_len()));
        Some(CheckedRecord {
            len: prefix.padded_len(),
            is_intact: stored.as_ref().is_some_and(Stored::body_is_intact),
            is_seal: stored.is_some_and(|stored| matches!(stored.record, Record::Seal(_))),
        })
    }

    fn window_end(&self) -> u64 {
        self.window_start + self.window.len() as u64
    }

    /// Makes the window hold the whole stripes round `offsets`.
    fn load(&mut self, offsets: Range<u64>) {
        let start = offsets.start / STRIPE * STRIPE;
        let end = offsets.end.next_multiple_of(STRIPE).min(self.len);
        if !(self.window_start..=self.window_end()).contains(&start) {
            self.window.clear();
            self.window_start = start;
        } else if start - self.window_start > KEPT_BYTES {
            self.window.drain(..(start - self.window_start) as usize);
            self.window_start = start;
        }
        let from = self.window_end();
        let kept = self.window.len();
        self.window.resize((end - self.window_start) as usize, 0);
        if self.file.read_at(&mut self.window[kept..], from).is_ok() {
            return;
        }
        for (page, offset) in
            self.window[kept..].chunks_mut(PAGE as usize).zip((from..).step_by(PAGE as usize))
        {
            if self.file.read_at(page, offset).is_err() {
                page.fill(0);
                self.unreadable.insert(offset);
            }
        }
    }
}

/// Whether two ranges have anything in common.
pub(crate) fn overlap<T: Ord>(first: &Range<T>, second: &Range<T>) -> bool {
    first.start < second.end && second.start < first.end
}
