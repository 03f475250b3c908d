//! `duemq cluster handover`: names a successor in etcd, and waits until it leads.

use std::net::SocketAddr;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use duemq_host::config::Config;
use duemq_model::replication::{GroupView, Registry, Replica, ReplicaGroup};
use serde_json::json;

use super::group_state::{NEW_LEADER_POLL_INTERVAL, NEW_LEADER_TIMEOUT, read_etcd};
use crate::options::GlobalOptions;

/// Hands this broker's group to the replica at `to`, or to any that is in sync.
pub fn run(options: &GlobalOptions, config: &Config, to: Option<SocketAddr>) -> Result<()> {
    let mut registry = read_etcd(config)?.context(
        "a handover needs etcdEndpoints; without, stop the leader and run `duemq promote` on the standby",
    )?;
    let name = &config.broker_name;
    let view = registry.view(name);
    let led_group = view.group.clone().filter(|_| view.live_leader().is_some());
    let (old, revision) = led_group.context("the group has no leader to hand it over")?;
    let successor = choose_successor(&view, &old, to)?;

    let request = ReplicaGroup { successor: Some(successor), ..old.clone() };
    registry.swap(name, revision, &request)?.context("the group has just changed: try again")?;
    let new = await_new_leader(&mut registry, name, old.epoch)?;

    let leader = new.leader.address;
    let report = json!({ "broker": name, "leader": leader, "epoch": new.epoch });
    options.print(&report, |_| format!("{leader} leads {name} now, in epoch {}.", new.epoch))?;
    ensure!(new.leader == successor, "that is not {}, which was asked", successor.address);
    Ok(())
}

fn choose_successor(view: &GroupView, group: &ReplicaGroup, to: Option<SocketAddr>) -> Result<Replica> {
    ensure!(to != Some(group.leader.address), "{} leads already", group.leader.address);
    let mut candidates = group
        .in_sync
        .iter()
        .copied()
        .filter(|replica| *replica != group.leader && view.presence(replica).is_some());
    match to {
        Some(to) => candidates
            .find(|replica| replica.address == to)
            .with_context(|| format!("{to} is not a replica that is in sync")),
        None => candidates.next().context("no other replica is in sync"),
    }
}

/// Returns the group once a leader after `old_epoch` is at work. On a timeout, the request is withdrawn.
fn await_new_leader(registry: &mut Registry, name: &str, old_epoch: u32) -> Result<ReplicaGroup> {
    let started = Instant::now();
    loop {
        thread::sleep(NEW_LEADER_POLL_INTERVAL);
        // A failure of etcd matters only if it lasts.
        let refreshed = registry.refresh();
        let view = registry.view(name);
        let (group, revision) = view.group.clone().context("etcd has lost the group")?;
        let is_at_work = view.presence(&group.leader).is_some_and(|leader| leader.leads == Some(group.epoch));
        if group.epoch > old_epoch && is_at_work {
            return Ok(group);
        }
        if started.elapsed() >= NEW_LEADER_TIMEOUT {
            refreshed?;
            registry.swap(name, revision, &ReplicaGroup { successor: None, ..group })?;
            bail!(
                "no new leader is at work after {} s, and the request is withdrawn",
                NEW_LEADER_TIMEOUT.as_secs()
            );
        }
    }
}
