//! The names of the consumers that have leases, each kept once.

use std::collections::BTreeMap;

use crate::lease::hash_of;
use crate::limits;

/// Stands for a consumer whose name is not kept.
pub(super) const NAMELESS: u64 = 0;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Holders {
    /// By the hash of the name.
    known: BTreeMap<u64, Holder>,
}

#[derive(Clone, Debug, PartialEq)]
struct Holder {
    name: String,
    leases: usize,
}

impl Holders {
    pub fn name(&self, holder: u64) -> Option<&str> {
        self.known.get(&holder).map(|holder| holder.name.as_str())
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = (u64, &str)> {
        self.known.iter().map(|(&hash, holder)| (hash, holder.name.as_str()))
    }

    /// Counts some more leases of this consumer, and returns what it is known by.
    pub fn add(&mut self, name: &str, leases: usize) -> u64 {
        let hash = hash_of(name);
        let has_room = self.known.len() < limits::LEASE_HOLDERS || self.known.contains_key(&hash);
        if name.is_empty() || leases == 0 || !has_room {
            return NAMELESS;
        }
        self.known.entry(hash).or_insert_with(|| Holder { name: name.into(), leases: 0 }).leases += leases;
        hash
    }

    /// Counts one lease less.
    pub fn release(&mut self, hash: u64) {
        let Some(holder) = self.known.get_mut(&hash) else { return };
        holder.leases -= 1;
        if holder.leases == 0 {
            self.known.remove(&hash);
        }
    }
}
