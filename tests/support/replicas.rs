//! Watching a broker among its replicas.

use duemq_model::replication::ReplicaStatus;

use super::broker::Broker;
use super::wait_for;

/// A leader whose commits wait for its standby, and that standby.
pub fn pair() -> (Broker, Broker) {
    let leader = Broker::start("brokerRole=SYNC_MASTER");
    let standby = Broker::start(&format!("brokerRole=SYNC_MASTER\nreplicaOf={}", leader.address()));
    leader.await_followers(1);
    (leader, standby)
}

impl Broker {
    pub fn standing(&self) -> ReplicaStatus {
        self.runtime()
            .standing()
            .filter(|_| self.pid(duemq_model::link::Role::Ingest).is_some())
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn await_standing(&self, what: &str, fits: impl Fn(&ReplicaStatus) -> bool) -> ReplicaStatus {
        wait_for(what, || Some(self.standing()).filter(&fits))
    }

    /// Asked of the leader.
    #[track_caller]
    pub fn await_followers(&self, count: usize) {
        self.await_standing("followers in sync", |standing| {
            standing.trouble.is_none()
                && standing
                    .followers
                    .iter()
                    .filter(|follower| follower.is_in_sync && follower.is_connected)
                    .count()
                    == count
        });
    }

    #[track_caller]
    pub fn await_trouble(&self, words: &str) {
        self.await_standing(words, |standing| {
            standing.trouble.as_ref().is_some_and(|cause| cause.contains(words))
        });
    }
}
