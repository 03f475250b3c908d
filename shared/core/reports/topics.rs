//! Reports on topics, and the rates of their traffic.

use std::collections::BTreeMap;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::state::TopicConfig;
use duemq_model::units::{Queue, Time};

use crate::command::{RateSubject, RateUnit};
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::metadata::{routes, topics};
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{QueueBounds, Reply};
use crate::session::Caller;
use crate::statistics::{Flow, Parking};

fn routed_topic(context: &Context, name: &str) -> Result<TopicConfig, Error> {
    routes::routed_topic(context, name).ok_or_else(|| Error::NoSuchTopic(name.into()))
}

pub fn read_config(context: &Context, caller: Caller, name: &str) -> Handled {
    context.succeed(caller, Reply::TopicConfig(&routed_topic(context, name)?))
}

/// A report on a topic's queues, which waits for the times of their newest messages.
pub struct TopicOffsetsQuery {
    topic: TopicConfig,
    indexes: Vec<IndexId>,
}

pub fn report_offsets(context: &mut Context, reads: &mut Reads, caller: Caller, name: &str) -> Handled {
    let state = context.state();
    let topic = routed_topic(context, name)?;
    let indexes: Vec<_> = match topics::lanes_shown_in(state, name) {
        Some(lanes) => (lanes.start.0..lanes.end.0).map(|lane| IndexId::Lane(Lane(lane))).collect(),
        // A topic that is only a route has the queues of that route, which are empty.
        None if state.topics.get(topic.id).is_none() => {
            (0..topic.queue_count()).map(|id| IndexId::Queue(Queue { topic: topic.id, id })).collect()
        }
        None => state.topics.queues(topic.id).map(IndexId::Queue).collect(),
    };
    let newest = |&index: &IndexId| Some((index, context.visible(index).next_back()?));
    let entries = indexes.iter().filter_map(newest).collect();
    reads.read_times(
        context,
        caller,
        entries,
        ReadPurpose::TopicOffsets(TopicOffsetsQuery { topic, indexes }),
    )
}

impl TopicOffsetsQuery {
    pub fn finish(&self, context: &Context, caller: Caller, times: Vec<(IndexId, Time)>) -> Handled {
        let times = BTreeMap::from_iter(times);
        let bounds = |index: &IndexId| QueueBounds {
            offsets: context.state().span(*index),
            last_time: times.get(index).copied(),
        };
        let reply = Reply::TopicOffsets {
            topic: &self.topic.name,
            queues: self.indexes.iter().map(bounds).collect(),
            per_second: flow_into(context, &self.topic.name)
                .map_or(0.0, |flow| context.statistics.per_second(context.monotonic, flow)),
        };
        context.succeed(caller, reply)
    }
}

/// A topic or a group that does not exist has had no traffic.
pub fn report_rates(context: &mut Context, caller: Caller, subject: RateSubject, unit: RateUnit) -> Handled {
    context.statistics.sample(context.monotonic);
    let id_of = |topic| Some(context.state().topics.named(topic)?.id);
    let flow = match subject {
        RateSubject::Stored => Some(Flow::Stored),
        RateSubject::Delivered => Some(Flow::Delivered),
        RateSubject::Entered { topic } => flow_into(context, topic),
        RateSubject::DeliveredTo { topic, group } => id_of(topic).map(|id| Flow::DeliveredTo(id, group)),
        RateSubject::SentBackBy { topic, group } => id_of(topic).map(|id| Flow::SentBackBy(id, group)),
    };
    let rates = flow.map(|flow| context.statistics.rates(context.monotonic, flow, unit));
    context.succeed(caller, Reply::Rates(rates.unwrap_or_default()))
}

/// What enters a topic, which may be one of those that show the lanes.
fn flow_into(context: &Context, topic: &str) -> Option<Flow<'static>> {
    match topics::lanes_shown_in(context.state(), topic) {
        Some(lanes) => Some(Flow::Parked(Parking::of(lanes.start))),
        None => Some(Flow::Entered(context.state().topics.named(topic)?.id)),
    }
}
