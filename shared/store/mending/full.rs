//! Mends a full segment, in which a record's position tells its place in the file.

use std::io;
use std::ops::Range;

use duemq_model::record::{Record, SEAL_LEN, Seal};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use super::check::{HEADER, check};
use super::fetching::{Fetch, fetch_header};
use super::patching::Patcher;
use super::{LogFile, OtherCopies};

/// What one source mends can open the way for another. A disk that does not keep what is written ends here.
const MAX_ROUNDS: usize = 6;

/// Mends the records that have a byte within `offsets`. Returns the stretches that stay damaged.
pub(super) fn mend(
    file: &LogFile,
    offsets: Range<u64>,
    patcher: &mut Patcher,
    copies: &dyn OtherCopies,
) -> io::Result<Vec<Range<Position>>> {
    let mut rounds = 0;
    loop {
        let mut reader = file.reader()?;
        let flaws = check(file, &mut reader, offsets.start, offsets.end - offsets.start)?.flaws;
        rounds += 1;
        let has_changed = rounds <= MAX_ROUNDS
            && (patcher.mend_from_parity(&flaws)?
                || patcher.clear_unreadable_pages(&reader)?
                || mend_from_copies(file, &flaws, reader.len(), patcher, copies)?);
        if !has_changed {
            if flaws.contains(&HEADER) {
                make_up_header(file, reader.len(), patcher)?;
            }
            if let Some(seal) = flaws.iter().find(|flaw| is_seal(file, reader.len(), flaw)) {
                make_up_seal(file, seal.start, patcher)?;
            }
            let lost = flaws.into_iter().filter(|flaw| *flaw != HEADER && !is_seal(file, reader.len(), flaw));
            return Ok(lost.map(|flaw| file.name.base + flaw.start..file.name.base + flaw.end).collect());
        }
    }
}

/// Whether a flaw is just the seal of a file of `len` bytes. A seal gets its parity only after the next
/// segment has started.
pub(super) fn is_seal(file: &LogFile, len: u64, flaw: &Range<u64>) -> bool {
    file.next_base.is_some() && flaw.end == len && flaw.start + SEAL_LEN == len
}

/// Returns whether anything was written. `len` is that of the file.
fn mend_from_copies(
    file: &LogFile,
    flaws: &[Range<u64>],
    len: u64,
    patcher: &mut Patcher,
    copies: &dyn OtherCopies,
) -> io::Result<bool> {
    let base = file.name.base;
    let secret = file.store.secret;
    let before = patcher.mended_pages;
    for flaw in flaws {
        if *flaw == HEADER {
            if let Some(header) = fetch_header(copies, secret, base) {
                patcher.write(0, &header.encode(), "another replica")?;
            }
            continue;
        }
        // Nobody knows how much a sealed file has lost of its end.
        let is_open_ended = flaw.end >= len && file.next_base.is_some();
        let end = if is_open_ended { file.positions().end } else { base + flaw.end };
        for records in (Fetch { copies, secret, positions: base + flaw.start.max(HEADER.end)..end }) {
            let mut runs: Vec<(Position, Vec<u8>)> = Vec::new();
            for (position, bytes) in records {
                match runs.last_mut() {
                    _ if position + bytes.len() as u64 > end => {}
                    Some((start, run)) if *start + run.len() as u64 == position => run.extend(bytes),
                    _ => runs.push((position, bytes)),
                }
            }
            for (position, run) in runs {
                patcher.write(position - base, &run, "another replica")?;
            }
        }
    }
    Ok(patcher.mended_pages > before)
}

/// A sealed segment's header holds nothing that its name and its length do not tell well enough.
fn make_up_header(file: &LogFile, len: u64, patcher: &mut Patcher) -> io::Result<()> {
    if file.next_base.is_none() {
        return Ok(());
    }
    let positions = file.positions();
    let span = (len + SegmentHeader::HEADROOM).min(positions.end - positions.start);
    let format = file.store.format().map_err(io::Error::other)?;
    let header = SegmentHeader { base: file.name.base, span, ..file.store.identity(format) };
    patcher.write(0, &header.encode(), "its name")
}

fn make_up_seal(file: &LogFile, offset: u64, patcher: &mut Patcher) -> io::Result<()> {
    let mut seal = Vec::new();
    Record::Seal(Seal::Recovered).encode(file.store.secret, file.name.base + offset, &mut seal);
    patcher.write(offset, &seal, "its place at the end")
}
