//! Finds the messages that a name or some positions lead to, and what has become of each.
//!
//! Delivery reads what is older than the recent names. Those are consulted at the end, in the same
//! step as the action, so that nothing can be sent or moved in between.

use duemq::index::Parked;
use duemq::limits;
use duemq::link::messages::{Job, Resolved, TICKETS_PER_LOOK};
use duemq::sorted::keys::Name;
use duemq::state::Fate;
use duemq::units::{Position, TopicId};

use crate::store::Ledger;

#[derive(Clone, Debug)]
pub enum Sought {
    Name(Name),
    Positions(Vec<Position>),
}

#[derive(Debug, Default)]
pub struct Found {
    pub pending: Vec<Parked>,
    pub cancelled: u64,
    /// Also those that were never delayed.
    pub released: u64,
}

pub struct Search {
    sought: Sought,
    /// Messages of other topics do not count.
    topic: Option<TopicId>,
    /// Where the recent names started when the search did.
    sorted: Position,
    /// The job that gives more messages.
    next: Option<Job>,
    /// Messages whose later tickets have to be looked for.
    moved: Vec<Position>,
    found: Found,
    is_cleared: bool,
}

impl Search {
    pub fn new(sought: Sought, topic: Option<TopicId>, ledger: &Ledger) -> Search {
        let sorted = ledger.recent.start();
        let next = match sought {
            Sought::Name(name)
                if sorted == Position::default()
                    || ledger.recent.find(name).any(|opened| opened.is_none()) =>
            {
                None
            }
            Sought::Name(name) => Some(Job::Look { name, before: sorted, sorted }),
            Sought::Positions(ref positions) => Some(Job::Resolve(positions.clone())),
        };
        Search { sought, topic, sorted, next, moved: Vec::new(), found: Found::default(), is_cleared: false }
    }

    /// What the recent names have forgotten since the search began, it has not seen.
    pub fn restart_if_outdated(&mut self, ledger: &Ledger) {
        if self.sorted != ledger.recent.start() {
            *self = Search::new(self.sought.clone(), self.topic, ledger);
        }
    }

    /// `None` when it is ready to finish.
    pub fn job(&self) -> Option<Job> {
        match self.moved[..] {
            [] => self.next.clone(),
            _ => Some(Job::Follow { positions: self.moved.clone(), sorted: self.sorted }),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.moved.is_empty() && self.next.is_none()
    }

    pub fn take(&mut self, resolved: Resolved, ledger: &Ledger) {
        let has_followed = !std::mem::take(&mut self.moved).is_empty();
        if !has_followed {
            let sorted = self.sorted;
            self.next = match self.sought {
                Sought::Name(name) => resolved.more_before.map(|before| Job::Look { name, before, sorted }),
                Sought::Positions(_) => None,
            };
        }
        self.is_cleared |= resolved.cleared;
        self.found.released += resolved.queued;
        for parked in resolved.found.into_iter().take(TICKETS_PER_LOOK) {
            // If even its last known ticket was moved, the record of that has expired, and it is long closed.
            if self.sort(parked, ledger) == Fate::Moved && !has_followed {
                self.moved.push(parked.entry.position);
            }
        }
        if self.found.pending.len() > limits::MESSAGES_PER_KEY {
            (self.next, self.moved) = (None, Vec::new());
        }
    }

    fn sort(&mut self, parked: Parked, ledger: &Ledger) -> Fate {
        if self.topic.is_some_and(|topic| topic != parked.entry.queue.topic) {
            return Fate::Released;
        }
        let state = ledger.state();
        let latest =
            if state.fate(parked.ticket) == Fate::Moved { ledger.recent.follow(parked) } else { parked };
        let fate = state.fate(latest.ticket);
        match fate {
            Fate::Pending => self.found.pending.push(latest),
            Fate::Cancelled => self.found.cancelled += 1,
            Fate::Released => self.found.released += 1,
            Fate::Moved => {}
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
        for parked in candidates {
            self.sort(parked, ledger);
        }
        let mut found = self.found;
        found.pending.sort_by_key(|parked| (parked.entry.time, parked.entry.position));
        found.pending.dedup();
        found.cancelled +=
            u64::from(self.is_cleared && found.pending.is_empty() && found.cancelled + found.released == 0);
        (found.pending.len() <= limits::MESSAGES_PER_KEY).then_some(found)
    }
}
