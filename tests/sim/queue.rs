//! The events that have yet to happen, and the channels that keep some of them in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::time::SimTime;

/// Events in the order of their times. Those of one time come in the order in which they were scheduled.
pub struct EventQueue<E> {
    /// The heap holds only keys, since an event can be large.
    keys: BinaryHeap<Reverse<Key>>,
    slots: Vec<Option<E>>,
    free_slots: Vec<usize>,
    scheduled: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    time: SimTime,
    sequence: u64,
    slot: usize,
}

impl<E> EventQueue<E> {
    pub fn new() -> EventQueue<E> {
        EventQueue { keys: BinaryHeap::new(), slots: Vec::new(), free_slots: Vec::new(), scheduled: 0 }
    }

    pub fn schedule(&mut self, time: SimTime, event: E) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(event);
        self.keys.push(Reverse(Key { time, sequence: self.scheduled, slot }));
        self.scheduled += 1;
    }

    /// Takes the next event, with its time.
    pub fn pop(&mut self) -> Option<(SimTime, E)> {
        let Reverse(key) = self.keys.pop()?;
        self.free_slots.push(key.slot);
        let event = self.slots[key.slot].take().expect("each key has its event");
        Some((key.time, event))
    }
}

/// One direction of a link or a connection, on which no message overtakes another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Channel {
    last_arrival: SimTime,
}

impl Channel {
    /// When a message arrives that is sent at `now` and takes at least `delay`.
    pub fn arrival(&mut self, now: SimTime, delay: Duration) -> SimTime {
        self.last_arrival = self.last_arrival.max(now + delay);
        self.last_arrival
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_by_time_and_then_in_the_order_of_scheduling() {
        let mut queue = EventQueue::new();
        for (time, event) in [(5, 'c'), (1, 'a'), (5, 'd'), (1, 'b')] {
            queue.schedule(SimTime(time), event);
        }
        assert_eq!(queue.pop(), Some((SimTime(1), 'a')));
        queue.schedule(SimTime(5), 'e');
        let rest: String = std::iter::from_fn(|| queue.pop()).map(|(_, event)| event).collect();
        assert_eq!(rest, "bcde");
    }
}
