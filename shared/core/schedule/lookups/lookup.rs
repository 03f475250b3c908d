//! One request that waits for its searches.

use std::time::Duration;

use duemq_model::admin::Action;
use duemq_model::link::Job;
use duemq_model::units::{KIB, Monotonic, Position};

use super::search::TicketSearch;
use super::subject::{SearchResult, Subject};
use crate::error::{Busy, Error};
use crate::journal::Journal;
use crate::produce::{PendingEnd, QueuedSend};
use crate::schedule::cancel::PendingRecall;
use crate::session::Caller;

/// How long a search may make no progress. Clients give a send 3 s.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// A search that makes progress goes on for this long, even if its client stops waiting. To refuse it
/// sooner would help nobody: asked again, it would start from the beginning.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(25);

/// What is done once the searches have ended.
pub enum PendingAction {
    Send(QueuedSend),
    Recall(PendingRecall),
    EndTransaction(PendingEnd),
    Act(Action),
}

/// A request whose turn has come. It must be carried out in this very step, as only then does `found` hold.
pub struct FinishedLookup {
    pub caller: Caller,
    pub action: PendingAction,
    pub subjects: Vec<Subject>,
    /// One result for each subject.
    pub found: Result<Vec<SearchResult>, Error>,
}

pub struct Lookup {
    pub caller: Caller,
    pub action: PendingAction,
    /// The log has to be committed up to here before delivery can run the jobs.
    pub needs_committed: Position,
    /// A send that only waits for its turn has none, and a batch may have many.
    subjects: Vec<Subject>,
    /// One for each subject, once its topic exists.
    searches: Vec<Option<TicketSearch>>,
    /// The places of the searches that are not ready. The last one has the job for delivery.
    unfinished: Vec<usize>,
    failure: Option<Error>,
    started: Monotonic,
    give_up_at: Monotonic,
}

impl Lookup {
    pub fn new(caller: Caller, subjects: Vec<Subject>, action: PendingAction, now: Monotonic) -> Lookup {
        Lookup {
            caller,
            action,
            needs_committed: Position::default(),
            searches: subjects.iter().map(|_| None).collect(),
            subjects,
            unfinished: Vec::new(),
            failure: None,
            started: now,
            give_up_at: now + STALL_TIMEOUT,
        }
    }

    /// What the request counts for among its connection's buffers.
    pub fn bytes(&self) -> usize {
        match &self.action {
            PendingAction::Send(send) => KIB as usize * (1 + self.subjects.len()) + send.bytes(),
            PendingAction::Recall(_) | PendingAction::EndTransaction(_) | PendingAction::Act(_) => {
                4 * KIB as usize
            }
        }
    }

    pub fn is_searching(&self) -> bool {
        self.failure.is_none() && !self.unfinished.is_empty()
    }

    /// Whether every search has ended without a failure.
    pub fn is_ready(&self) -> bool {
        self.failure.is_none() && self.unfinished.is_empty()
    }

    pub fn give_up_at(&self) -> Monotonic {
        self.give_up_at
    }

    /// Starts the searches that can start, and lets the others catch up with the journal.
    pub fn prepare(&mut self, journal: &Journal, now: Monotonic) {
        assert!(self.is_ready(), "a search is not changed while delivery has its job");
        for (place, (search, subject)) in self.searches.iter_mut().zip(&self.subjects).enumerate() {
            match search {
                Some(search) if search.is_for(subject, journal) => search.catch_up(journal, now),
                _ => *search = TicketSearch::of(subject, journal, now),
            }
            if search.as_ref().is_some_and(|search| !search.is_ready()) {
                self.unfinished.push(place);
            }
        }
    }

    pub fn job(&self) -> Option<Job> {
        self.searches[*self.unfinished.last()?].as_ref()?.job()
    }

    /// Lets the search that had the job take its outcome.
    pub fn advance(&mut self, now: Monotonic, take_outcome: impl FnOnce(&mut TicketSearch)) {
        let Some(search) = self.unfinished.last().and_then(|&place| self.searches[place].as_mut()) else {
            return;
        };
        take_outcome(search);
        if search.is_ready() {
            self.unfinished.pop();
        }
        self.give_up_at = (now + STALL_TIMEOUT).min(self.started + SEARCH_TIMEOUT);
    }

    pub fn fail(&mut self, error: Error) {
        self.failure = Some(error);
    }

    /// What each subject leads to at this very moment, or why that is not known.
    pub fn finish(self, journal: &Journal, now: Monotonic) -> FinishedLookup {
        let is_searching = self.is_searching();
        let finish = |search: Option<TicketSearch>| match search {
            Some(search) => Ok(search.finish(journal)?),
            None => Ok(SearchResult::default()),
        };
        let found = match self.failure {
            Some(error) => Err(error),
            None if is_searching && now - self.started >= SEARCH_TIMEOUT => {
                Err(Busy::SearchTooLong { seconds: SEARCH_TIMEOUT.as_secs() }.into())
            }
            None if is_searching => Err(Busy::SearchStalled.into()),
            None => self.searches.into_iter().map(finish).collect(),
        };
        FinishedLookup { caller: self.caller, action: self.action, subjects: self.subjects, found }
    }
}
