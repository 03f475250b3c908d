//! A message as it is read from the log for a consumer.

use crate::lane::Lane;
use crate::record::{Message, Placement, Record, Release, Stored};
use crate::units::{Position, Queue};

/// Reads records from the log, wherever its bytes are kept.
pub trait LogRead {
    /// The record at `position`, if one with an undamaged head starts there. This may wait for the disk.
    fn read(&self, position: Position) -> Option<Stored<'_>>;

    /// Whether a whole record is at `position` that can be read, body and all, without waiting for the disk.
    fn is_in_memory(&self, position: Position) -> bool;
}

/// What an index entry or an id leads to: a message, through its release if it has one.
pub struct Deliverable<'a> {
    pub position: Position,
    pub release: Option<Release>,
    pub message: Message<'a>,
    pub body_crc: u32,
}

impl<'a> Deliverable<'a> {
    pub fn at(log: &'a dyn LogRead, position: Position) -> Option<Deliverable<'a>> {
        let entry = log.read(position)?;
        let (release, stored) = match entry.record {
            Record::Release(release) => (Some(release), log.read(release.parked)?),
            _ => (None, entry),
        };
        let Record::Message(message) = stored.record else { return None };
        Some(Deliverable { position, release, message, body_crc: stored.body_crc })
    }

    /// Reads the whole body.
    pub fn is_intact(&self) -> bool {
        crc32fast::hash(self.message.body) == self.body_crc
    }

    /// `None` for the parked form of a message.
    pub fn place(&self) -> Option<(Queue, u64)> {
        match (self.release, self.message.placement) {
            (Some(release), _) => Some((release.queue, release.offset)),
            (None, Placement::Queued { offset }) => Some((self.message.queue, offset)),
            (None, Placement::Parked { .. }) => None,
        }
    }

    pub fn first_lane(&self) -> Option<Lane> {
        match self.message.placement {
            Placement::Parked { ticket, .. } => Some(ticket.lane),
            Placement::Queued { .. } => None,
        }
    }
}
