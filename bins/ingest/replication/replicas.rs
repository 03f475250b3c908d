//! A leader's view of its followers, and how far they let its log be committed.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::config::Config;
use duemq_host::link::{Link, MAX_MESSAGES_PER_RECEIVE};
use duemq_model::link::{FromShipper, Role, SHIPMENTS_PER_RECEIPT, Shipment};
use duemq_model::replication::{
    EpochHistory, FollowerStatus, GroupView, Quorum, Replica, ReplicaSet, ReplicaStatus, Routes,
};
use duemq_model::units::{MIB, Position};
use duemq_store::Layout;

use super::{Elector, Mandate, Membership};
use crate::peers::Seat;

/// Commits wait for a follower that is this close, so that it can close the gap.
const NEARLY_THERE: u64 = 2 * MIB;
/// For etcd to take a silent follower out of the set, before requests are refused.
const GRACE: Duration = Duration::from_millis(400);
/// How long a leader refuses requests before it makes way for followers that could go on without it.
const LONGEST_STALL: Duration = Duration::from_secs(2);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(86_400);

struct Follower {
    is_grouped: bool,
    end: Position,
    lag: u64,
    /// When it last got further, or had everything. One whose disk is full goes on talking.
    heard: Instant,
}

pub struct Replicas {
    shipper: Seat<Shipment, FromShipper>,
    told: Shipment,
    unread: usize,
    followers: BTreeMap<Replica, Follower>,
    group: Option<(Elector, Quorum)>,
    /// The cluster, as etcd last showed it.
    pub groups: Arc<BTreeMap<String, GroupView>>,
    /// An operator wants another to lead, or only the others can.
    pub is_handing_over: bool,
    membership: Membership,
    layout: Layout,
    name: String,
    address: SocketAddr,
    epoch: u32,
    former_leaders: Vec<SocketAddr>,
    least: usize,
    patience: Duration,
    started: Instant,
    /// Since when, and why, nothing can be committed.
    short: Option<(Instant, String)>,
}

impl Replicas {
    /// Once the term is in the log.
    pub fn new(
        Mandate { mut membership, election }: Mandate,
        config: &Config,
        address: SocketAddr,
        lineage: &EpochHistory,
    ) -> Result<Replicas> {
        membership.is_alone |= std::mem::take(&mut membership.has_followed) && election.is_none();
        membership.has_been_grouped |= election.is_some();
        membership.write(&config.store)?;
        let least = config.replication.least;
        let mut followers = BTreeMap::new();
        if let Some((elector, group, _)) = &election {
            // It has been silent for a whole lease, so it leaves the set at once if it may.
            let replaced = elector.board().replaced.filter(|_| group.in_sync.len() > least);
            for &member in
                group.in_sync.iter().filter(|&&member| member.address != address && Some(member) != replaced)
            {
                followers.insert(
                    member,
                    Follower { is_grouped: true, end: Position::default(), lag: 0, heard: Instant::now() },
                );
            }
        }
        Ok(Replicas {
            shipper: Seat::new(Role::Shipper),
            told: Shipment::default(),
            unread: 0,
            followers,
            group: election.map(|(elector, group, revision)| (elector, Quorum::new(&group, revision, least))),
            groups: Arc::default(),
            is_handing_over: false,
            membership,
            layout: config.store.clone(),
            name: config.broker_name.clone(),
            address,
            epoch: lineage.epoch(),
            former_leaders: lineage.addresses.clone(),
            least,
            patience: config.replication.patience,
            started: Instant::now(),
            short: None,
        })
    }

    /// Whether commits depend on followers, now or later.
    pub fn are_awaited(&self) -> bool {
        self.group.is_some() || self.least > 1
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.followers.keys().map(|member| member.address)
    }

    pub fn connect(&mut self, link: Link<Shipment, FromShipper>) {
        self.shipper.take(link);
        (self.told, self.unread) = (Shipment::default(), 0);
    }

