//! One file: what the page cache shows, what the disk holds, and the changes between the two.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use fastrand::Rng;

use super::buffer::SharedBuffer;

/// A change that is in the page cache and may not be on the disk.
enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    SetLen(usize),
}

/// The content of a file on the disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileImage {
    /// The front of the file. The rest is zeros, so that a large reserve takes no memory.
    pub bytes: Vec<u8>,
    pub len: usize,
}

impl FileImage {
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        self.bytes[offset..end].copy_from_slice(bytes);
        self.len = self.len.max(end);
    }

    pub fn set_len(&mut self, len: usize) {
        self.bytes.truncate(len);
        self.len = len;
    }
}

pub struct File {
    pub id: u64,
    pub is_removed: bool,
    /// The disk space that the file takes.
    pub allocated: usize,
    len: usize,
    /// From here on, the file holds only zeros that were never written.
    written_len: usize,
    cache: Arc<SharedBuffer>,
    /// Buffers that the file has outgrown. Mappings still read them, so they get every write too.
    outgrown: Vec<Weak<SharedBuffer>>,
    durable: FileImage,
    unsynced: Vec<Change>,
}

impl File {
    /// A file that is whole on the disk.
    pub fn new(id: u64, image: FileImage) -> File {
        File {
            id,
            is_removed: false,
            allocated: image.len,
            len: image.len,
            written_len: image.bytes.len(),
            cache: Arc::new(SharedBuffer::new(&image.bytes, image.bytes.len())),
            outgrown: Vec::new(),
            durable: image,
            unsynced: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn written_len(&self) -> usize {
        self.written_len
    }

    /// The content that readers see.
    pub fn visible(&self) -> FileImage {
        FileImage { bytes: self.cache.prefix(self.written_len).to_vec(), len: self.len }
    }

    /// What the disk is sure to have.
    pub fn durable(&self) -> FileImage {
        self.durable.clone()
    }

    /// Fills as much of `buffer` as the file has from `offset` on, and returns that count.
    pub fn read(&self, buffer: &mut [u8], offset: usize) -> usize {
        let count = buffer.len().min(self.len.saturating_sub(offset));
        let written = self.cache.prefix(self.written_len).get(offset..).unwrap_or_default();
        let copied = count.min(written.len());
        buffer[..copied].copy_from_slice(&written[..copied]);
        buffer[copied..count].fill(0);
        count
    }

    /// A buffer that holds the whole file, and shows later writes.
    pub fn map(&mut self) -> Arc<SharedBuffer> {
        self.grow_cache(self.len);
        self.cache.clone()
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        self.write_to_cache(offset, bytes);
        self.unsynced.push(Change::Write { offset, bytes: bytes.to_vec() });
    }

    pub fn set_len(&mut self, len: usize) {
        if len < self.written_len {
            self.write_to_cache(len, &vec![0; self.written_len - len]);
            self.written_len = len;
        }
        self.len = len;
        self.unsynced.push(Change::SetLen(len));
    }

    /// Makes `range` read as zeros, without a change of length.
    pub fn zero(&mut self, range: Range<usize>) {
        let len = range.end.min(self.written_len).saturating_sub(range.start);
        self.write(range.start, &vec![0; len]);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write { offset, bytes } => self.durable.write(offset, &bytes),
                Change::SetLen(len) => self.durable.set_len(len),
            }
        }
    }

    /// As on Linux, some writes miss the disk, and the page cache keeps them and takes them for clean.
    /// No later sync writes them.
    pub fn fail_sync(&mut self, rng: &mut Rng, sector_len: usize) {
        self.write_back_some(rng, sector_len);
        self.unsynced.push(Change::SetLen(self.len));
    }

    /// What the disk holds of the file after a power cut.
    pub fn lose_power(&mut self, rng: &mut Rng, sector_len: usize) -> FileImage {
        self.write_back_some(rng, sector_len);
        self.durable.clone()
    }

    /// Lets some of the unsynced changes reach the disk, and forgets the others.
    fn write_back_some(&mut self, rng: &mut Rng, sector_len: usize) {
        let changes = std::mem::take(&mut self.unsynced);
        if changes.is_empty() {
            return;
        }
        // A sector is written whole, so it holds all its changes up to some moment and none after it.
        let moment_of_len = rng.usize(..=changes.len());
        let is_in_order = rng.bool();
        let mut moments_of_sectors = BTreeMap::new();
        for (moment, change) in changes.iter().enumerate() {
            match change {
                Change::SetLen(len) if moment < moment_of_len => self.durable.set_len(*len),
                Change::SetLen(_) => {}
                Change::Write { offset, bytes } => {
                    for piece in pieces(*offset..offset + bytes.len(), sector_len) {
                        let choose_moment = || match is_in_order {
                            true => moment_of_len + usize::from(rng.bool()),
                            false => rng.usize(..=changes.len()),
                        };
                        let sector = piece.start / sector_len;
                        if moment < *moments_of_sectors.entry(sector).or_insert_with(choose_moment) {
                            self.durable.write(piece.start, &bytes[piece.start - offset..piece.end - offset]);
                        }
                    }
                }
            }
        }
    }

    fn write_to_cache(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if self.cache.len() < end {
            self.grow_cache(end.next_power_of_two());
        }
        self.cache.write(offset, bytes);
        for buffer in self.outgrown.iter().filter_map(Weak::upgrade) {
            buffer.write(offset, bytes);
        }
        self.written_len = self.written_len.max(end);
        self.len = self.len.max(end);
    }

    fn grow_cache(&mut self, len: usize) {
        if self.cache.len() >= len {
            return;
        }
        let larger = Arc::new(SharedBuffer::new(self.cache.prefix(self.written_len), len));
        let outgrown = std::mem::replace(&mut self.cache, larger);
        if Arc::strong_count(&outgrown) > 1 {
            self.outgrown.push(Arc::downgrade(&outgrown));
        }
    }
}

/// `range`, split at the borders of sectors.
fn pieces(range: Range<usize>, sector_len: usize) -> impl Iterator<Item = Range<usize>> {
    let sectors = range.start / sector_len..range.end.div_ceil(sector_len);
    sectors
        .map(move |sector| (sector * sector_len).max(range.start)..((sector + 1) * sector_len).min(range.end))
}
