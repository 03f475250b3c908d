//! The changes that the page can make.
//!
//! An error means that nothing was changed, unless it is marked as `OutcomeUnknown`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duemq_admin::pending::act_on;
use duemq_admin::requests::request_one;
use duemq_admin::time_input::parse_delay;
use duemq_diagnosis::localized::localized;
use duemq_diagnosis::view::StoreView;
use duemq_model::admin::{
    Action, ActionResult, BrakeSet, CancelVerdict, MessageSelector, RemoveDeadLetters, SetBrake, When,
};
use duemq_model::link::Role;
use duemq_remoting::codes::request;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure::unless_refused;
use crate::state::ConsoleState;
use crate::views::known_level;

/// How long a change waits for ingest. The page says much sooner that the outcome is not known yet, and
/// still learns it if a frozen ingest wakes within this time.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(100);
/// The highest throttle, as for `duemq throttle`.
const PER_SECOND_MAX: u32 = 1_000_000;

/// The body of `POST /api/cancel`.
#[derive(Deserialize)]
pub struct CancelForm {
    id: String,
}

/// The body of `POST /api/reschedule`, which has either `delay` or `due_ms`.
#[derive(Deserialize)]
pub struct RescheduleForm {
    id: String,
    /// From now, as in `1h30m`.
    delay: Option<String>,
    due_ms: Option<i64>,
}

/// The body of `POST /api/replay`.
#[derive(Deserialize)]
pub struct ReplayForm {
    group: String,
    /// The broker's id of the dead letter.
    id: String,
}

/// The body of `POST /api/pause` and `POST /api/resume`, which has either `topic` or `level`.
#[derive(Deserialize)]
pub struct PauseForm {
    topic: Option<String>,
    /// A level's number, or `timer`.
    level: Option<String>,
}

/// The body of `POST /api/throttle`.
#[derive(Deserialize)]
pub struct ThrottleForm {
    topic: String,
    /// Zero lifts the limit.
    per_second: u32,
}

/// Cancels the pending messages with an id.
pub fn cancel(console: &ConsoleState, CancelForm { id }: CancelForm) -> Result<Value> {
    let result = act_on_id(console, &id, Action::Cancel)?;
    log::info!("cancelled {id}");
    Ok(json!({ "count": result.done }))
}

/// Gives the pending messages with an id another due time, and tells which.
pub fn reschedule(
    console: &ConsoleState,
    RescheduleForm { id, delay, due_ms }: RescheduleForm,
) -> Result<Value> {
    let when = match (delay, due_ms) {
        (Some(delay), None) => When::InMillis(
            parse_delay(&delay)
                .context(localized!("the delay cannot be read", "无法识别该延时，请写成 1h30m 的形式。"))?,
        ),
        (None, Some(due_ms)) => When::AtMillis(due_ms),
        _ => bail!(localized!("give either delay or due_ms", "请给出 delay 和 due_ms 中的一个。")),
    };
    let result = act_on_id(console, &id, Action::Reschedule(when))?;
    log::info!("rescheduled {id}");
    let due_ms = result.pending.first().map(|pending| pending.due.millis());
    Ok(json!({ "count": result.done, "due_ms": due_ms }))
}

fn act_on_id(console: &ConsoleState, id: &str, action: Action) -> Result<ActionResult> {
    let (mut client, _) = console.connect(&[], CHANGE_TIMEOUT)?;
    let result = act_on(&mut client, MessageSelector::Id(id.into()), action).map_err(unless_refused)?;
    bail!(match result.verdict() {
        CancelVerdict::Done => return Ok(result),
        CancelVerdict::AlreadyCancelled => localized!("it has been cancelled already", "它已经被取消了。"),
        CancelVerdict::TooLate => localized!("too late: it has been released", "来不及了，它已经投放。"),
        CancelVerdict::Unknown => localized!(
            "no such message was delayed here, or it has expired",
            "这里没有这条延时消息，或者它已经过期。"
        ),
    })
}

/// Gives a dead letter to its group again.
pub fn replay(console: &ConsoleState, ReplayForm { group, id }: ReplayForm) -> Result<Value> {
    let (mut client, address) = console.connect(&[Role::Delivery], CHANGE_TIMEOUT)?;
    // The id of a letter from before a failover has an earlier leader's address.
    let position = StoreView::read(&console.broker)?
        .state
        .position_of(address, &id)
        .context(localized!("give the dead letter's offset_msg_id", "请给出死信的 offset_msg_id。"))?;
    let removal = RemoveDeadLetters { group, positions: vec![position], replay: true };
    let count: u64 = request_one(&mut client, request::DEAD_LETTERS, &removal).map_err(unless_refused)?;
    ensure!(count > 0, localized!("the group has no such dead letter", "该消费组没有这条死信。"));
    Ok(json!({ "count": count }))
}

/// Pauses or resumes a topic or a level.
pub fn set_paused(
    console: &ConsoleState,
    PauseForm { topic, level }: PauseForm,
    paused: bool,
) -> Result<Value> {
    let change = match (topic, level) {
        (Some(topic), None) => SetBrake::PauseTopic { topic, paused },
        (None, Some(level)) => SetBrake::PauseLane { lane: known_level(console, &level)?, paused },
        _ => bail!(localized!("give either a topic or a level", "请给出主题和级别中的一个。")),
    };
    set_brake(console, &change)
}

/// Sets or lifts a topic's throttle.
pub fn throttle(console: &ConsoleState, ThrottleForm { topic, per_second }: ThrottleForm) -> Result<Value> {
    ensure!(
        per_second <= PER_SECOND_MAX,
        localized!("a throttle is at most {PER_SECOND_MAX} a second", "限速最高为每秒 {PER_SECOND_MAX} 条。")
    );
    set_brake(console, &SetBrake::Throttle { topic, per_second })
}

fn set_brake(console: &ConsoleState, change: &SetBrake) -> Result<Value> {
    let (mut client, _) = console.connect(&[], CHANGE_TIMEOUT)?;
    let brake: BrakeSet = request_one(&mut client, request::BRAKE, change).map_err(unless_refused)?;
    Ok(json!(brake))
}
