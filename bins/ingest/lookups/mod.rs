//! Requests that have to find messages before they act: cancels, replacements and reschedules.
//!
//! They search side by side, and act in the order in which their connection sent them. That
//! connection's later sends wait in the same line, so a cancel never takes a message sent after it.

mod open_tickets;
mod search;

use std::collections::VecDeque;
use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use duemq_model::admin::Action;
use duemq_model::link::{Job, JobId, Outcome};
use duemq_model::recall::RecallHandle;
use duemq_model::units::{KIB, Position};
use duemq_model::{keys, limits};
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};
use rustc_hash::FxHashMap;

pub use search::{Found, Scope, Sought};

use crate::broker::Broker;
use crate::net::{Caller, ClientId};
use crate::store::Ledger;
use search::Search;

/// How long a search may make no progress. Clients give a send 3 s.
const PATIENCE: Duration = Duration::from_secs(2);
/// One that makes progress goes on for this long, even if its client stops waiting. To refuse it
/// sooner would help nobody: asked again, it would start from the beginning.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(25);
/// Requests that are ready and do not fit in this much of a turn wait for the next.
const TIME_PER_TURN: Duration = Duration::from_millis(1);
const RETRY: Duration = Duration::from_millis(10);
/// Sets these apart from the jobs of pulls.
const FIRST_ID: JobId = 1 << 63;

pub enum Subject {
    /// Its topic may be created by a send that is ahead in the line.
    InTopic {
        topic: String,
        label: Label<String>,
    },
    Other(Sought, Scope),
}

/// What a producer knows its messages by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label<Text> {
    Key(Text),
    /// The client's id.
    Id(Text),
}

impl Label<&str> {
    pub fn owned(self) -> Label<String> {
        match self {
            Label::Key(key) => Label::Key(key.into()),
            Label::Id(id) => Label::Id(id.into()),
        }
    }
}

impl fmt::Display for Label<&str> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Label::Key(key) => write!(f, "the key {key:?}"),
            Label::Id(id) => write!(f, "the message {id:?}"),
        }
    }
}

impl Subject {
    /// `None` while its topic does not exist.
    fn search(&self, ledger: &Ledger) -> Option<Search> {
        Some(match self {
            Subject::Other(sought, scope) => Search::new(sought.clone(), scope.clone(), ledger),
            Subject::InTopic { topic, label } => {
                let topic = ledger.state().topics.named(topic)?.id;
                let secret = ledger.log.store().secret;
                let name = match label {
                    Label::Key(key) => keys::of_key(secret, topic, key),
                    Label::Id(id) => keys::of_id(secret, id),
                };
                Search::new(Sought::Name(name), Scope::Topic(topic), ledger)
            }
        })
    }
}

pub enum Errand {
    Send(Frame<'static>, SocketAddr),
    Recall(RecallHandle),
    Act(Action),
}

struct Lookup {
    caller: Caller,
    errand: Errand,
    /// A send that only waits for its turn has none, and a batch may have many.
    subjects: Vec<Subject>,
    /// One for each subject, once its topic exists.
    searches: Vec<Option<Search>>,
    /// The searches that are not ready. The last one has the job for delivery.
    unfinished: Vec<usize>,
    failure: Option<Refusal>,
    started: Instant,
    give_up_at: Instant,
    /// What delivery has to be able to read.
    committed: Position,
}

#[derive(Default)]
pub struct Lookups {
    by_id: FxHashMap<JobId, Lookup>,
    lines: FxHashMap<ClientId, VecDeque<JobId>>,
    count: u64,
    /// Those with a job for delivery, now or from `retry_at` on.
    ready: VecDeque<JobId>,
    resting: Vec<JobId>,
    retry_at: Option<Instant>,
    /// When a turn's time ran out before every line was served.
    cut_short_at: Option<Instant>,
}

impl Lookup {
    /// What it counts for among its connection's buffers.
    fn weight(&self) -> usize {
        match &self.errand {
            Errand::Send(frame, _) => KIB as usize * (1 + self.subjects.len()) + frame.size(),
            _ => 4 * KIB as usize,
        }
    }

