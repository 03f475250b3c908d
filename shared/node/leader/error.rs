//! The failures that end an ingest.

use std::io;
use std::path::PathBuf;

use duemq_store::{RecoveryError, StoreError, WriteError};

use crate::replication::MembershipError;

/// Why a leader cannot start or go on.
///
/// After one of these nobody knows what the disk holds. The shell must send no further response, and end.
#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Membership(#[from] MembershipError),
    #[error("cannot write in {directory}: {cause}")]
    Unwritable { directory: PathBuf, cause: io::Error },
    #[error("cannot reserve disk space: {0}")]
    Reserve(io::Error),
    #[error("cannot map the log: {0}")]
    Map(io::Error),
}
