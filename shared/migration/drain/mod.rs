//! What a running RocketMQ broker still holds, and whether it can be switched off.

mod parked;
mod queues;
mod status;

use anyhow::{Result, ensure};
use duemq_model::names::group_of;
use duemq_model::state::PERM_WRITE;

use crate::metadata::{BrokerMetadata, ROCKSDB_HALF_TOPIC};
use crate::remote::{RemoteBroker, RemoteSettings};

pub use status::{DrainStatus, UnreadMessages};

/// Counts what `old` holds.
///
/// The questions follow the order in which a message moves, so that none slips between two of them.
pub fn fetch_status(old: &mut RemoteBroker) -> Result<DrainStatus> {
    let client = &mut old.client;
    let settings = RemoteSettings::read(client)?;
    ensure!(
        settings.flag("timerRocksDBEnable") != Some(true)
            && queues::offsets_of(client, ROCKSDB_HALF_TOPIC, 0)?.is_empty(),
        "{} keeps timers or transactions in RocksDB, where they cannot be counted",
        old.name
    );
    let mut status = DrainStatus { broker: old.name.clone(), ..DrainStatus::default() };
    parked::count_half_messages(client, &mut status)?;
    parked::count_timers(client, &settings, &mut status)?;
    parked::count_delayed(client, &settings.level_table()?, &mut status)?;
    let metadata = BrokerMetadata::fetch(client)?;
    queues::count_unread(client, &metadata, &mut status)?;
    queues::count_pop_retries(client, &metadata, &mut status)?;
    status.read_only = is_read_only(&settings, &metadata);
    status.can_switch_off = status.read_only && status.is_empty();
    Ok(status)
}

/// Counts again, and compares with an `earlier` status by which the broker could be switched off.
///
/// RocketMQ only takes a read-only queue out of the routes. It goes on storing what clients send there.
pub fn confirm_status(old: &mut RemoteBroker, earlier: &DrainStatus) -> Result<DrainStatus> {
    let mut status = fetch_status(old)?;
    if status.queue_ends != earlier.queue_ends {
        status.still_gets_messages = true;
        status.can_switch_off = false;
    }
    Ok(status)
}

/// Whether the broker, or else each of its users' topics, is closed to senders.
fn is_read_only(settings: &RemoteSettings, metadata: &BrokerMetadata) -> bool {
    let is_broker_closed =
        settings.number("brokerPermission").is_some_and(|perm| perm & u64::from(PERM_WRITE) == 0);
    let mut topics = metadata.topics.values().filter(|topic| group_of(&topic.name).is_none());
    is_broker_closed || topics.all(|topic| topic.perm & PERM_WRITE == 0)
}
