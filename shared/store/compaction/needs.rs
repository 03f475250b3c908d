//! Decides which of the expired records are still needed, and checks that all of those can be found.

use std::collections::BTreeMap;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::record::{ALIGNMENT, Placement, Record, Stored};
use duemq_model::retention::RetentionPoint;
use duemq_model::state::TicketState;
use duemq_model::units::Queue;
use roaring::RoaringTreemap;

use super::Tickets;
use crate::{Log, Segment};

/// What the state at a retention point needs of the segments before it.
pub(super) struct Needs<'a> {
    point: &'a RetentionPoint,
    /// The messages that are pending under another ticket than their own, as positions over `ALIGNMENT`.
    moved: RoaringTreemap,
    /// How many open tickets have no readable record or message.
    pub lost_tickets: u64,
    /// How many dead letters have no readable record.
    pub lost_dead_letters: u64,
}

impl<'a> Needs<'a> {
    /// Reads all the `expired` segments.
    pub fn find(log: &Log, expired: &[Segment], point: &'a RetentionPoint) -> Needs<'a> {
        let state = &point.state;
        let mut moved = RoaringTreemap::new();
        let mut tickets = Tickets::new();
        let mut dead_letters: BTreeMap<Queue, RoaringTreemap> = BTreeMap::new();
        for stored in expired.iter().flat_map(|segment| log.scan_segment(segment).records()) {
            if let Some((queue, offset)) = live_dead_letter(point, &stored) {
                dead_letters.entry(queue).or_default().insert(offset);
            }
            let Some(Parked { ticket, entry }) = Parked::of(&stored) else { continue };
            if !state.is_open(ticket) {
                continue;
            }
            if entry.position != stored.position {
                moved.insert(entry.position.0 / ALIGNMENT);
                if log.read(entry.position).is_none() {
                    continue;
                }
            }
            tickets.entry(ticket.lane).or_default().insert(ticket.offset);
        }

        let dead_letter_count = |index| match index {
            IndexId::Queue(queue) if point.dead_letter_topics.contains(&queue.topic) => state.count_in(queue),
            _ => 0,
        };
        let all_dead_letters: u64 = state.indexes().map(dead_letter_count).sum();
        Needs {
            point,
            moved,
            lost_tickets: state.pending().saturating_sub(tickets.values().map(RoaringTreemap::len).sum()),
            lost_dead_letters: all_dead_letters
                .saturating_sub(dead_letters.values().map(RoaringTreemap::len).sum()),
        }
    }

    /// Whether everything that is needed has been found. Only then can damaged bytes be of no use.
    pub fn are_accounted_for(&self) -> bool {
        self.lost_tickets == 0 && self.lost_dead_letters == 0
    }

    /// Whether a record is still needed: it opens a ticket that was open at the retention point, or it is
    /// a message that was pending under another ticket then, or it is a dead letter.
    pub fn include(&self, stored: &Stored) -> bool {
        let ticket_state = Parked::of(stored).map(|parked| self.point.state.ticket_state(parked.ticket));
        if ticket_state == Some(TicketState::Pending) {
            return true;
        }
        // The record of a lost ticket may have been a move, and then any moved message may be its own.
        let may_be_pending = self.lost_tickets > 0 && ticket_state == Some(TicketState::Moved);
        matches!(stored.record, Record::Message(_))
            && (may_be_pending
                || self.moved.contains(stored.position.0 / ALIGNMENT)
                || live_dead_letter(self.point, stored).is_some())
    }
}

/// The queue and the offset of a dead letter that nobody had removed.
fn live_dead_letter(point: &RetentionPoint, stored: &Stored) -> Option<(Queue, u64)> {
    let Record::Message(message) = &stored.record else { return None };
    let Placement::Queued { offset } = message.placement else { return None };
    point.keeps_dead_letter(message.queue, offset).then_some((message.queue, offset))
}
