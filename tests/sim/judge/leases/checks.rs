//! The promises of leases. A lease was given at some time between its receive's sending and its response.

use std::time::Duration;

use duemq_model::admin::{LeaseAction, LeaseStatus};

use super::{Delivery, LeasingGroup, PassedOffsets, Settlement};
use crate::judge::{Judge, RequestId};
use crate::message::{Delivered, MessagePlan, Topic, TopicQueue};
use crate::time::SimTime;

impl Settlement {
    fn is_done(&self) -> bool {
        self.status == Some(LeaseStatus::Done)
    }

    fn may_be_done(&self) -> bool {
        self.status.is_none() || self.is_done()
    }

    fn is_final(&self) -> bool {
        matches!(self.action, LeaseAction::Acknowledge | LeaseAction::DeadLetter)
    }
}

impl Judge {
    /// Records that are lost beyond repair may have held any lease, acknowledgement or dead letter.
    /// So only the messages whose story had ended by then are judged, and only by their own deliveries.
    pub(in crate::judge) fn check_leases(&self) {
        for delivery in &self.leases.deliveries {
            let all = || self.leases.deliveries_of(delivery.receive.group, delivery.message.position);
            if all().any(|delivery| self.has_outlasted_a_loss(delivery)) {
                continue;
            }
            self.check_delivery(delivery);
            for other in all().filter(|&other| !std::ptr::eq(other, delivery)) {
                self.check_succession(delivery, other);
            }
        }
        if !self.has_lost_records() {
            for passed in &self.leases.passed {
                self.check_passed(passed);
            }
            self.check_lease_dead_letters();
        }
    }

    fn has_outlasted_a_loss(&self, delivery: &Delivery) -> bool {
        let settlements = delivery.settlements.iter().map(|settlement| settlement.request);
        let mut ends =
            settlements.chain([delivery.receive.request]).map(|request| self.timeline.ended(request).time);
        ends.any(|end| self.last_loss_before(end) != SimTime::default())
    }

    fn check_delivery(&self, delivery: &Delivery) {
        let group = delivery.receive.group;
        let deliveries = self.leases.deliveries_of(group, delivery.message.position).count();
        let unanswered =
            self.leases.receives.iter().filter(|other| other.group == group && !other.is_answered);
        if !(1..=deliveries + unanswered.count()).contains(&(delivery.attempt as usize)) {
            self.condemn_lease(delivery, "has more attempts than deliveries");
        }
        let Some(plan) = self.plan_of(&delivery.message) else { return };
        if group.tag().is_some_and(|tag| tag != plan.tag) {
            self.condemn_lease(delivery, "was leased against its group's filter");
        }
        let is_live_at = |request| self.timeline.ended(request).time < self.earliest_end(delivery);
        let is_refused = |settlement: &&Settlement| settlement.status == Some(LeaseStatus::Stale);
        if delivery.settlements.iter().filter(is_refused).any(|settlement| is_live_at(settlement.request)) {
            self.condemn_lease(delivery, "had a live lease whose handle was called stale");
        }
        if group == LeasingGroup::Ordered && !self.has_lost_records() {
            self.check_key_order(delivery, plan);
        }
    }

