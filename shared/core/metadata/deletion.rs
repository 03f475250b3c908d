//! Deleting a topic. That is one record, after which none of its messages can be released.
//!
//! Its tickets are then found and closed in the background, which is called draining it.

use duemq_model::admin::LaneRange;
use duemq_model::entry::Parked;
use duemq_model::names::check_topic_name;
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::{Amount, Holdings};
use duemq_model::units::{Monotonic, TopicId};

use crate::context::{Budget, Context, Event, Handled, JobState};
use crate::error::Error;
use crate::reads::{READ_TIMEOUT, ReadPurpose, Reads};
use crate::reply::Reply;
use crate::schedule::{listing, tickets};
use crate::session::Caller;

const TRANSACTIONS_PER_STEP: usize = 1024;

pub fn delete_topic(context: &mut Context, caller: Caller, name: &str) -> Handled {
    match context.state().topics.named(name).map(|topic| topic.id) {
        // Admin tools delete a group's topics without asking whether it has any.
        None => check_topic_name(name)?,
        Some(topic) => {
            log::warn!("the topic {name} is deleted, with its messages");
            let queues = context.state().topics.queues(topic).collect();
            context.journal.append_twice(&Record::DeleteTopic(topic));
            context.announce(Event::TopicDeleted { topic, queues });
        }
    }
    context.succeed(caller, Reply::Done)
}

pub fn delete_route(context: &Context, caller: Caller, name: &str) -> Handled {
    match context.state().topics.named(name) {
        Some(_) => Err(Error::RouteInUse),
        None => context.succeed(caller, Reply::Done),
    }
}

/// Drains the deleted topics, one at a time.
#[derive(Default)]
pub struct TopicDrain {
    current: Option<Draining>,
}

struct Draining {
    topic: TopicId,
    /// The first of the open transactions that are still to be searched.
    transactions_from: Option<u64>,
    /// The ranges of the other lanes that are still to be searched. The last comes first.
    ranges: Vec<LaneRange>,
    closed: u64,
    /// When delivery was given a job that it has not answered.
    asked: Option<Monotonic>,
}

impl TopicDrain {
    pub fn work(&mut self, context: &mut Context, reads: &mut Reads) -> JobState {
        let mut budget = Budget::default();
        loop {
            if self.current.is_none() {
                self.current = Draining::start(context);
            }
            let Some(draining) = &mut self.current else { return JobState::Idle };
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
            if let Some(from) = draining.transactions_from {
                draining.close_transactions(context, from);
                continue;
            }
            let Some(&range) = draining.ranges.last() else {
                let name = &context.state().deleted_topics[&draining.topic];
                log::warn!("cancelled {} pending messages of the deleted topic {name}", draining.closed);
                context.journal.append(&Record::TopicDrained(draining.topic));
                self.current = None;
                continue;
            };
            let awaits_delivery =
                draining.asked.is_some_and(|asked| context.monotonic - asked <= 2 * READ_TIMEOUT);
            if awaits_delivery
                || !listing::is_indexed(context, &range)
                || !context.journal.has_room_for_sends()
            {
                return JobState::Idle;
            }
            let Some(job) = listing::scan_job(context, &range, Some(draining.topic)) else {
                draining.ranges.pop();
                continue;
            };
            draining.asked = Some(context.monotonic);
            let purpose = ReadPurpose::DrainTopic { topic: draining.topic, range };
            let handled = reads.read(context, Caller::BROKER, job, purpose);
            context.conclude(Caller::BROKER, handled);
            return JobState::Idle;
        }
    }

    /// Closes the tickets on a page of `range`. `last` is the last ticket that delivery examined.
    pub fn take_page(
        &mut self,
        context: &mut Context,
        topic: TopicId,
        range: LaneRange,
        mut found: Vec<Parked>,
        last: Option<Parked>,
    ) {
        let Some(draining) = self.current.as_mut().filter(|draining| draining.topic == topic) else { return };
        found.retain(|parked| context.state().is_open(parked.ticket));
        draining.close(context, &found);
        draining.ranges.pop();
        draining.ranges.extend(range.after(last));
        draining.asked = None;
    }
}

impl Draining {
    /// `None` if no deleted topic is left.
    fn start(context: &Context) -> Option<Draining> {
        let state = context.state();
        let topic = *state.deleted_topics.keys().next()?;
        let holdings = state.exact_accounts().map(|accounts| accounts.holdings(topic));
        let may_have =
            |part: fn(Holdings) -> Amount| holdings.is_none_or(|holdings| part(holdings).messages() > 0);
        let transactions_from = may_have(|holdings| holdings.uncommitted).then_some(0);
        let ranges =
            if may_have(|holdings| holdings.pending) { listing::lane_ranges(state) } else { Vec::new() };
        Some(Draining { topic, transactions_from, ranges, closed: 0, asked: None })
    }

    fn close_transactions(&mut self, context: &mut Context, from: u64) {
        let mut open =
            context.state().open_transactions.range(from..).map(|(_, transaction)| transaction.parked);
        let stretch = open.by_ref().take(TRANSACTIONS_PER_STEP);
        let of_topic: Vec<_> = stretch.filter(|parked| parked.entry.queue.topic == self.topic).collect();
        self.transactions_from = open.next().map(|parked| parked.ticket.offset);
        self.close(context, &of_topic);
    }

    fn close(&mut self, context: &mut Context, pending: &[Parked]) {
        assert!(
            pending.iter().all(|parked| parked.entry.queue.topic == self.topic),
            "a deletion takes only its own"
        );
        tickets::close_all(context, pending, CloseReason::TopicDeleted);
        self.closed += pending.len() as u64;
    }
}
