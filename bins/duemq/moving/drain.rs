//! `duemq migrate status`: what a RocketMQ broker still holds.
//!
//! It asks in the order in which a message moves, so that none slips between two questions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_client::{Client, PullRequest};
use duemq_host::clock::wall_time;
use duemq_host::process::printable;
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::names::{
    DEAD_LETTER_PREFIX, HALF_TOPIC, RETRY_PREFIX, SCHEDULE_TOPIC, TIMER_TOPIC, TOOLS_GROUP, group_of,
};
use duemq_model::state::PERM_WRITE;
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;
use serde::Serialize;

use super::catalogue::{Catalogue, OffsetTable, ROCKSDB_HALF_TOPIC, TRANSACTION_GROUP};
use super::parked::Timer;
use super::{Other, progress_bar};
use crate::context::{Options, local_time, table};

#[derive(Default, Serialize)]
struct Status {
    broker: String,
    read_only: bool,
    /// It got messages while it was watched, from clients that have old routes.
    still_gets_messages: bool,
    half_messages: u64,
    timers: u64,
    /// With the retries that are not due yet.
    delayed: u64,
    retries: u64,
    unconsumed: u64,
    dead_letters: u64,
    /// No delayed message or timer is due later.
    last_due_ms: Option<i64>,
    lags: Vec<Lag>,
    /// Topics with messages in which no group has an offset. A broadcasting group has none.
    unread_topics: Vec<String>,
    can_switch_off: bool,
    /// The sum of all queues' ends.
    #[serde(skip)]
    stored: u64,
}

#[derive(Serialize)]
struct Lag {
    topic: String,
    /// Absent for dead letters.
    group: Option<String>,
    messages: u64,
}

pub fn report(options: &Options, old: &mut Other, watch: Duration) -> Result<()> {
    let mut status = Status::ask(old)?;
    // RocketMQ only takes a read-only queue out of the routes. It goes on storing what clients send there.
    if status.can_switch_off {
        if !options.json {
            eprintln!("It holds nothing now. Watching for {} whether it gets more.", format_delay(watch));
        }
        std::thread::sleep(watch);
        let stored = std::mem::replace(&mut status, Status::ask(old)?).stored;
        status.still_gets_messages = status.stored != stored;
        status.can_switch_off &= !status.still_gets_messages;
    }
    options.print(&status, Status::describe)
}

fn bounds(client: &mut Client, topic: &str, queue: u16) -> Result<(u64, u64)> {
    let mut bound = |code| {
        anyhow::Ok(
            client
                .call(code, &[("topic", topic.into()), ("queueId", queue.into())], &[])?
                .number::<i64>("offset")?
                .max(0) as u64,
        )
    };
    Ok((bound(request::MIN_OFFSET)?, bound(request::MAX_OFFSET)?))
}

fn peek(topic: &str, queue: u16, offset: u64) -> PullRequest<'_> {
    PullRequest {
        group: TOOLS_GROUP,
        topic,
        queue,
        offset,
        max_messages: 1,
        hold: Duration::ZERO,
        tags: Some("*"),
    }
}

/// When the last message of a queue was stored, or now if that cannot be read.
fn last_stored(client: &mut Client, topic: &str, queue: u16, end: u64) -> Time {
    client
        .pull(&peek(topic, queue, end.saturating_sub(1)))
        .ok()
        .and_then(|mut pulled| pulled.messages.pop())
        .map_or(wall_time(), |last| Time::from_millis(last.store_millis))
}

