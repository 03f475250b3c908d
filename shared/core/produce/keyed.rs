//! What a send's keys make it look up before it is carried out, and what it has found then.

use duemq_model::admin::CancelVerdict;
use duemq_model::record::Record;

use super::QueuedSend;
use super::message::IncomingMessage;
use super::options::Removal;
use super::removals::{RemovalRequests, RemovalTargets};
use super::send_once::{self, FirstSends};
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::schedule::{Lookups, PendingAction, SearchResult, Subject};
use crate::session::Caller;

/// What the keys of one send lead to. By default that is nothing.
#[derive(Default)]
pub struct KeyedTargets<'a> {
    pub removals: RemovalTargets<'a>,
    pub first_sends: FirstSends<'a>,
}

impl<'a> KeyedTargets<'a> {
    /// `found` is in the order of `subjects_of`.
    pub fn new(
        context: &Context,
        send: &QueuedSend,
        messages: &[IncomingMessage<'a>],
        found: Vec<SearchResult>,
    ) -> Result<KeyedTargets<'a>, Error> {
        let mut requests = removals_in(messages);
        if send.is_late_cancel {
            requests.look_for_retries();
        }
        let mut found = found.into_iter();
        let stored = messages.iter().filter(|message| !message.is_only_request()).count();
        let removals = requests.into_targets(context, &mut found, stored)?;
        Ok(KeyedTargets { removals, first_sends: FirstSends::new(messages, found) })
    }
}

fn removals_in<'a>(messages: &[IncomingMessage<'a>]) -> RemovalRequests<'a> {
    let removing = messages.iter().filter(|message| message.removal().is_some());
    RemovalRequests::new(messages[0].request.topic, removing.map(|message| message.options))
}

pub fn needs_search(context: &Context, messages: &[IncomingMessage]) -> bool {
    messages.iter().any(|message| message.removal().is_some()) || !send_once::are_all_new(context, messages)
}

pub fn subjects_of(messages: &[IncomingMessage]) -> Vec<Subject> {
    let mut subjects = removals_in(messages).subjects();
    subjects.extend(send_once::subjects(messages));
    subjects
}

/// Refuses what a store of an older format cannot hold.
pub fn check_format(context: &Context, messages: &[IncomingMessage]) -> Handled {
    let format = context.journal.format();
    if format >= Record::KEYED_FORMAT {
        return Ok(());
    }
    for IncomingMessage { options, .. } in messages {
        if options.send_once_key.is_some() {
            return Err(Error::KeysNeedUpgrade { feature: "a send-once key", format });
        }
        if options.is_transaction && options.removal().is_some() {
            return Err(Error::KeysNeedUpgrade {
                feature: "a transaction that cancels, replaces or moves",
                format,
            });
        }
    }
    Ok(())
}

/// Whether a send is one cancel by key that is too late, and has not looked for the key's retries.
/// Most cancels are in time, and those are spared that search.
pub fn is_late_cancel(send: &QueuedSend, found: &[SearchResult]) -> bool {
    let [found] = found else { return false };
    found.pending.is_empty()
        && found.verdict_on_closed() == CancelVerdict::TooLate
        && matches!(send.as_one_message().and_then(|message| message.removal()), Some(Removal::CancelKey(_)))
}

/// Has a late cancel search again, so that its verdict can tell of retries.
pub fn look_for_retries(context: &Context, lookups: &mut Lookups, caller: Caller, mut send: QueuedSend) {
    let mut requests = removals_in(&[send.as_one_message().expect("the send is one cancel")]);
    requests.look_for_retries();
    let subjects = requests.subjects();
    send.is_late_cancel = true;
    lookups.enqueue_first(context, caller, subjects, PendingAction::Send(send));
}
