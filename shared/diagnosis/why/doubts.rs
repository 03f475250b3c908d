//! The reasons why a message that the search did not find may have been stored all the same.

use duemq_admin::text::local_time;
use duemq_host::config::Flush;
use duemq_host::storage::FileSystem;
use duemq_model::diagnostics::MessageName;
use duemq_model::metrics::Counter;
use duemq_model::units::{Position, Time};
use duemq_store::log::Log;
use duemq_store::{read_header, side_file};

use super::explanation::Note;
use super::search::LogSearch;
use crate::localized::localized;
use crate::view::StoreView;

/// The code of the notes that blame damage to the log.
pub const DAMAGE: &str = "log_damaged";
/// The code of the note that blames retention.
pub const EXPIRY: &str = "log_expired";
/// The code of the note that says that the newest records were not searched.
pub const UNSCANNED: &str = "end_not_searched";

/// Every doubt. There is none only if the log has each message that this store took, and all of it was read.
pub fn about_a_missing_message(
    view: &StoreView,
    search: &LogSearch,
    has_ingest_responded: bool,
) -> Vec<Note> {
    let doubts = [
        follower(view),
        damage(view, search),
        missing_segment(view),
        expiry(&view.log),
        backup(view),
        forced_leader(view),
        unflushed(view, search),
        import(view),
        uncommitted(view, has_ingest_responded),
        index_only(search),
        cut_short(search),
        search.has_left_the_end.then(unscanned),
    ];
    doubts.into_iter().flatten().collect()
}

/// The doubts that can also hide what became of a message that was found.
pub fn about_a_found_message(view: &StoreView, search: &LogSearch) -> Vec<Note> {
    let text = localized!(
        "The log has damage, which may have taken a later record about it.",
        "日志有损坏，关于它的后续记录可能因此丢失。"
    );
    let damage = search.met_damage.then(|| Note::new(DAMAGE, text));
    [follower(view), damage, cut_short(search), search.has_left_the_end.then(unscanned)]
        .into_iter()
        .flatten()
        .collect()
}

/// A topic's own retention can remove a message before the log loses an older one with its key.
pub fn about_later_messages(view: &StoreView, name: &MessageName) -> Option<Note> {
    let MessageName::Key { topic, .. } = name else { return None };
    let account = view.state.accounts.as_ref()?.get(view.state.topics.named(topic)?.id)?;
    let is_compacted = view.log.segments().iter().any(|segment| segment.name.compacted);
    let text = localized!(
        "A later message with this key may have arrived, and have been removed by the topic's retention.",
        "可能还有一条更晚的同 key 消息已经送达，并已按该主题的保留设置删除。"
    );
    (account.has_own_expiries && is_compacted).then(|| Note::new(EXPIRY, text))
}

fn follower(view: &StoreView) -> Option<Note> {
    let replication = &view.config.replication;
    let may_follow = replication.replica_of.is_some() || replication.etcd.is_some();
    let text = if view.is_follower() {
        localized!(
            "This is a follower, which may lack the latest. Ask the leader.",
            "本机是从节点，可能缺少最新的数据，请向主节点查询。"
        )
    } else if may_follow && view.replica_status.is_none() {
        localized!(
            "This replica is not running, and another may have gone on without it. Ask the leader.",
            "本副本没有运行，其他副本可能已有更新的数据，请向主节点查询。"
        )
    } else {
        return None;
    };
    Some(Note::new("follower", text))
}

fn damage(view: &StoreView, search: &LogSearch) -> Option<Note> {
    let is_damaged = search.met_damage
        || [Counter::Damaged, Counter::UnmendedStretches]
            .iter()
            .any(|&counter| view.processes.total(counter) > 0);
    let text = localized!("The log has damage, which may have taken it.", "日志有损坏，它可能因此丢失。");
    is_damaged.then(|| Note::new(DAMAGE, text))
}

/// Each segment starts where the span of the one before ends.
/// Only expiry and a start from the past leave gaps.
fn missing_segment(view: &StoreView) -> Option<Note> {
    /// A start from the past skips at least this many positions.
    const DELIBERATE_GAP: u64 = 1 << 40;
    if forced_leader(view).is_some() {
        return None;
    }
    let directory = view.log.store().layout.log();
    let position = view.log.segments().array_windows().find_map(|[segment, next]| {
        let header = read_header(&FileSystem, &segment.name.path(directory)).ok()??;
        let expected = header.base + header.span;
        let gap = next.name.base - expected;
        (!segment.name.compacted && (1..DELIBERATE_GAP).contains(&gap)).then_some(expected)
    })?;
    let text = localized!(
        "The log lacks its segment at position {position}, which may have had it.",
        "日志缺少位置 {position} 处的段文件，它可能在其中。"
    );
    Some(Note::new(DAMAGE, text))
}

