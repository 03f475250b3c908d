//! Verdicts on an id or a key of which the log has no trace.

use duemq_admin::text::local_time;
use duemq_model::diagnostics::REFUSED_SENDS_KEPT;

use crate::localized::{LocalizedText, localized};
use crate::view::{SHOW_DISK_LOAD, StoreView};
use crate::why::doubts::{DAMAGE, EXPIRY};
use crate::why::explanation::Note;
use crate::why::verdict::{Verdict, VerdictKind};

/// Says that the message was never stored, or which `doubts` keep the broker from saying so.
pub fn verdict(view: &StoreView, doubts: Vec<Note>, has_ingest_responded: bool) -> Verdict {
    if view.processes.is_sync_overdue() {
        return behind_a_sync(doubts);
    }
    let verdict = weigh_doubts(view, &doubts);
    let advice = localized!(
        "Check the id or key, and which broker the producer talks to.",
        "请检查 ID 或 key，以及生产者连接的是哪个 Broker。"
    );
    let text = with_doubts(verdict.text, doubts).and(about_refusals(view, has_ingest_responded)).and(advice);
    Verdict { text, ..verdict }
}

/// The verdict while a sync hangs: what is not committed cannot be read.
pub fn behind_a_sync(doubts: Vec<Note>) -> Verdict {
    let text = localized!(
        "It was not found. A sync of the log does not end, and it may be in what waits for it.",
        "没有找到它。一次日志同步迟迟未完成，它可能在等待同步的数据中。"
    );
    Verdict::new(VerdictKind::DiskSlow, with_doubts(text, doubts)).with_command(SHOW_DISK_LOAD)
}

fn weigh_doubts(view: &StoreView, doubts: &[Note]) -> Verdict {
    let has_doubt = |code| doubts.iter().any(|doubt| doubt.code == code);
    let unsure = localized!(
        "It was not found, and the broker cannot tell whether it was ever stored.",
        "没有找到它，Broker 无法确定是否存储过它。"
    );
    if has_doubt(DAMAGE) {
        return Verdict::new(VerdictKind::NeverStoredOrDamaged, unsure).with_command(view.command("verify"));
    }
    if has_doubt(EXPIRY) {
        return Verdict::new(VerdictKind::NeverStoredOrExpired, unsure);
    }
    let created = view.log.segments().first().and_then(|first| view.log.opened(first));
    match created.map(local_time) {
        Some(created) if doubts.is_empty() => {
            let text = localized!(
                "This broker has never stored it. Its store dates from {created}.",
                "这个 Broker 从未存储过它。它的存储创建于 {created}。"
            );
            Verdict::new(VerdictKind::NeverStored, text)
        }
        _ => Verdict::new(VerdictKind::NotFound, unsure),
    }
}

fn with_doubts(text: LocalizedText, doubts: Vec<Note>) -> LocalizedText {
    doubts.into_iter().map(|doubt| doubt.text).fold(text, LocalizedText::and)
}

/// Says how far back it is known that no send of the message was refused.
fn about_refusals(view: &StoreView, has_ingest_responded: bool) -> LocalizedText {
    // A follower passes the question on, and does not know since when its leader remembers.
    if !has_ingest_responded || view.is_follower() {
        return localized!("Whether it was refused is not known.", "无法得知它是否被拒绝过。");
    }
    let started = local_time(view.processes.ingest_started());
    localized!(
        "It is not among the refusals that ingest remembers: up to {REFUSED_SENDS_KEPT}, \
         since its start at {started}.",
        "ingest 只记得自 {started} 启动以来最近 {REFUSED_SENDS_KEPT} 次被拒绝的发送，其中没有它。"
    )
}
