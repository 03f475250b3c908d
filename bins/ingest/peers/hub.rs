//! The socket where the other processes introduce themselves.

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

use crate::source::Source;

pub struct Hub {
    listener: UnixListener,
    /// Connected, and silent so far.
    newcomers: Vec<UnixStream>,
    directory: PathBuf,
    _open_directory: File,
}

impl Hub {
    pub fn open(runtime: &Runtime, registry: &Registry) -> Result<Hub> {
        let (_open_directory, directory) = runtime.short_path()?;
        if_found(fs::remove_file(directory.join(SOCKET)))?;
        let listener = UnixListener::bind(directory.join(SOCKET))
            .with_context(|| format!("cannot listen in {}", runtime.path().display()))?;
        listener.set_nonblocking(true)?;
        registry.register(&mut SourceFd(&listener.as_raw_fd()), Source::Hub.token(), Interest::READABLE)?;
        Ok(Hub { listener, newcomers: Vec::new(), directory, _open_directory })
    }

    /// The peers that have said hello since the last call.
    pub fn arrivals(&mut self, registry: &Registry) -> Vec<(Hello, UnixStream)> {
        while let Ok((stream, _)) = self.listener.accept() {
            let watch = || {
                registry.register(&mut SourceFd(&stream.as_raw_fd()), Source::Hub.token(), Interest::READABLE)
            };
            if stream.set_nonblocking(true).and_then(|()| watch()).is_ok() {
                self.newcomers.push(stream);
            }
        }
        let mut arrivals = Vec::new();
        for stream in std::mem::take(&mut self.newcomers) {
            match Hello::read(&stream) {
                Ok(Some(hello)) => arrivals.push((hello, stream)),
                Ok(None) => self.newcomers.push(stream),
                Err(error) => log::warn!("refused a peer: {error:#}"),
            }
        }
        arrivals
    }

    pub fn welcome<Out: LinkMessage, In: LinkMessage>(
        &self,
        (hello, stream): (Hello, UnixStream),
        store: &Store,
        registry: &Registry,
    ) -> Result<Link<Out, In>> {
        let link = Link::welcome(stream, &hello, &self.directory, store)?;
        let doorbell = link.as_fd().as_raw_fd();
        let watched: io::Result<()> = registry.reregister(
            &mut SourceFd(&doorbell),
            Source::Peer(hello.role).token(),
            Interest::READABLE,
        );
        log::debug!("{} has joined", hello.role);
        Ok(watched.map(|()| link)?)
    }
}
