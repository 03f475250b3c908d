//! The room on a directory's file system.

use std::io;
use std::path::Path;

use duemq_model::units::{GIB, MIB};
use nix::sys::statvfs::statvfs;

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
    pub fn of(directory: &Path, min_free: Option<u64>) -> io::Result<Disk> {
        let disk = statvfs(directory)?;
        let (size, used) = (disk.blocks() * disk.fragment_size(), disk.blocks() - disk.blocks_free());
        Ok(Disk {
            size,
            free: disk.blocks_available() * disk.fragment_size(),
            floor: min_free.unwrap_or((size / 20).clamp(4 * MIB, GIB)),
            used_percent: (used * 100).div_ceil((used + disk.blocks_available()).max(1)),
        })
    }
}
