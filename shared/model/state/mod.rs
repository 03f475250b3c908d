//! What the log adds up to. Appending a record and replaying it go through the same `State::apply`.
//!
//! A replay may skip damaged records, so `apply` accepts any record in any state. The state asserts only
//! what it derives itself, which no damage can put out of step.

mod accounts;
mod brakes;
mod clock;
mod doubts;
mod groups;
mod holds;
mod id_addresses;
mod lanes;
mod leases;
mod levels;
mod offset_history;
mod offsets;
mod policies;
mod postponements;
mod queue_history;
mod settings;
mod snapshot;
mod sweeps;
mod tickets;
mod topics;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::ops::Range;

use roaring::RoaringTreemap;

pub use accounts::{Account, AccountErrors, Accounts, Activity, Amount, Events, Garbage, Holdings};
pub use brakes::{Brake, Brakes};
pub use clock::{ClockDoubt, ClockDoubtOrigin, ClockMark};
pub use doubts::Doubts;
pub use groups::GroupConfig;
pub use holds::{Hold, HoldCause, LaneEnds};
pub use id_addresses::IdAddresses;
pub use lanes::{LaneState, TicketState};
pub use leases::{Ending, Leases, OpenLease, QueueLeases};
pub use levels::LevelChange;
use offset_history::OffsetHistory;
pub use policies::{TopicPolicy, TopicRetention};
pub use postponements::Postponement;
pub use queue_history::{AdvanceReason, OffsetHistoryEntry, QueueHistory};
pub use settings::Setting;
pub use sweeps::{Sweep, Sweeps};
pub use topics::{PERM_INHERIT, PERM_READ, PERM_WRITE, Topic, TopicConfig, Topics};
pub use transactions::OpenTransaction;

use crate::entry::IndexId;
use crate::lane::Lane;
use crate::migration::Claim;
use crate::offset_id::OffsetId;
use crate::record::{CloseReason, Placement, Record};
use crate::replication::EpochHistory;
use crate::units::{Position, Queue, TopicId};

/// Everything that the broker must know after a restart, apart from the messages themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub topics: Topics,
    /// Only those that differ from the default.
    policies: BTreeMap<TopicId, TopicPolicy>,
    /// `None` in a store whose format has no accounts.
    pub accounts: Option<Box<Accounts>>,
    pub lanes: BTreeMap<Lane, LaneState>,
    /// For each consumer group, the next offset that it will read in each queue.
    pub offsets: BTreeMap<String, BTreeMap<Queue, u64>>,
    /// The number of offsets in `offsets`, from which it is derived.
    offset_count: usize,
    /// The groups that have an offset in each topic, derived from `offsets`.
    groups_by_topic: BTreeMap<TopicId, BTreeSet<String>>,
    offset_history: OffsetHistory,
    pub leases: Leases,
    /// The groups and topics whose consumers are told to lease, if they ask how to consume.
    pub pop_modes: BTreeSet<(String, TopicId)>,
    /// The latest level tables, oldest first.
    pub level_history: Vec<LevelChange>,
    pub clock: ClockMark,
    pub doubts: Doubts,
    pub sweeps: Sweeps,
    pub brakes: Brakes,
    /// The settings of consumer groups, by name.
    pub groups: BTreeMap<String, GroupConfig>,
    /// SQL filters by group and topic. Only the broker can apply them, so after a restart it must know
    /// them before the next heartbeat.
    pub sql_filters: BTreeMap<(String, String), String>,
    /// Tag filters by group and topic, for clients that may not filter by themselves. Each is a sorted
    /// list of hashes, which is empty for every tag.
    pub tag_filters: BTreeMap<(String, String), Vec<i32>>,
    /// The transactions that are not settled, by their offset in `Lane::HALF`.
    pub open_transactions: BTreeMap<u64, OpenTransaction>,
    /// The settings that were changed while the broker ran, by key.
    pub settings: BTreeMap<String, Setting>,
    /// The names of deleted topics that may still have pending messages.
    pub deleted_topics: BTreeMap<TopicId, String>,
    /// The offsets of dead letters that were replayed or purged.
    pub tombstones: BTreeMap<Queue, RoaringTreemap>,
    /// Whether any message has ever had a send-once key.
    pub has_send_once_keys: bool,
    /// How far each import has got, by the id of its source.
    pub imports: BTreeMap<u64, u64>,
    /// The pending messages that an export is handing to another broker.
    pub claim: Claim,
    /// The leaders' terms. A term begins only between two segments, so no record but a snapshot has this.
    pub epoch_history: EpochHistory,
    /// The addresses that the broker has had. Only a start changes them, so only a snapshot has them.
    pub id_addresses: IdAddresses,
}

