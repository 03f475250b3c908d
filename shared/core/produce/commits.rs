//! Ends open transactions. A commit releases the message, or moves it to the lane of its delay.
//!
//! A transaction that cancels, replaces or moves has to find its key's messages first. It stays open until then.
//! If other brokers have its topic, it acts on theirs before that.

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::record::{CloseReason, Placement, Record};
use duemq_model::state::{OpenTransaction, State, TopicConfig};

use super::SharedRequest;
use super::message::place;
use super::options::{Removal, SendOptions, Timing};
use super::removals::RemovalRequests;
use crate::command::{SendRequest, TransactionOutcome};
use crate::context::{Context, Handled};
use crate::error::{Error, ErrorKind};
use crate::reply::{Receipt, Reply};
use crate::schedule::{HandOver, Lookups, PendingAction, SearchResult, Subject, release_record};
use crate::session::{Caller, Sender};

/// Puts a request in its connection's line: at the end, or at the front if it has just left that.
type Enqueue = fn(&mut Lookups, &Context, Caller, Vec<Subject>, PendingAction);

/// How many messages a commit has taken on the other brokers, or their verdict.
type TakenElsewhere = Result<u64, Error>;

/// A commit that waits for the other brokers, or for a search.
pub struct PendingCommit {
    /// The offset of the transaction's ticket.
    offset: u64,
    /// Those of the twins that are committed after it.
    others: Vec<u64>,
    pub(super) sender: Sender,
    /// `None` until other brokers have done their part.
    elsewhere: Option<TakenElsewhere>,
}

impl PendingCommit {
    /// The transaction's request as a send without a body. `None` if it has ended, or is a marker.
    pub(super) fn as_send<'a>(&self, state: &'a State) -> Option<SendRequest<'a>> {
        let (transaction, topic) = transaction_with_topic(state, self.offset)?;
        let is_marker = matches!(SendOptions::of(&transaction.options).removal()?, Removal::CancelId(_));
        (!is_marker).then_some(SendRequest {
            topic: &topic.name,
            queue_id: transaction.parked.entry.queue.id.into(),
            queues_if_new: topic.write_queues,
            sys_flag: 0,
            born_millis: 0,
            reconsume_times: 0,
            max_reconsume_times: None,
            flag: 0,
            properties: &transaction.options,
            body: &[],
            batch: None,
            sender_key: None,
        })
    }
}

/// Ends the transactions whose tickets have these offsets, and then responds.
pub(super) fn settle(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    sender: Sender,
    mut offsets: Vec<u64>,
    outcome: TransactionOutcome,
    enqueue: Enqueue,
) -> Handled {
    while let Some(offset) = offsets.pop() {
        let subjects = subjects_of(context.state(), offset);
        if outcome == TransactionOutcome::Commit && !subjects.is_empty() {
            let commit = PendingCommit { offset, others: offsets, sender, elsewhere: None };
            if commit.as_send(context.state()).is_some_and(|send| context.may_share_topic(send.topic)) {
                let action = HandOver::action(context, SharedRequest::Commit(commit));
                enqueue(lookups, context, caller, Vec::new(), action);
            } else {
                enqueue(lookups, context, caller, subjects, PendingAction::Commit(commit));
            }
            return Ok(());
        }
        settle_message(context, offset, outcome);
    }
    context.succeed(caller, Reply::Done)
}

/// Starts the search of a commit that has the other brokers behind it.
pub(super) fn resume(
    context: &Context,
    lookups: &mut Lookups,
    caller: Caller,
    commit: PendingCommit,
    elsewhere: Option<TakenElsewhere>,
) {
    let subjects = subjects_of(context.state(), commit.offset);
    let action = PendingAction::Commit(PendingCommit { elsewhere, ..commit });
    lookups.enqueue_first(context, caller, subjects, action);
}

/// An open transaction, unless its topic has been deleted.
fn transaction_with_topic(state: &State, offset: u64) -> Option<(&OpenTransaction, &TopicConfig)> {
    let transaction = state.open_transactions.get(&offset)?;
    Some((transaction, state.topics.get(transaction.parked.entry.queue.topic)?))
}

