//! Copies the leader's log, and acknowledges it only once it is on the disk.
//!
//! One connection is a call of `align`, and then for ever: `acknowledge`, `begin_chunk`, `write` for each
//! piece, and `finish_chunk`. It ends with `disconnect`. The calls block on the disk, so the shell makes
//! them off the main thread. They report their progress to an observer, for the `Follower`.

mod alignment;
mod clock_lead;
mod error;
mod progress;
mod progress_notes;

use duemq_model::link::Shipment;
use duemq_model::record::SEAL_LEN;
use duemq_model::replication::{Chunk, ChunkKind, Greeting, Introduction, Membership, Replica, ReplicaSet};
use duemq_model::units::{Monotonic, Now, Position, Time};
use duemq_store::{
    ChunkTarget, Layout, Log, ProgressNote, ReplicaLog, SegmentName, Tail, latest_snapshot, proven_end,
    side_file,
};

use super::{Leadership, MembershipError, Promotion, ReplicaSetup};
pub use alignment::Opening;
use clock_lead::{ClockLeadEstimate, RoundTrip, lead_to_save};
pub use error::FetchError;
pub use progress::FetchProgress;
use progress_notes::ProgressNotes;

/// What lasts as long as one connection to a leader.
struct FetchSession {
    /// The leader's host and `listenPort`.
    leader: String,
    log: ReplicaLog,
    greeting: Greeting,
    /// The end of the log, as the leader is told it. `None` for a log that has nothing yet.
    end: Option<Position>,
    /// When the last acknowledgement was sent.
    asked: Time,
    estimate: ClockLeadEstimate,
    /// The clock's lead, as the chunk that is being written has shown it.
    clock_lead: i64,
    /// When that chunk began to arrive.
    received: Monotonic,
    notes: ProgressNotes,
    /// The latest snapshot that the hint file names.
    hinted_snapshot: Position,
}

/// The only writer of a follower's log and membership.
pub struct ReplicaFetcher {
    setup: ReplicaSetup,
    dirty_budget: u64,
    /// Gives the id for a log that is copied anew.
    rng: fastrand::Rng,
    membership: Membership,
    progress: FetchProgress,
    /// The latest epoch of any leader that has greeted. No leader of an earlier one is followed.
    min_epoch: u32,
    session: Option<FetchSession>,
}

impl ReplicaFetcher {
    /// Finds out what the store holds. It changes no file, other than to mend it.
    pub fn open(
        setup: ReplicaSetup,
        membership: Membership,
        dirty_budget: u64,
        seed: u64,
    ) -> Result<ReplicaFetcher, FetchError> {
        let mut progress = FetchProgress {
            replica: membership.replica(setup.settings.address),
            secret: None,
            is_partial: membership.is_partial,
            lacks_snapshot: false,
            has_failed_replay: membership.has_failed_replay,
            may_found: membership.may_found(),
            has_followed: membership.has_followed,
            epoch: 0,
            log_epoch: 0,
            end: Position::default(),
            proven_end: Position::default(),
            is_current: false,
            has_every_commit: false,
            leader: Shipment::default(),
            lag: 0,
            is_copying: false,
            alignments: 0,
            resets: 0,
        };
        // A new copy gets its identity with its first segment that has not expired.
        let has_begun = setup.storage.exists(&setup.layout.identity()) || !membership.is_partial;
        // A membership that has only just been made does not show that this was a replica.
        let inspect = if membership.may_found() { Layout::inspect } else { Layout::inspect_replica };
        if let Some(store) = inspect(&setup.layout, &setup.storage)?.filter(|_| has_begun) {
            setup.mender.mend_before_recovery(&store, &|| {})?;
            progress.secret = Some(store.secret);
            progress.proven_end = proven_end(&store);
            let mut log = Log::open(&store, Position(u64::MAX))?;
            if let Some((snapshot, state)) = latest_snapshot(&log) {
                progress.epoch = state.epoch_history.epoch();
                progress.log_epoch = progress.epoch;
                progress.end = match Tail::survey(&mut log, snapshot, &|| {})? {
                    Tail::Sealed { end } => Position(end.0 - SEAL_LEN),
                    open => open.end(),
                };
            } else {
                log::error!(
                    "the log has no undamaged snapshot, so this replica cannot lead before it has followed"
                );
                progress.lacks_snapshot = true;
                progress.may_found = false;
            }
        }
        Ok(ReplicaFetcher {
            setup,
            dirty_budget,
            rng: fastrand::Rng::with_seed(seed),
            membership,
            progress,
            min_epoch: 0,
            session: None,
        })
    }