impl State {
    /// Moves the state past one record.
    pub fn apply(&mut self, record: &Record) {
        self.account_for(record);
        match record {
            Record::Batch(_) | Record::Seal(_) | Record::Snapshot { .. } | Record::KeyCleared { .. } => {}
            Record::Refusals { .. }
            | Record::SendOnceExpired { .. }
            | Record::Recount { .. }
            | Record::Recounted(_) => {}

            Record::Message(message) => match message.placement {
                Placement::Queued { offset } => self.topics.fill(message.queue, offset),
                Placement::Parked { ticket, due } => {
                    self.topics.vouch_for(message.queue);
                    self.open_ticket(ticket, due);
                }
            },
            Record::Release(release) => {
                self.close_ticket(release.ticket, TicketState::Released);
                self.topics.fill(release.queue, release.offset);
            }
            Record::Close {
                ticket,
                reason: CloseReason::Exported | CloseReason::CarriedOut | CloseReason::FoundNothing,
                ..
            } => {
                self.close_ticket(*ticket, TicketState::Released);
            }
            // For every other reason the message will never arrive, even if nobody cancelled it.
            Record::Close { ticket, .. } => self.close_ticket(*ticket, TicketState::Cancelled),
            Record::Move { from, to, .. } => {
                self.close_ticket(*from, TicketState::Moved);
                self.open_ticket(to.ticket, to.entry.time);
            }
            Record::OpenTransaction(transaction) => self.open_transaction(transaction),
            Record::SendOnceInUse => self.has_send_once_keys = true,
            Record::Sweep(sweep) => self.sweeps.add(*sweep),
            Record::Brake(brake) => self.brakes.set(*brake),
            Record::Pause { lane, paused } => self.brakes.pause(*lane, *paused),

            Record::Topic(config) => self.topics.configure(config.clone()),
            Record::TopicPolicy { topic, policy } => self.set_policy(*topic, *policy),
            Record::DeleteTopic(topic) => self.delete_topic(*topic),
            Record::TopicDrained(topic) => {
                self.deleted_topics.remove(topic);
            }
            Record::Trim { index, start, .. } => self.trim(*index, *start),
            Record::Tombstone { queue, offset, .. } => {
                self.tombstones.entry(*queue).or_default().insert(*offset);
            }

            Record::Group { name, config } => {
                self.groups.insert(name.to_string(), *config);
            }
            Record::DeleteGroup { name, with_offsets } => self.delete_group(name, *with_offsets),
            Record::SqlFilter { group, topic, sql } => self.set_sql_filter(group, topic, sql),
            Record::TagFilter { group, topic, tag_hashes } => {
                self.set_tag_filter(group, topic, tag_hashes.as_deref());
            }
            Record::Offset { group, queue, offset } => self.commit_offset(group, *queue, *offset),
            Record::OffsetHistoryEntry { group, queue, entry } => {
                self.offset_history.add(group, *queue, entry.clone());
            }
            Record::DeleteOffsets { group, topic } => self.delete_offsets(group, *topic),

            Record::Lease { group, queue, holder, grant } => self.grant_leases(group, *queue, holder, grant),
            Record::SettleLeases { group, queue, offsets } => self.settle_leases(group, *queue, offsets),
            Record::CancelLease { group, queue, offset, .. } => self.settle_leases(group, *queue, &[*offset]),
            Record::ExtendLeases { group, queue, deadline, extension, offsets } => {
                self.extend_leases(group, *queue, offsets, *deadline, *extension);
            }
            Record::ForgetLeases { group, queue } => self.leases.forget(group, *queue),
            Record::LeaseClock(clock) => self.leases.clock = *clock,
            Record::PopMode { group, topic, is_on } => self.set_pop_mode(group, *topic, *is_on),

            Record::Levels(change) => self.change_levels(change),
            Record::Setting { key, setting } => {
                self.settings.insert(key.to_string(), setting.clone());
            }
            Record::Clock(mark) => self.clock = *mark,
            Record::Doubts(doubts) => self.doubts.clone_from(doubts),
            Record::Imported { source, reached } => {
                self.imports.insert(*source, *reached);
            }
            Record::Claim(claim) => self.claim.clone_from(claim),
        }
    }

