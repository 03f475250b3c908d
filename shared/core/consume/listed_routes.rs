//! What stock name servers list of the topics whose queues this broker is asked to assign.
//!
//! A consumer asks any one of a topic's brokers, and takes only the queues that it is told of.
//! So that broker has to know the queues of all the others.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::limits;
use duemq_model::replication::QueueData;
use duemq_model::units::Monotonic;

use crate::context::Context;
use crate::ports::Output;

/// A topic is looked up this often at most. Its first consumer waits no longer for the name servers.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(5);
/// Beyond this many topics, all are forgotten and looked up anew.
const MAX_TOPICS: usize = limits::TOPICS + limits::GROUPS;

#[derive(Default)]
pub struct ListedRoutes {
    by_topic: BTreeMap<String, ListedRoute>,
}

struct ListedRoute {
    asked: Monotonic,
    /// `None` while the first answer is awaited.
    queues: Option<Vec<QueueData>>,
}

impl ListedRoutes {
    /// The topic's queues on each broker as they were last listed, or `None` if they will be known shortly.
    pub fn get(&mut self, context: &mut Context, topic: &str) -> Option<&[QueueData]> {
        if !context.settings.has_name_servers {
            return Some(&[]);
        }
        let now = context.monotonic;
        match self.by_topic.get_mut(topic) {
            Some(route) if now - route.asked < LOOKUP_INTERVAL => {}
            Some(route) => {
                if route.queues.is_none() {
                    context.warn(
                        "assignments without the name servers",
                        format_args!(
                            "no name server has listed {topic}, so only this broker's queues are assigned"
                        ),
                    );
                }
                route.queues.get_or_insert_default();
                route.asked = now;
                context.emit(Output::LookUpRoute(topic.into()));
            }
            None => {
                if self.by_topic.len() == MAX_TOPICS {
                    self.by_topic.clear();
                }
                self.by_topic.insert(topic.into(), ListedRoute { asked: now, queues: None });
                context.emit(Output::LookUpRoute(topic.into()));
            }
        }
        self.by_topic[topic].queues.as_deref()
    }

    pub fn receive(&mut self, topic: &str, queues: Vec<QueueData>) {
        if let Some(route) = self.by_topic.get_mut(topic) {
            route.queues = Some(queues);
        }
    }
}
