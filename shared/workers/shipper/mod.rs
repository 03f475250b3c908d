//! The shipper: sends a leader's log to its followers, and tells ingest how far each has it.
//!
//! The [`Shipper`] is its side of the link to ingest. Each follower has a [`FollowerFeed`] of its own, which
//! reads the log, so that the shell can give it a thread and a slow follower holds up no other. The shipper
//! writes nothing to the store.

mod cursor;
mod damage;
mod feed;

use std::io;

use duemq_model::link::{FromShipper, SHIPMENTS_PER_RECEIPT, Shipment};
use duemq_model::replication::Introduction;
use duemq_model::units::{MIB, Position};

pub use feed::FollowerFeed;

/// How many followers may be connected at a time.
pub const MAX_FOLLOWERS: usize = 8;

/// The size of a chunk, unless a single batch or a compacted segment is larger.
pub const CHUNK_SIZE: u64 = MIB;

/// Why a follower is refused, or its connection ends.
#[derive(Debug, thiserror::Error)]
pub enum ShipperError {
    #[error("the leader's brokerName is {0}, and the follower needs the same")]
    AnotherBroker(String),
    #[error("the leader has {MAX_FOLLOWERS} followers already")]
    TooManyFollowers,
    #[error("it does not lead, or its ingest is starting")]
    NoIngest,
    #[error("the leader's log has no undamaged snapshot")]
    NoSnapshot,
    #[error("retention has removed what it needs, so it starts from nothing")]
    TooOld,
    /// A shipper that was held up has yet to notice that its ingest has ended, and the next one follows.
    #[error("the log has been cut since the leader last spoke")]
    LogWasCut,
    #[error("it is not where it should be")]
    WrongPosition,
    /// The shell passes this on as `FromShipper::Damaged`. The follower comes back by itself.
    #[error("the log is damaged at position {0}, and has to be mended first")]
    Damaged(Position),
    #[error("cannot read the log")]
    Read(#[from] io::Error),
}

/// What the shipper knows of one ingest. It lives as long as their link.
pub struct Shipper {
    broker_name: String,
    latest: Shipment,
    /// The shipments that no receipt has confirmed yet.
    unconfirmed: usize,
    followers: usize,
}

impl Shipper {
    pub fn new(broker_name: String) -> Shipper {
        Shipper { broker_name, latest: Shipment::default(), unconfirmed: 0, followers: 0 }
    }

    /// Takes a message from ingest, and returns the receipt if one is due.
    pub fn receive(&mut self, shipment: Shipment) -> Option<FromShipper> {
        assert!(shipment.written >= self.latest.written, "a leader's log only grows");
        self.latest = shipment;
        self.unconfirmed = (self.unconfirmed + 1) % SHIPMENTS_PER_RECEIPT;
        (self.unconfirmed == 0).then_some(FromShipper::Receipt)
    }

    /// What ingest has last said. It is an error until ingest has spoken.
    pub fn latest(&self) -> Result<Shipment, ShipperError> {
        if self.latest.written == Position::default() { Err(ShipperError::NoIngest) } else { Ok(self.latest) }
    }

    /// Gives a follower one of the places, which `dismiss` gives back.
    pub fn admit(&mut self, follower: &Introduction) -> Result<(), ShipperError> {
        if follower.broker_name != self.broker_name {
            return Err(ShipperError::AnotherBroker(self.broker_name.clone()));
        }
        if self.followers == MAX_FOLLOWERS {
            return Err(ShipperError::TooManyFollowers);
        }
        self.followers += 1;
        Ok(())
    }

    pub fn dismiss(&mut self) {
        self.followers = self.followers.checked_sub(1).expect("only an admitted follower is dismissed");
    }
}
