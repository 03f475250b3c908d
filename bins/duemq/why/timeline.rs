//! A trail as a list of events.

use duemq_model::lane::Lane;
use duemq_model::levels::format_delay;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::properties::DELAY;
use duemq_model::record::{CloseReason, Placement};
use duemq_model::units::Time;
use serde::Serialize;

use super::trail::Trail;
use crate::context::{local_time, span};
use crate::sight::{Say, Sight, say};

#[derive(Serialize)]
pub struct Event {
    #[serde(skip)]
    pub time: Time,
    pub time_ms: i64,
    pub event: &'static str,
    #[serde(flatten)]
    pub say: Say,
}

fn event(time: Time, event: &'static str, say: Say) -> Event {
    Event { time, time_ms: time.millis(), event, say }
}

pub fn of(sight: &Sight, trail: &Trail) -> Vec<Event> {
    let mut events = vec![stored(sight, trail)];
    for moved in &trail.moves {
        let due = local_time(moved.to.entry.time);
        events.push(match () {
            () if moved.is_reschedule() => {
                event(moved.time, "rescheduled", say!("Rescheduled for {due}.", "改期到 {due}。"))
            }
            () if moved.from.lane == Lane::HALF => event(
                moved.time,
                "committed",
                say!("Its transaction was committed. Due at {due}.", "事务已提交，到期时间 {due}。"),
            ),
            () => event(
                moved.time,
                "held",
                say!(
                    "Fell due, and was held back by its topic's brake.",
                    "已到期，但被主题的暂停或限速拦下。"
                ),
            ),
        });
    }
    events.extend(trail.close.map(|(reason, time)| match reason {
        CloseReason::Cancelled => event(time, "cancelled", say!("Cancelled.", "已取消。")),
        CloseReason::Replaced => {
            event(time, "replaced", say!("Replaced by a newer message.", "被更新的消息替换。"))
        }
        CloseReason::RolledBack => {
            event(time, "rolled_back", say!("Its transaction was rolled back.", "事务已回滚。"))
        }
        CloseReason::TopicDeleted => {
            event(time, "topic_deleted", say!("Cancelled with its deleted topic.", "随主题删除而取消。"))
        }
        CloseReason::Exported => {
            event(time, "exported", say!("Handed to another broker.", "已移交给另一个 Broker。"))
        }
        CloseReason::Damaged => event(time, "damaged", say!("Given up as damaged.", "因损坏而放弃。")),
    }));
    if let (Some(arrival), Some((parked, _))) = (trail.arrival, trail.ticket) {
        let (topic, queue, offset) =
            (sight.topic_name(arrival.queue.topic), arrival.queue.id, arrival.offset);
        let late = span(arrival.time.since(parked.entry.time));
        let say = match parked.ticket.lane {
            Lane::HALF => say!(
                "Its transaction ended, and it went to {topic}, queue {queue}, offset {offset}.",
                "事务结束，进入 {topic} 的队列 {queue}，位点 {offset}。"
            ),
            _ => say!(
                "Released to {topic}, queue {queue}, offset {offset}, {late} after its due time.",
                "投放到 {topic} 的队列 {queue}，位点 {offset}，晚于到期时间 {late}。"
            ),
        };
        events.push(event(arrival.time, "released", say));
    }
    events
}

fn stored(sight: &Sight, trail: &Trail) -> Event {
    let (message, topic) = (&trail.message, sight.topic_name(trail.message.queue.topic));
    let (host, times, queue) = (message.born_host, message.reconsume_times, message.queue.id);
    let (name, what) = match (topic.strip_prefix(RETRY_PREFIX), topic.strip_prefix(DEAD_LETTER_PREFIX)) {
        (Some(group), _) if times == 0 => {
            ("replayed", say!("Given to the group {group} again.", "重新交给消费组 {group}。"))
        }
        (Some(group), _) => (
            "retried",
            say!("The group {group} asked for retry {times}.", "消费组 {group} 请求第 {times} 次重试。"),
        ),
        (_, Some(group)) => {
            ("dead_lettered", say!("The group {group} gave up on it.", "消费组 {group} 放弃了它。"))
        }
        _ => ("stored", say!("Stored, from {host}.", "已存储，来自 {host}。")),
    };
    let place = match message.placement {
        Placement::Queued { offset } => say!(
            "In {topic}, queue {queue}, offset {offset}.",
            "位于 {topic} 的队列 {queue}，位点 {offset}。"
        ),
        Placement::Parked { ticket, due } => {
            let (lane, delay, due) = (ticket.lane, format_delay(due.since(message.stored)), local_time(due));
            match lane {
                Lane::HALF => say!("It is half of a transaction.", "它是事务半消息。"),
                Lane::TIMER => say!("A timer, due at {due}.", "定时消息，到期时间 {due}。"),
                _ => {
                    say!("Level {lane} ({delay}), due at {due}.", "级别 {lane}（{delay}），到期时间 {due}。")
                }
            }
        }
    };
    event(message.stored, name, what.and(place))
}

#[derive(Serialize)]
pub struct Note {
    pub note: &'static str,
    #[serde(flatten)]
    pub say: Say,
}

/// Why its delay may not be the one that its producer meant.
pub fn notes_on_level(sight: &Sight, trail: &Trail) -> Vec<Note> {
    let Some((lane, given)) = trail.level() else { return Vec::new() };
    let mut notes = Vec::new();
    if let Some(asked) = trail
        .property(DELAY)
        .and_then(|level| level.parse::<i64>().ok())
        .filter(|&asked| asked > lane.0.into())
    {
        let say = say!(
            "It asked for level {asked}, above the table, and got the highest, {lane}.",
            "它请求的级别 {asked} 超出级别表，被改为最高级别 {lane}。"
        );
        notes.push(Note { note: "level_clamped", say });
    }
    let changes = sight.state.level_history.array_windows().filter_map(|[old, new]| {
        let (before, after) = (old.table.delay(lane)?, new.table.delay(lane));
        (Some(before) != after)
            .then(|| (new.time, format_delay(before), after.map_or("-".into(), format_delay)))
    });
    let (earlier, later): (Vec<_>, Vec<_>) = changes.partition(|(time, ..)| *time <= given);
    for (time, before, after) in earlier.last().into_iter().chain(later.last()) {
        let at = local_time(*time);
        let effect = if *time <= given {
            say!(
                "A producer that goes by the old table gets another delay than it expects.",
                "按旧级别表发送的生产者得到的延迟会与预期不同。"
            )
        } else {
            say!("This message keeps the due time that it got before.", "这条消息保持原来的到期时间。")
        };
        let change = say!(
            "Level {lane} changed from {before} to {after} at {at}.",
            "级别 {lane} 于 {at} 从 {before} 改为 {after}。"
        );
        notes.push(Note { note: "level_changed", say: change.and(effect) });
    }
    notes
}
