//! Retries and dead letters. Each is a copy, so what is dead never comes alive by itself.

use duemq_model::admin::RemoveDeadLetters;
use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::link::Job;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, group_of};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{
    self, DELAY, KEYED_REQUESTS, ORIGINAL_ID, REPLACE_KEY, RETRY_TOPIC, TRANSACTION,
};
use duemq_model::record::{Message, Record, RecordSize};
use duemq_model::units::{Position, Queue, TopicId};

use crate::context::{Context, Handled};
use crate::error::Error;
use crate::metadata::topics;
use crate::produce::{Timing, append_message, place};
use crate::reads::{ReadPurpose, Reads};
use crate::reply::Reply;
use crate::schedule::listing;
use crate::session::Caller;

/// Copies the message that was delivered from `position` to one of a group's own topics.
pub(super) fn copy(
    context: &mut Context,
    original: Message,
    position: Position,
    topic: &str,
    timing: Timing,
    reconsume_times: i32,
) -> Handled {
    let properties = properties_of_copy(context, &original, position);
    if let Some(cause) = context.journal.shortage_for_retry(properties.len() + original.body.len()) {
        return Err(Error::DiskFull(cause.into()));
    }
    let queue = topics::queue_in_own_topic(context, topic)?;
    let placement = place(context, queue, timing);
    let copy = Message {
        queue,
        placement,
        stored: context.time,
        reconsume_times,
        properties: &properties,
        ..original
    };
    append_message(context, copy);
    Ok(())
}

/// A copy's properties name the topic and the id under which the group first got the message.
fn properties_of_copy(context: &Context, original: &Message, position: Position) -> String {
    let state = context.state();
    let topic = state.topics.get(original.queue.topic).map(|topic| &topic.name);
    let topic = topic.or(state.deleted_topics.get(&original.queue.topic));
    // A retry that was sent on to an ordinary topic still names the origin of its earlier trip.
    let is_first_retry = topic.is_some_and(|topic| group_of(topic).is_none());
    let id = OffsetId::new(context.settings.identity.address, position);
    let origin =
        topic.map(|topic| (RETRY_TOPIC, topic.as_str())).into_iter().chain([(ORIGINAL_ID, id.as_str())]);
    let added =
        origin.filter(|(name, _)| is_first_retry || properties::get(original.properties, name).is_none());
    let kept = properties::pairs(original.properties).filter(|&(name, _)| match name {
        DELAY | TRANSACTION => false,
        RETRY_TOPIC | ORIGINAL_ID => !is_first_retry,
        // It is one of the message's keys, by which a cancel can find the retry.
        REPLACE_KEY => true,
        _ => !KEYED_REQUESTS.contains(&name),
    });
    properties::rejoin(kept.chain(added))
}

/// Has delivery bring some dead letters into memory, to be replayed or purged.
pub fn remove_dead_letters(
    context: &mut Context,
    reads: &mut Reads,
    caller: Caller,
    request: RemoveDeadLetters,
) -> Handled {
    let topic = topics::find(context.state(), &format!("{DEAD_LETTER_PREFIX}{}", request.group))?.id;
    listing::check_position_count(&request.positions)?;
    let job = Job::Fetch(request.positions.clone());
    reads.read(context, caller, job, ReadPurpose::RemoveDeadLetters { request, topic })
}

/// `whole` are the positions of the messages that delivery found, and `topic` is the group's dead letters.
pub fn finish_removal(
    context: &mut Context,
    caller: Caller,
    request: &RemoveDeadLetters,
    topic: TopicId,
    whole: &[Position],
) -> Handled {
    let group = &request.group;
    let mut count = 0;
    for &position in whole {
        let Some(letter) = Deliverable::at(context.log, position) else { continue };
        let Some((queue, offset)) = letter.place() else { continue };
        if queue.topic != topic || !context.state().holds(queue, offset) {
            continue;
        }
        if request.replay {
            copy(context, letter.message, position, &format!("{RETRY_PREFIX}{group}"), Timing::Now, 0)?;
        }
        remove_from_queue(context, queue, offset, letter.message.size());
        count += 1;
        context.end_step();
    }
    log::info!(
        "{count} dead letters of the group {group} are {}",
        if request.replay { "replayed" } else { "purged" }
    );
    context.succeed(caller, Reply::DeadLettersRemoved(count))
}

fn remove_from_queue(context: &mut Context, queue: Queue, offset: u64, size: RecordSize) {
    context.journal.append(&Record::Tombstone { queue, offset, size });
    let span = context.state().topics.span(queue);
    let start = context.state().first_live_range(queue, span.clone()).start;
    if start > span.start {
        context.journal.append(&Record::Trim { index: IndexId::Queue(queue), start, bytes: None });
    }
}
