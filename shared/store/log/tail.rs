//! Finds where a log that nobody is writing ends.

use std::io;

use duemq_model::record::Record;
use duemq_model::units::Position;

use super::{Found, Log};
use crate::storage::read_if_readable;
use crate::{OpenMode, Store, if_found, parity, proven_end};

/// How the last segment ends.
pub enum Tail {
    /// The segment's seal ends at `end`.
    Sealed { end: Position },
    /// Whole batches go up to `end`. Only those before `synced` are known to be on the disk.
    Open { synced: Position, end: Position },
}

impl Tail {
    /// Reads the last segment from the latest `snapshot` on, and calls `beat` often. Changes no file, and
    /// leaves `log` readable as far as the segment was ever written.
    pub fn survey(log: &mut Log, snapshot: Position, beat: &dyn Fn()) -> io::Result<Tail> {
        Tail::survey_knowing(log, snapshot, Position::default(), beat)
    }

    /// The same for a caller who knows that the log was `committed` further than the store's files may tell.
    pub fn survey_knowing(
        log: &mut Log,
        snapshot: Position,
        committed: Position,
        beat: &dyn Fn(),
    ) -> io::Result<Tail> {
        let last = log.segments().last().cloned().ok_or(io::ErrorKind::NotFound)?;
        let path = last.name.path(log.store().layout.log());
        let written_len = log.store().storage.open(&path, OpenMode::Read)?.written_len()?;
        log.advance((last.name.base + written_len).min(last.file_end()))?;

        let mut synced = last.first_record();
        let mut last_record_end = synced;
        for stored in log.scan(snapshot.max(synced)).records() {
            last_record_end = stored.end();
            match stored.record {
                Record::Seal(_) => return Ok(Tail::Sealed { end: stored.end() }),
                Record::Batch(batch) => synced = synced.max(batch.synced),
                // A segment gets its name, and a snapshot its hint, only after they are synced.
                Record::Snapshot { .. } if stored.position == snapshot => synced = synced.max(stored.end()),
                _ => continue,
            }
            beat();
        }
        // On a follower the batches tell what the leader had synced, which may be more than is here.
        let copied = read_copied(log.store())?;
        if let Some(copied) = copied {
            let snapshot_end = log.read(snapshot).map(|stored| stored.end()).unwrap_or_default();
            synced = synced.min(copied).max(snapshot_end).max(last.first_record());
        }
        // Parity covers only what was committed. If the file is shorter, `proven_end` tells of that.
        let covered_end = last.name.base + parity::covered_len(log.store(), last.name)?;
        if covered_end <= log.end() {
            synced = synced.max(covered_end);
        }
        let end = end_of_whole_batches(log, synced, beat);
        if end >= last_record_end || copied.is_some() {
            return Ok(Tail::Open { synced, end });
        }
        // A flaw in what is proved to be committed is damage, and takes no other record along.
        let proven_end = proven_end(log.store()).max(committed);
        let proven = log.scan(end).records().map(|stored| stored.end()).take_while(|&end| end <= proven_end);
        let resumes_there = proven_end > end && log.read(proven_end).is_some();
        let proven = if resumes_there { Some(proven_end) } else { proven.last() };
        Ok(match proven.filter(|_| proven_end <= last.file_end()) {
            Some(synced) => Tail::Open { synced, end: end_of_whole_batches(log, synced, beat) },
            None => Tail::Open { synced, end },
        })
    }

    /// The position after the last record that recovery keeps.
    pub fn end(&self) -> Position {
        let (Tail::Sealed { end } | Tail::Open { end, .. }) = self;
        *end
    }
}

/// How far a follower knew its copy to be on the disk. `None` if the store is no follower's.
pub(crate) fn read_copied(store: &Store) -> io::Result<Option<Position>> {
    let bytes = if_found(read_if_readable(&*store.storage, &store.layout.copied(), size_of::<u64>()))?;
    Ok(bytes.map(|bytes| Position(bytes.try_into().map_or(0, u64::from_le_bytes))))
}

/// Before `synced` a bad record is damage. After it, a bad record is a write that never finished, and
/// the log ends before that record's batch.
fn end_of_whole_batches(log: &Log, synced: Position, beat: &dyn Fn()) -> Position {
    let mut end = synced;
    let mut batch_end = synced;
    for found in log.scan(synced) {
        let stored = match found {
            Found::Record(stored) if stored.body_is_intact() => stored,
            _ => break,
        };
        if let Record::Batch(batch) = stored.record {
            batch_end = stored.position + u64::from(batch.len);
            beat();
        }
        if stored.end() >= batch_end {
            end = stored.end();
        }
    }
    end
}
