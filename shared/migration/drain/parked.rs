//! Counts the messages that wait in a RocketMQ broker: for a transaction's end, a timer or a level.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use duemq_admin::requests::tools_pull;
use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_model::levels::LevelTable;
use duemq_model::names::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC};
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;

use super::queues;
use super::status::DrainStatus;
use crate::metadata::{BrokerMetadata, OffsetTable, TRANSACTION_GROUP, count_from};
use crate::parked::TimerMessage;
use crate::progress::progress_bar;
use crate::remote::RemoteSettings;

const TIMERS_PER_PULL: u16 = 32;
/// A timer wheel that is further behind than this, in seconds, has timers to release.
const READ_BEHIND_SECONDS_MAX: u64 = 2;

/// Counts the half messages that RocketMQ's transaction check has not passed.
pub fn count_half_messages(client: &mut Client, status: &mut DrainStatus) -> Result<()> {
    let settled = BrokerMetadata::fetch(client)?.offset(HALF_TOPIC, TRANSACTION_GROUP, 0);
    status.half_messages = count_from(settled, &queues::offsets_of(client, HALF_TOPIC, 0)?);
    Ok(())
}

/// Counts the timers that are not released yet.
pub fn count_timers(client: &mut Client, settings: &RemoteSettings, status: &mut DrainStatus) -> Result<()> {
    let delay_max = Duration::from_secs(settings.number("timerMaxDelaySec").unwrap_or(0));
    status.timers = timers_by_statistics(client)?;
    if status.timers > 0 {
        let end = queues::offsets_of(client, TIMER_TOPIC, 0)?.end;
        status.note_due(last_stored(client, TIMER_TOPIC, 0, end) + delay_max);
    } else if settings.flag("recallMessageEnable") == Some(true) {
        // Each recall lowers RocketMQ's count, even a repeated one, so only the timers themselves show that
        // none is left.
        for due in read_waiting_timers(client, delay_max)? {
            status.timers += 1;
            status.note_due(due);
        }
    }
    Ok(())
}

fn timers_by_statistics(client: &mut Client) -> Result<u64> {
    let statistics = client.runtime_info()?;
    let number = |key: &str| statistics.get(key).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
    let counted = number("timerOffsetBehind") + number("timerCongestNum");
    // What is overdue is in neither count.
    let has_overdue = number("timerReadBehind") > READ_BEHIND_SECONDS_MAX;
    Ok(counted.max(has_overdue.into()))
}

/// Pulls the timers of the last `delay_max`, and returns the due time of each that is not due or recalled.
fn read_waiting_timers(client: &mut Client, delay_max: Duration) -> Result<Vec<Time>> {
    let now = wall_time();
    let end = queues::offsets_of(client, TIMER_TOPIC, 0)?.end;
    let since = [("timestamp", (now - delay_max).millis().into())];
    let mut offset = client.offset(request::SEARCH_OFFSET, TIMER_TOPIC, 0, &since)?;
    let progress = progress_bar("Reading the timers", end.saturating_sub(offset))?;
    // By identity, as a timer that is far ahead is parked several times.
    let mut waiting = HashMap::new();
    let mut recalls = HashSet::new();
    while offset < end {
        let pulled = client.pull(&tools_pull(TIMER_TOPIC, 0, offset, TIMERS_PER_PULL))?;
        ensure!(pulled.next_offset > offset, "the broker does not show its timers");
        progress.inc(pulled.next_offset - offset);
        offset = pulled.next_offset;
        for message in &pulled.messages {
            match TimerMessage::of(message)? {
                TimerMessage::Recall(name) => {
                    recalls.insert(name);
                }
                TimerMessage::Set { identity, recall_names, due } if due > now => {
                    waiting.insert(identity, (recall_names, due));
                }
                TimerMessage::Set { .. } => {}
            }
        }
    }
    progress.finish_and_clear();
    waiting.retain(|_, (recall_names, _)| !recall_names.iter().any(|name| recalls.contains(name)));
    Ok(waiting.into_values().map(|(_, due)| due).collect())
}

/// Counts the messages that wait for each of `levels`.
pub fn count_delayed(client: &mut Client, levels: &LevelTable, status: &mut DrainStatus) -> Result<()> {
    let reply = client.call(request::DELAY_OFFSETS, &[], &[])?;
    let released: OffsetTable<u8, u64> = fastjson::from_slice(&reply.body)?;
    for (lane, &delay) in levels.lanes().zip(levels.delays()) {
        let queue = u16::from(lane.0 - 1);
        let offsets = queues::offsets_of(client, SCHEDULE_TOPIC, queue)?;
        let next_release = released.offset_table.get(&lane.0).copied().unwrap_or(0);
        let count = count_from(next_release, &offsets);
        if count > 0 {
            status.delayed += count;
            status.note_due(last_stored(client, SCHEDULE_TOPIC, queue, offsets.end) + delay);
        }
    }
    Ok(())
}

/// When the last message of a queue was stored, or now if that cannot be read.
fn last_stored(client: &mut Client, topic: &str, queue: u16, end: u64) -> Time {
    let pulled = client.pull(&tools_pull(topic, queue, end.saturating_sub(1), 1));
    let last = pulled.ok().and_then(|mut pulled| pulled.messages.pop());
    last.map_or_else(wall_time, |last| Time::from_millis(last.store_millis))
}
