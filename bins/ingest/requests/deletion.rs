//! Deleting a topic. That is one record, after which none of its messages can be released. Its
//! tickets are then found and closed in the background.

use std::time::Instant;

use duemq::index::IndexId;
use duemq::link::messages::Outcome;
use duemq::log::{CloseReason, Record};
use duemq::units::TopicId;
use duemq::wire::admin::Source;
use duemq::wire::codes::{request, result};
use duemq::wire::names::check_topic_name;
use duemq::wire::{Frame, Refusal};

use super::Handled;
use super::deferred::PATIENCE;
use crate::broker::Broker;
use crate::net::Caller;

pub struct Emptying {
    topic: TopicId,
    /// What is still to be searched.
    sources: Vec<Source>,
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
        queues.for_each(|queue| self.waiting.wake(IndexId::Queue(queue)));
        self.unlogged_offsets.count_again();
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

    pub fn empty_deleted_topics(&mut self) {
        while let Some(mut emptying) = self.emptying.take().or_else(|| self.start_emptying()) {
            let topic = emptying.topic;
            let Some(&source) = emptying.sources.last() else {
                let name = &self.ledger.state().deleted_topics[&topic];
                log::warn!("cancelled {} pending messages of the deleted topic {name}", emptying.cancelled);
                self.ledger.append(&Record::Emptied(topic));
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
                return;
            }
        }
    }

    fn start_emptying(&mut self) -> Option<Emptying> {
        let state = self.ledger.state();
        let topic = *state.deleted_topics.keys().next()?;
        let halves: Vec<_> = state
            .halves
            .values()
            .filter(|half| half.parked.entry.queue.topic == topic)
            .map(|half| half.parked.ticket)
            .collect();
        for &ticket in &halves {
            self.ledger.append(&Record::Close {
                ticket,
                time: self.clock.now(),
                reason: CloseReason::TopicDeleted,
            });
        }
        Some(Emptying { topic, sources: self.sources(), cancelled: halves.len() as u64, asked: None })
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
        self.empty_deleted_topics();
        Ok(())
    }
}
