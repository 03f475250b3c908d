//! What a replica remembers of itself. The file is beside the log and in no backup, so it goes when the log does.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use duemq_host::storage::FileSystem;
use duemq_model::replication::Replica;
use duemq_store::Storage;
use duemq_store::{Layout, side_file};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub id: u32,
    /// The log is a copy that has never caught up.
    pub is_partial: bool,
    /// Since it last led.
    pub has_followed: bool,
    /// How far this host's clock was ahead of the last leader's time, in microseconds.
    pub clock_lead: i64,
    /// It must not found the group again if etcd forgets it, as others may have more.
    pub has_been_grouped: bool,
    /// It leads for as long as `replicaOf` says this, and that broker has not come back to follow it.
    pub promoted_from: Option<String>,
    /// It was promoted, and no standby has caught up with it since.
    pub is_alone: bool,
}

impl Membership {
    pub fn path(layout: &Layout) -> PathBuf {
        layout.log().join("membership")
    }

    pub fn read(layout: &Layout) -> Result<Membership> {
        match side_file::read(&FileSystem, &Membership::path(layout)) {
            Some(membership) => Ok(membership),
            None => Ok(Membership { id: getrandom::u32()?, ..Membership::default() }),
        }
    }

    pub fn write(&self, layout: &Layout) -> Result<()> {
        let path = Membership::path(layout);
        side_file::write(&FileSystem, &path, self)
            .and_then(|()| FileSystem.sync_directory(layout.log()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn member(&self, address: SocketAddr) -> Replica {
        Replica { address, id: self.id }
    }
}
