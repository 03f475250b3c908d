//! Indexes in an order other than the log's: messages by key, and timers by due time.
//!
//! Each is a shelf of runs. A run is a sorted file that never changes, made from one stretch of the
//! log. The dispatcher writes and merges them. What is newer than the last run, a reader gets elsewhere.

mod run;
pub mod timers;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

pub use run::{Cursor, Run, RunWriter};

use duemq_model::sorted::{Item, RunName, RunSetId};
use duemq_model::units::Position;

use crate::log::Log;
use crate::{Layout, if_found};

/// The directory of a set of runs.
pub trait RunDirectory {
    fn directory(self, layout: &Layout) -> PathBuf;
    fn list(self, layout: &Layout) -> io::Result<Vec<RunName>>;
}

impl RunDirectory for RunSetId {
    fn directory(self, layout: &Layout) -> PathBuf {
        layout.indexes().join(match self {
            RunSetId::Keys => "keys",
            RunSetId::Timers => "timers",
        })
    }

    fn list(self, layout: &Layout) -> io::Result<Vec<RunName>> {
        let parse = |file_name: &str| {
            let (from, to) = file_name.split_once('-')?;
            Some(RunName {
                run_set: self,
                from: Position(from.parse().ok()?),
                to: Position(to.parse().ok()?),
            })
        };
        let mut names = Vec::new();
        for entry in if_found(fs::read_dir(self.directory(layout)))?.into_iter().flatten() {
            names.extend(entry?.file_name().to_str().and_then(parse).filter(|name| name.from < name.to));
        }
        Ok(names)
    }
}

/// The file of a run.
pub trait RunFile {
    fn path(&self, layout: &Layout) -> PathBuf;
    fn damaged_by(error: &io::Error) -> Option<RunName>;
    fn discard(&self, layout: &Layout) -> io::Result<()>;
    fn into_error(self) -> io::Error;
}

impl RunFile for RunName {
    fn path(&self, layout: &Layout) -> PathBuf {
        self.run_set.directory(layout).join(format!("{:020}-{:020}", self.from.0, self.to.0))
    }

    fn damaged_by(error: &io::Error) -> Option<RunName> {
        error.get_ref()?.downcast_ref().copied()
    }

    /// Has the dispatcher make it again.
    fn discard(&self, layout: &Layout) -> io::Result<()> {
        let path = self.path(layout);
        if if_found(fs::remove_file(&path))?.is_some() {
            log::warn!("{} is damaged: rebuilding it", path.display());
        }
        Ok(())
    }

    fn into_error(self) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, self)
    }
}

/// The runs that cover the log from its start without a gap, oldest first.
pub struct RunSet<T> {
    pub runs: Vec<Arc<Run<T>>>,
}

impl<T> Default for RunSet<T> {
    fn default() -> Self {
        RunSet { runs: Vec::new() }
    }
}

impl<T> Clone for RunSet<T> {
    fn clone(&self) -> Self {
        RunSet { runs: self.runs.clone() }
    }
}

impl<T: Item> RunSet<T> {
    /// The shelf as it is on the disk now. It shares the runs that are still the same.
    pub fn reopened(&self, log: &Log) -> io::Result<RunSet<T>> {
        'listing: loop {
            let (names, mut shelf) = (T::RUN_SET.list(&log.store().layout)?, RunSet::default());
            let next = |from| {
                names
                    .iter()
                    .filter(move |name| name.from == from && name.to <= log.end())
                    .max_by_key(|name| name.to)
            };
            while let Some(&name) = next(shelf.covered()) {
                let known = self.runs.iter().find(|run| run.name == name && !run.is_removed()).cloned();
                match known
                    .map_or_else(|| if_found(Run::open(log, name).map(Arc::new)), |run| Ok(Some(run)))?
                {
                    Some(run) => shelf.runs.push(run),
                    // It was merged after the listing.
                    None if !name.path(&log.store().layout).is_symlink() => continue 'listing,
                    None => return Err(name.into_error()),
                }
            }
            return Ok(shelf);
        }
    }

    pub fn covered(&self) -> Position {
        self.runs.last().map_or(Position::default(), |run| run.name.to)
    }

    /// The runs hold no timer from this offset on, and all before it that may be open.
    pub fn timers_end(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.timers_end())
    }

    /// Whether it keeps a removed file on the disk.
    pub fn is_outdated(&self) -> bool {
        self.runs.iter().any(|run| run.is_removed())
    }
}
