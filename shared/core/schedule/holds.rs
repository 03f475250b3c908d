//! Ending holds, and forgetting the doubts that cover nothing any more.
//!
//! Holds begin at a start of ingest, in `duemq_node`, and with a leap of the clock. `release` applies them.

use duemq_model::admin::{EndHolds, HoldsReport};
use duemq_model::migration::Claim;
use duemq_model::record::Record;
use duemq_model::state::{HoldCause, State};

use crate::clock::Clock;
use crate::context::{Context, Event, Handled};
use crate::error::Error;
use crate::retention;

/// Ends the holds that an operator has seen.
/// What they cover is then released as it falls due, under its brakes.
pub fn end(context: &mut Context, clock: &mut Clock, request: &EndHolds) -> Handled {
    let in_force = HoldsReport::of(context.state()).holds;
    if in_force.is_empty() || request.holds.is_empty() {
        return Err(Error::NoHold);
    }
    if !request.holds.iter().all(|id| in_force.iter().any(|hold| hold.id == *id)) {
        return Err(Error::HoldsHaveChanged);
    }
    let mut doubts = context.state().doubts.clone();
    for hold in in_force.iter().filter(|hold| request.holds.contains(&hold.id)) {
        log::warn!("an operator has ended the hold on {} messages, although {}", hold.covered, hold.id.cause);
        match hold.id.cause {
            HoldCause::Clock => clock.accept(),
            HoldCause::Export => context.journal.append_twice(&Record::Claim(Claim::default())),
            cause => doubts.holds.retain(|stored| stored.cause != cause),
        }
    }
    if doubts != context.state().doubts {
        context.journal.append_twice(&Record::Doubts(doubts));
        context.announce(Event::LanesChanged);
    }
    Ok(())
}

/// Ends each hold whose messages have all been cancelled or rescheduled, and drops spent postponements.
pub fn tidy(context: &mut Context) {
    let state = context.state();
    if state.doubts.holds.is_empty() && state.doubts.postponements.is_empty() {
        return;
    }
    let mut doubts = state.doubts.clone();
    for hold in doubts.holds.extract_if(.., |hold| state.pending_under(hold) == 0) {
        log::info!("no pending message is in doubt, although {}: the hold has ended", hold.cause);
    }
    let keep = retention::longest_time_to_keep(context);
    doubts.postponements.retain(|postponement| {
        state.has_pending_under(postponement) || postponement.misleads_retention(context.time, keep)
    });
    if doubts != state.doubts {
        context.journal.append_twice(&Record::Doubts(doubts));
    }
}

/// Says in the log what is held, and why. An export that is running needs no warning, so its claim gets none.
pub fn warn(state: &State) {
    for hold in HoldsReport::of(state).holds.iter().filter(|hold| hold.id.cause != HoldCause::Export) {
        log::error!("{hold}");
    }
}

/// The value of `Counter::HoldCauses`.
pub fn cause_bits(state: &State) -> u64 {
    let stored = state.doubts.holds.iter().map(|hold| hold.cause);
    let clock = (state.clock.held_back > 0).then_some(HoldCause::Clock);
    let export = (!state.claim.positions.is_empty()).then_some(HoldCause::Export);
    stored.chain(clock).chain(export).map(HoldCause::bit).sum()
}
