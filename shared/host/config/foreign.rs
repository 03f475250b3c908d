//! Keys that are not duemq's: RocketMQ's, those of folklore, and misspellings.

use anyhow::{Result, ensure};

use super::file::{Settings, boolean, number};

const ROCKETMQ_KEYS: &str = include_str!("rocketmq-keys.txt");

const IN_THE_STORE: &str = "all but the log is under storePathRootDir";
/// Articles give these as settings. No RocketMQ from 4.2 on reads them from its file.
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
const SWITCHES_NOT_KEPT: [(&str, &str); 7] = [
    ("authenticationEnabled", NO_ACCESS_CONTROL),
    ("authorizationEnabled", NO_ACCESS_CONTROL),
    ("enableDLegerCommitLog", NO_REPLICAS),
    ("enableControllerMode", NO_REPLICAS),
    ("enableLmq", "duemq has no light message queues"),
    ("enableMultiDispatch", "duemq puts a message in one queue only"),
    ("rejectTransactionMessage", "duemq would accept transactions"),
];

/// Running without these would quietly break what the file asks for.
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
    let (of_rocketmq, others): (Vec<_>, Vec<_>) =
        unread.iter().partition(|(_, key)| rocketmq_keys().any(|other| other == *key));
    let explain = |&(line, key): &(usize, &str)| {
        if let Some((_, truth)) = FOLKLORE.iter().find(|(myth, _)| myth.eq_ignore_ascii_case(key)) {
            return format!("line {line}: {key} has no effect, here or in RocketMQ: {truth}");
        }
        match (nearest(key, known.iter().copied()), nearest(key, rocketmq_keys())) {
            (Some(meant), _) => {
                format!("line {line}: {key} is not a key, and has no effect; did you mean {meant}?")
            }
            (_, Some(meant)) => {
                format!("line {line}: {key} is not a key, and RocketMQ's {meant} would have no effect either")
            }
            _ => format!("line {line}: {key} is not a key of duemq or of RocketMQ, and has no effect"),
        }
    };
    let mut notes: Vec<_> = others.into_iter().map(explain).collect();
    if !of_rocketmq.is_empty() {
        let keys: Vec<_> = of_rocketmq.into_iter().map(|&(_, key): &(usize, &str)| key).collect();
        notes.push(format!("these keys of RocketMQ have no effect here: {}", keys.join(", ")));
    }
    notes
}

fn nearest(key: &str, candidates: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    const LONGEST_KEY: usize = 64;
    let plain = |key: &str| key.replace(['_', '-', '.'], "").to_ascii_lowercase();
    let key = Some(plain(key)).filter(|key| key.len() <= LONGEST_KEY)?;
    let distances = candidates.map(|candidate| (strsim::osa_distance(&key, &plain(candidate)), candidate));
    distances
        .min()
        .filter(|&(distance, _)| distance <= (key.len() / 4).max(1))
        .map(|(_, candidate)| candidate)
}
