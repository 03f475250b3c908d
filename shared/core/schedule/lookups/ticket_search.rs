//! Finds the messages that a key or some positions lead to, and what has become of each.
//!
//! Delivery reads what is older than the recent keys. Those are consulted at the end, in the same
//! step as the action, so that nothing can be sent or moved in between.

use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::link::{Job, Resolved, TICKETS_PER_LOOK};
use duemq_model::state::TicketState;
use duemq_model::units::{Monotonic, Position};

use super::open_tickets::{LostMoves, OpenTicketWalk};
use super::subject::{LookupKey, Scope, SearchResult};
use crate::error::Limit;
use crate::journal::{Journal, RecentRecord};

/// Reading this many records is cheap whatever is pending, so a search does not change to a walk before.
const FEW_RECORDS: u64 = 128;

pub struct TicketSearch {
    key: LookupKey,
    scope: Scope,
    started: Monotonic,
    /// Where the recent keys started when the search last looked. Delivery searches what is before.
    recent_start: Position,
    /// The generation of the log's files then. A compaction starts a new one, and forgets cancelled tickets,
    /// which would then count as released.
    generation: u64,

    /// The job that gives more messages.
    next_job: Option<Job>,
    /// Takes the place of that job once it has passed over many closed tickets.
    walk: Option<OpenTicketWalk>,
    /// The positions of messages whose later tickets have to be looked for.
    moved: Vec<Position>,
    /// Where the recent keys started when those were last checked against them.
    moved_before: Position,
    /// They are looked for last.
    lost_moves: LostMoves,

    found: SearchResult,
    /// Of `found.released`, those from before the stretch of the log that is being searched.
    released_earlier: u64,
    /// The search has come to a record which says that all older messages under the key are closed.
    is_cleared: bool,
}

impl TicketSearch {
    pub fn new(key: LookupKey, scope: Scope, journal: &Journal, now: Monotonic) -> TicketSearch {
        let recent = journal.recent_keys();
        let recent_start = recent.start();
        let next_job = match key {
            LookupKey::Hash(key) => {
                let is_all_recent = recent_start == Position::default()
                    || recent.find(key).any(|record| record == RecentRecord::Cleared);
                let within = Position::default()..recent_start;
                (!is_all_recent).then_some(Job::Look { key, within, sorted: recent_start })
            }
            LookupKey::Positions(ref positions) => Some(Job::Resolve(positions.clone())),
        };
        TicketSearch {
            key,
            scope,
            started: now,
            recent_start,
            generation: journal.high_watermark().generation,
            next_job,
            walk: None,
            moved: Vec::new(),
            moved_before: recent_start,
            lost_moves: LostMoves::default(),
            found: SearchResult::default(),
            released_earlier: 0,
            is_cleared: false,
        }
    }

    /// Gives a ready search more to do if the recent keys have dropped records since it began.
    pub fn catch_up(&mut self, journal: &Journal, now: Monotonic) {
        let recent = journal.recent_keys();
        if self.generation != journal.high_watermark().generation {
            *self = TicketSearch::new(self.key.clone(), self.scope.clone(), journal, now);
        } else if self.recent_start != recent.start() {
            let within = self.recent_start..recent.start();
            self.recent_start = recent.start();
            if let LookupKey::Hash(key) = self.key {
                self.next_job = Some(Job::Look { key, within, sorted: self.recent_start });
                self.released_earlier = self.found.released;
            }
            let known = std::mem::take(&mut self.found.pending);
            self.classify_all(known, journal);
        }
    }

