//! Appending to the log's last segment.
//!
//! A segment gets its name only when its opening is on the disk, and is sealed before the next one is
//! made. So a crash can tear nothing but the end of the last segment, which recovery cuts off.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use duemq_model::record::{Record, SEAL_LEN, Seal};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::{MIB, Position};

use crate::{OpenMode, SegmentName, SegmentSize, Space, StorageFile, Store, StoreError};

/// A segment that outgrows its allocation gets more in steps of this size.
const GROWTH_STEP: u64 = MIB;
const PAGE: u64 = 4096;
/// Zeros are written in pieces of this size. Larger writes make larger pages in the cache, which take
/// longer to write back in part.
static ZEROS: [u8; 64 << 10] = [0; _];

/// A failure to change the log. Nobody knows what the disk holds afterwards, and only recovery can find
/// out, so the caller must not go on with this log.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot start a segment in {directory}: {cause}")]
    Start { directory: PathBuf, cause: io::Error },
    #[error("cannot write to the log: {0}")]
    Write(io::Error),
    #[error("cannot sync the log: {0}")]
    Sync(io::Error),
    #[error(transparent)]
    Identity(#[from] StoreError),
}

/// The file of the segment that is being written, for a thread that syncs it.
#[derive(Clone)]
pub struct SegmentFile(Arc<dyn StorageFile>);

impl SegmentFile {
    /// Makes all that was written before this call durable. Linux reports a failed write-back to one
    /// sync only, so no two syncs of a segment may run at once.
    pub fn sync(&self) -> Result<(), WriteError> {
        self.0.sync().map_err(WriteError::Sync)
    }
}

/// Appends bytes to one segment. The caller encodes them, and keeps track of what is synced.
pub struct SegmentWriter {
    file: Arc<dyn StorageFile>,
    header: SegmentHeader,
    /// Where the next bytes go.
    written: Position,
    /// Zeros have been written up to here.
    filled: Position,
    /// The end of the file. There is always room for a seal between `written` and here.
    allocated_end: Position,
    is_sealed: bool,
}

impl SegmentWriter {
    /// Makes a segment that holds `header` and then the parts of `opening`, and returns when it is on the
    /// disk under its name. The file gets less than its preferred size on a disk that is nearly full.
    ///
    /// The store's identity file is written too, if it is missing, damaged or of an older format.
    pub fn create(
        store: &Store,
        space: &mut Space,
        header: SegmentHeader,
        size: SegmentSize,
        opening: &[&[u8]],
    ) -> Result<SegmentWriter, WriteError> {
        assert_eq!(header.secret, store.secret, "a segment belongs to its store");
        let identity = store.read_identity()?;
        // A later format comes first, because the identity is what makes an older duemq refuse the store.
        if identity.is_some_and(|identity| identity.format < header.format) {
            store.write_identity(header.format)?;
        }
        let writer = SegmentWriter::create_file(store, space, header, size, opening)
            .map_err(|cause| WriteError::Start { directory: store.layout.log().to_owned(), cause })?;
        // A new identity comes last, because a store with an identity and no log is refused.
        if identity.is_none() {
            if header.base > Position::default() {
                log::warn!(
                    "{} is missing or damaged, and is written again",
                    store.layout.identity().display()
                );
            }
            store.write_identity(header.format)?;
        }
        Ok(writer)
    }

    fn create_file(
        store: &Store,
        space: &mut Space,
        header: SegmentHeader,
        size: SegmentSize,
        opening: &[&[u8]],
    ) -> io::Result<SegmentWriter> {
        let Store { layout, storage, .. } = store;
        let len = SegmentHeader::LEN as u64 + total_len(opening);
        let size = SegmentSize { min: size.min.max(len + SEAL_LEN), ..size };
        let file = storage.open(&layout.unfinished_segment(), OpenMode::Truncate)?;
        let allocated = space.allocate_segment(&*file, size)?;
        assert!(allocated <= header.span, "a segment of {allocated} bytes is larger than its span");

        file.write_at(&header.encode(), 0)?;
        write_parts(&*file, opening, SegmentHeader::LEN as u64)?;
        file.sync()?;
        storage.rename(&layout.unfinished_segment(), &SegmentName::full(header.base).path(layout.log()))?;
        storage.sync_directory(layout.log())?;
        Ok(SegmentWriter::new(file, header, len, allocated))
    }

    /// Goes on with a follower's `file`, which holds the segment up to `end` and nothing more. Allocates
    /// the size that the leader meant the segment to have, and syncs the file.
    pub(crate) fn resume(
        file: Arc<dyn StorageFile>,
        header: SegmentHeader,
        end: Position,
    ) -> io::Result<SegmentWriter> {
        let len = end - header.base;
        let allocated = header.intended_size().max(len + SEAL_LEN);
        file.allocate(0..allocated)?;
        file.sync_all()?;
        Ok(SegmentWriter::new(file, header, len, allocated))
    }

