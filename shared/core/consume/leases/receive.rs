//! Judging a request for messages, and putting it in its line.

use std::time::Duration;

use duemq_model::lease::{Extension, LeaseTime};
use duemq_model::limits;
use duemq_model::units::TopicId;

use super::lines::{Subscription, WaitingReceive};
use super::repeats::{EarlierReceive, Repeats};
use super::settle::Change;
use super::{Leases, handout, position, require_format};
use crate::command::{FilterLanguage, QueueName, Receive};
use crate::consume::{GroupRegistry, Relays, client_name, parse_filter, pulls};
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::metadata::{group_configs, topics};
use crate::session::Caller;

/// A receive that asks for a shorter wait gets up to this long for messages that are on their way.
const MAX_READ_WAIT: Duration = Duration::from_secs(1);

impl Leases {
    pub fn receive(
        &mut self,
        context: &mut Context,
        consumers: &GroupRegistry,
        relays: &mut Relays,
        caller: Caller,
        receive: &Receive,
    ) -> Handled {
        let request = &receive.request;
        if request.is_withdrawal {
            self.withdraw(context, caller, request.wait_id);
            return Ok(());
        }
        let invisible = Duration::from_millis(request.invisible_ms);
        if invisible.is_zero() || invisible > limits::MAX_LEASE {
            return Err(Limit::LeaseLength.into());
        }
        if request.max_messages == 0 {
            return Err(Error::NoMessagesAsked);
        }
        let subscription = subscribe(context, receive, false)?;
        let holder = match request.holder.as_str() {
            "" => client_name(context, consumers, &request.group, caller.session),
            holder => holder.into(),
        };
        if receive.has_own_retry_limit {
            self.retry_limits.ask(context, relays, caller.session, &request.group, &holder);
        }
        let attempt_id = request.attempt_id.as_deref().filter(|id| !id.is_empty());
        let repeat_key = attempt_id.map(|id| Repeats::key(&request.group, &request.topic, &holder, id));
        let waiting = WaitingReceive {
            caller,
            holder: holder[..holder.floor_char_boundary(limits::LEASE_HOLDER_NAME)].into(),
            max_messages: request.max_messages.min(limits::MESSAGES_PER_RECEIVE),
            invisible,
            has_own_retry_limit: receive.has_own_retry_limit,
            repeat_key,
            is_repeat: repeat_key.is_some_and(|key| self.undo_earlier(context, &request.group, key)),
            wait_id: request.wait_id,
            patient_until: context.monotonic + MAX_READ_WAIT,
        };
        let id = self.lines.add(context, subscription, waiting, context.monotonic + wait_of(receive))?;
        if let Some(key) = repeat_key {
            self.repeats.note_waiting(key, id);
        }
        Ok(())
    }

    /// Ends a wait, whose filter would otherwise go on passing over messages for the whole group.
    fn withdraw(&mut self, context: &mut Context, caller: Caller, wait_id: Option<u64>) {
        if let Some(id) = wait_id.and_then(|wait_id| self.lines.with_wait_id(caller.session, wait_id)) {
            self.end_wait(context, id);
        }
        handout::respond_with_nothing(context, caller);
    }

    /// Waits until a receive would find a message, and leases none.
    pub fn await_messages(&mut self, context: &mut Context, caller: Caller, receive: &Receive) -> Handled {
        let subscription = subscribe(context, receive, true)?;
        let waiting = WaitingReceive {
            caller,
            holder: String::new(),
            max_messages: 0,
            invisible: Duration::ZERO,
            has_own_retry_limit: false,
            repeat_key: None,
            is_repeat: false,
            wait_id: None,
            patient_until: context.monotonic + MAX_READ_WAIT,
        };
        self.lines.add(context, subscription, waiting, context.monotonic + wait_of(receive))?;
        Ok(())
    }

    pub fn count_receives(&self, group: &str, topic: TopicId) -> usize {
        self.lines.count_receives(group, topic)
    }

    /// Takes back what an earlier receive with the same attempt id has got or waits for.
    /// False if there was none.
    fn undo_earlier(&mut self, context: &mut Context, group: &str, key: u64) -> bool {
        match self.repeats.take(key) {
            Some(EarlierReceive::Waiting(id)) => self.end_wait(context, id),
            Some(EarlierReceive::Given(handles)) => {
                let change = Change::Extend { deadline: LeaseTime::PAST, extension: Extension::Uncounted };
                self.change(context, group, &handles, change);
            }
            None => return false,
        }
        true
    }
}

fn wait_of(receive: &Receive) -> Duration {
    Duration::from_millis(receive.request.wait_ms).min(limits::MAX_HOLD)
}

/// Checks what a receive wants, and has its group begin in the topic if it is new there.
fn subscribe(context: &mut Context, receive: &Receive, only_notifies: bool) -> Result<Subscription, Error> {
    let request = &receive.request;
    require_format(context)?;
    let (topic, queue_id) = find_queues(context, &request.topic, receive.queue_id)?;
    pulls::check_is_open(context, &request.group, &request.topic)?;
    if request.filter.len() > limits::SQL_FILTER {
        return Err(Limit::Filter.into());
    }
    let language = if request.is_sql { FilterLanguage::Sql } else { FilterLanguage::Tags };
    let filter = parse_filter(language, &request.filter)?;
    let config = group_configs::find_or_create(context, &request.group)?;
    let queues: Vec<_> = context.state().topics.queues(topic).collect();
    position::begin(context, &request.group, &queues, receive.starts_at_first)?;
    Ok(Subscription {
        group: request.group.as_str().into(),
        topic,
        queue_id,
        expression: request.filter.clone(),
        filter,
        is_ordered: request.is_ordered || config.is_ordered,
        skips_retry_topic: receive.skips_retry_topic,
        only_notifies,
    })
}

/// A topic, and one of its queues if the request names one.
pub(super) fn find_queues(
    context: &Context,
    topic: &str,
    queue_id: Option<i64>,
) -> Result<(TopicId, Option<u16>), Error> {
    let state = context.state();
    let queue = queue_id.map(|id| topics::find_queue(state, QueueName { topic, id })).transpose()?;
    Ok((topics::find(state, topic)?.id, queue.map(|queue| queue.id)))
}
