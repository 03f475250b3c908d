//! Closes the tickets that are open only because damage hides what closed them, where a later record tells.
//!
//! A message would otherwise have two tickets, or one that no cancel can find.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::keys::{self, KeyHash};
use duemq_model::lane::Ticket;
use duemq_model::record::{Record, Stored};
use duemq_model::state::{State, TicketState};
use duemq_model::units::Position;

use crate::{Found, Index, Log, Store};

/// What the records after some damage say about older tickets.
#[derive(Default)]
pub(crate) struct StaleTickets {
    /// Where a cancel has last noted that all older messages under a key are closed. A search stops there.
    clearings: BTreeMap<KeyHash, Position>,
    /// For each message that left a ticket which the replay has never opened: where, and what became of it.
    departures: BTreeMap<Position, (Position, TicketState)>,
}

impl StaleTickets {
    /// `state` is that before the record.
    pub fn note(&mut self, store: &Store, stored: &Stored, state: &State) {
        match stored.record {
            Record::KeyCleared { key } => {
                self.clearings.insert(key, stored.position);
            }
            Record::Move { from, to, .. } if !state.is_open(from) => {
                self.departures.insert(to.entry.position, (stored.position, TicketState::Moved));
            }
            Record::Release(release) if !state.is_open(release.ticket) => {
                self.departures.insert(release.parked, (stored.position, TicketState::Released));
            }
            Record::Close { ticket, .. } if !state.is_open(ticket) => {
                if let Some(message) = indexed_message_of(store, ticket) {
                    self.departures.insert(message, (stored.position, TicketState::Cancelled));
                }
            }
            _ => {}
        }
    }

    /// If anything was noted, this reads the whole log. It returns the damage that it had to pass.
    pub fn close(self, log: &Log, state: &mut State, beat: &dyn Fn()) -> Vec<Range<Position>> {
        let mut damage = Vec::new();
        if self.clearings.is_empty() && self.departures.is_empty() {
            return damage;
        }
        let mut cleared_messages = BTreeSet::new();
        for found in log.scan(Position::default()) {
            beat();
            let stored = match found {
                Found::Record(stored) => stored,
                Found::Damage(range) => {
                    damage.push(range);
                    continue;
                }
            };
            keys::for_each_ticket_hash(log.store().secret, &stored.record, |key| {
                if self.clearings.get(&key).is_some_and(|&cleared_at| stored.position < cleared_at) {
                    cleared_messages.insert(stored.position);
                }
            });
            let Some(Parked { ticket, entry }) =
                Parked::of(&stored).filter(|parked| state.is_open(parked.ticket))
            else {
                continue;
            };
            match self.departures.get(&entry.position) {
                Some(&(left_at, outcome)) if stored.position < left_at => state.close_ticket(ticket, outcome),
                _ if cleared_messages.contains(&entry.position) => {
                    state.close_ticket(ticket, TicketState::Cancelled)
                }
                _ => {}
            }
        }
        damage
    }
}

/// A close names only its ticket. If the record that opened the ticket is lost, the lane's index may still
/// lead to the message.
fn indexed_message_of(store: &Store, ticket: Ticket) -> Option<Position> {
    if store.storage.exists(&store.layout.stale_indexes()) {
        return None;
    }
    let entry = Index { store, id: IndexId::Lane(ticket.lane) }.entry(ticket.offset).ok()??;
    (!entry.is_gap()).then_some(entry.position)
}
