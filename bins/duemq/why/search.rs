//! Finds the records about the messages with an id or a key: in the sorted runs, then in the log beyond them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;

use duemq::index::{Parked, Patience};
use duemq::log::{Found, Log, Record, Stored};
use duemq::sorted::Shelf;
use duemq::sorted::keys::{self, Name, Named};
use duemq::units::Position;
use duemq::wire::message::OffsetId;
use duemq::wire::properties::{self, ORIGINAL_ID, UNIQUE_KEY};
use rustc_hash::FxHashSet;

/// The newest under a key. Far more may share one, and each has records of its own to follow.
const RECORDS_PER_KEY: usize = 64;
const RECORDS_PER_NAME: usize = 4096;

pub struct Search<'a> {
    log: &'a Log,
    /// The broker's address, and those of its earlier leaders.
    brokers: Vec<SocketAddr>,
    names: FxHashSet<Name>,
    unsearched: Vec<(Name, usize)>,
    pub records: BTreeMap<Position, Stored<'a>>,
    /// Positions that should hold a message and do not.
    pub unreadable: BTreeSet<Position>,
    pub met_damage: bool,
}

impl<'a> Search<'a> {
    pub fn new(log: &'a Log, brokers: Vec<SocketAddr>) -> Search<'a> {
        let (names, unsearched, records, unreadable) = Default::default();
        Search { log, brokers, names, unsearched, records, unreadable, met_damage: false }
    }

    pub fn for_id(&mut self, id: &str) {
        self.seek_messages(keys::of_id(self.log.store().secret, id), RECORDS_PER_NAME);
    }

    pub fn for_key(&mut self, name: Name) {
        self.seek_messages(name, RECORDS_PER_KEY);
    }

    /// For the message at this position, or the one that the release or retry there is of.
    pub fn for_position(&mut self, position: Position) {
        let Some(stored) = self.log.read(position) else { return self.unreadable.extend([position]) };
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
        let from = self.search_runs().unwrap_or_default();
        // A record comes after the one that it follows up, so one pass finds all.
        for found in self.log.scan(from) {
            let Found::Record(stored) = found else {
                self.met_damage = true;
                continue;
            };
            let mut is_sought = false;
            keys::each_name(self.log.store().secret, &stored.record, |name| {
                is_sought |= self.names.contains(&name)
            });
            if is_sought {
                self.keep(stored);
            }
        }
    }

    /// Returns how far they cover the log.
    fn search_runs(&mut self) -> io::Result<Position> {
        let shelf = Shelf::<Named>::default().reopened(self.log)?;
        while let Some((name, most)) = self.unsearched.pop() {
            let under_name = shelf.runs.iter().rev().flat_map(|run| {
                run.from((name, 0), Patience::Wait)
                    .take_while(|named| !named.as_ref().is_ok_and(|named| named.name != name))
            });
            for named in under_name.take(most) {
                let position = named?.position;
                match self.log.read(position) {
                    Some(stored) => self.keep(stored),
                    None => drop(self.unreadable.insert(position)),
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
                self.for_id(id)
            }
            Record::Message(_) | Record::Release(_) => own_ids.iter().for_each(|id| self.for_id(id.as_str())),
            _ => {}
        }
        if let Some(Parked { ticket, entry }) = Parked::of(&stored) {
            let names = [
                keys::of_moves(secret, entry.position),
                keys::of_release(secret, entry.position),
                keys::of_close(secret, ticket),
            ];
            names.into_iter().for_each(|name| self.seek(name, RECORDS_PER_NAME));
        }
        self.records.insert(position, stored);
    }

    fn seek_messages(&mut self, name: Name, most: usize) {
        [name, keys::undelayed(name)].into_iter().for_each(|name| self.seek(name, most));
    }

    fn seek(&mut self, name: Name, most: usize) {
        if self.names.insert(name) {
            self.unsearched.push((name, most));
        }
    }
}
