//! The metrics of a broker that may have replicas.

use duemq_model::replication::{FollowerStatus, ReplicaStatus};

use super::families::{MetricFamilies, Sample, one_label};

/// Adds this replica's role and lag, and those of a leader's followers.
pub fn collect(families: &mut MetricFamilies, status: &ReplicaStatus) {
    let mut add = |name, help, value: u64| families.add(name, help, Sample::gauge(value));
    add("replica_is_leader", "Whether this broker leads its group.", status.is_leader.into());
    add("replica_epoch", "The epoch in which it leads or follows.", status.epoch.into());
    add("replica_in_sync", "Whether it has all that is committed.", status.is_in_sync.into());
    add("replica_lag_bytes", "What it lacks of the committed log.", status.lag_bytes);
    add(
        "replica_stalled",
        "Whether a leader refuses requests, or a follower copies nothing.",
        status.trouble.is_some().into(),
    );
    add("replica_etcd_failing", "Whether etcd does not answer it.", status.etcd_trouble.is_some().into());

    let mut add_for_followers = |name, help, value_of: fn(&FollowerStatus) -> u64| {
        let labelled = |follower: &FollowerStatus| {
            (one_label("follower", follower.address), Sample::gauge(value_of(follower)))
        };
        families.add_labelled(name, help, status.followers.iter().map(labelled));
    };
    add_for_followers("follower_in_sync", "Whether the leader's follower is in sync.", |follower| {
        follower.is_in_sync.into()
    });
    add_for_followers("follower_lag_bytes", "What it lacked when it last spoke.", |follower| {
        follower.lag_bytes
    });
}
