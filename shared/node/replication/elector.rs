//! A replica's talk with etcd: it shows that it is alive, stands for election, and writes what a leader asks.
//!
//! No promise rests on the lease, which only says when to hold an election.

use std::sync::Arc;
use std::time::Duration;

use duemq_core::replication::{ElectionNews, ToElector, WonElection};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::replication::{
    FORCE_TIMEOUT, GroupView, Presence, Proposal, Registry, RegistryError, Replica, ReplicaGroup, Routes,
};
use duemq_model::units::Monotonic;

use super::describe_error;

/// The pause after a round that has written nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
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
    /// Another replica leads now. Ingest has to end at once, and to start again as a follower.
    Deposed,
}

/// Why a round has failed.
#[derive(Debug, thiserror::Error)]
enum ElectorError {
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error("etcd has no record of the group; run `duemq promote --force` on the broker that led last")]
    NoRecord,
    #[error(
        "etcd's record of the group is older than this store; \
         run `duemq promote --force` on the broker that led last"
    )]
    OldRecord,
    #[error("etcd has no record of the group; restart this broker, and run `duemq promote --force`")]
    NoRecordWhileLeading,
    #[error(
        "etcd's record of the group is older than this store; \
         restart this broker, and run `duemq promote --force`"
    )]
    OldRecordWhileLeading,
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
}

/// One replica's agent at etcd. Its steps block on etcd, so the shell gives it a thread.
pub struct Elector {
    registry: Registry,
    broker_name: String,
    /// Ingest's own, which show whether it is stuck.
    metrics: Metrics,
    candidacy: Candidacy,
    proposal: Option<Proposal>,
    /// Routes that are not in etcd yet.
    routes: Option<Arc<Routes>>,
    /// The epoch in which this replica leads, once it has been elected.
    epoch: Option<u32>,
    /// When this replica first saw the group's record, or its absence.
    first_look: Option<Monotonic>,
    next_step: RoundStep,
    next_round: Monotonic,
    /// Whether a leader has asked for a write since the round began.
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
            candidacy,
            proposal: None,
            routes: None,
            epoch: None,
            first_look: None,
            next_step: RoundStep::ShowPresence,
            next_round: Monotonic::default(),
            is_nudged: false,
        }
    }

    pub fn receive(&mut self, input: ElectorInput) {
        match input {
            // One that was sent before the follower heard of its election is out of date.
            ElectorInput::FromFollower(_) if self.epoch.is_some() => {}
            ElectorInput::FromFollower(candidacy) => self.candidacy = candidacy,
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
                let member = self.candidacy.presence.member;
                self.candidacy.presence =
                    Presence { member, has_store: true, leads: Some(epoch), lag_bytes: 0, trouble };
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
    ) -> Result<Option<RoundStep>, ElectorError> {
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
                    self.next_round = now + POLL_INTERVAL;
                }
                Ok(None)
            }
        }
    }

    fn end_round(&mut self, etcd_trouble: Option<String>, out: &mut dyn FnMut(ElectorOutput)) {
        self.next_step = RoundStep::ShowPresence;
        match (&self.told.etcd_trouble, &etcd_trouble) {
            (None, Some(cause)) => log::warn!(
                "{cause}; until that ends, the group can neither elect a leader nor go on without a follower"
            ),
            (Some(_), None) => log::info!("etcd answers again"),
            _ => {}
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
    ) -> Result<bool, ElectorError> {
        let revision = view.group.as_ref().map_or(0, |(_, revision)| *revision);
        match self.choose_move(now, view)? {
            Move::Wait => return Ok(false),
            Move::HandOver(record) => {
                log::info!("handing the group over to {}", record.leader.address);
                self.registry.swap(&self.broker_name, revision, &record)?;
            }
            Move::Claim(record) => {
                assert!(record.epoch > self.candidacy.last_epoch, "each term of a group has a new epoch");
                if let Some(revision) = self.registry.swap(&self.broker_name, revision, &record)? {
                    self.epoch = Some(record.epoch);
                    let replaced = view.group.as_ref().map(|(old, _)| old.leader);
                    out(ElectorOutput::Won(WonElection { record, revision, replaced }));
                }
            }
        }
        Ok(true)
    }

    fn choose_move(&mut self, now: Monotonic, view: &GroupView) -> Result<Move, ElectorError> {
        let is_first_look = self.first_look.is_none();
        let waited = now - *self.first_look.get_or_insert(now);
        let Candidacy { last_epoch, forced_at, .. } = self.candidacy;
        let own = self.replica();
        let record = view.group.as_ref().map(|(record, _)| record);

        if forced_at.is_some_and(|ordered| now - ordered < FORCE_TIMEOUT) {
            let recorded_epoch = record.map_or(0, |record| record.epoch);
            return Ok(Move::Claim(ReplicaGroup::imposed(own, recorded_epoch.max(last_epoch))));
        }
        let Some(record) = record else { return self.found_group(view, waited) };
        if record.epoch < last_epoch {
            return Err(ElectorError::OldRecord);
        }
        if record.leader != own && view.live_leader().is_some() {
            return Ok(Move::Wait);
        }
        // An ingest that has just ended as the leader may end again, so another replica goes first.
        if record.leader == own
            && is_first_look
            && let Some(handed) = hand_to_another(record, view)
        {
            return Ok(Move::HandOver(handed));
        }
        Ok(record.claimed_by(own).map_or(Move::Wait, Move::Claim))
    }

    /// For a group that has no record. This replica has seen none for `waited`.
    fn found_group(&self, view: &GroupView, waited: Duration) -> Result<Move, ElectorError> {
        let Candidacy { presence, last_epoch, may_found, .. } = &self.candidacy;
        if presence.has_store && !may_found {
            return Err(ElectorError::NoRecord);
        }
        let nobody_has_a_store = !view.present.values().any(|other| other.has_store);
        if presence.has_store || (waited >= FOUNDING_DELAY && nobody_has_a_store) {
            return Ok(Move::Claim(ReplicaGroup::imposed(presence.member, *last_epoch)));
        }
        Ok(Move::Wait)
    }

    /// A leader's part. Says whether it has tried to write.
    fn lead(
        &mut self,
        view: &GroupView,
        epoch: u32,
        out: &mut dyn FnMut(ElectorOutput),
    ) -> Result<bool, ElectorError> {
        let (record, revision) = view.group.as_ref().ok_or(ElectorError::NoRecordWhileLeading)?;
        if record.epoch < epoch {
            return Err(ElectorError::OldRecordWhileLeading);
        }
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
            let changed = ReplicaGroup { in_sync: proposal.in_sync.clone(), ..record.clone() };
            self.registry.swap(&self.broker_name, *revision, &changed)?;
            return Ok(true);
        }
        let Some(routes) = &self.routes else { return Ok(false) };
        if self.registry.publish_routes(&self.broker_name, *revision, routes)? {
            self.routes = None;
        }
        Ok(true)
    }
}

/// The record with another leader that is alive and lacks nothing, the operator's choice first.
fn hand_to_another(record: &ReplicaGroup, view: &GroupView) -> Option<ReplicaGroup> {
    let lacks_nothing = |replica: &Replica| view.presence(replica).is_some_and(|shown| shown.lag_bytes == 0);
    let candidates = record.successor.iter().chain(&record.in_sync);
    candidates
        .filter(|&replica| *replica != record.leader && lacks_nothing(replica))
        .find_map(|&replica| record.handed_to(replica))
}
