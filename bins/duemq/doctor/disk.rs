//! Whether the disk has room, will have, and keeps up.

use std::time::Duration;

use anyhow::Result;
use duemq_host::storage::FileSystem;
use duemq_model::metrics::Counter;
use duemq_store::Disk;
use indicatif::HumanBytes;

use super::{Check, Finding, Severity};
use crate::context::{quoted, span};
use crate::sight::{OVERDUE_AFTER, Sight, say};

const DAY: Duration = Duration::from_secs(86_400);
/// A burst in a young store says little about its days.
const SHORTEST_TREND: Duration = Duration::from_secs(600);
const NEARLY_FULL_PERCENT: u64 = 90;

pub fn examine(sight: &Sight) -> Result<Vec<Finding>> {
    let (config, mut findings) = (&sight.config, Vec::new());
    let remedy = say!("Make room, or lower fileReservedTime.", "请腾出空间，或调低 fileReservedTime。");
    let disks = [config.store.log(), config.store.root()].map(|directory| {
        Disk::of(&FileSystem, directory, config.min_free_bytes).map(|disk| (directory, disk))
    });
    let mut disks = disks.into_iter().collect::<Result<Vec<_>, _>>()?;
    disks.dedup_by_key(|(_, disk)| disk.size);
    for (directory, disk) in disks {
        let is_the_logs = directory == config.store.log();
        let (path, free, used) = (directory.to_string_lossy(), HumanBytes(disk.free), disk.used_percent);
        let full_in = is_the_logs
            .then(|| Growth::of(sight).fills(disk.free.saturating_sub(disk.floor), config.retention.keep))
            .flatten();
        let (severity, say) = match full_in {
            _ if disk.free < disk.floor || (is_the_logs && sight.processes.total(Counter::DiskFull) > 0) => (
                Severity::Critical,
                say!(
                    "Sends are refused for lack of space. The disk of {path} has {free} free.",
                    "磁盘空间不足，发送被拒绝。{path} 所在磁盘剩余 {free}。"
                ),
            ),
            Some(time) if time < 7 * DAY => {
                let (severity, time) =
                    (if time < DAY / 4 { Severity::Critical } else { Severity::Warning }, span(time));
                (
                    severity,
                    say!(
                        "At the rate of the last day, the disk of {path} is full in {time}.",
                        "按最近一天的写入速度，{path} 所在磁盘将在 {time} 后写满。"
                    ),
                )
            }
            _ if used >= NEARLY_FULL_PERCENT => (
                Severity::Warning,
                say!(
                    "The disk of {path} is {used}% full, with {free} free.",
                    "{path} 所在磁盘已用 {used}%，剩余 {free}。"
                ),
            ),
            _ => continue,
        };
        findings
            .push(Check::Disk.finds(severity, (say.and(remedy.clone()), format!("df -h {}", quoted(&path)))));
    }
    if sight.processes.sync_wait() >= OVERDUE_AFTER {
        let wait = span(sight.processes.sync_wait());
        let say = say!(
            "A sync of the log has taken {wait} so far. Find what else uses the disk.",
            "一次日志同步已耗时 {wait}。请查看还有什么在使用这块磁盘。"
        );
        findings.push(Check::Disk.finds(Severity::Critical, (say, "iostat -x 1".into())));
    }
    Ok(findings)
}

struct Growth {
    /// What has not expired.
    bytes: u64,
    bytes_per_second: f64,
}

impl Growth {
    fn of(sight: &Sight) -> Growth {
        let (log, mut growth) = (&sight.log, Growth { bytes: 0, bytes_per_second: 0.0 });
        for segment in log.segments().iter().rev().filter(|segment| !segment.name.compacted) {
            growth.bytes += segment.contents(log.end()).len() as u64;
            let age = log.opened(segment).map(|opened| sight.now.since(opened));
            if let Some(age) = age.filter(|&age| age <= DAY || growth.bytes_per_second == 0.0) {
                growth.bytes_per_second = growth.bytes as f64 / age.max(SHORTEST_TREND).as_secs_f64();
            }
        }
        growth
    }

    /// `None` if expiry catches up first. Messages stay a quarter longer than `keep` at worst.
    fn fills(&self, room: u64, keep: Duration) -> Option<Duration> {
        let steady = self.bytes_per_second * keep.as_secs_f64() * 1.25;
        (steady > (self.bytes + room) as f64)
            .then(|| Duration::from_secs_f64(room as f64 / self.bytes_per_second))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_fills_only_if_retention_needs_more_than_it_has() {
        let growth = Growth { bytes: 1000, bytes_per_second: 10.0 };
        let fills = |room, keep| growth.fills(room, Duration::from_secs(keep)).map(|time| time.as_secs());
        assert_eq!([fills(4000, 400), fills(4000, 401), fills(0, 81)], [None, Some(400), Some(0)]);
        assert_eq!(Growth { bytes: 0, bytes_per_second: 0.0 }.fills(0, DAY), None);
    }
}
