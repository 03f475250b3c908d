//! The followers that a leader has heard of, and how far each has got.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use duemq_model::replication::Replica;
use duemq_model::units::{MIB, Monotonic, Position};

/// Commits wait for a follower that lacks no more than this many bytes, so that it can close the gap.
const NEARLY_CAUGHT_UP: u64 = 2 * MIB;
/// A follower that has been silent for this long is no longer listed.
pub(super) const FORGOTTEN_AFTER: Duration = Duration::from_secs(86_400);

/// What the shipper last said of a follower.
#[derive(Clone, Copy)]
pub(super) struct Report {
    /// Whether the follower takes part in elections.
    pub is_grouped: bool,
    /// The follower has the log on its disk up to here.
    pub end: Position,
    /// The bytes of the committed log that the follower lacks.
    pub lag: u64,
}

struct RosterEntry {
    report: Report,
    /// When the follower last got further, or had everything. One whose disk is full goes on talking.
    progressed: Monotonic,
}

pub(super) struct Roster {
    entries: BTreeMap<Replica, RosterEntry>,
    silence_timeout: Duration,
}

impl Roster {
    pub fn new(silence_timeout: Duration) -> Roster {
        Roster { entries: BTreeMap::new(), silence_timeout }
    }

    /// Lists a member of the group that has not connected yet, which gives it one timeout to do so.
    pub fn expect(&mut self, now: Monotonic, replica: Replica) {
        let report = Report { is_grouped: true, end: Position::default(), lag: 0 };
        self.entries.insert(replica, RosterEntry { report, progressed: now });
    }

    /// `written` is the end of the log that the shipper knows of.
    pub fn note_report(&mut self, now: Monotonic, replica: Replica, report: Report, written: Position) {
        let entry = self.entries.entry(replica).or_insert(RosterEntry { report, progressed: now });
        if report.end > entry.report.end || report.end >= written {
            entry.progressed = now;
        }
        entry.report = report;
    }

    /// Drops the followers that have long been silent and are not awaited, and returns them.
    pub fn forget_departed(&mut self, now: Monotonic, is_awaited: impl Fn(&Replica) -> bool) -> Vec<Replica> {
        let has_departed = |replica: &Replica, entry: &mut RosterEntry| {
            now - entry.progressed >= FORGOTTEN_AFTER && !is_awaited(replica)
        };
        self.entries.extract_if(.., has_departed).map(|(replica, _)| replica).collect()
    }

    /// Drops every follower. One that still runs is listed again with its next report.
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn knows(&self, replica: &Replica) -> bool {
        self.entries.contains_key(replica)
    }

    /// Whether the follower has made progress within the timeout.
    pub fn is_live(&self, now: Monotonic, replica: &Replica) -> bool {
        self.entries.get(replica).is_some_and(|entry| now - entry.progressed < self.silence_timeout)
    }

    /// The live followers that lack little or nothing.
    pub fn nearly_caught_up(&self, now: Monotonic) -> impl Iterator<Item = (Replica, Report)> {
        self.entries
            .iter()
            .filter(move |(replica, entry)| {
                self.is_live(now, replica) && entry.report.lag <= NEARLY_CAUGHT_UP
            })
            .map(|(&replica, entry)| (replica, entry.report))
    }

    /// The furthest position that at least `count` followers have.
    pub fn copied_by(&self, count: usize) -> Position {
        let ends = || self.entries.values().map(|entry| entry.report.end);
        let has_enough_copies = |&end: &Position| ends().filter(|&other| other >= end).count() >= count;
        ends().filter(has_enough_copies).max().unwrap_or_default()
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.entries.keys().map(|replica| replica.address)
    }

    /// One follower for each address, with its lag.
    pub fn lag_by_address(&self) -> impl Iterator<Item = (Replica, u64)> {
        self.reports_by_address().map(|(replica, report)| (replica, report.lag))
    }

    /// How far the follower at each address has the log.
    pub fn ends_by_address(&self) -> impl Iterator<Item = Position> {
        self.reports_by_address().map(|(_, report)| report.end)
    }

    /// Of the replicas that an address has had, the one that was heard last counts.
    fn reports_by_address(&self) -> impl Iterator<Item = (Replica, Report)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(replica, entry)| (replica.address, Reverse(entry.progressed)));
        entries.dedup_by_key(|(replica, _)| replica.address);
        entries.into_iter().map(|(&replica, entry)| (replica, entry.report))
    }
}
