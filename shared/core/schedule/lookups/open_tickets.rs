//! The other way to find what is pending under a key: walk through the open tickets, and ask which have it.
//!
//! Reading a key's records costs a read of the log for each, pending or not. For a key that millions
//! of released messages have, it is cheaper to compare two indexes, which are both read in order.

use std::time::Duration;

use duemq_model::entry::Parked;
use duemq_model::keys::KeyHash;
use duemq_model::lane::Lane;
use duemq_model::link::{Job, TICKETS_PER_MATCH};
use duemq_model::state::State;
use duemq_model::units::Position;
use roaring::RoaringTreemap;

/// About what a walk takes for each open ticket.
const TIME_PER_TICKET: Duration = Duration::from_nanos(100);

/// The tickets that were open when the walk began, less those that it has passed.
pub struct OpenTicketWalk {
    /// The last lane is being walked.
    lanes: Vec<(Lane, RoaringTreemap)>,
}

impl OpenTicketWalk {
    /// A search that has read records for this long changes to a walk. It then takes at most about
    /// twice as long as the better of the two would have, whether or not the records are in memory.
    pub fn expected_time(state: &State) -> Duration {
        TIME_PER_TICKET.saturating_mul(state.pending().try_into().unwrap_or(u32::MAX))
    }

    /// `None` if no ticket is open.
    pub fn start(state: &State) -> Option<OpenTicketWalk> {
        let lanes = state.lanes.iter().filter(|(_, tickets)| tickets.pending() > 0);
        let lanes: Vec<_> = lanes.map(|(&lane, tickets)| (lane, tickets.open_tickets().clone())).collect();
        (!lanes.is_empty()).then_some(OpenTicketWalk { lanes })
    }

    /// `None` when the walk is over.
    pub fn job(&self, key: KeyHash, sorted: Position) -> Option<Job> {
        let (lane, open) = self.lanes.last()?;
        let offsets = open.iter().take(TICKETS_PER_MATCH).collect();
        Some(Job::Match { key, lane: *lane, offsets, sorted })
    }

    /// The job that looks for the tickets of the messages at `positions`, which are few.
    pub fn job_for_messages(&self, positions: &[Position]) -> Option<Job> {
        let (lane, open) = self.lanes.last()?;
        let offsets = open.iter().take(TICKETS_PER_MATCH - positions.len()).collect();
        Some(Job::MatchMessages { positions: positions.into(), lane: *lane, offsets })
    }

    pub fn is_over(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn pass(&mut self, last_examined: Parked) {
        if let Some((_, open)) = self.lanes.last_mut() {
            open.remove_range(..=last_examined.ticket.offset);
        }
        self.lanes.pop_if(|(_, open)| open.is_empty());
    }
}

/// The messages whose moves are not in the log, and may have been lost to damage. Their tickets are then
/// open still, and only the lanes' indexes lead to them.
#[derive(Default)]
pub struct LostMoves {
    waiting: Vec<Position>,
    /// The messages that are being looked for, and the walk that does so.
    current: Option<(Vec<Position>, OpenTicketWalk)>,
}

impl LostMoves {
    const MESSAGES_PER_WALK: usize = 64;

    pub fn add(&mut self, positions: Vec<Position>, state: &State) {
        self.waiting.extend(positions);
        self.start_next_walk(state);
    }

    /// `None` when nothing is left to look for.
    pub fn job(&self) -> Option<Job> {
        let (positions, walk) = self.current.as_ref()?;
        walk.job_for_messages(positions)
    }

    pub fn is_over(&self) -> bool {
        self.current.is_none()
    }

    pub fn pass(&mut self, last_examined: Parked, state: &State) {
        self.current.take_if(|(_, walk)| {
            walk.pass(last_examined);
            walk.is_over()
        });
        self.start_next_walk(state);
    }

    fn start_next_walk(&mut self, state: &State) {
        if self.current.is_none() && !self.waiting.is_empty() {
            let positions =
                self.waiting.split_off(self.waiting.len().saturating_sub(Self::MESSAGES_PER_WALK));
            self.current = OpenTicketWalk::start(state).map(|walk| (positions, walk));
        }
    }
}
