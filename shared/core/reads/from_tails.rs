//! Serves the pulls of consumers that have caught up, from the tails of their queues.
//!
//! A pull that would take long or might wait for the disk is left to delivery.

use std::time::Duration;

use duemq_model::deliverable::ResidentStretches;
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::{Filter, JobId};
use duemq_model::record::{Record, Stored};
use duemq_model::units::{KIB, Position, Queue};

use super::table::{Awaiting, Suspended};
use super::{PendingPull, PendingRequest, Reads};
use crate::consume::pulls;
use crate::context::{Budget, Context, Handled};
use crate::session::Caller;

/// The main thread checks the bodies of such a pull, so it takes no more than this.
const BYTES_PER_PULL: u64 = 64 * KIB;
/// A tail outlasts its last pull by this time, in which a consumer that keeps up asks again.
const KEPT_AFTER_PULL: Duration = Duration::from_secs(1);

/// Messages that are whole and in memory.
struct Picked {
    positions: Vec<Position>,
    /// The bytes of their records.
    bytes: u64,
    next_offset: u64,
}

impl Picked {
    fn respond(&self, context: &Context, caller: Caller, pull: &PendingPull) {
        pulls::respond_with_picked(context, caller, pull, &self.positions, self.bytes, self.next_offset);
    }
}

impl Reads {
    /// Responds to a pull from its queue's tail, or else suspends it.
    pub fn pull(&mut self, context: &mut Context, caller: Caller, pull: PendingPull) -> Handled {
        if let Some(queue) = pull.queue_with_tail()
            && pull.offset >= context.indexes.end(pull.index)
        {
            let end = context.state().topics.span(queue).end;
            context.journal.tails_mut().follow(queue, end, pull.hold_until + KEPT_AFTER_PULL);
        }
        let Some(picked) = pick(context, caller, &pull) else {
            return self.suspend(context, caller, PendingRequest::Pull(pull));
        };
        picked.respond(context, caller, &pull);
        Ok(())
    }

    /// Serves the pulls that wait for a queue whose tail has grown. Returns that queue, if there is one.
    pub fn serve_grown_tail(&mut self, context: &mut Context, budget: &mut Budget) -> Option<Queue> {
        let queue = context.journal.tails_mut().next_grown(context.readable_end)?;
        for id in self.table.take_awaiting(IndexId::Queue(queue)) {
            let is_served = !budget.is_spent(context) && self.serve_from_tail(context, id);
            if !is_served {
                context.journal.await_index();
                self.table.set_awaiting(id, Awaiting::Turn);
            }
        }
        Some(queue)
    }

    /// Says whether the request has been dealt with.
    fn serve_from_tail(&mut self, context: &Context, id: JobId) -> bool {
        let Some(&Suspended { caller, request: PendingRequest::Pull(ref pull), .. }) = self.table.get(id)
        else {
            return false;
        };
        let index = pull.index;
        if pull.offset >= context.visible(index).end {
            self.table.set_awaiting(id, Awaiting::Index(index));
            return true;
        }
        let Some(picked) = pick(context, caller, pull) else { return false };
        picked.respond(context, caller, pull);
        self.take(context, id);
        true
    }
}

impl PendingPull {
    /// The pull's queue, unless the pull is of a kind that only delivery serves.
    pub(super) fn queue_with_tail(&self) -> Option<Queue> {
        let IndexId::Queue(queue) = self.index else { return None };
        let is_plain = !matches!(self.filter, Filter::Sql(_))
            && self.stored_tags.is_none()
            && self.leasing_group.is_none();
        is_plain.then_some(queue)
    }
}

/// `None` if the tail does not take the pull any further.
fn pick(context: &Context, caller: Caller, pull: &PendingPull) -> Option<Picked> {
    let queue = pull.queue_with_tail()?;
    let state = context.state();
    let tails = context.journal.tails();
    let live = state.first_live_range(queue, pull.offset..tails.committed_end(queue));
    let is_held = live.start == pull.offset && state.topics.span(queue).contains(&pull.offset);
    if live.is_empty() || !is_held || context.is_congested(caller.session) {
        return None;
    }

    let mut picked = Picked { positions: Vec::new(), bytes: 0, next_offset: pull.offset };
    let mut resident = ResidentStretches::default();
    let max_entries = (live.end - live.start).min(limits::ENTRIES_EXAMINED_PER_PULL);
    for entry in tails.entries_from(queue, pull.offset).take(max_entries as usize) {
        if picked.positions.len() == pull.max_messages {
            break;
        }
        if !matches!(&pull.filter, Filter::Tags(hashes) if hashes.binary_search(&entry.tag_hash).is_err()) {
            let Some(message) = message_in_memory(context, &mut resident, entry.position) else { break };
            let bytes = picked.bytes + message.bytes.len() as u64;
            if bytes > BYTES_PER_PULL {
                // Delivery gives a full response, where this would cost the consumer more pulls.
                return None;
            }
            if !message.body_is_intact() {
                break;
            }
            picked.positions.push(entry.position);
            picked.bytes = bytes;
        }
        picked.next_offset += 1;
    }
    (picked.next_offset > pull.offset).then_some(picked)
}

/// The message at `position`, or the one that is released there.
fn message_in_memory<'a>(
    context: &Context<'a>,
    resident: &mut ResidentStretches,
    position: Position,
) -> Option<Stored<'a>> {
    match resident.read(context.log, position)? {
        Stored { record: Record::Release(release), .. } => resident.read(context.log, release.parked),
        message => Some(message),
    }
}
