//! How far each group has pulled in each queue, which is further than it has committed. A restart forgets it.

use std::time::{Duration, Instant};

use duemq_model::diagnostics::Selection;
use duemq_model::limits;
use duemq_model::state::{OffsetHistoryEntry, Topics};
use duemq_model::units::Queue;

use crate::group_queue_map::GroupQueueMap;
use crate::net::ClientId;

/// A client that reconnects may still commit what it pulled on its old connection.
const KEPT_AFTER_DEPARTURE: Duration = Duration::from_secs(60);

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
pub struct Progress(GroupQueueMap<Pulls>);

impl Progress {
    pub fn get(&self, group: &str, queue: Queue) -> Option<&Pulls> {
        self.0.get(group, queue)
    }

    /// By group.
    pub fn pulls_in(&self, queue: Queue) -> impl Iterator<Item = (&String, &Pulls)> {
        self.0.of_queue(queue)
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
        let (now, filter) =
            (Instant::now(), filter.filter(|(text, _)| text.len() <= OffsetHistoryEntry::MAX_FILTER_LEN));
        let selection = || filter.map(|(text, is_sql)| Selection { expression: text.into(), is_sql });
        let has_room = self.0.len() < limits::CONSUMER_OFFSETS && group.len() <= limits::GROUP_NAME;
        match self.0.get_mut(group, queue) {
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
                self.0.insert(group, queue, pulls);
            }
        }
    }

    pub fn note_commit(&mut self, group: &str, queue: Queue) {
        if let Some(pulls) = self.0.get_mut(group, queue) {
            pulls.standing_since = Instant::now();
        }
    }

    pub fn forget(&mut self, group: &str, queue: Queue) {
        self.0.remove(group, queue);
    }

    /// Forgets some of the pulls of clients that have gone and of topics that were deleted.
    pub fn sweep(&mut self, now: Instant, topics: &Topics, is_connected: impl Fn(ClientId) -> bool) {
        self.0.sweep(|queue, pulls| {
            let has_departed =
                now - pulls.standing_since >= KEPT_AFTER_DEPARTURE && !is_connected(pulls.client);
            has_departed || topics.get(queue.topic).is_none()
        });
    }
}
