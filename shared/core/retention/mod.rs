//! Decides what has expired or is garbage, and has it removed from the files once that decision is committed.
//!
//! One job on the log's sealed segments runs at a time: an expiry, a reclaim or a recount.

mod reclaims;
mod recounts;
mod rules;
mod unread;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use std::vec;

use duemq_model::entry::IndexId;
use duemq_model::record::Record;
use duemq_model::retention::{Compacted, Cut, Reclaim, Reclaimed, Recounted, RetentionPoint};
use duemq_model::state::{State, TopicRetention};
use duemq_model::units::{Monotonic, Position, TopicId};

use crate::consume::GroupRegistry;
use crate::context::{Budget, Context, Handled, JobState};
use crate::error::Error;
use crate::ports::StoreRequest;
use crate::reply::Reply;
use crate::session::Caller;
use reclaims::Reclaims;
use recounts::Recounts;
pub use rules::{longest_time_to_keep, max_segment_age};
use unread::UnreadLosses;

const MAX_REST: Duration = Duration::from_secs(10);
/// By this time after a start, every consumer has sent a heartbeat.
const TIME_FOR_HEARTBEATS: Duration = Duration::from_secs(35);

#[derive(Default)]
pub struct Retention {
    stage: Stage,
    next_expiry: Monotonic,
    /// An operator wants the next expiry to remove messages whatever the hour.
    is_removal_ordered: bool,
    /// Everything before this position is compacted.
    compacted_up_to: Position,
    /// The topics that have got another retention since the expiry that is under way was planned.
    changed_topics: BTreeSet<TopicId>,
    readers_known_from: Monotonic,
    reclaims: Reclaims,
    recounts: Recounts,
}

#[derive(Default)]
enum Stage {
    #[default]
    Resting,

    // The stages of an expiry, in their order. It has a point only if the broker's own retention moves on.
    /// A background task looks for the latest segment that has expired.
    Searching,
    /// A background task finds how much goes of each queue.
    Measuring(Option<Arc<RetentionPoint>>),
    /// The starts of the queues and lanes are being moved, by records.
    Trimming(Trimming),
    /// No file changes until the log is committed up to `trimmed`.
    Committing {
        trimmed: Position,
        point: Arc<RetentionPoint>,
    },
    /// A background task rewrites or removes the segments before this position.
    Compacting(Position),

    /// A reclaim waits until the log is committed up to here.
    AwaitingGarbage(Position),
    Reclaiming(Reclaim),
    Recounting,
}

struct Trimming {
    point: Option<Arc<RetentionPoint>>,
    /// What has yet to be cut off the queues.
    cuts: vec::IntoIter<Cut>,
    losses: UnreadLosses,
}

impl Retention {
    pub fn new(state: &State, now: Monotonic) -> Retention {
        let awaits_readers =
            state.own_retentions().any(|(_, retention)| retention == TopicRetention::UntilRead);
        let readers_known_from = if awaits_readers { now + TIME_FOR_HEARTBEATS } else { now };
        Retention { readers_known_from, ..Retention::default() }
    }

    pub fn compacted_up_to(&self) -> Position {
        self.compacted_up_to
    }

    /// The last reclaim that has changed the log's files.
    pub fn last_reclaim(&self) -> Option<Reclaim> {
        self.reclaims.last()
    }

    /// Takes note that a topic has another retention.
    pub fn note_change(&mut self, topic: TopicId) {
        self.changed_topics.insert(topic);
        self.next_expiry = Monotonic::default();
    }

    /// Has what has expired removed now, and not in the hours of `deleteWhen`.
    pub fn remove_now(&mut self, context: &Context, caller: Caller) -> Handled {
        if !context.state().doubts.holds.is_empty() {
            return Err(Error::RemovalUnderHold);
        }
        self.is_removal_ordered = true;
        context.succeed(caller, Reply::Done)
    }

    /// `copied` is how far every other replica has the log.
    pub fn tick(&mut self, context: &mut Context, consumers: &GroupRegistry, copied: Position) {
        self.reclaims.tick(context);
        let dirty_budget = context.journal.dirty_budget() / 8;
        match &self.stage {
            Stage::Resting => self.begin_job(context, consumers, copied),
            Stage::Committing { trimmed, point } if context.journal.committed() >= *trimmed => {
                let point = point.clone();
                self.stage = Stage::Compacting(point.position);
                context.ask_store(StoreRequest::Compact {
                    point,
                    format: context.journal.format(),
                    dirty_budget,
                });
            }
            Stage::AwaitingGarbage(position) if context.journal.committed() >= *position => {
                let round = self.reclaims.round(context, copied);
                self.stage = Stage::Reclaiming(round);
                context.ask_store(StoreRequest::Reclaim { round, dirty_budget });
            }
            _ => {}
        }
    }

    fn begin_job(&mut self, context: &mut Context, consumers: &GroupRegistry, copied: Position) {
        // Nothing is removed under a hold, as an operator may need it to settle the doubt.
        let may_remove = context.state().doubts.holds.is_empty();
        if may_remove && self.reclaims.begin(context, copied) {
            self.stage = Stage::AwaitingGarbage(context.journal.await_commit());
        } else if self.recounts.begin(context) {
            self.stage = Stage::Recounting;
            context.ask_store(StoreRequest::Recount);
        } else if may_remove && (self.is_removal_ordered || context.monotonic >= self.next_expiry) {
            self.begin_expiry(context, consumers);
        }
    }

