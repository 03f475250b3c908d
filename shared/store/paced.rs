//! Writing a large file without leaving much of it unsynced.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use crate::{OpenMode, Storage, StorageFile};

const BUFFER_LEN: usize = 128 << 10;

/// Writes a file from its start, and syncs it whenever a budget of bytes is unsynced and when it is
/// flushed. A sync of the log may have to wait for other files' dirty pages, so those are kept few.
pub struct PacedWriter {
    file: Arc<dyn StorageFile>,
    len: u64,
    unsynced: u64,
    dirty_budget: u64,
}

impl PacedWriter {
    /// Creates or empties the file at `path`.
    pub fn create(storage: &dyn Storage, path: &Path, dirty_budget: u64) -> io::Result<BufWriter<Self>> {
        assert!(dirty_budget > 0, "nothing can be written without a budget");
        let file = storage.open(path, OpenMode::Truncate)?;
        Ok(BufWriter::with_capacity(BUFFER_LEN, PacedWriter { file, len: 0, unsynced: 0, dirty_budget }))
    }

    /// How many bytes the file has got.
    pub(crate) fn written_len(&self) -> u64 {
        self.len
    }
}

impl Write for PacedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= self.dirty_budget {
            self.flush()?;
        }
        let len = (self.dirty_budget - self.unsynced).min(bytes.len() as u64);
        self.file.write_at(&bytes[..len as usize], self.len)?;
        self.len += len;
        self.unsynced += len;
        Ok(len as usize)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced = 0;
        self.file.sync()
    }
}
