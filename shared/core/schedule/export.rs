//! Pending messages that go out to another broker.
//!
//! An export claims some messages, sends them, and then hands them over, which closes their tickets.

use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::migration::{POSITIONS_PER_CLAIM, SetClaim};
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::State;

use super::tickets;
use crate::access::AuditLog;
use crate::context::{Context, Handled};
use crate::error::{Busy, Error, IllegalMessage};
use crate::reply::Reply;
use crate::session::Caller;

/// Replaces the claim if that is the expected one, so that two exports cannot run at once.
pub fn set_claim(context: &mut Context, audit: &mut AuditLog, caller: Caller, request: SetClaim) -> Handled {
    let SetClaim { expected, mut claim } = request;
    if claim.positions.len() > POSITIONS_PER_CLAIM || claim.target.len() > limits::GROUP_NAME {
        return Err(IllegalMessage::ClaimTooLarge.into());
    }
    if claim.positions.is_empty() {
        claim.target.clear();
    }
    if context.state().claim == expected && claim != expected {
        if !claim.positions.is_empty() {
            audit.record(context, caller, &format!("export messages to {:?}", claim.target));
        }
        context.journal.append_twice(&Record::Claim(claim));
    }
    context.succeed(caller, Reply::Claim(&context.state().claim))
}

/// The other broker may have a claimed message already, so no cancel of one could be definite.
pub fn check_unclaimed(state: &State, pending: &[Parked]) -> Handled {
    if pending.iter().any(|parked| is_claimed(state, parked)) {
        return Err(Busy::BeingExported { target: state.claim.target.clone() }.into());
    }
    Ok(())
}

/// Closes the tickets of claimed messages that the other broker has taken.
pub fn hand_over(context: &mut Context, pending: &[Parked]) -> Handled {
    if !pending.iter().all(|parked| is_claimed(context.state(), parked)) {
        return Err(Error::NotClaimed);
    }
    tickets::close_all(context, pending, CloseReason::Exported);
    Ok(())
}

fn is_claimed(state: &State, parked: &Parked) -> bool {
    state.claim.positions.contains(&parked.entry.position)
}
