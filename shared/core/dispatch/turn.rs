//! The work of one turn of the loop that no request asks for: releases, timeouts,
//! upkeep and the write to the log.

use std::collections::VecDeque;

use duemq_model::lane::Lane;
use duemq_model::metrics::Counter;
use duemq_model::settings::Flush;
use duemq_model::units::Monotonic;

use super::Services;
use crate::context::{Budget, Context, JobState};
use crate::input::Phase;
use crate::journal::Journal;
use crate::metadata::{level_table, routes, settings};
use crate::ports::{Clients, Output, StoreRequest};
use crate::reads::{Indexes, feed_dispatcher};
use crate::retention;
use crate::schedule::holds;
use crate::session::SessionId;
use crate::statistics;

/// A standing cause for concern is logged again after this many ticks.
const TICKS_BETWEEN_WARNINGS: u64 = 120;
/// A deadline that has passed.
const AT_ONCE: Monotonic = Monotonic(0);

/// What the next turns owe.
pub struct Upkeep {
    next_tick: Monotonic,
    ticks: u64,
    /// A background job spent its budget in the last turn, and goes on in the next.
    has_unfinished_job: bool,
    /// Closed connections whose members and waiting requests have yet to be removed.
    closed_sessions: VecDeque<SessionId>,
    are_routes_stale: bool,
    are_lanes_stale: bool,
    /// The lanes that the shell was last told of.
    lanes_in_use: Vec<Lane>,
}

impl Upkeep {
    pub fn new(now: Monotonic) -> Upkeep {
        Upkeep {
            next_tick: now,
            ticks: 0,
            has_unfinished_job: false,
            closed_sessions: VecDeque::new(),
            are_routes_stale: true,
            are_lanes_stale: true,
            lanes_in_use: Vec::new(),
        }
    }

    pub fn note_closed(&mut self, session: SessionId) {
        self.closed_sessions.push_back(session);
    }

    pub fn note_routes_changed(&mut self) {
        self.are_routes_stale = true;
    }

    pub fn note_lanes_changed(&mut self) {
        self.are_lanes_stale = true;
    }

    fn has_work(&self) -> bool {
        self.has_unfinished_job
            || !self.closed_sessions.is_empty()
            || self.are_routes_stale
            || self.are_lanes_stale
    }
}

impl Services {
    /// When the next turn is due even if nothing happens.
    pub fn next_deadline(&self, journal: &Journal, indexes: &Indexes, clients: &dyn Clients) -> Monotonic {
        let has_work = self.upkeep.has_work()
            || !self.long_requests.is_empty()
            || journal.has_news_of_roll()
            || journal.tails().has_grown(journal.committed());
        if has_work || self.reads.has_jobs(journal, &self.lookups, clients) {
            return AT_ONCE;
        }
        // Without room for sends the lines stand still, and the end of a sync brings the next turn.
        let of_lookups = self.lookups.deadline().filter(|_| journal.has_room_for_sends());
        let deadlines = [
            journal.deadline(),
            indexes.deadline(journal),
            self.reads.deadline(),
            self.lanes.deadline(),
            self.leases.deadline(),
            of_lookups,
        ];
        deadlines.into_iter().flatten().fold(self.upkeep.next_tick, Monotonic::min)
    }

    pub(super) fn run_phase(&mut self, context: &mut Context, phase: Phase) {
        match phase {
            Phase::ServePeers => {
                context.journal.forget_roll();
                self.reads.begin_turn();
                self.replicas.update(context);
                self.serve_tails(context);
                self.serve_peers(context);
                self.write_log(context);
                self.publish(context);
            }
            Phase::ResumeRequests => self.serve_lines(context),
            Phase::Finish => self.finish_turn(context),
        }
    }

