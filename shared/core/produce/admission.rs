//! The last checks of a send that stores messages, and its first change: it may create its topic.

use duemq_model::names::group_of;
use duemq_model::state::PERM_WRITE;
use duemq_model::units::Queue;

use super::keyed::KeyedTargets;
use super::message::{IncomingMessage, due_time};
use super::options::{Removal, Timing};
use super::quotas::{self, Addition, SendRates};
use super::transactions::check_transaction;
use crate::context::Context;
use crate::error::{Closed, Error};
use crate::metadata::topics;

/// Returns the queue for the messages of one send. It has none if it is all cancels, moves and repeats,
/// which go on where sends are refused.
pub fn admit<'a>(
    context: &mut Context,
    rates: &mut SendRates,
    messages: &[IncomingMessage<'a>],
    timings: &[Timing],
    targets: &KeyedTargets<'a>,
) -> Result<Option<Queue>, Error> {
    let to_store = messages
        .iter()
        .zip(timings)
        .filter(|(message, _)| !message.is_only_request() && !targets.first_sends.is_repeat(message));
    let Some((first, _)) = to_store.clone().next() else { return Ok(None) };
    let request = &first.request;
    if let Some(cause) = &context.journal.disk().shortage {
        return Err(Error::DiskFull(cause.clone()));
    }
    let is_groups_own = group_of(request.topic).is_some();
    if context.live.broker_permission & PERM_WRITE == 0 && !is_groups_own {
        return Err(Closed::BrokerToSenders.into());
    }
    let topics = &context.journal.state().topics;
    let topic = topics.named(request.topic);
    if topic.is_some_and(|topic| topic.perm & PERM_WRITE == 0) {
        return Err(Closed::TopicToSenders(request.topic.into()).into());
    }
    if first.options.is_transaction {
        check_transaction(context.journal.state(), request)?;
    }
    // Of those that are stored, only a transaction can be a cancel or a move.
    let is_cancel_or_move = !matches!(first.options.removal(), None | Some(Removal::Replace(_)));
    if !is_groups_own && !is_cancel_or_move {
        let id = topic.map_or(topics.next_id(), |topic| topic.id);
        quotas::check(context, rates, request.topic, id, &addition_of(context, to_store, targets))?;
    }
    let queue = match topic {
        Some(topic) => topics::choose_queue(topic, request.queue_id, context.random),
        None => topics::create_for_send(context, request.topic, request.queue_id, request.queues_if_new),
    };
    queue.map(Some)
}

fn addition_of<'a: 'b, 'b>(
    context: &Context,
    to_store: impl Iterator<Item = (&'b IncomingMessage<'a>, &'b Timing)>,
    targets: &KeyedTargets<'a>,
) -> Addition {
    let mut addition = Addition::default();
    let mut replaced_keys = Vec::new();
    for (message, &timing) in to_store {
        addition.messages += 1;
        addition.parked += u64::from(timing != Timing::Now || message.options.is_transaction);
        addition.bytes += message.bytes();
        addition.longest_delay = addition.longest_delay.max(due_time(context, timing).since(context.time));
        if let Some(Removal::Replace(key)) = message.removal() {
            replaced_keys.push(key);
        }
    }
    replaced_keys.sort_unstable();
    replaced_keys.dedup();
    for key in replaced_keys {
        addition.replaced = addition.replaced + targets.removals.pending_under(key);
    }
    addition
}