    /// The next job for delivery. `None` when the search is ready to finish.
    pub fn job(&self) -> Option<Job> {
        if let Some(positions) = self.moved.rchunks(TICKETS_PER_LOOK).next() {
            return Some(Job::Follow { positions: positions.into(), sorted: self.moved_before });
        }
        match (&self.walk, &self.key) {
            (Some(walk), &LookupKey::Hash(key)) => walk.job(key, self.recent_start),
            _ => self.next_job.clone().or_else(|| self.lost_moves.job()),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.moved.is_empty() && self.next_job.is_none() && self.walk.is_none() && self.lost_moves.is_over()
    }

    /// Takes the outcome of a job that read records. The search counts at least `closed_to_count`
    /// closed tickets, if there are so many.
    pub fn take_resolved(
        &mut self,
        resolved: Resolved,
        closed_to_count: u64,
        journal: &Journal,
        now: Monotonic,
    ) {
        if !self.moved.is_empty() {
            return self.take_moves(resolved.found, journal);
        }
        let has_room = self.found.pending.len() <= limits::MESSAGES_PER_KEY;
        self.next_job = match (self.next_job.take(), resolved.more_before) {
            (Some(Job::Look { key, within, sorted }), Some(end)) if has_room => {
                Some(Job::Look { key, within: within.start..end, sorted })
            }
            _ => None,
        };
        if resolved.cleared {
            self.is_cleared = true;
            self.found.released -= std::mem::take(&mut self.released_earlier);
        }
        self.found.released += resolved.queued;
        self.classify_all(resolved.found, journal);

        let closed_seen = self.found.released + self.found.cancelled;
        let is_walk_cheaper = now - self.started >= OpenTicketWalk::expected_time(journal.state());
        if self.next_job.is_some() && closed_seen >= closed_to_count.max(FEW_RECORDS) && is_walk_cheaper {
            // The walk finds all that is pending, also what has been found so far.
            self.next_job = None;
            self.moved.clear();
            self.found.pending.clear();
            self.walk = OpenTicketWalk::start(journal.state());
        }
    }

    /// Takes the latest tickets that delivery knows of some moved messages.
    fn take_moves(&mut self, latest: Vec<Parked>, journal: &Journal) {
        let recent_start = journal.recent_keys().start();
        if self.moved_before != recent_start {
            // Later moves may have left the recent keys meanwhile, so the job is repeated.
            self.moved_before = recent_start;
            return;
        }
        let mut untraced = self.moved.split_off(self.moved.len().saturating_sub(TICKETS_PER_LOOK));
        // A message may have moved on meanwhile, and a reclaim have removed the move before.
        let is_missed =
            |position: &&Position| latest.iter().all(|parked| parked.entry.position != **position);
        let missed = untraced.iter().filter(is_missed);
        let moved_on: Vec<_> =
            missed.filter_map(|&position| journal.recent_keys().last_move(position)).collect();
        for parked in latest.into_iter().chain(moved_on) {
            if self.classify(parked, journal) != Some(TicketState::Moved) {
                untraced.retain(|&position| position != parked.entry.position);
            }
        }
        // In a whole log, the records of those moves have expired, and the messages are long closed.
        if journal.has_damage() {
            self.lost_moves.add(untraced, journal.state());
        }
    }

    /// Takes the outcome of a job of the walk.
    pub fn take_matches(&mut self, matches: Vec<Parked>, last_examined: Parked, journal: &Journal) {
        self.classify_all(matches, journal);
        let Some(walk) = &mut self.walk else { return self.lost_moves.pass(last_examined, journal.state()) };
        walk.pass(last_examined);
        if walk.is_over() || self.found.pending.len() > limits::MESSAGES_PER_KEY {
            self.walk = None;
        }
    }

    fn classify_all(&mut self, tickets: Vec<Parked>, journal: &Journal) {
        self.moved_before = journal.recent_keys().start();
        for parked in tickets {
            if self.classify(parked, journal) == Some(TicketState::Moved) {
                self.moved.push(parked.entry.position);
            }
        }
    }

    /// Counts a message by the state of its latest known ticket, and returns that.
    /// `None` if it is out of scope.
    fn classify(&mut self, parked: Parked, journal: &Journal) -> Option<TicketState> {
        let state = journal.state();
        let topic = parked.entry.queue.topic;
        if !self.scope.includes(&state.topics, topic) {
            return None;
        }
        let latest = match state.ticket_state(parked.ticket) {
            TicketState::Moved => journal.recent_keys().follow_moves(parked),
            _ => parked,
        };
        let ticket_state = match state.ticket_state(latest.ticket) {
            TicketState::Pending if state.topics.get(topic).is_none() => TicketState::Cancelled,
            other => other,
        };
        match ticket_state {
            TicketState::Pending => self.found.pending.push(latest),
            TicketState::Cancelled => self.found.cancelled += 1,
            TicketState::Released => self.found.released += 1,
            TicketState::Moved => {}
        }
        Some(ticket_state)
    }

    /// Adds what the recent keys know, and checks every ticket once more against the state as it is now.
    pub fn finish(mut self, journal: &Journal) -> Result<SearchResult, Limit> {
        let mut candidates = std::mem::take(&mut self.found.pending);
        let mut may_lack_newest = false;
        if let LookupKey::Hash(key) = self.key {
            may_lack_newest = journal.recent_keys().find(key).next().is_none();
            let mut recent = Vec::new();
            for record in journal.recent_keys().find(key) {
                let RecentRecord::Opened(parked) = record else {
                    candidates.clear();
                    self.found = SearchResult::default();
                    self.is_cleared = true;
                    break;
                };
                recent.push(parked);
            }
            // The search stopped at the limit, so it has not seen every message.
            if candidates.len() > limits::MESSAGES_PER_KEY {
                return Err(Limit::MessagesUnderKey);
            }
            candidates.extend(recent);
        }
        self.found.pending.reserve_exact(candidates.len().min(limits::MESSAGES_PER_KEY));
        for parked in candidates {
            self.classify(parked, journal);
        }

        let mut found = self.found;
        found.pending.sort_unstable_by_key(|parked| (parked.entry.time, parked.entry.position));
        found.pending.dedup_by_key(|parked| parked.ticket);
        if self.is_cleared && found.pending.is_empty() && found.cancelled + found.released == 0 {
            found.cancelled = 1;
        }
        // A cancel on the disk proves nothing if a later message may have been released and removed.
        if may_lack_newest && found.pending.is_empty() && self.scope.has_own_expiries(journal.state()) {
            found.cancelled = 0;
        }
        if found.pending.len() > limits::MESSAGES_PER_KEY { Err(Limit::MessagesUnderKey) } else { Ok(found) }
    }
}
