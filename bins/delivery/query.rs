//! Looking messages up by key or by the client's id, as `mqadmin` does.

use std::collections::{BTreeMap, HashSet};
use std::io;

use duemq_model::keys::{self, KeyHash};
use duemq_model::limits;
use duemq_model::link::{Outcome, Query, QueryScope};
use duemq_model::record::{Placement, Record, Stored};
use duemq_model::units::{Position, Time, TopicId};

use crate::jobs::Reader;

/// Of the newest under one name.
const RECORDS_EXAMINED: usize = 20_000;
/// Unless the runs are being rebuilt, far fewer follow them.
const LONGEST_TAIL: usize = 2_000_000;

/// Where and when a message reached its queue, or for a search among the parked, was parked.
type Arrival = Option<(Position, Time)>;

impl Reader<'_> {
    pub fn query(&self, query: &Query) -> io::Result<Outcome> {
        self.leave_to_another_thread()?;
        let (shelf, secret, names) =
            (self.caches.latest_keys(self.log)?, self.log.store().secret, self.names(query));
        let mut found = BTreeMap::<Position, Arrival>::new();
        for &name in &names {
            for position in
                self.named(&shelf, name, Position::default()..shelf.covered()).take(RECORDS_EXAMINED)
            {
                found.extend(self.log.read(position?).and_then(|stored| candidate(query, &stored)));
            }
        }
        for (&parked, arrival) in found.iter_mut().filter(|(_, arrival)| arrival.is_none()) {
            let release = self
                .named(&shelf, keys::of_release(secret, parked), parked..shelf.covered())
                .next()
                .transpose()?;
            if let Some(Stored { position, record: Record::Release(release), .. }) =
                release.and_then(|at| self.log.read(at))
            {
                *arrival = Some((position, release.time));
            }
        }
        let mut tail = self.log.scan(shelf.covered()).records();
        for stored in tail.by_ref().take(LONGEST_TAIL) {
            if let Record::Release(release) = stored.record {
                found
                    .get_mut(&release.parked)
                    .map(|arrival| arrival.get_or_insert((stored.position, release.time)));
            } else {
                keys::for_each_hash(secret, &stored.record, |name| {
                    found.extend(names.get(&name).and_then(|_| candidate(query, &stored)))
                });
            }
        }
        if tail.next().is_some() {
            return Ok(Outcome::NotSorted);
        }
        let arrivals = found.into_values().rev().flatten().filter(|(_, time)| query.times.contains(time));
        self.fetch(
            &arrivals.map(|(position, _)| position).take(query.max_messages).collect::<Vec<_>>(),
            limits::FRAME / 2,
        )
    }

    fn names(&self, query: &Query) -> HashSet<KeyHash> {
        let secret = self.log.store().secret;
        let name = |topic| {
            if query.is_id {
                keys::of_id(secret, &query.key)
            } else {
                keys::of_key(secret, topic, &query.key)
            }
        };
        match query.among {
            QueryScope::Topic(topic) => [name(topic), keys::undelayed(name(topic))].into(),
            QueryScope::Parked(_, highest) => (0..=highest.0).map(TopicId).map(name).collect(),
        }
    }
}

fn candidate(query: &Query, stored: &Stored) -> Option<(Position, Arrival)> {
    let Record::Message(message) = stored.record else { return None };
    let here = Some((stored.position, message.stored));
    let arrival = match (&query.among, message.placement) {
        (QueryScope::Topic(topic), _) if *topic != message.queue.topic => return None,
        (QueryScope::Topic(_), Placement::Queued { .. }) => here,
        (QueryScope::Topic(_), Placement::Parked { .. }) => None,
        (QueryScope::Parked(lanes, _), Placement::Parked { ticket, .. }) if lanes.contains(&ticket.lane) => {
            here
        }
        (QueryScope::Parked(..), _) => return None,
    };
    Some((stored.position, arrival))
}