    /// Gives the waiting consumers what has been committed.
    fn serve_tails(&mut self, context: &mut Context) {
        let mut budget = Budget::default();
        while let Some(queue) = self.reads.serve_grown_tail(context, &mut budget) {
            self.leases.wake_topic(context.state(), queue.topic);
            if budget.is_spent(context) {
                break;
            }
        }
    }

    fn finish_turn(&mut self, context: &mut Context) {
        self.serve_tails(context);
        while let Some(read) = self.reads.next_expired(context) {
            self.finish_read(context, read);
        }
        self.leases.hand_out(context);
        if context.monotonic >= self.upkeep.next_tick {
            self.upkeep.next_tick = context.monotonic + context.settings.tuning.tick;
            self.tick(context);
        }
        while let Some((caller, report)) = self.due_times.work(context) {
            self.give_report(context, caller, report);
        }
        self.work_in_background(context);
        self.follow_events(context);
        self.announce_changes(context);
        self.leases.work(context, &mut self.reads);
        self.reads.hand_out_jobs(context, &mut self.lookups);
        self.write_log(context);
        if context.journal.is_confirmed() {
            feed_dispatcher(context);
        }
        self.publish(context);
    }

    /// Lets the other processes get on with what has changed.
    fn serve_peers(&mut self, context: &mut Context) {
        // A follower may need a mend before it can confirm the term, so this goes by the floor.
        if let Some(task) = context.mends.next_task(context.monotonic) {
            context.ask_store(StoreRequest::Maintain { task, committed: context.journal.floor() });
        }
        self.leases.work(context, &mut self.reads);
        if context.journal.is_confirmed() {
            // Otherwise the dispatcher is woken at the turn's end, when the consumers have their responses.
            if context.indexes.is_hurried(context.journal) {
                feed_dispatcher(context);
            }
            self.reads.hand_out_jobs(context, &mut self.lookups);
            self.lanes.serve(context);
        }
    }

    fn write_log(&mut self, context: &mut Context) {
        let now = context.monotonic;
        let (journal, outputs) = context.journal_and_outputs();
        journal.write(now, outputs);
    }

    /// Comes before every flush of the connections: the shipper gets what is new, and the metrics show all
    /// that a client is told.
    pub(super) fn publish(&mut self, context: &mut Context) {
        self.replicas.ship(context, &self.retention, false);
        context.journal.publish_metrics();
        self.time_sends(context);
        context.metrics.set(Counter::HoldCauses, holds::cause_bits(context.state()));
        context.metrics.set(Counter::Indexed, context.indexes.indexed().0);
        context.metrics.set(Counter::ClockHeldBackMillis, self.clock.held_back().as_millis() as u64);
    }

    fn time_sends(&self, context: &mut Context) {
        let written = context.journal.written();
        let awaits_commit = context.settings.flush == Flush::Sync || self.replicas.are_awaited();
        let answerable = if awaits_commit { context.journal.committed() } else { written };
        context.statistics.send_times.advance(context.monotonic, written, answerable);
    }

    /// Gives each job that can be too long for one turn its budget.
    fn work_in_background(&mut self, context: &mut Context) {
        let jobs = [
            self.continue_long_requests(context),
            self.forget_closed_sessions(context),
            self.groups.expire_members(context),
            self.groups.send_rebalances(context),
            self.relays.expire(context),
            self.retention.trim(context),
            self.topic_drain.work(context, &mut self.reads),
            self.transactions.continue_pass(context, &self.groups, &mut self.reads),
        ];
        self.upkeep.has_unfinished_job = jobs.contains(&JobState::HasMore);
    }

    fn forget_closed_sessions(&mut self, context: &mut Context) -> JobState {
        if !self.upkeep.closed_sessions.is_empty() {
            // The history of a commit names its consumer, who is about to be forgotten.
            self.log_offsets(context);
        }
        let mut budget = Budget::default();
        while let Some(&session) = self.upkeep.closed_sessions.front() {
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
            if !self.reads.drop_one_of(session)
                && !self.leases.drop_one_of(context, session)
                && !self.groups.drop_one_of(session)
            {
                self.upkeep.closed_sessions.pop_front();
            }
        }
        JobState::Idle
    }

