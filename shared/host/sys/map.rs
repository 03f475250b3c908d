//! Files in memory.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;

use duemq_model::metrics::Words;
use memmap2::{Mmap, MmapOptions, MmapRaw};

/// Maps a log segment for reading.
pub fn segment(file: &File) -> io::Result<Mmap> {
    // SAFETY: a segment has one writer, which only appends, and `Log` hands out no bytes beyond the
    // committed position. The file is never cut short of the bytes before it. Those change only when a mend
    // puts back what the disk had changed, and a reader takes any bytes for untrusted
    // until their check passes.
    unsafe { Mmap::map(file) }
}

/// Words that processes share through a file.
pub struct SharedWords(MmapRaw);

impl SharedWords {
    /// The file must be open for reading and writing.
    pub fn map(file: &File) -> io::Result<SharedWords> {
        MmapOptions::new().map_raw(file).map(SharedWords)
    }
}

impl Words for SharedWords {
    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, lives as long as `self`, and every process reaches it
        // through atomics only. Any bit pattern is a valid `AtomicU64`.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<AtomicU64>()) }
    }
}
