//! Who may lead a group next. Every replica works that out from the same ballots.
//!
//! etcd's in-sync set alone cannot say it, because a member's store or etcd itself may have been put back
//! from the past. So the leader is a replica whose log is no older than any other, among enough replicas that
//! one of them must have all that was committed.

use std::net::SocketAddr;

use super::{Ballot, CopySummary, GroupView, Presence, Replica, ReplicaGroup, ReplicaSet};

/// Why a replica may not lead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("this replica has never caught up")]
    NoCopy,
    #[error("{0} has a later copy")]
    Behind(SocketAddr),
    #[error(
        "{0} may have a later copy, and is not there; if it is lost for good, run `duemq promote --force`"
    )]
    Awaits(SocketAddr),
    #[error(
        "a commit needs two copies, and no other replica is there; start one, or run `duemq cluster shrink`"
    )]
    Alone,
    #[error("no replica that was in sync has its store; run `duemq promote --force` on the best of the rest")]
    NoMember,
    #[error("{0} has another store, and etcd does not say which is the group's")]
    TwoStores(SocketAddr),
}

/// A replica and its ballot.
#[derive(Clone, Copy)]
struct Voter<'a> {
    replica: Replica,
    ballot: &'a Ballot,
}

/// The ballots for one revision of a group's record.
pub struct Election<'a> {
    view: &'a GroupView,
    voters: Vec<Voter<'a>>,
}

impl<'a> Election<'a> {
    /// `own` is this replica's presence, which may be newer than the one in `view`.
    pub fn new(view: &'a GroupView, own: &'a Presence) -> Election<'a> {
        let others = view.present.values().filter(|other| other.member.address != own.member.address);
        let voter = |presence: &'a Presence| {
            let ballot = presence.ballot.as_ref().filter(|ballot| ballot.revision == view.revision())?;
            Some(Voter { replica: presence.member, ballot })
        };
        Election { view, voters: others.chain([own]).filter_map(voter).collect() }
    }

    /// Whether every replica that is alive, and can vote, has voted.
    pub fn is_complete(&self) -> bool {
        let has_voted = |address| self.voters.iter().any(|voter| voter.replica.address == address);
        self.view.present.values().all(|presence| !presence.votes || has_voted(presence.member.address))
    }

    /// The replica that is to claim the group: the most suitable of those that may.
    pub fn winner(&self) -> Option<Replica> {
        let record = self.view.record();
        let preference = |voter: &&Voter| {
            let soundness = voter.ballot.copy.map(|copy| (!copy.has_failed_replay, !copy.is_damaged));
            let is_successor = record.is_some_and(|record| record.successor == Some(voter.replica));
            let is_named = record.is_some_and(|record| record.leader == voter.replica);
            (soundness, is_successor, !voter.ballot.yields, is_named, voter.replica)
        };
        let eligible = self.voters.iter().filter(|voter| self.claim(voter.replica).is_ok());
        eligible.max_by_key(preference).map(|voter| voter.replica)
    }

    /// The record with which `replica` would begin the next epoch.
    pub fn claim(&self, replica: Replica) -> Result<ReplicaGroup, Obstacle> {
        let candidate = self.voters.iter().find(|voter| voter.replica == replica).ok_or(Obstacle::NoCopy)?;
        let copy = candidate.ballot.copy.ok_or(Obstacle::NoCopy)?;
        let is_of_store = |voter: &Voter| voter.ballot.copy.is_none_or(|other| other.store == copy.store);
        let (voters, strangers): (Vec<_>, Vec<_>) = self.voters.iter().copied().partition(is_of_store);
        if let (None, Some(stranger)) = (self.view.record(), strangers.first()) {
            return Err(Obstacle::TwoStores(stranger.replica.address));
        }
        let max_epoch = voters.iter().map(|voter| voter.ballot.max_epoch).max().unwrap_or_default();
        Comparison { view: self.view, candidate: *candidate, copy, voters, max_epoch }.claim()
    }
}

/// One candidate among the voters that have its store, or none.
struct Comparison<'a> {
    view: &'a GroupView,
    candidate: Voter<'a>,
    copy: CopySummary,
    voters: Vec<Voter<'a>>,
    /// The latest epoch that any of them knows of.
    max_epoch: u32,
}

