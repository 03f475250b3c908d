//! Who is in each group, and what they subscribe to. Heartbeats rebuild it after a restart.

mod twins;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::rc::Rc;
use std::time::{Duration, Instant};

use duemq_model::admin::SharedId;
use duemq_model::link::Filter;
use duemq_model::properties::{tag_hash, tags};
use duemq_model::{limits, sql};
use duemq_remoting::Refusal;
use duemq_remoting::bodies::{ConsumeSettings, ConsumerData, Subscription};
use duemq_remoting::codes::result;

pub use twins::Route;

use crate::net::ClientId;
use twins::Namesakes;

/// How long after a topic's creation a request for its route means that a consumer is looking for it.
const NEW_TOPIC: Duration = Duration::from_secs(10);
const SHARED_IDS_LISTED: usize = 8;
pub const SQL: &str = "SQL92";

pub fn parse_filter(language: Option<&str>, expression: &str) -> Result<Filter, Refusal> {
    match language.unwrap_or_default() {
        "" | "TAG" => {}
        SQL => {
            return sql::parse(expression).map(|_| Filter::Sql(expression.into())).map_err(|fault| {
                let code = if fault.is_over_limit { result::OVER_LIMIT } else { result::BAD_SUBSCRIPTION };
                Refusal::new(code, format!("bad SQL92 filter: {fault}"))
            });
        }
        other => {
            let cause = format!("{other:?} filters are not supported: filter by tag or with SQL92");
            return Err(Refusal::new(result::BAD_SUBSCRIPTION, cause));
        }
    }
    let mut hashes: Vec<_> = tags(expression).map(tag_hash).take(limits::TAGS_PER_FILTER + 1).collect();
    hashes.sort_unstable();
    match hashes.len() {
        0 => Ok(Filter::All),
        1..=limits::TAGS_PER_FILTER => Ok(Filter::Tags(hashes.into())),
        _ => Err(Refusal::new(
            result::OVER_LIMIT,
            format!("a filter has at most {} tags", limits::TAGS_PER_FILTER),
        )),
    }
}

pub struct Subscribed {
    pub filter: Result<Filter, Refusal>,
    pub expression: String,
    pub version: i64,
}

pub struct Member {
    pub client: ClientId,
    account: String,
    /// Only a consumer has one.
    pub route: Option<Route>,
    /// When its connection sent its first heartbeat for the group, and its last.
    joined: Instant,
    heard: Instant,
    pub language: String,
    pub version: i32,
    pub manner: ConsumeSettings,
    /// By topic.
    pub subscriptions: BTreeMap<String, Subscribed>,
}

impl Member {
    /// It has none of the subscriptions in `data` yet.
    pub fn new(client: ClientId, account: &str, language: &str, version: i32, data: &ConsumerData) -> Member {
        let now = Instant::now();
        Member {
            client,
            account: account.into(),
            route: None,
            joined: now,
            heard: now,
            language: language.into(),
            version,
            manner: data.manner(),
            subscriptions: BTreeMap::new(),
        }
    }

    pub fn subscribe(&mut self, subscription: &Subscription) {
        let expression = subscription.sub_string.clone().unwrap_or_default();
        let filter = parse_filter(subscription.expression_type.as_deref(), &expression);
        let subscribed = Subscribed { filter, expression, version: subscription.version() };
        self.subscriptions.insert(subscription.topic.clone(), subscribed);
    }

    /// About what it takes in memory.
    fn size(&self, group: &str, name: &str) -> usize {
        let subscriptions =
            self.subscriptions.iter().map(|(topic, wanted)| 256 + topic.len() + 4 * wanted.expression.len());
        1024 + group.len() + name.len() + subscriptions.sum::<usize>()
    }
}

/// A member's group, and the id that its client gave itself.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct MemberKey {
    group: Rc<str>,
    name: Rc<str>,
}

impl MemberKey {
    fn new(group: &str, name: &str) -> MemberKey {
        MemberKey { group: group.into(), name: name.into() }
    }
}

/// There is one for consumers and one for producers.
#[derive(Default)]
pub struct Groups {
    /// By group, then by the id that the client gave itself.
    members: BTreeMap<String, BTreeMap<String, Namesakes>>,
    /// These three have an entry for each connection of each member.
    by_connection: BTreeSet<(ClientId, MemberKey)>,
    by_name: BTreeSet<(Rc<str>, ClientId, Rc<str>)>,
    by_last_heartbeat: BTreeSet<(Instant, ClientId, MemberKey)>,
    /// The ids that several consumers are known to have.
    shared: BTreeSet<MemberKey>,
    /// By topic and group, how many members subscribe.
    subscribers: BTreeMap<(String, Rc<str>), usize>,
    /// With the connections that have asked for the topic's route since.
    new_topics: HashMap<String, (Instant, HashSet<ClientId>)>,
    bytes: usize,
}

