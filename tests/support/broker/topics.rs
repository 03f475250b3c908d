//! What a broker says of its topics, and the room that they take.

use std::os::unix::fs::MetadataExt;

use serde_json::Value;

use super::Broker;
use crate::support::files;

impl Broker {
    /// What `duemq topic show` says.
    #[track_caller]
    pub fn topic(&self, name: &str) -> Value {
        self.json(&["topic", "show", "-t", name]).remove(0)
    }

    /// The bytes that the log's files take of their disk, without the reserve.
    pub fn log_bytes(&self) -> u64 {
        let mut paths = files(self.config().store.log());
        paths.retain(|path| !path.ends_with("reserve"));
        paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.blocks() * 512).sum()
    }
}