impl Comparison<'_> {
    fn claim(&self) -> Result<ReplicaGroup, Obstacle> {
        let longer: Vec<_> = self.copies().filter(|(voter, copy)| !self.covers(voter, copy)).collect();
        if let Some((better, _)) = longer.iter().find(|(_, copy)| !self.may_stand_in_for(copy)) {
            return Err(Obstacle::Behind(better.replica.address));
        }
        self.check_witnesses()?;
        if self.candidate.ballot.needs_second && self.voters.len() + self.old_releases().count() < 2 {
            return Err(Obstacle::Alone);
        }

        let leader = self.candidate.replica;
        let record = self.view.record();
        let epoch = self.max_epoch.max(record.map_or(0, |record| record.epoch)) + 1;
        // The old leader stays in the set, as the new one may fail to begin its term.
        let mut in_sync = self.current_record().map(|record| record.in_sync.clone()).unwrap_or_default();
        in_sync.insert(leader);
        // Recovery finds by itself what the candidate's own files prove to be lost.
        let has_hidden_loss = self.known_losses().any(|replica| replica != leader) || !longer.is_empty();
        Ok(ReplicaGroup {
            epoch,
            leader,
            in_sync,
            successor: None,
            forced_epoch: if has_hidden_loss { epoch } else { self.forced_epoch() },
            is_shrinking: self.current_record().is_some_and(|record| record.is_shrinking),
        })
    }

    /// Whether the candidate has all that was committed of another voter's `copy`.
    fn covers(&self, voter: &Voter, copy: &CopySummary) -> bool {
        // The last leader usually has more than its followers, and never committed what one of its set lacks.
        let was_awaited = voter.ballot.has_led
            && voter.ballot.peers.contains(&self.candidate.replica)
            && self.members().contains(&self.candidate.replica)
            && self.copy.is_current
            && self.copy.end.epoch == copy.end.epoch
            && self.copy.end.position >= copy.committed;
        self.copy.end >= copy.end || was_awaited
    }

    /// Whether the candidate is to lead in place of a longer `copy` that cannot be replayed. It has all that
    /// was committed unless it has been put back from the past, which nothing rules out, so it starts with a hold.
    fn may_stand_in_for(&self, copy: &CopySummary) -> bool {
        copy.has_failed_replay
            && !self.copy.has_failed_replay
            && self.members().contains(&self.candidate.replica)
            && self.copy.end.position >= copy.committed
    }

    /// Checks that one of the voters must have all that was committed, even if a store was put back.
    fn check_witnesses(&self) -> Result<(), Obstacle> {
        let members = self.members();
        let has_copy_among = |set: &ReplicaSet| self.copies().any(|(voter, _)| set.contains(&voter.replica));
        // A store that no record knows may belong to another group altogether.
        let is_known = self.view.record().is_none_or(|record| has_copy_among(&record.in_sync));
        let is_there = |address| {
            let mut replicas = self.voters.iter().map(|voter| voter.replica).chain(self.old_releases());
            replicas.any(|replica| replica.address == address)
        };
        match members.iter().find(|member| !is_there(member.address)) {
            None if is_known && has_copy_among(members) => Ok(()),
            None => Err(Obstacle::NoMember),
            Some(_) if is_known && self.can_do_without_the_absent() => Ok(()),
            Some(absent) => Err(Obstacle::Awaits(absent.address)),
        }
    }

    fn can_do_without_the_absent(&self) -> bool {
        let members = self.members();
        let is_witness =
            |(voter, copy): &(&Voter, CopySummary)| members.contains(&voter.replica) && !copy.is_cut_short();
        let witnesses: Vec<_> = self.copies().filter(is_witness).map(|(_, copy)| copy).collect();
        let old_members = self.old_releases().filter(|replica| members.contains(replica)).count();
        let has_whole_witness =
            witnesses.iter().any(|copy| copy.is_current) || witnesses.len() + old_members >= 2;
        // Where one copy makes a commit, only etcd knows whether an absent replica went on alone.
        let is_set_reliable = self.current_record().is_some() || self.candidate.ballot.needs_second;
        has_whole_witness && is_set_reliable && self.known_losses().next().is_none()
    }

    /// The voters that know of commits beyond the candidate's log, and that no operator has overruled.
    fn known_losses(&self) -> impl Iterator<Item = Replica> {
        let knows_more = |(_, copy): &(&Voter, CopySummary)| {
            copy.committed > self.copy.end.position && copy.end.epoch >= self.forced_epoch()
        };
        self.copies().filter(knows_more).map(|(voter, _)| voter.replica)
    }

    /// The group's record, unless etcd has lost it or has evidently been restored to an earlier epoch.
    fn current_record(&self) -> Option<&ReplicaGroup> {
        self.view.record().filter(|record| record.epoch >= self.max_epoch)
    }

    fn forced_epoch(&self) -> u32 {
        self.view.record().map_or(0, |record| record.forced_epoch)
    }

    /// The replicas that should have all that was committed.
    fn members(&self) -> &ReplicaSet {
        self.current_record().map_or(&self.candidate.ballot.peers, |record| &record.in_sync)
    }

    fn copies(&self) -> impl Iterator<Item = (&Voter<'_>, CopySummary)> {
        self.voters.iter().filter_map(|voter| Some((voter, voter.ballot.copy?)))
    }

    /// The replicas of release 0.1.0 that are alive.
    /// They cast no ballots, so the in-sync set has to speak for them.
    fn old_releases(&self) -> impl Iterator<Item = Replica> {
        self.view.present.values().filter(|presence| !presence.votes).map(|presence| presence.member)
    }
}

#[cfg(test)]
mod tests;
