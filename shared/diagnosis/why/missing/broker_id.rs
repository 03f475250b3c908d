//! Verdicts on a broker's id that leads to no message.
//!
//! Such an id was given to something that was stored, so "never stored" is no verdict on it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use duemq_admin::message::offset_id;
use duemq_model::diagnostics::MessageName;
use duemq_model::record::Record;
use duemq_model::units::Position;

use super::not_stored;
use crate::localized::localized;
use crate::view::StoreView;
use crate::why::context::WhyContext;
use crate::why::verdict::{Verdict, VerdictKind};

/// The hexadecimal digits of an id's port and position, which follow those of its IP address.
const PORT_DIGITS: usize = 8;
const POSITION_DIGITS: usize = 16;

/// The verdict, if the question is the id of this broker or of another.
pub fn verdict(context: &WhyContext) -> Option<Verdict> {
    let MessageName::Id(id) = context.name else { return None };
    if let Some(position) = context.position_asked_for() {
        return Some(no_message_at(context.view, position));
    }
    let (address, position) = parse(id)?;
    let text = localized!(
        "The id names the broker {address}, which is not this one. Ask that broker, \
         or ask here by the client's id or a key.",
        "这个 ID 指向 Broker {address}，而不是本机。请向它查询，或在这里按客户端的 ID 或 key 查询。"
    );
    let record = context.view.log.read(position).map(|stored| stored.record);
    if !matches!(record, Some(Record::Message(_) | Record::Release(_))) {
        return Some(Verdict::new(VerdictKind::OtherBroker, text));
    }
    let own_id = offset_id(context.address, position);
    let if_moved = localized!(
        "If this store was once at that address, the message is now {own_id}.",
        "如果本存储以前使用那个地址，这条消息现在的 ID 是 {own_id}。"
    );
    let command = context.view.command(format!("why {own_id}"));
    Some(Verdict::new(VerdictKind::OtherBroker, text.and(if_moved)).with_command(command))
}

fn no_message_at(view: &StoreView, position: Position) -> Verdict {
    let record = view.log.read(position).map(|stored| stored.record);
    // A cancel message that finds all cancelled already writes nothing, and gets position 0.
    if position == Position(0) || matches!(record, Some(Record::KeyCleared { .. })) {
        let text = localized!(
            "That is the id of a cancel message, which was carried out and is not stored. \
             Ask by the key that it cancels.",
            "这是一条取消消息的 ID，它已被执行，不会被存储。请按它要取消的 key 查询。"
        );
        return Verdict::new(VerdictKind::CancelMessage, text);
    }
    if position >= view.log.end() && view.processes.is_sync_overdue() {
        return not_stored::behind_a_sync(Vec::new());
    }
    let text = localized!(
        "The id has this broker's address, and the log has no message at its position, {position}. \
         The id is mistyped, or is from another store at this address, \
         or this store has lost that part of its log.",
        "这个 ID 带有本 Broker 的地址，但日志的位置 {position} 上没有消息。可能是 ID 写错了，\
         或它来自这个地址上的另一个存储，或本存储丢失了那一段日志。"
    );
    Verdict::new(VerdictKind::NotFound, text)
}

/// The address and position in any broker's id.
///
/// A client's id is as long, but has a process id where the broker's has the two zero bytes before its port.
pub fn parse(id: &str) -> Option<(SocketAddr, Position)> {
    let (ip, rest) = id.split_at_checked(id.len().checked_sub(PORT_DIGITS + POSITION_DIGITS)?)?;
    let (port, position) = rest.split_at_checked(PORT_DIGITS)?;
    let ip: IpAddr = match ip.len() {
        8 => Ipv4Addr::from_bits(u32::from_str_radix(ip, 16).ok()?).into(),
        32 => Ipv6Addr::from_bits(u128::from_str_radix(ip, 16).ok()?).into(),
        _ => return None,
    };
    let port = u16::from_str_radix(port, 16).ok().filter(|&port| port > 0)?;
    let position = u64::from_str_radix(position, 16).ok()?;
    Some((SocketAddr::new(ip, port), Position(position)))
}
