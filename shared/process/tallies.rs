//! What ingest counts for the metrics, in a mapped file that can be read while it is stuck.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::lane::Lane;
use crate::sys::map::SharedWords;

/// The upper bounds of a histogram's buckets. One more takes the rest.
pub const BOUNDS_MICROS: [u64; 16] = [
    250,
    500,
    1000,
    2500,
    5000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    10_000_000,
    60_000_000,
    600_000_000,
];
pub const BUCKETS: usize = BOUNDS_MICROS.len() + 1;

/// Words in a row of the file. The tallies have the first, the syncs the second, and each lane one.
const ROW: usize = 32;
const SUM: usize = BUCKETS;
const PENDING: usize = SUM + 1;
const FILE_SIZE: u64 = ((2 + 256) * ROW * size_of::<u64>()) as u64;

/// A tally's number is its place in the file, so new ones go at the end.
#[derive(Clone, Copy, Debug)]
pub enum Tally {
    Sends,
    Cancels,
    Retries,
    DeadLetters,
    RefusedDiskFull,
    RefusedBadMessage,
    RefusedNoPermission,
    RefusedNoTopic,
    RefusedBusy,
    RefusedOther,
}

pub struct Tallies(SharedWords);

pub struct Histogram<'a>(&'a [AtomicU64]);

impl Tallies {
    pub(super) fn create(path: &Path) -> Result<Tallies> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
        // Allocated, because a write to a hole of a mapped file kills the writer if the file system is full.
        let allocated = file.and_then(|file| {
            nix::fcntl::posix_fallocate(&file, 0, FILE_SIZE as i64)?;
            SharedWords::map(&file)
        });
        allocated.map(Tallies).with_context(|| format!("cannot write {}", path.display()))
    }

    pub(super) fn watch(path: &Path) -> Option<Tallies> {
        let file = File::options().read(true).write(true).open(path).ok()?;
        (file.metadata().ok()?.len() >= FILE_SIZE).then_some(())?;
        SharedWords::map(&file).ok().map(Tallies)
    }

    pub fn add(&self, tally: Tally) {
        add(&self.row(0)[tally as usize], 1);
    }

    pub fn get(&self, tally: Tally) -> u64 {
        self.row(0)[tally as usize].load(Relaxed)
    }

    pub fn syncs(&self) -> Histogram<'_> {
        Histogram(self.row(1))
    }

    pub fn lateness(&self, lane: Lane) -> Histogram<'_> {
        Histogram(self.lane(lane))
    }

    /// As of ingest's last heartbeat.
    pub fn pending(&self, lane: Lane) -> u64 {
        self.lane(lane)[PENDING].load(Relaxed)
    }

    pub fn set_pending(&self, lane: Lane, count: u64) {
        self.lane(lane)[PENDING].store(count, Relaxed);
    }

    fn lane(&self, lane: Lane) -> &[AtomicU64] {
        self.row(2 + usize::from(lane.0))
    }

    fn row(&self, number: usize) -> &[AtomicU64] {
        &self.0.words()[number * ROW..][..ROW]
    }
}

impl Histogram<'_> {
    pub fn record(&self, span: Duration) {
        let micros = span.as_micros() as u64;
        add(&self.0[BOUNDS_MICROS.partition_point(|&bound| bound < micros)], 1);
        add(&self.0[SUM], micros);
    }

    /// Each bucket's own count.
    pub fn counts(&self) -> [u64; BUCKETS] {
        std::array::from_fn(|bucket| self.0[bucket].load(Relaxed))
    }

    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.0[SUM].load(Relaxed))
    }
}

/// One thread writes the file, so this need not lock the word.
fn add(word: &AtomicU64, amount: u64) {
    word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
}
