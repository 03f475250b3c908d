//! Requests about a key, in a topic of several brokers.
//!
//! A key's messages may wait on any of them. So each has to answer, and one that does not fails the request.

use duemq_model::admin::{Action, ActionRequest, ActionResult, MessageSelector};
use duemq_model::message_type::MessageType;
use duemq_model::properties::{self, CANCEL_IF_PENDING, CANCEL_KEY, DEDUP_QUERY};
use duemq_remoting::codes::{request, result};
use duemq_remoting::gateway::SendReceipt;
use futures_util::future::{join_all, try_join_all};

use super::Gateway;
use super::placement::{Place, broker_of_key, place_of_group};
use super::send::Submission;
use crate::call::Call;
use crate::message::{IncomingMessage, KeyedAction};
use crate::proto::code;
use crate::refusal::{Origin, Refusal};
use crate::upstream::{BrokerQueues, Purpose, Route, Target};

/// A broker, and its receipts for a send.
type Receipts<'a> = (&'a BrokerQueues, Vec<SendReceipt>);

impl Gateway {
    pub(super) async fn store_keyed<'a>(
        &self,
        send: Submission<'_>,
        route: &'a Route,
        message: &IncomingMessage,
    ) -> Result<Receipts<'a>, Refusal> {
        if send.is_batch {
            let cause = "nothing was changed: the topic has just gained a broker, so send the batch again";
            return Err(Refusal::new(code::TOO_MANY_REQUESTS, cause));
        }
        let all = Vec::from_iter(&route.brokers);
        let replaced_key = match &message.keyed_action {
            Some(KeyedAction::Cancel | KeyedAction::Move) => {
                return Ok((all[0], vec![self.act_on(send, &all).await??]));
            }
            Some(KeyedAction::CancelById) => return Ok((all[0], vec![self.cancel_by_id(send, &all).await?])),
            Some(KeyedAction::Ask(key)) => {
                let cause = format!("unknown: no message has lately had the send-once key {key:?}");
                let unknown = Refusal {
                    origin: Origin::Broker(result::NOT_FOUND),
                    ..Refusal::new(code::NOT_FOUND, cause)
                };
                return self.find_first_send(send, &all, key).await?.ok_or(unknown);
            }
            Some(KeyedAction::Replace(key)) => Some(key.as_str()),
            None => None,
        };

        // It never goes to another broker instead. Two sends that raced could then both be stored,
        // or each cancel the other.
        let dedup_key = message.dedup_key.as_deref();
        let key = replaced_key.or(dedup_key).expect("the message is keyed");
        let place = match &message.message_group {
            Some(message_group) => place_of_group(route, message_group),
            None => Place::anywhere_on(broker_of_key(route, key)),
        };
        let others = Vec::from_iter(route.brokers.iter().filter(|broker| broker.name != place.broker.name));
        if let Some(dedup_key) = dedup_key
            && let Some(repeat) = self.find_first_send(send, &others, dedup_key).await?
        {
            return Ok(repeat);
        }
        // A transaction replaces at its commit.
        let receipts = match replaced_key.filter(|_| message.message_type != MessageType::Transaction) {
            Some(key) => self.replace(send, place, others, key).await?,
            None => self.send_to(send, place).await?,
        };
        Ok((place.broker, receipts))
    }

    /// A marker means one send, so it goes on to the others only if this broker has none with the id.
    async fn cancel_by_id(
        &self,
        send: Submission<'_>,
        brokers: &[&BrokerQueues],
    ) -> Result<SendReceipt, Refusal> {
        let (home, others): (Vec<_>, Vec<_>) =
            brokers.iter().copied().partition(|broker| broker.target == Target::Home);
        if !home.is_empty() {
            let answer = self.act_on(send, &home).await?;
            if !answer.as_ref().is_err_and(is_unknown) {
                return answer;
            }
        }
        self.act_on(send, &others).await?
    }

    /// The receipt of a repeat, if one of these brokers has had a message with this send-once key.
    async fn find_first_send<'a>(
        &self,
        send: Submission<'_>,
        brokers: &[&'a BrokerQueues],
        dedup_key: &str,
    ) -> Result<Option<Receipts<'a>>, Refusal> {
        let properties = properties::rejoin([(DEDUP_QUERY, dedup_key)]);
        let question = Submission {
            properties: &properties,
            body: &[],
            has_own_ids: false,
            purpose: Purpose::Sends,
            ..send
        };
        let mut failure = None;
        for (broker, answer) in brokers.iter().zip(self.send_to_each(question, brokers).await) {
            match answer {
                Ok(receipts) if matches!(receipts[..], [SendReceipt::Repeated { .. }]) => {
                    return Ok(Some((broker, receipts)));
                }
                Ok(_) => failure = Some(Refusal::malformed_response()),
                Err(refusal) if is_unknown(&refusal) => {}
                Err(refusal) => failure = Some(refusal),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// The other brokers are asked first, so nothing changes if one is down. The new message is then stored
    /// before their older ones are cancelled, so a later failure leaves both and never neither.
    async fn replace(
        &self,
        send: Submission<'_>,
        place: Place<'_>,
        others: Vec<&BrokerQueues>,
        key: &str,
    ) -> Result<Vec<SendReceipt>, Refusal> {
        let found = self.find_pending(send.call, &others, send.topic, key).await?;
        let mut with_older = Vec::new();
        for (broker, found) in others.into_iter().zip(found) {
            with_older.extend(found.pending.last().map(|older| (broker, older.position)));
        }
        let receipts = self.send_to(send, place).await?;
        if with_older.is_empty() || self.is_late_repeat(send, place.broker, key, &receipts).await? {
            return Ok(receipts);
        }

        let mut cancels = Vec::new();
        for (broker, older) in with_older {
            cancels.push(async move {
                // If the older message has gone, a replacement may have taken its place there, and have
                // cancelled this one. To cancel that too would leave neither.
                let older = older.0.to_string();
                let properties = properties::rejoin([(CANCEL_KEY, key), (CANCEL_IF_PENDING, &older)]);
                let cancel = Submission { properties: &properties, body: &[], has_own_ids: false, ..send };
                self.send_to(cancel, Place::anywhere_on(broker)).await
            });
        }
        let failure =
            join_all(cancels).await.into_iter().filter_map(Result::err).find(|refusal| !is_verdict(refusal));
        let Some(Refusal { code, cause, .. }) = failure else { return Ok(receipts) };
        Err(Refusal::new(
            code,
            format!("the new message is stored, and an older one may be pending too: {cause}"),
        ))
    }

    /// A repeat finishes the cancels of a replacement that failed half way, unless that is pending no more.
    async fn is_late_repeat(
        &self,
        send: Submission<'_>,
        broker: &BrokerQueues,
        key: &str,
        receipts: &[SendReceipt],
    ) -> Result<bool, Refusal> {
        let [SendReceipt::Repeated { first, .. }] = receipts else { return Ok(false) };
        let SendReceipt::Parked { position, .. } = **first else { return Ok(true) };
        let found = self.find_pending(send.call, &[broker], send.topic, key).await?;
        Ok(found[0].pending.iter().all(|pending| pending.position != position))
    }

    /// How the messages of a key stand on each of these brokers.
    pub async fn find_pending(
        &self,
        call: &Call,
        brokers: &[&BrokerQueues],
        topic: &str,
        key: &str,
    ) -> Result<Vec<ActionResult>, Refusal> {
        let target = MessageSelector::Key { topic: topic.into(), key: key.into() };
        let find = &ActionRequest { target, action: Action::Find };
        let mut searches = Vec::new();
        for broker in brokers {
            searches.push(async move {
                match self.upstream.query(&broker.target, Purpose::Lookups, call, request::ACT, find).await {
                    Err(refusal) if is_unknown(&refusal) => Ok(ActionResult::default()),
                    found => found,
                }
            });
        }
        try_join_all(searches).await
    }

    /// Carries out a cancel or a move on each broker, and adds up their receipts.
    ///
    /// The outer error is a broker's failure. The inner one is the verdict if none had anything pending.
    pub(super) async fn act_on(
        &self,
        send: Submission<'_>,
        brokers: &[&BrokerQueues],
    ) -> Result<Result<SendReceipt, Refusal>, Refusal> {
        let mut cancelled = None;
        let mut moved = 0;
        let mut latest_due_millis = 0;
        let mut too_late = Vec::new();
        let mut unknown = None;
        for answer in self.send_to_each(send, brokers).await {
            match answer.as_deref() {
                Ok([SendReceipt::Cancelled { count }]) => *cancelled.get_or_insert(0) += count,
                Ok([SendReceipt::Moved { count, due_millis }]) => {
                    moved += count;
                    latest_due_millis = latest_due_millis.max(*due_millis);
                }
                Ok(_) => return Err(Refusal::malformed_response()),
                Err(refusal) if is_too_late(refusal) => too_late.push(refusal.clone()),
                Err(refusal) if is_unknown(refusal) => unknown = Some(refusal.clone()),
                Err(refusal) => return Err(refusal.clone()),
            }
        }
        // The longest cause is the one that also tells of pending retries.
        let too_late = too_late.into_iter().max_by_key(|verdict| verdict.cause.len());
        // A cancel that takes nothing must not hide that one of the key's messages was released.
        Ok(match (cancelled, too_late, unknown) {
            _ if moved > 0 => Ok(SendReceipt::Moved { count: moved, due_millis: latest_due_millis }),
            (Some(count @ 1..), ..) => Ok(SendReceipt::Cancelled { count }),
            (_, Some(verdict), _) | (None, _, Some(verdict)) => Err(verdict),
            _ => Ok(SendReceipt::Cancelled { count: 0 }),
        })
    }

    async fn send_to_each(
        &self,
        send: Submission<'_>,
        brokers: &[&BrokerQueues],
    ) -> Vec<Result<Vec<SendReceipt>, Refusal>> {
        let mut sends = Vec::new();
        for broker in brokers {
            sends.push(self.send_to(send, Place::anywhere_on(broker)));
        }
        join_all(sends).await
    }
}

/// Whether the refusal says of a cancel or a move that it has found nothing to take.
pub(super) fn is_verdict(refusal: &Refusal) -> bool {
    is_too_late(refusal) || is_unknown(refusal)
}

pub(super) fn is_too_late(refusal: &Refusal) -> bool {
    refusal.origin == Origin::Broker(result::ILLEGAL_OPERATION)
}

/// Whether a broker has answered that it knows nothing of the key.
fn is_unknown(refusal: &Refusal) -> bool {
    matches!(refusal.origin, Origin::Broker(result::NOT_FOUND | result::NO_SUCH_TOPIC))
}
