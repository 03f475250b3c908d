//! Files in memory.

use std::fs::File;
use std::io;

use memmap2::Mmap;

/// Maps a log segment for reading.
pub fn segment(file: &File) -> io::Result<Mmap> {
    // SAFETY: a segment has one writer, which only appends, and `Log` hands out no bytes beyond the
    // committed position. Bytes before it do not change, and the file is never cut short of them.
    unsafe { Mmap::map(file) }
}