impl Status {
    fn ask(old: &mut Other) -> Result<Status> {
        let (client, mut status) =
            (&mut old.client, Status { broker: old.name.clone(), ..Status::default() });
        let settings = client.settings()?;
        let number = |key: &str| settings.get(key).and_then(|text| text.parse::<u64>().ok());
        let is_on = |key: &str| settings.get(key).is_some_and(|value| value == "true");
        ensure!(
            !is_on("timerRocksDBEnable")
                && bounds(client, ROCKSDB_HALF_TOPIC, 0).map(|(start, end)| start == end)?,
            "{} keeps timers or transactions in RocksDB, where they cannot be counted",
            old.name
        );
        let settled = Catalogue::ask(client)?.offset(HALF_TOPIC, TRANSACTION_GROUP, 0);
        status.half_messages =
            bounds(client, HALF_TOPIC, 0).map(|(start, end)| end.saturating_sub(start.max(settled)))?;
        let longest = Duration::from_secs(number("timerMaxDelaySec").unwrap_or(0));
        status.count_timers(client, longest)?;
        if status.timers == 0 && is_on("recallMessageEnable") {
            status.read_timers(client, longest)?;
        }
        status.count_delayed(
            client,
            &settings.get("messageDelayLevel").context("the broker does not tell its levels")?.parse()?,
        )?;
        let catalogue = Catalogue::ask(client)?;
        status.count_queued(client, &catalogue)?;
        status.count_pop_retries(client, &catalogue)?;
        status.read_only = number("brokerPermission").is_some_and(|perm| perm & u64::from(PERM_WRITE) == 0)
            || catalogue
                .topics
                .values()
                .all(|topic| topic.perm & PERM_WRITE == 0 || group_of(&topic.name).is_some());
        let Status { half_messages, timers, delayed, retries, unconsumed, dead_letters, .. } = status;
        status.can_switch_off =
            status.read_only && half_messages + timers + delayed + retries + unconsumed + dead_letters == 0;
        Ok(status)
    }

    fn note_due(&mut self, due: Time) {
        self.last_due_ms = self.last_due_ms.max(Some(due.millis()));
    }

    fn count_timers(&mut self, client: &mut Client, longest: Duration) -> Result<()> {
        let runtime = client.runtime_info()?;
        let number =
            |key: &str| runtime.get(key).and_then(|text| text.parse::<i64>().ok()).unwrap_or(0).max(0) as u64;
        self.timers = number("timerOffsetBehind") + number("timerCongestNum");
        // What is overdue is in neither count.
        if self.timers == 0 && number("timerReadBehind") > 2 {
            self.timers = 1;
        }
        if self.timers > 0 {
            let (_, end) = bounds(client, TIMER_TOPIC, 0)?;
            self.note_due(last_stored(client, TIMER_TOPIC, 0, end) + longest);
        }
        Ok(())
    }

    /// Each recall lowers RocketMQ's count, even a repeated one, so only the timers themselves show that none is left.
    fn read_timers(&mut self, client: &mut Client, longest: Duration) -> Result<()> {
        let (now, (_, end)) = (wall_time(), bounds(client, TIMER_TOPIC, 0)?);
        let mut offset = client.offset(
            request::SEARCH_OFFSET,
            TIMER_TOPIC,
            0,
            &[("timestamp", (now - longest).millis().into())],
        )?;
        let progress = progress_bar("Reading the timers", end.saturating_sub(offset))?;
        let mut waiting = HashMap::new();
        let mut recalls = HashSet::new();
        while offset < end {
            let pulled = client.pull(&PullRequest { max_messages: 32, ..peek(TIMER_TOPIC, 0, offset) })?;
            ensure!(pulled.next_offset > offset, "the broker does not show its timers");
            progress.inc(pulled.next_offset - std::mem::replace(&mut offset, pulled.next_offset));
            for message in &pulled.messages {
                match Timer::of(message)? {
                    Timer::Recall(name) => recalls.extend([name]),
                    Timer::Set { identity, recall_names, due } => {
                        waiting.extend((due > now).then_some((identity, (recall_names, due))));
                    }
                }
            }
        }
        progress.finish_and_clear();
        waiting.retain(|_, (names, _)| !names.iter().any(|name| recalls.contains(name)));
        self.timers = waiting.len() as u64;
        waiting.into_values().for_each(|(_, due)| self.note_due(due));
        Ok(())
    }

    fn count_delayed(&mut self, client: &mut Client, levels: &LevelTable) -> Result<()> {
        let released: OffsetTable<u8, u64> =
            fastjson::from_slice(&client.call(request::DELAY_OFFSETS, &[], &[])?.body)?;
        for (lane, &delay) in levels.lanes().zip(levels.delays()) {
            let queue = u16::from(lane.0 - 1);
            let (start, end) = bounds(client, SCHEDULE_TOPIC, queue)?;
            if let count @ 1.. = end
                .saturating_sub(released.offset_table.get(&lane.0).map_or(start, |&offset| offset.max(start)))
            {
                self.delayed += count;
                self.note_due(last_stored(client, SCHEDULE_TOPIC, queue, end) + delay);
            }
        }
        Ok(())
    }