    /// Checks two deliveries of one message. Each pair comes here in both orders.
    fn check_succession(&self, first: &Delivery, second: &Delivery) {
        let may_follow = |earlier: &Delivery, later: &Delivery| {
            self.timeline.ended(later.receive.request).time >= self.earliest_end(earlier)
        };
        let is_later = second.attempt > first.attempt
            || self.timeline.ended_before(first.receive.request, second.receive.request);
        if !may_follow(first, second) && (is_later || !may_follow(second, first)) {
            self.condemn_lease(first, "was given out again before its lease had ended");
        }
        if !is_later {
            return;
        }
        for settlement in first.settlements.iter().filter(|settlement| settlement.is_done()) {
            if settlement.is_final() {
                self.condemn_lease(first, "was settled, and was given out again");
            }
            if self.timeline.ended_before(second.receive.request, settlement.request) {
                self.condemn_lease(first, "had its lease changed by a stale handle");
            }
        }
        let is_counted = !self.may_be_uncounted(first);
        if second.attempt < first.attempt + u32::from(is_counted) {
            self.condemn_lease(first, "was given out again, and its attempt was not raised");
        }
        let limit = self.leases.retry_limits.get(&first.receive.group);
        let is_limited = limit.is_some_and(|&limit| self.timeline.ended_before(limit, first.receive.request));
        if is_limited && is_counted && first.attempt > LeasingGroup::MAX_RETRIES {
            self.condemn_lease(first, "was given out again after its last attempt");
        }
    }

    /// A lease cannot have ended before this time.
    fn earliest_end(&self, delivery: &Delivery) -> SimTime {
        let extensions = delivery.settlements.iter().filter(|settlement| settlement.may_be_done());
        let extensions = extensions.filter_map(|settlement| match settlement.action {
            LeaseAction::Extend { invisible_ms, .. } => {
                Some((settlement, Duration::from_millis(invisible_ms)))
            }
            LeaseAction::DeadLetter => Some((settlement, Duration::ZERO)),
            LeaseAction::Acknowledge => None,
        });
        let is_overruled = |request| {
            extensions
                .clone()
                .any(|(later, _)| later.is_done() && self.timeline.ended_before(request, later.request))
        };
        let terms = extensions.clone().map(|(settlement, invisible)| (settlement.request, invisible));
        let terms = terms.chain([(delivery.receive.request, delivery.receive.invisible)]);
        let in_force = terms.filter(|&(request, _)| !is_overruled(request));
        let repeats = self.repeats_of(delivery).map(|request| (request, Duration::ZERO));
        let ends =
            in_force.chain(repeats).map(|(request, invisible)| self.timeline.sent(request).time + invisible);
        ends.min().expect("the last terms are overruled by none")
    }

    /// The other receives with the same attempt id that may have reached the broker later.
    fn repeats_of(&self, delivery: &Delivery) -> impl Iterator<Item = RequestId> {
        let own = delivery.receive;
        let same_id = self
            .leases
            .receives
            .iter()
            .filter(move |other| other.attempt_id.is_some() && other.attempt_id == own.attempt_id);
        let requests = same_id.map(|other| other.request);
        requests.filter(move |&other| other != own.request && !self.timeline.ended_before(other, own.request))
    }

    fn may_be_uncounted(&self, delivery: &Delivery) -> bool {
        let asks_for_it = |settlement: &Settlement| {
            settlement.may_be_done()
                && matches!(settlement.action, LeaseAction::Extend { is_uncounted: true, .. })
        };
        delivery.settlements.iter().any(asks_for_it) || self.repeats_of(delivery).next().is_some()
    }

    /// Whether the group may have been done with the message by the end of `request`.
    fn may_be_settled(&self, group: LeasingGroup, message: &Delivered, request: RequestId) -> bool {
        let mut settlements =
            self.leases.deliveries_of(group, message.position).flat_map(|it| &it.settlements);
        let is_acknowledged = settlements.any(|settlement| {
            settlement.action == LeaseAction::Acknowledge
                && settlement.may_be_done()
                && !self.timeline.ended_before(request, settlement.request)
        });
        is_acknowledged || self.leases.dead_letters_like(group, message).next().is_some()
    }

