//! What the kernel says about the disk and about processes.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::stat::{major, minor};
use nix::unistd::Pid;

/// The median of appends with their syncs, to a file that is filled with zeros or only allocated.
pub fn sync_millis(len: usize, is_filled: bool) -> f64 {
    const APPENDS: usize = 500;
    let (file, bytes) = (tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), vec![1; len]);
    nix::fcntl::posix_fallocate(&file, 0, (APPENDS * len) as i64).unwrap();
    if is_filled {
        let zeros = vec![0; len];
        (0..APPENDS).for_each(|number| file.write_all_at(&zeros, (number * len) as u64).unwrap());
    }
    file.sync_data().unwrap();
    let append = |number: usize| {
        let started = Instant::now();
        file.write_all_at(&bytes, (number * len) as u64).and_then(|()| file.sync_data()).unwrap();
        started.elapsed().as_secs_f64() * 1000.0
    };
    median((0..APPENDS).map(append).collect())
}

/// What the stores' disk has been sent so far, once all that is dirty has gone there.
pub fn bytes_written() -> u64 {
    let directory = fs::File::open(env!("CARGO_TARGET_TMPDIR")).unwrap();
    nix::unistd::syncfs(&directory).unwrap();
    let device = directory.metadata().unwrap().dev();
    let stat = fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device)));
    512 * stat
        .expect("target/ is on a block device")
        .split_whitespace()
        .nth(6)
        .unwrap()
        .parse::<u64>()
        .unwrap()
}

/// Returns when the processes have done what a load left them to do, or after two seconds.
pub fn settle(processes: &[Pid]) {
    const LOOK: Duration = Duration::from_millis(50);
    for _ in 0..40 {
        let before = cpu_time(processes);
        std::thread::sleep(LOOK);
        if cpu_time(processes) - before < LOOK / 5 {
            return;
        }
    }
}

/// A virtual machine gets each page from its host at the first use, which would slow whoever comes first.
pub fn touch_memory() {
    let len = (mebibytes("/proc/meminfo", "MemFree") as usize * 9 / 10).min(20 << 10) << 20;
    let mut memory = memmap2::MmapMut::map_anon(len).unwrap();
    let _ = memory.advise(memmap2::Advice::HugePage);
    memory.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
}

/// Waits, for two minutes at most, until no sync has stalled for a while. A virtual disk stalls while its host takes memory back.
pub fn await_calm_disk() {
    let file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (started, mut calm_since) = (Instant::now(), Instant::now());
    while calm_since.elapsed() < Duration::from_secs(8) && started.elapsed() < Duration::from_secs(120) {
        let before = Instant::now();
        file.write_all_at(&[1; 1024], 0).and_then(|()| file.sync_data()).unwrap();
        if before.elapsed() > Duration::from_millis(30) {
            calm_since = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    eprintln!("Waited {:.0} s for the disk to be calm.", started.elapsed().as_secs_f64());
}

/// Takes the files below `directory` out of the page cache.
pub fn evict(directory: &Path) {
    for path in crate::support::files(directory) {
        posix_fadvise(fs::File::open(path).unwrap(), 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A line such as `RssAnon:  120 kB`, in MiB.
fn mebibytes(path: &str, key: &str) -> f64 {
    let text = fs::read_to_string(path).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
    value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

pub fn anonymous_mebibytes(processes: &[Pid]) -> f64 {
    processes.iter().map(|pid| mebibytes(&format!("/proc/{pid}/status"), "RssAnon")).sum()
}

/// Of the whole host, with what is being written back.
pub fn dirty_mebibytes() -> f64 {
    mebibytes("/proc/meminfo", "Dirty") + mebibytes("/proc/meminfo", "Writeback")
}

/// The CPU time that a hypervisor has withheld from this host so far.
pub fn stolen_time() -> Duration {
    let stat = fs::read_to_string("/proc/stat").unwrap();
    Duration::from_millis(10 * stat.split_whitespace().nth(8).unwrap().parse::<u64>().unwrap())
}

pub fn cpu_time(processes: &[Pid]) -> Duration {
    let of = |&pid: &Pid| {
        Duration::from(nix::time::clock_getcpuclockid(pid).and_then(|clock| clock.now()).unwrap())
    };
    processes.iter().map(of).sum()
}
