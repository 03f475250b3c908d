//! Pulls: judging the request, and responding with what delivery picked.

use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::state::{GroupConfig, PERM_READ, QueueLeases};
use duemq_model::units::Position;

use super::pull_progress::OwnFilter;
use super::{GroupRegistry, Offsets, stored_filters};
use crate::command::{Pull, PullFilter};
use crate::context::{Context, Handled};
use crate::error::{Closed, Error, FilterError};
use crate::metadata::{group_configs, topics};
use crate::reads::{PendingPull, Reads, StoredTags};
use crate::reply::{PullStatus, Pulled, Reply};
use crate::session::Caller;
use crate::statistics::{self, Traffic};

pub fn pull(
    context: &mut Context,
    consumers: &GroupRegistry,
    offsets: &mut Offsets,
    reads: &mut Reads,
    caller: Caller,
    pull: &Pull,
) -> Handled {
    let index = topics::find_index(context.state(), pull.queue)?;
    check_may_read(context, consumers, caller, pull)?;
    let (filter, stored_tags) = stored_filters::filter_for(context, consumers, caller.session, pull)?;
    let mut leasing_group = None;
    let mut meters = None;
    if let IndexId::Queue(queue) = index {
        if let Some((status, offset)) = offsets.rewind(context, caller.session, pull, queue) {
            context.warn(
                "consumers that were sent back",
                format_args!(
                    "the group {:?} asks for offset {} in queue {} of {:?}, which may be from before a restore \
                     or a promotion, and goes on from {offset}",
                    pull.group, pull.offset, queue.id, pull.queue.topic
                ),
            );
            respond_without_messages(context, caller, index, status, offset);
            return Ok(());
        }
        let state = context.state();
        let unsettled_from = state.leases.get(pull.group, queue).map(QueueLeases::first_unsettled);
        // A consumer that reads from before its group's offset means to see everything again.
        leasing_group = unsettled_from.filter(|&first| pull.offset >= first).map(|_| pull.group.into());
        if let Some(offset) = pull.commit_offset.filter(|&offset| offset >= unsettled_from.unwrap_or(0)) {
            offsets.commit(context, caller.session, pull.group, queue, offset)?;
        }
        let own_filter = match &pull.filter {
            PullFilter::Own(own) => {
                Some(OwnFilter { text: own.text, is_sql: matches!(filter, Filter::Sql(_)) })
            }
            PullFilter::Subscribed { .. } => None,
        };
        offsets.pulls_mut().note_pull(context, caller.session, pull.group, queue, pull.offset, own_filter);
        meters = statistics::group_meters(context, queue.topic, pull.group);
    }
    let pending = PendingPull {
        index,
        offset: pull.offset,
        max_messages: pull.max_messages.clamp(1, context.settings.max_messages_per_pull),
        filter,
        stored_tags,
        leasing_group,
        hold_until: context.monotonic + pull.hold.min(limits::MAX_HOLD),
        meters,
    };
    reads.pull(context, caller, pending)
}

fn check_may_read(context: &Context, consumers: &GroupRegistry, caller: Caller, pull: &Pull) -> Handled {
    let group = pull.group;
    let is_broadcasting =
        || consumers.member(group, caller.session).is_some_and(|member| member.settings.is_broadcasting);
    if !check_is_open(context, group, pull.queue.topic)?.can_broadcast && is_broadcasting() {
        return Err(Closed::GroupToBroadcasting(group.into()).into());
    }
    Ok(())
}

/// Returns the group's settings, unless an operator has closed the broker, the topic or the group.
pub(super) fn check_is_open(context: &Context, group: &str, topic: &str) -> Result<GroupConfig, Error> {
    let config = group_configs::find(context, group)?;
    let closed = if context.live.broker_permission & PERM_READ == 0 {
        Closed::BrokerToReaders
    } else if context.state().topics.named(topic).is_some_and(|topic| topic.perm & PERM_READ == 0) {
        Closed::TopicToReaders(topic.into())
    } else if !config.can_consume {
        Closed::GroupToConsuming(group.into())
    } else {
        return Ok(config);
    };
    Err(closed.into())
}

