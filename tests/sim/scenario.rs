//! What a seed decides before its run starts: the settings, the faults and the mix of operations.
//!
//! Each seed turns on only some faults and operations. With all of them at once, the common ones
//! would keep the broker from ever reaching the states in which the rare ones matter.

use std::time::Duration;

use duemq_core::{LiveSettings, Settings};
use duemq_model::identity::BrokerIdentity;
use duemq_model::levels::LevelTable;
use duemq_model::maintenance::ScrubSettings;
use duemq_model::retention::RetentionSettings;
use duemq_model::settings::{Flush, LevelOverflow, Quotas, TransactionChecks};
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_model::units::KIB;
use fastrand::Rng;
use jiff::tz::TimeZone;

use crate::clients::Operation;
use crate::disk::DiskSettings;
use crate::faults::Fault;
use crate::host::HostId;
use crate::message::Topic;
use crate::random::Random;
use crate::replication::{ReplicaScenario, address_of};
use crate::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, YEAR};

pub const CLUSTER_NAME: &str = "cluster";
pub const BROKER_NAME: &str = "broker-a";

/// How many of a hundred single brokers meet a storm: crash follows crash, so that processes die while they
/// still mend what the last one left.
const STORM_PERCENT: u32 = 40;

/// Everything about a run that stays the same throughout.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// `None` for a single broker.
    pub replicas: Option<ReplicaScenario>,
    pub settings: Settings,
    pub live_settings: LiveSettings,
    pub worker_tuning: duemq_workers::Tuning,
    pub dirty_budget: u64,
    pub disk: DiskSettings,
    /// Whether the kernel ever says that the clock is synchronised.
    pub has_time_service: bool,
    pub latencies: Latencies,
    pub workload: Workload,
    /// The faults that are on, each with its weight.
    pub faults: Vec<(Fault, u32)>,
    /// How many of a hundred steps of the workload are faults.
    pub fault_percent: u32,
}

/// The longest that each kind of thing takes while nothing is wrong.
#[derive(Clone, Copy, Debug)]
pub struct Latencies {
    /// A message between two processes, or between a client and ingest.
    pub link: Duration,
    pub sync: Duration,
    /// Any other background task.
    pub task: Duration,
    /// From the end of a process to its next start.
    pub restart: Duration,
    /// Between two readings of ingest's stopwatch. When this is long, long jobs take many turns.
    pub stopwatch: Duration,
}

/// A run is some bursts of requests and faults, with a gap after each.
#[derive(Clone, Debug)]
pub struct Workload {
    pub bursts: u32,
    pub max_steps_per_burst: u32,
    /// The longest time between two steps of a burst.
    pub pace: Duration,
    /// The longest gap, and the longest delay of a message.
    pub horizon: Duration,
    /// The operations that are on, each with its weight.
    pub operations: Vec<(Operation, u32)>,
    /// The topics that producers send to, each with its weight.
    pub topics: Vec<(Topic, u32)>,
    pub keys: u32,
    pub max_padding: u64,
}

impl Scenario {
    /// `extra_faults` are on besides those that the seed chooses.
    pub fn choose(rng: &mut Rng, has_replicas: bool, extra_faults: &[Fault]) -> Scenario {
        let mut workload = Workload::choose(rng);
        let mut faults = choose_some(rng, Fault::SURVIVED);
        let mut latencies = Latencies::choose(rng);
        let mut fault_percent = rng.pick(&[3, 15, 30, 50, 50]);
        if has_replicas {
            fault_percent = fault_percent.max(20);
            ReplicaScenario::adapt_workload(&mut workload, rng);
            ReplicaScenario::adapt_faults(&mut faults, rng);
        } else if rng.percent(STORM_PERCENT) {
            fault_percent = rng.pick(&[70, 90]);
            workload.max_steps_per_burst *= 4;
            workload.pace = rng.span(MILLISECOND, 50 * MILLISECOND);
            latencies.restart = workload.pace / 20;
            faults.push((Fault::Kill, 200));
        }
        faults.extend(extra_faults.iter().map(|&fault| (fault, 10)));
        Scenario {
            replicas: has_replicas.then(|| ReplicaScenario::choose(rng)),
            settings: choose_settings(rng, workload.horizon),
            live_settings: choose_live_settings(rng, workload.horizon),
            worker_tuning: choose_worker_tuning(rng, latencies),
            dirty_budget: rng.magnitude(4 * KIB, 64 * KIB),
            disk: DiskSettings { sector_len: rng.pick(&[64, 512]), cold_percent: rng.pick(&[0, 0, 10, 60]) },
            has_time_service: rng.bool(),
            latencies,
            workload,
            faults,
            fault_percent,
        }
    }

    pub fn hosts(&self) -> usize {
        self.replicas.map_or(1, |replicas| replicas.hosts())
    }
}

impl Latencies {
    fn choose(rng: &mut Rng) -> Latencies {
        Latencies {
            link: rng.span(20 * MICROSECOND, 10 * MILLISECOND),
            sync: rng.span(100 * MICROSECOND, 50 * MILLISECOND),
            task: rng.span(100 * MICROSECOND, 200 * MILLISECOND),
            restart: rng.span(MILLISECOND, 2 * SECOND),
            stopwatch: rng.pick(&[1, 1, 50, 600]) * MICROSECOND,
        }
    }
}

