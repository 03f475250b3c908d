//! `duemq bench`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use duemq_client::Dialer;
use duemq_client::bench::{
    Arrivals, BODY_LEN_MIN, BenchTarget, ClosedLoopLoad, DelayPlan, DeliveryFaults, OpenLoopLoad, Workload,
};
use duemq_host::clock::wall_time;
use duemq_host::stream::resolve;
use duemq_model::lane::Lane;
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::units::{MIB, Time};
use duemq_remoting::frame::Encoding;
use serde::Serialize;

use crate::context::{Options, user};

const QUEUES: u16 = 4;
/// A level that is longer makes for too long a wait.
const LONGEST_LEVEL: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Arguments {
    /// A broker of duemq or of RocketMQ, not its name server [default: the one in broker.conf]
    #[arg(short, long, value_name = "HOST:PORT")]
    broker: Option<String>,
    /// What to measure. RocketMQ has timers from 5.0 on
    #[arg(long, value_name = "WHAT", value_delimiter = ',', default_value = "sends,single,lateness")]
    measure: Vec<Measure>,
    /// How long each measurement sends
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// The most that one measurement sends, which bounds its disk use
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u64).range(4..=65_536))]
    max_mib: u64,
    /// The size of each body
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = value_parser!(u64).range(BODY_LEN_MIN as u64..=MIB))]
    body_bytes: u64,
    /// Messages a second, for lateness
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    rate: u32,
    /// For sends and burst
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=10_000))]
    connections: u16,
    /// Unanswered sends on each of those connections
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1024))]
    in_flight: u16,
    /// Write headers as JSON, which stock clients do by default, and not in the faster binary form
    #[arg(long)]
    json_headers: bool,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Measure {
    /// Delayed sends a second, with many in flight
    Sends,
    /// The same, one at a time
    Single,
    /// Of the shortest level, at a waiting consumer
    Lateness,
    /// The lateness of timers
    Timers,
    /// Releases a second, of timers that are due in one instant
    Burst,
}

#[derive(Serialize)]
struct Figure {
    measure: Measure,
    messages: u64,
    per_second: f64,
    #[serde(flatten)]
    lateness: Option<Lateness>,
    #[serde(flatten)]
    faults: DeliveryFaults,
}

#[derive(Serialize)]
struct Lateness {
    median_ms: f64,
    p99_ms: f64,
    worst_ms: f64,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    let config = options.config()?;
    let (dialer, (host, address)) = match &arguments.broker {
        Some(broker) => (Dialer::of(&config)?, resolve(broker)?),
        None => (Dialer::local(&config, &user())?, (&*config.network.host(), config.network.local())),
    };
    let encoding = if arguments.json_headers { Encoding::Json } else { Encoding::Binary };
    let target = BenchTarget { address, host: host.into(), dialer, encoding };
    let levels = target.levels()?;
    let most = arguments.max_mib * arguments.measure.len() as u64;
    eprintln!("Sending up to {most} MiB to {address}, where it stays until it expires.");
    let mut faults = DeliveryFaults::default();
    for &measure in &arguments.measure {
        let course = Workload::new(&target, 1, QUEUES)?;
        let figure = arguments.take(measure, &course, &levels);
        let deleted = course.delete_topics();
        let figure = figure?;
        options.print(&figure, |figure| arguments.describe(figure))?;
        faults += figure.faults;
        deleted?;
    }
    ensure!(faults.is_none(), "the broker broke a promise: {faults}");
    Ok(())
}

impl Arguments {
    fn take(&self, measure: Measure, course: &Workload, levels: &LevelTable) -> Result<Figure> {
        /// More than a record and its index entries have besides the body.
        const OVERHEAD: u64 = 400;
        let (duration, body_len) = (Duration::from_secs(self.seconds), self.body_bytes as usize);
        let most = self.max_mib * MIB / (self.body_bytes + OVERHEAD);
        let flood = |delay| ClosedLoopLoad {
            connections: self.connections.into(),
            in_flight: self.in_flight.into(),
            delay,
            body_len,
            max_messages: most,
            duration,
        };
        let figure = |per_second, arrivals: &Arrivals| Figure {
            measure,
            messages: course.sent(),
            per_second,
            lateness: None,
            faults: arrivals.faults,
        };
        let sends = |flood: ClosedLoopLoad| {
            let rate = flood.send(course)?;
            Ok(figure(rate.per_second(), &course.collect(rate.last_due)?))
        };
        let lateness = |delay| {
            let duration = duration.min(Duration::from_secs(most) / self.rate);
            let (rate, arrivals) =
                OpenLoopLoad { per_second: self.rate, duration, delay, body_len }.measure(course)?;
            let [median_ms, p99_ms, worst_ms] = [50, 99, 100].map(|percent| arrivals.percentile(percent));
            Ok(Figure {
                lateness: Some(Lateness { median_ms, p99_ms, worst_ms }),
                ..figure(rate.per_second(), &arrivals)
            })
        };
        match measure {
            // Nothing falls due while they are sent.
            Measure::Sends => sends(flood(level_beyond(duration, levels)?)),
            Measure::Single => sends(ClosedLoopLoad {
                connections: 1,
                in_flight: 1,
                ..flood(level_beyond(duration, levels)?)
            }),
            Measure::Lateness => lateness(level_beyond(Duration::ZERO, levels)?),
            Measure::Timers => lateness(DelayPlan::Timer(Duration::from_secs(1))),
            Measure::Burst => {
                let due = Time::from_millis((wall_time() + duration).millis() + 3000);
                let (count, mut client) =
                    (flood(DelayPlan::At(due)).send(course)?.count, course.target.connect()?);
                ensure!(
                    course.released(&mut client)? == 0,
                    "the broker released timers before their time, or has no timers"
                );
                let took = course.await_release(&mut client, due)?.since(due);
                Ok(figure(count as f64 / took.as_secs_f64(), &course.collect(due)?))
            }
        }
    }

    fn describe(&self, Figure { measure, messages, per_second, lateness, faults }: &Figure) -> String {
        let what = match measure {
            Measure::Sends => {
                format!("Sends, {} connections x {} in flight", self.connections, self.in_flight)
            }
            Measure::Single => "Sends, one at a time".into(),
            Measure::Lateness => format!("Lateness at {per_second:.0}/s"),
            Measure::Timers => format!("Lateness of timers at {per_second:.0}/s"),
            Measure::Burst => "Releases of timers due at once".into(),
        };
        let value = lateness.as_ref().map_or(
            format!("{per_second:.0}/s"),
            |Lateness { median_ms, p99_ms, worst_ms }| {
                format!("median {median_ms:.2} ms, p99 {p99_ms:.2} ms, worst {worst_ms:.1} ms")
            },
        );
        format!("{what:36} {value}  ({messages} messages: {faults})")
    }
}

/// The shortest level that is longer than `span`.
fn level_beyond(span: Duration, levels: &LevelTable) -> Result<DelayPlan> {
    let fits = |lane: Lane| {
        levels
            .delay(lane)
            .filter(|&delay| delay > span && delay <= LONGEST_LEVEL)
            .map(|delay| (delay, lane.0))
    };
    let (_, level) = levels.lanes().filter_map(fits).min().with_context(|| {
        format!(
            "the broker has no level above {} s and up to {}: its table is \"{levels}\"",
            span.as_secs(),
            format_delay(LONGEST_LEVEL)
        )
    })?;
    Ok(DelayPlan::Level(level))
}
