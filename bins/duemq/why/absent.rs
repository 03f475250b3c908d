//! Verdicts on a message that the log does not have.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use duemq_model::diagnostics::RefusedSend;
use duemq_model::units::Position;
use duemq_store::log::Found;

use super::story::Story;
use super::verdict::{Kind, Verdict};
use crate::context::{local_time, span};
use crate::sight::{Sight, say};

/// The latest refusal for each cause, oldest first. `refusals` are newest first, and `stored` are the sends that were taken.
pub fn refused(sight: &Sight, mut refusals: Vec<RefusedSend>, stored: &[Story]) -> Vec<Story> {
    let mut causes = HashSet::new();
    refusals.retain(|refusal| causes.insert((refusal.topic.clone(), refusal.cause.clone())));
    let last_stored = stored.iter().filter_map(|story| Some(story.timeline.first()?.time)).max();
    let tell = |RefusedSend { time, from, topic, cause }| {
        let at = local_time(time);
        let say = say!(
            "The broker refused a send of it to {topic} from {from} at {at}: {cause}.",
            "Broker 于 {at} 拒绝了 {from} 发往 {topic} 的这条消息：{cause}。"
        );
        let advice = if last_stored > Some(time) {
            say!("A later send was stored.", "之后的一次发送已被存储。")
        } else {
            say!(
                "Unless the producer got it to another broker, remove the cause and send it again.",
                "如果生产者没有改发到其他 Broker，请排除原因后重新发送。"
            )
        };
        Verdict::new(Kind::Refused, say.and(advice)).mended_by(format!("{} doctor", sight.duemq)).into()
    };
    refusals.into_iter().rev().map(tell).collect()
}

pub fn cancel_message() -> Verdict {
    let say = say!(
        "That is the id of a cancel message, which was carried out and is not stored. Ask by the key that it cancels.",
        "这是一条取消消息的 ID，它已被执行，不会被存储。请按它要取消的 key 查询。"
    );
    Verdict::new(Kind::CancelMessage, say)
}

/// The address and position in any broker's id. A client's id is as long, but has a process id
/// where the broker's has the two zero bytes before its port.
pub fn parse_brokers_id(id: &str) -> Option<(SocketAddr, Position)> {
    let (address, rest) = id.split_at_checked(id.len().checked_sub(24)?)?;
    let (port, position) = rest.split_at_checked(8)?;
    let address: IpAddr = match address.len() {
        8 => Ipv4Addr::from_bits(u32::from_str_radix(address, 16).ok()?).into(),
        32 => Ipv6Addr::from_bits(u128::from_str_radix(address, 16).ok()?).into(),
        _ => return None,
    };
    let port = u16::from_str_radix(port, 16).ok().filter(|&port| port > 0)?;
    Some((SocketAddr::new(address, port), Position(u64::from_str_radix(position, 16).ok()?)))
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
    let Some(segment) = sight.log.segment_at(position).filter(|segment| !segment.name.compacted) else {
        let is_kept = !sight.log.bytes_from(position).is_empty();
        return Some(if is_kept { damaged(sight, position) } else { expired(sight) });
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
