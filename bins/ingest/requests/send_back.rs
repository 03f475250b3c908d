//! A message that a consumer failed and hands back for a retry.
//!
//! Some clients forget the message whatever becomes of this request. So it is carried out whenever
//! the broker can keep the message at all, and waits only briefly for another process.

use duemq_model::access::Perm;
use duemq_model::deliverable::Deliverable;
use duemq_model::deliverable::LogRead;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, check_name};
use duemq_model::record::Record;
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};
use duemq_store::log::Log;
use rustc_hash::FxHashSet;

use super::Handled;
use super::timing::Timing;
use crate::access::{Grant, is_denial};
use crate::broker::Broker;
use crate::net::Caller;

const FIRST_RETRY_LEVEL: i64 = 3;

struct SendBack {
    caller: Caller,
    grant: Grant,
    /// It would take a refusal for success.
    is_from_go: bool,
    group: String,
    position: Position,
    level: i64,
    max_retries: Option<i32>,
}

/// The send-backs that were carried out while a missing replica prevents commits, by group and position.
/// Their consumers time out, and hand the same message back again and again.
#[derive(Default)]
pub struct UncommittedSendBacks {
    done: FxHashSet<(String, Position)>,
    committed_at: Position,
}

/// Whether the client is better served by no answer to this request than by a refusal.
///
/// Go's client up to 2.1.2 takes any answer to a send-back for success, and keeps the message after none.
pub fn must_not_be_refused(frame: &Frame) -> bool {
    frame.code == request::SEND_BACK && frame.language == "GO"
}

/// Whether reading the message that was delivered from `position` needs no disk.
fn is_in_memory(log: &Log, position: Position) -> bool {
    let read = |position| Some(log.is_in_memory(position).then(|| log.read(position))??.record);
    match read(position) {
        Some(Record::Release(release)) => read(release.parked).is_some(),
        other => other.is_some(),
    }
}

impl Broker {
    pub(super) fn send_back(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let send_back = SendBack {
            caller,
            grant: self.grant(caller),
            is_from_go: must_not_be_refused(frame),
            group: frame.text("group")?.into(),
            position: Position(frame.number("offset")?),
            level: frame.number("delayLevel")?,
            max_retries: frame.optional_number("maxReconsumeTimes")?.filter(|&most| most >= 0),
        };
        check_name("group", &send_back.group, limits::GROUP_NAME)?;
        if is_in_memory(&self.ledger.log, send_back.position)
            || self.waiting.count() >= limits::WAITING_REQUESTS
        {
            self.finish_send_back(&send_back);
            return Ok(());
        }
        // Delivery brings it into memory. The wait is nobody's, so that it outlives the consumer's connection.
        let job = Job::Fetch(vec![send_back.position]);
        self.read(Caller::NOBODY, request::SEND_BACK, job, move |broker, _| {
            broker.finish_send_back(&send_back);
            Ok(())
        })
    }

    fn finish_send_back(&mut self, send_back: &SendBack) {
        let caller = send_back.caller;
        if let Err(refusal) = self.keep_for_retry(send_back).and_then(|()| self.succeed(caller, &[], &[])) {
            // After an error Java's client sends the message itself, which helps only if the broker lacks it.
            let is_silent =
                send_back.is_from_go || is_denial(&refusal) || refusal.code == result::UNAVAILABLE;
            self.refuse(if is_silent { caller.unanswered() } else { caller }, request::SEND_BACK, &refusal);
        }
    }

    fn keep_for_retry(&mut self, send_back: &SendBack) -> Handled {
        let &SendBack { ref group, position, level, .. } = send_back;
        // The copy goes where the group can read it.
        self.check_positions(&send_back.grant, &[position], Perm::SUB)?;
        let delivered = Deliverable::at(&self.ledger.log, position).filter(|found| found.place().is_some());
        let Some(delivered) = delivered.filter(Deliverable::is_intact) else {
            let cause =
                format!("no message was delivered from position {position}, or it has expired or is damaged");
            return Err(Refusal::new(result::ERROR, cause));
        };
        let retries = delivered.message.reconsume_times;
        // A group that was deleted under its consumers still gets its retries.
        let config = self.group(group).unwrap_or_default();
        let max_retries = send_back.max_retries.unwrap_or(config.max_retries);
        let (prefix, timing) = match level {
            _ if level < 0 || retries >= max_retries || config.retry_queues == 0 => {
                (DEAD_LETTER_PREFIX, Timing::Now)
            }
            0 => (RETRY_PREFIX, Timing::Level(FIRST_RETRY_LEVEL + i64::from(retries))),
            _ => (RETRY_PREFIX, Timing::Level(level)),
        };
        if self.ledger.committed() >= self.send_backs.committed_at {
            self.send_backs = UncommittedSendBacks::default();
        }
        let handed_back = (group.clone(), position);
        if !self.send_backs.done.contains(&handed_back) {
            self.copy(position, &format!("{prefix}{group}"), timing, retries.saturating_add(1))?;
            if self.refusal_for_replicas(request::SEND).is_some() {
                self.send_backs.done.insert(handed_back);
                self.send_backs.committed_at = self.ledger.await_commit();
            }
        }
        Ok(())
    }
}
