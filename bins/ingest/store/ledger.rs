//! The state and the log, changed together.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::metrics::Metrics;
use duemq_model::record::{Record, Seal};
use duemq_model::segment::{FORMAT, SegmentHeader};
use duemq_model::sorted::RunName;
use duemq_model::state::State;
use duemq_model::units::{KIB, MIB, Position, Time};
use duemq_store::log::Log;
use duemq_store::sorted::RunFile;
use duemq_store::{MAX_ZEROS_AHEAD, SMALL_SYNC, SegmentSize, Space, Store, WriteError, side_file};
use roaring::RoaringTreemap;

use super::writer::Writer;
use super::{RecentNames, Syncer, or_exit, tally};

/// Bounds the replay after a crash.
const BYTES_BETWEEN_SNAPSHOTS: u64 = 64 * MIB;
/// How long a write that nobody waits for may stay unsynced.
const LAZY_SYNC: Duration = Duration::from_millis(10);

/// How long a small sync waits for the main thread to have nothing else to do.
const WAIT_FOR_A_LULL: Duration = Duration::from_micros(400);

pub struct Ledger {
    state: State,
    pub recent: RecentNames,
    writer: Writer,
    syncer: Syncer,
    pub space: Space,
    segment_size: u64,
    /// What is committed. Until the followers have the start of the term, it is what will be then.
    pub log: Log,
    /// How far the followers let the log be committed.
    reach: Position,
    is_confirmed: bool,
    pub dirty_budget: u64,
    /// Whether the main thread may wait for a small sync itself, which saves two changes of thread.
    pub syncs_in_lulls: bool,
    /// The next sync is not one of those, as more work will come before it ends.
    pub expects_more: bool,
    pub tallies: Option<Metrics>,
    now: Time,
    /// The latest time since the active segment opened. The next one opens no earlier, so that a
    /// step back of the clock cannot make this one's messages look old.
    latest: Time,
    /// Somebody waits for the log to be committed up to here.
    awaited: Position,
    unsynced_since: Option<Instant>,
    /// The end of the last batch that had no records.
    marked: Position,
    snapshot: Position,
    snapshot_len: u64,
    /// When the active segment got its first record about a message.
    in_use_since: Option<Time>,
}

