//! Whose turn it is among the topics of a lane.
//!
//! A topic that has just fallen due goes first, so that a single message waits for no round of all the others.

use std::collections::{BTreeSet, VecDeque};

use duemq_model::units::{Time, TopicId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Rota {
    /// The topics that may have something due, in the order of their turns.
    ready: VecDeque<TopicId>,
    /// The topics that have nothing due before a time.
    sleeping: BTreeSet<(Time, TopicId)>,
    /// A topic without tickets is not listed.
    statuses: FxHashMap<TopicId, Status>,
}

#[derive(Clone, Copy)]
enum Status {
    /// It is among the ready ones, or is having its turn.
    Awake,
    SleepingUntil(Time),
}

impl Rota {
    /// Takes note that a topic has a ticket which is due at this time.
    pub fn note_ticket(&mut self, topic: TopicId, due: Time) {
        match self.statuses.get(&topic) {
            Some(Status::Awake) => return,
            Some(&Status::SleepingUntil(until)) if until <= due => return,
            Some(&Status::SleepingUntil(until)) => {
                self.sleeping.remove(&(until, topic));
            }
            None => {}
        }
        self.put_to_sleep(topic, Some(due));
    }

    /// Makes the topics ready that have something due by now.
    pub fn wake(&mut self, now: Time) {
        while let Some(&(_, topic)) = self.sleeping.first().filter(|&&(until, _)| until <= now) {
            self.sleeping.pop_first();
            self.statuses.insert(topic, Status::Awake);
            self.ready.push_front(topic);
        }
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    /// Gives a topic its turn. One of the three calls below has to end that.
    pub fn next_ready(&mut self) -> Option<TopicId> {
        self.ready.pop_front()
    }

    pub fn put_first(&mut self, topic: TopicId) {
        self.ready.push_front(topic);
    }

    pub fn put_last(&mut self, topic: TopicId) {
        self.ready.push_back(topic);
    }

    /// `until` is when the topic's next ticket is due, if it has one.
    pub fn put_to_sleep(&mut self, topic: TopicId, until: Option<Time>) {
        let Some(until) = until else {
            self.statuses.remove(&topic);
            return;
        };
        self.statuses.insert(topic, Status::SleepingUntil(until));
        self.sleeping.insert((until, topic));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_that_has_just_fallen_due_goes_before_those_that_are_behind() {
        let mut rota = Rota::default();
        for (topic, due) in [(1, 10), (2, 10), (3, 90), (3, 20), (3, 30)] {
            rota.note_ticket(TopicId(topic), Time(due));
        }
        let mut turn_at = |now| {
            rota.wake(Time(now));
            let topic = rota.next_ready()?;
            rota.put_last(topic);
            Some(topic.0)
        };
        assert_eq!(
            [9, 10, 19, 20, 90, 90, 90].map(&mut turn_at),
            [None, Some(2), Some(1), Some(3), Some(2), Some(1), Some(3)]
        );
    }
}
