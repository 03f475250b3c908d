//! Admin tools' requests to remove the indexes of expired messages and of deleted topics.
//!
//! The dispatcher removes those by itself, when it reads the records that have ended them.
//! So such a request succeeds when the dispatcher has read all that was in the log before it.

use std::collections::VecDeque;

use duemq_model::units::{Monotonic, Position};

use crate::context::{Context, Handled};
use crate::error::Busy;
use crate::reads::READ_TIMEOUT;
use crate::reply::Reply;
use crate::session::Caller;

const MAX_WAITING: usize = 64;

/// Oldest first.
#[derive(Default)]
pub struct IndexCleanups(VecDeque<WaitingCleanup>);

struct WaitingCleanup {
    caller: Caller,
    /// The log has to be indexed up to here.
    position: Position,
    give_up_at: Monotonic,
}

impl IndexCleanups {
    pub fn start(&mut self, context: &mut Context, caller: Caller) -> Handled {
        if self.0.len() == MAX_WAITING {
            return Err(Busy::WorkerSilent.into());
        }
        let position = context.journal.await_commit();
        self.0.push_back(WaitingCleanup { caller, position, give_up_at: context.monotonic + READ_TIMEOUT });
        self.respond_to_finished(context);
        Ok(())
    }

    /// Responds to the requests that are done, and to those whose time is up.
    pub fn respond_to_finished(&mut self, context: &mut Context) {
        while let Some(&WaitingCleanup { caller, position, give_up_at }) = self.0.front() {
            if context.indexes.indexed() >= position {
                context.respond(caller, Reply::Done);
            } else if context.monotonic >= give_up_at {
                context.refuse(caller, &Busy::WorkerSilent.into());
            } else {
                return;
            }
            self.0.pop_front();
        }
    }
}
