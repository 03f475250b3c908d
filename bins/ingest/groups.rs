//! Who is in each consumer group, and what they subscribe to. Heartbeats rebuild it after a restart.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use duemq::limits;
use duemq::wire::Refusal;
use duemq::wire::bodies::Subscription;
use duemq::wire::codes::result;
use duemq::wire::properties::tag_hash;

use crate::net::ClientId;

/// How long after a topic's creation a request for its route means that a consumer is looking for it.
const NEW_TOPIC: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    All,
    /// Sorted hashes. Clients compare the tags themselves again.
    Tags(Arc<[i32]>),
    Unsupported(String),
}

impl Filter {
    pub fn new(language: Option<&str>, expression: &str) -> Filter {
        if let Some(language) = language.filter(|language| !matches!(*language, "" | "TAG")) {
            return Filter::Unsupported(format!("{language:?} filters are not supported: filter by tag"));
        }
        let tags = expression.split("||").map(str::trim).filter(|tag| !tag.is_empty());
        let mut hashes: Vec<_> = tags.map(tag_hash).take(limits::TAGS_PER_FILTER + 1).collect();
        hashes.sort_unstable();
        match hashes.len() {
            count if count == 0 || expression.trim() == "*" => Filter::All,
            ..=limits::TAGS_PER_FILTER => Filter::Tags(hashes.into()),
            _ => Filter::Unsupported(format!("a filter has at most {} tags", limits::TAGS_PER_FILTER)),
        }
    }

    pub fn tags(self) -> Result<Option<Arc<[i32]>>, Refusal> {
        match self {
            Filter::All => Ok(None),
            Filter::Tags(tags) => Ok(Some(tags)),
            Filter::Unsupported(cause) => Err(Refusal::new(result::BAD_SUBSCRIPTION, cause)),
        }
    }
}

struct Member {
    client: ClientId,
    heard: Instant,
    /// By topic, with the subscription's version.
    subscriptions: BTreeMap<String, (Filter, i64)>,
}

#[derive(Default)]
pub struct Groups {
    /// By group, then by the id that the client gave itself.
    members: HashMap<String, BTreeMap<String, Member>>,
    /// With the connections that have asked for the topic's route since.
    new_topics: HashMap<String, (Instant, HashSet<ClientId>)>,
}

impl Groups {
    /// Says whether the group has to rebalance.
    pub fn join(
        &mut self,
        group: &str,
        name: &str,
        client: ClientId,
        subscriptions: &[Subscription],
    ) -> bool {
        let subscribe = |subscription: &Subscription| {
            let expression = subscription.sub_string.as_deref().unwrap_or_default();
            let filter = Filter::new(subscription.expression_type.as_deref(), expression);
            (subscription.topic.clone(), (filter, subscription.version()))
        };
        let subscriptions: BTreeMap<_, _> = subscriptions.iter().map(subscribe).collect();
        let members = self.members.entry(group.into()).or_default();
        let unchanged =
            |old: &Member| old.client == client && old.subscriptions.keys().eq(subscriptions.keys());
        let changed = !members.get(name).is_some_and(unchanged);
        members.insert(name.into(), Member { client, heard: Instant::now(), subscriptions });
        changed
    }

    /// Says whether it was a member.
    pub fn leave(&mut self, group: &str, name: &str) -> bool {
        !self.remove(|member_group, member_name, _| member_group == group && member_name == name).is_empty()
    }

    /// Returns the groups that lost a member.
    pub fn disconnect(&mut self, client: ClientId) -> Vec<String> {
        self.remove(|_, _, member| member.client == client)
    }

    /// Returns the groups that lost a member.
    pub fn expire(&mut self, now: Instant) -> Vec<String> {
        self.new_topics.retain(|_, (created, _)| now - *created < NEW_TOPIC);
        self.remove(|_, _, member| now - member.heard >= limits::CONNECTION_IDLE)
    }

    fn remove(&mut self, is_gone: impl Fn(&str, &str, &Member) -> bool) -> Vec<String> {
        let mut changed = Vec::new();
        self.members.retain(|group, members| {
            if members.extract_if(.., |name, member| is_gone(group, name, member)).count() > 0 {
                changed.push(group.clone());
            }
            !members.is_empty()
        });
        changed
    }

    pub fn members(&self, group: &str) -> impl Iterator<Item = (&String, ClientId)> {
        self.members.get(group).into_iter().flatten().map(|(name, member)| (name, member.client))
    }

    /// A message that one member's filter hid from another would be lost to the group. So unless all
    /// members agree, and the pull is no newer than their heartbeats, the client does the filtering.
    pub fn filter(&self, group: &str, topic: &str, version: i64) -> Filter {
        let members = self.members.get(group).into_iter().flat_map(BTreeMap::values);
        let subscriptions = members.filter_map(|member| member.subscriptions.get(topic));
        if let Some((unsupported, _)) =
            subscriptions.clone().find(|(filter, _)| matches!(filter, Filter::Unsupported(_)))
        {
            return unsupported.clone();
        }
        let is_current = |(_, known): &&(Filter, i64)| version == 0 || *known == version;
        let agreed = |(filter, _): &&(Filter, i64)| subscriptions.clone().all(|(other, _)| other == filter);
        subscriptions
            .clone()
            .find(is_current)
            .filter(agreed)
            .map_or(Filter::All, |(filter, _)| filter.clone())
    }

    pub fn subscribers(&self, topic: &str) -> Vec<String> {
        let subscribes = |members: &BTreeMap<String, Member>| {
            members.values().any(|m| m.subscriptions.contains_key(topic))
        };
        self.members
            .iter()
            .filter(|(_, members)| subscribes(members))
            .map(|(group, _)| group.clone())
            .collect()
    }

    pub fn note_new_topic(&mut self, topic: &str) {
        self.new_topics.insert(topic.into(), (Instant::now(), HashSet::new()));
    }

    /// Whether the topic is new, and this is the connection's first request for its route since.
    pub fn discovers(&mut self, client: ClientId, topic: &str) -> bool {
        self.new_topics.get_mut(topic).is_some_and(|(_, informed)| informed.insert(client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subscribe(groups: &mut Groups, name: &str, tags: &str, version: i64) {
        let subscription = Subscription {
            topic: "t".into(),
            sub_string: Some(tags.into()),
            sub_version: version.into(),
            ..Default::default()
        };
        groups.join("g", name, 1, &[subscription]);
    }

    #[test]
    fn the_broker_filters_only_where_that_can_hide_nothing_from_the_consumer() {
        let mut groups = Groups::default();
        assert_eq!(groups.filter("g", "t", 5), Filter::All);
        subscribe(&mut groups, "one", "paid || sent", 5);
        subscribe(&mut groups, "two", "sent||paid", 6);
        assert_eq!(groups.filter("g", "t", 5), Filter::new(None, "paid||sent"));
        assert_eq!(groups.filter("g", "t", 7), Filter::All);
        subscribe(&mut groups, "three", "refunded", 7);
        assert_eq!(groups.filter("g", "t", 5), Filter::All);
    }
}
