//! Brings the log to a clean end after a stop of any kind, and replays it from the last snapshot.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use duemq_model::entry::IndexId;
use duemq_model::record::{Record, SEAL_LEN, Seal};
use duemq_model::state::State;
use duemq_model::units::{GIB, MIB, Position, Time};
use duemq_store::index::Index;
use duemq_store::log::{Found, Log, SegmentName, Tail, latest_snapshot};
use duemq_store::{Store, if_found, read_header};

use super::writer::write_seal;

const NO_LIMIT: Position = Position(u64::MAX);

#[derive(Default)]
pub struct Recovered {
    pub state: State,
    /// The first position that no earlier segment can have used.
    pub next_base: Position,
    /// The latest time that a replayed record tells.
    pub latest: Time,
    pub damage: Vec<Range<Position>>,
    /// Of the last batch.
    pub end: Position,
    /// What that batch says was on its writer's disk.
    pub synced: Position,
}

/// `beat` is called often, to show that recovery is not stuck.
pub fn recover(store: &Store, beat: &dyn Fn()) -> Result<Recovered> {
    let mut log = Log::open(store, NO_LIMIT)?;
    let Some(last) = log.segments().last().cloned() else { return Ok(Recovered::default()) };
    let path = last.name.path(store.layout.log());
    // No segment is this large, so it is a safe step past one whose header is damaged.
    let span = read_header(&path)?.map_or(4 * GIB, |header| header.span);

    let (snapshot, state) = latest_snapshot(&log).with_context(|| {
        format!(
            "the log in {} has no undamaged snapshot: restore it from a backup",
            store.layout.log().display()
        )
    })?;
    if !last.name.thin {
        let file = File::options().read(true).write(true).open(&path);
        file.and_then(|file| end_segment(&mut log, &file, last.name.base, snapshot, beat))
            .with_context(|| format!("cannot recover {}", path.display()))?;
    }
    let end = log.segments().last().map_or(0, |last| last.file_end().0.saturating_sub(SEAL_LEN));
    let mut recovered =
        Recovered { state, end: Position(end), next_base: last.name.base + span, ..Recovered::default() };
    replay(&log, snapshot, &mut recovered, beat);
    if !recovered.damage.is_empty() {
        skip_offsets_in_use(store, &mut recovered.state)?;
    }
    remove_leftovers(&log)?;
    Ok(recovered)
}

/// Cuts off a torn tail, and seals the segment.
fn end_segment(
    log: &mut Log,
    file: &File,
    base: Position,
    snapshot: Position,
    beat: &dyn Fn(),
) -> io::Result<()> {
    match Tail::survey(log, snapshot, beat)? {
        Tail::Sealed { end } => file.set_len(end - base)?,
        Tail::Open { synced, end } => {
            // After a failed sync the page cache shows bytes that the disk lacks, and no longer counts them as dirty.
            for start in (synced.0..end.0).step_by(MIB as usize).map(Position) {
                let bytes = log.bytes_from(start);
                let copy = bytes[..bytes.len().min(MIB.min(end - start) as usize)].to_vec();
                file.write_all_at(&copy, start - base)?;
                beat();
            }
            if log.bytes_from(end).iter().take(64).any(|&byte| byte != 0) {
                log::warn!("cut an unfinished write off the log at position {end}");
            }
            file.sync_data()?;
            write_seal(file, log.store().secret, base, end, Seal::Recovered)?;
        }
    }
    file.sync_data()?;
    log.advance(NO_LIMIT)
}

fn replay(log: &Log, from: Position, recovered: &mut Recovered, beat: &dyn Fn()) {
    for found in log.scan(from) {
        let stored = match found {
            Found::Record(stored) => stored,
            Found::Damage(range) => {
                log::error!(
                    "the log is damaged from position {} to {}: those records are lost",
                    range.start,
                    range.end
                );
                recovered.damage.push(range);
                continue;
            }
        };
        recovered.state.apply(&stored.record);
        match stored.record {
            Record::Message(message) => recovered.latest = message.stored,
            Record::Release(release) => recovered.latest = release.time,
            Record::Snapshot { time, .. } => recovered.latest = time,
            Record::Batch(batch) => {
                recovered.synced = batch.synced;
                beat();
            }
            _ => {}
        }
    }
}

/// A lost record may have had its queue's last offset. A new message with that offset would be
/// skipped by consumers that are past it, so the indexes and the consumers are asked as well.
fn skip_offsets_in_use(store: &Store, state: &mut State) -> io::Result<()> {
    let consumed: Vec<_> =
        state.offsets.values().flatten().map(|(&queue, &offset)| (queue, offset)).collect();
    for (queue, offset) in consumed.into_iter().filter(|&(_, offset)| offset > 0) {
        state.topics.fill(queue, offset - 1);
    }
    for id in state.indexes().collect::<Vec<_>>() {
        let IndexId::Queue(queue) = id else { continue };
        while (Index { store, id }).entry(state.span(id).end)?.is_some() {
            state.topics.fill(queue, state.span(id).end);
        }
    }
    Ok(())
}

/// A crash can come between writing a thin segment and removing the full one.
fn remove_leftovers(log: &Log) -> io::Result<()> {
    let Ok(_turn) = super::thinning::TURN.try_lock() else { return Ok(()) };
    for segment in log.segments().iter().filter(|segment| segment.name.thin) {
        if_found(fs::remove_file(
            SegmentName { thin: false, ..segment.name }.path(log.store().layout.log()),
        ))?;
    }
    if_found(fs::remove_file(super::thinning::unfinished(log.store()))).map(drop)
}
