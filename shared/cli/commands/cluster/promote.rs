//! `duemq promote`: makes this standby the leader, by a file that its ingest looks for.

use std::fs;
use std::thread;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use duemq_admin::local::replica_status;
use duemq_host::config::Config;
use duemq_host::process::{PromotionOrder, Runtime};
use duemq_model::replication::{FORCE_TIMEOUT, ReplicaStatus};
use serde_json::json;

use super::group_state::{NEW_LEADER_POLL_INTERVAL, NEW_LEADER_TIMEOUT, own_replica_status};
use crate::options::GlobalOptions;

const HOLD_NOTICE: &str = "It may lack the old leader's last cancels and releases, so it holds the messages that \
    were pending. `duemq hold` shows which span of time is missing, and `duemq hold end` releases them.";

/// The arguments of `duemq promote`.
#[derive(clap::Args)]
pub struct PromoteArgs {
    /// Also while the leader answers, or in a group with etcd. What this replica lacks is lost, and what was
    /// pending is held
    #[arg(long)]
    force: bool,
}

/// Orders the broker on this host to lead, and waits until it does.
pub fn run(options: &GlobalOptions, PromoteArgs { force }: &PromoteArgs) -> Result<()> {
    let config = options.config()?;
    let status = own_replica_status(&config)?;
    check_may_lead(&config, &status, *force)?;
    let runtime = Runtime::of_store(&config.store);
    runtime.order_promotion(PromotionOrder { is_forced: *force })?;
    let epoch = await_leadership(&runtime)?;

    let may_lack_commits = *force || !status.has_every_commit;
    let mut lines = vec![format!("This broker leads now, in epoch {epoch}.")];
    if may_lack_commits {
        lines.push(HOLD_NOTICE.into());
    }
    let replication = &config.replication;
    if replication.replica_of.is_some() {
        lines.push(
            "Remove replicaOf from its settings, and give the old leader one before it starts again.".into(),
        );
    }
    if replication.may_start_alone {
        lines.push(
            "A commit needs two copies. If no other replica is left, run `duemq cluster shrink`.".into(),
        );
    }
    let report =
        json!({ "broker": config.broker_name, "epoch": epoch, "may_lack_commits": may_lack_commits });
    options.print(&report, |_| lines.join("\n"))
}

fn check_may_lead(config: &Config, status: &ReplicaStatus, force: bool) -> Result<()> {
    ensure!(!status.is_leader, "this broker leads already");
    ensure!(
        status.is_whole,
        "this broker has never caught up with its leader, so its store makes no sense by itself"
    );
    if !force {
        ensure!(
            config.replication.etcd.is_none(),
            "etcd elects this group's leader, and `duemq cluster handover` changes it; \
             add --force if every replica in sync is lost for good"
        );
        ensure!(status.trouble.is_some(), "the leader is at work: stop it first, or add --force");
    }
    Ok(())
}

/// Returns the epoch in which the broker leads. Ingest removes the order's file when it takes the order.
fn await_leadership(runtime: &Runtime) -> Result<u32> {
    let started = Instant::now();
    loop {
        if let Some(status) = replica_status(runtime) {
            if status.is_leader {
                return Ok(status.epoch);
            }
            let has_lapsed = started.elapsed() >= 2 * FORCE_TIMEOUT && !runtime.promotion().exists();
            if has_lapsed && let Some(cause) = status.etcd_trouble {
                bail!("the broker is not promoted, and the order has lapsed: {cause}");
            }
        }
        if started.elapsed() >= NEW_LEADER_TIMEOUT {
            let is_withdrawn = fs::remove_file(runtime.promotion()).is_ok();
            if is_withdrawn {
                bail!("the broker does not answer, and is not promoted");
            }
            bail!("the broker has taken the order, and does not lead yet: see its log");
        }
        thread::sleep(NEW_LEADER_POLL_INTERVAL);
    }
}
