//! The kernel's settings and the clock. A check passes if the host does not tell.

use std::fs;
use std::time::Duration;

use duemq_admin::text::format_duration;
use duemq_model::metrics::Counter;
use duemq_model::units::{GIB, KIB};
use indicatif::HumanBytes;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::localized;
use crate::view::{StoreView, proc_number};

const FILE_LIMIT_MIN: u64 = 4096;
const SET_DIRTY_LIMITS: &str = "sysctl vm.dirty_background_bytes=67108864 vm.dirty_bytes=536870912";

/// Checks the limits on dirty pages and on open files, and the clock.
pub fn examine(view: &StoreView) -> impl Iterator<Item = Finding> {
    [dirty_pages(view), file_limit(view), clock(view)].into_iter().flatten()
}

fn dirty_pages(view: &StoreView) -> Option<Finding> {
    let budgets = view.processes.total(Counter::DirtyBudget);
    judge_dirty_limits(dirty_limit("dirty_background")?, dirty_limit("dirty")?, budgets)
}

/// One of the kernel's limits in bytes. Each is set in bytes or as a ratio, and the other reads as zero.
fn dirty_limit(name: &str) -> Option<u64> {
    let bytes = proc_number(&format!("/proc/sys/vm/{name}_bytes"), "")?;
    if bytes > 0 {
        return Some(bytes);
    }
    let available = proc_number("/proc/meminfo", "MemAvailable:")? * KIB;
    let percent = proc_number(&format!("/proc/sys/vm/{name}_ratio"), "")?;
    Some(available / 100 * percent)
}

/// The kernel starts writeback at `writeback_bytes` of dirty pages, and stops writers at `stall_bytes`.
fn judge_dirty_limits(writeback_bytes: u64, stall_bytes: u64, budgets: u64) -> Option<Finding> {
    let limit = HumanBytes(stall_bytes);
    if stall_bytes < 4 * budgets {
        let own = HumanBytes(budgets);
        let text = localized!(
            "The kernel stops writers at {limit} of dirty pages (vm.dirty_ratio), \
             too near duemq's budgets of {own}. Releases may stall.",
            "脏页达到 {limit}（vm.dirty_ratio）时内核会阻塞写入，这与 duemq 的预算 {own} 太接近，\
             投放可能停顿。"
        );
        return Some(DoctorCheck::DirtyPages.finds(Severity::Warning, text, SET_DIRTY_LIMITS));
    }
    if writeback_bytes > GIB || stall_bytes > 4 * GIB {
        let start = HumanBytes(writeback_bytes);
        let text = localized!(
            "Other programs may pile up {start} of dirty pages before writeback starts \
             (vm.dirty_background_ratio), and {limit} in all (vm.dirty_ratio). On a shared disk, \
             a sync of the log can queue behind them.",
            "其他程序可以积累 {start} 脏页才开始回写（vm.dirty_background_ratio），\
             最多 {limit}（vm.dirty_ratio）。如果共用磁盘，日志同步可能排在它们后面。"
        );
        return Some(DoctorCheck::DirtyPages.finds(Severity::Note, text, SET_DIRTY_LIMITS));
    }
    None
}

fn file_limit(view: &StoreView) -> Option<Finding> {
    let pid = view.processes.ingest().pid?;
    let limit = proc_number(&format!("/proc/{pid}/limits"), "Max open files")?;
    let open = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64;
    if limit >= FILE_LIMIT_MIN && open < limit / 5 * 4 {
        return None;
    }
    let text = localized!(
        "Ingest has {open} of {limit} files open, and needs one for each connection. Raise the limit now, \
         and for good with LimitNOFILE= or ulimit -Hn.",
        "ingest 已打开 {open} 个文件，上限 {limit}，每个连接需要一个。请立即调高，\
         并用 LimitNOFILE= 或 ulimit -Hn 永久生效。"
    );
    let command = format!("prlimit --pid {pid} --nofile={}", (2 * limit).max(65_536));
    Some(DoctorCheck::FileLimit.finds(Severity::Warning, text, command))
}

fn clock(view: &StoreView) -> Option<Finding> {
    // A clock that is ahead is a hold, and is reported with the others.
    if !view.clock_held_back().is_zero() {
        return None;
    }
    let latest_in_log = view.log.segments().iter().rev().find_map(|segment| view.log.opened(segment));
    let behind = latest_in_log.map_or(Duration::ZERO, |latest| latest.since(view.now));
    if behind > view.config.max_clock_step {
        let step = format_duration(behind);
        let text = localized!(
            "The clock is {step} behind a time in the log, so older messages wait that much longer. \
             Check that it is right.",
            "系统时钟比日志中的时间慢 {step}，较早的消息会多等这么久。请确认时钟是否正确。"
        );
        return Some(DoctorCheck::Clock.finds(Severity::Warning, text, "timedatectl"));
    }
    if duemq_host::sys::clock::is_synchronised() == Some(false) {
        let text = localized!(
            "No time service keeps this host's clock right, and due times depend on it.",
            "没有时间服务在校准本机时钟，而到期时间依赖于它。"
        );
        return Some(DoctorCheck::Clock.finds(Severity::Note, text, "timedatectl set-ntp true"));
    }
    None
}

#[cfg(test)]
mod tests {
    use duemq_model::units::MIB;

    use super::*;

    #[test]
    fn the_dirty_limits_can_be_too_low_or_too_high() {
        let severity =
            |background, stop| judge_dirty_limits(background, stop, 16 * MIB).map(|finding| finding.severity);
        assert_eq!(severity(64 * MIB, 512 * MIB), None);
        assert_eq!(severity(16 * MIB, 48 * MIB), Some(Severity::Warning));
        assert_eq!([severity(2 * GIB, 3 * GIB), severity(MIB, 12 * GIB)], [Some(Severity::Note); 2]);
        assert!(dirty_limit("dirty").is_some_and(|bytes| bytes > 0));
    }
}
