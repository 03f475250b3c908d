//! A configuration as the lines of a file again.

use super::{Config, DirtyBudget, Flush, live};

impl Config {
    /// Every key with the value in effect, in the order of the keys. The token's value is left out.
    pub fn in_effect(&self) -> Vec<(&'static str, String)> {
        let Config { network, console, store, .. } = self;
        let budget = |budget, bytes_key, ratio_key| match budget {
            DirtyBudget::Bytes(bytes) => (bytes_key, bytes.to_string()),
            DirtyBudget::Percent(percent) => (ratio_key, percent.to_string()),
        };
        let fixed = [
            ("bindAddress", network.bind.to_string()),
            ("brokerClusterName", self.cluster_name.clone()),
            (
                "brokerIP1",
                network.advertised().map_or("(unknown)".into(), |address| address.ip().to_string()),
            ),
            ("brokerId", "0".into()),
            ("brokerName", self.broker_name.clone()),
            ("consoleAddress", console.address.map_or("off".into(), |address| address.to_string())),
            ("consoleToken", if console.token.is_some() { "(set)" } else { "(none)" }.into()),
            (
                "diskMinFreeBytes",
                self.min_free_bytes.map_or("(5% of the disk)".into(), |bytes| bytes.to_string()),
            ),
            budget(self.dispatcher_dirty, "dispatcher.dirtyBytes", "dispatcher.dirtyRatio"),
            ("flushDiskType", if self.flush == Flush::Sync { "SYNC_FLUSH" } else { "ASYNC_FLUSH" }.into()),
            budget(self.ingest_dirty, "ingest.dirtyBytes", "ingest.dirtyRatio"),
            ("listenPort", network.port.to_string()),
            ("mappedFileSizeCommitLog", self.segment_size.to_string()),
            ("maxClockStepSeconds", self.max_clock_step.as_secs().to_string()),
            ("maxTransferCountOnMessageInMemory", self.max_messages_per_pull.to_string()),
            (live::LEVELS, self.levels.to_string()),
            (
                "namesrvAddr",
                Some(network.name_servers.join(";"))
                    .filter(|list| !list.is_empty())
                    .unwrap_or("(none)".into()),
            ),
            ("namesrvListenPort", network.name_port.map_or("(none)".into(), |port| port.to_string())),
            ("storePathCommitLog", store.log().display().to_string()),
            ("storePathRootDir", store.root().display().to_string()),
            ("traceTopicEnable", self.creates_trace_topic.to_string()),
            ("watchdogSeconds", self.watchdog.as_secs().to_string()),
        ];
        let mut all: Vec<_> = fixed
            .into_iter()
            .chain(self.security.in_effect())
            .chain(self.replication.in_effect())
            .chain(live::KEYS.map(|(key, show)| (key, show(self))))
            .collect();
        all.sort();
        all
    }
}
