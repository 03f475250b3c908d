//! Starts the other binaries, which are beside this one.

use std::env;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use duemq_host::config::SET_ARGUMENTS_VARIABLE;
use duemq_host::process::{Runtime, SUPERVISOR};
use duemq_host::sys::inherit::LISTEN_FDS;
use duemq_model::link::Role;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

/// What every child is started with.
pub struct Launcher<'a> {
    pub runtime: &'a Runtime,
    config_path: Option<&'a Path>,
    /// The arguments of `--set`.
    set_arguments: &'a [String],
    binary_directory: PathBuf,
    /// Ingest's sockets. They are kept here, so that clients can connect while ingest restarts.
    ingest_listeners: Vec<TcpListener>,
    console_listener: Option<TcpListener>,
    gateway_listener: Option<TcpListener>,
}

impl<'a> Launcher<'a> {
    /// Without a `console_listener`, the broker has no console.
    pub fn new(
        runtime: &'a Runtime,
        config_path: Option<&'a Path>,
        set_arguments: &'a [String],
        ingest_listeners: Vec<TcpListener>,
        console_listener: Option<TcpListener>,
        gateway_listener: Option<TcpListener>,
    ) -> Result<Launcher<'a>> {
        let binary_directory = binary_directory()?;
        Ok(Launcher {
            runtime,
            config_path,
            set_arguments,
            binary_directory,
            ingest_listeners,
            console_listener,
            gateway_listener,
        })
    }

    /// Whether there is a socket for a console.
    pub fn has_console(&self) -> bool {
        self.console_listener.is_some()
    }

    /// Whether there is a socket for a gateway.
    pub fn has_gateway(&self) -> bool {
        self.gateway_listener.is_some()
    }

    pub fn is_installed(&self, role: Role) -> bool {
        self.binary_directory.join(role.binary()).exists()
    }

    /// Starts a process for `role`.
    pub fn launch(&self, role: Role) -> Result<Child> {
        let binary = self.binary_directory.join(role.binary());
        let mut command = Command::new(&binary);
        // In a process group of its own, the child gets Ctrl-C only through us, and so in the right order.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null());
        command.env(Runtime::ENV, self.runtime.path()).env(SUPERVISOR, std::process::id().to_string());
        command.env(SET_ARGUMENTS_VARIABLE, serde_json::to_string(self.set_arguments)?);
        command.env_remove("NOTIFY_SOCKET");
        if let Some(path) = self.config_path {
            command.arg("-c").arg(path);
        }
        if let Role::Scheduler(lane) = role {
            command.args(["--level", &lane.to_string()]);
        }
        if role == Role::Console {
            command.arg("console");
        }
        let descriptors = self.hand_down_listeners(role)?;
        if !descriptors.is_empty() {
            command.env(LISTEN_FDS, descriptors.join(","));
        }
        command.spawn().with_context(|| {
            format!("cannot run {} (`cargo build` builds all the binaries)", binary.display())
        })
    }

    /// Lets the next child inherit the sockets of `role` and no others, and returns their descriptors.
    fn hand_down_listeners(&self, role: Role) -> Result<Vec<String>> {
        let owners = [
            (Role::Ingest, self.ingest_listeners.as_slice()),
            (Role::Console, self.console_listener.as_slice()),
            (Role::Gateway, self.gateway_listener.as_slice()),
        ];
        let mut descriptors = Vec::new();
        for (owner, listeners) in owners {
            for listener in listeners {
                if owner == role {
                    fcntl(listener, FcntlArg::F_SETFD(FdFlag::empty()))?;
                    descriptors.push(listener.as_raw_fd().to_string());
                } else {
                    fcntl(listener, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
                }
            }
        }
        Ok(descriptors)
    }
}

/// The directory of this program, and so of the others.
pub fn binary_directory() -> Result<PathBuf> {
    Ok(env::current_exe()?.parent().context("duemq is in no directory")?.into())
}
