//! What admin tools ask about groups: who is connected, and how far they have read.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::ops::Bound;
use std::rc::Rc;

use duemq_model::admin::{GroupReport, QueueLag};
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::properties::{tag_hash, tags};
use duemq_model::state::TopicConfig;
use duemq_model::units::Queue;
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};
use serde::Serialize;
use serde_json::json;

use super::Handled;
use crate::broker::Broker;
use crate::groups::{Groups, SQL, Subscribed};
use crate::long_requests::write_json;
use crate::net::Caller;
use crate::rates::Flow;

/// A member, as RocketMQ's tools read it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConnectionReport<'a> {
    client_id: &'a str,
    client_addr: Option<SocketAddr>,
    language: &'a str,
    version: i32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SubscriptionReport<'a> {
    topic: &'a str,
    sub_string: &'a str,
    sub_version: i64,
    class_filter_mode: bool,
    expression_type: &'static str,
    code_set: Vec<i32>,
    tags_set: Vec<&'a str>,
}

impl<'a> SubscriptionReport<'a> {
    fn new(topic: &'a str, subscribed: &'a Subscribed) -> SubscriptionReport<'a> {
        let is_sql = matches!(subscribed.filter, Ok(Filter::Sql(_)));
        let tags: Vec<_> = tags(&subscribed.expression).filter(|_| !is_sql).collect();
        SubscriptionReport {
            topic,
            sub_string: &subscribed.expression,
            sub_version: subscribed.version,
            class_filter_mode: false,
            expression_type: if is_sql { SQL } else { "TAG" },
            code_set: tags.iter().map(|tag| tag_hash(tag)).collect(),
            tags_set: tags,
        }
    }
}

/// A queue that a group reads, and the offset that it has committed there.
struct ReadQueue {
    topic: Rc<str>,
    queue: Queue,
    committed: Option<u64>,
}

/// The object in JSON without its closing brace, so that a long member can follow.
fn unclosed(object: &impl Serialize) -> String {
    let mut text = json!(object).to_string();
    text.pop();
    text
}

