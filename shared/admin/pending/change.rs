//! Finding, cancelling and rescheduling pending messages.

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, MessageSelector, POSITIONS_PER_REQUEST, PendingMessage,
};
use duemq_model::units::Position;
use duemq_remoting::codes::request;

use crate::requests::{request_each, request_one};

/// Carries out `action` on the messages that `selector` names.
pub fn act_on(client: &mut Client, selector: MessageSelector, action: Action) -> Result<ActionResult> {
    request_one(client, request::ACT, &ActionRequest { target: selector, action })
}

/// The pending messages that `selector` names.
pub fn find_pending(client: &mut Client, selector: MessageSelector) -> Result<Vec<PendingMessage>> {
    Ok(act_on(client, selector, Action::Find)?.pending)
}

/// Carries out `action` on the messages at `positions`, with one result for each of the requests needed.
pub fn act_on_positions(
    client: &mut Client,
    positions: &[Position],
    action: Action,
) -> Result<Vec<ActionResult>> {
    let acts: Vec<_> = positions
        .chunks(POSITIONS_PER_REQUEST)
        .map(|chunk| ActionRequest { target: MessageSelector::Positions(chunk.into()), action })
        .collect();
    request_each(client, request::ACT, &acts)
}

/// Adds up the counts of several results. Of their pending messages, only the soonest due is kept.
pub fn sum_results(parts: impl IntoIterator<Item = ActionResult>) -> ActionResult {
    let mut total = ActionResult::default();
    for part in parts {
        total.done += part.done;
        total.already_cancelled += part.already_cancelled;
        total.too_late += part.too_late;
        total.pending_retries += part.pending_retries;
        total.pending.extend(part.pending);
        total.pending.sort_by_key(|pending| pending.due);
        total.pending.truncate(1);
    }
    total
}
