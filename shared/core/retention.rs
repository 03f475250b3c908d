//! Decides what has expired, and has it removed from the files once that decision is committed.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::vec;

use duemq_model::entry::IndexId;
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::retention::{Compacted, RetentionPoint};
use duemq_model::units::{Monotonic, Position, Queue, Time};

use crate::context::{Budget, Context, JobState};
use crate::ports::StoreRequest;

/// An expiry names this many queues with unread messages in the log, and sums up the others.
const QUEUES_NAMED: u64 = 100;
/// The same for the groups that lose messages in one queue.
const GROUPS_NAMED: usize = 10;
const MAX_REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Retention {
    stage: Stage,
    /// Everything before this position is compacted.
    compacted_up_to: Position,
}

/// The stages of one round, in their order.
enum Stage {
    Resting {
        until: Monotonic,
    },
    /// A background task looks for the latest segment that has expired.
    Searching,
    /// The starts of the queues and lanes are being moved, by records.
    Trimming(Expiry),
    /// No file changes until the log is committed up to `trimmed`.
    Committing {
        trimmed: Position,
        point: Arc<RetentionPoint>,
    },
    /// A background task rewrites or removes the segments before this position.
    Compacting(Position),
}

impl Default for Stage {
    fn default() -> Stage {
        Stage::Resting { until: Monotonic::default() }
    }
}

struct Expiry {
    point: Arc<RetentionPoint>,
    /// The indexes that have yet to be trimmed, each with its new start.
    starts: vec::IntoIter<(IndexId, u64)>,
    queues_with_unread: u64,
    /// The unread messages in the queues that the log does not name.
    unread_elsewhere: u64,
}

/// Messages expire a segment at a time, so this is how much longer than asked one may be kept.
pub fn max_segment_age(context: &Context) -> Duration {
    context.live.retention.keep / 4
}

/// Only the log knows of send-once keys, so a store that has any keeps it for their whole window.
pub fn time_to_keep(context: &Context) -> Duration {
    let keep = context.live.retention.keep;
    if context.state().has_send_once_keys { keep.max(context.live.dedup_window) } else { keep }
}

impl Retention {
    pub fn compacted_up_to(&self) -> Position {
        self.compacted_up_to
    }

    pub fn tick(&mut self, context: &mut Context) {
        match &self.stage {
            Stage::Resting { until } if context.monotonic >= *until => {
                if !may_remove_now(context) {
                    return self.rest(context);
                }
                self.stage = Stage::Searching;
                context.ask_store(StoreRequest::FindRetentionPoint {
                    keep: time_to_keep(context),
                    compacted_up_to: self.compacted_up_to,
                    now: time_for_expiry(context)..=latest_possible_time(context),
                });
            }
            Stage::Committing { trimmed, point } if context.journal.committed() >= *trimmed => {
                let point = point.clone();
                self.stage = Stage::Compacting(point.position);
                let dirty_budget = context.journal.dirty_budget() / 8;
                context.ask_store(StoreRequest::Compact {
                    point,
                    format: context.journal.format(),
                    dirty_budget,
                });
            }
            _ => {}
        }
    }

    fn rest(&mut self, context: &Context) {
        self.stage = Stage::Resting { until: context.monotonic + max_segment_age(context).min(MAX_REST) };
    }

    pub fn take_point(&mut self, context: &Context, point: Option<Arc<RetentionPoint>>) {
        assert!(matches!(self.stage, Stage::Searching), "nobody looked for a retention point");
        let Some(point) = point else { return self.rest(context) };
        let starts = Vec::from_iter(point.starts()).into_iter();
        self.stage = Stage::Trimming(Expiry { point, starts, queues_with_unread: 0, unread_elsewhere: 0 });
    }

