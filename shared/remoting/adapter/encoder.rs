//! From the core's replies and pushes to bytes.

use duemq_core::reply::{Push, Reply};
use duemq_core::{Caller, Error};
use duemq_model::identity::BrokerIdentity;

use super::broker::SettingsFile;
use super::errors::result_code;
use super::quirks::{self, TagFlag};
use super::receipts::{self, ReceiptTexts, SingleReceipt};
use super::report::OpenReports;
use super::response::Response;
use super::{
    assignment, broker, consume, deferred, gateway, groups, leases, offsets, pop, push, routes, runtime,
    topics,
};
use crate::Refusal;
use crate::bodies::{GroupSettings, TopicSettings};
use crate::codes::request;
use crate::frame::{Encoding, Frame};

/// What the adapter remembers of one connection. The shell stores it beside the socket.
#[derive(Default)]
pub struct ConnectionState {
    /// That of the connection's latest frame, which the broker's own requests follow.
    pub(super) encoding: Encoding,
    /// Whether the latest frame was from the C++ client.
    pub(super) is_cpp: bool,
    /// Whether a gateway has opened the connection for its clients. The shell sets it.
    pub is_gateway: bool,
    /// Whether the connection came through `externalListenPort`. The shell sets it.
    pub is_external: bool,
    reports: OpenReports,
}

impl ConnectionState {
    /// Learns from a frame how to address its sender.
    pub fn observe(&mut self, frame: &Frame) {
        self.encoding = frame.encoding;
        self.is_cpp = quirks::is_from_cpp(frame);
    }
}

/// Writes what one broker says to its clients.
#[derive(Clone)]
pub struct Encoder {
    broker: BrokerIdentity,
    receipt_texts: ReceiptTexts,
    defers_receipts: bool,
}

impl Encoder {
    pub fn new(broker: BrokerIdentity) -> Encoder {
        Encoder { broker, receipt_texts: ReceiptTexts::default(), defers_receipts: false }
    }

    /// Whether `write_reply` leaves most of the work on a send's response to `finish`.
    pub fn deferring_receipts(self, defers_receipts: bool) -> Encoder {
        Encoder { defers_receipts, ..self }
    }

    /// Moves what this encoder or a clone has written to the end of `out`, as the client is to get it.
    pub fn finish(&mut self, queued: &mut Vec<u8>, out: &mut Vec<u8>) {
        deferred::finish(queued, out, |response, receipt| {
            receipt.write(response, &self.broker, &mut self.receipt_texts);
        });
    }

