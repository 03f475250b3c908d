//! The state and the log, changed together.
//! Nothing else appends, and nothing else says when a reply may leave.
//!
//! A segment ends only between two steps. So the records of one step share a batch, and a crash keeps
//! all of them or none.

mod gates;
mod invariants;
mod mass_closings;
mod metering;
mod recent_keys;
mod segment;
mod send_once_keys;
mod syncs;
mod tails;
mod waits;

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use duemq_model::disk::{BYTES_BESIDE_PENDING_RECORD, DiskReport};
use duemq_model::lane::Lane;
use duemq_model::link::HighWatermark;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::record::{Message, Placement, Record, Seal};
use duemq_model::segment::{FORMAT, SegmentHeader, StoreSecret};
use duemq_model::settings::Flush;
use duemq_model::state::{Accounts, State};
use duemq_model::units::{MIB, Monotonic, Position, Time};
use roaring::RoaringTreemap;

use mass_closings::MassClosings;
pub use recent_keys::{RecentKeys, RecentRecord};
use segment::{ActiveSegment, NewSegment, size_for_log};
use send_once_keys::SendOnceKeys;
use syncs::Syncs;
pub use tails::QueueTails;
pub use waits::DUE_SOON;

use crate::ports::{LogOperation, Outputs, StoreRequest};
use crate::settings::Settings;

/// Sends wait while the followers lack this much.
const MAX_UNCOPIED_BYTES: u64 = 64 * MIB;
/// Between two snapshots come at least this many times a snapshot's bytes.
const MIN_SNAPSHOT_SPACING: u64 = 16;
const MAX_GAPS_KEPT: usize = 4096;
/// A retry leaves this much of the disk to the indexes and to the next segment.
const FREE_BYTES_BEYOND_RETRIES: u64 = 3 * MIB;

/// Where a journal begins.
pub struct JournalStart {
    pub state: State,
    /// The header of the first segment, at a base where no position has been used.
    pub header: SegmentHeader,
    /// The bytes in the log's files.
    pub log_bytes: u64,
    /// No record in the log is later than this.
    pub time: Time,
    /// The last time in the log.
    pub last_ran: Time,
    pub dirty_budget: u64,
}

pub struct Journal {
    state: State,
    recent_keys: RecentKeys,
    tails: QueueTails,
    send_once_keys: SendOnceKeys,
    segment: ActiveSegment,
    syncs: Syncs,
    metrics: Metrics,
    flush: Flush,
    segment_size: u64,
    bytes_between_snapshots: u64,
    is_closed: bool,
    /// A segment has been started since the peers were last served.
    has_rolled: bool,
    /// The positions that the latest segments left unused, oldest first.
    gaps: VecDeque<Range<Position>>,

    /// What is committed. Until the followers have the start of the term, it is what will be then.
    floor: Position,
    /// `None` if commits do not depend on followers.
    replication: Option<FollowerProgress>,
    /// Counts the times that compaction has replaced segments.
    generation: u64,
    /// Sends before this position need no commit for their responses, or get none.
    answered_without_commit: Cell<Position>,
    /// Somebody waits for the log to be indexed up to here.
    awaited_in_index: Cell<Position>,

    disk: DiskReport,
    /// The messages that have been parked since `disk` was made.
    parked_since_review: u64,
    last_ran: Time,
    now: Time,
    /// The latest time since the active segment opened. The next one opens no earlier, so that a
    /// step back of the clock cannot make this one's messages look old.
    latest: Time,
    /// When the active segment got its first record about a message.
    in_use_since: Option<Time>,
    /// The end of the last batch that had no records.
    marked: Position,
    snapshot: Position,
    snapshot_len: u64,
    mass_closings: MassClosings,
}

/// How far the followers let the log be committed.
#[derive(Default)]
struct FollowerProgress {
    reach: Position,
    /// The followers have the start of the term. What the log held before that may never have been committed.
    is_confirmed: bool,
    /// Why nothing can be committed, once that has lasted long enough to refuse requests.
    stall: Option<String>,
}

