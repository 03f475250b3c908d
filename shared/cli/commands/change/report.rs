//! What `duemq cancel` and `duemq reschedule` say when they are done.

use anyhow::{Result, anyhow};
use duemq_admin::text::{local_time, message_count};
use duemq_model::admin::{Action, ActionResult, CancelVerdict};
use serde::Serialize;

use crate::brokers::BrokerConnections;
use crate::options::GlobalOptions;

/// How a change ended. The names are part of `--json`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum ChangeVerdict {
    Cancelled,
    Rescheduled,
    TooLate,
    Unknown,
    /// A broker did not respond. It may hold the message, or a second copy.
    Incomplete,
}

#[derive(Serialize)]
struct ChangeReport {
    verdict: ChangeVerdict,
    count: u64,
    already_cancelled: u64,
    too_late: u64,
    /// After a cancel by key, the retries of the key's messages that will still come.
    pending_retries: u64,
    /// The new due time of the first message that was rescheduled.
    due_ms: Option<i64>,
}

/// Prints the `total` of all brokers, and fails unless the messages are as `action` wants them.
pub fn print(
    options: &GlobalOptions,
    brokers: &BrokerConnections,
    action: Action,
    total: &ActionResult,
) -> Result<()> {
    let (verdict, outcome) = if brokers.unreachable().is_empty() {
        judge(action, total)
    } else {
        let count = message_count(total.done);
        (ChangeVerdict::Incomplete, Ok(format!("Changed {count} on the brokers that answered.")))
    };
    let report = ChangeReport {
        verdict,
        count: total.done,
        already_cancelled: total.already_cancelled,
        too_late: total.too_late,
        pending_retries: total.pending_retries,
        due_ms: total.pending.first().map(|pending| pending.due.millis()),
    };
    let of_retries = match total.pending_retries {
        0 => String::new(),
        count => format!("Retries are pending for {}, which --retries stops.", message_count(count)),
    };
    let mut text = match outcome {
        Ok(text) => text,
        Err(error) => {
            options.print_if_json(&report)?;
            return Err(if of_retries.is_empty() { error } else { anyhow!("{error}. {of_retries}") });
        }
    };
    if total.done > 0 && total.too_late > 0 {
        text += &format!(" {} had been released.", message_count(total.too_late));
    }
    options.print(&report, |_| format!("{text} {of_retries}").trim_end().into())?;
    brokers.finish(options)
}

/// The verdict for programs, and for people a sentence or an error.
fn judge(action: Action, total: &ActionResult) -> (ChangeVerdict, Result<String>) {
    let count = message_count(total.done);
    match (total.verdict(), action) {
        (CancelVerdict::Done, Action::Cancel | Action::CancelWithRetries) => {
            (ChangeVerdict::Cancelled, Ok(format!("Cancelled {count}.")))
        }
        (CancelVerdict::Done, _) => {
            let which = if total.done > 1 { "the first " } else { "" };
            let due = total.pending.first().map(|pending| local_time(pending.due)).unwrap_or_default();
            (ChangeVerdict::Rescheduled, Ok(format!("Rescheduled {count}, {which}due at {due}.")))
        }
        (CancelVerdict::AlreadyCancelled, Action::Cancel | Action::CancelWithRetries) => {
            (ChangeVerdict::Cancelled, Ok("Cancelled already.".into()))
        }
        (CancelVerdict::AlreadyCancelled, _) => {
            (ChangeVerdict::Cancelled, Err(anyhow!("nothing was rescheduled: it has been cancelled")))
        }
        (CancelVerdict::TooLate, _) => {
            (ChangeVerdict::TooLate, Err(anyhow!("too late: it has been released")))
        }
        (CancelVerdict::Unknown, _) => {
            let error = anyhow!("unknown: no such message was delayed here, or it has expired");
            (ChangeVerdict::Unknown, Err(error))
        }
    }
}
