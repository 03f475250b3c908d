//! The bytes of a run: pages of items that each end in a check, then a trailer, then a footer with the
//! trailer's check and its `u32` length.

use bincode::config::{Config, standard};
use duemq_model::appended::or_default;
use duemq_model::segment::StoreSecret;
use duemq_model::sorted::{Item, RunName};
use duemq_model::state::LaneEnds;
use duemq_model::units::Position;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

pub const PAGE_LEN: usize = 4096;
pub const CHECK_LEN: usize = 8;
pub const FOOTER_LEN: usize = CHECK_LEN + size_of::<u32>();
pub const MAX_TRAILER_LEN: usize = 1 << 30;
/// The trailer's check is seeded as if it were the page of this number.
pub const TRAILER_PAGE: u64 = u64::MAX;

/// What a reader keeps in memory of a run.
#[derive(Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Deserialize<'de>"))]
pub struct Trailer<K> {
    /// The number of items.
    pub count: u64,
    /// The key of each page's first item.
    pub first_keys: Vec<K>,
    /// The position and the fingerprint of the last record in the run's stretch of the log.
    pub last_record: Option<(Position, u64)>,
    /// The end of the timer lane after that record.
    pub timers_end: u64,
    /// The ends of all lanes whose tickets the run holds. Release 0.1.0 wrote only `timers_end`.
    #[serde(deserialize_with = "or_default")]
    pub lane_ends: LaneEnds,
}

pub fn trailer_encoding() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<MAX_TRAILER_LEN>()
}

/// The check of a page. Its seed makes it fail in any other place, run or store.
pub fn check(secret: StoreSecret, name: RunName, page: u64, bytes: &[u8]) -> [u8; CHECK_LEN] {
    let seed = secret.0 ^ name.from.0.rotate_left(17) ^ name.to.0.rotate_left(37) ^ page;
    XxHash3_64::oneshot_with_seed(seed, bytes).to_le_bytes()
}

pub const fn items_per_page<T: Item>() -> usize {
    (PAGE_LEN - CHECK_LEN) / T::LEN
}
