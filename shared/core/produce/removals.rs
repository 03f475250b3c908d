//! Sends that take pending messages away: cancel messages, RocketMQ's cancel markers and replacements.

use duemq_model::admin::CancelVerdict;
use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::properties::{self, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::CloseReason;
use duemq_model::units::{Position, Time, TopicId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::message::IncomingMessage;
use super::options::{Removal, Timing};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::reply::Receipt;
use crate::schedule::{Label, SearchResult, Subject, export, tickets};

/// RocketMQ matches a marker with a timer by the second in which both are due.
const MARKER_PRECISION_MILLIS: i64 = 1000;

/// What the messages that a send takes away are found by.
fn label_to_remove<'a>(message: &IncomingMessage<'a>) -> Option<Label<&'a str>> {
    Some(match message.options.removal()? {
        Removal::CancelKey(key) | Removal::Replace(key) => Label::Key(key),
        Removal::CancelId(id) => {
            let without_topic =
                id.strip_prefix(message.request.topic).and_then(|rest| rest.strip_prefix('+'));
            Label::Id(without_topic.unwrap_or(id))
        }
    })
}

/// Each label once, in the order of the messages that first name them.
fn labels_to_remove<'a>(messages: &[IncomingMessage<'a>]) -> impl Iterator<Item = Label<&'a str>> {
    let mut seen = FxHashSet::default();
    messages.iter().filter_map(label_to_remove).filter(move |label| seen.insert(*label))
}

/// What has to be looked up before these messages can be carried out.
pub fn subjects_of(messages: &[IncomingMessage]) -> Vec<Subject> {
    let topic = messages[0].request.topic;
    labels_to_remove(messages)
        .map(|label| Subject::InTopic { topic: topic.into(), label: label.owned() })
        .collect()
}

/// What the removals in one send lead to.
/// It follows that send's own messages as they are stored and cancelled.
#[derive(Default)]
pub struct RemovalTargets<'a>(FxHashMap<Label<&'a str>, SearchResult>);

impl<'a> RemovalTargets<'a> {
    /// `found` is in the order of `subjects_of`.
    pub fn new(
        context: &Context,
        messages: &[IncomingMessage<'a>],
        found: Vec<SearchResult>,
    ) -> Result<RemovalTargets<'a>, Error> {
        if found.iter().map(|result| result.pending.len()).sum::<usize>() > limits::MESSAGES_PER_KEY {
            return Err(Limit::CancelsInBatch.into());
        }
        for result in &found {
            export::check_unclaimed(context.state(), &result.pending)?;
        }
        Ok(RemovalTargets(labels_to_remove(messages).zip(found).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a message of this send that has been parked, as a later message of the same batch may cancel it.
    pub fn note_parked(&mut self, message: &IncomingMessage<'a>, parked: Parked) {
        let mut note = |label| {
            if let Some(found) = self.0.get_mut(&label)
                && found.pending.last() != Some(&parked)
            {
                found.pending.push(parked);
            }
        };
        for (name, value) in properties::pairs(message.request.properties) {
            match name {
                UNIQUE_KEY => note(Label::Id(value)),
                KEYS | REPLACE_KEY => value.split(' ').for_each(|key| note(Label::Key(key))),
                _ => {}
            }
        }
    }

    /// What a label leads to now.
    /// An earlier message of the batch may have cancelled some of it under another label.
    fn current(&mut self, context: &Context, label: Label<&'a str>) -> &mut SearchResult {
        let found = self.0.entry(label).or_default();
        let closed = found.pending.extract_if(.., |parked| !context.state().is_open(parked.ticket));
        found.cancelled += closed.count() as u64;
        found
    }

    /// Closes all that is pending under a key, to make way for a replacement.
    pub fn replace(&mut self, context: &mut Context, topic: TopicId, key: &'a str) {
        let found = self.current(context, Label::Key(key));
        let replaced = std::mem::take(&mut found.pending);
        tickets::clear_key(context, topic, key, &replaced, CloseReason::Replaced);
        found.cancelled += replaced.len() as u64;
        // What was released before a key was cleared does not make the next cancel too late.
        found.released = 0;
    }

    /// Carries out a cancel. The error is the verdict on one that was too late or found nothing.
    pub fn cancel(
        &mut self,
        context: &mut Context,
        message: &IncomingMessage<'a>,
        timing: Timing,
    ) -> Result<Receipt, Error> {
        let label = label_to_remove(message).expect("the message is a cancel");
        let topic = message.request.topic;
        let found = self.current(context, label);
        let doomed = match (label, timing) {
            (Label::Id(_), Timing::At(due)) => {
                let second = |time: Time| time.millis().div_euclid(MARKER_PRECISION_MILLIS);
                found.take_send(|parked| second(parked.entry.time) == second(due))
            }
            _ => std::mem::take(&mut found.pending),
        };
        let position = match (doomed.first(), label) {
            (Some(first), Label::Key(key)) => {
                found.released = 0;
                tickets::clear_key(context, first.entry.queue.topic, key, &doomed, CloseReason::Cancelled)
            }
            (Some(first), Label::Id(_)) => {
                tickets::close_all(context, &doomed, CloseReason::Cancelled);
                first.entry.position
            }
            (None, _) => match found.verdict_on_closed() {
                CancelVerdict::AlreadyCancelled => Position::default(),
                verdict => return Err(tickets::not_cancelled(verdict, format!("{label} of {topic}"))),
            },
        };
        let count = doomed.len() as u64;
        found.cancelled += count;
        Ok(Receipt::Cancelled { position, queue_id: message.request.queue_id.max(0) as u16, count })
    }
}
