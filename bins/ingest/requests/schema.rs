//! The level table as a schema: a level's number keeps its meaning unless somebody says that the change is meant.

use duemq_model::levels::LevelTable;
use duemq_model::state::LevelChange;
use duemq_model::units::Time;
use duemq_remoting::Refusal;
use duemq_remoting::codes::result;

use crate::broker::Broker;

/// The record that a start with this table in `broker.conf` calls for.
pub fn change_at_start(stored: Option<&LevelChange>, file: &LevelTable, time: Time) -> Option<LevelChange> {
    let (table, file_accepted) = match stored {
        Some(stored) if *file == stored.file_seen => return None,
        Some(stored) if !stored.applies(file) => (&stored.table, &stored.file_accepted),
        _ => (file, file),
    };
    Some(LevelChange {
        time,
        table: table.clone(),
        file_accepted: file_accepted.clone(),
        file_seen: file.clone(),
    })
}

impl Broker {
    /// The table in `broker.conf`, if it is an edit that was not applied.
    pub(super) fn unaccepted_table(&self) -> Option<&LevelTable> {
        Some(&self.config.levels).filter(|&file| *file != self.ledger.state().levels().file_accepted)
    }

    pub fn warn_if_table_is_unaccepted(&self) {
        if let Some(file) = self.unaccepted_table() {
            let stored = &self.ledger.state().levels().table;
            log::error!(
                "messageDelayLevel in broker.conf is not applied, because it changes what levels mean ({}); \
                 the table stays \"{stored}\"; undo the edit, or accept it with: duemq levels set --remap \"{file}\"",
                file.changes_from(stored).join(", ")
            );
        }
    }

    /// The record that a request for this table calls for.
    pub(super) fn change_of_levels(
        &self,
        table: LevelTable,
        remap: bool,
    ) -> Result<Option<LevelChange>, Refusal> {
        let stored = self.ledger.state().levels();
        if !table.extends(&stored.table) && !remap {
            let changes = table.changes_from(&stored.table).join(", ");
            let cause =
                format!("nothing was changed; if this is meant, use `duemq levels set --remap`: {changes}");
            return Err(Refusal::new(result::NO_PERMISSION, cause));
        }
        let file_accepted = if table == stored.file_seen { &table } else { &stored.file_accepted }.clone();
        Ok((table != stored.table).then(|| LevelChange {
            time: self.clock.now(),
            table,
            file_accepted,
            ..stored.clone()
        }))
    }
}
