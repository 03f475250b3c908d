//! The core as its shell sees it: a start, a step, and a few questions.

use std::collections::BTreeMap;

use duemq_model::metrics::Metrics;
use duemq_model::names::TRACE_TOPIC;
use duemq_model::record::Record;
use duemq_model::segment::SegmentHeader;
use duemq_model::state::{State, TopicConfig};
use duemq_model::units::{Monotonic, Now, Position, Queue, Time};

use crate::clock::{Clock, ClockStart};
use crate::consume::Rewinds;
use crate::context::{Common, Context};
use crate::dispatch::Services;
use crate::input::Input;
use crate::journal::{Journal, JournalStart};
use crate::mend_requests::MendRequests;
use crate::metadata::level_table;
use crate::neighbours::Neighbours;
use crate::ports::{Clients, Outputs, Ports};
use crate::produce::UnansweredSends;
use crate::rate_limited_log::RateLimitedLog;
use crate::reads::Indexes;
use crate::replication::{Followers, FollowersSetup};
use crate::retention::Retention;
use crate::settings::{LiveSettings, Settings};
use crate::statistics::Statistics;

/// What the core starts from.
pub struct CoreSetup {
    pub settings: Settings,
    pub live: LiveSettings,
    pub dirty_budget: u64,
    pub metrics: Metrics,
    /// Seeds every choice that the core makes by chance.
    pub seed: u64,

    /// What recovery has replayed, with this start's term if it has one.
    pub state: State,
    /// The last time in the log.
    pub last_ran: Time,
    /// The bytes in the log's files.
    pub log_bytes: u64,
    /// The header of the segment to start, at a base where no position has been used.
    /// Its span is chosen here.
    pub header: SegmentHeader,
    pub unanswered_sends: UnansweredSends,
    /// The ends of the queues at a loss, if consumers may still hold later offsets that the log does not know.
    pub ends_at_loss: Option<BTreeMap<Queue, u64>>,
    pub clock: ClockStart,
}

/// Every decision of a leading ingest. The same inputs at the same times give the same outputs.
pub struct Core {
    common: Common,
    services: Services,
}

impl Core {
    /// Starts a new segment, whose snapshot holds all that a start changes.
    pub fn start(setup: CoreSetup, now: Now, outputs: &mut dyn Outputs) -> Core {
        let CoreSetup { settings, mut state, metrics, last_ran, .. } = setup;
        let mut clock = Clock::start(&state, setup.clock, settings.max_clock_step, now);
        if let Some(doubts) = clock.changed_doubts(&state) {
            state.apply(&Record::Doubts(doubts));
        }
        state.apply(&Record::Clock(clock.mark()));
        level_table::apply_file_at_start(&mut state, &settings.levels_in_file, clock.time());

        let rewinds =
            setup.ends_at_loss.map(|ends| Rewinds::after_loss(ends, now.monotonic)).unwrap_or_default();
        let needs_trace_topic = settings.creates_trace_topic && state.topics.named(TRACE_TOPIC).is_none();
        let time = clock.time().max(last_ran);
        let CoreSetup { header, log_bytes, dirty_budget, .. } = setup;
        let start = JournalStart { state, header, log_bytes, time, last_ran, dirty_budget };
        let mut journal = Journal::start(start, &settings, metrics.clone(), outputs);
        let indexes = Indexes::new(journal.state(), journal.committed(), settings.tuning.index_interval);
        if needs_trace_topic {
            let topic = TopicConfig::new(journal.state().topics.next_id(), TRACE_TOPIC, 1);
            journal.append_twice(&Record::Topic(topic));
        }
        let common = Common {
            journal,
            indexes,
            mends: MendRequests::default(),
            neighbours: Neighbours::default(),
            settings,
            live: setup.live,
            is_write_permission_wiped: false,
            metrics,
            statistics: Statistics::default(),
            random: fastrand::Rng::with_seed(setup.seed),
            warnings: RateLimitedLog::default(),
            events: Vec::new(),
        };
        let services = Services::new(
            clock,
            Retention::new(common.journal.state(), now.monotonic),
            rewinds,
            setup.unanswered_sends,
            common.settings.scrub,
            now.monotonic,
        );
        Core { common, services }
    }

    /// Lets followers connect.
    /// It has to be called before the first step, once the first segment is on the disk.
    pub fn lead_followers(&mut self, setup: FollowersSetup, now: Monotonic) {
        let followers = Followers::new(setup, now);
        if followers.are_awaited() {
            log::info!("leading in epoch {}", self.state().epoch_history.epoch());
            self.common.journal.await_followers();
        }
        self.services.replicas_mut().lead(followers);
    }

    /// Takes one input.
    /// `now` must have been read after the input arrived, so that a delay never starts early.
    pub fn step(&mut self, now: Now, input: Input, ports: Ports) {
        let clock = self.services.clock_mut();
        clock.observe(now);
        let ports = Ports { log: ports.log, clients: ports.clients, outputs: ports.outputs };
        let mut context = Context::new(&mut self.common, ports, clock.time(), now.monotonic);
        self.services.step(&mut context, input);
    }

    /// When the next turn is due even if nothing happens. It is in the past if there is work to do.
    pub fn next_deadline(&self, clients: &dyn Clients) -> Monotonic {
        self.services.next_deadline(&self.common.journal, &self.common.indexes, clients)
    }

    /// What the log adds up to, with all that has been appended.
    pub fn state(&self) -> &State {
        self.common.journal.state()
    }

    pub fn live_settings(&self) -> &LiveSettings {
        &self.common.live
    }

    /// The broker's time at the last step.
    pub fn time(&self) -> Time {
        self.common.journal.time()
    }

    /// The replies whose gates are up to here may leave.
    pub fn committed(&self) -> Position {
        self.common.journal.committed()
    }

    /// The end of all that has been handed out to be written.
    pub fn written(&self) -> Position {
        self.common.journal.written()
    }

    /// How far the log that the core is handed has to be readable.
    pub fn readable_end(&self) -> Position {
        self.common.journal.floor()
    }

    /// Whether all that has been written is committed.
    pub fn is_fully_committed(&self) -> bool {
        self.committed() >= self.common.journal.written()
    }

    /// While this is false, a command that `needs_room` has to wait.
    pub fn has_room_for_sends(&self) -> bool {
        self.common.journal.has_room_for_sends()
    }

    /// Whether the core wants an `Input::Lull` if no event is waiting.
    pub fn wants_lull(&self) -> bool {
        self.common.journal.wants_lull()
    }

    /// Whether `Input::Close` would cut off no request that must have its response.
    pub fn is_drained(&self) -> bool {
        self.services.is_drained()
    }

    /// Whether this leader should stop, so that another replica can lead.
    pub fn is_handing_over(&self) -> bool {
        self.services.replicas().is_handing_over()
    }
}
