//! Transactions. The message is parked in a lane where nothing falls due. A commit releases it, or
//! moves it to the lane of its delay.

use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::properties::{self, CHECK_AFTER_SECONDS, PRODUCER_GROUP};
use duemq_model::record::{CloseReason, Placement, Record};
use duemq_model::state::{OpenTransaction, State, TopicConfig};
use duemq_model::units::Queue;

use super::TransactionChecker;
use super::message::{IncomingMessage, place};
use super::options::{SendOptions, Timing};
use crate::command::{EndTransaction, SendRequest, TransactionOutcome};
use crate::context::{Context, Handled};
use crate::error::{Error, IllegalMessage, Limit};
use crate::metadata::topics;
use crate::reply::{Receipt, Reply};
use crate::schedule::{Label, Lookups, PendingAction, SearchResult, Subject, release_record};
use crate::session::Caller;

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
    let delay = delay_properties(&message.options);
    context.journal.append_twice(&Record::OpenTransaction(OpenTransaction { parked, group, delay }));
    Receipt::stored(position, queue, placement)
}

/// The properties that ask for a delay, written anew from their numbers so that their length is bounded.
fn delay_properties(options: &SendOptions) -> String {
    let numbers: Vec<_> = options
        .delay_properties()
        .filter_map(|(name, value)| Some((name, value.parse::<i64>().ok()?.to_string())))
        .collect();
    properties::rejoin(numbers.iter().map(|(name, number)| (*name, number.as_str())))
}

/// The producer's own word and its response to a check may both come. The first counts.
pub fn end_transaction(context: &mut Context, caller: Caller, end: EndTransaction) -> Handled {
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
    context.principal(caller).require_reach(&state.topics, topic, Perm::PUB)?;
    settle(context, end.offset, end.outcome);
    context.succeed(caller, Reply::Done)
}

/// A producer's word on a transaction that waits for its message to be found.
pub struct PendingEnd {
    id: String,
    outcome: TransactionOutcome,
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
    let action = PendingAction::EndTransaction(PendingEnd { id: id.into(), outcome });
    lookups.enqueue(context, caller, vec![subject], action);
    Ok(())
}

/// Ends every open transaction with the id. There are several if a retry of its send was stored too.
pub fn finish_end_by_id(
    context: &mut Context,
    caller: Caller,
    end: PendingEnd,
    found: SearchResult,
) -> Handled {
    let PendingEnd { id, outcome } = end;
    let tickets = found.pending.iter().map(|parked| parked.ticket);
    let open: Vec<_> = tickets.filter(|ticket| ticket.lane == Lane::HALF).collect();
    for ticket in &open {
        settle(context, ticket.offset, outcome);
    }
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
    context.succeed(caller, Reply::Done)
}

/// Commits or rolls back the open transaction whose ticket has this offset.
fn settle(context: &mut Context, offset: u64, outcome: TransactionOutcome) {
    let state = context.state();
    let Some(transaction) = state.open_transactions.get(&offset) else { return };
    let close = |reason| Record::Close { ticket: transaction.parked.ticket, time: context.time, reason };
    let record = match (outcome, state.topics.get(transaction.parked.entry.queue.topic)) {
        (_, None) => close(CloseReason::TopicDeleted),
        (TransactionOutcome::Rollback, _) => close(CloseReason::RolledBack),
        (TransactionOutcome::Commit, Some(topic)) => commit_record(context, transaction, topic),
        (TransactionOutcome::Unknown, _) => return,
    };
    let holds = &state.doubts.holds;
    let is_held = holds.iter().any(|hold| hold.tickets.is_after(transaction.parked.ticket));
    let record = if is_held { keep_held(context, transaction.parked, record) } else { record };
    context.journal.append(&record);
}

/// A held transaction may have been committed in the missing span, so its commit keeps it under the hold.
fn keep_held(context: &mut Context, half: Parked, record: Record<'static>) -> Record<'static> {
    match record {
        Record::Release(_) => {
            let to = half.moved(context.state().next_ticket(Lane::HOLD), context.time);
            Record::Move { from: half.ticket, to, time: context.time }
        }
        // In the hold's lane, a message that is not due would keep those behind it waiting. So the hold grows.
        Record::Move { to, .. } => {
            let mut doubts = context.state().doubts.clone();
            for hold in doubts.holds.iter_mut().filter(|hold| hold.tickets.is_after(half.ticket)) {
                hold.tickets.include(to.ticket);
            }
            context.journal.append_twice(&Record::Doubts(doubts));
            record
        }
        _ => record,
    }
}

/// A transaction's delay starts at its commit.
fn commit_record(context: &Context, transaction: &OpenTransaction, topic: &TopicConfig) -> Record<'static> {
    let parked = transaction.parked;
    // The delay was checked against the limit at the send, and a commit cannot be refused.
    let timing = SendOptions::of(&transaction.delay).timing(context.time, 2 * limits::MAX_DELAY);
    match place(context, parked.entry.queue, timing.unwrap_or(Timing::Now)) {
        Placement::Queued { .. } => release_record(context.state(), parked, topic, context.time),
        Placement::Parked { ticket, due } => {
            Record::Move { from: parked.ticket, to: parked.moved(ticket, due), time: context.time }
        }
    }
}
