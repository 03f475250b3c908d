//! Verdicts on a message that no consumer can get any more.

use duemq_admin::text::{format_duration, format_millis};
use duemq_model::state::{Garbage, TopicRetention};
use duemq_model::units::{Position, TopicId};
use duemq_store::log::Found;

use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;
use crate::why::verdict::{Verdict, VerdictKind};

/// Retention has removed a message of this topic.
pub fn expired(view: &StoreView, topic: TopicId) -> Verdict {
    let text = match view.state.policy(topic).retention {
        TopicRetention::Default => expired_by_default(view),
        TopicRetention::UntilRead => localized!(
            "It has expired. Its topic keeps a message only until every group has read it.",
            "消息已过期。它的主题只把消息保留到所有消费组都读完为止。"
        ),
        TopicRetention::Millis(millis) => {
            let keep = format_millis(millis as f64);
            localized!(
                "It has expired. Its topic keeps a message for {keep}.",
                "消息已过期。它的主题把消息保留 {keep}。"
            )
        }
    };
    Verdict::new(VerdictKind::Expired, text)
}

fn expired_by_default(view: &StoreView) -> LocalizedText {
    let keep = format_duration(view.config.retention.keep);
    localized!(
        "It has expired. A message is kept for {keep} after its release or cancel (fileReservedTime).",
        "消息已过期。消息在投放或取消后保留 {keep}（fileReservedTime）。"
    )
}

/// Compaction has removed a message, and nothing tells of which topic it was.
fn removed(view: &StoreView) -> Verdict {
    let has_had_garbage =
        view.state.accounts.as_ref().is_some_and(|accounts| accounts.garbage != Garbage::default());
    let sooner = localized!(
        "It goes sooner if its topic is deleted or has a shorter retention, or if it was cancelled and the disk lacks room.",
        "如果主题被删除、主题的保留时间更短，或消息已取消且磁盘空间不足，它会被提前删除。"
    );
    Verdict::new(VerdictKind::Expired, expired_by_default(view).and(has_had_garbage.then_some(sooner)))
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
        return Some(if has_survived_compaction { damaged(view, position) } else { removed(view) });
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
