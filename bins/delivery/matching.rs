//! Finds which of some tickets are for messages under a name, from the indexes alone.

use std::cmp::Reverse;
use std::io;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::keys::{KeyHash, KeyedPosition};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::link::{Outcome, TICKETS_PER_SCAN};
use duemq_model::units::Position;
use duemq_store::sorted::RunSet;

use crate::jobs::Reader;

/// An index is read through a gap of up to this many entries. Beyond that, a new read is quicker.
const GAP_READ_THROUGH: u64 = 128;

impl Reader<'_> {
    /// `offsets` ascend. Messages from `sorted` on are left out.
    pub fn match_tickets(
        &self,
        name: KeyHash,
        lane: Lane,
        offsets: &[u64],
        sorted: Position,
    ) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let Some(shelf) = self.caches.keys(self.log, sorted, self.patience)? else {
            return Ok(Outcome::NotSorted);
        };
        let mut tickets = self.tickets(lane, offsets)?;
        let Some(&last_read) = tickets.last() else {
            return Ok(Outcome::Broken(IndexId::Lane(lane), offsets.first().copied().unwrap_or(0)));
        };
        tickets.retain(|parked| parked.entry.position < sorted);
        let mut found = self.having_name(&shelf, name, tickets)?;
        found.sort_by_key(|parked| parked.ticket.offset);
        found.truncate(TICKETS_PER_SCAN);
        let last = found.get(TICKETS_PER_SCAN - 1).copied().unwrap_or(last_read);
        Ok(Outcome::Scanned { found, last: Some(last) })
    }

    /// As many of the first as the lane's index has.
    fn tickets(&self, lane: Lane, offsets: &[u64]) -> io::Result<Vec<Parked>> {
        let mut tickets = Vec::new();
        for mut wanted in offsets.chunk_by(|before, after| after - before <= GAP_READ_THROUGH) {
            while let (Some(&first), Some(&last)) = (wanted.first(), wanted.last()) {
                let entries = self.entries(IndexId::Lane(lane), first..last + 1)?;
                if entries.is_empty() {
                    return Ok(tickets);
                }
                let (read, rest) =
                    wanted.split_at(wanted.partition_point(|offset| offset - first < entries.len() as u64));
                let ticket = |&offset: &u64| Parked {
                    ticket: Ticket { lane, offset },
                    entry: entries[(offset - first) as usize],
                };
                tickets.extend(read.iter().map(ticket));
                wanted = rest;
            }
        }
        Ok(tickets)
    }

    /// Merges the tickets with the name's positions, both newest first.
    fn having_name(
        &self,
        shelf: &RunSet<KeyedPosition>,
        name: KeyHash,
        mut tickets: Vec<Parked>,
    ) -> io::Result<Vec<Parked>> {
        tickets.sort_by_key(|parked| Reverse(parked.entry.position));
        let (Some(newest), Some(oldest)) = (tickets.first(), tickets.last()) else { return Ok(tickets) };
        let named_from = |position: Position| self.named(shelf, name, oldest.entry.position..position + 1);
        let mut named = named_from(newest.entry.position);
        let mut head = named.next().transpose()?;
        let mut found = Vec::new();
        for parked in &tickets {
            let mut skipped = 0;
            while head.is_some_and(|position| position > parked.entry.position) {
                skipped += 1;
                if skipped == GAP_READ_THROUGH {
                    named = named_from(parked.entry.position);
                }
                head = named.next().transpose()?;
            }
            if head == Some(parked.entry.position) {
                found.push(*parked);
            }
        }
        Ok(found)
    }
}
