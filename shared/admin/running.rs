//! Finds the running broker that a command means, by the settings that each broker has published.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use duemq_host::config::keys::variable_of;
use duemq_host::config::{Config, ConfigSource, Override};
use duemq_host::process::Runtime;
use duemq_model::link::Role;

use crate::local::is_ingest_alive;

/// The key of the store, which no two running brokers share.
pub const STORE_KEY: &str = "storePathRootDir";

/// The settings of the running broker that a command with `given` is for. `None` if there is no such broker.
///
/// That broker has the command's file, or like the command has none. Among several, it is the one that has
/// the command's store.
pub fn find(given: &ConfigSource) -> Result<Option<ConfigSource>> {
    let mut found = with_file(given.path.as_deref());
    let choosers = Vec::from_iter(given.overrides.values.iter().filter(|value| tells_brokers_apart(value)));
    found.retain(|running| choosers.iter().all(|chooser| agrees(running, chooser)));

    let own_store = store_of(given);
    if let Some(same) = found.iter().position(|running| store_of(running) == own_store) {
        return Ok(Some(found.swap_remove(same)));
    }
    // A broker with another default store was started with another home directory, and so is not meant.
    found.retain(|running| given.path.is_some() || !running.origins(STORE_KEY).is_empty());
    if found.len() > 1 {
        let mut stores =
            Vec::from_iter(found.iter().filter_map(store_of).map(|root| root.display().to_string()));
        stores.sort();
        bail!("several brokers are running; set {} to one of: {}", variable_of(STORE_KEY), stores.join(", "));
    }
    Ok(found.pop())
}

/// The settings of each running broker of this user that was started with this file, or without any.
pub fn with_file(path: Option<&Path>) -> Vec<ConfigSource> {
    all().filter(|source| source.path.as_deref() == path).collect()
}

/// Fails if the store's variable has chosen a broker that is stopped, and another one listens at its address.
///
/// The stopped broker's other settings may have come from `--set`, and a command must not act on its neighbour.
pub fn refuse_other_broker(config: &Config) -> Result<()> {
    let variable = variable_of(STORE_KEY);
    if std::env::var_os(&variable).is_none_or(|store| store.is_empty()) {
        return Ok(());
    }
    let running = Vec::from_iter(all().filter_map(|source| source.parse().ok()));
    let (store, address) = (real_path(config.store.root()), config.network.local());
    if running.iter().all(|other| real_path(other.store.root()) != store)
        && let Some(other) = running.iter().find(|other| other.network.local() == address)
    {
        bail!(
            "no broker is running with the store {} ({variable}); the one at {address} has the store {}",
            store.display(),
            other.store.root().display()
        );
    }
    Ok(())
}

/// The settings of each running broker of this user.
fn all() -> impl Iterator<Item = ConfigSource> {
    let runtimes = Runtime::from_env().map_or_else(Runtime::all_of_this_user, |named| vec![named]);
    runtimes.into_iter().filter_map(|runtime| settings_in_force(&runtime))
}

/// Whether a command that is given this setting can only mean a broker that has it too.
pub fn tells_brokers_apart(given: &Override) -> bool {
    [STORE_KEY, "listenPort", "bindAddress"].contains(&given.key.as_str())
}

fn store_of(source: &ConfigSource) -> Option<PathBuf> {
    source.parse().ok().map(|config| real_path(config.store.root()))
}

/// The path without `..` and links, so that two ways to write one store are equal.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn settings_in_force(runtime: &Runtime) -> Option<ConfigSource> {
    let source = runtime.settings()?;
    // While ingest is down, `duemq up` still holds what it was given, and will start ingest with it again.
    let is_restarting = || {
        let mut others = Role::all([]).filter_map(|role| runtime.watch(role));
        !source.overrides.values.is_empty()
            && !runtime.is_systemds()
            && others.any(|other| other.owner_is_alive())
    };
    (is_ingest_alive(runtime) || is_restarting()).then_some(source)
}

/// A broker agrees also if it has the same variable and a `--set` overrules it. A command in the broker's
/// container has all of its variables.
fn agrees(running: &ConfigSource, given: &Override) -> bool {
    let is_in_effect = |(key, value): &(&str, String)| *key == given.key && *value == given.value;
    running.overrides.values.contains(given)
        || (given.key == STORE_KEY && store_of(running) == Some(real_path(Path::new(&given.value))))
        || running.parse().is_ok_and(|config| config.in_effect().iter().any(is_in_effect))
}
