//! Compaction's changes to the log's directory. Each leaves a log that is whole if a crash follows.

use std::io::{self, Write};

use duemq_model::record::{Record, SEAL_LEN, Seal};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;

use crate::file_reader::Caching;
use crate::log::compacted::CompactedWriter;
use crate::storage::remove_if_present;
use crate::writer::write_seal;
use crate::{Log, OpenMode, PacedWriter, SegmentName, Store, parity};

/// Puts a compacted segment on the disk, in place of an earlier one at that base.
pub(super) fn write_compacted<'a>(
    store: &Store,
    header: SegmentHeader,
    records: impl Iterator<Item = (Position, &'a [u8])>,
    dirty_budget: u64,
) -> io::Result<()> {
    let unfinished = store.layout.unfinished_compaction();
    let out = PacedWriter::create(&*store.storage, &unfinished, dirty_budget)?;
    let mut writer = CompactedWriter::new(out, header)?;
    for (position, bytes) in records {
        writer.push(position, bytes)?;
    }
    writer.finish()?.flush()?;

    let name = SegmentName::compacted(header.base);
    let lock = store.storage.mending_lock().lock();
    parity::remove(store, name)?;
    store.storage.rename(&unfinished, &name.path(store.layout.log()))?;
    store.storage.sync_directory(store.layout.log())?;
    drop(lock);
    if header.format >= parity::FIRST_FORMAT {
        parity::protect_file(store, name, Position(u64::MAX), Caching::Usual, u64::MAX)?;
    }
    Ok(())
}

/// Removes a file after its parity, which would otherwise tell that the file is missing.
pub(super) fn remove(store: &Store, name: SegmentName) -> io::Result<()> {
    let _lock = store.storage.mending_lock().lock();
    parity::remove(store, name)?;
    remove_if_present(&*store.storage, &name.path(store.layout.log())).map(drop)
}

/// Cuts off the end of each full segment that compacted pieces have taken over, which frees its room.
pub(super) fn cut_compacted_ends(log: &Log) -> io::Result<()> {
    let store = log.store();
    for [segment, piece] in log.segments().array_windows() {
        let end = piece.first_record();
        if segment.name.compacted || !piece.name.compacted || segment.file_end() <= end + SEAL_LEN {
            continue;
        }
        // The crash may have come before the piece's name was synced.
        store.storage.sync_directory(store.layout.log())?;
        let had_parity = parity::covered_len(store, segment.name)? > 0;
        let lock = store.storage.mending_lock().lock();
        parity::shorten(store, segment.name, end - segment.name.base)?;
        let file = store.storage.open(&segment.name.path(store.layout.log()), OpenMode::Write)?;
        let mut seal = Vec::new();
        Record::Seal(Seal::Rolled).encode(store.secret, end, &mut seal);
        write_seal(&*file, &seal, end - segment.name.base)?;
        file.sync()?;
        drop(lock);
        if had_parity {
            parity::protect_file(store, segment.name, end + SEAL_LEN, Caching::Usual, u64::MAX)?;
        }
    }
    Ok(())
}

/// Removes what a crash during a compaction has left, unless a compaction is running now.
pub(crate) fn remove_leftovers(log: &Log) -> io::Result<()> {
    let storage = &*log.store().storage;
    let layout = &log.store().layout;
    let Ok(_lock) = storage.compaction_lock().try_lock() else { return Ok(()) };
    for segment in log.segments().iter().filter(|segment| segment.name.compacted) {
        let full = SegmentName::full(segment.name.base);
        if storage.exists(&full.path(layout.log())) {
            // The crash may have come before the compacted form's name was synced.
            storage.sync_directory(layout.log())?;
            remove(log.store(), full)?;
        }
    }
    remove_if_present(storage, &layout.unfinished_mend())?;
    remove_if_present(storage, &layout.unfinished_compaction())?;
    Ok(())
}
