//! Messages that were released and are not getting consumed, or are consumed twice.

use std::time::Duration;

use anyhow::Result;
use duemq_model::admin::GroupReport;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;

use super::{Check, Finding, Severity};
use crate::context::{Options, quoted, span};
use crate::sight::{Ingest, Lag, Say, Sight, say};

const LAGGING_MESSAGES: u64 = 10_000;
const LAGGING_AGE: Duration = Duration::from_secs(300);

pub fn examine(sight: &Sight) -> Vec<Finding> {
    let (duemq, keep, mut findings) = (&sight.duemq, sight.config.retention.keep, Vec::new());
    for Lag { group, topic, messages, oldest } in sight.lags().into_iter().filter(|lag| lag.messages > 0) {
        let age = oldest.map_or(Duration::ZERO, |oldest| sight.now.since(oldest));
        let command = group.map_or_else(
            || format!("{duemq} group list"),
            |group| format!("{duemq} group lag -g {}", quoted(group)),
        );
        let (waited, kept) = (span(age), span(keep));
        let backlog = match group {
            Some(group) => say!(
                "The group {group} is {messages} message{} behind in {topic}, the oldest from {waited} ago.",
                "消费组 {group} 在 {topic} 上积压 {messages} 条消息，最早的已等待 {waited}。",
                messages
            ),
            None => say!(
                "Unless a group broadcasts, none has read the {messages} message{} in {topic}, the oldest from {waited} ago.",
                "除非有广播消费组，否则没有消费组读取 {topic} 中的 {messages} 条消息，最早的已等待 {waited}。",
                messages
            ),
        };
        if age >= keep / 4 * 3 {
            let risk = say!(
                "They expire after {kept}. Start a consumer, or raise fileReservedTime.",
                "它们在 {kept} 后过期。请启动消费者，或调高 fileReservedTime。"
            );
            // A broadcasting group keeps no offsets here, so a topic without any may well be read.
            let severity = if group.is_some() { Severity::Warning } else { Severity::Note };
            findings.push(Check::Expiry.finds(severity, (backlog.and(risk), command)));
        } else if group.is_some() && (messages >= LAGGING_MESSAGES || age >= LAGGING_AGE) {
            let advice = say!(
                "Start or add consumers, or run `duemq group forget` if the group no longer reads that topic.",
                "请启动或增加消费者；如果消费组不再读这个主题，请执行 `duemq group forget`。"
            );
            findings.push(Check::Lag.finds(Severity::Warning, (backlog.and(advice), command)));
        }
    }
    if let count @ 1.. = sight.processes.total(Counter::ExpiredUnconsumed) {
        let say = say!(
            "{count} message{} expired unconsumed. The broker's log names the topics.",
            "已有 {count} 条消息未被消费就过期了，Broker 日志中记录了它们的主题。",
            count
        );
        findings.push(Check::Expiry.finds(Severity::Note, (say, format!("{duemq} group list"))));
    }
    for (group, count) in sight.dead_letters().into_iter().filter(|&(_, count)| count > 0) {
        let say = say!(
            "The group {group} has {count} dead letter{} to replay or purge.",
            "消费组 {group} 有 {count} 条死信。请重放或清除。",
            count
        );
        findings.push(
            Check::DeadLetters
                .finds(Severity::Warning, (say, format!("{duemq} dlq list -g {}", quoted(group)))),
        );
    }
    findings
}

/// Only ingest knows who is connected. Its counter says whether there is anything to ask for.
pub fn shared_ids(options: &Options, sight: &Sight) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if sight.is_follower() || sight.processes.ingest().counter(Counter::SharedClientIds) == 0 {
        return Ok(findings);
    }
    let reports: Option<Vec<GroupReport>> = Ingest::reach(options)?.ask(request::GROUPS, &());
    for report in reports.iter().flatten() {
        for shared in &report.shared_ids {
            let advice = (Say::of_shared_id(&report.group, shared), format!("{} group list", sight.duemq));
            findings.push(Check::ClientIds.finds(Severity::Warning, advice));
        }
    }
    Ok(findings)
}
