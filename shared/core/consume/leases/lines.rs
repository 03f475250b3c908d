//! The receives that wait for messages. Those that want the same stand in one line.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::RETRY_PREFIX;
use duemq_model::state::State;
use duemq_model::units::{Monotonic, Queue, TopicId};
use rustc_hash::FxHashMap;

use super::alarms::Alarms;
use crate::context::Context;
use crate::error::Limit;
use crate::session::{Caller, SessionId};

/// About what any waiting receive takes in memory, with a line of its own.
const BASE_BYTES: usize = 1024;

pub type LineId = u64;
pub type ReceiveId = u64;

/// What the receives of one line have in common.
#[derive(Debug, PartialEq, Eq)]
pub struct Subscription {
    pub group: Rc<str>,
    pub topic: TopicId,
    /// `None` for all of the topic's queues.
    pub queue_id: Option<u16>,
    pub expression: String,
    pub filter: Filter,
    pub is_ordered: bool,
    pub skips_retry_topic: bool,
    /// The line only waits to be told that there is something to lease.
    pub only_notifies: bool,
}

impl Subscription {
    /// The queues that serve it, with those of the group's retry topic last.
    pub fn queues(&self, state: &State) -> Vec<Queue> {
        let own =
            state.topics.queues(self.topic).filter(|queue| self.queue_id.is_none_or(|id| id == queue.id));
        let mut queues: Vec<_> = own.collect();
        if !self.skips_retry_topic
            && let Some(retries) = state.topics.named(&format!("{RETRY_PREFIX}{}", self.group))
            && retries.id != self.topic
        {
            queues.extend(state.topics.queues(retries.id));
        }
        queues
    }

    /// Leases from before the group was ordered may be of any message group, so new messages wait for them.
    pub fn awaits_unordered(&self, state: &State, queue: Queue) -> bool {
        self.is_ordered && state.leases.get(&self.group, queue).is_some_and(|leases| leases.has_unordered())
    }
}

pub struct WaitingReceive {
    pub caller: Caller,
    pub holder: String,
    pub max_messages: usize,
    pub invisible: Duration,
    pub has_own_retry_limit: bool,
    /// What `Repeats` knows the receive by, if it has an attempt id.
    pub repeat_key: Option<u64>,
    /// It repeats a receive whose response was lost, and so goes to the front of its line.
    pub is_repeat: bool,
    /// What its session calls it in a withdrawal.
    pub wait_id: Option<u64>,
    /// Until then, it waits beyond its own time for messages that are on their way.
    pub patient_until: Monotonic,
}

pub struct Line {
    pub subscription: Rc<Subscription>,
    /// Repeats first, and then in the order of asking.
    order: BTreeSet<(bool, ReceiveId)>,
    /// The reads that delivery has for this line, and how many messages they may bring.
    pub reads: usize,
    pub requested: usize,
    /// There are messages that cannot be read for the moment.
    pub is_held_up: bool,
    /// After a read has failed, no other is tried until then.
    pub rests_until: Monotonic,
    /// New offsets that the filter has left out. They are logged with the next grant, or when they are many.
    pub skipped: BTreeMap<Queue, Range<u64>>,
    is_woken: bool,
}

impl Line {
    pub fn receives(&self) -> impl Iterator<Item = ReceiveId> {
        self.order.iter().map(|&(_, id)| id)
    }

    pub fn is_unused(&self) -> bool {
        self.order.is_empty() && self.reads == 0
    }

    /// Whether a receive that waits a little longer may well get a message.
    pub fn is_busy(&self) -> bool {
        self.reads > 0 || self.is_woken || self.is_held_up
    }
}

#[derive(Default)]
pub struct Lines {
    lines: FxHashMap<LineId, Line>,
    by_group: BTreeMap<Rc<str>, BTreeSet<(TopicId, LineId)>>,
    by_topic: BTreeSet<(TopicId, LineId)>,
    /// The lines that have to be looked at. It may name some that have gone.
    woken: VecDeque<LineId>,
    pub alarms: Alarms<LineId>,

