//! Joining and leaving groups, and telling consumers to rebalance.

use std::ops::ControlFlow;
use std::time::Instant;

use duemq_host::process::Budget;
use duemq_model::access::Perm;
use duemq_model::admin::SharedId;
use duemq_model::limits;
use duemq_model::metrics::Counter;
use duemq_model::names::{RETRY_PREFIX, check_name};
use duemq_remoting::bodies::{ConsumerData, GO, Heartbeat, Members, Subscription};
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};
use serde::Deserialize;

use super::Handled;
use crate::broker::Broker;
use crate::groups::{Member, Route, parse_filter};
use crate::net::Caller;

/// A heartbeat that has passed its checks. It can have thousands of groups or filters, so it is applied in steps.
struct UnappliedHeartbeat {
    caller: Caller,
    client_id: String,
    account: String,
    language: String,
    version: i32,
    without_sub: bool,
    producers: std::vec::IntoIter<ConsumerData>,
    consumers: std::vec::IntoIter<ConsumerData>,
    /// The consumer whose subscriptions are being read, and how many of them its member has.
    joining: Option<(ConsumerData, Member, usize)>,
}

impl UnappliedHeartbeat {
    fn member(&self, data: &ConsumerData) -> Member {
        Member::new(self.caller.client, &self.account, &self.language, self.version, data)
    }
}

impl Broker {
    pub(super) fn heartbeat(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let Heartbeat { client_id, consumer_data_set, producer_data_set, without_sub } = frame.json_body()?;
        let (consumers, producers) =
            (consumer_data_set.unwrap_or_default(), producer_data_set.unwrap_or_default());
        if client_id.len() > limits::CLIENT_ID
            || consumers.len() + producers.len() > limits::GROUPS_PER_HEARTBEAT
        {
            let (id, groups) = (limits::CLIENT_ID, limits::GROUPS_PER_HEARTBEAT);
            return Err(Refusal::new(
                result::OVER_LIMIT,
                format!("a client has an id of up to {id} bytes and up to {groups} groups"),
            ));
        }
        consumers
            .iter()
            .try_for_each(|consumer| check_name("group", &consumer.group_name, limits::GROUP_NAME))?;
        let grant = self.grant(caller);
        for consumer in &consumers {
            grant.group(&consumer.group_name)?;
            consumer
                .subscription_data_set
                .iter()
                .flatten()
                .try_for_each(|wanted| grant.topic(&wanted.topic, Perm::SUB))?;
        }
        if !producers.is_empty() {
            grant.producer_id(self.producers.account_of(&client_id))?;
        }
        let mut heartbeat = UnappliedHeartbeat {
            caller,
            client_id,
            account: grant.name().into(),
            language: frame.language.to_string(),
            version: frame.version,
            without_sub,
            producers: producers.into_iter(),
            consumers: consumers.into_iter(),
            joining: None,
        };
        self.carry_out_in_steps(caller, 4 * frame.body.len(), move |broker| {
            broker.apply_next_part(&mut heartbeat).unwrap_or_else(|refusal| {
                broker.refuse(caller, request::HEARTBEAT, &refusal);
                ControlFlow::Break(())
            })
        });
        Ok(())
    }

