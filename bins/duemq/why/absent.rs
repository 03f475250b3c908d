//! Verdicts on a message that the log does not have.

use duemq::log::Found;
use duemq::units::Position;
use duemq::wire::inquiry::RefusedSend;

use super::verdict::{Kind, Verdict};
use crate::context::{local_time, span};
use crate::sight::{OVERDUE_AFTER, Sight, say};

pub fn refused(sight: &Sight, RefusedSend { time, from, topic, cause }: &RefusedSend) -> Verdict {
    let at = local_time(*time);
    let say = say!(
        "The broker refused a send of it to {topic} from {from} at {at}: {cause}. Remove the cause, and send it again.",
        "Broker 于 {at} 拒绝了 {from} 发往 {topic} 的这条消息：{cause}。请排除原因后重新发送。"
    );
    Verdict::new(Kind::Refused, say).mended_by(format!("{} doctor", sight.duemq))
}

pub fn expired(sight: &Sight) -> Verdict {
    let keep = span(sight.config.retention.keep);
    let say = say!(
        "It has expired. A message is kept for {keep} after its release or cancel (fileReservedTime).",
        "消息已过期。消息在投放或取消后保留 {keep}（fileReservedTime）。"
    );
    Verdict::new(Kind::Expired, say)
}

pub fn damaged(sight: &Sight, position: Position) -> Verdict {
    let say = say!(
        "The log is damaged at position {position}, so consumers skip it. Send it again.",
        "日志在位置 {position} 处损坏，消费者会跳过它。请重新发送。"
    );
    Verdict::new(Kind::Damaged, say).mended_by(format!("{} verify", sight.duemq))
}

/// For a position that an id or an index names, and that holds no record.
pub fn unreadable(sight: &Sight, position: Position) -> Option<Verdict> {
    let Some(segment) = sight.log.segment_at(position).filter(|segment| !segment.name.thin) else {
        return Some(expired(sight));
    };
    if position >= segment.file_end().min(sight.log.end()) {
        return None;
    }
    let mut scan = sight
        .log
        .scan_segment(segment)
        .take_while(|found| !matches!(found, Found::Record(stored) if stored.position > position));
    scan.any(|found| matches!(found, Found::Damage(range) if range.contains(&position)))
        .then(|| damaged(sight, position))
}

pub fn perhaps_damaged(sight: &Sight) -> Verdict {
    let say = say!(
        "No readable record is of it, but the log has damage, which may have taken it.",
        "可读的记录中没有它，但日志有损坏，它可能因此丢失。"
    );
    Verdict::new(Kind::NeverStoredOrDamaged, say).mended_by(format!("{} verify", sight.duemq))
}

pub fn never_stored(sight: &Sight, knows_refusals: bool) -> Verdict {
    if sight.processes.sync_wait() >= OVERDUE_AFTER {
        let say = say!(
            "It is not on the disk. A sync of the log does not end, and it may be in what waits for it.",
            "磁盘上没有它。一次日志同步迟迟未完成，它可能在等待同步的数据中。"
        );
        return Verdict::new(Kind::DiskSlow, say).mended_by("iostat -x 1".into());
    }
    let advice = if sight.is_follower() {
        say!(
            "This is a follower, which may lack the latest. Ask the leader.",
            "本机是从节点，可能缺少最新的数据，请向主节点查询。"
        )
    } else if knows_refusals {
        say!(
            "None of the latest refusals is of it either. Check the id or key, and which broker the producer talks to.",
            "最近被拒绝的发送中也没有它。请检查 ID 或 key，以及生产者连接的是哪个 Broker。"
        )
    } else {
        say!(
            "Check the id or key, and which broker the producer talks to.",
            "请检查 ID 或 key，以及生产者连接的是哪个 Broker。"
        )
    };
    let first_whole = sight.log.segments().iter().find(|segment| !segment.name.thin);
    let since = first_whole
        .filter(|segment| segment.name.base > Position(0))
        .and_then(|segment| sight.log.opened(segment));
    match since.map(local_time) {
        None => Verdict::new(
            Kind::NeverStored,
            say!("This broker has never stored it.", "这个 Broker 从未存储过它。").and(advice),
        ),
        Some(since) => {
            let say = say!(
                "This broker has not stored it since {since}. What was released or cancelled before then has expired.",
                "自 {since} 以来这个 Broker 没有存储过它；在此之前投放或取消的消息已经过期。"
            );
            Verdict::new(Kind::NeverStoredOrExpired, say.and(advice))
        }
    }
}
