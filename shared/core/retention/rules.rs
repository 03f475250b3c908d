//! What has expired: by the broker's retention, and by each topic's own.

use std::time::Duration;

use duemq_model::entry::IndexId;
use duemq_model::retention::{AgeLimit, Cut, RetentionPoint};
use duemq_model::state::TopicRetention;
use duemq_model::units::{Queue, Time, TopicId};

use crate::consume::GroupRegistry;
use crate::context::Context;

/// Messages expire a segment at a time, so this is how much longer than asked one may be kept.
pub fn max_segment_age(context: &Context) -> Duration {
    context.live.retention.keep / 4
}

/// Only the log knows of send-once keys, so a store that has any keeps it for their whole window.
pub fn time_to_keep(context: &Context) -> Duration {
    let keep = context.live.retention.keep;
    if context.state().has_send_once_keys { keep.max(context.live.dedup_window) } else { keep }
}

/// The longest time that the broker or any topic keeps a message.
pub fn longest_time_to_keep(context: &Context) -> Duration {
    own_times(context).fold(time_to_keep(context), Duration::max)
}

/// The times of the topics that have one of their own.
pub fn own_times(context: &Context) -> impl Iterator<Item = Duration> {
    context.state().own_retentions().filter_map(|(_, retention)| retention.time())
}

/// What the broker's retention removes goes in the hours of `deleteWhen`, or at any hour if the disk is filling.
pub fn is_time_to_remove(context: &Context) -> bool {
    let settings = &context.live.retention;
    let is_the_hour = context.local_time().is_some_and(|time| settings.hours & 1 << time.hour() != 0);
    is_the_hour || context.journal.disk().used_percent > settings.max_used_percent.into()
}

/// After a jump of the broker's time, what was stored during the doubt looks older than it is.
/// So until that has been kept long enough, only what came before the doubt expires.
pub fn time_for_expiry(context: &Context) -> Time {
    let keep = time_to_keep(context);
    let jumps = context.state().doubts.postponements.iter();
    let misleading = jumps.filter(|jump| jump.misleads_retention(context.time, keep));
    misleading.map(|jump| jump.doubted_since + keep).fold(context.time, Time::min)
}

/// A clock that has stepped back may have been right before the step.
pub fn latest_possible_time(context: &Context) -> Time {
    Time(context.time.0 + context.state().doubts.clock.map_or(0, |doubt| doubt.stepped_back))
}

/// What is to go of each queue. `point` is where the broker's retention has got to, if it has moved on.
/// Without `consumers`, it is too soon after a start to know who reads.
pub fn cuts(
    context: &Context,
    consumers: Option<&GroupRegistry>,
    point: Option<&RetentionPoint>,
) -> Vec<Cut> {
    let state = context.state();
    let mut cuts = Vec::new();
    let mut add = |queue: Queue, end: u64, age_limit| {
        let span = state.topics.span(queue);
        let offsets = span.start..end.min(span.end);
        if !offsets.is_empty() {
            cuts.push(Cut { queue, offsets, age_limit, bytes: None });
        }
    };
    for (queue, start) in point.into_iter().flat_map(RetentionPoint::queue_starts) {
        if state.has_brokers_retention(queue.topic) {
            add(queue, start, None);
        }
    }
    for (topic, retention) in state.own_retentions() {
        let age_limit = retention.time().and_then(|keep| age_limit(context, keep));
        let knows_readers =
            retention == TopicRetention::UntilRead && knows_every_reader(context, consumers, topic);
        for queue in state.topics.queues(topic) {
            let indexed = context.indexes.end(IndexId::Queue(queue));
            if age_limit.is_some() {
                add(queue, indexed, age_limit);
            } else if retention == TopicRetention::UntilRead {
                let expired = point.map_or(0, |point| point.state.topics.span(queue).end);
                let read = state.read_by_all(queue).unwrap_or(u64::MAX);
                add(queue, if knows_readers { read.min(indexed) } else { read.min(expired) }, None);
            }
        }
    }
    cuts
}

/// `None` while a jump of the broker's time may make young messages look old.
fn age_limit(context: &Context, keep: Duration) -> Option<AgeLimit> {
    let is_misled =
        context.state().doubts.postponements.iter().any(|jump| jump.misleads_retention(context.time, keep));
    (!is_misled).then(|| AgeLimit { old_until: context.time - keep, young_until: context.time })
}

/// Whether the topic has groups, and the broker has the offsets of all that subscribe to it. It has none of a group
/// that broadcasts, or that has only just started.
fn knows_every_reader(context: &Context, consumers: Option<&GroupRegistry>, topic: TopicId) -> bool {
    let state = context.state();
    let Some((consumers, config)) = consumers.zip(state.topics.get(topic)) else { return false };
    state.groups_in(topic).next().is_some()
        && consumers.subscribers(&config.name).all(|group| state.has_offsets_in(group, topic))
}
