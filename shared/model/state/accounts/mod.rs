//! For each topic, what it holds and what has happened in it.
//!
//! Every record that closes a ticket or takes a message out of its queue says how large that message was,
//! so the accounts are as exact after a crash as the rest of the state. Damage, and messages from before
//! the store had accounts, make them inexact until a recount.

mod activity;
mod holdings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use activity::{Activity, Events};
pub use holdings::{Amount, Holdings};

use super::State;
use crate::disk::{BYTES_BESIDE_PENDING_RECORD, is_over_share};
use crate::entry::IndexId;
use crate::lane::Lane;
use crate::properties::{self, DEDUP_KEY};
use crate::record::codec::Field;
use crate::record::{CloseReason, Placement, Record};
use crate::units::{MIB, Queue, Time, TopicId};

const MOVE_RECORD_LEN: u64 = 72;

/// One topic's account.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub holdings: Holdings,
    pub activity: Activity,
    /// The bytes of all its messages that had a send-once key, and of those that the broker's retention has passed.
    /// The log keeps such a message until then, whatever becomes of it.
    pub send_once_bytes: u64,
    pub send_once_bytes_expired: u64,
    /// Whether the topic's own retention has taken messages out of its queues. The log may then lack a message, and
    /// still have an older one with its key.
    pub has_own_expiries: bool,
}

impl Account {
    /// The bytes that the log has to keep for the topic.
    #[inline]
    pub fn held_bytes(&self) -> u64 {
        self.holdings.bytes().max(self.send_once_bytes.saturating_sub(self.send_once_bytes_expired))
    }

    /// About how much of the disk the topic takes, with its indexes and its part of the reserve.
    #[inline]
    pub fn footprint(&self) -> u64 {
        self.held_bytes() + self.holdings.parked().messages() * BYTES_BESIDE_PENDING_RECORD
    }

    /// Whether its sends are refused for its share of the disk. At the very limit, some are and some are not.
    pub fn is_over_share(&self, spare: u64, now: Time) -> bool {
        let leeway = if self.activity.recent(now).refusals > 0 { MIB } else { 0 };
        is_over_share(self.footprint(), spare.saturating_sub(leeway))
    }
}

/// The accounts of all topics, with those of deleted topics that are not drained.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accounts {
    by_topic: BTreeMap<TopicId, Account>,
    pub errors: AccountErrors,
    pub garbage: Garbage,
}

/// How often the accounts have gone wrong since they were last recounted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountErrors {
    /// Messages may be missing from an account, or be left in one.
    pub miscounts: u64,
    /// A message of unknown size was taken to be of its topic's average size.
    pub estimates: u64,
}
crate::stored_as_fields!(AccountErrors { miscounts, estimates });

/// The bytes of all messages that no topic holds any more, and that need not wait for the broker's retention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Garbage {
    /// Those of deleted topics, and of topics with a retention of their own.
    pub unwanted: u64,
    /// The cancelled messages of other topics, and moves. They tell what has happened, and go early only for lack of room.
    pub cancelled: u64,
}

impl Accounts {
    /// The accounts of a store that has had none. They are right only if it has no messages.
    pub fn opened_in(state: &State) -> Accounts {
        let has_messages = state.pending() > 0 || state.indexes().any(|index| has_retained(state, index));
        Accounts {
            errors: AccountErrors { miscounts: has_messages.into(), estimates: 0 },
            ..Accounts::default()
        }
    }

    /// `None` if nothing has ever happened in the topic.
    #[inline]
    pub fn get(&self, topic: TopicId) -> Option<&Account> {
        self.by_topic.get(&topic)
    }

    #[inline]
    pub fn holdings(&self, topic: TopicId) -> Holdings {
        self.get(topic).map(|account| account.holdings).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TopicId, &Account)> {
        self.by_topic.iter().map(|(&topic, account)| (topic, account))
    }

    /// Whether the numbers of messages are right.
    pub fn are_counts_exact(&self) -> bool {
        self.errors.miscounts == 0
    }

    /// Whether the numbers of bytes are right too.
    pub fn are_exact(&self) -> bool {
        self.errors == AccountErrors::default()
    }

    #[inline]
    fn of(&mut self, topic: TopicId) -> &mut Account {
        self.by_topic.entry(topic).or_default()
    }

