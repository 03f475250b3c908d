//! Requests about a key in a topic that other brokers may have too.
//!
//! This broker's gateway carries those out on all of them, as it does for its own clients.

use duemq_model::units::Monotonic;

use super::commits::{self, PendingCommit};
use super::send::with_messages;
use super::{QueuedSend, RefusedSends, keyed};
use crate::command::{BatchEntry, SendRequest};
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::input::HandOverOutcome;
use crate::reply::{HandedKind, HandedRequest, Push, Reply};
use crate::schedule::{HandOver, Lookups, PendingAction};
use crate::session::{Caller, Sender, SessionId};

pub enum SharedRequest {
    /// It has passed every check that needs no search.
    Send(QueuedSend, Sender),
    Commit(PendingCommit),
}

/// What has come of giving a request to the gateway.
pub enum Offer {
    Taken,
    /// The gateway's connection has closed, or is congested.
    NotTaken,
    /// The other brokers have no part in the request any more.
    Needless,
}

impl SharedRequest {
    pub fn offer(&self, context: &Context, gateway: SessionId, number: u64, give_up_at: Monotonic) -> Offer {
        let push = |kind, sender: &Sender, send: SendRequest, messages: &[BatchEntry]| {
            if !context.may_share_topic(send.topic) {
                return Offer::Needless;
            }
            let has_topic = context.state().topics.named(send.topic).is_some();
            let request = HandedRequest {
                number,
                kind,
                sender,
                time: context.time,
                give_up_at,
                has_topic,
                send,
                messages,
            };
            if context.push(gateway, Push::HandOver(request)) { Offer::Taken } else { Offer::NotTaken }
        };
        match self {
            SharedRequest::Send(send, sender) => {
                let entries = send.entries();
                let request = send.request(&entries);
                let kind = if request.batch.is_some() { HandedKind::Batch } else { HandedKind::Send };
                let offered = with_messages(request, send.born_host, |messages| {
                    let entries = Vec::from_iter(messages.iter().map(|message| entry_of(message.request)));
                    Ok(push(kind, sender, request, &entries))
                });
                offered.expect("the send has passed these checks before")
            }
            SharedRequest::Commit(commit) => match commit.as_send(context.state()) {
                Some(send) => push(HandedKind::Commit, &commit.sender, send, &[entry_of(send)]),
                None => Offer::Needless,
            },
        }
    }
}

fn entry_of(send: SendRequest) -> BatchEntry {
    BatchEntry { flag: send.flag, properties: send.properties, body: send.body }
}

/// Responds with the gateway's outcome, or puts what is left for this broker back at the front of the line.
pub fn finish_hand_over(
    context: &Context,
    lookups: &mut Lookups,
    refused_sends: &mut RefusedSends,
    caller: Caller,
    hand_over: HandOver,
) -> Handled {
    match hand_over.into_outcome() {
        (SharedRequest::Send(send, _), HandOverOutcome::Alone) => {
            let subjects = with_messages(send.request(&send.entries()), send.born_host, |messages| {
                Ok(keyed::subjects_of(messages))
            })?;
            lookups.enqueue_first(context, caller, subjects, PendingAction::Send(send));
        }
        (SharedRequest::Send(..), HandOverOutcome::Sent(sent)) => {
            context.respond(caller, Reply::SentByGateway(&sent));
        }
        (SharedRequest::Send(send, _), HandOverOutcome::Refused(error)) => {
            refused_sends.note(context, caller, send.request(&send.entries()), &error);
            return Err(error);
        }
        (SharedRequest::Commit(commit), HandOverOutcome::Alone) => {
            commits::resume(context, lookups, caller, commit, None);
        }
        (SharedRequest::Commit(commit), HandOverOutcome::Removed(count)) => {
            commits::resume(context, lookups, caller, commit, Some(Ok(count)));
        }
        (SharedRequest::Commit(commit), HandOverOutcome::Refused(error)) if error.is_verdict() => {
            commits::resume(context, lookups, caller, commit, Some(Err(error)));
        }
        // The transaction stays open, and its producer is asked about it.
        (SharedRequest::Commit(_), HandOverOutcome::Refused(error)) => return Err(error),
        (SharedRequest::Send(..), HandOverOutcome::Removed(_))
        | (SharedRequest::Commit(_), HandOverOutcome::Sent(_)) => return Err(Error::WrongGatewayOutcome),
    }
    Ok(())
}