impl Journal {
    pub fn start(
        start: JournalStart,
        settings: &Settings,
        metrics: Metrics,
        outputs: &mut dyn Outputs,
    ) -> Self {
        let JournalStart { mut state, header, log_bytes, time, last_ran, dirty_budget } = start;
        open_accounts(&mut state, header.format);
        let snapshot = state.snapshot();
        let epoch = state.epoch_history.epoch();
        let preferred_size = size_for_log(log_bytes, settings.segment_size);
        let first = NewSegment { header, preferred_size, epoch, time, snapshot: &snapshot };
        let segment = ActiveSegment::start(first, outputs);
        outputs.ask_store(StoreRequest::ReviewDisk { pending: state.pending() });
        let end = segment.written();
        let older_keys_end = state.has_send_once_keys.then_some(header.base);
        Journal {
            state,
            send_once_keys: SendOnceKeys::new(older_keys_end, settings.tuning.recent_keys as u64),
            recent_keys: RecentKeys::new(header.secret, header.base, settings.tuning.recent_keys),
            tails: QueueTails::new(settings.tuning.tail_entries),
            segment,
            syncs: Syncs::new(end, dirty_budget, settings.flush),
            metrics,
            flush: settings.flush,
            segment_size: settings.segment_size,
            bytes_between_snapshots: settings.tuning.bytes_between_snapshots,
            is_closed: false,
            has_rolled: false,
            gaps: VecDeque::new(),
            floor: end,
            replication: None,
            generation: 0,
            answered_without_commit: Cell::new(end),
            awaited_in_index: Cell::new(end),
            disk: DiskReport::default(),
            parked_since_review: 0,
            last_ran,
            now: time,
            latest: time,
            in_use_since: None,
            marked: header.base,
            snapshot: header.base,
            snapshot_len: snapshot.len() as u64,
            mass_closings: MassClosings::default(),
        }
    }

    // What services read

    /// What the log adds up to, with every record that has been appended.
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn recent_keys(&self) -> &RecentKeys {
        &self.recent_keys
    }

    pub fn tails(&self) -> &QueueTails {
        &self.tails
    }

    pub fn tails_mut(&mut self) -> &mut QueueTails {
        &mut self.tails
    }

    pub fn secret(&self) -> StoreSecret {
        self.segment.header().secret
    }

    /// No record of a later format may be appended.
    pub fn format(&self) -> u32 {
        self.segment.header().format
    }

    /// Everything before this position is on the disk, and on those of the followers that are in sync.
    pub fn committed(&self) -> Position {
        if self.is_confirmed() { self.floor } else { Position::default() }
    }

    /// Nothing after this position has ever been committed.
    pub fn floor(&self) -> Position {
        self.floor
    }

    pub fn high_watermark(&self) -> HighWatermark {
        HighWatermark { committed: self.committed(), generation: self.generation }
    }

    /// False from the start of a term until the followers have that start.
    pub fn is_confirmed(&self) -> bool {
        self.replication.as_ref().is_none_or(|followers| followers.is_confirmed)
    }

    /// Whether the log is known to have damage that is not mended.
    pub fn has_damage(&self) -> bool {
        self.metrics.get(Counter::UnmendedStretches) > 0
    }

    /// The last ingest is known to have run until this time.
    pub fn last_ran(&self) -> Time {
        self.last_ran
    }

