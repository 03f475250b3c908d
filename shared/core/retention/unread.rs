//! Counts and logs the messages that expire before a group has read them.

use std::ops::Range;

use duemq_model::metrics::Counter;
use duemq_model::units::Queue;

use crate::context::Context;

/// An expiry names this many queues with unread messages in the log, and sums up the others.
const QUEUES_NAMED: u64 = 100;
/// The same for the groups that lose messages in one queue.
const GROUPS_NAMED: usize = 10;

/// The losses of one expiry.
#[derive(Default)]
pub struct UnreadLosses {
    queues_with_unread: u64,
    /// The unread messages in the queues that the log does not name.
    unread_elsewhere: u64,
}

impl UnreadLosses {
    pub fn count(&mut self, context: &Context, queue: Queue, expiring: Range<u64>) {
        let state = context.state();
        // A group that reads the topic starts at the beginning of a queue in which it has no offset yet.
        let groups = state
            .groups_in(queue.topic)
            .map(|group| (state.count_unconsumed(group, queue, expiring.clone()), group));
        let losers: Vec<_> = groups.filter(|&(unread, _)| unread > 0).collect();
        let has_groups = state.groups_in(queue.topic).next().is_some();
        let unread = if has_groups {
            losers.iter().map(|&(unread, _)| unread).sum()
        } else {
            expiring.end - expiring.start
        };
        if unread == 0 {
            return;
        }
        context.metrics.add(Counter::ExpiredUnconsumed, unread);
        self.queues_with_unread += 1;
        if self.queues_with_unread > QUEUES_NAMED {
            self.unread_elsewhere += unread;
            return;
        }
        let topic = state.topics.get(queue.topic).map_or("", |topic| &topic.name);
        let warn = |unread: u64, reader: &str| {
            log::warn!(
                "{unread} messages in queue {} of {topic} expired before {reader} read them",
                queue.id
            );
        };
        if !has_groups {
            warn(unread, "any group");
        }
        let (named, others) = losers.split_at(losers.len().min(GROUPS_NAMED));
        for (unread, group) in named {
            warn(*unread, &format!("the group {group}"));
        }
        if !others.is_empty() {
            warn(others.iter().map(|&(unread, _)| unread).sum(), &format!("{} more groups", others.len()));
        }
    }

    pub fn sum_up(&self) {
        if self.queues_with_unread > QUEUES_NAMED {
            let queues = self.queues_with_unread - QUEUES_NAMED;
            log::warn!("{} messages in {queues} more queues expired unread", self.unread_elsewhere);
        }
    }
}
