//! Whose turn it is among the topics of a lane.
//!
//! A topic that has just fallen due goes first, so that a single message waits for no round of all the others.
//! If it fell due after the lane's backlog did, it stays first for a *head start* of some tickets.

use std::collections::{BTreeSet, VecDeque};

use duemq_model::units::{Time, TopicId};
use rustc_hash::FxHashMap;

/// Enough for what a punctual topic gathers while the broker pauses.
const HEAD_START: usize = 512;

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
    Awake {
        head_start: usize,
    },
    SleepingUntil(Time),
}

impl Rota {
    /// Takes note that a topic has a ticket which is due at this time.
    pub fn note_ticket(&mut self, topic: TopicId, due: Time) {
        match self.statuses.get(&topic) {
            Some(Status::Awake { .. }) => return,
            Some(&Status::SleepingUntil(until)) if until <= due => return,
            Some(&Status::SleepingUntil(until)) => {
                self.sleeping.remove(&(until, topic));
            }
            None => {}
        }
        self.put_to_sleep(topic, Some(due));
    }

    /// Makes the topics ready that have something due by now. The lane's first ticket was due at `backlog_due`.
    pub fn wake(&mut self, now: Time, backlog_due: Time) {
        while let Some(&(due, topic)) = self.sleeping.first().filter(|&&(until, _)| until <= now) {
            self.sleeping.pop_first();
            let head_start = if due > backlog_due { HEAD_START } else { 0 };
            self.statuses.insert(topic, Status::Awake { head_start });
            self.ready.push_front(topic);
        }
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    /// Gives a topic its turn. One of the `put_` calls has to end that.
    pub fn next_ready(&mut self) -> Option<TopicId> {
        self.ready.pop_front()
    }

    /// How many more tickets the topic may have before the others get their turns.
    pub fn head_start(&self, topic: TopicId) -> usize {
        match self.statuses.get(&topic) {
            Some(&Status::Awake { head_start }) => head_start,
            _ => 0,
        }
    }

    /// The topic has more that is due, and its turn has closed so many tickets.
    pub fn put_back(&mut self, topic: TopicId, closed: usize) {
        let head_start = self.head_start(topic).saturating_sub(closed);
        if head_start == 0 && closed > 0 {
            return self.put_last(topic);
        }
        self.statuses.insert(topic, Status::Awake { head_start });
        self.ready.push_front(topic);
    }

    pub fn put_last(&mut self, topic: TopicId) {
        self.statuses.insert(topic, Status::Awake { head_start: 0 });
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
            rota.wake(Time(now), Time(10));
            let topic = rota.next_ready()?;
            rota.put_last(topic);
            Some(topic.0)
        };
        assert_eq!(
            [9, 10, 19, 20, 90, 90, 90].map(&mut turn_at),
            [None, Some(2), Some(1), Some(3), Some(2), Some(1), Some(3)]
        );
    }

    #[test]
    fn only_a_topic_that_fell_due_after_the_backlog_stays_first_for_a_while() {
        let mut rota = Rota::default();
        for (topic, due) in [(1, 10), (2, 10), (3, 20)] {
            rota.note_ticket(TopicId(topic), Time(due));
        }
        rota.wake(Time(20), Time(10));
        let turn = |_| {
            let topic = rota.next_ready().unwrap();
            rota.put_back(topic, HEAD_START / 2);
            topic.0
        };
        assert_eq!([(); 6].map(turn), [3, 3, 2, 1, 3, 2]);
    }
}