    fn is_searching(&self) -> bool {
        self.failure.is_none() && !self.unfinished.is_empty()
    }

    /// Starts the searches that can start, and those again that must. Not while delivery has its job.
    fn prepare(&mut self, ledger: &Ledger) {
        self.searches.resize_with(self.subjects.len(), || None);
        for (slot, (search, subject)) in self.searches.iter_mut().zip(&self.subjects).enumerate() {
            match search {
                Some(search) => search.catch_up(ledger),
                None => *search = subject.search(ledger),
            }
            if search.as_ref().is_some_and(|search| !search.is_ready()) {
                self.unfinished.push(slot);
            }
        }
    }

    /// Lets the search that had the job take its outcome.
    fn advance(&mut self, take: impl FnOnce(&mut Search)) {
        let Some(search) = self.unfinished.last().and_then(|&slot| self.searches[slot].as_mut()) else {
            return;
        };
        take(search);
        if search.is_ready() {
            self.unfinished.pop();
        }
        self.give_up_at = (Instant::now() + PATIENCE).min(self.started + SEARCH_TIME_MAX);
    }

    /// What each subject leads to, at this very moment.
    fn finish(&mut self, ledger: &Ledger) -> Result<Vec<Found>, Refusal> {
        if self.is_searching() && self.started.elapsed() >= SEARCH_TIME_MAX {
            let cause =
                format!("nothing was changed: the search did not end within {} s", SEARCH_TIME_MAX.as_secs());
            return Err(Refusal::new(result::BUSY, cause));
        } else if self.is_searching() {
            let cause = "nothing was changed: the dispatcher or delivery is down or behind, \
                         so the broker cannot tell what is pending";
            return Err(Refusal::new(result::BUSY, cause));
        }
        self.failure.take().map_or(Ok(()), Err)?;
        let too_many = || {
            let cause = format!(
                "nothing was changed: more than {} messages are pending under this key, which is the limit: \
                 choose them by tag or time",
                limits::MESSAGES_PER_KEY
            );
            Refusal::new(result::OVER_LIMIT, cause)
        };
        let finish = |search: Option<Search>| {
            search.map_or(Some(Found::default()), |search| search.finish(ledger)).ok_or_else(too_many)
        };
        self.searches.drain(..).map(finish).collect()
    }
}

impl Lookups {
    pub fn owns(id: JobId) -> bool {
        id >= FIRST_ID
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_line(&self, client: ClientId) -> bool {
        self.lines.contains_key(&client)
    }

    pub fn has_jobs(&self, committed: Position) -> bool {
        self.ready
            .front()
            .is_some_and(|id| self.by_id.get(id).is_none_or(|lookup| lookup.committed <= committed))
    }

    pub fn next_job(&mut self, committed: Position) -> Option<(JobId, Job)> {
        while self.has_jobs(committed) {
            let id = self.ready.pop_front()?;
            if let Some(job) = self
                .by_id
                .get(&id)
                .and_then(|lookup| lookup.searches[*lookup.unfinished.last()?].as_ref()?.job())
            {
                return Some((id, job));
            }
        }
        None
    }

    /// A new delivery process knows nothing of what the last one was given.
    pub fn take_back_jobs(&mut self) {
        self.resting.clear();
        self.ready =
            self.lines.values().flatten().copied().filter(|id| self.by_id[id].is_searching()).collect();
    }

    pub fn deadline(&self) -> Option<Instant> {
        let firsts = self.lines.values().map(|line| &self.by_id[&line[0]]);
        firsts
            .filter(|lookup| lookup.is_searching())
            .map(|lookup| lookup.give_up_at)
            .chain(self.retry_at)
            .chain(self.cut_short_at)
            .min()
    }

    pub fn finish_job(&mut self, id: JobId, outcome: Outcome, ledger: &Ledger) {
        let Some(lookup) = self.by_id.get_mut(&id) else { return };
        match outcome {
            Outcome::Resolved(resolved) => {
                // The command line also reports how many messages were closed before.
                let closed_to_count =
                    if matches!(lookup.errand, Errand::Act(_)) { limits::MESSAGES_PER_KEY } else { 0 };
                lookup.advance(|search| search.take(resolved, closed_to_count as u64, ledger))
            }
            Outcome::Scanned { found, last: Some(last) } => {
                lookup.advance(|search| search.take_matches(found, last, ledger))
            }
            // The dispatcher has yet to write or mend that part of an index.
            Outcome::NotSorted | Outcome::BrokenRun(_) | Outcome::Broken(..) => {
                self.resting.push(id);
                self.retry_at.get_or_insert_with(|| Instant::now() + RETRY);
                return;
            }
            failure => {
                let cause =
                    format!("nothing was changed, as the broker could not read its store: {failure:?}");
                lookup.failure = Some(Refusal::new(result::ERROR, cause));
            }
        }
        self.ready.extend(lookup.is_searching().then_some(id));
    }

    /// The first of a line, if its time has come.
    fn pop(&mut self, client: ClientId, ledger: &Ledger, now: Instant) -> Option<Lookup> {
        let line = self.lines.get_mut(&client)?;
        let first = self.by_id.get_mut(&line[0])?;
        if first.failure.is_none() && !first.is_searching() {
            first.prepare(ledger);
            self.ready.extend(first.is_searching().then_some(line[0]));
        }
        if first.is_searching() && now < first.give_up_at {
            return None;
        }
        let first = self.by_id.remove(&line.pop_front()?);
        if line.is_empty() {
            self.lines.remove(&client);
        }
        first
    }
}

impl Broker {
    pub fn look_up(&mut self, caller: Caller, subjects: Vec<Subject>, errand: Errand) {
        let names_records = matches!(subjects[..], [Subject::Other(Sought::Positions(_), _)]);
        let committed = if names_records { self.ledger.await_commit() } else { Position::default() };
        let now = Instant::now();
        let mut lookup = Lookup {
            caller,
            errand,
            subjects,
            searches: Vec::new(),
            unfinished: Vec::new(),
            failure: None,
            started: now,
            give_up_at: now + PATIENCE,
            committed,
        };
        lookup.prepare(&self.ledger);
        if let Some(connection) = self.clients.get(caller.client) {
            connection.in_line += lookup.weight();
        }
        let lookups = &mut self.lookups;
        let id = FIRST_ID + lookups.count;
        lookups.count += 1;
        lookups.ready.extend(lookup.is_searching().then_some(id));
        lookups.lines.entry(caller.client).or_default().push_back(id);
        lookups.by_id.insert(id, lookup);
        self.serve_line(caller.client, now);
    }

    pub fn serve_lookups(&mut self) {
        let (lookups, now) = (&mut self.lookups, Instant::now());
        if lookups.retry_at.take_if(|at| *at <= now).is_some() {
            lookups.ready.extend(lookups.resting.drain(..));
        }
        while lookups.ready.pop_front_if(|id| !lookups.by_id.contains_key(id)).is_some() {}
        lookups.cut_short_at = None;
        let mut clients: Vec<_> = lookups.lines.keys().copied().collect();
        // Nobody is always last.
        fastrand::shuffle(&mut clients);
        for client in clients {
            self.serve_line(client, now);
        }
    }

    /// `now` is when this turn's work on the lines began.
    fn serve_line(&mut self, client: ClientId, now: Instant) {
        while self.has_room_for_sends() {
            if now.elapsed() >= TIME_PER_TURN {
                self.lookups.cut_short_at = Some(now);
                return;
            }
            let Some(mut lookup) = self.lookups.pop(client, &self.ledger, now) else { return };
            if let Some(connection) = self.clients.get(client) {
                connection.in_line -= lookup.weight();
            }
            let found = lookup.finish(&self.ledger);
            self.run_errand(lookup.caller, lookup.errand, lookup.subjects, found);
        }
    }
}
