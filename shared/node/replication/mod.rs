//! Ingest among its replicas, until it leads.
//! `docs/replication-protocol.md` describes the protocol.
//!
//! Ingest starts as a follower if it may be one. A leader that steps down ends, and is started again.
//!
//! A follower is three step functions, which the shell runs on separate threads so that neither the disk nor
//! etcd can block the main loop:
//!
//! - The [`Follower`] decides whom to follow, keeps the copy indexed and compacted, and ends in a [`Leadership`].
//! - The [`ReplicaFetcher`] writes what the leader sends, and acknowledges it once it is on the disk.
//! - The [`Elector`] talks to etcd. It goes on working for the leader after an election.

mod elector;
mod fetcher;
mod follower;
mod leadership;
mod membership;
mod other_replicas;

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use duemq_core::replication::FollowerSettings;
use duemq_model::maintenance::ScrubSettings;
use duemq_model::replication::Membership;
use duemq_store::{Layout, Mender, Storage};

pub use elector::{Candidacy, Elector, ElectorInput, ElectorOutput};
pub use fetcher::{FetchError, FetchProgress, Opening, ReplicaFetcher};
pub use follower::{AttemptId, Follower, FollowerCompaction, FollowerInput, FollowerOutput, Promotion};
pub use leadership::Leadership;
pub use membership::{MembershipError, save_membership};
pub use other_replicas::{OtherReplicas, ReplicaNetwork};

/// What `broker.conf` says about this broker's replicas.
#[derive(Clone, Debug)]
pub struct ReplicaSettings {
    /// The address that other replicas know this broker by.
    pub address: SocketAddr,
    /// The host and the port that clients are given, if that is not `address`.
    pub route_address: Option<String>,
    /// Whether followers may connect while this broker leads.
    pub ships: bool,
    /// The leader of a standby, as a host and its `listenPort`.
    pub replica_of: Option<String>,
    /// Whether etcd says who leads.
    pub is_grouped: bool,
    pub followers: FollowerSettings,
    pub scrub: ScrubSettings,
}

/// A replica's settings and files. Unlike a `Store`, it exists before there is a log.
#[derive(Clone)]
pub struct ReplicaSetup {
    pub settings: ReplicaSettings,
    pub storage: Arc<dyn Storage>,
    pub layout: Layout,
    pub mender: Mender,
    /// The source from which `mender` fetches.
    pub other_replicas: Arc<OtherReplicas>,
    /// Names this boot of this host.
    pub boot_id: u64,
}

/// The role in which ingest starts.
pub enum InitialRole {
    Leader(Leadership),
    Follower(Membership),
}

impl ReplicaSetup {
    /// Decides whether ingest leads at once. `new_id` names a replica that has no membership file yet.
    pub fn initial_role(&self, new_id: u32) -> Result<InitialRole, MembershipError> {
        let mut membership = membership::read(&*self.storage, &self.layout)
            .unwrap_or_else(|| Membership { id: new_id, ..Membership::default() });
        let replica_of = &self.settings.replica_of;
        if membership.promoted_from != *replica_of {
            membership.promoted_from = None;
        }
        let follows = self.settings.is_grouped || membership.promoted_from != *replica_of;
        if follows {
            self.save(&membership)?;
            return Ok(InitialRole::Follower(membership));
        }
        if membership.is_partial {
            return Err(MembershipError::UnfinishedCopy);
        }
        let own = membership.replica(self.settings.address);
        let is_last_member =
            !membership.has_had_peer && !membership.has_followed && membership.peers == [own].into();
        if membership.has_been_grouped && !is_last_member {
            return Err(MembershipError::LeftGroup);
        }
        if replica_of.is_some() {
            log::warn!("this broker was promoted: remove replicaOf from broker.conf");
        }
        Ok(InitialRole::Leader(Leadership::new(&self.settings, membership, None)))
    }

    fn save(&self, membership: &Membership) -> Result<(), MembershipError> {
        membership::write(&*self.storage, &self.layout, membership)
    }
}

/// An error and its causes, on one line.
fn describe_error(error: &dyn Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(next) = cause {
        text = format!("{text}: {next}");
        cause = next.source();
    }
    text
}
