//! What `broker.conf` changes in the units, in systemd's syntax.

use std::path::{Component, Path};

use anyhow::{Context, Result};
use duemq_host::config::{Config, ConfigSource, SYSTEM_FILE};

/// The units' `StateDirectory=`.
const STATE_DIRECTORY: &str = "/var/lib/duemq";

pub struct DropIn {
    pub unit: &'static str,
    /// `None` if the unit is right as shipped.
    pub text: Option<String>,
}

pub fn of(config: &Config) -> Result<Vec<DropIn>> {
    let shipped = ConfigSource { path: Some(SYSTEM_FILE.into()), bytes: Vec::new() }.parse()?;
    let addresses = config.network.listen_addresses();
    let mut socket = String::new();
    if addresses != shipped.network.listen_addresses() {
        socket += "[Socket]\nListenStream=\n";
        socket.extend(addresses.iter().map(|address| format!("ListenStream={address}\n")));
    }

    let mut reader = String::new();
    if config.watchdog != shipped.watchdog {
        reader += &format!("WatchdogSec={}\n", config.watchdog.as_secs());
    }
    let directories = other_directories(config);
    if !directories.is_empty() {
        // They may be under /home, or lead there.
        reader += "ProtectHome=read-only\n";
    }
    let paths = directories.into_iter().map(escape).collect::<Result<Vec<_>>>()?;
    let mut writer = reader.clone();
    // With the "-", ingest starts without the directory and says what is missing.
    writer.extend(paths.iter().map(|path| format!("ReadWritePaths=\"-{path}\"\n")));
    writer.extend(paths.iter().map(|path| format!("[Unit]\nRequiresMountsFor=\"{path}\"\n")));

    let service = |lines: &str| if lines.is_empty() { String::new() } else { format!("[Service]\n{lines}") };
    let units = [
        ("duemq-ingest.socket", socket),
        ("duemq-ingest.service", service(&writer)),
        ("duemq-dispatcher.service", service(&writer)),
        ("duemq-delivery.service", service(&reader)),
        ("duemq-scheduler@.service", service(&reader)),
        ("duemq-console.service", service(&reader)),
        ("duemq-shipper.service", service(&reader)),
    ];
    let with_header = |body: String| {
        (!body.is_empty())
            .then(|| format!("# duemq-configure.service wrote this from {SYSTEM_FILE}.\n{body}"))
    };
    Ok(units.into_iter().map(|(unit, body)| DropIn { unit, text: with_header(body) }).collect())
}

/// The store's directories that are outside `STATE_DIRECTORY`.
pub fn other_directories(config: &Config) -> Vec<&Path> {
    let (root, log) = (config.store.root(), config.store.log());
    let log = Some(log).filter(|log| !log.starts_with(root));
    [root].into_iter().chain(log).filter(|directory| !directory.starts_with(STATE_DIRECTORY)).collect()
}

/// For use between double quotes.
fn escape(path: &Path) -> Result<String> {
    let plain = !path.components().any(|part| part == Component::ParentDir);
    let text = path.to_str().filter(|text| plain && !text.contains(char::is_control));
    let text =
        text.with_context(|| format!("systemd takes no path with .. or control characters: {path:?}"))?;
    Ok(text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(file: &str) -> Result<Vec<String>> {
        let config = ConfigSource { path: Some(SYSTEM_FILE.into()), bytes: file.into() }.parse()?;
        Ok(of(&config)?.into_iter().filter_map(|drop_in| drop_in.text).collect())
    }

    #[test]
    fn the_shipped_file_changes_no_unit() {
        assert!(texts(include_str!("../../../conf/broker.conf")).unwrap().is_empty());
    }

    #[test]
    fn only_writers_may_write_to_a_store_elsewhere() {
        let texts = texts("storePathRootDir=/data/100% \"q\"\nstorePathCommitLog=/fast/log").unwrap();
        let lines = "ReadWritePaths=\"-/data/100%% \\\"q\\\"\"\nReadWritePaths=\"-/fast/log\"\n";
        assert_eq!(
            texts.iter().map(|text| text.contains(lines)).collect::<Vec<_>>(),
            [true, true, false, false, false, false]
        );
    }

    #[test]
    fn a_path_that_systemd_would_misread_is_refused() {
        assert!(texts("storePathRootDir=/data\\nUser=root").is_err());
        assert!(texts("storePathRootDir=../store").is_err());
    }
}
