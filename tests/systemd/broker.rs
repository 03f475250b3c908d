//! What an operator does to, and sees of, the broker on a host.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::host::{Host, eventually};

/// Fewer schedulers make a faster test.
pub const THREE_LEVELS: &str = "messageDelayLevel=1s 1s 1s\n";

impl Host {
    pub fn with_broker(config: &str) -> Host {
        let host = Host::boot(config);
        host.wait_until_well();
        host
    }

    #[track_caller]
    pub fn wait_until_well(&self) {
        eventually("every process is up", || self.succeeds("duemq status"));
    }

    pub fn edit_config(&self, text: &str) {
        self.write("/etc/duemq/broker.conf", text);
    }

    /// A property of a unit. `unit` comes without `duemq-`, here and below.
    pub fn property(&self, unit: &str, name: &str) -> String {
        self.run(&format!("systemctl show duemq-{unit} --value -p {name}"))
    }

    pub fn pid(&self, unit: &str) -> u32 {
        self.property(unit, "MainPID").parse().unwrap()
    }

    pub fn journal(&self, unit: &str, priority: &str) -> String {
        self.run(&format!("journalctl -o cat -u duemq-{unit} -p {priority}"))
    }

    /// Sends the main process a signal, and waits for its successor.
    #[track_caller]
    pub fn replace(&self, unit: &str, signal: &str) {
        let old = self.pid(unit);
        assert_ne!(old, 0, "{unit} does not run");
        self.run(&format!("kill -{signal} {old}"));
        eventually(&format!("{unit} is replaced"), || {
            ![0, old].contains(&self.pid(unit)) && self.property(unit, "ActiveState") == "active"
        });
    }

    pub fn running_levels(&self) -> BTreeSet<u8> {
        let units = self.run("systemctl list-units --plain --no-legend --state=running 'duemq-scheduler@*'");
        units.lines().filter_map(|line| line.split(['@', '.']).nth(1).unwrap().parse().ok()).collect()
    }

    /// The inode of each of ingest's listening sockets, after its address.
    pub fn listeners(&self) -> BTreeSet<(String, String)> {
        let listener = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            (words[3].into(), words.iter().find(|word| word.starts_with("ino:")).unwrap().to_string())
        };
        self.run("ss -Hltne not sport 5557 and not sport 8081").lines().map(listener).collect()
    }

    pub fn dirty_budget(&self, role: &str) -> Option<u64> {
        let status: Value = serde_json::from_slice(&self.output("duemq status --json").stdout).ok()?;
        status["processes"].as_array()?.iter().find(|process| process["name"] == role)?["dirty_budget"]
            .as_u64()
    }

    #[track_caller]
    pub fn assert_delivers(&self, level: u8) {
        let topic = format!("t{}", fastrand::u32(..));
        self.run(&format!("duemq send -t {topic} --level {level} hello"));
        assert_eq!(self.consume_one(&topic), "hello");
    }

    #[track_caller]
    pub fn consume_one(&self, topic: &str) -> String {
        let line = self.run(&format!("duemq consume -t {topic} --count 1 --json"));
        let message: Value = serde_json::from_str(&line).unwrap();
        assert!(message["stored_ms"].as_i64() >= message["due_ms"].as_i64(), "early: {message}");
        message["body"].as_str().unwrap().into()
    }
}
