//! A hold in words: its cause, what it covers and the way out. Every command and the console use these.

use duemq_admin::text::{format_millis, local_time_of_millis, shell_quote};
use duemq_model::admin::{HoldReport, HoldsReport};
use duemq_model::state::{ClockDoubtOrigin, HoldCause};
use serde::Serialize;

use crate::localized::{LocalizedText, Problem, localized};

/// One hold, with its sentences. The fields' names are part of `--json`.
#[derive(Debug, Serialize)]
pub struct ExplainedHold {
    #[serde(flatten)]
    pub report: HoldReport,
    /// What has happened, and which span of time is missing.
    pub reason: LocalizedText,
    pub coverage: LocalizedText,
    pub way_out: LocalizedText,
    /// The command with which the way out ends.
    pub command: String,
}

/// The holds that are in force. The fields' names are part of `--json`.
#[derive(Debug, Default, Serialize)]
pub struct ExplainedHolds {
    pub holds: Vec<ExplainedHold>,
    /// The messages that have fallen due and wait for the holds to end.
    pub waiting: u64,
    /// Whether a jump of the clock has postponed any pending delay.
    pub has_postponed: bool,
}

impl ExplainedHolds {
    /// `duemq` is how a suggested command begins.
    pub fn new(report: &HoldsReport, duemq: &str) -> ExplainedHolds {
        let holds = report.holds.iter().map(|hold| ExplainedHold::new(hold, duemq)).collect();
        ExplainedHolds { holds, waiting: report.waiting, has_postponed: report.has_postponed }
    }

    /// The hold that has this cause.
    pub fn of(&self, cause: HoldCause) -> Option<&ExplainedHold> {
        self.holds.iter().find(|hold| hold.cause() == cause)
    }

    /// Says how many messages are late because of the holds, if any are.
    pub fn waiting_text(&self) -> Option<LocalizedText> {
        let count = self.waiting;
        let text = localized!(
            "Due and waiting for the holds to end: {count} message{}.",
            "已有 {count} 条消息到期，正在等待扣留结束。",
            count
        );
        (count > 0 && !self.holds.is_empty()).then_some(text)
    }
}

impl ExplainedHold {
    /// `duemq` is how a suggested command begins.
    pub fn new(report: &HoldReport, duemq: &str) -> ExplainedHold {
        let arguments = match report.id.cause {
            HoldCause::Clock => "clock accept".into(),
            HoldCause::Export => {
                format!("export --to NAMESRV --broker {}", shell_quote(export_target(report)))
            }
            _ => "hold end".into(),
        };
        ExplainedHold {
            report: report.clone(),
            reason: cause_text(report).and(missing_span(report)),
            coverage: coverage(report),
            way_out: way_out(report.id.cause, duemq),
            command: format!("{duemq} {arguments}"),
        }
    }

    pub fn cause(&self) -> HoldCause {
        self.report.id.cause
    }

    /// What can go wrong if an operator ends the hold.
    pub fn risk(&self) -> LocalizedText {
        match self.cause() {
            HoldCause::Clock => localized!(
                "If the clock is wrong, messages arrive early by as much as it is ahead.",
                "如果时钟有误，消息会提前到达，提前量最多为时钟超前的时间。"
            ),
            HoldCause::Export => {
                let target = export_target(&self.report);
                localized!(
                    "A message that {target} has already taken is released by both brokers.",
                    "{target} 已经接收的消息会被两个 Broker 各投放一次。"
                )
            }
            _ => localized!(
                "A message that was cancelled in the missing span arrives after all, one that was released arrives again, and one that was rescheduled arrives at its old time.",
                "在缺失的时间段内已取消的消息仍会到达，已投放的会再次到达，已改期的会按原时间到达。"
            ),
        }
    }

    /// All of the hold's sentences, and its command.
    pub(crate) fn problem(&self) -> Problem {
        let text = self.reason.clone().and(self.coverage.clone()).and(self.way_out.clone());
        Problem::new(text, &self.command)
    }
}

