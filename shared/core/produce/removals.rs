//! Sends that take pending messages away from their due time: cancels, RocketMQ's cancel markers,
//! replacements and moves.

use duemq_model::admin::CancelVerdict;
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::properties::{self, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::CloseReason;
use duemq_model::state::Amount;
use duemq_model::units::{Position, Time, TopicId};
use rustc_hash::FxHashMap;

use super::message::{IncomingMessage, due_time};
use super::options::{Removal, SendOptions, Timing};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::reply::Receipt;
use crate::schedule::{Label, PendingRetries, SearchResult, Subject, export, tickets};

/// RocketMQ matches a marker with a timer by the second in which both are due.
const MARKER_PRECISION_MILLIS: i64 = 1000;

/// The removals that one send or one commit asks for.
pub struct RemovalRequests<'a> {
    topic: &'a str,
    /// Each label once, in the order in which they are first named.
    labels: Vec<RequestedLabel<'a>>,
}

struct RequestedLabel<'a> {
    label: Label<&'a str>,
    looks_for_retries: bool,
    moves: usize,
}

fn label_of<'a>(removal: Removal<'a>, topic: &str) -> Label<&'a str> {
    match removal {
        Removal::CancelKey(key) | Removal::Replace(key) | Removal::Move(key) => Label::Key(key),
        Removal::CancelId(id) => {
            let without_topic = id.strip_prefix(topic).and_then(|rest| rest.strip_prefix('+'));
            Label::Id(without_topic.unwrap_or(id))
        }
    }
}

impl<'a> RemovalRequests<'a> {
    pub fn new(topic: &'a str, requests: impl Iterator<Item = SendOptions<'a>>) -> RemovalRequests<'a> {
        let mut labels = Vec::new();
        let mut places = FxHashMap::default();
        for options in requests {
            let Some(removal) = options.removal() else { continue };
            let label = label_of(removal, topic);
            let place = *places.entry(label).or_insert(labels.len());
            if place == labels.len() {
                labels.push(RequestedLabel { label, looks_for_retries: false, moves: 0 });
            }
            labels[place].looks_for_retries |= options.cancels_retries();
            labels[place].moves += usize::from(matches!(removal, Removal::Move(_)));
        }
        RemovalRequests { topic, labels }
    }

    pub fn look_for_retries(&mut self) {
        for requested in &mut self.labels {
            requested.looks_for_retries = true;
        }
    }

    /// What has to be looked up before the removals can be carried out.
    pub fn subjects(&self) -> Vec<Subject> {
        let mut subjects = Vec::new();
        for &RequestedLabel { label, looks_for_retries, .. } in &self.labels {
            subjects.push(Subject::InTopic { topic: self.topic.into(), label: label.owned() });
            if let (Label::Key(key), true) = (label, looks_for_retries) {
                subjects.extend(PendingRetries::subjects(self.topic, key));
            }
        }
        subjects
    }

    /// Takes the results for `subjects` off `found`. `stored` messages of the same send may come under each label.
    pub fn into_targets(
        self,
        context: &Context,
        found: &mut impl Iterator<Item = SearchResult>,
        stored: usize,
    ) -> Result<RemovalTargets<'a>, Error> {
        let mut targets = RemovalTargets { topic: self.topic, ..RemovalTargets::default() };
        let mut max_records = 0;
        for RequestedLabel { label, looks_for_retries, moves } in self.labels {
            let result = found.next().expect("each subject has a result");
            export::check_unclaimed(context.state(), &result.pending)?;
            max_records += result.pending.len() * moves.max(1) + stored * moves;
            if moves > 0 {
                tickets::check_room_to_move(context, &result.pending)?;
            }
            targets.by_label.insert(label, result);
            if looks_for_retries {
                let retries = PendingRetries::take(found);
                max_records += retries.count(context.state()) as usize;
                targets.retries.insert(label, retries);
            }
        }
        if max_records > limits::MESSAGES_PER_KEY { Err(Limit::CancelsInBatch.into()) } else { Ok(targets) }
    }
}

/// What the removals in one send lead to.
/// It follows that send's own messages as they are stored, moved and cancelled.
#[derive(Default)]
pub struct RemovalTargets<'a> {
    topic: &'a str,
    by_label: FxHashMap<Label<&'a str>, SearchResult>,
    retries: FxHashMap<Label<&'a str>, PendingRetries>,
    /// The latest ticket of each message that this send has moved.
    moved: FxHashMap<Position, Parked>,
}

impl<'a> RemovalTargets<'a> {
    pub fn is_empty(&self) -> bool {
        self.by_label.is_empty()
    }

