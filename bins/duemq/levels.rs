//! `duemq levels`.

use std::time::Duration;

use anyhow::Result;
use duemq::levels::format_delay;
use duemq::units::Time;
use duemq::wire::admin::{Level, Levels};
use duemq::wire::codes::request;

use crate::context::{Options, connect, local_time, millis, table};

pub fn run(options: &Options) -> Result<()> {
    let levels: Levels = connect(&options.config()?)?.call(request::LEVELS, &[], &[])?.json_body()?;
    options.print(&levels, describe)
}

fn describe(levels: &Levels) -> String {
    let header = ["LEVEL", "DELAY", "PENDING", "NEXT DUE", "RELEASED", "LATENESS", ""];
    let mut text = table(&header, &[3, 6], levels.levels.iter().map(row));
    if levels.clamped > 0 {
        text +=
            &format!("\n\n{} sends asked for a level above the table and got the highest.", levels.clamped);
    }
    if levels.clock_held_back_ms > 0 {
        let step = millis(levels.clock_held_back_ms as f64);
        text += &format!(
            "\n\nThe clock has leapt {step} ahead and is not followed. If it is right: duemq clock accept"
        );
    }
    text
}

fn row(level: &Level) -> Vec<String> {
    let overdue = level.overdue_ms.filter(|&overdue| overdue > 0.0);
    let note = match () {
        () if !level.scheduler_connected => "its scheduler is down",
        () if overdue.is_some_and(|overdue| overdue >= 1000.0) => "overdue",
        () if level.pending > 0 && level.next_due_ms.is_none() => "not indexed yet, or delivery is down",
        () => "",
    };
    vec![
        level.level.to_string(),
        level.delay_ms.map_or("removed".into(), |delay| format_delay(Duration::from_millis(delay))),
        level.pending.to_string(),
        level.next_due_ms.map_or("-".into(), |due| local_time(Time::from_millis(due))),
        level.released.to_string(),
        overdue.or(level.last_lateness_ms).map_or("-".into(), millis),
        note.into(),
    ]
}