    /// Moves the starts of some queues and lanes past what expires.
    pub fn trim(&mut self, context: &mut Context) -> JobState {
        let Stage::Trimming(expiry) = &mut self.stage else { return JobState::Idle };
        let mut budget = Budget::default();
        // Once the dirty budget is spent, the end of a sync brings the next turn.
        while context.journal.has_dirty_budget_to_spare() {
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
            let Some((index, start)) = expiry.starts.next() else {
                expiry.sum_up();
                self.stage = Stage::Committing {
                    trimmed: context.journal.await_commit(),
                    point: expiry.point.clone(),
                };
                break;
            };
            // The span of a deleted topic ends at zero.
            let span = context.state().span(index);
            if span.start < start && start <= span.end {
                if let IndexId::Queue(queue) = index {
                    expiry.count_unread(context, queue, span.start..start);
                }
                context.journal.append(&Record::Trim { index, start });
            }
        }
        JobState::Idle
    }

    pub fn take_compacted(&mut self, context: &mut Context, compacted: Compacted) {
        let Stage::Compacting(position) = self.stage else { panic!("nobody asked for a compaction") };
        if compacted.is_complete {
            self.compacted_up_to = position;
        }
        context.journal.note_compacted(position, &compacted.forgotten);
        self.rest(context);
    }
}

/// Expired messages are removed in the hours of `deleteWhen`, or at any hour if the disk is filling.
/// Nothing is removed under a hold, as an operator may need it to settle the doubt.
fn may_remove_now(context: &Context) -> bool {
    if !context.state().doubts.holds.is_empty() {
        return false;
    }
    let settings = &context.live.retention;
    let is_the_hour = context.local_time().is_some_and(|time| settings.hours & 1 << time.hour() != 0);
    is_the_hour || context.journal.disk().used_percent > settings.max_used_percent.into()
}

/// After a jump of the broker's time, what was stored during the doubt looks older than it is.
/// So until that has been kept long enough, only what came before the doubt expires.
fn time_for_expiry(context: &Context) -> Time {
    let keep = time_to_keep(context);
    let jumps = context.state().doubts.postponements.iter();
    let misleading = jumps.filter(|jump| jump.misleads_retention(context.time, keep));
    misleading.map(|jump| jump.doubted_since + keep).fold(context.time, Time::min)
}

/// A clock that has stepped back may have been right before the step.
fn latest_possible_time(context: &Context) -> Time {
    Time(context.time.0 + context.state().doubts.clock.map_or(0, |doubt| doubt.stepped_back))
}

impl Expiry {
    fn count_unread(&mut self, context: &Context, queue: Queue, expiring: Range<u64>) {
        let state = context.state();
        // A group that reads the topic starts at the beginning of a queue in which it has no offset yet.
        let groups = state
            .groups_in(queue.topic)
            .map(|group| (state.count_unconsumed(group, queue, expiring.clone()), group));
        let losers: Vec<_> = groups.filter(|&(unread, _)| unread > 0).collect();
        let has_groups = state.groups_in(queue.topic).next().is_some();
        let unread = if has_groups {
            losers.iter().map(|&(unread, _)| unread).sum()
        } else {
            expiring.end - expiring.start
        };
        if unread == 0 {
            return;
        }
        context.metrics.add(Counter::ExpiredUnconsumed, unread);
        self.queues_with_unread += 1;
        if self.queues_with_unread > QUEUES_NAMED {
            self.unread_elsewhere += unread;
            return;
        }
        let topic = state.topics.get(queue.topic).map_or("", |topic| &topic.name);
        let warn = |unread: u64, reader: &str| {
            log::warn!(
                "{unread} messages in queue {} of {topic} expired before {reader} read them",
                queue.id
            );
        };
        if !has_groups {
            warn(unread, "any group");
        }
        let (named, others) = losers.split_at(losers.len().min(GROUPS_NAMED));
        for (unread, group) in named {
            warn(*unread, &format!("the group {group}"));
        }
        if !others.is_empty() {
            warn(others.iter().map(|&(unread, _)| unread).sum(), &format!("{} more groups", others.len()));
        }
    }

    fn sum_up(&self) {
        if self.queues_with_unread > QUEUES_NAMED {
            let queues = self.queues_with_unread - QUEUES_NAMED;
            log::warn!("{} messages in {queues} more queues expired unread", self.unread_elsewhere);
        }
    }
}
