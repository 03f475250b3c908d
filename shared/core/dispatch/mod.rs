//! Routes each input to the service that it is for.
//! This is the only place that sees all services, and it decides nothing else.

mod commands;
mod continuations;
mod turn;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::{FromShipper, IndexProgress, Role};
use duemq_model::maintenance::{Maintained, Maintenance, ScrubSettings};
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::units::Monotonic;

use crate::access::{AuditLog, Denials};
use crate::clock::Clock;
use crate::consume::{Groups, Leases, ListedRoutes, Locks, Offsets, Relays, Rewinds, SendBacks};
use crate::context::{Context, Event};
use crate::index_cleanups::IndexCleanups;
use crate::input::Input;
use crate::long_requests::LongRequests;
use crate::maintenance::MaintenanceSchedule;
use crate::metadata::TopicDrain;
use crate::produce::{RecentSends, RefusedSends, SendRates, TransactionChecker, UnansweredSends};
use crate::progress::ProgressNotes;
use crate::reads::Reads;
use crate::replicas::Replicas;
use crate::replication::ReplicationInput;
use crate::reports::DueTimes;
use crate::reports::inquiries::Inquiries;
use crate::retention::Retention;
use crate::schedule::{Lanes, Lookups, LostTimerSearch, holds};
use turn::Upkeep;

/// The services. Each keeps its own fields private, and gets another only as an argument.
pub struct Services {
    clock: Clock,
    replicas: Replicas,
    retention: Retention,
    progress: ProgressNotes,
    maintenance: MaintenanceSchedule,
    upkeep: Upkeep,

    lanes: Lanes,
    lost_timers: LostTimerSearch,
    lookups: Lookups,
    reads: Reads,
    long_requests: LongRequests,

    unanswered_sends: UnansweredSends,
    recent_sends: RecentSends,
    refused_sends: RefusedSends,
    send_rates: SendRates,
    transactions: TransactionChecker,

    groups: Groups,
    offsets: Offsets,
    leases: Leases,
    listed_routes: ListedRoutes,
    locks: Locks,
    relays: Relays,
    send_backs: SendBacks,

    topic_drain: TopicDrain,
    index_cleanups: IndexCleanups,
    due_times: DueTimes,
    inquiries: Inquiries,
    audit: AuditLog,
    denials: Denials,
}

impl Services {
    pub fn new(
        clock: Clock,
        retention: Retention,
        rewinds: Rewinds,
        unanswered_sends: UnansweredSends,
        scrub: ScrubSettings,
        now: Monotonic,
    ) -> Services {
        Services {
            clock,
            replicas: Replicas::default(),
            retention,
            progress: ProgressNotes::new(now),
            maintenance: MaintenanceSchedule::new(scrub, now),
            upkeep: Upkeep::new(now),
            lanes: Lanes::default(),
            lost_timers: LostTimerSearch::default(),
            lookups: Lookups::default(),
            reads: Reads::default(),
            long_requests: LongRequests::default(),
            unanswered_sends,
            recent_sends: RecentSends::default(),
            refused_sends: RefusedSends::default(),
            send_rates: SendRates::default(),
            transactions: TransactionChecker::default(),
            groups: Groups::default(),
            offsets: Offsets::new(rewinds),
            leases: Leases::default(),
            listed_routes: ListedRoutes::default(),
            locks: Locks::default(),
            relays: Relays::default(),
            send_backs: SendBacks::default(),
            topic_drain: TopicDrain::default(),
            index_cleanups: IndexCleanups::default(),
            due_times: DueTimes::default(),
            inquiries: Inquiries::default(),
            audit: AuditLog::default(),
            denials: Denials::default(),
        }
    }

    pub fn clock_mut(&mut self) -> &mut Clock {
        &mut self.clock
    }

    pub fn replicas(&self) -> &Replicas {
        &self.replicas
    }

    pub fn replicas_mut(&mut self) -> &mut Replicas {
        &mut self.replicas
    }

    /// Whether every request that has been taken and must have its response before a stop has had it.
    pub fn is_drained(&self) -> bool {
        self.lookups.is_empty() && self.long_requests.is_empty()
    }

    pub fn step(&mut self, context: &mut Context, input: Input) {
        if context.journal.is_closed() {
            return self.step_after_close(context, input);
        }
        self.log_clock(context);
        self.route(context, input);
        self.follow_events(context);
        context.end_step();
    }

