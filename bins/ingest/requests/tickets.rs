//! Cancelling and rescheduling.

use duemq_model::access::Perm;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, CancelVerdict, MessageSelector, POSITIONS_PER_REQUEST, When,
};
use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::lane::Lane;
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::recall::RecallHandle;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::{Position, Time, TopicId};
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::send::Send;
use super::timing::check_timer;
use crate::broker::Broker;
use crate::long_requests::write_json;
use crate::lookups::{Errand, Found, Label, Scope, Sought, Subject};
use crate::net::{Answer, Caller};

/// No record that closes or moves a ticket is longer.
pub(super) const RECORD_LEN: u64 = 72;
/// An export sends what is left of a delay, so the due time moves by as long as that send takes.
const EXPORT_SHIFT_MILLIS_MAX: u64 = 2000;

impl Found {
    pub(super) fn acted(&self) -> ActionResult {
        ActionResult {
            done: self.pending.len() as u64,
            already_cancelled: self.cancelled,
            too_late: self.released,
            pending: Vec::new(),
        }
    }

    /// The answer to a cancel that takes none of the pending messages. While any is left, it is never "cancelled".
    pub(super) fn verdict_on_closed(&self) -> CancelVerdict {
        let already_cancelled = if self.pending.is_empty() { self.cancelled } else { 0 };
        ActionResult { done: 0, already_cancelled, ..self.acted() }.verdict()
    }

    /// Takes what a request means that names a client's id and a due time. All sends of one message object
    /// have that id, so the time chooses among them. A lone send is meant whatever its time, as it can be rescheduled.
    pub(super) fn take_send(&mut self, is_due_then: impl Fn(&Parked) -> bool) -> Vec<Parked> {
        let is_alone = self.pending.len() as u64 + self.cancelled + self.released == 1;
        self.pending.extract_if(.., |parked| is_alone || is_due_then(parked)).collect()
    }
}

pub(super) fn not_cancelled(verdict: CancelVerdict, what: &str) -> Refusal {
    match verdict {
        CancelVerdict::TooLate => {
            Refusal::new(result::ILLEGAL_OPERATION, format!("too late: {what} has been released"))
        }
        _ => {
            Refusal::new(result::NOT_FOUND, format!("unknown: {what} was never delayed here, or has expired"))
        }
    }
}

impl Broker {
    pub(super) fn recall(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let illegal = |cause: String| Refusal::new(result::ILLEGAL_OPERATION, cause);
        let topic = self.known_topic(frame.text("topic")?)?;
        let handle = RecallHandle::decode(frame.text("recallHandle")?)
            .ok_or_else(|| illegal("that is not a recall handle".into()))?;
        if handle.topic != topic.name || handle.broker != self.identity.name {
            return Err(illegal(format!(
                "the handle is for the topic {:?} on the broker {:?}",
                handle.topic, handle.broker
            )));
        }
        let sought = match handle.position {
            Some(position) => Sought::Positions(vec![position]),
            None => self.sought_by_id(&handle.id),
        };
        self.look_up(caller, vec![Subject::Other(sought, Scope::Topic(topic.id))], Errand::Recall(handle));
        Ok(())
    }

    pub(super) fn act(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let ActionRequest { target, action } = frame.json_body()?;
        let (grant, needed) =
            (self.grant(caller), if matches!(action, Action::Find) { Perm::BOTH } else { Perm::PUB });
        let (subject, what) = match target {
            MessageSelector::Id(id) => {
                let sought = self.sought_by_id(&id);
                let scope = if matches!(sought, Sought::Name(_)) { Scope::Originals } else { Scope::Granted };
                (Subject::Other(sought, scope(grant, needed)), format!("the message {id:?}"))
            }
            MessageSelector::Key { topic, key } => {
                grant.topic(&topic, needed)?;
                self.known_topic(&topic)?;
                let what = format!("the key {key:?} of {topic}");
                (Subject::InTopic { topic, label: Label::Key(key) }, what)
            }
            MessageSelector::Positions(positions) => (
                Subject::Other(Sought::Positions(few(positions)?), Scope::Granted(grant, needed)),
                "listed messages".into(),
            ),
        };
        match action {
            Action::Find => {}
            Action::HandOver => self.grant(caller).every_topic()?,
            Action::Cancel => self.audit(caller, &format!("cancel {what}")),
            Action::Reschedule(when) => self.audit(caller, &format!("reschedule {what}: {when:?}")),
        }
        self.look_up(caller, vec![subject], Errand::Act(action));
        Ok(())
    }

