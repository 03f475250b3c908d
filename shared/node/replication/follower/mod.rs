//! Ingest as a follower. Its copy is indexed and compacted as it comes, so taking over needs no rebuild.

mod compaction;
mod dialing;
mod indexing;
mod voting;

use std::time::Duration;

use duemq_core::replication::{ElectionNews, WonElection};
use duemq_core::{MaintenanceSchedule, MendRequests};
use duemq_model::link::{Assignment, HighWatermark, IndexProgress};
use duemq_model::maintenance::{Maintained, Maintenance};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::replication::{
    Election, GroupView, Membership, Presence, ReplicaGroup, ReplicaSet, ReplicaStatus,
};
use duemq_model::retention::Reclaim;
use duemq_model::units::{Monotonic, Position};
use duemq_store::Store;
use indicatif::HumanBytes;

use super::{Candidacy, FetchProgress, ReplicaSetup};
use crate::MaintenanceTask;
pub use compaction::FollowerCompaction;
pub use dialing::AttemptId;
use dialing::Dialing;
use indexing::DispatcherFeed;
use voting::Voting;

/// How often a follower that is catching up logs what it lacks.
const CATCH_UP_REPORT_INTERVAL: Duration = Duration::from_secs(5);
/// A compaction that has left something to do is repeated after this long, when the
/// log's readers have caught up.
const PAUSE_BETWEEN_COMPACTIONS: Duration = Duration::from_secs(10);

/// An event for `Follower::receive`.
#[derive(Debug)]
pub enum FollowerInput {
    /// What the fetcher has observed, on the connection of this attempt.
    Fetched {
        attempt: AttemptId,
        progress: FetchProgress,
    },
    /// An attempt to connect has failed, or its connection has ended.
    Disconnected {
        attempt: AttemptId,
        cause: String,
    },
    Election(ElectionNews),
    Won(WonElection),
    /// An operator has run `duemq promote`. Only for a follower that `may_be_promoted`.
    PromotionOrdered {
        is_forced: bool,
    },
    DispatcherConnected,
    DispatcherGone,
    Indexed(IndexProgress),
    /// What `FollowerCompaction::run` has returned.
    CompactionEnded {
        is_complete: bool,
    },
    Maintained(Maintained),
}

/// What `Follower::step` wants done.
pub enum FollowerOutput {
    /// Connects to the shipper of `leader`, a host and its `listenPort`, and runs the fetcher there.
    Connect {
        attempt: AttemptId,
        leader: String,
    },
    /// Ends the connection or the attempt that is under way, if any.
    Disconnect,
    /// The leader that clients' requests are to be passed on to, if one is alive.
    ForwardTo(Option<String>),
    ToElector(Candidacy),
    /// Closes the link to the dispatcher, or ends its standing by. It comes back, and starts from what the
    /// store holds now.
    RestartDispatcher,
    ToDispatcher(Assignment),
    Compact(FollowerCompaction),
    /// Runs the task off the main thread. `FollowerInput::Maintained` has to follow.
    Maintain(MaintenanceTask),
    /// What the tools are shown. It comes only when it has changed.
    Status(ReplicaStatus),
    /// Ends the connection, drops the follower, and calls `ReplicaFetcher::into_leadership`.
    Lead(Promotion),
}

/// Why a follower is to lead.
#[derive(Debug)]
pub enum Promotion {
    Elected(WonElection),
    /// By an operator, for a standby without etcd. With `is_forced`, the leader may still be at work.
    Ordered {
        is_forced: bool,
    },
}

/// The decisions of a follower's main loop. It touches no file.
pub struct Follower {
    setup: ReplicaSetup,
    metrics: Metrics,
    dirty_budget: u64,
    progress: FetchProgress,
    dialing: Dialing,
    dispatcher: DispatcherFeed,
    /// The value of `progress.resets` that the dispatcher was started for.
    resets: u64,