    pub fn time(&self) -> Time {
        self.now
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn written(&self) -> Position {
        self.segment.written()
    }

    /// The positions in the active segment, as far as it is filled.
    pub fn active_segment(&self) -> Range<Position> {
        self.segment.header().base..self.segment.end()
    }

    /// The position of the latest snapshot, committed or not.
    pub fn snapshot(&self) -> Position {
        self.snapshot
    }

    pub fn dirty_budget(&self) -> u64 {
        self.syncs.dirty_budget()
    }

    /// The bytes that are appended and not on the disk yet.
    pub fn dirty_bytes(&self) -> u64 {
        self.segment.end() - self.syncs.synced()
    }

    /// The bytes of the records between two recent positions.
    /// Their difference would count the gaps between segments too.
    pub fn bytes_between(&self, from: Position, to: Position) -> u64 {
        let gaps = self.gaps.iter().rev().take_while(|gap| gap.end > from);
        (to - from) - gaps.map(|gap| gap.end.min(to) - gap.start.max(from)).sum::<u64>()
    }

    /// Background work waits before the dirty budget is spent, which leaves the rest of it to releases.
    pub fn has_dirty_budget_to_spare(&self) -> bool {
        self.dirty_bytes() < self.dirty_budget() / 4 * 3
    }

    /// Sends wait for the disk as background work does, and also for followers that are far behind.
    pub fn has_room_for_sends(&self) -> bool {
        let followers_keep_up = self.replication.as_ref().is_none_or(|followers| {
            // During a stall, sends are refused and need not wait.
            self.bytes_between(self.floor, self.written()) < MAX_UNCOPIED_BYTES || followers.stall.is_some()
        });
        self.has_dirty_budget_to_spare() && followers_keep_up
    }

    /// Why nothing can be committed for now, if replicas are missing.
    pub fn replica_stall(&self) -> Option<&str> {
        self.replication.as_ref()?.stall.as_deref()
    }

    pub fn disk(&self) -> &DiskReport {
        &self.disk
    }

    /// The bytes of the disk that are free beyond the floor and the reserve.
    #[inline]
    pub fn spare_bytes(&self) -> u64 {
        self.disk.spare.saturating_sub(self.parked_since_review * BYTES_BESIDE_PENDING_RECORD)
    }

    /// Why a retry with this many bytes of properties and body cannot be kept.
    ///
    /// A retry may take the free space that sends must leave, but not the reserve.
    pub fn shortage_for_retry(&self, bytes: usize) -> Option<&str> {
        let cause = self.disk.shortage.as_deref()?;
        if self.segment.has_room_for(bytes as u64) {
            return None;
        }
        let overflow = (self.segment.end() + bytes as u64) - self.segment.allocated_end();
        let needed = overflow + 8 * self.snapshot_len + FREE_BYTES_BEYOND_RETRIES;
        (self.disk.free < needed).then_some(cause)
    }

    // What services change

    /// Adds a record to the log and applies it to the state. Returns its position.
    pub fn append(&mut self, record: &Record) -> Position {
        assert!(!self.is_closed, "the log is sealed");
        self.assert_fits_state(record);
        let without_sizes = self.state.accounts.is_none().then(|| record.without_sizes()).flatten();
        let position = self.segment.append(without_sizes.as_ref().unwrap_or(record));
        self.mass_closings.note(record);
        if metering::concerns_messages(record) {
            self.in_use_since.get_or_insert(self.now);
        }
        if let Record::Message(Message { placement: Placement::Parked { .. }, .. }) = record {
            self.parked_since_review += 1;
        }
        metering::count(&self.metrics, &self.state, record);
        self.state.apply(record);
        self.recent_keys.note(record, position, (self.segment.end() - position) as usize);
        self.prepare_for_readers(record, position);
        position
    }

    /// Appends a setting twice, so that one flipped bit cannot undo it.
    pub fn append_twice(&mut self, record: &Record) {
        self.append(record);
        self.append(record);
    }

    /// Takes what compaction has done up to `position`, which the state has to follow without a record.
    pub fn note_compacted(&mut self, position: Position, forgotten: &BTreeMap<Lane, RoaringTreemap>) {
        self.recent_keys.forget_before(position);
        for (&lane, offsets) in forgotten {
            self.state.lanes.entry(lane).or_default().forget(offsets);
        }
        self.generation += 1;
    }

    /// Has the log's readers map its files again, after a mend or a reclaim has changed them.
    pub fn note_files_changed(&mut self) {
        self.generation += 1;
    }

    // What the core's loop drives

    pub fn set_time(&mut self, now: Time) {
        self.now = now;
        self.latest = self.latest.max(now);
    }

    /// Ends a group of records that belong together. A full segment is followed by the next one here.
    pub fn end_step(&mut self, outputs: &mut dyn Outputs) {
        if !self.is_closed && !self.segment.has_room_for(0) {
            self.roll(self.format(), outputs);
        }
    }

    /// Hands the open batch to the kernel, and starts a sync if one is called for.
    pub fn write(&mut self, now: Monotonic, outputs: &mut dyn Outputs) {
        self.end_step(outputs);
        let spacing = self.bytes_between_snapshots.max(MIN_SNAPSHOT_SPACING * self.snapshot_len);
        if self.segment.end() - self.snapshot >= spacing {
            self.take_snapshot(outputs);
        }
        self.segment.write(self.syncs.synced(), outputs);
        self.syncs.start_if_due(self.written(), now, outputs);
    }

    /// A new segment commits all before it, and no sync will end to say so.
    /// So it calls for a turn of its own.
    pub fn has_news_of_roll(&self) -> bool {
        self.has_rolled
    }

    pub fn forget_roll(&mut self) {
        self.has_rolled = false;
    }

    fn take_snapshot(&mut self, outputs: &mut dyn Outputs) {
        self.mass_closings = MassClosings::default();
        let snapshot = self.state.snapshot();
        if self.segment.has_room_for(snapshot.len() as u64) {
            self.snapshot = self.segment.write_snapshot(self.now, &snapshot, self.syncs.synced(), outputs);
            self.snapshot_len = snapshot.len() as u64;
        } else {
            self.roll(self.format(), outputs);
        }
    }

    /// When `write` has to be called even if nothing else happens.
    pub fn deadline(&self) -> Option<Monotonic> {
        self.syncs.deadline()
    }

    pub fn wants_lull(&self) -> bool {
        self.syncs.wants_lull(self.written())
    }

    /// Has the main thread sync the log, if that is wanted.
    pub fn use_lull(&mut self, now: Monotonic, outputs: &mut dyn Outputs) {
        if self.wants_lull() {
            let announce = || self.metrics.set(Counter::SyncingSince, now.0 as u64);
            self.syncs.start_inline(self.segment.written(), now, outputs, announce);
        }
    }

    pub fn note_synced(&mut self, end: Position, took: Duration, outputs: &mut dyn Outputs) {
        assert!(end <= self.written(), "a sync covers only what was written");
        self.metrics.syncs().record(took);
        self.syncs.finish(end, took);
        self.advance_floor(outputs);
    }

    pub fn note_allocated(&mut self, end: Position) {
        self.segment.note_allocated(end);
    }

    pub fn note_disk(&mut self, report: DiskReport) {
        self.disk = report;
        self.parked_since_review = 0;
    }

    pub fn set_dirty_budget(&mut self, bytes: u64) {
        self.syncs.set_dirty_budget(bytes);
    }

    /// From now on, nothing is committed until `note_followers` says so.
    pub fn await_followers(&mut self) {
        self.replication = Some(FollowerProgress::default());
    }

    /// Takes how far the followers let the log be committed, and why they have stalled if they have.
    pub fn note_followers(&mut self, reach: Position, stall: Option<&str>, outputs: &mut dyn Outputs) {
        let Some(followers) = &mut self.replication else { return };
        if followers.stall.as_deref() != stall {
            followers.stall = stall.map(String::from);
        }
        followers.reach = reach;
        followers.is_confirmed |= reach >= self.floor;
        self.advance_floor(outputs);
    }

    fn advance_floor(&mut self, outputs: &mut dyn Outputs) {
        let reach = self.replication.as_ref().map_or(Position(u64::MAX), |followers| followers.reach);
        let floor = self.syncs.synced().min(reach).max(self.floor);
        // Recovery finds the snapshots that open a segment without a hint.
        let is_within_segment = self.snapshot > self.segment.header().base;
        if is_within_segment && (self.floor..floor).contains(&self.snapshot) {
            outputs.ask_store(StoreRequest::NoteSnapshot(self.snapshot));
        }
        self.floor = floor;
    }

    /// Upkeep. A segment that has been in use for `max_segment_age` is closed, so that it can expire.
    pub fn tick(&mut self, max_segment_age: Duration, outputs: &mut dyn Outputs) {
        if self.in_use_since.is_some_and(|since| self.now.since(since) >= max_segment_age) {
            return self.roll(self.format(), outputs);
        }
        let may_take_snapshot =
            self.segment.end() - self.snapshot >= MIN_SNAPSHOT_SPACING * self.snapshot_len;
        if self.mass_closings.has_ended() && may_take_snapshot {
            self.take_snapshot(outputs);
        }
        if self.dirty_bytes() == 0 && self.marked != self.written() {
            // A batch of no records tells recovery that those before it were synced. Without it,
            // damage to the last batch before a crash would pass for a torn write.
            self.segment.open_batch();
            self.segment.write(self.syncs.synced(), outputs);
            self.marked = self.written();
        }
        outputs.ask_store(StoreRequest::ReviewDisk { pending: self.state.pending() });
    }

    /// Ends the active segment before it is full, so that it can be compacted.
    pub fn roll_early(&mut self, outputs: &mut dyn Outputs) {
        self.roll(self.format(), outputs);
    }

    /// Starts a segment of the newest format.
    pub fn upgrade(&mut self, outputs: &mut dyn Outputs) {
        self.roll(FORMAT, outputs);
    }

    /// The old segment is whole on the disk before the new one exists, so only the last can be torn.
    fn roll(&mut self, format: u32, outputs: &mut dyn Outputs) {
        self.seal(Seal::Rolled, outputs);
        let old = self.segment.header();
        let header = SegmentHeader { format, base: old.base + old.span, ..old };
        if self.gaps.len() == MAX_GAPS_KEPT {
            self.gaps.pop_front();
        }
        self.gaps.push_back(self.written()..header.base);
        open_accounts(&mut self.state, format);
        self.mass_closings = MassClosings::default();
        let snapshot = self.state.snapshot();
        // The disk's report is from the last review, which a flood may have outrun.
        let log_bytes = self.disk.log_bytes.max(self.written() - old.base);
        let next = NewSegment {
            header,
            preferred_size: size_for_log(log_bytes, self.segment_size),
            epoch: self.state.epoch_history.epoch(),
            time: self.latest,
            snapshot: &snapshot,
        };
        self.segment = ActiveSegment::start(next, outputs);
        self.snapshot = header.base;
        self.snapshot_len = snapshot.len() as u64;
        self.in_use_since = None;
        self.has_rolled = true;
        self.latest = self.now;
        self.syncs.note_synced_in_place(self.written());
        self.advance_floor(outputs);
        outputs.ask_store(StoreRequest::ReviewDisk { pending: self.state.pending() });
    }

    /// Syncs everything. Nothing may be appended afterwards.
    pub fn close(&mut self, outputs: &mut dyn Outputs) {
        self.seal(Seal::Stopped, outputs);
        self.is_closed = true;
        self.advance_floor(outputs);
    }

    fn seal(&mut self, seal: Seal, outputs: &mut dyn Outputs) {
        self.segment.write(self.syncs.synced(), outputs);
        outputs.write_log(LogOperation::Seal(seal));
        self.syncs.note_synced_in_place(self.written());
    }

    /// Comes before every flush of the connections, so that a tool which reads the log
    /// sees all that a client was told.
    pub fn publish_metrics(&self) {
        self.publish_answered();
        let syncing_since = self.syncs.syncing_since().unwrap_or_default();
        self.metrics.set(Counter::OpenLeases, self.state.leases.open_count() as u64);
        self.metrics.set(Counter::DirtyBytes, self.dirty_bytes());
        self.metrics.set(Counter::DirtyBudget, self.dirty_budget());
        self.metrics.set(Counter::Committed, self.floor.0);
        self.metrics.set(Counter::CommittedInStore, self.secret().fingerprint());
        self.metrics.set(Counter::SyncingSince, syncing_since.0 as u64);
        self.metrics.set(Counter::DiskFull, self.disk.shortage.is_some().into());
        self.metrics.set(Counter::SpareBytes, self.spare_bytes());
    }
}

/// A store gets its accounts with the snapshot that opens its first segment of a format that has them.
fn open_accounts(state: &mut State, format: u32) {
    if format >= Record::ACCOUNT_FORMAT && state.accounts.is_none() {
        state.accounts = Some(Box::new(Accounts::opened_in(state)));
    }
}
