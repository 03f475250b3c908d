//! The consumer of a chaos run, and the reading of the queues after it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duemq_client::{Client, PullRequest, PullResult};
use duemq_host::clock::wall_time;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;

use super::connection::{Destination, next_reply, reconnecting};
use super::history::ReceivedMessage;
use super::{QUEUES, TOPIC};
use crate::support::messages::pull;

const GROUP: &str = "chaos";
const PULL_HOLD: Duration = Duration::from_millis(500);
/// The consumer commits an offset that is a multiple of this.
const COMMIT_STEP: u64 = 16;

/// How far the consumer is in one queue.
#[derive(Clone, Copy, Default)]
struct QueueProgress {
    next_offset: u64,
    /// The last offset whose commit the broker has acknowledged.
    committed: u64,
}

/// Keeps a pull open on every queue until `finish` is set, and returns what has arrived.
pub fn consume(destination: &Destination, finish: &AtomicBool) -> Vec<ReceivedMessage> {
    let mut received = Vec::new();
    let mut progress = [QueueProgress::default(); QUEUES as usize];
    reconnecting(destination, |client| {
        for queue in 0..QUEUES {
            let stored = client.committed_offset(GROUP, TOPIC, queue)?.unwrap_or(0);
            assert!(stored >= progress[usize::from(queue)].committed, "an acknowledged offset was lost");
        }
        let mut queue_of_pull = HashMap::new();
        let mut queues_without_pull: Vec<_> = (0..QUEUES).collect();
        while !finish.load(Ordering::Relaxed) {
            for queue in queues_without_pull.drain(..) {
                let offset = progress[usize::from(queue)].next_offset;
                let opaque = client.post_pull(&PullRequest { queue, hold: PULL_HOLD, ..pull(TOPIC, offset) });
                queue_of_pull.insert(opaque, queue);
            }
            let reply = next_reply(client, "a pull")?;
            let arrived = wall_time();
            let queue = queue_of_pull.remove(&reply.opaque).unwrap();
            let pulled = PullResult::from_reply(reply)?;
            assert_ne!(pulled.code, result::OFFSET_MOVED, "a queue lost messages that had been delivered");
            received.extend(pulled.messages.iter().map(|message| ReceivedMessage::new(message, arrived)));

            let progress = &mut progress[usize::from(queue)];
            progress.next_offset = pulled.next_offset;
            if pulled.next_offset % COMMIT_STEP == 0 {
                client.commit(Kind::Request, GROUP, TOPIC, queue, pulled.next_offset)?;
                progress.committed = pulled.next_offset;
            }
            queues_without_pull.push(queue);
        }
        Ok(())
    });
    received
}

/// Every message in a queue, whose offsets must have no gap.
pub fn read_whole_queue(client: &mut Client, queue: u16) -> Vec<ReceivedMessage> {
    let mut stored = Vec::new();
    loop {
        let pulled = client.pull(&PullRequest { queue, ..pull(TOPIC, stored.len() as u64) }).unwrap();
        if pulled.code == result::NOTHING_NEW {
            return stored;
        }
        stored.extend(pulled.messages.iter().map(|message| ReceivedMessage::new(message, wall_time())));
        assert_eq!(pulled.code, result::SUCCESS);
        assert_eq!(pulled.next_offset, stored.len() as u64);
    }
}
