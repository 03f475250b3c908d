//! The history that explains a group's offsets to `duemq why`: who read or skipped each stretch of a queue.

use duemq_model::diagnostics::Selection;
use duemq_model::link::Filter;
use duemq_model::state::{AdvanceReason, OffsetHistoryEntry, QueueHistory};
use duemq_model::units::Queue;

use super::groups::{GroupRegistry, Member};
use super::offsets::OffsetChange;
use super::pull_progress::QueuePulls;
use crate::context::Context;
use crate::session::SessionId;

/// The end of a stretch that is still being read.
pub(super) const OPEN_END: u64 = u64::MAX;

/// The entries to log before a group's offset in `queue` changes.
pub(super) fn entries_for(
    context: &Context,
    consumers: &GroupRegistry,
    pulls: Option<&QueuePulls>,
    group: &str,
    queue: Queue,
    change: OffsetChange,
) -> Vec<OffsetHistoryEntry> {
    let state = context.state();
    let offset = change.offset;
    let committed = state.offset(group, queue);
    let oldest = state.topics.span(queue).start;
    let from = committed.unwrap_or(oldest);
    let entry = |offsets, reason, client, selection: Selection| OffsetHistoryEntry {
        offsets,
        reason,
        began: context.time,
        client,
        filter: selection.expression,
        is_sql: selection.is_sql,
    };
    let Some(session) = change.session else {
        return vec![entry(
            from.min(offset)..offset,
            AdvanceReason::Reset,
            String::new(),
            Selection::default(),
        )];
    };
    let mut entries = Vec::new();
    if offset <= from {
        return entries;
    }

    let client = client_name(context, consumers, group, session);
    let first_pull = pulls.map_or(offset, |pulls| pulls.first.clamp(oldest.min(offset), offset));
    // After a reset, a Java consumer commits its old offset and then the new one, and reads nothing between.
    let skipped_to = state.queue_history(group, queue).map_or(0, QueueHistory::skipped_to).min(first_pull);
    let start = committed.map_or(first_pull, |committed| committed.max(skipped_to));
    if committed.is_none() && start > from {
        entries.push(entry(from..start, AdvanceReason::StartedPast, client.clone(), Selection::default()));
    }

    let in_pulls = pulls.filter(|pulls| pulls.session == session).and_then(|pulls| pulls.selection.clone());
    let selection = in_pulls.or_else(|| {
        let (_, member) = consumers.on_connection(group, session).next()?;
        selection_of(member, &state.topics.get(queue.topic)?.name, OffsetHistoryEntry::MAX_FILTER_LEN)
    });
    let read = entry(start..OPEN_END, AdvanceReason::Read, client, selection.unwrap_or_default());
    let goes_on = state.history_entry(group, queue, start).is_some_and(|old| {
        old.offsets.end == OPEN_END && old.client == read.client && old.filter == read.filter
    });
    if start < offset && !goes_on {
        entries.push(read);
    }
    entries
}

/// What a member wants of a topic. An expression that is longer than `max_len` is left out.
pub fn selection_of(member: &Member, topic: &str, max_len: usize) -> Option<Selection> {
    let subscription = member.subscriptions.get(topic)?;
    let expression = match subscription.filter {
        Ok(Filter::All) => "*",
        _ if subscription.expression.len() > max_len => "",
        _ => &subscription.expression,
    };
    Some(Selection { expression: expression.into(), is_sql: subscription.is_sql() })
}

/// A consumer's client id, or until its first heartbeat, its host.
pub fn client_name(context: &Context, consumers: &GroupRegistry, group: &str, session: SessionId) -> String {
    match consumers.on_connection(group, session).next() {
        Some((id, _)) => id[..id.floor_char_boundary(OffsetHistoryEntry::MAX_CLIENT_LEN)].into(),
        None => context.peer(session).map(|peer| peer.ip().to_string()).unwrap_or_default(),
    }
}
