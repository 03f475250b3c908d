//! Messages that a consumer hands back, and dead letters. Each retry is a copy, so what is dead never comes alive by itself.

use duemq::acl::Perm;
use duemq::index::IndexId;
use duemq::limits;
use duemq::link::messages::Job;
use duemq::log::{Message, Record};
use duemq::units::{Position, Queue};
use duemq::wire::admin::RemoveDeadLetters;
use duemq::wire::codes::{request, result};
use duemq::wire::message::{Deliverable, OffsetId};
use duemq::wire::names::check_name;
use duemq::wire::properties::{self, CANCEL_KEY, DELAY, ORIGINAL_ID, REPLACE_KEY, RETRY_TOPIC, TRANSACTION};
use duemq::wire::{DEAD_LETTER_PREFIX, Frame, RETRY_PREFIX, Refusal};

use super::Handled;
use super::tickets::few;
use super::timing::Timing;
use crate::broker::Broker;
use crate::net::Caller;

const FIRST_RETRY_LEVEL: i64 = 3;
/// The envelope of the copy, and a record that strikes the original.
const RECORD_OVERHEAD: usize = 256;

impl Broker {
    pub(super) fn send_back(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (group, position) = (frame.text("group")?.to_string(), Position(frame.number("offset")?));
        check_name("group", &group, limits::GROUP_NAME)?;
        let (config, level) = (self.group(&group)?, frame.number::<i64>("delayLevel")?);
        let most = frame
            .optional_number("maxReconsumeTimes")?
            .filter(|&most| most >= 0)
            .unwrap_or(config.max_retries);
        let grant = self.grant(caller);
        self.fetch(caller, frame.code, Job::Fetch(vec![position]), move |broker, whole| {
            // The copy goes where the group can read it.
            broker.check_positions(&grant, &whole, Perm::SUB)?;
            let found = whole
                .first()
                .and_then(|&position| Deliverable::at(&broker.ledger.log, position))
                .filter(|found| found.place().is_some());
            let missing = || {
                Refusal::new(
                    result::ERROR,
                    format!("no message was delivered from position {position}, or it has expired"),
                )
            };
            let times = found.ok_or_else(missing)?.message.reconsume_times;
            let (prefix, timing) = match level {
                _ if level < 0 || times >= most || config.retry_queues == 0 => {
                    (DEAD_LETTER_PREFIX, Timing::Now)
                }
                0 => (RETRY_PREFIX, Timing::Level(FIRST_RETRY_LEVEL + i64::from(times))),
                _ => (RETRY_PREFIX, Timing::Level(level)),
            };
            match broker.copy(position, &format!("{prefix}{group}"), timing, times.saturating_add(1)) {
                Ok(()) => broker.succeed(caller, &[], &[]),
                Err(refusal) => {
                    // Some consumers forget their message after any answer, and all keep it after none.
                    broker.refuse(caller.unanswered(), request::SEND_BACK, &refusal);
                    Ok(())
                }
            }
        })
    }

    /// One more small record joins the copy in one step.
    fn copy(&mut self, position: Position, topic: &str, timing: Timing, reconsume_times: i32) -> Handled {
        if let Some(cause) = self.ledger.space.shortage() {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        }
        let (queue, log) = (self.queue_for_send(topic, -1, 1)?, self.ledger.log.clone());
        let original = Deliverable::at(&log, position)
            .ok_or_else(|| Refusal::new(result::ERROR, "the message has expired"))?
            .message;
        let id = OffsetId::new(self.identity.address, position);
        let first_topic = self
            .ledger
            .state()
            .topics
            .get(original.queue.topic)
            .map(|topic| (RETRY_TOPIC, topic.name.as_str()));
        let added = first_topic
            .into_iter()
            .chain([(ORIGINAL_ID, id.as_str())])
            .filter(|(name, _)| properties::get(original.properties, name).is_none());
        let kept = properties::pairs(original.properties)
            .filter(|(name, _)| ![DELAY, TRANSACTION, CANCEL_KEY, REPLACE_KEY].contains(name));
        let properties = properties::rejoin(kept.chain(added));
        self.ledger.make_room((RECORD_OVERHEAD + properties.len() + original.body.len()) as u64);
        let (placement, stored) = (self.place(queue, timing), self.clock.now());
        self.append_message(Message {
            queue,
            placement,
            stored,
            reconsume_times,
            properties: &properties,
            ..original
        });
        Ok(())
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
        self.ledger.append(&Record::Strike { queue, offset });
        let span = self.ledger.state().topics.span(queue);
        let start = self.ledger.state().unstruck(queue, span.clone()).start;
        if start > span.start {
            self.ledger.append(&Record::Trim { index: IndexId::Queue(queue), start });
        }
    }
}
