//! The level table as a schema: a level's number keeps its meaning unless somebody says
//! that the change is meant.

use duemq_model::levels::LevelTable;
use duemq_model::record::Record;
use duemq_model::state::{LevelChange, State};
use duemq_model::units::Time;

use crate::context::{Context, Event, Handled};
use crate::error::Error;

/// Brings the state in line with the table in `broker.conf`, as far as a start may.
pub fn apply_file_at_start(state: &mut State, file: &LevelTable, time: Time) {
    let stored = state.level_history.last();
    let (table, file_accepted) = match stored {
        Some(stored) if *file == stored.file_seen => return,
        Some(stored) if !stored.applies(file) => (&stored.table, &stored.file_accepted),
        _ => (file, file),
    };
    if stored.is_some_and(|stored| stored.table != *table) {
        log::info!("messageDelayLevel adds levels, and the table is now \"{table}\"");
    }
    let change = LevelChange {
        time,
        table: table.clone(),
        file_accepted: file_accepted.clone(),
        file_seen: file.clone(),
    };
    state.apply(&Record::Levels(change));
}

/// The table in `broker.conf`, if it is an edit that was not applied.
pub fn unaccepted<'a>(context: &'a Context) -> Option<&'a LevelTable> {
    Some(&context.settings.levels_in_file).filter(|&file| *file != context.state().levels().file_accepted)
}

pub fn warn_if_unaccepted(context: &Context) {
    let Some(file) = unaccepted(context) else { return };
    let stored = &context.state().levels().table;
    log::error!(
        "messageDelayLevel is not applied, because it changes what levels mean ({}); \
         the table stays \"{stored}\"; undo the edit, or accept it with: duemq levels set --remap \"{file}\"",
        file.changes_from(stored).join(", ")
    );
}

/// Puts a table in force. Without `remap`, it may only add levels.
pub(super) fn change(context: &mut Context, table: LevelTable, remap: bool) -> Handled {
    let stored = context.state().levels();
    if table == stored.table {
        return Ok(());
    }
    if !remap && !table.extends(&stored.table) {
        return Err(Error::LevelsWouldChange { changes: table.changes_from(&stored.table) });
    }
    log::warn!(
        "the levels change from \"{}\" to \"{table}\"; pending messages keep their due times",
        stored.table
    );
    let file_accepted = if table == stored.file_seen { table.clone() } else { stored.file_accepted.clone() };
    let change =
        LevelChange { time: context.time, table, file_accepted, file_seen: stored.file_seen.clone() };
    context.journal.append_twice(&Record::Levels(change));
    context.announce(Event::LanesChanged);
    Ok(())
}
