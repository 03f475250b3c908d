//! Reading the settings of a running broker, and changing those that can be. A change is kept in the log.

use duemq_host::config::{Config, ConfigSource, Flush, live};
use duemq_model::record::Record;
use duemq_model::state::{Setting, State};
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

/// The file with the changes that were made to a running broker, apart from those that an edit has overtaken.
pub fn at_start(source: &ConfigSource, state: &mut State) -> anyhow::Result<Config> {
    state.settings.retain(|key, Setting { value, in_file }| {
        let holds = source.value(key) == *in_file;
        if holds {
            log::info!("{key} is {value}, as it was set while the broker ran; an edit of that key in broker.conf replaces it");
        }
        holds
    });
    source.parse_with_stored(&state.settings)
}

impl Broker {
    pub(super) fn update_config(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let refuse =
            |code| move |error: anyhow::Error| Refusal::new(code, format!("nothing was changed: {error:#}"));
        let mut changes = live::requested(&frame.body).map_err(refuse(result::NO_PERMISSION))?;
        let earlier = self.ledger.state().settings.iter().map(|(key, setting)| (key, &setting.value));
        let config = self.source.parse_with(earlier.chain(&changes)).map_err(refuse(result::ERROR))?;
        if changes.remove(live::LEVELS).is_some()
            && let Some(change) =
                self.change_of_levels(config.levels.clone(), frame.get("remap") == Some("true"))?
        {
            let old = &self.ledger.state().levels().table;
            log::warn!(
                "the levels change from \"{old}\" to \"{}\"; pending messages keep their due times",
                change.table
            );
            self.append_twice(&Record::Levels(change));
            self.needs_tick = true;
        }
        for (key, value) in changes {
            log::warn!("{key} is set to {value}");
            self.append_twice(&Record::Setting {
                key: &key,
                setting: Setting { value, in_file: self.source.value(&key) },
            });
        }
        self.touch_routes();
        self.retention.settings = config.retention.clone();
        self.config = Config { levels: self.config.levels.clone(), ..config };
        self.succeed(caller, &[], &[])
    }

    pub(super) fn read_config(&mut self, caller: Caller) -> Handled {
        let (config, table) = (&self.config, &self.ledger.state().levels().table);
        let fixed = [
            ("brokerClusterName", config.cluster_name.clone()),
            ("brokerName", config.broker_name.clone()),
            ("brokerId", "0".into()),
            ("brokerIP1", self.identity.address.ip().to_string()),
            ("listenPort", self.identity.address.port().to_string()),
            ("flushDiskType", if config.flush == Flush::Sync { "SYNC_FLUSH" } else { "ASYNC_FLUSH" }.into()),
            ("mappedFileSizeCommitLog", config.segment_size.to_string()),
            ("traceTopicEnable", config.creates_trace_topic.to_string()),
            (live::LEVELS, table.to_string()),
        ];
        let settings = fixed.into_iter().chain(live::KEYS.map(|(key, show)| (key, show(config))));
        let text: String = settings.map(|(key, value)| format!("{key}={value}\n")).collect();
        self.succeed(caller, &[("version", self.data_version().to_string().as_str().into())], text.as_bytes())
    }

    /// It grows with every change to anything.
    pub(super) fn data_version(&self) -> serde_json::Value {
        serde_json::json!({ "counter": self.ledger.committed(), "timestamp": self.clock.now().millis() })
    }
}
