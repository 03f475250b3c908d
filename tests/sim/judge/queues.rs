//! A queue's offset always holds the same message, and each stored message enters a queue once.

use std::collections::BTreeMap;
use std::ops::Range;

use duemq_model::state::HoldCause;
use duemq_model::units::Time;

use super::{Arrival, Judge, RequestId};
use crate::message::{Decision, Delivered, MessageNumber, Topic, TopicQueue};
use crate::time::SimTime;

/// What pulls have shown of one queue.
#[derive(Default)]
pub struct QueueContent {
    entries: BTreeMap<u64, (MessageNumber, Delivered)>,
    /// The offsets that a pull passed over, each with the tag that the pull asked for, and its time.
    skipped: Vec<(u64, Option<&'static str>, SimTime)>,
    /// The offsets that were given out again, after the records that first had them were lost.
    reused: Vec<u64>,
    /// The offsets before this one have expired.
    start: u64,
    /// The latest that the broker's time can have been when that was last seen to move.
    start_moved: Time,
}

/// The response to a pull.
#[derive(Debug)]
pub struct PullResult<'a> {
    pub queue: TopicQueue,
    pub tag: Option<&'static str>,
    /// From the offset that was asked for to the one at which to go on.
    pub offsets: Range<u64>,
    /// Whether the offset that was asked for is outside the queue.
    pub is_out_of_range: bool,
    pub messages: &'a [Delivered],
}

impl Judge {
    /// Returns the messages that no pull has shown before.
    pub fn pulled(&mut self, request: RequestId, pull: &PullResult) -> Vec<(MessageNumber, Delivered)> {
        let PullResult { queue, offsets, .. } = pull;
        let goes_back = offsets.start > offsets.end;
        if goes_back && (self.has_lost_records() || self.may_hold(HoldCause::Promotion)) {
            return Vec::new();
        }
        assert!(!goes_back, "a queue has lost offsets that a consumer has seen: {pull:?}");
        if pull.is_out_of_range {
            self.note_start(*queue, offsets.end);
            return Vec::new();
        }

        let is_ascending = pull.messages.is_sorted_by(|first, second| first.offset < second.offset);
        let is_within = pull.messages.iter().all(|delivered| offsets.contains(&delivered.offset));
        assert!(is_ascending && is_within, "a pull gave other offsets than it passed: {pull:?}");
        let is_given = |offset: u64| pull.messages.iter().any(|delivered| delivered.offset == offset);
        let sent = self.timeline.sent(request).time;
        let skipped =
            offsets.clone().filter(|&offset| !is_given(offset)).map(|offset| (offset, pull.tag, sent));
        self.queues.entry(*queue).or_default().skipped.extend(skipped);

        let mut new = Vec::new();
        for &delivered in pull.messages {
            if self.went_bad_during(request, delivered.origin) {
                continue;
            }
            let number = self.identify(*queue, &delivered);
            let removal = self.message(number).removal_confirmed;
            if removal.is_some_and(|removal| self.timeline.ended_before(removal, request))
                && !self.may_have_forgotten_removal(number)
                && self.message(number).max_copies() == 1
            {
                self.condemn(number, "is a dead letter that was removed, and was delivered");
            }
            if self.note_entry(*queue, number, delivered) {
                new.push((number, delivered));
            }
        }
        new
    }

