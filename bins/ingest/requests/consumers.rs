//! Joining and leaving consumer groups, and telling their members to rebalance.

use std::time::Instant;

use duemq::limits;
use duemq::state::TopicConfig;
use duemq::wire::bodies::{Heartbeat, Members};
use duemq::wire::codes::{request, result};
use duemq::wire::names::check_name;
use duemq::wire::{Frame, RETRY_PREFIX, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

impl Broker {
    pub(super) fn heartbeat(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let Heartbeat { client_id, consumer_data_set } = frame.json_body()?;
        let consumers = consumer_data_set.unwrap_or_default();
        if client_id.len() > limits::CLIENT_ID || consumers.len() > limits::GROUPS_PER_HEARTBEAT {
            let (id, groups) = (limits::CLIENT_ID, limits::GROUPS_PER_HEARTBEAT);
            return Err(Refusal::new(
                result::ERROR,
                format!("a client has an id of up to {id} bytes and up to {groups} groups"),
            ));
        }
        consumers
            .iter()
            .try_for_each(|consumer| check_name("group", &consumer.group_name, limits::GROUP_NAME))?;
        for consumer in consumers {
            let (group, subscriptions) =
                (consumer.group_name, consumer.subscription_data_set.unwrap_or_default());
            let retry_topic = format!("{RETRY_PREFIX}{group}");
            let topics = &self.ledger.state().topics;
            if retry_topic.len() <= limits::TOPIC_NAME
                && topics.named(&retry_topic).is_none()
                && subscriptions.iter().any(|subscription| subscription.topic == retry_topic)
            {
                self.store_topic(TopicConfig::new(topics.next_id(), &retry_topic, 1))?;
            }
            if self.groups.join(&group, &client_id, caller.client, &subscriptions) {
                self.rebalance(&group);
            }
        }
        self.succeed(caller, &[], &[])
    }

    pub(super) fn unregister(&mut self, caller: Caller, frame: &Frame) -> Handled {
        if let Some(group) = frame.get("consumerGroup")
            && self.groups.leave(group, frame.text("clientID")?)
        {
            self.rebalance(group);
        }
        // The offsets that it committed on its way out are on the disk before it hears back.
        self.log_offsets();
        self.succeed(caller, &[], &[])
    }

    pub(super) fn members(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let names = self.groups.members(frame.text("consumerGroup")?).map(|(name, _)| name.clone());
        let members = Members { consumer_id_list: names.collect() };
        if members.consumer_id_list.is_empty() {
            // After a restart, until the next heartbeat. An error makes clients keep their queues.
            self.answer_negative(caller, result::ERROR, "the group has no members");
            return Ok(());
        }
        self.succeed_with_json(caller, &members)
    }

    fn rebalance(&mut self, group: &str) {
        for (_, client) in self.groups.members(group) {
            self.clients.tell(client, request::REBALANCE, &[("consumerGroup", group.into())]);
        }
    }

    pub(super) fn rebalance_subscribers(&mut self, topic: &str) {
        self.groups.subscribers(topic).iter().for_each(|group| self.rebalance(group));
    }

    pub fn forget_departed(&mut self) {
        for client in std::mem::take(&mut self.clients.departed) {
            self.waiting.remove_client(client);
            self.groups.disconnect(client).iter().for_each(|group| self.rebalance(group));
        }
    }

    pub fn expire_members(&mut self, now: Instant) {
        self.groups.expire(now).iter().for_each(|group| self.rebalance(group));
        self.waiting.tidy();
    }
}
