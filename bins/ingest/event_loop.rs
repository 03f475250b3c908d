//! The loop that turns events into work. Each round ends with one write to the log.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::clock::monotonic;
use duemq_host::config::DirtyBudget;
use duemq_host::process::{Runtime, Watchdog};
use duemq_host::storage::StoreLock;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use mio::event::Event;
use mio::{Events, Interest, Poll, Registry};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use crate::broker::Broker;
use crate::peers::Hub;
use crate::requests::Readers;
use crate::source::Source;
use crate::turn::TurnRecorder;

/// How long a stop waits for clients to take their last answers.
const LAST_ANSWERS: Duration = Duration::from_secs(1);
/// Senders that the last answers woke get to write their next request before the reset. If a write
/// meets the reset, the Java client leaves its other requests to time out, and cannot retry them.
const QUIET_BEFORE_RESET: Duration = Duration::from_millis(100);
const TICKS_BETWEEN_WARNINGS: u64 = 120;

pub struct EventLoop {
    poll: Poll,
    signals: Signals,
    hub: Hub,
    runtime: Runtime,
    broker: Broker,
    readers: Readers,
    published_lanes: Vec<Lane>,
    next_tick: Instant,
    ticks: u64,
    /// A background job spent its budget in the last turn, and goes on in the next.
    has_background_work: bool,
    stopping: bool,
    is_signalled: bool,
    _lock: StoreLock,
}

pub fn watch_signals(registry: &Registry) -> io::Result<Signals> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    registry.register(&mut signals, Source::Signal.token(), Interest::READABLE)?;
    Ok(signals)
}

