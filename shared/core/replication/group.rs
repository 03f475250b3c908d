//! What the leader of a group on etcd decides: who is in sync, and when to make way for another.

use std::time::Duration;

use duemq_model::replication::{GroupView, Membership, Proposal, Quorum, Replica, ReplicaGroup};
use duemq_model::units::{Monotonic, Position};

use super::roster::Roster;
use super::{ElectionNews, FollowerSettings, ToElector, WonElection};

/// How long commits may be stalled before the leader makes way for followers that could go on without it.
const STALL_BEFORE_HANDOVER: Duration = Duration::from_secs(2);

pub(super) struct GroupLeader {
    settings: FollowerSettings,
    leader: Replica,
    epoch: u32,
    quorum: Quorum,
    /// Whether the group has had no second member since it was founded, or shrunk on purpose.
    is_single: bool,
    /// What the elector was last asked to write.
    proposal: Option<Proposal>,
    is_handing_over: bool,
}

impl GroupLeader {
    /// Also lists in `roster` the followers that are expected to connect.
    pub fn new(
        election: &WonElection,
        settings: &FollowerSettings,
        membership: &Membership,
        roster: &mut Roster,
        now: Monotonic,
    ) -> GroupLeader {
        let record = &election.record;
        // The replaced leader has been silent for a whole lease, so it leaves the set at once if it may.
        let dismissed = election.replaced.filter(|_| record.in_sync.len() > settings.min_in_sync);
        for &replica in &record.in_sync {
            if replica.address != record.leader.address && Some(replica) != dismissed {
                roster.expect(now, replica);
            }
        }
        let mut group = GroupLeader {
            settings: settings.clone(),
            leader: record.leader,
            epoch: record.epoch,
            quorum: Quorum::new(record, election.revision, settings.min_in_sync),
            is_single: !membership.has_had_peer,
            proposal: None,
            is_handing_over: false,
        };
        group.count_copies_needed(record);
        group
    }

    fn count_copies_needed(&mut self, record: &ReplicaGroup) {
        self.is_single = record.is_shrinking || (self.is_single && record.in_sync.len() == 1);
        let is_one_enough = self.is_single && self.settings.may_start_alone;
        self.quorum.min_in_sync = if is_one_enough { 1 } else { self.settings.min_in_sync };
    }

    /// Puts in `membership` what this leader will have to say in the next election.
    pub fn remember(&self, floor: Position, membership: &mut Membership) {
        let is_growing = self.proposal.as_ref().is_some_and(|proposal| proposal.in_sync.len() > 1);
        membership.has_had_peer = !self.is_single || is_growing;
        // A restore of etcd can bring back a member that commits did not wait for.
        let was_awaited = |replica: &&Replica| {
            **replica == self.leader
                || membership.peers.contains(replica)
                || self.quorum.has_copied(replica, floor)
        };
        membership.peers = self.quorum.in_sync().iter().filter(was_awaited).copied().collect();
    }

    pub fn note_copied(&mut self, replica: Replica, end: Position) {
        self.quorum.note_copied(replica, end);
    }

    pub fn reach(&self) -> Position {
        self.quorum.reach()
    }

    /// Whether etcd lists the replica as in sync.
    pub fn is_in_sync(&self, replica: &Replica) -> bool {
        self.quorum.in_sync().contains(replica)
    }

    pub fn is_handing_over(&self) -> bool {
        self.is_handing_over
    }

    /// Takes in the group's record, if etcd shows one of this leader's epoch.
    pub fn learn(&mut self, news: &ElectionNews, stalled_for: Option<Duration>) {
        let Some(view) = news.groups.get(&self.settings.broker_name) else { return };
        let Some((record, revision)) = view.group.as_ref().filter(|(record, _)| record.epoch == self.epoch)
        else {
            return;
        };
        for left in self.quorum.in_sync().difference(&record.in_sync) {
            log::warn!("{} is silent, and no longer among the replicas in sync", left.address);
        }
        for joined in record.in_sync.difference(self.quorum.in_sync()) {
            log::info!("{} is in sync", joined.address);
        }
        self.quorum.learn(record, *revision);
        self.count_copies_needed(record);

        let has_successor = record.successor.is_some_and(|successor| self.is_in_sync(&successor));
        let is_stuck = stalled_for >= Some(STALL_BEFORE_HANDOVER) && news.etcd_trouble.is_none();
        self.is_handing_over = has_successor || (is_stuck && self.others_can_go_on(view));
    }

    /// Whether this leader has lost followers that etcd still hears, and that are enough by themselves. A
    /// leader that never had them stays, or the group would elect without end.
    fn others_can_go_on(&self, view: &GroupView) -> bool {
        let others = self.quorum.in_sync().iter().filter(|replica| replica.address != self.leader.address);
        let present = others.filter(|replica| view.presence(replica).is_some()).count();
        self.quorum.reach() > Position::default() && present >= self.settings.min_in_sync
    }

    /// Starts to wait for followers that have nearly caught up, and returns a new request for the in-sync set
    /// that fits.
    pub fn propose(
        &mut self,
        now: Monotonic,
        floor: Position,
        news: &ElectionNews,
        roster: &mut Roster,
    ) -> Option<ToElector> {
        // A follower that has just been stopped still looks alive, and would join again at once.
        if self.quorum.is_shrinking() {
            roster.clear();
        }
        // Without etcd nobody can join, so commits do not wait for a candidate.
        let may_join = news.etcd_trouble.is_none();
        let candidates = roster.nearly_caught_up(now).filter(|(_, report)| report.is_grouped && may_join);
        self.quorum.joining = candidates.map(|(replica, _)| replica).collect();

        let proposal = self.quorum.propose(floor, |replica| roster.is_live(now, replica));
        let is_new = proposal != self.proposal;
        self.proposal.clone_from(&proposal);

        let is_awaited = |replica: &Replica| self.quorum.awaited().any(|awaited| awaited == replica);
        for departed in roster.forget_departed(now, is_awaited) {
            self.quorum.forget(&departed);
        }
        is_new.then_some(ToElector::Propose(proposal))
    }

    /// Why nothing can be committed, if that is so.
    /// `has_waited` says that followers have had time to connect.
    pub fn cause_of_stall(
        &self,
        now: Monotonic,
        has_waited: bool,
        news: &ElectionNews,
        roster: &Roster,
    ) -> Option<String> {
        let needed = self.quorum.min_in_sync;
        if let Some(silent) = self.quorum.awaited().filter(|replica| !roster.is_live(now, replica)).min() {
            let address = silent.address;
            return Some(match news.etcd_trouble {
                Some(_) => format!("the replica {address} is silent, and going on without it takes etcd"),
                None => format!("the replica {address} is silent, and minInSyncReplicas is {needed}"),
            });
        }
        let in_sync = self.quorum.in_sync().len();
        let is_short = self.quorum.is_too_small() && has_waited;
        is_short.then(|| format!("minInSyncReplicas needs {needed} replicas, and has {in_sync}"))
    }
}
