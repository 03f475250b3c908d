//! Merges neighbouring runs, so that a reader has few to look at, and drops what nobody needs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use duemq_host::storage::FileSystem;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, RunName};
use duemq_model::units::MIB;
use duemq_store::PacedWriter;
use duemq_store::index::ReadMode;
use duemq_store::sorted::{Run, RunWriter};
use nix::sys::statvfs::statvfs;

use super::Orders;

/// Says whether an item is still needed.
pub type Sieve<T> = Box<dyn Fn(&T) -> bool + Send>;

/// The oldest run that is no larger than a third of all later ones together. An item is then
/// rewritten once each time the shelf grows fourfold.
pub fn first_to_merge(counts: &[u64]) -> Option<usize> {
    const SMALLEST: u64 = 16_384;
    let size = |count: &u64| SMALLEST.max(*count);
    (0..counts.len()).find(|&slot| 3 * size(&counts[slot]) <= counts[slot + 1..].iter().map(size).sum())
}

pub struct Merge<T> {
    pub runs: Vec<Arc<Run<T>>>,
    pub first: Option<usize>,
    /// Merge all if most of it is not needed.
    pub look_for_waste: bool,
    pub sieve: Sieve<T>,
    pub secret: StoreSecret,
    pub path: PathBuf,
    pub(super) orders: Arc<Orders>,
}

impl<T: Item> Merge<T> {
    /// Returns the name that the file at `path` is to get, if it has written one.
    pub fn run(&self) -> io::Result<Option<RunName>> {
        let first = if self.look_for_waste && self.is_mostly_waste()? { Some(0) } else { self.first };
        let Some(runs) = first.map(|first| &self.runs[first..]) else { return Ok(None) };
        let (oldest, newest) = (&runs[0], &runs[runs.len() - 1]);
        self.check_room(runs.iter().map(|run| run.count() * T::LEN as u64).sum())?;
        let name = RunName { from: oldest.name.from, ..newest.name };
        let out = PacedWriter::create(&FileSystem, &self.path, self.orders.dirty_budget())?;
        let mut writer = RunWriter::new(out, self.secret, name, newest.last_record(), newest.timers_end());

        let mut cursors: Vec<_> = runs.iter().map(|run| run.from((0, 0), ReadMode::Wait)).collect();
        let mut heads =
            cursors.iter_mut().map(|cursor| cursor.next().transpose()).collect::<io::Result<Vec<_>>>()?;
        let mut order: BinaryHeap<_> = heads
            .iter()
            .zip(0..)
            .filter_map(|(head, slot)| Some(Reverse((head.as_ref()?.key(), slot))))
            .collect();
        while let Some(mut least) = order.peek_mut() {
            if self.orders.is_stopping() {
                return Ok(None);
            }
            let Reverse((key, slot)) = &mut *least;
            let item = std::mem::replace(&mut heads[*slot], cursors[*slot].next().transpose()?);
            item.filter(&self.sieve).map_or(Ok(()), |item| writer.push(&item))?;
            match &heads[*slot] {
                Some(next) => *key = next.key(),
                None => drop(PeekMut::pop(least)),
            }
        }
        writer.finish()?.flush()?;
        Ok(Some(name))
    }

    fn is_mostly_waste(&self) -> io::Result<bool> {
        let (mut needed, mut all) = (0, 0);
        for run in self.runs.iter().filter(|run| run.count() > 0) {
            let sample = run.sample()?;
            needed += run.count() * sample.iter().filter(|item| (self.sieve)(item)).count() as u64
                / sample.len() as u64;
            all += run.count();
        }
        Ok(2 * needed < all)
    }

    /// On a disk that is nearly full, what is left is for the indexes, which releases need.
    fn check_room(&self, bytes: u64) -> io::Result<()> {
        let disk = statvfs(self.path.parent().unwrap_or(&self.path))?;
        if disk.blocks_available() * disk.fragment_size() < 2 * bytes + MIB {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::first_to_merge;

    #[test]
    fn a_billion_items_are_in_few_runs_and_seldom_rewritten() {
        let (mut counts, mut written, added) = (Vec::new(), 0, 16_000 * 65_536);
        for _ in 0..16_000 {
            counts.push(65_536);
            if let Some(first) = first_to_merge(&counts) {
                let merged = counts.drain(first..).sum();
                counts.push(merged);
                written += merged;
            }
            assert!(counts.len() <= 21);
        }
        assert!(written <= 7 * added);
    }
}
