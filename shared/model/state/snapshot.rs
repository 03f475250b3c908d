//! The state as the body of a snapshot record: tagged sections, each with its length.

use std::collections::BTreeMap;

use super::{Doubts, Leases, Setting, State};
use crate::record::codec::{Field, get, put_list};
use crate::record::{Record, Stored};

const TOPICS: u8 = 1;
const LANE: u8 = 2;
const GROUP_OFFSETS: u8 = 3;
const LEVELS: u8 = 4;
const CLOCK: u8 = 5;
const SWEEPS: u8 = 6;
const BRAKES: u8 = 7;
const GROUPS: u8 = 8;
const SQL_FILTERS: u8 = 9;
const OPEN_TRANSACTIONS: u8 = 10;
const SETTINGS: u8 = 11;
const DELETED_TOPICS: u8 = 12;
const TOMBSTONES: u8 = 13;
const OFFSET_HISTORY: u8 = 14;
const IMPORTS: u8 = 15;
const CLAIM: u8 = 16;
const EPOCH_HISTORY: u8 = 17;
const TAG_FILTERS: u8 = 18;
const LEASES: u8 = 19;
const POP_MODES: u8 = 20;
const SEND_ONCE_IN_USE: u8 = 21;
const ACCOUNTS: u8 = 22;
const POLICIES: u8 = 23;

impl State {
    /// The body of a snapshot record. The state is borrowed mutably only to compress its bitmaps.
    pub fn snapshot(&mut self) -> Vec<u8> {
        self.assert_consistent();
        for lane in self.lanes.values_mut() {
            lane.optimize();
        }
        let mut out = Vec::new();
        section(&mut out, TOPICS, |out| self.topics.put(out));
        for (lane, state) in &self.lanes {
            section(&mut out, LANE, |out| {
                lane.put(out);
                state.put(out);
            });
        }
        for (group, offsets) in &self.offsets {
            section(&mut out, GROUP_OFFSETS, |out| {
                group.put(out);
                for (queue, offset) in offsets {
                    queue.put(out);
                    offset.put(out);
                }
            });
        }
        section(&mut out, LEVELS, |out| self.level_history.put(out));
        section(&mut out, CLOCK, |out| self.clock.put(out));
        section(&mut out, SWEEPS, |out| self.sweeps.put(out));
        section(&mut out, BRAKES, |out| self.brakes.put(out));
        section(&mut out, GROUPS, |out| self.groups.put(out));
        section(&mut out, SQL_FILTERS, |out| self.sql_filters.put(out));
        section(&mut out, OPEN_TRANSACTIONS, |out| self.open_transactions.put(out));
        section(&mut out, SETTINGS, |out| self.settings_with_doubts().put(out));
        section(&mut out, DELETED_TOPICS, |out| self.deleted_topics.put(out));
        section(&mut out, TOMBSTONES, |out| self.tombstones.put(out));
        // The rest are left out while empty. Release 0.1.0 cannot read a snapshot with tag filters.
        if !self.offset_history.is_empty() {
            section(&mut out, OFFSET_HISTORY, |out| self.offset_history.put(out));
        }
        if !self.epoch_history.terms.is_empty() || !self.id_addresses.is_empty() {
            // The addresses have no section of their own, so that a store of format 3 can have them.
            section(&mut out, EPOCH_HISTORY, |out| {
                self.epoch_history.put(out);
                if !self.id_addresses.is_empty() {
                    self.id_addresses.put(out);
                }
            });
        }
        if !self.imports.is_empty() {
            section(&mut out, IMPORTS, |out| self.imports.put(out));
        }
        if !self.claim.positions.is_empty() {
            section(&mut out, CLAIM, |out| self.claim.put(out));
        }
        if self.leases != Leases::default() {
            section(&mut out, LEASES, |out| self.leases.put(out));
        }
        if !self.pop_modes.is_empty() {
            section(&mut out, POP_MODES, |out| put_list(self.pop_modes.iter(), out));
        }
        if self.has_send_once_keys {
            section(&mut out, SEND_ONCE_IN_USE, |_| {});
        }
        if let Some(accounts) = &self.accounts {
            section(&mut out, ACCOUNTS, |out| accounts.put(out));
        }
        if !self.policies.is_empty() {
            section(&mut out, POLICIES, |out| self.policies.put(out));
        }
        if !self.tag_filters.is_empty() {
            section(&mut out, TAG_FILTERS, |out| self.tag_filters.put(out));
        }
        out
    }

    fn settings_with_doubts(&self) -> BTreeMap<String, Setting> {
        let mut settings = self.settings.clone();
        if self.doubts != Doubts::default() {
            settings.insert(Doubts::SETTING_KEY.into(), self.doubts.to_setting());
        }
        settings
    }

    /// The state in a record, or `None` unless that is an undamaged snapshot.
    pub fn restore(stored: &Stored) -> Option<State> {
        match stored.record {
            Record::Snapshot { state, .. } if stored.body_is_intact() => State::from_snapshot(state),
            _ => None,
        }
    }

    /// Reads what `snapshot` wrote. `None` if it is malformed or has an unknown section.
    pub fn from_snapshot(mut input: &[u8]) -> Option<State> {
        let mut state = State::default();
        while !input.is_empty() {
            let tag: u8 = get(&mut input)?;
            let len: u32 = get(&mut input)?;
            let section = &mut input.split_off(..len as usize)?;
            match tag {
                TOPICS => state.topics = get(section)?,
                LANE => {
                    state.lanes.insert(get(section)?, get(section)?);
                }
                GROUP_OFFSETS => {
                    let group: &str = get(section)?;
                    while !section.is_empty() {
                        state.set_offset(group, get(section)?, get(section)?);
                    }
                }
                LEVELS => state.level_history = get(section)?,
                CLOCK => state.clock = get(section)?,
                SWEEPS => state.sweeps = get(section)?,
                BRAKES => state.brakes = get(section)?,
                GROUPS => state.groups = get(section)?,
                SQL_FILTERS => state.sql_filters = get(section)?,
                OPEN_TRANSACTIONS => state.open_transactions = get(section)?,
                SETTINGS => {
                    state.settings = get(section)?;
                    if let Some(setting) = state.settings.remove(Doubts::SETTING_KEY) {
                        state.doubts = Doubts::from_setting(&setting)?;
                    }
                }
                DELETED_TOPICS => state.deleted_topics = get(section)?,
                TOMBSTONES => state.tombstones = get(section)?,
                OFFSET_HISTORY => state.offset_history = get(section)?,
                EPOCH_HISTORY => {
                    state.epoch_history = get(section)?;
                    if !section.is_empty() {
                        state.id_addresses = get(section)?;
                    }
                }
                IMPORTS => state.imports = get(section)?,
                CLAIM => state.claim = get(section)?,
                LEASES => state.leases = get(section)?,
                POP_MODES => state.pop_modes = get::<Vec<_>>(section)?.into_iter().collect(),
                SEND_ONCE_IN_USE => state.has_send_once_keys = true,
                ACCOUNTS => state.accounts = Some(Box::new(get(section)?)),
                POLICIES => state.policies = get(section)?,
                TAG_FILTERS => state.tag_filters = get(section)?,
                _ => return None,
            }
        }
        Some(state)
    }
}

/// Appends a tag, a length, and whatever `fill` writes.
fn section(out: &mut Vec<u8>, tag: u8, fill: impl FnOnce(&mut Vec<u8>)) {
    tag.put(out);
    0u32.put(out);
    let start = out.len();
    fill(out);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_le_bytes());
}
