//! Writes one sorted file.

use std::io::{self, Write};

use duemq_model::lane::Lane;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, RunName};
use duemq_model::state::LaneEnds;
use duemq_model::units::Position;

use super::format::{CHECK_LEN, PAGE_LEN, TRAILER_PAGE, Trailer, check, items_per_page, trailer_encoding};

/// Takes items in the order of their keys, and writes them to `W` as a run.
pub struct RunWriter<T: Item, W> {
    out: W,
    secret: StoreSecret,
    name: RunName,
    /// The items of the page that is being filled.
    page: Vec<u8>,
    last_key: T::Key,
    trailer: Trailer<T::Key>,
}

impl<T: Item, W: Write> RunWriter<T, W> {
    /// `last_record` is the position and the fingerprint of the last record in the run's stretch of the
    /// log, and `lane_ends` are the ends of the lanes after it.
    pub fn new(
        out: W,
        secret: StoreSecret,
        name: RunName,
        last_record: Option<(Position, u64)>,
        lane_ends: LaneEnds,
    ) -> Self {
        let timers_end = lane_ends.of(Lane::TIMER);
        let trailer = Trailer { last_record, timers_end, lane_ends, ..Trailer::default() };
        RunWriter { out, secret, name, page: Vec::new(), last_key: T::Key::default(), trailer }
    }

    /// Adds an item, whose key must not be lower than that of the one before.
    pub fn push(&mut self, item: &T) -> io::Result<()> {
        let key = item.key();
        assert!(key >= self.last_key, "a run is sorted");
        self.last_key = key;
        if self.page.is_empty() {
            self.trailer.first_keys.push(key);
        }
        item.put(&mut self.page);
        self.trailer.count += 1;
        if self.page.len() == items_per_page::<T>() * T::LEN {
            self.end_page()?;
        }
        Ok(())
    }

    fn end_page(&mut self) -> io::Result<()> {
        let number = self.trailer.first_keys.len() as u64 - 1;
        self.page.resize(PAGE_LEN - CHECK_LEN, 0);
        let check = check(self.secret, self.name, number, &self.page);
        self.page.extend(check);
        self.out.write_all(&self.page)?;
        self.page.clear();
        Ok(())
    }

    /// Writes the trailer, and hands back the output, which has yet to be flushed.
    pub fn finish(mut self) -> io::Result<W> {
        if !self.page.is_empty() {
            self.end_page()?;
        }
        let trailer =
            bincode::serde::encode_to_vec(&self.trailer, trailer_encoding()).map_err(io::Error::other)?;
        self.out.write_all(&trailer)?;
        self.out.write_all(&check(self.secret, self.name, TRAILER_PAGE, &trailer))?;
        self.out.write_all(&(trailer.len() as u32).to_le_bytes())?;
        Ok(self.out)
    }
}
