//! The three changes that the page can make. Each returns how many messages it has changed.

use anyhow::{Context, Result, bail, ensure};
use duemq_admin::pending::act_on;
use duemq_admin::time_input::parse_delay;
use duemq_model::admin::{Action, CancelVerdict, MessageSelector, RemoveDeadLetters, When};
use duemq_model::link::Role;
use duemq_model::offset_id::OffsetId;
use duemq_remoting::codes::request;
use serde::Deserialize;

use crate::state::ConsoleState;

/// The body of `POST /api/cancel`.
#[derive(Deserialize)]
pub struct CancelForm {
    id: String,
}

/// The body of `POST /api/reschedule`.
#[derive(Deserialize)]
pub struct RescheduleForm {
    id: String,
    /// From now, as in `1h30m`.
    delay: String,
}

/// The body of `POST /api/replay`.
#[derive(Deserialize)]
pub struct ReplayForm {
    group: String,
    /// The broker's id of the dead letter.
    id: String,
}

/// Cancels the pending messages with an id.
pub fn cancel(console: &ConsoleState, CancelForm { id }: CancelForm) -> Result<u64> {
    let count = act_on_id(console, &id, Action::Cancel)?;
    log::info!("cancelled {id}");
    Ok(count)
}

/// Gives the pending messages with an id another due time.
pub fn reschedule(console: &ConsoleState, RescheduleForm { id, delay }: RescheduleForm) -> Result<u64> {
    let when = When::InMillis(parse_delay(&delay)?);
    let count = act_on_id(console, &id, Action::Reschedule(when))?;
    log::info!("rescheduled {id}, to be due in {delay}");
    Ok(count)
}

fn act_on_id(console: &ConsoleState, id: &str, action: Action) -> Result<u64> {
    let (mut client, _) = console.connect(&[])?;
    let result = act_on(&mut client, MessageSelector::Id(id.into()), action)?;
    match result.verdict() {
        CancelVerdict::Done => Ok(result.done),
        CancelVerdict::AlreadyCancelled => bail!("it has been cancelled already"),
        CancelVerdict::TooLate => bail!("too late: it has been released"),
        CancelVerdict::Unknown => bail!("no such message was delayed here, or it has expired"),
    }
}

/// Gives a dead letter to its group again.
pub fn replay(console: &ConsoleState, ReplayForm { group, id }: ReplayForm) -> Result<u64> {
    let (mut client, address) = console.connect(&[Role::Delivery])?;
    let position = OffsetId::parse(address, &id).context("give the dead letter's offset_msg_id")?;
    let removal = RemoveDeadLetters { group, positions: vec![position], replay: true };
    let count: u64 = client.call_json(request::DEAD_LETTERS, &removal)?;
    ensure!(count > 0, "the group has no such dead letter");
    Ok(count)
}
