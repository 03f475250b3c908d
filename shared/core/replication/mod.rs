//! A leader's view of its followers: whom it waits for, and how far they let its log be committed.
//!
//! `docs/replication-protocol.md` describes the protocol.
//! The other side, and the talk with etcd, are in `duemq_node`.

mod group;
mod messages;
mod roster;
mod shipping;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use duemq_model::link::{FromShipper, Shipment};
use duemq_model::replication::{
    EpochHistory, FollowerStatus, GroupView, Membership, Replica, ReplicaSet, ReplicaStatus, Routes,
};
use duemq_model::units::{Monotonic, Position};

use group::GroupLeader;
pub use messages::{ElectionNews, ReplicationInput, ReplicationOutput, ToElector, WonElection};
use roster::{FORGOTTEN_AFTER, Roster};
use shipping::ShipperFeed;

/// How long commits may be stalled before requests are refused. It gives etcd the time to take a silent
/// follower out of the in-sync set.
const STALL_BEFORE_REFUSALS: Duration = Duration::from_millis(400);

/// What `broker.conf` says about a leader's followers.
#[derive(Clone, Debug, PartialEq)]
pub struct FollowerSettings {
    /// `brokerName`, under which etcd knows the group.
    pub broker_name: String,
    /// How many copies a commit needs, the leader's own included.
    pub min_in_sync: usize,
    /// Whether one copy is enough in a group that has had no second member, or was shrunk on purpose.
    pub may_start_alone: bool,
    /// How long a follower may go without progress before it counts as silent.
    pub silence_timeout: Duration,
}

/// All that a leader knows about its followers when its term begins.
pub struct FollowersSetup {
    /// As the node has saved it for this term.
    pub membership: Membership,
    /// `None` for a leader without etcd.
    pub election: Option<WonElection>,
    pub settings: FollowerSettings,
    /// The leader's own address.
    pub address: SocketAddr,
    /// The log's terms, of which the last is this leader's.
    pub history: EpochHistory,
}

/// A time during which nothing can be committed for lack of followers.
struct Stall {
    since: Monotonic,
    cause: String,
}

/// The leader's side of replication.
pub struct Followers {
    settings: FollowerSettings,
    address: SocketAddr,
    epoch: u32,
    former_leaders: Vec<SocketAddr>,
    membership: Membership,
    started: Monotonic,
    shipper: ShipperFeed,
    roster: Roster,
    /// `None` without etcd, where the followers are standbys.
    group: Option<GroupLeader>,
    /// The cluster, as etcd last showed it.
    news: ElectionNews,
    stall: Option<Stall>,
    published: Option<ReplicaStatus>,
}

impl Followers {
    /// The term has to be in the log already.
    pub fn new(setup: FollowersSetup, now: Monotonic) -> Followers {
        let FollowersSetup { membership, election, settings, address, history } = setup;
        let mut roster = Roster::new(settings.silence_timeout);
        let group = election.map(|election| {
            assert_eq!(election.record.epoch, history.epoch(), "the term is the one that was won");
            GroupLeader::new(&election, &settings, &membership, &mut roster, now)
        });
        Followers {
            settings,
            address,
            epoch: history.epoch(),
            former_leaders: history.addresses,
            membership,
            started: now,
            shipper: ShipperFeed::default(),
            roster,
            group,
            news: ElectionNews::default(),
            stall: None,
            published: None,
        }
    }

    /// Whether `input` may change whom commits wait for, or what the leader has to remember.
    pub fn calls_for_review(&self, input: &ReplicationInput) -> bool {
        match input {
            ReplicationInput::Election(_) => true,
            ReplicationInput::FromShipper(FromShipper::Copied { member, .. }) => !self.roster.knows(member),
            _ => false,
        }
    }