    /// What is merely committed can wait for the next write, or with `is_due`, goes now.
    pub fn ship(&mut self, shipment: Shipment, is_due: bool) {
        let is_news = shipment.written != self.told.written || (is_due && shipment != self.told);
        if is_news && self.unread < 2 * SHIPMENTS_PER_RECEIPT && self.shipper.is_taken() {
            self.shipper.send(shipment);
            (self.told, self.unread) = (shipment, self.unread + 1);
        }
    }

    pub fn receive(&mut self, hung_up: bool) {
        let mut count = MAX_MESSAGES_PER_RECEIVE;
        while count == MAX_MESSAGES_PER_RECEIVE {
            let messages = self.shipper.receive(hung_up);
            count = messages.len();
            for message in messages {
                let FromShipper::Copied { member, is_grouped, end, lag } = message else {
                    self.unread = self.unread.saturating_sub(SHIPMENTS_PER_RECEIPT);
                    continue;
                };
                let stuck =
                    self.followers.get(&member).filter(|known| end <= known.end && end < self.told.written);
                let heard = stuck.map_or_else(Instant::now, |known| known.heard);
                self.followers.insert(member, Follower { is_grouped, end, lag, heard });
                self.group.iter_mut().for_each(|(_, quorum)| quorum.note_copied(member, end));
            }
        }
    }

    pub fn reach(&self) -> Position {
        match &self.group {
            Some((_, quorum)) => quorum.reach(),
            None if self.least == 1 || self.membership.is_alone => Position(u64::MAX),
            None => {
                let ends = || self.followers.values().map(|follower| follower.end);
                ends()
                    .filter(|&end| ends().filter(|&other| other >= end).count() + 1 >= self.least)
                    .max()
                    .unwrap_or_default()
            }
        }
    }

    fn is_live(&self, member: &Replica) -> bool {
        self.followers.get(member).is_some_and(|follower| follower.heard.elapsed() < self.patience)
    }

    fn nearly_there(&self) -> impl Iterator<Item = (&Replica, &Follower)> {
        self.followers
            .iter()
            .filter(|(member, follower)| self.is_live(member) && follower.lag <= NEARLY_THERE)
    }

    /// Changes whom it waits for. Nothing after `floor` has ever been committed. Says whether a time of refusals has ended.
    pub fn review(&mut self, floor: Position) -> Result<()> {
        let cause = match self.group.take() {
            Some((elector, mut quorum)) => {
                let cause = self.review_group(&elector, &mut quorum, floor);
                self.group = Some((elector, quorum));
                cause
            }
            None => self.review_standbys()?,
        };
        let since = self.short.take().map_or_else(Instant::now, |(since, _)| since);
        self.short = cause.map(|cause| (since, cause));
        Ok(())
    }

    fn review_standbys(&mut self) -> Result<Option<String>> {
        self.followers.retain(|_, follower| follower.heard.elapsed() < FORGOTTEN_AFTER);
        let copies = 1 + self.nearly_there().count();
        if self.membership.is_alone && copies >= self.least.max(2) {
            self.membership.is_alone = false;
            self.membership.write(&self.layout)?;
        }
        // The old leader may take over again, and the same replicaOf then means what it says.
        if self.membership.promoted_from.is_some()
            && self.addresses().any(|address| self.former_leaders.contains(&address))
        {
            self.membership.promoted_from = None;
            self.membership.write(&self.layout)?;
        }
        let is_short =
            copies < self.least && !self.membership.is_alone && self.started.elapsed() >= self.patience;
        Ok(is_short
            .then(|| format!("brokerRole=SYNC_MASTER needs {} replicas, and has {copies}", self.least)))
    }

