//! Who is in each group, and what they subscribe to. Heartbeats rebuild it after a restart.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::rc::Rc;

use duemq_model::admin::SharedId;
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::units::Monotonic;

use super::member::{Member, ParsedSubscription};
use super::namesakes::Namesakes;
use crate::error::{FilterError, Limit};
use crate::session::SessionId;

const SHARED_IDS_LISTED: usize = 8;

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

/// The members of groups. There is one registry for consumers and one for producers.
#[derive(Default)]
pub struct GroupRegistry {
    /// By group, then by the id that the client gave itself.
    members: BTreeMap<String, BTreeMap<String, Namesakes>>,
    /// These three have an entry for each connection of each member.
    by_connection: BTreeSet<(SessionId, MemberKey)>,
    by_name: BTreeSet<(Rc<str>, SessionId, Rc<str>)>,
    by_last_heartbeat: BTreeSet<(Monotonic, SessionId, MemberKey)>,
    /// The ids that several consumers are known to have.
    shared: BTreeSet<MemberKey>,
    /// By topic and group, how many members subscribe.
    subscribers: BTreeMap<(String, Rc<str>), usize>,
    /// About what all members take in memory.
    bytes: usize,
}

impl GroupRegistry {
    /// Adds or renews a member, and says whether the group has to rebalance.
    pub fn join(&mut self, group: &str, name: &str, member: Member) -> Result<bool, Limit> {
        let old = self.namesakes(group, name).and_then(|namesakes| namesakes.on(member.session));
        let bytes = self.bytes + member.bytes(group, name) - old.map_or(0, |old| old.bytes(group, name));
        if bytes > limits::MEMBERSHIP_BYTES {
            return Err(Limit::Membership);
        }
        let has_changed = !old.is_some_and(|old| old.subscriptions.keys().eq(member.subscriptions.keys()));
        let key = MemberKey::new(group, name);
        if has_changed {
            for topic in member.subscriptions.keys() {
                *self.subscribers.entry((topic.clone(), key.group.clone())).or_default() += 1;
            }
        }
        let session = member.session;
        let heard = member.heard;
        self.bytes += member.bytes(group, name);
        let members = self.members.entry(group.into()).or_default();
        let namesakes = members.entry(name.into()).or_insert_with(|| Namesakes::new(heard));
        if let Some(replaced) = namesakes.insert(member) {
            self.unindex(&key, &replaced);
            if has_changed {
                self.unsubscribe(&key, replaced);
            }
        }
        self.by_connection.insert((session, key.clone()));
        self.by_name.insert((key.name.clone(), session, key.group.clone()));
        self.by_last_heartbeat.insert((heard, session, key.clone()));
        self.review_sharing(key);
        Ok(has_changed)
    }

    /// For a client that unregisters on this connection. Its twins stay. Says whether it was a member.
    pub fn leave(&mut self, group: &str, name: &str, session: SessionId) -> bool {
        let own_path = self.namesakes(group, name).and_then(|namesakes| namesakes.on(session)?.path);
        let is_anothers = |member: &Member| {
            member.session != session
                && own_path.zip(member.path).is_some_and(|(own, other)| own.rivals(other))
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
        self.bytes -= member.bytes(&key.group, &key.name);
        self.by_connection.remove(&(member.session, key.clone()));
        self.by_name.remove(&(key.name.clone(), member.session, key.group.clone()));
        self.by_last_heartbeat.remove(&(member.heard, member.session, key.clone()));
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
    pub fn remove_one_on(&mut self, session: SessionId) -> Option<Rc<str>> {
        let first = self.by_connection.range((session, MemberKey::new("", ""))..).next();
        let (_, key) = first.filter(|(other, _)| *other == session)?.clone();
        self.remove(&key, |member| member.session == session);
        Some(key.group)
    }

    /// Removes the member that has been silent longest, if that is too long, and returns its group.
    pub fn remove_one_silent(&mut self, now: Monotonic) -> Option<Rc<str>> {
        let oldest = self.by_last_heartbeat.first();
        let (_, session, key) = oldest.filter(|(heard, ..)| now - *heard >= limits::CONNECTION_IDLE)?.clone();
        self.remove(&key, |member| member.session == session);
        Some(key.group)
    }

    /// One member for each client id.
    pub fn members(&self, group: &str) -> impl Iterator<Item = (&String, &Member)> + Clone + use<'_> {
        self.members.get(group).into_iter().flatten().map(|(name, namesakes)| (name, namesakes.latest()))
    }

    /// One member for each connection that is in use. An id may have several.
    pub fn connections(&self, group: &str) -> impl Iterator<Item = &Member> + use<'_> {
        self.members.get(group).into_iter().flat_map(BTreeMap::values).flat_map(Namesakes::active)
    }

    /// One member for each client, for a notice that none may get twice.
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

    /// The first few of the group's shared ids.
    pub fn shared_ids(&self, group: &str) -> Vec<SharedId> {
        let keys = self.shared.range(MemberKey::new(group, "")..).take_while(|key| *key.group == *group);
        keys.take(SHARED_IDS_LISTED).filter_map(|key| self.shared_id(group, &key.name)).collect()
    }

    /// How many ids are shared, in all groups.
    pub fn shared_id_count(&self) -> usize {
        self.shared.len()
    }

