//! Of the sends with one send-once key, only the first is stored, until its window has passed.

use std::time::Duration;

use duemq_model::state::HoldCause;
use duemq_model::units::{Position, Time};

use super::{Judge, MessageHistory, RequestId};
use crate::message::MessageNumber;

/// A send that was answered as a repeat.
pub struct Repeat {
    number: MessageNumber,
    request: RequestId,
    first: MessageNumber,
    /// Of the copy of `first` that it repeats.
    position: Position,
}

impl Judge {
    /// `first` is `number` itself if an earlier attempt was stored.
    pub fn send_repeated(
        &mut self,
        number: MessageNumber,
        request: RequestId,
        first: MessageNumber,
        position: Position,
    ) {
        self.send_refused(number, request);
        self.repeats.push(Repeat { number, request, first, position });
    }

    pub(super) fn check_send_once(&self) {
        for repeat in &self.repeats {
            self.check_repeat(repeat);
        }
        // Records that are lost take their keys with them.
        if self.has_lost_records() || self.may_hold(HoldCause::Promotion) {
            return;
        }
        let is_stored = |(_, message): &(MessageNumber, &MessageHistory)| {
            message.plan.send_once.is_some()
                && self.binding_acknowledgement(message).is_some()
                && !self.may_be_deleted(message)
        };
        let stored = Vec::from_iter(self.numbered_messages().filter(is_stored));
        for (place, &(number, one)) in stored.iter().enumerate() {
            for &(other_number, other) in stored[..place].iter().filter(|(_, other)| shares_key(one, other)) {
                if !self.may_follow(one, other) && !self.may_follow(other, one) {
                    self.condemn(number, &format!("was stored within the window of {other_number}"));
                }
            }
        }
    }

    fn check_repeat(&self, repeat: &Repeat) {
        let first = self.message(repeat.first);
        if !shares_key(first, self.message(repeat.number)) || first.attempts.is_empty() {
            self.condemn(repeat.number, &format!("was taken for a repeat of {}", repeat.first));
        }
        let releases = first.arrivals.iter().filter(|arrival| arrival.delivered.origin == repeat.position);
        let window_end = releases.map(|arrival| arrival.delivered.entered + self.dedup_window).max();
        let sent = self.timeline.earliest_time_of(repeat.request);
        if window_end.is_some_and(|end| end + self.clock_doubt() < sent) && !self.has_lost_records() {
            self.condemn(
                repeat.number,
                &format!("was taken for a repeat after the window of {}", repeat.first),
            );
        }
    }

    /// Whether `later` can have been stored after the window of `earlier`.
    fn may_follow(&self, later: &MessageHistory, earlier: &MessageHistory) -> bool {
        let stored = self.timeline.latest_time_of(later.acknowledgement.expect("it was stored").request);
        stored + self.clock_doubt() >= self.earliest_end_of_wait(earlier) + self.dedup_window
    }

    /// A message that has not arrived may have been cancelled at once.
    fn earliest_end_of_wait(&self, message: &MessageHistory) -> Time {
        match message.acknowledged_arrival() {
            Some(arrival) => arrival.delivered.entered,
            None => self.timeline.earliest_time_of(message.attempts[0]),
        }
    }

    /// The window goes by the broker's time.
    fn clock_doubt(&self) -> Duration {
        self.timeline.clock_error + self.timeline.clock_lag
    }
}

fn shares_key(one: &MessageHistory, other: &MessageHistory) -> bool {
    (one.plan.queue.topic, one.plan.send_once) == (other.plan.queue.topic, other.plan.send_once)
}
