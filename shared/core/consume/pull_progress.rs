//! How far each group has pulled in each queue, which is further than it has committed. A restart forgets it.

use std::time::Duration;

use duemq_model::diagnostics::Selection;
use duemq_model::limits;
use duemq_model::state::OffsetHistoryEntry;
use duemq_model::units::{Monotonic, Queue};

use super::group_queue_map::GroupQueueMap;
use crate::context::Context;
use crate::session::SessionId;

/// A client that reconnects may still commit what it pulled on its old connection.
const KEPT_AFTER_DEPARTURE: Duration = Duration::from_secs(60);

/// The pulls of the connection that last pulled a queue for a group.
pub struct QueuePulls {
    pub session: SessionId,
    /// The lowest offset that it asked for, and the latest.
    pub first: u64,
    pub latest: u64,
    /// The filter in the pulls themselves, if they have one.
    pub selection: Option<Selection>,
    /// Since then, the committed offset has stood still with messages handed out.
    pub stalled_since: Monotonic,
}

/// The filter that a pull brings.
#[derive(Clone, Copy, PartialEq)]
pub struct OwnFilter<'a> {
    pub text: &'a str,
    pub is_sql: bool,
}

#[derive(Default)]
pub struct PullProgress(GroupQueueMap<QueuePulls>);

impl PullProgress {
    pub fn get(&self, group: &str, queue: Queue) -> Option<&QueuePulls> {
        self.0.get(group, queue)
    }

    /// By group.
    pub fn in_queue(&self, queue: Queue) -> impl Iterator<Item = (&String, &QueuePulls)> {
        self.0.of_queue(queue)
    }

    pub(super) fn note_pull(
        &mut self,
        context: &Context,
        session: SessionId,
        group: &str,
        queue: Queue,
        offset: u64,
        filter: Option<OwnFilter>,
    ) {
        let filter = filter.filter(|filter| filter.text.len() <= OffsetHistoryEntry::MAX_FILTER_LEN);
        let selection =
            || filter.map(|filter| Selection { expression: filter.text.into(), is_sql: filter.is_sql });
        let has_room = self.0.len() < limits::CONSUMER_OFFSETS && group.len() <= limits::GROUP_NAME;
        match self.0.get_mut(group, queue) {
            Some(pulls) if pulls.session == session => {
                let committed = context.state().offset(group, queue).unwrap_or(pulls.first);
                if pulls.latest <= committed {
                    pulls.stalled_since = context.monotonic;
                }
                let known = pulls
                    .selection
                    .as_ref()
                    .map(|old| OwnFilter { text: &old.expression, is_sql: old.is_sql });
                if known != filter {
                    pulls.selection = selection();
                }
                pulls.first = pulls.first.min(offset);
                pulls.latest = offset;
            }
            None if !has_room => {}
            _ => {
                let stalled_since = context.monotonic;
                let pulls = QueuePulls {
                    session,
                    first: offset,
                    latest: offset,
                    selection: selection(),
                    stalled_since,
                };
                self.0.insert(group, queue, pulls);
            }
        }
    }

    pub(super) fn note_commit(&mut self, group: &str, queue: Queue, now: Monotonic) {
        if let Some(pulls) = self.0.get_mut(group, queue) {
            pulls.stalled_since = now;
        }
    }

    pub(super) fn forget(&mut self, group: &str, queue: Queue) {
        self.0.remove(group, queue);
    }

    /// Forgets some of the pulls of clients that have gone and of topics that were deleted.
    pub fn sweep(&mut self, context: &Context) {
        self.0.sweep(|queue, pulls| {
            let is_old = context.monotonic - pulls.stalled_since >= KEPT_AFTER_DEPARTURE;
            (is_old && !context.is_connected(pulls.session))
                || context.state().topics.get(queue.topic).is_none()
        });
    }
}
