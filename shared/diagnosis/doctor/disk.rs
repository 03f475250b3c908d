//! Whether the disk has room, will have, and keeps up.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use duemq_admin::text::{format_duration, shell_quote};
use duemq_host::storage::FileSystem;
use duemq_model::metrics::Counter;
use duemq_model::names::group_of;
use duemq_store::Disk;
use indicatif::HumanBytes;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::{LocalizedText, localized};
use crate::view::{DiskForecast, SHOW_DISK_LOAD, StoreView, Trend};

const DAY: Duration = Duration::from_secs(86_400);
const NEARLY_FULL_PERCENT: u64 = 90;
const TOPICS_NAMED: usize = 3;

/// Checks the space on the disks of the log and of the indexes, and the sync that is under way.
pub fn examine(view: &StoreView) -> Result<Vec<Finding>> {
    let store = &view.config.store;
    let log_disk = view.log_disk()?;
    let root_disk = Disk::of(&FileSystem, store.root(), view.config.min_free_bytes)?;

    let is_refusing = view.processes.total(Counter::DiskFull) > 0 || log_disk.free < log_disk.floor;
    let of_log = (is_refusing.then(|| full(store.log(), &log_disk)))
        .or_else(|| over_share(view))
        .or_else(|| filling(store.log(), view.disk_forecast(&log_disk)?))
        .or_else(|| nearly_full(store.log(), &log_disk));
    // Two file systems of one size are taken for the same.
    let of_root = (root_disk.free < root_disk.floor)
        .then(|| full(store.root(), &root_disk))
        .or_else(|| nearly_full(store.root(), &root_disk))
        .filter(|_| root_disk.size != log_disk.size);
    let findings = [
        of_log.map(|lack| lack.finding(view, store.log())),
        of_root.map(|lack| lack.finding(view, store.root())),
    ];
    Ok(findings.into_iter().chain([slow_sync(view)]).flatten().collect())
}

/// What is wrong with the space on one disk.
struct LackOfSpace(Severity, LocalizedText);

impl LackOfSpace {
    fn finding(self, view: &StoreView, directory: &Path) -> Finding {
        let LackOfSpace(severity, text) = self;
        let topics = view.topics_by_footprint();
        let largest = topics.iter().take(TOPICS_NAMED).filter(|(_, account)| account.held_bytes() > 0);
        let named: Vec<_> = largest
            .map(|(topic, account)| format!("{} ({})", topic.name, HumanBytes(account.held_bytes())))
            .collect();
        if named.is_empty() {
            let remedy =
                localized!("Make room, or lower fileReservedTime.", "请腾出空间，或调低 fileReservedTime。");
            let command = format!("df -h {}", shell_quote(&directory.to_string_lossy()));
            return DoctorCheck::Disk.finds(severity, text.and(remedy), command);
        }
        let named = named.join(", ");
        let remedy = localized!(
            "The topics that hold most: {named}. Make room, cancel or delete what is not needed, \
             or give a topic a shorter retention.",
            "占用最多的主题：{named}。请腾出空间、取消或删除不需要的消息，或缩短主题的保留时间。"
        );
        DoctorCheck::Disk.finds(severity, text.and(remedy), view.command("topic list"))
    }
}

fn full(directory: &Path, disk: &Disk) -> LackOfSpace {
    let path = directory.to_string_lossy();
    let free = HumanBytes(disk.free);
    let text = localized!(
        "Sends are refused for lack of space. The disk of {path} has {free} free.",
        "磁盘空间不足，发送被拒绝。{path} 所在磁盘剩余 {free}。"
    );
    LackOfSpace(Severity::Critical, text)
}

fn over_share(view: &StoreView) -> Option<LackOfSpace> {
    let spare = view.spare_bytes()?;
    let topics = view.topics_by_footprint();
    let (refused, others): (Vec<_>, Vec<_>) = (topics.into_iter())
        .filter(|(topic, _)| group_of(&topic.name).is_none())
        .partition(|(_, account)| account.is_over_share(spare, view.now));
    let count = refused.len() as u64;
    let first = &refused.first()?.0.name;
    let spare_text = HumanBytes(spare);
    let text = localized!(
        "The disk is nearly full, so sends to {count} topic{} are refused, first of all to {first}. \
         The {spare_text} that are spare go to the smaller ones.",
        "磁盘将满，发往 {count} 个主题的消息被拒绝，首先是 {first}。剩余的 {spare_text} 留给较小的主题。",
        count
    );
    let rate: f64 = others.iter().map(|(_, account)| view.sent_bytes_per_second(account)).sum();
    let outlook = Duration::try_from_secs_f64(spare as f64 / rate).ok().map(format_duration).map(|time| {
        localized!(
            "At their rate of the last minute, it is full in {time}.",
            "按它们最近一分钟的写入速度，磁盘将在 {time} 后写满。"
        )
    });
    Some(LackOfSpace(Severity::Critical, text.and(outlook)))
}

fn filling(directory: &Path, DiskForecast { full_in, trend }: DiskForecast) -> Option<LackOfSpace> {
    let path = directory.to_string_lossy();
    let time = format_duration(full_in);
    let text = match trend {
        Trend::LastDay => localized!(
            "At the rate of the last day, the disk of {path} is full in {time}.",
            "按最近一天的写入速度，{path} 所在磁盘将在 {time} 后写满。"
        ),
        Trend::LastMinute => localized!(
            "At the rate of the last minute, the disk of {path} is full in {time}.",
            "按最近一分钟的写入速度，{path} 所在磁盘将在 {time} 后写满。"
        ),
    };
    let severity = if full_in < DAY / 4 { Severity::Critical } else { Severity::Warning };
    (full_in < 7 * DAY).then_some(LackOfSpace(severity, text))
}

fn nearly_full(directory: &Path, disk: &Disk) -> Option<LackOfSpace> {
    let path = directory.to_string_lossy();
    let free = HumanBytes(disk.free);
    let used = disk.used_percent;
    let text = localized!(
        "The disk of {path} is {used}% full, with {free} free.",
        "{path} 所在磁盘已用 {used}%，剩余 {free}。"
    );
    (used >= NEARLY_FULL_PERCENT).then_some(LackOfSpace(Severity::Warning, text))
}

fn slow_sync(view: &StoreView) -> Option<Finding> {
    if !view.processes.is_sync_overdue() {
        return None;
    }
    let wait = format_duration(view.processes.sync_wait());
    let text = localized!(
        "A sync of the log has taken {wait} so far. Find what else uses the disk.",
        "一次日志同步已耗时 {wait}。请查看还有什么在使用这块磁盘。"
    );
    Some(DoctorCheck::Disk.finds(Severity::Critical, text, SHOW_DISK_LOAD))
}
