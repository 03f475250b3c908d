//! Finds where a log that nobody is writing ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use duemq_model::limits;
use duemq_model::record::Record;
use duemq_model::units::Position;
use nix::unistd::{Whence, lseek};

use super::{Found, Log};
use crate::if_found;

pub enum Tail {
    Sealed {
        end: Position,
    },
    /// Whole batches go up to `end`. Only those before `synced` are known to be on the disk.
    Open {
        synced: Position,
        end: Position,
    },
}

impl Tail {
    /// Reads the last segment from `snapshot` on, and calls `beat` often. Changes no file.
    pub fn survey(log: &mut Log, snapshot: Position, beat: &dyn Fn()) -> io::Result<Tail> {
        let last = log.segments().last().cloned().ok_or(io::ErrorKind::NotFound)?;
        let written = written_len(&File::open(last.name.path(log.store().layout.log()))?)?;
        log.advance((last.name.base + written).min(last.file_end()))?;
        let mut synced = last.first_record();
        for stored in log.scan(snapshot.max(synced)).records() {
            match stored.record {
                Record::Seal(_) => return Ok(Tail::Sealed { end: stored.end() }),
                Record::Batch(batch) => synced = synced.max(batch.synced),
                // A segment gets its name, and a snapshot its hint, only after they are synced.
                Record::Snapshot { .. } if stored.position == snapshot => synced = synced.max(stored.end()),
                _ => continue,
            }
            beat();
        }
        // In a copy, the batches tell what their writer had synced, which may be more.
        if let Some(bytes) = if_found(std::fs::read(log.store().layout.copied()))? {
            let copied = bytes.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
            let snapshot_end = log.read(snapshot).map(|stored| stored.end()).unwrap_or_default();
            synced = synced.min(Position(copied)).max(snapshot_end).max(last.first_record());
        }

        // Before `synced` a bad record is damage. After it, it is a write that never finished.
        let (mut end, mut batch_end) = (synced, synced);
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
        Ok(Tail::Open { synced, end })
    }

    pub fn end(&self) -> Position {
        let (Tail::Sealed { end } | Tail::Open { end, .. }) = self;
        *end
    }
}

/// Spares a search through the part of a segment that was allocated and never written.
fn written_len(file: &File) -> io::Result<u64> {
    let mut end = 0;
    loop {
        match lseek(file, end, Whence::SeekData).and_then(|data| lseek(file, data, Whence::SeekHole)) {
            Ok(hole) => end = hole,
            Err(nix::Error::ENXIO) => break,
            Err(error) => return Err(error.into()),
        }
    }
    // A sparse copy turns the zeros that end a body into a hole, so it gets room for the largest.
    let metadata = file.metadata()?;
    let is_sparse = metadata.blocks() * 512 < metadata.len();
    Ok(end as u64 + if is_sparse { limits::FRAME as u64 } else { 0 })
}