    fn count_queued(&mut self, client: &mut Client, catalogue: &Catalogue) -> Result<()> {
        for (name, topic) in &catalogue.topics {
            let queues: BTreeMap<_, _> = (0..topic.queue_count())
                .map(|queue| Ok((queue, bounds(client, name, queue)?)))
                .collect::<Result<_>>()?;
            self.stored += queues.values().map(|(_, end)| end).sum::<u64>();
            let lag = |group: &str| {
                queues
                    .iter()
                    .map(|(&queue, &(start, end))| {
                        end.saturating_sub(catalogue.offset(name, group, queue).max(start))
                    })
                    .sum::<u64>()
            };
            let mut lags: Vec<_> = catalogue.readers(name).map(|group| (Some(group), lag(group))).collect();
            let total = if name.starts_with(DEAD_LETTER_PREFIX) {
                lags = vec![(None, lags.iter().map(|&(_, lag)| lag).min().unwrap_or_else(|| lag("")))];
                &mut self.dead_letters
            } else if let Some(group) = name.strip_prefix(RETRY_PREFIX) {
                lags = vec![(Some(group), lag(group))];
                &mut self.retries
            } else {
                self.unread_topics.extend((lags.is_empty() && lag("") > 0).then(|| name.clone()));
                &mut self.unconsumed
            };
            for (group, messages) in lags.into_iter().filter(|&(_, lag)| lag > 0) {
                *total += messages;
                self.lags.push(Lag { topic: name.clone(), group: group.map(String::from), messages });
            }
        }
        Ok(())
    }

    fn count_pop_retries(&mut self, client: &mut Client, catalogue: &Catalogue) -> Result<()> {
        for (name, retry) in &catalogue.pop_retries {
            let mut messages = 0;
            for queue in 0..retry.queues {
                let (start, end) = bounds(client, name, queue)?;
                self.stored += end;
                messages += end.saturating_sub(catalogue.offset(name, &retry.group, queue).max(start));
            }
            if messages > 0 {
                self.retries += messages;
                self.lags.push(Lag { topic: name.clone(), group: Some(retry.group.clone()), messages });
            }
        }
        Ok(())
    }

    fn describe(&self) -> String {
        let counts = [
            ("Delayed, with retries that wait", self.delayed),
            ("Timers", self.timers),
            ("Half messages, at most", self.half_messages),
            ("Retries that are due", self.retries),
            ("Unconsumed", self.unconsumed),
            ("Dead letters", self.dead_letters),
        ];
        let broker = printable(&self.broker);
        let mut parts = vec![table(
            &[&format!("STILL ON {broker}"), "MESSAGES"],
            &[0],
            counts.map(|(what, count)| vec![what.into(), count.to_string()]),
        )];
        let row = |Lag { topic, group, messages }: &Lag| {
            vec![topic.clone(), printable(group.as_deref().unwrap_or("-")), messages.to_string()]
        };
        parts.extend(
            (!self.lags.is_empty())
                .then(|| table(&["TOPIC", "GROUP", "UNREAD"], &[0, 1], self.lags.iter().map(row))),
        );
        if !self.unread_topics.is_empty() {
            parts.push(format!(
                "No group has an offset in these topics, so their messages are not counted: {}.",
                self.unread_topics.join(", ")
            ));
        }
        parts.push(match self.last_due_ms.map(|due| local_time(Time::from_millis(due))) {
            _ if self.can_switch_off => format!("{broker} holds nothing, and can be switched off."),
            _ if !self.read_only => format!("{broker} still takes sends. Close it with: mqadmin updateBrokerConfig -n NAMESRV -b ITS_ADDRESS -k brokerPermission -v 4"),
            _ if self.still_gets_messages => format!("Keep {broker} running. It still gets messages, as some clients have not refreshed their routes."),
            Some(due) => format!("Keep {broker} running. Its last message is due by {due}, and has to be consumed then."),
            None if self.half_messages + self.retries + self.unconsumed > 0 => format!("Keep {broker} running until its transactions are settled and its consumers have caught up."),
            None => format!("{broker} can be switched off once its dead letters are consumed or given up."),
        });
        parts.join("\n\n")
    }
}