    /// Takes note of an input. `reach` shows a follower's progress at once; news from etcd takes a `review`.
    pub fn receive(&mut self, now: Monotonic, input: ReplicationInput) {
        match input {
            ReplicationInput::ShipperConnected => self.shipper = ShipperFeed::connected(),
            ReplicationInput::ShipperGone => self.shipper.disconnect(),
            ReplicationInput::FromShipper(FromShipper::Receipt) => self.shipper.note_receipt(),
            ReplicationInput::FromShipper(FromShipper::Copied { member, is_grouped, end, lag }) => {
                let report = roster::Report { is_grouped, end, lag };
                self.roster.note_report(now, member, report, self.shipper.written());
                if let Some(group) = &mut self.group {
                    group.note_copied(member, end);
                }
            }
            // Mending is no matter of replication, and the core has seen to it.
            ReplicationInput::FromShipper(FromShipper::Damaged(_)) => {}
            ReplicationInput::Election(news) => self.news = news,
        }
    }

    /// Tells the shipper of new batches. A shipment that only commits more waits for the next write, unless
    /// it `is_due`.
    pub fn ship(&mut self, shipment: Shipment, is_due: bool, out: &mut dyn FnMut(ReplicationOutput)) {
        if self.shipper.admit(shipment, is_due) {
            out(ReplicationOutput::Ship(shipment));
        }
    }

    /// Decides anew whom commits wait for. Nothing after `floor` has ever been committed.
    pub fn review(&mut self, now: Monotonic, floor: Position, out: &mut dyn FnMut(ReplicationOutput)) {
        // Followers get one timeout to connect before their absence counts.
        let has_waited = now - self.started >= self.settings.silence_timeout;
        let mut membership = self.membership.clone();
        let mut request = None;
        let cause = match &mut self.group {
            Some(group) => {
                let stalled_for = self.stall.as_ref().map(|stall| now - stall.since);
                group.learn(&self.news, stalled_for);
                request = group.propose(now, floor, &self.news, &mut self.roster);
                group.remember(floor, &mut membership);
                group.cause_of_stall(now, has_waited, &self.news, &self.roster)
            }
            None => self.review_standbys(now, &mut membership).filter(|_| has_waited),
        };
        // The next election relies on the membership, so it is on the disk before etcd
        // or a commit goes by it.
        if membership != self.membership {
            self.membership = membership.clone();
            out(ReplicationOutput::SaveMembership(membership));
        }
        if let Some(request) = request {
            out(ReplicationOutput::ToElector(request));
        }
        let since = self.stall.as_ref().map_or(now, |stall| stall.since);
        self.stall = cause.map(|cause| Stall { since, cause });
    }

    /// Returns why nothing can be committed, if that is so.
    fn review_standbys(&mut self, now: Monotonic, membership: &mut Membership) -> Option<String> {
        self.roster.forget_departed(now, |_| false);
        membership.peers = self.standbys(now);
        let needed = self.settings.min_in_sync;
        let copies = 1 + self.roster.nearly_caught_up(now).count();
        if copies >= needed.max(2) {
            membership.is_alone = false;
        }
        // The old leader may take over again, and the same replicaOf then means what it says.
        if self.addresses().any(|address| self.former_leaders.contains(&address)) {
            membership.promoted_from = None;
        }
        let is_short = copies < needed && !membership.is_alone;
        is_short.then(|| format!("brokerRole=SYNC_MASTER needs {needed} replicas, and has {copies}"))
    }

    /// The standbys of this term, and those of earlier ones that may still come back.
    fn standbys(&self, now: Monotonic) -> ReplicaSet {
        let may_come_back = |standby: &&Replica| {
            now - self.started < FORGOTTEN_AFTER && self.addresses().all(|address| address != standby.address)
        };
        let remembered = self.membership.peers.iter().filter(may_come_back).copied();
        self.roster.lag_by_address().map(|(standby, _)| standby).chain(remembered).collect()
    }

    /// The ids of the standbys that no commit can do without.
    /// If there are more than a commit needs, any may lack it.
    pub fn awaited_standbys(&self) -> [Option<u32>; 2] {
        let Membership { peers, is_alone, .. } = &self.membership;
        let are_all_needed = self.group.is_none() && !is_alone && peers.len() < self.settings.min_in_sync;
        let mut ids = peers.iter().filter(|_| are_all_needed).map(|standby| standby.id);
        [ids.next(), ids.next()]
    }