    fn route(&mut self, context: &mut Context, input: Input) {
        match input {
            Input::Command { caller, command, audit } => self.take_command(context, caller, command, audit),
            Input::Rejected { caller, command, error, audit } => {
                self.take_rejection(context, caller, command.as_ref(), &error, audit)
            }
            Input::RelayResponse { session, id, response } => {
                self.leases.take_client_response(session, id, &response);
                self.relays.receive(context, session, id, response)
            }
            Input::SessionClosed(session) => {
                self.lookups.note_closed(session);
                self.upkeep.note_closed(session);
            }
            Input::RulesChanged(sessions) => {
                self.denials.forget_all();
                for &session in sessions {
                    self.reads.return_pulls_of(context, session);
                    self.leases.return_receives_of(context, session);
                }
            }
            Input::InquiryFinished { caller, answer } => {
                let handled = self.inquiries.finish(context, caller, answer);
                context.conclude(caller, handled);
            }
            Input::RouteListed { topic, queues } => self.listed_routes.receive(&topic, queues),
            Input::NeighboursListed(are_listed) => context.neighbours.are_listed = are_listed,
            Input::Gateway(news) => self.take_gateway_news(context, news),
            Input::ClockIsSynchronised => {
                self.clock.trust_kernel();
                self.log_clock(context);
            }
            Input::DirtyBudget(bytes) => context.journal.set_dirty_budget(bytes),

            Input::PeerConnected(role) => self.connect(context, role),
            Input::PeerGone(role) => self.disconnect(context, role),
            Input::FromDispatcher(progress) => self.take_index_progress(context, progress),
            Input::FromScheduler(lane, message) => self.lanes.receive(context, lane, message),
            Input::FromDelivery(done) => self.take_outcomes(context, done),
            Input::FromShipper(FromShipper::Damaged(position)) => context.mends.ask(position),
            Input::FromShipper(message) => {
                self.replicas.receive(context, ReplicationInput::FromShipper(message))
            }
            Input::Election(news) => {
                context.neighbours.groups = news.groups.clone();
                self.replicas.receive(context, ReplicationInput::Election(news));
            }

            Input::Synced { end, took } => {
                let (journal, outputs) = context.journal_and_outputs();
                journal.note_synced(end, took, outputs);
                self.replicas.ask_for_review();
            }
            Input::SegmentStarted { allocated_end } => context.journal.note_allocated(allocated_end),
            Input::DiskReviewed(report) => context.journal.note_disk(report),
            Input::RetentionPointFound(point) => {
                self.retention.take_point(context, self.groups.consumers(), point)
            }
            Input::CutsMeasured(cuts) => self.retention.take_cuts(cuts),
            Input::Reclaimed(reclaimed) => {
                self.retention.take_reclaimed(context, reclaimed);
                self.lanes.touch_all();
            }
            Input::Recounted(recounted) => self.retention.take_recounted(context, recounted),
            Input::DueSpansFound(spans) => {
                let (caller, report) = self.due_times.finish(spans);
                self.give_report(context, caller, report);
            }
            Input::Compacted(compacted) => {
                if compacted.has_lost_tickets {
                    self.lost_timers.ask();
                }
                self.retention.take_compacted(context, compacted);
                self.lanes.touch_all();
            }
            Input::Maintained(maintained) => self.take_maintained(context, maintained),
            Input::LostTimersFound(lost) => self.lost_timers.finish(context, lost),
            Input::KeyFilterLoaded(filter) => context.journal.take_key_filter(filter),

            Input::Phase(phase) => self.run_phase(context, phase),
            Input::Lull => {
                let now = context.monotonic;
                let (journal, outputs) = context.journal_and_outputs();
                journal.use_lull(now, outputs);
            }
            Input::Close => self.close(context),
        }
    }

    /// The last responses may still wait for the followers.
    fn step_after_close(&mut self, context: &mut Context, input: Input) {
        match input {
            Input::FromShipper(message) => {
                self.replicas.receive(context, ReplicationInput::FromShipper(message))
            }
            Input::Phase(_) => self.publish(context),
            _ => {}
        }
    }

    fn connect(&mut self, context: &mut Context, role: Role) {
        match role {
            Role::Dispatcher => context.indexes.connect(context.journal),
            Role::Scheduler(lane) => self.lanes.connect(lane),
            Role::Delivery => {
                self.reads.connect_delivery();
                self.lookups.take_back_jobs();
            }
            Role::Shipper => self.replicas.receive(context, ReplicationInput::ShipperConnected),
            Role::Ingest | Role::Console | Role::Gateway => {}
        }
    }

