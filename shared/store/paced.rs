//! Writing a large file without leaving much of it unsynced.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// It syncs whenever it has written its budget, and when it is flushed.
pub struct Paced {
    file: File,
    unsynced: u64,
    dirty_budget: u64,
}

impl Paced {
    pub fn create(path: &Path, dirty_budget: u64) -> io::Result<BufWriter<Paced>> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        Ok(BufWriter::with_capacity(128 << 10, Paced { file, unsynced: 0, dirty_budget }))
    }
}

impl Write for Paced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= self.dirty_budget {
            self.flush()?;
        }
        let written =
            self.file.write(&bytes[..bytes.len().min((self.dirty_budget - self.unsynced) as usize)])?;
        self.unsynced += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced = 0;
        self.file.sync_data()
    }
}