    pub fn progress(&self) -> FetchProgress {
        self.progress
    }

    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    /// Notes on the disk who is in sync: `Follower::peers`. The shell calls it between two chunks.
    pub fn remember_peers(&mut self, peers: &ReplicaSet) -> Result<(), FetchError> {
        if *peers != self.membership.peers {
            self.change_membership(|membership| membership.peers.clone_from(peers))?;
        }
        Ok(())
    }

    /// Returns the end of the log, which is all on the disk, to be sent to the leader at once. It is `None`
    /// only right after `align`, for a log that has nothing.
    pub fn acknowledge(&mut self, now: Time) -> Option<Position> {
        let session = self.session();
        session.asked = now;
        session.end
    }

    /// Takes the header of a chunk, whose bytes follow in calls of `write`.
    pub fn begin_chunk(
        &mut self,
        now: Now,
        chunk: &Chunk,
        observe: &mut dyn FnMut(FetchProgress),
    ) -> Result<(), FetchError> {
        let session = self.session();
        let trip =
            RoundTrip { asked: session.asked, heard: chunk.heard, sent: chunk.sent, answered: now.wall };
        session.received = now.monotonic;
        session.clock_lead = session.estimate.measure(trip);
        let target = match &chunk.kind {
            ChunkKind::Batches => ChunkTarget::OpenSegment,
            ChunkKind::NewSegment { base, seal } => ChunkTarget::NewSegment { base: *base, seal },
            ChunkKind::CompactedSegment { base } => {
                ChunkTarget::ExpiredSegment(SegmentName::compacted(*base))
            }
            ChunkKind::ExpiredSegment { base } => ChunkTarget::ExpiredSegment(SegmentName::full(*base)),
            ChunkKind::TooOld => {
                let store = session.log.store().clone();
                return self.discard(store, observe);
            }
        };
        Ok(session.log.begin(target)?)
    }

    pub fn write(&mut self, piece: &[u8]) -> Result<(), FetchError> {
        Ok(self.session().log.write(piece)?)
    }

    /// Syncs the chunk, once the shell has all its bytes and has checked them.
    pub fn finish_chunk(
        &mut self,
        chunk: &Chunk,
        observe: &mut dyn FnMut(FetchProgress),
    ) -> Result<(), FetchError> {
        let session = self.session();
        let end = session.log.finish()?;
        session.end = Some(end);
        let secret = session.log.store().secret;
        let last_term = session.greeting.terms.iter().rfind(|term| term.previous_end < end);
        let log_epoch = last_term.map_or(0, |term| term.epoch);
        // The greeting's end covers all that this replica can have acknowledged before it was put back.
        let has_caught_up = end >= session.greeting.written;

        if self.progress.secret.is_none() && matches!(chunk.kind, ChunkKind::NewSegment { .. }) {
            self.progress.secret = Some(secret);
            self.progress.resets += 1;
        }
        self.progress.end = end;
        self.progress.leader = chunk.leader;
        self.progress.lag = chunk.lag;
        self.progress.is_copying = true;
        self.progress.log_epoch = log_epoch;
        self.progress.is_current |= has_caught_up;
        self.progress.has_every_commit = chunk.is_awaited && has_caught_up && end >= chunk.leader.floor;
        self.progress.proven_end =
            self.progress.proven_end.max(self.progress.committed().unwrap_or_default());

        if self.membership.is_partial && end >= chunk.leader.floor {
            log::info!("caught up with the leader");
            self.change_membership(|membership| membership.is_partial = false)?;
        }
        self.save_clock_lead()?;
        self.hint_at_snapshot();
        self.note_progress(chunk.sent);
        observe(self.progress);
        self.check_mended()
    }