impl Groups {
    /// Says whether the group has to rebalance.
    pub fn join(&mut self, group: &str, name: &str, member: Member) -> Result<bool, Refusal> {
        let old = self.namesakes(group, name).and_then(|namesakes| namesakes.on(member.client));
        let bytes = self.bytes + member.size(group, name) - old.map_or(0, |old| old.size(group, name));
        if bytes > limits::MEMBERSHIP_BYTES {
            return Err(Refusal::new(
                result::OVER_LIMIT,
                "the members of all groups and their subscriptions take 128 MiB, which is the limit",
            ));
        }
        let has_changed = !old.is_some_and(|old| old.subscriptions.keys().eq(member.subscriptions.keys()));
        let key = MemberKey::new(group, name);
        if has_changed {
            for topic in member.subscriptions.keys() {
                *self.subscribers.entry((topic.clone(), key.group.clone())).or_default() += 1;
            }
        }
        let client = member.client;
        let heard = member.heard;
        self.bytes += member.size(group, name);
        let members = self.members.entry(group.into()).or_default();
        let namesakes = members.entry(name.into()).or_insert_with(|| Namesakes::new(heard));
        if let Some(replaced) = namesakes.insert(member) {
            self.unindex(&key, &replaced);
            if has_changed {
                self.unsubscribe(&key, replaced);
            }
        }
        self.by_connection.insert((client, key.clone()));
        self.by_name.insert((key.name.clone(), client, key.group.clone()));
        self.by_last_heartbeat.insert((heard, client, key.clone()));
        self.review_sharing(key);
        Ok(has_changed)
    }

    /// For a client that unregisters on this connection. Its twins stay. Says whether it was a member.
    pub fn leave(&mut self, group: &str, name: &str, client: ClientId) -> bool {
        let own_route = self.namesakes(group, name).and_then(|namesakes| namesakes.on(client)?.route);
        let is_anothers = |member: &Member| {
            member.client != client
                && own_route.zip(member.route).is_some_and(|(own, other)| own.rivals(other))
        };
        self.remove(&MemberKey::new(group, name), |member| !is_anothers(member))
    }

    /// Removes some of an id's connections, and says whether there were any.
    fn remove(&mut self, key: &MemberKey, is_gone: impl Fn(&Member) -> bool) -> bool {
        let Some(members) = self.members.get_mut(&*key.group) else { return false };
        let Some(namesakes) = members.get_mut(&*key.name) else { return false };
        let removed = namesakes.remove(is_gone);
        if namesakes.is_empty() {
            members.remove(&*key.name);
        }
        if members.is_empty() {
            self.members.remove(&*key.group);
        }
        let has_removed = !removed.is_empty();
        for member in removed {
            self.unindex(key, &member);
            self.unsubscribe(key, member);
        }
        self.review_sharing(key.clone());
        has_removed
    }

    fn unindex(&mut self, key: &MemberKey, member: &Member) {
        self.bytes -= member.size(&key.group, &key.name);
        self.by_connection.remove(&(member.client, key.clone()));
        self.by_name.remove(&(key.name.clone(), member.client, key.group.clone()));
        self.by_last_heartbeat.remove(&(member.heard, member.client, key.clone()));
    }

    fn unsubscribe(&mut self, key: &MemberKey, member: Member) {
        for topic in member.subscriptions.into_keys() {
            if let Entry::Occupied(mut count) = self.subscribers.entry((topic, key.group.clone())) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }

    fn review_sharing(&mut self, key: MemberKey) {
        if self.shared_id(&key.group, &key.name).is_some() {
            self.shared.insert(key);
        } else {
            self.shared.remove(&key);
        }
    }

    /// Removes one of the members on this connection, if any is left, and returns its group.
    pub fn remove_one_on(&mut self, client: ClientId) -> Option<Rc<str>> {
        let first = self.by_connection.range((client, MemberKey::new("", ""))..).next();
        let (_, key) = first.filter(|(other, _)| *other == client)?.clone();
        self.remove(&key, |member| member.client == client);
        Some(key.group)
    }

    /// Removes the member that has been silent longest, if that is too long, and returns its group.
    pub fn remove_one_silent(&mut self, now: Instant) -> Option<Rc<str>> {
        let oldest = self.by_last_heartbeat.first();
        let (_, client, key) = oldest.filter(|(heard, ..)| now - *heard >= limits::CONNECTION_IDLE)?.clone();
        self.remove(&key, |member| member.client == client);
        Some(key.group)
    }

    pub fn expire_new_topics(&mut self, now: Instant) {
        self.new_topics.retain(|_, (created, _)| now - *created < NEW_TOPIC);
    }

    /// One for each client id.
    pub fn members(&self, group: &str) -> impl Iterator<Item = (&String, &Member)> + Clone + use<'_> {
        self.members.get(group).into_iter().flatten().map(|(name, namesakes)| (name, namesakes.latest()))
    }

