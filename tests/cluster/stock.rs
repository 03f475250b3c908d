//! RocketMQ's servers and its Java client, as the tests use them.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use duemq_client::Client;
use duemq_remoting::codes::request;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::rocketmq::{Jvm, class_path};
use crate::support::{free_address, scratch_directory, wait_for, wait_until};

pub const OLD: &str = "4.9.7";
pub const NEW: &str = "5.5.0";
pub const LEVELS: &str = "messageDelayLevel=1s 2s 20s 1h";

/// A name server or a broker of RocketMQ.
pub struct Server {
    pub jvm: Jvm,
    pub address: SocketAddr,
}

impl Server {
    pub fn name_server(version: &str) -> Server {
        let address = free_address();
        let settings = format!("listenPort={}", address.port());
        Server { jvm: Jvm::start(version, "namesrv.NamesrvStartup", "128m", &settings), address }
    }

    /// Starts a broker that is called `rocket`, and creates neither topics nor groups by itself.
    pub fn broker(version: &str, names: &Server) -> Server {
        Server::broker_with(version, names, "")
    }

    /// Like `broker`. `more` are further lines of its `broker.conf`.
    pub fn broker_with(version: &str, names: &Server, more: &str) -> Server {
        let address = free_address();
        names.client();
        let settings = [
            &format!("listenPort={}", address.port()),
            &format!("namesrvAddr={}", names.address),
            "brokerIP1=127.0.0.1",
            "brokerName=rocket",
            LEVELS,
            "autoCreateTopicEnable=false",
            "autoCreateSubscriptionGroup=false",
            "recallMessageEnable=true",
            "flushConsumerOffsetInterval=500",
            // Small files, so that a test fills several.
            "mappedFileSizeCommitLog=1048576",
            "mappedFileSizeConsumeQueue=60000",
            "mappedFileSizeTimerLog=1048576",
            "maxHashSlotNum=1000",
            "maxIndexNum=100000",
            // With its defaults, RocketMQ refuses sends on a busy machine and on a well-filled disk.
            "brokerFastFailureEnable=false",
            "diskSpaceWarningLevelRatio=99",
            "diskSpaceCleanForciblyRatio=99",
            "diskMaxUsedSpaceRatio=95",
            more,
        ];
        let broker = Server {
            jvm: Jvm::start(version, "broker.BrokerStartup", "384m", &settings.join("\n")),
            address,
        };
        wait_until("RocketMQ to register", || names.client().brokers().unwrap().contains_key("rocket"));
        broker
    }

    /// A new connection, as soon as the server listens.
    pub fn client(&self) -> Client {
        wait_for("RocketMQ to listen", || Client::connect(self.address).ok())
    }

    /// The names of the brokers whose queues in the topic can be read.
    pub fn routes(&self, topic: &str) -> Vec<String> {
        let route = self.client().route(topic).unwrap();
        let mut names: Vec<_> =
            route.into_iter().filter(|queues| queues.perm != 0).map(|queues| queues.broker_name).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn await_routes(&self, topic: &str, brokers: &[&str]) {
        wait_until(&format!("{topic} on {brokers:?}"), || self.routes(topic) == brokers);
    }

    /// Creates a topic, and a group of the same name.
    pub fn create_topic(&self, topic: &str) {
        self.client().update_topic(topic, 4, 6).unwrap();
        let group = json!({ "groupName": topic, "retryMaxTimes": 5 }).to_string();
        self.client().call(request::UPDATE_GROUP, &[], group.as_bytes()).unwrap();
    }
}

/// A stock Java producer and consumer that never rest. `Traffic.java` is their program.
pub struct Traffic {
    process: Child,
    output: BufReader<ChildStdout>,
    _home: TempDir,
}

impl Traffic {
    pub fn start(name_servers: &str, topic: &str, refresh: Duration) -> Traffic {
        let home = scratch_directory();
        let mut java = Command::new("java");
        let mut path = class_path(NEW).unwrap();
        path.push(concat!(":", env!("CARGO_MANIFEST_DIR"), "/target/traffic"));
        java.args([
            "-Xmx256m",
            "-Drocketmq.client.rebalance.waitInterval=1000",
            &format!("-Duser.home={}", home.path().display()),
            "-cp",
        ])
        .arg(path);
        java.args(["Traffic", name_servers, topic, &refresh.as_millis().to_string()]);
        let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Traffic { output: BufReader::new(process.stdout.take().unwrap()), process, _home: home }
    }

    /// Sends the program a line, and returns its report.
    fn ask(&mut self, line: &str) -> Value {
        std::thread::sleep(Duration::from_millis(50));
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
        (&mut self.output).lines().find_map(|line| serde_json::from_str(&line.unwrap()).ok()).unwrap()
    }

    /// How many sends have failed so far.
    pub fn failed(&mut self) -> u64 {
        self.ask("")["failed"].as_u64().unwrap()
    }

    /// Waits until this many more messages have come from each of these brokers.
    #[track_caller]
    pub fn await_arrivals(&mut self, brokers: &[&str], count: u64) {
        let from = |report: &Value, broker: &str| report["from"][broker].as_u64().unwrap_or(0);
        let before = self.ask("");
        wait_until(&format!("messages from {brokers:?}"), || {
            let now = self.ask("");
            brokers.iter().all(|broker| from(&now, broker) >= from(&before, broker) + count)
        });
    }

    /// Stops sending. Every acknowledged message has to arrive, and none early. Returns the failed sends.
    #[track_caller]
    pub fn finish(mut self) -> u64 {
        wait_until("every message to arrive", || self.ask("stop")["missing"] == 0);
        assert_eq!(self.ask("")["early"], 0);
        self.failed()
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
