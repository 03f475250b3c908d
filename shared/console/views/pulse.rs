//! What every view shows at its top. It reads only the runtime directory, so it is quick on any store, and
//! the page takes its silence for the console's.

use anyhow::Result;
use duemq_admin::local::replica_status;
use duemq_diagnosis::view::ProcessList;
use duemq_host::clock::wall_time;
use serde_json::{Value, json};

use crate::state::ConsoleState;

/// The host's time, the processes that are not up, and the causes of the holds.
pub fn pulse(console: &ConsoleState) -> Result<Value> {
    let config = console.broker.config()?;
    let processes = ProcessList::read(&console.runtime, &config);
    Ok(json!({
        "broker": config.broker_name,
        "now_ms": wall_time().millis(),
        "not_up": Vec::from_iter(processes.not_up()),
        "holds": processes.hold_causes(),
        "is_follower": replica_status(&console.runtime).is_some_and(|status| !status.is_leader),
        "has_token": console.token.is_some(),
    }))
}
