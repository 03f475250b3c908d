//! The numbers that a process publishes about itself, in words that others can read while it is stuck.
//!
//! There are two blocks of words: the counters, which every process has, and the tallies, which only
//! ingest has. The host maps each from a file, whose layout the processes of other releases rely on.

use std::sync::atomic::{AtomicU64, Ordering};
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
/// The number of buckets in a histogram.
pub const BUCKETS: usize = BOUNDS_MICROS.len() + 1;

/// The tallies are in rows of this many words.
const ROW_WORDS: usize = 32;
const COUNTER_ROW: usize = 0;
const SYNC_ROW: usize = 1;
const FIRST_LANE_ROW: usize = 2;
/// In a histogram's row, the sum follows the buckets. In a lane's row, its pending count follows that.
const SUM_WORD: usize = BUCKETS;
const PENDING_WORD: usize = SUM_WORD + 1;

/// The size of the block of counters.
pub const COUNTER_WORDS: usize = 512;
/// The size of the block of tallies.
pub const TALLY_WORDS: usize = (FIRST_LANE_ROW + 256) * ROW_WORDS;

/// A number that a process publishes. Its discriminant is its place in a file, so a new one goes just
/// before `Sends`, or at the very end if it is a tally.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// The process's id, or 0 after a clean stop.
    Pid,
    /// How often the role has started.
    Starts,
    /// When the process started, in milliseconds since the epoch.
    StartedMillis,
    /// When the working loop last came round, in microseconds since boot.
    LastBeat,
    /// 1 while the process is doing its job, 0 while it recovers or waits for ingest.
    Ready,
    /// Bytes that the process has written and not synced.
    DirtyBytes,
    /// The most that `DirtyBytes` may be.
    DirtyBudget,
    /// Ingest only: the position up to which the log is on the disk.
    Committed,
    /// Sends that asked for a level above the table, and got the highest.
    Clamped,
    /// Sends that were refused, for any cause.
    RefusedSends,
    /// Sends that were recognised as repeats, and not stored again.
    Resends,
    /// Losses that the process has found: stretches of the log that nothing could mend, and messages that are
    /// gone although no such stretch is known.
    Damaged,
    /// Messages that expired unread, once for each group that had not read them.
    ExpiredUnconsumed,
    /// Ingest only: 1 while sends are refused for lack of disk space.
    DiskFull,
    /// How far the wall clock is ahead of the broker's time.
    ClockHeldBackMillis,
    /// Ingest only: the position up to which the dispatcher has got.
    Indexed,
    /// Ingest only: when the sync that is under way began, in microseconds since boot, or 0.
    SyncingSince,
    /// The newest store format that the process knows.
    KnownFormat,
    /// The process that wrote `KnownFormat`. An older duemq leaves both as they were.
    KnownFormatPid,
    /// Ingest only: open connections of clients.
    Connections,
    /// Ingest only: bytes in the buffers of those connections.
    BufferedBytes,
    /// Ingest only: requests that access control refused.
    Denied,
    /// Ingest only: connections that it closed to keep within a limit.
    DroppedConnections,
    /// Ingest only: how many of the name servers do not have its routes.
    NameServersMissed,
    /// Ingest only: the position before which sends may have been acknowledged.
    Answered,
    /// The value of `Starts` when `Answered` was written.
    AnsweredInStart,
    /// Ingest only: the longest turn of its event loop in the present minute.
    LongestTurnMicros,
    /// The same in the minute before.
    PreviousLongestTurnMicros,
    /// The longest turn in CPU time, which leaves out the waits for the disk and for a core.
    LongestTurnCpuMicros,
    /// The same in the minute before.
    PreviousLongestTurnCpuMicros,
    /// Ingest only: how many client ids several consumers of one group have.
    SharedClientIds,
    /// Ingest only: the sum of `HoldCause::bit` over the holds that are in force.
    HoldCauses,
    /// Ingest only: `StoreSecret::fingerprint` of the store that `Committed` is a position in.
    CommittedInStore,
    /// Ingest only: pages of the log that were damaged, and have been written again.
    MendedPages,
    /// Ingest only: how many stretches of the log are known to be damaged, and not mended.
    UnmendedStretches,
    /// Ingest only: bytes of the log that the scrubber has checked.
    ScrubbedBytes,
    /// Ingest only: how often the scrubber has reached the end of the log.
    ScrubPasses,
    /// Ingest only: the position that the scrubber has last checked.
    ScrubPosition,
    /// Ingest only: pending messages that were closed because the log has lost them.
    LostMessages,
    /// Ingest only: leases that are not settled.
    OpenLeases,
    /// Gateway only: open connections of clients.
    GatewayConnections,
    /// Gateway only: bytes that it holds for those connections.
    GatewayBufferedBytes,
    /// Gateway only: calls that clients have made.
    GatewayCalls,
    /// Gateway only: calls that it or a broker has refused.
    GatewayRefusals,
    /// Sends that repeated a send-once key, and were not stored.
    RepeatedSends,
    /// Ingest only: the bytes of the log's disk that are free beyond the floor and the reserve.
    SpareBytes,
    /// Ingest only: bytes of the log that were freed before they expired.
    ReclaimedBytes,
    /// Ingest only: bytes that were copied for that.
    ReclaimCopiedBytes,
    /// Messages stored for producers. This and the rest are tallies.
    Sends = COUNTER_WORDS as isize,
    /// Pending messages that were cancelled or replaced.
    Cancels,
    /// Messages that went to a group's retry topic.
    Retries,
    /// Messages that became dead letters.
    DeadLetters,
    /// This and the next five count refused sends by their cause.
    RefusedDiskFull,
    RefusedBadMessage,
    RefusedNoPermission,
    RefusedNoTopic,
    RefusedBusy,
    RefusedOther,
    /// Messages that were given out under a lease, for the first time or again.
    Leases,
    /// Of those, the ones that had been given out before.
    Redeliveries,
    /// Leases that were acknowledged.
    Acknowledgements,
    /// Handles that were refused as stale or invalid.
    RefusedHandles,
    /// Sends that were refused for a quota of their topic.
    RefusedQuota,
}

