//! Verdicts for a group that wants the message and has not committed it: how far its consumer has got.

use std::time::Duration;

use duemq_admin::message::offset_id;
use duemq_admin::text::{format_duration, shell_quote};
use duemq_model::diagnostics::Puller;
use duemq_model::entry::IndexId;

use super::case::GroupCase;
use crate::localized::localized;
use crate::why::verdict::{Verdict, VerdictKind};

/// Stock push consumers commit every five seconds.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// A lite pull consumer commits only between its polls, which may be long.
const PULL_CONSUMER_STUCK_AFTER: Duration = Duration::from_secs(120);

/// Judges by the group's offset, and by the client that last pulled from the message's queue.
pub fn verdict(case: &GroupCase) -> Verdict {
    if case.diagnostics.broadcasts {
        let text = localized!(
            "The group broadcasts. Each member keeps its offsets on its own disk, \
             so the broker cannot tell who has it.",
            "该消费组是广播模式，位点保存在各成员本地，Broker 无法得知谁已消费。"
        );
        return Verdict::new(VerdictKind::Broadcast, text);
    }
    let puller = case.diagnostics.puller.as_ref();
    let queue_start = case.view.state.topics.span(case.place.queue).start;
    let next = case.committed_offset().or(puller.map(|puller| puller.first)).unwrap_or(0).max(queue_start);
    if let Some(puller) = puller {
        return being_pulled(case, puller, next);
    }
    let id = case.place.queue.id;
    let ahead = case.place.offset.saturating_sub(next);
    let text = localized!(
        "No member is pulling queue {id}, where it has {ahead} message{} before it. \
         Members share out the queues every 20 s.",
        "没有成员在拉取队列 {id}，它前面还有 {ahead} 条消息。成员每 20 秒重新分配一次队列。",
        ahead
    );
    Verdict::new(VerdictKind::Behind, text).with_command(case.lag_command())
}

/// `next` is the first offset that the group has not committed.
fn being_pulled(case: &GroupCase, puller: &Puller, next: u64) -> Verdict {
    let client = &puller.client;
    let offset = case.place.offset;
    if case.diagnostics.subscriptions.is_empty() {
        let text = localized!(
            "A client at {client} pulls its queue, and has not said what it subscribes to. \
             After a restart of ingest, that takes up to 30 s.",
            "{client} 上的客户端正在拉取它所在的队列，但还没有上报订阅。ingest 重启后，这最多需要 30 秒。"
        );
        return Verdict::new(VerdictKind::NoHeartbeat, text).with_command(case.lag_command());
    }
    if next > offset {
        let text = localized!(
            "The client {client} started after it, at offset {next}.",
            "客户端 {client} 从位点 {next} 开始消费，在它之后。"
        );
        return Verdict::new(VerdictKind::StartedPast, text).with_command(case.rewind_command());
    }
    let stuck_after =
        if case.diagnostics.commits_by_itself { PULL_CONSUMER_STUCK_AFTER } else { STUCK_AFTER };
    if puller.reached > next && Duration::from_millis(puller.stalled_ms) >= stuck_after {
        return stuck(case, puller, next);
    }
    if puller.reached > offset {
        let text = localized!(
            "The client {client} has been given it, and has not committed it yet.",
            "客户端 {client} 已拉取它，尚未提交位点。"
        );
        return Verdict::new(VerdictKind::InProgress, text);
    }
    let id = case.place.queue.id;
    let ahead = offset - next;
    let text = localized!(
        "The client {client} is {ahead} message{} behind it in queue {id}.",
        "客户端 {client} 在队列 {id} 中落后它 {ahead} 条消息。",
        ahead
    );
    Verdict::new(VerdictKind::Behind, text).with_command(case.lag_command())
}

/// The client has had the message at the offset `stuck_at` for too long.
fn stuck(case: &GroupCase, puller: &Puller, stuck_at: u64) -> Verdict {
    let client = &puller.client;
    let standing = format_duration(Duration::from_millis(puller.stalled_ms));
    let ahead = case.place.offset - stuck_at;
    let text = if ahead == 0 {
        localized!(
            "The client {client} has had this very message for {standing}, and has not committed it.",
            "客户端 {client} 处理这条消息已有 {standing}，仍未提交。"
        )
    } else {
        let entry = case.view.index(IndexId::Queue(case.place.queue)).entry(stuck_at).ok().flatten();
        let id = offset_id(case.context.address, entry.map(|entry| entry.position).unwrap_or_default());
        let blocked = localized!(
            "The client {client} has been stuck for {standing} on the message {id}, {ahead} before this one.",
            "客户端 {client} 在消息 {id} 上卡了 {standing}，它在这条消息之前 {ahead} 条。"
        );
        let risk = localized!(
            "It has been given this one too. If it has processed it, a restart will repeat it.",
            "这条消息也已被它拉取；如果已经处理过，重启后会重复消费。"
        );
        blocked.and((puller.reached > case.place.offset).then_some(risk))
    };
    let advice =
        localized!("See what its threads are doing, or restart it.", "请查看它的线程在做什么，或重启它。");
    let name_server = shell_quote(&case.view.config.network.name_service());
    let command = format!("mqadmin consumerStatus -n {name_server} -g {} -s", shell_quote(case.group));
    Verdict::new(VerdictKind::Stuck, text.and(advice)).with_command(command)
}
