//! The records that close or move open tickets at a client's request.

use duemq_model::admin::{CancelVerdict, When};
use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::lane::Lane;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::{Position, Time, TopicId};

use crate::context::Context;
use crate::error::Error;
use crate::produce::check_timer;

pub fn close_all(context: &mut Context, pending: &[Parked], reason: CloseReason) {
    for parked in pending {
        context.journal.append(&Record::Close { ticket: parked.ticket, time: context.time, reason });
    }
}

/// Closes all that is pending under a key, and notes that the next search need go no further back.
/// Returns the position of that note.
pub fn clear_key(
    context: &mut Context,
    topic: TopicId,
    key: &str,
    pending: &[Parked],
    reason: CloseReason,
) -> Position {
    close_all(context, pending, reason);
    let key = keys::of_key(context.journal.secret(), topic, key);
    context.journal.append(&Record::KeyCleared { key })
}

/// Moves the messages to the timers' lane, all or none. Returns the first one's new ticket.
pub fn reschedule(context: &mut Context, pending: &[Parked], when: When) -> Result<Option<Parked>, Error> {
    if let Some(cause) = context.journal.disk().shortage.as_ref().filter(|_| !pending.is_empty()) {
        return Err(Error::DiskFull(cause.clone()));
    }
    if pending.iter().any(|parked| parked.ticket.lane == Lane::HALF) {
        return Err(Error::NotCommitted);
    }
    let now = context.time;
    let new_due_time = |parked: &Parked| {
        let due = match when {
            When::InMillis(millis) => now.after_delay_of(millis),
            When::AtMillis(millis) => Time::from_millis(millis),
            When::ShiftMillis(millis) => context.state().due_time(parked).plus_millis(millis),
        };
        check_timer("the new time", due, now, context.live.longest_timer)
    };
    let due_times: Vec<_> = pending.iter().map(new_due_time).collect::<Result<_, _>>()?;

    let mut first = None;
    for (parked, due) in pending.iter().zip(due_times) {
        let to = parked.moved(context.state().next_ticket(Lane::TIMER), due);
        context.journal.append(&Record::Move { from: parked.ticket, to, time: now });
        first.get_or_insert(to);
    }
    Ok(first)
}

/// The error for a cancel that was too late or found nothing. `what` names the message or the key.
pub fn not_cancelled(verdict: CancelVerdict, what: String) -> Error {
    match verdict {
        CancelVerdict::TooLate => Error::TooLate(what),
        _ => Error::NeverDelayed(what),
    }
}
