//! Finds the runs that together make up one sorted index.

use std::io;
use std::sync::Arc;

use duemq_model::sorted::{Item, RunName};
use duemq_model::state::LaneEnds;
use duemq_model::units::Position;

use super::{Run, RunDirectory, RunFile};
use crate::{Log, if_found};

/// The runs that cover the log from its start without a gap. A clone shares the open files.
#[derive(Clone)]
pub struct RunSet<T: Item> {
    /// Oldest first.
    pub runs: Vec<Arc<Run<T>>>,
}

impl<T: Item> Default for RunSet<T> {
    fn default() -> Self {
        RunSet { runs: Vec::new() }
    }
}

impl<T: Item> RunSet<T> {
    /// The set as it is on the disk now. It shares with this one the runs that are still the same.
    pub fn reopened(&self, log: &Log) -> io::Result<RunSet<T>> {
        loop {
            if let Some(run_set) = self.open_listed(log)? {
                return Ok(run_set);
            }
        }
    }

    /// `None` if a run was merged away after the listing.
    fn open_listed(&self, log: &Log) -> io::Result<Option<RunSet<T>>> {
        let mut names = T::RUN_SET.list(log.store())?;
        names.retain(|name| name.to <= log.end());
        // A merged run starts where the first of its sources does, and goes further.
        let longest_from = |from| names.iter().filter(|name| name.from == from).max_by_key(|name| name.to);

        let mut run_set = RunSet::default();
        while let Some(&name) = longest_from(run_set.covered()) {
            let Some(run) = self.share_or_open(log, name)? else { return Ok(None) };
            run_set.runs.push(run);
        }
        Ok(Some(run_set))
    }

    /// `None` if the run's file is gone.
    fn share_or_open(&self, log: &Log, name: RunName) -> io::Result<Option<Arc<Run<T>>>> {
        if let Some(known) = self.runs.iter().find(|run| run.name == name && !run.is_removed()) {
            return Ok(Some(known.clone()));
        }
        let store = log.store();
        match if_found(Run::open(log, name))? {
            // A link to nothing would be listed again and again.
            None if store.storage.is_symlink(&name.path(&store.layout)) => Err(name.into_error()),
            run => Ok(run.map(Arc::new)),
        }
    }

    /// The position before which every record is in the runs.
    pub fn covered(&self) -> Position {
        self.runs.last().map_or(Position::default(), |run| run.name.to)
    }

    /// The runs hold no timer from this offset on, and all before it that may be open.
    pub fn timers_end(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.timers_end())
    }

    /// The same for every lane whose tickets the runs hold.
    pub fn lane_ends(&self) -> LaneEnds {
        self.runs.last().map(|run| run.lane_ends().clone()).unwrap_or_default()
    }

    /// Whether the set keeps a removed file on the disk.
    pub fn is_outdated(&self) -> bool {
        self.runs.iter().any(|run| run.is_removed())
    }
}
