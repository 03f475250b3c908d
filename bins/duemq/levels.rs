//! `duemq levels`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_client::Client;
use duemq_model::admin::{LaneReport, LevelsReport};
use duemq_model::levels::{LevelTable, format_delay};
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use serde_json::json;

use crate::context::{Options, local_time, millis, table};
use crate::fleet::{Fleet, Of};
use crate::pending;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change the level table while the broker runs. Pending messages keep their due times
    Set {
        /// Every level's delay, as in "1s 5s 10s 30s 1m"
        #[arg(required = true)]
        table: Vec<String>,
        /// Allow a level to get another delay, or to go
        #[arg(long)]
        remap: bool,
    },
}

pub fn run(options: &Options, command: Option<Command>) -> Result<()> {
    let mut fleet = Fleet::reach(options, None)?;
    match command {
        Some(Command::Set { table, remap }) => set(options, &mut fleet, &table.join(" ").parse()?, remap)?,
        None => {
            for levels in fleet.each(|member| ask(&mut member.client))? {
                options.print(&levels, |levels| levels.label("\n", describe(&levels.value)))?;
            }
        }
    }
    fleet.finish(options)
}

/// The table in force, which need not be the file's.
pub fn table_of(client: &mut Client) -> Result<LevelTable> {
    client.settings()?.remove("messageDelayLevel").unwrap_or_default().parse().map_err(Into::into)
}

/// All brokers take it, or none.
fn set(options: &Options, fleet: &mut Fleet, new: &LevelTable, remap: bool) -> Result<()> {
    let olds = fleet.each(|member| table_of(&mut member.client))?;
    fleet.finish(options).context("nothing was changed")?;
    let is_allowed = remap || olds.iter().all(|old| new.extends(&old.value));
    if is_allowed {
        let (fields, line) =
            ([("remap", if remap { "true" } else { "false" }.into())], format!("messageDelayLevel={new}"));
        fleet.each(|member| Ok(member.client.call(request::UPDATE_CONFIG, &fields, line.as_bytes())?))?;
    }
    for Of { broker, value: old } in
        olds.into_iter().filter(|old| fleet.members.iter().any(|member| member.name == old.broker))
    {
        let (table, changes) = (if is_allowed { new } else { &old }, new.changes_from(&old));
        let value = json!({ "changed": *table != old, "table": table.to_string(), "changes": changes });
        options.print(&Of { broker, value }, |set| {
            let state = if *table == old { "stays" } else { "is now" };
            set.label(
                "\n",
                changes.iter().map(|change| format!("{change}\n")).collect::<String>()
                    + &format!("The table {state} \"{table}\"."),
            )
        })?;
    }
    ensure!(is_allowed, "this changes what producers' level numbers mean; add --remap if that is meant");
    Ok(())
}

fn ask(client: &mut Client) -> Result<LevelsReport> {
    let mut levels: LevelsReport = client.call_json(request::LEVELS, &())?;
    // Without delivery there is no due time, as for the levels.
    if levels.timers.pending > 0
        && let Ok(Some(due)) = pending::next_timer(client)
    {
        levels.timers.next_due_ms = Some(due.millis());
        levels.timers.overdue_ms = Some((levels.now_ms - due.millis()).max(0) as f64);
    }
    Ok(levels)
}

fn describe(levels: &LevelsReport) -> String {
    let of_levels = levels.levels.iter().map(|level| {
        let delay =
            level.delay_ms.map_or("removed".into(), |delay| format_delay(Duration::from_millis(delay)));
        row(level.level.to_string(), delay, &level.lane, false)
    });
    let rows = of_levels.chain([row("timer".into(), "any".into(), &levels.timers, false)]);
    let mut parts =
        vec![table(&["LEVEL", "DELAY", "PENDING", "NEXT DUE", "RELEASED", "LATENESS", ""], &[3, 6], rows)];
    if !levels.brakes.is_empty() {
        let rows = levels.brakes.iter().map(|brake| {
            row(
                brake.topic.clone(),
                brake.per_second.map_or("-".into(), |rate| format!("{rate}/s")),
                &brake.lane,
                true,
            )
        });
        parts.push(table(
            &["BRAKED TOPIC", "THROTTLE", "HELD", "DUE SINCE", "RELEASED", "LATENESS", ""],
            &[0, 3, 6],
            rows,
        ));
    }
    if levels.open_transactions > 0 {
        parts.push(format!(
            "Transactions that are neither committed nor rolled back: {}.",
            levels.open_transactions
        ));
    }
    if !levels.topics_being_deleted.is_empty() {
        parts.push(format!(
            "The pending messages of these deleted topics are being cancelled: {}.",
            levels.topics_being_deleted.join(", ")
        ));
    }
    if levels.clamped > 0 {
        parts
            .push(format!("{} sends asked for a level above the table and got the highest.", levels.clamped));
    }
    if levels.clock_held_back_ms > 0 {
        let step = millis(levels.clock_held_back_ms as f64);
        parts.push(format!(
            "The clock has leapt {step} ahead and is not followed. If it is right: duemq clock accept"
        ));
    }
    if let (Some(Ok(file)), Ok(stored)) =
        (levels.unaccepted_table.as_deref().map(str::parse::<LevelTable>), levels.table.parse())
    {
        parts.push(format!(
            "WARNING: messageDelayLevel in broker.conf is not applied, because it changes what levels mean:\n  {}\n\
             Undo the edit, or accept it with: duemq levels set --remap \"{file}\"",
            file.changes_from(&stored).join("\n  ")
        ));
    }
    parts.join("\n\n")
}

fn row(name: String, setting: String, lane: &LaneReport, is_held: bool) -> Vec<String> {
    let overdue = lane.overdue_ms.filter(|&overdue| overdue > 0.0);
    let note = match () {
        () if lane.paused => "paused",
        () if !lane.scheduler_connected => "its scheduler is down",
        () if !is_held && overdue.is_some_and(|overdue| overdue >= 1000.0) => "overdue",
        () if lane.pending > 0 && lane.next_due_ms.is_none() => "not indexed yet, or delivery is down",
        () => "",
    };
    vec![
        name,
        setting,
        lane.pending.to_string(),
        lane.next_due_ms.map_or("-".into(), |due| local_time(Time::from_millis(due))),
        lane.released.to_string(),
        overdue.or(lane.last_lateness_ms).map_or("-".into(), millis),
        note.into(),
    ]
}
