//! Commands that find pending messages and act on them: recalls, and the command line's
//! cancels and reschedules.
//!
//! Each begins a look-up, and is finished in the step in which that ends.

use std::net::SocketAddr;

use duemq_model::access::Perm;
use duemq_model::admin::{Action, ActionRequest, CancelVerdict, MessageSelector};
use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::lane::Lane;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::recall::RecallHandle;
use duemq_model::record::{CloseReason, Record};
use duemq_model::units::{Position, TopicId};

use super::lookups::{LookupKey, Scope};
use super::{Label, Lookups, PendingAction, PendingRetries, SearchResult, Subject, export, listing, tickets};
use crate::access::AuditLog;
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::metadata::topics;
use crate::reply::Reply;
use crate::reports::Report;
use crate::session::Caller;

/// An export sends what is left of a delay, so the due time moves by as long as that send takes.
const MAX_EXPORT_SHIFT_MILLIS: u64 = 2000;

/// A recall that waits for its look-up.
pub struct PendingRecall {
    handle: RecallHandle,
    topic: TopicId,
    method: RecallMethod,
}

/// How a recall finds its message. All sends of one message object have the same id.
#[derive(Clone, Copy)]
enum RecallMethod {
    /// By the position in the handle, which names one send.
    Position(Position),
    /// By id and exact due time, for a handle that has no position.
    Id,
    /// By id and a due time that is near, since the position holds another message or none.
    /// The message has expired, or the handle is older than an export or a restore.
    IdAfterMove,
}

pub fn recall(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    topic: &str,
    handle: RecallHandle,
) -> Handled {
    let topic = topics::find(context.state(), topic)?;
    if handle.topic != topic.name || handle.broker != context.settings.identity.name {
        return Err(Error::ForeignHandle { topic: handle.topic, broker: handle.broker });
    }
    let key = match handle.position {
        Some(position) => LookupKey::Positions(vec![position]),
        None => key_for_id(context, &[], &handle.id),
    };
    let method = handle.position.map_or(RecallMethod::Id, RecallMethod::Position);
    let subject = Subject::Resolved { key, scope: Scope::Topic(topic.id) };
    let recall = PendingRecall { handle, topic: topic.id, method };
    lookups.enqueue(context, caller, vec![subject], PendingAction::Recall(recall));
    Ok(())
}

pub fn finish_recall(
    context: &mut Context,
    lookups: &mut Lookups,
    caller: Caller,
    recall: PendingRecall,
    mut found: SearchResult,
) -> Handled {
    let PendingRecall { handle, topic, method } = recall;
    let due_difference = |parked: &Parked| parked.entry.time.millis().abs_diff(handle.due_millis);
    let doomed = match method {
        RecallMethod::Position(position) if has_id(context, position, &handle.id) => {
            std::mem::take(&mut found.pending)
        }
        RecallMethod::Position(_) => {
            let key = LookupKey::Hash(keys::of_id(context.journal.secret(), &handle.id));
            let subject = Subject::Resolved { key, scope: Scope::Topic(topic) };
            let again = PendingRecall { handle, topic, method: RecallMethod::IdAfterMove };
            lookups.enqueue_first(context, caller, vec![subject], PendingAction::Recall(again));
            return Ok(());
        }
        RecallMethod::Id => found.take_send(|parked| due_difference(parked) == 0),
        RecallMethod::IdAfterMove => {
            let is_near = |parked: &mut Parked| due_difference(parked) <= MAX_EXPORT_SHIFT_MILLIS;
            let near: Vec<_> = found.pending.extract_if(.., is_near).collect();
            if near.len() > 1 {
                return Err(Error::AmbiguousHandle { id: handle.id, sends: near.len() });
            }
            near
        }
    };
    if doomed.is_empty() && found.verdict_on_closed() != CancelVerdict::AlreadyCancelled {
        return Err(tickets::not_cancelled(
            found.verdict_on_closed(),
            format!("the message {:?}", handle.id),
        ));
    }
    export::check_unclaimed(context.state(), &doomed)?;
    tickets::close_all(context, &doomed, CloseReason::Cancelled);
    context.succeed(caller, Reply::Recalled { id: &handle.id })
}

/// Whether the message at a position that delivery has just read has this client's id, or none at all.
fn has_id(context: &Context, position: Position, id: &str) -> bool {
    match context.log.read(position).map(|stored| stored.record) {
        Some(Record::Message(message)) => {
            properties::get(message.properties, UNIQUE_KEY).is_none_or(|own| own == id)
        }
        _ => false,
    }
}

/// What an action needs on the topic of each message.
pub fn permission_for(action: Action) -> Perm {
    if matches!(action, Action::Find) { Perm::BOTH } else { Perm::PUB }
}

