//! What a consumer does with a lease: it acknowledges the message, changes its time, or gives it up.

use std::collections::BTreeMap;

use duemq_model::admin::{LeaseAction, LeaseStatus, SettleRequest};
use duemq_model::limits;
use duemq_remoting::Frame;
use duemq_remoting::codes::request;

use super::renewals::Source;
use super::{Gateway, Method, group_name, overall_status, topic_name};
use crate::call::Call;
use crate::proto::{
    AckMessageReply, AckMessageRequest, ChangeInvisibleDurationReply, ChangeInvisibleDurationRequest,
    ForwardToDeadLettersRequest, Resource, Span, Status, code,
};
use crate::refusal::Refusal;
use crate::upstream::{Purpose, Request};

/// A broker's name and its handle are far shorter together.
const HANDLE_LEN_MAX: usize = 512;

/// The handle that a consumer gets. It names the broker, so that any gateway can settle the lease.
pub fn receipt_handle(broker: &str, lease: &str) -> String {
    format!("{broker} {lease}")
}

/// The broker's name, and the broker's own handle.
fn split_handle(handle: &str) -> Result<(&str, &str), Refusal> {
    handle.split_once(' ').filter(|_| handle.len() <= HANDLE_LEN_MAX).ok_or_else(invalid_handle)
}

fn invalid_handle() -> Refusal {
    Refusal::new(code::BAD_HANDLE, "the broker has not given this receipt handle to this group")
}

/// A repeat of an acknowledgement or of a dead letter finds its message settled, which is what it wants.
fn verdict(status: LeaseStatus, action: LeaseAction) -> Result<(), Refusal> {
    match (status, action) {
        (LeaseStatus::Settled, LeaseAction::Extend { .. }) => Err(Refusal::new(
            code::BAD_HANDLE,
            "the message is acknowledged, is a dead letter or has expired",
        )),
        (LeaseStatus::Done | LeaseStatus::Settled, _) => Ok(()),
        (LeaseStatus::Stale, _) => Err(Refusal::new(
            code::BAD_HANDLE,
            "the lease has ended, and the message is given out again or is a dead letter",
        )),
        (LeaseStatus::Invalid, _) => Err(invalid_handle()),
    }
}

/// The body of a request to settle leases.
pub fn settle_body(source: &Source, handles: Vec<String>, action: LeaseAction) -> Vec<u8> {
    serde_json::to_vec(&SettleRequest { group: source.group.clone(), handles, action })
        .expect("the request is JSON")
}

/// The status of each of `count` handles.
pub fn read_statuses(response: &Frame, count: usize) -> Result<Vec<LeaseStatus>, Refusal> {
    let statuses = response.json_body::<Vec<LeaseStatus>>().ok();
    statuses.filter(|statuses| statuses.len() == count).ok_or_else(Refusal::malformed_response)
}

impl Gateway {
    pub(super) async fn acknowledge(
        &self,
        call: &Call,
        request: AckMessageRequest,
    ) -> Result<AckMessageReply, Refusal> {
        let group = group_name(&request.group)?;
        let topic = topic_name(&request.topic)?;
        let mut entries = request.entries;
        if !(1..=limits::HANDLES_PER_REQUEST).contains(&entries.len()) {
            let cause = format!("an acknowledgement has 1 to {} entries", limits::HANDLES_PER_REQUEST);
            return Err(Refusal::new(code::BAD_REQUEST, cause));
        }
        let handles = Vec::from_iter(entries.iter().map(|entry| entry.receipt_handle.as_str()));
        let verdicts = self.settle_all(call, group, topic, &handles, LeaseAction::Acknowledge).await;
        if let Some(refusal) = verdicts.iter().find_map(|verdict| verdict.as_ref().err()) {
            self.note_refusal(&call.connection, Method::AckMessage, refusal);
        }
        for (entry, verdict) in entries.iter_mut().zip(verdicts) {
            entry.status = verdict.map_or_else(|refusal| refusal.status(), |()| Status::ok());
        }
        Ok(AckMessageReply { status: overall_status(entries.iter().map(|entry| &entry.status)), entries })
    }

