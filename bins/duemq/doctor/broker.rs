//! Whether the broker releases what is due.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::segment::FORMAT;

use super::{Check, Finding, Severity};
use crate::context::{quoted, span};
use crate::sight::{Backlog, Sight, say};

const SERIOUSLY_OVERDUE: Duration = Duration::from_secs(30);

pub fn examine(sight: &Sight, overdue: &BTreeMap<Lane, Backlog>) -> Result<Vec<Finding>> {
    let (duemq, processes) = (&sight.duemq, &sight.processes);
    let unwell = processes.0.iter().filter(|process| !process.is_up()).take(if processes.are_all_down() {
        1
    } else {
        usize::MAX
    });
    let mut findings: Vec<_> = unwell
        .map(|process| {
            let severity = if process.role == Role::Console { Severity::Warning } else { Severity::Critical };
            Check::Processes.finds(severity, sight.trouble(process))
        })
        .collect();
    // What a follower has not copied yet would look overdue.
    for (&lane, backlog) in overdue.iter().filter(|_| !sight.is_follower()) {
        if let Some((say, command)) = sight.brake(lane) {
            let held = backlog.due[0];
            let holding = say!("That holds back {held} message{}.", "因此有 {held} 条消息被拦下。", held);
            findings.push(Check::Brakes.finds(Severity::Warning, (say.and(holding), command)));
        } else if let Some(first_due) = backlog.first_due {
            let (count, age) = (backlog.due[0], sight.now.since(first_due));
            let severity = if age >= SERIOUSLY_OVERDUE && !lane.is_held() {
                Severity::Critical
            } else {
                Severity::Warning
            };
            let (age, scheduler) = (span(age), sight.process(Role::Scheduler(lane)));
            let say = say!(
                "Lane {lane} has {count} message{} overdue, the oldest by {age}.",
                "通道 {lane} 有 {count} 条消息逾期，最久的已逾期 {age}。",
                count
            );
            let command = if scheduler.is_up() {
                format!("{duemq} pending --due-before now")
            } else {
                sight.trouble(&scheduler).1
            };
            findings.push(Check::Overdue.finds(severity, (say, command)));
        }
    }
    if let count @ 1.. = processes.total(Counter::Damaged) {
        let say = say!(
            "The broker has met {count} damaged record{}. See what is lost, and check the disk.",
            "Broker 遇到了 {count} 条损坏的记录。请找出它们并检查磁盘。",
            count
        );
        findings.push(Check::Damage.finds(Severity::Critical, (say, format!("{duemq} verify"))));
    }
    if let count @ 1.. = processes.total(Counter::NameServersMissed) {
        let all = sight.config.network.name_servers.len();
        let say = say!(
            "The broker is not registered with {count} of its {all} name servers, whose clients cannot find it. Its log says why.",
            "Broker 未能在 {all} 个 NameServer 中的 {count} 个上注册，使用它们的客户端找不到它。原因见日志。"
        );
        let severity = if count < all as u64 { Severity::Warning } else { Severity::Critical };
        findings.push(Check::NameServers.finds(severity, (say, format!("{duemq} check-config"))));
    }
    if let count @ 1.. = sight.state.claim.positions.len() as u64 {
        let target = &sight.state.claim.target;
        let say = say!(
            "An export has {count} message{} on the way to {target}. If it was interrupted, run it again before they are due, or both brokers may release them.",
            "一次导出有 {count} 条消息正在发往 {target}。如果导出被中断，请在它们到期前重新运行，否则两个 Broker 可能都会投放。",
            count
        );
        findings.push(Check::Export.finds(
            Severity::Warning,
            (say, format!("{duemq} export --to NAMESRV --broker {}", quoted(target))),
        ));
    }
    if let format @ ..FORMAT = sight.config.store.format(&FileSystem)? {
        let say = say!(
            "The store has format {format}, and this duemq knows format {FORMAT}. Upgrade it once you will not go back to an older duemq.",
            "存储格式为 {format}，当前 duemq 支持格式 {FORMAT}。确定不再回退到旧版本后即可升级。"
        );
        findings.push(Check::StoreFormat.finds(Severity::Note, (say, format!("{duemq} upgrade-store"))));
    }
    Ok(findings)
}
