//! Where each of a store's files is.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Storage, StoreError};

/// The two directories of a store, which need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    root: PathBuf,
    log: PathBuf,
}

impl Layout {
    /// Without `log`, the log's directory is inside `root`.
    pub fn new(root: PathBuf, log: Option<PathBuf>) -> Layout {
        Layout { log: log.unwrap_or_else(|| root.join("commitlog")), root }
    }

    /// The directory of everything but the log: `storePathRootDir`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The directory of the segments, which may be on another disk: `storePathCommitLog`.
    pub fn log(&self) -> &Path {
        &self.log
    }

    /// The file with the store's format and secret.
    pub fn identity(&self) -> PathBuf {
        self.root.join("identity")
    }

    /// The file with the position of the latest snapshot.
    pub fn snapshot_hint(&self) -> PathBuf {
        self.root.join("snapshot-hint")
    }

    /// The file that tells how far the log and the broker's time have got.
    pub fn progress(&self) -> PathBuf {
        self.root.join("progress")
    }

    /// The file that lists the stretches of the log that nothing could mend.
    pub fn damage(&self) -> PathBuf {
        self.root.join("damage")
    }

    /// The file that tells how far the scrubber has got.
    pub fn scrubbed(&self) -> PathBuf {
        self.root.join("scrubbed")
    }

    /// On a follower, the file that tells how far its copy of the log was on the disk.
    pub fn copied(&self) -> PathBuf {
        self.log.join("copied")
    }

    /// What a replica remembers of itself.
    pub fn membership(&self) -> PathBuf {
        self.log().join("membership")
    }

    /// An empty file that tells the dispatcher that records which it may have indexed were cut off.
    pub fn stale_indexes(&self) -> PathBuf {
        self.root.join("stale-indexes")
    }

    /// In a store that `duemq backup` made, the file that tells when that was.
    pub fn backup_time(&self) -> PathBuf {
        self.root.join("backup-time")
    }

    /// The file that holds disk space for releases.
    pub fn reserve(&self) -> PathBuf {
        self.log.join("reserve")
    }

    /// The directory of everything that the dispatcher derives from the log.
    pub fn indexes(&self) -> PathBuf {
        self.root.join("indexes")
    }

    /// The file that tells how far the indexes are on the disk.
    pub fn index_checkpoint(&self) -> PathBuf {
        self.indexes().join("checkpoint")
    }

    /// Where a segment is prepared. It gets its name only when its opening is on the disk.
    pub(crate) fn unfinished_segment(&self) -> PathBuf {
        self.log.join("segment.new")
    }

    /// Where a compaction writes a segment's new form.
    pub(crate) fn unfinished_compaction(&self) -> PathBuf {
        self.log.join("thin.new")
    }

    /// Where a missing file of the log is made anew.
    pub(crate) fn unfinished_mend(&self) -> PathBuf {
        self.log.join("mend.new")
    }

    /// The directory for records that a follower had and its promoted leader lacked.
    pub(crate) fn cut_off(&self) -> PathBuf {
        self.root.join("cut-off")
    }

    /// Creates both directories and their parents, so that they survive a power cut.
    pub fn create_directories(&self, storage: &dyn Storage) -> Result<(), StoreError> {
        for directory in [&self.root, &self.log] {
            create_durably(storage, directory).map_err(StoreError::io("create", directory))?;
        }
        Ok(())
    }
}

/// Creates a directory and its missing parents, and syncs the name of each.
///
/// An empty directory counts as new: whoever made it may have been killed before it synced the names.
pub(crate) fn create_durably(storage: &dyn Storage, directory: &Path) -> io::Result<()> {
    storage.create_directory(directory)?;
    if !storage.list(directory)?.is_empty() {
        return Ok(());
    }
    for parent in directory.ancestors().skip(1).filter(|parent| storage.exists(parent)) {
        match storage.sync_directory(parent) {
            Err(error) if is_foreign_directory(&error) => {}
            result => result?,
        }
    }
    Ok(())
}

/// Whether a sync has failed because the directory is closed to this user, or its file system takes no
/// writes. The broker has then made nothing in it.
fn is_foreign_directory(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput
    )
}
