//! The tickets of all lanes together.

use std::collections::BTreeSet;

use super::{LaneState, State, TicketState};
use crate::entry::IndexId;
use crate::lane::{Lane, Ticket};
use crate::units::Time;

impl State {
    pub(super) fn open_ticket(&mut self, ticket: Ticket, due: Time) {
        // Only levels need runs. Timers are sorted elsewhere, and what a brake holds is due already.
        let run_order = if ticket.lane.is_level() { due } else { Time::default() };
        self.lanes.entry(ticket.lane).or_default().open(ticket.offset, run_order);
    }

    /// Only recovery may call this without a record, since the snapshot that follows it has the change.
    pub fn close_ticket(&mut self, ticket: Ticket, outcome: TicketState) {
        self.lanes.entry(ticket.lane).or_default().close(ticket.offset, outcome);
        if ticket.lane == Lane::HALF {
            self.open_transactions.remove(&ticket.offset);
        }
    }

    /// Whether the ticket's message is still pending under it.
    #[inline]
    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.lanes.get(&ticket.lane).is_some_and(|lane| lane.is_open(ticket.offset))
    }

    /// What has become of a ticket. One that the state does not remember counts as released.
    pub fn ticket_state(&self, ticket: Ticket) -> TicketState {
        self.lanes.get(&ticket.lane).map_or(TicketState::Released, |lane| lane.ticket_state(ticket.offset))
    }

    /// The ticket that the next message parked in `lane` gets.
    #[inline]
    pub fn next_ticket(&self, lane: Lane) -> Ticket {
        Ticket { lane, offset: self.span(IndexId::Lane(lane)).end }
    }

    /// The number of open tickets in one lane.
    pub fn pending_in(&self, lane: Lane) -> u64 {
        self.lanes.get(&lane).map_or(0, LaneState::pending)
    }

    /// The number of open tickets in all lanes, open transactions included.
    pub fn pending(&self) -> u64 {
        self.lanes.values().map(LaneState::pending).sum()
    }

    /// A copy of only what tells which tickets are open, and when they are due.
    pub fn tickets_only(&self) -> State {
        State {
            lanes: self.lanes.clone(),
            sweeps: self.sweeps.clone(),
            doubts: self.doubts.clone(),
            ..State::default()
        }
    }

    /// The lanes that need a scheduler, in order.
    pub fn lanes_in_use(&self) -> Vec<Lane> {
        let mut lanes = BTreeSet::from([Lane::TIMER]);
        lanes.extend(self.levels().table.lanes());
        lanes.extend(&self.brakes.paused_lanes);
        for brake in self.brakes.topics.values().filter(|brake| brake.is_on()) {
            lanes.insert(brake.lane);
        }
        if !self.doubts.holds.is_empty() {
            lanes.insert(Lane::HOLD);
        }
        // A level that the table has lost, or a brake that is off, keeps its scheduler until it is drained.
        for (&lane, state) in &self.lanes {
            if lane != Lane::HALF && state.pending() > 0 {
                lanes.insert(lane);
            }
        }
        lanes.into_iter().collect()
    }
}
