//! The start of a connection: the follower's log is made a beginning of the leader's.

use duemq_model::link::Shipment;
use duemq_model::record::SEAL_LEN;
use duemq_model::replication::{Alignment, FollowerLog, Greeting, Introduction};
use duemq_model::units::{Monotonic, Position, Time};
use duemq_store::{Log, ReplicaLog, Store, latest_snapshot, recover};

use super::clock_lead::ClockLeadEstimate;
use super::progress_notes::ProgressNotes;
use super::{FetchError, FetchProgress, FetchSession, ReplicaFetcher};
use crate::leader::GAP_AFTER_LOSS;

/// How a connection has begun.
pub struct Opening<'a> {
    /// The leader's host and `listenPort`.
    pub leader: &'a str,
    pub introduction: &'a Introduction,
    pub greeting: &'a Greeting,
    /// The latest epoch that etcd has shown: `Follower::min_epoch`.
    pub min_epoch: u32,
}

impl ReplicaFetcher {
    /// Decides whether to follow the leader that has greeted, and cuts off what that leader's log lacks.
    pub fn align(
        &mut self,
        now: Time,
        opening: &Opening,
        observe: &mut dyn FnMut(FetchProgress),
    ) -> Result<(), FetchError> {
        assert!(self.session.is_none(), "a follower has one connection at a time");
        let Opening { introduction, greeting, min_epoch, .. } = *opening;
        if introduction.replica != self.progress.replica {
            return Err(FetchError::OutdatedIntroduction);
        }
        let epoch = greeting.epoch();
        if epoch < self.min_epoch.max(min_epoch) {
            return Err(FetchError::OldEpoch(epoch));
        }
        self.min_epoch = epoch;
        // Nothing more is indexed until this leader has said what is committed.
        self.progress.leader = Shipment::default();
        observe(self.progress);

        let store = Store {
            layout: self.setup.layout.clone(),
            secret: greeting.secret,
            storage: self.setup.storage.clone(),
        };
        let mut end = None;
        let log = match self.progress.secret {
            None => {
                self.note_following(true)?;
                ReplicaLog::from_nothing(store, self.dirty_budget)?
            }
            Some(secret) if secret != greeting.secret => {
                return Err(FetchError::AnotherStore { root: store.layout.root().into() });
            }
            Some(_) => {
                let common_end = *end.insert(self.prepare_cut(now, &store, greeting, observe)?);
                ReplicaLog::cut_at(store, common_end, self.dirty_budget)?
            }
        };
        self.setup.mender.forget_from(log.store(), end.unwrap_or_default())?;
        self.setup.mender.mend_again(log.store(), end.unwrap_or_default())?;
        self.session = Some(FetchSession {
            leader: opening.leader.into(),
            log,
            greeting: greeting.clone(),
            end,
            asked: now,
            estimate: ClockLeadEstimate::default(),
            clock_lead: 0,
            received: Monotonic::default(),
            notes: ProgressNotes::default(),
            hinted_snapshot: Position::default(),
        });
        self.check_mended()?;
        log::info!("following {} in epoch {epoch}", opening.leader);
        self.progress.epoch = epoch;
        self.progress.has_every_commit = false;
        self.progress.alignments += 1;
        observe(self.progress);
        Ok(())
    }

