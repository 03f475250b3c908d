//! Sends with a send-once key, of which only the first is stored.

use duemq_model::keys;
use duemq_model::metrics::Counter;
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::send_once::FirstSend;
use rustc_hash::{FxHashMap, FxHashSet};

use super::message::IncomingMessage;
use crate::context::Context;
use crate::reply::Receipt;
use crate::schedule::{SearchResult, Subject};

fn key_of<'a>(message: &IncomingMessage<'a>) -> Option<&'a str> {
    message.options.send_once_key.or(message.options.send_once_query)
}

/// Each key once, in the order of the messages that first have them.
fn distinct_keys<'a>(messages: &[IncomingMessage<'a>]) -> impl Iterator<Item = &'a str> {
    let mut seen = FxHashSet::default();
    messages.iter().filter_map(key_of).filter(move |key| seen.insert(*key))
}

/// Whether these messages can be stored without a search, as none can be a repeat.
pub fn are_all_new(context: &Context, messages: &[IncomingMessage]) -> bool {
    messages.iter().filter_map(key_of).all(|key| {
        let Some(topic) = context.state().topics.named(messages[0].request.topic) else { return true };
        !context.journal.may_have_send_once_key(keys::of_send_once(context.journal.secret(), topic.id, key))
    })
}

pub fn subjects(messages: &[IncomingMessage]) -> impl Iterator<Item = Subject> {
    let topic = messages[0].request.topic;
    distinct_keys(messages).map(|key| Subject::FirstSend { topic: topic.into(), key: key.into() })
}

/// The earlier messages that those of one send repeat. It follows the send's own messages as they are stored.
#[derive(Default)]
pub struct FirstSends<'a> {
    by_key: FxHashMap<&'a str, FirstSend>,
    /// The client's id of the first message, for each repeat so far.
    pub repeated_ids: Vec<String>,
}

impl<'a> FirstSends<'a> {
    /// `found` is in the order of `subjects`.
    pub fn new(
        messages: &[IncomingMessage<'a>],
        found: impl Iterator<Item = SearchResult>,
    ) -> FirstSends<'a> {
        let known =
            distinct_keys(messages).zip(found).filter_map(|(key, found)| Some((key, found.first_send?)));
        FirstSends { by_key: known.collect(), repeated_ids: Vec::new() }
    }

    pub fn is_repeat(&self, message: &IncomingMessage) -> bool {
        key_of(message).is_some_and(|key| self.by_key.contains_key(key))
    }

    /// The receipt for a message that is a repeat.
    pub fn repeat(&mut self, context: &Context, message: &IncomingMessage) -> Option<Receipt> {
        let FirstSend { position, ref id, queue, offset, due } = *self.by_key.get(key_of(message)?)?;
        context.metrics.add(Counter::RepeatedSends, 1);
        self.repeated_ids.push(id.clone());
        Some(Receipt::Repeated { position, queue, offset, due })
    }

    /// Takes a message that has just been stored.
    pub fn note_stored(&mut self, context: &mut Context, message: &IncomingMessage<'a>, receipt: Receipt) {
        let (Some(key), Receipt::Stored { position, queue, offset, due }) = (key_of(message), receipt) else {
            return;
        };
        let hash = keys::of_send_once(context.journal.secret(), queue.topic, key);
        context.journal.note_send_once_key(hash, position);
        if message.request.batch.is_some() {
            let id = properties::get(message.request.properties, UNIQUE_KEY).unwrap_or_default().into();
            self.by_key.insert(key, FirstSend { position, id, queue, offset, due });
        }
    }
}