/// Responds with what delivery picked.
/// Under stored tags, that ends before the first message which they leave out.
pub fn finish(
    context: &Context,
    consumers: &GroupRegistry,
    caller: Caller,
    pull: &PendingPull,
    picked: &[Position],
    next_offset: u64,
) -> Handled {
    let Some(picked_bytes) = bytes_of(context, picked) else {
        // A page has gone bad since delivery checked it. The next pull meets the damage, and has it mended.
        respond_without_messages(context, caller, pull.index, PullStatus::NoMatch, pull.offset);
        return Ok(());
    };
    let unwanted = pull.stored_tags.as_ref().and_then(|tags| first_unwanted(context, tags, picked));
    let (count, next_offset) = unwanted.unwrap_or((picked.len(), next_offset));
    if let Some(tags) = &pull.stored_tags
        && next_offset == pull.offset
        && !consumers.has_subscription(&tags.group, &tags.topic, caller.session)
    {
        return Err(FilterError::AwaitsHeartbeat { group: tags.group.clone() }.into());
    }
    let unsettled = pull.leasing_group.as_ref().map(|group| unsettled_of(context, group, &picked[..count]));
    let given = unsettled.as_deref().unwrap_or(&picked[..count]);
    let bytes =
        if given.len() == picked.len() { picked_bytes } else { bytes_of(context, given).unwrap_or(0) };
    respond_with_picked(context, caller, pull, given, bytes, next_offset);
    Ok(())
}

/// A group that goes from leasing to pulling does not get again what it has acknowledged.
fn unsettled_of(context: &Context, group: &str, picked: &[Position]) -> Vec<Position> {
    let is_settled = |position| {
        let (queue, offset) = Deliverable::at(context.log, position)?.place()?;
        Some(context.state().leases.get(group, queue)?.is_settled(offset))
    };
    picked.iter().copied().filter(|&position| is_settled(position) != Some(true)).collect()
}

/// The place in `picked` and the queue offset of the first message that has none of the tags.
fn first_unwanted(context: &Context, tags: &StoredTags, picked: &[Position]) -> Option<(usize, u64)> {
    picked.iter().enumerate().find_map(|(place, &position)| {
        let deliverable = Deliverable::at(context.log, position)?;
        let (_, offset) = deliverable.place()?;
        tags.hashes.binary_search(&deliverable.message.tag_hash).is_err().then_some((place, offset))
    })
}

/// The bytes of the messages' records. `None` if one of them cannot be read.
fn bytes_of(context: &Context, positions: &[Position]) -> Option<u64> {
    let bytes_at = |&position| Some(Deliverable::at(context.log, position)?.message.size().upper_bound());
    positions.iter().map(bytes_at).sum()
}

/// `picked` may be empty, if the pull's filter has left everything out. `bytes` is the size of its records.
pub fn respond_with_picked(
    context: &Context,
    caller: Caller,
    pull: &PendingPull,
    picked: &[Position],
    bytes: u64,
    next_offset: u64,
) {
    let traffic = Traffic { messages: picked.len() as u64, bytes };
    context.statistics.count_read(context.monotonic, pull.meters.as_ref(), traffic);
    let status = if picked.is_empty() { PullStatus::NoMatch } else { PullStatus::Found };
    respond(context, caller, pull.index, status, next_offset, picked);
}

pub fn respond_without_messages(
    context: &Context,
    caller: Caller,
    index: IndexId,
    status: PullStatus,
    next_offset: u64,
) {
    context.statistics.count_read(context.monotonic, None, Traffic::default());
    respond(context, caller, index, status, next_offset, &[]);
}

fn respond(
    context: &Context,
    caller: Caller,
    index: IndexId,
    status: PullStatus,
    next_offset: u64,
    picked: &[Position],
) {
    let readable = context.visible(index);
    context.respond(
        caller,
        Reply::Pulled(Pulled { status, next_offset, readable, messages: context.messages(picked) }),
    );
}
