//! Transactions. The message is parked in a lane where nothing falls due, until its producer's word comes.

use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::properties::{self, CHECK_AFTER_SECONDS, PRODUCER_GROUP};
use duemq_model::record::{Placement, Record};
use duemq_model::state::{OpenTransaction, State};
use duemq_model::units::Queue;

use super::message::IncomingMessage;
use super::{TransactionChecker, commits};
use crate::command::{EndTransaction, SendRequest, TransactionOutcome};
use crate::context::{Context, Handled};
use crate::error::{Error, IllegalMessage, Limit};
use crate::metadata::topics;
use crate::reply::Receipt;
use crate::schedule::{Label, Lookups, PendingAction, SearchResult, Subject};
use crate::session::{Caller, Sender};

pub fn check_transaction(state: &State, request: &SendRequest) -> Handled {
    let group = properties::get(request.properties, PRODUCER_GROUP).ok_or(IllegalMessage::NoProducerGroup)?;
    check_name("group", group, limits::GROUP_NAME)?;
    if state.open_transactions.len() >= limits::OPEN_TRANSACTIONS {
        return Err(Error::BrokerFull(Limit::OpenTransactions));
    }
    Ok(())
}

pub fn open_transaction(
    context: &mut Context,
    checker: &mut TransactionChecker,
    message: &IncomingMessage,
    queue: Queue,
) -> Receipt {
    let property = |name| properties::get(message.request.properties, name);
    let group = property(PRODUCER_GROUP).unwrap_or_default().to_string();
    let first_check_after = CHECK_AFTER_SECONDS
        .into_iter()
        .find_map(|name| property(name)?.parse::<u32>().ok())
        .map_or(context.live.transaction_checks.first_after, |seconds| Duration::from_secs(seconds.into()));
    let ticket = context.state().next_ticket(Lane::HALF);
    let due = context.time + first_check_after;
    let placement = Placement::Parked { ticket, due };

    let position = message.append(context, queue, placement);
    checker.note_sender(&group, message.born_host);
    let parked = message.parked(position, queue, ticket, due);
    let options = message.options.for_commit();
    context.journal.append_twice(&Record::OpenTransaction(OpenTransaction { parked, group, options }));
    Receipt::stored(position, queue, placement)
}

/// The producer's own word and its response to a check may both come. The first counts.
pub fn end_transaction(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    end: EndTransaction,
) -> Handled {
    let state = context.state();
    let open = state.open_transactions.get(&end.offset);
    let is_meant = |open: &&OpenTransaction| {
        open.parked.entry.position == end.position && open.group == end.producer_group
    };
    let Some(transaction) = open.filter(is_meant) else {
        let error = Error::NoOpenTransaction { group: end.producer_group.into(), position: end.position };
        let has_ended = open.is_none() && end.offset < state.next_ticket(Lane::HALF).offset;
        if has_ended && !caller.wants_response {
            log::debug!("{error}");
            return Ok(());
        }
        return Err(error);
    };
    let topic = transaction.parked.entry.queue.topic;
    let sender = context.sender(caller);
    sender.principal.require_reach(&state.topics, topic, Perm::PUB)?;
    commits::settle(context, lookups, caller, sender, vec![end.offset], end.outcome, Lookups::enqueue)
}

/// A producer's word on a transaction that waits for its message to be found.
pub struct PendingEnd {
    id: String,
    outcome: TransactionOutcome,
    sender: Sender,
}

/// For a producer that knows its transaction only by the message's id.
pub fn end_transaction_by_id(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    topic: &str,
    id: &str,
    outcome: TransactionOutcome,
) -> Handled {
    topics::find(context.state(), topic)?;
    if id.len() > limits::QUERIED_KEY {
        return Err(Limit::QueriedKey.into());
    }
    let subject = Subject::InTopic { topic: topic.into(), label: Label::Id(id.into()) };
    let action =
        PendingAction::EndTransaction(PendingEnd { id: id.into(), outcome, sender: context.sender(caller) });
    lookups.enqueue(context, caller, vec![subject], action);
    Ok(())
}

/// Ends every open transaction with the id. There are several if a retry of its send was stored too.
pub fn finish_end_by_id(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    end: PendingEnd,
    found: SearchResult,
) -> Handled {
    let PendingEnd { id, outcome, sender } = end;
    let tickets = found.pending.iter().map(|parked| parked.ticket);
    let open: Vec<_> =
        tickets.filter(|ticket| ticket.lane == Lane::HALF).map(|ticket| ticket.offset).collect();
    if open.is_empty() {
        // A message that is pending in another lane was committed with a delay.
        let was_committed = found.released > 0 || !found.pending.is_empty();
        if !was_committed && found.cancelled == 0 {
            return Err(Error::NoSuchTransaction(id));
        }
        match outcome {
            TransactionOutcome::Commit if !was_committed => return Err(Error::RolledBackAlready(id)),
            TransactionOutcome::Rollback if was_committed => return Err(Error::CommittedAlready(id)),
            _ => {}
        }
    }
    commits::settle(context, lookups, caller, sender, open, outcome, Lookups::enqueue_first)
}
