//! Messages that were released and are not getting consumed, or are consumed twice.

use std::time::Duration;

use anyhow::Result;
use duemq_admin::local::LocalBroker;
use duemq_admin::text::{format_duration, shell_quote};
use duemq_model::admin::GroupReport;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::ingest::IngestProbe;
use crate::localized::{LocalizedText, localized};
use crate::view::{StoreView, TopicLag};

const LAGGING_MESSAGES_MIN: u64 = 10_000;
const LAGGING_AGE_MIN: Duration = Duration::from_secs(300);

/// Checks each group's lag, dead letters and client ids.
pub fn examine(broker: &LocalBroker, view: &StoreView) -> Result<Vec<Finding>> {
    let mut findings: Vec<_> = view.lags().iter().filter_map(|lag| lagging(view, lag)).collect();
    if let count @ 1.. = view.processes.total(Counter::ExpiredUnconsumed) {
        let text = localized!(
            "{count} message{} expired unconsumed. The broker's log names the topics.",
            "已有 {count} 条消息未被消费就过期了，Broker 日志中记录了它们的主题。",
            count
        );
        findings.push(DoctorCheck::Expiry.finds(Severity::Note, text, view.command("group list")));
    }
    for (group, count) in view.dead_letter_counts().into_iter().filter(|&(_, count)| count > 0) {
        let text = localized!(
            "The group {group} has {count} dead letter{} to replay or purge.",
            "消费组 {group} 有 {count} 条死信。请重放或清除。",
            count
        );
        let command = view.command(format!("dlq list -g {}", shell_quote(group)));
        findings.push(DoctorCheck::DeadLetters.finds(Severity::Warning, text, command));
    }
    findings.extend(shared_client_ids(broker, view)?);
    Ok(findings)
}

fn lagging(view: &StoreView, lag: &TopicLag) -> Option<Finding> {
    if lag.messages == 0 {
        return None;
    }
    let age = lag.age.unwrap_or_default();
    let keep = view.state.topics.named(lag.topic).and_then(|topic| view.time_kept_unread(topic.id));
    let command = match lag.group {
        Some(group) => view.command(format!("group lag -g {}", shell_quote(group))),
        None => view.command("group list"),
    };
    if let Some(keep) = keep.filter(|&keep| age >= keep / 4 * 3) {
        let kept = format_duration(keep);
        let risk = localized!(
            "They expire after {kept}. Start a consumer, or raise fileReservedTime or the topic's own retention.",
            "它们在 {kept} 后过期。请启动消费者，或调高 fileReservedTime 或该主题的保留时间。"
        );
        // A broadcasting group keeps no offsets here, so a topic without any may well be read.
        let severity = if lag.group.is_some() { Severity::Warning } else { Severity::Note };
        return Some(DoctorCheck::Expiry.finds(severity, describe_lag(lag).and(risk), command));
    }
    if lag.group.is_some() && (lag.messages >= LAGGING_MESSAGES_MIN || age >= LAGGING_AGE_MIN) {
        let advice = localized!(
            "Start or add consumers, or run `duemq group forget` if the group no longer reads that topic.",
            "请启动或增加消费者；如果消费组不再读这个主题，请执行 `duemq group forget`。"
        );
        return Some(DoctorCheck::Lag.finds(Severity::Warning, describe_lag(lag).and(advice), command));
    }
    None
}

fn describe_lag(lag: &TopicLag) -> LocalizedText {
    let TopicLag { group, topic, messages, age, .. } = *lag;
    let waited = format_duration(age.unwrap_or_default());
    match group {
        Some(group) => localized!(
            "The group {group} is {messages} message{} behind in {topic}, the oldest from {waited} ago.",
            "消费组 {group} 在 {topic} 上积压 {messages} 条消息，最早的已等待 {waited}。",
            messages
        ),
        None => localized!(
            "Unless a group broadcasts, none has read the {messages} message{} in {topic}, \
             the oldest from {waited} ago.",
            "除非有广播消费组，否则没有消费组读取 {topic} 中的 {messages} 条消息，最早的已等待 {waited}。",
            messages
        ),
    }
}

/// Only ingest knows who is connected. Its counter says whether there is anything to ask for.
fn shared_client_ids(broker: &LocalBroker, view: &StoreView) -> Result<Vec<Finding>> {
    if view.is_follower() || view.processes.ingest().counter(Counter::SharedClientIds) == 0 {
        return Ok(Vec::new());
    }
    let reports: Vec<GroupReport> =
        IngestProbe::connect(broker)?.request(request::GROUPS, &()).unwrap_or_default();
    let mut findings = Vec::new();
    for report in &reports {
        for shared in &report.shared_ids {
            let text = LocalizedText::of_shared_id(&report.group, shared);
            findings.push(DoctorCheck::ClientIds.finds(Severity::Warning, text, view.command("group list")));
        }
    }
    Ok(findings)
}
