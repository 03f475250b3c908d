//! The disk that holds `target/`, where the brokers have their stores.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise, posix_fallocate};
use nix::sys::stat::{major, minor};

use crate::statistics::{median, millis_of};
use crate::support::files;

/// A file without a name, on the stores' disk.
pub fn scratch_file() -> File {
    tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// What a file holds before it is appended to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    /// Its blocks are only reserved, so each sync also changes the file system's own data.
    Allocated,
    /// Its blocks were written with zeros.
    Filled,
}

/// The median time of an append of `len` bytes with its sync.
pub fn sync_millis(len: usize, state: FileState) -> f64 {
    const APPENDS: usize = 500;
    let file = scratch_file();
    let offsets = (0..APPENDS).map(|number| (number * len) as u64);
    posix_fallocate(&file, 0, (APPENDS * len) as i64).unwrap();
    if state == FileState::Filled {
        let zeros = vec![0; len];
        for offset in offsets.clone() {
            file.write_all_at(&zeros, offset).unwrap();
        }
    }
    file.sync_data().unwrap();
    let bytes = vec![1; len];
    let times: Vec<_> = offsets.map(|offset| millis_of(|| write_and_sync(&file, &bytes, offset))).collect();
    median(&times)
}

/// Waits until no sync has stalled for a while, and for two minutes at most.
/// A virtual disk stalls while its host takes memory back.
pub fn await_calm_disk() {
    const STALL_MILLIS: f64 = 30.0;
    const CALM_SPAN: Duration = Duration::from_secs(8);
    const TIMEOUT: Duration = Duration::from_secs(120);
    let file = scratch_file();
    let started = Instant::now();
    let mut calm_since = started;
    while calm_since.elapsed() < CALM_SPAN && started.elapsed() < TIMEOUT {
        if millis_of(|| write_and_sync(&file, &[1; 1024], 0)) > STALL_MILLIS {
            calm_since = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    eprintln!("Waited {:.0} s for the disk to be calm.", started.elapsed().as_secs_f64());
}

/// Writes all dirty pages of the stores' file system to the disk.
pub fn write_back() {
    nix::unistd::syncfs(File::open(env!("CARGO_TARGET_TMPDIR")).unwrap()).unwrap();
}

/// Writes back all that is dirty, and returns the bytes that the disk has been sent since the boot.
pub fn bytes_written() -> u64 {
    /// The place of "sectors written" in a block device's statistics.
    const SECTORS_FIELD: usize = 6;
    const SECTOR_LEN: u64 = 512;
    write_back();
    let device = fs::metadata(env!("CARGO_TARGET_TMPDIR")).unwrap().dev();
    let path = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
    let statistics = fs::read_to_string(path).expect("target/ is on a block device");
    let sectors: u64 = statistics.split_whitespace().nth(SECTORS_FIELD).unwrap().parse().unwrap();
    sectors * SECTOR_LEN
}

/// Takes the files below `directory` out of the page cache, as far as no process has them mapped.
pub fn evict(directory: &Path) {
    for path in files(directory) {
        posix_fadvise(File::open(path).unwrap(), 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    }
}

fn write_and_sync(file: &File, bytes: &[u8], offset: u64) {
    file.write_all_at(bytes, offset).unwrap();
    file.sync_data().unwrap();
}
