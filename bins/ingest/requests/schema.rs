//! The level table as a schema: a level's number keeps its meaning unless somebody says that the change is meant.

use duemq::config::{self, Flush};
use duemq::levels::LevelTable;
use duemq::log::Record;
use duemq::state::LevelChange;
use duemq::units::Time;
use duemq::wire::codes::result;
use duemq::wire::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

/// The record that a start with this table in `broker.conf` calls for.
pub fn change_at_start(stored: Option<&LevelChange>, file: &LevelTable, time: Time) -> Option<LevelChange> {
    let applies = stored.is_none_or(|stored| *file != stored.file && file.extends(&stored.table));
    applies.then(|| LevelChange { time, table: file.clone(), file: file.clone() })
}

impl Broker {
    /// The table in `broker.conf`, if it is an edit that was not applied.
    pub(super) fn unaccepted_table(&self) -> Option<&LevelTable> {
        Some(&self.config.levels).filter(|&file| *file != self.ledger.state().levels().file)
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

    pub(super) fn update_config(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let table = config::requested_levels(&frame.body)
            .map_err(|error| Refusal::new(result::ERROR, format!("{error:#}")))?;
        let stored = self.ledger.state().levels();
        if !table.extends(&stored.table) && frame.get("remap") != Some("true") {
            let changes = table.changes_from(&stored.table).join(", ");
            let cause =
                format!("nothing was changed; if this is meant, use `duemq levels set --remap`: {changes}");
            return Err(Refusal::new(result::NO_PERMISSION, cause));
        }
        if table != stored.table {
            log::warn!(
                "the levels change from \"{}\" to \"{table}\"; pending messages keep their due times",
                stored.table
            );
            let file = if table == self.config.levels { &table } else { &stored.file }.clone();
            self.append_twice(&Record::Levels(LevelChange { time: self.clock.now(), table, file }));
            self.needs_tick = true;
        }
        self.succeed(caller, &[], &[])
    }

    pub(super) fn read_config(&mut self, caller: Caller) -> Handled {
        let (config, state) = (&self.config, self.ledger.state());
        let settings = [
            ("brokerClusterName", config.cluster_name.clone()),
            ("brokerName", config.broker_name.clone()),
            ("brokerIP1", self.identity.address.ip().to_string()),
            ("listenPort", self.identity.address.port().to_string()),
            ("flushDiskType", if config.flush == Flush::Sync { "SYNC_FLUSH" } else { "ASYNC_FLUSH" }.into()),
            ("autoCreateTopicEnable", config.auto_create_topics.to_string()),
            ("maxMessageSize", config.max_body.to_string()),
            ("messageDelayLevel", state.levels().table.to_string()),
            ("timerMaxDelaySec", config.longest_timer.as_secs().to_string()),
        ];
        let text: String = settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        let version = format!(
            r#"{{"counter":{},"timestamp":{}}}"#,
            state.level_history.len(),
            state.levels().time.millis()
        );
        self.succeed(caller, &[("version", version.as_str().into())], text.as_bytes())
    }
}
