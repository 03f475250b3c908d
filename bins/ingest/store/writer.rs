//! Appends batches to one segment.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use duemq_model::record::{Batch, Record, SEAL_LEN, Seal};
use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::units::{MIB, Position, Time};
use duemq_store::log::SegmentName;
use duemq_store::{Layout, sync_directory};

const BATCH_LEN: usize = 32;

/// Larger writes make larger pages in the cache, which take longer to write back in part.
static ZEROS: [u8; 64 << 10] = [0; _];

pub struct Writer {
    pub file: Arc<File>,
    pub header: SegmentHeader,
    epoch: u32,
    /// The open batch, which goes at `written`.
    batch: Vec<u8>,
    written: Position,
    /// Zeros have been written up to here.
    filled: Position,
    /// Everything before this position is on the disk.
    pub synced: Position,
}

impl Writer {
    /// Where a segment is prepared. It gets its name only when its opening snapshot is on the disk.
    pub fn unfinished(layout: &Layout) -> PathBuf {
        layout.log().join("segment.new")
    }

    pub fn open_unfinished(layout: &Layout) -> io::Result<File> {
        File::options().write(true).create(true).truncate(true).mode(0o600).open(Writer::unfinished(layout))
    }

    /// `file` is the unfinished segment, with its space allocated.
    pub fn create(
        layout: &Layout,
        file: File,
        header: SegmentHeader,
        epoch: u32,
        time: Time,
        state: &[u8],
    ) -> io::Result<Writer> {
        file.write_all_at(&header.encode(), 0)?;
        let mut writer =
            Writer { epoch, ..Writer::resume(file, header, header.base + SegmentHeader::LEN as u64) };
        // Twice, so that one flipped bit cannot cost the state.
        writer.write_snapshots(time, state, 2)?.expect("a segment is sized for its snapshots");
        writer.sync()?;
        fs::rename(
            Writer::unfinished(layout),
            SegmentName { base: header.base, thin: false }.path(layout.log()),
        )?;
        sync_directory(layout.log())?;
        Ok(writer)
    }

    /// All before `end` is on the disk.
    pub fn resume(file: File, header: SegmentHeader, end: Position) -> Writer {
        Writer {
            file: Arc::new(file),
            header,
            epoch: 0,
            batch: Vec::new(),
            written: end,
            filled: end,
            synced: end,
        }
    }

    /// For batches that a leader has written.
    pub fn copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.written + bytes.len() as u64 + SEAL_LEN > self.header.base + self.header.span {
            return Err(io::Error::other("that goes beyond the segment"));
        }
        self.file.write_all_at(bytes, self.written - self.header.base)?;
        self.written = self.written + bytes.len() as u64;
        Ok(())
    }

    pub fn written(&self) -> Position {
        self.written
    }

    pub fn end(&self) -> Position {
        self.written + self.batch.len() as u64
    }

    /// If this many bytes do not fit, the room that they need in a new segment.
    pub fn lacks_room_for(&self, bytes: u64) -> Option<u64> {
        let needed = bytes + BATCH_LEN as u64 + SEAL_LEN;
        (self.end() + needed > self.header.base + self.header.span).then_some(needed)
    }

    /// Adds a record to the open batch. If it does not fit, the error is the room that it needs.
    pub fn append(&mut self, record: &Record) -> Result<Position, u64> {
        let before = self.batch.len();
        self.batch.resize(before.max(BATCH_LEN), 0);
        let position = self.end();
        record.encode(self.header.secret, position, &mut self.batch);
        if self.end() + SEAL_LEN > self.header.base + self.header.span {
            let needed = self.end() - position + BATCH_LEN as u64 + SEAL_LEN;
            self.batch.truncate(before);
            return Err(needed);
        }
        Ok(position)
    }

    /// Writes the open batch, and then a batch of equal snapshots. They go straight from `state` to the
    /// file, as a copy of a large one takes long. Returns the first one's position, or `None` if they do not fit.
    pub fn write_snapshots(
        &mut self,
        time: Time,
        state: &[u8],
        copies: usize,
    ) -> io::Result<Option<Position>> {
        self.write()?;
        let snapshot = Record::Snapshot { time, state };
        let first = self.written + BATCH_LEN as u64;
        let mut end = first;
        let mut fronts = Vec::new();
        for _ in 0..copies {
            let mut front = Vec::new();
            let len = snapshot.encode_front(self.header.secret, end, &mut front);
            let padding = len - front.len() - state.len();
            fronts.push((front, padding));
            end = end + len as u64;
        }
        if end + SEAL_LEN > self.header.base + self.header.span {
            return Ok(None);
        }
        let opening = self.batch_opening((end - self.written) as usize);
        let records = fronts.iter().flat_map(|(front, padding)| [front, state, &ZEROS[..*padding]]);
        let mut offset = self.written - self.header.base;
        for part in [&opening[..]].into_iter().chain(records) {
            self.file.write_all_at(part, offset)?;
            offset += part.len() as u64;
        }
        self.written = end;
        Ok(Some(first))
    }

    /// The record that starts a batch of `len` bytes at `written`.
    fn batch_opening(&self, len: usize) -> Vec<u8> {
        let len = u32::try_from(len).expect("the limits keep a batch far below 4 GiB");
        let batch = Batch { epoch: self.epoch, len, synced: self.synced };
        let mut opening = Vec::with_capacity(BATCH_LEN);
        Record::Batch(batch).encode(self.header.secret, self.written, &mut opening);
        opening
    }

    /// Writes a batch of no records, which tells recovery that the batches before it were synced.
    pub fn write_mark(&mut self) -> io::Result<()> {
        if self.batch.is_empty()
            && self.written + BATCH_LEN as u64 + SEAL_LEN <= self.header.base + self.header.span
        {
            self.batch.resize(BATCH_LEN, 0);
        }
        self.write()
    }

    /// Closes the open batch and hands it to the kernel.
    pub fn write(&mut self) -> io::Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let opening = self.batch_opening(self.batch.len());
        self.batch[..BATCH_LEN].copy_from_slice(&opening);
        self.file.write_all_at(&self.batch, self.written - self.header.base)?;
        self.written = self.end();
        self.batch.clear();
        self.batch.shrink_to(MIB as usize);
        Ok(())
    }

    /// Keeps up to `bytes` of zeros ahead of the records. A sync of blocks that were written before
    /// changes none of the file system's own data, and takes half the time.
    pub fn fill_ahead(&mut self, bytes: u64) -> io::Result<()> {
        if self.filled - self.written > bytes / 8 {
            return Ok(());
        }
        let (base, page) = (self.header.base, 4096);
        let end = ((self.written + bytes - base) / page * page).min(self.header.span);
        let mut at = self.filled.max(self.written) - base;
        while at < end {
            let len = (ZEROS.len() as u64 - at % ZEROS.len() as u64).min(end - at);
            self.file.write_all_at(&ZEROS[..len as usize], at)?;
            at += len;
        }
        self.filled = base + at;
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.write()?;
        self.file.sync_data()?;
        self.synced = self.written;
        Ok(())
    }

    pub fn seal(&mut self, seal: Seal) -> io::Result<()> {
        self.sync()?;
        write_seal(&self.file, self.header.secret, self.header.base, self.written, seal)
    }
}

/// Ends a segment at `position`. All before it must be on the disk.
pub fn write_seal(
    file: &File,
    secret: StoreSecret,
    base: Position,
    position: Position,
    seal: Seal,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    Record::Seal(seal).encode(secret, position, &mut bytes);
    file.write_all_at(&bytes, position - base)?;
    file.set_len(position - base + SEAL_LEN)?;
    file.sync_data()
}
