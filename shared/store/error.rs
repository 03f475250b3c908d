//! Why a store cannot be opened or changed.

use std::io;
use std::path::{Path, PathBuf};

use duemq_model::segment::FormatError;

/// A failure to find, check or create a store. Each text names the cause, and the remedy if there is one.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The disk refused to `action` the file or directory at `path`.
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{path} {cause}")]
    Format { path: PathBuf, cause: FormatError },
    #[error("the store {root} has no log in {log}: mount its disk or correct storePathCommitLog")]
    MissingLog { root: PathBuf, log: PathBuf },
    #[error("the log in {log} belongs to another store than {root}")]
    ForeignLog { root: PathBuf, log: PathBuf },
    #[error("the store {root} has neither a readable identity nor a readable segment")]
    Unreadable { root: PathBuf },
    /// `key` is the setting that names `directory`.
    #[error("{directory} holds a RocketMQ store, which duemq leaves alone: set {key} to another directory")]
    RocketMqStore { directory: PathBuf, key: &'static str },
}

impl StoreError {
    /// For `map_err`: adds what was being done, and to which file, to an error of the disk.
    pub(crate) fn io<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(io::Error) -> StoreError + 'a {
        move |cause| StoreError::Io { action, path: path.to_owned(), cause }
    }
}