impl Counter {
    /// The longest turn in the present minute and in the one before.
    pub const LONGEST_TURN: [Counter; 2] = [Counter::LongestTurnMicros, Counter::PreviousLongestTurnMicros];
    /// The same in CPU time.
    pub const LONGEST_TURN_CPU: [Counter; 2] =
        [Counter::LongestTurnCpuMicros, Counter::PreviousLongestTurnCpuMicros];
}

/// A block of shared words: a mapped file, or plain memory.
pub trait Words: Send + Sync {
    /// Always the same words.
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

/// A histogram of durations, with the buckets of `BOUNDS_MICROS`. One thread writes it.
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

    /// The newest store format that the process knows, or 1 if it is too old to say.
    pub fn known_format(&self) -> u32 {
        if self.get(Counter::KnownFormatPid) == self.get(Counter::Pid) {
            self.get(Counter::KnownFormat) as u32
        } else {
            1
        }
    }

    /// A counter's value.
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.word(counter).load(Ordering::Acquire)
    }

    /// Sets a counter.
    #[inline]
    pub fn set(&self, counter: Counter, value: u64) {
        self.word(counter).store(value, Ordering::Release);
    }

    /// Adds to a counter.
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        self.word(counter).fetch_add(amount, Ordering::AcqRel);
    }

    /// Sets the counter to `value` if that is higher.
    pub fn raise(&self, counter: Counter, value: u64) {
        self.word(counter).fetch_max(value, Ordering::AcqRel);
    }

    #[inline]
    fn word(&self, counter: Counter) -> &AtomicU64 {
        match (counter as usize).checked_sub(COUNTER_WORDS) {
            Some(tally) => &self.row(COUNTER_ROW)[tally],
            None => &self.counters.words()[counter as usize],
        }
    }

    /// How long the syncs of the log took.
    pub fn syncs(&self) -> Histogram<'_> {
        Histogram(self.row(SYNC_ROW))
    }

    /// How long after their due time a lane's messages were released.
    #[inline]
    pub fn lateness(&self, lane: Lane) -> Histogram<'_> {
        Histogram(self.lane(lane))
    }

    /// A lane's pending messages, as of the last `set_pending`.
    pub fn pending(&self, lane: Lane) -> u64 {
        self.lane(lane)[PENDING_WORD].load(Ordering::Relaxed)
    }

    /// Publishes a lane's pending messages.
    pub fn set_pending(&self, lane: Lane, count: u64) {
        self.lane(lane)[PENDING_WORD].store(count, Ordering::Relaxed);
    }

    #[inline]
    fn lane(&self, lane: Lane) -> &[AtomicU64] {
        self.row(FIRST_LANE_ROW + usize::from(lane.0))
    }

    #[inline]
    fn row(&self, number: usize) -> &[AtomicU64] {
        &self.tallies.words()[number * ROW_WORDS..][..ROW_WORDS]
    }
}

impl Histogram<'_> {
    /// Counts one duration.
    #[inline]
    pub fn record(&self, span: Duration) {
        let micros = span.as_micros() as u64;
        add(&self.0[BOUNDS_MICROS.partition_point(|&bound| bound < micros)], 1);
        add(&self.0[SUM_WORD], micros);
    }

    /// Each bucket's own count, without those below it.
    pub fn counts(&self) -> [u64; BUCKETS] {
        std::array::from_fn(|bucket| self.0[bucket].load(Ordering::Relaxed))
    }

    /// The sum of all durations.
    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.0[SUM_WORD].load(Ordering::Relaxed))
    }
}

/// Adds without locking the word, which only one thread writes.
#[inline]
fn add(word: &AtomicU64, amount: u64) {
    word.store(word.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
}
