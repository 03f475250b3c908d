//! A replica's talk with etcd: it shows that it is alive, stands for election, and writes what a leader asks.
//!
//! No promise rests on the lease, which only says when to hold an election. `Election` says who wins it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use duemq_core::replication::{ElectionNews, ToElector, WonElection};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::replication::{
    Ballot, Election, FORCE_TIMEOUT, GroupView, Presence, Proposal, Registry, RegistryError, Replica,
    ReplicaGroup, Routes,
};
use duemq_model::units::Monotonic;

use super::describe_error;

/// The pause after a round that has written nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// That pause during the first `BALLOT_TIMEOUT` of an election.
const ELECTION_POLL_INTERVAL: Duration = Duration::from_millis(15);
/// How long an election waits for the ballot of a replica that has its lease, and may have died.
const BALLOT_TIMEOUT: Duration = Duration::from_secs(1);
/// A replica whose main loop or sync takes longer than these lets its lease run out.
const MAX_TURN: Duration = Duration::from_secs(3);
const MAX_SYNC: Duration = Duration::from_secs(10);
/// A replica without a store gives one that has a store this long to found the group.
const FOUNDING_DELAY: Duration = Duration::from_secs(2);

/// What a follower brings to an election.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidacy {
    pub presence: Presence,
    /// The epoch of the log's last term.
    pub last_epoch: u32,
    /// Whether this replica may write the group's first record.
    pub may_found: bool,
    /// When an operator last ordered this replica to lead.
    pub forced_at: Option<Monotonic>,
}

/// What ingest tells its elector.
#[derive(Debug)]
pub enum ElectorInput {
    FromFollower(Candidacy),
    FromLeader(ToElector),
}

/// What the elector tells ingest.
#[derive(Debug)]
pub enum ElectorOutput {
    News(ElectionNews),
    Won(WonElection),
    /// Another replica leads now, or etcd no longer knows that this one does.
    /// Ingest has to end at once, and to start again as a follower.
    Deposed,
}

/// The steps of a round. Inputs are taken between them, so a decision uses the latest.
#[derive(Clone, Copy)]
enum RoundStep {
    ShowPresence,
    ReadCluster,
    Decide,
}

/// What a follower does about the group's record.
enum Move {
    Wait,
    /// Writes this record, in which it leads.
    Claim(ReplicaGroup),
    /// Writes this record, which lets another replica claim the group at once.
    HandOver(ReplicaGroup),
    /// Writes the record as it is. Its new revision makes every ballot void.
    Renew(ReplicaGroup),
}

/// How many different failures are logged during one outage of etcd.
const MAX_TROUBLES_LOGGED: usize = 8;

/// One replica's agent at etcd. Its steps block on etcd, so the shell gives it a thread.
pub struct Elector {
    registry: Registry,
    broker_name: String,
    /// Ingest's own, which show whether it is stuck.
    metrics: Metrics,
    /// The failures of the present outage that are in the log.
    logged_troubles: BTreeSet<String>,
    candidacy: Candidacy,
    proposal: Option<Proposal>,
    /// Routes that are not in etcd yet.
    routes: Option<Arc<Routes>>,
    /// The epoch in which this replica leads, once it has been elected.
    epoch: Option<u32>,
    /// When this replica first saw the group's record, or its absence.
    first_look: Option<Monotonic>,
    /// When this replica cast the first of the ballots that it has shown without a break.
    voting_since: Option<Monotonic>,
    /// Whether this replica has renewed the record since it started, and since etcd last failed. Until then,
    /// the ballots that it sees may have come back with a restore of etcd.
    has_renewed: bool,
    next_step: RoundStep,
    next_round: Monotonic,
    /// Whether there has been something new to write since the round began.
    is_nudged: bool,
    told: ElectionNews,
}

impl Elector {
    pub fn new(registry: Registry, broker_name: String, metrics: Metrics, candidacy: Candidacy) -> Elector {
        Elector {
            told: ElectionNews { groups: registry.groups().clone(), etcd_trouble: None },
            registry,
            broker_name,
            metrics,
            logged_troubles: BTreeSet::new(),
            candidacy,
            proposal: None,
            routes: None,
            epoch: None,
            first_look: None,
            voting_since: None,
            has_renewed: false,
            next_step: RoundStep::ShowPresence,
            next_round: Monotonic::default(),
            is_nudged: false,
        }
    }