    receives: FxHashMap<ReceiveId, (LineId, WaitingReceive)>,
    by_session: BTreeSet<(SessionId, ReceiveId)>,
    by_wait_id: BTreeMap<(SessionId, u64), ReceiveId>,
    pub timeouts: Alarms<ReceiveId>,
    /// Lines and receives are numbered from this one count.
    last_id: u64,
}

impl Lines {
    pub fn get(&self, id: LineId) -> Option<&Line> {
        self.lines.get(&id)
    }

    /// For a line that is being served, or that has a read.
    pub fn line(&mut self, id: LineId) -> &mut Line {
        self.lines.get_mut(&id).expect("a line stays while it is in use")
    }

    pub fn receive(&self, id: ReceiveId) -> Option<(&Line, &WaitingReceive)> {
        let (line, receive) = self.receives.get(&id)?;
        Some((self.lines.get(line)?, receive))
    }

    /// The receives of a line whose clients can take a response, in their order.
    pub fn ready_receives<'a>(
        &'a self,
        context: &'a Context,
        id: LineId,
    ) -> impl Iterator<Item = (ReceiveId, &'a WaitingReceive)> {
        let receives = self.lines.get(&id).into_iter().flat_map(Line::receives);
        receives.map(|id| (id, &self.receives[&id].1)).filter(|(_, receive)| {
            context.is_connected(receive.caller.session) && !context.is_congested(receive.caller.session)
        })
    }

    pub fn first_of_session(&self, session: SessionId) -> Option<ReceiveId> {
        self.by_session.range((session, 0)..=(session, ReceiveId::MAX)).next().map(|&(_, id)| id)
    }

    pub fn with_wait_id(&self, session: SessionId, wait_id: u64) -> Option<ReceiveId> {
        self.by_wait_id.get(&(session, wait_id)).copied()
    }

    pub fn all_receives(&self) -> Vec<ReceiveId> {
        self.by_session.iter().map(|&(_, id)| id).collect()
    }

    pub fn count_receives(&self, group: &str, topic: TopicId) -> usize {
        self.of_group_in(group, topic).map(|id| self.lines[&id].order.len()).sum()
    }

    fn of_group_in(&self, group: &str, topic: TopicId) -> impl Iterator<Item = LineId> {
        self.by_group.get(group).into_iter().flat_map(move |lines| in_topic(lines, topic))
    }

    pub fn add(
        &mut self,
        context: &Context,
        subscription: Subscription,
        receive: WaitingReceive,
        timeout: Monotonic,
    ) -> Result<ReceiveId, Limit> {
        let siblings: Vec<_> = self.of_group_in(&subscription.group, subscription.topic).collect();
        let known = siblings.iter().copied().find(|id| *self.lines[id].subscription == subscription);
        if known.is_none() && siblings.len() >= limits::SUBSCRIPTIONS_PER_GROUP_AND_TOPIC {
            return Err(Limit::Subscriptions);
        }
        if self.receives.len() >= limits::WAITING_REQUESTS {
            return Err(Limit::PendingRequests);
        }
        let admitted = context.with_session(receive.caller.session, |session| {
            if session.load.pending_requests >= limits::WAITING_REQUESTS_PER_CONNECTION {
                return Err(Limit::PendingRequestsOfConnection);
            }
            session.load.pending_requests += 1;
            session.load.held_bytes += bytes_of(&subscription);
            Ok(())
        });
        admitted.transpose()?;

        let line = known.unwrap_or_else(|| self.open_line(subscription));
        self.last_id += 1;
        let id = self.last_id;
        self.line(line).order.insert((!receive.is_repeat, id));
        self.by_session.insert((receive.caller.session, id));
        if let Some(wait_id) = receive.wait_id {
            self.by_wait_id.insert((receive.caller.session, wait_id), id);
        }
        self.timeouts.set(id, Some(timeout));
        self.receives.insert(id, (line, receive));
        self.wake(line);
        Ok(id)
    }

    fn open_line(&mut self, subscription: Subscription) -> LineId {
        self.last_id += 1;
        let id = self.last_id;
        self.by_group.entry(subscription.group.clone()).or_default().insert((subscription.topic, id));
        self.by_topic.insert((subscription.topic, id));
        let line = Line {
            subscription: Rc::new(subscription),
            order: BTreeSet::new(),
            reads: 0,
            requested: 0,
            is_held_up: false,
            rests_until: Monotonic::default(),
            skipped: BTreeMap::new(),
            is_woken: false,
        };
        self.lines.insert(id, line);
        id
    }

    /// Takes a receive out of its line. A line that is left empty is woken, to be closed.
    pub fn take(&mut self, context: &Context, id: ReceiveId) -> Option<(LineId, WaitingReceive)> {
        let (line_id, receive) = self.receives.remove(&id)?;
        self.by_session.remove(&(receive.caller.session, id));
        if let Some(wait_id) = receive.wait_id {
            self.by_wait_id.remove(&(receive.caller.session, wait_id));
        }
        self.timeouts.set(id, None);
        let line = self.line(line_id);
        line.order.remove(&(!receive.is_repeat, id));
        context.with_session(receive.caller.session, |session| {
            session.load.pending_requests -= 1;
            session.load.held_bytes -= bytes_of(&line.subscription);
        });
        if line.order.is_empty() {
            self.wake(line_id);
        }
        Some((line_id, receive))
    }

    pub fn close(&mut self, id: LineId) {
        let Some(line) = self.lines.remove(&id) else { return };
        assert!(line.is_unused(), "a line is closed while it is in use");
        let Subscription { group, topic, .. } = &*line.subscription;
        self.by_topic.remove(&(*topic, id));
        self.alarms.set(id, None);
        let Some(of_group) = self.by_group.get_mut(group) else { return };
        of_group.remove(&(*topic, id));
        if of_group.is_empty() {
            self.by_group.remove(group);
        }
    }

    // What has a line looked at

    pub fn wake(&mut self, id: LineId) {
        if let Some(line) = self.lines.get_mut(&id).filter(|line| !line.is_woken) {
            line.is_woken = true;
            self.woken.push_back(id);
        }
    }

    fn wake_each(&mut self, ids: Vec<LineId>) {
        for id in ids {
            self.wake(id);
        }
    }

    pub fn wake_all(&mut self) {
        self.wake_each(self.by_topic.iter().map(|&(_, id)| id).collect());
    }

    /// Wakes the lines of every group that a topic serves.
    pub fn wake_topic(&mut self, state: &State, topic: TopicId) {
        if self.lines.is_empty() {
            return;
        }
        self.wake_each(in_topic(&self.by_topic, topic).collect());
        if let Some(group) = owner_of_retry_topic(state, topic) {
            self.wake_each(self.served_by(state, group, topic));
        }
    }

    /// Wakes those of one group. `last` has just had its turn, and comes after the others.
    pub fn wake_group(&mut self, state: &State, group: &str, topic: TopicId, last: Option<LineId>) {
        let mut ids = self.served_by(state, group, topic);
        ids.sort_by_key(|&id| Some(id) == last);
        self.wake_each(ids);
    }

    fn served_by(&self, state: &State, group: &str, topic: TopicId) -> Vec<LineId> {
        if owner_of_retry_topic(state, topic) == Some(group) {
            self.by_group.get(group).into_iter().flatten().map(|&(_, id)| id).collect()
        } else {
            self.of_group_in(group, topic).collect()
        }
    }

    /// The next line that is woken, or whose alarm has rung.
    pub fn next_woken(&mut self, now: Monotonic) -> Option<LineId> {
        if let Some(id) = self.alarms.pop_rung(now) {
            self.wake(id);
        }
        while let Some(id) = self.woken.pop_front() {
            if let Some(line) = self.lines.get_mut(&id) {
                line.is_woken = false;
                return Some(id);
            }
        }
        None
    }

    pub fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }
}

/// The group whose retries a topic holds.
pub fn owner_of_retry_topic(state: &State, topic: TopicId) -> Option<&str> {
    state.topics.get(topic)?.name.strip_prefix(RETRY_PREFIX)
}

fn in_topic(lines: &BTreeSet<(TopicId, LineId)>, topic: TopicId) -> impl Iterator<Item = LineId> {
    lines.range((topic, 0)..=(topic, LineId::MAX)).map(|&(_, id)| id)
}

/// The filter is kept as it was written and as delivery takes it.
fn bytes_of(subscription: &Subscription) -> usize {
    BASE_BYTES + 2 * subscription.expression.len()
}
