//! How far each group has pulled in each queue, which is further than it has committed. A restart forgets it.

use std::collections::HashMap;
use std::time::Instant;

use duemq::limits;
use duemq::state::Stint;
use duemq::units::Queue;
use duemq::wire::inquiry::Selection;
use rustc_hash::FxHashMap;

use crate::net::ClientId;

/// Of the connection that pulled last.
pub struct Pulls {
    pub client: ClientId,
    pub first: u64,
    pub latest: u64,
    /// The filter in the pulls themselves, if they have one.
    pub selection: Option<Selection>,
    /// Since then, the committed offset has stood still with messages handed out.
    pub standing_since: Instant,
}

#[derive(Default)]
pub struct Progress {
    by_group: HashMap<String, FxHashMap<Queue, Pulls>>,
    count: usize,
}

impl Progress {
    pub fn get(&self, group: &str, queue: Queue) -> Option<&Pulls> {
        self.by_group.get(group)?.get(&queue)
    }

    /// By group.
    pub fn pulls_in(&self, queue: Queue) -> impl Iterator<Item = (&String, &Pulls)> {
        self.by_group.iter().filter_map(move |(group, queues)| Some((group, queues.get(&queue)?)))
    }

    /// `filter` is an expression, and whether that is SQL92.
    pub fn note_pull(
        &mut self,
        (group, queue): (&str, Queue),
        client: ClientId,
        offset: u64,
        committed: Option<u64>,
        filter: Option<(&str, bool)>,
    ) {
        let (now, filter) = (Instant::now(), filter.filter(|(text, _)| text.len() <= Stint::LONGEST_FILTER));
        let selection = || filter.map(|(text, is_sql)| Selection { expression: text.into(), is_sql });
        let has_room = self.count < limits::CONSUMER_OFFSETS && group.len() <= limits::GROUP_NAME;
        match self.pulls_mut(group, queue) {
            Some(pulls) if pulls.client == client => {
                if pulls.latest <= committed.unwrap_or(pulls.first) {
                    pulls.standing_since = now;
                }
                if pulls.selection.as_ref().map(|old| (old.expression.as_str(), old.is_sql)) != filter {
                    pulls.selection = selection();
                }
                (pulls.first, pulls.latest) = (pulls.first.min(offset), offset);
            }
            None if !has_room => {}
            _ => {
                let pulls = Pulls {
                    client,
                    first: offset,
                    latest: offset,
                    selection: selection(),
                    standing_since: now,
                };
                self.count += usize::from(
                    self.by_group.entry(group.into()).or_default().insert(queue, pulls).is_none(),
                );
            }
        }
    }

    pub fn note_commit(&mut self, group: &str, queue: Queue) {
        self.pulls_mut(group, queue).into_iter().for_each(|pulls| pulls.standing_since = Instant::now());
    }

    pub fn forget(&mut self, group: &str, queue: Queue) {
        self.count -=
            usize::from(self.by_group.get_mut(group).and_then(|queues| queues.remove(&queue)).is_some());
    }

    pub fn forget_departed(&mut self, is_connected: impl Fn(ClientId) -> bool) {
        self.by_group.retain(|_, queues| {
            queues.retain(|_, pulls| is_connected(pulls.client));
            !queues.is_empty()
        });
        self.count = self.by_group.values().map(FxHashMap::len).sum();
    }

    fn pulls_mut(&mut self, group: &str, queue: Queue) -> Option<&mut Pulls> {
        self.by_group.get_mut(group)?.get_mut(&queue)
    }
}
