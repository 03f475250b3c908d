//! Counts the messages in a RocketMQ broker's queues that somebody has yet to read.

use std::ops::Range;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_remoting::codes::request;

use super::status::DrainStatus;
use crate::metadata::{BrokerMetadata, count_from};

/// The offsets that a queue holds.
pub fn offsets_of(client: &mut Client, topic: &str, queue: u16) -> Result<Range<u64>> {
    let mut bound = |code| {
        let reply = client.call(code, &[("topic", topic.into()), ("queueId", queue.into())], &[])?;
        // RocketMQ has -1 for a queue that was never used.
        anyhow::Ok(reply.number::<i64>("offset")?.max(0) as u64)
    };
    Ok(bound(request::MIN_OFFSET)?..bound(request::MAX_OFFSET)?)
}

/// The offsets in each queue of one topic.
struct TopicOffsets<'a> {
    topic: &'a str,
    queues: Vec<Range<u64>>,
}

impl<'a> TopicOffsets<'a> {
    fn fetch(client: &mut Client, topic: &'a str, queue_count: u16) -> Result<TopicOffsets<'a>> {
        let queues = (0..queue_count).map(|queue| offsets_of(client, topic, queue)).collect::<Result<_>>()?;
        Ok(TopicOffsets { topic, queues })
    }

    fn sum_of_ends(&self) -> u64 {
        self.queues.iter().map(|offsets| offsets.end).sum()
    }

    fn message_count(&self) -> u64 {
        self.queues.iter().map(|offsets| count_from(0, offsets)).sum()
    }

    fn unread_by(&self, metadata: &BrokerMetadata, group: &str) -> u64 {
        let unread = |(queue, offsets)| count_from(metadata.offset(self.topic, group, queue), offsets);
        (0..).zip(&self.queues).map(unread).sum()
    }
}

/// Counts dead letters, retries and other unconsumed messages.
pub fn count_unread(client: &mut Client, metadata: &BrokerMetadata, status: &mut DrainStatus) -> Result<()> {
    for (name, topic) in &metadata.topics {
        let offsets = TopicOffsets::fetch(client, name, topic.queue_count())?;
        status.queue_ends += offsets.sum_of_ends();
        if name.starts_with(DEAD_LETTER_PREFIX) {
            // A dead letter is dealt with once any group has read it.
            let unread_by_all = metadata.readers(name).map(|group| offsets.unread_by(metadata, group)).min();
            let unread = unread_by_all.unwrap_or(offsets.message_count());
            status.dead_letters += unread;
            status.note_unread(name, None, unread);
        } else if let Some(group) = name.strip_prefix(RETRY_PREFIX) {
            let unread = offsets.unread_by(metadata, group);
            status.retries += unread;
            status.note_unread(name, Some(group), unread);
        } else {
            for group in metadata.readers(name) {
                let unread = offsets.unread_by(metadata, group);
                status.unconsumed += unread;
                status.note_unread(name, Some(group), unread);
            }
            if metadata.readers(name).next().is_none() && offsets.message_count() > 0 {
                status.unread_topics.push(name.clone());
            }
        }
    }
    Ok(())
}

/// Counts what POP consumers have yet to try again.
pub fn count_pop_retries(
    client: &mut Client,
    metadata: &BrokerMetadata,
    status: &mut DrainStatus,
) -> Result<()> {
    for (name, retry) in &metadata.pop_retries {
        let offsets = TopicOffsets::fetch(client, name, retry.queues)?;
        let unread = offsets.unread_by(metadata, &retry.group);
        status.queue_ends += offsets.sum_of_ends();
        status.retries += unread;
        status.note_unread(name, Some(&retry.group), unread);
    }
    Ok(())
}