    /// The group's members on this connection. A stock client has one at most.
    pub fn on_connection<'a>(
        &'a self,
        group: &'a str,
        session: SessionId,
    ) -> impl Iterator<Item = (&'a String, &'a Member)> {
        let members = self.members.get(group);
        let keys = members.map(|_| self.by_connection.range((session, MemberKey::new(group, ""))..));
        keys.into_iter()
            .flatten()
            .take_while(move |(other, key)| *other == session && *key.group == *group)
            .filter_map(move |(_, key)| {
                let (name, namesakes) = members?.get_key_value(&*key.name)?;
                Some((name, namesakes.active().find(|member| member.session == session)?))
            })
    }

    /// In order, the groups with members from `first` on.
    pub fn names_from(&self, first: Bound<&str>) -> impl Iterator<Item = &String> {
        self.members.range::<str, _>((first, Bound::Unbounded)).map(|(name, _)| name)
    }

    /// The member on this connection, or else any.
    pub fn member<'a>(&'a self, group: &'a str, session: SessionId) -> Option<&'a Member> {
        let own = self.on_connection(group, session).next();
        own.map(|(_, member)| member).or_else(|| Some(self.members.get(group)?.last_key_value()?.1.latest()))
    }

    /// The connection and the group of the newest member with this id.
    fn newest_named(&self, name: &str) -> Option<(SessionId, &str)> {
        let last = self.by_name.range(..(name.into(), SessionId::MAX, "".into())).next_back();
        last.filter(|(other, ..)| **other == *name).map(|(_, session, group)| (*session, &**group))
    }

    pub fn account_of(&self, name: &str) -> Option<&str> {
        let (_, group) = self.newest_named(name)?;
        Some(&self.namesakes(group, name)?.latest().account)
    }

    pub fn connection_of(&self, name: &str) -> Option<SessionId> {
        self.newest_named(name).map(|(session, _)| session)
    }

    /// The subscription of the member on this connection, or else the newest.
    fn subscription<'a>(
        &'a self,
        group: &'a str,
        topic: &str,
        session: SessionId,
    ) -> Option<&'a ParsedSubscription> {
        let of_topic = |(_, member): (_, &'a Member)| member.subscriptions.get(topic);
        let version = |subscribed: &&ParsedSubscription| subscribed.version;
        let own = self.on_connection(group, session).filter_map(of_topic).max_by_key(version);
        own.or_else(|| self.members(group).filter_map(of_topic).max_by_key(version))
    }

    /// Whether a heartbeat on this connection has said what it wants of the topic.
    pub fn has_subscription(&self, group: &str, topic: &str, session: SessionId) -> bool {
        self.on_connection(group, session).any(|(_, member)| member.subscriptions.contains_key(topic))
    }

    /// What the heartbeats say a pull on this connection is filtered by. `None` if they do not say.
    ///
    /// A pull that is newer than its heartbeat is left for the client to filter, which
    /// it cannot do for SQL92.
    pub fn filter(
        &self,
        group: &str,
        topic: &str,
        version: i64,
        session: SessionId,
    ) -> Option<Result<Filter, FilterError>> {
        let known = self.subscription(group, topic, session)?;
        Some(match &known.filter {
            Ok(Filter::Sql(_)) if version > known.version => Err(FilterError::Outdated),
            // The tags of other members say nothing of what this one wants.
            Ok(Filter::All | Filter::Tags(_)) if !self.has_subscription(group, topic, session) => {
                return None;
            }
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
}

#[cfg(test)]
mod tests {
    use super::super::member::{ClientInfo, parse_filter};
    use super::*;
    use crate::command::{ConsumeSettings, FilterExpression, FilterLanguage, Subscription};

    fn subscribe(groups: &mut GroupRegistry, name: &str, tags: &str, version: i64) {
        let filter = FilterExpression { language: FilterLanguage::Tags, text: tags.into() };
        let subscription = Subscription { topic: "t".into(), filter, version };
        let session = ClientInfo { session: version as SessionId, ..ClientInfo::default() };
        let mut member = Member::new(&session, ConsumeSettings::default(), Monotonic(version));
        member.subscribe(subscription);
        groups.join("g", name, member).unwrap();
    }

    #[test]
    fn members_that_move_leave_or_fall_silent_leave_nothing_behind() {
        let mut groups = GroupRegistry::default();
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
        assert_eq!(groups.remove_one_silent(Monotonic(4)), None);
        assert!(groups.remove_one_silent(Monotonic(4) + limits::CONNECTION_IDLE).is_some());
        assert!(groups.members.is_empty() && groups.subscribers.is_empty() && groups.bytes == 0);
        assert!(
            groups.by_connection.is_empty()
                && groups.by_name.is_empty()
                && groups.by_last_heartbeat.is_empty()
        );
    }

    #[test]
    fn the_broker_filters_only_where_that_can_hide_nothing_from_the_consumer() {
        let filter =
            |groups: &GroupRegistry, version| groups.filter("g", "t", version, 5).map(Result::unwrap);
        let mut groups = GroupRegistry::default();
        assert_eq!(filter(&groups, 5), None);
        subscribe(&mut groups, "one", "paid || sent", 5);
        subscribe(&mut groups, "two", "sent||paid", 6);
        assert_eq!(filter(&groups, 5), parse_filter(FilterLanguage::Tags, "paid||sent").ok());
        assert_eq!(filter(&groups, 7), Some(Filter::All));
        subscribe(&mut groups, "three", "refunded", 7);
        assert_eq!(filter(&groups, 5), parse_filter(FilterLanguage::Tags, "paid||sent||refunded").ok());
        assert!(groups.filter("g", "t", 5, 99).is_none());
        subscribe(&mut groups, "four", "*", 8);
        assert_eq!(filter(&groups, 5), Some(Filter::All));
    }
}
