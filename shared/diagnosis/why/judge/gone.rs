//! Verdicts on a message that no consumer can get any more.

use duemq_admin::text::format_duration;
use duemq_model::units::Position;
use duemq_store::log::Found;

use crate::localized::localized;
use crate::view::StoreView;
use crate::why::verdict::{Verdict, VerdictKind};

/// Retention has removed the message.
pub fn expired(view: &StoreView) -> Verdict {
    let keep = format_duration(view.config.retention.keep);
    let text = localized!(
        "It has expired. A message is kept for {keep} after its release or cancel (fileReservedTime).",
        "消息已过期。消息在投放或取消后保留 {keep}（fileReservedTime）。"
    );
    Verdict::new(VerdictKind::Expired, text)
}

/// The record at `position` cannot be read.
pub fn damaged(view: &StoreView, position: Position) -> Verdict {
    let text = localized!(
        "The log is damaged at position {position}, so consumers skip it. Send it again.",
        "日志在位置 {position} 处损坏，消费者会跳过它。请重新发送。"
    );
    Verdict::new(VerdictKind::Damaged, text).with_command(view.command("verify"))
}

/// The message went with its topic.
pub fn topic_deleted() -> Verdict {
    let text =
        localized!("Its topic was deleted, and the message with it.", "它的主题已被删除，消息随之删除。");
    Verdict::new(VerdictKind::TopicDeleted, text)
}

/// The verdict on a position that an id or an index names, and that holds no record.
///
/// `None` if no record ever started there.
pub fn unreadable(view: &StoreView, position: Position) -> Option<Verdict> {
    let log = &view.log;
    let Some(segment) = log.segment_at(position).filter(|segment| !segment.name.compacted) else {
        let has_survived_compaction = !log.bytes_from(position).is_empty();
        return Some(if has_survived_compaction { damaged(view, position) } else { expired(view) });
    };
    if position >= segment.file_end().min(log.end()) {
        return None;
    }
    for found in log.scan_segment(segment) {
        match found {
            Found::Damage(range) if range.contains(&position) => return Some(damaged(view, position)),
            Found::Record(stored) if stored.position > position => break,
            _ => {}
        }
    }
    None
}