impl EventLoop {
    pub fn new(
        poll: Poll,
        signals: Signals,
        hub: Hub,
        runtime: Runtime,
        broker: Broker,
        lock: StoreLock,
    ) -> Result<Self> {
        let published_lanes = broker.ledger.state().lanes_in_use();
        runtime.publish_lanes(&published_lanes)?;
        let (readers, next_tick) = (Readers::default(), Instant::now());
        Ok(EventLoop {
            poll,
            signals,
            hub,
            runtime,
            broker,
            readers,
            published_lanes,
            next_tick,
            ticks: 0,
            has_background_work: false,
            stopping: false,
            is_signalled: false,
            _lock: lock,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let Broker { config, identity, ledger, .. } = &self.broker;
        let addresses = config.network.listen_addresses();
        let names = addresses.get(2).map_or(String::new(), |names| format!(", name service on {names}"));
        let status = format!("broker on {} and {}{names}", addresses[0], addresses[1]);
        let (store, pending) = (config.store.root().display(), ledger.state().pending());
        log::info!(
            "{status}, known to clients as {}; store {store}, {pending} messages pending",
            identity.address
        );
        self.broker.publish_counters();
        self.publish_standing()?;
        self.broker.pulse.report(true, &status);

        let mut events = Events::with_capacity(1024);
        let mut turns = TurnRecorder::start(&self.broker.pulse.metrics);
        // Look-ups and long requests that were read before a stop get their answers too.
        while !self.stopping || !self.broker.lookups.is_empty() || !self.broker.long_requests.is_empty() {
            let Broker { ledger, waiting, lookups, lanes, .. } = &self.broker;
            let lookups = lookups.deadline().filter(|_| self.broker.has_room_for_sends());
            let deadlines = [ledger.deadline(), waiting.deadline(), lookups, lanes.deadline()];
            let deadline = deadlines.into_iter().flatten().fold(self.next_tick, Instant::min);
            let has_work = (!self.stopping
                && (self.readers.has_work(&self.broker) || self.broker.clients.has_backlog))
                || self.broker.has_jobs_to_hand_out()
                || self.broker.clients.has_more_to_flush()
                || self.broker.needs_tick
                || self.has_background_work;
            let has_sync = ledger.has_sync_for_a_lull();
            self.wait(&mut events, if has_work || has_sync { Instant::now() } else { deadline })?;
            let started = Instant::now();
            if has_sync && !has_work && events.is_empty() {
                self.broker.pulse.metrics.set(Counter::SyncingSince, monotonic().0 as u64);
                self.broker.ledger.sync_here();
            }
            self.round(&events)?;
            turns.record(started, &self.broker.pulse.metrics);
        }
        self.stop(&mut events)
    }

    fn wait(&mut self, events: &mut Events, deadline: Instant) -> io::Result<()> {
        match self.poll.poll(events, Some(deadline.saturating_duration_since(Instant::now()))) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            result => result,
        }
    }

    fn round(&mut self, events: &Events) -> Result<()> {
        self.broker.read_clock();
        self.broker.ledger.collect_sync();
        events.iter().for_each(|event| self.handle(event));
        self.broker.waiting.begin_turn();
        self.broker.ship(false);
        if events.iter().any(|event| Source::of(event.token()) == Source::Synced)
            || !self.broker.ledger.is_confirmed()
        {
            // The news may be from etcd.
            self.review_replicas()?;
        }
        // Releases and their consumers first: reading requests is the long part of a busy round.
        self.broker.serve_peers();
        self.broker.ledger.write();
        self.flush();

        let committed = self.broker.ledger.committed();
        self.broker.serve_lookups();
        self.broker.answer_inquiries();
        if !self.stopping {
            if self.broker.clients.has_backlog {
                self.accept();
            }
            self.readers.serve(&mut self.broker);
        }
        let now = Instant::now();
        self.broker.expire_waiting(now);
        if std::mem::take(&mut self.broker.needs_tick) || now >= self.next_tick {
            self.next_tick = now + Watchdog::INTERVAL;
            self.tick(now)?;
        }
        self.work_in_background(now);
        self.broker.hand_out_jobs();
        self.broker.ledger.write();
        if self.broker.ledger.committed() != committed {
            // A new segment commits all before it, and no sync will end to say so.
            self.broker.serve_peers();
            self.broker.ledger.write();
        }
        self.flush();
        Ok(())
    }

    /// Gives each job that can be too long for one turn its budget.
    fn work_in_background(&mut self, now: Instant) {
        let broker = &mut self.broker;
        let have_more = [
            broker.continue_long_requests(),
            broker.forget_departed(),
            broker.expire_members(now),
            broker.rebalances.send(&broker.groups, &mut broker.clients),
            broker.retention.trim(&mut broker.ledger, &broker.pulse.metrics),
            broker.empty_deleted_topics(),
            broker.check_transactions(),
        ];
        self.has_background_work = have_more.contains(&true);
    }

    /// The counters first, so that a tool which reads the log sees all that a client was told.
    fn flush(&mut self) {
        self.broker.ship(false);
        self.broker.publish_counters();
        self.broker.clients.flush(self.broker.ledger.committed());
    }

    fn handle(&mut self, event: &Event) {
        let (broker, hung_up) = (&mut self.broker, event.is_read_closed() || event.is_error());
        match Source::of(event.token()) {
            Source::Synced | Source::Peer(Role::Ingest | Role::Console) => {}
            Source::Signal => self.signals.pending().for_each(|signal| self.on_signal(signal)),
            Source::Listener => broker.clients.has_backlog = true,
            Source::Hub => self.welcome_peers(),
            Source::Peer(Role::Dispatcher) => broker.receive_from_dispatcher(hung_up),
            Source::Peer(Role::Shipper) => {
                broker.replicas.iter_mut().for_each(|replicas| replicas.receive(hung_up))
            }
            Source::Peer(Role::Delivery) => {
                broker
                    .delivery
                    .receive(hung_up)
                    .into_iter()
                    .for_each(|(id, outcome)| broker.finish_job(id, outcome));
            }
            Source::Peer(Role::Scheduler(lane)) => {
                broker.lanes.receive(lane, hung_up, &broker.ledger, &mut broker.indexing)
            }
            Source::Client(id) => {
                broker.clients.mark_writable(id);
                if (event.is_readable() || hung_up)
                    && let Some(connection) = broker.clients.get(id)
                {
                    connection.readable = true;
                    connection.hung_up |= hung_up;
                    self.readers.add(id, connection.is_known);
                }
            }
        }
    }

    fn on_signal(&mut self, signal: i32) {
        if signal != SIGHUP {
            (self.stopping, self.is_signalled) = (true, true);
            return;
        }
        match DirtyBudget::in_force(&self.runtime, Role::Ingest, |config| config.ingest_dirty) {
            Ok(bytes) => self.broker.ledger.dirty_budget = bytes,
            Err(error) => log::error!("the dirty budget stays as it is: {error:#}"),
        }
    }

    fn accept(&mut self) {
        // A link to another process takes three files, and six while it is made.
        let other_files = 64 + 4 * self.published_lanes.len();
        if let Err(error) = self.broker.clients.accept(self.poll.registry(), other_files) {
            self.broker
                .complaints
                .warn("connections left waiting", format_args!("cannot accept a connection: {error}"));
        }
    }

    fn welcome_peers(&mut self) {
        let (hub, registry, broker) = (&mut self.hub, self.poll.registry(), &mut self.broker);
        let store = broker.ledger.log.store().clone();
        for arrival in hub.arrivals(registry) {
            let role = arrival.0.role;
            let welcomed = match role {
                Role::Ingest | Role::Console => continue,
                Role::Shipper => match &mut broker.replicas {
                    Some(replicas) => {
                        hub.welcome(arrival, &store, registry).map(|link| replicas.connect(link))
                    }
                    None => continue,
                },
                Role::Dispatcher => {
                    hub.welcome(arrival, &store, registry).map(|link| broker.indexing.connect(link))
                }
                Role::Scheduler(lane) => {
                    hub.welcome(arrival, &store, registry).map(|link| broker.lanes.connect(lane, link))
                }
                Role::Delivery => hub.welcome(arrival, &store, registry).map(|link| {
                    broker.delivery.connect(link);
                    broker.waiting.take_back_jobs();
                    broker.lookups.take_back_jobs();
                }),
            };
            if let Err(error) = welcomed {
                log::warn!("cannot link to {role}: {error:#}");
            }
        }
    }

    fn tick(&mut self, now: Instant) -> Result<()> {
        self.accept();
        self.welcome_peers();
        self.review_replicas()?;
        self.publish_standing()?;
        self.broker.ship(true);
        let broker = &mut self.broker;
        broker.pulse.beat();
        broker.log_offsets();
        broker.publish_backlog();
        broker.ledger.tick(broker.retention.longest_segment_use());
        let generation = broker.retention.generation;
        broker.retention.tick(&mut broker.ledger, broker.clock.now());
        if broker.retention.generation != generation {
            broker.lanes.touch_all();
        }
        broker.lanes.renew_view_of_timers(broker.edge());
        broker.serve_peers();
        broker.needs_tick |= broker.clients.tidy(now);
        broker.groups.expire_new_topics(now);
        broker.rebalances.repeat_owed();
        broker.locks.expire(now);
        broker.waiting.tidy();
        broker.expire_relays(now);
        broker.start_checking_transactions();
        broker
            .progress
            .sweep(now, &broker.ledger.state().topics, |client| broker.clients.peer(client).is_some());
        broker.rates.sample(&broker.ledger.state().topics);
        broker.resends.tick(broker.clock.now());
        broker.complaints.tick();
        broker.audit.tick();
        broker.denials.expire(broker.clock.now());
        broker.reload_acl();
        broker.publish_routes();
        broker.pulse.metrics.set(Counter::NameServersMissed, broker.registrar.missed() as u64);
        if self.ticks.is_multiple_of(TICKS_BETWEEN_WARNINGS) {
            broker.warn_if_clock_is_held();
            broker.warn_if_table_is_unaccepted();
        }
        self.ticks += 1;
        let lanes = broker.ledger.state().lanes_in_use();
        if lanes != self.published_lanes {
            self.runtime.publish_lanes(&lanes)?;
            self.published_lanes = lanes;
        }
        Ok(())
    }

    fn review_replicas(&mut self) -> Result<()> {
        self.broker.review_replicas()?;
        self.broker.ship(false);
        self.stopping |=
            self.broker.replicas.as_ref().is_some_and(|replicas| replicas.followers.is_handing_over());
        Ok(())
    }

    fn publish_standing(&mut self) -> Result<()> {
        if let Some(status) = self.broker.replicas.as_mut().and_then(|it| it.take_status()) {
            self.runtime.publish_standing(Some(&status))?;
        }
        Ok(())
    }

    /// Every request that was read gets its answer. The others see a reset, and clients send them again.
    fn stop(mut self, events: &mut Events) -> Result<()> {
        self.broker.registrar.stop();
        self.broker.log_offsets();
        self.broker.dismiss_waiting();
        self.broker.ledger.close();
        let deadline = Instant::now() + LAST_ANSWERS;
        self.flush();
        while (self.broker.clients.has_unsent()
            || self.broker.ledger.committed() < self.broker.ledger.written())
            && Instant::now() < deadline
        {
            self.wait(
                events,
                if self.broker.clients.has_more_to_flush() { Instant::now() } else { deadline },
            )?;
            for event in events.iter() {
                match Source::of(event.token()) {
                    Source::Client(id) => self.broker.clients.mark_writable(id),
                    Source::Peer(Role::Shipper) => self.handle(event),
                    _ => {}
                }
            }
            self.flush();
        }
        if self.is_signalled {
            self.broker.replicas.iter().flat_map(|it| &it.elector).for_each(|it| it.leave());
        }
        self.broker.audit.tick();
        if self.broker.clients.count() > 0 {
            std::thread::sleep(QUIET_BEFORE_RESET);
        }
        log::info!("stopped, with {} messages pending", self.broker.ledger.state().pending());
        if !self.is_signalled {
            crate::replication::restart();
        }
        Ok(())
    }
}
