//! The file `damage`: the stretches of the log that nothing could mend, so that each is counted once.

use std::ops::Range;

use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;

use crate::file_reader::overlap;
use crate::storage::remove_if_present;
use crate::{Store, side_file};

/// Beyond this many stretches, the closest neighbours are joined.
const MAX_STRETCHES: usize = 1024;

/// The list of one store. If its file cannot be written, it lasts as long as the process.
#[derive(Default)]
pub(super) struct Losses {
    /// The store whose file has been read.
    secret: Option<StoreSecret>,
    /// In order.
    stretches: Vec<Range<Position>>,
}

/// The stretches that the broker has found damaged and could not mend, as it last noted them.
pub fn noted_damage(store: &Store) -> Vec<Range<Position>> {
    let noted: Option<(StoreSecret, _)> = side_file::read(&*store.storage, &store.layout.damage());
    noted.filter(|&(secret, _)| secret == store.secret).map_or_else(Vec::new, |(_, stretches)| stretches)
}

impl Losses {
    pub fn of(&mut self, store: &Store) -> &[Range<Position>] {
        if self.secret != Some(store.secret) {
            *self = Losses { secret: Some(store.secret), stretches: noted_damage(store) };
        }
        &self.stretches
    }

    /// Notes that `lost` is all the damage that touches `checked`. Returns those of `lost` that are news.
    pub fn update(
        &mut self,
        store: &Store,
        checked: &Range<Position>,
        lost: &[Range<Position>],
    ) -> Vec<Range<Position>> {
        let known = self.of(store);
        let news = lost.iter().filter(|stretch| !known.iter().any(|known| overlap(known, stretch)));
        let news = news.cloned().collect();

        let is_settled =
            |stretch: &Range<Position>| checked.start <= stretch.start && stretch.end <= checked.end;
        let mut stretches: Vec<_> =
            known.iter().filter(|known| !is_settled(known)).chain(lost).cloned().collect();
        stretches.sort_by_key(|stretch| stretch.start);
        join_neighbours(&mut stretches, 0);
        let mut distance = 1;
        while stretches.len() > MAX_STRETCHES {
            distance *= 2;
            join_neighbours(&mut stretches, distance);
        }
        if stretches != self.stretches {
            self.stretches = stretches;
            self.save(store);
        }
        news
    }

    fn save(&self, store: &Store) {
        let path = store.layout.damage();
        let saved = match self.stretches.is_empty() {
            true => remove_if_present(&*store.storage, &path).map(drop),
            false => side_file::write(&*store.storage, &path, &(store.secret, &self.stretches)),
        };
        if let Err(error) = saved.and_then(|()| store.storage.sync_directory(store.layout.root())) {
            log::warn!("cannot write {}: {error}", path.display());
        }
    }
}

/// Joins the stretches that are at most `distance` apart.
pub(super) fn join_neighbours(stretches: &mut Vec<Range<Position>>, distance: u64) {
    stretches.dedup_by(|later, earlier| {
        let is_near = later.start <= earlier.end + distance;
        if is_near {
            earlier.end = earlier.end.max(later.end);
        }
        is_near
    });
}
