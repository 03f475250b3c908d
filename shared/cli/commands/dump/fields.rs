//! A record's fields as `duemq dump` prints them. The kinds and the names are part of its output, and stay.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use duemq_admin::message::plain_body;
use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Ticket;
use duemq_model::lease::Grant;
use duemq_model::properties;
use duemq_model::record::{Message, Placement, Record, Release, Stored};
use duemq_model::state::{
    Doubts, GroupConfig, Hold, LaneEnds, OffsetHistoryEntry, Postponement, State, TopicConfig,
};
use duemq_model::units::{Queue, Time, TopicId};
use duemq_remoting::retry_policy::RetryPolicy;
use serde_json::{Value, json};

/// A record's kind, and an object with its fields.
pub struct RecordFields {
    pub kind: &'static str,
    pub fields: Value,
}

impl RecordFields {
    /// Describes a record. A message's body is cut after `body_bytes_max` bytes.
    pub fn of(stored: &Stored, topic_names: &HashMap<TopicId, String>, body_bytes_max: u64) -> RecordFields {
        let (kind, mut fields) = own_fields(&stored.record, body_bytes_max);
        if let Some(id) = topic_of(&stored.record) {
            fields["topic"] = topic_names.get(&id).cloned().unwrap_or_else(|| format!("#{}", id.0)).into();
        }
        if !stored.body_is_intact() {
            fields["damaged"] = true.into();
        }
        RecordFields { kind, fields }
    }
}

/// When the record was written, if it says so.
pub fn time_of(record: &Record) -> Option<Time> {
    Some(match record {
        Record::Message(message) => message.stored,
        Record::Release(release) => release.time,
        Record::Levels(change) => change.time,
        Record::OffsetHistoryEntry { entry, .. } => entry.began,
        Record::Snapshot { time, .. }
        | Record::Close { time, .. }
        | Record::Move { time, .. }
        | Record::CancelLease { time, .. } => *time,
        _ => return None,
    })
}

/// The topic that the record is about, if it names one by its id.
pub fn topic_of(record: &Record) -> Option<TopicId> {
    Some(match record {
        Record::Message(message) => message.queue.topic,
        Record::Release(release) => release.queue.topic,
        Record::Move { to, .. } => to.entry.queue.topic,
        Record::OpenTransaction(transaction) => transaction.parked.entry.queue.topic,
        Record::Topic(topic) => topic.id,
        Record::Brake(brake) => brake.topic,
        Record::DeleteTopic(topic)
        | Record::TopicDrained(topic)
        | Record::DeleteOffsets { topic, .. }
        | Record::TopicPolicy { topic, .. }
        | Record::Refusals { topic, .. }
        | Record::SendOnceExpired { topic, .. }
        | Record::Recount { topic, .. }
        | Record::PopMode { topic, .. } => *topic,
        Record::Offset { queue, .. }
        | Record::OffsetHistoryEntry { queue, .. }
        | Record::Tombstone { queue, .. }
        | Record::Lease { queue, .. }
        | Record::SettleLeases { queue, .. }
        | Record::CancelLease { queue, .. }
        | Record::ExtendLeases { queue, .. }
        | Record::ForgetLeases { queue, .. }
        | Record::Trim { index: IndexId::Queue(queue), .. } => queue.topic,
        _ => return None,
    })
}

fn lease_fields(group: &str, queue: Queue, holder: &str, grant: &Grant) -> Value {
    json!({
        "group": group,
        "queue": queue.id,
        "holder": holder,
        "passed": [grant.passed.start, grant.passed.end],
        "offsets": Vec::from_iter(grant.messages.iter().map(|message| message.offset)),
        "attempts": Vec::from_iter(grant.messages.iter().map(|message| message.attempt)),
        "lease_clock_ms": grant.deadline.0 / 1000,
    })
}

