//! Finds the messages that a name or some positions lead to, and what has become of each.
//!
//! Delivery reads what is older than the recent names. Those are consulted at the end, in the same
//! step as the action, so that nothing can be sent or moved in between.

use std::time::Instant;

use duemq_model::access::Perm;
use duemq_model::entry::Parked;
use duemq_model::keys::KeyHash;
use duemq_model::limits;
use duemq_model::link::{Job, Resolved, TICKETS_PER_LOOK};
use duemq_model::names::group_of;
use duemq_model::state::TicketState;
use duemq_model::units::{Position, TopicId};

use super::open_tickets::{FEW_RECORDS, OpenTickets};
use crate::access::Grant;
use crate::store::Ledger;

#[derive(Clone, Debug)]
pub enum Sought {
    Name(KeyHash),
    Positions(Vec<Position>),
}

#[derive(Debug, Default)]
pub struct Found {
    pub pending: Vec<Parked>,
    pub cancelled: u64,
    /// Also those that were never delayed.
    pub released: u64,
}

/// Which topics' messages count.
#[derive(Clone)]
pub enum Scope {
    Topic(TopicId),
    /// Those on which the account has a permission.
    Granted(Grant, Perm),
    /// A retry has the id of its original, and is another message.
    Originals(Grant, Perm),
}

pub struct Search {
    sought: Sought,
    scope: Scope,
    started: Instant,
    /// Where the recent names started, and retention ended, when the search last looked.
    sorted: Position,
    horizon: Position,
    /// The job that gives more messages.
    next: Option<Job>,
    /// Takes the place of that job once it has passed over many closed tickets.
    walk: Option<OpenTickets>,
    /// Messages whose later tickets have to be looked for, and where the recent names started then.
    moved: Vec<Position>,
    moved_before: Position,
    found: Found,
    /// Of `found.released`, those from before the stretch that is being searched.
    released_earlier: u64,
    is_cleared: bool,
}

impl Search {
    pub fn new(sought: Sought, scope: Scope, ledger: &Ledger) -> Search {
        let (sorted, horizon) = (ledger.recent.start(), ledger.recent.horizon);
        let next = match sought {
            Sought::Name(name)
                if sorted == Position::default()
                    || ledger.recent.find(name).any(|opened| opened.is_none()) =>
            {
                None
            }
            Sought::Name(name) => Some(Job::Look { name, within: Position::default()..sorted, sorted }),
            Sought::Positions(ref positions) => Some(Job::Resolve(positions.clone())),
        };
        let (moved, found) = Default::default();
        Search {
            sought,
            scope,
            started: Instant::now(),
            sorted,
            horizon,
            next,
            walk: None,
            moved,
            moved_before: sorted,
            found,
            released_earlier: 0,
            is_cleared: false,
        }
    }

    /// For a search that is ready. What the recent names have forgotten since it began, it has not seen.
    pub fn catch_up(&mut self, ledger: &Ledger) {
        let sorted = ledger.recent.start();
        if self.horizon != ledger.recent.horizon {
            *self = Search::new(self.sought.clone(), self.scope.clone(), ledger);
        } else if self.sorted != sorted {
            let within = std::mem::replace(&mut self.sorted, sorted)..sorted;
            if let Sought::Name(name) = self.sought {
                (self.next, self.released_earlier) =
                    (Some(Job::Look { name, within, sorted }), self.found.released);
            }
            let known = std::mem::take(&mut self.found.pending);
            self.sort_all(known, ledger);
        }
    }

    /// `None` when it is ready to finish.
    pub fn job(&self) -> Option<Job> {
        let follow = |few: &[Position]| Job::Follow { positions: few.into(), sorted: self.moved_before };
        self.moved.rchunks(TICKETS_PER_LOOK).next().map(follow).or_else(|| match (&self.walk, &self.sought) {
            (Some(walk), &Sought::Name(name)) => walk.job(name, self.sorted),
            _ => self.next.clone(),
        })
    }

    pub fn is_ready(&self) -> bool {
        self.moved.is_empty() && self.next.is_none() && self.walk.is_none()
    }

