//! Ingest's side of the clients' connections: unread requests, and responses that wait for their commit.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;

use duemq_core::reply::{Push, Reply};
use duemq_core::{Caller, Clients, Session, SessionId};
use duemq_model::units::Position;

use crate::clients::{FromClient, ReportsInProgress, ToClient};
use crate::queue::Channel;

pub struct ServerConnection {
    session: Session,
    pub unread: VecDeque<FromClient>,
    /// Each with the position up to which the log has to be committed first.
    unsent: Vec<(Position, ToClient)>,
    reports: ReportsInProgress,
    /// The client does not read, and its socket's buffers are full.
    pub is_deaf: bool,
    pub to_client: Channel,
}

#[derive(Default)]
pub struct Sessions {
    connections: BTreeMap<SessionId, ServerConnection>,
    /// What has been written to the sockets, and the world has yet to pass on.
    pub flushed: Vec<(SessionId, ToClient)>,
}

impl Sessions {
    /// The connection is accepted when its first bytes arrive.
    pub fn accept(&mut self, id: SessionId) -> &mut ServerConnection {
        self.connections.entry(id).or_insert_with(|| ServerConnection {
            session: Session::new(SocketAddr::from(([10, 0, 1, 1], id as u16))),
            unread: VecDeque::new(),
            unsent: Vec::new(),
            reports: ReportsInProgress::default(),
            is_deaf: false,
            to_client: Channel::default(),
        })
    }

    pub fn get_mut(&mut self, id: SessionId) -> Option<&mut ServerConnection> {
        self.connections.get_mut(&id)
    }

    /// Says whether the connection was open.
    pub fn close(&mut self, id: SessionId) -> bool {
        self.connections.remove(&id).is_some()
    }

    /// The connections whose next request may be read.
    pub fn readable(&self, has_room_for_sends: bool) -> impl Iterator<Item = SessionId> {
        let readable =
            self.connections.iter().filter(move |(_, connection)| connection.is_readable(has_room_for_sends));
        readable.map(|(&id, _)| id)
    }

    /// Sends what may be sent with the log committed up to `committed`.
    pub fn flush(&mut self, committed: Position) {
        for (&id, connection) in self.connections.iter_mut().filter(|(_, connection)| !connection.is_deaf) {
            let ready = connection.unsent.extract_if(.., |(gate, _)| *gate <= committed);
            self.flushed.extend(ready.map(|(_, message)| (id, message)));
        }
    }
}

impl ServerConnection {
    pub fn is_readable(&self, has_room_for_sends: bool) -> bool {
        let is_held_up = self.is_deaf || self.session.has_long_request();
        !is_held_up && self.unread.front().is_some_and(|next| has_room_for_sends || !next.needs_room())
    }
}

impl Clients for Sessions {
    fn session(&self, id: SessionId) -> Option<&Session> {
        self.connections.get(&id).map(|connection| &connection.session)
    }

    fn session_mut(&mut self, id: SessionId) -> Option<&mut Session> {
        self.connections.get_mut(&id).map(|connection| &mut connection.session)
    }

    fn peers(&self) -> Vec<(SocketAddr, SessionId)> {
        self.connections.iter().map(|(&id, connection)| (connection.session.peer, id)).collect()
    }

    fn is_congested(&self, id: SessionId) -> bool {
        self.connections.get(&id).is_some_and(|connection| connection.is_deaf)
    }

    fn respond(&mut self, caller: Caller, reply: Reply<'_>, gate: Position) {
        assert!(caller.wants_response, "a one-way request got the response {reply:?}");
        let Some(connection) = self.connections.get_mut(&caller.session) else { return };
        let id = caller.tag.id;
        if let Some(response) = connection.reports.response_of(id, reply) {
            connection.unsent.push((gate, ToClient::Response { id, response }));
        }
    }

    fn push(&mut self, to: SessionId, push: Push<'_>) {
        let connection = self.connections.get_mut(&to).expect("the core pushes only to open sessions");
        assert!(!connection.is_deaf, "the core pushes nothing to a congested session");
        if let Some(message) = ToClient::of_push(push) {
            connection.unsent.push((Position::default(), message));
        }
    }
}
