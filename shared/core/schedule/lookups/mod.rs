//! Requests that have to find messages before they act: cancels, replacements, moves and send-once keys.
//!
//! They search side by side, and act in the order in which their connection sent them. That
//! connection's later sends wait in the same line, so a cancel never takes a message sent after it.

mod delivery_search;
mod first_send_search;
mod hand_overs;
mod lookup;
mod open_tickets;
mod search;
mod subject;
mod ticket_search;

use std::collections::VecDeque;
use std::time::Duration;

use duemq_model::link::{Job, JobId, Outcome};
use duemq_model::units::{Monotonic, Position};
use rustc_hash::FxHashMap;

pub use hand_overs::HandOver;
use hand_overs::HandOvers;
use lookup::Lookup;
pub use lookup::{FinishedLookup, PendingAction};
pub use subject::{Label, LookupKey, Scope, SearchResult, Subject};

use crate::context::Context;
use crate::session::{Caller, SessionId};

/// How long a job rests when the dispatcher has yet to write its part of an index, or
/// the log is being mended.
const RETRY_DELAY: Duration = Duration::from_millis(10);
/// Sets the jobs of look-ups apart from those of other reads.
const FIRST_JOB_ID: JobId = 1 << 63;

#[derive(Default)]
pub struct Lookups {
    by_id: FxHashMap<JobId, Lookup>,
    /// Each connection's requests, in the order in which they act. No line is empty.
    lines: FxHashMap<SessionId, VecDeque<JobId>>,
    started: u64,
    /// The look-ups that have a job for delivery now.
    runnable: VecDeque<JobId>,
    /// Those that have one from `retry_at` on.
    resting: Vec<JobId>,
    retry_at: Option<Monotonic>,
    hand_overs: HandOvers,
}

impl Lookups {
    pub fn owns(id: JobId) -> bool {
        id >= FIRST_JOB_ID
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_line(&self, session: SessionId) -> bool {
        self.lines.contains_key(&session)
    }

    /// Starts a request's searches, and puts it at the end of its connection's line.
    pub fn enqueue(
        &mut self,
        context: &Context,
        caller: Caller,
        subjects: Vec<Subject>,
        action: PendingAction,
    ) {
        let id = self.start(context, caller, subjects, action);
        self.lines.entry(caller.session).or_default().push_back(id);
    }

    /// The same for a request that has just left the line and needs another search. It keeps its place.
    pub fn enqueue_first(
        &mut self,
        context: &Context,
        caller: Caller,
        subjects: Vec<Subject>,
        action: PendingAction,
    ) {
        let id = self.start(context, caller, subjects, action);
        self.lines.entry(caller.session).or_default().push_front(id);
    }

    fn start(
        &mut self,
        context: &Context,
        caller: Caller,
        subjects: Vec<Subject>,
        action: PendingAction,
    ) -> JobId {
        let names_records = matches!(subjects[..], [Subject::Resolved { key: LookupKey::Positions(_), .. }]);
        let mut lookup = Lookup::new(caller, subjects, action, context.monotonic);
        if names_records {
            lookup.needs_committed = context.journal.await_commit();
        }
        lookup.prepare(context);
        context.with_session(caller.session, |session| session.load.queued_bytes += lookup.bytes());

        let id = FIRST_JOB_ID + self.started;
        self.started += 1;
        self.hand_overs.count += usize::from(lookup.hand_over().is_some());
        if lookup.is_searching() {
            self.runnable.push_back(id);
        }
        self.by_id.insert(id, lookup);
        id
    }

    // Jobs for delivery

    pub fn has_jobs(&self, committed: Position) -> bool {
        let can_run =
            |id| self.by_id.get(id).is_none_or(|lookup: &Lookup| lookup.needs_committed <= committed);
        self.runnable.front().is_some_and(can_run)
    }

    pub fn next_job(&mut self, committed: Position) -> Option<(JobId, Job)> {
        while self.has_jobs(committed) {
            let id = self.runnable.pop_front()?;
            if let Some(job) = self.by_id.get(&id).and_then(Lookup::job) {
                return Some((id, job));
            }
        }
        None
    }

    /// A new delivery process knows nothing of what the last one was given.
    pub fn take_back_jobs(&mut self) {
        self.resting.clear();
        self.runnable =
            self.lines.values().flatten().copied().filter(|id| self.by_id[id].is_searching()).collect();
    }

    pub fn finish_job(&mut self, context: &mut Context, id: JobId, outcome: Outcome) {
        if let Outcome::Broken(index, offset) = outcome
            && context.indexes.readable(context.state(), index).contains(&offset)
        {
            context.indexes.repair(index, offset);
        }
        if let Outcome::Damaged(position) = outcome {
            context.mends.ask(position);
        }
        let Some(lookup) = self.by_id.get_mut(&id) else { return };
        if let Outcome::NotSorted | Outcome::BrokenRun(_) | Outcome::Broken(..) | Outcome::Damaged(_) =
            outcome
        {
            self.resting.push(id);
            self.retry_at.get_or_insert(context.monotonic + RETRY_DELAY);
            return;
        }
        lookup.take_outcome(outcome, context);
        if lookup.is_searching() {
            self.runnable.push_back(id);
        }
    }

    // The lines

    /// When the lines have to be served even if nothing else happens.
    pub fn deadline(&self) -> Option<Monotonic> {
        let firsts = self.lines.values().map(|line| &self.by_id[&line[0]]);
        let due = firsts.map(|first| match first.is_searching() {
            true => first.give_up_at(),
            false => first.hand_over().and_then(HandOver::deadline).unwrap_or_default(),
        });
        due.chain(self.retry_at).min()
    }

    /// Starts a turn, and returns the sessions that have a line.
    /// Their order is random, so that nobody is always last.
    pub fn begin_turn(&mut self, context: &mut Context) -> Vec<SessionId> {
        if self.retry_at.take_if(|at| *at <= context.monotonic).is_some() {
            self.runnable.extend(self.resting.drain(..));
        }
        while self.runnable.pop_front_if(|id| !self.by_id.contains_key(id)).is_some() {}
        let mut sessions: Vec<_> = self.lines.keys().copied().collect();
        context.random.shuffle(&mut sessions);
        sessions
    }

    /// Takes the first request of a line, if its searches have ended or its time is up.
    pub fn pop_finished(&mut self, context: &Context, session: SessionId) -> Option<FinishedLookup> {
        self.expire_hand_over(context, session);
        let line = self.lines.get_mut(&session)?;
        let id = line[0];
        let first = self.by_id.get_mut(&id)?;
        if first.hand_over().and_then(HandOver::deadline).is_some() {
            return None;
        }
        if first.is_ready() {
            first.prepare(context);
            if first.is_searching() {
                self.runnable.push_back(id);
            }
        }
        if first.is_searching() && context.monotonic < first.give_up_at() {
            return None;
        }
        line.pop_front();
        if line.is_empty() {
            self.lines.remove(&session);
        }
        let lookup = self.by_id.remove(&id)?;
        self.hand_overs.count -= usize::from(lookup.hand_over().is_some());
        context.with_session(session, |session| session.load.queued_bytes -= lookup.bytes());
        Some(lookup.finish(context))
    }
}
