//! Decides when to note, outside the log, how far the log and the time have got.
//!
//! After a restart, that note proves that a shorter log has lost its end, and that idle time was no downtime.

use std::time::Duration;

use duemq_model::units::{Monotonic, Position};

use crate::context::Context;
use crate::ports::StoreRequest;

/// A note costs a sync, so a busy broker makes one only this often.
const BUSY_INTERVAL: Duration = Duration::from_secs(5);
const IDLE_INTERVAL: Duration = Duration::from_secs(60);

pub struct ProgressNotes {
    last_noted: Monotonic,
    committed: Position,
    is_wanted: bool,
}

impl ProgressNotes {
    pub fn new(now: Monotonic) -> ProgressNotes {
        ProgressNotes { last_noted: now, committed: Position::default(), is_wanted: false }
    }

    /// Has the next tick make a note.
    pub fn ask_for_note(&mut self) {
        self.is_wanted = true;
    }

    pub fn tick(&mut self, context: &mut Context) {
        let has_grown = context.journal.committed() != self.committed;
        let interval = if has_grown { BUSY_INTERVAL } else { IDLE_INTERVAL };
        if self.is_wanted || context.monotonic - self.last_noted >= interval {
            self.note(context);
        }
    }

    pub fn note(&mut self, context: &mut Context) {
        self.is_wanted = false;
        self.last_noted = context.monotonic;
        self.committed = context.journal.committed();
        context.ask_store(StoreRequest::NoteProgress {
            committed: self.committed,
            time: context.time,
            since_boot: context.monotonic,
            is_last: context.journal.is_closed(),
        });
    }
}
