//! The metrics of the topics' accounts. However many topics there are, only so many get series of their own.

use duemq_diagnosis::view::StoreView;
use duemq_model::admin::{AccountReport, TopicReport};

use super::families::{MetricFamilies, Sample, one_label};

/// So many of the topics that hold most get series, and as many of the busiest among the rest.
const TOPICS_OF_EACH_KIND: usize = 50;
/// The label of the sum over all other topics. No topic can have this name.
const OTHER_TOPICS: &str = "(other)";

type Number = fn(&AccountReport) -> u64;

/// The name, the help and the value of each amount.
const AMOUNTS: [(&str, &str, Number); 4] = [
    ("topic_pending_messages", "Messages that wait.", |account| account.pending),
    ("topic_pending_bytes", "Their bytes.", |account| account.pending_bytes),
    ("topic_retained_bytes", "The bytes of the messages in the topic's queues.", |account| {
        account.retained_bytes
    }),
    ("topic_held_bytes", "The bytes of all its messages.", |account| account.held_bytes),
];
/// The same for the events. They have no sum over the other topics, which would fall when one left it.
const EVENTS: [(&str, &str, Number); 4] = [
    ("topic_sends", "Messages stored.", |account| account.sends),
    ("topic_releases", "Messages that fell due and were released.", |account| account.releases),
    ("topic_cancels", "Pending messages that were cancelled or replaced.", |account| account.cancels),
    ("topic_refusals", "Refused sends.", |account| account.refusals),
];

/// Adds nothing for a store that has no accounts.
pub fn collect(families: &mut MetricFamilies, view: &StoreView) {
    let reports = view.topic_reports();
    let mut topics: Vec<_> =
        reports.iter().filter_map(|report| Some((report, report.account.as_ref()?))).collect();
    if let Some(rest) = topics.get_mut(TOPICS_OF_EACH_KIND..) {
        rest.sort_by(|(_, a), (_, b)| events_per_second(b).total_cmp(&events_per_second(a)));
    }
    let (named, others) = topics.split_at(topics.len().min(2 * TOPICS_OF_EACH_KIND));

    for (name, help, number) in AMOUNTS {
        let own = named.iter().map(|(report, account)| (report.topic.as_str(), number(account)));
        let sum = (!others.is_empty())
            .then(|| (OTHER_TOPICS, others.iter().map(|(_, account)| number(account)).sum()));
        families.add_labelled(
            name,
            help,
            own.chain(sum).map(|(topic, value)| (one_label("topic", topic), Sample::gauge(value))),
        );
    }
    let mut add = |name, help, sample_of: &dyn Fn(&TopicReport, &AccountReport) -> Option<Sample>| {
        let samples = named.iter().filter_map(|(report, account)| {
            Some((one_label("topic", &report.topic), sample_of(report, account)?))
        });
        families.add_labelled(name, help, samples);
    };
    for (name, help, number) in EVENTS {
        add(name, help, &|_, account| Some(Sample::Counter(number(account))));
    }
    let seconds = |millis: f64| Sample::Gauge(millis / 1e3);
    add("topic_next_due_timestamp_seconds", "When its next pending message is due.", &|report, _| {
        report.next_due_ms.map(|millis| seconds(millis as f64))
    });
    add("topic_last_due_timestamp_seconds", "When its last one is due.", &|report, _| {
        report.last_due_ms.map(|millis| seconds(millis as f64))
    });
    add(
        "topic_worst_lateness_seconds",
        "Among its releases in this minute and the one before.",
        &|_, account| Some(seconds(account.worst_lateness_ms.unwrap_or(0.0))),
    );
    add("topic_over_share", "Whether it is refused, to leave the disk to smaller topics.", &|_, account| {
        Some(Sample::gauge(account.is_over_share))
    });
}

fn events_per_second(account: &AccountReport) -> f64 {
    account.sends_per_second
        + account.releases_per_second
        + account.cancels_per_second
        + account.refusals_per_second
}
