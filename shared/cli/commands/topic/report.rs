//! A topic's report, written for people.

use std::time::Duration;

use duemq_admin::text::{format_duration, format_millis, local_time_of_millis};
use duemq_model::admin::{AccountReport, TopicReport};
use duemq_model::state::TopicRetention;
use indicatif::HumanBytes;

use crate::table::Column::{self, Left, Right};
use crate::table::or_dash;

pub const COLUMNS: [Column; 11] = [
    Left("TOPIC"),
    Right("QUEUES"),
    Right("WRITE QUEUES"),
    Right("MESSAGES"),
    Right("PENDING"),
    Right("PENDING BYTES"),
    Right("RETAINED BYTES"),
    Right("SENDS/S"),
    Right("REFUSED"),
    Left("NEXT DUE"),
    Left(""),
];

pub fn cells(topic: &TopicReport) -> Vec<String> {
    let of_account = |cell: fn(AccountReport) -> String| or_dash(topic.account.map(cell));
    vec![
        topic.topic.clone(),
        topic.read_queues.to_string(),
        topic.write_queues.to_string(),
        topic.messages.to_string(),
        of_account(|account| account.pending.to_string()),
        of_account(|account| HumanBytes(account.pending_bytes).to_string()),
        of_account(|account| HumanBytes(account.retained_bytes).to_string()),
        of_account(|account| format!("{:.1}", account.sends_per_second)),
        of_account(|account| account.refusals.to_string()),
        or_dash(topic.next_due_ms.map(local_time_of_millis)),
        remarks(topic).join(", "),
    ]
}

fn remarks(topic: &TopicReport) -> Vec<&'static str> {
    let restriction = match (topic.readable, topic.writable) {
        (true, true) => None,
        (true, false) => Some("closed to senders"),
        (false, true) => Some("closed to readers"),
        (false, false) => Some("closed"),
    };
    let account = topic.account.as_ref();
    let share = account.is_some_and(|account| account.is_over_share).then_some("refused: it fills the disk");
    let recount = account.is_some_and(|account| !account.is_exact).then_some("being recounted");
    [restriction, share, recount].into_iter().flatten().collect()
}

/// All that is known of one topic, a fact on each line.
pub fn describe(topic: &TopicReport) -> String {
    let mut lines = vec![
        ("Topic", [&[topic.topic.as_str()], &remarks(topic)[..]].concat().join(", ")),
        ("Queues", format!("{}, of which producers use {}", topic.read_queues, topic.write_queues)),
        ("Next due", or_dash(topic.next_due_ms.map(local_time_of_millis))),
        ("Last due", or_dash(topic.last_due_ms.map(local_time_of_millis))),
    ];
    match &topic.account {
        Some(account) => lines.extend(account_lines(topic, account)),
        None => lines.extend([
            ("Retained", topic.messages.to_string()),
            ("Account", "none until `duemq upgrade-store`".into()),
        ]),
    }
    lines.extend(policy_lines(topic));
    lines.iter().map(|(name, value)| format!("{name:<21}{value}")).collect::<Vec<_>>().join("\n")
}

fn account_lines(topic: &TopicReport, account: &AccountReport) -> [(&'static str, String); 9] {
    let amount = |messages, bytes| format!("{messages} ({})", HumanBytes(bytes));
    let events =
        |total, per_second: f64| format!("{total} in all, {per_second:.1} a second in the last minute");
    let lateness = account.mean_lateness_ms.zip(account.worst_lateness_ms).map(|(mean, worst)| {
        format!(
            "{} on average and {} at worst, in the last minutes",
            format_millis(mean),
            format_millis(worst)
        )
    });
    [
        ("Pending", amount(account.pending, account.pending_bytes)),
        ("Open transactions", account.open_transactions.to_string()),
        ("Retained", amount(topic.messages, account.retained_bytes)),
        ("Held in all", HumanBytes(account.held_bytes).to_string()),
        ("Sends", events(account.sends, account.sends_per_second)),
        ("Releases", events(account.releases, account.releases_per_second)),
        ("Cancels", events(account.cancels, account.cancels_per_second)),
        ("Refusals", events(account.refusals, account.refusals_per_second)),
        ("Lateness", or_dash(lateness)),
    ]
}

fn policy_lines(TopicReport { policy, quotas, .. }: &TopicReport) -> [(&'static str, String); 5] {
    let span = |millis| format_duration(Duration::from_millis(millis));
    let quota = |own: Option<u64>, in_force: Option<u64>, format: &dyn Fn(u64) -> String| {
        let value = in_force.map_or("none".into(), format);
        if own.is_some() { value } else { format!("{value} (the broker's default)") }
    };
    let count = |count: u64| count.to_string();
    let retention = match policy.retention {
        TopicRetention::Default => "the broker's default".into(),
        TopicRetention::UntilRead => "until every group has read it".into(),
        TopicRetention::Millis(millis) => span(millis),
    };
    [
        ("max-pending", quota(policy.max_pending, quotas.max_pending, &count)),
        ("max-bytes", quota(policy.max_bytes, quotas.max_bytes, &|bytes| HumanBytes(bytes).to_string())),
        ("max-delay", quota(policy.max_delay_ms, quotas.max_delay_ms, &span)),
        ("max-sends-per-second", quota(policy.max_sends_per_second, quotas.max_sends_per_second, &count)),
        ("retention", retention),
    ]
}
