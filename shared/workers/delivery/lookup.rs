//! The jobs that find the tickets of parked messages, for a cancel or a reschedule.
//!
//! Only ingest knows which of those tickets are still open.

use std::io;
use std::ops::Range;

use duemq_model::entry::Parked;
use duemq_model::keys::KeyedPosition;
use duemq_model::keys::{self, KeyHash};
use duemq_model::link::{Outcome, Resolved, TICKETS_PER_LOOK};
use duemq_model::record::{Record, Stored};
use duemq_model::sorted::Item;
use duemq_model::units::Position;
use duemq_store::sorted::RunSet;

use super::reader::Reader;

impl Reader<'_> {
    /// Finds the messages with this key in a stretch of the log, newest first, with their first tickets.
    pub fn look_up(&self, hash: KeyHash, within: Range<Position>, sorted: Position) -> io::Result<Outcome> {
        let Some(runs) = self.keys_up_to(sorted)? else { return Ok(Outcome::NotSorted) };
        let mut resolved = Resolved::default();
        for position in self.positions_of(&runs, hash, within) {
            let position = position?;
            let Some(stored) = self.head(position)? else { continue };
            if matches!(stored.record, Record::KeyCleared { .. }) {
                resolved.cleared = true;
                break;
            }
            if let Some(parked) = Parked::of(&stored) {
                resolved.found.push(parked);
            }
            if resolved.found.len() == TICKETS_PER_LOOK {
                resolved.more_before = Some(position);
                break;
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    /// Finds the tickets that the parked messages at `positions` were last moved to.
    pub fn follow_moves(&self, positions: &[Position], sorted: Position) -> io::Result<Outcome> {
        let Some(runs) = self.keys_up_to(sorted)? else { return Ok(Outcome::NotSorted) };
        let mut resolved = Resolved::default();
        for &message in positions {
            let hash = keys::of_moves(self.log.store().secret, message);
            if let Some(last_move) = self.newest_position_of(&runs, hash, message..sorted)?
                && let Some(stored) = self.head(last_move)?
                && let Some(parked) = Parked::of(&stored)
            {
                resolved.found.push(parked);
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    /// Finds the first tickets of the messages that are at `positions`, or are released there.
    pub fn resolve(&self, positions: &[Position]) -> io::Result<Outcome> {
        let mut resolved = Resolved::default();
        for &position in positions {
            let stored = match self.head(position)? {
                Some(Stored { record: Record::Release(release), .. }) => self.head(release.parked)?,
                other => other,
            };
            let Some(message @ Stored { record: Record::Message(_), .. }) = stored else { continue };
            match Parked::of(&message) {
                Some(parked) => resolved.found.push(parked),
                None => resolved.queued += 1,
            }
        }
        Ok(Outcome::Resolved(resolved))
    }

    /// The runs of keys, or `None` if the dispatcher has not sorted them up to `sorted` yet.
    pub fn keys_up_to(&self, sorted: Position) -> io::Result<Option<RunSet<KeyedPosition>>> {
        self.shared.caches.keys_up_to(self.log, sorted, self.mode)
    }

    /// The positions of the records with this key in a stretch of the log, newest first.
    pub fn positions_of(
        &self,
        runs: &RunSet<KeyedPosition>,
        hash: KeyHash,
        within: Range<Position>,
    ) -> impl Iterator<Item = io::Result<Position>> {
        let Range { start, end } = within;
        let mode = self.mode;
        let is_beyond = move |item: &KeyedPosition| item.name != hash || item.position < start;
        let overlapping = runs.runs.iter().filter(move |run| run.name.from < end && run.name.to > start);
        overlapping.rev().flat_map(move |run| {
            let newest = KeyedPosition { name: hash, position: Position(end.0 - 1) };
            run.from(newest.key(), mode)
                .take_while(move |item| !item.as_ref().is_ok_and(is_beyond))
                .map(|item| Ok(item?.position))
        })
    }

    /// The position of the newest record with this key in a stretch of the log.
    pub fn newest_position_of(
        &self,
        runs: &RunSet<KeyedPosition>,
        hash: KeyHash,
        within: Range<Position>,
    ) -> io::Result<Option<Position>> {
        self.positions_of(runs, hash, within).next().transpose()
    }
}
