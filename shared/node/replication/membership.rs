//! The file `commitlog/membership`.
//!
//! Only ingest reads and writes it. It is replaced whole and synced, so a crash leaves the old or the new.

use std::io;
use std::path::PathBuf;

use duemq_model::replication::Membership;
use duemq_store::{Layout, Storage, Store, side_file};

/// Why a replica cannot take up its role.
#[derive(Debug, thiserror::Error)]
pub enum MembershipError {
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("this store is an unfinished copy: set replicaOf again, or remove it")]
    UnfinishedCopy,
    #[error(
        "this store is a replica in a group, where another may lead: set etcdEndpoints again, \
         or to leave the group for good, delete {}",
        path.display()
    )]
    LeftGroup { path: PathBuf },
    #[error("this store was copied anew while it stood for election, so it does not lead")]
    ElectedAsAnother,
}

/// Writes a leader's membership, and returns when it is on the disk.
pub fn save_membership(store: &Store, membership: &Membership) -> Result<(), MembershipError> {
    write(&*store.storage, &store.layout, membership)
}

pub(super) fn path(layout: &Layout) -> PathBuf {
    layout.log().join("membership")
}

/// `None` if the file is missing or damaged.
pub(super) fn read(storage: &dyn Storage, layout: &Layout) -> Option<Membership> {
    side_file::read(storage, &path(layout))
}

pub(super) fn write(
    storage: &dyn Storage,
    layout: &Layout,
    membership: &Membership,
) -> Result<(), MembershipError> {
    let path = path(layout);
    side_file::write(storage, &path, membership)
        .and_then(|()| storage.sync_directory(layout.log()))
        .map_err(|source| MembershipError::Write { path, source })
}
