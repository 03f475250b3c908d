//! Writes the parity that the log's files lack.

use std::collections::BTreeSet;
use std::io;

use duemq_model::units::{MIB, Position};

use super::{FIRST_FORMAT, ParityFile, STRIPE, Stripe};
use crate::file_reader::{Caching, FileReader};
use crate::log::read_copied;
use crate::{Disk, OpenMode, SegmentName, Store};

/// How much of the log is protected under one hold of the lock, and between two syncs.
const PIECE: u64 = 16 * MIB;
/// How much of the older files one call protects, so that the newest bytes need not wait for them.
const OLDER_BYTES_PER_CALL: u64 = 16 * MIB;

/// Remembers which files need no more parity.
#[derive(Default)]
pub(crate) struct Protector {
    complete: BTreeSet<SegmentName>,
    /// The base of the file that was the last one at the call before.
    recent_from: Option<Position>,
    is_failing: bool,
}

impl Protector {
    /// Protects all that was committed since the last call, and some of what is older and has no parity.
    /// Returns whether nothing is left to do.
    pub fn protect(&mut self, store: &Store, committed: Position) -> bool {
        let result = self.try_protect(store, committed);
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        if let (Err(error), false) = (&result, was_failing) {
            log::warn!(
                "cannot write parity in {}, and will try again: {error}",
                store.layout.log().display()
            );
        }
        result.unwrap_or(false)
    }

    fn try_protect(&mut self, store: &Store, committed: Position) -> io::Result<bool> {
        if store.format().map_err(io::Error::other)? < FIRST_FORMAT {
            return Ok(true);
        }
        let mut names = SegmentName::list(&*store.storage, store.layout.log())?;
        names.retain(|name| name.base < committed);
        let Some(&last) = names.last() else { return Ok(true) };
        let with_parity = super::list(&*store.storage, store.layout.log())?;
        self.complete.retain(|name| with_parity.binary_search(name).is_ok());

        let recent_from = self.recent_from.unwrap_or(last.base).min(last.base);
        let mut older_budget = OLDER_BYTES_PER_CALL;
        for name in names.into_iter().rev() {
            if self.complete.contains(&name) {
                continue;
            }
            if name.base >= recent_from {
                protect_file(store, name, committed, Caching::Usual, u64::MAX)?;
                self.recent_from = Some(last.base);
            } else {
                if !has_room_for_older_files(store)? {
                    return Ok(false);
                }
                let added = protect_file(store, name, committed, Caching::Bypass, older_budget)?;
                older_budget = older_budget.saturating_sub(added);
                if older_budget == 0 {
                    return Ok(false);
                }
            }
            if name != last {
                self.complete.insert(name);
            }
        }
        Ok(true)
    }
}

/// The parity of a large store that was just upgraded must not take the room that releases need.
fn has_room_for_older_files(store: &Store) -> io::Result<bool> {
    let disk = Disk::of(&*store.storage, store.layout.log(), None)?;
    Ok(disk.free > disk.floor / 2)
}

/// Extends the parity of one file up to `committed`, or by about `budget` bytes. Returns the bytes added.
pub(crate) fn protect_file(
    store: &Store,
    name: SegmentName,
    committed: Position,
    caching: Caching,
    budget: u64,
) -> io::Result<u64> {
    let mut total = 0;
    while total < budget {
        let added = protect_piece(store, name, committed, caching)?;
        total += added;
        if added < PIECE {
            break;
        }
    }
    Ok(total)
}

fn protect_piece(store: &Store, name: SegmentName, committed: Position, caching: Caching) -> io::Result<u64> {
    let _lock = store.storage.mending_lock().lock();
    // A follower's log may have been cut since `committed` was read.
    let end =
        read_copied(store)?.filter(|_| !name.compacted).map_or(committed, |copied| copied.min(committed));
    let Some(mut reader) = FileReader::open(store, name, end, caching)? else { return Ok(0) };
    let compacted_len = reader.compacted_len();

    let known = ParityFile::open(store, name, OpenMode::Write)?;
    let last = known.as_ref().map(ParityFile::last_stripe).transpose()?.flatten();
    let (mut number, mut stripe) = last.unwrap_or((0, Stripe::new(compacted_len)));
    let start = number * STRIPE + stripe.covered();
    let stop = reader.len().min(start + PIECE);
    // Whether the parity or the file is wrong then is for the scrubber to find out.
    if start >= stop || stripe.compacted_len != compacted_len {
        return Ok(0);
    }

    let parity = ParityFile::open(store, name, OpenMode::Create)?.ok_or(io::ErrorKind::NotFound)?;
    let mut offset = start;
    while offset < stop {
        if stripe.covered() == STRIPE {
            number += 1;
            stripe = Stripe::new(compacted_len);
        }
        let len = (STRIPE - stripe.covered()).min(stop - offset);
        stripe.extend(reader.bytes(offset, len));
        reader.forget_window();
        parity.write(number, &stripe)?;
        offset += len;
    }
    parity.sync()?;
    if known.is_none() {
        store.storage.sync_directory(store.layout.log())?;
    }
    Ok(stop - start)
}