    /// Gives a verdict on each of a consumer's handles, which may be from several brokers.
    pub async fn settle_all(
        &self,
        call: &Call,
        group: &str,
        topic: &str,
        handles: &[&str],
        action: LeaseAction,
    ) -> Vec<Result<(), Refusal>> {
        let mut verdicts = vec![Err(invalid_handle()); handles.len()];
        let mut by_broker: BTreeMap<&str, (Vec<usize>, Vec<String>)> = BTreeMap::new();
        for (place, handle) in handles.iter().enumerate() {
            if let Ok((broker, lease)) = split_handle(handle) {
                let (places, leases) = by_broker.entry(broker).or_default();
                places.push(place);
                leases.push(lease.into());
            }
        }
        for (broker, (places, leases)) in by_broker {
            if self.is_unknown_broker(topic, broker).await {
                continue;
            }
            let source = Source { broker: broker.into(), group: group.into(), topic: topic.into() };
            let settled = self.settle(call, &source, leases, action).await;
            for (number, place) in places.into_iter().enumerate() {
                verdicts[place] = match &settled {
                    Ok(statuses) => verdict(statuses[number], action),
                    Err(refusal) => Err(refusal.clone()),
                };
            }
        }
        verdicts
    }

    /// Whether no broker of this name has the topic, not even one that is down.
    async fn is_unknown_broker(&self, topic: &str, broker: &str) -> bool {
        if self.upstream.locate(topic, broker).await.is_ok() {
            return false;
        }
        let route = Box::pin(self.upstream.whole_route(topic)).await;
        route.is_ok_and(|route| route.brokers.iter().all(|known| known.name != broker))
    }

    /// The handle stays the same. SDKs take it from a refusal too, so every reply has it.
    pub(super) async fn change_invisibility(
        &self,
        call: &Call,
        request: ChangeInvisibleDurationRequest,
    ) -> ChangeInvisibleDurationReply {
        let changed = match request
            .invisible_for
            .and_then(Span::duration)
            .filter(|time| *time <= limits::MAX_LEASE)
        {
            Some(time) => {
                let invisible_ms = time.as_micros().div_ceil(1000) as u64;
                let action =
                    LeaseAction::Extend { invisible_ms, is_uncounted: request.is_uncounted == Some(true) };
                self.settle_one(call, &request.group, &request.topic, &request.receipt_handle, action).await
            }
            None => Err(Refusal::new(code::BAD_INVISIBLE_TIME, "a message is made invisible for 0 to 12 h")),
        };
        let status = changed.map_or_else(
            |refusal| {
                self.note_refusal(&call.connection, Method::ChangeInvisibleDuration, &refusal);
                refusal.status()
            },
            |()| Status::ok(),
        );
        ChangeInvisibleDurationReply { status, receipt_handle: request.receipt_handle }
    }

    pub(super) async fn make_dead_letter(
        &self,
        call: &Call,
        request: ForwardToDeadLettersRequest,
    ) -> Result<(), Refusal> {
        self.settle_one(
            call,
            &request.group,
            &request.topic,
            &request.receipt_handle,
            LeaseAction::DeadLetter,
        )
        .await
    }

    async fn settle_one(
        &self,
        call: &Call,
        group: &Option<Resource>,
        topic: &Option<Resource>,
        handle: &str,
        action: LeaseAction,
    ) -> Result<(), Refusal> {
        let (broker, lease) = split_handle(handle)?;
        let source = Source {
            broker: broker.into(),
            group: group_name(group)?.into(),
            topic: topic_name(topic)?.into(),
        };
        verdict(self.settle(call, &source, vec![lease.into()], action).await?[0], action)
    }

    /// `handles` are the broker's own. None of them is renewed from here on.
    pub(super) async fn settle(
        &self,
        call: &Call,
        source: &Source,
        handles: Vec<String>,
        action: LeaseAction,
    ) -> Result<Vec<LeaseStatus>, Refusal> {
        self.renewals.remove(call, &handles);
        let count = handles.len();
        let body = settle_body(source, handles, action);
        let request = Request {
            code: request::SETTLE,
            client: Some(call.on_behalf()),
            body: &body,
            ..Request::default()
        };
        let response = self.upstream.call(&source.topic, &source.broker, Purpose::Consuming, request).await?;
        read_statuses(&response, count)
    }
}
