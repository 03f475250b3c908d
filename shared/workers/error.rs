//! The failures that end a worker's process.

use std::io;
use std::path::PathBuf;

use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;

/// A failure of the storage that a worker cannot work around. Damaged files are not among these:
/// workers report them to ingest, and the dispatcher rebuilds them.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// The log's segments could not be listed or mapped.
    #[error("cannot open the log")]
    OpenLog(#[source] io::Error),
    /// A scheduler could not read its lane.
    #[error("cannot read the lane {0}")]
    ReadLane(Lane, #[source] io::Error),
    /// The dispatcher could not read the entries that it is to repair.
    #[error("cannot read the index {0}")]
    ReadIndex(IndexId, #[source] io::Error),
    /// The dispatcher could not write to this index file.
    #[error("cannot write {}", .0.display())]
    WriteIndex(PathBuf, #[source] io::Error),
    /// The dispatcher could not free the space of expired entries.
    #[error("cannot trim the index {0}")]
    TrimIndex(IndexId, #[source] io::Error),
    /// The dispatcher could not remove the indexes of a deleted topic.
    #[error("cannot remove a deleted topic's indexes")]
    RemoveTopicIndexes(#[source] io::Error),
    /// The dispatcher could not remove indexes that do not belong to this log.
    #[error("cannot remove the indexes")]
    RemoveIndexes(#[source] io::Error),
    /// A checkpoint failed.
    #[error("cannot sync the indexes")]
    SyncIndexes(#[source] io::Error),
}
