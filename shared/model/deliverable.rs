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
    /// The position of the release if there is one, else that of the message.
    pub position: Position,
    pub release: Option<Release>,
    pub message: Message<'a>,
    /// The CRC-32 that the body had when it was stored.
    pub body_crc: u32,
}

impl<'a> Deliverable<'a> {
    /// The message or the release at `position`. `None` if there is neither, or a head is damaged.
    pub fn at(log: &'a dyn LogRead, position: Position) -> Option<Deliverable<'a>> {
        let mut stored = log.read(position)?;
        let mut release = None;
        if let Record::Release(found) = stored.record {
            release = Some(found);
            stored = log.read(found.parked)?;
        }
        let Record::Message(message) = stored.record else { return None };
        Some(Deliverable { position, release, message, body_crc: stored.body_crc })
    }

    /// Reads the whole body, and compares its checksum.
    pub fn is_intact(&self) -> bool {
        crc32fast::hash(self.message.body) == self.body_crc
    }

    /// The message's queue and its offset there, or `None` for the parked form of a message.
    #[inline]
    pub fn place(&self) -> Option<(Queue, u64)> {
        match (self.release, self.message.placement) {
            (Some(release), _) => Some((release.queue, release.offset)),
            (None, Placement::Queued { offset }) => Some((self.message.queue, offset)),
            (None, Placement::Parked { .. }) => None,
        }
    }

    /// The lane that the message was parked in when it was sent, if any.
    #[inline]
    pub fn first_lane(&self) -> Option<Lane> {
        match self.message.placement {
            Placement::Parked { ticket, .. } => Some(ticket.lane),
            Placement::Queued { .. } => None,
        }
    }
}