    fn delete_topic(&mut self, topic: TopicId) {
        let Some(name) = self.topics.remove(topic) else { return };
        self.delete_offsets_of_topic(topic);
        self.tombstones.retain(|queue, _| queue.topic != topic);
        self.sql_filters.retain(|(_, filtered_topic), _| *filtered_topic != name);
        self.tag_filters.retain(|(_, filtered_topic), _| *filtered_topic != name);
        self.pop_modes.retain(|&(_, popped_topic)| popped_topic != topic);
        self.brakes.topics.remove(&topic);
        self.policies.remove(&topic);
        self.deleted_topics.insert(topic, name);
    }

    fn trim(&mut self, index: IndexId, start: u64) {
        match index {
            IndexId::Lane(lane) => self.lanes.entry(lane).or_default().start = start,
            IndexId::Queue(queue) => {
                self.topics.trim(queue, start);
                self.trim_leases(queue, start);
                if let Some(tombstones) = self.tombstones.get_mut(&queue) {
                    tombstones.remove_range(..start);
                }
            }
        }
    }

    /// Whether the message at this offset has neither expired nor been removed.
    pub fn holds(&self, queue: Queue, offset: u64) -> bool {
        self.topics.span(queue).contains(&offset)
            && !self.tombstones.get(&queue).is_some_and(|tombstones| tombstones.contains(offset))
    }

    /// The number of messages in a queue that have neither expired nor been removed.
    pub fn count_in(&self, queue: Queue) -> u64 {
        let span = self.topics.span(queue);
        let removed = self.tombstones.get(&queue).map_or(0, RoaringTreemap::len);
        // Damage can take the records that filled the queue and leave their tombstones.
        (span.end - span.start).saturating_sub(removed)
    }

    /// The same for the messages before an offset.
    pub fn count_before(&self, queue: Queue, offset: u64) -> u64 {
        let span = self.topics.span(queue);
        let end = offset.clamp(span.start, span.end);
        let tombstones = self.tombstones.get(&queue).zip(end.checked_sub(1));
        (end - span.start).saturating_sub(tombstones.map_or(0, |(tombstones, last)| tombstones.rank(last)))
    }

    /// The first range within `offsets` that has no tombstone.
    pub fn first_live_range(&self, queue: Queue, mut offsets: Range<u64>) -> Range<u64> {
        let Some(tombstones) = self.tombstones.get(&queue) else { return offsets };
        let mut tombstones = tombstones.iter();
        tombstones.advance_to(offsets.start);
        for tombstone in tombstones {
            if tombstone > offsets.start || offsets.is_empty() {
                offsets.end = offsets.end.min(tombstone);
                break;
            }
            offsets.start += 1;
        }
        offsets
    }

    /// An index's offsets, from the oldest that has not expired to the next that will be given out.
    #[inline]
    pub fn span(&self, index: IndexId) -> Range<u64> {
        match index {
            IndexId::Queue(queue) => self.topics.span(queue),
            IndexId::Lane(lane) => self.lanes.get(&lane).map_or(0..0, |lane| lane.start..lane.end),
        }
    }

    /// The index of every queue, and then of every lane.
    pub fn indexes(&self) -> impl Iterator<Item = IndexId> {
        let queues = self.topics.iter().flat_map(Topic::queues).map(IndexId::Queue);
        queues.chain(self.lanes.keys().copied().map(IndexId::Lane))
    }

    /// The position that an offset id names, if this store's broker gave it out: at `own`, at an earlier
    /// address, or as an earlier leader.
    pub fn position_of(&self, own: SocketAddr, id: &str) -> Option<Position> {
        let at_a_leader =
            self.epoch_history.addresses_with(own).find_map(|broker| OffsetId::parse(broker, id));
        at_a_leader.or_else(|| self.id_addresses.position_of(id))
    }

    /// Every address that a message's id may have, at the broker whose address is `own`.
    pub fn addresses_in_ids(&self, own: SocketAddr) -> BTreeSet<SocketAddr> {
        self.epoch_history.addresses_with(own).chain(self.id_addresses.iter()).collect()
    }

    /// Panics if anything that is derived disagrees with what it is derived from.
    fn assert_consistent(&self) {
        let offset_count: usize = self.offsets.values().map(BTreeMap::len).sum();
        assert_eq!(self.offset_count, offset_count, "the count of consumer offsets has drifted");
        self.topics.assert_consistent();
        self.offset_history.assert_consistent();
        self.leases.assert_consistent();
    }
}
