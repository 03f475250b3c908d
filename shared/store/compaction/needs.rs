//! Decides which of the expired records are still needed, and checks that all of those can be found.

use std::collections::BTreeMap;

use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::record::{ALIGNMENT, Record, Stored};
use duemq_model::retention::RetentionPoint;
use duemq_model::state::{State, TicketState, Topic};
use duemq_model::units::{Position, Queue};
use roaring::RoaringTreemap;

use super::rewrite::{Keeper, SegmentPlan};
use crate::{Found, Log, Segment};

/// The offsets of some tickets, by lane.
type Tickets = BTreeMap<Lane, RoaringTreemap>;

/// What is needed of the segments before a retention point: the messages that were pending there, and those
/// that are still in a queue.
pub(super) struct Needs<'a> {
    point: &'a RetentionPoint,
    /// The state at the end of the log.
    latest: &'a State,
    /// The messages that were pending under another ticket than their own, as positions over `ALIGNMENT`.
    moved: RoaringTreemap,
    /// In the same form, the messages that were released before the point and are still in their queues.
    released: RoaringTreemap,
    /// How many open tickets have no readable record or message.
    pub lost_tickets: u64,
    /// The same for the messages in queues.
    pub lost_in_queues: u64,
    /// The cancelled and moved tickets whose records a reclaim has removed already.
    pub reclaimed_tickets: Tickets,
}

/// What a scan of the expired segments has come upon.
#[derive(Default)]
struct Inventory {
    open_tickets: Tickets,
    /// Those that are remembered as cancelled or moved.
    closed_tickets: Tickets,
    in_queues: BTreeMap<Queue, RoaringTreemap>,
    has_damage: bool,
}

impl<'a> Needs<'a> {
    /// Reads all the `expired` segments.
    pub fn find(
        log: &Log,
        expired: &[Segment],
        point: &'a RetentionPoint,
        latest: &'a State,
        has_known_damage: bool,
    ) -> Needs<'a> {
        let mut needs = Needs {
            point,
            latest,
            moved: RoaringTreemap::new(),
            released: RoaringTreemap::new(),
            lost_tickets: 0,
            lost_in_queues: 0,
            reclaimed_tickets: Tickets::new(),
        };
        let mut inventory = Inventory { has_damage: has_known_damage, ..Inventory::default() };
        for found in expired.iter().flat_map(|segment| log.scan_segment(segment)) {
            match found {
                Found::Record(stored) => needs.take_stock(log, &stored, &mut inventory),
                Found::Damage(_) => inventory.has_damage = true,
            }
        }
        needs.compare_with(inventory);
        needs
    }

    fn take_stock(&mut self, log: &Log, stored: &Stored, inventory: &mut Inventory) {
        if let Some((queue, offset)) = self.place_in_queue(stored) {
            if let Record::Release(release) = stored.record {
                self.released.insert(release.parked.0 / ALIGNMENT);
                if log.read(release.parked).is_none() {
                    return;
                }
            }
            if self.latest.holds(queue, offset) {
                inventory.in_queues.entry(queue).or_default().insert(offset);
            }
        }
        let Some(Parked { ticket, entry }) = Parked::of(stored) else { return };
        let tickets = match self.point.state.ticket_state(ticket) {
            TicketState::Pending => &mut inventory.open_tickets,
            TicketState::Cancelled | TicketState::Moved => &mut inventory.closed_tickets,
            TicketState::Released => return,
        };
        if entry.position != stored.position && self.point.state.is_open(ticket) {
            self.moved.insert(entry.position.0 / ALIGNMENT);
            if log.read(entry.position).is_none() {
                return;
            }
        }
        tickets.entry(ticket.lane).or_default().insert(ticket.offset);
    }

    /// Finds what the states know of and the segments lack.
    fn compare_with(&mut self, mut inventory: Inventory) {
        for (&lane, tickets) in &self.point.state.lanes {
            let mut missing =
                tickets.open_tickets() - inventory.open_tickets.remove(&lane).unwrap_or_default();
            // Without damage, a record is missing only because it was garbage, or because its file is gone.
            if !inventory.has_damage {
                missing &=
                    self.latest.lanes.get(&lane).map(|now| now.open_tickets().clone()).unwrap_or_default();
                let reclaimed =
                    tickets.remembered() - inventory.closed_tickets.remove(&lane).unwrap_or_default();
                self.reclaimed_tickets.insert(lane, reclaimed);
            }
            self.lost_tickets += missing.len();
        }
        for queue in self.latest.topics.iter().flat_map(Topic::queues) {
            let expected = self.latest.count_before(queue, self.point.state.topics.span(queue).end);
            let found = inventory.in_queues.get(&queue).map_or(0, RoaringTreemap::len);
            self.lost_in_queues += expected.saturating_sub(found);
        }
    }

    /// Whether everything that is needed has been found. Only then can damaged bytes be of no use.
    pub fn are_accounted_for(&self) -> bool {
        self.lost_tickets == 0 && self.lost_in_queues == 0
    }

    /// Whether a record is still needed.
    pub fn include(&self, stored: &Stored) -> bool {
        if self.place_in_queue(stored).is_some() {
            return true;
        }
        let Some(Parked { ticket, entry }) = Parked::of(stored) else { return false };
        let ticket_state = self.point.state.ticket_state(ticket);
        let message = entry.position.0 / ALIGNMENT;
        // The moves of a message that is in a queue lead a search to its release.
        if ticket_state == TicketState::Pending || self.released.contains(message) {
            return true;
        }
        // A lost record may have been the move or the release of this message.
        let may_be_needed = match ticket_state {
            TicketState::Moved => !self.are_accounted_for(),
            TicketState::Released => {
                self.lost_in_queues > 0 && !self.latest.has_brokers_retention(entry.queue.topic)
            }
            _ => false,
        };
        entry.position == stored.position && (may_be_needed || self.moved.contains(message))
    }

    /// The queue and the offset that a record gives a message, if that place is still needed.
    fn place_in_queue(&self, stored: &Stored) -> Option<(Queue, u64)> {
        let (IndexId::Queue(queue), offset, _) = Entry::of(stored)? else { return None };
        let is_needed = self.latest.holds(queue, offset) || self.point.keeps_dead_letter(queue, offset);
        is_needed.then_some((queue, offset))
    }
}

impl Keeper for Needs<'_> {
    /// Unreadable bytes are kept as they are while they may be a record that is needed, so that another replica
    /// can still mend them.
    fn kept_part<'a>(&self, segment: &'a Segment, found: &Found<'a>) -> Option<(Position, &'a [u8])> {
        match found {
            Found::Record(stored) => self.include(stored).then_some((stored.position, stored.bytes)),
            Found::Damage(_) if segment.name.compacted || self.are_accounted_for() => None,
            Found::Damage(range) => {
                let offset = |position| (position - segment.name.base) as usize;
                let bytes = &segment.contents(range.end)[offset(range.start)..];
                // A file that was cut can end anywhere, and the next record has to be aligned.
                let (words, _) = bytes.as_chunks::<8>();
                (!words.is_empty()).then_some((range.start, words.as_flattened()))
            }
        }
    }

    fn accepts(&self, segment: &Segment, plan: &SegmentPlan) -> bool {
        match (segment.name.compacted, plan.has_damage) {
            (false, _) => true,
            // The damage may hide what is needed.
            (true, true) => self.are_accounted_for(),
            (true, false) => !plan.gains_little(),
        }
    }
}
