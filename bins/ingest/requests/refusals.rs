//! Saying no, and remembering the latest sends that got that answer.

use std::collections::VecDeque;

use duemq_model::diagnostics::{MessageName, REFUSED_SENDS_KEPT, RefusedSend};
use duemq_model::keys::{self, KeyHash};
use duemq_model::metrics::Counter;
use duemq_model::properties::{self, CANCEL_KEY, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::segment::StoreSecret;
use duemq_model::units::TopicId;
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal, batch};

use super::send::Send;
use super::send_back::must_not_be_refused;
use super::{Handled, is_send};
use crate::access::is_denial;
use crate::broker::Broker;
use crate::net::Caller;

/// Ids and keys of one send, which may be a batch.
const NAMES_KEPT: usize = 256;
const LONGEST_TEXT: usize = 300;
const SENDS_PER_ANSWER: usize = 8;

/// Oldest first. A restart forgets them.
#[derive(Default)]
pub struct RefusedSends(VecDeque<(RefusedSend, Vec<KeyHash>)>);

impl Broker {
    /// Also logs it: a one-way request has no other trace, and many programs ignore the answer.
    pub(super) fn refuse(&mut self, caller: Caller, code: i32, refusal: &Refusal) {
        let from =
            self.clients.peer(caller.client).map_or("a client that has gone".into(), |peer| peer.to_string());
        let kind = if is_send(code) { "refused sends" } else { "refused requests" };
        self.complaints.warn(kind, format_args!("refused request {code} from {from}: {refusal}"));
        if is_send(code) {
            self.pulse.metrics.add(Counter::RefusedSends, 1);
            self.ledger.tallies.iter().for_each(|tallies| tallies.add(cause_of(refusal), 1));
        }
        self.pulse.metrics.add(Counter::Denied, is_denial(refusal).into());
        self.answer_negative(caller, refusal.code, &refusal.cause);
    }

    pub(super) fn refuse_frame(&mut self, caller: Caller, frame: &Frame, refusal: &Refusal) {
        let from = self.clients.peer(caller.client).filter(|_| is_send(frame.code));
        if let Some(send) = from.and_then(|from| Send::of(frame, from).ok()) {
            let cut = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].into();
            let refused = RefusedSend {
                time: self.clock.now(),
                from: send.born_host,
                topic: cut(send.topic),
                cause: cut(&refusal.cause),
            };
            if self.refused.0.len() == REFUSED_SENDS_KEPT {
                self.refused.0.pop_front();
            }
            self.refused.0.push_back((refused, names_of(self.ledger.log.store().secret, &send)));
        }
        if is_denial(refusal) {
            self.note_denial(caller, frame, refusal);
        }
        // A consumer keeps a message whose send-back gets no answer.
        let is_silent = must_not_be_refused(frame)
            || (frame.code == request::SEND_BACK && (is_denial(refusal) || refusal.code == result::BUSY));
        self.refuse(if is_silent { caller.unanswered() } else { caller }, frame.code, refusal);
    }

    pub(super) fn report_refusals(&mut self, caller: Caller, frame: &Frame) -> Handled {
        // Whoever asks this reads the log next.
        self.log_offsets();
        let secret = self.ledger.log.store().secret;
        let (name, topic) = match frame.json_body()? {
            MessageName::Id(id) => (name_of_id(secret, &id), None),
            MessageName::Key { topic, key } => (name_of_key(secret, &key), Some(topic)),
        };
        let found = self.refused.0.iter().rev().filter(|(send, names)| {
            names.contains(&name) && topic.as_ref().is_none_or(|topic| *topic == send.topic)
        });
        let newest: Vec<_> = found.map(|(send, _)| send.clone()).take(SENDS_PER_ANSWER).collect();
        self.succeed_with_json(caller, &newest)
    }
}

fn cause_of(refusal: &Refusal) -> Counter {
    match refusal.code {
        result::UNAVAILABLE if refusal.cause.starts_with(super::replicas::WAITS) => Counter::RefusedOther,
        result::UNAVAILABLE => Counter::RefusedDiskFull,
        result::ILLEGAL_MESSAGE => Counter::RefusedBadMessage,
        result::NO_PERMISSION => Counter::RefusedNoPermission,
        result::NO_SUCH_TOPIC => Counter::RefusedNoTopic,
        result::BUSY | result::BROKER_FULL => Counter::RefusedBusy,
        _ => Counter::RefusedOther,
    }
}

/// People type an id in either case.
fn name_of_id(secret: StoreSecret, id: &str) -> KeyHash {
    keys::of_id(secret, &id.to_uppercase())
}

/// Its topic may not exist, and so has no id.
fn name_of_key(secret: StoreSecret, key: &str) -> KeyHash {
    keys::of_key(secret, TopicId::default(), key)
}

fn names_of(secret: StoreSecret, send: &Send) -> Vec<KeyHash> {
    let entries = batch::entries(if send.is_batch { send.body } else { &[] }).flatten().take(NAMES_KEPT);
    let mut names = Vec::new();
    for (property, value) in
        entries.map(|entry| entry.properties).chain([send.properties]).flat_map(properties::pairs)
    {
        let room = NAMES_KEPT - names.len();
        match property {
            UNIQUE_KEY if room > 0 => names.push(name_of_id(secret, value)),
            KEYS | REPLACE_KEY | CANCEL_KEY => {
                names.extend(value.split(' ').take(room).map(|key| name_of_key(secret, key)))
            }
            _ => {}
        }
    }
    names
}
