//! Sends that take pending messages away: cancel messages, RocketMQ's cancel markers and replacements.

use duemq_model::admin::CancelVerdict;
use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::properties::{self, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::CloseReason;
use duemq_model::units::{Position, Queue, Time};
use duemq_remoting::Refusal;
use duemq_remoting::codes::result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::send::Send;
use super::tickets::{RECORD_LEN, not_cancelled};
use super::timing::{Removal, Timing};
use crate::broker::Broker;
use crate::lookups::{Found, Label, Subject};
use crate::resends::Receipt;

/// RocketMQ matches a marker with a timer by the second in which both are due.
const MARKER_PRECISION_MILLIS: i64 = 1000;

impl<'a> Send<'a> {
    /// What the messages that it takes away are found by.
    fn label_to_remove(&self) -> Option<Label<&'a str>> {
        Some(match self.wishes.removal()? {
            Removal::CancelKey(key) | Removal::Replace(key) => Label::Key(key),
            Removal::CancelId(id) => {
                Label::Id(id.strip_prefix(self.topic).and_then(|rest| rest.strip_prefix('+')).unwrap_or(id))
            }
        })
    }

    /// Whether it only cancels, and is not stored itself.
    pub fn is_cancel(&self) -> bool {
        matches!(self.wishes.removal(), Some(Removal::CancelKey(_) | Removal::CancelId(_)))
    }
}

/// Each once, in the order of the messages that first name them.
fn labels_to_remove<'a>(messages: &[Send<'a>]) -> impl Iterator<Item = Label<&'a str>> {
    let mut seen = FxHashSet::default();
    messages.iter().filter_map(Send::label_to_remove).filter(move |label| seen.insert(*label))
}

/// What has to be looked up before these messages can be carried out.
pub(super) fn subjects_of(messages: &[Send]) -> Vec<Subject> {
    let in_topic =
        |label: Label<&str>| Subject::InTopic { topic: messages[0].topic.into(), label: label.owned() };
    labels_to_remove(messages).map(in_topic).collect()
}

/// What the removals in one send lead to. It follows that send's own messages as they are stored and cancelled.
#[derive(Default)]
pub(super) struct Targets<'a>(FxHashMap<Label<&'a str>, Found>);

impl<'a> Targets<'a> {
    /// `found` is in the order of `subjects_of`.
    pub fn new(messages: &[Send<'a>], found: Vec<Found>) -> Result<Targets<'a>, Refusal> {
        let targets = Targets(labels_to_remove(messages).zip(found).collect());
        if targets.pending().count() > limits::MESSAGES_PER_KEY {
            let limit = limits::MESSAGES_PER_KEY;
            let cause = format!(
                "nothing was changed: the batch cancels more than {limit} messages, which is the limit"
            );
            return Err(Refusal::new(result::OVER_LIMIT, cause));
        }
        Ok(targets)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Parked> {
        self.0.values().flat_map(|found| &found.pending)
    }

    /// The most that the records of the removals in a send of this many messages can take.
    pub fn record_bytes(&self, messages: usize) -> u64 {
        // Each message can be closed by a later one, and can clear a key.
        let records = if self.is_empty() { 0 } else { self.pending().count() + 2 * messages };
        records as u64 * RECORD_LEN
    }

    /// A later message of the same batch may cancel this one.
    pub fn note_parked(&mut self, message: &Send<'a>, parked: Parked) {
        let mut note = |label| {
            if let Some(found) = self.0.get_mut(&label).filter(|found| found.pending.last() != Some(&parked))
            {
                found.pending.push(parked);
            }
        };
        for (name, value) in properties::pairs(message.properties) {
            match name {
                UNIQUE_KEY => note(Label::Id(value)),
                KEYS | REPLACE_KEY => value.split(' ').for_each(|key| note(Label::Key(key))),
                _ => {}
            }
        }
    }
}

impl Broker {
    /// Carries out the removal that a message asks for. The refusal says why a cancel found nothing to cancel.
    pub(super) fn remove<'a>(
        &mut self,
        message: &Send<'a>,
        timing: Timing,
        targets: &mut Targets<'a>,
    ) -> Result<Receipt, Refusal> {
        let label = message.label_to_remove().expect("the message asks for a removal");
        let found = targets.0.entry(label).or_default();
        // An earlier message of the batch may have cancelled some under another label.
        let closed = found.pending.extract_if(.., |parked| !self.ledger.state().is_open(parked.ticket));
        found.cancelled += closed.count() as u64;
        let doomed = match (label, timing) {
            (Label::Id(_), Timing::At(due)) => {
                let second = |time: Time| time.millis().div_euclid(MARKER_PRECISION_MILLIS);
                found.take_send(|parked| second(parked.entry.time) == second(due))
            }
            _ => std::mem::take(&mut found.pending),
        };
        let verdict = if doomed.is_empty() { found.verdict_on_closed() } else { CancelVerdict::Done };
        found.cancelled += doomed.len() as u64;

        let topic = self.ledger.state().topics.named(message.topic).map(|topic| topic.id).unwrap_or_default();
        let position = match (label, verdict) {
            (Label::Key(key), _) if !message.is_cancel() => {
                self.clear(topic, key, &doomed, CloseReason::Replaced)
            }
            (Label::Key(key), CancelVerdict::Done) => self.clear(topic, key, &doomed, CloseReason::Cancelled),
            (Label::Id(_), CancelVerdict::Done) => {
                self.cancel(&doomed, CloseReason::Cancelled);
                doomed[0].entry.position
            }
            (_, CancelVerdict::AlreadyCancelled) => Position::default(),
            (label, verdict) => return Err(not_cancelled(verdict, &format!("{label} of {}", message.topic))),
        };
        if matches!(label, Label::Key(_)) {
            // What was released before a key was cleared does not make the next cancel too late.
            found.released = 0;
        }
        // Clients show the count as the queue offset.
        let queue = Queue { topic, id: message.queue.max(0) as u16 };
        Ok(Receipt { position, queue, offset: doomed.len() as u64, due: None })
    }
}
