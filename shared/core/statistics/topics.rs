//! What has entered each topic, and what each group has been given of it or has sent back.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use duemq_model::limits;
use duemq_model::units::{Monotonic, TopicId};

use super::meter::{Meter, Traffic};
use crate::reply::RATE_WINDOW_SECONDS;

/// The meters of one group in one topic. A pull that waits keeps a handle, and so needs no copy of the name.
#[derive(Clone)]
pub struct GroupMeters(Rc<RefCell<GroupTraffic>>);

pub(super) struct GroupTraffic {
    pub delivered: Meter,
    pub sent_back: Meter,
}

impl GroupMeters {
    fn new() -> GroupMeters {
        let meter = || Meter::new(&RATE_WINDOW_SECONDS);
        GroupMeters(Rc::new(RefCell::new(GroupTraffic { delivered: meter(), sent_back: meter() })))
    }

    pub(super) fn with<T>(&self, use_meters: impl FnOnce(&mut GroupTraffic) -> T) -> T {
        use_meters(&mut self.0.borrow_mut())
    }

    fn is_idle(&self, now: Monotonic) -> bool {
        Rc::strong_count(&self.0) == 1
            && self.with(|meters| meters.delivered.is_idle(now) && meters.sent_back.is_idle(now))
    }
}

struct Topic {
    entered: Meter,
    /// By group.
    groups: BTreeMap<String, GroupMeters>,
}

impl Default for Topic {
    fn default() -> Topic {
        Topic { entered: Meter::new(&RATE_WINDOW_SECONDS), groups: BTreeMap::new() }
    }
}

/// Only what has had traffic within a day is here.
#[derive(Default)]
pub(super) struct TopicMeters {
    topics: BTreeMap<TopicId, Topic>,
    /// The pairs of a topic and a group.
    pair_count: usize,
    /// The topic at which the search for idle meters goes on.
    sweep_from: TopicId,
}

impl TopicMeters {
    pub fn count_entered(&mut self, now: Monotonic, topic: TopicId, traffic: Traffic) {
        self.topics.entry(topic).or_default().entered.add(now, traffic);
    }

    pub fn entered(&self, topic: TopicId) -> Option<&Meter> {
        Some(&self.topics.get(&topic)?.entered)
    }

    pub fn of_group(&self, topic: TopicId, group: &str) -> Option<&GroupMeters> {
        self.topics.get(&topic)?.groups.get(group)
    }

    /// `None` if the pair has no meters, and there is no room for more.
    pub fn open_group(&mut self, topic: TopicId, group: &str) -> Option<GroupMeters> {
        if let Some(meters) = self.of_group(topic, group) {
            return Some(meters.clone());
        }
        if self.pair_count == limits::METERED_SUBSCRIPTIONS || group.len() > limits::GROUP_NAME {
            return None;
        }
        let meters = GroupMeters::new();
        self.topics.entry(topic).or_default().groups.insert(group.into(), meters.clone());
        self.pair_count += 1;
        Some(meters)
    }

    pub fn forget_topic(&mut self, topic: TopicId) {
        self.pair_count -= self.topics.remove(&topic).map_or(0, |topic| topic.groups.len());
    }

    pub fn forget_group(&mut self, group: &str) {
        for topic in self.topics.values_mut() {
            self.pair_count -= usize::from(topic.groups.remove(group).is_some());
        }
    }

    /// Drops the idle meters of the next topic. False at the end of a pass over all topics.
    pub fn sweep_one(&mut self, now: Monotonic) -> bool {
        let Some((&id, topic)) = self.topics.range_mut(self.sweep_from..).next() else {
            self.sweep_from = TopicId::default();
            return false;
        };
        self.sweep_from = TopicId(id.0 + 1);
        let count_before = topic.groups.len();
        topic.groups.retain(|_, meters| !meters.is_idle(now));
        self.pair_count -= count_before - topic.groups.len();
        if topic.groups.is_empty() && topic.entered.is_idle(now) {
            self.topics.remove(&id);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_are_limited_and_only_idle_ones_make_room() {
        let now = Monotonic(0);
        let mut meters = TopicMeters::default();
        let held = meters.open_group(TopicId(1), "waits").unwrap();
        let used = meters.open_group(TopicId(1), "has read").unwrap();
        used.with(|used| used.delivered.add(now, Traffic::events(1)));
        drop(used);
        let opened = (0..).map_while(|number| meters.open_group(TopicId(2), &format!("g{number}"))).count();
        assert_eq!(opened, limits::METERED_SUBSCRIPTIONS - 2);

        while meters.sweep_one(now) {}
        assert_eq!((meters.pair_count, meters.topics.len()), (2, 1));
        drop(held);
        while meters.sweep_one(Monotonic(86_400_000_000)) {}
        assert_eq!((meters.pair_count, meters.topics.len()), (0, 0));
    }
}
