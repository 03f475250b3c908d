//! The kernel's settings and the clock. A check passes if the host does not tell.

use std::fs;
use std::time::Duration;

use duemq_host::sys;
use duemq_model::metrics::Counter;
use duemq_model::units::{GIB, KIB};
use indicatif::HumanBytes;

use super::{Check, Finding, Severity};
use crate::context::span;
use crate::sight::{Sight, proc_number, say};

const FEW_FILES: u64 = 4096;
const SET_DIRTY_LIMITS: &str = "sysctl vm.dirty_background_bytes=67108864 vm.dirty_bytes=536870912";

pub fn examine(sight: &Sight) -> impl Iterator<Item = Finding> {
    let budgets = sight.processes.total(Counter::DirtyBudget);
    let dirty = dirty_limit("dirty_background")
        .zip(dirty_limit("dirty"))
        .and_then(|(start, stop)| dirty_pages(start, stop, budgets));
    [dirty, file_limit(sight), clock(sight)].into_iter().flatten()
}

/// The kernel has each limit in bytes or as a ratio, and the other reads as zero.
fn dirty_limit(name: &str) -> Option<u64> {
    match proc_number(&format!("/proc/sys/vm/{name}_bytes"), "")? {
        0 => Some(
            proc_number("/proc/meminfo", "MemAvailable:")? * KIB / 100
                * proc_number(&format!("/proc/sys/vm/{name}_ratio"), "")?,
        ),
        bytes => Some(bytes),
    }
}

fn dirty_pages(background: u64, stop: u64, budgets: u64) -> Option<Finding> {
    let [start, limit, own] = [background, stop, budgets].map(HumanBytes);
    let (severity, say) = if stop < 4 * budgets {
        let say = say!(
            "The kernel stops writers at {limit} of dirty pages (vm.dirty_ratio), too near duemq's budgets of {own}. Releases may stall.",
            "脏页达到 {limit}（vm.dirty_ratio）时内核会阻塞写入，这与 duemq 的预算 {own} 太接近，投放可能停顿。"
        );
        (Severity::Warning, say)
    } else if background > GIB || stop > 4 * GIB {
        let say = say!(
            "Other programs may pile up {start} of dirty pages before writeback starts (vm.dirty_background_ratio), and {limit} in all (vm.dirty_ratio). On a shared disk, a sync of the log can queue behind them.",
            "其他程序可以积累 {start} 脏页才开始回写（vm.dirty_background_ratio），最多 {limit}（vm.dirty_ratio）。如果共用磁盘，日志同步可能排在它们后面。"
        );
        (Severity::Note, say)
    } else {
        return None;
    };
    Some(Check::DirtyPages.finds(severity, (say, SET_DIRTY_LIMITS.into())))
}

fn file_limit(sight: &Sight) -> Option<Finding> {
    let pid = sight.processes.ingest().pid?;
    let limit = proc_number(&format!("/proc/{pid}/limits"), "Max open files")?;
    let open = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64;
    let say = say!(
        "Ingest has {open} of {limit} files open, and needs one for each connection. Raise the limit now, and for good with LimitNOFILE= or ulimit -Hn.",
        "ingest 已打开 {open} 个文件，上限 {limit}，每个连接需要一个。请立即调高，并用 LimitNOFILE= 或 ulimit -Hn 永久生效。"
    );
    let command = format!("prlimit --pid {pid} --nofile={}", (2 * limit).max(65_536));
    (limit < FEW_FILES || open >= limit / 5 * 4)
        .then(|| Check::FileLimit.finds(Severity::Warning, (say, command)))
}

fn clock(sight: &Sight) -> Option<Finding> {
    let latest = sight.log.segments().iter().rev().find_map(|segment| sight.log.opened(segment));
    let (ahead, behind) =
        (sight.clock_held_back(), latest.map_or(Duration::ZERO, |latest| latest.since(sight.now)));
    let (severity, say, command) = if !ahead.is_zero() {
        let step = span(ahead);
        let say = say!(
            "The clock has leapt {step} ahead and is not followed. Correct it, or accept the leap.",
            "系统时钟向前跳了 {step}，Broker 没有跟随。请校正时钟，或接受这次跳变。"
        );
        (Severity::Critical, say, format!("{} clock accept", sight.duemq))
    } else if behind > sight.config.max_clock_step {
        let step = span(behind);
        let say = say!(
            "The clock is {step} behind a time in the log, so older messages wait that much longer. Check that it is right.",
            "系统时钟比日志中的时间慢 {step}，较早的消息会多等这么久。请确认时钟是否正确。"
        );
        (Severity::Warning, say, "timedatectl".into())
    } else if sys::clock::is_synchronised() == Some(false) {
        let say = say!(
            "No time service keeps this host's clock right, and due times depend on it.",
            "没有时间服务在校准本机时钟，而到期时间依赖于它。"
        );
        (Severity::Note, say, "timedatectl set-ntp true".into())
    } else {
        return None;
    };
    Some(Check::Clock.finds(severity, (say, command)))
}

#[cfg(test)]
mod tests {
    use duemq_model::units::MIB;

    use super::*;

    #[test]
    fn the_dirty_limits_can_be_too_low_or_too_high() {
        let severity =
            |background, stop| dirty_pages(background, stop, 16 * MIB).map(|finding| finding.severity);
        assert_eq!(severity(64 * MIB, 512 * MIB), None);
        assert_eq!(severity(16 * MIB, 48 * MIB), Some(Severity::Warning));
        assert_eq!([severity(2 * GIB, 3 * GIB), severity(MIB, 12 * GIB)], [Some(Severity::Note); 2]);
        assert!(dirty_limit("dirty").is_some_and(|bytes| bytes > 0));
    }
}
