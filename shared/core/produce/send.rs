//! Judges a send, and parks its messages or puts them in their queue.

use std::net::SocketAddr;

use duemq_model::limits;
use duemq_model::metrics::Counter;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, check_topic_name, group_of};
use duemq_model::properties::{self, BORN_AT_GATEWAY};
use duemq_model::record::Placement;
use duemq_model::settings::LevelOverflow;
use duemq_model::units::{Queue, Time};
use smallvec::SmallVec;

use super::admission::admit;
use super::keyed::{self, KeyedTargets};
use super::message::{IncomingMessage, place};
use super::options::{Removal, Timing};
use super::recent_sends::{RecentSends, SendHash};
use super::transactions::open_transaction;
use super::{QueuedSend, SendRates, SharedRequest, TransactionChecker, UnansweredSends, batch};
use crate::command::SendRequest;
use crate::consume::Locks;
use crate::context::{Context, Handled};
use crate::error::{Error, IllegalMessage};
use crate::metadata::group_configs;
use crate::reply::{Receipt, Reply, Sent};
use crate::schedule::{HandOver, Lookups, PendingAction, SearchResult};
use crate::session::{Caller, Via};

/// One value for each message of a send. Only a batch has to allocate it.
type PerMessage<T> = SmallVec<[T; 1]>;

/// The services that a send needs besides the context.
pub struct SendServices<'a> {
    pub unanswered: &'a mut UnansweredSends,
    pub recent: &'a mut RecentSends,
    pub transactions: &'a mut TransactionChecker,
    pub rates: &'a mut SendRates,
    pub locks: &'a Locks,
}

/// Carries out a send, or puts it in its connection's line if it or an earlier request
/// has to look messages up, here or on other brokers.
pub fn send(
    context: &mut Context,
    services: SendServices,
    lookups: &mut Lookups,
    caller: Caller,
    request: SendRequest,
) -> Handled {
    check_topic_name(request.topic)?;
    check_size(context, &request)?;
    let origin = context.with_session(caller.session, |session| (session.peer, session.via));
    let (born_host, via) = origin.expect("a command comes from an open session");
    lookups.check_hand_over(via)?;
    let queued = || QueuedSend::new(request, born_host, via);
    with_messages(request, born_host, |messages| {
        keyed::check_format(context, messages)?;
        let is_keyed = messages.iter().any(IncomingMessage::is_keyed);
        if is_keyed && via == Via::Direct && context.may_share_topic(request.topic) {
            // A batch is carried out in parts there, so a wrong delay has to be found before the first.
            for message in messages {
                timing_of(context, message)?;
            }
            let shared = SharedRequest::Send(queued(), context.sender(caller));
            lookups.enqueue(context, caller, Vec::new(), HandOver::action(context, shared));
            return Ok(());
        }
        if !keyed::needs_search(context, messages) && !lookups.has_line(caller.session) {
            return carry_out(context, services, caller, messages, &mut KeyedTargets::default());
        }
        let subjects = keyed::subjects_of(messages);
        lookups.enqueue(context, caller, subjects, PendingAction::Send(queued()));
        Ok(())
    })
}

/// Carries out a send that has waited in line. `found` is what its keys lead to.
pub fn resume_send(
    context: &mut Context,
    services: SendServices,
    caller: Caller,
    send: &QueuedSend,
    found: Vec<SearchResult>,
) -> Handled {
    with_messages(send.request(&send.entries()), send.born_host, |messages| {
        let mut targets = KeyedTargets::new(context, send, messages, found)?;
        carry_out(context, services, caller, messages, &mut targets)
    })
}

/// Checks the properties of a send's messages, and hands those to `handle`. Only a batch allocates.
pub(super) fn with_messages<T>(
    request: SendRequest,
    born_host: SocketAddr,
    handle: impl FnOnce(&[IncomingMessage]) -> Result<T, Error>,
) -> Result<T, Error> {
    let whole = IncomingMessage::new(request, born_host);
    let Some(entries) = request.batch else {
        whole.options.check()?;
        return handle(&[whole]);
    };
    let properties = batch::full_properties(&whole, entries)?;
    handle(&batch::messages(&whole, entries, &properties)?)
}

pub fn check_size(context: &Context, request: &SendRequest) -> Result<(), IllegalMessage> {
    if request.body.len() > context.live.max_body {
        return Err(IllegalMessage::BodyTooLarge { len: request.body.len(), max: context.live.max_body });
    }
    if request.properties.len() > limits::PROPERTIES {
        return Err(IllegalMessage::PropertiesTooLarge { len: request.properties.len() });
    }
    Ok(())
}

