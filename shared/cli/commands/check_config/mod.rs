//! `duemq check-config`: what a start with this file would do, and all that would stop it.

mod obstacles;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use duemq_admin::local::{LocalBroker, open_log};
use duemq_admin::running;
use duemq_host::config::{
    Config, ConfigSource, NAME_SERVERS_VARIABLE, Origin, Overrides, live, name_servers_in_env,
};
use duemq_model::state::State;
use duemq_store::log::replay;
use serde::Serialize;

use crate::options::{GlobalOptions, SetArgs};
use crate::output::printable_lines;

/// The arguments of `duemq check-config`.
#[derive(clap::Args)]
pub struct CheckConfigArgs {
    /// The file to check, if it is not the one that -c or the defaults name
    file: Option<PathBuf>,
    #[command(flatten)]
    settings: SetArgs,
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
    /// The line of the file, if the value is from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// The variable's name, if the value is from the environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    variable: Option<String>,
    /// The other places that give the key, in vain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrules: Vec<String>,
}

impl EffectiveSetting {
    /// The first of `origins` has given the value.
    fn new(value: String, origins: &[Origin]) -> EffectiveSetting {
        let (from, line, variable) = match origins.first() {
            None => (SettingOrigin::Default, None, None),
            Some(&Origin::Line(number)) => (SettingOrigin::File, Some(number), None),
            Some(origin @ (Origin::Variable(_) | Origin::NameServersVariable)) => {
                (SettingOrigin::Environment, None, Some(origin.to_string()))
            }
            Some(Origin::Argument) => (SettingOrigin::CommandLine, None, None),
            Some(Origin::Request) => (SettingOrigin::Store, None, None),
        };
        let overrules = origins.iter().skip(1).map(Origin::to_string).collect();
        EffectiveSetting { value, from, line, variable, overrules }
    }

    /// The setting as a line of a file, with a comment on where it was given.
    fn describe(&self, key: &str) -> String {
        let mut remarks = Vec::from_iter(self.line.map(|number| Origin::Line(number).to_string()));
        remarks.extend(self.variable.clone());
        if self.from == SettingOrigin::CommandLine {
            remarks.push(Origin::Argument.to_string());
        }
        if !self.overrules.is_empty() {
            remarks.push(format!("in place of {}", self.overrules.join(" and ")));
        }
        let line = format!("{key}={}", self.value);
        if remarks.is_empty() { line } else { format!("{line:<40}  # {}", remarks.join(", ")) }
    }
}

/// Where a setting has its value from. The names are part of `--json`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum SettingOrigin {
    CommandLine,
    Environment,
    File,
    /// The value was changed while the broker ran.
    Store,
    Default,
}

/// Checks the file as a start does, and prints the settings that the broker would run with.
pub fn run(options: &GlobalOptions, args: &CheckConfigArgs) -> Result<()> {
    let mut notes = Vec::new();
    let source = read_source(options, args, &mut notes)?;
    let in_file = source.parse()?;
    in_file.check()?;
    in_file.network.check_bind_address()?;

    notes.extend(in_file.warnings.clone());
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

/// With `--set`, this is what `duemq up` would go by with the same arguments. Without, it is what the running
/// broker would go by if it were started again.
fn read_source(
    options: &GlobalOptions,
    args: &CheckConfigArgs,
    notes: &mut Vec<String>,
) -> Result<ConfigSource> {
    // These come first, because the value in `--set listenPort 20911` would be taken for the file.
    let mut arguments = Overrides::default();
    arguments.add_arguments(&args.settings.set)?;
    let file = args.file.clone().or(options.location.config.clone());
    let mut given = ConfigSource::read_given(file.as_deref())?;
    if args.settings.set.is_empty()
        && let Some(running) = running::find(&given)?
    {
        let names = Vec::from_iter(running.names_of_overrides());
        if !names.is_empty() {
            notes.push(format!("this includes what the running broker was given: {}", names.join(", ")));
        }
        return LocalBroker::new(file).next_source();
    }
    given.overrides.extend(arguments);
    let source = given.with_name_servers_variable()?;
    if name_servers_in_env().is_some() && source.origins("namesrvAddr").is_empty() {
        notes
            .push(format!("{NAME_SERVERS_VARIABLE} names this very broker, which stays its own name server"));
    }
    Ok(source)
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
        let mut origins = source.origins(key);
        // RocketMQ's listing has some keys without a value, which means the default.
        if origins.len() == 1 && source.value(key).is_empty() {
            origins.clear();
        }
        if value != value_by_file && live::can_change(key) {
            origins.insert(0, Origin::Request);
        }
        settings.insert(key, EffectiveSetting::new(value, &origins));
    }
    settings
}

fn describe(ConfigReport { file, settings, notes }: &ConfigReport) -> String {
    let sections = [
        (SettingOrigin::CommandLine, "From the command line"),
        (SettingOrigin::Environment, "From the environment"),
        (SettingOrigin::File, "From the file"),
        (SettingOrigin::Store, "Changed while the broker ran, and kept in the store"),
        (SettingOrigin::Default, "Defaults"),
    ];
    let mut lines = Vec::new();
    for (origin, title) in sections {
        let section: Vec<_> = settings.iter().filter(|(_, setting)| setting.from == origin).collect();
        if !section.is_empty() {
            lines.push(format!("# {title}"));
            lines.extend(section.iter().map(|(key, setting)| setting.describe(key)));
            lines.push(String::new());
        }
    }
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    lines.push(match file {
        Some(file) => format!("{file} loads."),
        None => "There is no file, and the settings load.".into(),
    });
    printable_lines(lines)
}
