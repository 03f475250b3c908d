//! The channels between ingest and each other process.
//!
//! Messages travel over `ipc-channel`, which has no descriptor to poll. So each is followed by one
//! byte on a Unix stream, the doorbell, which also tells at once that the other side has died.
//! Every protocol in `duemq_model::link` keeps only a few small messages unread, so a send never blocks.

mod peer;

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use duemq_model::link::Role;
use duemq_store::{Store, StoreLocation};
use ipc_channel::ipc::{self, IpcReceiver, IpcSender};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use peer::{Peer, Wake};

/// The socket in the runtime directory on which ingest listens for its peers.
pub const SOCKET: &str = "ingest.sock";
/// Processes of different versions of these protocols refuse each other.
const VERSION: u32 = 2;

/// The byte that announces a message, or the welcome.
const RING: u8 = 1;
/// What a follower's ingest responds to a peer that only a leader needs.
pub const STAND_BY: u8 = 2;
/// The most messages that one `Link::receive` gives.
pub const MAX_MESSAGES_PER_RECEIVE: usize = 16;

/// Anything that can travel over a link.
pub trait LinkMessage: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> LinkMessage for T {}

/// The first thing that a peer says on the stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    version: u32,
    pub role: Role,
    /// The socket, in the runtime directory, where the peer waits for its channels.
    rendezvous: String,
}

/// What ingest sends to the rendezvous socket: where the store is, and the peer's ends of the channels.
#[derive(Serialize, Deserialize)]
#[serde(bound = "Out: LinkMessage, In: LinkMessage")]
struct Welcome<Out, In> {
    store: StoreLocation,
    sender: IpcSender<Out>,
    receiver: IpcReceiver<In>,
}

impl Hello {
    const MAX_LEN: usize = 512;

    /// Reads from a stream that does not block. `None` if the peer has not spoken yet.
    pub fn read(mut stream: &UnixStream) -> Result<Option<Hello>> {
        let mut bytes = [0; Hello::MAX_LEN];
        let len = match stream.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            read => read?,
        };
        let encoding = bincode::config::standard().with_limit::<{ Hello::MAX_LEN }>();
        let (hello, _): (Hello, _) = bincode::serde::decode_from_slice(&bytes[..len], encoding)?;
        ensure!(
            hello.version == VERSION,
            "{} is from another version of duemq: restart all processes",
            hello.role
        );
        Ok(Some(hello))
    }
}

/// One end of a link. Any error means that the other end is gone.
pub struct Link<Out, In> {
    doorbell: UnixStream,
    sender: IpcSender<Out>,
    receiver: IpcReceiver<In>,
}

impl<Out: LinkMessage, In: LinkMessage> Link<Out, In> {
    /// Ingest's response to a hello, which sets up the link.
    pub fn welcome(doorbell: UnixStream, hello: &Hello, runtime: &Path, store: &Store) -> Result<Self> {
        let (sender, their_receiver) = ipc::channel::<Out>()?;
        let (their_sender, receiver) = ipc::channel::<In>()?;
        let rendezvous =
            runtime.join(&hello.rendezvous).to_str().context("a socket's name is not text")?.into();
        let welcome = Welcome { store: store.location(), sender: their_sender, receiver: their_receiver };
        IpcSender::connect(rendezvous)?.send(welcome)?;
        (&doorbell).write_all(&[RING])?;
        Ok(Link { doorbell, sender, receiver })
    }

    /// Sends a message, and rings the other side's doorbell.
    pub fn send(&self, message: Out) -> io::Result<()> {
        send_and_ring(&self.sender, &self.doorbell, message)
    }

    /// A handle with which another thread can send.
    pub fn outlet(&self) -> io::Result<Outlet<Out>> {
        Ok(Outlet { doorbell: self.doorbell.try_clone()?, sender: self.sender.clone() })
    }

    /// The messages that have arrived, without waiting for any.
    pub fn receive(&self) -> io::Result<Vec<In>> {
        let rings = match (&self.doorbell).read(&mut [0; MAX_MESSAGES_PER_RECEIVE]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            rings => rings?,
        };
        // A message is whole before its ring, so this cannot wait for a frozen sender.
        (0..rings).map(|_| self.receiver.recv().map_err(io::Error::other)).collect()
    }
}

impl<Out, In> AsFd for Link<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.doorbell.as_fd()
    }
}

/// The sending half of a link.
pub struct Outlet<Out> {
    doorbell: UnixStream,
    sender: IpcSender<Out>,
}

impl<Out: LinkMessage> Outlet<Out> {
    /// As `Link::send`, and may block. A failure ends the link, whose messages and rings would no longer pair
    /// up.
    pub fn send(&self, message: Out) -> io::Result<()> {
        let sent = send_and_ring(&self.sender, &self.doorbell, message);
        if sent.is_err() {
            // This fails only if the stream is closed already.
            let _ = self.doorbell.shutdown(std::net::Shutdown::Both);
        }
        sent
    }
}

fn send_and_ring<Out: LinkMessage>(
    sender: &IpcSender<Out>,
    mut doorbell: &UnixStream,
    message: Out,
) -> io::Result<()> {
    sender.send(message).map_err(io::Error::other)?;
    doorbell.write_all(&[RING])
}
