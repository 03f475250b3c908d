//! Requests that the broker passes on to another client, whose answer it passes back.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use duemq_model::access::Perm;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, REPLY_TIME, REPLY_TO};
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Fields;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::send::Send;
use crate::broker::Broker;
use crate::net::{Answer, Caller, ClientId};

const PATIENCE: Duration = Duration::from_secs(10);
const EXPIRIES_PER_TICK: usize = 2048;

struct Relay {
    caller: Caller,
    code: i32,
    since: Instant,
}

#[derive(Default)]
pub struct Relays {
    /// By the connection that was asked, and the number that its answer will carry.
    open: HashMap<(ClientId, i32), Relay>,
    last_opaque: i32,
}

impl Broker {
    fn relay(&mut self, caller: Caller, to: ClientId, code: i32, fields: &Fields, body: &[u8]) -> Handled {
        let opaque = self.relays.last_opaque.wrapping_add(1);
        if self.relays.open.len() >= limits::RELAYED_REQUESTS {
            let cause = format!(
                "{} requests wait for clients' answers, which is the limit",
                limits::RELAYED_REQUESTS
            );
            return Err(Refusal::new(result::OVER_LIMIT, cause));
        }
        if !self.clients.tell(to, code, Some(opaque), fields, body) {
            return Err(Refusal::new(result::BUSY, "the client that this is for is behind, or has gone"));
        }
        self.relays.last_opaque = opaque;
        self.relays.open.insert((to, opaque), Relay { caller, code, since: Instant::now() });
        Ok(())
    }

    pub(super) fn relay_answer(&mut self, from: ClientId, frame: &Frame) {
        let Some(Relay { caller, code, .. }) = self.relays.open.remove(&(from, frame.opaque)) else { return };
        // A reply is not stored, and its sender expects the fields of a send all the same.
        let id = OffsetId::new(self.identity.address, Position::default());
        let receipt = [
            ("msgId", id.as_str().into()),
            ("queueId", 0.into()),
            ("queueOffset", 0.into()),
            ("MSG_REGION", "DefaultRegion".into()),
            ("TRACE_ON", "true".into()),
        ];
        let fields = if code == request::PUSH_REPLY { &receipt[..] } else { &[] };
        let answer = Answer { code: frame.code, remark: &frame.remark, fields, ..Answer::default() };
        if self.clients.is_congested(caller.client) {
            return self.answer_negative(
                caller,
                result::BUSY,
                "this connection has not read its earlier answers",
            );
        }
        self.clients.answer(caller, answer, |out| out.extend_from_slice(&frame.body));
    }

    pub fn expire_relays(&mut self, now: Instant) {
        let expired = self.relays.open.extract_if(|_, relay| now - relay.since >= PATIENCE);
        let expired: Vec<_> = expired.take(EXPIRIES_PER_TICK).collect();
        self.needs_tick |= expired.len() == EXPIRIES_PER_TICK;
        for (_, Relay { caller, code, .. }) in expired {
            let result = if code == request::PUSH_REPLY { result::ERROR } else { result::CONSUMER_TIMED_OUT };
            self.refuse(caller, code, &Refusal::new(result, "the client that this is for did not answer"));
        }
    }

    pub(super) fn send_reply(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send = Send::of(frame, self.clients.peer(caller.client).expect("a request has a connection"))?;
        self.check_size(&send)?;
        let requester = properties::get(send.properties, REPLY_TO).unwrap_or_default();
        let offline = || Refusal::new(result::ERROR, format!("the requester {requester:?} is not connected"));
        let to = self.producers.connection_of(requester).ok_or_else(offline)?;
        let now = self.clock.now().millis();
        let properties = properties::rejoin(
            properties::pairs(send.properties).chain([(REPLY_TIME, now.to_string().as_str())]),
        );
        let hosts = [send.born_host, self.identity.address].map(|host| host.to_string());
        let fields = [
            ("producerGroup", frame.get("producerGroup").or(frame.get("a")).unwrap_or_default().into()),
            ("topic", send.topic.into()),
            ("defaultTopic", TEMPLATE_TOPIC.into()),
            ("defaultTopicQueueNums", send.queues_if_new.into()),
            ("queueId", send.queue.into()),
            ("sysFlag", send.sys_flag.into()),
            ("bornTimestamp", send.born_millis.into()),
            ("flag", send.flag.into()),
            ("properties", properties.as_str().into()),
            ("reconsumeTimes", send.reconsume_times.into()),
            ("unitMode", "false".into()),
            ("bornHost", hosts[0].as_str().into()),
            ("storeHost", hosts[1].as_str().into()),
            ("storeTimestamp", now.into()),
        ];
        self.relay(caller, to, request::PUSH_REPLY, &fields, send.body)
    }

    fn named_consumer(&self, frame: &Frame) -> Result<(String, String, ClientId), Refusal> {
        let (group, name) = (frame.text("consumerGroup")?, frame.text("clientId")?);
        let member = self.groups.members(group).find(|(member, _)| *member == name);
        let offline = || {
            Refusal::new(result::ERROR, format!("the consumer {name:?} of the group {group:?} is not online"))
        };
        Ok((group.into(), name.into(), member.ok_or_else(offline)?.1.client))
    }

    pub(super) fn consumer_status(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (group, name, to) = self.named_consumer(frame)?;
        let stacks = if frame.get("jstackEnable") == Some("true") { "true" } else { "false" };
        let fields = [
            ("consumerGroup", group.as_str().into()),
            ("clientId", name.as_str().into()),
            ("jstackEnable", stacks.into()),
        ];
        self.relay(caller, to, frame.code, &fields, &[])
    }

    pub(super) fn consume_directly(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let ((group, name, to), id) = (self.named_consumer(frame)?, frame.text("msgId")?.to_string());
        let positions = self.position_of(&id).into_iter().collect();
        let grant = self.grant(caller);
        self.fetch(caller, frame.code, Job::Fetch(positions), move |broker, whole| {
            broker.check_positions(&grant, &whole, Perm::SUB)?;
            let (record, broker_name) = (broker.records(&whole), broker.identity.name.clone());
            if record.is_empty() {
                return Err(Refusal::new(result::ERROR, format!("no message has the offset id {id:?}")));
            }
            let fields = [
                ("consumerGroup", &group),
                ("clientId", &name),
                ("msgId", &id),
                ("brokerName", &broker_name),
            ];
            broker.relay(
                caller,
                to,
                request::CONSUME_DIRECTLY,
                &fields.map(|(key, value)| (key, value.as_str().into())),
                &record,
            )
        })
    }
}