/// `messages` are those of one send, so all have one topic and queue.
/// Every check comes before the first change.
fn carry_out<'a>(
    context: &mut Context,
    services: SendServices,
    caller: Caller,
    messages: &[IncomingMessage<'a>],
    targets: &mut KeyedTargets<'a>,
) -> Handled {
    if let Some(key) =
        messages[0].options.send_once_query.filter(|_| !targets.first_sends.is_repeat(&messages[0]))
    {
        return Err(Error::NoFirstSend(key.into()));
    }
    if let Some(group) = group_that_gives_up(context, services.locks, &messages[0]) {
        let topic = format!("{DEAD_LETTER_PREFIX}{group}");
        let mut dead_letter = messages[0];
        dead_letter.request.topic = &topic;
        dead_letter.request.queue_id = -1;
        dead_letter.options = dead_letter.options.without_delay();
        return carry_out(context, services, caller, &[dead_letter], &mut KeyedTargets::default());
    }
    let timings: PerMessage<_> =
        messages.iter().map(|message| timing_of(context, message)).collect::<Result<_, _>>()?;

    let hashes: Option<PerMessage<_>> =
        messages.iter().map(|message| SendHash::of(context, message)).collect();
    let mut first_receipts: Option<PerMessage<_>> = hashes
        .as_ref()
        .and_then(|hashes| hashes.iter().map(|hash| services.recent.receipt_of(hash)).collect());
    if first_receipts.is_none() && caller.wants_response && targets.removals.is_empty() {
        first_receipts = services.unanswered.take(context, messages).map(PerMessage::from);
    }
    let receipts = match first_receipts {
        Some(first_receipts) => {
            context.metrics.add(Counter::Resends, 1);
            first_receipts
        }
        None => apply(context, services.transactions, services.rates, messages, &timings, targets)?,
    };
    let first_ids = &targets.first_sends.repeated_ids;
    // A repeat's receipt is not whole without its id. A retry of that send finds the first message again.
    for (&hash, &receipt) in hashes.iter().flatten().zip(&receipts).filter(|_| first_ids.is_empty()) {
        services.recent.remember(hash, receipt, context.monotonic);
    }
    context.statistics.send_times.begin(context.monotonic, messages.len() as u64);
    acknowledge(context, caller, messages, timings[0], &receipts, first_ids)
}

/// Stores the messages and carries out their cancels and moves, in order.
/// It fails if all are cancels or moves and none takes effect.
fn apply<'a>(
    context: &mut Context,
    transactions: &mut TransactionChecker,
    rates: &mut SendRates,
    messages: &[IncomingMessage<'a>],
    timings: &[Timing],
    targets: &mut KeyedTargets<'a>,
) -> Result<PerMessage<Receipt>, Error> {
    let queue = match admit(context, rates, messages, timings, targets) {
        Err(Error::OverQuota { topic, quota, .. })
            if messages.iter().any(IncomingMessage::is_only_request) =>
        {
            // No quota stands in the way of a cancel or a move, even if a client has put it in a batch with sends.
            for (message, &timing) in
                messages.iter().zip(timings).filter(|(message, _)| message.is_only_request())
            {
                if let Err(verdict) = targets.removals.carry_out(context, &message.options, timing, 0) {
                    warn_of_failed_cancel(context, &verdict);
                }
            }
            return Err(Error::OverQuota { topic, quota, has_cancelled: true });
        }
        admitted => admitted?,
    };

    let mut receipts = PerMessage::with_capacity(messages.len());
    let mut failed_cancels = Vec::new();
    for (message, &timing) in messages.iter().zip(timings) {
        let receipt = if message.is_only_request() {
            let queue_id = message.request.queue_id.max(0) as u16;
            targets.removals.carry_out(context, &message.options, timing, queue_id).unwrap_or_else(
                |verdict| {
                    failed_cancels.push(verdict);
                    Receipt::NotCancelled { queue_id: queue.map_or(queue_id, |queue| queue.id) }
                },
            )
        } else if let Some(receipt) = targets.first_sends.repeat(context, message) {
            receipt
        } else {
            let queue = queue.expect("a message to store has been admitted");
            if message.options.is_transaction {
                open_transaction(context, transactions, message, queue)
            } else {
                store(context, message, queue, timing, targets)
            }
        };
        receipts.push(receipt);
    }

    if failed_cancels.len() == messages.len() {
        return Err(failed_cancels.swap_remove(0));
    }
    for verdict in failed_cancels {
        warn_of_failed_cancel(context, &verdict);
    }
    Ok(receipts)
}

fn warn_of_failed_cancel(context: &mut Context, verdict: &Error) {
    context.warn("cancels that failed in batches", format_args!("a cancel in a batch failed: {verdict}"));
}

