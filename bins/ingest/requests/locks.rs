//! The locks by which one member of an orderly group has a queue to itself.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use duemq_model::access::Perm;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::units::Queue;
use duemq_remoting::bodies::{Locking, NamedQueue};
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::group_queue_map::GroupQueueMap;
use crate::groups::Route;
use crate::long_requests::write_json;
use crate::net::{Caller, ClientId};

/// Clients renew a lock every 20 s, and trust it for 30 s.
const LIFETIME: Duration = Duration::from_secs(60);
const QUEUES_PER_STEP: usize = 1024;

#[derive(Clone)]
struct Lock {
    /// A client's id.
    owner: Rc<str>,
    /// The connection that last renewed it, which tells apart consumers that have one id.
    connection: ClientId,
    route: Option<Route>,
    expires: Instant,
}

impl Lock {
    /// Whether `other`, which has the owner's id, is another consumer. A client that has reconnected keeps its locks.
    fn is_contested_by(&self, other: &Lock, is_id_shared: bool) -> bool {
        let Some((own, others)) = self.route.zip(other.route) else { return false };
        self.connection != other.connection
            && own.rivals(others)
            && (is_id_shared || own.client.ip() != others.client.ip())
    }
}

/// A lock that has expired stays here until it is swept, and binds nobody.
#[derive(Default)]
pub struct Locks(GroupQueueMap<Lock>);

impl Locks {
    pub fn any_of(&self, group: &str) -> bool {
        let now = Instant::now();
        self.0.of_group(group).any(|lock| now < lock.expires)
    }

    pub fn expire(&mut self, now: Instant) {
        self.0.sweep(|_, lock| now >= lock.expires);
    }
}

/// A request to lock or unlock, which may name too many queues for one turn.
struct LockRequest {
    code: i32,
    group: String,
    /// What each queue gets.
    lock: Lock,
    is_id_shared: bool,
    /// A queue was left out for the limit.
    lacks_room: bool,
}

impl Broker {
    pub(super) fn lock_or_unlock(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let Locking { consumer_group, client_id, mq_set } = frame.json_body()?;
        check_name("group", &consumer_group, limits::GROUP_NAME)?;
        let grant = self.grant(caller);
        grant.group(&consumer_group)?;
        mq_set.iter().flatten().try_for_each(|queue| grant.topic(&queue.topic, Perm::SUB))?;
        if client_id.len() > limits::CLIENT_ID {
            let cause = format!("a client has an id of up to {} bytes", limits::CLIENT_ID);
            return Err(Refusal::new(result::OVER_LIMIT, cause));
        }
        let is_id_shared = self.groups.shared_id(&consumer_group, &client_id).is_some();
        let lock = Lock {
            owner: client_id.into(),
            connection: caller.client,
            route: self.clients.get(caller.client).and_then(|connection| Route::of(connection)),
            expires: Instant::now() + LIFETIME,
        };
        let mut request =
            LockRequest { code: frame.code, group: consumer_group, lock, is_id_shared, lacks_room: false };
        let mut queues = mq_set.unwrap_or_default().into_iter();
        // The items of a JSON list, each followed by a comma.
        let mut granted = Vec::new();
        self.carry_out_in_steps(caller, 4 * frame.body.len(), move |broker| {
            let now = Instant::now();
            for queue in queues.by_ref().take(QUEUES_PER_STEP) {
                if broker.change_lock(&mut request, &queue, now) {
                    write_json(&mut granted, &queue);
                    granted.push(b',');
                }
            }
            if !queues.as_slice().is_empty() {
                return ControlFlow::Continue(());
            }
            granted.pop();
            if let Err(refusal) = broker.answer_locking(caller, &request, &granted) {
                broker.refuse(caller, request.code, &refusal);
            }
            ControlFlow::Break(())
        });
        Ok(())
    }

    /// Says whether the queue was locked or unlocked.
    fn change_lock(&mut self, request: &mut LockRequest, named: &NamedQueue, now: Instant) -> bool {
        let topic = self.ledger.state().topics.named(&named.topic);
        let Some(topic) = topic.filter(|topic| named.queue_id < topic.queue_count()) else { return false };
        let queue = Queue { topic: topic.id, id: named.queue_id };
        let locks = &mut self.locks.0;
        let has_room = locks.len() < limits::CONSUMER_OFFSETS;
        let is_anothers = |held: &Lock| {
            held.owner != request.lock.owner
                || (held.is_contested_by(&request.lock, request.is_id_shared)
                    && self.clients.peer(held.connection).is_some())
        };
        match locks.get_mut(&request.group, queue) {
            Some(held) if now < held.expires && is_anothers(held) => return false,
            _ if request.code == request::UNLOCK => locks.remove(&request.group, queue),
            Some(held) => *held = request.lock.clone(),
            None if has_room => locks.insert(&request.group, queue, request.lock.clone()),
            None => {
                request.lacks_room = true;
                return false;
            }
        }
        true
    }

    fn answer_locking(&mut self, caller: Caller, request: &LockRequest, granted: &[u8]) -> Handled {
        match request.code {
            request::UNLOCK => self.succeed(caller, &[], &[]),
            // A refusal would also cost the client the locks that it renews with the same request.
            _ if request.lacks_room && granted.is_empty() => Err(Refusal::new(
                result::OVER_LIMIT,
                format!("the broker keeps {} queue locks, which is the limit", limits::CONSUMER_OFFSETS),
            )),
            _ => self.succeed(caller, &[], &[br#"{"lockOKMQSet":["#, granted, b"]}"].concat()),
        }
    }
}
