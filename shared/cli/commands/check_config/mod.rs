//! `duemq check-config`: what a start with this file would do, and all that would stop it.

mod obstacles;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use duemq_admin::local::open_log;
use duemq_host::config::{Config, ConfigSource, live};
use duemq_model::state::State;
use duemq_store::log::replay;
use serde::Serialize;

use crate::options::GlobalOptions;
use crate::output::printable_lines;

/// The arguments of `duemq check-config`.
#[derive(clap::Args)]
pub struct CheckConfigArgs {
    /// The file to check, if it is not the one that -c or the defaults name
    file: Option<PathBuf>,
}

#[derive(Serialize)]
struct ConfigReport {
    /// The file that was read, if there is one.
    file: Option<String>,
    settings: BTreeMap<&'static str, EffectiveSetting>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct EffectiveSetting {
    value: String,
    from: SettingOrigin,
}

/// Where a setting has its value from. The names are part of `--json`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum SettingOrigin {
    File,
    /// The value was changed while the broker ran.
    Store,
    Default,
}

/// Checks the file as a start does, and prints the settings that the broker would run with.
pub fn run(options: &GlobalOptions, CheckConfigArgs { file }: &CheckConfigArgs) -> Result<()> {
    let source = ConfigSource::read(file.as_deref().or(options.location.config.as_deref()))?;
    let in_file = source.parse()?;
    in_file.check()?;
    in_file.network.check_bind_address()?;

    let mut notes = in_file.warnings.clone();
    let state = open_log(&in_file).ok().and_then(|log| replay(&log));
    let config = match &state {
        Some(state) => with_stored_settings(&source, &in_file, state, &mut notes)?,
        None => in_file.clone(),
    };
    notes.extend(obstacles::to_sends(&config, state.as_ref())?);
    let report = ConfigReport {
        file: source.path.as_ref().map(|path| path.display().to_string()),
        settings: effective_settings(&source, &in_file, &config),
        notes,
    };
    options.print(&report, describe)
}

/// The configuration with what the store overrides. An edit of the levels that would not apply gets a note.
fn with_stored_settings(
    source: &ConfigSource,
    in_file: &Config,
    state: &State,
    notes: &mut Vec<String>,
) -> Result<Config> {
    let mut config = source.parse_with_stored(&state.settings)?;
    let Some(stored) = state.level_history.last() else { return Ok(config) };
    let levels = if stored.applies(&in_file.levels) { &in_file.levels } else { &stored.table };
    config.levels = levels.clone();
    let is_edited = in_file.levels != stored.file_accepted;
    if is_edited && config.levels != in_file.levels {
        let key = live::LEVELS;
        let changes = in_file.levels.changes_from(&stored.table).join(", ");
        notes.push(format!(
            "{key} would not be applied, because it changes what levels mean ({changes}); \
             `duemq levels set --remap` applies it"
        ));
    }
    Ok(config)
}

fn effective_settings(
    source: &ConfigSource,
    in_file: &Config,
    config: &Config,
) -> BTreeMap<&'static str, EffectiveSetting> {
    let mut settings = BTreeMap::new();
    for ((key, value), (_, value_by_file)) in config.in_effect().into_iter().zip(in_file.in_effect()) {
        // Older versions of RocketMQ spell some keys with "maped".
        let spellings = [key, &key.replace("mapped", "maped")];
        let from = if value != value_by_file {
            SettingOrigin::Store
        } else if spellings.iter().any(|key| !source.value(key).is_empty()) {
            SettingOrigin::File
        } else {
            SettingOrigin::Default
        };
        settings.insert(key, EffectiveSetting { value, from });
    }
    settings
}

fn describe(ConfigReport { file, settings, notes }: &ConfigReport) -> String {
    let sections = [
        (SettingOrigin::File, "From the file"),
        (SettingOrigin::Store, "Changed while the broker ran, and kept in the store"),
        (SettingOrigin::Default, "Defaults"),
    ];
    let mut lines = Vec::new();
    for (origin, title) in sections {
        let section: Vec<_> = settings.iter().filter(|(_, setting)| setting.from == origin).collect();
        if !section.is_empty() {
            lines.push(format!("# {title}"));
            lines.extend(section.iter().map(|(key, setting)| format!("{key}={}", setting.value)));
            lines.push(String::new());
        }
    }
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    lines.push(match file {
        Some(file) => format!("{file} loads."),
        None => "There is no file, so all has its default.".into(),
    });
    printable_lines(lines)
}
