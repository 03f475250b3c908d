//! How one replica asks another for a stretch of the log, and gets only records of its own history.
//!
//! Two logs of one store can hold different terms' records at the same positions, and each passes every
//! check. But a segment is written by one term, and a follower copies in order. So if two logs share one
//! record that has a time in it, they agree on all before it, and on all that both have of its segment. Such
//! a record is a *witness*. In the asker's last segment there may be none, and two logs also agree on what
//! both know to be committed of it.

use std::io;
use std::ops::Range;

use duemq_model::record::{ALIGNMENT, Record, Stored};
use duemq_model::units::{KIB, Position};
use serde::{Deserialize, Serialize};

use super::Excerpt;
use crate::{Log, OpenMode, Segment, Store, proven_end, side_file};

const NO_LIMIT: Position = Position(u64::MAX);
/// How far after a stretch witnesses are looked for.
const SEARCHED_BYTES: u64 = 256 * KIB;
/// The other copy may be damaged too, so it is offered this many of those, spread out.
const NEARBY_WITNESSES: usize = 8;

/// A record that the asker has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Witness {
    position: Position,
    fingerprint: u64,
}

impl Witness {
    /// Another term could write an equal record at the same position, unless the record tells its time.
    fn of(stored: &Stored) -> Option<Witness> {
        let has_time = matches!(
            stored.record,
            Record::Message(_)
                | Record::Release(_)
                | Record::Close { .. }
                | Record::Move { .. }
                | Record::Snapshot { .. }
        );
        has_time.then(|| Witness { position: stored.position, fingerprint: stored.fingerprint() })
    }

    fn is_in(&self, log: &Log) -> bool {
        log.read(self.position).is_some_and(|stored| stored.fingerprint() == self.fingerprint)
    }
}

/// A request for the records at `positions`. The order of the fields is its format between replicas.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExcerptRequest {
    pub positions: Range<Position>,
    witnesses: Vec<Witness>,
    /// The base of the asker's last segment. An earlier one may end sooner than the other replica's.
    last_base: Position,
    /// How far the asker's files prove its log to be committed.
    committed: Position,
}

impl ExcerptRequest {
    /// Finds the witnesses in the asker's `store`, whose log may be being written.
    pub fn new(store: &Store, positions: Range<Position>) -> io::Result<ExcerptRequest> {
        let log = Log::open(store, NO_LIMIT)?;
        let mut later =
            log.segments().iter().filter(|at| at.name.base >= positions.start && !at.name.compacted);
        let segments = [later.next(), later.next(), log.segments().last()];
        let mut witnesses: Vec<_> =
            segments.into_iter().flatten().flat_map(|at| opening_witnesses(&log, at)).collect();

        let hint: Option<Position> = side_file::read(&*store.storage, &store.layout.snapshot_hint());
        witnesses.extend(hint.and_then(|hint| Witness::of(&log.read(hint)?)));
        if let Some(segment) = log.segment_at(positions.end).filter(|segment| !segment.name.compacted) {
            // The openings are witnesses enough if these bytes cannot be read either.
            witnesses.extend(witnesses_from(store, segment, positions.end).unwrap_or_default());
        }
        let last_base = log.segments().last().map_or(Position::default(), |last| last.name.base);
        Ok(ExcerptRequest { positions, witnesses, last_base, committed: proven_end(store) })
    }

    /// What `store` has of the stretch, as far as it is proved to have the asker's history.
    /// It needs only the files.
    pub fn answer(&self, store: &Store) -> io::Result<Excerpt> {
        let log = open_written(store)?;
        let shared = self.witnesses.iter().filter(|witness| witness.is_in(&log));
        let witness = shared.map(|witness| witness.position).max();
        let same_until = self.same_until(&log, witness);
        if self.positions.start >= same_until {
            let is_withheld = !Excerpt::of(&log, self.positions.clone()).records.is_empty();
            return Ok(Excerpt { is_withheld, ..Excerpt::default() });
        }
        let mut excerpt = Excerpt::of(&log, self.positions.start..self.positions.end.min(same_until));
        // After the witness, each log may have been sealed at a place of its own.
        let is_seal =
            |position| log.read(position).is_some_and(|stored| matches!(stored.record, Record::Seal(_)));
        excerpt.records.retain(|&(position, _)| Some(position) <= witness || !is_seal(position));
        Ok(excerpt)
    }

    /// The position before which `log` is proved to be the asker's. `witness` is the last that it has too.
    fn same_until(&self, log: &Log, witness: Option<Position>) -> Position {
        let end_of_segment = |position| {
            let next = log.segments().iter().find(|segment| segment.name.base > position);
            next.map_or(NO_LIMIT, |next| next.name.base)
        };
        let has_last_segment = log.segments().iter().any(|segment| segment.name.base == self.last_base);
        let committed = self.committed.min(proven_end(log.store()));
        match witness {
            Some(witness) if witness >= self.last_base => end_of_segment(witness),
            _ if has_last_segment && self.positions.start >= self.last_base => {
                committed.min(end_of_segment(self.last_base))
            }
            Some(witness) => witness + 1,
            None => Position::default(),
        }
    }
}

/// The snapshots that follow a segment's first record. It reads no further if one of them is damaged.
fn opening_witnesses(log: &Log, segment: &Segment) -> Vec<Witness> {
    let records = std::iter::successors(log.read(segment.first_record()), |stored| log.read(stored.end()));
    records.skip(1).take(2).filter_map(|stored| Witness::of(&stored)).collect()
}

/// This reads the file and not its map, because the writer may cut off the end of the file meanwhile.
fn witnesses_from(store: &Store, segment: &Segment, start: Position) -> io::Result<Vec<Witness>> {
    let start = Position(start.0.next_multiple_of(ALIGNMENT));
    let file = store.storage.open(&segment.name.path(store.layout.log()), OpenMode::Read)?;
    let mut bytes = vec![0; SEARCHED_BYTES as usize];
    let len = file.read_at(&mut bytes, start - segment.name.base)?;
    let witness_at = |offset: usize| {
        Witness::of(&Stored::decode(store.secret, start + offset as u64, &bytes[offset..len])?)
    };
    let all: Vec<_> = (0..len).step_by(ALIGNMENT as usize).filter_map(witness_at).collect();
    Ok(all.iter().step_by(all.len().div_ceil(NEARBY_WITNESSES).max(1)).copied().collect())
}

/// The log without the space that its last segment has allocated and not written.
fn open_written(store: &Store) -> io::Result<Log> {
    let mut log = Log::open(store, NO_LIMIT)?;
    if let Some(last) = log.segments().last().filter(|last| !last.name.compacted) {
        let file = store.storage.open(&last.name.path(store.layout.log()), OpenMode::Read)?;
        let end = last.file_end().min(last.name.base + file.written_len()?);
        log.advance(end)?;
    }
    Ok(log)
}
