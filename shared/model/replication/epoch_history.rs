//! Who wrote which part of a log, and so where two logs part.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::record::codec::stored_as_fields;
use crate::units::Position;

const TERMS_KEPT: usize = 1024;
const ADDRESSES_KEPT: usize = 64;

/// One run of one leader's ingest. It opens a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Term {
    pub epoch: u32,
    /// Random. Without etcd, terms share an epoch.
    pub id: u64,
    /// Where the last batch of the term before it ends.
    pub previous_end: Position,
    /// An operator chose its leader, which may lack what others have committed.
    pub is_forced: bool,
}
stored_as_fields!(Term { epoch, id, previous_end, is_forced });

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EpochHistory {
    /// Oldest first. A broker that has never had replicas has none.
    pub terms: Vec<Term>,
    /// Of the leaders, whose message ids hold at every replica.
    pub addresses: Vec<SocketAddr>,
}
stored_as_fields!(EpochHistory { terms, addresses });

impl EpochHistory {
    pub fn epoch(&self) -> u32 {
        self.terms.last().map_or(0, |term| term.epoch)
    }

    /// All that a message's id may have, at the broker that has `own`.
    pub fn addresses_with(&self, own: SocketAddr) -> impl Iterator<Item = SocketAddr> {
        self.addresses.iter().copied().filter(move |&address| address != own).chain([own])
    }

    pub fn begin(&mut self, term: Term, leader: SocketAddr) {
        self.terms.push(term);
        self.terms.drain(..self.terms.len().saturating_sub(TERMS_KEPT));
        self.addresses.retain(|&address| address != leader);
        self.addresses.push(leader);
        self.addresses.drain(..self.addresses.len().saturating_sub(ADDRESSES_KEPT));
    }
}

/// A follower's log.
pub struct FollowerLog<'a> {
    pub terms: &'a [Term],
    pub end: Position,
    /// As far as the log tells, its writer had this much on its own disk.
    pub synced: Position,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Alignment {
    /// The logs are the same up to `end`. With `is_forced`, what follows may have been committed.
    Keep {
        end: Position,
        is_forced: bool,
    },
    /// It is older than anything that the leader can compare.
    Replace,
    Refuse(&'static str),
}

impl FollowerLog<'_> {
    /// `leader` are the terms of the leader's log, and it has at least one.
    pub fn align(&self, leader: &[Term], leaders_end: Position) -> Alignment {
        let epoch = |terms: &[Term]| terms.last().map(|term| term.epoch);
        if epoch(leader) < epoch(self.terms) {
            return Alignment::Refuse("its epoch is older than this store's");
        }
        let common = self
            .terms
            .iter()
            .enumerate()
            .rev()
            .find_map(|(own, term)| Some((own, leader.iter().position(|other| other == term)?)));
        let Some((own, theirs)) = common else {
            return match self.end <= leader[0].previous_end {
                true => Alignment::Replace,
                false => Alignment::Refuse(
                    "this store has gone another way, since before the first term that the leader knows",
                ),
            };
        };
        let end_of =
            |terms: &[Term], slot: usize, end| terms.get(slot + 1).map_or(end, |next| next.previous_end);
        let end = end_of(self.terms, own, self.end).min(end_of(leader, theirs, leaders_end));
        if epoch(leader) == epoch(self.terms) && end < self.synced {
            return Alignment::Refuse("it lacks what it once had, as after a restore from a backup");
        }
        Alignment::Keep { end, is_forced: leader[theirs + 1..].iter().any(|term| term.is_forced) }
    }
}