    pub fn receive(&mut self, input: ElectorInput) {
        match input {
            // One that was sent before the follower heard of its election is out of date.
            ElectorInput::FromFollower(_) if self.epoch.is_some() => {}
            ElectorInput::FromFollower(candidacy) => {
                self.is_nudged |= candidacy.presence.ballot != self.candidacy.presence.ballot;
                self.candidacy = candidacy;
            }
            ElectorInput::FromLeader(ToElector::Propose(proposal)) => {
                self.proposal = proposal;
                self.is_nudged = true;
            }
            ElectorInput::FromLeader(ToElector::Routes(routes)) => {
                self.routes = Some(routes);
                self.is_nudged = true;
            }
            ElectorInput::FromLeader(ToElector::Leading { epoch, trouble }) => {
                assert_eq!(self.epoch, Some(epoch), "a leader's epoch is the one that its elector has won");
                let route_address = self.candidacy.presence.route_address.take();
                self.candidacy.presence =
                    Presence { leads: Some(epoch), trouble, route_address, ..Presence::of(self.replica()) };
            }
        }
    }

    /// When `step` is to be called next. It is in the past while a round is under way.
    pub fn deadline(&self) -> Monotonic {
        if self.is_nudged { Monotonic::default() } else { self.next_round }
    }

    /// Takes the next step of a round, which makes a few calls to etcd at most.
    pub fn step(&mut self, now: Monotonic, out: &mut dyn FnMut(ElectorOutput)) {
        match self.try_step(now, out) {
            Ok(Some(next_step)) => self.next_step = next_step,
            Ok(None) => self.end_round(None, out),
            Err(error) => {
                self.next_round = now + POLL_INTERVAL;
                self.has_renewed = false;
                self.end_round(Some(describe_error(&error)), out);
            }
        }
    }

    /// Gives up the lease, so that nobody waits for it to run out.
    pub fn leave(mut self) {
        if let Err(error) = self.registry.withdraw() {
            log::debug!("the lease is left to run out: {}", describe_error(&error));
        }
    }

    /// Returns the round's next step, if it has one.
    fn try_step(
        &mut self,
        now: Monotonic,
        out: &mut dyn FnMut(ElectorOutput),
    ) -> Result<Option<RoundStep>, RegistryError> {
        match self.next_step {
            RoundStep::ShowPresence => {
                self.is_nudged = false;
                self.next_round = now;
                if !self.is_ingest_stuck(now) {
                    self.registry.show(now, &self.broker_name, &self.candidacy.presence)?;
                }
                Ok(Some(RoundStep::ReadCluster))
            }
            RoundStep::ReadCluster => {
                self.registry.refresh()?;
                Ok(Some(RoundStep::Decide))
            }
            RoundStep::Decide => {
                let view = self.registry.view(&self.broker_name);
                let has_written = match self.epoch {
                    Some(epoch) => self.lead(&view, epoch, out)?,
                    None if self.is_ingest_stuck(now) => false,
                    None => self.stand(now, &view, out)?,
                };
                if !has_written {
                    let is_electing = self.voting_since.is_some_and(|since| now - since < BALLOT_TIMEOUT);
                    self.next_round = now + if is_electing { ELECTION_POLL_INTERVAL } else { POLL_INTERVAL };
                }
                Ok(None)
            }
        }
    }

