//! Numbers in a mapped file, one file for each process, so that tools can read them while it is stuck.

use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use duemq_model::metrics::Metrics;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_WRLCK, flock};

use crate::sys::map::SharedWords;

const FILE_SIZE: u64 = 4096;
/// Unlike `flock`, this kind of lock can be tested without being taken.
const WHOLE_FILE: flock = flock { l_type: F_WRLCK as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };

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
    /// For the process that the file belongs to. The lock keeps a second copy of its role out.
    pub(super) fn own(path: &Path) -> Result<CounterFile> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&WHOLE_FILE)) {
            Err(Errno::EAGAIN | Errno::EACCES) => bail!("it is running already for this store"),
            locked => locked?,
        };
        file.set_len(FILE_SIZE)?;
        Ok(CounterFile { metrics: Metrics::in_memory().with_counters(SharedWords::map(&file)?), file })
    }

    /// For any other process. `None` if the owner has never run.
    pub(super) fn watch(path: &Path) -> Option<CounterFile> {
        let file = File::options().read(true).write(true).open(path).ok()?;
        (file.metadata().ok()?.len() == FILE_SIZE).then_some(())?;
        Some(CounterFile { metrics: Metrics::in_memory().with_counters(SharedWords::map(&file).ok()?), file })
    }

    pub fn owner_is_alive(&self) -> bool {
        let mut lock = WHOLE_FILE;
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok() && lock.l_type == WHOLE_FILE.l_type
    }
}
