//! The locks by which one member of an orderly group has a queue to itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use duemq::acl::Perm;
use duemq::limits;
use duemq::units::Queue;
use duemq::wire::bodies::{Locking, NamedQueue};
use duemq::wire::codes::{request, result};
use duemq::wire::names::check_name;
use duemq::wire::{Frame, Refusal};
use serde_json::json;

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

/// Clients renew a lock every 20 s, and trust it for 30 s.
const LIFETIME: Duration = Duration::from_secs(60);

/// By group and queue, the owner and when it last asked.
#[derive(Default)]
pub struct Locks(HashMap<String, HashMap<Queue, (String, Instant)>>);

impl Locks {
    pub fn any_of(&self, group: &str) -> bool {
        self.0.get(group).is_some_and(|locks| !locks.is_empty())
    }

    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|_, locks| {
            locks.retain(|_, (_, since)| now - *since < LIFETIME);
            !locks.is_empty()
        });
    }
}

impl Broker {
    pub(super) fn lock_or_unlock(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let Locking { consumer_group, client_id, mq_set } = frame.json_body()?;
        check_name("group", &consumer_group, limits::GROUP_NAME)?;
        let grant = self.grant(caller);
        grant.group(&consumer_group)?;
        mq_set.iter().flatten().try_for_each(|queue| grant.topic(&queue.topic, Perm::SUB))?;
        let count: usize = self.locks.0.values().map(HashMap::len).sum();
        if client_id.len() > limits::CLIENT_ID
            || (count >= limits::CONSUMER_OFFSETS && frame.code == request::LOCK)
        {
            return Err(Refusal::new(
                result::ERROR,
                "the client's id is too long, or the broker has too many locks",
            ));
        }
        let (topics, locks) = (&self.ledger.state().topics, self.locks.0.entry(consumer_group).or_default());
        let mut queues = mq_set.unwrap_or_default();
        queues.retain(|NamedQueue { topic, queue_id, .. }| {
            let Some(topic) = topics.named(topic).filter(|topic| *queue_id < topic.queue_count()) else {
                return false;
            };
            let queue = Queue { topic: topic.id, id: *queue_id };
            let is_allowed = locks.get(&queue).is_none_or(|(owner, _)| *owner == client_id);
            match frame.code {
                _ if !is_allowed => None,
                request::LOCK => locks.insert(queue, (client_id.clone(), Instant::now())),
                _ => locks.remove(&queue),
            };
            is_allowed
        });
        match frame.code {
            request::LOCK => self.succeed_with_json(caller, &json!({ "lockOKMQSet": queues })),
            _ => self.succeed(caller, &[], &[]),
        }
    }
}
