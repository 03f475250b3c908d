//! What an operator does to replicas, by the manual: a handover, a promotion, and the change of a disk.

use std::time::Duration;

use duemq_model::replication::{Membership, Registry, ReplicaGroup};
use duemq_model::state::HoldCause;
use duemq_model::units::Position;
use duemq_store::side_file;

use super::etcd::SimEtcd;
use super::{Topology, address_of};
use crate::counters::Counter;
use crate::disk::Disk;
use crate::host::{HOME, HostId};
use crate::scenario::{BROKER_NAME, CLUSTER_NAME};
use crate::trace::trace;
use crate::world::World;

pub struct GroupOperator {
    /// What `duemq cluster status` shows.
    registry: Registry,
    /// The revision of etcd that `registry` was last refreshed at.
    seen_revision: i64,
    /// The standby that is told to lead, until it does.
    promoting: Option<HostId>,
    /// Whether the standby has caught up with a leader that waits for it. Until then, a promotion loses data.
    is_standby_safe: bool,
    /// How far the standby has last acknowledged the log.
    standby_end: Position,
    /// The replica whose store has last lost a part, until all have caught up.
    set_back: Option<HostId>,
}

impl GroupOperator {
    pub fn new(etcd: &SimEtcd) -> GroupOperator {
        let registry = Registry::new(etcd.connect(None), CLUSTER_NAME);
        GroupOperator {
            registry,
            seen_revision: 0,
            promoting: None,
            is_standby_safe: false,
            standby_end: Position::default(),
            set_back: None,
        }
    }

    pub fn is_promoting(&self, host: HostId) -> bool {
        self.promoting == Some(host)
    }

    fn record(&self) -> Option<&(ReplicaGroup, i64)> {
        self.registry.groups().get(BROKER_NAME)?.group.as_ref()
    }
}

impl World {
    /// Brings the operator's view up to date, and counts the rare paths that etcd shows.
    pub(super) fn watch_etcd(&mut self) {
        let replicas = self.replicas.as_mut().expect("the broker has replicas");
        let operator = &mut replicas.operator;
        let mut server = replicas.etcd.at(self.now);
        if server.revision() == operator.seen_revision {
            return;
        }
        operator.seen_revision = server.revision();
        self.counters.add_all(&std::mem::take(&mut server.counters));
        drop(server);

        let before = operator.record().cloned();
        operator.registry.refresh().expect("the operator reaches etcd");
        if let (Some((old, _)), Some((new, _))) = (before, operator.record()) {
            self.counters.add(Counter::FollowerLeftSet, old.in_sync.difference(&new.in_sync).count() as u64);
            self.counters
                .add(Counter::FollowerJoinedSet, new.in_sync.difference(&old.in_sync).count() as u64);
            let is_handed_over = old.successor.is_some_and(|successor| successor == new.leader);
            self.counters.add(Counter::Handover, is_handed_over.into());
        }
    }

    /// Runs `duemq cluster handover`, or without etcd, stops the leader for `downtime` and promotes the
    /// standby.
    pub(super) fn change_leader(&mut self, downtime: Duration) {
        if self.replicas().scenario.topology == Topology::Standby {
            return self.promote_standby(downtime);
        }
        self.watch_etcd();
        let view = self.replicas().operator.registry.view(BROKER_NAME);
        let Some((record, revision)) = view.group.as_ref().filter(|_| view.live_leader().is_some()) else {
            return;
        };
        let others = record.in_sync.iter().filter(|&replica| *replica != record.leader);
        let fit: Vec<_> = others.filter(|replica| view.presence(replica).is_some()).collect();
        if let Some(&successor) = self.rng.choice(fit) {
            let changed = ReplicaGroup { successor: Some(successor), ..record.clone() };
            let registry = &mut self.replicas().operator.registry;
            registry.swap(BROKER_NAME, *revision, &changed).expect("the operator reaches etcd");
            self.watch_etcd();
        }
    }

    fn promote_standby(&mut self, downtime: Duration) {
        let replicas = self.replicas();
        let Some(leader) = replicas.commits.last_leader().filter(|_| replicas.operator.is_standby_safe)
        else {
            return;
        };
        let standby = HostId(1 - leader.0);
        // The operator runs `duemq verify` first, since the leader will not be there to mend the standby.
        let is_copied = self.membership_on(standby).is_some_and(|it| !it.is_partial);
        if !self.are_others_whole(leader) || !is_copied {
            return;
        }
        let replicas = self.replicas();
        trace!("the operator promotes {standby}");
        replicas.operator.is_standby_safe = false;
        replicas.operator.promoting = Some(standby);
        replicas.hosts[leader.0].replica_of = Some(standby);
        self.judge.allow_hold(HoldCause::Promotion);
        // An old copy would come back in the role that it had, and nothing but the operator tells a
        // standby its role.
        for host in &mut self.hosts {
            host.old_copy = None;
        }
        self.cut_power(leader, downtime);
    }

    /// The host has begun to lead. If it was promoted, the operator removes its `replicaOf`.
    pub(super) fn finish_promotion(&mut self, host: HostId) {
        if self.replicas().operator.promoting.take_if(|standby| *standby == host).is_some() {
            self.replica_host(host).replica_of = None;
            self.counters.count(Counter::Promotion);
        }
    }

