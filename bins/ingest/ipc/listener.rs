//! The socket in the runtime directory where the other processes introduce themselves.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result};
use duemq_host::link::{Hello, Link, LinkMessage, SOCKET};
use duemq_host::process::Runtime;
use duemq_store::{Store, if_found};
use mio::unix::SourceFd;
use mio::{Interest, Registry};

use crate::event_source::EventSource;

pub struct IpcListener {
    listener: UnixListener,
    /// The processes that have connected, and have not said hello yet.
    silent: Vec<UnixStream>,
    /// A short name for the runtime directory, which holds while `_open_directory` is open.
    directory: PathBuf,
    _open_directory: File,
}

impl IpcListener {
    pub fn open(runtime: &Runtime, registry: &Registry) -> Result<IpcListener> {
        let (_open_directory, directory) = runtime.short_path()?;
        if_found(fs::remove_file(directory.join(SOCKET)))?;
        let listener = UnixListener::bind(directory.join(SOCKET))
            .with_context(|| format!("cannot listen in {}", runtime.path().display()))?;
        listener.set_nonblocking(true)?;
        watch(&listener, registry)?;
        Ok(IpcListener { listener, silent: Vec::new(), directory, _open_directory })
    }

    /// The processes that have said hello since the last call.
    pub fn arrivals(&mut self, registry: &Registry) -> Vec<(Hello, UnixStream)> {
        while let Ok((stream, _)) = self.listener.accept() {
            if stream.set_nonblocking(true).and_then(|()| watch(&stream, registry)).is_ok() {
                self.silent.push(stream);
            }
        }
        let mut arrivals = Vec::new();
        for stream in std::mem::take(&mut self.silent) {
            match Hello::read(&stream) {
                Ok(Some(hello)) => arrivals.push((hello, stream)),
                Ok(None) => self.silent.push(stream),
                Err(error) => log::warn!("refused a peer: {error:#}"),
            }
        }
        arrivals
    }

    /// Makes the link to a process that has said hello. Its events come from `EventSource::Peer` afterwards.
    pub fn welcome<Out: LinkMessage, In: LinkMessage>(
        &self,
        (hello, stream): (Hello, UnixStream),
        store: &Store,
        registry: &Registry,
    ) -> Result<Link<Out, In>> {
        let link = Link::welcome(stream, &hello, &self.directory, store)?;
        let doorbell = link.as_fd().as_raw_fd();
        registry.reregister(
            &mut SourceFd(&doorbell),
            EventSource::Peer(hello.role).token(),
            Interest::READABLE,
        )?;
        log::debug!("{} has joined", hello.role);
        Ok(link)
    }
}

fn watch(socket: &impl AsRawFd, registry: &Registry) -> io::Result<()> {
    registry.register(
        &mut SourceFd(&socket.as_raw_fd()),
        EventSource::IpcListener.token(),
        Interest::READABLE,
    )
}
