//! Requests that the broker passes on to another client, whose response it passes back.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::properties::{self, REPLY_TO};
use duemq_model::units::{Monotonic, Position};

use super::{GroupRegistry, queries};
use crate::access::Principal;
use crate::command::ReplyToRequester;
use crate::context::{Context, Handled, JobState};
use crate::error::{Busy, Error, Limit};
use crate::produce::check_size;
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{Push, RelayedRequest, RelayedResponse, Reply};
use crate::session::{Caller, SessionId};

const RELAY_TIMEOUT: Duration = Duration::from_secs(10);
const EXPIRIES_PER_TURN: usize = 2048;

#[derive(Default)]
pub struct Relays {
    /// By the number of the request, which is also the order of their deadlines.
    open: BTreeMap<u64, Relay>,
    last_number: u64,
}

struct Relay {
    caller: Caller,
    recipient: SessionId,
    is_reply_to_requester: bool,
    deadline: Monotonic,
}

/// A request to push one message to a consumer, which waits for delivery to read that message.
pub struct DirectConsumption {
    principal: Principal,
    recipient: SessionId,
    group: String,
    client_id: String,
    offset_id: String,
}

impl DirectConsumption {
    pub fn new(
        context: &Context,
        consumers: &GroupRegistry,
        caller: Caller,
        group: &str,
        client_id: &str,
        offset_id: &str,
    ) -> Result<DirectConsumption, Error> {
        Ok(DirectConsumption {
            principal: context.principal(caller),
            recipient: session_of_consumer(consumers, group, client_id)?,
            group: group.into(),
            client_id: client_id.into(),
            offset_id: offset_id.into(),
        })
    }

    /// `position` is the one in the offset id, if that is an id of this broker's.
    pub fn read(
        self,
        context: &mut Context,
        reads: &mut Reads,
        caller: Caller,
        position: Option<Position>,
    ) -> Handled {
        reads.read(context, caller, Job::Fetch(Vec::from_iter(position)), ReadPurpose::ConsumeDirectly(self))
    }
}

fn session_of_consumer(consumers: &GroupRegistry, group: &str, client_id: &str) -> Result<SessionId, Error> {
    match consumers.members(group).find(|(id, _)| *id == client_id) {
        Some((_, member)) => Ok(member.session),
        None => Err(Error::ConsumerOffline { group: group.into(), client_id: client_id.into() }),
    }
}

impl Relays {
    pub fn reply_to_requester(
        &mut self,
        context: &Context,
        producers: &GroupRegistry,
        caller: Caller,
        reply: ReplyToRequester,
    ) -> Handled {
        check_size(context, &reply.message)?;
        let requester = properties::get(reply.message.properties, REPLY_TO).unwrap_or_default();
        let recipient =
            producers.connection_of(requester).ok_or_else(|| Error::RequesterOffline(requester.into()))?;
        let from = context.peer(caller.session).expect("a command comes from an open session");
        self.relay(context, caller, recipient, RelayedRequest::Reply { reply, from, time: context.time })
    }

    pub fn ask_consumer_status(
        &mut self,
        context: &Context,
        consumers: &GroupRegistry,
        caller: Caller,
        group: &str,
        client_id: &str,
        with_stacks: bool,
    ) -> Handled {
        let recipient = session_of_consumer(consumers, group, client_id)?;
        self.relay(
            context,
            caller,
            recipient,
            RelayedRequest::ConsumerStatus { group, client_id, with_stacks },
        )
    }

    pub fn consume_directly(
        &mut self,
        context: &Context,
        caller: Caller,
        request: &DirectConsumption,
        whole: Vec<Position>,
    ) -> Handled {
        let DirectConsumption { principal, recipient, group, client_id, offset_id } = request;
        principal.require_messages(context, &whole, Perm::SUB)?;
        let found = queries::still_held(context, whole);
        if found.is_empty() {
            return Err(Error::NoMessageWithOffsetId(offset_id.clone()));
        }
        let message = context.messages(&found);
        self.relay(
            context,
            caller,
            *recipient,
            RelayedRequest::ConsumeDirectly { group, client_id, offset_id, message },
        )
    }

    fn relay(
        &mut self,
        context: &Context,
        caller: Caller,
        recipient: SessionId,
        request: RelayedRequest,
    ) -> Handled {
        if self.open.len() >= limits::RELAYED_REQUESTS {
            return Err(Limit::RelayedRequests.into());
        }
        let number = self.last_number + 1;
        let is_reply_to_requester = matches!(request, RelayedRequest::Reply { .. });
        if !context.push(recipient, Push::Relayed { id: number as i32, request }) {
            return Err(Busy::RecipientCongested.into());
        }
        self.last_number = number;
        let deadline = context.monotonic + RELAY_TIMEOUT;
        self.open.insert(number, Relay { caller, recipient, is_reply_to_requester, deadline });
        Ok(())
    }

    /// An id for a request of the broker's own, whose response is not passed on.
    pub fn unused_id(&mut self) -> i32 {
        self.last_number += 1;
        self.last_number as i32
    }

    /// Passes a response back. `id` is the low half of its request's number.
    pub fn receive(&mut self, context: &mut Context, from: SessionId, id: i32, response: RelayedResponse) {
        let age = (self.last_number as u32).wrapping_sub(id as u32);
        let number = self.last_number.wrapping_sub(age.into());
        let Some(relay) = self.open.get(&number).filter(|relay| relay.recipient == from) else { return };
        let caller = relay.caller;
        self.open.remove(&number);
        if context.is_congested(caller.session) {
            context.refuse(caller, &Busy::CallerCongested.into());
        } else {
            context.respond(caller, Reply::Relayed(response));
        }
    }

    /// Refuses the requests whose recipients have not responded in time.
    pub fn expire(&mut self, context: &mut Context) -> JobState {
        for _ in 0..EXPIRIES_PER_TURN {
            let Some(oldest) =
                self.open.first_entry().filter(|oldest| oldest.get().deadline <= context.monotonic)
            else {
                return JobState::Idle;
            };
            let relay = oldest.remove();
            let error =
                if relay.is_reply_to_requester { Error::RequesterSilent } else { Error::ConsumerSilent };
            context.refuse(relay.caller, &error);
        }
        JobState::HasMore
    }
}
