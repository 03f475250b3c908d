//! One request that waits for its searches.

use std::time::Duration;

use duemq_model::admin::Action;
use duemq_model::limits;
use duemq_model::link::{Job, Outcome};
use duemq_model::units::{KIB, Monotonic, Position};

use super::HandOver;
use super::search::Search;
use super::subject::{SearchResult, Subject};
use crate::context::Context;
use crate::error::{Busy, Error};
use crate::produce::{PendingCommit, PendingEnd, QueuedSend, SharedRequest};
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
    Commit(PendingCommit),
    Act(Action),
    /// It has no searches of its own.
    HandOver(Box<HandOver>),
}

impl PendingAction {
    fn as_send(&self) -> Option<&QueuedSend> {
        match self {
            PendingAction::Send(send) => Some(send),
            PendingAction::HandOver(hand_over) => match hand_over.request() {
                SharedRequest::Send(send, _) => Some(send),
                SharedRequest::Commit(_) => None,
            },
            _ => None,
        }
    }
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
    searches: Vec<Option<Search>>,
    /// The places of the searches that are not ready. The last one has the job for delivery.
    unfinished: Vec<usize>,
    failure: Option<Error>,
    /// Those of a send, once a hand-over has needed them.
    key_hashes: Option<Vec<u64>>,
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
            key_hashes: None,
            started: now,
            give_up_at: now + STALL_TIMEOUT,
        }
    }

    /// What the request counts for among its connection's buffers.
    pub fn bytes(&self) -> usize {
        match self.action.as_send() {
            Some(send) => KIB as usize * (1 + self.subjects.len()) + send.bytes(),
            None => 4 * KIB as usize,
        }
    }

    pub fn hand_over(&self) -> Option<&HandOver> {
        if let PendingAction::HandOver(hand_over) = &self.action { Some(hand_over) } else { None }
    }

    pub fn hand_over_mut(&mut self) -> Option<&mut HandOver> {
        if let PendingAction::HandOver(hand_over) = &mut self.action { Some(hand_over) } else { None }
    }

    /// `None` for a request that is no send, and so may concern any key.
    pub fn key_hashes(&mut self) -> Option<&[u64]> {
        let send = self.action.as_send()?;
        Some(self.key_hashes.get_or_insert_with(|| send.key_hashes()))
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
    pub fn prepare(&mut self, context: &Context) {
        assert!(self.is_ready(), "a search is not changed while delivery has its job");
        for (place, (search, subject)) in self.searches.iter_mut().zip(&self.subjects).enumerate() {
            match search {
                Some(search) if search.is_for(subject, context.state()) => search.catch_up(context),
                _ => *search = Search::of(subject, context),
            }
            if let Some(search) = search.as_ref().filter(|search| !search.is_ready()) {
                self.needs_committed = self.needs_committed.max(search.needs_committed());
                self.unfinished.push(place);
            }
        }
        // A request that has waited in line for others begins its own searches only now.
        if self.is_searching() {
            self.note_progress(context.monotonic);
        }
    }

    pub fn job(&self) -> Option<Job> {
        self.searches[*self.unfinished.last()?].as_ref()?.job()
    }

    /// Lets the search that had the job take its outcome.
    pub fn take_outcome(&mut self, outcome: Outcome, context: &Context) {
        let Some(search) = self.unfinished.last().and_then(|&place| self.searches[place].as_mut()) else {
            return;
        };
        // The command line also reports how many messages were closed before.
        let reports_closed = matches!(self.action, PendingAction::Act(_));
        let closed_to_count = if reports_closed { limits::MESSAGES_PER_KEY as u64 } else { 0 };
        self.failure = search.take_outcome(outcome, closed_to_count, context).err();
        self.needs_committed = self.needs_committed.max(search.needs_committed());
        if search.is_ready() {
            self.unfinished.pop();
        }
        self.note_progress(context.monotonic);
    }

    fn note_progress(&mut self, now: Monotonic) {
        self.give_up_at = (now + STALL_TIMEOUT).min(self.started + SEARCH_TIMEOUT);
    }

    /// What each subject leads to at this very moment, or why that is not known.
    pub fn finish(self, context: &Context) -> FinishedLookup {
        let is_searching = self.is_searching();
        let finish = |(search, subject): (Option<Search>, &Subject)| match search {
            Some(search) => Ok(search.finish(subject, context)?),
            None => Ok(SearchResult::default()),
        };
        let found = match self.failure {
            Some(error) => Err(error),
            None if is_searching && context.monotonic - self.started >= SEARCH_TIMEOUT => {
                Err(Busy::SearchTooLong { seconds: SEARCH_TIMEOUT.as_secs() }.into())
            }
            None if is_searching => Err(Busy::SearchStalled.into()),
            None => self.searches.into_iter().zip(&self.subjects).map(finish).collect(),
        };
        FinishedLookup { caller: self.caller, action: self.action, subjects: self.subjects, found }
    }
}
