//! The pending messages that the broker does not release, because it cannot prove that a release is right.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::State;
use crate::entry::Parked;
use crate::lane::{Lane, Ticket};
use crate::units::Time;

/// Why messages are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldCause {
    /// Records that no snapshot covers are damaged beyond repair.
    Damage,
    /// The log is shorter than it is known to have been.
    LostTail,
    /// The store is a backup.
    Restore,
    /// This replica was made leader, and may lack what the last leader committed.
    Promotion,
    /// The wall clock is further ahead than the broker can account for.
    Clock,
    /// An export has claimed messages, which the other broker may have already.
    Export,
}

impl HoldCause {
    pub const ALL: [HoldCause; 6] = [
        HoldCause::Damage,
        HoldCause::LostTail,
        HoldCause::Restore,
        HoldCause::Promotion,
        HoldCause::Clock,
        HoldCause::Export,
    ];

    /// The name that `--json` and the metrics use.
    pub fn name(self) -> &'static str {
        match self {
            HoldCause::Damage => "damage",
            HoldCause::LostTail => "lost_tail",
            HoldCause::Restore => "restore",
            HoldCause::Promotion => "promotion",
            HoldCause::Clock => "clock",
            HoldCause::Export => "export",
        }
    }

    /// The cause's bit in `Counter::HoldCauses`.
    pub fn bit(self) -> u64 {
        1 << self as u8
    }
}

impl fmt::Display for HoldCause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            HoldCause::Damage => "a part of the log is damaged beyond repair",
            HoldCause::LostTail => "the end of the log is missing",
            HoldCause::Restore => "the store was restored from a backup",
            HoldCause::Promotion => "this replica was promoted, and may lack what the last leader committed",
            HoldCause::Clock => "the clock is further ahead than the broker can account for",
            HoldCause::Export => "an export has claimed messages that the other broker may have",
        })
    }
}

/// The end of each lane at one moment, which tells the tickets before that moment from those after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneEnds(BTreeMap<Lane, u64>);

impl LaneEnds {
    /// The offset of the lane's first ticket after the moment.
    pub fn of(&self, lane: Lane) -> u64 {
        self.0.get(&lane).copied().unwrap_or(0)
    }

    /// Whether the ticket was opened before the moment.
    pub fn is_after(&self, ticket: Ticket) -> bool {
        ticket.offset < self.of(ticket.lane)
    }

    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.0.keys().copied()
    }

    /// The moment at which each of these lanes has this end.
    pub fn from_ends(ends: impl IntoIterator<Item = (Lane, u64)>) -> LaneEnds {
        LaneEnds(ends.into_iter().collect())
    }

    pub(super) fn forget(&mut self, lane: Lane) {
        self.0.remove(&lane);
    }

    /// Moves the end of the ticket's lane past that ticket.
    pub fn include(&mut self, ticket: Ticket) {
        let end = self.0.entry(ticket.lane).or_default();
        *end = (ticket.offset + 1).max(*end);
    }

    /// Moves the moment to `other`, if that is earlier.
    pub fn lower_to(&mut self, other: &LaneEnds) {
        for (&lane, end) in &mut self.0 {
            *end = other.of(lane).min(*end);
        }
    }

    /// Moves the moment to `other`, if that is later.
    pub fn raise_to(&mut self, other: &LaneEnds) {
        for (&lane, &end) in &other.0 {
            self.0.insert(lane, end.max(self.of(lane)));
        }
    }
}

/// A hold on what was pending when a part of the log went missing. That part may have had cancels,
/// reschedules and releases of those messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub cause: HoldCause,
    /// When the hold began, or last grew.
    pub since: Time,
    /// The missing records are from this time or later.
    pub missing_from: Time,
    /// The missing records are from this time or earlier.
    pub missing_until: Time,
    /// The tickets before these ends are in doubt.
    pub tickets: LaneEnds,
}

impl Hold {
    /// Nothing tells which hold a ticket was moved to the hold's lane for, so it waits for all of them.
    fn covers(&self, ticket: Ticket) -> bool {
        ticket.lane == Lane::HOLD || self.tickets.is_after(ticket)
    }
}

impl State {
    /// The ends that the lanes have now.
    pub fn lane_ends(&self) -> LaneEnds {
        LaneEnds(self.lanes.iter().map(|(&lane, tickets)| (lane, tickets.end)).collect())
    }

    /// Why the ticket's message may not be released, even if it is due by the broker's time.
    #[inline]
    pub fn hold_on(&self, parked: &Parked) -> Option<HoldCause> {
        let cause = self.doubts.holds.iter().find(|hold| hold.covers(parked.ticket)).map(|hold| hold.cause);
        cause.or_else(|| self.is_claimed(parked).then_some(HoldCause::Export))
    }

    /// Every hold that covers a pending message.
    /// The clock's keeps it only until it is due by the broker's time.
    pub fn holds_on(&self, parked: &Parked) -> Vec<HoldCause> {
        let stored = self.doubts.holds.iter().filter(|hold| hold.covers(parked.ticket));
        let clock = self.is_under_clock_hold(parked).then_some(HoldCause::Clock);
        let export = self.is_claimed(parked).then_some(HoldCause::Export);
        stored.map(|hold| hold.cause).chain(clock).chain(export).collect()
    }

    /// Whether the message would come sooner if the wall clock were accepted. A delay that was sent during
    /// the doubt would not, as it keeps its length.
    fn is_under_clock_hold(&self, &Parked { ticket, entry }: &Parked) -> bool {
        let is_date = ticket.lane == Lane::TIMER && entry.time.is_date();
        self.clock.held_back > 0 && (is_date || self.doubts.tickets_before_clock_doubt.is_after(ticket))
    }

    fn is_claimed(&self, parked: &Parked) -> bool {
        self.claim.positions.contains(&parked.entry.position)
    }

    /// How many pending messages a hold covers, due or not.
    pub fn pending_under(&self, hold: &Hold) -> u64 {
        let in_own_lanes = self.lanes.iter().filter(|&(&lane, _)| lane != Lane::HOLD);
        let not_yet_due =
            in_own_lanes.map(|(&lane, tickets)| tickets.pending_among(0..hold.tickets.of(lane)));
        not_yet_due.sum::<u64>() + self.pending_in(Lane::HOLD)
    }
}
