//! What the groups that lease were given and told. `checks` holds that against the promises.

mod checks;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use duemq_model::admin::{LeaseAction, LeaseStatus};
use duemq_model::units::Position;

use super::RequestId;
use crate::message::{Delivered, LeasedMessage, TAGS, TopicQueue};

/// Each leases the orders in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeasingGroup {
    /// Now and then one of its consumers pulls and commits.
    Moving,
    Ordered,
    Filtering,
}

impl LeasingGroup {
    pub const ALL: [LeasingGroup; 3] = [LeasingGroup::Moving, LeasingGroup::Ordered, LeasingGroup::Filtering];
    /// What a group's retries are limited to, sooner or later.
    pub const MAX_RETRIES: u32 = 1;

    pub fn name(self) -> &'static str {
        &self.dead_letter_topic()["%DLQ%".len()..]
    }

    pub fn dead_letter_topic(self) -> &'static str {
        match self {
            LeasingGroup::Moving => "%DLQ%movers",
            LeasingGroup::Ordered => "%DLQ%sorters",
            LeasingGroup::Filtering => "%DLQ%choosers",
        }
    }

    pub fn tag(self) -> Option<&'static str> {
        (self == LeasingGroup::Filtering).then_some(TAGS[0])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReceiveId(usize);
#[derive(Clone, Copy, Debug)]
pub struct DeliveryId(usize);
#[derive(Clone, Copy, Debug)]
pub struct SettlementId(DeliveryId, usize);

#[derive(Clone, Copy, Debug)]
struct ReceiveHistory {
    group: LeasingGroup,
    request: RequestId,
    invisible: Duration,
    attempt_id: Option<u32>,
    is_answered: bool,
}

/// One message in the response to a receive.
#[derive(Debug)]
struct Delivery {
    receive: ReceiveHistory,
    message: Delivered,
    queue_id: u16,
    attempt: u32,
    settlements: Vec<Settlement>,
}

/// A request with a delivery's handle.
#[derive(Clone, Copy, Debug)]
struct Settlement {
    request: RequestId,
    action: LeaseAction,
    /// `None` without a response.
    status: Option<LeaseStatus>,
}

/// Offsets that had not expired, and that a group's offset was seen to be beyond.
struct PassedOffsets {
    group: LeasingGroup,
    queue: TopicQueue,
    offsets: Range<u64>,
    read: RequestId,
}

#[derive(Default)]
pub struct LeaseHistory {
    receives: Vec<ReceiveHistory>,
    deliveries: Vec<Delivery>,
    /// The deliveries of each message, by group and position.
    by_message: BTreeMap<(LeasingGroup, Position), Vec<DeliveryId>>,
    /// The first confirmed request to limit each group's retries.
    retry_limits: BTreeMap<LeasingGroup, RequestId>,
    /// The messages that the moving group has pulled.
    pulled: BTreeSet<Position>,
    passed: Vec<PassedOffsets>,
    /// By group and offset.
    dead_letters: BTreeMap<(LeasingGroup, u64), Delivered>,
}

impl LeaseHistory {
    pub fn receive_sent(
        &mut self,
        group: LeasingGroup,
        request: RequestId,
        invisible: Duration,
        attempt_id: Option<u32>,
    ) -> ReceiveId {
        self.receives.push(ReceiveHistory { group, request, invisible, attempt_id, is_answered: false });
        ReceiveId(self.receives.len() - 1)
    }

    pub fn receive_answered(&mut self, receive: ReceiveId) {
        self.receives[receive.0].is_answered = true;
    }

    pub fn delivered(&mut self, receive: ReceiveId, leased: &LeasedMessage) -> DeliveryId {
        let id = DeliveryId(self.deliveries.len());
        let receive = self.receives[receive.0];
        let &LeasedMessage { message, queue_id, attempt, .. } = leased;
        self.by_message.entry((receive.group, message.position)).or_default().push(id);
        self.deliveries.push(Delivery { receive, message, queue_id, attempt, settlements: Vec::new() });
        id
    }

    pub fn settlement_sent(
        &mut self,
        delivery: DeliveryId,
        request: RequestId,
        action: LeaseAction,
    ) -> SettlementId {
        let settlements = &mut self.deliveries[delivery.0].settlements;
        settlements.push(Settlement { request, action, status: None });
        SettlementId(delivery, settlements.len() - 1)
    }

    pub fn settlement_answered(&mut self, SettlementId(delivery, place): SettlementId, status: LeaseStatus) {
        self.deliveries[delivery.0].settlements[place].status = Some(status);
    }

    pub fn retries_limited(&mut self, group: LeasingGroup, request: RequestId) {
        self.retry_limits.entry(group).or_insert(request);
    }

    pub fn pulled(&mut self, messages: &[Delivered]) {
        self.pulled.extend(messages.iter().map(|message| message.position));
    }

    /// `read` has told the group's offset, and a later request the start of the queue.
    pub fn offsets_passed(
        &mut self,
        group: LeasingGroup,
        queue: TopicQueue,
        offsets: Range<u64>,
        read: RequestId,
    ) {
        self.passed.push(PassedOffsets { group, queue, offsets, read });
    }

    pub fn dead_letters_read(&mut self, group: LeasingGroup, letters: Vec<Delivered>) {
        self.dead_letters.extend(letters.into_iter().map(|letter| ((group, letter.offset), letter)));
    }

    fn deliveries_of(&self, group: LeasingGroup, position: Position) -> impl Iterator<Item = &Delivery> {
        self.by_message.get(&(group, position)).into_iter().flatten().map(|id| &self.deliveries[id.0])
    }

    /// The group's dead letters with the body of this message. A twin's have that body too.
    fn dead_letters_like(
        &self,
        group: LeasingGroup,
        message: &Delivered,
    ) -> impl Iterator<Item = &Delivered> {
        let body = message.body;
        self.dead_letters
            .range((group, 0)..=(group, u64::MAX))
            .map(|(_, letter)| letter)
            .filter(move |letter| letter.body == body)
    }
}
