//! Keys that are not duemq's: RocketMQ's, those of folklore, and misspellings.

use anyhow::{Result, bail, ensure};

use super::file::Settings;
use super::keys::{self, VARIABLE_PREFIX, variable_of};
use super::overrides::Origin;
use super::values::{boolean, number};

const ROCKETMQ_KEYS: &str = include_str!("rocketmq-keys.txt");

const IN_THE_STORE: &str = "all but the log is under storePathRootDir";
const FOR_THE_HOST: &str = "it is a sysctl for the whole host; ingest.dirtyRatio bounds one process";
/// Keys that articles give as settings, and that no RocketMQ from 4.2 on reads from its file.
const FOLKLORE: [(&str, &str); 9] = [
    ("abortFile", IN_THE_STORE),
    ("storeCheckpoint", IN_THE_STORE),
    ("storePathConsumeQueue", IN_THE_STORE),
    ("storePathIndex", IN_THE_STORE),
    ("checkTransactionMessageEnable", "open transactions are always checked"),
    ("scheduleAsyncEnable", "every level has a process of its own"),
    ("maxDelayLevel", "the highest level is the last in messageDelayLevel"),
    ("vm.dirty_ratio", FOR_THE_HOST),
    ("vm.dirty_background_ratio", FOR_THE_HOST),
];

const NO_ACCESS_CONTROL: &str =
    "duemq has RocketMQ's first kind of access control only: write aclEnable=true";
const NO_REPLICAS: &str =
    "duemq has other settings for replicas: replicaOf or etcdEndpoints, and minInSyncReplicas";
/// Switches of RocketMQ whose promise duemq would not keep, each with what to do instead.
const SWITCHES_NOT_KEPT: [(&str, &str); 7] = [
    ("authenticationEnabled", NO_ACCESS_CONTROL),
    ("authorizationEnabled", NO_ACCESS_CONTROL),
    ("enableDLegerCommitLog", NO_REPLICAS),
    ("enableControllerMode", NO_REPLICAS),
    ("enableLmq", "duemq has no light message queues"),
    ("enableMultiDispatch", "duemq puts a message in one queue only"),
    ("rejectTransactionMessage", "duemq would accept transactions"),
];

/// RocketMQ's counts of replicas, which duemq would not keep above 1.
const COUNTS_NOT_KEPT: [&str; 2] = ["totalReplicas", "inSyncReplicas"];

/// The keys that stop a start if they ask for what duemq lacks.
pub fn refused_keys() -> impl Iterator<Item = &'static str> {
    SWITCHES_NOT_KEPT.into_iter().map(|(key, _)| key).chain(COUNTS_NOT_KEPT)
}

/// The keys that articles give as settings, and that have no effect here or in RocketMQ.
pub fn folklore_keys() -> impl Iterator<Item = &'static str> {
    FOLKLORE.into_iter().map(|(key, _)| key)
}

/// Refuses settings that duemq lacks, where running without them would quietly break what the file asks for.
pub(super) fn refuse_unkept_promises(settings: &mut Settings) -> Result<()> {
    for (key, cause) in SWITCHES_NOT_KEPT {
        settings.take(key, |text| {
            ensure!(!boolean(text)?, cause);
            Ok(())
        })?;
    }
    for key in COUNTS_NOT_KEPT {
        settings.take(key, |text| {
            ensure!(number(0..=u64::MAX)(text)? <= 1, NO_REPLICAS);
            Ok(())
        })?;
    }
    Ok(())
}

fn rocketmq_keys() -> impl Iterator<Item = &'static str> {
    ROCKETMQ_KEYS.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

/// Says of each of these keys, which come with their lines, why it has no effect.
pub(super) fn explain(unread: &[(&Origin, &str)]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut of_rocketmq = Vec::new();
    for &(origin, key) in unread {
        if rocketmq_keys().any(|other| other == key) {
            of_rocketmq.push(key);
        } else {
            notes.push(format!("{origin}: {}", explain_unknown(key)));
        }
    }
    if !of_rocketmq.is_empty() {
        notes.push(format!("these keys of RocketMQ have no effect here: {}", of_rocketmq.join(", ")));
    }
    notes
}

/// Says why a variable with duemq's prefix has no effect. `key` is its name after the prefix.
pub(super) fn explain_variable(name: &str, key: &str) -> String {
    if let Some(truth) = truth_about(key) {
        format!("the variable {name} has no effect, and RocketMQ has no such setting: {truth}")
    } else if let Some(key) = rocketmq_keys().find(|other| letters_of(other) == letters_of(key)) {
        format!("the variable {name} has no effect, as RocketMQ's {key} has none here")
    } else if let Some(meant) = nearest(key, keys::all()) {
        format!(
            "the variable {name} is not a setting, and has no effect; did you mean {}?",
            variable_of(meant)
        )
    } else {
        format!("the variable {name} is not a setting, and has no effect")
    }
}

/// Says why the key of a `--set` has no effect. One that nobody has is a mistake in typing, and so an error.
pub(super) fn explain_argument(key: &str) -> Result<String> {
    if rocketmq_keys().any(|other| other == key) {
        return Ok(format!("RocketMQ's {key} has no effect here"));
    }
    if truth_about(key).is_some() {
        return Ok(explain_unknown(key));
    }
    match nearest(key.strip_prefix(VARIABLE_PREFIX).unwrap_or(key), keys::all()) {
        Some(meant) => bail!("{key} is not a key; did you mean {meant}?"),
        None => bail!("{key} is not a key; `duemq check-config` lists them all"),
    }
}

/// What is so, if the key is one of folklore.
fn truth_about(key: &str) -> Option<&'static str> {
    FOLKLORE.iter().find(|(myth, _)| letters_of(myth) == letters_of(key)).map(|&(_, truth)| truth)
}

/// A key or a variable's name, without the case and the separators by which its spellings differ.
pub(super) fn letters_of(key: &str) -> String {
    key.replace(['_', '-', '.'], "").to_ascii_lowercase()
}

fn explain_unknown(key: &str) -> String {
    if let Some(truth) = truth_about(key) {
        format!("{key} has no effect, here or in RocketMQ: {truth}")
    } else if let Some(meant) = nearest(key, keys::all()) {
        format!("{key} is not a key, and has no effect; did you mean {meant}?")
    } else if let Some(meant) = nearest(key, rocketmq_keys()) {
        format!("{key} is not a key, and RocketMQ's {meant} would have no effect either")
    } else {
        format!("{key} is not a key of duemq or of RocketMQ, and has no effect")
    }
}

/// The candidate that `key` is probably a misspelling of.
fn nearest(key: &str, candidates: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    const MAX_KEY_LEN: usize = 64;
    let key = letters_of(key);
    if key.len() > MAX_KEY_LEN {
        return None;
    }
    let distances =
        candidates.map(|candidate| (strsim::osa_distance(&key, &letters_of(candidate)), candidate));
    let (distance, nearest) = distances.min()?;
    let max_distance = (key.len() / 4).max(1);
    (distance <= max_distance).then_some(nearest)
}
