//! The settings that can change while the broker runs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use duemq_model::state::Setting;

use super::file::Settings;
use super::{Config, ConfigSource, LevelOverflow, Origin};

/// The key of the level table, which can change too and has rules of its own.
pub const LEVELS: &str = "messageDelayLevel";
const MAX_VALUE_LEN: usize = 1024;

type ShowValue = fn(&Config) -> String;

/// The other keys that can change, each with a function that shows its value.
pub const KEYS: [(&str, ShowValue); 18] = [
    ("autoCreateSubscriptionGroup", |config| config.auto_create_groups.to_string()),
    ("autoCreateTopicEnable", |config| config.auto_create_topics.to_string()),
    ("brokerPermission", |config| config.perm.to_string()),
    ("dedupWindowSeconds", |config| config.dedup_window.as_secs().to_string()),
    ("defaultTopicQueueNums", |config| config.default_queues.to_string()),
    ("delayLevelOverflow", |config| {
        if config.overflow == LevelOverflow::Clamp { "clamp" } else { "reject" }.into()
    }),
    ("deleteWhen", |config| {
        let hours = (0..24).filter(|hour| config.retention.hours & 1 << hour != 0);
        hours.map(|hour| format!("{hour:02}")).collect::<Vec<_>>().join(";")
    }),
    ("diskMaxUsedSpaceRatio", |config| config.retention.max_used_percent.to_string()),
    ("fileReservedTime", |config| (config.retention.keep.as_secs_f64() / 3600.0).to_string()),
    ("maxMessageSize", |config| config.max_body.to_string()),
    ("timerMaxDelaySec", |config| config.longest_timer.as_secs().to_string()),
    ("topicMaxBytes", |config| config.quotas.max_bytes.unwrap_or(0).to_string()),
    ("topicMaxDelaySeconds", |config| (config.quotas.max_delay_ms.unwrap_or(0) / 1000).to_string()),
    ("topicMaxPendingMessages", |config| config.quotas.max_pending.unwrap_or(0).to_string()),
    ("topicMaxSendsPerSecond", |config| config.quotas.max_sends_per_second.unwrap_or(0).to_string()),
    ("transactionCheckInterval", |config| config.checks.interval.as_millis().to_string()),
    ("transactionCheckMax", |config| config.checks.max.to_string()),
    ("transactionTimeOut", |config| config.checks.first_after.as_millis().to_string()),
];

/// Whether a setting can change while the broker runs.
pub fn can_change(key: &str) -> bool {
    key == LEVELS || KEYS.iter().any(|&(other, _)| other == key)
}

/// Parses the body of a request to change some of these settings.
pub fn requested(lines: &[u8]) -> Result<BTreeMap<String, String>> {
    let settings = Settings::parse(lines)?;
    let keys = KEYS.map(|(key, _)| key);
    for (key, value) in settings.pairs() {
        ensure!(
            can_change(key),
            "{key} cannot change while the broker runs; these can: {LEVELS}, {}",
            keys.join(", ")
        );
        ensure!(value.len() <= MAX_VALUE_LEN, "the value of {key} is longer than {MAX_VALUE_LEN} bytes");
    }
    ensure!(settings.pairs().next().is_some(), "no setting was given");
    Ok(settings.pairs().map(|(key, value)| (key.into(), value.into())).collect())
}

impl ConfigSource {
    /// The file with the changes that were made to a running broker, apart from those that an edit has
    /// overtaken.
    pub fn parse_with_stored(&self, stored: &BTreeMap<String, Setting>) -> Result<Config> {
        let still_valid = stored.iter().filter(|(key, setting)| self.value(key) == setting.in_file);
        self.parse_with(still_valid.map(|(key, setting)| (key, &setting.value)))
    }

    /// The file with some values replaced. Of two changes to one key, the later counts.
    pub fn parse_with<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Config> {
        let mut settings = self.settings()?;
        for (key, value) in changes {
            settings.offer(key, value, Origin::Request);
        }
        self.interpret(settings)
    }
}