    fn sought_by_id(&self, id: &str) -> Sought {
        match self.position_of(id) {
            Some(position) => Sought::Positions(vec![position]),
            None => Sought::Name(keys::of_id(self.ledger.log.store().secret, id)),
        }
    }

    pub fn run_errand(
        &mut self,
        caller: Caller,
        errand: Errand,
        mut subjects: Vec<Subject>,
        found: Result<Vec<Found>, Refusal>,
    ) {
        let (code, handled) = match errand {
            Errand::Send(frame, from) => {
                if let Err(refusal) =
                    found.and_then(|found| self.resume_send(caller, &Send::of(&frame, from)?, found))
                {
                    self.refuse_frame(caller, &frame, &refusal);
                }
                return;
            }
            Errand::Recall(handle) => (
                request::RECALL,
                found.and_then(|mut found| {
                    self.finish_recall(caller, handle, subjects.remove(0), found.remove(0))
                }),
            ),
            Errand::Act(action) => (
                request::ACT,
                found.and_then(|mut found| {
                    self.finish_act(caller, action, subjects.remove(0), found.remove(0))
                }),
            ),
        };
        if let Err(refusal) = handled {
            self.refuse(caller, code, &refusal);
        }
    }

    fn finish_recall(
        &mut self,
        caller: Caller,
        handle: RecallHandle,
        subject: Subject,
        mut found: Found,
    ) -> Handled {
        let due_difference = |parked: &Parked| parked.entry.time.millis().abs_diff(handle.due_millis);
        let doomed = match (handle.position, subject) {
            (None, _) => found.take_send(|parked| due_difference(parked) == 0),
            (Some(position), Subject::Other(Sought::Positions(_), scope))
                if !self.has_id(position, &handle.id) =>
            {
                // The message has expired, or the handle is older than an export or a restore.
                let by_id = Sought::Name(keys::of_id(self.ledger.log.store().secret, &handle.id));
                self.look_up(caller, vec![Subject::Other(by_id, scope)], Errand::Recall(handle));
                return Ok(());
            }
            (Some(_), Subject::Other(Sought::Positions(_), _)) => std::mem::take(&mut found.pending),
            (Some(_), _) => found
                .pending
                .extract_if(.., |parked| due_difference(parked) <= EXPORT_SHIFT_MILLIS_MAX)
                .collect(),
        };
        self.check_unclaimed(&doomed)?;
        self.cancel(&doomed, CloseReason::Cancelled);
        match if doomed.is_empty() { found.verdict_on_closed() } else { CancelVerdict::Done } {
            CancelVerdict::Done | CancelVerdict::AlreadyCancelled => {
                self.succeed(caller, &[("msgId", handle.id.as_str().into())], &[])
            }
            verdict => self.answer_not_cancelled(
                caller,
                &not_cancelled(verdict, &format!("the message {:?}", handle.id)),
            ),
        }
    }

    /// For a position that delivery has just read.
    fn has_id(&self, position: Position, id: &str) -> bool {
        match self.ledger.log.read(position).map(|stored| stored.record) {
            Some(Record::Message(message)) => {
                properties::get(message.properties, UNIQUE_KEY).is_none_or(|own| own == id)
            }
            _ => false,
        }
    }

    /// It is normal work, so it is logged only where no answer tells.
    pub(super) fn answer_not_cancelled(&mut self, caller: Caller, refusal: &Refusal) -> Handled {
        if !caller.wants_answer {
            self.complaints
                .warn("one-way cancels that failed", format_args!("a one-way cancel failed: {refusal}"));
        }
        let answer = Answer {
            code: refusal.code,
            remark: &refusal.cause,
            gate: self.ledger.await_commit(),
            ..Answer::default()
        };
        self.clients.answer(caller, answer, |_| {});
        Ok(())
    }

