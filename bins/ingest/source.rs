//! What an event of the main loop is about.

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use mio::Token;

use crate::net::ClientId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Synced,
    Signal,
    Listener,
    /// The socket where peers introduce themselves, or a peer that has yet to.
    Hub,
    Peer(Role),
    Client(ClientId),
}

const FIRST_LANE: usize = 8;
const FIRST_CLIENT: usize = FIRST_LANE + 256;

impl Source {
    pub fn token(self) -> Token {
        Token(match self {
            Source::Synced => 0,
            Source::Listener => 1,
            Source::Hub | Source::Peer(Role::Ingest | Role::Console) => 2,
            Source::Peer(Role::Dispatcher) => 3,
            Source::Peer(Role::Delivery) => 4,
            Source::Signal => 5,
            Source::Peer(Role::Shipper) => 6,
            Source::Peer(Role::Scheduler(lane)) => FIRST_LANE + usize::from(lane.0),
            Source::Client(id) => FIRST_CLIENT + id as usize,
        })
    }

    pub fn of(Token(token): Token) -> Source {
        match token {
            0 => Source::Synced,
            1 => Source::Listener,
            2 => Source::Hub,
            3 => Source::Peer(Role::Dispatcher),
            4 => Source::Peer(Role::Delivery),
            5 => Source::Signal,
            6 => Source::Peer(Role::Shipper),
            FIRST_LANE..FIRST_CLIENT => Source::Peer(Role::Scheduler(Lane((token - FIRST_LANE) as u8))),
            _ => Source::Client((token - FIRST_CLIENT) as ClientId),
        }
    }
}
