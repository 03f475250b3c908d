//! Finds the records about the messages with an id or a key: in the sorted runs, then in the log beyond them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;

use duemq_model::entry::Parked;
use duemq_model::keys::{self, KeyHash, KeyedPosition};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, ORIGINAL_ID, UNIQUE_KEY};
use duemq_model::record::{Record, Seal, Stored};
use duemq_model::units::{MIB, Position};
use duemq_store::index::ReadMode;
use duemq_store::log::{Found, Log};
use duemq_store::sorted::RunSet;
use rustc_hash::FxHashSet;

/// The newest under a key. Far more may share one, and each has records of its own to follow.
const RECORDS_PER_KEY: usize = 64;
const RECORDS_PER_NAME: usize = 4096;
/// Entries of records that have expired stay in the index until its next merge, and hide no others up to this many.
const EXPIRED_PER_NAME: usize = 65_536;
/// A log of up to this size is read in about a second, even from the disk.
const SMALL_LOG_BYTES: u64 = 256 * MIB;

/// A name that has yet to be looked up in the index.
struct Lookup {
    name: KeyHash,
    records_max: usize,
    /// Whether it is what the user asked for, and not a step from one record to the next.
    is_asked_for: bool,
}

pub struct Search<'a> {
    log: &'a Log,
    /// The broker's address, and those of its earlier leaders.
    brokers: Vec<SocketAddr>,
    names: FxHashSet<KeyHash>,
    unsearched: Vec<Lookup>,
    pub records: BTreeMap<Position, Stored<'a>>,
    /// Positions that should hold one of the sought messages and do not.
    pub unreadable: BTreeSet<Position>,
    pub met_damage: bool,
    /// It has read a segment that recovery had to seal.
    pub met_crash: bool,
    /// It has not read the part of the log that the index covers.
    pub has_trusted_the_index: bool,
    /// A name has more records than it has followed.
    pub is_cut_short: bool,
}

impl<'a> Search<'a> {
    pub fn new(log: &'a Log, brokers: Vec<SocketAddr>) -> Search<'a> {
        Search {
            log,
            brokers,
            names: FxHashSet::default(),
            unsearched: Vec::new(),
            records: BTreeMap::new(),
            unreadable: BTreeSet::new(),
            met_damage: false,
            met_crash: false,
            has_trusted_the_index: false,
            is_cut_short: false,
        }
    }

    pub fn for_id(&mut self, name: KeyHash) {
        self.seek_messages(Lookup { name, records_max: RECORDS_PER_NAME, is_asked_for: true });
    }

    pub fn for_key(&mut self, name: KeyHash) {
        self.seek_messages(Lookup { name, records_max: RECORDS_PER_KEY, is_asked_for: true });
    }

    /// For the newest message with this name, to learn whether there is any.
    pub fn for_any(&mut self, name: KeyHash) {
        self.seek_messages(Lookup { name, records_max: 1, is_asked_for: false });
    }

    /// For the message at this position, or the one that the release or retry there is of.
    pub fn for_position(&mut self, position: Position) {
        let Some(stored) = self.log.read(position) else {
            // No record is ever at position 0, so it is none that has expired.
            return self.unreadable.extend(Some(position).filter(|&position| position > Position(0)));
        };
        let earlier = match &stored.record {
            Record::Release(release) => Some(release.parked),
            Record::Message(message) => properties::get(message.properties, ORIGINAL_ID)
                .and_then(|id| self.brokers.iter().find_map(|&broker| OffsetId::parse(broker, id))),
            _ => return,
        };
        self.keep(stored);
        if let Some(earlier) =
            earlier.filter(|&earlier| earlier < position && self.records.len() < RECORDS_PER_KEY)
        {
            self.for_position(earlier);
        }
    }

    /// Damaged runs only make it slower: it reads the whole log then.
    pub fn run(&mut self) {
        let covered = self.search_runs().unwrap_or_default();
        self.has_trusted_the_index = covered > Position(0);
        self.scan(covered);
    }

    /// Only the log itself shows damage that is older than the index.
    pub fn run_over_the_log_if_small(&mut self) {
        let bytes = self.log.segments().iter().map(|segment| segment.contents(self.log.end()).len() as u64);
        if bytes.sum::<u64>() <= SMALL_LOG_BYTES { self.scan(Position(0)) } else { self.run() }
    }

    fn scan(&mut self, from: Position) {
        // A record comes after the one that it follows up, so one pass finds all.
        for found in self.log.scan(from) {
            let Found::Record(stored) = found else {
                self.met_damage = true;
                continue;
            };
            self.met_crash |= stored.record == Record::Seal(Seal::Recovered);
            let mut is_sought = false;
            keys::for_each_hash(self.log.store().secret, &stored.record, |name| {
                is_sought |= self.names.contains(&name)
            });
            if is_sought {
                self.keep(stored);
            }
        }
    }

    /// Returns how far they cover the log.
    fn search_runs(&mut self) -> io::Result<Position> {
        let shelf = RunSet::<KeyedPosition>::default().reopened(self.log)?;
        while let Some(Lookup { name, records_max, is_asked_for }) = self.unsearched.pop() {
            let under_name = shelf.runs.iter().rev().flat_map(|run| {
                run.from((name, 0), ReadMode::Wait)
                    .take_while(|named| !named.as_ref().is_ok_and(|named| named.name != name))
            });
            let mut kept = 0;
            for (seen, named) in under_name.enumerate() {
                if kept == records_max || seen == records_max + EXPIRED_PER_NAME {
                    self.is_cut_short |= records_max > 1;
                    break;
                }
                let position = named?.position;
                match self.log.read(position) {
                    Some(stored) => {
                        kept += 1;
                        self.keep(stored);
                    }
                    None if is_asked_for => drop(self.unreadable.insert(position)),
                    None => {}
                }
            }
        }
        Ok(shelf.covered())
    }

    fn keep(&mut self, stored: Stored<'a>) {
        let (secret, position) = (self.log.store().secret, stored.position);
        let own_ids: Vec<_> = self.brokers.iter().map(|&broker| OffsetId::new(broker, position)).collect();
        match &stored.record {
            Record::Message(message) if let Some(id) = properties::get(message.properties, UNIQUE_KEY) => {
                self.follow_id(id)
            }
            Record::Message(_) | Record::Release(_) => {
                own_ids.iter().for_each(|id| self.follow_id(id.as_str()))
            }
            _ => {}
        }
        if let Some(Parked { ticket, entry }) = Parked::of(&stored) {
            let names = [
                keys::of_moves(secret, entry.position),
                keys::of_release(secret, entry.position),
                keys::of_close(secret, ticket),
            ];
            for name in names {
                self.seek(Lookup { name, records_max: RECORDS_PER_NAME, is_asked_for: false });
            }
        }
        self.records.insert(position, stored);
    }

    /// A message's retries have its id.
    fn follow_id(&mut self, id: &str) {
        let name = keys::of_id(self.log.store().secret, id);
        self.seek_messages(Lookup { name, records_max: RECORDS_PER_NAME, is_asked_for: false });
    }

    fn seek_messages(&mut self, lookup: Lookup) {
        self.seek(Lookup { name: keys::undelayed(lookup.name), ..lookup });
        self.seek(lookup);
    }

    fn seek(&mut self, lookup: Lookup) {
        if self.names.insert(lookup.name) {
            self.unsearched.push(lookup);
        }
    }
}
