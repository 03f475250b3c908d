//! Where the files of sorted runs are, and how a damaged one is reported and removed.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use duemq_model::sorted::{RunName, RunSetId};
use duemq_model::units::Position;

use crate::storage::remove_if_present;
use crate::{Layout, Store, if_found};

/// The directory of a set of runs.
pub trait RunDirectory {
    /// The directory's path.
    fn directory(self, layout: &Layout) -> PathBuf;

    /// The runs in the directory, in any order. A merged run may be listed beside its sources.
    fn list(self, store: &Store) -> io::Result<Vec<RunName>>;
}

impl RunDirectory for RunSetId {
    fn directory(self, layout: &Layout) -> PathBuf {
        layout.indexes().join(match self {
            RunSetId::Keys => "keys",
            RunSetId::Timers => "timers",
            RunSetId::Topics => "topics",
        })
    }

    fn list(self, store: &Store) -> io::Result<Vec<RunName>> {
        let file_names = if_found(store.storage.list(&self.directory(&store.layout)))?.unwrap_or_default();
        Ok(file_names.iter().filter_map(|file_name| parse_name(self, file_name)).collect())
    }
}

fn parse_name(run_set: RunSetId, file_name: &str) -> Option<RunName> {
    let (from, to) = file_name.split_once('-')?;
    let from = Position(from.parse().ok()?);
    let to = Position(to.parse().ok()?);
    (from < to).then_some(RunName { run_set, from, to })
}

/// The file of a run.
pub trait RunFile {
    /// The file's path.
    fn path(&self, layout: &Layout) -> PathBuf;

    /// The error that says that this run is damaged.
    fn into_error(self) -> io::Error;

    /// The run that `error` says is damaged, if it says so.
    fn damaged_by(error: &io::Error) -> Option<RunName>;

    /// Removes the file of a damaged run, which has the dispatcher make it again.
    fn discard(&self, store: &Store) -> io::Result<()>;
}

impl RunFile for RunName {
    fn path(&self, layout: &Layout) -> PathBuf {
        self.run_set.directory(layout).join(format!("{:020}-{:020}", self.from.0, self.to.0))
    }

    fn into_error(self) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, self)
    }

    fn damaged_by(error: &io::Error) -> Option<RunName> {
        error.get_ref()?.downcast_ref().copied()
    }

    fn discard(&self, store: &Store) -> io::Result<()> {
        let path = self.path(&store.layout);
        if remove_if_present(&*store.storage, &path)? {
            log::warn!("{} is damaged: rebuilding it", path.display());
        }
        Ok(())
    }
}
