//! Responses that the core makes row by row over several turns, because they can be megabytes long.

use duemq_core::RequestTag;
use duemq_core::reply::{ClientConnection, GroupProgress, QueueProgress, ReportKind, ReportPart, ReportRow};
use duemq_model::admin::ActionResult;
use duemq_model::identity::BrokerIdentity;
use serde_json::{Value, json};

use super::broker::data_version;
use super::response::{Response, write_json, write_map, write_member};
use crate::bodies::{GroupSettings, MessageQueue, TopicSettings};

/// The reports that one connection is waiting for. There is seldom more than one.
#[derive(Default)]
pub(super) struct OpenReports(Vec<OpenReport>);

/// A body that ends in a list or a map, which is still open.
struct OpenReport {
    /// That of the request.
    tag: RequestTag,
    body: Vec<u8>,
    has_rows: bool,
    /// What follows the last row.
    closing: &'static str,
}

impl OpenReports {
    /// Adds a part to its report. Only the last part writes to `response`.
    pub fn write(&mut self, response: Response, part: ReportPart, broker: &BrokerIdentity) {
        let slot = self.0.iter().position(|report| report.tag == response.tag);
        match (part, slot) {
            (ReportPart::Begin(kind), _) => self.0.push(OpenReport::begin(response.tag, kind, broker)),
            (ReportPart::Row(row), Some(slot)) => self.0[slot].add_row(row, broker),
            (ReportPart::End, Some(slot)) => {
                let mut report = self.0.remove(slot);
                report.body.extend_from_slice(report.closing.as_bytes());
                response.with_body(&report.body);
            }
            (_, None) => unreachable!("the core begins every report"),
        }
    }
}

impl OpenReport {
    fn begin(tag: RequestTag, kind: ReportKind, broker: &BrokerIdentity) -> OpenReport {
        let (opening, closing) = match kind {
            ReportKind::TopicConfigs(version) => {
                (format!(r#"{{"dataVersion":{},"topicConfigTable":{{"#, data_version(version)), "}}")
            }
            ReportKind::GroupConfigs(version) => {
                (format!(r#"{{"dataVersion":{},"subscriptionGroupTable":{{"#, data_version(version)), "}}")
            }
            ReportKind::Topics | ReportKind::Groups => ("[".into(), "]"),
            ReportKind::Group(group) => {
                let group = json!(group).to_string();
                let unclosed = group.strip_suffix('}').expect("a group's report is an object");
                (format!(r#"[{unclosed},"queues":["#), "]}]")
            }
            ReportKind::GroupOffsets { per_second } => {
                (format!(r#"{{"consumeTps":{},"offsetTable":{{"#, json!(per_second)), "}}")
            }
            ReportKind::BrokerOffsets { total_lag } => {
                let address = json!(broker.route_address);
                (format!(r#"{{"brokerAddr":{address},"totalDiff":{total_lag},"consumeStatsList":["#), "]}")
            }
            ReportKind::Producers => (r#"{"data":{"#.into(), "}}"),
            ReportKind::FoundMessages(ActionResult { done, already_cancelled, too_late, .. }) => {
                let counts =
                    format!(r#""done":{done},"already_cancelled":{already_cancelled},"too_late":{too_late}"#);
                (format!(r#"{{{counts},"pending":["#), "]}")
            }
            ReportKind::LockedQueues => (r#"{"lockOKMQSet":["#.into(), "]}"),
        };
        OpenReport { tag, body: opening.into_bytes(), has_rows: false, closing }
    }

    fn add_row(&mut self, row: ReportRow, broker: &BrokerIdentity) {
        let out = &mut self.body;
        if self.has_rows {
            out.push(b',');
        }
        self.has_rows = true;
        match row {
            ReportRow::TopicConfig(topic) => write_member(out, &topic.name, &TopicSettings::new(topic)),
            ReportRow::GroupConfig { name, config } => {
                write_member(out, &name, &GroupSettings::new(name, config))
            }
            ReportRow::Topic(topic) => write_json(out, &topic),
            ReportRow::Group(group) => write_json(out, &group),
            ReportRow::QueueLag(lag) => write_json(out, &lag),
            ReportRow::Pending(message) => write_json(out, &message),
            ReportRow::QueueOffset { topic, progress } => {
                let (queue, offsets) = queue_offsets(topic, &progress, broker);
                write_member(out, &queue, &offsets);
            }
            ReportRow::GroupProgress(group) => write_group_progress(out, &group, broker),
            ReportRow::ProducerGroup { name, connections } => {
                write_member(out, &name, &Vec::from_iter(connections.iter().map(producer_info)));
            }
            ReportRow::LockedQueue(queue) => {
                write_json(
                    out,
                    &MessageQueue { broker_name: &queue.broker, queue_id: queue.id, topic: &queue.topic },
                );
            }
        }
    }
}

/// One member of an `offsetTable`.
fn queue_offsets<'a>(
    topic: &'a str,
    progress: &QueueProgress,
    broker: &'a BrokerIdentity,
) -> (MessageQueue<&'a str>, Value) {
    let offsets = json!({
        "brokerOffset": progress.end,
        "consumerOffset": progress.committed.unwrap_or(0),
        "pullOffset": progress.committed.unwrap_or(0),
        "lastTimestamp": progress.last_consumed.map_or(0, |time| time.millis()),
    });
    (MessageQueue { broker_name: broker.name.as_str(), queue_id: progress.queue.id, topic }, offsets)
}

/// Writes a map from the group's name to a list, which has a table of offsets for each topic.
fn write_group_progress(out: &mut Vec<u8>, group: &GroupProgress, broker: &BrokerIdentity) {
    out.push(b'{');
    write_json(out, &group.group);
    out.extend_from_slice(b":[");
    for (number, topic) in group.topics.iter().enumerate() {
        out.extend_from_slice(if number == 0 { b"{" } else { b",{" });
        write_member(out, &"consumeTps", &topic.per_second);
        out.extend_from_slice(br#","offsetTable":"#);
        write_map(out, topic.queues.iter().map(|queue| queue_offsets(&topic.topic, queue, broker)));
        out.push(b'}');
    }
    out.extend_from_slice(b"]}");
}

fn producer_info(connection: &ClientConnection) -> Value {
    json!({
        "clientId": connection.client_id,
        "remoteIP": connection.address,
        "language": connection.language,
        "version": connection.version,
        "lastUpdateTimestamp": connection.last_heartbeat.millis(),
    })
}