    fn begin_expiry(&mut self, context: &mut Context, consumers: &GroupRegistry) {
        // A topic that has come back to the broker's retention may have messages from before the last point.
        if std::mem::take(&mut self.changed_topics)
            .into_iter()
            .any(|topic| context.state().has_brokers_retention(topic))
        {
            self.compacted_up_to = Position::default();
        }
        self.stage = Stage::Searching;
        let is_ordered = std::mem::take(&mut self.is_removal_ordered);
        if !is_ordered && !rules::is_time_to_remove(context) {
            return self.take_point(context, consumers, None);
        }
        context.ask_store(StoreRequest::FindRetentionPoint {
            keep: rules::time_to_keep(context),
            compacted_up_to: self.compacted_up_to,
            now: rules::time_for_expiry(context)..=rules::latest_possible_time(context),
        });
    }

    fn end_expiry(&mut self, context: &Context) {
        let rest =
            rules::own_times(context).map(|keep| keep / 4).fold(max_segment_age(context), Duration::min);
        self.next_expiry = context.monotonic + rest.min(MAX_REST);
        self.stage = Stage::Resting;
    }

    pub fn take_point(
        &mut self,
        context: &mut Context,
        consumers: &GroupRegistry,
        point: Option<Arc<RetentionPoint>>,
    ) {
        assert!(matches!(self.stage, Stage::Searching), "nobody looked for a retention point");
        let consumers = (context.monotonic >= self.readers_known_from).then_some(consumers);
        let cuts = rules::cuts(context, consumers, point.as_deref());
        if cuts.is_empty() && point.is_none() {
            return self.end_expiry(context);
        }
        let expired = point.as_ref().map(|point| point.position).unwrap_or_default();
        self.stage = Stage::Measuring(point);
        if cuts.is_empty() || context.state().accounts.is_none() {
            return self.take_cuts(cuts);
        }
        context.ask_store(StoreRequest::MeasureCuts { cuts, expired });
    }

    pub fn take_cuts(&mut self, cuts: Vec<Cut>) {
        let Stage::Measuring(point) = std::mem::take(&mut self.stage) else {
            panic!("nobody has asked for cuts")
        };
        self.stage =
            Stage::Trimming(Trimming { point, cuts: cuts.into_iter(), losses: UnreadLosses::default() });
    }

    /// Moves the starts of some queues and lanes past what expires.
    pub fn trim(&mut self, context: &mut Context) -> JobState {
        let Stage::Trimming(trimming) = &mut self.stage else { return JobState::Idle };
        let mut budget = Budget::default();
        // Once the dirty budget is spent, the end of a sync brings the next turn.
        while context.journal.has_dirty_budget_to_spare() {
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
            match trimming.cuts.next() {
                Some(cut) if self.changed_topics.contains(&cut.queue.topic) => {}
                Some(cut) => trim_queue(context, &cut, &mut trimming.losses),
                None => {
                    trimming.losses.sum_up();
                    match trimming.point.take() {
                        Some(point) => {
                            trim_lanes(context, &point);
                            expire_send_once_keys(context, &point);
                            self.stage = Stage::Committing { trimmed: context.journal.await_commit(), point };
                        }
                        None => self.end_expiry(context),
                    }
                    break;
                }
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
        self.end_expiry(context);
    }

    pub fn take_reclaimed(&mut self, context: &mut Context, reclaimed: Reclaimed) {
        let Stage::Reclaiming(round) = std::mem::take(&mut self.stage) else {
            panic!("nobody asked for a reclaim")
        };
        self.reclaims.finish(context, round, reclaimed);
    }

    pub fn take_recounted(&mut self, context: &mut Context, recounted: Option<Recounted>) {
        assert!(matches!(std::mem::take(&mut self.stage), Stage::Recounting), "nobody asked for a recount");
        self.recounts.finish(context, recounted);
    }
}

fn trim_queue(context: &mut Context, cut: &Cut, losses: &mut UnreadLosses) {
    let Cut { queue, ref offsets, bytes, .. } = *cut;
    let state = context.state();
    // The span of a deleted topic ends at zero.
    let span = state.topics.span(queue);
    let start = offsets.end;
    // A group may have been moved back since the cut was planned.
    let is_unread = state.policy(queue.topic).retention == TopicRetention::UntilRead
        && state.read_by_all(queue).is_some_and(|read| read < start);
    if start <= span.start || start > span.end || is_unread {
        return;
    }
    // The measure is off if dead letters in that range have been removed.
    let bytes = bytes.filter(|_| state.count_before(queue, start) == offsets.end - offsets.start);
    losses.count(context, queue, span.start..start);
    context.journal.append(&Record::Trim { index: IndexId::Queue(queue), start, bytes });
}

fn trim_lanes(context: &mut Context, point: &RetentionPoint) {
    for (index, start) in point.lane_starts() {
        let span = context.state().span(index);
        if span.start < start && start <= span.end {
            context.journal.append(&Record::Trim { index, start, bytes: None });
        }
    }
}

fn expire_send_once_keys(context: &mut Context, point: &RetentionPoint) {
    for (topic, then) in point.state.accounts.iter().flat_map(|accounts| accounts.iter()) {
        let bytes = then.send_once_bytes;
        let now = context.state().accounts.as_ref().and_then(|accounts| accounts.get(topic));
        if now.is_some_and(|now| now.send_once_bytes_expired < bytes) {
            context.journal.append(&Record::SendOnceExpired { topic, bytes });
        }
    }
}