    /// Recovers the log, and returns where it parts from the leader's. What may have been committed after
    /// that is set aside.
    fn prepare_cut(
        &mut self,
        now: Time,
        store: &Store,
        greeting: &Greeting,
        observe: &mut dyn FnMut(FetchProgress),
    ) -> Result<Position, FetchError> {
        let root = || store.layout.root().into();
        self.setup.mender.mend_before_recovery(store, &|| {})?;
        let whole_log = Log::open(store, Position(u64::MAX))?;
        let snapshot = latest_snapshot(&whole_log).map(|(position, _)| position);
        let has_lost_opening = snapshot < whole_log.segments().last().map(|last| last.name.base);
        drop(whole_log);
        self.progress.lacks_snapshot = snapshot.is_none();
        if self.progress.lacks_snapshot {
            return match greeting.written >= self.progress.proven_end {
                true => self.discard(store.clone(), observe),
                false => Err(FetchError::LeaderLacksCommitted { root: root() }),
            };
        }
        let recovered = recover(store, &|| {})?;
        let own = FollowerLog {
            terms: &recovered.state.epoch_history.terms,
            end: recovered.end,
            synced: recovered.synced,
        };
        let (end, is_forced) = match own.align(&greeting.terms, greeting.written) {
            Alignment::Keep { end, is_forced } => (end, is_forced),
            Alignment::Replace => return self.discard(store.clone(), observe),
            Alignment::Refuse(cause) => return Err(FetchError::Diverged { cause, root: root() }),
        };
        assert!(end <= recovered.end, "a follower keeps only what it has");
        let has_tail = end < recovered.end;
        // A tail that has lost its snapshots does not tell its term, and may well be one of the leader's.
        let is_tail_damaged = has_lost_opening
            || recovered.end < self.progress.proven_end
            || recovered.damage.iter().any(|lost| lost.end > end);
        let may_be_leaders = is_tail_damaged
            && own.terms.last().is_some_and(|last| greeting.terms.contains(last))
            && greeting.written >= self.progress.proven_end;
        // A standby may not have heard of the last commit. But a leader that was restored, or has lost
        // the end of its log, has skipped positions, and then the tail may be all that is left of that commit.
        let has_leader_lost_records =
            !self.setup.settings.is_grouped && greeting.written - end >= GAP_AFTER_LOSS;
        let may_be_committed = self.progress.proven_end > end || has_leader_lost_records;
        if has_tail && !is_forced && !may_be_leaders && may_be_committed {
            return Err(FetchError::LeaderLacksCommitted { root: root() });
        }
        self.note_following(false)?;
        let log = Log::open(store, recovered.end)?;
        let appendable_end = end_before_lost_header(&log, end);
        self.progress.resets += u64::from(appendable_end < end);
        self.progress.end = appendable_end;
        self.progress.log_epoch =
            own.terms.iter().rfind(|term| term.previous_end < appendable_end).map_or(0, |term| term.epoch);

        if has_tail && is_forced {
            let kept = ReplicaLog::set_aside(&log, end, now)?;
            self.progress.proven_end = self.progress.proven_end.min(end);
            self.progress.resets += 1;
            if kept.messages > 0 {
                log::error!(
                    "the promoted leader lacks {} messages of this store, from position {end} on; \
                     they are kept in {}",
                    kept.messages,
                    kept.directory.display()
                );
            }
        } else if has_tail {
            log::info!("cutting off what was never committed, from position {end} on");
        }
        observe(self.progress);
        let end = appendable_end;
        let can_append = log
            .segment_at(end)
            .is_some_and(|at| !at.name.compacted && at.header().is_some() && end <= at.file_end());
        if can_append { Ok(end) } else { self.discard(store.clone(), observe) }
    }

    /// Notes on the disk that this replica follows, before its log changes.
    fn note_following(&mut self, is_new_copy: bool) -> Result<(), FetchError> {
        let is_grouped = self.setup.settings.is_grouped;
        Ok(self.change_membership(|membership| {
            membership.has_followed = true;
            membership.has_been_grouped |= is_grouped;
            membership.has_had_peer |= is_grouped;
            membership.is_partial |= is_new_copy;
            membership.has_failed_replay = false;
        })?)
    }

    /// Removes the log, and always fails, so that the next connection starts from nothing. The replica takes
    /// another name first, so that it cannot be elected for what it no longer has.
    pub(super) fn discard<T>(
        &mut self,
        store: Store,
        observe: &mut dyn FnMut(FetchProgress),
    ) -> Result<T, FetchError> {
        log::warn!("this store cannot go on from where it is, so it is copied anew");
        self.session = None;
        let new_id = self.rng.u32(..);
        self.change_membership(|membership| {
            membership.id = new_id;
            membership.is_partial = true;
            membership.has_followed = true;
        })?;
        self.progress.proven_end = Position::default();
        self.progress.is_current = false;
        self.progress.has_every_commit = false;
        self.progress.secret = None;
        self.progress.lacks_snapshot = false;
        self.progress.end = Position::default();
        self.progress.resets += 1;
        observe(self.progress);
        ReplicaLog::from_nothing(store, self.dirty_budget)?;
        Err(FetchError::Discarded)
    }
}

/// Where to cut a log that agrees with the leader's up to `end`. Nothing can be appended to a segment
/// that has lost its header, so that one is copied anew. The earlier ones stay, as the leader may need
/// them to mend its own.
fn end_before_lost_header(log: &Log, end: Position) -> Position {
    let mut newest_first = log.segments().iter().rev().skip_while(|segment| segment.name.base >= end);
    match (newest_first.next(), newest_first.next()) {
        (Some(last), Some(earlier)) if last.header().is_none() && !earlier.name.compacted => {
            Position(earlier.file_end().0.saturating_sub(SEAL_LEN))
        }
        _ => end,
    }
}
