//! Joining groups. A heartbeat can have thousands of groups or filters, so it is applied in steps.

use std::vec;

use duemq_model::admin::SharedId;
use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, check_name};

use super::Groups;
use super::member::{ClientInfo, Member};
use crate::command::{ConsumeSettings, ConsumerRegistration, Heartbeat, Subscription};
use crate::consume::stored_filters;
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::long_requests::Progress;
use crate::metadata::{group_configs, topics};
use crate::reply::Reply;
use crate::session::{Caller, ConnectionPath};

/// A heartbeat that has passed its checks, with the parts that are still to be applied.
pub struct UnappliedHeartbeat {
    client_id: String,
    client: ClientInfo,
    path: Option<ConnectionPath>,
    relies_on_broker_filters: bool,
    producer_groups: vec::IntoIter<String>,
    consumers: vec::IntoIter<ConsumerRegistration>,
    joining: Option<JoiningConsumer>,
}

/// A consumer whose subscriptions are being parsed.
struct JoiningConsumer {
    group: String,
    member: Member,
    unparsed: vec::IntoIter<Subscription>,
}

impl UnappliedHeartbeat {
    /// About what the heartbeat holds in memory.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_PART: usize = 256;
        let subscriptions = self.consumers.as_slice().iter().flat_map(|consumer| &consumer.subscriptions);
        let of_subscriptions =
            subscriptions.map(|wanted| BYTES_PER_PART + wanted.topic.len() + wanted.filter.text.len());
        BYTES_PER_PART * (self.producer_groups.len() + self.consumers.len()) + of_subscriptions.sum::<usize>()
    }
}

impl Groups {
    pub fn check_heartbeat(
        &self,
        context: &Context,
        caller: Caller,
        heartbeat: Heartbeat,
    ) -> Result<UnappliedHeartbeat, Error> {
        let groups = heartbeat.consumers.len() + heartbeat.producer_groups.len();
        if heartbeat.client_id.len() > limits::CLIENT_ID || groups > limits::GROUPS_PER_HEARTBEAT {
            return Err(Limit::Heartbeat.into());
        }
        for consumer in &heartbeat.consumers {
            check_name("group", &consumer.group, limits::GROUP_NAME)?;
        }
        let principal = context.principal(caller);
        if !heartbeat.producer_groups.is_empty() {
            principal.require_producer_id(self.producers.account_of(&heartbeat.client_id))?;
        }
        Ok(UnappliedHeartbeat {
            client_id: heartbeat.client_id,
            client: ClientInfo {
                session: caller.session,
                account: principal.name().into(),
                language: heartbeat.language,
                version: heartbeat.version,
            },
            path: heartbeat.path,
            relies_on_broker_filters: heartbeat.relies_on_broker_filters,
            producer_groups: heartbeat.producer_groups.into_iter(),
            consumers: heartbeat.consumers.into_iter(),
            joining: None,
        })
    }

    /// Applies one producer, one subscription or one consumer, or else responds.
    pub fn continue_heartbeat(
        &mut self,
        context: &mut Context,
        caller: Caller,
        heartbeat: &mut UnappliedHeartbeat,
    ) -> Result<Progress, Error> {
        if let Some(group) = heartbeat.producer_groups.next() {
            if group.len() <= limits::GROUP_NAME {
                let member = Member::new(&heartbeat.client, ConsumeSettings::default(), context.monotonic);
                self.producers.join(&group, &heartbeat.client_id, member)?;
            }
        } else if let Some(mut joining) = heartbeat.joining.take() {
            match joining.unparsed.next() {
                Some(subscription) => {
                    joining.member.subscribe(subscription);
                    heartbeat.joining = Some(joining);
                }
                None => self.join(context, heartbeat, &joining.group, joining.member)?,
            }
        } else if let Some(consumer) = heartbeat.consumers.next() {
            let member = Member::new(&heartbeat.client, consumer.settings, context.monotonic);
            let unparsed = consumer.subscriptions.into_iter();
            heartbeat.joining = Some(JoiningConsumer { group: consumer.group, member, unparsed });
        } else {
            context.respond(caller, Reply::Done);
            return Ok(Progress::Finished);
        }
        Ok(Progress::Unfinished)
    }

    fn join(
        &mut self,
        context: &mut Context,
        heartbeat: &UnappliedHeartbeat,
        group: &str,
        mut member: Member,
    ) -> Handled {
        // A group that may not exist learns of that from its pulls.
        let exists = group_configs::create_if_allowed(context, group)?;
        if exists {
            let retry_topic = format!("{RETRY_PREFIX}{group}");
            if member.subscriptions.contains_key(&retry_topic) {
                topics::queue_in_own_topic(context, &retry_topic)?;
            }
            stored_filters::store_sql(context, group, &member);
        }
        let stores_tags = exists && heartbeat.relies_on_broker_filters;
        let topics_with_tags: Vec<_> = member.subscriptions.keys().filter(|_| stores_tags).cloned().collect();

        member.path = heartbeat.path;
        let was_shared = self.consumers.shared_id(group, &heartbeat.client_id).is_some();
        if self.consumers.join(group, &heartbeat.client_id, member)? {
            self.rebalances.add(group);
        }
        if !was_shared && let Some(shared) = self.consumers.shared_id(group, &heartbeat.client_id) {
            context
                .warn("shared client ids", format_args!("{} {}", shared.describe(group), SharedId::REMEDY));
            self.count_shared_ids(context);
        }
        for topic in topics_with_tags {
            stored_filters::store_tags(context, &self.consumers, group, &topic);
        }
        Ok(())
    }
}