    fn new(file: Arc<dyn StorageFile>, header: SegmentHeader, len: u64, allocated: u64) -> SegmentWriter {
        let written = header.base + len;
        let allocated_end = header.base + allocated;
        SegmentWriter { file, header, written, filled: written, allocated_end, is_sealed: false }
    }

    /// The header that the segment was made with.
    pub fn header(&self) -> SegmentHeader {
        self.header
    }

    /// Where the next bytes go. After sealing, the position of the seal.
    pub fn written(&self) -> Position {
        self.written
    }

    /// The position up to which the file has its disk space. A write beyond it moves it.
    pub fn allocated_end(&self) -> Position {
        self.allocated_end
    }

    /// The segment's file, to be synced on another thread.
    pub fn file(&self) -> SegmentFile {
        SegmentFile(self.file.clone())
    }

    /// Whether the segment's span has room for `len` more bytes and a seal.
    pub fn fits(&self, len: u64) -> bool {
        self.written + len + SEAL_LEN <= self.header.span_end()
    }

    /// Writes `parts` one after the other at `position`, which must be where the last write ended.
    /// If the file has to grow for them and the disk is full, it grows into the reserve.
    pub fn write(
        &mut self,
        space: &mut Space,
        position: Position,
        parts: &[&[u8]],
    ) -> Result<(), WriteError> {
        assert_eq!(position, self.written, "the log has neither holes nor rewrites within a segment");
        self.append(parts, |file, range| space.extend_segment(file, range))
    }

    /// Writes `parts`, which must fit the span. `extend` allocates a range at the end of the file.
    pub(crate) fn append(
        &mut self,
        parts: &[&[u8]],
        extend: impl FnOnce(&dyn StorageFile, Range<u64>) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let len = total_len(parts);
        assert!(!self.is_sealed, "a sealed segment takes no more records");
        assert!(self.fits(len), "{len} bytes at position {} go beyond the segment's span", self.written);

        let base = self.header.base;
        let lacking = (self.written + len + SEAL_LEN) - self.allocated_end;
        if lacking > 0 {
            let new_end =
                (self.allocated_end + lacking.next_multiple_of(GROWTH_STEP)).min(self.header.span_end());
            extend(&*self.file, self.allocated_end - base..new_end - base).map_err(WriteError::Write)?;
            self.allocated_end = new_end;
        }
        write_parts(&*self.file, parts, self.written - base).map_err(WriteError::Write)?;
        self.written = self.written + len;
        Ok(())
    }

    /// Keeps up to `bytes` of zeros ahead of the records. A sync of blocks that were written before
    /// changes none of the file system's own data, and takes half the time.
    pub fn fill_ahead(&mut self, bytes: u64) -> Result<(), WriteError> {
        assert!(!self.is_sealed, "a sealed segment ends with its seal");
        if self.filled - self.written > bytes / 8 {
            return Ok(());
        }
        let base = self.header.base;
        let piece = ZEROS.len() as u64;
        let end = ((self.written + bytes - base) / PAGE * PAGE).min(self.allocated_end - base);
        let mut offset = self.filled.max(self.written) - base;
        while offset < end {
            let len = (piece - offset % piece).min(end - offset);
            self.file.write_at(&ZEROS[..len as usize], offset).map_err(WriteError::Write)?;
            offset += len;
        }
        self.filled = base + offset;
        Ok(())
    }

    /// Makes all that is written durable. No sync through [`SegmentWriter::file`] may be running.
    pub fn sync(&self) -> Result<(), WriteError> {
        self.file.sync().map_err(WriteError::Sync)
    }

    /// Syncs the segment and ends it with `seal`. No sync through [`SegmentWriter::file`] may be running.
    pub fn seal(&mut self, seal: Seal) -> Result<(), WriteError> {
        // A seal vouches for all before it, so it must not reach the disk first.
        self.sync()?;
        let mut bytes = Vec::new();
        Record::Seal(seal).encode(self.header.secret, self.written, &mut bytes);
        self.seal_with(&bytes)
    }

    /// Ends a segment that is synced with a seal in its stored form.
    pub(crate) fn seal_with(&mut self, seal: &[u8]) -> Result<(), WriteError> {
        assert!(!self.is_sealed, "a segment has one seal");
        self.is_sealed = true;
        write_seal(&*self.file, seal, self.written - self.header.base).map_err(WriteError::Write)?;
        self.sync()
    }
}

/// Writes a `seal` in its stored form at `offset`, and cuts the file after it.
pub(crate) fn write_seal(file: &dyn StorageFile, seal: &[u8], offset: u64) -> io::Result<()> {
    assert_eq!(seal.len() as u64, SEAL_LEN);
    file.write_at(seal, offset)?;
    file.set_len(offset + SEAL_LEN)
}

fn write_parts(file: &dyn StorageFile, parts: &[&[u8]], mut offset: u64) -> io::Result<()> {
    for part in parts.iter().filter(|part| !part.is_empty()) {
        file.write_at(part, offset)?;
        offset += part.len() as u64;
    }
    Ok(())
}

fn total_len(parts: &[&[u8]]) -> u64 {
    parts.iter().map(|part| part.len() as u64).sum()
}