    news: ElectionNews,
    voting: Voting,
    /// Why the election that is under way is stuck.
    election_trouble: Option<String>,
    /// When an operator last ordered this member of a group to lead.
    forced_at: Option<Monotonic>,
    promotion: Option<Promotion>,

    /// The leader's retention point, as far as a compaction has been started for it.
    compacted_up_to: Position,
    /// The same for the leader's reclaims.
    reclaimed: Option<Reclaim>,
    is_compacting: bool,
    no_compaction_before: Monotonic,
    /// Counts the compactions and the mends, after which the dispatcher has to map the log again.
    file_changes: u64,
    maintenance: MaintenanceSchedule,
    mends: MendRequests,

    /// When the follower last was in sync or in trouble, or logged that it is catching up.
    reported: Monotonic,
    told_forwarder: Option<String>,
    told_elector: Option<Candidacy>,
    told_status: Option<ReplicaStatus>,
}

impl Follower {
    /// `progress` and `membership` are those of the fetcher, which has just been opened.
    pub fn new(
        now: Monotonic,
        setup: ReplicaSetup,
        progress: FetchProgress,
        membership: &Membership,
        metrics: Metrics,
        dirty_budget: u64,
    ) -> Follower {
        metrics.set(Counter::ClockHeldBackMillis, 0);
        Follower {
            maintenance: MaintenanceSchedule::new(setup.settings.scrub, now),
            setup,
            metrics,
            dirty_budget,
            progress,
            dialing: Dialing::new(),
            dispatcher: DispatcherFeed::default(),
            resets: progress.resets,
            news: ElectionNews::default(),
            voting: Voting::new(membership),
            election_trouble: None,
            forced_at: None,
            promotion: None,
            compacted_up_to: Position::default(),
            reclaimed: None,
            is_compacting: false,
            no_compaction_before: now,
            file_changes: 0,
            mends: MendRequests::default(),
            reported: now,
            told_forwarder: None,
            told_elector: None,
            told_status: None,
        }
    }

    /// Takes note of an input. The next `step` acts on it.
    pub fn receive(&mut self, now: Monotonic, input: FollowerInput) {
        match input {
            FollowerInput::Fetched { attempt, progress } => {
                self.progress = progress;
                if progress.is_copying {
                    self.dialing.note_copying(attempt);
                }
            }
            FollowerInput::Disconnected { attempt, cause } => self.dialing.note_failure(now, attempt, &cause),
            FollowerInput::Election(news) => {
                self.news = news;
                if let Some(view) = self.view() {
                    self.setup
                        .other_replicas
                        .note_present(view.present.keys().map(ToString::to_string).collect());
                }
            }
            FollowerInput::Won(election) => self.promotion = Some(Promotion::Elected(election)),
            FollowerInput::PromotionOrdered { .. } if self.setup.settings.is_grouped => {
                self.forced_at = Some(now)
            }
            FollowerInput::PromotionOrdered { is_forced } => {
                log::warn!("this broker is promoted: remove replicaOf from broker.conf");
                self.promotion = Some(Promotion::Ordered { is_forced });
            }
            FollowerInput::DispatcherConnected => self.dispatcher.connect(),
            FollowerInput::DispatcherGone => self.dispatcher.disconnect(),
            FollowerInput::Indexed(progress) => {
                self.dispatcher.note_progress(&progress);
                for position in progress.damage {
                    self.mends.ask(position);
                }
            }
            FollowerInput::CompactionEnded { is_complete } => {
                if !is_complete {
                    self.compacted_up_to = Position::default();
                    self.reclaimed = None;
                    self.no_compaction_before = now + PAUSE_BETWEEN_COMPACTIONS;
                }
                assert!(self.is_compacting, "only a compaction that was started ends");
                self.is_compacting = false;
                self.file_changes += 1;
            }
            FollowerInput::Maintained(maintained) => {
                self.maintenance.finish(&maintained);
                self.mends.finish(now, &maintained);
                self.file_changes += u64::from(maintained.has_mended);
            }
        }
    }

