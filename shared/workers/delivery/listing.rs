//! The jobs that list a lane's parked messages for an operator. Only ingest knows which are still open.

use std::io;
use std::ops::Range;

use duemq_model::admin::{MAX_DETAIL_LEN, MessageDetails};
use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::limits::QUERIED_KEY;
use duemq_model::link::{Outcome, TICKETS_PER_SCAN};
use duemq_model::maintenance::Unmendable;
use duemq_model::properties::{self, KEYS, REPLACE_KEY, TAGS, UNIQUE_KEY};
use duemq_model::record::{Message, Placement, Record, Stored};
use duemq_model::sorted::{Key, place_in_lane};
use duemq_model::state::Sweeps;
use duemq_model::units::{Position, Time, TopicId};
use duemq_store::sorted::TopicQuery;

use super::reader::Reader;

/// The tickets that a scan for one topic examines without the runs by topic. Most of them may be of other topics.
const TICKETS_EXAMINED_FOR_TOPIC: usize = 16 * TICKETS_PER_SCAN;

impl Reader<'_> {
    /// Reads on in a lane. For the timers, `offsets` is all that is indexed, and `from` says where to go on.
    pub fn scan_lane(
        &self,
        lane: Lane,
        offsets: Range<u64>,
        from: Key,
        sweeps: &Sweeps,
        topic: Option<TopicId>,
    ) -> io::Result<Outcome> {
        self.require_background()?;
        if let Some(topic) = topic
            && let Some(outcome) = self.scan_by_topic(lane, &[topic], offsets.clone(), from, sweeps)?
        {
            return Ok(outcome);
        }
        match lane {
            Lane::TIMER => self.scan_timers(offsets, from, sweeps, topic),
            _ => self.scan_ordered_lane(lane, offsets, topic),
        }
    }

    /// Reads the first timers, which can only be of these topics.
    pub fn scan_timers_of(
        &self,
        topics: &[TopicId],
        indexed: Range<u64>,
        sweeps: &Sweeps,
    ) -> io::Result<Outcome> {
        self.require_background()?;
        let from = Key::default();
        match self.scan_by_topic(Lane::TIMER, topics, indexed.clone(), from, sweeps)? {
            Some(outcome) => Ok(outcome),
            None => self.scan_timers(indexed, from, sweeps, None),
        }
    }

    /// Reads only the tickets of some topics. `None` if the runs by topic may lack some: they are being
    /// rebuilt, or damage has taken records that the lane's index still knows.
    fn scan_by_topic(
        &self,
        lane: Lane,
        topics: &[TopicId],
        offsets: Range<u64>,
        from: Key,
        sweeps: &Sweeps,
    ) -> io::Result<Option<Outcome>> {
        if *self.unmendable != Unmendable::default() {
            return Ok(None);
        }
        self.shared.caches.by_topic.lend(|tickets| {
            if !tickets.follow(self.log, lane, offsets.clone(), self.now)? {
                return Ok(None);
            }
            let mut places = match lane {
                Lane::TIMER => from..TopicQuery::ALL_PLACES.end,
                _ => (0, offsets.start)..(0, offsets.end),
            };
            let mut found = Vec::new();
            for &topic in topics {
                found.extend(
                    tickets.first(
                        &TopicQuery { lane, topic, places: places.clone(), sweeps },
                        TICKETS_PER_SCAN,
                    )?,
                );
                found.sort_by_key(place_in_lane);
                places.end = found.get(TICKETS_PER_SCAN).map_or(places.end, place_in_lane);
                found.truncate(TICKETS_PER_SCAN);
            }
            Ok(Some(Outcome::Scanned { last: found.get(TICKETS_PER_SCAN - 1).copied(), found }))
        })
    }

    fn scan_timers(
        &self,
        indexed: Range<u64>,
        from: Key,
        sweeps: &Sweeps,
        topic: Option<TopicId>,
    ) -> io::Result<Outcome> {
        self.shared.caches.timers.lend(|timers| {
            if let Some(damaged_offset) = timers.follow(self.log, indexed.clone(), sweeps, self.now)? {
                return Ok(Outcome::Broken(IndexId::Lane(Lane::TIMER), damaged_offset));
            }
            if timers.known_end() < indexed.end {
                return Ok(Outcome::NotSorted);
            }
            let (examined, _) = timers.first(from, Time(i64::MAX), max_examined(topic))?;
            Ok(select_topic(&examined, topic))
        })
    }

    fn scan_ordered_lane(
        &self,
        lane: Lane,
        offsets: Range<u64>,
        topic: Option<TopicId>,
    ) -> io::Result<Outcome> {
        let index = IndexId::Lane(lane);
        let end = offsets.end.min(offsets.start + max_examined(topic) as u64);
        let entries = self.entries(index, offsets.start..end)?;
        if entries.is_empty() {
            return Ok(Outcome::Broken(index, offsets.start));
        }
        let to_parked = |(offset, entry)| Parked { ticket: Ticket { lane, offset }, entry };
        let examined: Vec<Parked> = offsets.zip(entries).map(to_parked).collect();
        Ok(select_topic(&examined, topic))
    }

    /// Reads what a listing shows of each message. The details of one that is gone are empty.
    pub fn describe(&self, positions: &[Position]) -> io::Result<Outcome> {
        self.require_background()?;
        let describe = |&position: &Position| match self.head(position)? {
            Some(Stored { record: Record::Message(message), .. }) => Ok(details_of(&message)),
            _ => Ok(MessageDetails::default()),
        };
        Ok(Outcome::Described(positions.iter().map(describe).collect::<io::Result<_>>()?))
    }
}

