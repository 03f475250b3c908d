//! Reports on topics, and the request that gives one its quotas and retention.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::names::group_of;
use crate::settings::Quotas;
use crate::state::{Account, Events, PERM_READ, PERM_WRITE, State, Topic, TopicPolicy};
use crate::units::{Time, TopicId};

/// Asks for the reports on all topics, or on one.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicsRequest {
    pub topic: Option<String>,
    /// The due times have to be read from the disk.
    pub with_due_times: bool,
}

/// Creates a topic or changes it, together with its policy.
#[derive(Debug, Serialize, Deserialize)]
pub struct SetTopic {
    pub topic: String,
    pub read_queues: u16,
    pub write_queues: u16,
    pub perm: u8,
    pub policy: TopicPolicy,
}

/// When the first and the last of a topic's pending messages are due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DueSpan {
    pub next: Time,
    pub last: Time,
}

/// The spans of the topics that have pending messages.
pub type DueSpans = BTreeMap<TopicId, DueSpan>;

/// One topic.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicReport {
    pub topic: String,
    pub read_queues: u16,
    pub write_queues: u16,
    pub readable: bool,
    pub writable: bool,
    /// The messages in its queues that have not expired.
    pub messages: u64,
    /// Absent unless they were asked for, something is pending and the indexes know it.
    pub next_due_ms: Option<i64>,
    pub last_due_ms: Option<i64>,
    /// Absent in a store of format 3.
    #[serde(flatten)]
    pub account: Option<AccountReport>,
    /// What the topic has in place of the broker's defaults.
    pub policy: TopicPolicy,
    /// The quotas that are in force.
    pub quotas: Quotas,
}

/// What a topic holds, and what has happened in it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct AccountReport {
    pub pending: u64,
    pub pending_bytes: u64,
    pub open_transactions: u64,
    /// The bytes of the messages in its queues.
    pub retained_bytes: u64,
    /// The bytes of all of those, or of its messages with send-once keys if those are more. The quota of bytes limits this.
    pub held_bytes: u64,
    /// False after damage or an upgrade of the store, until the broker has counted again.
    pub is_exact: bool,
    /// Whether its sends are refused, to leave the rest of the disk to smaller topics.
    pub is_over_share: bool,

    pub sends: u64,
    pub releases: u64,
    pub cancels: u64,
    pub refusals: u64,

    /// Over the last minute.
    pub sends_per_second: f64,
    pub sent_bytes_per_second: f64,
    pub releases_per_second: f64,
    pub cancels_per_second: f64,
    pub refusals_per_second: f64,
    /// Of the releases in this minute of the clock and the one before, if there were any.
    pub mean_lateness_ms: Option<f64>,
    pub worst_lateness_ms: Option<f64>,
}

/// What a report on a topic is made from.
#[derive(Clone, Copy)]
pub struct ReportContext<'a> {
    pub state: &'a State,
    pub now: Time,
    pub default_quotas: Quotas,
    /// What is spare of the disk.
    pub spare_bytes: u64,
    pub due_spans: &'a DueSpans,
}

impl TopicReport {
    pub fn of(topic: &Topic, context: ReportContext) -> TopicReport {
        let ReportContext { state, .. } = context;
        let config = &topic.config;
        let policy = state.policy(config.id);
        let due_span = context.due_spans.get(&config.id);
        // Retries and dead letters are never refused for a quota.
        let is_limited = group_of(&config.name).is_none();
        let account = state.accounts.as_ref().map(|accounts| {
            let blank = Account::default();
            let account = accounts.get(config.id).unwrap_or(&blank);
            AccountReport {
                is_exact: accounts.are_exact(),
                is_over_share: is_limited && account.is_over_share(context.spare_bytes, context.now),
                ..AccountReport::of(account, context.now)
            }
        });
        TopicReport {
            topic: config.name.clone(),
            read_queues: config.read_queues,
            write_queues: config.write_queues,
            readable: config.perm & PERM_READ != 0,
            writable: config.perm & PERM_WRITE != 0,
            messages: topic.queues().map(|queue| state.count_in(queue)).sum(),
            next_due_ms: due_span.map(|span| span.next.millis()),
            last_due_ms: due_span.map(|span| span.last.millis()),
            account,
            policy,
            quotas: if is_limited { policy.quotas(context.default_quotas) } else { Quotas::default() },
        }
    }
}

impl AccountReport {
    fn of(account: &Account, now: Time) -> AccountReport {
        let Account { holdings, activity, .. } = account;
        let Events { sends, releases, cancels, refusals, .. } = activity.total;
        let recent = Some(activity.recent(now)).filter(|recent| recent.releases > 0);
        let millis = |micros: u64| micros as f64 / 1e3;
        AccountReport {
            pending: holdings.pending.messages(),
            pending_bytes: holdings.pending.bytes(),
            open_transactions: holdings.uncommitted.messages(),
            retained_bytes: holdings.retained.bytes(),
            held_bytes: account.held_bytes(),
            is_exact: false,
            is_over_share: false,
            sends,
            releases,
            cancels,
            refusals,
            sends_per_second: activity.per_second(now, |events| events.sends),
            sent_bytes_per_second: activity.per_second(now, |events| events.sent_bytes),
            releases_per_second: activity.per_second(now, |events| events.releases),
            cancels_per_second: activity.per_second(now, |events| events.cancels),
            refusals_per_second: activity.per_second(now, |events| events.refusals),
            mean_lateness_ms: recent.map(|recent| millis(recent.lateness_micros / recent.releases)),
            worst_lateness_ms: recent.map(|recent| millis(recent.worst_lateness_micros)),
        }
    }
}
