//! How far each group has read.
//!
//! Every pull may carry a commit and only the latest matters, so commits are gathered here. The core
//! has them logged at each tick, and before any command that could look at them.

use std::collections::BTreeMap;
use std::ops::Range;

use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, check_name};
use duemq_model::record::Record;
use duemq_model::state::State;
use duemq_model::units::Queue;

use super::pull_progress::PullProgress;
use super::{GroupRegistry, Rewinds, offset_history};
use crate::command::{MissingOffset, Pull, QueueName, StartingPoint};
use crate::context::{Context, Handled};
use crate::error::{Busy, Error, Limit};
use crate::metadata::topics;
use crate::reply::{PullStatus, Reply};
use crate::session::{Caller, SessionId};

/// With this many, commits are logged before the next tick, so that logging them is a short job.
const MAX_UNLOGGED_OFFSETS: usize = 1024;
/// RocketMQ takes a queue for young while its start is in memory.
const MESSAGES_IN_A_YOUNG_QUEUE: u64 = 100_000;

#[derive(Default)]
pub struct Offsets {
    /// By group.
    unlogged: BTreeMap<String, BTreeMap<Queue, OffsetChange>>,
    unlogged_count: usize,
    /// Of those, how many are the first offset of their group and queue.
    new_count: usize,
    pulls: PullProgress,
    rewinds: Rewinds,
}

#[derive(Clone, Copy)]
pub(super) struct OffsetChange {
    pub offset: u64,
    /// The consumer that committed it. `None` for an operator's reset.
    pub session: Option<SessionId>,
}

impl Offsets {
    pub fn new(rewinds: Rewinds) -> Offsets {
        Offsets { rewinds, ..Offsets::default() }
    }

    /// How to answer a pull whose offset may be from a past that the log has lost, and where it is to go on.
    pub(super) fn rewind(
        &mut self,
        context: &Context,
        session: SessionId,
        pull: &Pull,
        queue: Queue,
    ) -> Option<(PullStatus, u64)> {
        let limit = self.rewind_limit(context, pull.group, queue)?;
        let stored = context.state().offset(pull.group, queue);
        // A tool looks at any offset that it is given, and does not wait there.
        let is_tool = stored.is_none() && pull.hold.is_zero();
        if is_tool || self.rewinds.is_checked(pull.group, queue, session) {
            return None;
        }
        if pull.offset <= limit {
            self.rewinds.note_checked(pull.group, queue, session);
            return None;
        }
        // A client whose offset is moved drops what it has pulled and not consumed, so it gets that again.
        // One that commits nothing here keeps it, and only goes on from elsewhere.
        let start = context.state().topics.span(queue).start;
        Some(match pull.commit_offset.or(stored) {
            Some(committed) => (PullStatus::OffsetOutOfRange, committed.clamp(start, limit)),
            None => (PullStatus::NoMatch, limit),
        })
    }

    /// The highest offset that is certainly of this log's past. What a group has committed here, or has
    /// settled under leases, is.
    fn rewind_limit(&mut self, context: &Context, group: &str, queue: Queue) -> Option<u64> {
        let end = self.rewinds.end_at_loss(context.monotonic, queue)?;
        let state = context.state();
        let limit = end.max(state.offset(group, queue).unwrap_or(0)).max(state.topics.span(queue).start);
        Some(settled_beyond(state, group, queue, limit).unwrap_or(limit))
    }

    pub fn pulls(&self) -> &PullProgress {
        &self.pulls
    }

    pub fn pulls_mut(&mut self) -> &mut PullProgress {
        &mut self.pulls
    }

    pub fn is_full(&self) -> bool {
        self.unlogged_count >= MAX_UNLOGGED_OFFSETS
    }

    /// Takes a consumer's commit.
    pub fn commit(
        &mut self,
        context: &Context,
        session: SessionId,
        group: &str,
        queue: Queue,
        offset: u64,
    ) -> Handled {
        if let Some(settled) = settled_beyond(context.state(), group, queue, offset) {
            return Err(Error::CommitBehindLeases(settled));
        }
        if self.rewind_limit(context, group, queue).is_some_and(|limit| offset > limit)
            && !self.rewinds.is_any_checked(group, queue)
        {
            return Err(Busy::OffsetOfLostPast.into());
        }
        self.change(context, group, queue, OffsetChange { offset, session: Some(session) })
    }

