//! The commands of producers.

use duemq_model::units::Position;

/// One message, or a batch of messages for one topic and queue.
///
/// Its properties say when it is due, and whether it cancels, replaces or opens a transaction.
#[derive(Clone, Copy, Debug)]
pub struct SendRequest<'a> {
    pub topic: &'a str,
    /// A negative id leaves the choice to the broker.
    pub queue_id: i32,
    /// How many queues the topic gets if this send creates it.
    pub queues_if_new: u16,
    /// Only the bits that are the sender's to set, such as those for compression.
    pub sys_flag: i32,
    pub born_millis: i64,
    pub reconsume_times: i32,
    pub max_reconsume_times: Option<i32>,
    pub flag: i32,
    /// Of a batch, what its messages inherit.
    pub properties: &'a str,
    /// Of a batch, its encoded form, of which only the size counts.
    pub body: &'a [u8],
    /// A batch's messages. One more than `limits::MESSAGES_PER_BATCH` is enough to have it refused.
    pub batch: Option<&'a [BatchEntry<'a>]>,
    /// Stands for a client that gives each of its calls new message ids.
    /// An equal send from that client is therefore a retry, and is stored once.
    pub sender_key: Option<u64>,
}

/// One message of a batch.
#[derive(Clone, Copy, Debug)]
pub struct BatchEntry<'a> {
    pub flag: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
}

/// A producer's word on a transaction, of its own accord or in answer to a check.
#[derive(Debug)]
pub struct EndTransaction<'a> {
    pub producer_group: &'a str,
    /// The offset and the position that the transaction's send was answered with.
    pub offset: u64,
    pub position: Position,
    pub outcome: TransactionOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionOutcome {
    Commit,
    Rollback,
    /// The producer does not know yet, and will be asked again.
    Unknown,
}

/// A consumer's reply to a request message. The broker passes it to the requester and does not store it.
#[derive(Clone, Copy, Debug)]
pub struct ReplyToRequester<'a> {
    pub producer_group: &'a str,
    pub message: SendRequest<'a>,
}
