//! The file `damage`: the stretches of the log that are not mended, so that each loss is counted once.

use std::ops::Range;

use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;
use serde::{Deserialize, Serialize};

use crate::file_reader::overlap;
use crate::storage::remove_if_present;
use crate::{Store, side_file};

/// Beyond this many stretches in a list, the closest neighbours are joined.
const MAX_STRETCHES: usize = 1024;

/// The damage that is not mended. Each list is in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NotedDamage {
    /// No source has these stretches.
    pub lost: Vec<Range<Position>>,
    /// A replica that should have these has yet to answer.
    pub awaited: Vec<Range<Position>>,
}

impl NotedDamage {
    /// What the broker has last noted.
    pub fn read(store: &Store) -> NotedDamage {
        let noted: Option<(StoreSecret, _)> = side_file::read(&*store.storage, &store.layout.damage());
        noted.filter(|&(secret, _)| secret == store.secret).map(|(_, damage)| damage).unwrap_or_default()
    }

    /// Both lists as one.
    pub fn all(&self) -> Vec<Range<Position>> {
        tidy([&self.lost[..], &self.awaited].concat())
    }
}

/// The lists of one store. If their file cannot be written, they last as long as the process.
#[derive(Default)]
pub(super) struct Losses {
    /// The store whose file has been read.
    secret: Option<StoreSecret>,
    noted: NotedDamage,
}

impl Losses {
    pub fn of(&mut self, store: &Store) -> &NotedDamage {
        if self.secret != Some(store.secret) {
            *self = Losses { secret: Some(store.secret), noted: NotedDamage::read(store) };
        }
        &self.noted
    }

    /// Notes that `unmended` is all the damage that touches `checked`. `report` gets the stretches that are news,
    /// before they are saved: a crash in between then has them reported twice, and not never.
    /// What has been given up on is never awaited again.
    pub fn update(
        &mut self,
        store: &Store,
        checked: &Range<Position>,
        unmended: &[Range<Position>],
        is_awaited: impl Fn(&Range<Position>) -> bool,
        report: impl FnOnce(NotedDamage),
    ) {
        let known = self.of(store);
        let (awaited, lost): (Vec<_>, Vec<_>) = unmended
            .iter()
            .cloned()
            .partition(|stretch| !touches(&known.lost, stretch) && is_awaited(stretch));
        report(NotedDamage {
            lost: apart_from(&known.lost, &lost),
            awaited: apart_from(&known.awaited, &awaited),
        });

        let is_unchecked =
            |stretch: &&Range<Position>| stretch.start < checked.start || checked.end < stretch.end;
        let renew = |old: &[Range<Position>], new: &[Range<Position>]| {
            tidy(old.iter().filter(is_unchecked).chain(new).cloned().collect())
        };
        let still_awaited = apart_from(&lost, &known.awaited);
        let noted = NotedDamage { lost: renew(&known.lost, &lost), awaited: renew(&still_awaited, &awaited) };
        if noted != self.noted {
            self.noted = noted;
            self.save(store);
        }
    }

    fn save(&self, store: &Store) {
        let path = store.layout.damage();
        let saved = match self.noted == NotedDamage::default() {
            true => remove_if_present(&*store.storage, &path).map(drop),
            false => side_file::write(&*store.storage, &path, &(store.secret, &self.noted)),
        };
        if let Err(error) = saved.and_then(|()| store.storage.sync_directory(store.layout.root())) {
            log::warn!("cannot write {}: {error}", path.display());
        }
    }
}

fn touches(stretches: &[Range<Position>], stretch: &Range<Position>) -> bool {
    stretches.iter().any(|other| overlap(other, stretch))
}

/// Those of `stretches` that touch none of `others`.
fn apart_from(others: &[Range<Position>], stretches: &[Range<Position>]) -> Vec<Range<Position>> {
    stretches.iter().filter(|stretch| !touches(others, stretch)).cloned().collect()
}

/// Puts the stretches in order, and joins them until there are few enough.
fn tidy(mut stretches: Vec<Range<Position>>) -> Vec<Range<Position>> {
    stretches.sort_by_key(|stretch| stretch.start);
    join_neighbours(&mut stretches, 0);
    let mut distance = 1;
    while stretches.len() > MAX_STRETCHES {
        distance *= 2;
        join_neighbours(&mut stretches, distance);
    }
    stretches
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