    /// Acts on the inputs so far. It is to be called after inputs, and at the `deadline`.
    pub fn step(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        if let Some(promotion) = self.promotion.take() {
            return out(FollowerOutput::Lead(promotion));
        }
        self.review_election(now);
        self.follow_leader(now, out);
        self.tell_elector(out);
        self.feed_dispatcher(now, out);
        self.start_compaction(now, out);
        self.start_maintenance(now, out);
        self.publish_status(now, out);
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        if self.voting.is_unsettled() { Some(Monotonic::default()) } else { self.dialing.deadline() }
    }

    /// The store, once there is a log for a dispatcher to read.
    pub fn store(&self) -> Option<Store> {
        let secret = self.progress.secret.filter(|_| !self.progress.lacks_snapshot)?;
        Some(Store { layout: self.setup.layout.clone(), secret, storage: self.setup.storage.clone() })
    }

    /// Whether an operator's order to lead is taken now.
    pub fn may_be_promoted(&self) -> bool {
        self.progress.is_whole()
    }

    /// For `ReplicaFetcher::align`. A `step` may change it.
    pub fn min_epoch(&self) -> u32 {
        self.voting.max_epoch()
    }

    /// For `ReplicaFetcher::remember_peers`. A `step` may change it.
    pub fn peers(&self) -> &ReplicaSet {
        self.voting.peers()
    }

    /// What the elector is to show and to stand with.
    pub fn candidacy(&self) -> Candidacy {
        Candidacy {
            presence: self.presence(),
            last_epoch: self.progress.epoch,
            may_found: self.progress.may_found,
            forced_at: self.forced_at,
        }
    }

    fn presence(&self) -> Presence {
        let is_damaged = self.metrics.get(Counter::UnmendedStretches) > 0;
        let unconnected = || self.dialing.trouble().map(|_| "it is not connected to a leader".into());
        Presence {
            has_store: self.progress.secret.is_some(),
            lag_bytes: self.progress.lag,
            trouble: self.election_trouble.clone().or_else(unconnected),
            ballot: self
                .view()
                .and_then(|view| self.voting.ballot(view, &self.progress, is_damaged, &self.setup.settings)),
            route_address: self.setup.settings.route_address.clone(),
            ..Presence::of(self.progress.replica)
        }
    }

