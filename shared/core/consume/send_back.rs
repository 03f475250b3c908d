//! A message that a consumer has failed and sends back for a retry.
//!
//! Some clients forget the message whatever becomes of this request. So it is carried out whenever
//! the broker can keep the message at all, and waits only briefly for another process.

use std::collections::BTreeSet;

use duemq_model::access::Perm;
use duemq_model::deliverable::Deliverable;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX, check_name, group_of};
use duemq_model::properties::{self, RETRY_TOPIC};
use duemq_model::record::Message;
use duemq_model::state::State;
use duemq_model::units::{Position, TopicId};

use super::retries;
use crate::access::Principal;
use crate::command::SendBack;
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::metadata::group_configs;
use crate::produce::Timing;
use crate::reads::{ReadPurpose, Reads};
use crate::reply::Reply;
use crate::session::Caller;
use crate::statistics;

/// The level of a message's first retry. Each later retry takes the next.
const FIRST_RETRY_LEVEL: i64 = 3;

/// A send-back with all that it needs after its connection has closed.
pub struct PendingSendBack {
    caller: Caller,
    principal: Principal,
    group: String,
    position: Position,
    level: i64,
    max_retries: Option<i32>,
}

#[derive(Default)]
pub struct SendBacks {
    /// By group and position, those that were carried out while a missing replica prevents commits.
    /// Their consumers time out, and send the same message back again and again.
    uncommitted: BTreeSet<(String, Position)>,
    /// All of those are committed once the log is up to here.
    committed_at: Position,
}

impl SendBacks {
    pub fn send_back(
        &mut self,
        context: &mut Context,
        reads: &mut Reads,
        caller: Caller,
        request: SendBack,
    ) -> Handled {
        check_name("group", request.group, limits::GROUP_NAME)?;
        let send_back = PendingSendBack {
            caller,
            principal: context.principal(caller),
            group: request.group.into(),
            position: request.position,
            level: request.level,
            max_retries: request.max_retries.filter(|&max| max >= 0),
        };
        let is_whole =
            || Deliverable::at(context.log, send_back.position).is_some_and(|found| found.is_intact());
        if (context.log.is_in_memory(send_back.position) && is_whole()) || reads.is_full() {
            self.finish(context, &send_back);
            return Ok(());
        }
        // Delivery brings the message into memory, and has it mended if it is damaged.
        // The wait is the broker's, so that it outlives the consumer's connection.
        let job = Job::Fetch(vec![send_back.position]);
        reads.read(context, Caller::BROKER, job, ReadPurpose::SendBack(send_back))
    }

    /// Keeps the message and responds. It reads the message from the disk if it has to.
    pub fn finish(&mut self, context: &mut Context, send_back: &PendingSendBack) {
        match self.keep(context, send_back) {
            Ok(()) => context.respond(send_back.caller, Reply::Done),
            Err(error) => context.refuse(send_back.caller, &error),
        }
    }

    fn keep(&mut self, context: &mut Context, send_back: &PendingSendBack) -> Handled {
        let &PendingSendBack { ref group, position, level, .. } = send_back;
        // The copy goes where the group can read it.
        send_back.principal.require_messages(context, &[position], Perm::SUB)?;
        let delivered = Deliverable::at(context.log, position)
            .filter(|found| found.place().is_some() && found.is_intact())
            .ok_or(Error::NotDelivered(position))?;

        if context.journal.committed() >= self.committed_at {
            self.uncommitted.clear();
        }
        let key = (group.clone(), position);
        if self.uncommitted.contains(&key) {
            return Ok(());
        }

        // A group that was deleted under its consumers still gets its retries.
        let config = group_configs::find(context, group).unwrap_or_default();
        let retries = delivered.message.reconsume_times;
        let is_dead = level < 0
            || retries >= send_back.max_retries.unwrap_or(config.max_retries)
            || config.retry_queues == 0;
        let (prefix, timing) = match level {
            _ if is_dead => (DEAD_LETTER_PREFIX, Timing::Now),
            0 => (RETRY_PREFIX, Timing::Level(FIRST_RETRY_LEVEL + i64::from(retries))),
            _ => (RETRY_PREFIX, Timing::Level(level)),
        };
        let topic = format!("{prefix}{group}");
        retries::copy(context, delivered.message, position, &topic, timing, retries.saturating_add(1))?;
        statistics::count_send_back(context, first_topic(context.state(), &delivered.message), group);
        if context.journal.replica_stall().is_some() {
            self.uncommitted.insert(key);
            self.committed_at = context.journal.await_commit();
        }
        Ok(())
    }
}

/// The topic in which the group first got a message, which may be a retry by now.
fn first_topic(state: &State, message: &Message) -> TopicId {
    let own = message.queue.topic;
    let is_retry = state.topics.get(own).is_some_and(|topic| group_of(&topic.name).is_some());
    let origin = properties::get(message.properties, RETRY_TOPIC).filter(|_| is_retry);
    origin.and_then(|name| state.topics.named(name)).map_or(own, |topic| topic.id)
}
