//! Mends all that recovery is going to read, before it believes any of it.

use std::io;

use duemq_model::units::{MIB, Position};

use super::patching::Patcher;
use super::{LogFile, Mender};
use crate::parity::STRIPE;
use crate::{Log, OpenMode, Recovered, Store, StoreError, Tail, latest_snapshot, side_file};

const NO_LIMIT: Position = Position(u64::MAX);
/// How much is checked between two signs of life.
const PIECE: u64 = 16 * MIB;

impl Mender {
    /// Mends the last segment's header and opening, the latest snapshot and all that was synced after it.
    /// Nobody may be writing the log. `beat` is called often, to show that this is not stuck.
    pub fn mend_before_recovery(&self, store: &Store, beat: &dyn Fn()) -> Result<(), StoreError> {
        self.publish_unmended(store);
        self.mend_end_of_log(store, beat).map_err(StoreError::io("mend", store.layout.log()))
    }

    /// Mends what a recovery has met before its snapshot, and says whether to recover again.
    pub fn mend_older_damage(
        &self,
        store: &Store,
        recovered: &Recovered,
        beat: &dyn Fn(),
    ) -> Result<bool, StoreError> {
        let mut mended_pages = 0;
        for range in &recovered.older_damage {
            let report = self.mend(store, range.clone(), recovered.end);
            mended_pages += report.map_err(StoreError::io("mend", store.layout.log()))?.mended_pages;
            beat();
        }
        Ok(mended_pages > 0)
    }

    fn mend_end_of_log(&self, store: &Store, beat: &dyn Fn()) -> io::Result<()> {
        let Some(last) = self.restore_last_file(store)? else { return Ok(()) };
        if last.name.compacted {
            return Ok(());
        }
        let base = last.name.base;
        let hint: Option<Position> = side_file::read(&*store.storage, &store.layout.snapshot_hint());
        let start = hint.filter(|&hint| hint > base).unwrap_or(base);

        // What parity covers was committed, so a flaw there is damage and no torn write.
        let covered_end = base + last.covered_len()?;
        let covered = LogFile { end: covered_end, ..last.clone() };
        if covered_end > base {
            self.mend_quietly(&covered, base, base + STRIPE, beat)?;
            self.mend_quietly(&covered, start, covered_end, beat)?;
        }
        // Recovery maps the file, so every page that it reads has to be readable.
        clear_unreadable_pages(&last, base, base + STRIPE, beat)?;
        clear_unreadable_pages(&last, start.max(covered_end), NO_LIMIT, beat)?;

        let mut log = Log::open(store, NO_LIMIT)?;
        let snapshot = self.mend_back_to_a_snapshot(&log, base)?;
        if snapshot < start {
            self.mend_quietly(&covered, base, start.min(covered_end), beat)?;
        }
        let synced = match Tail::survey(&mut log, snapshot, beat)? {
            Tail::Sealed { end } => end,
            Tail::Open { synced, .. } => synced,
        };
        for (from, to) in pieces(snapshot.min(start), synced) {
            self.mend(store, from..to, synced)?;
            beat();
        }
        self.mend(store, base..base + 1, synced)?;
        Ok(())
    }

    /// Returns where recovery will begin. If the last segment, at `base`, has lost its snapshots, an earlier
    /// one's may be damaged too, and mendable.
    fn mend_back_to_a_snapshot(&self, log: &Log, base: Position) -> io::Result<Position> {
        let find = || latest_snapshot(log).map(|(position, _)| position);
        let mut snapshot = find();
        let mut oldest_mended = base;
        for earlier in log.segments().iter().rev().skip(1).take_while(|segment| !segment.name.compacted) {
            if snapshot >= Some(oldest_mended) {
                break;
            }
            oldest_mended = earlier.name.base;
            self.mend_opening(log.store(), oldest_mended, base)?;
            snapshot = find();
        }
        Ok(snapshot.unwrap_or(oldest_mended))
    }

    /// The last file that exists, after an attempt to make the missing ones anew.
    fn restore_last_file<'a>(&self, store: &'a Store) -> io::Result<Option<LogFile<'a>>> {
        let files = LogFile::list(store, NO_LIMIT)?;
        let present = files.iter().rposition(|file| !file.is_missing).map_or(0, |last| last + 1);
        for missing in files[..present].iter().filter(|file| file.is_missing) {
            self.mend_file(missing, 0..0)?;
        }
        for missing in &files[present..] {
            // If this fails, the log has lost its end, which the caller learns from `proven_end`.
            let report = self.restore(missing)?;
            self.count_mended(&report);
            if !report.lost.is_empty() {
                break;
            }
        }
        let last = LogFile::list(store, NO_LIMIT)?.into_iter().rfind(|file| !file.is_missing);
        Ok(last.map(|last| LogFile { next_base: None, ..last }))
    }

    /// Lists no loss, because what stays damaged may turn out to be a lost end of the log.
    fn mend_quietly(&self, file: &LogFile, from: Position, to: Position, beat: &dyn Fn()) -> io::Result<()> {
        let base = file.name.base;
        for (from, to) in pieces(from, to) {
            self.count_mended(&self.mend_in_place(file, from - base..to - base)?);
            beat();
        }
        Ok(())
    }
}

fn clear_unreadable_pages(file: &LogFile, from: Position, to: Position, beat: &dyn Fn()) -> io::Result<()> {
    let base = file.name.base;
    let written_len = file.store.storage.open(&file.path, OpenMode::Read)?.written_len()?;
    let mut reader = LogFile { end: base + written_len, ..file.clone() }.reader()?;
    for (from, to) in pieces(from, to.min(base + written_len)) {
        reader.bytes(from - base, to - from);
        beat();
    }
    Patcher::open(file)?.clear_unreadable_pages(&reader)?;
    Ok(())
}

fn pieces(from: Position, to: Position) -> impl Iterator<Item = (Position, Position)> {
    (from.0..to.0)
        .step_by(PIECE as usize)
        .map(move |start| (Position(start), to.min(Position(start) + PIECE)))
}