    /// Takes one producer, one subscription or one consumer, or else answers.
    fn apply_next_part(&mut self, heartbeat: &mut UnappliedHeartbeat) -> Result<ControlFlow<()>, Refusal> {
        if let Some(producer) = heartbeat.producers.next() {
            if producer.group_name.len() <= limits::GROUP_NAME {
                self.producers.join(
                    &producer.group_name,
                    &heartbeat.client_id,
                    heartbeat.member(&producer),
                )?;
            }
        } else if let Some((consumer, mut member, count)) = heartbeat.joining.take() {
            match consumer.subscription_data_set.as_deref().unwrap_or_default().get(count) {
                Some(subscription) => {
                    member.subscribe(subscription);
                    heartbeat.joining = Some((consumer, member, count + 1));
                }
                None => self.join_group(&heartbeat.client_id, &consumer, member)?,
            }
        } else if let Some(consumer) = heartbeat.consumers.next() {
            let member = heartbeat.member(&consumer);
            heartbeat.joining = Some((consumer, member, 0));
        } else {
            // Such a client learnt the short form from the RocketMQ that was at this address. This ends it.
            let asks_for_subscriptions = [("IS_SUB_CHANGE", "true".into())];
            let fields = if heartbeat.without_sub { &asks_for_subscriptions[..] } else { &[] };
            return self.succeed(heartbeat.caller, fields, &[]).map(ControlFlow::Break);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn join_group(&mut self, client_id: &str, consumer: &ConsumerData, mut member: Member) -> Handled {
        let group = &consumer.group_name;
        let is_go = member.language == GO;
        // A group that may not exist learns of that from its pulls.
        let exists = self.create_group_if_allowed(group)?;
        if exists {
            if member.subscriptions.contains_key(&format!("{RETRY_PREFIX}{group}")) {
                self.queue_for_send(&format!("{RETRY_PREFIX}{group}"), -1, 1)?;
            }
            self.store_sql_filters(group, &member);
        }
        member.route = self.clients.get(member.client).and_then(|connection| Route::of(connection));
        let was_shared = self.groups.shared_id(group, client_id).is_some();
        if self.groups.join(group, client_id, member)? {
            self.rebalances.add(group);
        }
        if !was_shared && let Some(shared) = self.groups.shared_id(group, client_id) {
            self.complaints
                .warn("shared client ids", format_args!("{} {}", shared.describe(group), SharedId::REMEDY));
            self.count_shared_ids();
        }
        if exists && is_go {
            self.store_tag_filters(consumer);
        }
        Ok(())
    }

    fn count_shared_ids(&self) {
        self.pulse.metrics.set(Counter::SharedClientIds, self.groups.shared_id_count() as u64);
    }

    pub(super) fn check_filter(&mut self, caller: Caller, frame: &Frame) -> Handled {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Check {
            subscription_data: Subscription,
        }
        let Subscription { expression_type, sub_string, .. } = frame.json_body::<Check>()?.subscription_data;
        parse_filter(expression_type.as_deref(), &sub_string.unwrap_or_default())?;
        self.succeed(caller, &[], &[])
    }

    pub(super) fn unregister(&mut self, caller: Caller, frame: &Frame) -> Handled {
        // The offsets that it committed on its way out are on the disk, in its name, before it hears back.
        self.log_offsets();
        if let Some(group) = frame.get("consumerGroup")
            && self.groups.leave(group, frame.text("clientID")?, caller.client)
        {
            self.rebalances.add(group);
        }
        if let Some(group) = frame.get("producerGroup") {
            let client_id = frame.text("clientID")?;
            self.grant(caller).producer_id(self.producers.account_of(client_id))?;
            self.producers.leave(group, client_id, caller.client);
        }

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

    pub(super) fn rebalance_subscribers(&mut self, topic: &str) {
        for group in self.groups.subscribers(topic) {
            self.rebalances.add(group);
        }
    }

    /// Removes the waiting requests and the members of closed connections. Says whether there is more to do at once.
    pub fn forget_departed(&mut self) -> bool {
        for (peer, cause) in std::mem::take(&mut self.clients.dropped) {
            self.pulse.metrics.add(Counter::DroppedConnections, 1);
            self.complaints
                .warn("dropped connections", format_args!("closed the connection from {peer}: {cause}"));
        }
        if !self.clients.departed.is_empty() {
            self.log_offsets();
        }
        let mut budget = Budget::default();
        while let Some(&client) = self.clients.departed.front() {
            if budget.is_spent() {
                return true;
            }
            if self.waiting.remove_one_of(client) || self.producers.remove_one_on(client).is_some() {
                continue;
            }
            match self.groups.remove_one_on(client) {
                Some(group) => self.rebalances.add(&group),
                None => drop(self.clients.departed.pop_front()),
            }
        }
        false
    }

    /// Removes the members that have sent no heartbeat for too long. Says whether there is more to do at once.
    pub fn expire_members(&mut self, now: Instant) -> bool {
        self.count_shared_ids();
        let mut budget = Budget::default();
        loop {
            if let Some(group) = self.groups.remove_one_silent(now) {
                self.rebalances.add(&group);
            } else if self.producers.remove_one_silent(now).is_none() {
                return false;
            }
            if budget.is_spent() {
                return true;
            }
        }
    }
}
