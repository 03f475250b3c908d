//! Ingest among its replicas. It starts as a follower if it may be one, and a leader that steps down ends, to be started again.

mod copier;
mod elector;
mod forwarder;
mod leaders_time;
mod membership;
mod replicas;
mod standby;

use anyhow::Result;
use duemq_host::config::Config;
use duemq_host::storage::FileSystem;
use duemq_model::replication::{ReplicaGroup, Term};
use duemq_store::if_found;
use duemq_store::{Recovered, Storage};

pub use elector::Elector;
pub use forwarder::CLIENT_ADDRESS;
pub use membership::Membership;
pub use replicas::Replicas;
pub use standby::Standby;

/// Far more than a standby lags, so that no id of a message that it never got names another.
const GAP_AFTER_FORCE: u64 = 1 << 40;

/// The right to lead.
pub struct Mandate {
    pub membership: Membership,
    /// With the group's record and its revision.
    pub election: Option<(Elector, ReplicaGroup, i64)>,
}

impl Mandate {
    /// The term reaches the log with the new segment.
    pub fn begin_term(
        &self,
        recovered: &mut Recovered,
        config: &Config,
        address: std::net::SocketAddr,
    ) -> Result<()> {
        let last = recovered.state.epoch_history.epoch();
        let (epoch, is_forced) = match &self.election {
            Some((_, group, _)) => (group.epoch, group.forced_epoch > last),
            None => (last + u32::from(self.membership.has_followed), self.membership.has_followed),
        };
        let term = Term { epoch, id: getrandom::u64()?, previous_end: recovered.end, is_forced };
        recovered.state.epoch_history.begin(term, address);
        if is_forced && self.membership.has_followed {
            recovered.next_base = recovered.next_base + GAP_AFTER_FORCE;
        }
        if if_found(std::fs::remove_file(config.store.copied()))?.is_some() {
            FileSystem.sync_directory(config.store.log())?;
        }
        Ok(())
    }
}

/// As after a crash, the next ingest keeps this one's store and addresses.
pub fn restart() -> ! {
    std::process::exit(0)
}
