//! What can be seen of a broker from its files alone, so also while it is stuck or stopped.

mod backlog;
mod ingest;
mod lag;
mod processes;
mod say;

use std::time::Duration;

use anyhow::{Context, Result};
use duemq_host::clock::{monotonic, wall_time};
use duemq_host::config::{Config, ConfigSource, SYSTEM_FILE};
use duemq_host::process::Runtime;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::replication::ReplicaStatus;
use duemq_model::state::State;
use duemq_model::units::{Position, Time, TopicId};
use duemq_store::index::Checkpoint;
use duemq_store::log::{Log, replay};

pub use backlog::Backlog;
pub use ingest::Ingest;
pub use lag::Lag;
pub use processes::{Health, Process, Processes, proc_number};
pub use say::Say;
pub(crate) use say::say;

use crate::context::{Options, local_time, quoted};
use crate::offline::open_log;

/// A message or a sync that takes this long is not just under way.
pub const OVERDUE_AFTER: Duration = Duration::from_secs(1);

pub struct Sight {
    pub source: ConfigSource,
    /// With the changes that were made while the broker ran.
    pub config: Config,
    pub runtime: Runtime,
    pub processes: Processes,
    pub standing: Option<ReplicaStatus>,
    pub log: Log,
    pub state: State,
    /// By the broker's clock, which does not follow a leap.
    pub now: Time,
    /// The dispatcher has got at least this far.
    pub indexed: Position,
    /// How a suggested command begins.
    pub duemq: String,
}

impl Sight {
    pub fn take(options: &Options) -> Result<Sight> {
        let source = options.source()?;
        let config = source.parse()?;
        let runtime = Runtime::of_store(&config.store);
        let processes = Processes::watch(&runtime, &config);
        // Both before the log's end is read, so that nothing looks late for the time that reading takes.
        let (wall, since_boot) = (wall_time(), monotonic().0);
        let indexed = processes.ingest().pid.map(|_| Position(processes.ingest().counter(Counter::Indexed)));
        let log = open_log(&config)?;
        let state = replay(&log).filter(|state| !state.level_history.is_empty());
        let state =
            state.context("the log has no undamaged snapshot; `duemq dump` prints what is left of it")?;
        let checkpoint =
            || Checkpoint::read(log.store()).filter(|checkpoint| checkpoint.fits(&log)).unwrap_or_default();
        let standing = crate::cluster::standing(&runtime);
        Ok(Sight {
            now: match processes.ingest().state {
                // The log has the leader's clock.
                _ if standing.as_ref().is_some_and(|standing| !standing.is_leader) => wall,
                Health::Up | Health::Stuck => Time(since_boot + state.clock.boot_offset),
                _ => Time(wall.0 - state.clock.held_back),
            },
            indexed: indexed.unwrap_or_default().max(checkpoint().next),
            config: source.parse_with_stored(&state.settings)?,
            duemq: options.command(),
            source,
            runtime,
            processes,
            standing,
            log,
            state,
        })
    }

    pub fn is_follower(&self) -> bool {
        self.standing.as_ref().is_some_and(|standing| !standing.is_leader)
    }

    pub fn process(&self, role: Role) -> Process {
        Process::watch(&self.runtime, role)
    }

    pub fn topic_name(&self, id: TopicId) -> &str {
        let name = self.state.topics.get(id).map(|topic| &topic.name);
        name.or(self.state.deleted_topics.get(&id)).map_or("(deleted)", String::as_str)
    }

    pub fn clock_held_back(&self) -> Duration {
        Time(self.state.clock.held_back).since(Time(0))
    }

    /// What is wrong with a process that is not up, and the command that mends it.
    pub fn trouble(&self, process: &Process) -> (Say, String) {
        let is_system =
            self.runtime.is_systemds() || self.source.path.as_deref() == Some(SYSTEM_FILE.as_ref());
        let (name, duemq) = (&process.name, &self.duemq);
        if self.processes.are_all_down() {
            let start = if is_system { "systemctl start duemq.target".into() } else { format!("{duemq} up") };
            return (say!("The broker is not running.", "Broker 没有运行。"), start);
        }
        if process.role == Role::Ingest && self.processes.ingest_waits_for_disk() {
            return (
                say!("The process {name} is waiting for the disk.", "进程 {name} 正在等待磁盘。"),
                "iostat -x 1".into(),
            );
        }
        let since = process.since_ms.map(|since| local_time(Time::from_millis(since)));
        let text = match (process.state, since) {
            (Health::Stuck, Some(since)) => say!(
                "The process {name} has been frozen since {since}.",
                "进程 {name} 自 {since} 起一直卡住。"
            ),
            (Health::Down, Some(since)) => {
                say!("The process {name} has been down since {since}.", "进程 {name} 自 {since} 起停止运行。")
            }
            (Health::Recovering, _) => {
                say!("The process {name} is replaying the log.", "进程 {name} 正在重放日志。")
            }
            (Health::Waiting, _) => {
                say!("The process {name} is waiting for ingest.", "进程 {name} 正在等待 ingest。")
            }
            _ => say!("The process {name} has not started.", "进程 {name} 尚未启动。"),
        };
        match (process.state, process.pid) {
            (Health::Stuck, _) if is_system => (text, format!("systemctl kill -s KILL duemq-{name}")),
            (Health::Down, _) if is_system => (text, format!("systemctl restart duemq-{name}")),
            (Health::Stuck, Some(pid)) => (text, format!("kill -KILL {pid}")),
            (Health::Down, _) => {
                let advice = say!("The output of `duemq up` says why.", "原因见 `duemq up` 的输出。");
                (text.and(advice), format!("{duemq} status"))
            }
            _ => (text, format!("{duemq} status")),
        }
    }

    /// What holds a lane's messages back on purpose, and the command that ends it.
    pub fn brake(&self, lane: Lane) -> Option<(Say, String)> {
        let (brakes, duemq) = (&self.state.brakes, &self.duemq);
        if brakes.paused_lanes.contains(&lane) {
            return Some((
                say!("Level {lane} is paused.", "级别 {lane} 已暂停。"),
                format!("{duemq} resume --level {lane}"),
            ));
        }
        let brake = brakes.of_lane(lane).filter(|brake| brake.is_on())?;
        let (topic, rate) = (self.topic_name(brake.topic), brake.per_second);
        Some(if brake.paused {
            (
                say!("The topic {topic} is paused.", "主题 {topic} 已暂停。"),
                format!("{duemq} resume -t {}", quoted(topic)),
            )
        } else {
            (
                say!(
                    "The topic {topic} is throttled to {rate} a second.",
                    "主题 {topic} 被限速为每秒 {rate} 条。"
                ),
                format!("{duemq} throttle -t {} --off", quoted(topic)),
            )
        })
    }
}
