//! Messages that come in from RocketMQ's store, with their offsets and due times.

use std::collections::BTreeMap;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::migration::{ITEMS_PER_IMPORT, Import, ImportItem, ImportPlacement, ImportedMessage};
use duemq_model::properties::{self, TAGS};
use duemq_model::record::{Message, Placement, Record};
use duemq_model::state::State;
use duemq_model::units::Queue;

use super::message::append_message;
use crate::access::AuditLog;
use crate::context::{Context, Handled};
use crate::error::{Error, IllegalMessage, Limit};
use crate::metadata::topics;
use crate::reply::Reply;
use crate::session::Caller;

const MAX_IMPORTS: usize = 1024;
/// Far beyond any real offset, and within what a release's record can hold.
const MAX_OFFSET: u64 = 1 << 46;

/// Stores a part of an import together with its progress mark, so that a repeated part changes nothing.
pub fn import(context: &mut Context, audit: &mut AuditLog, caller: Caller, import: Import) -> Handled {
    let Import { source, from, reached, items } = import;
    if items.len() > ITEMS_PER_IMPORT {
        return Err(IllegalMessage::ImportTooLarge.into());
    }
    let imports = &context.state().imports;
    let reached_before = imports.get(&source).copied().unwrap_or(0);
    if from != reached_before || reached <= from {
        return context.succeed(caller, Reply::Imported { reached: reached_before });
    }
    if let Some(cause) = &context.journal.disk().shortage {
        return Err(Error::DiskFull(cause.clone()));
    }
    if from == 0 && imports.len() >= MAX_IMPORTS {
        return Err(Limit::Imports(MAX_IMPORTS).into());
    }
    let mut queue_ends = BTreeMap::new();
    let queues: Vec<_> = items
        .iter()
        .map(|item| check_item(context.state(), item, &mut queue_ends))
        .collect::<Result<_, _>>()?;

    if from == 0 {
        audit.record(context, caller, &format!("import the store {source:016x}"));
    }
    for (item, queue) in items.iter().zip(queues) {
        store_item(context, item, queue);
    }
    context.journal.append_twice(&Record::Imported { source, reached });
    context.succeed(caller, Reply::Imported { reached })
}

/// Returns the item's queue. `queue_ends` are those of the queues that earlier items go to.
fn check_item(
    state: &State,
    item: &ImportItem,
    queue_ends: &mut BTreeMap<Queue, u64>,
) -> Result<Queue, Error> {
    let queue = Queue { topic: topics::find(state, item.topic)?.id, id: item.queue };
    if queue.id >= limits::QUEUES_PER_TOPIC {
        return Err(IllegalMessage::ImportQueue { topic: item.topic.into(), queue_id: queue.id }.into());
    }
    let end = queue_ends.entry(queue).or_insert_with(|| state.topics.span(queue).end);
    let fits = |message: &ImportedMessage| {
        message.body.len() <= limits::BODY && message.properties.len() <= limits::PROPERTIES
    };
    match (item.place, &item.message) {
        (ImportPlacement::Start(start @ ..MAX_OFFSET), None) if *end == 0 => *end = start,
        (ImportPlacement::Queued(offset), Some(message)) if offset == *end && fits(message) => *end += 1,
        (ImportPlacement::Parked(lane, _), Some(message))
            if (lane.is_level() || lane == Lane::TIMER) && fits(message) => {}
        (placement, _) => {
            let topic = item.topic.into();
            return Err(
                IllegalMessage::ImportOutOfPlace { topic, queue_id: queue.id, end: *end, placement }.into()
            );
        }
    }
    Ok(queue)
}

fn store_item(context: &mut Context, item: &ImportItem, queue: Queue) {
    let placement = match item.place {
        ImportPlacement::Start(start) => {
            context.journal.append(&Record::Trim { index: IndexId::Queue(queue), start, bytes: None });
            return;
        }
        ImportPlacement::Queued(offset) => Placement::Queued { offset },
        ImportPlacement::Parked(lane, due) => {
            let is_in_table = context.state().levels().table.delay(lane).is_some();
            let lane = if is_in_table { lane } else { Lane::TIMER };
            Placement::Parked { ticket: context.state().next_ticket(lane), due }
        }
    };
    let imported = item.message.as_ref().expect("an item with a place in a queue or lane has a message");
    let tag = properties::get(imported.properties, TAGS).unwrap_or_default();
    let message = Message {
        queue,
        placement,
        stored: imported.stored.min(context.time),
        born_millis: imported.born_millis,
        born_host: imported.born_host,
        flag: imported.flag,
        sys_flag: imported.sys_flag,
        reconsume_times: imported.reconsume_times,
        tag_hash: properties::tag_hash(tag),
        properties: imported.properties,
        body: imported.body,
    };
    append_message(context, message);
}
