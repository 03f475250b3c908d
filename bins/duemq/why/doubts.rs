//! The reasons why a message that the search did not find may have been stored all the same.

use duemq_host::config::Flush;
use duemq_host::storage::FileSystem;
use duemq_model::metrics::Counter;
use duemq_model::units::{Position, Time};
use duemq_store::log::Log;
use duemq_store::{read_header, side_file};

use super::search::Search;
use super::timeline::Note;
use crate::context::local_time;
use crate::sight::{Sight, say};

pub const DAMAGE: &str = "log_damaged";
pub const EXPIRY: &str = "log_expired";

/// Empty only if the log has every message that this store has taken, and all of it was read.
pub fn all(sight: &Sight, search: &Search, has_ingest_answered: bool) -> Vec<Note> {
    let doubts = [
        follower(sight),
        damage(sight, search),
        missing_segment(sight),
        expiry(&sight.log),
        backup(sight),
        forced_leader(sight),
        unflushed(sight, search),
        import(sight),
        uncommitted(sight, has_ingest_answered),
        index_only(search),
        cut_short(search),
    ];
    doubts.into_iter().flatten().collect()
}

/// Those that can also hide what became of a message that was found.
pub fn about_a_found_message(sight: &Sight, search: &Search) -> Vec<Note> {
    let damage = search.met_damage.then(|| Note {
        note: DAMAGE,
        say: say!(
            "The log has damage, which may have taken a later record about it.",
            "日志有损坏，关于它的后续记录可能因此丢失。"
        ),
    });
    [follower(sight), damage, cut_short(search)].into_iter().flatten().collect()
}

fn follower(sight: &Sight) -> Option<Note> {
    let replication = &sight.config.replication;
    let may_follow = replication.replica_of.is_some() || replication.etcd.is_some();
    let say = if sight.is_follower() {
        say!(
            "This is a follower, which may lack the latest. Ask the leader.",
            "本机是从节点，可能缺少最新的数据，请向主节点查询。"
        )
    } else if may_follow && sight.standing.is_none() {
        say!(
            "This replica is not running, and another may have gone on without it. Ask the leader.",
            "本副本没有运行，其他副本可能已有更新的数据，请向主节点查询。"
        )
    } else {
        return None;
    };
    Some(Note { note: "follower", say })
}

fn damage(sight: &Sight, search: &Search) -> Option<Note> {
    let is_damaged = search.met_damage || sight.processes.total(Counter::Damaged) > 0;
    is_damaged.then(|| Note {
        note: DAMAGE,
        say: say!("The log has damage, which may have taken it.", "日志有损坏，它可能因此丢失。"),
    })
}

/// Each segment starts where the span of the one before ends. Only expiry and a forced leader leave gaps.
fn missing_segment(sight: &Sight) -> Option<Note> {
    if forced_leader(sight).is_some() {
        return None;
    }
    let directory = sight.log.store().layout.log();
    let position = sight.log.segments().array_windows().find_map(|[segment, next]| {
        let header = read_header(&FileSystem, &segment.name.path(directory)).ok()??;
        let expected = header.base + header.span;
        (!segment.name.compacted && expected < next.name.base).then_some(expected)
    })?;
    let say = say!(
        "The log lacks its segment at position {position}, which may have had it.",
        "日志缺少位置 {position} 处的段文件，它可能在其中。"
    );
    Some(Note { note: DAMAGE, say })
}

fn expiry(log: &Log) -> Option<Note> {
    let segments = log.segments();
    let first_whole = segments.iter().rposition(|segment| segment.name.compacted).map_or(0, |thin| thin + 1);
    let whole = &segments[first_whole..];
    if whole.first().is_some_and(|segment| segment.name.base == Position(0)) {
        return None;
    }
    let say = match whole.iter().find_map(|segment| log.opened(segment)).map(local_time) {
        Some(since) => say!(
            "The log is whole only since {since}. What was released or cancelled before then has expired.",
            "日志自 {since} 起才是完整的；在此之前投放或取消的消息已经过期。"
        ),
        None => say!("The older part of the log has expired.", "较早的日志已经过期。"),
    };
    Some(Note { note: EXPIRY, say })
}

fn backup(sight: &Sight) -> Option<Note> {
    let at = local_time(side_file::read::<Time>(&FileSystem, &sight.config.store.backup_time())?);
    let say = say!(
        "This store comes from a backup made at {at}. It lacks what the broker took between then and the restore.",
        "本存储来自 {at} 的备份，缺少从那时到恢复之间 Broker 收到的消息。"
    );
    Some(Note { note: "restored", say })
}

fn forced_leader(sight: &Sight) -> Option<Note> {
    sight.state.epoch_history.terms.iter().any(|term| term.is_forced).then(|| Note {
        note: "promoted",
        say: say!(
            "A replica was promoted by an operator, and may have lacked what the leader before it took last.",
            "曾有副本被人工提升为主节点，它可能缺少原主节点最后收到的消息。"
        ),
    })
}

fn unflushed(sight: &Sight, search: &Search) -> Option<Note> {
    (search.met_crash && sight.config.flush == Flush::Async).then(|| Note {
        note: "unflushed",
        say: say!(
            "The broker has once ended without a clean stop. Under ASYNC_FLUSH, a power cut loses the last sends.",
            "Broker 曾非正常退出。在 ASYNC_FLUSH 下，断电会丢失最后发送的消息。"
        ),
    })
}

fn import(sight: &Sight) -> Option<Note> {
    (!sight.state.imports.is_empty()).then(|| Note {
        note: "imported",
        say: say!(
            "A RocketMQ store was imported here. What had been consumed or cancelled there did not come over.",
            "本 Broker 导入过 RocketMQ 的存储，在那边已被消费或取消的消息没有导入。"
        ),
    })
}

/// Ingest answers only once all that it has taken is committed, and readers stop at what is committed.
fn uncommitted(sight: &Sight, has_ingest_answered: bool) -> Option<Note> {
    let is_in_doubt = !has_ingest_answered && !sight.processes.are_all_down() && !sight.is_follower();
    is_in_doubt.then(|| Note {
        note: "uncommitted",
        say: say!(
            "Ingest did not answer, and the latest sends may not be committed yet.",
            "ingest 没有应答，最新的发送可能尚未提交。"
        ),
    })
}

fn index_only(search: &Search) -> Option<Note> {
    search.has_trusted_the_index.then(|| Note {
        note: "index_only",
        say: say!(
            "The log is large, so only its index was searched. That lacks a record that was damaged before it was indexed.",
            "日志很大，因此只查了索引。在建立索引之前就已损坏的记录不在索引中。"
        ),
    })
}

fn cut_short(search: &Search) -> Option<Note> {
    search.is_cut_short.then(|| Note {
        note: "search_cut_short",
        say: say!(
            "The search reached its limit, and older records were not examined. `duemq dump` reads them all.",
            "搜索达到了上限，更早的记录没有检查。`duemq dump` 会读取全部记录。"
        ),
    })
}
