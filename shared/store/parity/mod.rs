//! Parity files: one beside each file of the log, from which any one bad page of a stripe can be rebuilt.
//!
//! Ingest alone writes them, in the background and under [`Storage::mending_lock`]. They cover only committed
//! bytes. A crash can tear the stripe that was being written, which is then made again from the log.
//! A parity file goes before its log file does, so one that covers more than there is proves a loss.

mod protector;
mod stripe;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duemq_model::record::SEAL_LEN;
use duemq_model::units::Position;
pub(crate) use protector::{Protector, protect_file};
pub(crate) use stripe::Stripe;
pub use stripe::{PAGE, STRIPE};
use twox_hash::XxHash3_64;

use crate::storage::remove_if_present;
use crate::{OpenMode, SegmentName, Storage, StorageFile, Store, if_found};

/// The first store format that has parity files.
pub const FIRST_FORMAT: u32 = 4;
const SUFFIX: &str = ".parity";

/// The parity file of the log file `name` in `directory`.
pub fn path(name: SegmentName, directory: &Path) -> PathBuf {
    let mut path = name.path(directory).into_os_string();
    path.push(SUFFIX);
    path.into()
}

/// The log files that have a parity file in `directory`, in order. They need not exist themselves.
pub(crate) fn list(storage: &dyn Storage, directory: &Path) -> io::Result<Vec<SegmentName>> {
    let file_names = if_found(storage.list(directory))?.unwrap_or_default();
    let of_log_files = file_names.iter().filter_map(|name| name.strip_suffix(SUFFIX));
    let mut names: Vec<_> = of_log_files.filter_map(SegmentName::parse).collect();
    names.sort();
    Ok(names)
}

/// An open parity file: a row of stripes in their stored form.
pub(crate) struct ParityFile {
    file: Arc<dyn StorageFile>,
    /// Stands for the store and the log file.
    seed: u64,
}

impl ParityFile {
    /// `None` if there is none, and `mode` does not create it.
    pub fn open(store: &Store, name: SegmentName, mode: OpenMode) -> io::Result<Option<ParityFile>> {
        let file = if_found(store.storage.open(&path(name, store.layout.log()), mode))?;
        let mut identity = name.base.0.to_le_bytes().to_vec();
        identity.push(name.compacted.into());
        let seed = XxHash3_64::oneshot_with_seed(store.secret.0, &identity);
        Ok(file.map(|file| ParityFile { file, seed }))
    }

    /// `None` if the stripe is missing, damaged or unreadable.
    pub fn stripe(&self, number: u64) -> Option<Stripe> {
        let mut bytes = [0; Stripe::LEN];
        self.file.read_at(&mut bytes, number * Stripe::LEN as u64).ok()?;
        Stripe::decode(&bytes, self.seed ^ number)
    }

    /// The last undamaged stripe, and its number.
    pub fn last_stripe(&self) -> io::Result<Option<(u64, Stripe)>> {
        Ok((0..self.stripe_count()?).rev().find_map(|number| Some((number, self.stripe(number)?))))
    }

    /// With those that are damaged.
    pub fn stripe_count(&self) -> io::Result<u64> {
        Ok(self.file.info()?.len / Stripe::LEN as u64)
    }

    /// How many bytes the log file had when it was last protected.
    pub fn covered(&self) -> io::Result<u64> {
        Ok(self.last_stripe()?.map_or(0, |(number, stripe)| number * STRIPE + stripe.covered()))
    }

    pub fn write(&self, number: u64, stripe: &Stripe) -> io::Result<()> {
        self.file.write_at(&stripe.encode(self.seed ^ number), number * Stripe::LEN as u64)
    }

    /// Keeps the first `count` stripes, durably.
    pub fn truncate(&self, count: u64) -> io::Result<()> {
        self.file.set_len(count * Stripe::LEN as u64)?;
        self.sync()
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }
}

/// How many bytes of the log file `name` have parity.
pub fn covered_len(store: &Store, name: SegmentName) -> io::Result<u64> {
    ParityFile::open(store, name, OpenMode::Read)?.map_or(Ok(0), |parity| parity.covered())
}

/// A position that the log's last batch has reached, by the newest parity file that covers anything.
pub(crate) fn proven_end(store: &Store) -> Option<Position> {
    let names = list(&*store.storage, store.layout.log()).ok()?;
    names.into_iter().rev().filter(|name| !name.compacted).find_map(|name| {
        // The covered bytes may end with a seal, which is in no batch.
        let len = covered_len(store, name).ok()?.checked_sub(SEAL_LEN)?;
        Some(name.base + len)
    })
}

/// Removes the parity of a log file that is about to be removed or replaced, durably.
pub(crate) fn remove(store: &Store, name: SegmentName) -> io::Result<()> {
    if remove_if_present(&*store.storage, &path(name, store.layout.log()))? {
        store.storage.sync_directory(store.layout.log())?;
    }
    Ok(())
}

/// Removes all parity of the positions from `end` on, durably. The caller holds the mending lock.
pub(crate) fn cut_at(store: &Store, end: Position) -> io::Result<()> {
    for name in list(&*store.storage, store.layout.log())?.into_iter().rev() {
        if name.base >= end {
            remove(store, name)?;
            continue;
        }
        if !name.compacted {
            shorten(store, name, end - name.base)?;
        }
        break;
    }
    Ok(())
}

/// Removes the parity of a full segment's bytes from `len` on, durably. The caller holds the mending lock.
pub(crate) fn shorten(store: &Store, name: SegmentName, len: u64) -> io::Result<()> {
    match ParityFile::open(store, name, OpenMode::Write)? {
        Some(parity) if parity.covered()? > len => parity.truncate(len / STRIPE),
        _ => Ok(()),
    }
}
