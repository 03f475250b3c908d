//! Retries and dead letters. Each is a copy, so what is dead never comes alive by itself.

use duemq_model::admin::RemoveDeadLetters;
use duemq_model::deliverable::Deliverable;
use duemq_model::entry::IndexId;
use duemq_model::link::Job;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, group_of};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, CANCEL_KEY, DELAY, ORIGINAL_ID, REPLACE_KEY, RETRY_TOPIC, TRANSACTION};
use duemq_model::record::{Message, Record};
use duemq_model::units::{Position, Queue};
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::tickets::few;
use super::timing::Timing;
use crate::broker::Broker;
use crate::net::Caller;

/// The envelope of the copy, and a record that strikes the original.
const RECORD_OVERHEAD: usize = 256;

impl Broker {
    /// Copies a message to a group's own topic. One more small record joins the copy in one step.
    pub(super) fn copy(
        &mut self,
        position: Position,
        topic: &str,
        timing: Timing,
        reconsume_times: i32,
    ) -> Handled {
        let log = self.ledger.log.clone();
        let original = Deliverable::at(&log, position)
            .ok_or_else(|| Refusal::new(result::ERROR, "the message has expired"))?
            .message;
        let properties = self.properties_of_copy(&original, position);
        let record_len = (RECORD_OVERHEAD + properties.len() + original.body.len()) as u64;
        if let Some(cause) = self.ledger.shortage_for_retry(record_len) {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        }
        let queue = self.queue_for_send(topic, -1, 1)?;
        self.ledger.make_room(record_len);
        self.append_message(Message {
            queue,
            placement: self.place(queue, timing),
            stored: self.clock.now(),
            reconsume_times,
            properties: &properties,
            ..original
        });
        Ok(())
    }

    /// They name the topic and the id under which the group first got the message.
    fn properties_of_copy(&self, original: &Message, position: Position) -> String {
        let state = self.ledger.state();
        let topic = state.topics.get(original.queue.topic).map(|topic| &topic.name);
        let topic = topic.or(state.deleted_topics.get(&original.queue.topic));
        // A retry that was sent on to an ordinary topic still names the origin of its earlier trip.
        let is_first_retry = topic.is_some_and(|topic| group_of(topic).is_none());
        let id = OffsetId::new(self.identity.address, position);
        let origin =
            topic.map(|topic| (RETRY_TOPIC, topic.as_str())).into_iter().chain([(ORIGINAL_ID, id.as_str())]);
        let added =
            origin.filter(|(name, _)| is_first_retry || properties::get(original.properties, name).is_none());
        let kept = properties::pairs(original.properties).filter(|&(name, _)| match name {
            DELAY | TRANSACTION | CANCEL_KEY | REPLACE_KEY => false,
            RETRY_TOPIC | ORIGINAL_ID => !is_first_retry,
            _ => true,
        });
        properties::rejoin(kept.chain(added))
    }

    pub(super) fn remove_dead_letters(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let RemoveDeadLetters { group, positions, replay } = frame.json_body()?;
        let topic = self.known_topic(&format!("{DEAD_LETTER_PREFIX}{group}"))?.id;
        self.fetch(caller, frame.code, Job::Fetch(few(positions)?), move |broker, whole| {
            let mut count = 0;
            for position in whole {
                let place = Deliverable::at(&broker.ledger.log, position).and_then(|found| found.place());
                if let Some((queue, offset)) = place.filter(|&(queue, offset)| {
                    queue.topic == topic && broker.ledger.state().holds(queue, offset)
                }) {
                    if replay {
                        broker.copy(position, &format!("{RETRY_PREFIX}{group}"), Timing::Now, 0)?;
                    }
                    broker.strike(queue, offset);
                    count += 1;
                }
            }
            log::info!(
                "{count} dead letters of the group {group} are {}",
                if replay { "replayed" } else { "purged" }
            );
            broker.succeed_with_json(caller, &count)
        })
    }

    fn strike(&mut self, queue: Queue, offset: u64) {
        self.ledger.append(&Record::Tombstone { queue, offset });
        let span = self.ledger.state().topics.span(queue);
        let start = self.ledger.state().first_live_range(queue, span.clone()).start;
        if start > span.start {
            self.ledger.append(&Record::Trim { index: IndexId::Queue(queue), start });
        }
    }
}
