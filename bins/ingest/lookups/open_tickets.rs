//! The other way to find what is pending under a name: go through the open tickets, and ask which have it.
//!
//! Reading a name's records costs a read of the log for each, pending or not. For a name that millions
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
/// Reading this many records is cheap whatever is pending.
pub const FEW_RECORDS: u64 = 128;

/// The tickets that were open when the walk began, less those that it has passed.
pub struct OpenTickets(Vec<(Lane, RoaringTreemap)>);

impl OpenTickets {
    /// A search that has read records for this long changes to a walk. It then takes at most about
    /// twice as long as the better of the two would have, whether or not the records are in memory.
    pub fn time_to_walk(state: &State) -> Duration {
        TIME_PER_TICKET.saturating_mul(state.pending().try_into().unwrap_or(u32::MAX))
    }

    pub fn of(state: &State) -> OpenTickets {
        let lanes = state.lanes.iter().filter(|(_, tickets)| tickets.pending() > 0);
        OpenTickets(lanes.map(|(&lane, tickets)| (lane, tickets.open_tickets().clone())).collect())
    }

    /// `None` when the walk is over.
    pub fn job(&self, name: KeyHash, sorted: Position) -> Option<Job> {
        let (lane, open) = self.0.last()?;
        let offsets = open.iter().take(TICKETS_PER_MATCH).collect();
        Some(Job::Match { name, lane: *lane, offsets, sorted })
    }

    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pass(&mut self, last_examined: Parked) {
        if let Some((_, open)) = self.0.last_mut() {
            open.remove_range(..=last_examined.ticket.offset);
        }
        self.0.pop_if(|(_, open)| open.is_empty());
    }
}
