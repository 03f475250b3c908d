//! Reads the whole log again and again, so that damage is mended before a second page of its stripe fails,
//! and before a message falls due.
//!
//! The file `scrubbed` tells roughly where the pass under way has got to.

use std::io;
use std::ops::Range;

use duemq_model::metrics::Counter;
use duemq_model::units::{MIB, Position};
use serde::{Deserialize, Serialize};

use super::check::check;
use super::patching::{agrees, renew_stripes, unlimited_reader};
use super::{LogFile, MendReport, Mender, lock};
use crate::file_reader::{Caching, FileReader, overlap};
use crate::parity::{self, PAGE, ParityFile, STRIPE};
use crate::storage::remove_if_present;
use crate::{OpenMode, Store, if_found, side_file};

/// How much is checked at a time. It fits a reader's window, so no byte is read twice.
const PIECE: u64 = 2 * MIB;
/// A restart repeats at most this much of a pass.
const BYTES_BETWEEN_NOTES: u64 = 64 * MIB;

/// Where a pass goes on.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Cursor {
    base: Position,
    is_compacted: bool,
    /// An offset in a full segment, or a row of a compacted one.
    place: u64,
}

#[derive(Default)]
pub(super) struct Scrubber {
    /// `None` until the file has been read.
    cursor: Option<Cursor>,
    bytes_since_note: u64,
}

/// What came of one step of the scrubber.
#[derive(Debug, Default)]
pub struct ScrubReport {
    pub mended: MendReport,
    /// The step has reached the end of the log, and the next one starts another pass.
    pub is_pass_complete: bool,
}

/// What came of one piece of a file.
#[derive(Default)]
struct Piece {
    mended: MendReport,
    offsets: Range<u64>,
    next: Option<u64>,
}

impl Mender {
    /// Checks and mends the next `bytes` of the log, or a little more, and renews their
    /// parity if it is wrong.
    pub fn scrub(&self, store: &Store, bytes: u64, committed: Position) -> io::Result<ScrubReport> {
        let metrics = &self.0.metrics;
        let mut scrubber = lock(&self.0.scrubber);
        let path = store.layout.scrubbed();
        let mut cursor =
            scrubber.cursor.or_else(|| side_file::read(&*store.storage, &path)).unwrap_or_default();
        let files = LogFile::list(store, committed)?;

        let mut report = ScrubReport::default();
        let mut spent = 0;
        while spent < bytes {
            let Some(file) = files.iter().find(|file| file.name.base >= cursor.base) else {
                report.is_pass_complete = true;
                cursor = Cursor::default();
                break;
            };
            let base = file.name.base;
            let is_compacted = file.name.compacted;
            let place =
                if base == cursor.base && is_compacted == cursor.is_compacted { cursor.place } else { 0 };
            // A file that cannot be scrubbed must not keep the others from it.
            let piece =
                if_found(self.scrub_piece(file, place, PIECE.min(bytes - spent))).unwrap_or_else(|error| {
                    log::error!("cannot scrub {}: {error}", file.path.display());
                    None
                });
            let Piece { mended, offsets, next } = piece.unwrap_or_default();
            cursor = match next {
                Some(place) => Cursor { base, is_compacted, place },
                None => Cursor { base: base + 1, ..Cursor::default() },
            };
            report.mended.add(mended);
            spent += (offsets.end - offsets.start).max(PAGE);
            metrics.add(Counter::ScrubbedBytes, offsets.end - offsets.start);
            metrics.set(Counter::ScrubPosition, base.0 + offsets.end);
        }

        scrubber.cursor = Some(cursor);
        scrubber.bytes_since_note += spent;
        if report.is_pass_complete {
            metrics.add(Counter::ScrubPasses, 1);
            scrubber.bytes_since_note = 0;
            remove_if_present(&*store.storage, &path)?;
        } else if scrubber.bytes_since_note >= BYTES_BETWEEN_NOTES {
            scrubber.bytes_since_note = 0;
            side_file::write(&*store.storage, &path, &cursor)?;
        }
        Ok(report)
    }

