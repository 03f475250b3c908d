//! The keys that duemq reads, and the environment variable of each.

/// What the name of each of duemq's environment variables starts with.
pub const VARIABLE_PREFIX: &str = "DUEMQ_";

/// Every setting. `docs/settings.md` describes each.
pub const SETTINGS: &[&str] = &[
    "aclEnable",
    "aclFile",
    "advertisedPort",
    "autoCreateSubscriptionGroup",
    "autoCreateTopicEnable",
    "bindAddress",
    "brokerClusterName",
    "brokerIP1",
    "brokerId",
    "brokerName",
    "brokerPermission",
    "brokerRole",
    "consoleAddress",
    "consoleToken",
    "dedupWindowSeconds",
    "defaultTopicQueueNums",
    "delayLevelOverflow",
    "deleteWhen",
    "diskMaxUsedSpaceRatio",
    "diskMinFreeBytes",
    "dispatcher.dirtyBytes",
    "dispatcher.dirtyRatio",
    "etcdCertPath",
    "etcdEndpoints",
    "etcdKeyPath",
    "etcdPassword",
    "etcdTrustCertPath",
    "etcdUser",
    "externalAddress",
    "externalListenPort",
    "fileReservedTime",
    "flushDiskType",
    "gatewayAddress",
    "gatewayHostNames",
    "haMaxTimeSlaveNotCatchup",
    "ingest.dirtyBytes",
    "ingest.dirtyRatio",
    "ioThreads",
    "listenPort",
    "mappedFileSizeCommitLog",
    "maxBufferedBytes",
    "maxClockStepSeconds",
    "maxConnections",
    "maxFrameSeconds",
    "maxMessageSize",
    "maxTransferCountOnMessageInMemory",
    "messageDelayLevel",
    "minInSyncReplicas",
    "namesrvAddr",
    "namesrvListenPort",
    "replicaOf",
    "replicationSecret",
    "scrubBytesPerSecond",
    "scrubIntervalSeconds",
    "storePathCommitLog",
    "storePathRootDir",
    "timerMaxDelaySec",
    "tls.client.certPath",
    "tls.client.keyPath",
    "tls.client.trustCertPath",
    "tls.server.certPath",
    "tls.server.keyPath",
    "tls.server.mode",
    "tls.server.need.client.auth",
    "tls.server.trustCertPath",
    "topicMaxBytes",
    "topicMaxDelaySeconds",
    "topicMaxPendingMessages",
    "topicMaxSendsPerSecond",
    "traceTopicEnable",
    "transactionCheckInterval",
    "transactionCheckMax",
    "transactionTimeOut",
    "useTLS",
    "watchdogSeconds",
];

/// The settings whose values are never shown.
pub(super) const SECRETS: [&str; 3] = ["consoleToken", "etcdPassword", "replicationSecret"];

/// The key that older versions of RocketMQ have, and the one that it stands for.
pub(super) const OLD_SPELLING: (&str, &str) = ("mapedFileSizeCommitLog", "mappedFileSizeCommitLog");

/// The settings, and the keys of RocketMQ that are read only to refuse a promise that duemq would not keep.
pub(super) fn all() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().copied().chain([OLD_SPELLING.0]).chain(super::foreign::refused_keys())
}

/// Whether a key may have this character.
pub(super) fn is_in_key(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-".contains(letter)
}

/// Whether the setting names a file or a directory.
pub(super) fn is_path(key: &str) -> bool {
    key.starts_with("storePath") || key.ends_with("Path") || key == "aclFile"
}

/// The key in upper snake case, after the prefix: `DUEMQ_BROKER_IP1` for `brokerIP1`.
pub fn variable_of(key: &str) -> String {
    let mut name = String::from(VARIABLE_PREFIX);
    let mut follows_lower_case = false;
    for letter in key.chars() {
        if letter.is_ascii_uppercase() && follows_lower_case {
            name.push('_');
        }
        name.push(if letter == '.' { '_' } else { letter.to_ascii_uppercase() });
        follows_lower_case = letter.is_ascii_lowercase();
    }
    name
}
