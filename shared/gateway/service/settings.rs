//! What a client is told to do: how large a body may be, how often to try, and whether to keep the order.

use std::iter::successors;
use std::time::Duration;

use duemq_model::backoff::{Backoff, LISTED_WAITS};
use duemq_model::levels::LevelTable;
use duemq_model::limits::MAX_LEASE;
use duemq_model::state::GroupConfig;
use duemq_remoting::bodies::GroupSettings;
use duemq_remoting::codes::request;

use super::{Gateway, group_name, topic_name};
use crate::call::{Call, Sdk};
use crate::limits;
use crate::proto::{
    ClientMetrics, ExponentialBackoff, ListedBackoff, Publishing, Resource, RetryPolicy, Settings, Span,
    Subscription, client_type, code,
};
use crate::refusal::Refusal;
use crate::upstream::{Purpose, Request, Target};

// RocketMQ's proxy has the same.
const SEND_ATTEMPTS: i32 = 3;
const FIRST_SEND_BACKOFF: Duration = Duration::from_millis(10);
const LONGEST_SEND_BACKOFF: Duration = Duration::from_secs(1);
const BATCH_SIZE: i32 = 32;
pub const POLLING_TIME: Duration = Duration::from_secs(20);

/// The SDK for Node.js up to this version reads the seconds of a consumer's back-off as milliseconds.
const LAST_NODE_JS_WITH_WRONG_UNIT: [u32; 3] = [1, 0, 8];

/// What matters of the settings that a client has sent.
pub enum Role {
    Producer {
        topics: Vec<String>,
    },
    /// `topic` is one of its topics, which leads to a broker that has the group.
    Consumer {
        client_type: i32,
        group: String,
        topic: Option<String>,
    },
}

impl Role {
    pub fn of(settings: Settings) -> Result<Role, Refusal> {
        match (settings.client_type.unwrap_or_default(), settings.subscription) {
            (client_type::PRODUCER, _) => {
                let named = settings.publishing.unwrap_or_default().topics;
                if named.len() > limits::TOPICS_PER_PRODUCER {
                    let cause = format!("a producer names up to {} topics", limits::TOPICS_PER_PRODUCER);
                    return Err(Refusal::new(code::BAD_REQUEST, cause));
                }
                let topics = named.into_iter().map(|topic| topic_name(&Some(topic)).map(String::from));
                Ok(Role::Producer { topics: topics.collect::<Result<_, _>>()? })
            }
            (
                client_type @ (client_type::PUSH_CONSUMER | client_type::SIMPLE_CONSUMER),
                Some(subscription),
            ) => {
                let topic = subscription.entries.first().map(|entry| topic_name(&entry.topic)).transpose()?;
                let group = group_name(&subscription.group)?.into();
                Ok(Role::Consumer { client_type, group, topic: topic.map(String::from) })
            }
            _ => Err(Refusal::new(
                code::UNKNOWN_CLIENT_TYPE,
                "duemq serves producers, push consumers and simple consumers",
            )),
        }
    }
}

/// The broker's settings that clients are told of.
struct BrokerSettings {
    max_body: i32,
    levels: LevelTable,
}

impl Gateway {
    pub(super) async fn settings_for(&self, call: &Call, role: &Role) -> Result<Settings, Refusal> {
        let common = Settings { metrics: Some(ClientMetrics { is_on: false }), ..Settings::default() };
        match role {
            Role::Producer { topics } => {
                let broker = self.broker_settings(&self.some_broker_of(topics.first()).await).await?;
                let backoff = ExponentialBackoff {
                    initial: Some(FIRST_SEND_BACKOFF.into()),
                    max: Some(LONGEST_SEND_BACKOFF.into()),
                    multiplier: 2.0,
                };
                let topics = topics.iter().filter_map(|topic| Resource::named(topic)).collect();
                Ok(Settings {
                    client_type: Some(client_type::PRODUCER),
                    retry_policy: Some(RetryPolicy {
                        max_attempts: SEND_ATTEMPTS,
                        exponential: Some(backoff),
                        listed: None,
                    }),
                    publishing: Some(Publishing {
                        topics,
                        max_body_size: broker.max_body,
                        validates_message_type: true,
                    }),
                    ..common
                })
            }
            Role::Consumer { client_type, group, topic } => {
                let target = self.some_broker_of(topic.as_ref()).await;
                let config = self.group_settings(&target, call, group).await?.config();
                let levels = self.broker_settings(&target).await?.levels;
                let is_ordered = config.is_ordered;
                let subscription = Subscription {
                    group: Resource::named(group),
                    entries: Vec::new(),
                    is_ordered: Some(is_ordered),
                    // An ordered consumer works through a batch in turn, so one stuck key would hold the others.
                    batch_size: Some(if is_ordered { 1 } else { BATCH_SIZE }),
                    polling_time: Some(POLLING_TIME.into()),
                };
                Ok(Settings {
                    client_type: Some(*client_type),
                    retry_policy: Some(retry_policy(call.sdk, config, &levels)),
                    subscription: Some(subscription),
                    ..common
                })
            }
        }
    }

