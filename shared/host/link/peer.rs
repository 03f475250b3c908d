//! The life of a process other than ingest: find ingest, work, and find it again when it restarts.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::storage::{FileSystem, file_system};
use anyhow::{Context, Result};
use duemq_model::link::Role;
use duemq_store::Storage;
use duemq_store::Store;
use ipc_channel::ipc::IpcOneShotServer;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{Hello, Link, Message, SOCKET, STAND_BY, VERSION, Welcome};
use crate::process::{Location, Runtime, Watchdog};

const FIRST_RETRY: Duration = Duration::from_millis(4);
const LONGEST_RETRY: Duration = Duration::from_millis(100);

pub struct Peer {
    role: Role,
    pub runtime: Runtime,
    pub pulse: Watchdog,
    short_path: PathBuf,
    _directory: std::fs::File,
    stop: UnixStream,
}

/// Why a wait ended.
#[derive(Debug)]
pub enum Wake<In> {
    /// Perhaps none: the time ran out, or the other descriptor is ready.
    Messages(Vec<In>),
    /// Ingest has gone, or this process is to stop.
    End,
}

impl Peer {
    pub fn start(role: Role, location: &Location) -> Result<Peer> {
        let (stop, on_signal) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(SIGINT, on_signal.try_clone()?)?;
        signal_hook::low_level::pipe::register(SIGTERM, on_signal)?;
        let runtime = location.runtime()?;
        let pulse = Watchdog::start(&runtime, role)?;
        let (_directory, short_path) = runtime.short_path()?;
        // ipc-channel makes its rendezvous socket in a temporary directory. A killed process leaves that behind.
        let own = short_path.join(role.to_string());
        duemq_store::if_found(std::fs::remove_dir_all(&own))?;
        FileSystem.create_directory(&own)?;
        tempfile::env::override_temp_dir(&own).ok().context("the temporary directory is set already")?;
        Ok(Peer { role, runtime, pulse, short_path, _directory, stop })
    }

    /// Runs `session` for each ingest in turn, until a signal says to stop.
    pub fn serve<Out: Message, In: Message>(
        &self,
        mut session: impl FnMut(&Link<Out, In>, &Store) -> Result<()>,
    ) -> Result<()> {
        let mut retry = FIRST_RETRY;
        self.pulse.report(false, "waiting for ingest");
        while !self.sleep(&[], retry)?.stop {
            match self.connect() {
                Ok(Some((link, store))) => {
                    self.pulse.report(true, "working");
                    session(&link, &store)?;
                    self.pulse.report(false, "waiting for ingest");
                    retry = FIRST_RETRY;
                }
                Ok(None) => retry = FIRST_RETRY,
                Err(error) => {
                    log::debug!("ingest is not there: {error:#}");
                    retry = (retry * 2).min(LONGEST_RETRY);
                }
            }
        }
        Ok(())
    }

    /// `None` if a signal came first, or the time to stand by is over.
    fn connect<Out: Message, In: Message>(&self) -> Result<Option<(Link<Out, In>, Store)>> {
        let mut doorbell = UnixStream::connect(self.short_path.join(SOCKET))?;
        let (server, name) = IpcOneShotServer::<Welcome<Out, In>>::new()?;
        let rendezvous = Path::new(&name).strip_prefix(&self.short_path)?.display().to_string();
        let hello = Hello { version: VERSION, role: self.role, rendezvous };
        doorbell.write_all(&bincode::serde::encode_to_vec(hello, bincode::config::standard())?)?;
        loop {
            match self.sleep(&[doorbell.as_fd()], Watchdog::INTERVAL)? {
                Ready { stop: true, .. } => return Ok(None),
                Ready { first: true, .. } => break,
                _ => {}
            }
        }
        // After this byte the welcome is waiting, so `accept` cannot block.
        let mut answer = [0];
        doorbell.read_exact(&mut answer)?;
        if answer == [STAND_BY] {
            return self.stand_by(&doorbell).map(|()| None);
        }
        doorbell.set_nonblocking(true)?;
        let (_, Welcome { store, sender, receiver }) = server.accept()?;
        Ok(Some((Link { doorbell, sender, receiver }, store.on(file_system()))))
    }

    fn stand_by(&self, doorbell: &UnixStream) -> Result<()> {
        self.pulse.report(true, "standing by");
        while let Ready { stop: false, first: false } = self.sleep(&[doorbell.as_fd()], Watchdog::INTERVAL)? {
        }
        self.pulse.report(false, "waiting for ingest");
        Ok(())
    }

    /// Waits for a message or for one of the `other` descriptors, at most for `timeout` and never longer than a beat.
    pub fn wait<'a, Out: Message, In: Message>(
        &self,
        link: &'a Link<Out, In>,
        other: impl IntoIterator<Item = BorrowedFd<'a>>,
        timeout: Duration,
    ) -> io::Result<Wake<In>> {
        let descriptors: Vec<_> = [link.as_fd()].into_iter().chain(other).collect();
        Ok(match self.sleep(&descriptors, timeout.min(Watchdog::INTERVAL))? {
            Ready { stop: true, .. } => Wake::End,
            Ready { first: true, .. } => link.receive().map_or(Wake::End, Wake::Messages),
            _ => Wake::Messages(Vec::new()),
        })
    }

    fn sleep(&self, descriptors: &[BorrowedFd], timeout: Duration) -> io::Result<Ready> {
        let stop = [self.stop.as_fd()];
        let mut polled: Vec<_> =
            stop.iter().chain(descriptors).map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut polled, PollTimeout::try_from(timeout).map_err(io::Error::other)?) {
            Ok(_) | Err(Errno::EINTR) => self.pulse.beat(),
            Err(error) => return Err(error.into()),
        }
        let is_ready = |slot: usize| polled.get(slot).is_some_and(|fd| fd.any() == Some(true));
        Ok(Ready { stop: is_ready(0), first: is_ready(1) })
    }
}

struct Ready {
    stop: bool,
    first: bool,
}
