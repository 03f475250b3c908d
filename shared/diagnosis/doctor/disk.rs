//! Whether the disk has room, will have, and keeps up.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use duemq_admin::text::{format_duration, shell_quote};
use duemq_host::storage::FileSystem;
use duemq_model::metrics::Counter;
use duemq_store::Disk;
use indicatif::HumanBytes;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::{LocalizedText, localized};
use crate::view::{SHOW_DISK_LOAD, StoreView};

const DAY: Duration = Duration::from_secs(86_400);
/// The shortest time over which growth is averaged. A burst in a young store says little about its days.
const TREND_DURATION_MIN: Duration = Duration::from_secs(600);
const NEARLY_FULL_PERCENT: u64 = 90;

/// Checks the space on the disks of the log and of the indexes, and the sync that is under way.
pub fn examine(view: &StoreView) -> Result<Vec<Finding>> {
    let store = &view.config.store;
    let log_disk = view.log_disk()?;
    let root_disk = Disk::of(&FileSystem, store.root(), view.config.min_free_bytes)?;

    let room = log_disk.free.saturating_sub(log_disk.floor);
    let full_in = LogGrowth::of(view).time_to_fill(room, view.config.retention.keep);
    let is_refusing = view.processes.total(Counter::DiskFull) > 0;
    let of_log = lack_of_space(store.log(), &log_disk, is_refusing, full_in);
    // Two file systems of one size are taken for the same.
    let of_root = if root_disk.size == log_disk.size {
        None
    } else {
        lack_of_space(store.root(), &root_disk, false, None)
    };
    Ok([of_log, of_root, slow_sync(view)].into_iter().flatten().collect())
}

fn lack_of_space(
    directory: &Path,
    disk: &Disk,
    is_refusing: bool,
    full_in: Option<Duration>,
) -> Option<Finding> {
    let path = directory.to_string_lossy();
    let free = HumanBytes(disk.free);
    let finding = |severity, text: LocalizedText| {
        let remedy =
            localized!("Make room, or lower fileReservedTime.", "请腾出空间，或调低 fileReservedTime。");
        Some(DoctorCheck::Disk.finds(severity, text.and(remedy), format!("df -h {}", shell_quote(&path))))
    };
    if is_refusing || disk.free < disk.floor {
        let text = localized!(
            "Sends are refused for lack of space. The disk of {path} has {free} free.",
            "磁盘空间不足，发送被拒绝。{path} 所在磁盘剩余 {free}。"
        );
        return finding(Severity::Critical, text);
    }
    if let Some(full_in) = full_in.filter(|&full_in| full_in < 7 * DAY) {
        let severity = if full_in < DAY / 4 { Severity::Critical } else { Severity::Warning };
        let time = format_duration(full_in);
        let text = localized!(
            "At the rate of the last day, the disk of {path} is full in {time}.",
            "按最近一天的写入速度，{path} 所在磁盘将在 {time} 后写满。"
        );
        return finding(severity, text);
    }
    if disk.used_percent >= NEARLY_FULL_PERCENT {
        let used = disk.used_percent;
        let text = localized!(
            "The disk of {path} is {used}% full, with {free} free.",
            "{path} 所在磁盘已用 {used}%，剩余 {free}。"
        );
        return finding(Severity::Warning, text);
    }
    None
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

/// How large the log is, and how fast it has grown in the last day.
struct LogGrowth {
    /// The size of the segments that have not been compacted.
    bytes: u64,
    bytes_per_second: f64,
}

impl LogGrowth {
    fn of(view: &StoreView) -> LogGrowth {
        let log = &view.log;
        let mut growth = LogGrowth { bytes: 0, bytes_per_second: 0.0 };
        for segment in log.segments().iter().rev().filter(|segment| !segment.name.compacted) {
            growth.bytes += segment.contents(log.end()).len() as u64;
            let Some(age) = log.opened(segment).map(|opened| view.now.since(opened)) else { continue };
            // If even the newest segment is older than a day, the rate is that of its lifetime.
            if age <= DAY || growth.bytes_per_second == 0.0 {
                growth.bytes_per_second = growth.bytes as f64 / age.max(TREND_DURATION_MIN).as_secs_f64();
            }
        }
        growth
    }

    /// How long the log takes to grow by `room` bytes. `None` if expiry catches up first.
    fn time_to_fill(&self, room: u64, keep: Duration) -> Option<Duration> {
        // Messages stay a quarter longer than `keep` at worst.
        let steady_bytes = self.bytes_per_second * keep.as_secs_f64() * 1.25;
        let will_fill = steady_bytes > (self.bytes + room) as f64;
        will_fill.then(|| Duration::from_secs_f64(room as f64 / self.bytes_per_second))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_fills_only_if_retention_needs_more_than_it_has() {
        let growth = LogGrowth { bytes: 1000, bytes_per_second: 10.0 };
        let fills =
            |room, keep| growth.time_to_fill(room, Duration::from_secs(keep)).map(|time| time.as_secs());
        assert_eq!([fills(4000, 400), fills(4000, 401), fills(0, 81)], [None, Some(400), Some(0)]);
        assert_eq!(LogGrowth { bytes: 0, bytes_per_second: 0.0 }.time_to_fill(0, DAY), None);
    }
}
