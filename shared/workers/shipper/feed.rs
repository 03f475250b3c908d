//! The leader's side of one follower's connection. The two take turns: an acknowledgement, then a chunk.

use std::time::Duration;

use duemq_model::link::{FromShipper, Shipment};
use duemq_model::replication::{Chunk, ChunkKind, Greeting, Introduction, Replica};
use duemq_model::units::{Monotonic, Position, Time};
use duemq_store::{Log, Store, latest_snapshot};

use super::ShipperError;
use super::cursor::Cursor;

/// A leader with nothing to send answers after this long, with an empty chunk.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

/// Whose turn it is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    /// The follower's, to say where its log ends after the alignment.
    FirstAcknowledgement,
    /// The follower's, to confirm the last chunk.
    Acknowledgement,
    /// The leader's, since it heard the follower at this time.
    Chunk { heard: Monotonic },
}

/// Feeds one follower. Each call takes the shipper's `latest` shipment.
pub struct FollowerFeed {
    replica: Replica,
    is_grouped: bool,
    cursor: Cursor,
    turn: Turn,
}

impl FollowerFeed {
    /// For a follower that has been admitted. It returns the greeting to send. A chunk ends with the first
    /// batch that makes it `chunk_size` bytes long.
    pub fn open(
        store: &Store,
        follower: &Introduction,
        latest: Shipment,
        chunk_size: u64,
    ) -> Result<(FollowerFeed, Greeting), ShipperError> {
        let log = Log::open(store, latest.written)?;
        let (_, state) = latest_snapshot(&log).ok_or(ShipperError::NoSnapshot)?;
        let greeting =
            Greeting { secret: store.secret, terms: state.epoch_history.terms, written: latest.written };
        let feed = FollowerFeed {
            replica: follower.replica,
            is_grouped: follower.is_grouped,
            cursor: Cursor::new(log, chunk_size),
            turn: Turn::FirstAcknowledgement,
        };
        Ok((feed, greeting))
    }

    pub fn replica(&self) -> Replica {
        self.replica
    }

    /// Takes the end of the follower's log, which only its first acknowledgement may leave out. It returns
    /// the report for ingest.
    pub fn acknowledge(
        &mut self,
        now: Monotonic,
        end: Option<Position>,
        latest: Shipment,
    ) -> Result<FromShipper, ShipperError> {
        match self.turn {
            Turn::FirstAcknowledgement => {
                self.cursor.start_at(end);
                log::info!("{} follows", self.replica.address);
            }
            Turn::Acknowledgement if end == Some(self.cursor.end()) => {}
            Turn::Acknowledgement => return Err(ShipperError::WrongPosition),
            Turn::Chunk { .. } => panic!("an acknowledgement is read only after a chunk was sent"),
        }
        self.turn = Turn::Chunk { heard: now };
        Ok(FromShipper::Copied {
            member: self.replica,
            is_grouped: self.is_grouped,
            end: self.cursor.end(),
            lag: self.cursor.lag(latest.floor),
        })
    }

    /// When to call `next_chunk`: at once if the follower lacks something, or else for a heartbeat. `None`
    /// while it is the follower's turn.
    pub fn deadline(&self, latest: Shipment) -> Option<Monotonic> {
        let Turn::Chunk { heard } = self.turn else { return None };
        Some(if latest.written > self.cursor.end() { heard } else { heard + HEARTBEAT_INTERVAL })
    }

    /// Returns the chunk to send, and its bytes. After a chunk that is `TooOld`, the connection ends.
    pub fn next_chunk(&mut self, now: Monotonic, latest: Shipment) -> Result<(Chunk, &[u8]), ShipperError> {
        let Turn::Chunk { heard } = self.turn else { panic!("a chunk answers an acknowledgement") };
        self.turn = Turn::Acknowledgement;
        self.cursor.catch_up_with(&latest)?;
        let from = self.cursor.end();
        let (kind, range) = self.cursor.advance();
        if let Some(position) = self.cursor.find_damage(from, &kind, latest.floor) {
            return Err(ShipperError::Damaged(position));
        }
        assert!(
            self.cursor.end() <= latest.written || matches!(kind, ChunkKind::TooOld),
            "only what is written is sent"
        );
        let bytes = self.cursor.bytes(range).ok_or(ShipperError::LogWasCut)?;
        let leaders_time = |since_boot: Monotonic| Time(since_boot.0 + latest.boot_offset);
        let chunk = Chunk {
            kind,
            len: bytes.len() as u64,
            crc: crc32fast::hash(bytes),
            leader: latest,
            lag: self.cursor.lag(latest.floor),
            heard: leaders_time(heard),
            sent: leaders_time(now),
            is_awaited: latest.awaited_standbys.contains(&Some(self.replica.id)),
        };
        Ok((chunk, bytes))
    }
}
