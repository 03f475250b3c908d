//! One file of the log.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duemq_model::record::Stored;
use duemq_model::segment::{SegmentHeader, StoreSecret};

use duemq_model::units::Position;
use memmap2::{Advice, Mmap};

use super::thin::Table;
use crate::sys;
use crate::{Store, if_found};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentName {
    pub base: Position,
    /// Whether retention has rewritten it with only the records that are still needed.
    pub thin: bool,
}

impl SegmentName {
    pub fn path(self, directory: &Path) -> PathBuf {
        directory.join(format!("{:020}.{}", self.base.0, if self.thin { "thin" } else { "seg" }))
    }

    /// In order. While a segment exists in both forms, the thin one counts.
    pub fn list(directory: &Path) -> io::Result<Vec<SegmentName>> {
        let mut names = Vec::new();
        for entry in if_found(fs::read_dir(directory))?.into_iter().flatten() {
            names.extend(entry?.file_name().to_str().and_then(SegmentName::parse));
        }
        names.sort_by_key(|name| (name.base, !name.thin));
        names.dedup_by_key(|name| name.base);
        Ok(names)
    }

    fn parse(file_name: &str) -> Option<SegmentName> {
        let (base, form) = file_name.split_once('.').filter(|(base, _)| base.len() == 20)?;
        matches!(form, "seg" | "thin")
            .then_some(SegmentName { base: Position(base.parse().ok()?), thin: form == "thin" })
    }
}

#[derive(Clone)]
pub struct Segment {
    pub name: SegmentName,
    secret: StoreSecret,
    map: Arc<Mmap>,
    inode: u64,
    /// Sealing cuts a file shorter than its map, and reading beyond the cut would kill the process.
    len: usize,
}

impl Segment {
    /// `None` if the file is gone. Shares the map of `known` if that is the same file.
    pub(super) fn open(
        store: &Store,
        name: SegmentName,
        known: Option<&Segment>,
    ) -> io::Result<Option<Segment>> {
        let path = name.path(store.layout.log());
        let Some(file) = if_found(File::open(&path))? else {
            return if path.is_symlink() {
                Err(io::Error::other("a segment is a broken link"))
            } else {
                Ok(None)
            };
        };
        let metadata = file.metadata()?;
        let same =
            |known: &&Segment| known.inode == metadata.ino() && metadata.len() <= known.map.len() as u64;
        let map = match known.filter(same) {
            Some(known) => known.map.clone(),
            None => Arc::new(sys::map::segment(&file)?),
        };
        let len = map.len().min(metadata.len() as usize);
        Ok(Some(Segment { name, secret: store.secret, map, inode: metadata.ino(), len }))
    }

    pub fn first_record(&self) -> Position {
        self.name.base + SegmentHeader::LEN as u64
    }

    pub fn file_len(&self) -> u64 {
        self.len as u64
    }

    /// The position after the last byte of a segment that is not thin.
    pub fn file_end(&self) -> Position {
        self.name.base + self.file_len()
    }

    /// The file's bytes, as far as they are before `end`.
    pub fn contents(&self, end: Position) -> &[u8] {
        &self.map[..if self.name.thin { self.len } else { self.len.min((end - self.name.base) as usize) }]
    }

    pub(super) fn secret(&self) -> StoreSecret {
        self.secret
    }

    pub(super) fn table(&self) -> Table<'_> {
        Table::of(&self.map[..self.len], self.name.base)
    }

    pub(super) fn bytes_from(&self, position: Position, end: Position) -> &[u8] {
        if self.name.thin {
            return self.table().find(position);
        }
        self.contents(end).get((position - self.name.base) as usize..).unwrap_or_default()
    }

    pub(super) fn read(&self, position: Position, end: Position) -> Option<Stored<'_>> {
        Stored::decode(self.secret, position, self.bytes_from(position, end))
    }

    pub(super) fn read_ahead(&self, position: Position, len: usize, end: Position) {
        let bytes = self.bytes_from(position, end);
        if !bytes.is_empty() {
            let offset = bytes.as_ptr() as usize - self.map.as_ptr() as usize;
            // Only a hint: without it the pages are read when they are needed.
            let _ = self.map.advise_range(Advice::WillNeed, offset, len.min(bytes.len()));
        }
    }
}
