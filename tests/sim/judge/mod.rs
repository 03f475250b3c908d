//! A plain model of the broker's promises.
//!
//! The judge sees what clients sent and what they were told or given, and never looks into a broker.
//! Of the faults it learns only what excuses something: see [`Timeline`] and [`LostRecords`].
//! A request without a response
//! may have taken effect or not, and the judge allows both. A broken promise is a panic.

mod accounts;
mod actions;
mod due_times;
mod holds;
mod leases;
mod losses;
mod lost_records;
mod offsets;
mod policies;
mod queues;
mod send_once;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use duemq_model::levels::LevelTable;
use duemq_model::settings::Flush;
use duemq_model::state::HoldCause;
use duemq_model::units::Position;

pub use actions::{ActionId, ActionKind, ActionOutcome, Selection};
pub use due_times::Pausable;
pub use leases::{DeliveryId, LeasingGroup, ReceiveId, SettlementId};
pub use lost_records::{LossKind, LostRecords};
pub use offsets::OffsetWriteId;
pub use queues::PullResult;
pub use timeline::{Disturbance, RequestId, Route, Timeline};

use crate::message::{Delivered, Key, MessageNumber, MessagePlan, Topic, TopicQueue};
use crate::time::SimTime;
use accounts::Statement;
use actions::{Listing, MessageAction};
use due_times::{LevelTableChange, Pause};
use leases::LeaseHistory;
use lost_records::Loss;
use offsets::OffsetWrite;
use policies::PolicyChange;
use queues::QueueContent;
use send_once::Repeat;

/// All that the clients know of one message.
pub struct MessageHistory {
    pub plan: MessagePlan,
    /// The requests that may have stored it, in the order sent. Those that were refused are not among them.
    attempts: Vec<RequestId>,
    /// Whether the broker stores it at most once however often it is asked, as with an import.
    is_idempotent: bool,
    pub acknowledgement: Option<Acknowledgement>,
    /// The requests that told the broker the producer's decision on a transaction.
    decisions: Vec<RequestId>,
    /// The one of those that the broker has confirmed.
    settled_by: Option<RequestId>,
    /// The topic and the key of the message that first had the body.
    origin: (Topic, Option<Key>),
    /// Each place in a queue at which the message was seen.
    arrivals: Vec<Arrival>,
    /// The first request to remove it from the dead letters, and the one that was confirmed.
    removal_sent: Option<RequestId>,
    removal_confirmed: Option<RequestId>,
    /// The first request to hand it over to another broker.
    hand_over_sent: Option<RequestId>,
}

/// The broker's word that it has a message.
#[derive(Clone, Copy, Debug)]
pub struct Acknowledgement {
    pub request: RequestId,
    /// Absent if the response does not tell, as for a retry.
    pub position: Option<Position>,
    /// Whether the response waits for the disk even under `ASYNC_FLUSH`.
    pub is_durable: bool,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    queue: TopicQueue,
    delivered: Delivered,
}

pub struct Judge {
    pub timeline: Timeline,
    pub leases: LeaseHistory,
    flush: Flush,
    /// That of the broker.
    retention: Duration,
    policies: Vec<PolicyChange>,
    statements: Vec<Statement>,
    messages: Vec<MessageHistory>,
    /// Retries and dead letters, by what a consumer sees of them: the topic, the body and the count of
    /// retries.
    copies: BTreeMap<(Topic, MessageNumber, i32), MessageNumber>,
    actions: Vec<MessageAction>,
    listings: Vec<Listing>,
    dedup_window: Duration,
    repeats: Vec<Repeat>,
    /// The requests to delete [`Topic::Scratch`], each with whether it was confirmed.
    deletions: Vec<(RequestId, bool)>,
    level_tables: Vec<LevelTableChange>,
    pauses: Vec<Pause>,
    /// When the operator first asked for the pause that has yet to be confirmed.
    pause_asked: Option<SimTime>,
    queues: BTreeMap<TopicQueue, QueueContent>,
    offset_writes: Vec<OffsetWrite>,
    /// Whether a jump of the clock has postponed anything.
    pub has_postponed: bool,
    pub has_disk_been_tight: bool,
    /// Whether any file may have been damaged, if only an index.
    pub has_met_damage: bool,
    /// The records that damage has hit, mended or not, and when.
    damaged: Vec<(Range<Position>, SimTime)>,
    losses: Vec<Loss>,
    /// How many losses the broker's metrics have counted.
    counted_damage: u64,
    allowed_holds: BTreeSet<HoldCause>,
    /// The operator's requests to end a hold for missing records.
    ends_of_holds: Vec<RequestId>,
}

