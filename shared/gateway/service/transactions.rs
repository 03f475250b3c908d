//! Commits and rollbacks. As in RocketMQ, a transaction's id is that of its message.

use duemq_remoting::codes::{message_flag, request, result};

use super::placement::brokers_in_turn;
use super::{Gateway, topic_name};
use crate::call::Call;
use crate::limits;
use crate::proto::{EndTransactionRequest, code, resolution};
use crate::refusal::{Origin, Refusal};
use crate::upstream::{Purpose, Request};

impl Gateway {
    /// The id does not name a broker, so they are asked in the order in which the send tried them.
    pub(super) async fn end_transaction(
        &self,
        call: &Call,
        request: EndTransactionRequest,
    ) -> Result<(), Refusal> {
        let topic = topic_name(&request.topic)?;
        let id = request.transaction_id.as_str();
        if !(1..=limits::SYSTEM_TEXT).contains(&id.len()) {
            return Err(Refusal::new(code::BAD_TRANSACTION_ID, "that is not the id of a transaction"));
        }
        let outcome = match request.resolution {
            resolution::COMMIT => message_flag::TRANSACTION_COMMITTED,
            resolution::ROLLBACK => message_flag::TRANSACTION_ROLLED_BACK,
            _ => 0,
        };
        let fields =
            [("topic", topic.into()), ("transactionId", id.into()), ("commitOrRollback", outcome.into())];
        let end = Request {
            code: request::END_TRANSACTION_BY_ID,
            client: Some(call.on_behalf()),
            fields: &fields,
            ..Request::default()
        };

        let route = self.upstream.route(topic).await?;
        let mut ended =
            Err(Refusal::new(code::BAD_TRANSACTION_ID, format!("the topic has no transaction {id:?}")));
        for broker in brokers_in_turn(&route, id) {
            match self.upstream.call(topic, &broker.name, Purpose::Commits, end).await {
                // A retry of the send may have left a twin on a later broker, which that one asks about.
                Ok(_) => return Ok(()),
                Err(refusal)
                    if matches!(
                        refusal.origin,
                        Origin::Broker(result::NOT_FOUND | result::NO_SUCH_TOPIC)
                    ) => {}
                Err(refusal) if refusal.is_passing() => ended = Err(refusal),
                Err(refusal) => return Err(refusal),
            }
        }
        ended
    }
}