fn expiry(log: &Log) -> Option<Note> {
    let segments = log.segments();
    let last_compacted = segments.iter().rposition(|segment| segment.name.compacted);
    let whole = &segments[last_compacted.map_or(0, |last| last + 1)..];
    if whole.first().is_some_and(|segment| segment.name.base == Position(0)) {
        return None;
    }
    let text = match whole.iter().find_map(|segment| log.opened(segment)).map(local_time) {
        Some(since) => localized!(
            "The log is whole only since {since}. What was released or cancelled before then has expired.",
            "日志自 {since} 起才是完整的；在此之前投放或取消的消息已经过期。"
        ),
        None => localized!("The older part of the log has expired.", "较早的日志已经过期。"),
    };
    Some(Note::new(EXPIRY, text))
}

fn backup(view: &StoreView) -> Option<Note> {
    let at = local_time(side_file::read::<Time>(&FileSystem, &view.config.store.backup_time())?);
    let text = localized!(
        "This store comes from a backup made at {at}. It lacks what the broker took between then and the \
         restore.",
        "本存储来自 {at} 的备份，缺少从那时到恢复之间 Broker 收到的消息。"
    );
    Some(Note::new("restored", text))
}

fn forced_leader(view: &StoreView) -> Option<Note> {
    let was_forced = view.state.epoch_history.terms.iter().any(|term| term.is_forced);
    let text = localized!(
        "A replica was promoted by an operator, and may have lacked what the leader before it took last.",
        "曾有副本被人工提升为主节点，它可能缺少原主节点最后收到的消息。"
    );
    was_forced.then(|| Note::new("promoted", text))
}

fn unflushed(view: &StoreView, search: &LogSearch) -> Option<Note> {
    let may_have_lost_sends = search.met_crash && view.config.flush == Flush::Async;
    let text = localized!(
        "The broker has once ended without a clean stop. Under ASYNC_FLUSH, \
         a power cut loses the last sends.",
        "Broker 曾非正常退出。在 ASYNC_FLUSH 下，断电会丢失最后发送的消息。"
    );
    may_have_lost_sends.then(|| Note::new("unflushed", text))
}

fn import(view: &StoreView) -> Option<Note> {
    let has_imported = !view.state.imports.is_empty();
    let text = localized!(
        "A RocketMQ store was imported here. What had been consumed or cancelled there did not come over.",
        "本 Broker 导入过 RocketMQ 的存储，在那边已被消费或取消的消息没有导入。"
    );
    has_imported.then(|| Note::new("imported", text))
}

/// Ingest responds only once all that it has taken is committed, and readers stop at what is committed.
fn uncommitted(view: &StoreView, has_ingest_responded: bool) -> Option<Note> {
    let is_in_doubt = !has_ingest_responded && !view.processes.are_all_down() && !view.is_follower();
    let text = localized!(
        "Ingest did not answer, and the latest sends may not be committed yet.",
        "ingest 没有应答，最新的发送可能尚未提交。"
    );
    is_in_doubt.then(|| Note::new("uncommitted", text))
}

fn index_only(search: &LogSearch) -> Option<Note> {
    let text = localized!(
        "The log is large, so only its index was searched. That lacks a record that was damaged before it \
         was indexed.",
        "日志很大，因此只查了索引。在建立索引之前就已损坏的记录不在索引中。"
    );
    search.has_trusted_the_index.then(|| Note::new("index_only", text))
}

/// Says that a search with a bounded cost has not reached the end of the log.
pub fn unscanned() -> Note {
    let text = localized!(
        "The index is far behind, so the newest part of the log was not searched. `duemq why` reads all of it.",
        "索引落后太多，日志中最新的部分没有搜索。`duemq why` 会读取全部日志。"
    );
    Note::new(UNSCANNED, text)
}

fn cut_short(search: &LogSearch) -> Option<Note> {
    let text = localized!(
        "The search reached its limit, and older records were not examined. `duemq dump` reads them all.",
        "搜索达到了上限，更早的记录没有检查。`duemq dump` 会读取全部记录。"
    );
    search.is_cut_short.then(|| Note::new("search_cut_short", text))
}
