//! Where a leasing group stands in a queue:
//! where it begins, and what it has passed, with the history of both.

use std::ops::Range;

use duemq_model::lease::Grant;
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::record::Record;
use duemq_model::state::{AdvanceReason, OffsetHistoryEntry};
use duemq_model::units::Queue;

use super::lines::{Subscription, owner_of_retry_topic};
use crate::consume::offset_history::OPEN_END;
use crate::consume::offsets::is_young;
use crate::context::Context;
use crate::error::Limit;

/// Gives the group an offset in each of these queues that it has none in.
///
/// Only a group that is new to a topic may start at the end. A queue that is added later is its own from the
/// start, and so is every retry.
pub fn begin(
    context: &mut Context,
    group: &str,
    queues: &[Queue],
    starts_at_first: bool,
) -> Result<(), Limit> {
    let state = context.state();
    let mut starts = Vec::new();
    for &queue in queues {
        let span = state.topics.span(queue);
        match state.offset(group, queue) {
            Some(offset) if offset <= span.end => {}
            // Damage has shortened the queue, and the offsets beyond its end will be used again.
            Some(_) => starts.push((queue, span.end..span.end)),
            None => {
                let wants_all = starts_at_first
                    || is_young(&span)
                    || state.has_offsets_in(group, queue.topic)
                    || owner_of_retry_topic(state, queue.topic) == Some(group);
                starts.push((queue, if wants_all { span.start..span.start } else { span }));
            }
        }
    }
    if !starts.is_empty() && state.offset_count() + starts.len() > limits::CONSUMER_OFFSETS {
        return Err(Limit::ConsumerOffsets);
    }
    for (queue, passed) in starts {
        if !passed.is_empty() {
            let entry = history_entry(context, passed.clone(), AdvanceReason::StartedPast);
            context.journal.append(&Record::OffsetHistoryEntry { group, queue, entry });
        }
        context.journal.append(&Record::Offset { group, queue, offset: passed.end });
        context.journal.await_commit();
    }
    Ok(())
}

/// Damage may have shortened a queue below what a group has leased.
/// Its new messages would then pass for settled.
pub fn forget_beyond_ends(context: &mut Context) {
    let state = context.state();
    let beyond_end = state.leases.iter().filter_map(|(group, queue, leases)| {
        let end = state.topics.span(queue).end;
        let reached = leases.iter().next_back().map_or(0, |last| last.offset + 1).max(leases.next());
        (reached > end).then(|| (group.to_string(), queue, leases.first_unsettled().min(end)))
    });
    for (group, queue, offset) in Vec::from_iter(beyond_end) {
        log::error!("the log has lost messages that the group {group} had leased; it goes on at {offset}");
        context.journal.append_twice(&Record::ForgetLeases { group: &group, queue });
        context.journal.append(&Record::Offset { group: &group, queue, offset });
    }
}

/// The messages in the group's retry topic have passed a filter once, and pass no other.
pub fn is_filtered(subscription: &Subscription, queue: Queue) -> bool {
    queue.topic == subscription.topic && subscription.filter != Filter::All
}

/// Appends a grant, after the filter by which it has passed new offsets, if that is news.
pub fn append_grant(
    context: &mut Context,
    subscription: &Subscription,
    queue: Queue,
    holder: &str,
    grant: Grant,
) {
    let group = &*subscription.group;
    if !grant.passed.is_empty() {
        let is_filtered = is_filtered(subscription, queue);
        let filter = match subscription.expression.as_str() {
            _ if !is_filtered => "*",
            expression if expression.len() > OffsetHistoryEntry::MAX_FILTER_LEN => "",
            expression => expression,
        };
        let goes_on = context.state().history_entry(group, queue, grant.passed.start).is_some_and(|old| {
            old.offsets.end == OPEN_END
                && old.client == OffsetHistoryEntry::LEASING_CLIENTS
                && old.filter == filter
        });
        if !goes_on {
            let entry = OffsetHistoryEntry {
                filter: filter.into(),
                is_sql: is_filtered && matches!(subscription.filter, Filter::Sql(_)),
                ..history_entry(context, grant.passed.start..OPEN_END, AdvanceReason::Read)
            };
            context.journal.append(&Record::OffsetHistoryEntry { group, queue, entry });
        }
    }
    context.journal.append(&Record::Lease { group, queue, holder, grant });
}

/// Logs offsets that the filter has left out, unless the group has moved meanwhile.
pub fn append_skipped(context: &mut Context, subscription: &Subscription, queue: Queue, passed: Range<u64>) {
    if context.state().next_to_lease(&subscription.group, queue) == Some(passed.start) {
        append_grant(context, subscription, queue, "", Grant { passed, ..Grant::default() });
    }
}

fn history_entry(context: &Context, offsets: Range<u64>, reason: AdvanceReason) -> OffsetHistoryEntry {
    let client = OffsetHistoryEntry::LEASING_CLIENTS.into();
    OffsetHistoryEntry { offsets, reason, began: context.time, client, filter: String::new(), is_sql: false }
}
