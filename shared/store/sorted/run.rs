//! One sorted file: checksummed pages of items, then a trailer with the first key of each page.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::marker::PhantomData;
use std::os::unix::fs::{FileExt, MetadataExt};

use bincode::config::{Config, standard};
use duemq_model::record::codec::get;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, Key, RunName};
use duemq_model::units::Position;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::RunFile;
use crate::index::{Checkpoint, ReadMode};
use crate::log::Log;
use crate::sys::page_cache;

const PAGE: usize = 4096;
const CHECK: usize = 8;
/// The trailer's check is seeded as if it were this page.
const TRAILER: u64 = u64::MAX;
const LARGEST_TRAILER: usize = 1 << 30;

#[derive(Default, Serialize, Deserialize)]
struct Trailer {
    len: u64,
    first_keys: Vec<Key>,
    /// The last record of the run's stretch of the log, with its fingerprint.
    last: Option<(Position, u64)>,
    timers_end: u64,
}

fn encoding() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<LARGEST_TRAILER>()
}

fn check(secret: StoreSecret, name: RunName, page: u64, bytes: &[u8]) -> [u8; CHECK] {
    let seed = secret.0 ^ name.from.0.rotate_left(17) ^ name.to.0.rotate_left(37) ^ page;
    XxHash3_64::oneshot_with_seed(seed, bytes).to_le_bytes()
}

const fn items_per_page<T: Item>() -> usize {
    (PAGE - CHECK) / T::LEN
}

pub struct Run<T> {
    pub name: RunName,
    file: File,
    secret: StoreSecret,
    trailer: Trailer,
    item: PhantomData<T>,
}

impl<T: Item> Run<T> {
    pub fn open(log: &Log, name: RunName) -> io::Result<Run<T>> {
        let (file, secret) = (File::open(name.path(&log.store().layout))?, log.store().secret);
        let read_back = |end: u64, len: u64| {
            let start =
                end.checked_sub(len).filter(|_| len <= LARGEST_TRAILER as u64).ok_or(name.into_error())?;
            let mut bytes = vec![0; len as usize];
            file.read_exact_at(&mut bytes, start).map(|()| (start, bytes))
        };
        let (end, foot) = read_back(file.metadata()?.len(), CHECK as u64 + 4)?;
        let (_, bytes) = read_back(end, get::<u32>(&mut &foot[CHECK..]).unwrap_or(0).into())?;
        let trailer = Some(&bytes)
            .filter(|bytes| check(secret, name, TRAILER, bytes) == foot[..CHECK])
            .and_then(|bytes| bincode::serde::decode_from_slice::<Trailer, _>(bytes, encoding()).ok())
            .filter(|(trailer, _)| Checkpoint { next: name.to, last: trailer.last }.fits(log));
        let (trailer, _) = trailer.ok_or(name.into_error())?;
        Ok(Run { name, file, secret, trailer, item: PhantomData })
    }

    pub fn count(&self) -> u64 {
        self.trailer.len
    }

    pub fn last_record(&self) -> Option<(Position, u64)> {
        self.trailer.last
    }

    pub fn timers_end(&self) -> u64 {
        self.trailer.timers_end
    }

    pub fn is_removed(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// A few items from all over the run.
    pub fn sample(&self) -> io::Result<Vec<T>> {
        let pages = self.trailer.first_keys.iter().step_by(self.trailer.first_keys.len() / 16 + 1);
        pages.flat_map(|&key| self.from(key, ReadMode::Wait).step_by(25).take(4)).collect()
    }

    /// The items whose key is `start` or higher.
    pub fn from(&self, start: Key, patience: ReadMode) -> Cursor<'_, T> {
        let page = self.trailer.first_keys.partition_point(|&first| first <= start).saturating_sub(1);
        Cursor {
            run: self,
            patience,
            next: (page * items_per_page::<T>()) as u64,
            skip_to: Some(start),
            page: Vec::new(),
        }
    }
}

/// It ends after an error.
pub struct Cursor<'a, T> {
    run: &'a Run<T>,
    patience: ReadMode,
    next: u64,
    skip_to: Option<Key>,
    page: Vec<u8>,
}

impl<T: Item> Cursor<'_, T> {
    fn load(&mut self, number: u64) -> io::Result<()> {
        let (Run { file, secret, name, .. }, at) = (self.run, number * PAGE as u64);
        self.page.resize(PAGE, 0);
        match self.patience {
            ReadMode::Wait => file.read_at(&mut self.page, at)?,
            ReadMode::CachedOnly => match page_cache::read_cached_at(file, &mut self.page, at)? {
                PAGE => PAGE,
                _ => return Err(ErrorKind::WouldBlock.into()),
            },
        };
        let (items, stored_check) = self.page.split_at(PAGE - CHECK);
        if check(*secret, *name, number, items) == stored_check { Ok(()) } else { Err(name.into_error()) }
    }

    fn item(&self, number: u64) -> T {
        get(&mut &self.page[number as usize % items_per_page::<T>() * T::LEN..])
            .expect("a page holds whole items")
    }
}

impl<T: Item> Iterator for Cursor<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<io::Result<T>> {
        let (per_page, len) = (items_per_page::<T>() as u64, self.run.count());
        if self.next >= len {
            return None;
        }
        if self.next.is_multiple_of(per_page)
            && let Err(error) = self.load(self.next / per_page)
        {
            self.next = len;
            return Some(Err(error));
        }
        if let Some(start) = self.skip_to.take() {
            let mut end = len.min(self.next + per_page);
            while self.next < end {
                let middle = self.next.midpoint(end);
                if self.item(middle).key() < start { self.next = middle + 1 } else { end = middle }
            }
            return self.next();
        }
        self.next += 1;
        Some(Ok(self.item(self.next - 1)))
    }
}

/// Takes items in the order of their keys.
pub struct RunWriter<W> {
    out: W,
    secret: StoreSecret,
    name: RunName,
    page: Vec<u8>,
    trailer: Trailer,
}

impl<W: Write> RunWriter<W> {
    pub fn new(
        out: W,
        secret: StoreSecret,
        name: RunName,
        last: Option<(Position, u64)>,
        timers_end: u64,
    ) -> Self {
        RunWriter {
            out,
            secret,
            name,
            page: Vec::new(),
            trailer: Trailer { last, timers_end, ..Trailer::default() },
        }
    }

    pub fn push<T: Item>(&mut self, item: &T) -> io::Result<()> {
        if self.page.is_empty() {
            self.trailer.first_keys.push(item.key());
        }
        item.put(&mut self.page);
        self.trailer.len += 1;
        if self.page.len() == items_per_page::<T>() * T::LEN { self.end_page() } else { Ok(()) }
    }

    fn end_page(&mut self) -> io::Result<()> {
        self.page.resize(PAGE - CHECK, 0);
        let check = check(self.secret, self.name, self.trailer.first_keys.len() as u64 - 1, &self.page);
        self.page.extend(check);
        self.out.write_all(&self.page)?;
        self.page.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        if !self.page.is_empty() {
            self.end_page()?;
        }
        let bytes = bincode::serde::encode_to_vec(&self.trailer, encoding()).map_err(io::Error::other)?;
        let check = check(self.secret, self.name, TRAILER, &bytes);
        self.out.write_all(&[&bytes, &check[..], &(bytes.len() as u32).to_le_bytes()].concat())?;
        Ok(self.out)
    }
}
