//! `duemq cluster shrink`: asks in etcd that the group's last replica go on alone, and waits until it does.

use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use duemq_host::config::Config;
use duemq_model::replication::{Registry, ReplicaGroup};
use serde_json::json;

use super::group_state::{NEW_LEADER_POLL_INTERVAL, NEW_LEADER_TIMEOUT, read_etcd};
use crate::options::GlobalOptions;
use crate::prompt::confirm;

/// Shrinks this broker's group to the one replica that is running.
pub fn run(options: &GlobalOptions, config: &Config, is_confirmed: bool) -> Result<()> {
    let mut registry = read_etcd(config)?.context("only a group can shrink, and etcdEndpoints is not set")?;
    let replication = &config.replication;
    ensure!(
        replication.may_start_alone || replication.min_in_sync == 1,
        "minInSyncReplicas is {}: remove that setting, and restart the broker",
        replication.min_in_sync
    );
    let name = &config.broker_name;
    let view = registry.view(name);
    let (record, revision) = view.group.clone().context("etcd has no record of the group")?;
    let last = match Vec::from_iter(view.present.keys())[..] {
        [last] => *last,
        [] => bail!("no replica of the group is running"),
        ref several => bail!("{} replicas are running: stop all but one", several.len()),
    };
    if !is_confirmed {
        confirm(&format!("let {last} acknowledge what no other replica has"))?;
    }

    let request = ReplicaGroup { is_shrinking: true, ..record };
    registry.swap(name, revision, &request)?.context("the group has just changed: try again")?;
    await_lone_leader(&mut registry, name)?;
    let report = json!({ "broker": name, "leader": last });
    options.print(&report, |_| format!("{last} commits alone now, until another replica is in sync."))
}

/// On a timeout, the request is withdrawn.
fn await_lone_leader(registry: &mut Registry, name: &str) -> Result<()> {
    let started = Instant::now();
    loop {
        thread::sleep(NEW_LEADER_POLL_INTERVAL);
        // A failure of etcd matters only if it lasts.
        let refreshed = registry.refresh();
        let view = registry.view(name);
        let (record, revision) = view.group.clone().context("etcd has lost the group")?;
        let leader = view.presence(&record.leader);
        let is_at_work =
            leader.is_some_and(|shown| shown.leads == Some(record.epoch) && shown.trouble.is_none());
        if refreshed.is_ok() && !record.is_shrinking && record.in_sync.len() == 1 && is_at_work {
            return Ok(());
        }
        if started.elapsed() >= NEW_LEADER_TIMEOUT {
            refreshed?;
            registry.swap(name, revision, &ReplicaGroup { is_shrinking: false, ..record })?;
            let trouble = view.present.values().find_map(|presence| presence.trouble.as_deref());
            bail!(
                "the group has not shrunk, and the request is withdrawn: {}",
                trouble.unwrap_or("see its log")
            );
        }
    }
}