    /// It counts at least `closed_to_count` closed tickets, if there are so many.
    pub fn take(&mut self, resolved: Resolved, closed_to_count: u64, ledger: &Ledger) {
        if self.moved.is_empty() {
            self.next = match (self.next.take(), resolved.more_before) {
                (Some(Job::Look { name, within, sorted }), Some(end))
                    if self.found.pending.len() <= limits::MESSAGES_PER_KEY =>
                {
                    Some(Job::Look { name, within: within.start..end, sorted })
                }
                _ => None,
            };
            if resolved.cleared {
                self.is_cleared = true;
                self.found.released -= std::mem::take(&mut self.released_earlier);
            }
            self.found.released += resolved.queued;
            self.sort_all(resolved.found, ledger);
            let closed_seen = self.found.released + self.found.cancelled;
            let has_read_enough = closed_seen >= closed_to_count.max(FEW_RECORDS)
                && self.started.elapsed() >= OpenTickets::time_to_walk(ledger.state());
            if self.next.is_some() && has_read_enough {
                // The walk finds all that is pending, also what has been found so far.
                self.next = None;
                self.moved.clear();
                self.found.pending.clear();
                self.walk = Some(OpenTickets::of(ledger.state())).filter(|walk| !walk.is_done());
            }
        } else if std::mem::replace(&mut self.moved_before, ledger.recent.start()) == self.moved_before {
            self.moved.truncate(self.moved.len().saturating_sub(TICKETS_PER_LOOK));
            // If even its last known ticket was moved, the record of that has expired, and it is long closed.
            for parked in resolved.found {
                self.sort(parked, ledger);
            }
        }
    }

    /// The outcome of a job of the walk.
    pub fn take_matches(&mut self, matches: Vec<Parked>, last_examined: Parked, ledger: &Ledger) {
        self.sort_all(matches, ledger);
        let is_over_limit = self.found.pending.len() > limits::MESSAGES_PER_KEY;
        self.walk.take_if(|walk| {
            walk.pass(last_examined);
            walk.is_done() || is_over_limit
        });
    }

    fn sort_all(&mut self, tickets: Vec<Parked>, ledger: &Ledger) {
        self.moved_before = ledger.recent.start();
        for parked in tickets {
            if self.sort(parked, ledger) == TicketState::Moved {
                self.moved.push(parked.entry.position);
            }
        }
    }

    fn sort(&mut self, parked: Parked, ledger: &Ledger) -> TicketState {
        let state = ledger.state();
        let topic = state.topics.get(parked.entry.queue.topic);
        let is_granted = |grant: &Grant, needed| {
            topic.map_or(grant.every_topic().is_ok(), |topic| grant.allows(&topic.name, needed))
        };
        let counts = match &self.scope {
            Scope::Topic(wanted) => *wanted == parked.entry.queue.topic,
            Scope::Granted(grant, needed) => is_granted(grant, *needed),
            Scope::Originals(grant, needed) => {
                is_granted(grant, *needed) && topic.is_none_or(|topic| group_of(&topic.name).is_none())
            }
        };
        if !counts {
            return TicketState::Released;
        }
        let latest = if state.ticket_state(parked.ticket) == TicketState::Moved {
            ledger.recent.follow(parked)
        } else {
            parked
        };
        let fate = match state.ticket_state(latest.ticket) {
            TicketState::Pending if topic.is_none() => TicketState::Cancelled,
            fate => fate,
        };
        match fate {
            TicketState::Pending => self.found.pending.push(latest),
            TicketState::Cancelled => self.found.cancelled += 1,
            TicketState::Released => self.found.released += 1,
            TicketState::Moved => {}
        }
        fate
    }

    /// The pending messages are in due order. `None` if there are more than the limit.
    pub fn finish(mut self, ledger: &Ledger) -> Option<Found> {
        let mut candidates = std::mem::take(&mut self.found.pending);
        let is_cut_short = candidates.len() > limits::MESSAGES_PER_KEY;
        if let Sought::Name(name) = self.sought {
            let mut recent = Vec::new();
            if ledger.recent.find(name).any(|opened| opened.map(|parked| recent.push(parked)).is_none()) {
                (candidates, self.found, self.is_cleared) = (Vec::new(), Found::default(), true);
            }
            if is_cut_short && !candidates.is_empty() {
                return None;
            }
            candidates.extend(recent);
        }
        self.found.pending.reserve_exact(candidates.len().min(limits::MESSAGES_PER_KEY));
        for parked in candidates {
            self.sort(parked, ledger);
        }
        let mut found = self.found;
        found.pending.sort_unstable_by_key(|parked| (parked.entry.time, parked.entry.position));
        found.pending.dedup();
        found.cancelled +=
            u64::from(self.is_cleared && found.pending.is_empty() && found.cancelled + found.released == 0);
        (found.pending.len() <= limits::MESSAGES_PER_KEY).then_some(found)
    }
}
