//! Whether the broker runs, and releases what is due.

use std::time::Duration;

use anyhow::Result;
use duemq_admin::text::format_duration;
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::segment::FORMAT;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::localized;
use crate::view::{Backlog, LaneBacklogs, ProcessStatus, StoreView};

const CRITICALLY_OVERDUE_AFTER: Duration = Duration::from_secs(30);

/// Checks the processes, the lanes and the store.
pub fn examine(view: &StoreView, overdue: &LaneBacklogs) -> Result<Vec<Finding>> {
    let mut findings = processes_not_up(view);
    // What a follower has not copied yet would look overdue.
    if !view.is_follower() {
        findings.extend(overdue.iter().filter_map(|(&lane, backlog)| held_or_overdue(view, lane, backlog)));
    }
    let others = [damage(view), missed_name_servers(view), old_format(view)?];
    findings.extend(others.into_iter().flatten());
    Ok(findings)
}

fn processes_not_up(view: &StoreView) -> Vec<Finding> {
    // A stopped broker is one finding, not one for each process.
    let count_max = if view.processes.are_all_down() { 1 } else { usize::MAX };
    let finding = |process: &ProcessStatus| {
        let severity = if process.role == Role::Console { Severity::Warning } else { Severity::Critical };
        let problem = view.process_problem(process);
        DoctorCheck::Processes.finds(severity, problem.text, problem.command)
    };
    view.processes.not_up().take(count_max).map(finding).collect()
}

fn held_or_overdue(view: &StoreView, lane: Lane, backlog: &Backlog) -> Option<Finding> {
    // The check on holds tells of these messages.
    if view.is_kept_by_hold(lane) {
        return None;
    }
    if let Some(brake) = view.brake_problem(lane) {
        let held = backlog.due();
        let effect = localized!("That holds back {held} message{}.", "因此有 {held} 条消息被拦下。", held);
        return Some(DoctorCheck::Brakes.finds(Severity::Warning, brake.text.and(effect), brake.command));
    }
    let lateness = view.now.since(backlog.first_due?);
    let is_critical = lateness >= CRITICALLY_OVERDUE_AFTER && !lane.is_held();
    let severity = if is_critical { Severity::Critical } else { Severity::Warning };
    let count = backlog.due();
    let age = format_duration(lateness);
    let text = localized!(
        "Lane {lane} has {count} message{} overdue, the oldest by {age}.",
        "通道 {lane} 有 {count} 条消息逾期，最久的已逾期 {age}。",
        count
    );
    let scheduler = view.process(Role::Scheduler(lane));
    let command = if scheduler.is_up() {
        view.command("pending --due-before now")
    } else {
        view.process_problem(&scheduler).command
    };
    Some(DoctorCheck::Overdue.finds(severity, text, command))
}

fn damage(view: &StoreView) -> Option<Finding> {
    // A loss is counted once, and may have been found before the host last booted.
    let count = view.processes.total(Counter::Damaged).max(view.processes.total(Counter::UnmendedStretches));
    if count == 0 {
        return None;
    }
    let text = localized!(
        "The broker has met {count} damaged record{}. See what is lost, and check the disk.",
        "Broker 遇到了 {count} 条损坏的记录。请找出它们并检查磁盘。",
        count
    );
    Some(DoctorCheck::Damage.finds(Severity::Critical, text, view.command("verify")))
}

fn missed_name_servers(view: &StoreView) -> Option<Finding> {
    let count = view.processes.total(Counter::NameServersMissed);
    if count == 0 {
        return None;
    }
    let all = view.config.network.name_servers.len();
    let text = localized!(
        "The broker is not registered with {count} of its {all} name servers, whose clients cannot find it. \
         Its log says why.",
        "Broker 未能在 {all} 个 NameServer 中的 {count} 个上注册，使用它们的客户端找不到它。原因见日志。"
    );
    let severity = if count < all as u64 { Severity::Warning } else { Severity::Critical };
    Some(DoctorCheck::NameServers.finds(severity, text, view.command("check-config")))
}

fn old_format(view: &StoreView) -> Result<Option<Finding>> {
    let format = view.config.store.format(&FileSystem)?;
    if format >= FORMAT {
        return Ok(None);
    }
    let text = localized!(
        "The store has format {format}, in which a bad page of the log cannot be mended, \
         and puts pending messages on hold. Format {FORMAT} mends it, and keeps an account of each topic. \
         Upgrade the store once you will not go back to an older duemq.",
        "存储格式为 {format}，日志中的坏页无法修复，会导致待投放消息被扣留。\
         格式 {FORMAT} 可以修复坏页，并统计每个主题的用量。确定不再回退到旧版本后，请升级存储。"
    );
    let idle_quotas = view.config.quotas.need_accounts().then(|| {
        localized!(
            "Until then, topicMaxPendingMessages and topicMaxBytes are not in force.",
            "在此之前，topicMaxPendingMessages 和 topicMaxBytes 不生效。"
        )
    });
    let severity = if idle_quotas.is_some() { Severity::Warning } else { Severity::Note };
    Ok(Some(DoctorCheck::StoreFormat.finds(severity, text.and(idle_quotas), view.command("upgrade-store"))))
}
