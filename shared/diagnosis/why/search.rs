//! Finds the records about the messages with an id or a key: in the key index, then in the log beyond it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;

use duemq_admin::local::log_bytes;
use duemq_admin::message::offset_id;
use duemq_model::entry::Parked;
use duemq_model::keys::{self, KeyHash, KeyedPosition};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, ORIGINAL_ID, UNIQUE_KEY};
use duemq_model::record::{Message, Placement, Record, Release, Seal, Stored};
use duemq_model::units::{MIB, Position};
use duemq_store::index::ReadMode;
use duemq_store::log::{Found, Log};
use duemq_store::sorted::RunSet;
use rustc_hash::FxHashSet;

/// Only the newest records under a key are followed. Far more may share one, each with records of its own.
const RECORDS_PER_KEY_MAX: usize = 64;
const RECORDS_PER_HASH_MAX: usize = 4096;
/// Entries of expired records stay in the index until its next merge. Up to this many hide no others.
const EXPIRED_PER_HASH_MAX: usize = 65_536;
/// A log of up to this size is read in about a second, even from the disk.
const SMALL_LOG_BYTES: u64 = 256 * MIB;

/// A hash that has yet to be looked up in the key index.
#[derive(Clone, Copy)]
struct IndexLookup {
    hash: KeyHash,
    records_max: usize,
    /// Whether the user asked for this hash. Otherwise it is a step from one record to the next.
    is_asked_for: bool,
}

impl IndexLookup {
    fn follow_up(hash: KeyHash) -> IndexLookup {
        IndexLookup { hash, records_max: RECORDS_PER_HASH_MAX, is_asked_for: false }
    }
}

/// Collects some messages, and from each the records that follow it up: moves, release, close and retries.
pub struct LogSearch<'a> {
    log: &'a Log,
    /// The broker's address and those of its earlier leaders, any of which can be in an id.
    addresses: Vec<SocketAddr>,
    /// Every hash that is wanted, whether or not it has been looked up.
    hashes: FxHashSet<KeyHash>,
    lookups_left: Vec<IndexLookup>,
    scanned_records_max: usize,
    /// The records that were found.
    pub records: BTreeMap<Position, Stored<'a>>,
    /// Positions that should hold one of the wanted messages and do not.
    pub unreadable: BTreeSet<Position>,
    /// Whether the search has read past damage in the log.
    pub met_damage: bool,
    /// Whether the search has read a segment that recovery had to seal.
    pub met_crash: bool,
    /// Whether the part of the log that the index covers was left unread.
    pub has_trusted_the_index: bool,
    /// Whether a hash has more records than were followed.
    pub is_cut_short: bool,
    /// Whether a scan gave up before the end of the log.
    pub has_left_the_end: bool,
}

