//! The locks by which one member of an orderly group has a queue to itself.

use std::rc::Rc;
use std::time::Duration;
use std::vec;

use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::units::{Monotonic, Queue};

use super::GroupRegistry;
use super::group_queue_map::GroupQueueMap;
use crate::command::{ChangeLocks, LockAction, NamedQueue};
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::long_requests::Progress;
use crate::reply::{Reply, ReportKind, ReportPart, ReportRow};
use crate::session::{Caller, ConnectionPath, SessionId};

/// Clients renew a lock every 20 s, and trust it for 30 s.
const LOCK_LIFETIME: Duration = Duration::from_secs(60);
const QUEUES_PER_STEP: usize = 1024;

/// A lock that has expired stays here until it is swept, and binds nobody.
#[derive(Default)]
pub struct Locks(GroupQueueMap<QueueLock>);

#[derive(Clone)]
struct QueueLock {
    client_id: Rc<str>,
    /// The connection that last renewed the lock, which tells apart consumers that have one id.
    session: SessionId,
    path: Option<ConnectionPath>,
    expires: Monotonic,
}

/// A request to lock or unlock, which may name too many queues for one turn.
pub struct LockRequest {
    action: LockAction,
    group: String,
    queues: vec::IntoIter<NamedQueue>,
    /// What each queue gets.
    lock: QueueLock,
    is_id_shared: bool,
    has_granted: bool,
    /// A queue was left out for the limit.
    lacks_room: bool,
}

impl LockRequest {
    pub fn check(
        context: &Context,
        consumers: &GroupRegistry,
        caller: Caller,
        request: ChangeLocks,
    ) -> Result<LockRequest, Error> {
        let ChangeLocks { action, group, client_id, path, queues } = request;
        check_name("group", &group, limits::GROUP_NAME)?;
        if client_id.len() > limits::CLIENT_ID {
            return Err(Limit::ClientId.into());
        }
        let is_id_shared = consumers.shared_id(&group, &client_id).is_some();
        let expires = context.monotonic + LOCK_LIFETIME;
        let lock = QueueLock { client_id: client_id.into(), session: caller.session, path, expires };
        Ok(LockRequest {
            action,
            group,
            queues: queues.into_iter(),
            lock,
            is_id_shared,
            has_granted: false,
            lacks_room: false,
        })
    }

    /// About what the request holds in memory.
    pub fn bytes(&self) -> usize {
        let queues = self.queues.as_slice().iter();
        queues.map(|queue| 2 * (size_of::<NamedQueue>() + queue.broker.len() + queue.topic.len())).sum()
    }

    /// Whether a lock is another consumer's. A client that has reconnected keeps its locks.
    fn is_barred_by(&self, context: &Context, held: &QueueLock) -> bool {
        let is_twin = held.path.zip(self.lock.path).is_some_and(|(theirs, own)| {
            held.session != self.lock.session
                && theirs.rivals(own)
                && (self.is_id_shared || theirs.client.ip() != own.client.ip())
        });
        let is_anothers =
            held.client_id != self.lock.client_id || (is_twin && context.is_connected(held.session));
        is_anothers && context.monotonic < held.expires
    }
}

impl Locks {
    /// Whether any member of the group holds a lock, which only an orderly consumer does.
    pub fn is_orderly(&self, group: &str, now: Monotonic) -> bool {
        self.0.of_group(group).any(|lock| now < lock.expires)
    }

    pub fn expire(&mut self, now: Monotonic) {
        self.0.sweep(|_, lock| now >= lock.expires);
    }

    /// Changes the locks of some of the request's queues, and responds after the last.
    pub fn continue_request(
        &mut self,
        context: &Context,
        caller: Caller,
        request: &mut LockRequest,
    ) -> Result<Progress, Error> {
        let report = |part| context.respond(caller, Reply::Report(part));
        for _ in 0..QUEUES_PER_STEP {
            let Some(queue) = request.queues.next() else {
                match request.action {
                    LockAction::Unlock => context.respond(caller, Reply::Done),
                    LockAction::Lock if request.has_granted => report(ReportPart::End),
                    // Otherwise a refusal would also cost the client the locks that it
                    // renews with the same request.
                    LockAction::Lock if request.lacks_room => return Err(Limit::Locks.into()),
                    LockAction::Lock => {
                        report(ReportPart::Begin(ReportKind::LockedQueues));
                        report(ReportPart::End);
                    }
                }
                return Ok(Progress::Finished);
            };
            if self.change(context, request, &queue) {
                if !request.has_granted {
                    request.has_granted = true;
                    report(ReportPart::Begin(ReportKind::LockedQueues));
                }
                context.respond(caller, Reply::Report(ReportPart::Row(ReportRow::LockedQueue(&queue))));
            }
        }
        Ok(Progress::Unfinished)
    }

    /// Locks or unlocks one queue, and says whether the request holds its lock now.
    fn change(&mut self, context: &Context, request: &mut LockRequest, named: &NamedQueue) -> bool {
        let topic = context.state().topics.named(&named.topic);
        let Some(topic) = topic.filter(|topic| named.id < topic.queue_count()) else { return false };
        let queue = Queue { topic: topic.id, id: named.id };
        let has_room = self.0.len() < limits::CONSUMER_OFFSETS;
        match self.0.get_mut(&request.group, queue) {
            Some(held) if request.is_barred_by(context, held) => return false,
            _ if request.action == LockAction::Unlock => self.0.remove(&request.group, queue),
            Some(held) => *held = request.lock.clone(),
            None if has_room => self.0.insert(&request.group, queue, request.lock.clone()),
            None => {
                request.lacks_room = true;
                return false;
            }
        }
        request.action == LockAction::Lock
    }
}
