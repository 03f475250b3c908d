//! `/metrics`. All comes from the store and the counter files, so it is there while the other processes are frozen.

use std::fmt;

use anyhow::Result;
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::metrics::{BOUNDS_MICROS, Counter, Histogram, Metrics};
use duemq_model::replication::ReplicaStatus;
use duemq_store::Disk;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::Console;
use crate::sight::{Backlog, Process, Processes, Sight};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const REFUSALS: [(&str, Counter); 6] = [
    ("disk_full", Counter::RefusedDiskFull),
    ("bad_message", Counter::RefusedBadMessage),
    ("no_permission", Counter::RefusedNoPermission),
    ("no_topic", Counter::RefusedNoTopic),
    ("busy", Counter::RefusedBusy),
    ("other", Counter::RefusedOther),
];

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
enum Sample {
    Gauge(f64),
    Counter(u64),
    Histogram { sum: f64, buckets: Vec<(f64, u64)> },
}

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    samples: Vec<(Labels, Sample)>,
}

#[derive(Debug, Default)]
struct Families(Vec<Family>);

pub fn text(console: &Console) -> Result<String> {
    let (config, mut families) = (console.options.config()?, Families::default());
    families.of_processes(&Processes::watch(&console.runtime, &config));
    if let Some(tallies) = console.runtime.tallies() {
        families.of_tallies(&tallies, &console.runtime);
    }
    crate::cluster::standing(&console.runtime).iter().for_each(|standing| families.of_replicas(standing));
    let store = Sight::take(&console.options).and_then(|sight| families.of_store(&sight));
    families.one("store_readable", "Whether the console can read the store.", gauge(store.is_ok()));
    let (mut registry, mut out) = (Registry::with_prefix("duemq"), String::new());
    registry.register_collector(Box::new(families));
    text::encode(&mut out, &registry)?;
    Ok(out)
}

fn gauge(value: impl Into<u64>) -> Sample {
    Sample::Gauge(value.into() as f64)
}

fn seconds(millis: u64) -> Sample {
    Sample::Gauge(millis as f64 / 1000.0)
}

fn histogram(histogram: &Histogram) -> Sample {
    let bounds = BOUNDS_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
    Sample::Histogram {
        sum: histogram.sum().as_secs_f64(),
        buckets: bounds.zip(histogram.counts()).collect(),
    }
}

fn label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}

