//! Never lost: an acknowledged message that no consumer got needs an excuse.

use std::collections::BTreeMap;

use super::{Judge, MessageHistory};
use crate::message::{Decision, MessageNumber, Topic};

impl Judge {
    pub(super) fn check_losses(&self) {
        let mut expired_by_topic = BTreeMap::<Topic, usize>::new();
        for (number, message) in self.numbered_messages() {
            let is_owed = self.binding_acknowledgement(message).is_some() && message.arrivals.is_empty();
            if !is_owed || self.may_be_withdrawn(number) {
                continue;
            }
            if self.losses_of(number).any(|loss| self.is_accounted_for(loss)) {
                continue;
            }
            if !self.may_have_expired_unread(number) {
                if self.may_be_lost(number) {
                    self.condemn(number, "is lost to damage, and no loss was counted");
                }
                self.condemn(number, "is lost");
            }
            // Only so many can have expired as offsets were missed. A transaction has two topics to be
            // missed in.
            let topic = message.plan.queue.topic;
            let expired = expired_by_topic.entry(topic).or_default();
            *expired += usize::from(message.plan.transaction.is_none());
            if *expired > self.expired_unread(topic).0 {
                self.condemn(
                    number,
                    "is lost, or another of its topic is: fewer have expired than are missing",
                );
            }
        }
    }

    /// Whether the message may have been in a queue for the whole retention time, while no pull came.
    pub(super) fn may_have_expired_unread(&self, number: MessageNumber) -> bool {
        let message = self.message(number);
        let has_expired_in = |topic: Topic, entered| {
            let (count, expired) = self.expired_unread(topic);
            count > 0 && self.earliest_expiry(topic, entered) <= expired
        };
        let given_up = |message: &MessageHistory| {
            let first = message.plan.transaction.and(message.attempts.first())?;
            Some(self.timeline.earliest_time_of(*first))
        };
        let topic = message.plan.queue.topic;
        (topic != Topic::DeadLetters && has_expired_in(topic, self.earliest_release(number, None)))
            || given_up(message).is_some_and(|time| has_expired_in(Topic::Unsettled, time))
    }

    /// Whether a client may have taken the message back.
    fn may_be_withdrawn(&self, number: MessageNumber) -> bool {
        let message = self.message(number);
        let is_rolled_back =
            message.plan.transaction == Some(Decision::Rollback) && !message.decisions.is_empty();
        is_rolled_back
            || (message.plan.is_only_request() && !message.decisions.is_empty())
            || self.may_be_deleted(message)
            || self.may_be_cancelled(number)
    }
}