    fn end_round(&mut self, etcd_trouble: Option<String>, out: &mut dyn FnMut(ElectorOutput)) {
        self.next_step = RoundStep::ShowPresence;
        if let Some(cause) = &etcd_trouble {
            // The first failure is often a mere timeout, and a later one names the cause.
            let is_new = self.logged_troubles.len() < MAX_TROUBLES_LOGGED
                && self.logged_troubles.insert(cause.clone());
            if is_new {
                log::warn!(
                    "{cause}; until that ends, the group can neither elect a leader nor go on without a follower"
                );
            }
        } else if !self.logged_troubles.is_empty() {
            self.logged_troubles.clear();
            log::info!("etcd answers again");
        }
        let groups = self.registry.groups();
        if !Arc::ptr_eq(groups, &self.told.groups) || etcd_trouble != self.told.etcd_trouble {
            self.told = ElectionNews { groups: groups.clone(), etcd_trouble };
            out(ElectorOutput::News(self.told.clone()));
        }
    }

    fn is_ingest_stuck(&self, now: Monotonic) -> bool {
        let is_older = |counter, limit| match self.metrics.get(counter) {
            0 => false,
            since => now - Monotonic(since as i64) > limit,
        };
        is_older(Counter::LastBeat, MAX_TURN) || is_older(Counter::SyncingSince, MAX_SYNC)
    }

    fn replica(&self) -> Replica {
        self.candidacy.presence.member
    }

    /// A follower's part. Says whether it has tried to write.
    fn stand(
        &mut self,
        now: Monotonic,
        view: &GroupView,
        out: &mut dyn FnMut(ElectorOutput),
    ) -> Result<bool, RegistryError> {
        let revision = view.revision();
        match self.choose_move(now, view) {
            Move::Wait => return Ok(false),
            Move::HandOver(record) => {
                log::info!("handing the group over to {}", record.leader.address);
                self.registry.swap(&self.broker_name, revision, &record)?;
            }
            Move::Renew(record) => {
                self.has_renewed |= self.registry.swap(&self.broker_name, revision, &record)?.is_some();
            }
            Move::Claim(record) => {
                assert!(record.epoch > self.candidacy.last_epoch, "each term of a group has a new epoch");
                if let Some(revision) = self.registry.swap(&self.broker_name, revision, &record)? {
                    self.epoch = Some(record.epoch);
                    self.voting_since = None;
                    self.candidacy.presence.ballot = None;
                    let old_leader = view.record().map(|old| old.leader);
                    let replaced = old_leader.filter(|leader| view.presence(leader).is_none());
                    out(ElectorOutput::Won(WonElection { record, revision, replaced }));
                }
            }
        }
        Ok(true)
    }

    fn choose_move(&mut self, now: Monotonic, view: &GroupView) -> Move {
        let is_first_look = self.first_look.is_none();
        let since_first_look = now - *self.first_look.get_or_insert(now);
        let Candidacy { presence, last_epoch, forced_at, .. } = &self.candidacy;
        self.voting_since = presence.ballot.as_ref().map(|_| self.voting_since.unwrap_or(now));
        let own = presence.member;

        if forced_at.is_some_and(|ordered| now - ordered < FORCE_TIMEOUT) {
            let known_epoch = latest_epoch(view).max(*last_epoch);
            return Move::Claim(ReplicaGroup::imposed(own, known_epoch));
        }
        if view.record().is_none() && self.may_found(view, since_first_look) {
            return Move::Claim(ReplicaGroup::imposed(own, *last_epoch));
        }
        // A founder that ended before it had made its store has left a record that no election can go by.
        let is_own_founding =
            |record: &&ReplicaGroup| **record == ReplicaGroup::imposed(own, record.epoch.saturating_sub(1));
        if let Some(record) = view.record().filter(is_own_founding)
            && !presence.has_store
            && self.may_found(view, since_first_look)
        {
            return Move::Claim(ReplicaGroup::imposed(own, record.epoch));
        }
        if is_first_look && let Some(handed) = hand_to_old_release(view, own, *last_epoch) {
            return Move::HandOver(handed);
        }
        match presence.ballot.as_ref().filter(|ballot| ballot.revision == view.revision()) {
            Some(ballot) => self.count_ballots(now, view, ballot),
            None => Move::Wait,
        }
    }

