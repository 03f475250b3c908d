//! The open leases of one group in one queue, by offset and by deadline.
//!
//! They are kept in chunks, and only the chunks are indexed. So a lease takes little more than its own bytes.

use std::collections::{BTreeMap, BTreeSet};

use crate::lease::{LeaseId, LeaseTime, OnExpiry, OrderKey};

const MAX_CHUNK_LEN: usize = 64;
/// Neighbours that together have no more than this become one chunk.
const MERGED_CHUNK_LEN: usize = 48;

/// A message that a group has looked at and not settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenLease {
    pub offset: u64,
    /// `LeaseTime::NEVER` while the message waits for an earlier one with its key.
    pub deadline: LeaseTime,
    /// That of its latest delivery, or 0 if it has had none.
    pub attempt: u32,
    pub on_expiry: OnExpiry,
    pub key: OrderKey,
    /// The two parts of the id are fields of their own, which saves padding.
    pub(super) given_millis: i64,
    pub(super) nonce: u32,
    /// What `Holders` knows its consumer by.
    pub(super) holder: u64,
}

const _: () = assert!(size_of::<OpenLease>() == 48);

impl OpenLease {
    pub fn id(&self) -> LeaseId {
        LeaseId { given_millis: self.given_millis, nonce: self.nonce }
    }

    /// The attempt that the message's next delivery has.
    pub fn next_attempt(&self) -> u32 {
        self.attempt.saturating_add((self.on_expiry != OnExpiry::SameAttempt).into())
    }
}

/// The two kinds of lease, which have a deadline index each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The message will be given out again.
    Redelivery,
    DeadLetter,
}

impl Ending {
    const BOTH: [Ending; 2] = [Ending::Redelivery, Ending::DeadLetter];

    fn includes(self, lease: &OpenLease) -> bool {
        lease.on_expiry.is_final() == (self == Ending::DeadLetter)
    }

    fn earliest_in(self, chunk: &[OpenLease]) -> Option<LeaseTime> {
        let deadlines = chunk.iter().filter(|lease| self.includes(lease)).map(|lease| lease.deadline);
        deadlines.min().filter(|&earliest| earliest != LeaseTime::NEVER)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct LeaseTable {
    /// By the offset of their first lease. None is empty, and each is in the order of offsets.
    chunks: BTreeMap<u64, Vec<OpenLease>>,
    /// For each `Ending`, the chunks by their earliest deadline.
    deadlines: [BTreeSet<(LeaseTime, u64)>; 2],
    len: usize,
}

/// How the leases are divided into chunks depends on their history, and means nothing.
impl PartialEq for LeaseTable {
    fn eq(&self, other: &LeaseTable) -> bool {
        self.iter().eq(other.iter())
    }
}

impl LeaseTable {
    pub fn len(&self) -> usize {
        self.len
    }

    /// In the order of their offsets.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenLease> {
        self.chunks.values().flatten()
    }

    pub fn get(&self, offset: u64) -> Option<&OpenLease> {
        let (_, chunk) = self.chunks.range(..=offset).next_back()?;
        Some(&chunk[place_in(chunk, offset).ok()?])
    }

    pub fn next_deadline(&self, ending: Ending) -> Option<LeaseTime> {
        self.deadlines[ending as usize].first().map(|&(deadline, _)| deadline)
    }

    /// The leases that have ended by `now`, beginning with the chunk that has the oldest.
    pub fn ended(&self, ending: Ending, now: LeaseTime) -> impl Iterator<Item = &OpenLease> {
        let chunks = self.deadlines[ending as usize].range(..=(now, u64::MAX));
        let leases = chunks.flat_map(|(_, first)| &self.chunks[first]);
        leases.filter(move |lease| lease.deadline <= now && ending.includes(lease))
    }

    /// Returns the lease that had the offset before.
    pub fn insert(&mut self, lease: OpenLease) -> Option<OpenLease> {
        let mut chunk = self.take_chunk_for(lease.offset);
        let replaced = match place_in(&chunk, lease.offset) {
            Ok(place) => Some(std::mem::replace(&mut chunk[place], lease)),
            // New offsets come in order, so this leaves every chunk but the last one full.
            Err(MAX_CHUNK_LEN) => {
                self.put_chunk(std::mem::replace(&mut chunk, vec![lease]));
                None
            }
            Err(place) => {
                chunk.insert(place, lease);
                None
            }
        };
        if chunk.len() > MAX_CHUNK_LEN {
            self.put_chunk(chunk.split_off(MAX_CHUNK_LEN / 2));
        }
        self.put_chunk(chunk);
        replaced
    }

    pub fn remove(&mut self, offset: u64) -> Option<OpenLease> {
        self.get(offset)?;
        let mut chunk = self.take_chunk_for(offset);
        let removed = chunk.remove(place_in(&chunk, offset).ok()?);
        let before = self.chunks.range(..offset).next_back();
        if let Some(mut merged) = self.take_if_small(before.map(|(&first, _)| first), chunk.len()) {
            merged.append(&mut chunk);
            chunk = merged;
        }
        let after = self.chunks.range(offset..).next();
        if let Some(next) = self.take_if_small(after.map(|(&first, _)| first), chunk.len()) {
            chunk.extend(next);
        }
        self.put_chunk(chunk);
        Some(removed)
    }

    /// Adds leases that are in order, and come after all others.
    pub fn extend(&mut self, leases: &[OpenLease]) {
        for chunk in leases.chunks(MAX_CHUNK_LEN) {
            self.put_chunk(chunk.to_vec());
        }
    }

    fn take_if_small(&mut self, first: Option<u64>, other_len: usize) -> Option<Vec<OpenLease>> {
        let first = first.filter(|first| self.chunks[first].len() + other_len <= MERGED_CHUNK_LEN)?;
        Some(self.take_chunk_for(first))
    }

    /// Takes out the chunk that has the offset, or should have it.
    fn take_chunk_for(&mut self, offset: u64) -> Vec<OpenLease> {
        let Some((&first, _)) = self.chunks.range(..=offset).next_back() else { return Vec::new() };
        let chunk = self.chunks.remove(&first).unwrap_or_default();
        for ending in Ending::BOTH {
            if let Some(earliest) = ending.earliest_in(&chunk) {
                self.deadlines[ending as usize].remove(&(earliest, first));
            }
        }
        self.len -= chunk.len();
        chunk
    }

    fn put_chunk(&mut self, mut chunk: Vec<OpenLease>) {
        let Some(first) = chunk.first().map(|lease| lease.offset) else { return };
        if chunk.capacity() > MAX_CHUNK_LEN.min(2 * chunk.len()).max(4) {
            chunk.shrink_to_fit();
        }
        for ending in Ending::BOTH {
            if let Some(earliest) = ending.earliest_in(&chunk) {
                self.deadlines[ending as usize].insert((earliest, first));
            }
        }
        self.len += chunk.len();
        self.chunks.insert(first, chunk);
    }

    #[cfg(test)]
    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }
}

fn place_in(chunk: &[OpenLease], offset: u64) -> Result<usize, usize> {
    chunk.binary_search_by_key(&offset, |lease| lease.offset)
}
