//! The file of ingest's tallies, which can be read while ingest is stuck.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use duemq_model::metrics::TALLY_WORDS;

use crate::sys::map::SharedWords;

const FILE_SIZE: u64 = (TALLY_WORDS * size_of::<u64>()) as u64;

pub(super) fn create(path: &Path) -> Result<SharedWords> {
    let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    // Allocated, because a write to a hole of a mapped file kills the writer if the file system is full.
    let allocated = file.and_then(|file| {
        nix::fcntl::posix_fallocate(&file, 0, FILE_SIZE as i64)?;
        SharedWords::map(&file)
    });
    allocated.with_context(|| format!("cannot write {}", path.display()))
}

pub(super) fn watch(path: &Path) -> Option<SharedWords> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    (file.metadata().ok()?.len() >= FILE_SIZE).then_some(())?;
    SharedWords::map(&file).ok()
}