    /// For a replica that has cast `ballot` for the record in `view`.
    fn count_ballots(&self, now: Monotonic, view: &GroupView, ballot: &Ballot) -> Move {
        let own = self.replica();
        let renewal = view.record().cloned().map(Move::Renew);
        if !view.needs_election(own.address, ballot.max_epoch) {
            return renewal.unwrap_or(Move::Wait);
        }
        let election = Election::new(view, &self.candidacy.presence);
        let has_waited = self.voting_since.is_some_and(|since| now - since >= BALLOT_TIMEOUT);
        if !(election.is_complete() || has_waited) || election.winner() != Some(own) {
            return Move::Wait;
        }
        renewal
            .filter(|_| !self.has_renewed)
            .unwrap_or_else(|| election.claim(own).map_or(Move::Wait, Move::Claim))
    }

    /// For a group that has never had a leader at work. This replica has watched it for `waited`.
    fn may_found(&self, view: &GroupView, waited: Duration) -> bool {
        if self.candidacy.presence.has_store {
            return self.candidacy.may_found;
        }
        let nobody_has_a_store = !view.present.values().any(|other| other.has_store);
        self.candidacy.may_found && waited >= FOUNDING_DELAY && nobody_has_a_store
    }

    /// A leader's part. Says whether it has tried to write.
    fn lead(
        &mut self,
        view: &GroupView,
        epoch: u32,
        out: &mut dyn FnMut(ElectorOutput),
    ) -> Result<bool, RegistryError> {
        let Some((record, revision)) = view.group.as_ref().filter(|_| !self.is_etcd_behind(view, epoch))
        else {
            log::warn!("etcd has lost the group's latest record, so this broker steps down for an election");
            out(ElectorOutput::Deposed);
            return Ok(false);
        };
        if record.epoch != epoch || record.leader != self.replica() {
            log::warn!(
                "{} leads in epoch {}, so this broker steps down",
                record.leader.address,
                record.epoch
            );
            out(ElectorOutput::Deposed);
            return Ok(false);
        }
        if let Some(proposal) = self.proposal.as_ref().filter(|proposal| proposal.revision == *revision) {
            assert!(proposal.in_sync.contains(&record.leader), "a leader is in sync with itself");
            let changed =
                ReplicaGroup { in_sync: proposal.in_sync.clone(), is_shrinking: false, ..record.clone() };
            self.registry.swap(&self.broker_name, *revision, &changed)?;
            return Ok(true);
        }
        let Some(routes) = &self.routes else { return Ok(false) };
        if self.registry.publish_routes(&self.broker_name, *revision, routes)? {
            self.routes = None;
        }
        Ok(true)
    }

    /// Whether the record is from before this leader's `epoch`, or before one that a member knows of.
    fn is_etcd_behind(&self, view: &GroupView, epoch: u32) -> bool {
        let Some(record) = view.record() else { return true };
        let knows_better = |presence: &Presence| {
            presence.ballot.as_ref().is_some_and(|ballot| {
                let is_member =
                    record.in_sync.contains(&presence.member) || ballot.peers.contains(&self.replica());
                is_member && ballot.max_epoch > record.epoch
            })
        };
        record.epoch < epoch || view.present.values().any(knows_better)
    }
}

/// The latest epoch that the record or any ballot knows of.
fn latest_epoch(view: &GroupView) -> u32 {
    let ballots = view.present.values().filter_map(|presence| presence.ballot.as_ref());
    let epochs = ballots.map(|ballot| ballot.max_epoch).chain(view.record().map(|record| record.epoch));
    epochs.max().unwrap_or_default()
}

/// A replica of release 0.1.0 stands only when the record names it, or the leader's lease has run out. So a
/// leader that has just ended names its successor, if that is such a replica: the operator's choice, or any
/// that lacks nothing.
fn hand_to_old_release(view: &GroupView, own: Replica, last_epoch: u32) -> Option<ReplicaGroup> {
    let record = view.record().filter(|record| record.leader == own && record.epoch >= last_epoch)?;
    let candidates = record.successor.iter().chain(&record.in_sync).filter(|&&replica| replica != own);
    let successor =
        candidates.filter_map(|replica| view.presence(replica)).find(|shown| shown.lag_bytes == 0)?;
    record.handed_to(successor.member).filter(|_| !successor.votes)
}
