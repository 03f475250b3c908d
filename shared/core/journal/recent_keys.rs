//! The keys and ids in the log's latest records, which the dispatcher may not have sorted yet.
//!
//! They are kept in two generations of a chained hash table. When the newer is full, the older is
//! emptied and takes its place, so memory is bounded and a send allocates nothing.

use duemq_model::entry::Parked;
use duemq_model::keys::{self, KeyHash};
use duemq_model::record::Record;
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;

/// The end of a chain, or the ticket of a record that has none.
const NONE: u32 = u32::MAX;
/// Chains this long keep the buckets few enough to stay in the processor's cache, as every send touches one.
const KEYS_PER_BUCKET: usize = 4;

/// What a recent record did under a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecentRecord {
    Opened(Parked),
    /// Every earlier message under the key is closed.
    Cleared,
}

pub struct RecentKeys {
    secret: StoreSecret,
    keys_per_generation: usize,
    newer: Generation,
    older: Generation,
    /// Compaction may have removed the records before this position.
    compacted_up_to: Position,
}

struct Generation {
    /// The generation knows every record from here on, up to the start of the next.
    start: Position,
    /// Each bucket's newest node. Their number is a power of two.
    buckets: Vec<u32>,
    nodes: Vec<Node>,
    tickets: Vec<Parked>,
}

struct Node {
    key: KeyHash,
    position: Position,
    /// A place in `tickets`, or `NONE` for a record that clears the key and for a send-once key.
    ticket: u32,
    /// The next node in the same bucket.
    older: u32,
}

impl RecentKeys {
    pub fn new(secret: StoreSecret, start: Position, keys_per_generation: usize) -> RecentKeys {
        let buckets = (keys_per_generation / KEYS_PER_BUCKET).next_power_of_two();
        RecentKeys {
            secret,
            keys_per_generation,
            newer: Generation::new(start, buckets),
            older: Generation::new(start, buckets),
            compacted_up_to: start,
        }
    }

    /// Every record from this position on is known here.
    pub fn start(&self) -> Position {
        self.older.start.max(self.compacted_up_to)
    }

    pub(super) fn forget_before(&mut self, position: Position) {
        self.compacted_up_to = self.compacted_up_to.max(position);
    }

    /// Takes a record of `len` bytes that was appended at `position`.
    pub(super) fn note(&mut self, record: &Record, position: Position, len: usize) {
        if self.newer.nodes.len() >= self.keys_per_generation {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.restart_at(position);
        }
        let generation = &mut self.newer;
        let opened = Parked::opened_by(record, position, len);
        let ticket = opened.map_or(NONE, |_| generation.tickets.len() as u32);
        let first_node = generation.nodes.len();
        keys::for_each_ticket_hash(self.secret, record, |key| {
            let is_repeated = generation.nodes_of(key, first_node).next().is_some();
            if !is_repeated {
                generation.insert(key, position, ticket);
            }
        });
        if let Some(parked) = opened
            && generation.nodes.len() > first_node
        {
            generation.tickets.push(parked);
        }
    }

    /// Takes the send-once key of the record that was noted last.
    pub(super) fn note_send_once(&mut self, key: KeyHash, position: Position) {
        self.newer.insert(key, position, NONE);
    }

    /// The records under a key, newest first.
    pub fn find(&self, key: KeyHash) -> impl Iterator<Item = RecentRecord> {
        self.nodes_of(key).map(|(generation, node)| match generation.tickets.get(node.ticket as usize) {
            Some(&parked) => RecentRecord::Opened(parked),
            None => RecentRecord::Cleared,
        })
    }

    /// The positions of the messages with a send-once key, newest first.
    pub fn find_send_once(&self, key: KeyHash) -> impl Iterator<Item = Position> {
        self.nodes_of(key).map(|(_, node)| node.position)
    }

    fn nodes_of(&self, key: KeyHash) -> impl Iterator<Item = (&Generation, &Node)> {
        [&self.newer, &self.older].into_iter().flat_map(move |generation| {
            let nodes = generation.nodes_of(key, 0).take_while(|node| node.position >= self.compacted_up_to);
            nodes.map(move |node| (generation, node))
        })
    }

    /// The message's latest ticket, as far as the records here tell.
    pub fn follow_moves(&self, parked: Parked) -> Parked {
        self.last_move(parked.entry.position).unwrap_or(parked)
    }

    /// The ticket that the message at `position` got by its last move, if that is among the records here.
    pub fn last_move(&self, position: Position) -> Option<Parked> {
        match self.find(keys::of_moves(self.secret, position)).next()? {
            RecentRecord::Opened(moved) => Some(moved),
            RecentRecord::Cleared => None,
        }
    }
}

impl Generation {
    fn new(start: Position, buckets: usize) -> Generation {
        Generation { start, buckets: vec![NONE; buckets], nodes: Vec::new(), tickets: Vec::new() }
    }

    fn restart_at(&mut self, start: Position) {
        self.start = start;
        self.buckets.fill(NONE);
        self.nodes.clear();
        self.tickets.clear();
    }

    fn bucket_of(&self, key: KeyHash) -> usize {
        key as usize & (self.buckets.len() - 1)
    }

    fn insert(&mut self, key: KeyHash, position: Position, ticket: u32) {
        let bucket = self.bucket_of(key);
        let older = std::mem::replace(&mut self.buckets[bucket], self.nodes.len() as u32);
        self.nodes.push(Node { key, position, ticket, older });
    }

    /// The nodes of a key from the place `first` on, newest first.
    fn nodes_of(&self, key: KeyHash, first: usize) -> impl Iterator<Item = &Node> {
        let node_at = move |place: u32| self.nodes.get(place as usize).filter(|_| place as usize >= first);
        let newest = node_at(self.buckets[self.bucket_of(key)]);
        std::iter::successors(newest, move |node| node_at(node.older)).filter(move |node| node.key == key)
    }
}