    fn review_group(&mut self, elector: &Elector, quorum: &mut Quorum, floor: Position) -> Option<String> {
        let mut board = elector.board();
        self.groups = board.groups.clone();
        let seen = self.groups.get(&self.name);
        if let Some(seen @ GroupView { group: Some((group, revision)), .. }) = seen
            && group.epoch == self.epoch
        {
            let before = quorum.in_sync().clone();
            quorum.learn(group, *revision);
            before.difference(quorum.in_sync()).for_each(|member| {
                log::warn!("{} is silent, and no longer among the replicas in sync", member.address)
            });
            quorum
                .in_sync()
                .difference(&before)
                .for_each(|member| log::info!("{} is in sync", member.address));
            self.is_handing_over =
                group.successor.is_some_and(|successor| quorum.in_sync().contains(&successor))
                    || (board.trouble.is_none() && self.is_in_the_way(quorum, seen));
        }
        let candidates =
            self.nearly_there().filter(|(_, follower)| follower.is_grouped && board.trouble.is_none());
        quorum.joining = candidates.map(|(member, _)| *member).collect();
        let proposal =
            quorum.propose(floor, |member| self.is_live(member)).map(|it| (it.revision, it.in_sync));
        if std::mem::replace(&mut board.proposal, proposal) != board.proposal {
            elector.nudge();
        }
        let awaited: ReplicaSet = quorum.awaited().copied().collect();
        let is_gone = |member: &Replica, follower: &mut Follower| {
            follower.heard.elapsed() >= FORGOTTEN_AFTER && !awaited.contains(member)
        };
        self.followers.extract_if(.., is_gone).for_each(|(member, _)| quorum.forget(&member));
        match awaited.iter().find(|member| !self.is_live(member)) {
            Some(silent) if board.trouble.is_some() => {
                Some(format!("the replica {} is silent, and going on without it takes etcd", silent.address))
            }
            Some(silent) => Some(format!(
                "the replica {} is silent, and minInSyncReplicas is {}",
                silent.address, self.least
            )),
            None if quorum.is_too_small() && self.started.elapsed() >= self.patience => Some(format!(
                "minInSyncReplicas needs {} replicas, and has {}",
                self.least,
                quorum.in_sync().len()
            )),
            None => None,
        }
    }

    /// It has lost followers that etcd still hears. One that never had them stays, or the group would elect without end.
    fn is_in_the_way(&self, quorum: &Quorum, seen: &GroupView) -> bool {
        let others = quorum.in_sync().iter().filter(|member| member.address != self.address);
        self.short.as_ref().is_some_and(|(since, _)| since.elapsed() >= LONGEST_STALL)
            && quorum.reach() > Position::default()
            && others.filter(|member| seen.presence(member).is_some()).count() >= self.least
    }

    /// Why requests are refused.
    pub fn refusal(&self) -> Option<&str> {
        self.short.as_ref().filter(|(since, _)| since.elapsed() >= GRACE).map(|(_, cause)| cause.as_str())
    }

    pub fn wants_routes(&self) -> bool {
        self.group.is_some()
    }

    pub fn publish_routes(&self, routes: impl FnOnce() -> Routes) {
        if let Some((elector, _)) = &self.group {
            let routes = Some(Arc::new(routes()));
            elector.board().routes = routes;
            elector.nudge();
        }
    }

    pub fn standing(&self) -> ReplicaStatus {
        // Of those that an address has had, the latest member counts.
        let mut members: Vec<_> = self.followers.iter().collect();
        members.sort_by_key(|(member, follower)| (member.address, std::cmp::Reverse(follower.heard)));
        members.dedup_by_key(|(member, _)| member.address);
        let followers = members.into_iter().map(|(member, follower)| FollowerStatus {
            address: member.address,
            is_connected: self.is_live(member),
            is_in_sync: match &self.group {
                Some((_, quorum)) => quorum.in_sync().contains(member),
                None => self.is_live(member) && follower.lag <= NEARLY_THERE,
            },
            lag_bytes: follower.lag,
        });
        let trouble = self.refusal().map(String::from);
        let etcd_trouble = self.group.as_ref().and_then(|(elector, _)| {
            let mut board = elector.board();
            (board.presence.leads, board.presence.lag_bytes, board.presence.has_store) =
                (Some(self.epoch), 0, true);
            board.presence.trouble.clone_from(&trouble);
            board.trouble.clone()
        });
        let leader = Some(self.address.to_string());
        ReplicaStatus {
            is_leader: true,
            epoch: self.epoch,
            leader,
            is_whole: true,
            is_in_sync: true,
            lag_bytes: 0,
            followers: followers.collect(),
            trouble,
            etcd_trouble,
        }
    }

    pub fn leave(&self) {
        self.group.iter().for_each(|(elector, _)| elector.leave());
    }
}
