//! The files behind `Metrics`, which tools can read while a process is stuck.
//!
//! Each role has a file of counters, and ingest has a file of tallies too. Only their owner writes them.

use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use duemq_model::metrics::{COUNTER_WORDS, Metrics, TALLY_WORDS};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl, posix_fallocate};
use nix::libc::{F_WRLCK, flock};

use crate::sys::map::SharedWords;

const COUNTERS_LEN: u64 = (COUNTER_WORDS * size_of::<u64>()) as u64;
const TALLIES_LEN: u64 = (TALLY_WORDS * size_of::<u64>()) as u64;
/// A lock on an open file description. Unlike `flock`, this kind can be tested without being taken.
const WHOLE_FILE: flock = flock { l_type: F_WRLCK as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };

/// The counters of one role, in a file that the role's process keeps locked.
pub struct CounterFile {
    pub metrics: Metrics,
    file: File,
}

impl Deref for CounterFile {
    type Target = Metrics;
    fn deref(&self) -> &Metrics {
        &self.metrics
    }
}

impl CounterFile {
    /// Opens the file for the process that it belongs to. The lock keeps a second copy of the role out.
    pub(super) fn own(path: &Path) -> Result<CounterFile> {
        let file = create(path).with_context(|| format!("cannot open {}", path.display()))?;
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&WHOLE_FILE)) {
            Err(Errno::EAGAIN | Errno::EACCES) => bail!("it is running already for this store"),
            locked => locked?,
        };
        file.set_len(COUNTERS_LEN)?;
        Ok(CounterFile::map(file)?)
    }

    /// Opens the file for any other process. `None` if the owner has never run.
    pub(super) fn watch(path: &Path) -> Option<CounterFile> {
        CounterFile::map(open_complete(path, COUNTERS_LEN)?).ok()
    }

    fn map(file: File) -> std::io::Result<CounterFile> {
        let metrics = Metrics::in_memory().with_counters(SharedWords::map(&file)?);
        Ok(CounterFile { metrics, file })
    }

    /// Whether the role's process exists, though it may be stuck.
    pub fn owner_is_alive(&self) -> bool {
        let mut lock = WHOLE_FILE;
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok() && lock.l_type == WHOLE_FILE.l_type
    }
}

/// Maps the tallies for ingest.
pub(super) fn own_tallies(path: &Path) -> std::io::Result<SharedWords> {
    let file = create(path)?;
    // A write to a hole of a mapped file kills the writer if the file system is full.
    posix_fallocate(&file, 0, TALLIES_LEN as i64)?;
    SharedWords::map(&file)
}

/// Maps the tallies for any other process. `None` if ingest has never run.
pub(super) fn watch_tallies(path: &Path) -> Option<SharedWords> {
    SharedWords::map(&open_complete(path, TALLIES_LEN)?).ok()
}

/// Keeps what the file holds, so that the numbers outlast a restart.
fn create(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// `None` if the file is missing, or its owner has not given it its length yet.
fn open_complete(path: &Path, len: u64) -> Option<File> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    (file.metadata().ok()?.len() >= len).then_some(file)
}
