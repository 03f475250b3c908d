//! The life of a process other than ingest: find ingest, work, and find it again when it restarts.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use duemq_model::link::Role;
use duemq_store::{Storage, Store, if_found};
use ipc_channel::ipc::IpcOneShotServer;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{Hello, Link, LinkMessage, SOCKET, STAND_BY, VERSION, Welcome};
use crate::process::{Location, Runtime, Watchdog};
use crate::storage::{FileSystem, file_system};

const FIRST_RETRY: Duration = Duration::from_millis(4);
const MAX_RETRY: Duration = Duration::from_millis(100);

/// A process that works for ingest.
pub struct Peer {
    role: Role,
    pub runtime: Runtime,
    pub watchdog: Watchdog,
    /// A name for the runtime directory that is short enough for sockets.
    short_path: PathBuf,
    /// Keeps `short_path` valid.
    _directory: std::fs::File,
    /// Becomes readable when a signal says to stop.
    stop: UnixStream,
}

/// Why a wait ended.
#[derive(Debug)]
pub enum Wake<In> {
    /// The messages that have come. There are none if the time ran out, or another descriptor is ready.
    Messages(Vec<In>),
    /// Ingest has gone, or this process is to stop.
    End,
}

impl Peer {
    /// Takes the role's place in the runtime directory, and starts to watch for signals.
    pub fn start(role: Role, location: &Location) -> Result<Peer> {
        let (stop, on_signal) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(SIGINT, on_signal.try_clone()?)?;
        signal_hook::low_level::pipe::register(SIGTERM, on_signal)?;
        let runtime = location.runtime()?;
        let watchdog = Watchdog::start(&runtime, role)?;
        let (_directory, short_path) = runtime.short_path()?;
        // ipc-channel makes its rendezvous socket in a temporary directory, which a killed process
        // leaves behind. So each role has a place of its own for those, and empties it here.
        let temporary = short_path.join(role.to_string());
        if_found(std::fs::remove_dir_all(&temporary))?;
        FileSystem.create_directory(&temporary)?;
        tempfile::env::override_temp_dir(&temporary)
            .ok()
            .context("the temporary directory is set already")?;
        Ok(Peer { role, runtime, watchdog, short_path, _directory, stop })
    }

    /// Runs `session` for each ingest in turn, until a signal says to stop.
    pub fn serve<Out: LinkMessage, In: LinkMessage>(
        &self,
        mut session: impl FnMut(&Link<Out, In>, &Store) -> Result<()>,
    ) -> Result<()> {
        let mut retry = FIRST_RETRY;
        self.watchdog.report(false, "waiting for ingest");
        while self.sleep(&[], retry)? != Woken::ByStop {
            match self.connect() {
                Ok(Some((link, store))) => {
                    self.watchdog.report(true, "working");
                    session(&link, &store)?;
                    self.watchdog.report(false, "waiting for ingest");
                    retry = FIRST_RETRY;
                }
                Ok(None) => retry = FIRST_RETRY,
                Err(error) => {
                    log::debug!("ingest is not there: {error:#}");
                    retry = (retry * 2).min(MAX_RETRY);
                }
            }
        }
        Ok(())
    }

    /// `None` if a signal came first, or the time to stand by is over.
    fn connect<Out: LinkMessage, In: LinkMessage>(&self) -> Result<Option<(Link<Out, In>, Store)>> {
        let mut doorbell = UnixStream::connect(self.short_path.join(SOCKET))?;
        let (server, name) = IpcOneShotServer::<Welcome<Out, In>>::new()?;
        let rendezvous = Path::new(&name).strip_prefix(&self.short_path)?.display().to_string();
        let hello = Hello { version: VERSION, role: self.role, rendezvous };
        doorbell.write_all(&bincode::serde::encode_to_vec(hello, bincode::config::standard())?)?;
        loop {
            match self.sleep(&[doorbell.as_fd()], Watchdog::INTERVAL)? {
                Woken::ByStop => return Ok(None),
                Woken::ByFirst => break,
                Woken::Otherwise => {}
            }
        }
        // After this byte the welcome is waiting, so `accept` cannot block.
        let mut response = [0];
        doorbell.read_exact(&mut response)?;
        if response == [STAND_BY] {
            return self.stand_by(&doorbell).map(|()| None);
        }
        doorbell.set_nonblocking(true)?;
        let (_, Welcome { store, sender, receiver }) = server.accept()?;
        Ok(Some((Link { doorbell, sender, receiver }, store.on(file_system()))))
    }

    /// Waits until a follower's ingest closes the stream, as it does when it begins to lead or ends.
    fn stand_by(&self, doorbell: &UnixStream) -> Result<()> {
        self.watchdog.report(true, "standing by");
        while self.sleep(&[doorbell.as_fd()], Watchdog::INTERVAL)? == Woken::Otherwise {}
        self.watchdog.report(false, "waiting for ingest");
        Ok(())
    }

    /// Waits for a message or for one of the `other` descriptors, for at most `timeout` and never longer than
    /// the watchdog's interval.
    pub fn wait<'a, Out: LinkMessage, In: LinkMessage>(
        &self,
        link: &'a Link<Out, In>,
        other: impl IntoIterator<Item = BorrowedFd<'a>>,
        timeout: Duration,
    ) -> io::Result<Wake<In>> {
        let descriptors: Vec<_> = [link.as_fd()].into_iter().chain(other).collect();
        Ok(match self.sleep(&descriptors, timeout.min(Watchdog::INTERVAL))? {
            Woken::ByStop => Wake::End,
            Woken::ByFirst => link.receive().map_or(Wake::End, Wake::Messages),
            Woken::Otherwise => Wake::Messages(Vec::new()),
        })
    }

    fn sleep(&self, descriptors: &[BorrowedFd], timeout: Duration) -> io::Result<Woken> {
        let stop = [self.stop.as_fd()];
        let mut polled: Vec<_> =
            stop.iter().chain(descriptors).map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut polled, PollTimeout::try_from(timeout).map_err(io::Error::other)?) {
            Ok(_) | Err(Errno::EINTR) => self.watchdog.beat(),
            Err(error) => return Err(error.into()),
        }
        let is_ready = |slot: usize| polled.get(slot).is_some_and(|fd| fd.any() == Some(true));
        Ok(if is_ready(0) {
            Woken::ByStop
        } else if is_ready(1) {
            Woken::ByFirst
        } else {
            Woken::Otherwise
        })
    }
}

/// Why `Peer::sleep` returned.
#[derive(PartialEq)]
enum Woken {
    /// A signal says to stop.
    ByStop,
    /// The first of the descriptors can be read.
    ByFirst,
    /// The time ran out, or another descriptor can be read.
    Otherwise,
}
