//! What the kernel says about the disk and about processes.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::unistd::Pid;

/// The median of appends to an allocated file, as the log makes them.
pub fn sync_millis() -> f64 {
    let file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    nix::fcntl::posix_fallocate(&file, 0, 4 << 20).unwrap();
    let append = |number: u64| {
        let started = Instant::now();
        file.write_all_at(&[1; 1024], number * 1024).and_then(|()| file.sync_data()).unwrap();
        started.elapsed().as_secs_f64() * 1000.0
    };
    median((0..1000).map(append).collect())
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
