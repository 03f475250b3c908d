//! Whether other duemq brokers may have a topic. A request about a key then needs them too.

use std::sync::Arc;

use crate::context::Context;
use crate::metadata::routes::ClusterView;

/// By default the broker is alone.
#[derive(Default)]
pub struct Neighbours {
    /// Stock name servers know of another duemq broker, or have yet to say. They forget the topics of a
    /// broker that is down, so such a broker counts for every topic.
    pub are_listed: bool,
    /// The groups in etcd, this broker's own among them.
    pub groups: Arc<ClusterView>,
}

impl Context<'_> {
    /// Every group that has a leader counts, as it may have gained the topic before etcd tells of that.
    pub fn may_share_topic(&self, topic: &str) -> bool {
        let own_name = &self.settings.identity.name;
        let mut others = self.neighbours.groups.iter().filter(|(name, _)| *name != own_name);
        self.neighbours.are_listed
            || others.any(|(_, group)| group.routes.contains_key(topic) || group.live_leader().is_some())
    }
}