fn max_examined(topic: Option<TopicId>) -> usize {
    if topic.is_some() { TICKETS_EXAMINED_FOR_TOPIC } else { TICKETS_PER_SCAN }
}

/// The outcome of a scan that has read `examined`.
fn select_topic(examined: &[Parked], topic: Option<TopicId>) -> Outcome {
    let is_wanted = |parked: &&Parked| topic.is_none_or(|topic| topic == parked.entry.queue.topic);
    let found: Vec<Parked> = examined.iter().filter(is_wanted).take(TICKETS_PER_SCAN).copied().collect();
    // If the result is full, the next scan goes on after its last ticket.
    let last = found.get(TICKETS_PER_SCAN - 1).or(examined.last()).copied();
    Outcome::Scanned { found, last }
}

fn details_of(message: &Message) -> MessageDetails {
    let level = match message.placement {
        Placement::Parked { ticket, .. } if ticket.lane.is_level() => Some(ticket.lane),
        _ => None,
    };
    let (keys, has_more_keys) = listed_keys(message);
    MessageDetails {
        id: shortened_property(message, UNIQUE_KEY),
        tag: shortened_property(message, TAGS),
        keys,
        has_more_keys,
        sent: message.stored,
        level,
    }
}

fn shortened_property(message: &Message, name: &str) -> String {
    let text = properties::get(message.properties, name).unwrap_or_default();
    text[..text.floor_char_boundary(MAX_DETAIL_LEN)].to_string()
}

/// The keys that a listing shows, and whether any is left out. A part of a key would pass for another key.
fn listed_keys(message: &Message) -> (String, bool) {
    let lists = [KEYS, REPLACE_KEY].into_iter().filter_map(|name| properties::get(message.properties, name));
    let mut keys = Vec::new();
    let mut len = 0;
    for key in lists.flat_map(|list| list.split(' ')).filter(|key| !key.is_empty()) {
        if keys.contains(&key) {
            continue;
        }
        if len + key.len() > QUERIED_KEY {
            return (keys.join(" "), true);
        }
        len += key.len() + 1;
        keys.push(key);
    }
    (keys.join(" "), false)
}
