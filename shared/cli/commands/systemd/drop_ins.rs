//! What `broker.conf` changes in the units, in systemd's syntax.

use std::path::{Component, Path};

use anyhow::{Result, bail};
use duemq_host::config::{Config, ConfigSource, SYSTEM_FILE};

/// The units' `StateDirectory=`.
const STATE_DIRECTORY: &str = "/var/lib/duemq";

/// The lines that one unit needs besides those that it is shipped with.
pub struct DropIn {
    pub unit: &'static str,
    /// `None` if the unit is right as shipped.
    pub text: Option<String>,
}

/// The drop-in of each unit, for a broker with `config`.
pub fn of(config: &Config) -> Result<Vec<DropIn>> {
    let shipped = ConfigSource::of_file(Some(SYSTEM_FILE.into()), Vec::new()).parse()?;
    let for_readers = service_lines(config, &shipped);
    let for_writers = for_readers.clone() + &write_access_lines(config)?;
    let service = |unit, lines: &str| drop_in(unit, "Service", lines);
    Ok(vec![
        drop_in("duemq-ingest.socket", "Socket", &socket_lines(config, &shipped)),
        service("duemq-ingest.service", &for_writers),
        service("duemq-dispatcher.service", &for_writers),
        service("duemq-delivery.service", &for_readers),
        service("duemq-scheduler@.service", &for_readers),
        service("duemq-console.service", &for_readers),
        service("duemq-shipper.service", &for_readers),
        service("duemq-gateway.service", &for_readers),
    ])
}

fn drop_in(unit: &'static str, section: &str, lines: &str) -> DropIn {
    let text = format!("# duemq-configure.service wrote this from {SYSTEM_FILE}.\n[{section}]\n{lines}");
    DropIn { unit, text: (!lines.is_empty()).then_some(text) }
}

fn socket_lines(config: &Config, shipped: &Config) -> String {
    let addresses = config.network.listen_addresses();
    if addresses == shipped.network.listen_addresses() {
        return String::new();
    }
    // The empty value drops the shipped addresses.
    let mut lines = String::from("ListenStream=\n");
    lines.extend(addresses.iter().map(|address| format!("ListenStream={address}\n")));
    lines
}

/// What every service needs.
fn service_lines(config: &Config, shipped: &Config) -> String {
    let mut lines = String::new();
    if config.watchdog != shipped.watchdog {
        lines += &format!("WatchdogSec={}\n", config.watchdog.as_secs());
    }
    if !other_directories(config).is_empty() {
        // The store may be under /home, or lead there.
        lines += "ProtectHome=read-only\n";
    }
    lines
}

/// What the services that write to the store need besides.
fn write_access_lines(config: &Config) -> Result<String> {
    let paths = other_directories(config).into_iter().map(escape).collect::<Result<Vec<_>>>()?;
    // With the "-", ingest starts without the directory and says what is missing.
    let mut lines: String = paths.iter().map(|path| format!("ReadWritePaths=\"-{path}\"\n")).collect();
    lines.extend(paths.iter().map(|path| format!("[Unit]\nRequiresMountsFor=\"{path}\"\n")));
    Ok(lines)
}

/// The store's directories that are outside `STATE_DIRECTORY`.
pub fn other_directories(config: &Config) -> Vec<&Path> {
    let mut directories = vec![config.store.root()];
    if !config.store.log().starts_with(config.store.root()) {
        directories.push(config.store.log());
    }
    directories.retain(|directory| !directory.starts_with(STATE_DIRECTORY));
    directories
}

/// Escapes a path for use between double quotes.
fn escape(path: &Path) -> Result<String> {
    let has_parent_step = path.components().any(|part| part == Component::ParentDir);
    let Some(text) = path.to_str().filter(|text| !has_parent_step && !text.contains(char::is_control)) else {
        bail!("systemd takes no path with .. or control characters: {path:?}");
    };
    Ok(text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(file: &str) -> Result<Vec<String>> {
        let config = ConfigSource::of_file(Some(SYSTEM_FILE.into()), file.into()).parse()?;
        Ok(of(&config)?.into_iter().filter_map(|drop_in| drop_in.text).collect())
    }

    #[test]
    fn the_shipped_file_changes_no_unit() {
        assert!(texts(include_str!("../../../../conf/broker.conf")).unwrap().is_empty());
    }

    #[test]
    fn only_writers_may_write_to_a_store_elsewhere() {
        let texts = texts("storePathRootDir=/data/100% \"q\"\nstorePathCommitLog=/fast/log").unwrap();
        let lines = "ReadWritePaths=\"-/data/100%% \\\"q\\\"\"\nReadWritePaths=\"-/fast/log\"\n";
        assert_eq!(
            texts.iter().map(|text| text.contains(lines)).collect::<Vec<_>>(),
            [true, true, false, false, false, false, false]
        );
    }

    #[test]
    fn a_path_that_systemd_would_misread_is_refused() {
        assert!(texts("storePathRootDir=/data\\nUser=root").is_err());
        assert!(texts("storePathRootDir=../store").is_err());
    }
}