impl<'a> LogSearch<'a> {
    /// A search that wants nothing yet.
    pub fn new(log: &'a Log, addresses: Vec<SocketAddr>, scanned_records_max: usize) -> LogSearch<'a> {
        LogSearch {
            log,
            addresses,
            hashes: FxHashSet::default(),
            lookups_left: Vec::new(),
            scanned_records_max,
            records: BTreeMap::new(),
            unreadable: BTreeSet::new(),
            met_damage: false,
            met_crash: false,
            has_trusted_the_index: false,
            is_cut_short: false,
            has_left_the_end: false,
        }
    }

    /// Wants the messages with a client's id.
    pub fn add_id(&mut self, hash: KeyHash) {
        self.want_messages(IndexLookup { hash, records_max: RECORDS_PER_HASH_MAX, is_asked_for: true });
    }

    /// Wants the newest messages with a business key.
    pub fn add_key(&mut self, hash: KeyHash) {
        self.want_messages(IndexLookup { hash, records_max: RECORDS_PER_KEY_MAX, is_asked_for: true });
    }

    /// Wants only the newest message with this hash, to learn whether there is any.
    pub fn add_probe(&mut self, hash: KeyHash) {
        self.want_messages(IndexLookup { hash, records_max: 1, is_asked_for: false });
    }

    /// Wants the message at `position`. For a release or a retry there, the original is wanted too.
    pub fn add_position(&mut self, position: Position) {
        let Some(stored) = self.log.read(position) else {
            // No record is ever at position 0, so none has expired there.
            if position > Position(0) {
                self.unreadable.insert(position);
            }
            return;
        };
        let original = match &stored.record {
            Record::Release(release) => Some(release.parked),
            Record::Message(message) => properties::get(message.properties, ORIGINAL_ID)
                .and_then(|id| self.addresses.iter().find_map(|&address| OffsetId::parse(address, id))),
            _ => return,
        };
        self.keep(stored);
        if let Some(original) = original
            && original < position
            && self.records.len() < RECORDS_PER_KEY_MAX
        {
            self.add_position(original);
        }
    }

    /// Searches the index and the log beyond it. With a damaged index, the whole log is read.
    pub fn run(&mut self) {
        let covered = self.search_index().unwrap_or_default();
        self.has_trusted_the_index = covered > Position(0);
        self.scan_log(covered, self.scanned_records_max);
    }

    /// Reads the whole log if it is small, as only that shows damage which is older than the index.
    pub fn run_over_the_log_if_small(&mut self) {
        if log_bytes(self.log) <= SMALL_LOG_BYTES {
            self.scan_log(Position(0), usize::MAX)
        } else {
            self.run()
        }
    }

    fn scan_log(&mut self, from: Position, records_max: usize) {
        let mut scan = self.log.scan(from);
        // A record comes after the one that it follows up, so one pass finds all.
        for found in scan.by_ref().take(records_max) {
            let Found::Record(stored) = found else {
                self.met_damage = true;
                continue;
            };
            self.met_crash |= stored.record == Record::Seal(Seal::Recovered);
            let mut is_wanted = false;
            keys::for_each_hash(self.log.store().secret, &stored.record, |hash| {
                is_wanted |= self.hashes.contains(&hash)
            });
            if is_wanted {
                self.keep(stored);
            }
        }
        self.has_left_the_end = scan.next().is_some();
    }

    /// Returns the position up to which the index covers the log.
    fn search_index(&mut self) -> io::Result<Position> {
        let index = RunSet::<KeyedPosition>::default().reopened(self.log)?;
        while let Some(lookup) = self.lookups_left.pop() {
            self.look_up(&index, lookup)?;
        }
        Ok(index.covered())
    }

    fn look_up(&mut self, index: &RunSet<KeyedPosition>, lookup: IndexLookup) -> io::Result<()> {
        let IndexLookup { hash, records_max, is_asked_for } = lookup;
        let newest_first = index.runs.iter().rev().flat_map(|run| {
            run.from((hash, 0), ReadMode::Wait)
                .take_while(|entry| !entry.as_ref().is_ok_and(|entry| entry.name != hash))
        });
        let mut kept = 0;
        for (seen, entry) in newest_first.enumerate() {
            if kept == records_max || seen == records_max + EXPIRED_PER_HASH_MAX {
                // A probe wants only one.
                self.is_cut_short |= records_max > 1;
                break;
            }
            let position = entry?.position;
            if let Some(stored) = self.log.read(position) {
                kept += 1;
                self.keep(stored);
            } else if is_asked_for {
                self.unreadable.insert(position);
            }
        }
        Ok(())
    }

    /// Keeps a record, and wants those that may follow it up.
    fn keep(&mut self, stored: Stored<'a>) {
        let secret = self.log.store().secret;
        for id in self.ids_of_retries(&stored) {
            self.want_messages(IndexLookup::follow_up(keys::of_id(secret, &id)));
        }
        if let Some(Parked { ticket, entry }) = Parked::of(&stored) {
            self.want(IndexLookup::follow_up(keys::of_moves(secret, entry.position)));
            self.want(IndexLookup::follow_up(keys::of_release(secret, entry.position)));
            self.want(IndexLookup::follow_up(keys::of_close(secret, ticket)));
        }
        if let Record::Release(Release { queue, offset, .. })
        | Record::Message(Message { queue, placement: Placement::Queued { offset }, .. }) = stored.record
        {
            self.want(IndexLookup::follow_up(keys::of_cancelled_leases(secret, queue, offset)));
        }
        self.records.insert(stored.position, stored);
    }

    /// A message's retries have its client's id, or without one,
    /// the broker's id under which it was delivered.
    fn ids_of_retries(&self, stored: &Stored) -> Vec<String> {
        match &stored.record {
            Record::Message(message) if let Some(id) = properties::get(message.properties, UNIQUE_KEY) => {
                vec![id.into()]
            }
            Record::Message(_) | Record::Release(_) => {
                self.addresses.iter().map(|&address| offset_id(address, stored.position)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Messages that were not delayed are indexed under a hash of their own.
    fn want_messages(&mut self, lookup: IndexLookup) {
        self.want(IndexLookup { hash: keys::undelayed(lookup.hash), ..lookup });
        self.want(lookup);
    }

    fn want(&mut self, lookup: IndexLookup) {
        if self.hashes.insert(lookup.hash) {
            self.lookups_left.push(lookup);
        }
    }
}
