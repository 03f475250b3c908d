//! One line in the log for each administrative change: who, what and when.

use std::collections::BTreeMap;

use duemq_model::metrics::AUDIT;

use crate::context::Context;
use crate::error::Error;
use crate::input::AuditText;
use crate::session::Caller;

const MAX_LINE_LEN: usize = 2000;
const MAX_LINES_REMEMBERED: usize = 1024;

/// A change of very many messages is many equal requests, so equal lines are counted and not repeated.
#[derive(Default)]
pub struct AuditLog {
    /// The lines since the last tick, and how often each has been repeated.
    repeats: BTreeMap<String, u64>,
}

impl AuditLog {
    /// `what` completes the words "asks to".
    pub fn record(&mut self, context: &Context, caller: Caller, what: &str) {
        let Some(from) = context.peer(caller.session) else { return };
        let mut line = format!("audit: {:?} from {from} asks to {what}", context.principal(caller).name());
        line.truncate(line.floor_char_boundary(MAX_LINE_LEN));
        if let Some(repeats) = self.repeats.get_mut(&line) {
            *repeats += 1;
            return;
        }
        log::info!(target: AUDIT, "{line}");
        if self.repeats.len() < MAX_LINES_REMEMBERED {
            self.repeats.insert(line, 0);
        }
    }

    /// Records a request in its adapter's words, with the error if it was refused.
    pub fn record_request(
        &mut self,
        context: &Context,
        caller: Caller,
        text: &AuditText,
        error: Option<&Error>,
    ) {
        let what = match error {
            Some(error) => format!("{} refused: {error}", text.request),
            None => format!("{} {}", text.request, text.body),
        };
        self.record(context, caller, what.trim_end_matches([' ', ':']));
    }

    /// Logs the counts of the repeated lines.
    pub fn sum_up(&mut self) {
        for (line, repeats) in std::mem::take(&mut self.repeats) {
            if repeats > 0 {
                log::info!(target: AUDIT, "{line} ({repeats} more times)");
            }
        }
    }
}
