//! The job that finds which of some tickets belong to messages with a given key.
//!
//! A key can lead to many closed tickets. This job starts from the open ones instead, and compares their
//! lane's index with the sorted keys. So it reads nothing of the log.

use std::cmp::Reverse;
use std::io;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::keys::KeyHash;
use duemq_model::keys::KeyedPosition;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::link::{Outcome, TICKETS_PER_SCAN};
use duemq_model::units::Position;
use duemq_store::sorted::RunSet;

use super::reader::Reader;

/// An index or a run is read through a gap of up to this many items. Beyond that, a new read is quicker.
const MAX_GAP: u64 = 128;

impl Reader<'_> {
    /// `offsets` must ascend. Messages at or after `sorted` are left out.
    pub fn match_tickets(
        &self,
        hash: KeyHash,
        lane: Lane,
        offsets: &[u64],
        sorted: Position,
    ) -> io::Result<Outcome> {
        self.require_background()?;
        let Some(runs) = self.keys_up_to(sorted)? else { return Ok(Outcome::NotSorted) };
        self.select_tickets(lane, offsets, |mut tickets| {
            tickets.retain(|parked| parked.entry.position < sorted);
            self.tickets_with_key(&runs, hash, tickets)
        })
    }

    /// The same for the tickets of the messages at `positions`.
    pub fn match_messages(&self, positions: &[Position], lane: Lane, offsets: &[u64]) -> io::Result<Outcome> {
        self.require_background()?;
        self.select_tickets(lane, offsets, |mut tickets| {
            tickets.retain(|parked| positions.contains(&parked.entry.position));
            Ok(tickets)
        })
    }

    fn select_tickets(
        &self,
        lane: Lane,
        offsets: &[u64],
        select: impl FnOnce(Vec<Parked>) -> io::Result<Vec<Parked>>,
    ) -> io::Result<Outcome> {
        let tickets = self.tickets_at(lane, offsets)?;
        let Some(&last_read) = tickets.last() else {
            let first_offset = offsets.first().copied().unwrap_or(0);
            return Ok(Outcome::Broken(IndexId::Lane(lane), first_offset));
        };
        let mut found = select(tickets)?;
        found.sort_by_key(|parked| parked.ticket.offset);
        found.truncate(TICKETS_PER_SCAN);
        // If the result is full, the next job goes on after its last ticket.
        let last = found.get(TICKETS_PER_SCAN - 1).copied().unwrap_or(last_read);
        Ok(Outcome::Scanned { found, last: Some(last) })
    }

    /// The tickets at `offsets`, up to the first whose entry is not whole.
    fn tickets_at(&self, lane: Lane, offsets: &[u64]) -> io::Result<Vec<Parked>> {
        let mut tickets = Vec::new();
        for mut wanted in offsets.chunk_by(|before, after| after - before <= MAX_GAP) {
            while let Some(&first) = wanted.first() {
                let last = wanted[wanted.len() - 1];
                let entries = self.entries(IndexId::Lane(lane), first..last + 1)?;
                if entries.is_empty() {
                    return Ok(tickets);
                }
                let read_end = first + entries.len() as u64;
                let (read, unread) = wanted.split_at(wanted.partition_point(|&offset| offset < read_end));
                for &offset in read {
                    let entry = entries[(offset - first) as usize];
                    tickets.push(Parked { ticket: Ticket { lane, offset }, entry });
                }
                wanted = unread;
            }
        }
        Ok(tickets)
    }

    /// Walks the tickets and the key's positions side by side, both newest first.
    fn tickets_with_key(
        &self,
        runs: &RunSet<KeyedPosition>,
        hash: KeyHash,
        mut tickets: Vec<Parked>,
    ) -> io::Result<Vec<Parked>> {
        tickets.sort_by_key(|parked| Reverse(parked.entry.position));
        let Some(oldest) = tickets.last() else { return Ok(Vec::new()) };
        let positions_from =
            |newest: Position| self.positions_of(runs, hash, oldest.entry.position..newest + 1);
        let mut positions = positions_from(tickets[0].entry.position);
        let mut current = positions.next().transpose()?;
        let mut found = Vec::new();
        for parked in &tickets {
            let wanted = parked.entry.position;
            let mut skipped = 0;
            while current.is_some_and(|position| position > wanted) {
                skipped += 1;
                if skipped == MAX_GAP {
                    positions = positions_from(wanted);
                }
                current = positions.next().transpose()?;
            }
            if current == Some(wanted) {
                found.push(*parked);
            }
        }
        Ok(found)
    }
}
