//! Why a follower's connection to its leader ends.

use std::io;
use std::path::PathBuf;

use duemq_model::replication::AlignmentRefusal;
use duemq_model::units::Position;
use duemq_store::{RecoveryError, ReplicaLogError, StoreError};

use crate::replication::MembershipError;

/// After any of these the shell closes the connection. Unless it `is_fatal`, the follower tries again.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("its epoch, {0}, is over")]
    OldEpoch(u32),
    #[error("this store was copied anew after it had introduced itself")]
    OutdatedIntroduction,
    #[error(
        "{} holds another store than the leader's; decide which of the two to keep, \
         as a follower starts with an empty directory",
        root.display()
    )]
    AnotherStore { root: PathBuf },
    #[error("{cause}; to follow it all the same, move {} away", root.display())]
    Diverged { cause: AlignmentRefusal, root: PathBuf },
    #[error(
        "it lacks what was committed, as after a restore from a backup; run `duemq promote --force` here, \
         or to follow it all the same, move {} away",
        root.display()
    )]
    LeaderLacksCommitted { root: PathBuf },
    #[error(
        "this store is damaged at position {0}, and the leader has not answered the request to mend that"
    )]
    Unmended(Position),
    /// The log has been removed, and the next connection copies the leader's whole.
    #[error("it starts from nothing")]
    Discarded,
    #[error("cannot read the log")]
    Read(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
    #[error(transparent)]
    Write(#[from] ReplicaLogError),
    #[error(transparent)]
    Membership(#[from] MembershipError),
}

impl FetchError {
    /// Whether ingest has to end: after a failed sync, nobody knows what the disk holds.
    pub fn is_fatal(&self) -> bool {
        matches!(self, FetchError::Write(error) if error.is_fatal())
    }
}