    fn finish_act(&mut self, caller: Caller, action: Action, subject: Subject, found: Found) -> Handled {
        if matches!(action, Action::Cancel | Action::Reschedule(_)) {
            self.check_unclaimed(&found.pending)?;
        }
        let shown = match (action, subject) {
            (Action::HandOver, _) => self.hand_over(&found.pending).map(|()| Vec::new())?,
            (Action::Find, _) => {
                self.list_found(caller, found);
                return Ok(());
            }
            (Action::Cancel, Subject::InTopic { topic, label: Label::Key(key) })
                if !found.pending.is_empty() =>
            {
                let topic = self.known_topic(&topic)?.id;
                self.clear(topic, &key, &found.pending, CloseReason::Cancelled);
                Vec::new()
            }
            (Action::Cancel, _) => {
                self.cancel(&found.pending, CloseReason::Cancelled);
                Vec::new()
            }
            (Action::Reschedule(when), _) => {
                self.reschedule(&found.pending, when)?.into_iter().take(1).collect()
            }
        };
        let pending = shown.iter().map(|parked| self.describe_ticket(parked)).collect();
        self.succeed_with_json(caller, &ActionResult { pending, ..found.acted() })
    }

    /// Answers with an `ActionResult`, which is written in steps because it can be megabytes long.
    fn list_found(&mut self, caller: Caller, found: Found) {
        let ActionResult { done, already_cancelled, too_late, .. } = found.acted();
        let opening = format!(
            r#"{{"done":{done},"already_cancelled":{already_cancelled},"too_late":{too_late},"pending":["#
        );
        let mut pending = found.pending.into_iter().filter(|parked| parked.ticket.lane != Lane::HALF);
        self.answer_with_list(caller, opening, "]}", move |broker, out| {
            write_json(out, &broker.describe_ticket(&pending.next()?));
            Some(())
        });
    }

    pub(super) fn cancel(&mut self, pending: &[Parked], reason: CloseReason) {
        self.ledger.make_room(pending.len() as u64 * RECORD_LEN);
        for parked in pending {
            self.ledger.append(&Record::Close { ticket: parked.ticket, time: self.clock.now(), reason });
        }
    }

    /// Cancels all that is pending under a key, and notes that the next search need go no further back.
    pub(super) fn clear(
        &mut self,
        topic: TopicId,
        key: &str,
        pending: &[Parked],
        reason: CloseReason,
    ) -> Position {
        self.ledger.make_room((pending.len() as u64 + 1) * RECORD_LEN);
        self.cancel(pending, reason);
        self.ledger
            .append(&Record::KeyCleared { key: keys::of_key(self.ledger.log.store().secret, topic, key) })
    }

    fn reschedule(&mut self, pending: &[Parked], when: When) -> Result<Vec<Parked>, Refusal> {
        if let Some(cause) = self.ledger.space.report().shortage.as_deref().filter(|_| !pending.is_empty()) {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        }
        if pending.iter().any(|parked| parked.ticket.lane == Lane::HALF) {
            return Err(Refusal::new(
                result::ILLEGAL_OPERATION,
                "a message has no due time until its transaction is committed",
            ));
        }
        let now = self.clock.now();
        let due = |parked: &Parked| {
            let due = match when {
                When::InMillis(millis) => now.plus_millis(millis),
                When::AtMillis(millis) => Time::from_millis(millis),
                When::ShiftMillis(millis) => parked.entry.time.plus_millis(millis),
            };
            check_timer("the new time", due, now, self.config.longest_timer)
        };
        let dues = pending.iter().map(due).collect::<Result<Vec<_>, _>>()?;
        self.ledger.make_room(pending.len() as u64 * RECORD_LEN);
        let move_one = |(parked, due): (&Parked, Time)| {
            let to = parked.moved(self.ledger.state().next_ticket(Lane::TIMER), due);
            self.ledger.append(&Record::Move { from: parked.ticket, to, time: now });
            to
        };
        Ok(pending.iter().zip(dues).map(move_one).collect())
    }
}

pub(super) fn few(positions: Vec<Position>) -> Result<Vec<Position>, Refusal> {
    match positions.len() {
        ..=POSITIONS_PER_REQUEST => Ok(positions),
        _ => Err(Refusal::new(
            result::ERROR,
            format!("a request names at most {POSITIONS_PER_REQUEST} positions"),
        )),
    }
}
