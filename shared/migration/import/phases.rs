//! The order in which a store is brought over: queue starts, queued messages, parked messages, offsets.
//!
//! An import's progress is one number, its mark. In the first phase the mark counts queues. In the next two
//! it is the phase's base plus a position in RocketMQ's log.

use anyhow::Result;
use duemq_admin::requests::update_group;
use duemq_client::Client;
use duemq_model::lane::Lane;
use duemq_model::migration::{ITEMS_PER_IMPORT, ImportItem, ImportPlacement};
use duemq_model::properties::{self, REAL_QUEUE, REAL_TOPIC, RETRY_TOPIC};
use duemq_model::state::TopicConfig;
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;

use super::uploader::Uploader;
use crate::metadata::{BrokerMetadata, PopRetry};
use crate::progress::progress_bar;
use crate::remote::stored_offset;
use crate::rocketmq_store::{QueueName, RocketMqStore};
use crate::scan::StoreScan;

const QUEUED_BASE: u64 = 1 << 60;
const PARKED_BASE: u64 = 2 << 60;
/// The mark of an import that is complete.
pub const DONE: u64 = 3 << 60;

/// Brings over all that the uploader's mark has not passed.
pub fn upload_all(store: &RocketMqStore, scan: &StoreScan, uploader: &mut Uploader) -> Result<()> {
    let metadata = &store.metadata;
    create_closed_topics(metadata, &mut uploader.client)?;
    upload_queue_starts(scan, uploader)?;

    // A release takes its queue's next offset,
    // so all that is queued has to be there before anything is parked.
    let progress = progress_bar("Importing", 2 * store.log.bytes())?;
    uploader.upload_log(&store.log, QUEUED_BASE..PARKED_BASE, &progress, |message| {
        place_if_queued(scan, message)
    })?;
    uploader.upload_log(&store.log, PARKED_BASE..DONE - 1, &progress, |message| {
        place_if_parked(metadata, scan, message)
    })?;
    progress.finish_and_clear();

    open_topics(metadata, &mut uploader.client)?;
    uploader.upload(Vec::new(), DONE)
}

/// Creates the groups and the topics. Until all is there, a client could only do harm.
fn create_closed_topics(metadata: &BrokerMetadata, client: &mut Client) -> Result<()> {
    for group in &metadata.groups {
        update_group(client, group)?;
    }
    for topic in metadata.topics.values() {
        client.set_topic(&TopicConfig { perm: 0, ..topic.clone() })?;
    }
    Ok(())
}

fn upload_queue_starts(scan: &StoreScan, uploader: &mut Uploader) -> Result<()> {
    let left: Vec<_> = scan.queues.iter().skip(uploader.mark() as usize).collect();
    for queues in left.chunks(ITEMS_PER_IMPORT) {
        let items = queues.iter().map(|(queue, span)| ImportItem {
            topic: &queue.topic,
            queue: queue.id,
            place: ImportPlacement::Start(span.offsets.start),
            message: None,
        });
        uploader.upload(items.collect(), uploader.mark() + queues.len() as u64)?;
    }
    Ok(())
}

fn place_if_queued(scan: &StoreScan, message: &Received) -> Option<ImportPlacement> {
    let span = scan.queues.get(&QueueName::of(message))?;
    span.holds(message).then_some(ImportPlacement::Queued(message.offset))
}

fn place_if_parked(
    metadata: &BrokerMetadata,
    scan: &StoreScan,
    message: &mut Received,
) -> Option<ImportPlacement> {
    if let Some(&(lane, due)) = scan.pending.get(&message.position.0) {
        return Some(ImportPlacement::Parked(lane, due));
    }
    let retry = metadata.pop_retries.get(&message.topic)?;
    let span = scan.pop_retries.get(&QueueName::of(message))?;
    span.holds(message).then(|| park_pop_retry(message, retry))
}

/// Makes a POP consumer's retry an overdue timer,
/// so that it follows what its group's retry topic has already.
fn park_pop_retry(message: &mut Received, retry: &PopRetry) -> ImportPlacement {
    let new_topic = retry.new_topic();
    let added = [(RETRY_TOPIC, retry.topic.as_str()), (REAL_TOPIC, &new_topic), (REAL_QUEUE, "0")];
    let kept = properties::pairs(&message.properties).filter(|&(name, _)| name != RETRY_TOPIC);
    message.properties = properties::rejoin(kept.chain(added));
    ImportPlacement::Parked(Lane::TIMER, Time::from_millis(message.store_millis))
}

/// Commits each group's offsets, and then gives each topic its permissions.
fn open_topics(metadata: &BrokerMetadata, client: &mut Client) -> Result<()> {
    for (name, topic) in &metadata.topics {
        for group in metadata.groups_of(name) {
            for queue in 0..topic.queue_count() {
                // A consumer that has kept running may be further than RocketMQ's file says.
                let committed_here = stored_offset(client, group, name, queue)?.unwrap_or(0);
                let queue_start = client.offset(request::MIN_OFFSET, name, queue, &[])?;
                let offset = metadata.offset(name, group, queue).max(committed_here).max(queue_start);
                client.commit(Kind::Request, group, name, queue, offset)?;
            }
        }
        client.set_topic(topic)?;
    }
    Ok(())
}
