//! Reads one sorted file.

use std::io;
use std::marker::PhantomData;
use std::sync::Arc;

use duemq_model::record::codec::get;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, Key, RunName};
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
pub struct Run<T> {
    pub name: RunName,
    file: Arc<dyn StorageFile>,
    secret: StoreSecret,
    trailer: Trailer,
    item: PhantomData<T>,
}

impl<T: Item> Run<T> {
    /// Opens a run and reads its trailer. A run that was made from another log counts as damaged.
    pub fn open(log: &Log, name: RunName) -> io::Result<Run<T>> {
        let store = log.store();
        let file = store.storage.open(&name.path(&store.layout), OpenMode::Read)?;
        let trailer = read_trailer(&*file, store.secret, name)?
            .filter(|trailer| Checkpoint { next: name.to, last: trailer.last_record }.fits(log))
            .ok_or_else(|| name.into_error())?;
        Ok(Run { name, file, secret: store.secret, trailer, item: PhantomData })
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
    pub fn from(&self, start: Key, mode: ReadMode) -> Cursor<'_, T> {
        let page = self.trailer.first_keys.partition_point(|&first| first <= start).saturating_sub(1);
        let next = (page * items_per_page::<T>()) as u64;
        Cursor { run: self, mode, next, skip_to: Some(start), page: Vec::new() }
    }
}

/// `None` if the end of the file is damaged.
fn read_trailer(file: &dyn StorageFile, secret: StoreSecret, name: RunName) -> io::Result<Option<Trailer>> {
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

/// An iterator over a run's items, in order. It ends after an error.
pub struct Cursor<'a, T> {
    run: &'a Run<T>,
    mode: ReadMode,
    /// The number of the next item in the run.
    next: u64,
    /// The key to start at, until it has been searched for in the first page.
    skip_to: Option<Key>,
    /// The page that was loaded last.
    page: Vec<u8>,
}

impl<T: Item> Cursor<'_, T> {
    const ITEMS_PER_PAGE: u64 = items_per_page::<T>() as u64;

    fn load_page(&mut self, number: u64) -> io::Result<()> {
        let run = self.run;
        self.page.resize(PAGE_LEN, 0);
        self.mode.read(&*run.file, &mut self.page, number * PAGE_LEN as u64)?;
        let (items, stored_check) = self.page.split_at(PAGE_LEN - CHECK_LEN);
        if check(run.secret, run.name, number, items) != stored_check {
            return Err(run.name.into_error());
        }
        Ok(())
    }

    /// The item of this number in the run, which must be in the loaded page.
    fn item(&self, number: u64) -> T {
        let offset = (number % Self::ITEMS_PER_PAGE) as usize * T::LEN;
        get(&mut &self.page[offset..]).expect("a page holds whole items")
    }

    /// Moves from the start of the loaded page to its first item at or after `start`, or to its end.
    fn skip_in_page(&mut self, start: Key) {
        let mut end = self.run.count().min(self.next + Self::ITEMS_PER_PAGE);
        while self.next < end {
            let middle = self.next.midpoint(end);
            if self.item(middle).key() < start {
                self.next = middle + 1;
            } else {
                end = middle;
            }
        }
    }
}

impl<T: Item> Iterator for Cursor<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<io::Result<T>> {
        if self.next >= self.run.count() {
            return None;
        }
        if self.next.is_multiple_of(Self::ITEMS_PER_PAGE)
            && let Err(error) = self.load_page(self.next / Self::ITEMS_PER_PAGE)
        {
            self.next = self.run.count();
            return Some(Err(error));
        }
        if let Some(start) = self.skip_to.take() {
            self.skip_in_page(start);
            return self.next();
        }
        let item = self.item(self.next);
        self.next += 1;
        Some(Ok(item))
    }
}
