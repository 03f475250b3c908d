//! Sharing out what delivery has read among the receives of a line.
//!
//! The state may have changed since a read began, so each message is judged again here.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use duemq_model::deliverable::Deliverable;
use duemq_model::lease::{Grant, GrantedMessage, LeaseId, LeaseTime, OrderKey};
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::metrics::Counter;
use duemq_model::properties::{self, TAGS};
use duemq_model::units::{Position, Queue};

use super::lines::{LineId, Lines, Subscription, WaitingReceive, owner_of_retry_topic};
use super::reads::{LeaseRead, Picked, ReadKind};
use super::repeats::Repeats;
use super::retry_limits::{RetryLimit, RetryLimits};
use super::{clock, position};
use crate::context::Context;
use crate::metadata::group_configs;
use crate::reply::{GivenLease, Received, Reply};
use crate::session::Caller;
use crate::statistics::{self, Traffic};

/// With this many, offsets that a filter has left out are logged without waiting for a grant.
const MAX_UNLOGGED_SKIPS: u64 = 1024;
/// POP clients have the nonce in a signed field, in which numbers up to 999 have a meaning.
const NONCES: Range<u32> = 1000..1 << 31;

/// Fills one receive after the other, from any number of reads.
pub struct Handout<'a> {
    lines: &'a mut Lines,
    repeats: &'a mut Repeats,
    retry_limits: &'a RetryLimits,
    line: LineId,
    subscription: Rc<Subscription>,
    batch: Option<Batch>,
}

/// What one receive gets.
struct Batch {
    receive: WaitingReceive,
    id: LeaseId,
    deadline: LeaseTime,
    retry_limit: RetryLimit,
    max_retries: u32,
    given: Vec<(GivenLease, Position)>,
    /// The bytes of the bodies and the properties, which a response is limited by.
    bytes: usize,
    traffic: Traffic,
}

impl<'a> Handout<'a> {
    pub fn new(
        lines: &'a mut Lines,
        repeats: &'a mut Repeats,
        retry_limits: &'a RetryLimits,
        line: LineId,
    ) -> Self {
        let subscription = lines.line(line).subscription.clone();
        Handout { lines, repeats, retry_limits, line, subscription, batch: None }
    }

    pub fn take(&mut self, context: &mut Context, read: &LeaseRead, picked: &Picked) {
        match read.kind {
            ReadKind::New => self.take_new(context, read, picked),
            _ => self.take_ended(context, read.queue, picked),
        }
    }

    fn take_ended(&mut self, context: &mut Context, queue: Queue, picked: &Picked) {
        let now = clock::now(context);
        let mut grant = Grant::default();
        for (offset, message) in &picked.messages {
            let leases = context.state().leases.get(&self.subscription.group, queue);
            let ended = leases.and_then(|leases| leases.get(*offset)).filter(|lease| lease.deadline <= now);
            let Some(&lease) = ended.filter(|lease| !lease.on_expiry.is_final()) else { continue };
            let is_first = lease.attempt == 0;
            let attempt =
                if is_first { self.first_attempt(context, queue, message) } else { lease.next_attempt() };
            let granted = GrantedMessage { offset: *offset, attempt, key: lease.key, is_last_attempt: false };
            if !self.give(context, queue, &mut grant, granted, message) {
                break;
            }
            context.metrics.add(Counter::Redeliveries, (!is_first).into());
        }
        self.append(context, queue, &mut grant);
    }

    /// Takes the messages in order, as far as there are receives and room for leases.
    fn take_new(&mut self, context: &mut Context, read: &LeaseRead, picked: &Picked) {
        let subscription = self.subscription.clone();
        let queue = read.queue;
        let state = context.state();
        if state.next_to_lease(&subscription.group, queue) != Some(read.next)
            || subscription.awaits_unordered(state, queue)
        {
            return;
        }
        let mut room = state.leases.room(&subscription.group, queue);
        let mut keys_in_use = BTreeSet::new();
        let mut grant = Grant { passed: read.next..read.next, ..Grant::default() };
        let mut end = picked.next_offset;
        for (offset, message) in &picked.messages {
            let leases = context.state().leases.get(&subscription.group, queue);
            // Only damage leaves a lease among the new offsets.
            let is_leased = leases.is_some_and(|leases| leases.get(*offset).is_some());
            if is_leased || !has_wanted_tag(&subscription, queue, message) {
                continue;
            }
            let key = if subscription.is_ordered {
                OrderKey::of(message.message.properties)
            } else {
                OrderKey::UNORDERED
            };
            let is_key_leased = leases.is_some_and(|leases| leases.first_with(key).is_some());
            let must_wait = subscription.is_ordered && (!keys_in_use.insert(key) || is_key_leased);
            let attempt = if must_wait { 0 } else { self.first_attempt(context, queue, message) };
            let granted = GrantedMessage { offset: *offset, attempt, key, is_last_attempt: false };
            grant.passed.end = *offset;
            if room > 0 && must_wait {
                grant.messages.push(granted);
            } else if room == 0 || !self.give(context, queue, &mut grant, granted, message) {
                end = *offset;
                break;
            }
            room -= 1;
        }
        grant.passed.end = end;
        self.append(context, queue, &mut grant);
        self.keep_skipped(context, queue, grant.passed);
    }

    /// A retry from when the group pulled goes on counting.
    fn first_attempt(&self, context: &Context, queue: Queue, message: &Deliverable) -> u32 {
        let is_retry = owner_of_retry_topic(context.state(), queue.topic) == Some(&*self.subscription.group);
        if is_retry { message.message.reconsume_times.max(0).cast_unsigned() + 1 } else { 1 }
    }

