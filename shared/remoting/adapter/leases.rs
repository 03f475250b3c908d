//! duemq's own requests for leases, whose bodies are in `duemq_model::admin`.

use duemq_core::command::{Command, LeaseName, Receive, Settle};
use duemq_core::reply::Received;
use duemq_model::admin::{Lease, SettleRequest};
use duemq_model::deliverable::Deliverable;
use duemq_model::identity::BrokerIdentity;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::RETRY_PREFIX;
use duemq_model::properties::{self, RETRY_TOPIC};

use super::response::Response;
use crate::frame::{FieldError, Frame};
use crate::message::{ShownPlace, write_message_at};

pub(super) fn read_receive(frame: &Frame) -> Result<Command<'static>, FieldError> {
    Ok(Command::Receive(Box::new(Receive { request: frame.json_body()?, ..Receive::default() })))
}

pub(super) fn read_settle(frame: &Frame) -> Result<Command<'static>, FieldError> {
    let SettleRequest { group, handles, action } = frame.json_body()?;
    Ok(Command::Settle(Settle {
        group,
        leases: handles.into_iter().map(LeaseName::Handle).collect(),
        action,
    }))
}

pub(super) fn write_received(response: Response, received: &Received, broker: &BrokerIdentity) {
    let deadline_ms = received.id.given_millis + received.invisible.as_millis() as i64;
    let messages = received.messages.iter().zip(received.leases).zip(received.handles());
    let leases = messages.map(|((message, lease), handle)| {
        let delay = message.release.filter(|release| release.ticket.lane != Lane::HALF);
        Lease {
            handle,
            attempt: lease.attempt,
            deadline_ms,
            due_ms: delay.map(|release| release.due.millis()),
        }
    });
    let listed = serde_json::to_string(&Vec::from_iter(leases)).expect("a lease has no map");
    response.succeed(&[(Lease::FIELD, listed.as_str().into())], |out| write_leased(out, received, broker));
}

/// Writes the messages as a pull has them, each with its count of retries.
/// One from the group's retry topic shows the topic that it first came from.
pub(super) fn write_leased(out: &mut Vec<u8>, received: &Received, broker: &BrokerIdentity) {
    let topics = received.messages.topics;
    for (mut found, lease) in received.messages.iter().zip(received.leases) {
        found.message.reconsume_times = lease.shown_retries;
        let topic = topics.get(lease.queue.topic).map_or("", |topic| &topic.name);
        let topic = original_topic(&found, topic, received.group).unwrap_or(topic);
        let place = ShownPlace { topic, queue_id: lease.queue.id, offset: lease.offset };
        write_message_at(&found, place, broker, topics, out);
    }
}

fn original_topic<'a>(found: &Deliverable<'a>, topic: &str, group: &str) -> Option<&'a str> {
    let is_retry = topic.strip_prefix(RETRY_PREFIX) == Some(group);
    let original = is_retry.then(|| properties::get(found.message.properties, RETRY_TOPIC))?;
    original.filter(|original| original.len() <= limits::TOPIC_NAME)
}
