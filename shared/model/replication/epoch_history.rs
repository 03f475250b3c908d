//! Which leader wrote which part of a log, and so where two logs part.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::record::codec::stored_as_fields;
use crate::units::Position;

const MAX_TERMS: usize = 1024;
const MAX_ADDRESSES: usize = 64;

/// One run of one leader's ingest. Each term opens a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Term {
    pub epoch: u32,
    /// A random number. Without etcd, a leader's terms share an epoch, and this tells them apart.
    pub id: u64,
    /// Where the last batch of the term before this one ends.
    pub previous_end: Position,
    /// Whether an operator chose the leader, which then may lack what others have committed.
    pub is_forced: bool,
}
stored_as_fields!(Term { epoch, id, previous_end, is_forced });

/// The latest terms of a log. Every snapshot has them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EpochHistory {
    /// Oldest first. A broker that has never had replicas has none.
    pub terms: Vec<Term>,
    /// The leaders' addresses. A message's id has one of them, and holds at every replica.
    pub addresses: Vec<SocketAddr>,
}
stored_as_fields!(EpochHistory { terms, addresses });

impl EpochHistory {
    /// The epoch of the last term, or 0.
    pub fn epoch(&self) -> u32 {
        self.terms.last().map_or(0, |term| term.epoch)
    }

    /// Every address that a message's id may have, at the broker whose address is `own`.
    pub fn addresses_with(&self, own: SocketAddr) -> impl Iterator<Item = SocketAddr> {
        self.addresses.iter().copied().filter(move |&address| address != own).chain([own])
    }

    /// Adds a term, and forgets the oldest beyond the limits.
    pub fn begin(&mut self, term: Term, leader: SocketAddr) {
        self.terms.push(term);
        self.terms.drain(..self.terms.len().saturating_sub(MAX_TERMS));
        self.addresses.retain(|&address| address != leader);
        self.addresses.push(leader);
        self.addresses.drain(..self.addresses.len().saturating_sub(MAX_ADDRESSES));
    }
}

/// A follower's log, as it is compared with a leader's.
pub struct FollowerLog<'a> {
    pub terms: &'a [Term],
    pub end: Position,
    /// How much the log's last writer had on its own disk, as far as the log tells.
    pub synced: Position,
}

/// What a follower does with its log before it copies from a leader.
#[derive(Debug, PartialEq, Eq)]
pub enum Alignment {
    /// The logs are the same up to `end`. With `is_forced`, what follows in the follower's may have been
    /// committed.
    Keep {
        end: Position,
        is_forced: bool,
    },
    /// The follower's log is older than anything that the leader can compare, and is copied anew.
    Replace,
    Refuse(AlignmentRefusal),
}

/// Why a follower will not follow a leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AlignmentRefusal {
    #[error("its epoch is older than this store's")]
    OlderEpoch,
    #[error("this store has gone another way, since before the first term that the leader knows")]
    NoCommonTerm,
    #[error("it lacks what it once had, as after a restore from a backup")]
    LeaderHasLostRecords,
}

impl FollowerLog<'_> {
    /// Compares this log with one that has `leaders_terms` and ends at `leaders_end`.
    pub fn align(&self, leaders_terms: &[Term], leaders_end: Position) -> Alignment {
        let own_epoch = self.terms.last().map(|term| term.epoch);
        let leaders_epoch = leaders_terms.last().map(|term| term.epoch);
        if leaders_epoch < own_epoch {
            return Alignment::Refuse(AlignmentRefusal::OlderEpoch);
        }
        let Some(common) = self.terms.iter().rev().find(|term| leaders_terms.contains(term)) else {
            let is_outdated = leaders_terms.first().is_some_and(|first| self.end <= first.previous_end);
            if is_outdated {
                return Alignment::Replace;
            }
            return Alignment::Refuse(AlignmentRefusal::NoCommonTerm);
        };
        let own_later = terms_after(common, self.terms);
        let leaders_later = terms_after(common, leaders_terms);
        let ends_here = own_later.first().map_or(self.end, |next| next.previous_end);
        let ends_there = leaders_later.first().map_or(leaders_end, |next| next.previous_end);
        let end = ends_here.min(ends_there);
        if leaders_epoch == own_epoch && end < self.synced {
            return Alignment::Refuse(AlignmentRefusal::LeaderHasLostRecords);
        }
        Alignment::Keep { end, is_forced: leaders_later.iter().any(|term| term.is_forced) }
    }
}

fn terms_after<'a>(term: &Term, terms: &'a [Term]) -> &'a [Term] {
    let slot = terms.iter().position(|other| other == term).expect("both logs have the common term");
    &terms[slot + 1..]
}
