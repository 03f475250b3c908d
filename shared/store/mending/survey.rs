//! Lists the damage in a log, and whether parity can mend it, without changing anything.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use duemq_model::units::Position;

use super::LogFile;
use super::check::{HEADER, check};
use super::full::is_seal;
use super::patching::{agrees, rebuild_stripe, stripes_of, unlimited_reader};
use super::salvage::Salvage;
use crate::file_reader::FileReader;
use crate::parity::{PAGE, ParityFile};
use crate::{OpenMode, Store, if_found};

/// One damaged place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: PathBuf,
    pub positions: Range<Position>,
    pub kind: DamageKind,
    /// Whether the broker can mend it without another replica.
    pub is_mendable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DamageKind {
    MissingFile,
    /// The file is shorter than it was.
    CutFile,
    /// The disk refuses to read a page, so the file must not be mapped.
    Unreadable,
    Header,
    Records,
    /// The table of a compacted segment.
    Table,
}

/// Reads every byte of the log before `end`. `advance` is told of each file's length when it is done.
pub fn survey_damage(store: &Store, end: Position, advance: &dyn Fn(u64)) -> io::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for file in LogFile::list(store, end)? {
        if file.is_missing {
            findings.extend(missing(&file)?);
            continue;
        }
        // A running broker may have compacted the file away meanwhile.
        let Some(mut reader) = if_found(file.reader())? else { continue };
        let flaws = check(&file, &mut reader, 0, u64::MAX)?.flaws;
        if file.name.compacted && !flaws.is_empty() {
            findings.extend(in_compacted(&file, &mut reader)?);
        } else {
            for flaw in flaws {
                findings.push(in_full(&file, &reader, flaw)?);
            }
        }
        advance(reader.len());
    }
    Ok(findings)
}

fn missing(file: &LogFile) -> io::Result<Option<Finding>> {
    let covered = file.covered_len()?;
    let kind = DamageKind::MissingFile;
    let positions = file.lost_positions()?;
    Ok((covered > 0).then(|| Finding {
        path: file.path.clone(),
        positions,
        kind,
        is_mendable: covered <= PAGE,
    }))
}

fn in_full(file: &LogFile, reader: &FileReader, flaw: Range<u64>) -> io::Result<Finding> {
    let kind = if reader.unreadable_pages(flaw.clone()).count() > 0 {
        DamageKind::Unreadable
    } else if flaw == HEADER {
        DamageKind::Header
    } else if flaw.end > reader.len() {
        DamageKind::CutFile
    } else {
        DamageKind::Records
    };
    let is_mendable =
        kind == DamageKind::Header || is_seal(file, reader.len(), &flaw) || can_parity_mend(file, &flaw)?;
    let base = file.name.base;
    Ok(Finding { path: file.path.clone(), positions: base + flaw.start..base + flaw.end, kind, is_mendable })
}

fn in_compacted(file: &LogFile, reader: &mut FileReader) -> io::Result<Vec<Finding>> {
    let salvage = Salvage::of(reader, file);
    let finding =
        |positions, kind, is_mendable| Finding { path: file.path.clone(), positions, kind, is_mendable };
    let mut findings = Vec::new();
    let is_unreadable = reader.unreadable_pages(0..u64::MAX).count() > 0;
    let is_cut = file.covered_len()? > reader.len();
    for gap in salvage.gaps {
        let kind = if is_cut { DamageKind::CutFile } else { DamageKind::Records };
        findings.push(finding(gap.positions, kind, can_parity_mend(file, &gap.offsets)?));
    }
    if findings.is_empty() {
        let kind = if reader.has_header() { DamageKind::Table } else { DamageKind::Header };
        findings.push(finding(file.name.base..file.name.base, kind, true));
    }
    if is_unreadable {
        findings[0].kind = DamageKind::Unreadable;
    }
    Ok(findings)
}

/// Whether each stripe that the flaw touches either is as it should be or can be made so, and one can.
fn can_parity_mend(file: &LogFile, flaw: &Range<u64>) -> io::Result<bool> {
    let Some(parity) = ParityFile::open(file.store, file.name, OpenMode::Read)? else { return Ok(false) };
    let flaws = std::slice::from_ref(flaw);
    let mut reader = unlimited_reader(file)?;
    let mut can_rebuild = false;
    for number in stripes_of(flaws) {
        if !rebuild_stripe(file, number, flaws)?.is_empty() {
            can_rebuild = true;
        } else if agrees(&parity, &mut reader, number) != Some(true) {
            return Ok(false);
        }
    }
    Ok(can_rebuild)
}
