//! The room on a directory's disk, and how much of it sends have to leave.

use std::io;
use std::path::Path;

use duemq_model::units::{GIB, MIB};

use crate::{Capacity, Storage};

/// One look at a disk. Sizes are in bytes.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Disk {
    pub size: u64,
    pub free: u64,
    /// Sends are refused with less than this free.
    pub floor: u64,
    /// As `df` shows it.
    pub used_percent: u64,
}

impl Disk {
    /// Looks at the disk of `directory`. Without `min_free`, the floor is 5% of it, from 4 MiB to 1 GiB.
    pub fn of(storage: &dyn Storage, directory: &Path, min_free: Option<u64>) -> io::Result<Disk> {
        let Capacity { size, used, free } = storage.capacity(directory)?;
        Ok(Disk {
            size,
            free,
            floor: min_free.unwrap_or((size / 20).clamp(4 * MIB, GIB)),
            used_percent: (used * 100).div_ceil((used + free).max(1)),
        })
    }
}