    /// Upkeep, about twice a second.
    fn tick(&mut self, context: &mut Context) {
        self.replicas.tick(context);
        self.replicas.ship(context, &self.retention, true);
        self.log_offsets(context);
        for (&lane, tickets) in &context.state().lanes {
            context.metrics.set_pending(lane, tickets.pending());
        }
        let max_segment_age = retention::max_segment_age(context);
        let (journal, outputs) = context.journal_and_outputs();
        journal.tick(max_segment_age, outputs);
        journal.renew_key_filter(outputs);
        holds::tidy(context);
        let copied = self.replicas.copied_by_all(context.monotonic);
        self.retention.tick(context, self.groups.consumers(), copied);
        self.progress.tick(context);
        self.start_maintenance(context);
        self.lost_timers.tick(context);
        self.lanes.renew_view_of_timers(context.journal.high_watermark());
        self.serve_peers(context);

        self.groups.tick(context.monotonic);
        self.leases.tick(context);
        self.locks.expire(context.monotonic);
        self.offsets.pulls_mut().sweep(context);
        self.reads.tidy();
        context.journal.tidy_tails(context.indexes, context.monotonic);
        self.transactions.start_pass(context);
        statistics::tick(context);
        self.index_cleanups.respond_to_finished(context);
        self.unanswered_sends.expire(context.time);
        self.recent_sends.expire(context.monotonic);
        self.send_rates.forget_idle(context.monotonic);
        self.refused_sends.tick(context);
        self.denials.expire(context.time);
        self.audit.sum_up();
        context.sum_up_warnings();
        if self.upkeep.ticks.is_multiple_of(TICKS_BETWEEN_WARNINGS) {
            holds::warn(context.state());
            level_table::warn_if_unaccepted(context);
            settings::warn_if_quotas_need_upgrade(context);
            routes::warn_if_write_permission_is_wiped(context);
        }
        self.upkeep.ticks += 1;
        // A lane that is only draining goes out of use with its last message.
        self.upkeep.note_lanes_changed();
    }

    fn start_maintenance(&mut self, context: &mut Context) {
        let committed = context.journal.committed();
        let unmended_count = context.metrics.get(Counter::UnmendedStretches);
        for task in self.maintenance.due(context.monotonic, committed, unmended_count) {
            context.ask_store(StoreRequest::Maintain { task, committed });
        }
    }

    /// Tells the shell which lanes need a scheduler, and the name servers the routes, if those have changed.
    fn announce_changes(&mut self, context: &mut Context) {
        if std::mem::take(&mut self.upkeep.are_lanes_stale) {
            let lanes = context.state().lanes_in_use();
            if lanes != self.upkeep.lanes_in_use {
                self.upkeep.lanes_in_use.clone_from(&lanes);
                context.emit(Output::LanesInUse(lanes));
            }
        }
        let has_audience = context.settings.has_name_servers || self.replicas.wants_routes();
        if std::mem::take(&mut self.upkeep.are_routes_stale) && has_audience {
            let routes = routes::own_routes(context);
            self.replicas.publish_routes(context, &routes);
            context.emit(Output::Routes(routes));
        }
    }

    /// Responds to what is still waiting, and seals the log.
    pub(super) fn close(&mut self, context: &mut Context) {
        self.log_offsets(context);
        self.refused_sends.log_counts(context);
        self.leases.dismiss_all(context);
        for read in self.reads.dismiss_all(context) {
            self.finish_read(context, read);
        }
        self.audit.sum_up();
        let (journal, outputs) = context.journal_and_outputs();
        journal.close(outputs);
        context.ask_store(StoreRequest::ProtectNow { committed: context.journal.committed() });
        self.progress.note(context);
        self.publish(context);
    }
}
