//! Starts the other binaries, which are beside this one.

use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use duemq::process::{Role, Runtime, SUPERVISOR};
use duemq::sys::inherit::LISTEN_FDS;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

pub struct Launcher<'a> {
    pub runtime: &'a Runtime,
    config: Option<&'a Path>,
    binaries: PathBuf,
    /// Kept here, so that clients can connect while ingest restarts.
    listeners: Vec<TcpListener>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        runtime: &'a Runtime,
        config: Option<&'a Path>,
        listeners: Vec<TcpListener>,
    ) -> Result<Launcher<'a>> {
        let binaries = std::env::current_exe()?.parent().context("duemq is in no directory")?.into();
        Ok(Launcher { runtime, config, binaries, listeners })
    }

    pub fn launch(&self, role: Role) -> Result<Child> {
        let binary = self.binaries.join(role.binary());
        let mut command = Command::new(&binary);
        // In a group of its own, Ctrl-C reaches it only through us, and so in the right order.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null());
        command.env(Runtime::ENV, self.runtime.path()).env(SUPERVISOR, std::process::id().to_string());
        command.env_remove("NOTIFY_SOCKET");
        if let Some(config) = self.config {
            command.arg("-c").arg(config);
        }
        if let Role::Scheduler(lane) = role {
            command.args(["--level", &lane.to_string()]);
        }
        if role == Role::Console {
            command.arg("console");
        }
        if role == Role::Ingest {
            let numbers: Vec<_> =
                self.listeners.iter().map(|listener| listener.as_raw_fd().to_string()).collect();
            command.env(LISTEN_FDS, numbers.join(","));
        }
        let flags = if role == Role::Ingest { FdFlag::empty() } else { FdFlag::FD_CLOEXEC };
        self.listeners.iter().try_for_each(|listener| fcntl(listener, FcntlArg::F_SETFD(flags)).map(drop))?;
        command.spawn().with_context(|| {
            format!("cannot run {} (`cargo build` builds all five binaries)", binary.display())
        })
    }
}