    /// A damaged copy acknowledges nothing, and so is not in sync, until the leader has
    /// had its chance to mend it.
    /// If the leader has answered and the damage stays, its own copy is no better.
    fn check_mended(&self) -> Result<(), FetchError> {
        let session = self.session.as_ref().expect("a connection begins with `align`");
        let unmended = self.setup.mender.unmended(session.log.store());
        match unmended
            .iter()
            .find(|stretch| self.setup.other_replicas.awaits_answer(&session.leader, stretch))
        {
            Some(stretch) => Err(FetchError::Unmended(stretch.start)),
            None => Ok(()),
        }
    }

    /// Ends the connection, wherever it stands. The next `align` recovers the log.
    pub fn disconnect(&mut self, observe: &mut dyn FnMut(FetchProgress)) {
        self.session = None;
        self.progress.is_copying = false;
        observe(self.progress);
    }

    /// Ends following. No leader may hear from this replica afterwards.
    pub fn into_leadership(mut self, promotion: Promotion) -> Result<Leadership, MembershipError> {
        self.session = None;
        let election = match promotion {
            Promotion::Elected(election) if election.record.leader != self.progress.replica => {
                return Err(MembershipError::ElectedAsAnother);
            }
            Promotion::Elected(election) => Some(election),
            Promotion::Ordered { is_forced } => {
                if !self.progress.is_whole() {
                    return Err(MembershipError::UnfinishedCopy);
                }
                let replica_of = self.setup.settings.replica_of.clone();
                let may_lack_commits = is_forced || !self.progress.has_every_commit;
                self.change_membership(|membership| {
                    membership.may_lack_commits = may_lack_commits;
                    membership.promoted_from = replica_of;
                    membership.has_followed = true;
                    membership.has_been_grouped = false;
                })?;
                None
            }
        };
        Ok(Leadership::new(&self.setup.settings, self.membership, election)
            .with_copy_up_to(self.progress.end))
    }

    fn session(&mut self) -> &mut FetchSession {
        self.session.as_mut().expect("a connection begins with `align`")
    }

    /// The change takes effect only once it is on the disk.
    fn change_membership(&mut self, change: impl FnOnce(&mut Membership)) -> Result<(), MembershipError> {
        let mut changed = self.membership.clone();
        change(&mut changed);
        if changed != self.membership {
            self.setup.save(&changed)?;
            self.progress.replica = changed.replica(self.setup.settings.address);
            self.progress.is_partial = changed.is_partial;
            self.progress.has_failed_replay = changed.has_failed_replay;
            self.progress.may_found = changed.may_found();
            self.progress.has_followed = changed.has_followed;
            self.membership = changed;
        }
        Ok(())
    }

    fn save_clock_lead(&mut self) -> Result<(), MembershipError> {
        match lead_to_save(self.membership.clock_lead, self.session().clock_lead) {
            Some(lead) => self.change_membership(|membership| membership.clock_lead = lead),
            None => Ok(()),
        }
    }

    /// `leaders_time` is when the chunk was sent, which the leader's time had passed when it was received.
    fn note_progress(&mut self, leaders_time: Time) {
        if !self.progress.is_whole() {
            return;
        }
        let committed = self.progress.proven_end;
        let boot = self.setup.boot_id;
        let FetchSession { log, notes, received, .. } = self.session();
        notes.offer(log.store(), ProgressNote { committed, time: leaders_time, boot, since_boot: *received });
    }

    /// Notes the latest committed snapshot, which bounds the replay when this replica takes over.
    fn hint_at_snapshot(&mut self) {
        let Some(committed) = self.progress.committed().filter(|_| self.progress.secret.is_some()) else {
            return;
        };
        let snapshot = self.progress.leader.snapshot;
        let session = self.session();
        if snapshot <= session.hinted_snapshot || snapshot >= committed {
            return;
        }
        session.hinted_snapshot = snapshot;
        let store = session.log.store();
        if let Err(error) = side_file::write(&*store.storage, &store.layout.snapshot_hint(), &snapshot) {
            log::warn!("cannot note the latest snapshot, so taking over will take longer: {error}");
        }
    }
}

impl ReplicaSetup {
    /// What a follower says of itself when it connects. `replica` is from its latest `FetchProgress`.
    pub fn introduction(&self, replica: Replica) -> Introduction {
        Introduction {
            broker_name: self.settings.followers.broker_name.clone(),
            replica,
            is_grouped: self.settings.is_grouped,
        }
    }
}