    /// Tells the tools and etcd how the group stands, if that has changed.
    pub fn publish_status(&mut self, now: Monotonic, out: &mut dyn FnMut(ReplicationOutput)) {
        let status = self.status(now);
        if self.published.as_ref() == Some(&status) {
            return;
        }
        let old_trouble = self.published.as_ref().and_then(|status| status.trouble.as_ref());
        match (old_trouble, &status.trouble) {
            (None, Some(cause)) => {
                log::error!("{cause}; until that ends, requests are refused and nothing is released");
            }
            (Some(_), None) => log::info!("enough replicas are in sync again"),
            _ => {}
        }
        let is_news_for_etcd = self.published.is_none() || old_trouble != status.trouble.as_ref();
        if self.group.is_some() && is_news_for_etcd {
            let presence = ToElector::Leading { epoch: self.epoch, trouble: status.trouble.clone() };
            out(ReplicationOutput::ToElector(presence));
        }
        self.published = Some(status.clone());
        out(ReplicationOutput::Status(status));
    }

    fn status(&self, now: Monotonic) -> ReplicaStatus {
        let describe = |(replica, lag_bytes): (Replica, u64)| FollowerStatus {
            address: replica.address,
            is_connected: self.roster.is_live(now, &replica),
            is_in_sync: match &self.group {
                Some(group) => group.is_in_sync(&replica),
                None => self.roster.nearly_caught_up(now).any(|(other, _)| other == replica),
            },
            lag_bytes,
        };
        ReplicaStatus {
            is_leader: true,
            epoch: self.epoch,
            leader: Some(self.address.to_string()),
            is_whole: true,
            is_in_sync: true,
            lag_bytes: 0,
            followers: self.roster.lag_by_address().map(describe).collect(),
            trouble: self.refusal(now).map(String::from),
            etcd_trouble: self.news.etcd_trouble.clone(),
            has_every_commit: true,
        }
    }

    /// Has the group's routes written to etcd. Without etcd it does nothing: see `wants_routes`.
    pub fn publish_routes(&self, routes: Routes, out: &mut dyn FnMut(ReplicationOutput)) {
        if self.wants_routes() {
            out(ReplicationOutput::ToElector(ToElector::Routes(Arc::new(routes))));
        }
    }

    /// How far the followers let the log be committed.
    pub fn reach(&self) -> Position {
        match &self.group {
            Some(group) => group.reach(),
            None if self.settings.min_in_sync == 1 || self.membership.is_alone => Position(u64::MAX),
            None => self.roster.copied_by(self.settings.min_in_sync - 1),
        }
    }

    /// Whether commits depend on followers, now or later.
    pub fn are_awaited(&self) -> bool {
        self.group.is_some() || self.settings.min_in_sync > 1
    }

    /// Why requests are refused, if they are.
    pub fn refusal(&self, now: Monotonic) -> Option<&str> {
        let stall = self.stall.as_ref().filter(|stall| now - stall.since >= STALL_BEFORE_REFUSALS)?;
        Some(&stall.cause)
    }

    /// The addresses of the followers that have been heard of.
    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.roster.addresses()
    }

    /// How far every follower has the log. A replica from before this term is waited for as long as a silent one.
    pub fn copied_by_all(&self, now: Monotonic) -> Position {
        let peers = self.membership.peers.iter().map(|peer| peer.address);
        let mut expected =
            peers.chain(self.former_leaders.iter().copied()).filter(|&address| address != self.address);
        let is_one_missing = expected.any(|address| self.addresses().all(|known| known != address));
        if is_one_missing && now - self.started < FORGOTTEN_AFTER {
            return Position::default();
        }
        self.roster.ends_by_address().min().unwrap_or(Position(u64::MAX))
    }

    /// The cluster's groups by `brokerName`, as etcd last showed them.
    pub fn groups(&self) -> &Arc<BTreeMap<String, GroupView>> {
        &self.news.groups
    }

    /// Whether the group's routes are kept in etcd.
    pub fn wants_routes(&self) -> bool {
        self.group.is_some()
    }

    /// Whether this leader is to stop: an operator wants another to lead, or only the others can go on.
    pub fn is_handing_over(&self) -> bool {
        self.group.as_ref().is_some_and(GroupLeader::is_handing_over)
    }
}
