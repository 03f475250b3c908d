//! Deleting a topic. That is one record, after which none of its messages can be released. Its
//! tickets are then found and closed in the background.

use std::time::Instant;

use duemq_host::process::Budget;
use duemq_model::admin::LaneRange;
use duemq_model::entry::IndexId;
use duemq_model::link::Outcome;
use duemq_model::names::check_topic_name;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::TopicId;
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::deferred::PATIENCE;
use crate::broker::Broker;
use crate::net::Caller;

const TRANSACTIONS_PER_STEP: usize = 1024;

pub struct Emptying {
    topic: TopicId,
    /// The first of the open transactions that are still to be searched.
    transactions_from: Option<u64>,
    /// The stretches of the other lanes that are still to be searched.
    sources: Vec<LaneRange>,
    cancelled: u64,
    /// A job has been out since then.
    asked: Option<Instant>,
}

impl Broker {
    pub(super) fn delete_topic(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let name = frame.text("topic")?;
        let Some(topic) = self.ledger.state().topics.named(name).map(|topic| topic.id) else {
            // Admin tools delete a group's topics without asking whether it has any.
            check_topic_name(name)?;
            return self.succeed(caller, &[], &[]);
        };
        log::warn!("the topic {name} is deleted, with its messages");
        self.log_offsets();
        let queues = self.ledger.state().topics.queues(topic);
        self.append_twice(&Record::DeleteTopic(topic));
        for index in queues.map(IndexId::Queue) {
            self.waiting.wake(index);
            self.indexing.forget(index);
        }
        self.rates.forget_topic(topic);
        self.touch_routes();
        self.needs_tick = true;
        self.succeed(caller, &[], &[])
    }

    /// The name service has no list of its own.
    pub(super) fn delete_route(&mut self, caller: Caller, frame: &Frame) -> Handled {
        match self.ledger.state().topics.named(frame.text("topic")?) {
            Some(_) => Err(Refusal::new(
                result::ERROR,
                "a topic keeps its route until it is deleted from the broker",
            )),
            None => self.succeed(caller, &[], &[]),
        }
    }

    /// Says whether there is more to do at once.
    pub fn empty_deleted_topics(&mut self) -> bool {
        let mut budget = Budget::default();
        while let Some(mut emptying) = self.emptying.take().or_else(|| self.start_emptying()) {
            let topic = emptying.topic;
            if budget.is_spent() {
                self.emptying = Some(emptying);
                return true;
            }
            if let Some(from) = emptying.transactions_from {
                self.close_transactions(&mut emptying, from);
                self.emptying = Some(emptying);
                continue;
            }
            let Some(&source) = emptying.sources.last() else {
                let name = &self.ledger.state().deleted_topics[&topic];
                log::warn!("cancelled {} pending messages of the deleted topic {name}", emptying.cancelled);
                self.ledger.append(&Record::TopicDrained(topic));
                continue;
            };
            let is_waiting = emptying.asked.is_some_and(|asked| asked.elapsed() <= 2 * PATIENCE)
                || self.indexing.end(IndexId::Lane(source.lane)) < source.end
                || !self.has_room_for_sends();
            let job = self.scan_job(&source, Some(topic));
            let goes_on = !is_waiting && job.is_none();
            emptying.sources.pop_if(|_| goes_on);
            emptying.asked = if is_waiting { emptying.asked } else { job.as_ref().map(|_| Instant::now()) };
            self.emptying = Some(emptying);
            if let Some(job) = job.filter(|_| !is_waiting) {
                let _ = self.read(Caller::NOBODY, request::DELETE_TOPIC, job, Broker::close_scanned);
            }
            if !goes_on {
                break;
            }
        }
        false
    }

    fn start_emptying(&self) -> Option<Emptying> {
        let topic = *self.ledger.state().deleted_topics.keys().next()?;
        Some(Emptying {
            topic,
            transactions_from: Some(0),
            sources: self.sources(),
            cancelled: 0,
            asked: None,
        })
    }

    fn close_transactions(&mut self, emptying: &mut Emptying, from: u64) {
        let mut open = self.ledger.state().open_transactions.range(from..).map(|(_, half)| half.parked);
        let of_topic: Vec<_> = open
            .by_ref()
            .take(TRANSACTIONS_PER_STEP)
            .filter(|parked| parked.entry.queue.topic == emptying.topic)
            .map(|parked| parked.ticket)
            .collect();
        emptying.transactions_from = open.next().map(|parked| parked.ticket.offset);
        emptying.cancelled += of_topic.len() as u64;
        for ticket in of_topic {
            let time = self.clock.now();
            self.ledger.append(&Record::Close { ticket, time, reason: CloseReason::TopicDeleted });
        }
    }

    fn close_scanned(&mut self, outcome: Outcome) -> Handled {
        let (Some(emptying), Outcome::Scanned { found, last }) = (&mut self.emptying, outcome) else {
            return Ok(());
        };
        for ticket in found.into_iter().map(|parked| parked.ticket) {
            if self.ledger.state().is_open(ticket) {
                self.ledger.append(&Record::Close {
                    ticket,
                    time: self.clock.now(),
                    reason: CloseReason::TopicDeleted,
                });
                emptying.cancelled += 1;
            }
        }
        let rest = emptying.sources.pop().and_then(|source| source.after(last));
        emptying.sources.extend(rest);
        emptying.asked = None;
        Ok(())
    }
}
