//! A client's connection as the core knows it, and the address of a reply.

use std::net::{IpAddr, SocketAddr};

use crate::access::Principal;

/// Names one connection. An id is never used twice, so a late reply cannot reach a newer connection.
pub type SessionId = u64;

/// The part of a connection that the core reads and keeps. The shell stores it beside the socket.
#[derive(Debug)]
pub struct Session {
    /// The client's address, also when a follower passes its requests on.
    pub peer: SocketAddr,
    /// Who made the connection's latest request. The shell sets it before each command.
    pub principal: Principal,
    /// The way by which that request came. The shell sets it too.
    pub via: Via,
    /// The bytes of messages in the latest response to a pull that had any. The shell sets it.
    pub last_pull_bytes: Option<usize>,
    pub(crate) load: SessionLoad,
}

/// Whether a request is straight from its client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Via {
    #[default]
    Direct,
    /// A gateway has chosen this broker for the request, so a send is not handed over again.
    Gateway {
        /// The number of this ingest's hand-over that the request is a part of, if it is.
        hand_over: Option<u64>,
    },
}

/// The client that has made a request, as other brokers have to be told of it.
#[derive(Clone, Debug)]
pub struct Sender {
    pub address: SocketAddr,
    pub principal: Principal,
}

/// What a connection's unfinished requests hold in the core.
#[derive(Debug, Default)]
pub(crate) struct SessionLoad {
    /// Requests that wait for delivery or for a message.
    pub pending_requests: usize,
    /// Requests that are being carried out in steps.
    pub long_requests: usize,
    /// The memory of both kinds.
    pub held_bytes: usize,
    /// The memory of the requests that wait behind a look-up.
    pub queued_bytes: usize,
}

impl Session {
    pub fn new(peer: SocketAddr) -> Session {
        Session {
            peer,
            principal: Principal::default(),
            via: Via::Direct,
            last_pull_bytes: None,
            load: SessionLoad::default(),
        }
    }

    /// The memory that the core holds for this connection, which counts among the connection's buffers.
    pub fn held_bytes(&self) -> usize {
        self.load.held_bytes + self.load.queued_bytes
    }

    /// The bytes of requests that wait behind a look-up.
    /// They count towards congestion, as unsent responses do.
    pub fn queued_bytes(&self) -> usize {
        self.load.queued_bytes
    }

    /// While a request is carried out in steps, the connection's next request has to wait.
    pub fn has_long_request(&self) -> bool {
        self.load.long_requests > 0
    }
}

/// Where the reply to a request goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub session: SessionId,
    /// False for a one-way request.
    pub wants_response: bool,
    pub tag: RequestTag,
}

/// What a protocol's adapter needs to know of a request when the reply comes. The core only carries it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RequestTag {
    /// The protocol's number for this kind of request, which the log shows beside a refusal.
    pub kind: i32,
    /// The client's number for this request.
    pub id: i32,
    /// Whether the request is a send.
    /// Its refusal is then counted as that of a send, even if it could not be read.
    pub is_send: bool,
    pub flags: u32,
}

impl Caller {
    /// The caller of work that the broker sets itself. No session has its id.
    pub const BROKER: Caller = Caller {
        session: 0,
        wants_response: false,
        tag: RequestTag { kind: 0, id: 0, is_send: false, flags: 0 },
    };
}

/// The way by which a connection reaches this broker. It tells apart consumers that have one client id.
#[derive(Clone, Copy, Debug)]
pub struct ConnectionPath {
    pub client: SocketAddr,
    /// This broker's end, which tells the VIP port from the main one.
    pub local: SocketAddr,
    /// The follower that passes the client's requests on.
    pub follower: Option<IpAddr>,
}

impl ConnectionPath {
    /// Whether one client would not keep both connections.
    ///
    /// Followers on one host look alike, so behind them only the clients' hosts tell.
    pub(crate) fn rivals(self, other: ConnectionPath) -> bool {
        let is_same_way = self.local == other.local && self.follower == other.follower;
        is_same_way && (self.follower.is_none() || self.client.ip() != other.client.ip())
    }
}