    pub fn removal_sent(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].removal_sent.get_or_insert(request);
    }

    pub fn removal_confirmed(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].removal_confirmed = Some(request);
    }

    /// How many messages of a topic expired before any pull saw them, and by when.
    pub(super) fn expired_unread(&self, topic: Topic) -> (usize, Time) {
        let mut count = 0;
        let mut latest = Time::default();
        for (_, content) in self.queues.iter().filter(|(queue, _)| queue.topic == topic) {
            // Another message may have been given the offset of one that is lost.
            let read = content.entries.range(..content.start).filter(|(_, (_, seen))| !self.is_lost(seen));
            let unread = content.start as usize - read.count();
            if unread > 0 {
                count += unread;
                latest = latest.max(content.start_moved);
            }
        }
        (count, latest)
    }

    /// A pull leaves out only what its filter rejects, and dead letters that were removed.
    pub(super) fn check_queues(&self) {
        for (queue, content) in self.queues.iter().filter(|(queue, _)| !self.has_lost_name(queue.topic)) {
            for &(offset, tag, pulled) in &content.skipped {
                match content.entries.get(&offset) {
                    // The pull passed over another message, which had this offset in a past that is lost.
                    Some((_, delivered))
                        if self.last_loss_before(SimTime::of_wall(delivered.entered)) > pulled => {}
                    Some((_, delivered)) if self.is_lost(delivered) => {}
                    // The message has expired, and the record of that is lost.
                    Some((_, delivered))
                        if self.has_lost_records()
                            && self.earliest_expiry(queue.topic, delivered.entered)
                                <= pulled.wall() + self.timeline.clock_error => {}
                    Some(_) if content.reused.contains(&offset) => {}
                    Some(&(number, _)) => {
                        let message = self.message(number);
                        if message.removal_sent.is_none() && tag.is_none_or(|tag| tag == message.plan.tag) {
                            self.condemn(number, "was passed over by a pull that should have had it");
                        }
                    }
                    None => assert!(
                        tag.is_some() || self.has_lost_records(),
                        "a pull passed over offset {offset} of {queue:?}"
                    ),
                }
            }
        }
    }

    /// Released once, and only where its producer wanted it.
    pub(super) fn check_copies(&self) {
        for (number, message) in self.numbered_messages() {
            let mut copies = message.arrivals.len();
            for arrival @ Arrival { queue, delivered } in &message.arrivals {
                let is_earlier_release = |other: &&Arrival| {
                    other.delivered.origin == delivered.origin
                        && (other.delivered.entered, other.delivered.offset)
                            < (delivered.entered, delivered.offset)
                };
                if let Some(earlier) = message.arrivals.iter().rfind(is_earlier_release) {
                    // An old log can have a release that was cut off before, in the place of the one that counted.
                    let is_replaced = self.is_lost(delivered) && earlier.delivered.offset == delivered.offset;
                    let has_returned =
                        self.is_lost(&earlier.delivered) && self.may_have_returned(number, arrival);
                    if !is_replaced && !has_returned {
                        self.condemn(number, "was released twice");
                    }
                    copies -= 1;
                }
                let is_committed =
                    message.plan.transaction == Some(Decision::Commit) && !message.decisions.is_empty();
                match message.plan.transaction {
                    Some(_) if queue.topic == Topic::Unsettled => {}
                    Some(_) if message.plan.is_only_request() => {
                        self.condemn(number, "is a request, and arrived")
                    }
                    Some(_) if !is_committed => self.condemn(number, "arrived, and was never committed"),
                    _ if *queue != message.plan.queue => self.condemn(number, "arrived in another queue"),
                    _ => {}
                }
            }
            let is_stored_again = self.may_be_lost(number) && copies <= message.attempts.len();
            if copies > message.max_copies() && !is_stored_again {
                self.condemn(number, "arrived more often than it can have been stored");
            }
            let arrival = message.acknowledged_arrival();
            let is_given_up = arrival.is_some_and(|arrival| arrival.queue.topic == Topic::Unsettled);
            if message.settled_by.is_some() && is_given_up && !self.is_in_doubt(number) {
                self.condemn(number, "was settled, and the broker gave up on it");
            }
        }
    }

    fn may_have_forgotten_removal(&self, number: MessageNumber) -> bool {
        let message = self.message(number);
        message.removal_sent.zip(message.removal_confirmed).is_some_and(|(first, last)| {
            self.has_loss_within(self.timeline.sent(first).time..=self.timeline.ended(last).time)
        })
    }

    fn identify(&self, queue: TopicQueue, delivered: &Delivered) -> MessageNumber {
        let number = delivered.body.and_then(|body| match queue.topic {
            Topic::Retries | Topic::DeadLetters => {
                self.copies.get(&(queue.topic, body.number, delivered.retries)).copied()
            }
            _ => Some(body.number),
        });
        let has_body = |number: &MessageNumber| {
            self.messages.get(number.0).is_some_and(|message| Some(message.plan.body) == delivered.body)
        };
        number.filter(has_body).unwrap_or_else(|| panic!("nobody sent this to {queue:?}: {delivered:?}"))
    }

    /// Says whether the entry is new.
    fn note_entry(&mut self, queue: TopicQueue, number: MessageNumber, delivered: Delivered) -> bool {
        let replaced =
            self.queues.entry(queue).or_default().entries.insert(delivered.offset, (number, delivered));
        if let Some((earlier, as_seen)) = replaced.filter(|&(_, as_seen)| as_seen != delivered) {
            if !self.is_lost(&as_seen) && !self.is_lost(&delivered) && !self.has_lost_name(queue.topic) {
                self.condemn(earlier, &format!("has lost its offset to {delivered:?}"));
            }
            self.queues.entry(queue).or_default().reused.push(delivered.offset);
        }
        let arrivals = &mut self.messages[number.0].arrivals;
        let is_new = arrivals.iter().all(|arrival| arrival.delivered != delivered);
        if is_new {
            arrivals.push(Arrival { queue, delivered });
        } else if replaced.is_none() && !self.is_in_doubt(number) {
            self.condemn(number, "was delivered again after its topic was deleted");
        }
        is_new
    }

    /// Nothing expires before its time, and no dead letter ever.
    fn note_start(&mut self, queue: TopicQueue, start: u64) {
        let now = self.latest_time();
        let content = self.queues.entry(queue).or_default();
        if start <= content.start {
            return;
        }
        let expired = std::mem::replace(&mut content.start, start)..start;
        content.start_moved = now;
        for (_, &(number, delivered)) in self.queues[&queue].entries.range(expired) {
            let may_expire = match queue.topic {
                Topic::DeadLetters => self.message(number).removal_sent.is_some(),
                _ if self.is_kept_for_group(queue, &delivered) => false,
                _ => self.earliest_expiry(queue.topic, delivered.entered) <= now,
            };
            if !may_expire && !self.is_lost(&delivered) {
                self.condemn(number, "has expired too soon");
            }
        }
    }

    /// The latest that the broker's time can have been so far.
    fn latest_time(&self) -> Time {
        self.timeline.now().wall() + self.timeline.clock_error
    }
}
