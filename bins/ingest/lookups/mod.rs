//! Requests that have to find messages before they act: cancels, replacements and reschedules.
//!
//! They search side by side, and act in the order in which their connection sent them. That
//! connection's later sends wait in the same line, so a cancel never takes a message sent after it.

mod search;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use duemq::limits;
use duemq::link::messages::{Job, JobId, Outcome};
use duemq::sorted::keys;
use duemq::units::{KIB, Position};
use duemq::wire::admin::Action;
use duemq::wire::codes::result;
use duemq::wire::{Frame, Refusal};
use rustc_hash::FxHashMap;

pub use search::{Found, Scope, Sought};

use crate::broker::Broker;
use crate::net::{Caller, ClientId};
use crate::store::Ledger;
use search::Search;

/// Clients give a send 3 s.
const PATIENCE: Duration = Duration::from_secs(2);
/// The command line waits longer, for as long as a key with very many messages is being searched.
const MORE_PATIENCE: Duration = Duration::from_millis(2);
const RETRY: Duration = Duration::from_millis(10);
/// Sets these apart from the jobs of pulls.
const FIRST_ID: JobId = 1 << 63;

pub enum Subject {
    /// Its topic may be created by a send that is ahead in the line.
    Key {
        topic: String,
        key: String,
    },
    Other(Sought, Scope),
}

pub enum Errand {
    Send(Frame<'static>, SocketAddr),
    Recall { id: String },
    Act(Action),
}

struct Lookup {
    caller: Caller,
    errand: Errand,
    /// A send that only waits for its turn has none.
    subject: Option<Subject>,
    search: Option<Search>,
    failure: Option<Refusal>,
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
}

impl Lookup {
    /// What it counts for among its connection's buffers.
    fn weight(&self) -> usize {
        match &self.errand {
            Errand::Send(frame, _) => KIB as usize + frame.size(),
            _ => 4 * KIB as usize,
        }
    }

    fn is_searching(&self) -> bool {
        self.failure.is_none() && self.search.as_ref().is_some_and(|search| !search.is_ready())
    }

    /// Starts the search if it can, or again if it must. Not while delivery has its job.
    fn prepare(&mut self, ledger: &Ledger) {
        match (&mut self.search, &self.subject) {
            (Some(search), _) => search.catch_up(ledger),
            (None, Some(Subject::Other(sought, scope))) => {
                self.search = Some(Search::new(sought.clone(), scope.clone(), ledger))
            }
            (None, Some(Subject::Key { topic, key })) => {
                self.search = ledger.state().topics.named(topic).map(|topic| {
                    Search::new(
                        Sought::Name(keys::of_key(ledger.log.store().secret, topic.id, key)),
                        Scope::Topic(topic.id),
                        ledger,
                    )
                });
            }
            (None, None) => {}
        }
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
            if let Some(job) = self.by_id.get(&id).and_then(|lookup| lookup.search.as_ref()?.job()) {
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
            .min()
    }

    pub fn finish_job(&mut self, id: JobId, outcome: Outcome, ledger: &Ledger) {
        let Some(lookup) = self.by_id.get_mut(&id) else { return };
        match (outcome, &mut lookup.search) {
            (Outcome::Resolved(resolved), Some(search)) => {
                search.take(resolved, ledger);
                if !search.is_ready() {
                    lookup.give_up_at +=
                        if matches!(lookup.errand, Errand::Act(_)) { MORE_PATIENCE } else { Duration::ZERO };
                    self.ready.push_back(id);
                }
            }
            (Outcome::NotSorted | Outcome::BrokenRun(_), _) => {
                self.resting.push(id);
                self.retry_at.get_or_insert_with(|| Instant::now() + RETRY);
            }
            (failure, _) => {
                let cause =
                    format!("nothing was changed, as the broker could not read its store: {failure:?}");
                lookup.failure = Some(Refusal::new(result::ERROR, cause));
            }
        }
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
    pub fn look_up(&mut self, caller: Caller, subject: Option<Subject>, errand: Errand) {
        let names_records = matches!(subject, Some(Subject::Other(Sought::Positions(_), _)));
        let committed = if names_records { self.ledger.await_commit() } else { Position::default() };
        let give_up_at = Instant::now() + PATIENCE;
        let mut lookup =
            Lookup { caller, errand, subject, search: None, failure: None, give_up_at, committed };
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
        self.serve_line(caller.client, give_up_at - PATIENCE);
    }

    pub fn serve_lookups(&mut self) {
        let (lookups, now) = (&mut self.lookups, Instant::now());
        if lookups.retry_at.take_if(|at| *at <= now).is_some() {
            lookups.ready.extend(lookups.resting.drain(..));
        }
        while lookups.ready.pop_front_if(|id| !lookups.by_id.contains_key(id)).is_some() {}
        for client in lookups.lines.keys().copied().collect::<Vec<_>>() {
            self.serve_line(client, now);
        }
    }

    fn serve_line(&mut self, client: ClientId, now: Instant) {
        while self.has_room_for_sends()
            && let Some(lookup) = self.lookups.pop(client, &self.ledger, now)
        {
            if let Some(connection) = self.clients.get(client) {
                connection.in_line -= lookup.weight();
            }
            let busy = "nothing was changed: the dispatcher or delivery is down or behind, so the broker cannot tell what is pending";
            let too_many = || {
                format!(
                    "more than {} messages are pending under this key, which is the limit: choose them by tag or time",
                    limits::MESSAGES_PER_KEY
                )
            };
            let found = match (lookup.is_searching(), lookup.failure, lookup.search) {
                (_, Some(failure), _) => Err(failure),
                (true, ..) => Err(Refusal::new(result::BUSY, busy)),
                (.., Some(search)) => search
                    .finish(&self.ledger)
                    .ok_or_else(|| Refusal::new(result::ILLEGAL_OPERATION, too_many())),
                (.., None) => Ok(Found::default()),
            };
            self.run_errand(lookup.caller, lookup.errand, lookup.subject, found);
        }
    }
}
