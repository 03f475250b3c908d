//! Replays the log from a snapshot, and notes what damage on the way leaves in doubt.

use std::ops::Range;

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::properties::{self, PRODUCER_GROUP};
use duemq_model::record::{self, Record, Seal, Stored};
use duemq_model::state::{LaneEnds, OpenTransaction};
use duemq_model::units::{Position, Time};

use crate::stale_tickets::StaleTickets;
use crate::{Found, Log, Recovered};

/// Damage that may hide a cancel, a reschedule or a release, which no later snapshot tells of.
#[derive(Clone, Debug)]
pub struct BlindSpot {
    /// The time of the last record before the first such damage.
    pub from: Time,
    /// The time of the first record after the last such damage, if there is one.
    pub until: Option<Time>,
    /// The lanes' ends at the last such damage. A later ticket cannot have been closed there.
    pub tickets: LaneEnds,
}

impl Recovered {
    /// Applies every record from `from` on to the state.
    pub(crate) fn replay(&mut self, log: &Log, from: Position, beat: &dyn Fn()) {
        let mut stale_tickets = StaleTickets::default();
        let mut follows_a_start = false;
        for found in log.scan(from) {
            let stored = match found {
                Found::Record(stored) => stored,
                Found::Damage(range) => {
                    self.pass_damage(log, range);
                    continue;
                }
            };
            match stored.record {
                Record::Seal(seal) => follows_a_start = seal != Seal::Rolled,
                // The replay would have begun here if this were whole. What a start decides, such as a hold,
                // is in no other record.
                Record::Snapshot { .. } if std::mem::take(&mut follows_a_start) => {
                    self.pass_damage(log, stored.position..stored.end());
                }
                _ => {}
            }
            if self.blind_spot.is_some() {
                stale_tickets.note(log.store(), &stored, &self.state);
            }
            self.apply(&stored, beat);
        }
        // The broker may have been idle for long before a step back, and then only the doubt has that time.
        if let Some(doubt) = self.state.doubts.clock.filter(|doubt| doubt.stepped_back > 0) {
            self.reached = self.reached.max(doubt.last_step);
        }
        self.older_damage = stale_tickets.close(log, &mut self.state, beat);
        self.older_damage.retain(|range| range.start < from);
        if self.state.pending_in(Lane::HALF) > self.state.open_transactions.len() as u64 {
            self.reopen_transactions(log, from);
        }
    }

    /// Makes the record of an open transaction anew from its half message, where damage or a lost end of the log has taken it.
    /// Without that record nobody could settle the transaction, and it would stay pending for ever.
    fn reopen_transactions(&mut self, log: &Log, from: Position) {
        for stored in log.scan(from).records() {
            if let Record::Message(message) = &stored.record
                && let Some(parked) = Parked::of(&stored).filter(|parked| parked.ticket.lane == Lane::HALF)
                && !self.state.open_transactions.contains_key(&parked.ticket.offset)
            {
                let group = properties::get(message.properties, PRODUCER_GROUP).unwrap_or_default().into();
                let options = message.properties.into();
                self.state.apply(&Record::OpenTransaction(OpenTransaction { parked, group, options }));
            }
        }
    }

    fn apply(&mut self, stored: &Stored, beat: &dyn Fn()) {
        let last_mark = self.state.clock;
        self.state.apply(&stored.record);
        let time = match &stored.record {
            Record::Message(message) => message.stored,
            Record::Release(release) => release.time,
            Record::Snapshot { time, .. } | Record::Close { time, .. } | Record::Move { time, .. } => *time,
            Record::Batch(batch) => {
                self.synced = batch.synced;
                return beat();
            }
            Record::Clock(mark) if mark.boot == last_mark.boot => {
                self.reached.0 += mark.boot_offset - last_mark.boot_offset;
                return;
            }
            _ => return,
        };
        // For retention's sake, a snapshot keeps the time from before a step back.
        let step_back = self.state.doubts.clock.filter(|doubt| doubt.stepped_back > 0);
        self.reached = match (&stored.record, step_back) {
            (Record::Snapshot { .. }, Some(doubt)) if time.0 <= doubt.last_step.0 + doubt.stepped_back => {
                self.reached.max(doubt.last_step)
            }
            // Damage may hide a step back. The next start has to find that step again.
            _ if self.blind_spot.is_some() => self.reached.max(time),
            _ => time,
        };
        self.latest = time;
        self.latest_at = stored.position;
        if let Some(blind_spot) = &mut self.blind_spot {
            blind_spot.until.get_or_insert(time);
        }
    }

    fn pass_damage(&mut self, log: &Log, range: Range<Position>) {
        let Range { start, end } = range;
        log::warn!("recovery goes on without the records from position {start} to {end}");
        self.damage.push(range);
        let bytes = log.bytes_from(start).get(..(end - start) as usize);
        if !bytes.is_some_and(record::is_one_harmless_record) {
            let from = self.blind_spot.as_ref().map_or(self.latest, |earlier| earlier.from);
            self.blind_spot = Some(BlindSpot { from, until: None, tickets: self.state.lane_ends() });
        }
    }
}
