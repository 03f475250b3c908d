//! What `duemq why` and `duemq doctor` say of faults of the host.

use std::fs;
use std::process::Command;

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use nix::sched::{CloneFlags, unshare};
use nix::sys::ptrace;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::support::broker::Broker;
use crate::support::messages::*;

#[test]
fn a_sync_that_does_not_end_is_blamed_on_the_disk() {
    // In this mode every sync is the thread's.
    let broker = Broker::start("flushDiskType=ASYNC_FLUSH");
    let scheduler = Role::Scheduler(Lane(1));
    broker.freeze(scheduler);
    let id = send_with(&mut broker.client(), "t", &[("DELAY", "1")], "").unwrap();
    // Its answer waits for the disk, as that of the send did not.
    assert_eq!(broker.pending(), 1);
    let threads =
        fs::read_dir(format!("/proc/{}/task", broker.pid(Role::Ingest).unwrap())).unwrap().flatten();
    let syncer = threads
        .into_iter()
        .find(|thread| fs::read_to_string(thread.path().join("comm")).unwrap() == "syncer\n")
        .unwrap();
    let syncer = Pid::from_raw(syncer.file_name().to_str().unwrap().parse().unwrap());

    // To the rest of ingest, this thread's stop is a disk that does not answer.
    ptrace::seize(syncer, ptrace::Options::empty()).and_then(|()| ptrace::interrupt(syncer)).unwrap();
    waitpid(syncer, Some(WaitPidFlag::__WALL)).unwrap();
    broker.signal(scheduler, nix::sys::signal::Signal::SIGCONT);

    broker.await_verdict(&[&id], "disk_slow", "a sync of the log has taken");
    let unsynced = send_with(&mut broker.client(), "t", &[("DELAY", "3")], "").unwrap();
    broker.await_verdict(&[&unsynced], "disk_slow", "may be in what waits for it");
    broker.await_finding("disk", "A sync of the log has taken");
    assert!(broker.metric("duemq_sync_wait_seconds") >= Some(1.0));
    ptrace::detach(syncer, None).unwrap();
    broker.await_verdicts(&[&id], &["no_group"]);
}

#[test]
fn a_low_limit_on_files_is_found() {
    let broker = Broker::start("");
    let ingest = broker.pid(Role::Ingest).unwrap().to_string();
    assert!(Command::new("prlimit").args(["--pid", &ingest, "--nofile=1024"]).status().unwrap().success());
    broker.await_finding("file_limit", "of 1024 files open");
}

#[test]
fn an_open_port_is_found() {
    // For this thread and its children, so that the port is open to nobody.
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    assert!(Command::new("ip").args(["link", "set", "lo", "up"]).status().unwrap().success());
    let broker = Broker::start("bindAddress=0.0.0.0\nbrokerIP1=127.0.0.1");
    broker.await_finding("open_port", "0.0.0.0:10911 is open to the network");
    broker.await_finding("address", "on any other host");
}
