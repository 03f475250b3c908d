//! Watching a broker among its replicas.

use duemq_model::link::Role;
use duemq_model::replication::ReplicaStatus;
use duemq_model::state::HoldCause;

use super::Broker;
use crate::support::wait_for;

impl Broker {
    /// What ingest has published about its place in the group. It is all defaults while ingest is down.
    pub fn replica_status(&self) -> ReplicaStatus {
        let published = self.runtime().standing();
        published.filter(|_| self.pid(Role::Ingest).is_some()).unwrap_or_default()
    }

    /// Waits until the status satisfies `is_wanted`, and returns it.
    #[track_caller]
    pub fn await_replica_status(
        &self,
        what: &str,
        is_wanted: impl Fn(&ReplicaStatus) -> bool,
    ) -> ReplicaStatus {
        wait_for(what, || Some(self.replica_status()).filter(&is_wanted))
    }

    /// Waits until this leader is in no trouble, and has exactly so many followers connected and in sync.
    #[track_caller]
    pub fn await_followers(&self, count: usize) {
        self.await_replica_status("followers in sync", |status| {
            status.trouble.is_none() && followers_in_sync(status) == count
        });
    }

    /// The causes of the holds that the leader has.
    pub fn hold_causes(&self) -> Vec<HoldCause> {
        self.levels().hold.holds.iter().map(|hold| hold.id.cause).collect()
    }

    /// Waits until the status names a trouble that contains `words`.
    #[track_caller]
    pub fn await_trouble(&self, words: &str) {
        self.await_replica_status(words, |status| {
            status.trouble.as_ref().is_some_and(|cause| cause.contains(words))
        });
    }
}

/// How many of a leader's followers are both connected and in sync.
pub fn followers_in_sync(status: &ReplicaStatus) -> usize {
    status.followers.iter().filter(|follower| follower.is_in_sync && follower.is_connected).count()
}

/// Starts a leader whose commits wait for its standby, and that standby.
pub fn leader_and_standby() -> (Broker, Broker) {
    let leader = Broker::start("brokerRole=SYNC_MASTER");
    let standby = Broker::start(&format!("brokerRole=SYNC_MASTER\nreplicaOf={}", leader.address()));
    leader.await_followers(1);
    (leader, standby)
}

/// Waits until one of `brokers` leads in an epoch beyond `epoch`.
/// Returns the newest leader's index and epoch.
#[track_caller]
pub fn leader_after(brokers: &[Broker], epoch: u32) -> (usize, u32) {
    wait_for("a new leader", || {
        let statuses = brokers.iter().map(Broker::replica_status).enumerate();
        let leaders = statuses.filter(|(_, status)| status.is_leader && status.epoch > epoch);
        leaders.map(|(index, status)| (index, status.epoch)).max_by_key(|&(_, epoch)| epoch)
    })
}
