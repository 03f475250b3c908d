//! Starts the other binaries, which are beside this one.

use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use duemq_host::process::{Runtime, SUPERVISOR};
use duemq_host::sys::inherit::LISTEN_FDS;
use duemq_model::link::Role;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

pub struct Launcher<'a> {
    pub runtime: &'a Runtime,
    config: Option<&'a Path>,
    binaries: PathBuf,
    /// Kept here, so that clients can connect while ingest restarts.
    listeners: Vec<TcpListener>,
    pub console: Option<TcpListener>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        runtime: &'a Runtime,
        config: Option<&'a Path>,
        listeners: Vec<TcpListener>,
        console: Option<TcpListener>,
    ) -> Result<Launcher<'a>> {
        let binaries = std::env::current_exe()?.parent().context("duemq is in no directory")?.into();
        Ok(Launcher { runtime, config, binaries, listeners, console })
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
        let mut inherited = Vec::new();
        for (owner, listeners) in
            [(Role::Ingest, &self.listeners[..]), (Role::Console, self.console.as_slice())]
        {
            let flags = if role == owner { FdFlag::empty() } else { FdFlag::FD_CLOEXEC };
            listeners.iter().try_for_each(|listener| fcntl(listener, FcntlArg::F_SETFD(flags)).map(drop))?;
            inherited.extend(
                listeners.iter().filter(|_| role == owner).map(|listener| listener.as_raw_fd().to_string()),
            );
        }
        if !inherited.is_empty() {
            command.env(LISTEN_FDS, inherited.join(","));
        }
        command.spawn().with_context(|| {
            format!("cannot run {} (`cargo build` builds all the binaries)", binary.display())
        })
    }
}
