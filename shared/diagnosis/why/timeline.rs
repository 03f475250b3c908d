//! A message's history as a list of events.

use duemq_admin::text::{format_duration, local_time};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::levels::format_delay;
use duemq_model::names::{DEAD_LETTER_PREFIX, RETRY_PREFIX};
use duemq_model::record::{CloseReason, Message, Placement};
use duemq_model::units::Time;

use super::explanation::TimelineEvent;
use super::history::{MessageHistory, QueuePlace, TicketMove};
use super::moves::MoveReason;
use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;

/// The events of one message, in the order of its records.
pub fn timeline_of(view: &StoreView, history: &MessageHistory) -> Vec<TimelineEvent> {
    let mut events = vec![stored(view, history)];
    events.extend(history.moves.iter().map(moved));
    if let Some((reason, time)) = history.close {
        events.push(closed(reason, time));
    }
    if let Some(place) = history.queued
        && let Some(ticket) = history.ticket
    {
        events.push(released(view, ticket.parked, place));
    }
    events
}

fn stored(view: &StoreView, history: &MessageHistory) -> TimelineEvent {
    let message = &history.message;
    let topic = view.topic_name(message.queue.topic);
    let event = |code, text: LocalizedText| {
        TimelineEvent::new(message.stored, code, text.and(describe_placement(message, topic)))
    };
    if let Some(group) = topic.strip_prefix(DEAD_LETTER_PREFIX) {
        return event(
            "dead_lettered",
            localized!("The group {group} gave up on it.", "消费组 {group} 放弃了它。"),
        );
    }
    let host = message.born_host;
    match (topic.strip_prefix(RETRY_PREFIX), message.reconsume_times) {
        (None, _) => event("stored", localized!("Stored, from {host}.", "已存储，来自 {host}。")),
        (Some(group), 0) => {
            event("replayed", localized!("Given to the group {group} again.", "重新交给消费组 {group}。"))
        }
        (Some(group), times) => event(
            "retried",
            localized!(
                "The group {group} asked for retry {times}.",
                "消费组 {group} 请求第 {times} 次重试。"
            ),
        ),
    }
}

fn describe_placement(message: &Message, topic: &str) -> LocalizedText {
    match message.placement {
        Placement::Queued { offset } => {
            let queue = message.queue.id;
            localized!(
                "In {topic}, queue {queue}, offset {offset}.",
                "位于 {topic} 的队列 {queue}，位点 {offset}。"
            )
        }
        Placement::Parked { ticket, due } => {
            let delay = format_delay(due.since(message.stored));
            let due = local_time(due);
            match ticket.lane {
                Lane::HALF => localized!("It is half of a transaction.", "它是事务半消息。"),
                Lane::TIMER => localized!("A timer, due at {due}.", "定时消息，到期时间 {due}。"),
                lane => localized!(
                    "Level {lane} ({delay}), due at {due}.",
                    "级别 {lane}（{delay}），到期时间 {due}。"
                ),
            }
        }
    }
}

fn moved(step: &TicketMove) -> TimelineEvent {
    let due = local_time(step.to.entry.time);
    let (code, text) = match step.reason {
        MoveReason::Reschedule => ("rescheduled", localized!("Rescheduled for {due}.", "改期到 {due}。")),
        MoveReason::Commit => (
            "committed",
            localized!("Its transaction was committed. Due at {due}.", "事务已提交，到期时间 {due}。"),
        ),
        MoveReason::Postponement => (
            "postponed",
            localized!(
                "Postponed to {due}, so that a jump of the broker's time does not make it early.",
                "顺延到 {due}，以免因 Broker 时间跳变而提前投放。"
            ),
        ),
        MoveReason::Hold => (
            "held_in_doubt",
            localized!(
                "Fell due under a hold, and was moved to the hold's lane.",
                "在扣留期间到期，被移入扣留通道。"
            ),
        ),
        MoveReason::Brake => (
            "held",
            localized!(
                "Fell due, and was held back by its topic's brake.",
                "已到期，但被主题的暂停或限速拦下。"
            ),
        ),
    };
    TimelineEvent::new(step.time, code, text)
}

fn closed(reason: CloseReason, time: Time) -> TimelineEvent {
    let (code, text) = match reason {
        CloseReason::Cancelled => ("cancelled", localized!("Cancelled.", "已取消。")),
        CloseReason::Replaced => {
            ("replaced", localized!("Replaced by a newer message.", "被更新的消息替换。"))
        }
        CloseReason::RolledBack => {
            ("rolled_back", localized!("Its transaction was rolled back.", "事务已回滚。"))
        }
        CloseReason::TopicDeleted => {
            ("topic_deleted", localized!("Cancelled with its deleted topic.", "随主题删除而取消。"))
        }
        CloseReason::Exported => {
            ("exported", localized!("Handed to another broker.", "已移交给另一个 Broker。"))
        }
        CloseReason::CarriedOut => {
            ("carried_out", localized!("Committed, and carried out.", "已提交并执行。"))
        }
        CloseReason::FoundNothing => (
            "found_nothing",
            localized!("Committed, when nothing was pending.", "已提交，但没有待投放的消息。"),
        ),
        CloseReason::Damaged => ("damaged", localized!("Given up as damaged.", "因损坏而放弃。")),
    };
    TimelineEvent::new(time, code, text)
}

fn released(view: &StoreView, parked: Parked, place: QueuePlace) -> TimelineEvent {
    let topic = view.topic_name(place.queue.topic);
    let queue = place.queue.id;
    let offset = place.offset;
    let text = if parked.ticket.lane == Lane::HALF {
        localized!(
            "Its transaction ended, and it went to {topic}, queue {queue}, offset {offset}.",
            "事务结束，进入 {topic} 的队列 {queue}，位点 {offset}。"
        )
    } else {
        let late = format_duration(place.time.since(place.due));
        localized!(
            "Released to {topic}, queue {queue}, offset {offset}, {late} after its due time.",
            "投放到 {topic} 的队列 {queue}，位点 {offset}，晚于到期时间 {late}。"
        )
    };
    TimelineEvent::new(place.time, "released", text)
}
