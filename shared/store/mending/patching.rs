//! Writes good bytes over bad ones, and keeps the parity in step with them.
//!
//! Each change is made under the mending lock, and is on the disk when the call returns.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::LogFile;
use crate::file_reader::{FileReader, overlap};
use crate::log::read_copied;
use crate::parity::{PAGE, ParityFile, STRIPE, Stripe};
use crate::{OpenMode, StorageFile};

/// The writing side of one file.
pub(super) struct Patcher<'a> {
    file: &'a LogFile<'a>,
    out: Arc<dyn StorageFile>,
    /// How many pages have been written.
    pub mended_pages: u64,
}

impl<'a> Patcher<'a> {
    pub fn open(file: &'a LogFile<'a>) -> io::Result<Patcher<'a>> {
        let out = file.store.storage.open(&file.path, OpenMode::Write)?;
        Ok(Patcher { file, out, mended_pages: 0 })
    }

    /// Rebuilds the pages within `flaws` that parity can. Returns whether there was one.
    pub fn mend_from_parity(&mut self, flaws: &[Range<u64>]) -> io::Result<bool> {
        let before = self.mended_pages;
        for number in stripes_of(flaws) {
            let _lock = self.file.store.storage.mending_lock().lock();
            for (offset, page) in rebuild_stripe(self.file, number, flaws)? {
                // Bytes after a hole would make a cut file look whole.
                if offset <= self.out.info()?.len {
                    self.write_durably(offset, &page)?;
                    log::warn!(
                        "mended the page at offset {offset} of {} from parity",
                        self.file.path.display()
                    );
                }
            }
        }
        Ok(self.mended_pages > before)
    }

    /// Writes `bytes`, which are known to be right, from `source`.
    pub fn write(&mut self, offset: u64, bytes: &[u8], source: &str) -> io::Result<()> {
        let _lock = self.file.store.storage.mending_lock().lock();
        let offsets = offset..offset + bytes.len() as u64;
        if self.is_cut_off(offsets.end)? {
            return Ok(());
        }
        // Parity that agrees with the bad bytes was made from them, and would bring them back.
        let stripes = stripes_of(std::slice::from_ref(&offsets));
        let agreeing = self.stripes_that_agree(stripes)?;
        self.write_durably(offset, bytes)?;
        renew_stripes(self.file, &agreeing)?;
        log::warn!(
            "mended {} bytes at offset {offset} of {} from {source}",
            bytes.len(),
            self.file.path.display()
        );
        Ok(())
    }

    /// Fills with zeros the pages that the disk cannot read, as whoever maps them would be killed.
    /// If it can read nothing near them either, the disk is gone rather than the pages, and this fails.
    pub fn clear_unreadable_pages(&mut self, reader: &FileReader) -> io::Result<bool> {
        let pages: Vec<_> = reader.unreadable_pages(0..u64::MAX).collect();
        for page in &pages {
            let start = page.start / STRIPE * STRIPE;
            let stripe = start..(start + STRIPE).min(reader.len());
            let bad_count = reader.unreadable_pages(stripe.clone()).count() as u64;
            if bad_count > 1 && bad_count == (stripe.end - start).div_ceil(PAGE) {
                return Err(io::Error::other(format!("the disk cannot read offsets {stripe:?}")));
            }
        }
        let _lock = self.file.store.storage.mending_lock().lock();
        for page in &pages {
            // The page may have been mended meanwhile, or the failure may have passed.
            if self.out.read_at(&mut [0; PAGE as usize], page.start).is_err() {
                self.out.write_at(&self.whole_page(page.start, Vec::new())?, page.start)?;
                self.out.sync()?;
                let path = self.file.path.display();
                log::error!(
                    "the disk cannot read the page at offset {} of {path}: it is now zeros",
                    page.start
                );
            }
        }
        Ok(!pages.is_empty())
    }

    /// Gives a compacted file back the length that it has lost.
    pub fn extend_to(&mut self, len: u64) -> io::Result<()> {
        self.out.set_len(len)
    }

    fn write_durably(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let is_part_of_page = offset.is_multiple_of(PAGE) && (bytes.len() as u64) < PAGE;
        if is_part_of_page && self.out.read_at(&mut [0; PAGE as usize], offset).is_err() {
            // To write a part of a page, the kernel would have to read the rest.
            self.out.write_at(&self.whole_page(offset, bytes.to_vec())?, offset)?;
        } else {
            self.out.write_at(bytes, offset)?;
        }
        self.out.sync()?;
        self.mended_pages += (offset + bytes.len() as u64).div_ceil(PAGE) - offset / PAGE;
        Ok(())
    }

    /// `bytes`, and zeros up to the end of their page or of the file.
    fn whole_page(&self, offset: u64, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let len = self.out.info()?.len.saturating_sub(offset).min(PAGE);
        bytes.resize(bytes.len().max(len as usize), 0);
        Ok(bytes)
    }

    /// Whether a follower has cut its log short of `offset` while the bytes were being fetched.
    fn is_cut_off(&self, offset: u64) -> io::Result<bool> {
        let file = self.file;
        let Some(copied) = read_copied(file.store)?.filter(|_| !file.name.compacted) else {
            return Ok(false);
        };
        Ok(offset > (copied - file.name.base).max(file.covered_len()?) && file.next_base.is_none())
    }

    fn stripes_that_agree(&self, numbers: Vec<u64>) -> io::Result<Vec<u64>> {
        let Some(parity) = ParityFile::open(self.file.store, self.file.name, OpenMode::Read)? else {
            return Ok(Vec::new());
        };
        let mut reader = self.file.reader()?;
        Ok(numbers.into_iter().filter(|&number| agrees(&parity, &mut reader, number) == Some(true)).collect())
    }
}

