//! When the log is synced. One sync serves everything that was written before it began.

use std::cell::Cell;
use std::time::Duration;

use duemq_model::disk::zeros_ahead;
use duemq_model::settings::Flush;
use duemq_model::units::{KIB, Monotonic, Position};

use crate::ports::{LogOperation, Outputs};

/// How long a write that nobody waits for may stay unsynced.
const LAZY_SYNC_DELAY: Duration = Duration::from_millis(10);
/// How long a small sync waits for the main thread to have nothing else to do.
const LULL_TIMEOUT: Duration = Duration::from_micros(400);
/// While syncs take longer than this, the main thread waits for none itself.
const QUICK_SYNC: Duration = Duration::from_millis(1);
/// Above this, a sync's own data takes longer than a change of thread adds.
const SMALL_SYNC_BYTES: u64 = 16 * KIB;
/// A larger sync counts as this much in the average, so that one burst is soon forgotten.
const MAX_BYTES_IN_AVERAGE: u64 = 256 * KIB;

pub struct Syncs {
    /// Everything before this position is on the disk.
    synced: Position,
    /// Somebody waits for the log to be committed up to here. Making a reply raises it, hence the cell.
    awaited: Cell<Position>,
    dirty_budget: u64,
    flush: Flush,
    /// More work will come before the next sync could end, so that one is not for the main thread.
    expects_more: bool,
    unsynced_since: Option<Monotonic>,
    syncing_since: Option<Monotonic>,
    /// These two are moving averages.
    usual_sync_time: Duration,
    usual_sync_bytes: u64,
}

impl Syncs {
    pub fn new(synced: Position, dirty_budget: u64, flush: Flush) -> Syncs {
        Syncs {
            synced,
            awaited: Cell::new(synced),
            dirty_budget,
            flush,
            expects_more: false,
            unsynced_since: None,
            syncing_since: None,
            usual_sync_time: QUICK_SYNC,
            usual_sync_bytes: 0,
        }
    }

    pub fn synced(&self) -> Position {
        self.synced
    }

    pub fn dirty_budget(&self) -> u64 {
        self.dirty_budget
    }

    pub fn set_dirty_budget(&mut self, bytes: u64) {
        self.dirty_budget = bytes;
    }

    pub fn syncing_since(&self) -> Option<Monotonic> {
        self.syncing_since
    }

    pub fn await_position(&self, position: Position) {
        self.awaited.set(position);
    }

    pub fn expect_more(&mut self) {
        self.expects_more = true;
    }

    /// When a lazy sync is due.
    pub fn deadline(&self) -> Option<Monotonic> {
        self.unsynced_since.map(|since| since + LAZY_SYNC_DELAY)
    }

    /// Whether the next sync is one for the main thread, as soon as that has nothing else to do.
    /// That saves two changes of thread.
    /// Under `ASYNC_FLUSH` no send may wait for the disk, so the main thread makes no such sync.
    pub fn wants_lull(&self, written: Position) -> bool {
        self.flush == Flush::Sync
            && self.is_awaited()
            && self.expected_bytes(written) <= SMALL_SYNC_BYTES
            && !self.expects_more
            && self.syncing_since.is_none()
            && self.usual_sync_time < QUICK_SYNC
    }

    fn is_awaited(&self) -> bool {
        self.awaited.get() > self.synced
    }

    /// The size of the next sync, or that of the latest ones if they were larger.
    fn expected_bytes(&self, written: Position) -> u64 {
        (written - self.synced).max(self.usual_sync_bytes)
    }

    /// Zeros double the bytes that the disk has to take, so they are only for syncs that somebody waits for.
    /// Under `ASYNC_FLUSH` most of a large sync is sends, which do not wait.
    fn zeros_to_write(&self, written: Position) -> Option<u64> {
        let bytes = self.expected_bytes(written);
        let is_worthwhile = self.is_awaited() && (self.flush == Flush::Sync || bytes <= SMALL_SYNC_BYTES);
        zeros_ahead(bytes, self.dirty_budget).filter(|_| is_worthwhile)
    }

    /// Starts a sync if somebody waits for one, or if too much has been unsynced or for too long.
    pub fn start_if_due(&mut self, written: Position, now: Monotonic, outputs: &mut dyn Outputs) {
        if written == self.synced || self.syncing_since.is_some() {
            return;
        }
        let waited = now - *self.unsynced_since.get_or_insert(now);
        let waits_for_lull = self.wants_lull(written) && waited < LULL_TIMEOUT;
        let is_wanted = self.is_awaited() && !waits_for_lull;
        if is_wanted || written - self.synced >= self.dirty_budget / 4 || waited >= LAZY_SYNC_DELAY {
            self.start(written, now, outputs);
            outputs.write_log(LogOperation::Sync { written, is_inline: false });
        }
    }

    /// Starts a sync for the main thread.
    /// `announce` is called before the wait, so that a stalled disk can be seen.
    pub fn start_inline(
        &mut self,
        written: Position,
        now: Monotonic,
        outputs: &mut dyn Outputs,
        announce: impl FnOnce(),
    ) {
        self.start(written, now, outputs);
        announce();
        outputs.write_log(LogOperation::Sync { written, is_inline: true });
    }

    fn start(&mut self, written: Position, now: Monotonic, outputs: &mut dyn Outputs) {
        assert!(self.syncing_since.is_none(), "Linux reports a failed write-back to only one of two syncs");
        self.syncing_since = Some(now);
        self.unsynced_since = None;
        self.expects_more = false;
        if let Some(bytes) = self.zeros_to_write(written) {
            outputs.write_log(LogOperation::FillAhead { bytes });
        }
    }

    pub fn finish(&mut self, end: Position, took: Duration) {
        assert!(self.syncing_since.take().is_some(), "a sync has ended that was never started");
        assert!(end >= self.synced, "a sync has ended before an earlier one");
        let bytes = (end - self.synced).min(MAX_BYTES_IN_AVERAGE);
        self.usual_sync_bytes = (7 * self.usual_sync_bytes + bytes) / 8;
        self.synced = end;
        self.usual_sync_time = (7 * self.usual_sync_time + took) / 8;
    }

    /// For a seal or a new segment, which wait for the disk themselves.
    pub fn note_synced_in_place(&mut self, end: Position) {
        self.synced = end;
        self.syncing_since = None;
        self.unsynced_since = None;
    }
}
