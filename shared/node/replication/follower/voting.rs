//! When a follower in a group casts a ballot, and so stops following.

use std::net::SocketAddr;
use std::time::Duration;

use duemq_model::replication::{Ballot, GroupView, Membership, ReplicaSet};
use duemq_model::units::Monotonic;

use crate::replication::{FetchProgress, ReplicaSettings};

/// An election that takes longer than this is stuck, and the follower says why.
const USUAL_ELECTION: Duration = Duration::from_secs(2);

/// The promise not to follow while the group's record has `revision`.
#[derive(Clone, Copy)]
struct Promise {
    revision: i64,
    /// When the follower stopped following.
    since: Monotonic,
    /// Whether the connection was ended in an earlier step, so that the end of the log is final.
    is_settled: bool,
}

/// What a follower knows of its group, from one election to the next.
pub(super) struct Voting {
    /// The last leader that etcd has named.
    /// A leader of release 0.1.0 goes on if etcd loses the record, and so do its followers.
    leader: Option<SocketAddr>,
    /// The latest epoch that etcd has shown.
    max_epoch: u32,
    peers: ReplicaSet,
    has_had_peer: bool,
    /// The epoch in which this replica was the leader when its ingest started.
    yields_in: Option<u32>,
    has_looked: bool,
    promise: Option<Promise>,
}

impl Voting {
    pub fn new(membership: &Membership) -> Voting {
        Voting {
            leader: None,
            max_epoch: 0,
            peers: membership.peers.clone(),
            has_had_peer: membership.has_had_peer,
            yields_in: None,
            has_looked: false,
            promise: None,
        }
    }

    pub fn leader(&self) -> Option<SocketAddr> {
        self.leader
    }

    pub fn max_epoch(&self) -> u32 {
        self.max_epoch
    }

    pub fn peers(&self) -> &ReplicaSet {
        &self.peers
    }

    /// Whether the follower must not follow anybody.
    pub fn is_voting(&self) -> bool {
        self.promise.is_some()
    }

    /// Whether another step has to follow at once, to cast the ballot.
    pub fn is_unsettled(&self) -> bool {
        self.promise.is_some_and(|promise| !promise.is_settled)
    }

    pub fn is_stuck(&self, now: Monotonic) -> bool {
        self.promise.is_some_and(|promise| now - promise.since >= USUAL_ELECTION)
    }

    /// Takes in what etcd shows. It is to be called once in each step.
    pub fn review(&mut self, now: Monotonic, view: &GroupView, progress: &FetchProgress) {
        let is_first_look = !std::mem::replace(&mut self.has_looked, true);
        let known_epoch = self.max_epoch.max(progress.epoch);
        if let Some(record) = view.record().filter(|record| record.epoch >= known_epoch) {
            self.max_epoch = record.epoch;
            self.leader = Some(record.leader.address);
            if is_first_look && record.leader == progress.replica {
                self.yields_in = Some(record.epoch);
            }
            if progress.is_copying {
                self.peers.clone_from(&record.in_sync);
            }
        }

        let revision = view.revision();
        // The last ingest may have cast a ballot, so the first look is bound as by one.
        let is_bound = is_first_look || self.promise.is_some_and(|promise| promise.revision == revision);
        let needs_election = view.needs_election(progress.replica.address, known_epoch.max(self.max_epoch));
        self.promise = (needs_election || (is_bound && view.record().is_some())).then(|| Promise {
            revision,
            since: self.promise.map_or(now, |promise| promise.since),
            is_settled: self.promise.is_some(),
        });
    }

    /// The ballot to show, if there is one.
    pub fn ballot(
        &self,
        view: &GroupView,
        progress: &FetchProgress,
        is_damaged: bool,
        settings: &ReplicaSettings,
    ) -> Option<Ballot> {
        let promise = self.promise.filter(|promise| promise.is_settled && !progress.is_copying)?;
        let record = view.record();
        let has_had_peer = self.has_had_peer
            || progress.has_followed
            || record.is_some_and(|record| record.in_sync.len() > 1);
        let is_single = !has_had_peer || record.is_some_and(|record| record.is_shrinking);
        let followers = &settings.followers;
        Some(Ballot {
            revision: promise.revision,
            max_epoch: self.max_epoch.max(progress.epoch),
            copy: progress.summary(is_damaged),
            peers: self.peers.clone(),
            has_led: !progress.has_followed,
            yields: self.yields_in == Some(self.max_epoch),
            needs_second: followers.min_in_sync > 1 && !(is_single && followers.may_start_alone),
        })
    }
}
