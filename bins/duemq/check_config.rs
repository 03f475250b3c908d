//! `duemq check-config`: what a start with this file would do, and all that would stop it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use duemq_host::config::{Config, ConfigSource, live};
use duemq_host::process::printable;
use duemq_host::storage::FileSystem;
use duemq_model::access::{Account, Perm};
use duemq_model::names::group_of;
use duemq_model::state::{PERM_WRITE, State};
use duemq_store::Disk;
use duemq_store::log::replay;
use indicatif::HumanBytes;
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
    let source = ConfigSource::read(file.as_deref().or(options.location.config.as_deref()))?;
    let in_file = source.parse()?;
    in_file.check()?;
    in_file.network.check_bind_address()?;
    let mut notes = in_file.warnings.clone();
    let mut config = in_file.clone();
    let state = open_log(&in_file).ok().and_then(|log| replay(&log));
    if let Some(state) = &state {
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
    notes.extend(obstacles_to_sends(&config, state.as_ref())?);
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

/// The settings under which a broker that is started alone takes no send.
fn obstacles_to_sends(config: &Config, state: Option<&State>) -> Result<Vec<String>> {
    let mut obstacles = Vec::from_iter(missing_replicas(config));
    if config.perm & PERM_WRITE == 0 {
        let perm = config.perm;
        obstacles.push(format!("brokerPermission is {perm}: the broker takes no send until it is 6"));
    }
    let mut topics = state.into_iter().flat_map(|state| state.topics.iter());
    if !config.auto_create_topics && topics.all(|topic| group_of(&topic.config.name).is_some()) {
        obstacles.push(
            "autoCreateTopicEnable is false and there is no topic: the broker takes no send until `duemq topic create` makes one".into(),
        );
    }
    if let Some(rules) = config.security.read_rules()?
        && rules.trusted.texts.is_empty()
        && !rules.accounts.values().any(|account| may_send(account))
    {
        obstacles.push(
            "no account in the ACL file has PUB on any topic: the broker takes no send from a client".into(),
        );
    }
    // Before the first start, the store's directories are yet to be made.
    let disk_of = |directory: &Path| {
        directory.ancestors().find_map(|existing| Disk::of(&FileSystem, existing, config.min_free_bytes).ok())
    };
    let mut disks = [config.store.root(), config.store.log()].into_iter().filter_map(disk_of);
    if let Some(Disk { free, floor, .. }) = disks.find(|disk| disk.free < disk.floor) {
        let (free, floor) = (HumanBytes(free), HumanBytes(floor));
        obstacles.push(format!(
            "the store's disk has {free} free: the broker takes no send until it has more than {floor} (diskMinFreeBytes)"
        ));
    }
    Ok(obstacles)
}

fn missing_replicas(Config { replication, .. }: &Config) -> Option<String> {
    let followers = replication.min_in_sync - 1;
    match (&replication.replica_of, &replication.etcd) {
        (Some(leader), _) => Some(format!(
            "replicaOf is set: unless it has been promoted, the broker is a standby, and takes no send while {leader} is away"
        )),
        (None, Some(_)) if followers == 0 => Some(
            "etcdEndpoints is set: the broker takes no send until etcd has given its group a leader".into(),
        ),
        (None, Some(_)) => Some(format!(
            "minInSyncReplicas is {}: the broker takes no send until etcd has given its group a leader and that many replicas are in sync",
            replication.min_in_sync
        )),
        (None, None) if followers == 0 => None,
        (None, None) => Some(format!(
            "brokerRole is SYNC_MASTER: the broker takes no send until it has {}; start duemq with replicaOf on another host, or remove brokerRole",
            if followers == 1 { "a standby" } else { "two standbys" }
        )),
    }
}

fn may_send(account: &Account) -> bool {
    let topics = &account.topics;
    account.may_do_anything()
        || topics
            .listed
            .values()
            .chain([&topics.default])
            .any(|&perm| perm == Perm::PUB || perm == Perm::BOTH)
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
