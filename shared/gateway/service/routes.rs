//! Tells clients which queues a topic has. Every queue is at the address that the client has dialled.

use std::sync::Arc;
use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::message_type::MessageType;

use super::{Gateway, group_name, topic_name};
use crate::call::Call;
use crate::limits;
use crate::proto::{
    Assignment, Broker, Endpoints, MessageQueue, QueryAssignmentReply, QueryAssignmentRequest,
    QueryRouteReply, QueryRouteRequest, READ_WRITE, Resource, Status, code,
};
use crate::refusal::Refusal;
use crate::upstream::{BrokerQueues, Route, Target};

/// The gateway and the broker choose the queues, so an SDK has no use for a long list of them.
const LISTED_QUEUES_PER_BROKER: u16 = 64;
const ACCESS_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// The id of a queue that stands for all of a broker's.
const ALL_QUEUES: i32 = -1;
/// The gateway enforces a topic's type, so that a cancel can go to a topic of delayed messages.
const LISTED_TYPES: [MessageType; 4] =
    [MessageType::Normal, MessageType::Fifo, MessageType::Delay, MessageType::Transaction];

impl Gateway {
    pub(super) async fn query_route(
        &self,
        call: &Call,
        request: QueryRouteRequest,
    ) -> Result<QueryRouteReply, Refusal> {
        check_endpoints(&request.endpoints)?;
        let route = self.route_for(call, topic_name(&request.topic)?, Perm::BOTH).await?;
        let mut queues = Vec::new();
        for broker in &route.brokers {
            let count = broker.readable.max(broker.writable).clamp(1, LISTED_QUEUES_PER_BROKER);
            queues.extend((0..count).map(|id| queue(&request.topic, &request.endpoints, broker, id.into())));
        }
        Ok(QueryRouteReply { status: Status::ok(), queues })
    }

    /// Every push consumer reads all queues of every broker. An ordered group does too, as the broker keeps
    /// the order of each message group.
    pub(super) async fn query_assignment(
        &self,
        call: &Call,
        request: QueryAssignmentRequest,
    ) -> Result<QueryAssignmentReply, Refusal> {
        check_endpoints(&request.endpoints)?;
        group_name(&request.group)?;
        let route = self.route_for(call, topic_name(&request.topic)?, Perm::SUB).await?;
        let readable = route.brokers.iter().filter(|broker| broker.readable > 0);
        let assignment = |broker| Assignment {
            queue: Some(queue(&request.topic, &request.endpoints, broker, ALL_QUEUES)),
        };
        Ok(QueryAssignmentReply { status: Status::ok(), assignments: readable.map(assignment).collect() })
    }

    /// A route is no secret, and is needed most when a broker is in trouble. The check is only there so that
    /// a client with wrong credentials fails at its start.
    async fn route_for(&self, call: &Call, topic: &str, needed: Perm) -> Result<Arc<Route>, Refusal> {
        let access = self.upstream.check_access(&Target::Home, call, topic, needed);
        if let Ok(Err(refusal)) = tokio::time::timeout(ACCESS_CHECK_TIMEOUT, access).await
            && refusal.is_denial()
        {
            return Err(refusal);
        }
        self.upstream.route(topic).await
    }
}

fn check_endpoints(endpoints: &Option<Endpoints>) -> Result<(), Refusal> {
    let addresses = endpoints.as_ref().map_or(&[][..], |endpoints| &endpoints.addresses);
    let has_hosts = addresses.iter().all(|address| (1..=limits::HOST).contains(&address.host.len()));
    if has_hosts && (1..=limits::ADDRESSES).contains(&addresses.len()) {
        return Ok(());
    }
    let cause = format!("the endpoints are 1 to {} hosts with their ports", limits::ADDRESSES);
    Err(Refusal::new(code::BAD_ENDPOINTS, cause))
}

fn queue(
    topic: &Option<Resource>,
    endpoints: &Option<Endpoints>,
    broker: &BrokerQueues,
    id: i32,
) -> MessageQueue {
    // An SDK throws a route away that has no queue for it, and could then send no cancel. So a topic that is
    // closed is listed as open, and the broker gives the cause to each request.
    MessageQueue {
        topic: Resource::named(Resource::name_of(topic)),
        id,
        permission: READ_WRITE,
        broker: Some(Broker { name: broker.name.clone(), endpoints: endpoints.clone() }),
        accepted_types: LISTED_TYPES.map(|listed| listed as i32).into(),
    }
}