    /// One for each connection that is in use. An id may have several.
    pub fn connections(&self, group: &str) -> impl Iterator<Item = &Member> + use<'_> {
        self.members.get(group).into_iter().flat_map(BTreeMap::values).flat_map(Namesakes::active)
    }

    /// One for each client, for a notice that none may get twice.
    pub fn consumers(&self, group: &str) -> impl Iterator<Item = &Member> + use<'_> {
        self.members
            .get(group)
            .into_iter()
            .flat_map(BTreeMap::values)
            .flat_map(Namesakes::one_for_each_client)
    }

    fn namesakes(&self, group: &str, name: &str) -> Option<&Namesakes> {
        self.members.get(group)?.get(name)
    }

    /// `None` unless several consumers of the group are known to have this id.
    pub fn shared_id(&self, group: &str, name: &str) -> Option<SharedId> {
        self.namesakes(group, name)?.shared_id(name)
    }

    /// The first few of the group's.
    pub fn shared_ids(&self, group: &str) -> Vec<SharedId> {
        let keys = self.shared.range(MemberKey::new(group, "")..).take_while(|key| *key.group == *group);
        keys.take(SHARED_IDS_LISTED).filter_map(|key| self.shared_id(group, &key.name)).collect()
    }

    /// In all groups.
    pub fn shared_id_count(&self) -> usize {
        self.shared.len()
    }

    /// The group's members on this connection. A stock client has one at most.
    pub fn on_connection<'a>(
        &'a self,
        group: &'a str,
        client: ClientId,
    ) -> impl Iterator<Item = (&'a String, &'a Member)> {
        let members = self.members.get(group);
        let keys = members.map(|_| self.by_connection.range((client, MemberKey::new(group, ""))..));
        keys.into_iter()
            .flatten()
            .take_while(move |(other, key)| *other == client && *key.group == *group)
            .filter_map(move |(_, key)| {
                let (name, namesakes) = members?.get_key_value(&*key.name)?;
                Some((name, namesakes.active().find(|member| member.client == client)?))
            })
    }

    /// In order, the groups with members from `first` on.
    pub fn names_from(&self, first: Bound<&str>) -> impl Iterator<Item = &String> {
        self.members.range::<str, _>((first, Bound::Unbounded)).map(|(name, _)| name)
    }

    /// The member on this connection, or else any.
    pub fn member<'a>(&'a self, group: &'a str, client: ClientId) -> Option<&'a Member> {
        let own = self.on_connection(group, client).next();
        own.map(|(_, member)| member).or_else(|| Some(self.members.get(group)?.last_key_value()?.1.latest()))
    }

    /// The connection and the group of the newest member with this id.
    fn newest_named(&self, name: &str) -> Option<(ClientId, &str)> {
        let last = self.by_name.range(..(name.into(), ClientId::MAX, "".into())).next_back();
        last.filter(|(other, ..)| **other == *name).map(|(_, client, group)| (*client, &**group))
    }

    pub fn account_of(&self, name: &str) -> Option<&str> {
        let (_, group) = self.newest_named(name)?;
        Some(&self.namesakes(group, name)?.latest().account)
    }

    pub fn connection_of(&self, name: &str) -> Option<ClientId> {
        self.newest_named(name).map(|(client, _)| client)
    }

    /// That of the member on this connection, or else the newest.
    fn subscription<'a>(&'a self, group: &'a str, topic: &str, client: ClientId) -> Option<&'a Subscribed> {
        let of_topic = |(_, member): (_, &'a Member)| member.subscriptions.get(topic);
        let version = |subscribed: &&Subscribed| subscribed.version;
        let own = self.on_connection(group, client).filter_map(of_topic).max_by_key(version);
        own.or_else(|| self.members(group).filter_map(of_topic).max_by_key(version))
    }

    /// Whether a heartbeat on this connection has said what it wants of the topic.
    pub fn has_subscription(&self, group: &str, topic: &str, client: ClientId) -> bool {
        self.on_connection(group, client).any(|(_, member)| member.subscriptions.contains_key(topic))
    }

    /// What the heartbeats say a pull on this connection is filtered by. `None` if they do not say.
    ///
    /// A pull that is newer than its heartbeat is left for the client to filter, which it cannot do for SQL92.
    pub fn filter(
        &self,
        group: &str,
        topic: &str,
        version: i64,
        client: ClientId,
    ) -> Option<Result<Filter, Refusal>> {
        let known = self.subscription(group, topic, client)?;
        Some(match &known.filter {
            Ok(Filter::Sql(_)) if version > known.version => Err(Refusal::new(
                result::OUTDATED_SUBSCRIPTION,
                "the subscription is newer than the last heartbeat",
            )),
            // The tags of other members say nothing of what this one wants.
            Ok(Filter::All | Filter::Tags(_)) if !self.has_subscription(group, topic, client) => return None,
            Ok(Filter::Tags(_)) if version > known.version => Ok(Filter::All),
            Ok(Filter::Tags(_)) => Ok(self.union_of_tags(group, topic).unwrap_or(Filter::All)),
            filter => filter.clone(),
        })
    }

    /// The tags that any member wants, so that one member's tags hide nothing from another.
    /// More than one filter may hold count as every tag. `None` if a member does not filter by tag.
    pub fn union_of_tags(&self, group: &str, topic: &str) -> Option<Filter> {
        let mut filters: Vec<_> = self
            .connections(group)
            .filter_map(|member| member.subscriptions.get(topic))
            .map(|subscribed| {
                subscribed.filter.as_ref().ok().filter(|filter| !matches!(filter, Filter::Sql(_)))
            })
            .collect::<Option<_>>()?;
        filters.dedup();
        if let [agreed] = filters[..] {
            return Some(agreed.clone());
        }
        let mut union = BTreeSet::new();
        for filter in filters {
            let Filter::Tags(hashes) = filter else { return Some(Filter::All) };
            union.extend(hashes.iter().copied());
            if union.len() > limits::TAGS_PER_FILTER {
                return Some(Filter::All);
            }
        }
        (!union.is_empty()).then(|| Filter::Tags(union.into_iter().collect()))
    }

    /// The groups in which a member subscribes to the topic.
    pub fn subscribers<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.subscribers.range((topic.to_string(), "".into())..).map(|(key, _)| key);
        from.take_while(move |(other, _)| other == topic).map(|(_, group)| &**group)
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
            sub_version: version.to_string(),
            ..Default::default()
        };
        let mut member = Member::new(version as ClientId, "anyone", "JAVA", 0, &ConsumerData::default());
        member.subscribe(&subscription);
        groups.join("g", name, member).unwrap();
    }

    #[test]
    fn members_that_move_leave_or_fall_silent_leave_nothing_behind() {
        let mut groups = Groups::default();
        subscribe(&mut groups, "moves", "*", 1);
        subscribe(&mut groups, "moves", "*", 2);
        subscribe(&mut groups, "leaves", "*", 3);
        subscribe(&mut groups, "silent", "*", 4);
        subscribe(&mut groups, "silent", "*", 4);
        assert_eq!(groups.connection_of("moves"), Some(2));
        assert_eq!(groups.remove_one_on(2).as_deref(), Some("g"));
        assert_eq!(groups.remove_one_on(1), None);
        assert!(groups.leave("g", "leaves", 3));
        assert_eq!(Vec::from_iter(groups.subscribers("t")), ["g"]);
        assert_eq!(groups.remove_one_silent(Instant::now()), None);
        assert!(groups.remove_one_silent(Instant::now() + limits::CONNECTION_IDLE).is_some());
        assert!(groups.members.is_empty() && groups.subscribers.is_empty() && groups.bytes == 0);
        assert!(
            groups.by_connection.is_empty()
                && groups.by_name.is_empty()
                && groups.by_last_heartbeat.is_empty()
        );
    }

    #[test]
    fn the_broker_filters_only_where_that_can_hide_nothing_from_the_consumer() {
        let filter = |groups: &Groups, version| groups.filter("g", "t", version, 5).map(Result::unwrap);
        let mut groups = Groups::default();
        assert_eq!(filter(&groups, 5), None);
        subscribe(&mut groups, "one", "paid || sent", 5);
        subscribe(&mut groups, "two", "sent||paid", 6);
        assert_eq!(filter(&groups, 5), parse_filter(None, "paid||sent").ok());
        assert_eq!(filter(&groups, 7), Some(Filter::All));
        subscribe(&mut groups, "three", "refunded", 7);
        assert_eq!(filter(&groups, 5), parse_filter(None, "paid||sent||refunded").ok());
        assert!(groups.filter("g", "t", 5, 99).is_none());
        subscribe(&mut groups, "four", "*", 8);
        assert_eq!(filter(&groups, 5), Some(Filter::All));
    }
}
