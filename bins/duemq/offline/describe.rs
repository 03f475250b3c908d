//! A record's fields, for `duemq dump`.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use duemq_model::entry::IndexId;
use duemq_model::lane::Ticket;
use duemq_model::properties;
use duemq_model::record::{Message, Placement, Record, Stored};
use duemq_model::units::{Time, TopicId};
use serde_json::{Value, json};

use crate::context::body_of;

pub fn time_of(record: &Record) -> Option<Time> {
    Some(match record {
        Record::Message(message) => message.stored,
        Record::Release(release) => release.time,
        Record::Levels(change) => change.time,
        Record::OffsetHistoryEntry { entry: stint, .. } => stint.began,
        Record::Snapshot { time, .. } | Record::Close { time, .. } | Record::Move { time, .. } => *time,
        _ => return None,
    })
}

pub fn topic_of(record: &Record) -> Option<TopicId> {
    Some(match record {
        Record::Message(message) => message.queue.topic,
        Record::Release(release) => release.queue.topic,
        Record::Move { to, .. } => to.entry.queue.topic,
        Record::OpenTransaction(half) => half.parked.entry.queue.topic,
        Record::Topic(topic) => topic.id,
        Record::Brake(brake) => brake.topic,
        Record::DeleteTopic(topic) | Record::TopicDrained(topic) | Record::DeleteOffsets { topic, .. } => {
            *topic
        }
        Record::Offset { queue, .. }
        | Record::OffsetHistoryEntry { queue, .. }
        | Record::Tombstone { queue, .. }
        | Record::Trim { index: IndexId::Queue(queue), .. } => queue.topic,
        _ => return None,
    })
}

/// Its kind, and an object. A body is cut after `longest_body` bytes.
pub fn fields(
    stored: &Stored,
    topics: &HashMap<TopicId, String>,
    longest_body: u64,
) -> (&'static str, Value) {
    let (kind, mut fields) = match &stored.record {
        Record::Batch(batch) => ("batch", json!({ "bytes": batch.len, "synced": batch.synced })),
        Record::Seal(seal) => ("seal", json!({ "cause": word(seal) })),
        Record::Snapshot { state, .. } => ("snapshot", json!({ "bytes": state.len() })),
        Record::Message(message) => ("message", message_fields(message, longest_body)),
        Record::Release(release) => (
            "release",
            json!({ "ticket": ticket(release.ticket), "message": release.parked, "queue": release.queue.id, "offset": release.offset, "due_ms": release.due.millis() }),
        ),
        Record::Close { ticket: closed, reason, .. } => {
            ("close", json!({ "ticket": ticket(*closed), "reason": word(reason) }))
        }
        Record::Move { from, to, .. } => (
            "move",
            json!({ "from": ticket(*from), "ticket": ticket(to.ticket), "message": to.entry.position, "due_ms": to.entry.time.millis() }),
        ),
        Record::OpenTransaction(half) => {
            ("half", json!({ "ticket": ticket(half.parked.ticket), "producer_group": half.group }))
        }
        Record::Topic(topic) => (
            "topic",
            json!({ "read_queues": topic.read_queues, "write_queues": topic.write_queues, "perm": topic.perm }),
        ),
        Record::Offset { group, queue, offset } => {
            ("offset", json!({ "group": group, "queue": queue.id, "offset": offset }))
        }
        Record::OffsetHistoryEntry { group, queue, entry: stint } => (
            "stint",
            json!({ "group": group, "queue": queue.id, "offset": stint.offsets.start, "passage": word(&stint.reason), "client": stint.client, "filter": stint.filter }),
        ),
        Record::Levels(change) => ("levels", json!({ "table": change.table.to_string() })),
        Record::Trim { index: IndexId::Queue(queue), start } => {
            ("trim", json!({ "queue": queue.id, "start": start }))
        }
        Record::Trim { index: IndexId::Lane(lane), start } => {
            ("trim", json!({ "lane": lane.to_string(), "start": start }))
        }
        Record::Clock(mark) => ("clock", json!({ "held_back_ms": mark.held_back / 1000 })),
        Record::KeyCleared { key: name } => ("cleared", json!({ "key_hash": format!("{name:016x}") })),
        Record::Sweep(sweep) => ("sweep", json!({ "due_ms": sweep.due.millis(), "offset": sweep.offset })),
        Record::Brake(brake) => (
            "brake",
            json!({ "lane": brake.lane.to_string(), "paused": brake.paused, "per_second": brake.per_second }),
        ),
        Record::Pause { lane, paused } => ("pause", json!({ "lane": lane.to_string(), "paused": paused })),
        Record::Group { name, config } => (
            "group",
            json!({ "group": name, "can_consume": config.can_consume, "can_broadcast": config.can_broadcast, "max_retries": config.max_retries }),
        ),
        Record::DeleteGroup { name, with_offsets } => {
            ("delete_group", json!({ "group": name, "with_offsets": with_offsets }))
        }
        Record::SqlFilter { group, topic, sql } => {
            ("filter", json!({ "group": group, "topic": topic, "sql": sql }))
        }
        Record::TagFilter { group, topic, tag_hashes } => {
            ("tag_filter", json!({ "group": group, "topic": topic, "tag_hashes": tag_hashes }))
        }
        Record::Setting { key, setting } => ("setting", json!({ "key": key, "value": setting.value })),
        Record::DeleteOffsets { group, .. } => ("forget", json!({ "group": group })),
        Record::Imported { source, reached } => {
            ("imported", json!({ "source": format!("{source:016x}"), "reached": reached }))
        }
        Record::Claim(claim) => ("claim", json!(claim)),
        Record::DeleteTopic(_) => ("delete_topic", json!({})),
        Record::TopicDrained(_) => ("emptied", json!({})),
        Record::Tombstone { queue, offset } => ("strike", json!({ "queue": queue.id, "offset": offset })),
    };
    if let Some(id) = topic_of(&stored.record) {
        fields["topic"] = topics.get(&id).cloned().unwrap_or_else(|| format!("#{}", id.0)).into();
    }
    if !stored.body_is_intact() {
        fields["damaged"] = true.into();
    }
    (kind, fields)
}

fn message_fields(message: &Message, longest_body: u64) -> Value {
    let properties: BTreeMap<_, _> = properties::pairs(message.properties).collect();
    let body = body_of(message, longest_body);
    let mut fields = json!({
        "queue": message.queue.id, "born_ms": message.born_millis, "born_host": message.born_host,
        "reconsume_times": message.reconsume_times, "properties": properties, "body": String::from_utf8_lossy(&body),
    });
    if str::from_utf8(&body).is_err() && (body.len() as u64) < longest_body {
        fields["body_base64"] = base64::prelude::BASE64_STANDARD.encode(body).into();
    }
    match message.placement {
        Placement::Queued { offset } => fields["offset"] = offset.into(),
        Placement::Parked { ticket: parked, due } => {
            (fields["ticket"], fields["due_ms"]) = (ticket(parked).into(), due.millis().into())
        }
    }
    fields
}

fn ticket(Ticket { lane, offset }: Ticket) -> String {
    format!("{lane}/{offset}")
}

/// `RolledBack` as `rolled_back`.
fn word(variant: &impl std::fmt::Debug) -> String {
    let spaced = format!("{variant:?}")
        .chars()
        .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()))
        .collect::<String>();
    spaced.trim_start_matches('_').into()
}
