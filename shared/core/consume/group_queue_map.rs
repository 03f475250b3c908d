//! A value for each consumer group and queue, in a map that is too large to be searched in one turn.

use std::collections::BTreeMap;
use std::ops::Bound;

use duemq_model::units::Queue;

const ENTRIES_PER_SWEEP: usize = 8192;

pub struct GroupQueueMap<T> {
    by_group: BTreeMap<String, BTreeMap<Queue, T>>,
    len: usize,
    /// Where the next sweep begins.
    cursor: (String, Queue),
}

impl<T> Default for GroupQueueMap<T> {
    fn default() -> Self {
        GroupQueueMap { by_group: BTreeMap::new(), len: 0, cursor: Default::default() }
    }
}

impl<T> GroupQueueMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, group: &str, queue: Queue) -> Option<&T> {
        self.by_group.get(group)?.get(&queue)
    }

    pub fn get_mut(&mut self, group: &str, queue: Queue) -> Option<&mut T> {
        self.by_group.get_mut(group)?.get_mut(&queue)
    }

    pub fn of_group(&self, group: &str) -> impl Iterator<Item = &T> {
        self.by_group.get(group).into_iter().flat_map(BTreeMap::values)
    }

    /// By group.
    pub fn of_queue(&self, queue: Queue) -> impl Iterator<Item = (&String, &T)> {
        self.by_group.iter().filter_map(move |(group, queues)| Some((group, queues.get(&queue)?)))
    }

    pub fn insert(&mut self, group: &str, queue: Queue, value: T) {
        if self.by_group.entry(group.into()).or_default().insert(queue, value).is_none() {
            self.len += 1;
        }
    }

    pub fn remove(&mut self, group: &str, queue: Queue) {
        let Some(queues) = self.by_group.get_mut(group) else { return };
        if queues.remove(&queue).is_some() {
            self.len -= 1;
        }
        if queues.is_empty() {
            self.by_group.remove(group);
        }
    }

    /// Removes the stale ones among the next entries. Repeated calls go round the whole map.
    pub fn sweep(&mut self, is_stale: impl Fn(Queue, &T) -> bool) {
        let (first_group, first_queue) = std::mem::take(&mut self.cursor);
        let groups = self.by_group.range::<str, _>((Bound::Included(first_group.as_str()), Bound::Unbounded));
        let mut entries = groups.flat_map(|(group, queues)| {
            let from = if *group == first_group { first_queue } else { Queue::default() };
            queues.range(from..).map(move |(&queue, value)| (group, queue, value))
        });
        let stale: Vec<_> = entries
            .by_ref()
            .take(ENTRIES_PER_SWEEP)
            .filter(|&(_, queue, value)| is_stale(queue, value))
            .map(|(group, queue, _)| (group.clone(), queue))
            .collect();
        if let Some((group, queue, _)) = entries.next() {
            self.cursor = (group.clone(), queue);
        }
        for (group, queue) in stale {
            self.remove(&group, queue);
        }
    }
}

#[cfg(test)]
mod tests {
    use duemq_model::units::TopicId;

    use super::*;

    #[test]
    fn sweeps_take_a_part_each_and_reach_every_entry() {
        let mut map = GroupQueueMap::default();
        for group in ["a", "b", "c"] {
            for id in 0..6000 {
                map.insert(group, Queue { topic: TopicId(1), id }, id % 2 == 0);
            }
        }
        map.sweep(|_, &is_stale| is_stale);
        assert_eq!(map.len(), 18_000 - ENTRIES_PER_SWEEP / 2);
        map.sweep(|_, &is_stale| is_stale);
        map.sweep(|_, &is_stale| is_stale);
        assert_eq!(map.len(), 9000);
        map.sweep(|_, _| true);
        map.sweep(|_, _| true);
        assert!(map.len() == 0 && map.by_group.is_empty());
    }
}
