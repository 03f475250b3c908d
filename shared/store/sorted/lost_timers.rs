//! Finds the open timers that no sorted run has, because their records were damaged before they were sorted.
//! No scheduler would ever offer those.

use std::io;

use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::maintenance::LostTimers;
use duemq_model::units::{Position, Time};
use roaring::RoaringTreemap;

use super::RunSet;
use crate::{Index, Log, ReadMode};

/// The most that one search gives. The next search finds the others.
const MAX_FOUND: usize = 1024;

/// Reads all runs of timers.
/// `open` are the offsets of the open timers, and no loss is known after `lost_until`.
pub fn find_lost_timers(log: &Log, open: &RoaringTreemap, lost_until: Position) -> io::Result<LostTimers> {
    let store = log.store();
    if store.storage.exists(&store.layout.stale_indexes()) {
        return Ok(LostTimers::default());
    }
    let run_set = RunSet::<Parked>::default().reopened(log)?;
    let mut lost = open.clone();
    lost.remove_range(run_set.timers_end()..);
    for run in &run_set.runs {
        for timer in run.from((0, 0), ReadMode::Wait) {
            lost.remove(timer?.ticket.offset);
        }
    }

    let index = Index { store, id: IndexId::Lane(Lane::TIMER) };
    let mut found = Vec::new();
    for offset in lost.iter().take(MAX_FOUND) {
        // If only a move is lost, the lane's index may still lead to the message.
        let entry =
            index.entry(offset)?.filter(|entry| !entry.is_gap() && log.read(entry.position).is_some());
        let ticket = Ticket { lane: Lane::TIMER, offset };
        found.push(Parked { ticket, entry: entry.unwrap_or(Entry::gap(Time::default())) });
    }
    let is_complete = lost.len() <= MAX_FOUND as u64 && run_set.covered() >= lost_until;
    Ok(LostTimers { found, is_complete })
}