fn subjects_of(state: &State, offset: u64) -> Vec<Subject> {
    let Some((transaction, topic)) = transaction_with_topic(state, offset) else { return Vec::new() };
    RemovalRequests::new(&topic.name, [SendOptions::of(&transaction.options)].into_iter()).subjects()
}

/// Carries out a commit that has its search behind it. The error is the verdict on a cancel or a move that
/// found nothing pending. Its transaction has ended all the same.
pub fn finish_commit(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    PendingCommit { offset, others, sender, elsewhere }: PendingCommit,
    found: Vec<SearchResult>,
) -> Handled {
    // A producer's own word and its response to a check can both have waited in line.
    if !context.state().open_transactions.contains_key(&offset) && others.is_empty() && caller.wants_response
    {
        return Err(Error::TransactionHasEnded);
    }
    let open = transaction_with_topic(context.state(), offset);
    if let Some((transaction, topic)) = open.map(|(transaction, topic)| (transaction.clone(), topic.clone()))
    {
        commit_removal(context, &transaction, &topic, found, elsewhere)?;
    }
    settle_message(context, offset, TransactionOutcome::Commit);
    settle(context, lookups, caller, sender, others, TransactionOutcome::Commit, Lookups::enqueue_first)
}

/// A replacement's own message is left for the caller to commit.
fn commit_removal(
    context: &mut Context,
    transaction: &OpenTransaction,
    topic: &TopicConfig,
    mut found: Vec<SearchResult>,
    elsewhere: Option<TakenElsewhere>,
) -> Handled {
    let half = transaction.parked;
    // A marker for its own id would find itself.
    found[0].pending.retain(|parked| parked.ticket != half.ticket);
    let options = SendOptions::of(&transaction.options);
    let requests = RemovalRequests::new(&topic.name, [options].into_iter());
    let mut targets = requests.into_targets(context, &mut found.into_iter(), 0)?;
    if let Some(Removal::Replace(key)) = options.removal() {
        targets.replace(context, topic.id, key);
        return Ok(());
    }
    let timing = timing_at_commit(context, &options);
    let here = targets.carry_out(context, &options, timing, half.entry.queue.id);
    let carried_out = joint_result(here, elsewhere);
    let reason = if carried_out.is_ok() { CloseReason::CarriedOut } else { CloseReason::FoundNothing };
    context.journal.append(&Record::close(&half, context.time, reason));
    carried_out
}

/// A message that was taken anywhere makes a success. Otherwise "too late" outranks the other answers.
fn joint_result(here: Result<Receipt, Error>, elsewhere: Option<TakenElsewhere>) -> Handled {
    let is_too_late = |verdict: &Error| verdict.kind() == ErrorKind::IllegalOperation;
    match (here, elsewhere) {
        (here, None) => here.map(drop),
        (Ok(Receipt::Cancelled { count: 0, .. }), Some(Err(verdict))) if is_too_late(&verdict) => {
            Err(verdict)
        }
        (Ok(_), _) | (_, Some(Ok(1..))) => Ok(()),
        (Err(verdict), _) if is_too_late(&verdict) => Err(verdict),
        (Err(_), Some(elsewhere)) => elsewhere.map(drop),
    }
}

/// A delay was checked against the limit at the send, and a commit is not refused for it.
fn timing_at_commit(context: &Context, options: &SendOptions) -> Timing {
    options.timing(context.time, 2 * limits::MAX_DELAY).unwrap_or(Timing::Now)
}

/// Commits or rolls back the message of a transaction, if that is still open.
fn settle_message(context: &mut Context, offset: u64, outcome: TransactionOutcome) {
    let state = context.state();
    let Some(transaction) = state.open_transactions.get(&offset) else { return };
    let close = |reason| Record::close(&transaction.parked, context.time, reason);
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
    context.statistics.count_release(&record);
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
    match place(
        context,
        parked.entry.queue,
        timing_at_commit(context, &SendOptions::of(&transaction.options)),
    ) {
        Placement::Queued { .. } => release_record(context.state(), parked, topic, context.time),
        Placement::Parked { ticket, due } => {
            Record::Move { from: parked.ticket, to: parked.moved(ticket, due), time: context.time }
        }
    }
}