/// `followers` are the addresses of this broker's followers, which show offset ids of their own.
pub fn act(
    context: &mut Context,
    lookups: &mut Lookups,
    audit: &mut AuditLog,
    followers: &[SocketAddr],
    caller: Caller,
    request: ActionRequest,
) -> Handled {
    let ActionRequest { target, action } = request;
    let what = match &target {
        MessageSelector::Id(id) => format!("the message {id:?}"),
        MessageSelector::Key { topic, key } => format!("the key {key:?} of {topic}"),
        MessageSelector::Positions(_) => "listed messages".into(),
    };
    let permitted = |includes_retries| Scope::Permitted {
        principal: context.principal(caller),
        needed: permission_for(action),
        includes_retries,
    };
    let retry_subjects = match (&target, action) {
        (MessageSelector::Key { topic, key }, Action::Cancel | Action::CancelWithRetries) => {
            Some(PendingRetries::subjects(topic, key))
        }
        (_, Action::CancelWithRetries) => return Err(Error::RetriesNeedKey),
        _ => None,
    };
    let subject = match target {
        MessageSelector::Id(id) => {
            let key = key_for_id(context, followers, &id);
            // A retry has the client's id of its original, and is another message.
            Subject::Resolved { scope: permitted(matches!(key, LookupKey::Positions(_))), key }
        }
        MessageSelector::Key { topic, key } => {
            topics::find(context.state(), &topic)?;
            Subject::InTopic { topic, label: Label::Key(key) }
        }
        MessageSelector::Positions(positions) => {
            listing::check_position_count(&positions)?;
            Subject::Resolved { key: LookupKey::Positions(positions), scope: permitted(true) }
        }
    };
    match action {
        Action::Find | Action::HandOver => {}
        Action::Cancel => audit.record(context, caller, &format!("cancel {what}")),
        Action::CancelWithRetries => {
            audit.record(context, caller, &format!("cancel {what}, with its retries"))
        }
        Action::Reschedule(when) => audit.record(context, caller, &format!("reschedule {what}: {when:?}")),
    }
    let subjects = [subject].into_iter().chain(retry_subjects.into_iter().flatten()).collect();
    lookups.enqueue(context, caller, subjects, PendingAction::Act(action));
    Ok(())
}

/// Carries out an action. A `Find` can list megabytes, so it gives a report that is still to be made.
pub fn finish_act(
    context: &mut Context,
    caller: Caller,
    action: Action,
    subject: &Subject,
    results: Vec<SearchResult>,
) -> Result<Option<Report>, Error> {
    let mut results = results.into_iter();
    let mut found = results.next().expect("an action has a subject");
    let retries = PendingRetries::take(&mut results);
    let mut result = found.counts();
    if matches!(action, Action::Cancel | Action::CancelWithRetries | Action::Reschedule(_)) {
        export::check_unclaimed(context.state(), &found.pending)?;
    }
    match (action, subject) {
        (Action::Find, _) => {
            found.pending.retain(|parked| parked.ticket.lane != Lane::HALF);
            return Ok(Some(Report::of_pending(result, found.pending)));
        }
        (Action::HandOver, _) => export::hand_over(context, &found.pending)?,
        (Action::Cancel | Action::CancelWithRetries, Subject::InTopic { label: Label::Key(key), .. })
            if !found.pending.is_empty() =>
        {
            let topic = found.pending[0].entry.queue.topic;
            tickets::clear_key(context, topic, key, &mut found, CloseReason::Cancelled);
        }
        (Action::Cancel | Action::CancelWithRetries, _) => {
            tickets::close_all(context, &found.pending, CloseReason::Cancelled)
        }
        (Action::Reschedule(when), _) => {
            if let Some(first) = tickets::reschedule(context, &found.pending, when)? {
                result.pending.push(listing::pending_message(context.state(), &first));
            }
        }
    }
    if matches!(action, Action::CancelWithRetries) {
        result.done += retries.stop(context);
    }
    result.pending_retries = retries.count(context.state());
    context.respond(caller, Reply::Acted(result));
    Ok(None)
}

/// What to search for by either of a message's ids.
fn key_for_id(context: &Context, followers: &[SocketAddr], id: &str) -> LookupKey {
    match position_in_offset_id(context, followers, id) {
        Some(position) => LookupKey::Positions(vec![position]),
        None => LookupKey::Hash(keys::of_id(context.journal.secret(), id)),
    }
}

/// The position in an offset id of this broker, of any that has led it, or of one of these followers.
pub fn position_in_offset_id(context: &Context, followers: &[SocketAddr], id: &str) -> Option<Position> {
    let at_leader = context.state().position_of(context.settings.identity.address, id);
    at_leader.or_else(|| followers.iter().find_map(|&follower| OffsetId::parse(follower, id)))
}