fn own_fields(record: &Record, body_bytes_max: u64) -> (&'static str, Value) {
    match record {
        Record::Batch(batch) => ("batch", json!({ "bytes": batch.len, "synced": batch.synced })),
        Record::Seal(seal) => ("seal", json!({ "cause": snake_case_name(seal) })),
        Record::Snapshot { state, .. } => ("snapshot", snapshot_fields(state)),
        Record::Message(message) => ("message", message_fields(message, body_bytes_max)),
        Record::Release(release) => ("release", release_fields(release)),
        Record::Close { ticket, reason, .. } => {
            ("close", json!({ "ticket": ticket_text(*ticket), "reason": snake_case_name(reason) }))
        }
        Record::Move { from, to, .. } => ("move", move_fields(*from, to)),
        Record::OpenTransaction(transaction) => {
            let ticket = ticket_text(transaction.parked.ticket);
            ("half", json!({ "ticket": ticket, "producer_group": transaction.group }))
        }
        Record::Topic(topic) => ("topic", topic_fields(topic)),
        Record::Offset { group, queue, offset } => {
            ("offset", json!({ "group": group, "queue": queue.id, "offset": offset }))
        }
        Record::OffsetHistoryEntry { group, queue, entry } => ("stint", history_fields(group, *queue, entry)),
        Record::Levels(change) => ("levels", json!({ "table": change.table.to_string() })),
        Record::Trim { index: IndexId::Queue(queue), start, bytes } => {
            ("trim", json!({ "queue": queue.id, "start": start, "bytes": bytes }))
        }
        Record::Trim { index: IndexId::Lane(lane), start, .. } => {
            ("trim", json!({ "lane": lane.to_string(), "start": start }))
        }
        Record::Clock(mark) => ("clock", json!({ "held_back_ms": mark.held_back / 1000 })),
        Record::Doubts(doubts) => ("doubts", doubts_fields(doubts)),
        Record::KeyCleared { key } => ("cleared", json!({ "key_hash": format!("{key:016x}") })),
        Record::Sweep(sweep) => ("sweep", json!({ "due_ms": sweep.due.millis(), "offset": sweep.offset })),
        Record::Brake(brake) => {
            let lane = brake.lane.to_string();
            ("brake", json!({ "lane": lane, "paused": brake.paused, "per_second": brake.per_second }))
        }
        Record::Pause { lane, paused } => ("pause", json!({ "lane": lane.to_string(), "paused": paused })),
        Record::Group { name, config } => ("group", group_fields(name, config)),
        Record::DeleteGroup { name, with_offsets } => {
            ("delete_group", json!({ "group": name, "with_offsets": with_offsets }))
        }
        Record::SqlFilter { group, topic, sql } => {
            ("filter", json!({ "group": group, "topic": topic, "sql": sql }))
        }
        Record::TagFilter { group, topic, tag_hashes } => {
            ("tag_filter", json!({ "group": group, "topic": topic, "tag_hashes": tag_hashes }))
        }
        Record::Lease { group, queue, holder, grant } => {
            ("lease", lease_fields(group, *queue, holder, grant))
        }
        Record::SettleLeases { group, queue, offsets } => {
            ("settle", json!({ "group": group, "queue": queue.id, "offsets": offsets }))
        }
        Record::CancelLease { group, queue, offset, .. } => {
            ("cancel_lease", json!({ "group": group, "queue": queue.id, "offset": offset }))
        }
        Record::ExtendLeases { group, queue, deadline, extension, offsets } => {
            let fields = json!({
                "group": group,
                "queue": queue.id,
                "offsets": offsets,
                "lease_clock_ms": deadline.0 / 1000,
                "extension": snake_case_name(extension),
            });
            ("extend", fields)
        }
        Record::ForgetLeases { group, queue } => {
            ("forget_leases", json!({ "group": group, "queue": queue.id }))
        }
        Record::LeaseClock(clock) => (
            "lease_clock",
            json!({ "lease_clock_ms": clock.reading.0 / 1000, "time_ms": clock.time.millis() }),
        ),
        Record::PopMode { group, is_on, .. } => ("pop_mode", json!({ "group": group, "is_on": is_on })),
        Record::SendOnceInUse => ("send_once_in_use", json!({})),
        Record::Setting { key, setting } => ("setting", json!({ "key": key, "value": setting.value })),
        Record::DeleteOffsets { group, .. } => ("forget", json!({ "group": group })),
        Record::Imported { source, reached } => {
            ("imported", json!({ "source": format!("{source:016x}"), "reached": reached }))
        }
        Record::Claim(claim) => ("claim", json!(claim)),
        Record::DeleteTopic(_) => ("delete_topic", json!({})),
        Record::TopicDrained(_) => ("emptied", json!({})),
        Record::TopicPolicy { policy, .. } => ("policy", json!(policy)),
        Record::Refusals { count, .. } => ("refusals", json!({ "count": count })),
        Record::SendOnceExpired { bytes, .. } => ("send_once_expired", json!({ "bytes": bytes })),
        Record::Recount { holdings, .. } => ("recount", json!(holdings)),
        Record::Recounted(errors_left) => ("recounted", json!(errors_left)),
        Record::Tombstone { queue, offset, .. } => ("strike", json!({ "queue": queue.id, "offset": offset })),
    }
}

