//! `duemq cluster retire`: removes a stopped group from etcd, so that clients no longer get its routes.

use anyhow::{Context, Result, bail, ensure};
use duemq_host::config::Config;
use serde_json::json;

use super::group_state::read_etcd;
use crate::options::GlobalOptions;
use crate::prompt::confirm;

/// Retires the group that this broker's `broker.conf` names.
pub fn run(options: &GlobalOptions, config: &Config, is_confirmed: bool) -> Result<()> {
    let mut registry =
        read_etcd(config)?.context("only a group can be retired, and etcdEndpoints is not set")?;
    let name = &config.broker_name;
    let view = registry.view(name);
    if let Some(running) = view.present.keys().next() {
        bail!("{running} is running: stop every replica of {name} first");
    }
    if !is_confirmed {
        confirm(&format!("remove {name} and its routes from the cluster {}", config.cluster_name))?;
    }
    ensure!(registry.retire(name, view.revision())?, "the group has just changed: try again");
    options.print(&json!({ "broker": name }), |_| format!("etcd no longer lists {name}."))
}