/// The pages that parity gives for the `flaws` in one stripe, each with its offset. Changes nothing.
pub(super) fn rebuild_stripe(
    file: &LogFile,
    number: u64,
    flaws: &[Range<u64>],
) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let mut reader = unlimited_reader(file)?;
    let parity = ParityFile::open(file.store, file.name, OpenMode::Read)?;
    let stripe = parity.and_then(|parity| parity.stripe(number));
    let Some(stripe) = stripe.filter(|stripe| stripe.compacted_len == reader.compacted_len()) else {
        return Ok(Vec::new());
    };
    let start = number * STRIPE;
    let bytes = reader.padded_bytes(start, stripe.covered());
    let changed = stripe.changed_pages(&bytes);

    let mut pages = Vec::new();
    for (page_number, page) in bytes.chunks(PAGE as usize).enumerate() {
        let offset = start + page_number as u64 * PAGE;
        let offsets = offset..offset + page.len() as u64;
        if !flaws.iter().any(|flaw| overlap(flaw, &offsets)) {
            continue;
        }
        if changed == [page_number] {
            pages.extend(stripe.rebuild(&bytes, page_number).map(|rebuilt| (offset, rebuilt)));
        } else if !changed.contains(&page_number)
            && (offsets.end > reader.len() || reader.unreadable_pages(offsets).count() > 0)
        {
            // What could not be read was zeros.
            pages.push((offset, page.to_vec()));
        }
    }
    Ok(pages)
}

/// Whether a stripe's parity fits the file's bytes. `None` if the stripe has no parity.
pub(super) fn agrees(parity: &ParityFile, reader: &mut FileReader, number: u64) -> Option<bool> {
    let stripe = parity.stripe(number).filter(|stripe| stripe.compacted_len == reader.compacted_len())?;
    let bytes = reader.bytes(number * STRIPE, stripe.covered());
    Some(bytes.len() as u64 == stripe.covered() && stripe.changed_pages(bytes).is_empty())
}

/// Makes the parity of some stripes anew, as far as the file had parity. The caller holds the lock.
pub(super) fn renew_stripes(file: &LogFile, numbers: &[u64]) -> io::Result<()> {
    let Some(parity) = ParityFile::open(file.store, file.name, OpenMode::Write)? else { return Ok(()) };
    let covered = parity.covered()?;
    let mut reader = unlimited_reader(file)?;
    for &number in numbers {
        let start = number * STRIPE;
        let mut stripe = Stripe::new(reader.compacted_len());
        stripe.extend(reader.bytes(start, covered.saturating_sub(start).min(STRIPE)));
        parity.write(number, &stripe)?;
    }
    parity.sync()
}

/// Parity may have got further than the end that the task was given, and it covers only committed bytes.
pub(super) fn unlimited_reader(file: &LogFile) -> io::Result<FileReader> {
    LogFile { end: file.positions().end, ..file.clone() }.reader()
}

/// The numbers of the stripes that `flaws` touch, in order.
pub(super) fn stripes_of(flaws: &[Range<u64>]) -> Vec<u64> {
    let mut numbers: Vec<_> =
        flaws.iter().flat_map(|flaw| flaw.start / STRIPE..flaw.end.div_ceil(STRIPE)).collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