    /// The gateway's own broker, unless only others have the topic.
    async fn some_broker_of(&self, topic: Option<&String>) -> Target {
        let Some(topic) = topic else { return Target::Home };
        let Ok(route) = self.upstream.route(topic).await else { return Target::Home };
        let rank = |target: &Target| *target != Target::Home;
        let present = route.brokers.iter().filter(|broker| broker.away_since.is_none());
        present.map(|broker| broker.target.clone()).min_by_key(rank).unwrap_or(Target::Home)
    }

    async fn group_settings(
        &self,
        target: &Target,
        call: &Call,
        group: &str,
    ) -> Result<GroupSettings, Refusal> {
        let fields = [("group", group.into())];
        let request = Request {
            code: request::GROUP_CONFIG,
            client: Some(call.on_behalf()),
            fields: &fields,
            ..Request::default()
        };
        let response = self.upstream.link(target, Purpose::Consuming).await?.call(request).await?;
        response.json_body().map_err(|_| Refusal::malformed_response())
    }

    /// They are asked for each time, as an operator can change them while the broker runs.
    async fn broker_settings(&self, target: &Target) -> Result<BrokerSettings, Refusal> {
        let request = Request { code: request::READ_CONFIG, ..Request::default() };
        let response = self.upstream.link(target, Purpose::Consuming).await?.call(request).await?;
        let lines = String::from_utf8_lossy(&response.body);
        let value = |key| lines.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        Ok(BrokerSettings {
            max_body: value("maxMessageSize=").parse().map_err(|_| Refusal::malformed_response())?,
            levels: value("messageDelayLevel=").parse().map_err(|_| Refusal::malformed_response())?,
        })
    }
}

/// Without a policy of its group's, a failed message waits for the delay levels in turn. By default those are
/// the waits that RocketMQ has too.
fn retry_policy(sdk: Sdk, group: GroupConfig, levels: &LevelTable) -> RetryPolicy {
    let millis = |millis: u32| Duration::from_millis(millis.into());
    let max_attempts = group.max_retries.saturating_add(1);
    let exponential = |initial: Duration, max: Duration, multiplier: f32| {
        let has_wrong_unit =
            matches!(sdk, Sdk::NodeJs(Some(version)) if version <= LAST_NODE_JS_WITH_WRONG_UNIT);
        let scale = if has_wrong_unit { 1000 } else { 1 };
        let backoff = ExponentialBackoff {
            initial: Some((initial * scale).into()),
            max: Some((max * scale).into()),
            multiplier,
        };
        RetryPolicy { max_attempts, exponential: Some(backoff), listed: None }
    };
    let waits: Vec<Duration> = match group.backoff {
        Some(Backoff::Listed(waits)) => waits.millis().iter().copied().map(millis).collect(),
        Some(Backoff::Exponential { initial, max, multiplier }) if matches!(sdk, Sdk::NodeJs(_)) => {
            return exponential(millis(initial), millis(max), multiplier as f32);
        }
        // Python's SDK follows only a list.
        Some(Backoff::Exponential { initial, max, multiplier }) => {
            let series = successors(Some(initial.min(max)), |wait| {
                (*wait < max).then(|| wait.saturating_mul(multiplier).min(max))
            });
            series.take(LISTED_WAITS).map(millis).collect()
        }
        None => levels.lanes().filter_map(|lane| Some(levels.delay(lane)?.min(MAX_LEASE))).collect(),
    };
    // The SDK for Node.js ignores a list, and would retry without any wait.
    if let (Sdk::NodeJs(_), Some(&first), Some(&longest)) = (sdk, waits.first(), waits.iter().max()) {
        return exponential(first, longest, 2.0);
    }
    let listed = ListedBackoff { waits: waits.into_iter().map(Span::from).collect() };
    RetryPolicy { max_attempts, exponential: None, listed: Some(listed) }
}