impl Workload {
    fn choose(rng: &mut Rng) -> Workload {
        let mut operations = choose_some(rng, Operation::WEIGHTS);
        operations.push((Operation::Send, 40));
        Workload {
            bursts: rng.u32(1..=5),
            max_steps_per_burst: rng.pick(&[20, 40, 80]),
            pace: rng.span(MILLISECOND, 2 * SECOND),
            horizon: rng.pick(&[5 * SECOND, 30 * SECOND, 5 * MINUTE, HOUR, 3 * DAY, 2 * YEAR]),
            operations,
            topics: vec![
                (Topic::Orders, 12),
                (Topic::Payments, rng.pick(&[1, 2, 6])),
                (Topic::Campaign, rng.pick(&[0, 1, 12])),
                (Topic::Scratch, rng.pick(&[6, 24])),
            ],
            keys: rng.u32(1..=8),
            max_padding: rng.pick(&[16, 200, 3000]),
        }
    }
}

/// About half of `items`, with their weights varied.
fn choose_some<T: Copy>(rng: &mut Rng, items: &[(T, u32)]) -> Vec<(T, u32)> {
    let choose = |&(item, weight): &(T, u32)| rng.bool().then(|| (item, weight * rng.u32(1..=3)));
    items.iter().filter_map(choose).collect()
}

/// A table of a few levels, in no order.
pub fn choose_levels(rng: &mut Rng, horizon: Duration) -> LevelTable {
    let count = rng.usize(1..=3);
    let delays = (0..count).map(|_| Duration::from_secs(rng.magnitude(1, horizon.as_secs())));
    LevelTable::new(delays.collect()).expect("the table has a few levels")
}

fn choose_settings(rng: &mut Rng, horizon: Duration) -> Settings {
    let address = address_of(HostId(0));
    Settings {
        identity: BrokerIdentity::new(CLUSTER_NAME, BROKER_NAME, address),
        flush: if rng.percent(30) { Flush::Async } else { Flush::Sync },
        segment_size: rng.pick(&[4, 4, 8, 32]) * KIB,
        levels_in_file: choose_levels(rng, horizon),
        creates_trace_topic: rng.percent(10),
        max_messages_per_pull: rng.pick(&[2, 32]),
        max_clock_step: rng.pick(&[SECOND, MINUTE]),
        scrub: ScrubSettings {
            bytes_per_second: rng.pick(&[0, 16 * KIB, 2048 * KIB]),
            interval: rng.span(SECOND, HOUR),
        },
        has_name_servers: rng.percent(10),
        time_zone: TimeZone::UTC,
        tuning: duemq_core::Tuning {
            bytes_between_snapshots: rng.magnitude(KIB, 64 * KIB),
            recent_keys: rng.pick(&[32, 64, 1024]),
            tail_entries: rng.pick(&[1, 8, 32_768]),
            index_interval: rng.pick(&[0, 5, 40]) * MILLISECOND,
            offer_lead: rng.pick(&[0, 20, 400]) * MILLISECOND,
            ..duemq_core::Tuning::default()
        },
    }
}

fn choose_live_settings(rng: &mut Rng, horizon: Duration) -> LiveSettings {
    const EVERY_HOUR: u32 = (1 << 24) - 1;
    LiveSettings {
        auto_create_topics: true,
        auto_create_groups: true,
        broker_permission: PERM_READ | PERM_WRITE,
        default_queues: 2,
        max_body: 64 * KIB as usize,
        level_overflow: rng.pick(&[LevelOverflow::Reject, LevelOverflow::Clamp]),
        longest_timer: 100 * YEAR,
        quotas: Quotas::default(),
        dedup_window: rng.span(10 * MILLISECOND, horizon.min(3 * DAY)),
        transaction_checks: TransactionChecks {
            first_after: rng.span(10 * MILLISECOND, 6 * SECOND),
            interval: rng.span(100 * MILLISECOND, 30 * SECOND),
            max: rng.u32(1..=3),
        },
        retention: RetentionSettings {
            keep: rng.span(2 * SECOND, horizon.min(3 * DAY)),
            hours: EVERY_HOUR,
            max_used_percent: 75,
        },
    }
}

fn choose_worker_tuning(rng: &mut Rng, latencies: Latencies) -> duemq_workers::Tuning {
    duemq_workers::Tuning {
        records_per_step: rng.pick(&[4, 64, 8192]),
        ends_per_progress: rng.pick(&[1, 4096]),
        checkpoint_log_bytes: rng.magnitude(KIB, 1 << 30),
        checkpoint_interval: rng.span(100 * MILLISECOND, 20 * SECOND),
        sort_log_bytes: rng.magnitude(256, 16 * KIB),
        // A sort that finds nothing to do has to end within the interval, or the next would follow at once.
        sort_interval: rng.span(10 * MILLISECOND, SECOND).max(3 * latencies.task),
        records_per_sort: rng.pick(&[16, 65_536]),
        items_per_run: rng.pick(&[4, 16, 65_536]),
        min_run_weight: rng.pick(&[4, 16_384]),
        tickets_per_offer: rng.pick(&[1, 3, 8, 2048]),
        cold_reads_in_flight: rng.pick(&[1, 8]),
        ..duemq_workers::Tuning::default()
    }
}
