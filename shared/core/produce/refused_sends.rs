//! The latest sends that were refused, so that `duemq why` can tell of a message that was never stored,
//! and the count of refusals for each topic's account.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use duemq_model::diagnostics::{MessageName, REFUSED_SENDS_KEPT, RefusedSend};
use duemq_model::keys::{self, KeyHash};
use duemq_model::properties::{self, CANCEL_KEY, KEYS, MOVE_KEY, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::Record;
use duemq_model::segment::StoreSecret;
use duemq_model::units::{Monotonic, TopicId};

use crate::command::SendRequest;
use crate::context::{Context, Handled};
use crate::error::Error;
use crate::reply::Reply;
use crate::session::Caller;

/// The ids and keys that are kept of one send, which may be a batch.
const MAX_KEYS_PER_SEND: usize = 256;
const MAX_TEXT_LEN: usize = 300;
const MAX_SENDS_PER_REPLY: usize = 8;
/// On a full disk the counts are logged this seldom, since they take of what is reserved for releases.
const LOG_INTERVAL_ON_FULL_DISK: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct RefusedSends {
    /// Oldest first. A restart forgets them.
    sends: VecDeque<KeyedRefusal>,
    /// The refusals that are not in their topics' accounts yet.
    unlogged: BTreeMap<TopicId, u64>,
    last_logged: Monotonic,
}

struct KeyedRefusal {
    send: RefusedSend,
    keys: Vec<KeyHash>,
}

impl RefusedSends {
    pub fn note(&mut self, context: &Context, caller: Caller, request: SendRequest, error: &Error) {
        let Some(from) = context.peer(caller.session).filter(|_| !error.is_verdict()) else { return };
        if let Some(topic) =
            context.state().topics.named(request.topic).filter(|_| context.state().accounts.is_some())
        {
            *self.unlogged.entry(topic.id).or_default() += 1;
        }
        let cut = |text: &str| text[..text.floor_char_boundary(MAX_TEXT_LEN)].into();
        let send = RefusedSend {
            time: context.time,
            from,
            topic: cut(request.topic),
            cause: cut(&error.to_string()),
        };
        let of_entries = request.batch.unwrap_or_default().iter().map(|entry| entry.properties);
        let all_properties = of_entries.take(MAX_KEYS_PER_SEND).chain([request.properties]);
        let keys = keys_in(context.journal.secret(), all_properties);
        if self.sends.len() == REFUSED_SENDS_KEPT {
            self.sends.pop_front();
        }
        self.sends.push_back(KeyedRefusal { send, keys });
    }

    /// Adds the refusals to their topics' accounts from time to time.
    pub fn tick(&mut self, context: &mut Context) {
        let is_disk_full = context.journal.disk().shortage.is_some();
        if !is_disk_full || context.monotonic - self.last_logged >= LOG_INTERVAL_ON_FULL_DISK {
            self.log_counts(context);
        }
    }

    /// Adds them now, unless nothing can be committed.
    pub fn log_counts(&mut self, context: &mut Context) {
        if self.unlogged.is_empty() || context.journal.replica_stall().is_some() {
            return;
        }
        self.last_logged = context.monotonic;
        for (topic, count) in std::mem::take(&mut self.unlogged) {
            if context.state().topics.get(topic).is_some() {
                context.journal.append(&Record::Refusals { topic, count, time: context.time });
            }
        }
    }

    pub fn list(&self, context: &Context, caller: Caller, name: &MessageName) -> Handled {
        let secret = context.journal.secret();
        let is_meant = |refusal: &&KeyedRefusal, key| match name {
            MessageName::Id(_) => refusal.keys.contains(key),
            MessageName::Key { topic, .. } => {
                (topic.is_empty() || refusal.send.topic == *topic) && refusal.keys.contains(key)
            }
        };
        let key = match name {
            MessageName::Id(id) => hash_of_id(secret, id),
            MessageName::Key { key, .. } => hash_of_key(secret, key),
        };
        let newest = self.sends.iter().rev().filter(|refusal| is_meant(refusal, &key));
        let sends = newest.map(|refusal| &refusal.send).take(MAX_SENDS_PER_REPLY).collect();
        context.succeed(caller, Reply::RefusedSends(sends))
    }
}

/// People type an id in either case.
fn hash_of_id(secret: StoreSecret, id: &str) -> KeyHash {
    keys::of_id(secret, &id.to_uppercase())
}

/// The send's topic may not exist, and so has no id to hash.
fn hash_of_key(secret: StoreSecret, key: &str) -> KeyHash {
    keys::of_key(secret, TopicId::default(), key)
}

fn keys_in<'a>(secret: StoreSecret, all_properties: impl Iterator<Item = &'a str>) -> Vec<KeyHash> {
    let mut hashes = Vec::new();
    for (property, value) in all_properties.flat_map(properties::pairs) {
        let room = MAX_KEYS_PER_SEND - hashes.len();
        match property {
            UNIQUE_KEY if room > 0 => hashes.push(hash_of_id(secret, value)),
            KEYS | REPLACE_KEY | CANCEL_KEY | MOVE_KEY => {
                hashes.extend(value.split(' ').take(room).map(|key| hash_of_key(secret, key)));
            }
            _ => {}
        }
    }
    hashes
}
