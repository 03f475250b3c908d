//! A send that waits in its connection's line, behind a look-up or for one of its own.

use std::net::SocketAddr;

use duemq_model::properties;
use twox_hash::XxHash3_64;

use super::message::IncomingMessage;
use crate::command::{BatchEntry, SendRequest};
use crate::session::Via;

/// A copy of a send as it came. A batch's messages have not inherited its properties yet, which could
/// make them hundreds of times as large.
pub struct QueuedSend {
    /// The request's numbers. Its texts and its body are empty.
    numbers: SendRequest<'static>,
    topic: String,
    properties: String,
    /// Empty for a batch.
    body: Vec<u8>,
    batch: Option<Vec<QueuedEntry>>,
    pub(super) born_host: SocketAddr,
    pub via: Via,
    /// Whether the send is a cancel that has been found too late, and now looks for retries to tell of.
    pub(super) is_late_cancel: bool,
}

struct QueuedEntry {
    flag: i32,
    properties: String,
    body: Vec<u8>,
}

impl QueuedSend {
    pub(super) fn new(request: SendRequest, born_host: SocketAddr, via: Via) -> QueuedSend {
        let numbers = SendRequest {
            topic: "",
            queue_id: request.queue_id,
            queues_if_new: request.queues_if_new,
            sys_flag: request.sys_flag,
            born_millis: request.born_millis,
            reconsume_times: request.reconsume_times,
            max_reconsume_times: request.max_reconsume_times,
            flag: request.flag,
            properties: "",
            body: &[],
            batch: None,
            sender_key: request.sender_key,
        };
        let copy = |entry: &BatchEntry| QueuedEntry {
            flag: entry.flag,
            properties: entry.properties.into(),
            body: entry.body.into(),
        };
        QueuedSend {
            numbers,
            topic: request.topic.into(),
            properties: request.properties.into(),
            body: if request.batch.is_some() { Vec::new() } else { request.body.into() },
            batch: request.batch.map(|entries| entries.iter().map(copy).collect()),
            born_host,
            via,
            is_late_cancel: false,
        }
    }

    /// The messages of a batch, for `request`.
    pub fn entries(&self) -> Vec<BatchEntry<'_>> {
        let entries = self.batch.iter().flatten();
        entries
            .map(|entry| BatchEntry { flag: entry.flag, properties: &entry.properties, body: &entry.body })
            .collect()
    }

    /// The request again. `entries` are this send's.
    pub fn request<'a>(&'a self, entries: &'a [BatchEntry<'a>]) -> SendRequest<'a> {
        SendRequest {
            topic: &self.topic,
            properties: &self.properties,
            body: &self.body,
            batch: self.batch.as_ref().map(|_| entries),
            ..self.numbers
        }
    }

    /// `None` for a batch.
    pub(super) fn as_one_message(&self) -> Option<IncomingMessage<'_>> {
        self.batch.is_none().then(|| IncomingMessage::new(self.request(&[]), self.born_host))
    }

    /// A hash of each key and id that its messages have or act on.
    pub fn key_hashes(&self) -> Vec<u64> {
        let of_entries = self.batch.iter().flatten().map(|entry| entry.properties.as_str());
        let keys = of_entries.chain([self.properties.as_str()]).flat_map(properties::ordering_keys);
        keys.map(|key| XxHash3_64::oneshot(key.as_bytes())).collect()
    }

    /// About what the send takes in memory.
    pub fn bytes(&self) -> usize {
        let entry_bytes =
            |entry: &QueuedEntry| size_of::<QueuedEntry>() + entry.properties.len() + entry.body.len();
        self.properties.len() + self.body.len() + self.batch.iter().flatten().map(entry_bytes).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_waits_with_one_copy_of_what_its_messages_inherit() {
        let properties = "p".repeat(16_000);
        let entries = [BatchEntry { flag: 7, properties: "own", body: b"body" }; 1000];
        let request = SendRequest {
            topic: "t",
            queue_id: 1,
            queues_if_new: 4,
            sys_flag: 0,
            born_millis: 5,
            reconsume_times: 0,
            max_reconsume_times: None,
            flag: 0,
            properties: &properties,
            body: &[],
            batch: Some(&entries),
            sender_key: Some(9),
        };
        let queued = QueuedSend::new(request, ([127, 0, 0, 1], 1).into(), Via::Direct);
        assert!(queued.bytes() < 100_000);
        assert_eq!(format!("{:?}", queued.request(&queued.entries())), format!("{request:?}"));
    }
}
