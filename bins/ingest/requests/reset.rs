//! Moving a group to another time in a topic.

use std::collections::BTreeSet;

use duemq_model::entry::IndexId;
use duemq_model::link::{Job, Outcome};
use duemq_model::record::Record;
use duemq_model::state::TopicConfig;
use duemq_model::units::{Queue, Time};
use duemq_remoting::bodies::{PULLING, queue_table};
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};
use serde_json::json;

use super::Handled;
use super::offsets::Mover;
use crate::broker::Broker;
use crate::net::{Caller, ClientId};

struct Reset {
    group: String,
    topic: String,
    millis: i64,
    /// Without it, offsets only go back.
    may_skip: bool,
}

impl Broker {
    pub(super) fn reset_offsets(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (group, topic) = (frame.text("group")?, self.known_topic(frame.text("topic")?)?);
        let is_known =
            self.ledger.state().groups.contains_key(group) || self.ledger.state().offsets.contains_key(group);
        if !is_known {
            return Err(Refusal::new(result::NO_SUCH_GROUP, format!("the group {group:?} does not exist")));
        }
        if self.groups.members(group).any(|(_, member)| {
            member.manner.consume_type == PULLING && member.subscriptions.contains_key(&topic.name)
        }) {
            return Err(Refusal::new(
                result::ERROR,
                "pull consumers keep their own place and would undo this: stop them first",
            ));
        }
        if self.indexing.is_catching_up() {
            return Err(Refusal::new(result::BUSY, "the indexes are being rebuilt"));
        }
        let only = frame.optional_number::<i32>("queueId")?.filter(|&id| id >= 0);
        let queues: Vec<_> = (0..topic.read_queues)
            .filter(|&id| only.is_none_or(|only| only == i32::from(id)))
            .map(|id| Queue { topic: topic.id, id })
            .collect();
        if queues.is_empty() {
            return Err(Refusal::new(result::ERROR, format!("the topic {} has no such queue", topic.name)));
        }
        let reset = Reset {
            group: group.into(),
            topic: topic.name.clone(),
            millis: frame.number("timestamp")?,
            may_skip: frame.get("isForce") != Some("false"),
        };
        let offset = frame
            .optional_number::<i64>("offset")?
            .and_then(|offset| u64::try_from(offset).ok())
            .filter(|_| only.is_some());
        if let Some(offset) = offset.or((reset.millis == -1).then_some(u64::MAX)) {
            return self.move_group(
                caller,
                &reset,
                queues.into_iter().map(|queue| (queue, offset)).collect(),
            );
        }
        let indexes = queues
            .iter()
            .map(|&queue| IndexId::Queue(queue))
            .map(|index| (index, self.indexed(index)))
            .collect();
        self.read(
            caller,
            frame.code,
            Job::Search { indexes, time: Time::from_millis(reset.millis) },
            move |broker, outcome| match outcome {
                Outcome::Found(offsets) => {
                    broker.move_group(caller, &reset, queues.into_iter().zip(offsets).collect())
                }
                _ => unreachable!("that is what the job gives"),
            },
        )
    }

    pub(super) fn forget_offsets(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.log_offsets();
        let (group, &TopicConfig { id: topic, ref name, .. }) =
            (frame.text("group")?, self.known_topic(frame.text("topic")?)?);
        let cause = if self.groups.members(group).any(|(_, member)| member.subscriptions.contains_key(name)) {
            format!("a member of {group} subscribes to {name}: stop it first")
        } else if !self.ledger.state().has_offsets_in(group, topic) {
            format!("the group {group:?} has no offsets in {name}")
        } else {
            log::warn!("the group {group} loses its offsets in the topic {name}");
            self.append_twice(&Record::DeleteOffsets { group, topic });
            return self.succeed(caller, &[], &[]);
        };
        Err(Refusal::new(result::ERROR, cause))
    }

    /// The connections that have to hear of a reset, or else their next commit undoes it.
    /// After a restart a consumer pulls for a while before a heartbeat makes it a member.
    fn consumers_to_move(
        &self,
        group: &str,
        queues: impl Iterator<Item = Queue>,
    ) -> Result<BTreeSet<ClientId>, Refusal> {
        let members = self.groups.consumers(group).map(|member| member.client);
        let pullers = queues.filter_map(|queue| Some(self.progress.get(group, queue)?.client));
        let clients: BTreeSet<_> = members.chain(pullers).collect();
        let congested = clients.iter().find(|&&client| self.clients.is_congested(client));
        match congested.and_then(|&client| self.clients.peer(client)) {
            None => Ok(clients),
            Some(peer) => Err(Refusal::new(
                result::BUSY,
                format!(
                    "no offset was changed: the consumer at {peer} has not read what it was sent, and cannot be told; try again, or stop it first"
                ),
            )),
        }
    }

    fn move_group(&mut self, caller: Caller, reset: &Reset, targets: Vec<(Queue, u64)>) -> Handled {
        let Reset { group, topic, millis, may_skip } = reset;
        let consumers = self.consumers_to_move(group, targets.iter().map(|&(queue, _)| queue))?;
        self.log_offsets();
        let mut rows = Vec::new();
        for (queue, target) in targets {
            self.known_topic(topic)
                .ok()
                .filter(|known| known.id == queue.topic)
                .ok_or_else(|| Refusal::new(result::NO_SUCH_TOPIC, "the topic has been deleted"))?;
            let (span, committed) =
                (self.ledger.state().topics.span(queue), self.ledger.state().offset(group, queue));
            let offset =
                target.min(committed.filter(|_| !may_skip).unwrap_or(u64::MAX)).clamp(span.start, span.end);
            self.note_offset(group, queue, offset, Mover::Reset)?;
            self.progress.forget(group, queue);
            rows.push((self.name_queue(topic, queue.id), json!(offset)));
        }
        self.log_offsets();
        log::warn!(
            "the group {group} is moved in the topic {topic}, to offsets {}",
            json!(rows.iter().map(|(_, offset)| offset).collect::<Vec<_>>())
        );
        let list = rows.iter().map(|(queue, offset)| json!({ "brokerName": queue.broker_name, "offset": offset, "queueId": queue.queue_id, "topic": topic }));
        let for_cpp = json!({ "offsetTable": list.collect::<Vec<_>>() }).to_string();
        let table = format!(r#"{{"offsetTable":{}}}"#, queue_table(rows));
        let fields = [
            ("topic", topic.as_str().into()),
            ("group", group.as_str().into()),
            ("timestamp", (*millis).into()),
            ("isForce", "true".into()),
        ];
        for client in consumers {
            let is_cpp = self.clients.get(client).is_some_and(|connection| connection.is_cpp);
            let body = if is_cpp { &for_cpp } else { &table };
            // None was congested a moment ago, so this fails only for a connection that has gone.
            let _ = self.clients.tell(client, request::MOVE_TO_OFFSETS, None, &fields, body.as_bytes());
        }
        self.succeed(caller, &[], table.as_bytes())
    }
}
