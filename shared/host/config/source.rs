//! What a configuration is made from: a file, the environment and `--set`.

use std::collections::BTreeSet;
use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::file::Settings;
use super::interpret::interpret;
use super::overrides::{NAME_SERVERS_VARIABLE, Origin, Overrides};
use super::{Config, SYSTEM_FILE, read_small_file, servers};

const NAME_SERVERS_KEY: &str = "namesrvAddr";

/// A configuration as it was read. What it does not give has its default.
#[derive(Clone, Debug, Default)]
pub struct ConfigSource {
    /// The file, if there is one.
    pub path: Option<PathBuf>,
    /// The file's contents.
    pub bytes: Vec<u8>,
    pub overrides: Overrides,
    /// Only the source that a running broker has published has this.
    pub resolved: Option<Resolved>,
}

/// What a start has worked out from its surroundings. Another process, or a later one, might find otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    /// The address in message ids.
    pub address: SocketAddr,
    /// The store, whose default depends on the environment.
    pub store_root: PathBuf,
}

impl ConfigSource {
    /// A file and nothing else.
    pub fn of_file(path: Option<PathBuf>, bytes: Vec<u8>) -> ConfigSource {
        ConfigSource { path, bytes, ..ConfigSource::default() }
    }

    /// Reads all that a start would go by.
    pub fn read(named: Option<&Path>) -> Result<ConfigSource> {
        ConfigSource::read_given(named)?.with_name_servers_variable()
    }

    /// Reads the `DUEMQ_` variables, and the file that is named here or by `DUEMQ_CONF`, else the system's if
    /// there is one. It leaves out `NAMESRV_ADDR`, which can take a look-up of names.
    pub fn read_given(named: Option<&Path>) -> Result<ConfigSource> {
        let overrides = Overrides::from_env()?;
        let from_env = env::var_os("DUEMQ_CONF").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = match named.map(Path::to_path_buf).or(from_env) {
            Some(path) => std::path::absolute(path)?,
            None if Path::new(SYSTEM_FILE).try_exists().unwrap_or(true) => SYSTEM_FILE.into(),
            None => return Ok(ConfigSource { overrides, ..ConfigSource::default() }),
        };
        Ok(ConfigSource { bytes: read_small_file(&path)?, path: Some(path), overrides, resolved: None })
    }

    /// Lets `NAMESRV_ADDR` stand in for a `namesrvAddr` that is not given, as RocketMQ's broker does.
    ///
    /// A shell often has that variable for its clients. If it leads them to this very broker, then the broker
    /// has to be its own name server still, so the variable has no effect.
    pub fn with_name_servers_variable(mut self) -> Result<ConfigSource> {
        let Some(list) = name_servers_in_env() else { return Ok(self) };
        if !self.origins(NAME_SERVERS_KEY).is_empty() {
            return Ok(self);
        }
        let names_this_broker = self.parse().is_ok_and(|alone| {
            servers(&list).is_ok_and(|listed| listed.iter().any(|server| alone.network.is_reached_at(server)))
        });
        if !names_this_broker {
            self.overrides.add(NAME_SERVERS_KEY, &list, Origin::NameServersVariable)?;
        }
        Ok(self)
    }

    /// The configuration that this describes. An error says where the value at fault was given.
    pub fn parse(&self) -> Result<Config> {
        let settings = self.settings()?;
        self.interpret(settings).map_err(|error| {
            let places = match error.downcast_ref::<Origin>() {
                Some(Origin::Line(_)) => Vec::from_iter(self.file_name()),
                Some(_) => Vec::new(),
                // The error is about several keys, which may each be from anywhere.
                None => self.file_name().into_iter().chain(self.names_of_overrides()).collect(),
            };
            if places.is_empty() { error } else { error.context(places.join(", ")) }
        })
    }

    /// The value that counts for a key, or empty if none is given.
    pub fn value(&self, key: &str) -> String {
        let Ok(settings) = self.settings() else { return String::new() };
        let found = settings.pairs().find(|&(other, _)| other == key);
        found.map_or_else(String::new, |(_, value)| value.into())
    }

    /// Each place that gives the key. The first counts, and overrules the others.
    pub fn origins(&self, key: &str) -> Vec<Origin> {
        let in_file = self.file_settings().ok().and_then(|settings| settings.origin(key));
        let overrides = self.overrides.values.iter().filter(|given| given.key == key);
        let all = BTreeSet::from_iter(overrides.map(|given| given.origin.clone()).chain(in_file));
        all.into_iter().rev().collect()
    }

    /// The variables and the `--set` arguments that give a setting, without their values.
    pub fn names_of_overrides(&self) -> BTreeSet<String> {
        let names = self.overrides.values.iter().map(|given| match given.origin {
            Origin::Argument => format!("--set {}", given.key),
            _ => given.origin.to_string(),
        });
        names.collect()
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let mut settings = match self.file_name() {
            Some(name) => self.file_settings().context(name)?,
            None => self.file_settings()?,
        };
        for given in &self.overrides.values {
            settings.offer(&given.key, &given.value, given.origin.clone());
        }
        settings.warnings.extend(self.overrides.warnings.iter().cloned());
        Ok(settings)
    }

    pub(super) fn interpret(&self, settings: Settings) -> Result<Config> {
        interpret(settings, self.path.as_deref(), self.resolved.as_ref())
    }

    fn file_settings(&self) -> Result<Settings> {
        let mut settings = Settings::parse(&self.bytes)?;
        settings.accept_old_spelling()?;
        Ok(settings)
    }

    fn file_name(&self) -> Option<String> {
        self.path.as_ref().map(|path| path.display().to_string())
    }
}

/// The value of `NAMESRV_ADDR`, unless that is missing or blank.
pub fn name_servers_in_env() -> Option<String> {
    let list = env::var_os(NAME_SERVERS_VARIABLE)?.to_string_lossy().trim().to_string();
    (!list.is_empty()).then_some(list)
}
