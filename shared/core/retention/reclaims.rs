//! Decides when to compact segments that have not expired, for the garbage in them.

use std::ops::RangeInclusive;
use std::time::Duration;

use duemq_model::metrics::Counter;
use duemq_model::retention::{Reclaim, Reclaimed};
use duemq_model::state::Garbage;
use duemq_model::units::{MIB, Monotonic, Position};

use crate::context::Context;

/// A disk counts as tight for this long after it was, so that all of a mass cancel is freed and not only its start.
const STAYS_TIGHT_FOR: Duration = Duration::from_secs(60);
/// By then the log's readers have let go of the files that a round has removed, and their room is free.
const MIN_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE_ON_TIGHT_DISK: Duration = Duration::from_secs(20);
/// On a disk with room, the pause after a round is this many times as long as the round.
const PAUSE_PER_ROUND: u32 = 10;
/// How much of a segment has to be garbage, so that a freed byte costs a copy of one byte at most.
const GARBAGE_PERCENT: u64 = 50;
const GARBAGE_PERCENT_WHEN_TIGHT: RangeInclusive<u64> = 4..=20;

#[derive(Default)]
pub struct Reclaims {
    tight_until: Monotonic,
    not_before: Monotonic,
    started: Monotonic,
    /// The last round that has changed the log's files.
    last: Option<Reclaim>,
    /// The garbage that the rounds so far have known of.
    known: Garbage,
    /// The last round had to leave garbage from here on, in the active segment or in what a reader still needed.
    left_from: Option<Position>,
    /// The last round has left work for the next.
    has_more: bool,
    /// The base of the active segment, and the bytes of all garbage when it began.
    at_last_roll: Option<(Position, u64)>,
}

impl Reclaims {
    pub fn last(&self) -> Option<Reclaim> {
        self.last
    }

    /// Keeps track of the disk and of the active segment.
    pub fn tick(&mut self, context: &Context) {
        if context.journal.disk().is_tight() {
            if context.monotonic >= self.tight_until {
                self.not_before = self.not_before.min(context.monotonic + MIN_PAUSE);
            }
            self.tight_until = context.monotonic + STAYS_TIGHT_FOR;
        }
        let base = context.journal.active_segment().start;
        if self.at_last_roll.is_none_or(|(known_base, _)| known_base != base) {
            self.at_last_roll = Some((base, total(garbage_of(context))));
        }
    }

    /// Whether a round is due. This may end the active segment, for the garbage in it.
    pub fn begin(&mut self, context: &mut Context, copied: Position) -> bool {
        if context.state().accounts.is_none() || context.monotonic < self.not_before {
            return false;
        }
        let garbage = garbage_of(context);
        let is_tight = self.is_tight(context);
        let min_garbage = MIB.min(context.settings.segment_size / 8);
        let active = context.journal.active_segment();
        let since_roll = total(garbage) - self.at_last_roll.map_or(0, |(_, bytes)| bytes);
        let should_roll = is_tight && since_roll >= min_garbage.max((active.end - active.start) / 4);
        let new_cancelled = if is_tight { garbage.cancelled - self.known.cancelled } else { 0 };
        let has_new = garbage.unwanted - self.known.unwanted + new_cancelled >= min_garbage;
        let can_reach_rest = self
            .left_from
            .is_some_and(|from| from < active.start && self.limit(context, copied) > active.start);
        if !(should_roll || has_new || can_reach_rest || self.has_more) {
            return false;
        }
        if should_roll {
            let (journal, outputs) = context.journal_and_outputs();
            journal.roll_early(outputs);
        }
        self.known = Garbage { cancelled: self.known.cancelled + new_cancelled, ..garbage };
        let is_garbage_sealed = should_roll || (!has_new && (can_reach_rest || self.left_from.is_none()));
        self.left_from = (!is_garbage_sealed).then_some(active.start);
        true
    }

    /// The round to run, now that all the garbage which `begin` knew of is committed.
    /// `copied` is how far every other replica has the log.
    pub fn round(&mut self, context: &Context, copied: Position) -> Reclaim {
        self.started = context.monotonic;
        let before = self.limit(context, copied);
        if before <= context.journal.active_segment().start {
            self.left_from = Some(Position::default());
        }
        let number = self.last.map_or(0, |last| last.number + 1);
        let is_disk_tight = self.is_tight(context);
        // The less is spare, the more a freed byte is worth: garbage of half the spare part of the log is enough.
        let disk = context.journal.disk();
        let (least, most) = GARBAGE_PERCENT_WHEN_TIGHT.into_inner();
        let when_tight = (50 * disk.spare / disk.log_bytes.max(1)).clamp(least, most);
        let min_garbage_percent = if is_disk_tight { when_tight } else { GARBAGE_PERCENT };
        Reclaim { number, before, is_disk_tight, min_garbage_percent }
    }

    pub fn finish(&mut self, context: &mut Context, round: Reclaim, reclaimed: Reclaimed) {
        let Reclaimed { freed_bytes, copied_bytes, has_changed, has_more } = reclaimed;
        if has_changed {
            self.last = Some(round);
            context.journal.note_files_changed();
        }
        if freed_bytes > 0 {
            log::info!(
                "freed {} KiB of the log, and copied {} KiB for that",
                freed_bytes >> 10,
                copied_bytes >> 10
            );
            context.metrics.add(Counter::ReclaimedBytes, freed_bytes);
            context.metrics.add(Counter::ReclaimCopiedBytes, copied_bytes);
        }
        self.has_more = has_more;
        let pause = match (context.monotonic - self.started) * PAUSE_PER_ROUND {
            _ if has_more => MIN_PAUSE,
            pause if self.is_tight(context) => pause.min(MAX_PAUSE_ON_TIGHT_DISK),
            pause => pause,
        };
        self.not_before = context.monotonic + pause.max(MIN_PAUSE);
    }

    fn is_tight(&self, context: &Context) -> bool {
        context.monotonic < self.tight_until
    }

    /// A replica that lacks a compacted segment has to copy the whole log again, which only a tight disk is worth.
    fn limit(&self, context: &Context, copied: Position) -> Position {
        let indexed = context.indexes.indexed();
        if self.is_tight(context) { indexed } else { indexed.min(copied) }
    }
}

fn garbage_of(context: &Context) -> Garbage {
    context.state().accounts.as_ref().map(|accounts| accounts.garbage).unwrap_or_default()
}

fn total(garbage: Garbage) -> u64 {
    garbage.unwanted + garbage.cancelled
}
