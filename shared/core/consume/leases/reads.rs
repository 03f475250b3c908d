//! What leases have delivery read.
//!
//! A group has one read of each kind in a queue at a time, which serves all its receives. So no two of
//! them read the same offsets, and a read that comes to nothing has changed nothing.

use std::collections::BTreeSet;
use std::rc::Rc;

use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::link::{Job, Outcome};
use duemq_model::record::Record;
use duemq_model::state::{Ending, State};
use duemq_model::units::Queue;

use super::clock;
use super::lines::LineId;
use crate::context::Context;
use crate::reads::{PendingRequest, Reads};
use crate::session::Caller;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadKind {
    /// Messages that the group has not looked at.
    New,
    /// Messages whose leases have ended, or whose turn has come.
    Ended,
    DeadLetters,
}

pub struct LeaseRead {
    pub job: Job,
    pub(super) kind: ReadKind,
    pub(super) group: Rc<str>,
    pub(super) queue: Queue,
    /// The line that it is for. Dead letters have none.
    pub(super) line: Option<LineId>,
    /// For new messages, the group's next offset when the read began.
    pub(super) next: u64,
}

impl LeaseRead {
    /// Whether retention or a deletion has taken what it begins with.
    pub fn is_obsolete(&self, state: &State) -> bool {
        let first = match &self.job {
            Job::Pull { offsets, .. } => offsets.start,
            _ => self.listed_offsets()[0],
        };
        !state.topics.span(self.queue).contains(&first)
    }

    pub fn copies_messages(&self) -> bool {
        self.kind == ReadKind::DeadLetters
    }

    pub(super) fn max_messages(&self) -> usize {
        match &self.job {
            Job::Pull { max_messages, .. } => *max_messages,
            _ => self.listed_offsets().len(),
        }
    }

    fn listed_offsets(&self) -> &[u64] {
        match &self.job {
            Job::Pick { offsets, .. } => offsets,
            _ => &[],
        }
    }

    /// The messages of an outcome. `None` if the read has failed.
    ///
    /// The leases of messages that damage has taken for good are ended here.
    pub(super) fn picked<'a>(
        &self,
        context: &mut Context<'a>,
        outcome: Option<Outcome>,
    ) -> Option<Picked<'a>> {
        let Some(Outcome::Picked { positions, next_offset }) = outcome else { return None };
        let log = context.log;
        let found = positions.into_iter().map(|position| {
            let message = Deliverable::at(log, position)?;
            let (_, offset) = message.place().filter(|&(queue, _)| queue == self.queue)?;
            Some((offset, message))
        });
        let messages: Vec<_> = found.collect::<Option<_>>()?;

        let examined = self.listed_offsets().iter().copied().filter(|&offset| offset < next_offset);
        let is_missing = |offset: &u64| messages.binary_search_by_key(offset, |(found, _)| *found).is_err();
        let is_open = |offset: &u64| {
            context
                .state()
                .leases
                .get(&self.group, self.queue)
                .is_some_and(|open| open.get(*offset).is_some())
        };
        let lost: Vec<_> = examined.filter(is_missing).filter(is_open).collect();
        if !lost.is_empty() {
            log::error!(
                "the group {} loses {} leased messages to damage, from offset {} of {}",
                self.group,
                lost.len(),
                lost[0],
                IndexId::Queue(self.queue)
            );
            context.journal.append(&Record::SettleLeases {
                group: &self.group,
                queue: self.queue,
                offsets: lost,
            });
        }
        Some(Picked { messages, next_offset })
    }
}

/// Messages that are whole and in memory, each with its offset.
pub struct Picked<'a> {
    pub messages: Vec<(u64, Deliverable<'a>)>,
    /// The read has looked at everything before this offset.
    pub next_offset: u64,
}

/// The reads that delivery has.
#[derive(Default)]
pub struct OpenReads(BTreeSet<(Queue, ReadKind, Rc<str>)>);

impl OpenReads {
    pub fn has(&self, group: &Rc<str>, queue: Queue, kind: ReadKind) -> bool {
        self.0.contains(&(queue, kind, group.clone()))
    }

    pub fn start(&mut self, context: &mut Context, reads: &mut Reads, read: LeaseRead) {
        let is_new = self.0.insert((read.queue, read.kind, read.group.clone()));
        assert!(is_new, "a group has one read of each kind in a queue");
        let suspended = reads.suspend(context, Caller::BROKER, PendingRequest::Lease(Box::new(read)));
        suspended.expect("the broker's own reads have no limit");
    }

    pub fn finish(&mut self, read: &LeaseRead) {
        self.0.remove(&(read.queue, read.kind, read.group.clone()));
    }
}

/// The ascending offsets of up to `max` leases that have ended, as far as they are indexed.
///
/// The leases of dead letters that an operator has removed are ended here.
pub fn ended_offsets(
    context: &mut Context,
    group: &str,
    queue: Queue,
    ending: Ending,
    max: usize,
) -> Vec<u64> {
    let state = context.state();
    let Some(leases) = state.leases.get(group, queue) else { return Vec::new() };
    let indexed_end = context.indexes.end(IndexId::Queue(queue));
    let ended = leases.ended(ending, clock::now(context)).take(max).map(|lease| lease.offset);
    let (mut held, removed): (Vec<_>, Vec<_>) = ended.partition(|&offset| state.holds(queue, offset));
    if !removed.is_empty() {
        context.journal.append(&Record::SettleLeases { group, queue, offsets: removed });
    }
    held.retain(|&offset| offset < indexed_end);
    held.sort_unstable();
    held
}