    /// Moves the accounts past a record. `state` is that before the record.
    fn apply(&mut self, state: &State, record: &Record) {
        if record.closed_ticket().is_some_and(|ticket| !state.is_open(ticket)) {
            self.errors.miscounts += 1;
        }
        match *record {
            Record::Message(ref message) => {
                let sent_bytes = message.size().upper_bound();
                let account = self.of(message.queue.topic);
                let amount = match message.placement {
                    Placement::Queued { .. } => &mut account.holdings.retained,
                    Placement::Parked { ticket, .. } => account.holdings.parked_in(ticket.lane),
                };
                *amount = *amount + Amount::new(1, sent_bytes);
                account.activity.add(message.stored, Events { sends: 1, sent_bytes, ..Events::default() });
                if state.has_send_once_keys && properties::get(message.properties, DEDUP_KEY).is_some() {
                    account.send_once_bytes += sent_bytes;
                }
            }
            Record::Release(release) => {
                let topic = release.queue.topic;
                // A transaction that the broker gives up on goes to another topic than its own.
                let half = state
                    .open_transactions
                    .get(&release.ticket.offset)
                    .filter(|_| release.ticket.lane == Lane::HALF);
                let parked_for = half.map_or(topic, |half| half.parked.entry.queue.topic);
                let message = self.unpark(parked_for, release.ticket.lane, release.size.bytes());
                let account = self.of(topic);
                account.holdings.retained = account.holdings.retained + message;
                if release.ticket.lane != Lane::HALF {
                    account.activity.add(release.time, Events::release(release.time.since(release.due)));
                }
            }
            Record::Move { from, to, .. } if from.lane == Lane::HALF => {
                let topic = to.entry.queue.topic;
                let message = self.unpark(topic, from.lane, to.entry.size.bytes());
                let holdings = &mut self.of(topic).holdings;
                holdings.pending = holdings.pending + message;
            }
            Record::Move { .. } => self.garbage.cancelled += MOVE_RECORD_LEN,
            Record::Close { message: None, .. } => self.errors.miscounts += 1,
            Record::Close { ticket, time, reason, message: Some(closed) } => {
                let message = self.unpark(closed.topic, ticket.lane, closed.size.bytes());
                self.note_closed(state, closed.topic, message, reason, time);
            }
            Record::Trim { index: IndexId::Queue(queue), start, bytes } => {
                self.expire(state, queue, state.count_before(queue, start), bytes);
            }
            Record::Tombstone { queue, offset, size } => {
                self.expire(state, queue, state.holds(queue, offset).into(), size.bytes());
            }
            Record::DeleteTopic(topic) => {
                self.garbage.unwanted += std::mem::take(&mut self.of(topic).holdings.retained).bytes();
            }
            Record::TopicDrained(topic) => {
                let left = self.by_topic.remove(&topic).unwrap_or_default().holdings;
                self.errors.miscounts += u64::from(left.parked().messages() > 0);
            }
            Record::Refusals { topic, count, time } => {
                self.of(topic).activity.add(time, Events { refusals: count, ..Events::default() });
            }
            Record::SendOnceExpired { topic, bytes } => self.of(topic).send_once_bytes_expired = bytes,
            Record::Recount { topic, holdings } => self.of(topic).holdings = holdings,
            Record::Recounted(errors_left) => {
                self.errors = errors_left;
                // Damage can leave a ticket of a topic that has been drained, and with it an account.
                self.by_topic.retain(|&topic, account| {
                    state.topics.get(topic).is_some() || account.holdings != Holdings::default()
                });
            }
            _ => {}
        }
    }

    /// Takes one message of a lane out of a topic's account, and returns what that amounts to.
    #[inline]
    fn unpark(&mut self, topic: TopicId, lane: Lane, bytes: Option<u64>) -> Amount {
        self.errors.estimates += u64::from(bytes.is_none());
        take(self.of(topic).holdings.parked_in(lane), 1, bytes)
    }

    fn note_closed(
        &mut self,
        state: &State,
        topic: TopicId,
        message: Amount,
        reason: CloseReason,
        time: Time,
    ) {
        if matches!(reason, CloseReason::Cancelled | CloseReason::Replaced) {
            self.of(topic).activity.add(time, Events { cancels: 1, ..Events::default() });
        }
        match state.has_brokers_retention(topic) {
            true => self.garbage.cancelled += message.bytes(),
            false => self.garbage.unwanted += message.bytes(),
        }
    }

    /// Takes messages that have left their queue out of its topic's account.
    fn expire(&mut self, state: &State, queue: Queue, messages: u64, bytes: Option<u64>) {
        if messages == 0 {
            return;
        }
        self.errors.estimates += u64::from(bytes.is_none());
        let expired = take(&mut self.of(queue.topic).holdings.retained, messages, bytes);
        if !state.has_brokers_retention(queue.topic) {
            self.garbage.unwanted += expired.bytes();
            self.of(queue.topic).has_own_expiries = true;
        }
    }
}

/// Takes messages out of an amount, and returns what they amount to.
#[inline]
fn take(from: &mut Amount, messages: u64, bytes: Option<u64>) -> Amount {
    let part = bytes.map_or_else(|| from.average_part(messages), |bytes| Amount::new(messages, bytes));
    *from = *from - part;
    part
}

fn has_retained(state: &State, index: IndexId) -> bool {
    matches!(index, IndexId::Queue(queue) if state.count_in(queue) > 0)
}

impl State {
    #[inline]
    pub(super) fn account_for(&mut self, record: &Record) {
        if let Some(mut accounts) = self.accounts.take() {
            accounts.apply(self, record);
            self.accounts = Some(accounts);
        }
    }

    /// The accounts, if they are known to have the right number of messages.
    pub fn exact_accounts(&self) -> Option<&Accounts> {
        self.accounts.as_deref().filter(|accounts| accounts.are_counts_exact())
    }
}

/// Most of the numbers are small, so they are stored in bincode's standard encoding.
impl Field<'_> for Accounts {
    fn put(&self, out: &mut Vec<u8>) {
        bincode::serde::encode_into_std_write(self, out, bincode::config::standard())
            .expect("a vector takes any write");
    }

    fn get(input: &mut &[u8]) -> Option<Accounts> {
        bincode::serde::decode_from_std_read(input, bincode::config::standard()).ok()
    }
}
