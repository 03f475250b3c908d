//! `duemq levels set`: changes the level table of running brokers.

use anyhow::{Context, Result, ensure};
use duemq_admin::requests::level_table;
use duemq_model::levels::LevelTable;
use duemq_remoting::codes::request;
use serde_json::json;

use crate::brokers::{BrokerConnections, FromBroker};
use crate::options::GlobalOptions;

/// Gives every broker the `new` table. If one cannot be asked or would refuse it, none is changed.
///
/// Without `remap`, a table may only gain levels at its end.
pub fn run(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    new: &LevelTable,
    remap: bool,
) -> Result<()> {
    let old_tables = brokers.ask_each(|broker| level_table(&mut broker.client))?;
    brokers.finish(options).context("nothing was changed")?;
    let is_allowed = remap || old_tables.iter().all(|old| new.extends(&old.value));
    if is_allowed {
        let fields = [("remap", if remap { "true" } else { "false" }.into())];
        let setting = format!("messageDelayLevel={new}");
        brokers.ask_each(|broker| {
            Ok(broker.client.call(request::UPDATE_CONFIG, &fields, setting.as_bytes())?)
        })?;
    }
    for old in old_tables.iter().filter(|old| brokers.is_connected(&old.broker)) {
        let in_force = if is_allowed { new } else { &old.value };
        print_change(options, old, in_force, &new.changes_from(&old.value))?;
    }
    ensure!(is_allowed, "this changes what producers' level numbers mean; add --remap if that is meant");
    Ok(())
}

/// Prints the `changes` that were asked of one broker, and the table that it has `in_force` now.
fn print_change(
    options: &GlobalOptions,
    old: &FromBroker<LevelTable>,
    in_force: &LevelTable,
    changes: &[String],
) -> Result<()> {
    let is_changed = *in_force != old.value;
    let report = json!({ "changed": is_changed, "table": in_force.to_string(), "changes": changes });
    let state = if is_changed { "is now" } else { "stays" };
    let mut lines = changes.to_vec();
    lines.push(format!("The table {state} \"{in_force}\"."));
    options.print(&FromBroker { broker: old.broker.clone(), value: report }, |report| {
        report.label("\n", lines.join("\n"))
    })
}