    /// Appends the response to `out`. It appends nothing for a part of a report before its end,
    /// or for a refusal that the client is better off without.
    pub fn write_reply(
        &mut self,
        caller: Caller,
        reply: Reply<'_>,
        connection: &mut ConnectionState,
        settings_file: &dyn SettingsFile,
        out: &mut Vec<u8>,
    ) {
        let response = Response { tag: caller.tag, out };
        let broker = self.broker.as_seen(connection.is_external);
        match reply {
            Reply::Done => write_done(response),
            Reply::Refused(error) if connection.is_gateway => {
                write_refusal(response, error, gateway::detailed_result_code(error));
            }
            Reply::Refused(error) => write_refusal(response, error, result_code(error.kind())),
            Reply::Report(part) => connection.reports.write(response, part, broker),

            Reply::Sent(sent) if connection.is_gateway => gateway::write_sent(response, &sent, broker),
            Reply::Sent(sent) if sent.is_batch => {
                receipts::write_batch(response, sent.receipts, broker, &mut self.receipt_texts);
            }
            // `finish` does not know the connection, and so writes only the usual address.
            Reply::Sent(sent) if self.defers_receipts && !connection.is_external => {
                deferred::queue(response, &SingleReceipt::of(&sent, caller.tag))
            }
            Reply::Sent(sent) => {
                SingleReceipt::of(&sent, caller.tag).write(response, broker, &mut self.receipt_texts)
            }
            Reply::SentByGateway(sent) => receipts::write_sent_by_gateway(response, sent),
            Reply::Recalled { id } => response.with_fields(&[("msgId", id.into())]),
            Reply::Relayed(relayed) => receipts::write_relayed(response, relayed, broker),

            Reply::Acted(acted) => response.with_json(&acted),
            Reply::LaneRanges(ranges) => response.with_member("sources", &ranges),
            Reply::Scanned(scanned) => response.with_json(&scanned),
            Reply::Described(details) => response.with_json(&details),
            Reply::BrakeSet(brake) => response.with_json(&brake),
            Reply::Levels(levels) => response.with_json(&levels),
            Reply::Holds(holds) => response.with_json(&holds),
            Reply::ClockAccepted(accepted) => response.with_json(&accepted),

            Reply::Pulled(pulled) => consume::write_pulled(response, &pulled, broker),
            Reply::Message(message) => {
                response.succeed(&[], |out| consume::write_messages(out, message, broker))
            }
            Reply::QueryResult { messages, version } => {
                consume::write_query_result(response, messages, version, broker);
            }
            Reply::DeadLettersRemoved(count) => response.with_json(&count),

            Reply::Received(received) if caller.tag.kind == request::RECEIVE => {
                leases::write_received(response, &received, broker);
            }
            Reply::Received(received) => pop::write_popped(response, &received, broker),
            Reply::Settled(settled) if caller.tag.kind == request::SETTLE => {
                response.with_json(&settled.statuses)
            }
            Reply::Settled(settled) => pop::write_settled(response, &settled),
            Reply::HasMessages(has_any) => {
                let has_any = if has_any { "true" } else { "false" };
                response.with_fields(&[("hasMsg", has_any.into()), ("pollingFull", "false".into())]);
            }
            Reply::Peeked(messages) => pop::write_peeked(response, messages, broker),
            Reply::WaitingReceives(count) => response.with_fields(&[("pollingNum", (count as u64).into())]),
            Reply::Assignment(assigned) => assignment::write_assignment(response, &assigned),

            Reply::Offset(offset) => response.with_fields(&[("offset", offset.into())]),
            Reply::EarliestTime(time) => offsets::write_earliest_time(response, time),
            Reply::OffsetsReset(new) => {
                response.succeed(&[], |out| offsets::write_new_offsets(out, new, broker))
            }

            Reply::Members(client_ids) => response.with_member("consumerIdList", &client_ids),
            Reply::GroupConfig { name, config } => response.with_json(&GroupSettings::new(name, config)),
            Reply::Consumers(consumers) => groups::write_consumers(response, &consumers),
            Reply::Producers(connections) => groups::write_producers(response, &connections),
            Reply::GroupNames(names) => response.with_member("groupList", &names),

            Reply::TopicConfig(topic) => response.with_json(&TopicSettings::new(topic)),
            Reply::TopicOffsets { topic, queues, per_second } => {
                topics::write_topic_offsets(response, topic, &queues, per_second, broker);
            }
            Reply::Rates(rates) => topics::write_rates(response, rates),

            Reply::Route(brokers) => routes::write_route(response, broker, brokers),
            Reply::Cluster(brokers) => routes::write_cluster(response, broker, &brokers),
            Reply::TopicNames(names) => response.with_member("topicList", &names),
            Reply::SystemTopics(names) => response.with_member("topicList", &names),
            Reply::OrderedQueues(brokers) => routes::write_ordered_queues(response, &brokers),
            Reply::RoutesChanged { count } => routes::write_changed_count(response, count),

            Reply::Settings { stored, levels, version } => {
                broker::write_settings(response, settings_file.list(stored, levels), version);
            }
            Reply::Runtime(report) => runtime::write_runtime(response, &report),
            Reply::StoreUpgraded { old_format } => response.with_json(&old_format),
            Reply::Imported { reached } => response.with_json(&reached),
            Reply::Claim(claim) => response.with_json(claim),
            Reply::RefusedSends(sends) => response.with_json(&sends),
            Reply::GroupDiagnostics(groups) => response.with_json(&groups),
            Reply::Inquiry(answer) => response.with_body(answer),
        }
    }

    /// Appends a request of the broker's own to `out`.
    pub fn write_push(&self, push: Push<'_>, connection: &ConnectionState, out: &mut Vec<u8>) {
        push::write(push, connection, self.broker.as_seen(connection.is_external), out);
    }
}

fn write_done(response: Response) {
    if TagFlag::LacksSubscriptions.is_set(response.tag) {
        // Such a client learnt the short heartbeat from the RocketMQ that was at this address.
        // This ends that.
        response.with_fields(&[("IS_SUB_CHANGE", "true".into())]);
    } else {
        response.with_fields(&[]);
    }
}

fn write_refusal(response: Response, error: &Error, code: i32) {
    if !quirks::is_refused_silently(response.tag, error.kind()) {
        let refusal = Refusal::new(code, error.to_string());
        response.write(refusal.code, &refusal.cause, &[], |_| {});
    }
}
