//! Asking producers about the transactions that they have left open. Each tick starts a pass over
//! all of them, which takes as many turns as it needs.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;

use duemq_host::process::Budget;
use duemq_model::access::Perm;
use duemq_model::deliverable::Deliverable;
use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::names::UNSETTLED_TOPIC;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, CHECKS, UNIQUE_KEY};
use duemq_model::state::OpenTransaction;
use duemq_model::units::{Time, TopicId};
use duemq_remoting::codes::request;
use duemq_remoting::message::ConsumerForm;

use super::Handled;
use crate::broker::Broker;
use crate::net::{Caller, ClientId};
use crate::peers::release;

const CHECKS_PER_PASS: usize = 512;
const TRANSACTIONS_PER_STEP: usize = 64;

/// A restart forgets it, which only means more checks.
#[derive(Default)]
pub struct Checks {
    /// By ticket offset, how many were sent and when the next is due.
    progress: BTreeMap<u64, (u32, Time)>,
    /// By group. A new producer can be asked before its first heartbeat.
    pub(super) last_senders: HashMap<String, SocketAddr>,
    pass: Option<Pass>,
}

#[derive(Default)]
struct Pass {
    /// The ticket offset at which it goes on.
    next: u64,
    checks: usize,
    /// What it has looked up so far: by topic and group, the producer to ask.
    producers: HashMap<TopicId, HashMap<String, Option<ClientId>>>,
    connections_by_peer: Option<HashMap<SocketAddr, ClientId>>,
}

/// A transaction whose time for a check has come.
struct DueCheck {
    parked: Parked,
    checks_sent: u32,
    /// `None` if the broker gives up on it.
    producer: Option<ClientId>,
}

impl Broker {
    pub fn start_checking_transactions(&mut self) {
        if self.ledger.state().open_transactions.is_empty() || self.checks.last_senders.len() > limits::GROUPS
        {
            self.checks.last_senders.clear();
        }
        self.checks.pass.get_or_insert_default();
    }

    /// Says whether there is more to do at once.
    pub fn check_transactions(&mut self) -> bool {
        let Some(mut pass) = self.checks.pass.take() else { return false };
        let mut budget = Budget::default();
        while !budget.is_spent() {
            let halves = &self.ledger.state().open_transactions;
            let end = halves.range(pass.next..).nth(TRANSACTIONS_PER_STEP).map(|(&offset, _)| offset);
            let offsets = pass.next..end.unwrap_or(u64::MAX);
            self.checks
                .progress
                .extract_if(offsets.clone(), |offset, _| !halves.contains_key(offset))
                .for_each(drop);
            let room = CHECKS_PER_PASS - pass.checks;
            let due: Vec<_> = halves
                .range(offsets)
                .filter_map(|(_, half)| self.due_check(half, &mut pass))
                .take(room)
                .collect();
            pass.checks += due.len();
            for check in due {
                self.begin_check(check);
            }
            let Some(end) = end else { return false };
            pass.next = end;
        }
        self.checks.pass = Some(pass);
        true
    }

    /// A check counts only if a producer is there to be asked.
    fn due_check(&self, half: &OpenTransaction, pass: &mut Pass) -> Option<DueCheck> {
        let OpenTransaction { parked, group, .. } = half;
        let now = self.clock.now();
        let (checks_sent, due) =
            self.checks.progress.get(&parked.ticket.offset).copied().unwrap_or((0, parked.entry.time));
        if now < due {
            return None;
        }
        let producer = self.producer_of(group, parked.entry.queue.topic, pass);
        let is_hopeless = checks_sent >= self.config.checks.max
            || (producer.is_none() && now.since(parked.entry.time) > self.config.retention.keep);
        let check = DueCheck { parked: *parked, checks_sent, producer: producer.filter(|_| !is_hopeless) };
        (is_hopeless || producer.is_some()).then_some(check)
    }

