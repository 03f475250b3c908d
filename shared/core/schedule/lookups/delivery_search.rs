//! The search for where a key's messages are in the queues from which groups lease them.
//!
//! Those are the queues of the key's topic, and the groups' retry queues, which get replayed dead letters.

use std::collections::BTreeSet;

use duemq_model::deliverable::Deliverable;
use duemq_model::limits;
use duemq_model::link::{Job, Query, QueryScope};
use duemq_model::properties::{self, RETRY_TOPIC};
use duemq_model::state::State;
use duemq_model::units::{Position, Queue, Time, TopicId};

use super::subject::Scope;
use crate::context::Context;

pub struct DeliverySearch {
    topic: TopicId,
    topic_name: String,
    key: String,
    /// The topics with open leases that have yet to be searched, from the first on.
    topics_left: BTreeSet<TopicId>,
    places: Vec<(Queue, u64)>,
}

impl DeliverySearch {
    pub fn new(state: &State, topic: TopicId, topic_name: &str, key: &str) -> DeliverySearch {
        let leased = state.leases.iter().filter(|(_, _, leases)| leases.open_count() > 0);
        let topics_left = leased
            .map(|(_, queue, _)| queue.topic)
            .filter(|&other| other == topic || Scope::RetryTopics.includes(&state.topics, other))
            .collect();
        DeliverySearch {
            topic,
            topic_name: topic_name.into(),
            key: key.into(),
            topics_left,
            places: Vec::new(),
        }
    }

    pub fn job(&self) -> Option<Job> {
        Some(Job::Query(Query {
            key: self.key.as_str().into(),
            is_id: false,
            scope: QueryScope::Topic(*self.topics_left.first()?),
            times: Time(0)..Time(i64::MAX),
            max_messages: limits::LEASES_STOPPED_PER_KEY,
        }))
    }

    pub fn is_ready(&self) -> bool {
        self.topics_left.is_empty()
    }

    /// Takes what the job has found. A retry queue also has other topics' messages with the same key.
    pub fn take_positions(&mut self, positions: &[Position], context: &Context) {
        let is_own_topic = self.topics_left.pop_first() == Some(self.topic);
        for found in positions.iter().filter_map(|&position| Deliverable::at(context.log, position)) {
            let first_topic = properties::get(found.message.properties, RETRY_TOPIC);
            if is_own_topic || first_topic == Some(&self.topic_name) {
                self.places.extend(found.place());
            }
        }
    }

    /// Each is a queue and an offset.
    pub fn finish(self) -> Vec<(Queue, u64)> {
        self.places
    }
}