    /// Every earlier message with the same key is settled, or has expired.
    fn check_key_order(&self, delivery: &Delivery, plan: MessagePlan) {
        let request = delivery.receive.request;
        let queue = TopicQueue { topic: Topic::Orders, id: delivery.queue_id };
        for (earlier, earlier_plan) in self.arrivals_in(queue) {
            let is_ahead = earlier.offset < delivery.message.offset && earlier_plan.key == plan.key;
            let may_have_expired =
                self.earliest_expiry(Topic::Orders, earlier.entered) <= self.timeline.latest_time_of(request);
            if is_ahead && !may_have_expired && !self.may_be_settled(LeasingGroup::Ordered, earlier, request)
            {
                self.condemn_lease(delivery, &format!("has overtaken {earlier:?}, which has its key"));
            }
        }
    }

    /// Never lost: a group's offset passes only what it has consumed, or does not want.
    fn check_passed(&self, passed: &PassedOffsets) {
        let &PassedOffsets { group, queue, read, .. } = passed;
        for (message, plan) in self.arrivals_in(queue).filter(|(it, _)| passed.offsets.contains(&it.offset)) {
            let is_unwanted = group.tag().is_some_and(|tag| tag != plan.tag);
            let is_pulled = group == LeasingGroup::Moving && self.leases.pulled.contains(&message.position);
            let is_consumed = is_unwanted || is_pulled || self.may_be_settled(group, message, read);
            assert!(
                is_consumed,
                "the offset of {group:?} has passed a message that it never settled: {message:?}"
            );
        }
    }

    /// A message becomes one dead letter if it is given up or out of
    /// attempts, and none if it is acknowledged.
    fn check_lease_dead_letters(&self) {
        for (&(group, _), letter) in &self.leases.dead_letters {
            let number = letter.body.expect("a dead letter has the body of a message").number;
            let settlements_of =
                |position| self.leases.deliveries_of(group, position).flat_map(|it| &it.settlements);
            let may_be_dead = |position| {
                let is_acknowledged =
                    settlements_of(position).any(|it| it.action == LeaseAction::Acknowledge && it.is_done());
                let is_given_up = settlements_of(position)
                    .any(|it| it.action == LeaseAction::DeadLetter && it.may_be_done());
                !is_acknowledged
                    && (is_given_up || letter.retries.cast_unsigned() > LeasingGroup::MAX_RETRIES)
            };
            let history = self.message(number);
            let known = history.arrivals.iter().map(|arrival| arrival.delivered.position);
            let unseen = history.max_copies().saturating_sub(history.arrivals.len());
            let is_explained = match history.max_copies() {
                1 if unseen == 0 => known.clone().all(may_be_dead),
                _ => unseen > 0 || known.clone().any(may_be_dead),
            };
            if !is_explained || self.leases.dead_letters_like(group, letter).count() > history.max_copies() {
                self.condemn(number, &format!("is a dead letter of {group:?} once too often: {letter:?}"));
            }
        }
    }

    fn arrivals_in(&self, queue: TopicQueue) -> impl Iterator<Item = (&Delivered, MessagePlan)> {
        self.messages.iter().flat_map(move |message| {
            let arrivals = message.arrivals.iter().filter(move |arrival| arrival.queue == queue);
            arrivals.map(|arrival| (&arrival.delivered, message.plan))
        })
    }

    /// `None` for a body that went bad on its way.
    fn plan_of(&self, message: &Delivered) -> Option<MessagePlan> {
        let body = message.body?;
        Some(self.messages.get(body.number.0)?.plan).filter(|plan| plan.body == body)
    }

    fn condemn_lease(&self, delivery: &Delivery, cause: &str) -> ! {
        let group = delivery.receive.group;
        let mut report =
            format!("for {group:?}, attempt {} of {:?} {cause}", delivery.attempt, delivery.message);
        for Delivery { receive, attempt, settlements, .. } in
            self.leases.deliveries_of(group, delivery.message.position)
        {
            report +=
                &format!("\n  attempt {attempt} {}: {receive:?}", self.timeline.describe(receive.request));
            for settlement in settlements {
                report += &format!("\n    {}: {settlement:?}", self.timeline.describe(settlement.request));
            }
        }
        panic!("{report}");
    }
}
