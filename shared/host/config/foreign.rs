//! Keys that are not duemq's: RocketMQ's, those of folklore, and misspellings.

use anyhow::{Result, ensure};

use super::file::Settings;
use super::values::{boolean, number};

const ROCKETMQ_KEYS: &str = include_str!("rocketmq-keys.txt");

const IN_THE_STORE: &str = "all but the log is under storePathRootDir";
/// Keys that articles give as settings, and that no RocketMQ from 4.2 on reads from its file.
const FOLKLORE: [(&str, &str); 7] = [
    ("abortFile", IN_THE_STORE),
    ("storeCheckpoint", IN_THE_STORE),
    ("storePathConsumeQueue", IN_THE_STORE),
    ("storePathIndex", IN_THE_STORE),
    ("checkTransactionMessageEnable", "open transactions are always checked"),
    ("scheduleAsyncEnable", "every level has a process of its own"),
    ("maxDelayLevel", "the highest level is the last in messageDelayLevel"),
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

/// Refuses settings that duemq lacks, where running without them would quietly break what the file asks for.
pub(super) fn refuse_unkept_promises(settings: &mut Settings) -> Result<()> {
    for (key, cause) in SWITCHES_NOT_KEPT {
        settings.take(key, |text| {
            ensure!(!boolean(text)?, cause);
            Ok(())
        })?;
    }
    for key in ["totalReplicas", "inSyncReplicas"] {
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
pub(super) fn explain(unread: &[(usize, &str)], known: &[&'static str]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut of_rocketmq = Vec::new();
    for &(line, key) in unread {
        if rocketmq_keys().any(|other| other == key) {
            of_rocketmq.push(key);
        } else {
            notes.push(format!("line {line}: {}", explain_unknown(key, known)));
        }
    }
    if !of_rocketmq.is_empty() {
        notes.push(format!("these keys of RocketMQ have no effect here: {}", of_rocketmq.join(", ")));
    }
    notes
}

fn explain_unknown(key: &str, known: &[&'static str]) -> String {
    if let Some((_, truth)) = FOLKLORE.iter().find(|(myth, _)| myth.eq_ignore_ascii_case(key)) {
        format!("{key} has no effect, here or in RocketMQ: {truth}")
    } else if let Some(meant) = nearest(key, known.iter().copied()) {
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
    let plain = |key: &str| key.replace(['_', '-', '.'], "").to_ascii_lowercase();
    let key = plain(key);
    if key.len() > MAX_KEY_LEN {
        return None;
    }
    let distances = candidates.map(|candidate| (strsim::osa_distance(&key, &plain(candidate)), candidate));
    let (distance, nearest) = distances.min()?;
    let max_distance = (key.len() / 4).max(1);
    (distance <= max_distance).then_some(nearest)
}