impl Families {
    fn many(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, Sample)>,
    ) {
        self.0.push(Family { name, help, samples: samples.into_iter().collect() });
    }

    fn one(&mut self, name: &'static str, help: &'static str, sample: Sample) {
        self.many(name, help, [(Vec::new(), sample)]);
    }

    fn of_processes(&mut self, processes: &Processes) {
        let mut each = |name, help, sample: fn(&Process) -> Option<Sample>| {
            self.many(
                name,
                help,
                processes
                    .0
                    .iter()
                    .filter_map(|process| Some((label("process", &process.name), sample(process)?))),
            );
        };
        each("process_up", "Whether the process is doing its job.", |process| Some(gauge(process.is_up())));
        each("process_heartbeat_age_seconds", "Time since its working loop last came round.", |process| {
            process.silence_ms.map(seconds)
        });
        each("process_restarts", "Starts after the first.", |process| {
            Some(Sample::Counter(process.restarts))
        });
        each("process_memory_bytes", "Its anonymous memory.", |process| process.memory_bytes.map(gauge));
        each("dirty_bytes", "Written and not synced.", |process| process.dirty_bytes.map(gauge));
        each("dirty_budget_bytes", "The most that may be written and not synced.", |process| {
            process.dirty_budget.map(gauge)
        });
        for (name, help, counter) in [
            (
                "clamped",
                "Sends that asked for a level above the table and got the highest.",
                Counter::Clamped,
            ),
            ("resends", "Resends that were answered with their first result.", Counter::Resends),
            ("denied_requests", "Requests that the ACL denied.", Counter::Denied),
            ("dropped_connections", "Connections that were closed for a limit.", Counter::DroppedConnections),
            ("damaged_records", "Damaged records met.", Counter::Damaged),
            (
                "expired_unconsumed",
                "Messages that expired before the slowest group had read them.",
                Counter::ExpiredUnconsumed,
            ),
        ] {
            self.one(name, help, Sample::Counter(processes.total(counter)));
        }
        self.one(
            "name_servers_missed",
            "Name servers that do not have the broker's routes.",
            gauge(processes.total(Counter::NameServersMissed)),
        );
        self.one("connections", "Clients' connections.", gauge(processes.total(Counter::Connections)));
        self.one(
            "buffered_bytes",
            "What those connections hold in the broker's memory.",
            gauge(processes.total(Counter::BufferedBytes)),
        );
        self.one(
            "disk_full",
            "Whether sends are refused for lack of space.",
            gauge(processes.total(Counter::DiskFull)),
        );
        self.one(
            "sync_wait_seconds",
            "How long the sync that is under way has taken.",
            Sample::Gauge(processes.sync_wait().as_secs_f64()),
        );
        let longest = |counters: [Counter; 2]| {
            let [present, previous] = counters.map(|counter| processes.total(counter));
            Sample::Gauge(present.max(previous) as f64 / 1e6)
        };
        self.one(
            "longest_turn_seconds",
            "The longest round of ingest's event loop in the last one to two minutes.",
            longest(Counter::LONGEST_TURN),
        );
        self.one(
            "longest_turn_cpu_seconds",
            "The most CPU time that one such round took.",
            longest(Counter::LONGEST_TURN_CPU),
        );
        self.one(
            "clock_held_back_seconds",
            "A leap of the clock that is not followed.",
            seconds(processes.total(Counter::ClockHeldBackMillis)),
        );
    }

    fn of_replicas(&mut self, standing: &ReplicaStatus) {
        self.one("replica_is_leader", "Whether this broker leads its group.", gauge(standing.is_leader));
        self.one("replica_epoch", "The epoch in which it leads or follows.", gauge(standing.epoch));
        self.one("replica_in_sync", "Whether it has all that is committed.", gauge(standing.is_in_sync));
        self.one("replica_lag_bytes", "What it lacks of the committed log.", gauge(standing.lag_bytes));
        self.one(
            "replica_stalled",
            "Whether a leader refuses requests, or a follower copies nothing.",
            gauge(standing.trouble.is_some()),
        );
        self.one(
            "replica_etcd_failing",
            "Whether etcd does not answer it.",
            gauge(standing.etcd_trouble.is_some()),
        );
        let followers =
            || standing.followers.iter().map(|follower| (label("follower", follower.address), follower));
        self.many(
            "follower_in_sync",
            "Whether the leader's follower is in sync.",
            followers().map(|(labels, follower)| (labels, gauge(follower.is_in_sync))),
        );
        self.many(
            "follower_lag_bytes",
            "What it lacked when it last spoke.",
            followers().map(|(labels, follower)| (labels, gauge(follower.lag_bytes))),
        );
    }

    fn of_tallies(&mut self, tallies: &Metrics, runtime: &Runtime) {
        for (name, help, tally) in [
            ("sends", "Messages stored for producers.", Counter::Sends),
            ("cancels", "Pending messages that were cancelled or replaced.", Counter::Cancels),
            ("retries", "Messages that went to a group's retry topic.", Counter::Retries),
            ("dead_letters", "Messages that became dead letters.", Counter::DeadLetters),
        ] {
            self.one(name, help, Sample::Counter(tallies.get(tally)));
        }
        self.many(
            "refusals",
            "Refused sends.",
            REFUSALS.map(|(cause, tally)| (label("cause", cause), Sample::Counter(tallies.get(tally)))),
        );
        self.one("sync_seconds", "Syncs of the log.", histogram(&tallies.syncs()));
        let lateness =
            runtime.lanes().into_iter().map(|lane| (label("lane", lane), histogram(&tallies.lateness(lane))));
        self.many("lane_lateness_seconds", "From a message's due time to its release.", lateness);
    }

    fn of_store(&mut self, sight: &Sight) -> Result<()> {
        let backlogs = sight.backlogs(&[sight.now])?;
        let mut each = |name, help, sample: &dyn Fn(&Backlog) -> Sample| {
            self.many(
                name,
                help,
                backlogs.iter().map(|(lane, backlog)| (label("lane", lane), sample(backlog))),
            );
        };
        each("lane_pending", "Messages that wait.", &|backlog| gauge(backlog.pending));
        each("lane_overdue", "Those of them that are due.", &|backlog| gauge(backlog.due[0]));
        each("lane_oldest_overdue_seconds", "How long the first of those has been due.", &|backlog| {
            Sample::Gauge(backlog.first_due.map_or(0.0, |due| sight.now.since(due).as_secs_f64()))
        });
        let braked = backlogs.keys().map(|&lane| (label("lane", lane), gauge(sight.brake(lane).is_some())));
        self.many("lane_braked", "Whether a pause or a throttle holds the lane back.", braked);
        self.one(
            "open_transactions",
            "Neither committed nor rolled back.",
            gauge(sight.state.open_transactions.len() as u64),
        );

        let lags = sight.lags();
        let of_groups = lags
            .iter()
            .filter_map(|lag| Some(([label("group", lag.group?), label("topic", lag.topic)].concat(), lag)));
        self.many(
            "group_lag_messages",
            "Released, and not committed by the group.",
            of_groups.clone().map(|(labels, lag)| (labels, gauge(lag.messages))),
        );
        let ages = of_groups.map(|(labels, lag)| {
            (labels, Sample::Gauge(lag.oldest.map_or(0.0, |oldest| sight.now.since(oldest).as_secs_f64())))
        });
        self.many("group_lag_seconds", "How long the oldest of those has been in its queue.", ages);
        let dead_letters =
            sight.dead_letters().into_iter().map(|(group, count)| (label("group", group), gauge(count)));
        self.many("group_dead_letters", "Neither replayed nor purged.", dead_letters);
        self.one(
            "retention_seconds",
            "How long a released message is kept.",
            Sample::Gauge(sight.config.retention.keep.as_secs_f64()),
        );

        let disk = Disk::of(&FileSystem, sight.config.store.log(), sight.config.min_free_bytes)?;
        self.one("disk_size_bytes", "The size of the log's file system.", gauge(disk.size));
        self.one("disk_free_bytes", "What is free of it.", gauge(disk.free));
        self.one("disk_min_free_bytes", "Sends are refused with less than this free.", gauge(disk.floor));
        Ok(())
    }
}

impl Collector for Families {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, samples } in &self.0 {
            let kind = match samples.first() {
                None => continue,
                Some((_, Sample::Gauge(_))) => MetricType::Gauge,
                Some((_, Sample::Counter(_))) => MetricType::Counter,
                Some((_, Sample::Histogram { .. })) => MetricType::Histogram,
            };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, sample) in samples {
                if labels.is_empty() {
                    sample.encode(&mut family)
                } else {
                    sample.encode(&mut family.encode_family(labels)?)
                }?;
            }
        }
        Ok(())
    }
}

impl Sample {
    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Sample::Gauge(value) => encoder.encode_gauge(value),
            Sample::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Sample::Histogram { sum, buckets } => encoder.encode_histogram::<NoLabelSet>(
                *sum,
                buckets.iter().map(|(_, count)| count).sum(),
                buckets,
                None,
            ),
        }
    }
}
