//! Closes the timers that damage has kept out of the sorted runs, so that none stays pending for ever.
//!
//! A level's scheduler comes upon a lost ticket by its offset. The timers are offered by their due times,
//! which a lost one no longer has, so they are searched for whenever there is a reason.

use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::maintenance::LostTimers;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::Monotonic;

use super::release::postpone;
use crate::context::Context;
use crate::ports::StoreRequest;

const MIN_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct LostTimerSearch {
    is_wanted: bool,
    is_running: bool,
    not_before: Monotonic,
    /// Grows while the runs have not got past the damage.
    pause: Duration,
}

impl LostTimerSearch {
    /// Has a search made soon.
    pub fn ask(&mut self) {
        *self =
            LostTimerSearch { is_wanted: true, is_running: self.is_running, ..LostTimerSearch::default() };
    }

    pub fn tick(&mut self, context: &mut Context) {
        let must_wait =
            self.is_running || context.monotonic < self.not_before || context.indexes.is_catching_up();
        if !self.is_wanted || must_wait {
            return;
        }
        self.is_wanted = false;
        let Some(timers) = context.state().lanes.get(&Lane::TIMER).filter(|lane| lane.pending() > 0) else {
            return;
        };
        let open = timers.open_tickets().clone();
        self.is_running = true;
        context.ask_store(StoreRequest::FindLostTimers { open });
    }

    pub fn finish(&mut self, context: &mut Context, LostTimers { found, is_complete }: LostTimers) {
        self.is_running = false;
        self.is_wanted |= !is_complete;
        self.pause =
            if found.is_empty() { (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE) } else { Duration::ZERO };
        self.not_before = context.monotonic + self.pause;
        for parked in found {
            let state = context.state();
            let time = context.time;
            if !state.is_open(parked.ticket) {
                continue;
            }
            if parked.entry.is_gap() {
                log::error!("timer {} is lost to damage in the log", parked.ticket.offset);
                context.journal.append(&Record::close(&parked, time, CloseReason::Damaged));
            } else {
                // The record of its new ticket gets sorted.
                let record = postpone(state, parked, state.due_time(&parked), time);
                context.journal.append(&record);
            }
            context.journal.await_commit();
        }
    }
}