impl Broker {
    fn connections<'a>(&self, groups: &'a Groups, group: &str) -> Vec<ConnectionReport<'a>> {
        let connections = groups.members(group).map(|(name, member)| ConnectionReport {
            client_id: name,
            client_addr: self.clients.peer(member.client),
            language: &member.language,
            version: member.version,
        });
        connections.collect()
    }

    pub(super) fn consumer_connections(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let group = frame.text("consumerGroup")?;
        let Some(member) = self.groups.member(group, caller.client) else {
            self.answer_negative(
                caller,
                result::CONSUMER_OFFLINE,
                &format!("the group {group:?} is not online"),
            );
            return Ok(());
        };
        let mut by_topic = BTreeMap::new();
        by_topic.extend(self.groups.members(group).flat_map(|(_, member)| &member.subscriptions));
        let subscriptions: BTreeMap<_, _> = by_topic
            .into_iter()
            .map(|(topic, subscribed)| (topic, SubscriptionReport::new(topic, subscribed)))
            .collect();
        let mut body = unclosed(&member.manner).into_bytes();
        body.extend_from_slice(br#","subscriptionTable":"#);
        write_json(&mut body, &subscriptions);
        body.extend_from_slice(br#","connectionSet":"#);
        write_json(&mut body, &self.connections(&self.groups, group));
        body.push(b'}');
        self.succeed(caller, &[], &body)
    }

    pub(super) fn producer_connections(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let group = frame.text("producerGroup")?;
        let connections = self.connections(&self.producers, group);
        if connections.is_empty() {
            return Err(Refusal::new(result::ERROR, format!("the producer group {group:?} is not online")));
        }
        let mut body = Vec::new();
        write_json(&mut body, &BTreeMap::from([("connectionSet", connections)]));
        self.succeed(caller, &[], &body)
    }

    pub(super) fn groups_of_topic(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.log_offsets();
        let (name, state) = (frame.text("topic")?, self.ledger.state());
        let with_offsets = state.topics.named(name).into_iter().flat_map(|topic| state.groups_in(topic.id));
        let groups: BTreeSet<_> =
            self.groups.subscribers(name).chain(with_offsets.map(String::as_str)).collect();
        let mut body = Vec::new();
        write_json(&mut body, &BTreeMap::from([("groupList", groups)]));
        self.succeed(caller, &[], &body)
    }

    /// Those that the group subscribes to, or has offsets in.
    fn topics_of(&self, group: &str) -> Vec<&TopicConfig> {
        let state = self.ledger.state();
        let subscribed = self.groups.members(group).flat_map(|(_, member)| member.subscriptions.keys());
        let read = state.offsets.get(group).into_iter().flat_map(BTreeMap::keys).map(|queue| queue.topic);
        let ids: BTreeSet<_> =
            subscribed.filter_map(|name| Some(state.topics.named(name)?.id)).chain(read).collect();
        ids.into_iter().filter_map(|id| state.topics.get(id)).collect()
    }

    fn queues_read(&self, group: &str, topics: &[&TopicConfig]) -> impl Iterator<Item = ReadQueue> {
        let offsets = self.ledger.state().offsets.get(group);
        topics.iter().flat_map(move |topic| {
            let name = Rc::<str>::from(topic.name.as_str());
            (0..topic.read_queues).map(move |id| {
                let queue = Queue { topic: topic.id, id };
                let committed = offsets.and_then(|offsets| offsets.get(&queue)).copied();
                ReadQueue { topic: name.clone(), queue, committed }
            })
        })
    }

    fn lag_in(&self, read: &ReadQueue) -> u64 {
        let span = self.ledger.state().topics.span(read.queue);
        span.end.saturating_sub(read.committed.unwrap_or(0).max(span.start))
    }

    pub(super) fn group_offsets(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.log_offsets();
        let group = frame.text("consumerGroup")?;
        let wanted = frame.get("topic").filter(|topic| !topic.trim().is_empty());
        let mut topics = self.topics_of(group);
        topics.retain(|topic| wanted.is_none_or(|wanted| wanted == topic.name));
        if topics.iter().map(|topic| usize::from(topic.read_queues)).sum::<usize>()
            > limits::QUEUES_PER_REPORT
        {
            return Err(Refusal::new(
                result::OVER_LIMIT,
                format!("the group reads more than {} queues: ask for one topic", limits::QUEUES_PER_REPORT),
            ));
        }
        let queues: Vec<_> = self.queues_read(group, &topics).collect();
        let last_read =
            |read: &ReadQueue| Some((IndexId::Queue(read.queue), read.committed?.checked_sub(1)?));
        let lasts = queues.iter().filter_map(last_read).collect();
        let rate = topics
            .iter()
            .fold(0.0, |sum, topic| sum + self.rates.per_second(Flow::Consumed(topic.id, group)));
        self.read_times(caller, frame.code, lasts, move |broker, times| {
            // The keys are objects, which is not JSON, and is what Java clients read.
            let opening = format!(r#"{{"consumeTps":{},"offsetTable":{{"#, json!(rate));
            let mut queues = queues.into_iter();
            broker.answer_with_list(caller, opening, "}}", move |broker, out| {
                let ReadQueue { topic, queue, committed } = queues.next()?;
                let row = json!({
                    "brokerOffset": broker.ledger.state().topics.span(queue).end,
                    "consumerOffset": committed.unwrap_or(0),
                    "pullOffset": committed.unwrap_or(0),
                    "lastTimestamp": times.get(&IndexId::Queue(queue)).map_or(0, |time| time.millis()),
                });
                write_json(out, &broker.name_queue(&topic, queue.id));
                out.push(b':');
                write_json(out, &row);
                Some(())
            });
            Ok(())
        })
    }

    pub(super) fn report_groups(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.log_offsets();
        match frame.json_body::<Option<String>>()? {
            Some(name) if self.first_group(Bound::Included(&name)) == Some(&name) => {
                self.report_queues(caller, &name)
            }
            Some(_) => return self.succeed(caller, &[], b"[]"),
            None => {
                let mut after = Bound::<String>::Unbounded;
                self.answer_with_list(caller, "[".into(), "]", move |broker, out| {
                    let name = broker.first_group(after.as_ref().map(String::as_str))?;
                    after = Bound::Excluded(name.clone());
                    write_json(out, &broker.report_on(name).0);
                    Some(())
                });
            }
        }
        Ok(())
    }

    /// Of the groups that have settings, offsets or members, the first by name from `first` on.
    fn first_group(&self, first: Bound<&str>) -> Option<&String> {
        let state = self.ledger.state();
        let with_settings =
            state.groups.range::<str, _>((first, Bound::Unbounded)).map(|(name, _)| name).next();
        let with_offsets =
            state.offsets.range::<str, _>((first, Bound::Unbounded)).map(|(name, _)| name).next();
        [with_settings, with_offsets, self.groups.names_from(first).next()].into_iter().flatten().min()
    }

    /// Answers with the report on one group, and each of its queues in it.
    fn report_queues(&mut self, caller: Caller, name: &str) {
        let (report, queues) = self.report_on(name);
        let mut queues = queues.into_iter();
        self.answer_with_list(
            caller,
            format!(r#"[{},"queues":["#, unclosed(&report)),
            "]}]",
            move |broker, out| {
                let read = queues.next()?;
                let row = QueueLag {
                    topic: read.topic.to_string(),
                    queue: read.queue.id,
                    committed: read.committed,
                    end: broker.ledger.state().topics.span(read.queue).end,
                    lag: broker.lag_in(&read),
                };
                write_json(out, &row);
                Some(())
            },
        );
    }

    /// The report lacks the queues, which come beside it.
    fn report_on(&self, name: &str) -> (GroupReport, Vec<ReadQueue>) {
        let state = self.ledger.state();
        let queues: Vec<_> =
            self.queues_read(name, &self.topics_of(name)).take(limits::QUEUES_PER_REPORT).collect();
        let dead_letters = state
            .topics
            .named(&format!("{DEAD_LETTER_PREFIX}{name}"))
            .into_iter()
            .flat_map(|topic| state.topics.queues(topic.id));
        let config = self.group(name).unwrap_or_default();
        let report = GroupReport {
            group: name.into(),
            members: self.groups.members(name).count(),
            can_consume: config.can_consume,
            can_broadcast: config.can_broadcast,
            max_retries: config.max_retries,
            retry_queues: config.retry_queues,
            lag: queues.iter().map(|read| self.lag_in(read)).sum(),
            dead_letters: dead_letters.map(|queue| state.count_in(queue)).sum(),
            queues: Vec::new(),
            shared_ids: self.groups.shared_ids(name),
        };
        (report, queues)
    }
}
