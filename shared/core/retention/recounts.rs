//! Has the accounts counted anew from the log while they are inexact.

use std::time::Duration;

use duemq_model::record::Record;
use duemq_model::retention::Recounted;
use duemq_model::state::{AccountErrors, Amount};
use duemq_model::units::{Monotonic, Position};

use crate::context::Context;

const MIN_PAUSE: Duration = Duration::from_secs(5);
/// A recount reads the whole log, so the pause after one is this many times as long as it took.
const PAUSE_PER_RECOUNT: u32 = 100;

#[derive(Default)]
pub struct Recounts {
    not_before: Monotonic,
    started: Monotonic,
    /// The last recount's corrections are before this position.
    corrected_at: Position,
}

impl Recounts {
    /// Whether a recount is to start now.
    pub fn begin(&mut self, context: &Context) -> bool {
        let is_needed = context.state().accounts.as_ref().is_some_and(|accounts| !accounts.are_exact());
        // The committed log has to have the accounts, and all earlier corrections.
        let is_committed = context.journal.committed() > context.journal.active_segment().start
            && context.journal.committed() >= self.corrected_at;
        self.started = context.monotonic;
        is_needed && is_committed && context.monotonic >= self.not_before
    }

    pub fn finish(&mut self, context: &mut Context, recounted: Option<Recounted>) {
        let took = context.monotonic - self.started;
        self.not_before = context.monotonic + (took * PAUSE_PER_RECOUNT).max(MIN_PAUSE);
        let Some(Recounted { corrections, corrected }) = recounted else { return };
        if corrections.is_empty() && corrected == AccountErrors::default() {
            return;
        }
        for (topic, said, counted) in corrections {
            let state = context.state();
            let accounts = state.accounts.as_ref().expect("only accounts are recounted");
            let mut holdings = counted.changed_like(said, accounts.holdings(topic));
            if state.topics.get(topic).is_none() {
                holdings.retained = Amount::default();
                // A drain has dropped the account meanwhile.
                if accounts.get(topic).is_none() && said != Default::default() {
                    continue;
                }
            }
            context.journal.append(&Record::Recount { topic, holdings });
        }
        let errors = context.state().accounts.as_ref().expect("only accounts are recounted").errors;
        // A replay that passes new damage finds more errors than the state here has.
        context.journal.append(&Record::Recounted(AccountErrors {
            miscounts: errors.miscounts.saturating_sub(corrected.miscounts),
            estimates: errors.estimates.saturating_sub(corrected.estimates),
        }));
        self.corrected_at = context.journal.await_commit();
    }
}