    /// Anyone can join a group of producers, and a check shows the message.
    fn producer_of(&self, group: &str, topic: TopicId, pass: &mut Pass) -> Option<ClientId> {
        let known = pass.producers.entry(topic).or_default();
        if let Some(&producer) = known.get(group) {
            return producer;
        }
        let may_send = |&client: &ClientId| {
            self.clients.grant(client).is_some_and(|grant| self.check_reach(grant, topic, Perm::PUB).is_ok())
        };
        let members: Vec<_> =
            self.producers.members(group).map(|(_, member)| member.client).filter(may_send).collect();
        let producer = fastrand::choice(members).or_else(|| {
            let peer = self.checks.last_senders.get(group)?;
            let connections = pass.connections_by_peer.get_or_insert_with(|| self.clients.by_peer());
            connections.get(peer).copied().filter(may_send)
        });
        known.insert(group.into(), producer);
        producer
    }

    fn begin_check(&mut self, DueCheck { parked, checks_sent, producer }: DueCheck) {
        let next_due = self.clock.now() + self.config.checks.interval;
        self.checks.progress.insert(parked.ticket.offset, (checks_sent, next_due));
        let handled = match producer {
            Some(producer) => self.fetch(
                Caller::NOBODY,
                request::CHECK_TRANSACTION,
                Job::Fetch(vec![parked.entry.position]),
                move |broker, whole| {
                    if whole.is_empty() {
                        broker.give_up_on(parked)
                    } else {
                        broker.ask_producer(producer, parked)
                    }
                },
            ),
            None => self.give_up_on(parked),
        };
        handled.unwrap_or_else(|refusal| self.refuse(Caller::NOBODY, request::CHECK_TRANSACTION, &refusal));
    }

    fn ask_producer(&mut self, producer: ClientId, Parked { ticket, entry }: Parked) -> Handled {
        let (topics, progress) = (&self.ledger.state().topics, self.checks.progress.get_mut(&ticket.offset));
        let (Some(mut message), Some(topic), Some((count, _))) =
            (Deliverable::at(&self.ledger.log, entry.position), topics.get(entry.queue.topic), progress)
        else {
            return Ok(());
        };
        let (offset_id, times, mut record) =
            (OffsetId::new(self.identity.address, entry.position), (*count + 1).to_string(), Vec::new());
        let id = properties::get(message.message.properties, UNIQUE_KEY).unwrap_or(offset_id.as_str());
        let properties = properties::rejoin(
            properties::pairs(message.message.properties).chain([(CHECKS, times.as_str())]),
        );
        message.message.properties = &properties;
        message.write_in((&topic.name, entry.queue.id, ticket.offset), &self.identity, topics, &mut record);
        let fields = [
            ("commitLogOffset", entry.position.0.into()),
            ("tranStateTableOffset", ticket.offset.into()),
            ("msgId", id.into()),
            ("transactionId", id.into()),
            ("offsetMsgId", offset_id.as_str().into()),
            ("topic", topic.name.as_str().into()),
            ("bname", self.identity.name.as_str().into()),
        ];
        if self.ledger.state().is_open(ticket) {
            *count +=
                u32::from(self.clients.tell(producer, request::CHECK_TRANSACTION, None, &fields, &record));
        }
        Ok(())
    }

    fn give_up_on(&mut self, parked: Parked) -> Handled {
        if self.ledger.state().is_open(parked.ticket) {
            self.queue_for_send(UNSETTLED_TOPIC, -1, 1)?;
            let record =
                release(self.ledger.state(), parked, self.known_topic(UNSETTLED_TOPIC)?, self.clock.now());
            self.ledger.append(&record);
            let id = OffsetId::new(self.identity.address, parked.entry.position);
            let text = format_args!(
                "no producer settled the transaction {}, so its message goes to {UNSETTLED_TOPIC}",
                id.as_str()
            );
            self.complaints.warn("unsettled transactions", text);
        }
        Ok(())
    }
}