fn export_target(report: &HoldReport) -> &str {
    report.export_target.as_deref().unwrap_or_default()
}

fn cause_text(report: &HoldReport) -> LocalizedText {
    match report.id.cause {
        HoldCause::Damage => {
            localized!("A part of the log is damaged beyond repair.", "日志的一部分已损坏，且无法修复。")
        }
        HoldCause::LostTail => localized!("The end of the log is missing.", "日志的末尾丢失了。"),
        HoldCause::Restore => localized!("The store was restored from a backup.", "存储是从备份恢复的。"),
        HoldCause::Promotion => localized!(
            "This replica was promoted, and may lack what the last leader committed.",
            "此副本被提升为主节点，可能缺少上一个主节点已提交的记录。"
        ),
        HoldCause::Clock => clock_text(report),
        HoldCause::Export => {
            let target = export_target(report);
            localized!(
                "An export to {target} is running or was interrupted, and that broker may have its messages already.",
                "向 {target} 的导出正在进行或已中断，对方可能已经收到这些消息。"
            )
        }
    }
}

fn clock_text(report: &HoldReport) -> LocalizedText {
    let step = format_millis(report.clock_ahead_ms.unwrap_or_default() as f64);
    match report.clock_origin {
        Some(ClockDoubtOrigin::Boot) => localized!(
            "After a boot, the clock is {step} ahead of the broker's time, and nothing proves that so much has passed.",
            "主机启动后，系统时钟比 Broker 的时间快 {step}，且无法证明确实过去了这么久。"
        ),
        Some(ClockDoubtOrigin::NewLeader) => localized!(
            "This leader's clock is {step} ahead of the last leader's time, and is not followed.",
            "此主节点的时钟比上一个主节点的时间快 {step}，Broker 没有跟随。"
        ),
        Some(ClockDoubtOrigin::Step) | None => localized!(
            "The clock has leapt {step} ahead and is not followed.",
            "系统时钟向前跳了 {step}，Broker 没有跟随。"
        ),
    }
}

fn missing_span(report: &HoldReport) -> Option<LocalizedText> {
    let from = local_time_of_millis(report.missing_from_ms?);
    let until = local_time_of_millis(report.missing_until_ms?);
    Some(localized!(
        "Cancels, reschedules and releases from {from} to {until} may be missing.",
        "{from} 至 {until} 之间的取消、改期和投放可能已丢失。"
    ))
}

fn coverage(report: &HoldReport) -> LocalizedText {
    let count = report.covered;
    match report.id.cause {
        HoldCause::Clock => localized!(
            "The hold covers {count} pending message{}. Releases and retention go by elapsed time, and new delays keep their length.",
            "扣留涉及 {count} 条待投放消息。投放和过期清理按实际经过的时间进行，新的延时保持原有长度。",
            count
        ),
        HoldCause::Export => localized!(
            "The hold covers the {count} message{} that the export has claimed.",
            "扣留涉及导出已认领的 {count} 条消息。",
            count
        ),
        _ => localized!(
            "The hold covers {count} pending message{}, and stops retention. What is sent now is on time.",
            "扣留涉及 {count} 条待投放消息，过期清理也已暂停。新发送的消息会按时投放。",
            count
        ),
    }
}

fn way_out(cause: HoldCause, duemq: &str) -> LocalizedText {
    match cause {
        HoldCause::Clock => localized!(
            "If the clock is wrong, correct it, and the hold ends by itself. If it is right, accept it.",
            "如果时钟有误，请校正，扣留会自动结束。如果时钟正确，请接受它。"
        ),
        HoldCause::Export => localized!(
            "If it was interrupted, run it again. If that broker is gone for good, `{duemq} hold end` releases them here.",
            "如果导出已中断，请重新运行。如果对方已不复存在，可用 `{duemq} hold end` 在本地投放。"
        ),
        _ => localized!(
            "List them with `{duemq} pending --held`, cancel those that must not arrive, and then end the hold.",
            "请用 `{duemq} pending --held` 列出这些消息，取消不应到达的，然后结束扣留。"
        ),
    }
}