fn store<'a>(
    context: &mut Context,
    message: &IncomingMessage<'a>,
    queue: Queue,
    timing: Timing,
    targets: &mut KeyedTargets<'a>,
) -> Receipt {
    if let Some(Removal::Replace(key)) = message.removal() {
        targets.removals.replace(context, queue.topic, key);
    }
    if message.options.send_once_key.is_some() {
        context.journal.begin_send_once_keys();
    }
    warn_if_clamped(context, message, timing);
    let placement = place(context, queue, timing);
    let position = message.append(context, queue, placement);
    if let Placement::Parked { ticket, due } = placement
        && !targets.removals.is_empty()
    {
        targets.removals.note_parked(message, message.parked(position, queue, ticket, due));
    }
    let receipt = Receipt::stored(position, queue, placement);
    targets.first_sends.note_stored(context, message, receipt);
    receipt
}

fn acknowledge(
    context: &Context,
    caller: Caller,
    messages: &[IncomingMessage],
    first_timing: Timing,
    receipts: &[Receipt],
    first_ids: &[String],
) -> Handled {
    let first = &messages[0].request;
    let is_batch = first.batch.is_some();
    let is_recallable = !is_batch
        && (first_timing != Timing::Now || !first_ids.is_empty())
        && !messages[0].is_only_request()
        && group_of(first.topic).is_none();
    // A producer acts on a transaction's response, and a position that a power cut took
    // would fail its commit.
    let must_be_durable =
        messages.iter().any(|message| message.options.removal().is_some() || message.options.is_transaction);
    let recallable = is_recallable.then_some(messages[0].options.id);
    context.succeed(
        caller,
        Reply::Sent(Sent { topic: first.topic, receipts, first_ids, is_batch, recallable, must_be_durable }),
    )
}

/// The group whose retry this message is, if the message has had all its attempts.
///
/// A consumer that cannot send a message back sends it to its retry topic itself. An orderly one does
/// so only to give the message up.
fn group_that_gives_up<'a>(
    context: &Context,
    locks: &Locks,
    message: &IncomingMessage<'a>,
) -> Option<&'a str> {
    let request = &message.request;
    let group = request.topic.strip_prefix(RETRY_PREFIX).filter(|_| message.options.removal().is_none())?;
    let config = group_configs::find(context, group).unwrap_or_default();
    let max_retries = request.max_reconsume_times.unwrap_or(config.max_retries);
    let is_spent = request.reconsume_times > max_retries
        || (request.reconsume_times == max_retries && locks.is_orderly(group, context.monotonic));
    is_spent.then_some(group)
}

fn timing_of(context: &Context, message: &IncomingMessage) -> Result<Timing, IllegalMessage> {
    let timing = message.options.timing(context.time, context.live.longest_timer)?;
    let highest = context.state().levels().table.highest();
    match timing {
        Timing::Level(level)
            if level > highest.0.into()
                && context.live.level_overflow == LevelOverflow::Reject
                && !message.request.topic.starts_with(RETRY_PREFIX) =>
        {
            Err(IllegalMessage::LevelTooHigh { level, highest })
        }
        Timing::At(due)
            if due.is_date() && !matches!(message.options.removal(), Some(Removal::CancelId(_))) =>
        {
            Ok(Timing::At(reckon_date(context, due, message)))
        }
        _ => Ok(timing),
    }
}

/// While the wall clock is ahead and in doubt, a date is reckoned by its sender's clock. It becomes the delay
/// that the sender meant, and so is on time whichever of the broker's two times is right.
/// A sender on this host has the doubted clock, so its date stays a date. So does one that came over HTTP.
fn reckon_date(context: &Context, date: Time, message: &IncomingMessage) -> Time {
    let wall = Time(context.time.0 + context.state().clock.held_back);
    let senders_time = Time::from_millis(message.request.born_millis).min(wall);
    let sender = message.born_host.ip();
    let is_local = sender.is_loopback() || sender == context.settings.identity.address.ip();
    let is_born_at_gateway = || properties::get(message.request.properties, BORN_AT_GATEWAY).is_some();
    if senders_time <= context.time || is_local || is_born_at_gateway() {
        return date;
    }
    context.time.after_delay_of(Time(date.0 - senders_time.0).millis_rounded_up().max(0))
}

fn warn_if_clamped(context: &mut Context, message: &IncomingMessage, timing: Timing) {
    let Timing::Level(level) = timing else { return };
    let highest = context.state().levels().table.highest();
    let topic = message.request.topic;
    if level > highest.0.into() && group_of(topic).is_none() {
        context.metrics.add(Counter::Clamped, 1);
        let sender = message.born_host;
        context.warn(
            "clamped levels",
            format_args!("{sender} asked for delay level {level} on {topic} and got the highest, {highest}"),
        );
    }
}
