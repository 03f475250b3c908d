//! Everything that requests act on. One thread owns it all.

use std::sync::Arc;

use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::Watchdog;
use duemq_model::entry::IndexId;
use duemq_model::identity::BrokerIdentity;
use duemq_model::link::HighWatermark;
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::units::Time;
use mio::Waker;

use crate::access::{Acl, Audit, Denials};
use crate::clock::{Clock, Reading};
use crate::complaints::Complaints;
use crate::groups::Groups;
use crate::long_requests::LongRequests;
use crate::lookups::Lookups;
use crate::net::Clients;
use crate::peers::{Delivery, Indexing, Lanes};
use crate::progress::Progress;
use crate::rates::Rates;
use crate::rebalances::Rebalances;
use crate::registrar::Registrar;
use crate::replication::Replicas;
use crate::requests::{
    Checks, Emptying, Inquiries, Locks, RefusedSends, Relays, UncommittedSendBacks, UnloggedOffsets,
};
use crate::resends::Resends;
use crate::store::Ledger;
use crate::store::retention::Retention;
use crate::waiting::Waiting;

pub struct Broker {
    /// The file as it was at the start, and its settings with the changes made since.
    pub source: ConfigSource,
    pub config: Config,
    pub identity: BrokerIdentity,
    pub clock: Clock,
    /// The latest time in the log at the start. The last ingest is known to have run until then.
    pub last_ran: Time,
    pub ledger: Ledger,
    pub retention: Retention,
    pub clients: Clients,
    pub acl: Option<Acl>,
    pub denials: Denials,
    pub audit: Audit,
    pub groups: Groups,
    pub producers: Groups,
    pub rebalances: Rebalances,
    pub locks: Locks,
    pub checks: Checks,
    pub relays: Relays,
    pub inquiries: Inquiries,
    pub registrar: Registrar,
    /// Ends the main loop's wait, from any thread.
    pub waker: Arc<Waker>,
    pub emptying: Option<Emptying>,
    pub rates: Rates,
    pub unlogged_offsets: UnloggedOffsets,
    pub progress: Progress,
    pub refused: RefusedSends,
    pub waiting: Waiting,
    pub long_requests: LongRequests,
    pub lookups: Lookups,
    pub resends: Resends,
    pub send_backs: UncommittedSendBacks,
    pub indexing: Indexing,
    pub delivery: Delivery,
    pub lanes: Lanes,
    /// `None` if no follower may connect.
    pub replicas: Option<Replicas>,
    pub complaints: Complaints,
    pub pulse: Watchdog,
    /// Something should not wait for the next tick, such as a new lane for its scheduler.
    pub needs_tick: bool,
}

impl Broker {
    pub fn edge(&self) -> HighWatermark {
        HighWatermark { committed: self.ledger.committed(), generation: self.retention.generation }
    }

    /// Sends wait before the budget is spent, which leaves the rest of it to releases.
    pub fn has_room_for_sends(&self) -> bool {
        self.ledger.dirty() < self.ledger.dirty_budget / 4 * 3 && self.followers_keep_up()
    }

    pub fn read_clock(&mut self) {
        let was_held = !self.clock.held_back().is_zero();
        self.clock.observe(Reading::take());
        if !was_held {
            self.warn_if_clock_is_held();
        }
        self.log_clock();
    }

    pub fn log_clock(&mut self) {
        self.ledger.set_time(self.clock.now());
        if self.clock.mark() != self.ledger.state().clock {
            self.ledger.append(&Record::Clock(self.clock.mark()));
            self.ledger.await_commit();
            self.lanes.touch_all();
        }
    }

    pub fn warn_if_clock_is_held(&self) {
        if !self.clock.held_back().is_zero() {
            log::error!(
                "the clock has leapt {} s ahead, so releases and retention go by elapsed time; \
                 correct the clock, or run `duemq clock accept` if it is right",
                self.clock.held_back().as_secs()
            );
        }
    }

    /// Wakes what waits for the indexes that have grown.
    pub fn receive_from_dispatcher(&mut self, hung_up: bool) {
        let was_catching_up = self.indexing.is_catching_up();
        for index in self.indexing.receive(hung_up) {
            self.waiting.wake(index);
            match index {
                IndexId::Lane(lane) => self.lanes.touch(lane),
                IndexId::Queue(queue) if self.ledger.state().topics.get(queue.topic).is_none() => {
                    self.indexing.forget(index)
                }
                IndexId::Queue(_) => {}
            }
        }
        if was_catching_up && !self.indexing.is_catching_up() {
            self.waiting.wake_all();
            self.lanes.touch_all();
        }
    }

    /// Lets the other processes get on with what has changed.
    pub fn serve_peers(&mut self) {
        if !self.ledger.is_confirmed() {
            return;
        }
        let edge = self.edge();
        self.indexing.assign(edge);
        self.hand_out_jobs();
        self.lanes.serve(&mut self.ledger, &self.indexing, &self.clock, edge);
    }

    pub fn publish_backlog(&self) {
        let Some(tallies) = &self.ledger.tallies else { return };
        self.ledger
            .state()
            .lanes
            .iter()
            .for_each(|(&lane, state)| tallies.set_pending(lane, state.pending()));
    }

    pub fn publish_counters(&self) {
        let counters = &self.pulse.metrics;
        self.resends.publish_answered(self.ledger.committed(), counters);
        counters.set(Counter::DirtyBytes, self.ledger.dirty());
        counters.set(Counter::DirtyBudget, self.ledger.dirty_budget);
        counters.set(Counter::Connections, self.clients.count() as u64);
        counters.set(Counter::BufferedBytes, self.clients.buffered as u64);
        counters.set(Counter::Committed, self.ledger.log.end().0);
        counters.set(Counter::Indexed, self.indexing.indexed().0);
        counters.set(Counter::SyncingSince, self.ledger.syncing_since().unwrap_or(0) as u64);
        counters.set(Counter::DiskFull, self.ledger.space.report().shortage.as_deref().is_some().into());
        counters.set(Counter::ClockHeldBackMillis, self.clock.held_back().as_millis() as u64);
    }
}
