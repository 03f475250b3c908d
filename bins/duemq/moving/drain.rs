//! `duemq migrate status`: what a RocketMQ broker still holds.
//!
//! It asks in the order in which a message moves, so that none slips between two questions.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use duemq::levels::LevelTable;
use duemq::process::printable;
use duemq::state::PERM_WRITE;
use duemq::units::Time;
use duemq::wire::client::{Client, Pull};
use duemq::wire::codes::request;
use duemq::wire::{
    DEAD_LETTER_PREFIX, HALF_TOPIC, RETRY_PREFIX, SCHEDULE_TOPIC, TIMER_TOPIC, TOOLS_GROUP, fastjson,
};
use serde::Serialize;

use super::Other;
use super::catalogue::{Catalogue, OffsetTable, TRANSACTION_GROUP};
use crate::context::{Options, local_time, table};

#[derive(Default, Serialize)]
struct Status {
    broker: String,
    read_only: bool,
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
}

#[derive(Serialize)]
struct Lag {
    topic: String,
    /// Absent for dead letters.
    group: Option<String>,
    messages: u64,
}

pub fn report(options: &Options, old: &mut Other) -> Result<()> {
    let (client, mut status) = (&mut old.client, Status { broker: old.name.clone(), ..Status::default() });
    let settings = client.settings()?;
    let number = |key: &str| settings.get(key).and_then(|text| text.parse::<u64>().ok());
    status.read_only = number("brokerPermission").is_some_and(|perm| perm & u64::from(PERM_WRITE) == 0);
    let settled = Catalogue::ask(client)?.offset(HALF_TOPIC, TRANSACTION_GROUP, 0);
    status.half_messages =
        bounds(client, HALF_TOPIC, 0).map(|(start, end)| end.saturating_sub(start.max(settled)))?;
    status.count_timers(client, Duration::from_secs(number("timerMaxDelaySec").unwrap_or(0)))?;
    status.count_delayed(
        client,
        &settings.get("messageDelayLevel").context("the broker does not tell its levels")?.parse()?,
    )?;
    let catalogue = Catalogue::ask(client)?;
    status.count_queued(client, &catalogue)?;
    let Status { half_messages, timers, delayed, retries, unconsumed, dead_letters, .. } = status;
    status.can_switch_off =
        status.read_only && half_messages + timers + delayed + retries + unconsumed + dead_letters == 0;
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

/// When the last message of a queue was stored, or now if that cannot be read.
fn last_stored(client: &mut Client, topic: &str, queue: u16, end: u64) -> Time {
    let pull = Pull {
        group: TOOLS_GROUP,
        topic,
        queue,
        offset: end.saturating_sub(1),
        most: 1,
        hold: Duration::ZERO,
        tags: Some("*"),
    };
    client
        .pull(&pull)
        .ok()
        .and_then(|mut pulled| pulled.messages.pop())
        .map_or(Time::now(), |last| Time::from_millis(last.store_millis))
}

impl Status {
    fn note_due(&mut self, due: Time) {
        self.last_due_ms = self.last_due_ms.max(Some(due.millis()));
    }

    fn count_timers(&mut self, client: &mut Client, longest: Duration) -> Result<()> {
        let runtime = client.runtime()?;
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
            Some(due) => format!("Keep {broker} running. Its last message is due by {due}, and has to be consumed then."),
            None if self.half_messages + self.retries + self.unconsumed > 0 => format!("Keep {broker} running until its transactions are settled and its consumers have caught up."),
            None => format!("{broker} can be switched off once its dead letters are consumed or given up."),
        });
        parts.join("\n\n")
    }
}