fn message_fields(message: &Message, body_bytes_max: u64) -> Value {
    let properties: BTreeMap<_, _> = properties::pairs(message.properties).collect();
    let body = plain_body(message, body_bytes_max);
    let mut fields = json!({
        "queue": message.queue.id,
        "born_ms": message.born_millis,
        "born_host": message.born_host,
        "reconsume_times": message.reconsume_times,
        "properties": properties,
        "body": String::from_utf8_lossy(&body),
    });
    let is_whole = (body.len() as u64) < body_bytes_max;
    if is_whole && str::from_utf8(&body).is_err() {
        fields["body_base64"] = base64::prelude::BASE64_STANDARD.encode(body).into();
    }
    match message.placement {
        Placement::Queued { offset } => fields["offset"] = offset.into(),
        Placement::Parked { ticket, due } => {
            fields["ticket"] = ticket_text(ticket).into();
            fields["due_ms"] = due.millis().into();
        }
    }
    fields
}

fn release_fields(release: &Release) -> Value {
    json!({
        "ticket": ticket_text(release.ticket),
        "message": release.parked,
        "queue": release.queue.id,
        "offset": release.offset,
        "due_ms": release.due.millis(),
    })
}

fn move_fields(from: Ticket, to: &Parked) -> Value {
    json!({
        "from": ticket_text(from),
        "ticket": ticket_text(to.ticket),
        "message": to.entry.position,
        "due_ms": to.entry.time.millis(),
    })
}

/// A hold that begins at a start has no record of its own, so a snapshot shows its doubts.
fn snapshot_fields(bytes: &[u8]) -> Value {
    let mut fields = json!({ "bytes": bytes.len() });
    if let Some(state) = State::from_snapshot(bytes).filter(|state| state.doubts != Doubts::default()) {
        fields["doubts"] = doubts_fields(&state.doubts);
    }
    fields
}

fn doubts_fields(doubts: &Doubts) -> Value {
    let clock = doubts.clock.map(|doubt| {
        json!({
            "origin": doubt.origin,
            "since_ms": doubt.since.millis(),
            "stepped_back_ms": doubt.stepped_back / 1000,
            "tickets_before": lane_ends_text(&doubts.tickets_before_clock_doubt),
        })
    });
    json!({
        "holds": Vec::from_iter(doubts.holds.iter().map(hold_fields)),
        "clock": clock,
        "postponements": Vec::from_iter(doubts.postponements.iter().map(postponement_fields)),
    })
}

fn hold_fields(hold: &Hold) -> Value {
    json!({
        "cause": hold.cause,
        "since_ms": hold.since.millis(),
        "missing_from_ms": hold.missing_from.millis(),
        "missing_until_ms": hold.missing_until.millis_rounded_up(),
        "tickets_before": lane_ends_text(&hold.tickets),
    })
}

fn postponement_fields(postponement: &Postponement) -> Value {
    json!({
        "by_ms": postponement.millis,
        "jumped_at_ms": postponement.jumped_at.millis(),
        "covers_dates": postponement.covers_dates,
        "tickets_from": lane_ends_text(&postponement.first_tickets),
        "tickets_before": lane_ends_text(&postponement.end_tickets),
    })
}

/// Each lane's first ticket after the moment.
fn lane_ends_text(ends: &LaneEnds) -> Vec<String> {
    ends.lanes().map(|lane| ticket_text(Ticket { lane, offset: ends.of(lane) })).collect()
}

fn topic_fields(topic: &TopicConfig) -> Value {
    json!({ "read_queues": topic.read_queues, "write_queues": topic.write_queues, "perm": topic.perm })
}

fn group_fields(name: &str, config: &GroupConfig) -> Value {
    json!({
        "group": name,
        "can_consume": config.can_consume,
        "can_broadcast": config.can_broadcast,
        "max_retries": config.max_retries,
        "is_ordered": config.is_ordered,
        "retry_policy": config.backoff.map(RetryPolicy::new),
    })
}

fn history_fields(group: &str, queue: Queue, entry: &OffsetHistoryEntry) -> Value {
    json!({
        "group": group,
        "queue": queue.id,
        "offset": entry.offsets.start,
        "passage": snake_case_name(&entry.reason),
        "client": entry.client,
        "filter": entry.filter,
    })
}

fn ticket_text(Ticket { lane, offset }: Ticket) -> String {
    format!("{lane}/{offset}")
}

/// The name of an enum's variant that has no fields: `RolledBack` as `rolled_back`.
fn snake_case_name(variant: &impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
