//! `broker.conf` as ingest uses it: which text a start goes by, and the changes that are laid over it.

use std::collections::BTreeMap;

use anyhow::Result;
use duemq_core::LiveSettings;
use duemq_core::command::ChangeSettings;
use duemq_host::config::{Config, ConfigSource, live};
use duemq_host::process::{Location, Runtime};
use duemq_model::levels::LevelTable;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::settings::Flush;
use duemq_model::state::Setting;
use duemq_remoting::adapter::{SettingsError, SettingsFile};
use duemq_remoting::gateway::ID_ADDRESS;

use crate::core_settings::live_settings;

/// Whether the last ingest of this runtime directory ended in another way than by a clean stop.
pub fn has_crashed(runtime: &Runtime) -> bool {
    runtime.watch(Role::Ingest).is_some_and(|counters| counters.get(Counter::Pid) != 0)
}

/// The file that this start goes by, and what it says.
///
/// An edit that was made while the broker ran must neither keep it down nor move it after a crash.
pub fn read_at_start(location: &Location) -> Result<(ConfigSource, Config)> {
    let parse = |source: ConfigSource| source.parse().map(|config| (source, config));
    let edited = ConfigSource::read(location.config.as_deref()).and_then(parse);
    let Some(runtime) = Runtime::from_env() else { return edited };
    // Each start works out its address anew.
    let published = runtime.settings().map(|source| ConfigSource { resolved: None, ..source });
    let Some(Ok((last_source, last))) = published.map(parse) else { return edited };
    match edited {
        Ok((source, new)) => {
            let has_moved = new.store != last.store || new.network != last.network;
            if !(has_moved && has_crashed(&runtime)) {
                return Ok((source, new));
            }
            log::warn!(
                "a new store or address takes a restart on purpose; going on with the settings of the last start"
            );
        }
        Err(error) => log::error!("{error:#}; going on with the settings of the last start"),
    };
    Ok((last_source, last))
}

/// The text of `broker.conf` at the start. The changes that are made to a running broker are laid over it.
pub struct BrokerConf {
    source: ConfigSource,
}

impl BrokerConf {
    pub fn new(source: ConfigSource) -> BrokerConf {
        BrokerConf { source }
    }

    /// The settings to start with. The stored changes that an edit of the file has overtaken are removed.
    pub fn resume(&self, stored: &mut BTreeMap<String, Setting>) -> Result<LiveSettings> {
        stored.retain(|key, setting| self.source.value(key) == setting.in_file);
        for (key, Setting { value, .. }) in &*stored {
            log::info!(
                "{key} is {value}, as it was set while the broker ran; a new value in broker.conf, the environment or --set replaces it"
            );
        }
        Ok(live_settings(&self.source.parse_with(values_of(stored))?))
    }
}

impl SettingsFile for BrokerConf {
    fn read_request(&self, body: &[u8]) -> Result<BTreeMap<String, String>, SettingsError> {
        live::requested(body).map_err(settings_error)
    }

    fn apply(
        &self,
        mut changes: BTreeMap<String, String>,
        stored: &BTreeMap<String, Setting>,
        remap: bool,
    ) -> Result<ChangeSettings, SettingsError> {
        let config = self.source.parse_with(values_of(stored).chain(&changes)).map_err(settings_error)?;
        let levels = changes.remove(live::LEVELS).map(|_| config.levels.clone());
        let with_file_value = |(key, value): (String, String)| {
            let in_file = self.source.value(&key);
            (key, Setting { value, in_file })
        };
        let changes = changes.into_iter().map(with_file_value).collect();
        Ok(ChangeSettings { changes, result: live_settings(&config), levels, remap })
    }

    fn list(
        &self,
        stored: &BTreeMap<String, Setting>,
        levels: &LevelTable,
    ) -> Result<Vec<(&'static str, String)>, SettingsError> {
        let config = self.source.parse_with(values_of(stored)).map_err(settings_error)?;
        let flush = match config.flush {
            Flush::Sync => "SYNC_FLUSH",
            Flush::Async => "ASYNC_FLUSH",
        };
        let mut settings = vec![
            ("brokerClusterName", config.cluster_name.clone()),
            ("brokerName", config.broker_name.clone()),
            ("brokerId", "0".into()),
            ("brokerIP1", config.network.host()),
            ("listenPort", config.network.port.to_string()),
            (ID_ADDRESS, config.network.advertised().map_err(settings_error)?.to_string()),
            ("flushDiskType", flush.into()),
            ("mappedFileSizeCommitLog", config.segment_size.to_string()),
            ("traceTopicEnable", config.creates_trace_topic.to_string()),
            (live::LEVELS, levels.to_string()),
        ];
        settings.extend(live::KEYS.map(|(key, show)| (key, show(&config))));
        Ok(settings)
    }
}

fn values_of(stored: &BTreeMap<String, Setting>) -> impl Iterator<Item = (&String, &String)> {
    stored.iter().map(|(key, setting)| (key, &setting.value))
}

fn settings_error(error: anyhow::Error) -> SettingsError {
    SettingsError(format!("{error:#}"))
}
