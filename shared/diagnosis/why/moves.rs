//! Why a message got another ticket, which the record of the move does not say.

use duemq_admin::text::{format_duration, local_time};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::record::{Record, Stored};
use duemq_model::state::State;
use duemq_model::units::Position;

use super::explanation::Note;
use super::history::MessageHistory;
use crate::localized::localized;
use crate::view::StoreView;

/// Why a message got another ticket.
#[derive(Clone, Copy, PartialEq)]
pub enum MoveReason {
    /// Its transaction was committed.
    Commit,
    /// Somebody gave it another due time.
    Reschedule,
    /// It reached its old due time, which a jump of the broker's time had made too early.
    Postponement,
    /// It fell due under a hold.
    Hold,
    /// It fell due under its topic's pause or throttle.
    Brake,
}

impl MoveReason {
    pub fn of(from: Lane, to: Lane, is_postponement: bool) -> MoveReason {
        match (from, to) {
            (Lane::HALF, _) => MoveReason::Commit,
            _ if is_postponement => MoveReason::Postponement,
            (_, Lane::HOLD) => MoveReason::Hold,
            _ if to.is_held() => MoveReason::Brake,
            _ => MoveReason::Reschedule,
        }
    }
}

/// Whether `step` is the move by which the broker gave `parked` its postponed due time.
pub fn is_postponed_by(view: &StoreView, parked: Parked, step: &Stored) -> bool {
    let Record::Move { to, time, .. } = step.record else { return false };
    // The broker moves a message only at its old due time, and by whole milliseconds.
    // Few reschedules look so.
    let is_plausible = (parked.entry.time..to.entry.time).contains(&time)
        && (to.entry.time.0 - parked.entry.time.0) % 1000 == 0;
    let explains = |state: &State| state.due_time(&parked) == to.entry.time;
    is_plausible && (explains(&view.state) || explains(&doubts_before(view, step.position)))
}

/// A state that has the doubts as they were at `position`. The present one has dropped spent postponements.
fn doubts_before(view: &StoreView, position: Position) -> State {
    let mut state = State::default();
    let Some(segment) = view.log.segment_at(position) else { return state };
    for stored in view.log.scan(segment.name.base).records().take_while(|stored| stored.position < position) {
        match stored.record {
            Record::Snapshot { state: bytes, .. } => state = State::from_snapshot(bytes).unwrap_or(state),
            Record::Doubts(doubts) => state.doubts = doubts,
            _ => {}
        }
    }
    state
}

/// A note on a pending message that is due later than its timeline says.
pub fn note_on_a_postponement(view: &StoreView, history: &MessageHistory) -> Option<Note> {
    let parked = history.ticket?.parked;
    let due = view.state.due_time(&parked);
    if due == parked.entry.time || !view.state.is_open(parked.ticket) {
        return None;
    }
    let shift = format_duration(due.since(parked.entry.time));
    let due = local_time(due);
    let text = localized!(
        "The broker's time has jumped ahead since. So that this does not make it early, it is postponed by {shift}, to {due}.",
        "此后 Broker 的时间向前跳变过。为避免提前投放，消息顺延了 {shift}，到 {due}。"
    );
    Some(Note::new("postponed", text))
}
