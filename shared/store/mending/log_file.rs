//! A file that the log has or should have, and its place among the others.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use crate::file_reader::{Caching, FileReader};
use crate::{SegmentName, Store, parity};

/// One file, as a check or a mend sees it.
#[derive(Clone)]
pub(crate) struct LogFile<'a> {
    pub store: &'a Store,
    pub name: SegmentName,
    pub path: PathBuf,
    /// The base of the file that follows. Such a file proves that this one was sealed.
    pub next_base: Option<Position>,
    /// Nothing from here on is looked at.
    pub end: Position,
    /// Only its parity file is left.
    pub is_missing: bool,
    pub caching: Caching,
}

impl<'a> LogFile<'a> {
    /// The files that start before `end`, in order.
    pub fn list(store: &'a Store, end: Position) -> io::Result<Vec<LogFile<'a>>> {
        let directory = store.layout.log();
        // A file and its parity are removed under this lock, so none seems missing that
        // was removed on purpose.
        let _lock = store.storage.mending_lock().lock();
        let present = SegmentName::list(&*store.storage, directory)?;
        let mut names = parity::list(&*store.storage, directory)?;
        names.retain(|name| present.binary_search_by_key(&name.base, |present| present.base).is_err());
        names.extend(&present);
        names.retain(|name| name.base < end);
        names.sort();
        names.dedup_by_key(|name| name.base);

        let files = names.iter().enumerate().map(|(number, &name)| LogFile {
            store,
            name,
            path: name.path(directory),
            next_base: names.get(number + 1).map(|next| next.base),
            end,
            is_missing: present.binary_search(&name).is_err(),
            caching: Caching::Usual,
        });
        Ok(files.collect())
    }

    /// The positions that can be in this file.
    pub fn positions(&self) -> Range<Position> {
        let limit = self.name.base + SegmentHeader::MAX_SPAN;
        self.name.base..self.next_base.map_or(limit, |next| next.min(limit))
    }

    /// The positions that are lost if the whole file is.
    pub fn lost_positions(&self) -> io::Result<Range<Position>> {
        let base = self.name.base;
        Ok(if self.name.compacted { self.positions() } else { base..base + self.covered_len()? })
    }

    /// Fails with `NotFound` if the file has gone since it was listed.
    pub fn reader(&self) -> io::Result<FileReader> {
        let reader = FileReader::open_at(self.store, self.name, &self.path, self.end, self.caching)?;
        Ok(reader.ok_or(io::ErrorKind::NotFound)?)
    }

    /// How many bytes before the end have parity.
    pub fn covered_len(&self) -> io::Result<u64> {
        let covered = parity::covered_len(self.store, self.name)?;
        Ok(if self.name.compacted { covered } else { covered.min(self.end - self.name.base) })
    }
}
