//! `duemq check-config`: what a start with this file would do, and all that would stop it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use duemq::config::{Source, live};
use duemq::process::printable;
use duemq::state::State;
use serde::Serialize;

use crate::context::Options;
use crate::offline::open_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to check, if it is not the one that -c or the defaults name
    file: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    file: Option<String>,
    settings: BTreeMap<&'static str, Shown>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Shown {
    value: String,
    /// `file`, `default`, or `store` for what was changed while the broker ran.
    from: &'static str,
}

pub fn run(options: &Options, Arguments { file }: &Arguments) -> Result<()> {
    let source = Source::read(file.as_deref().or(options.location.config.as_deref()))?;
    let in_file = source.parse()?;
    in_file.check()?;
    in_file.network.check_bind_address()?;
    let mut notes = in_file.warnings.clone();
    let mut config = in_file.clone();
    if let Some(state) = open_log(&in_file).ok().and_then(|log| State::of(&log)) {
        config = source.parse_with_stored(&state.settings)?;
        if let Some(stored) = state.level_history.last() {
            config.levels =
                if stored.applies(&in_file.levels) { &in_file.levels } else { &stored.table }.clone();
            if config.levels != in_file.levels && in_file.levels != stored.file_accepted {
                let (key, changes) = (live::LEVELS, in_file.levels.changes_from(&stored.table).join(", "));
                notes.push(format!("{key} would not be applied, because it changes what levels mean ({changes}); `duemq levels set --remap` applies it"));
            }
        }
    }
    let shown =
        config.in_effect().into_iter().zip(in_file.in_effect()).map(|((key, value), (_, as_written))| {
            let is_in_file =
                [key, &key.replace("mapped", "maped")].iter().any(|key| !source.value(key).is_empty());
            let from = match () {
                () if value != as_written => "store",
                () if is_in_file => "file",
                () => "default",
            };
            (key, Shown { value, from })
        });
    let file = source.path.as_ref().map(|path| path.display().to_string());
    options.print(&Report { file, settings: shown.collect(), notes }, describe)
}

fn describe(Report { file, settings, notes }: &Report) -> String {
    let mut lines = Vec::new();
    let sections = [
        ("file", "From the file"),
        ("store", "Changed while the broker ran, and kept in the store"),
        ("default", "Defaults"),
    ];
    for (from, title) in
        sections.into_iter().filter(|(from, _)| settings.values().any(|shown| shown.from == *from))
    {
        lines.push(format!("# {title}"));
        lines.extend(
            settings
                .iter()
                .filter(|(_, shown)| shown.from == from)
                .map(|(key, shown)| format!("{key}={}", shown.value)),
        );
        lines.push(String::new());
    }
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    lines.push(
        file.as_ref()
            .map_or("There is no file, so all has its default.".into(), |file| format!("{file} loads.")),
    );
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
