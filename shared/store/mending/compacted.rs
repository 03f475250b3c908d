//! Mends a compacted segment, always as a whole.

use std::io;
use std::ops::Range;

use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use super::check::{check, locate_table};
use super::fetching::Fetch;
use super::patching::Patcher;
use super::salvage::{Gap, Salvage};
use super::{LogFile, NotedDamage, OtherCopies};
use crate::OpenMode;
use crate::parity::ParityFile;

/// Returns the stretches in which records stay lost.
pub(super) fn mend(
    file: &LogFile,
    patcher: &mut Patcher,
    copies: &dyn OtherCopies,
) -> io::Result<Vec<Range<Position>>> {
    restore_length(file, patcher)?;
    if mend_from_parity(file, patcher)? {
        return Ok(Vec::new());
    }
    let mut reader = file.reader()?;
    let mut salvage = Salvage::without(&mut reader, file, &NotedDamage::read(file.store).all());
    patcher.clear_unreadable_pages(&reader)?;

    let before = patcher.mended_pages;
    for gap in &salvage.gaps {
        fill_from_copies(file, gap, patcher, copies)?;
    }
    if patcher.mended_pages > before {
        if mend_from_parity(file, patcher)? {
            return Ok(Vec::new());
        }
        salvage = Salvage::of(&mut file.reader()?, file);
    }

    let mut reader = file.reader()?;
    if !reader.has_header() {
        let format = file.store.format().map_err(io::Error::other)?;
        let header = SegmentHeader { base: file.name.base, ..file.store.identity(format) };
        patcher.write(0, &header.encode(), "its name")?;
    }
    let (offset, table) = salvage.table();
    if reader.bytes(offset, table.len() as u64) != table {
        patcher.write(offset, &table, "its records")?;
    }
    Ok(salvage.gaps.into_iter().map(|gap| gap.positions).collect())
}

/// A file that has lost its table, and is shorter than its parity says, was cut.
fn restore_length(file: &LogFile, patcher: &mut Patcher) -> io::Result<()> {
    let Some(parity) = ParityFile::open(file.store, file.name, OpenMode::Read)? else { return Ok(()) };
    let len = parity.last_stripe()?.map_or(0, |(_, stripe)| stripe.compacted_len.into());
    let mut reader = file.reader()?;
    if len > reader.len() && locate_table(&mut reader).is_none() {
        patcher.extend_to(len)?;
    }
    Ok(())
}

/// Returns whether the file is whole afterwards.
fn mend_from_parity(file: &LogFile, patcher: &mut Patcher) -> io::Result<bool> {
    let find_flaws = || Ok::<_, io::Error>(check(file, &mut file.reader()?, 0, u64::MAX)?.flaws);
    let flaws = find_flaws()?;
    Ok(flaws.is_empty() || patcher.mend_from_parity(&flaws)? && find_flaws()?.is_empty())
}

/// Another copy may have kept more records or fewer, so its records go where this file's rows put them.
/// Without such rows they are taken only if they all fit.
fn fill_from_copies(
    file: &LogFile,
    gap: &Gap,
    patcher: &mut Patcher,
    copies: &dyn OtherCopies,
) -> io::Result<()> {
    let fetch = |positions| Fetch { copies, secret: file.store.secret, positions };
    let room = gap.offsets.end - gap.offsets.start;
    let mut all = Vec::new();
    for records in fetch(gap.positions.clone()) {
        all.extend(records.into_values().flatten());
        if all.len() as u64 > room {
            break;
        }
    }
    if all.is_empty() {
        return Ok(());
    }
    if all.len() as u64 <= room {
        return patcher.write(gap.offsets.start, &all, "another replica");
    }
    for &(position, offset) in &gap.known {
        let record = fetch(position..position + 1).next().and_then(|mut records| records.remove(&position));
        if let Some(bytes) = record.filter(|bytes| offset + bytes.len() as u64 <= gap.offsets.end) {
            patcher.write(offset, &bytes, "another replica")?;
        }
    }
    Ok(())
}
