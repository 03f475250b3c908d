//! The problems that both `why` and `doctor` name: a process that is not up, a brake and a hold.

use duemq_admin::text::{local_time_of_millis, shell_quote};
use duemq_host::config::SYSTEM_FILE;
use duemq_model::lane::Lane;
use duemq_model::link::Role;

use super::processes::{ProcessState, ProcessStatus};
use super::store_view::StoreView;
use crate::localized::{LocalizedText, Problem, localized};

/// The command that shows what keeps a disk busy.
pub const SHOW_DISK_LOAD: &str = "iostat -x 1";

impl StoreView {
    /// What is wrong with a process that is not up.
    pub(crate) fn process_problem(&self, process: &ProcessStatus) -> Problem {
        let name = &process.name;
        let is_under_systemd = self.is_under_systemd();
        if self.processes.are_all_down() {
            let start =
                if is_under_systemd { "systemctl start duemq.target".into() } else { self.command("up") };
            return Problem::new(localized!("The broker is not running.", "Broker 没有运行。"), start);
        }
        if process.role == Role::Ingest && self.processes.ingest_waits_for_disk() {
            let text =
                localized!("The process {name} is waiting for the disk.", "进程 {name} 正在等待磁盘。");
            return Problem::new(text, SHOW_DISK_LOAD);
        }
        let text = describe_state(process);
        match (process.state, process.pid) {
            (ProcessState::Stuck, _) if is_under_systemd => {
                Problem::new(text, format!("systemctl kill -s KILL duemq-{name}"))
            }
            (ProcessState::Down, _) if is_under_systemd => {
                Problem::new(text, format!("systemctl restart duemq-{name}"))
            }
            (ProcessState::Stuck, Some(pid)) => Problem::new(text, format!("kill -KILL {pid}")),
            (ProcessState::Down, _) => {
                let advice = localized!("The output of `duemq up` says why.", "原因见 `duemq up` 的输出。");
                Problem::new(text.and(advice), self.command("status"))
            }
            _ => Problem::new(text, self.command("status")),
        }
    }

    fn is_under_systemd(&self) -> bool {
        self.runtime.is_systemds() || self.config_source.path.as_deref() == Some(SYSTEM_FILE.as_ref())
    }

    /// Whether the lane's messages are due and wait for a hold to end.
    pub fn is_kept_by_hold(&self, lane: Lane) -> bool {
        lane == Lane::HOLD && !(self.state.doubts.holds.is_empty() && self.state.claim.positions.is_empty())
    }

    /// Whether a pause or a throttle holds the lane's messages back.
    pub fn is_braked(&self, lane: Lane) -> bool {
        self.brake_problem(lane).is_some()
    }

    /// The pause or throttle that holds a lane's messages back, with the command that ends it.
    pub(crate) fn brake_problem(&self, lane: Lane) -> Option<Problem> {
        let brakes = &self.state.brakes;
        if brakes.paused_lanes.contains(&lane) {
            let text = localized!("Level {lane} is paused.", "级别 {lane} 已暂停。");
            return Some(Problem::new(text, self.command(format!("resume --level {lane}"))));
        }
        let brake = brakes.of_lane(lane).filter(|brake| brake.is_on())?;
        let topic = self.topic_name(brake.topic);
        if brake.paused {
            let text = localized!("The topic {topic} is paused.", "主题 {topic} 已暂停。");
            return Some(Problem::new(text, self.command(format!("resume -t {}", shell_quote(topic)))));
        }
        let rate = brake.per_second;
        let text = localized!(
            "The topic {topic} is throttled to {rate} a second.",
            "主题 {topic} 被限速为每秒 {rate} 条。"
        );
        Some(Problem::new(text, self.command(format!("throttle -t {} --off", shell_quote(topic)))))
    }
}

fn describe_state(process: &ProcessStatus) -> LocalizedText {
    let name = &process.name;
    match (process.state, process.since_ms.map(local_time_of_millis)) {
        (ProcessState::Stuck, Some(since)) => localized!(
            "The process {name} has been frozen since {since}.",
            "进程 {name} 自 {since} 起一直卡住。"
        ),
        (ProcessState::Down, Some(since)) => localized!(
            "The process {name} has been down since {since}.",
            "进程 {name} 自 {since} 起停止运行。"
        ),
        (ProcessState::Recovering, _) => {
            localized!("The process {name} is replaying the log.", "进程 {name} 正在重放日志。")
        }
        (ProcessState::Waiting, _) => {
            localized!("The process {name} is waiting for ingest.", "进程 {name} 正在等待 ingest。")
        }
        _ => localized!("The process {name} has not started.", "进程 {name} 尚未启动。"),
    }
}
