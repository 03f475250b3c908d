//! The jobs that find and list parked messages. Which of their tickets are open, only ingest knows.

use std::io;
use std::ops::Range;

use duemq_model::admin::{MAX_DETAIL_LEN, MessageDetails};
use duemq_model::entry::{IndexId, Parked};
use duemq_model::keys::{self, KeyHash, KeyedPosition};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::link::{Outcome, Resolved, TICKETS_PER_LOOK, TICKETS_PER_SCAN};
use duemq_model::properties::{self, KEYS, REPLACE_KEY, TAGS, UNIQUE_KEY};
use duemq_model::record::{Placement, Record, Stored};
use duemq_model::sorted::Key;
use duemq_model::state::Sweeps;
use duemq_model::units::{Position, Time, TopicId};
use duemq_store::sorted::RunSet;

use crate::jobs::Reader;

/// When most are of other topics.
const TICKETS_EXAMINED_PER_SCAN: usize = 16 * TICKETS_PER_SCAN;

impl Reader<'_> {
    pub fn look(&self, name: KeyHash, within: Range<Position>, sorted: Position) -> io::Result<Outcome> {
        let Some(shelf) = self.caches.keys(self.log, sorted, self.patience)? else {
            return Ok(Outcome::NotSorted);
        };
        let mut resolved = Resolved::default();
        for position in self.named(&shelf, name, within) {
            let position = position?;
            match self.head(position)? {
                Some(Stored { record: Record::KeyCleared { .. }, .. }) => resolved.cleared = true,
                stored => resolved.found.extend(stored.as_ref().and_then(Parked::of)),
            }
            resolved.more_before = (resolved.found.len() == TICKETS_PER_LOOK).then_some(position);
            if resolved.cleared || resolved.more_before.is_some() {
                break;
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    pub fn follow(&self, positions: &[Position], sorted: Position) -> io::Result<Outcome> {
        let Some(shelf) = self.caches.keys(self.log, sorted, self.patience)? else {
            return Ok(Outcome::NotSorted);
        };
        let mut resolved = Resolved::default();
        for &parked in positions {
            let name = keys::of_moves(self.log.store().secret, parked);
            if let Some(position) = self.named(&shelf, name, parked..sorted).next().transpose()? {
                resolved.found.extend(self.head(position)?.as_ref().and_then(Parked::of));
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    /// The positions of the records with this name, newest first.
    pub fn named(
        &self,
        shelf: &RunSet<KeyedPosition>,
        name: KeyHash,
        within: Range<Position>,
    ) -> impl Iterator<Item = io::Result<Position>> {
        let (Range { start, end }, patience) = (within, self.patience);
        let runs = shelf.runs.iter().rev().filter(move |run| run.name.from < end && run.name.to > start);
        runs.flat_map(move |run| {
            let items = run.from((name, !(end.0 - 1)), patience);
            items
                .take_while(move |item| {
                    !item.as_ref().is_ok_and(|item| item.name != name || item.position < start)
                })
                .map(|item| Ok(item?.position))
        })
    }

    pub fn resolve(&self, positions: &[Position]) -> io::Result<Outcome> {
        let mut resolved = Resolved::default();
        for &position in positions {
            let stored = match self.head(position)? {
                Some(Stored { record: Record::Release(release), .. }) => self.head(release.parked)?,
                other => other,
            };
            if let Some(message @ Stored { record: Record::Message(_), .. }) = stored {
                match Parked::of(&message) {
                    Some(parked) => resolved.found.push(parked),
                    None => resolved.queued += 1,
                }
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    pub fn scan(
        &self,
        lane: Lane,
        offsets: Range<u64>,
        from: Key,
        sweeps: &Sweeps,
        topic: Option<TopicId>,
    ) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let (index, most) =
            (IndexId::Lane(lane), if topic.is_some() { TICKETS_EXAMINED_PER_SCAN } else { TICKETS_PER_SCAN });
        let examined = if lane == Lane::TIMER {
            self.caches.with_timers(|timers| {
                Ok(
                    match timers.follow(self.log, offsets.clone(), sweeps, duemq_host::clock::monotonic())? {
                        Some(offset) => Err(Outcome::Broken(index, offset)),
                        None if timers.known_end() < offsets.end => Err(Outcome::NotSorted),
                        None => Ok(timers.first(from, Time(i64::MAX), most)?.0),
                    },
                )
            })?
        } else {
            let entries = self.entries(index, offsets.start..offsets.end.min(offsets.start + most as u64))?;
            let tickets = offsets
                .clone()
                .zip(entries)
                .map(|(offset, entry)| Parked { ticket: Ticket { lane, offset }, entry });
            Some(tickets.collect::<Vec<_>>())
                .filter(|tickets| !tickets.is_empty())
                .ok_or(Outcome::Broken(index, offsets.start))
        };
        Ok(examined.map_or_else(std::convert::identity, |examined| {
            let is_wanted = |parked: &&Parked| topic.is_none_or(|topic| topic == parked.entry.queue.topic);
            let found: Vec<_> = examined.iter().filter(is_wanted).take(TICKETS_PER_SCAN).copied().collect();
            let last = found.get(TICKETS_PER_SCAN - 1).or(examined.last()).copied();
            Outcome::Scanned { found, last }
        }))
    }

    pub fn describe(&self, positions: &[Position]) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let describe = |&position: &Position| {
            let Some(Stored { record: Record::Message(message), .. }) = self.log.read(position) else {
                return MessageDetails::default();
            };
            let text = |names: &[&str]| {
                let values: Vec<_> =
                    names.iter().filter_map(|name| properties::get(message.properties, name)).collect();
                let text = values.join(" ");
                text[..text.floor_char_boundary(MAX_DETAIL_LEN)].to_string()
            };
            MessageDetails {
                id: text(&[UNIQUE_KEY]),
                tag: text(&[TAGS]),
                keys: text(&[KEYS, REPLACE_KEY]),
                sent: message.stored,
                level: match message.placement {
                    Placement::Parked { ticket, .. } if ticket.lane.is_level() => Some(ticket.lane),
                    _ => None,
                },
            }
        };
        Ok(Outcome::Described(positions.iter().map(describe).collect()))
    }
}