    /// Takes an operator's reset.
    pub(super) fn reset(&mut self, context: &Context, group: &str, queue: Queue, offset: u64) -> Handled {
        self.change(context, group, queue, OffsetChange { offset, session: None })?;
        self.pulls.forget(group, queue);
        Ok(())
    }

    fn change(&mut self, context: &Context, group: &str, queue: Queue, mut change: OffsetChange) -> Handled {
        check_name("group", group, limits::GROUP_NAME)?;
        let state = context.state();
        // An offset beyond the end would skip messages that have yet to come.
        change.offset = change.offset.min(state.topics.span(queue).end);
        if let Some(unlogged) = self.unlogged.get_mut(group).and_then(|changes| changes.get_mut(&queue)) {
            *unlogged = change;
            return Ok(());
        }
        match state.offset(group, queue) {
            Some(logged) if logged == change.offset => return Ok(()),
            Some(_) => {}
            None if state.offset_count() + self.new_count >= limits::CONSUMER_OFFSETS => {
                return Err(Limit::ConsumerOffsets.into());
            }
            None => self.new_count += 1,
        }
        self.unlogged_count += 1;
        self.unlogged.entry(group.into()).or_default().insert(queue, change);
        Ok(())
    }

    /// Appends the gathered offsets, each after the history that explains it.
    pub fn log(&mut self, context: &mut Context, consumers: &GroupRegistry) {
        self.unlogged_count = 0;
        self.new_count = 0;
        for (group, changes) in std::mem::take(&mut self.unlogged) {
            for (queue, change) in changes {
                if settled_beyond(context.state(), &group, queue, change.offset).is_some() {
                    continue;
                }
                let pulls = self.pulls.get(&group, queue);
                for entry in offset_history::entries_for(context, consumers, pulls, &group, queue, change) {
                    context.journal.append(&Record::OffsetHistoryEntry { group: &group, queue, entry });
                }
                self.pulls.note_commit(&group, queue, context.monotonic);
                context.journal.append(&Record::Offset { group: &group, queue, offset: change.offset });
            }
        }
    }

    pub fn read(
        &self,
        context: &Context,
        consumers: &GroupRegistry,
        caller: Caller,
        group: &str,
        name: QueueName,
        if_missing: MissingOffset,
    ) -> Handled {
        assert!(self.unlogged.is_empty(), "offsets are logged before a command reads them");
        let state = context.state();
        let queue = topics::find_queue(state, name).ok();
        let offset = queue.and_then(|queue| state.offset(group, queue)).or_else(|| {
            let span = queue.map_or(0..0, |queue| state.topics.span(queue));
            starting_offset(consumers, caller, group, name.topic, span, if_missing)
        });
        context.succeed(caller, Reply::Offset(offset.ok_or(Error::NoOffset)?))
    }
}

/// The group's offset, if its leases have taken that beyond `offset`. A commit there would bring back what
/// they have acknowledged, as would that of a consumer which is the last to hear that its group now leases.
pub(super) fn settled_beyond(state: &State, group: &str, queue: Queue, offset: u64) -> Option<u64> {
    Some(state.leases.get(group, queue)?.first_unsettled()).filter(|&settled| settled > offset)
}

pub(super) fn is_young(span: &Range<u64>) -> bool {
    span.start == 0 && span.end <= MESSAGES_IN_A_YOUNG_QUEUE
}

/// Where a group starts in a queue in which it has no offset. `None` lets the client choose.
fn starting_offset(
    consumers: &GroupRegistry,
    caller: Caller,
    group: &str,
    topic: &str,
    span: Range<u64>,
    if_missing: MissingOffset,
) -> Option<u64> {
    if if_missing == MissingOffset::Report {
        return None;
    }
    // Every retry is the group's to consume. Left to choose, a client that starts at a time jumps to the end.
    if topic.strip_prefix(RETRY_PREFIX) == Some(group) {
        return Some(span.start);
    }
    // On a young queue a new group starts at the beginning even if it asks for the end, as in RocketMQ.
    // Otherwise what arrives before its first rebalance would be skipped.
    let if_young = is_young(&span).then_some(0);
    let Some(member) = consumers.member(group, caller.session) else { return if_young };
    match (if_missing, member.settings.starting_point) {
        (MissingOffset::ClientMayChoose, StartingPoint::Time) => None,
        (MissingOffset::ClientMayChoose, _) => if_young,
        _ if member.settings.is_pulling => if_young,
        // The broker is not told the time at which a consumer wants to start.
        (_, StartingPoint::First | StartingPoint::Time) => Some(span.start),
        _ => if_young.or(Some(span.end)),
    }
}