impl Ledger {
    /// Starts a segment at `base`, where no position has been used.
    pub fn open(
        store: &Store,
        mut state: State,
        base: Position,
        now: Time,
        mut space: Space,
        segment_size: u64,
        syncer: Syncer,
    ) -> Result<Self> {
        let identity = store.identity(store.layout.format(&FileSystem)?);
        let (writer, snapshot_len) = start_segment(
            store,
            &mut state,
            &mut space,
            SegmentHeader { base, ..identity },
            segment_size,
            0,
            now,
        )?;
        space.try_review(state.pending()).context("cannot reserve disk space")?;
        Ok(Ledger {
            log: Log::open(store, writer.synced)?,
            reach: Position(u64::MAX),
            is_confirmed: true,
            dirty_budget: u64::MAX,
            syncs_in_lulls: false,
            expects_more: false,
            tallies: None,
            recent: RecentNames::new(store.secret, base),
            awaited: base,
            unsynced_since: None,
            marked: base,
            snapshot: base,
            in_use_since: None,
            state,
            writer,
            syncer,
            space,
            segment_size,
            now,
            latest: now,
            snapshot_len,
        })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// No record of a later format may be appended.
    pub fn format(&self) -> u32 {
        self.writer.header.format
    }

    /// The identity comes first, because that is what makes an older duemq refuse the store.
    pub fn upgrade(&mut self) -> Result<()> {
        self.log.store().write_identity(FORMAT)?;
        self.roll_to(FORMAT, 0);
        Ok(())
    }

    /// In microseconds since boot.
    pub fn syncing_since(&self) -> Option<i64> {
        self.syncer.busy_since()
    }

    pub fn set_time(&mut self, now: Time) {
        (self.now, self.latest) = (now, self.latest.max(now));
    }

    pub fn committed(&self) -> Position {
        if self.is_confirmed { self.log.end() } else { Position::default() }
    }

    /// What the log held at the start may not have been committed, so nothing is until `set_reach` says so.
    pub fn await_followers(&mut self) {
        (self.reach, self.is_confirmed) = (Position::default(), false);
    }

    pub fn set_reach(&mut self, reach: Position) {
        if std::mem::replace(&mut self.reach, reach) != reach {
            self.is_confirmed |= reach >= self.log.end();
            self.publish();
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn written(&self) -> Position {
        self.writer.written()
    }

    /// The bytes that are written and not committed.
    pub fn uncommitted(&self) -> u64 {
        let base = self.writer.header.base;
        self.log.bytes_between(self.log.end(), base) + (self.written() - base.max(self.log.end()))
    }

    /// The latest one, committed or not.
    pub fn snapshot(&self) -> Position {
        self.snapshot
    }

    /// Appended, and not on the disk yet.
    pub fn dirty(&self) -> u64 {
        self.writer.end() - self.writer.synced
    }

    pub fn append(&mut self, record: &Record) -> Position {
        let position = self.writer.append(record).unwrap_or_else(|needed| {
            self.roll(needed);
            self.writer.append(record).expect("the new segment was sized for it")
        });
        if matches!(
            record,
            Record::Message(_)
                | Record::Release(_)
                | Record::Close { .. }
                | Record::Move { .. }
                | Record::Tombstone { .. }
                | Record::DeleteTopic(_)
        ) {
            self.in_use_since.get_or_insert(self.now);
        }
        if let Some(tallies) = &self.tallies {
            tally::count(tallies, &self.state, record);
        }
        self.state.apply(record);
        self.recent.note(record, position, (self.writer.end() - position) as usize);
        position
    }

    /// Records of this many bytes in all, if appended next, go in one batch. A crash keeps all or none.
    pub fn make_room(&mut self, bytes: u64) {
        if let Some(needed) = self.writer.lacks_room_for(bytes) {
            self.roll(needed);
        }
    }

    /// Why a retry of this size cannot be kept. It may take the free space that sends must leave, but not the reserve.
    pub fn shortage_for_retry(&self, bytes: u64) -> Option<&str> {
        let cause = self.space.report().shortage.as_deref()?;
        let needed = self.writer.lacks_room_for(bytes)?;
        (!self.space.has_room_for_segment(needed + 8 * self.snapshot_len)).then_some(cause)
    }

    /// Where the next record goes.
    pub fn appended(&self) -> Position {
        self.writer.end()
    }

    /// For readers, which may not write to the store.
    pub fn discard(&self, damaged: RunName) {
        if let Err(error) = damaged.discard(self.log.store()) {
            log::error!("{damaged}, and cannot be removed: {error}");
        }
    }

    pub fn forget(&mut self, lane: Lane, offsets: &RoaringTreemap) {
        self.state.lanes.entry(lane).or_default().forget(offsets);
    }

    /// Has all that is appended synced at once. That is done when `committed` reaches the returned position.
    pub fn await_commit(&mut self) -> Position {
        // Commits end between batches, so one position serves everything in the open batch.
        self.awaited = self.writer.end().min(self.writer.written() + 1);
        self.awaited
    }

    /// Hands the open batch to the kernel, and starts a sync if one is called for.
    pub fn write(&mut self) {
        if self.writer.end() - self.snapshot >= BYTES_BETWEEN_SNAPSHOTS.max(16 * self.snapshot_len) {
            self.take_snapshot();
        }
        or_exit(self.writer.write(&mut self.space));
        if self.dirty() == 0 || self.syncer.is_busy() {
            return;
        }
        let waited = self.unsynced_since.get_or_insert_with(Instant::now).elapsed();
        let is_wanted =
            self.awaited > self.writer.synced && !(self.has_sync_for_a_lull() && waited < WAIT_FOR_A_LULL);
        if is_wanted || self.dirty() >= self.dirty_budget / 4 || waited >= LAZY_SYNC {
            self.prepare_sync();
            self.syncer.begin(&self.writer.file, self.writer.written());
        }
    }

    pub fn has_sync_for_a_lull(&self) -> bool {
        self.syncs_in_lulls
            && self.awaited > self.writer.synced
            && !self.expects_more
            && self.dirty() <= SMALL_SYNC
            && self.syncer.is_idle_and_quick()
    }

    /// Only while `has_sync_for_a_lull`. `collect_sync` publishes it.
    pub fn sync_here(&mut self) {
        self.prepare_sync();
        self.syncer.sync_here(&self.writer.file, self.writer.written());
    }

    fn prepare_sync(&mut self) {
        (self.unsynced_since, self.expects_more) = (None, false);
        if self.awaited > self.writer.synced && self.dirty() <= SMALL_SYNC {
            or_exit(self.writer.segment.fill_ahead(MAX_ZEROS_AHEAD.min(self.dirty_budget / 8)));
        }
    }

    /// When `write` has to be called even if nothing else happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.unsynced_since.map(|since| since + LAZY_SYNC)
    }

    /// Publishes what a finished sync covered.
    pub fn collect_sync(&mut self) {
        if let Some((synced, took)) = or_exit(self.syncer.finished()) {
            self.tallies.iter().for_each(|tallies| tallies.syncs().record(took));
            self.writer.synced = synced;
            self.publish();
        }
    }

    fn publish(&mut self) {
        let end = self.writer.synced.min(self.reach).max(self.log.end());
        let reached_snapshot = (self.log.end()..end).contains(&self.snapshot);
        or_exit(self.log.advance(end).map_err(|error| format!("cannot map the log: {error}")));
        if reached_snapshot && self.snapshot > self.writer.header.base {
            let (path, snapshot) = (self.log.store().layout.snapshot_hint(), self.snapshot);
            std::thread::spawn(move || {
                if let Err(error) = side_file::write(&FileSystem, &path, &snapshot) {
                    log::warn!("cannot write {}, so a restart will take longer: {error}", path.display());
                }
            });
        }
    }

    fn take_snapshot(&mut self) {
        let state = self.state.snapshot();
        match or_exit(self.writer.write_snapshot(&mut self.space, self.now, &state)) {
            Some(position) => (self.snapshot, self.snapshot_len) = (position, state.len() as u64),
            None => self.roll(0),
        }
    }

    /// Upkeep, about twice a second. A segment in use for `longest_use` is closed, so that it can expire.
    pub fn tick(&mut self, longest_use: Duration) {
        if self.in_use_since.is_some_and(|since| self.now.since(since) >= longest_use) {
            self.roll(0);
        } else if self.dirty() == 0 && self.marked != self.writer.written() {
            // Without it, damage to the last batch before a crash would pass for a torn write.
            or_exit(self.writer.write_mark(&mut self.space));
            self.marked = self.writer.written();
        }
        self.review_space();
    }

    fn review_space(&mut self) {
        self.space.review(self.state.pending());
    }

    /// The old segment is whole on the disk before the new one exists, so only the last can be torn.
    fn roll(&mut self, needed: u64) {
        self.roll_to(self.format(), needed);
    }

    fn roll_to(&mut self, format: u32, needed: u64) {
        self.seal(Seal::Rolled);
        let base = self.writer.header.base + self.writer.header.span;
        let header = SegmentHeader { format, base, ..self.writer.header };
        let started = start_segment(
            self.log.store(),
            &mut self.state,
            &mut self.space,
            header,
            self.segment_size,
            needed,
            self.latest,
        );
        (self.writer, self.snapshot_len) = or_exit(started);
        (self.snapshot, self.in_use_since, self.latest) = (base, None, self.now);
        self.publish();
        self.review_space();
    }

    /// Syncs everything. Nothing may be appended afterwards.
    pub fn close(&mut self) {
        self.seal(Seal::Stopped);
        self.publish();
    }

    fn seal(&mut self, seal: Seal) {
        or_exit(self.syncer.wait().and_then(|()| self.writer.seal(&mut self.space, seal)));
        self.unsynced_since = None;
    }
}

/// It chooses the span. Also returns the size of the snapshot.
fn start_segment(
    store: &Store,
    state: &mut State,
    space: &mut Space,
    header: SegmentHeader,
    preferred: u64,
    needed: u64,
    time: Time,
) -> Result<(Writer, u64), WriteError> {
    let snapshot = state.snapshot();
    // Snapshots stay a small part of the log, however small its segments are meant to be.
    let size = SegmentSize { preferred, min: 8 * snapshot.len() as u64 + needed + KIB };
    let span = size.preferred.max(size.min).next_multiple_of(4096) + SegmentHeader::HEADROOM;
    let header = SegmentHeader { span, ..header };
    let writer = Writer::create(store, space, header, size, state.epoch_history.epoch(), time, &snapshot)?;
    Ok((writer, snapshot.len() as u64))
}