    /// Adds a message to the first receive that has room for it. False if there is none.
    fn give(
        &mut self,
        context: &mut Context,
        queue: Queue,
        grant: &mut Grant,
        mut granted: GrantedMessage,
        message: &Deliverable,
    ) -> bool {
        let bytes = message.message.body.len() + message.message.properties.len();
        let is_full = |batch: &Batch| {
            batch.given.len() == batch.receive.max_messages || batch.bytes + bytes > limits::BYTES_PER_PULL
        };
        if self.batch.as_ref().is_some_and(is_full) {
            self.append(context, queue, grant);
            self.respond(context);
        }
        if self.batch.is_none() {
            self.batch = self.open_batch(context);
        }
        let Some(batch) = &mut self.batch else { return false };

        let GrantedMessage { offset, attempt, .. } = granted;
        granted.is_last_attempt = attempt > batch.max_retries;
        grant.messages.push(granted);
        let retries = (attempt - 1).max(message.message.reconsume_times.max(0).cast_unsigned());
        let age_millis = batch.id.given_millis.saturating_sub(message.message.born_millis);
        let shown_retries = batch.retry_limit.harmless_count(retries, age_millis);
        batch.given.push((GivenLease { queue, offset, attempt, shown_retries }, message.position));
        batch.bytes += bytes;
        batch.traffic += Traffic::of(message.message.size());
        true
    }

    fn open_batch(&mut self, context: &mut Context) -> Option<Batch> {
        let (first, _) = self.lines.ready_receives(context, self.line).next()?;
        let (_, receive) = self.lines.take(context, first)?;
        let group = &self.subscription.group;
        let retry_limit = match receive.has_own_retry_limit {
            true => self.retry_limits.of(receive.caller.session, group),
            false => RetryLimit::Absent,
        };
        let of_group = group_configs::find(context, group).unwrap_or_default().max_retries.max(0);
        Some(Batch {
            id: LeaseId {
                given_millis: clock::wall_time(context).millis(),
                nonce: context.random.u32(NONCES),
            },
            deadline: clock::keep_running(context) + receive.invisible,
            max_retries: retry_limit.chosen().unwrap_or(of_group.cast_unsigned()),
            retry_limit,
            receive,
            given: Vec::new(),
            bytes: 0,
            traffic: Traffic::default(),
        })
    }

    /// Logs a grant that has messages, and leaves in its place an empty one that goes on from there.
    fn append(&mut self, context: &mut Context, queue: Queue, grant: &mut Grant) {
        if grant.messages.is_empty() {
            return;
        }
        let next = Grant { passed: grant.passed.end..grant.passed.end, ..Grant::default() };
        let mut grant = std::mem::replace(grant, next);
        let mut holder = "";
        if let Some(batch) = &self.batch {
            grant.id = batch.id;
            grant.deadline = batch.deadline;
            holder = &batch.receive.holder;
        }
        position::append_grant(context, &self.subscription, queue, holder, grant);
    }

    /// A topic with many filtering groups would otherwise get a record for each group and each message.
    fn keep_skipped(&mut self, context: &mut Context, queue: Queue, skipped: Range<u64>) {
        let unlogged = &mut self.lines.line(self.line).skipped;
        unlogged.remove(&queue);
        if skipped.end - skipped.start >= MAX_UNLOGGED_SKIPS {
            position::append_skipped(context, &self.subscription, queue, skipped);
        } else if !skipped.is_empty() {
            unlogged.insert(queue, skipped);
        }
    }

    /// Responds to the receive that is being filled, if there is one.
    pub fn respond(&mut self, context: &mut Context) {
        let Some(Batch { receive, id, mut given, traffic, .. }) = self.batch.take() else { return };
        let meters = statistics::group_meters(context, self.subscription.topic, &self.subscription.group);
        context.statistics.count_read(context.monotonic, meters.as_ref(), traffic);
        given.sort_by_key(|(lease, _)| (lease.queue, lease.offset));
        let (leases, positions): (Vec<_>, Vec<_>) = given.into_iter().unzip();
        context.metrics.add(Counter::Leases, leases.len() as u64);
        if let Some(key) = receive.repeat_key {
            self.repeats.note_given(key, id, &leases);
        }
        let state = context.state();
        let group = &*self.subscription.group;
        let unseen = |same_queue: &[GivenLease]| {
            let queue = same_queue[0].queue;
            state.topics.span(queue).end.saturating_sub(state.next_to_lease(group, queue).unwrap_or_default())
        };
        let received = Received {
            group,
            id,
            invisible: receive.invisible,
            messages: context.messages(&positions),
            leases: &leases,
            backlog: leases.chunk_by(|one, other| one.queue == other.queue).map(unseen).sum(),
            secret: context.journal.secret(),
        };
        context.respond(receive.caller, Reply::Received(received));
    }
}

/// Tells a receive that no message has come.
pub fn respond_with_nothing(context: &Context, caller: Caller) {
    context.statistics.count_read(context.monotonic, None, Traffic::default());
    let received = Received {
        group: "",
        id: LeaseId { given_millis: clock::wall_time(context).millis(), nonce: 0 },
        invisible: Default::default(),
        messages: context.messages(&[]),
        leases: &[],
        backlog: 0,
        secret: context.journal.secret(),
    };
    context.respond(caller, Reply::Received(received));
}

/// Delivery compares only the hashes of tags, and not every client compares the tags again.
fn has_wanted_tag(subscription: &Subscription, queue: Queue, message: &Deliverable) -> bool {
    if !position::is_filtered(subscription, queue) || !matches!(subscription.filter, Filter::Tags(_)) {
        return true;
    }
    let tag = properties::get(message.message.properties, TAGS);
    properties::tags(&subscription.expression).any(|wanted| Some(wanted) == tag)
}