    /// Takes a message of this send that has been parked, as a later message of the same batch may cancel it.
    pub fn note_parked(&mut self, message: &IncomingMessage<'a>, parked: Parked) {
        let mut note = |label| {
            if let Some(found) = self.by_label.get_mut(&label)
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
    /// An earlier message of the batch may have moved or cancelled some of it under another label.
    fn current(&mut self, context: &Context, label: Label<&'a str>) -> &mut SearchResult {
        let found = self.by_label.entry(label).or_default();
        for parked in &mut found.pending {
            *parked = self.moved.get(&parked.entry.position).copied().unwrap_or(*parked);
        }
        let closed = found.pending.extract_if(.., |parked| !context.state().is_open(parked.ticket));
        found.cancelled += closed.count() as u64;
        found
    }

    /// What a replacement under this key would close.
    pub fn pending_under(&self, key: &'a str) -> Amount {
        let pending = self.by_label.get(&Label::Key(key)).map_or(&[][..], |found| &found.pending);
        Amount::new(pending.len() as u64, pending.iter().map(|parked| parked.entry.size.upper_bound()).sum())
    }

    /// Closes all that is pending under a key, to make way for a replacement.
    pub fn replace(&mut self, context: &mut Context, topic: TopicId, key: &'a str) {
        let found = self.current(context, Label::Key(key));
        tickets::clear_key(context, topic, key, found, CloseReason::Replaced);
    }

    /// Carries out a cancel or a move. The error is the verdict on one that was too late or found nothing.
    pub fn carry_out(
        &mut self,
        context: &mut Context,
        options: &SendOptions<'a>,
        timing: Timing,
        queue_id: u16,
    ) -> Result<Receipt, Error> {
        let removal = options.removal().expect("the message is a cancel or a move");
        let label = label_of(removal, self.topic);
        if let Removal::Move(_) = removal {
            let due = due_time(context, timing);
            let (position, count) = self.move_all(context, label, due)?;
            return Ok(Receipt::Moved { position, queue_id, count, due });
        }
        if let Some(position) = options.if_pending
            && self.current(context, label).pending.iter().all(|parked| parked.entry.position != position)
        {
            return Ok(Receipt::Cancelled { position: Position::default(), queue_id, count: 0 });
        }
        let retries = self.retries.get(&label).filter(|_| options.cancels_retries());
        let stopped = retries.map_or(0, |retries| retries.stop(context));
        let (position, count) = match self.cancel(context, label, timing) {
            Err(_) if stopped > 0 => (Position::default(), 0),
            cancelled => cancelled?,
        };
        Ok(Receipt::Cancelled { position, queue_id, count: count + stopped })
    }

    /// Gives the position of the first message, and their count.
    fn move_all(
        &mut self,
        context: &mut Context,
        label: Label<&'a str>,
        due: Time,
    ) -> Result<(Position, u64), Error> {
        let topic = self.topic;
        let found = self.current(context, label);
        // The delay of an open transaction starts only at its commit.
        let movable =
            Vec::from_iter(found.pending.iter().copied().filter(|parked| parked.ticket.lane != Lane::HALF));
        let Some(first) = movable.first() else {
            return Err(tickets::not_cancelled(found.verdict_on_closed(), format!("{label} of {topic}")));
        };
        for &parked in &movable {
            self.moved.insert(parked.entry.position, tickets::move_to_timers(context, parked, due));
        }
        Ok((first.entry.position, movable.len() as u64))
    }

    /// Gives the position for the receipt, and the count of messages that were cancelled.
    fn cancel(
        &mut self,
        context: &mut Context,
        label: Label<&'a str>,
        timing: Timing,
    ) -> Result<(Position, u64), Error> {
        let found = self.current(context, label);
        let doomed = match (label, timing, found.pending.first()) {
            (Label::Key(key), _, Some(first)) => {
                let topic = first.entry.queue.topic;
                let count = found.pending.len() as u64;
                return Ok((tickets::clear_key(context, topic, key, found, CloseReason::Cancelled), count));
            }
            (Label::Id(_), Timing::At(due), _) => {
                let second = |time: Time| time.millis().div_euclid(MARKER_PRECISION_MILLIS);
                found.take_send(|parked| second(parked.entry.time) == second(due))
            }
            _ => std::mem::take(&mut found.pending),
        };
        if let Some(first) = doomed.first() {
            tickets::close_all(context, &doomed, CloseReason::Cancelled);
            found.cancelled += doomed.len() as u64;
            return Ok((first.entry.position, doomed.len() as u64));
        }
        let verdict = found.verdict_on_closed();
        let what = format!("{label} of {}", self.topic);
        match (verdict, self.retries.get(&label).map_or(0, |retries| retries.count(context.state()))) {
            (CancelVerdict::AlreadyCancelled, _) => Ok((Position::default(), 0)),
            (CancelVerdict::TooLate, retries @ 1..) => Err(Error::TooLateWithRetries { what, retries }),
            _ => Err(tickets::not_cancelled(verdict, what)),
        }
    }
}
