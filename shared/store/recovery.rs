//! Brings the log to a clean end after a stop of any kind, and replays it from the last snapshot.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use duemq_model::record::{Record, SEAL_LEN, Seal};
use duemq_model::segment::SegmentHeader;
use duemq_model::state::State;
use duemq_model::units::{MIB, Position, Time};

use crate::writer::write_seal;
use crate::{BlindSpot, Log, OpenMode, SegmentName, StorageFile, Store, StoreError, Tail};
use crate::{compaction, latest_snapshot, read_header};

const NO_LIMIT: Position = Position(u64::MAX);

/// What the log holds. The default is that of a store without segments.
#[derive(Default)]
pub struct Recovered {
    /// The state after the last record.
    pub state: State,
    /// The first position that no earlier segment can have used.
    pub next_base: Position,
    /// The latest time that a replayed record tells.
    pub latest: Time,
    /// The position of that record.
    pub latest_at: Position,
    /// What the broker's time has certainly reached since its last step. `latest` may be from before that.
    pub reached: Time,
    /// The replayed parts of the log whose records are lost.
    pub damage: Vec<Range<Position>>,
    /// Damage before the snapshot, which recovery met when it had to read the whole log.
    /// If any of it can be mended, a second recovery may close more tickets.
    pub older_damage: Vec<Range<Position>>,
    pub blind_spot: Option<BlindSpot>,
    /// The end of the last batch.
    pub end: Position,
    /// What the last batch says was on its writer's disk.
    pub synced: Position,
    /// The bytes in the log's files.
    pub log_bytes: u64,
}

/// Why the log cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum RecoveryError {
    #[error("the log in {directory} has no undamaged snapshot: restore it from a backup")]
    NoSnapshot { directory: PathBuf },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Seals the last segment and replays the log. A crash on the way loses nothing that a second recovery
/// would have kept. `beat` is called often, to show that recovery is not stuck.
pub fn recover(store: &Store, beat: &dyn Fn()) -> Result<Recovered, RecoveryError> {
    recover_knowing(store, Position::default(), beat)
}

/// The same for a caller who knows that the log was `committed` further than the store's files may tell.
pub fn recover_knowing(
    store: &Store,
    committed: Position,
    beat: &dyn Fn(),
) -> Result<Recovered, RecoveryError> {
    let directory = store.layout.log();
    let mut log = Log::open(store, NO_LIMIT).map_err(StoreError::io("read", directory))?;
    let Some(last) = log.segments().last().map(|segment| segment.name) else {
        return Ok(Recovered::default());
    };
    let path = last.path(directory);
    let span = read_header(&*store.storage, &path)?.map_or(SegmentHeader::MAX_SPAN, |header| header.span);
    let Some((snapshot, state)) = latest_snapshot(&log).or_else(|| state_at_very_start(&log)) else {
        return Err(RecoveryError::NoSnapshot { directory: directory.to_owned() });
    };
    if !last.compacted {
        seal_last_segment(&mut log, last, snapshot, committed, beat)
            .map_err(StoreError::io("recover", &path))?;
    }

    let end = Position(log.segments().last().map_or(0, |last| last.file_end().0.saturating_sub(SEAL_LEN)));
    let log_bytes = log.bytes_between(Position::default(), end);
    let mut recovered =
        Recovered { state, end, log_bytes, next_base: last.base + span, ..Recovered::default() };
    recovered.replay(&log, snapshot, beat);
    compaction::remove_leftovers(&log).map_err(StoreError::io("clean up", directory))?;
    Ok(recovered)
}

/// A log that still has its very first segment needs no snapshot.
fn state_at_very_start(log: &Log) -> Option<(Position, State)> {
    let first =
        log.segments().first().filter(|first| first.name == SegmentName::full(Position::default()))?;
    Some((first.first_record(), State::default()))
}

/// Cuts off a torn tail, and seals the segment `last` unless it has a seal.
fn seal_last_segment(
    log: &mut Log,
    last: SegmentName,
    snapshot: Position,
    committed: Position,
    beat: &dyn Fn(),
) -> io::Result<()> {
    let store = log.store();
    let file = store.storage.open(&last.path(store.layout.log()), OpenMode::Write)?;
    match Tail::survey_knowing(log, snapshot, committed, beat)? {
        // A crash can come between writing a seal and cutting the file there.
        Tail::Sealed { end } => file.set_len(end - last.base)?,
        Tail::Open { synced, end } => {
            write_again(log, &*file, last.base, synced..end, beat)?;
            if log.bytes_from(end).iter().take(64).any(|&byte| byte != 0) {
                log::warn!("cut an unfinished write off the log at position {end}");
            }
            file.sync()?;
            let mut seal = Vec::new();
            Record::Seal(Seal::Recovered).encode(log.store().secret, end, &mut seal);
            write_seal(&*file, &seal, end - last.base)?;
        }
    }
    file.sync()?;
    log.advance(NO_LIMIT)
}

/// Writes `range` over itself. After a failed sync the page cache shows bytes that the disk lacks, and
/// no longer counts them as dirty, so another sync alone would not save them.
fn write_again(
    log: &Log,
    file: &dyn StorageFile,
    base: Position,
    range: Range<Position>,
    beat: &dyn Fn(),
) -> io::Result<()> {
    for start in (range.start.0..range.end.0).step_by(MIB as usize).map(Position) {
        let mapped = log.bytes_from(start);
        // The write changes the mapped bytes, so it must not read from them.
        let copy = mapped[..mapped.len().min(MIB.min(range.end - start) as usize)].to_vec();
        file.write_at(&copy, start - base)?;
        beat();
    }
    Ok(())
}

impl Recovered {
    /// Whether the store has no log yet.
    pub fn is_new_store(&self) -> bool {
        self.next_base == Position::default()
    }
}
