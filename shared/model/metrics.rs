//! The numbers that a process publishes about itself, in words that other processes can read while it is stuck.
//!
//! There are two blocks of words: the counters, which every process has, and the tallies, which only ingest has.

use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::lane::Lane;

/// The `log` target of the audit trail, whose lines are written whatever the log level.
pub const AUDIT: &str = "audit";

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

/// The size of the block of counters.
pub const COUNTER_WORDS: usize = 512;
/// The size of the block of tallies.
pub const TALLY_WORDS: usize = (2 + 256) * ROW;

/// A counter's number is its place in the file, so new ones go at the end.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    Pid,
    Starts,
    StartedMillis,
    /// When the working loop last came round, in microseconds since boot.
    LastBeat,
    /// 1 while the process is doing its job, 0 while it recovers or waits for ingest.
    Ready,
    DirtyBytes,
    DirtyBudget,
    /// Ingest only: the position up to which the log is on the disk.
    Committed,
    Clamped,
    RefusedSends,
    Resends,
    Damaged,
    ExpiredUnconsumed,
    /// Ingest only: 1 while sends are refused for lack of disk space.
    DiskFull,
    ClockHeldBackMillis,
    /// Ingest only: the position up to which the dispatcher has got.
    Indexed,
    /// Ingest only: when the sync that is under way began, in microseconds since boot, or 0.
    SyncingSince,
    /// The newest store format that the process knows, and its id again: an older duemq leaves both as they were.
    KnownFormat,
    KnownFormatPid,
    /// These four are ingest's only.
    Connections,
    BufferedBytes,
    Denied,
    DroppedConnections,
    /// Ingest only: how many of the name servers do not have its routes.
    NameServersMissed,
    /// Ingest only: the position before which sends may have been answered, and the start that wrote it.
    Answered,
    AnsweredInStart,
    /// Ingest only: the longest round of its event loop in the present minute, and in the minute before.
    LongestTurnMicros,
    PreviousLongestTurnMicros,
    /// The same in CPU time, which leaves out the waits for the disk and for a core.
    LongestTurnCpuMicros,
    PreviousLongestTurnCpuMicros,
    /// Ingest only: how many client ids several consumers of one group have.
    SharedClientIds,
    /// From here on, the counters are in the first row of the tallies, which only ingest has.
    Sends = COUNTER_WORDS as isize,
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

impl Counter {
    pub const LONGEST_TURN: [Counter; 2] = [Counter::LongestTurnMicros, Counter::PreviousLongestTurnMicros];
    pub const LONGEST_TURN_CPU: [Counter; 2] =
        [Counter::LongestTurnCpuMicros, Counter::PreviousLongestTurnCpuMicros];
}

/// A block of words that outlives every reader: a mapped file, or plain memory.
pub trait Words: Send + Sync {
    fn words(&self) -> &[AtomicU64];
}

/// `LEN` words that are allocated on first use, since most processes never touch their tallies.
#[derive(Default)]
struct InMemory<const LEN: usize>(OnceLock<Vec<AtomicU64>>);

impl<const LEN: usize> Words for InMemory<LEN> {
    fn words(&self) -> &[AtomicU64] {
        self.0.get_or_init(|| (0..LEN).map(|_| AtomicU64::new(0)).collect())
    }
}

/// The metrics of one process. Clones share the same words.
#[derive(Clone)]
pub struct Metrics {
    counters: Arc<dyn Words>,
    tallies: Arc<dyn Words>,
}

pub struct Histogram<'a>(&'a [AtomicU64]);

impl Metrics {
    /// Metrics that no other process can see, all zero.
    pub fn in_memory() -> Metrics {
        Metrics {
            counters: Arc::new(InMemory::<COUNTER_WORDS>::default()),
            tallies: Arc::new(InMemory::<TALLY_WORDS>::default()),
        }
    }

    /// Keeps the counters in `words`.
    pub fn with_counters(self, words: impl Words + 'static) -> Metrics {
        assert!(words.words().len() >= COUNTER_WORDS);
        Metrics { counters: Arc::new(words), ..self }
    }

    /// Keeps the tallies in `words`.
    pub fn with_tallies(self, words: impl Words + 'static) -> Metrics {
        assert!(words.words().len() >= TALLY_WORDS);
        Metrics { tallies: Arc::new(words), ..self }
    }

    pub fn known_format(&self) -> u32 {
        if self.get(Counter::KnownFormatPid) == self.get(Counter::Pid) {
            self.get(Counter::KnownFormat) as u32
        } else {
            1
        }
    }

    pub fn get(&self, counter: Counter) -> u64 {
        self.word(counter).load(Ordering::Acquire)
    }

    pub fn set(&self, counter: Counter, value: u64) {
        self.word(counter).store(value, Ordering::Release);
    }

    pub fn add(&self, counter: Counter, amount: u64) {
        self.word(counter).fetch_add(amount, Ordering::AcqRel);
    }

    /// Sets the counter to `value` if that is higher.
    pub fn raise(&self, counter: Counter, value: u64) {
        self.word(counter).fetch_max(value, Ordering::AcqRel);
    }

    fn word(&self, counter: Counter) -> &AtomicU64 {
        match (counter as usize).checked_sub(COUNTER_WORDS) {
            Some(tally) => &self.row(0)[tally],
            None => &self.counters.words()[counter as usize],
        }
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
        &self.tallies.words()[number * ROW..][..ROW]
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