    fn scrub_piece(&self, file: &LogFile, place: u64, len: u64) -> io::Result<Piece> {
        if file.is_missing {
            return Ok(Piece { mended: self.mend_file(file, 0..0)?, ..Piece::default() });
        }
        // A read that bypasses the cache would hold up the writer of the last file.
        let caching = if file.next_base.is_some() { Caching::Bypass } else { Caching::Usual };
        let file = &LogFile { caching, ..file.clone() };
        let mut reader = file.reader()?;
        let checked = check(file, &mut reader, place, len)?;

        let mut mended = MendReport::default();
        let mut offsets = checked.offsets;
        if let Some(last_flaw) = checked.flaws.last() {
            mended = self.mend_file(file, offsets.start..offsets.end.max(last_flaw.end))?;
            reader = file.reader()?;
            offsets.end = offsets.end.min(reader.len()).max(offsets.start);
        }
        let has_ended = checked.next.is_none();
        let doubted = stripes_in_doubt(file, &mut reader, &offsets, has_ended)?;
        if !doubted.is_empty() {
            mended.add(self.renew_parity(file, &doubted)?);
        }
        Ok(Piece { mended, offsets, next: checked.next })
    }

    /// The file's own checks come first, because parity that is renewed over damage can no longer mend it.
    fn renew_parity(&self, file: &LogFile, doubted: &[u64]) -> io::Result<MendReport> {
        let base = file.name.base;
        let offsets = doubted[0] * STRIPE..(doubted[doubted.len() - 1] + 1) * STRIPE;
        let report = self.mend_file(file, offsets)?;

        let _lock = file.store.storage.mending_lock().lock();
        let Some(parity) = ParityFile::open(file.store, file.name, OpenMode::Read)? else {
            return Ok(report);
        };
        let mut reader = unlimited_reader(file)?;
        if must_be_made_anew(&parity, &reader)? {
            // The parity of a file that was cut is kept, as it tells how much is missing.
            if report.lost.is_empty() || file.name.compacted {
                log::warn!("the parity of {} does not fit that file, and is made anew", file.path.display());
                parity::remove(file.store, file.name)?;
            }
            return Ok(report);
        }
        let mut stale = doubted.to_vec();
        stale.retain(|&number| {
            let positions = base + number * STRIPE..base + (number + 1) * STRIPE;
            let has_loss = report.lost.iter().any(|lost| file.name.compacted || overlap(lost, &positions));
            // Where a page is lost, the old parity can still give it back once another page has been fetched.
            agrees(&parity, &mut reader, number).is_none_or(|agrees| !agrees && !has_loss)
        });
        if !stale.is_empty() {
            log::warn!(
                "the parity of {} was wrong in {} places, and is made anew",
                file.path.display(),
                stale.len()
            );
            renew_stripes(file, &stale)?;
        }
        Ok(report)
    }
}

/// The stripes that end within `offsets`, and whose parity is damaged or differs from their bytes.
fn stripes_in_doubt(
    file: &LogFile,
    reader: &mut FileReader,
    offsets: &Range<u64>,
    has_ended: bool,
) -> io::Result<Vec<u64>> {
    let Some(parity) = ParityFile::open(file.store, file.name, OpenMode::Read)? else {
        return Ok(Vec::new());
    };
    // The last stripe of the last file is still growing, and has its turn when it is full.
    let is_sealed = has_ended && file.next_base.is_some();
    let end = if is_sealed { offsets.end.div_ceil(STRIPE) } else { offsets.end / STRIPE };
    let numbers = offsets.start / STRIPE..end.min(parity.stripe_count()?);
    Ok(numbers.filter(|&number| agrees(&parity, reader, number) != Some(true)).collect())
}

/// Whether the parity is that of another form of the file, or no longer tells where it ends.
fn must_be_made_anew(parity: &ParityFile, reader: &FileReader) -> io::Result<bool> {
    let Some((number, last)) = parity.last_stripe()? else { return Ok(true) };
    Ok(last.compacted_len != reader.compacted_len()
        || number * STRIPE + last.covered() > reader.len()
        || number + 1 < parity.stripe_count()?)
}