impl Judge {
    pub fn new(flush: Flush, retention: Duration, dedup_window: Duration, levels: LevelTable) -> Judge {
        Judge {
            timeline: Timeline::default(),
            leases: LeaseHistory::default(),
            flush,
            retention,
            policies: Vec::new(),
            statements: Vec::new(),
            messages: Vec::new(),
            copies: BTreeMap::new(),
            actions: Vec::new(),
            listings: Vec::new(),
            dedup_window,
            repeats: Vec::new(),
            deletions: Vec::new(),
            level_tables: vec![LevelTableChange::initial(levels)],
            pauses: Vec::new(),
            pause_asked: None,
            queues: BTreeMap::new(),
            offset_writes: Vec::new(),
            has_postponed: false,
            has_disk_been_tight: false,
            has_met_damage: false,
            damaged: Vec::new(),
            losses: Vec::new(),
            counted_damage: 0,
            allowed_holds: BTreeSet::new(),
            ends_of_holds: Vec::new(),
        }
    }

    /// The number that the next message gets.
    pub fn next_number(&self) -> MessageNumber {
        MessageNumber(self.messages.len())
    }

    pub fn message(&self, number: MessageNumber) -> &MessageHistory {
        &self.messages[number.0]
    }

    /// Notes a message that a client is about to ask for.
    pub fn add_message(&mut self, plan: MessagePlan, is_idempotent: bool) -> MessageNumber {
        let number = self.next_number();
        if plan.body.number != number {
            self.copies.insert((plan.queue.topic, plan.body.number, plan.retries), number);
        }
        let first = self.messages.get(plan.body.number.0).map_or(plan, |first| first.plan);
        self.messages.push(MessageHistory {
            plan,
            attempts: Vec::new(),
            is_idempotent,
            acknowledgement: None,
            decisions: Vec::new(),
            settled_by: None,
            origin: (first.queue.topic, first.key),
            arrivals: Vec::new(),
            removal_sent: None,
            removal_confirmed: None,
            hand_over_sent: None,
        });
        number
    }

    pub fn send_attempted(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].attempts.push(request);
    }

    pub fn send_refused(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].attempts.retain(|&attempt| attempt != request);
    }

    pub fn send_acknowledged(&mut self, number: MessageNumber, acknowledgement: Acknowledgement) {
        self.messages[number.0].acknowledgement = Some(acknowledgement);
    }

    /// A producer commits or rolls back, as its plan says.
    pub fn decision_sent(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].decisions.push(request);
    }

    pub fn decision_confirmed(&mut self, number: MessageNumber, request: RequestId) {
        self.messages[number.0].settled_by = Some(request);
    }

    /// Checks the whole history, once the broker has nothing pending and every queue has been read to
    /// its end.
    pub fn conclude(&self) {
        self.check_queues();
        self.check_copies();
        self.check_due_times();
        self.check_order();
        self.check_actions();
        self.check_listings();
        self.check_send_once();
        self.check_losses();
        self.check_leases();
        self.check_accounts();
    }

    /// How many messages have been seen that waited for a delay.
    pub fn release_count(&self) -> usize {
        let arrivals = self.messages.iter().flat_map(|message| &message.arrivals);
        arrivals.filter(|arrival| arrival.delivered.release.is_some()).count()
    }

    fn numbered_messages(&self) -> impl Iterator<Item = (MessageNumber, &MessageHistory)> {
        (0..).map(MessageNumber).zip(&self.messages)
    }

    /// The message's acknowledgement, unless a power cut may have taken the message back.
    fn binding_acknowledgement(&self, message: &MessageHistory) -> Option<Acknowledgement> {
        message.acknowledgement.filter(|acknowledgement| {
            self.flush == Flush::Sync
                || acknowledgement.is_durable
                || !self.timeline.may_be_cut_off(acknowledgement.request)
        })
    }

    /// Ends the run for a broken promise, with all that is known of the message.
    fn condemn(&self, number: MessageNumber, cause: &str) -> ! {
        let message = self.message(number);
        let mut report = format!("{number} {cause}\n  {:?}", message.plan);
        for &attempt in &message.attempts {
            let _ = write!(report, "\n  sent {}", self.timeline.describe(attempt));
        }
        let _ = write!(report, "\n  {:?}", message.acknowledgement);
        for action in self.actions.iter().filter(|action| action.selects(number, message)) {
            let _ = write!(report, "\n  {}", action.describe(&self.timeline));
        }
        for Arrival { queue, delivered } in &message.arrivals {
            let entered = SimTime::of_wall(delivered.entered);
            let _ = write!(report, "\n  entered {queue:?} at {entered}: {delivered:?}");
        }
        for loss in &self.losses {
            let _ = write!(report, "\n  {loss:?}");
        }
        let Timeline { clock_error, clock_lag, .. } = self.timeline;
        panic!("{report}\n  the clock may be wrong by {clock_error:?}, and behind by {clock_lag:?} more");
    }
}

impl MessageHistory {
    /// How many copies the broker may have stored. Each send that got no response can leave a twin.
    fn max_copies(&self) -> usize {
        if self.is_idempotent { self.attempts.len().min(1) } else { self.attempts.len() }
    }

    /// Where the copy arrived that the acknowledgement was for, if that can be told.
    fn acknowledged_arrival(&self) -> Option<&Arrival> {
        let position = self.acknowledgement?.position;
        let is_that_copy =
            |arrival: &&Arrival| self.max_copies() == 1 || Some(arrival.delivered.origin) == position;
        self.arrivals.iter().find(is_that_copy)
    }
}