    fn disconnect(&mut self, context: &mut Context, role: Role) {
        match role {
            Role::Dispatcher => context.indexes.disconnect(context.journal),
            Role::Scheduler(lane) => self.lanes.disconnect(lane),
            Role::Delivery => self.reads.disconnect_delivery(),
            Role::Shipper => self.replicas.receive(context, ReplicationInput::ShipperGone),
            Role::Ingest | Role::Console | Role::Gateway => {}
        }
    }

    /// Wakes what waits for the indexes that have grown.
    fn take_index_progress(&mut self, context: &mut Context, progress: IndexProgress) {
        if !progress.damage.is_empty() {
            context.indexes.expect_unreported_ends(context.journal);
        }
        // A timer that a repair has not found gets a made-up due time, at which a sweep may hide it.
        if progress.repaired.contains(&IndexId::Lane(Lane::TIMER)) {
            self.lost_timers.ask();
        }
        let was_catching_up = context.indexes.is_catching_up();
        for &position in &progress.damage {
            context.mends.ask(position);
        }
        for index in context.indexes.receive(progress) {
            self.reads.wake_index(index);
            match index {
                IndexId::Lane(lane) => self.lanes.touch(lane),
                IndexId::Queue(queue) if context.state().topics.get(queue.topic).is_none() => {
                    context.indexes.forget(index)
                }
                IndexId::Queue(queue) => self.leases.wake_topic(context.state(), queue.topic),
            }
        }
        self.index_cleanups.respond_to_finished(context);
        if was_catching_up && !context.indexes.is_catching_up() {
            if context.metrics.get(Counter::UnmendedStretches) > 0 {
                self.lost_timers.ask();
            }
            self.reads.wake_all_indexes();
            self.leases.wake_all();
            self.lanes.touch_all();
        }
    }

    fn take_maintained(&mut self, context: &mut Context, maintained: Maintained) {
        self.maintenance.finish(&maintained);
        if maintained.has_mended {
            context.journal.note_files_changed();
            self.lanes.touch_all();
        }
        if context.mends.finish(context.monotonic, &maintained) {
            self.reads.wake_after_mend();
        }
        let has_scrubbed_all = matches!(maintained.task, Maintenance::Scrub { .. }) && maintained.is_complete;
        if has_scrubbed_all || maintained.unmendable.iter().any(|stretch| stretch.end - stretch.start > 1) {
            self.lost_timers.ask();
        }
    }

    /// Tells each service of the changes that the others have announced.
    fn follow_events(&mut self, context: &mut Context) {
        for event in context.take_events() {
            match event {
                Event::TopicStored { name } => {
                    self.groups.note_stored_topic(name, context.monotonic);
                    self.upkeep.note_routes_changed();
                }
                Event::TopicDeleted { topic, queues } => {
                    for index in queues.into_iter().map(IndexId::Queue) {
                        self.reads.wake_index(index);
                        context.indexes.forget(index);
                    }
                    self.leases.wake_topic(context.state(), topic);
                    context.statistics.forget_topic(topic);
                    self.upkeep.note_routes_changed();
                    self.upkeep.note_lanes_changed();
                }
                Event::GroupMoved { topic } => self.leases.wake_topic(context.state(), topic),
                Event::RetentionChanged { topic } => self.retention.note_change(topic),
                Event::RoutesChanged => self.upkeep.note_routes_changed(),
                Event::LanesChanged => self.upkeep.note_lanes_changed(),
            }
        }
    }

    /// Appends what has changed about the clock, so that a restart and the schedulers go by the same time.
    fn log_clock(&mut self, context: &mut Context) {
        context.time = self.clock.time();
        context.journal.set_time(context.time);
        if let Some(doubts) = self.clock.changed_doubts(context.state()) {
            context.journal.append_twice(&Record::Doubts(doubts));
        }
        let logged = context.state().clock;
        if self.clock.mark() != logged {
            context.journal.append(&Record::Clock(self.clock.mark()));
            context.journal.await_commit();
            self.lanes.touch_all();
            self.progress.ask_for_note();
            if logged.held_back == 0 && !self.clock.held_back().is_zero() {
                holds::warn(context.state());
            }
        }
    }

    fn log_offsets(&mut self, context: &mut Context) {
        self.offsets.log(context, self.groups.consumers());
    }
}
