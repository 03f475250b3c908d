//! The job that looks messages up by key or by the client's id, as `mqadmin` does.

use std::collections::BTreeMap;
use std::io;

use duemq_model::keys::KeyedPosition;
use duemq_model::keys::{self, KeyHash};
use duemq_model::limits;
use duemq_model::link::{Outcome, Query, QueryScope};
use duemq_model::record::{Placement, Record, Stored};
use duemq_model::segment::StoreSecret;
use duemq_model::units::{Position, Time, TopicId};
use duemq_store::sorted::RunSet;
use rustc_hash::FxHashSet;

use super::reader::Reader;

/// A query examines this many of the newest records with one key.
const RECORDS_PER_KEY: usize = 20_000;
/// A query reads this many records after the last sorted run. There are far fewer, unless the runs are
/// being rebuilt.
pub(super) const MAX_UNSORTED_RECORDS: usize = 2_000_000;

/// The record by which a message reached its queue. In a search among the parked, the one that parked it.
#[derive(Clone, Copy)]
struct Arrival {
    position: Position,
    time: Time,
}

/// The messages that have the key, by position. One without an arrival is still waiting for its release.
type Candidates = BTreeMap<Position, Option<Arrival>>;

impl Reader<'_> {
    /// Picks the newest messages that match.
    pub fn query(&self, query: &Query) -> io::Result<Outcome> {
        self.require_background()?;
        let runs = self.shared.caches.latest_keys(self.log)?;
        let hashes = hashes_of(query, self.log.store().secret);

        let mut candidates = self.sorted_candidates(query, &runs, &hashes)?;
        self.add_sorted_releases(&runs, &mut candidates)?;
        if !self.add_unsorted_records(query, runs.covered(), &hashes, &mut candidates) {
            return Ok(Outcome::NotSorted);
        }

        let newest_first = candidates.into_values().rev().flatten();
        let in_time = newest_first.filter(|arrival| query.times.contains(&arrival.time));
        let positions: Vec<Position> =
            in_time.map(|arrival| arrival.position).take(query.max_messages).collect();
        self.fetch(&positions, limits::FRAME / 2)
    }

    fn sorted_candidates(
        &self,
        query: &Query,
        runs: &RunSet<KeyedPosition>,
        hashes: &FxHashSet<KeyHash>,
    ) -> io::Result<Candidates> {
        let mut candidates = Candidates::new();
        for &hash in hashes {
            let sorted = Position::default()..runs.covered();
            for position in self.positions_of(runs, hash, sorted).take(RECORDS_PER_KEY) {
                if let Some(stored) = self.head(position?)? {
                    add_candidate(&mut candidates, query, &stored);
                }
            }
        }
        Ok(candidates)
    }

    fn add_sorted_releases(
        &self,
        runs: &RunSet<KeyedPosition>,
        candidates: &mut Candidates,
    ) -> io::Result<()> {
        for (&parked, arrival) in candidates.iter_mut().filter(|(_, arrival)| arrival.is_none()) {
            let hash = keys::of_release(self.log.store().secret, parked);
            if let Some(position) = self.newest_position_of(runs, hash, parked..runs.covered())?
                && let Some(Stored { record: Record::Release(release), .. }) = self.head(position)?
            {
                *arrival = Some(Arrival { position, time: release.time });
            }
        }
        Ok(())
    }

    /// Reads the log from `from` on. Returns whether that reached its end.
    fn add_unsorted_records(
        &self,
        query: &Query,
        from: Position,
        hashes: &FxHashSet<KeyHash>,
        candidates: &mut Candidates,
    ) -> bool {
        let mut records = self.log.scan(from).records();
        for stored in records.by_ref().take(MAX_UNSORTED_RECORDS) {
            if let Record::Release(release) = stored.record {
                if let Some(arrival) = candidates.get_mut(&release.parked) {
                    arrival.get_or_insert(Arrival { position: stored.position, time: release.time });
                }
                continue;
            }
            keys::for_each_hash(self.log.store().secret, &stored.record, |hash| {
                if hashes.contains(&hash) {
                    add_candidate(candidates, query, &stored);
                }
            });
        }
        records.next().is_none()
    }
}

/// The hashes under which the query's messages are sorted.
fn hashes_of(query: &Query, secret: StoreSecret) -> FxHashSet<KeyHash> {
    let hash_in = |topic| {
        if query.is_id { keys::of_id(secret, &query.key) } else { keys::of_key(secret, topic, &query.key) }
    };
    match query.scope {
        QueryScope::Topic(topic) => [hash_in(topic), keys::undelayed(hash_in(topic))].into_iter().collect(),
        QueryScope::Parked(_, highest) => (0..=highest.0).map(TopicId).map(hash_in).collect(),
    }
}

/// Adds a record that has the key, if it is a message of the kind that the query is for.
fn add_candidate(candidates: &mut Candidates, query: &Query, stored: &Stored) {
    let Record::Message(message) = stored.record else { return };
    let here = Some(Arrival { position: stored.position, time: message.stored });
    let arrival = match (&query.scope, message.placement) {
        (QueryScope::Topic(topic), _) if *topic != message.queue.topic => return,
        (QueryScope::Topic(_), Placement::Queued { .. }) => here,
        (QueryScope::Topic(_), Placement::Parked { .. }) => None,
        (QueryScope::Parked(lanes, _), Placement::Parked { ticket, .. }) if lanes.contains(&ticket.lane) => {
            here
        }
        (QueryScope::Parked(..), _) => return,
    };
    candidates.insert(stored.position, arrival);
}
