//! Acknowledging, extending and giving up leases.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::admin::{LeaseAction, LeaseStatus};
use duemq_model::lease::{Extension, Handle, HandleSigner, LeaseTime, OnExpiry};
use duemq_model::limits;
use duemq_model::metrics::Counter;
use duemq_model::names::check_name;
use duemq_model::record::Record;
use duemq_model::state::State;
use duemq_model::units::Queue;

use super::{Leases, clock, require_disk_space, require_format};
use crate::command::{LeaseName, Settle};
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::reply::{Reply, Settled};
use crate::session::Caller;

/// What is done to the leases whose handles are valid.
#[derive(Clone, Copy)]
pub(super) enum Change {
    Settle,
    Extend { deadline: LeaseTime, extension: Extension },
}

const GIVE_UP: Change = Change::Extend { deadline: LeaseTime::PAST, extension: Extension::GiveUp };

impl Leases {
    pub fn settle(&mut self, context: &mut Context, caller: Caller, request: &Settle) -> Handled {
        let group = request.group.as_str();
        require_format(context)?;
        check_name("group", group, limits::GROUP_NAME)?;
        let handles = resolve(context, caller, request)?;
        let mut deadline_millis = clock::wall_time(context).millis();
        let change = match request.action {
            LeaseAction::Acknowledge => Change::Settle,
            LeaseAction::DeadLetter => GIVE_UP,
            LeaseAction::Extend { .. } if self.has_failed_last_attempt(context, caller, group, &handles) => {
                GIVE_UP
            }
            LeaseAction::Extend { invisible_ms, is_uncounted } => {
                let invisible = Duration::from_millis(invisible_ms);
                if invisible > limits::MAX_LEASE {
                    return Err(Limit::LeaseLength.into());
                }
                require_disk_space(context)?;
                deadline_millis += invisible_ms as i64;
                let extension = if is_uncounted { Extension::Uncounted } else { Extension::Plain };
                Change::Extend { deadline: clock::keep_running(context) + invisible, extension }
            }
        };

        let status = |handle: &Option<Handle>| match handle {
            Some(handle)
                if request.action == LeaseAction::Acknowledge
                    && self.is_dead(context.state(), group, handle) =>
            {
                LeaseStatus::Stale
            }
            Some(handle) => status_of(context.state(), group, handle),
            None => LeaseStatus::Invalid,
        };
        let statuses: Vec<_> = handles.iter().map(status).collect();
        let refused =
            statuses.iter().filter(|status| matches!(status, LeaseStatus::Stale | LeaseStatus::Invalid));
        context.metrics.add(Counter::RefusedHandles, refused.count() as u64);
        for (_, count) in self.change(context, group, handles.iter().flatten(), change) {
            if request.action == LeaseAction::Acknowledge {
                context.metrics.add(Counter::Acknowledgements, count);
            }
        }
        let first_id = handles.first().copied().flatten().map(|handle| handle.id).unwrap_or_default();
        context.succeed(caller, Reply::Settled(Settled { statuses, first_id, deadline_millis }))
    }

    /// Whether the message is known to be a dead letter, or is about to be one.
    fn is_dead(&self, state: &State, group: &str, &Handle { queue, offset, .. }: &Handle) -> bool {
        match state.leases.get(group, queue).and_then(|leases| leases.get(offset)) {
            Some(lease) => lease.on_expiry == OnExpiry::GivenUp,
            None => self.dead_letters.has_lately_made(group, queue, offset),
        }
    }

    /// A push consumer that pops extends a lease only to put off the retry of a message that it has failed,
    /// by up to two hours. After the last attempt there is none to wait for.
    fn has_failed_last_attempt(
        &self,
        context: &Context,
        caller: Caller,
        group: &str,
        handles: &[Option<Handle>],
    ) -> bool {
        let [Some(handle)] = handles else { return false };
        let lease =
            context.state().leases.get(group, handle.queue).and_then(|leases| leases.get(handle.offset));
        self.retry_limits.of(caller.session, group).is_of_push_consumer()
            && lease.is_some_and(|lease| lease.on_expiry == OnExpiry::DeadLetter)
    }

    /// Changes the leases whose handles are valid, and returns how many those were in each queue.
    pub(super) fn change<'a>(
        &mut self,
        context: &mut Context,
        group: &str,
        handles: impl IntoIterator<Item = &'a Handle>,
        change: Change,
    ) -> Vec<(Queue, u64)> {
        let mut by_queue: BTreeMap<Queue, BTreeSet<u64>> = BTreeMap::new();
        for handle in handles {
            if status_of(context.state(), group, handle) == LeaseStatus::Done {
                by_queue.entry(handle.queue).or_default().insert(handle.offset);
            }
        }
        let mut counts = Vec::new();
        for (queue, offsets) in by_queue {
            counts.push((queue, offsets.len() as u64));
            let offsets = Vec::from_iter(offsets);
            match change {
                Change::Settle => _ = context.journal.append(&Record::SettleLeases { group, queue, offsets }),
                Change::Extend { deadline, extension } => {
                    context.journal.append(&Record::ExtendLeases {
                        group,
                        queue,
                        deadline,
                        extension,
                        offsets,
                    });
                    self.dead_letters.watch(context, &Rc::from(group), queue);
                }
            }
            self.lines.wake_group(context.state(), group, queue.topic, None);
        }
        counts
    }
}

/// The handle for each name that makes sense. Nothing is changed unless the caller may read all their topics.
fn resolve(context: &Context, caller: Caller, request: &Settle) -> Result<Vec<Option<Handle>>, Error> {
    if !(1..=limits::HANDLES_PER_REQUEST).contains(&request.leases.len()) {
        return Err(Limit::Handles.into());
    }
    let topics = &context.state().topics;
    let signer = std::cell::LazyCell::new(|| HandleSigner::new(context.journal.secret(), &request.group));
    let resolve = |name: &LeaseName| match *name {
        LeaseName::Handle(ref text) => signer.decode(text),
        LeaseName::Parts { ref topic, queue_id, offset, id } => {
            Some(Handle { queue: Queue { topic: topics.named(topic)?.id, id: queue_id }, offset, id })
        }
    };
    let handles: Vec<_> = request.leases.iter().map(resolve).collect();
    let principal = context.principal(caller);
    for handle in handles.iter().flatten().filter(|handle| topics.get(handle.queue.topic).is_some()) {
        principal.require_reach(topics, handle.queue.topic, Perm::SUB)?;
    }
    Ok(handles)
}

/// `Done` for a handle that is valid.
///
/// A lease that has ended can still be acknowledged until its message is
/// given out again, as nobody else has it.
fn status_of(state: &State, group: &str, handle: &Handle) -> LeaseStatus {
    let Handle { queue, offset, id } = *handle;
    match state.leases.get(group, queue).and_then(|leases| leases.get(offset)) {
        Some(lease) if lease.attempt == 0 || lease.id() != id => LeaseStatus::Stale,
        Some(lease) if lease.on_expiry == OnExpiry::GivenUp => LeaseStatus::Settled,
        Some(_) => LeaseStatus::Done,
        None if state.topics.get(queue.topic).is_none() => LeaseStatus::Settled,
        None if state.next_to_lease(group, queue).is_some_and(|next| offset < next) => LeaseStatus::Settled,
        None => LeaseStatus::Stale,
    }
}