    fn review_election(&mut self, now: Monotonic) {
        let Some(view) = self.news.groups.get(&self.setup.settings.followers.broker_name) else { return };
        self.voting.review(now, view, &self.progress);
        let mut trouble = None;
        if self.voting.is_stuck(now) {
            let own = self.presence();
            let obstacle = Election::new(view, &own).claim(own.member).err();
            trouble = obstacle.map(|obstacle| format!("the group has no leader: {obstacle}"));
        }
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != self.election_trouble) {
            log::warn!("{trouble}");
        }
        self.election_trouble = trouble;
    }

    fn view(&self) -> Option<&GroupView> {
        self.news.groups.get(&self.setup.settings.followers.broker_name)
    }

    fn record(&self) -> Option<&ReplicaGroup> {
        self.view()?.record()
    }

    /// The leader's host and `listenPort`, which may be this replica's own from before a restart.
    fn named_leader(&self) -> Option<String> {
        match self.voting.leader() {
            Some(address) => Some(address.to_string()),
            None => self.setup.settings.replica_of.clone(),
        }
    }

    fn follow_leader(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        let leader = self.named_leader().filter(|_| !self.voting.is_voting());
        self.dialing.follow(now, leader.as_deref(), out);

        if leader != self.told_forwarder {
            self.told_forwarder.clone_from(&leader);
            out(FollowerOutput::ForwardTo(leader));
        }
    }

    fn tell_elector(&mut self, out: &mut dyn FnMut(FollowerOutput)) {
        if !self.setup.settings.is_grouped {
            return;
        }
        let candidacy = self.candidacy();
        if self.told_elector.as_ref() != Some(&candidacy) {
            self.told_elector = Some(candidacy.clone());
            out(FollowerOutput::ToElector(candidacy));
        }
    }

    fn feed_dispatcher(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        if self.resets != self.progress.resets {
            self.resets = self.progress.resets;
            self.dispatcher = DispatcherFeed::default();
            self.compacted_up_to = Position::default();
            out(FollowerOutput::RestartDispatcher);
        }
        let generation = self.progress.alignments + self.file_changes;
        if let Some(committed) = self.progress.committed()
            && let Some(assignment) =
                self.dispatcher.assign(HighWatermark { committed, generation }, &self.mends, now)
        {
            out(FollowerOutput::ToDispatcher(assignment));
        }
        self.metrics.set(Counter::Committed, self.progress.committed().unwrap_or(self.progress.end).0);
        self.metrics.set(Counter::Indexed, self.dispatcher.indexed().0);
    }

    fn start_compaction(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        let leader = self.progress.leader;
        let has_caught_up = self.progress.committed() == Some(leader.floor);
        let must_wait = !has_caught_up || self.is_compacting || now < self.no_compaction_before;
        let up_to = Some(leader.compacted_up_to).filter(|&up_to| up_to > self.compacted_up_to);
        let reclaim = leader.reclaimed.filter(|_| leader.reclaimed != self.reclaimed);
        if (up_to.is_none() && reclaim.is_none()) || must_wait {
            return;
        }
        let Some(store) = self.store() else { return };
        self.compacted_up_to = leader.compacted_up_to;
        self.reclaimed = leader.reclaimed;
        self.is_compacting = true;
        out(FollowerOutput::Compact(FollowerCompaction {
            store,
            mender: self.setup.mender.clone(),
            committed: leader.floor,
            up_to,
            reclaim,
            dirty_budget: self.dirty_budget / 8,
        }));
    }

    fn start_maintenance(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        let Some(committed) = self.progress.committed().filter(|_| self.progress.secret.is_some()) else {
            return;
        };
        let due = self.maintenance.due(now, committed, self.metrics.get(Counter::UnmendedStretches));
        for task in self.mends.next_task(now).into_iter().chain(due) {
            if let Some(task) = self.prepare(task) {
                out(FollowerOutput::Maintain(task));
            }
        }
    }

    /// The task that gives the newest records their parity, to be run when the follower stops.
    pub fn last_maintenance(&self) -> Option<MaintenanceTask> {
        self.prepare(Maintenance::Protect)
    }

    fn prepare(&self, task: Maintenance) -> Option<MaintenanceTask> {
        let mender = self.setup.mender.clone();
        Some(MaintenanceTask { task, mender, store: self.store()?, committed: self.progress.committed()? })
    }

    fn publish_status(&mut self, now: Monotonic, out: &mut dyn FnMut(FollowerOutput)) {
        let status = self.status();
        if status.is_in_sync || status.trouble.is_some() {
            self.reported = now;
        } else if now - self.reported >= CATCH_UP_REPORT_INTERVAL && status.lag_bytes > 0 {
            self.reported = now;
            log::info!("catching up, with {} to go", HumanBytes(status.lag_bytes));
        }
        if self.told_status.as_ref() != Some(&status) {
            self.told_status = Some(status.clone());
            out(FollowerOutput::Status(status));
        }
    }

    fn status(&self) -> ReplicaStatus {
        let trouble = self.election_trouble.as_deref().or(self.dialing.trouble()).map(String::from);
        let is_in_sync = if self.setup.settings.is_grouped {
            self.record().is_some_and(|record| record.in_sync.contains(&self.progress.replica))
        } else {
            trouble.is_none() && self.progress.lag == 0
        };
        ReplicaStatus {
            is_leader: false,
            epoch: self.progress.epoch,
            leader: self.named_leader(),
            is_whole: self.progress.is_whole(),
            is_in_sync,
            lag_bytes: self.progress.lag,
            followers: Vec::new(),
            trouble,
            etcd_trouble: self.news.etcd_trouble.clone(),
            has_every_commit: self.progress.has_every_commit,
        }
    }
}
