//! Changing what a broker's processes get from the system, from the next start on: their limits and their
//! clock.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{Broker, DUEMQ};
use crate::support::output_of;

/// Under `cap_memory`, a process that allocates more than this dies.
pub const MEMORY_CAP_MIB: u64 = 128;

impl Broker {
    /// Starts the broker through a script that calls `ulimit` with each of these arguments.
    pub fn set_ulimits(&mut self, limits: &[&str]) {
        let calls: String = limits.iter().map(|limit| format!("ulimit {limit}\n")).collect();
        self.start_through(&format!("{calls}exec '{DUEMQ}' \"$@\""));
    }

    /// Shows the broker another id of the host's boot, in a mount namespace of its own. It takes root.
    pub fn fake_new_boot(&mut self) {
        self.write("boot-id", &format!("{:032x}\n", fastrand::u128(..)));
        let mount =
            format!("mount --bind {} /proc/sys/kernel/random/boot_id", self.path("boot-id").display());
        self.start_through(&format!(
            "exec unshare --mount sh -ec '{mount}; exec \"$@\"' sh '{DUEMQ}' \"$@\""
        ));
    }

    /// Has these shell commands start the broker. They get the arguments of `duemq`.
    fn start_through(&mut self, commands: &str) {
        let draft = self.path("starter.text");
        fs::write(&draft, format!("#!/bin/sh -e\n{commands}\n")).unwrap();
        // A file cannot be run while it is open for writing, and a child that another test starts just now
        // would inherit this process's open files. So `cp` writes the file that is run.
        let script = self.path("starter");
        output_of(Command::new("cp").args([&draft, &script]));
        fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
        self.supervisor = script;
    }

    /// Limits each process to `MEMORY_CAP_MIB`.
    pub fn cap_memory(&mut self) {
        self.set_ulimits(&[&format!("-d {}", MEMORY_CAP_MIB << 10)]);
    }

    /// Starts a broker whose memory is capped, and whose buffers for clients are small enough to fill.
    pub fn start_capped(settings: &str) -> Broker {
        let mut broker =
            Broker::prepare(&format!("maxBufferedBytes=32M\nmappedFileSizeCommitLog=64M\n{settings}"));
        broker.cap_memory();
        broker.up();
        broker
    }

    /// Has libfaketime move the wall clock of the broker's processes, and of no others.
    /// `variables` tell that library how.
    pub fn fake_wall_clock(&mut self, variables: impl IntoIterator<Item = (&'static str, OsString)>) {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(fs::exists(&library).unwrap(), "this suite needs libfaketime");
        self.env = vec![("LD_PRELOAD", library.into()), ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into())];
        self.env.extend(variables);
    }
}
