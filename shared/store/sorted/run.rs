//! Reads one sorted file.

use std::io;
use std::sync::Arc;

use duemq_model::lane::{Lane, Ticket};
use duemq_model::record::codec::get;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, RunName};
use duemq_model::state::LaneEnds;
use duemq_model::units::Position;

use super::RunFile;
use super::format::{CHECK_LEN, FOOTER_LEN, MAX_TRAILER_LEN, PAGE_LEN, TRAILER_PAGE};
use super::format::{Trailer, check, items_per_page, trailer_encoding};
use crate::{Checkpoint, Log, OpenMode, ReadMode, StorageFile};

/// A sample is taken from up to this many pages.
const SAMPLED_PAGES: usize = 16;
const SAMPLES_PER_PAGE: usize = 4;
/// The distance between the sampled items of a page.
const SAMPLE_STRIDE: usize = 25;

/// An open run of items of type `T`. It stays readable after its file is removed.
pub struct Run<T: Item> {
    pub name: RunName,
    file: Arc<dyn StorageFile>,
    secret: StoreSecret,
    trailer: Trailer<T::Key>,
}

impl<T: Item> Run<T> {
    /// Opens a run and reads its trailer. A run that was made from another log counts as damaged.
    pub fn open(log: &Log, name: RunName) -> io::Result<Run<T>> {
        let store = log.store();
        let file = store.storage.open(&name.path(&store.layout), OpenMode::Read)?;
        let mut trailer = read_trailer::<T>(&*file, store.secret, name)?
            .filter(|trailer| Checkpoint { next: name.to, last: trailer.last_record }.fits(log))
            .ok_or_else(|| name.into_error())?;
        if let Some(offset) = trailer.timers_end.checked_sub(1) {
            trailer.lane_ends.include(Ticket { lane: Lane::TIMER, offset });
        }
        Ok(Run { name, file, secret: store.secret, trailer })
    }

    /// The number of items.
    pub fn count(&self) -> u64 {
        self.trailer.count
    }

    /// The position and the fingerprint of the last record in the run's stretch of the log.
    pub fn last_record(&self) -> Option<(Position, u64)> {
        self.trailer.last_record
    }

    /// The end of the timer lane after the run's stretch of the log.
    pub fn timers_end(&self) -> u64 {
        self.trailer.timers_end
    }

    /// The same for every lane whose tickets the run holds.
    pub fn lane_ends(&self) -> &LaneEnds {
        &self.trailer.lane_ends
    }

    /// Whether the file has lost its name, so that only its readers keep it on the disk.
    pub fn is_removed(&self) -> bool {
        self.file.info().is_ok_and(|info| info.is_removed)
    }

    /// A few items from all over the run.
    pub fn sample(&self) -> io::Result<Vec<T>> {
        let first_keys = &self.trailer.first_keys;
        let pages = first_keys.iter().step_by(first_keys.len() / SAMPLED_PAGES + 1);
        pages
            .flat_map(|&key| self.from(key, ReadMode::Wait).step_by(SAMPLE_STRIDE).take(SAMPLES_PER_PAGE))
            .collect()
    }

    /// The items whose key is `start` or higher.
    pub fn from(&self, start: T::Key, mode: ReadMode) -> Cursor<'_, T> {
        Cursor { reader: self.reader(mode), start: Some(start), next: 0 }
    }

    pub fn reader(&self, mode: ReadMode) -> RunReader<'_, T> {
        RunReader { run: self, mode, page: Vec::new(), page_number: None }
    }
}

/// `None` if the end of the file is damaged.
fn read_trailer<T: Item>(
    file: &dyn StorageFile,
    secret: StoreSecret,
    name: RunName,
) -> io::Result<Option<Trailer<T::Key>>> {
    let Some(footer_start) = file.info()?.len.checked_sub(FOOTER_LEN as u64) else { return Ok(None) };
    let mut footer = [0; FOOTER_LEN];
    file.read_at(&mut footer, footer_start)?;
    let (stored_check, mut len_field) = footer.split_at(CHECK_LEN);
    let len = get::<u32>(&mut len_field).expect("the footer has room for it") as usize;
    if len > MAX_TRAILER_LEN || len as u64 > footer_start {
        return Ok(None);
    }
    let mut bytes = vec![0; len];
    file.read_at(&mut bytes, footer_start - len as u64)?;
    if check(secret, name, TRAILER_PAGE, &bytes) != stored_check {
        return Ok(None);
    }
    Ok(bincode::serde::decode_from_slice(&bytes, trailer_encoding()).ok().map(|(trailer, _)| trailer))
}

/// Reads a run's items by their numbers, and keeps the last page that it has read.
pub struct RunReader<'a, T: Item> {
    run: &'a Run<T>,
    mode: ReadMode,
    page: Vec<u8>,
    page_number: Option<u64>,
}

impl<T: Item> RunReader<'_, T> {
    const ITEMS_PER_PAGE: u64 = items_per_page::<T>() as u64;

    /// The item of this number, which must be below the run's count.
    #[inline]
    pub fn get(&mut self, number: u64) -> io::Result<T> {
        let page_number = number / Self::ITEMS_PER_PAGE;
        if self.page_number != Some(page_number) {
            self.load_page(page_number)?;
        }
        let offset = (number % Self::ITEMS_PER_PAGE) as usize * T::LEN;
        Ok(get(&mut &self.page[offset..]).expect("a page holds whole items"))
    }

    /// How many items have a lower key.
    pub fn rank(&mut self, key: T::Key) -> io::Result<u64> {
        let pages_before = self.run.trailer.first_keys.partition_point(|&first| first < key) as u64;
        let Some(page_number) = pages_before.checked_sub(1) else { return Ok(0) };
        let mut start = page_number * Self::ITEMS_PER_PAGE;
        let mut end = self.run.count().min(start + Self::ITEMS_PER_PAGE);
        while start < end {
            let middle = start.midpoint(end);
            if self.get(middle)?.key() < key {
                start = middle + 1;
            } else {
                end = middle;
            }
        }
        Ok(start)
    }

    fn load_page(&mut self, number: u64) -> io::Result<()> {
        let run = self.run;
        self.page_number = None;
        self.page.resize(PAGE_LEN, 0);
        self.mode.read(&*run.file, &mut self.page, number * PAGE_LEN as u64)?;
        let (items, stored_check) = self.page.split_at(PAGE_LEN - CHECK_LEN);
        if check(run.secret, run.name, number, items) != stored_check {
            return Err(run.name.into_error());
        }
        self.page_number = Some(number);
        Ok(())
    }
}

/// An iterator over a run's items, in order. It ends after an error.
pub struct Cursor<'a, T: Item> {
    reader: RunReader<'a, T>,
    /// The key to start at, until it has been searched for.
    start: Option<T::Key>,
    /// The number of the next item in the run.
    next: u64,
}

impl<T: Item> Cursor<'_, T> {
    #[inline]
    fn try_next(&mut self) -> io::Result<Option<T>> {
        if let Some(start) = self.start.take() {
            self.next = self.reader.rank(start)?;
        }
        if self.next >= self.reader.run.count() {
            return Ok(None);
        }
        self.next += 1;
        self.reader.get(self.next - 1).map(Some)
    }
}

impl<T: Item> Iterator for Cursor<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<io::Result<T>> {
        self.try_next().inspect_err(|_| self.next = self.reader.run.count()).transpose()
    }
}
