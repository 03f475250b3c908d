//! The records that close or move open tickets at a client's request.

use duemq_model::admin::{CancelVerdict, When};
use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::lane::Lane;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::{Position, Time, TopicId};

use super::SearchResult;
use crate::context::Context;
use crate::error::Error;
use crate::produce::check_timer;

pub fn close_all(context: &mut Context, pending: &[Parked], reason: CloseReason) {
    for parked in pending {
        context.journal.append(&Record::close(parked, context.time, reason));
    }
}

/// Closes all that is pending under a key, and notes that the next search need go no further back.
/// Returns the position of that note, or else that of the first message.
pub fn clear_key(
    context: &mut Context,
    topic: TopicId,
    key: &str,
    found: &mut SearchResult,
    reason: CloseReason,
) -> Position {
    let pending = std::mem::take(&mut found.pending);
    close_all(context, &pending, reason);
    found.cancelled += pending.len() as u64;
    // What was released before a key was cleared does not make the next cancel too late.
    found.released = 0;
    // The note would hide a replacement that is in the log before it, and is committed after it.
    if found.has_open_replacement {
        return pending.first().map(|first| first.entry.position).unwrap_or_default();
    }
    let key = keys::of_key(context.journal.secret(), topic, key);
    context.journal.append(&Record::KeyCleared { key })
}

/// Moves the messages to the timers' lane, all or none. Returns the first one's new ticket.
pub fn reschedule(context: &mut Context, pending: &[Parked], when: When) -> Result<Option<Parked>, Error> {
    check_room_to_move(context, pending)?;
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

    let moved = pending.iter().zip(due_times).map(|(&parked, due)| move_to_timers(context, parked, due));
    Ok(Vec::from_iter(moved).first().copied())
}

/// A move makes the log longer, and takes nothing away from what the reserve is for.
pub fn check_room_to_move(context: &Context, pending: &[Parked]) -> Result<(), Error> {
    match context.journal.disk().shortage.as_ref().filter(|_| !pending.is_empty()) {
        Some(cause) => Err(Error::DiskFull(cause.clone())),
        None => Ok(()),
    }
}

/// Returns the message's new ticket.
pub fn move_to_timers(context: &mut Context, parked: Parked, due: Time) -> Parked {
    let to = parked.moved(context.state().next_ticket(Lane::TIMER), due);
    context.journal.append(&Record::Move { from: parked.ticket, to, time: context.time });
    to
}

/// The error for a cancel or a move that was too late or found nothing. `what` names the message or the key.
pub fn not_cancelled(verdict: CancelVerdict, what: String) -> Error {
    match verdict {
        CancelVerdict::TooLate => Error::TooLate(what),
        CancelVerdict::AlreadyCancelled => Error::CancelledAlready(what),
        _ => Error::NeverDelayed(what),
    }
}