    /// A follower has acknowledged the log up to `end`.
    pub(super) fn watch_standby(&mut self, end: Position) {
        let replicas = self.replicas();
        // It has cut a damaged end off its log. `duemq promote` would warn and hold until that is copied again.
        if end < std::mem::replace(&mut replicas.operator.standby_end, end) {
            replicas.operator.is_standby_safe = false;
        }
        let is_of_interest = replicas.scenario.topology == Topology::Standby
            && !replicas.operator.is_standby_safe
            && replicas.operator.promoting.is_none();
        if !is_of_interest || end < replicas.commits.committed() {
            return;
        }
        let Some(leader) = replicas.commits.last_leader() else { return };
        let is_awaited = self.membership_on(leader).is_some_and(|it| !it.is_alone && !it.has_followed);
        let is_whole = self.membership_on(HostId(1 - leader.0)).is_some_and(|it| !it.is_partial);
        self.replicas().operator.is_standby_safe = is_awaited && is_whole;
    }

    /// Gives the host an empty disk, unless it may have the only whole copy of the log.
    pub(super) fn replace_disk(&mut self, host: HostId, downtime: Duration) {
        if self.holder_of_the_log().is_some_and(|holder| holder != host) && self.are_others_whole(host) {
            self.install_empty_disk(host, downtime);
        }
    }

    pub fn install_empty_disk(&mut self, host: HostId, downtime: Duration) {
        trace!("the operator replaces the disk of {host}");
        self.cut_power(host, downtime);
        let machine = &mut self.hosts[host.0];
        machine.disk = Disk::new(HOME, self.scenario.disk, self.rng.u64(..));
        machine.old_copy = None;
        machine.has_lost_a_file = false;
        self.replicas().operator.is_standby_safe = false;
    }

    /// Whether the host's store may lose any part, because every other replica has all that is committed.
    /// That of a single broker always may, as the judge is told what it loses.
    pub fn may_set_back(&mut self, host: HostId) -> bool {
        self.replicas.is_none()
            || (!self.is_bound_to_lead(host) && self.have_all_caught_up() && self.are_others_whole(host))
    }

    /// Without etcd, a leader leads again whatever it has lost.
    pub fn is_bound_to_lead(&self, host: HostId) -> bool {
        self.replicas.as_ref().is_some_and(|replicas| {
            replicas.scenario.topology == Topology::Standby
                && (replicas.commits.last_leader() == Some(host) || replicas.operator.promoting.is_some())
        })
    }

    pub fn note_setback(&mut self, host: HostId) {
        if let Some(replicas) = &mut self.replicas {
            replicas.operator.set_back = Some(host);
            replicas.operator.is_standby_safe = false;
        }
    }

    fn have_all_caught_up(&self) -> bool {
        let replicas = self.replicas.as_ref().expect("the broker has replicas");
        let committed = replicas.commits.committed();
        let mut followers = replicas.hosts.iter().filter_map(|host| host.follower.as_ref());
        self.replicas_are_in_sync() && followers.all(|follower| follower.progress().end >= committed)
    }

    /// Whether no other replica than `host` may still need it to make up for a fault.
    fn are_others_whole(&mut self, host: HostId) -> bool {
        if self.have_all_caught_up() {
            self.replicas().operator.set_back = None;
        }
        for machine in &mut self.hosts {
            machine.forget_mended_flaws();
        }
        let is_whole =
            |other: HostId| self.hosts[other.0].flaws.is_empty() && !self.hosts[other.0].has_lost_a_file;
        self.host_ids().all(|other| other == host || is_whole(other))
            && self.replicas().operator.set_back.is_none_or(|other| other == host)
    }

    /// A host that is sure to have all that is committed, and that can lead.
    fn holder_of_the_log(&mut self) -> Option<HostId> {
        let replicas = self.replicas();
        if replicas.scenario.topology == Topology::Standby {
            return replicas.commits.last_leader().filter(|_| replicas.operator.promoting.is_none());
        }
        self.watch_etcd();
        let leader = self.replicas().operator.record()?.0.leader;
        let host = self.host_ids().find(|&host| address_of(host) == leader.address)?;
        // A late write can still make another the leader, but never takes this one out of the set
        // before that.
        let is_at_work = self.hosts[host.0].is_leading() && self.membership_on(host)?.id == leader.id;
        is_at_work.then_some(host)
    }

    /// The others that `host` counts on to have the log. There are none if a commit needs only one copy,
    /// as they may then all be dropped at any time.
    pub fn lasting_peers_of(&self, host: HostId) -> Vec<HostId> {
        let Some(replicas) = self.replicas.as_ref().filter(|replicas| replicas.scenario.min_in_sync > 1)
        else {
            return Vec::new();
        };
        let peers = self.membership_on(host).unwrap_or_default().peers;
        let is_peer = |other: HostId| {
            replicas.scenario.topology == Topology::Standby
                || peers.iter().any(|peer| peer.address == address_of(other))
        };
        self.host_ids().filter(|&other| other != host && is_peer(other)).collect()
    }

    fn membership_on(&self, host: HostId) -> Option<Membership> {
        let host = &self.hosts[host.0];
        side_file::read(&*host.disk.storage(), &host.layout.membership())
    }
}
