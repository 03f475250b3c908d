//! The brokers that are compared. `benches/beside-rocketmq` provides RocketMQ's class paths.

use std::net::{Ipv4Addr, SocketAddr};

use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use duemq_client::Client;
use duemq_client::bench::BenchTarget;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::load::default_settings;
use crate::support::broker::Broker;
use crate::support::rocketmq::{Jvm, class_path};
use crate::support::{wait_for, wait_until};

pub const DUEMQ: &str = "duemq";
pub const NEWEST: &str = "5.5.0";
const NAME_PORT: u16 = 19876;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flush {
    Async,
    Sync,
}

impl Flush {
    pub const BOTH: [Flush; 2] = [Flush::Async, Flush::Sync];

    pub fn name(self) -> &'static str {
        if self == Flush::Sync { "SYNC_FLUSH" } else { "ASYNC_FLUSH" }
    }
}

/// duemq and the versions of RocketMQ that are at hand, with a name server for those.
pub struct Field {
    pub names: Vec<&'static str>,
    _name_server: Option<Jvm>,
}

impl Field {
    pub fn new() -> Field {
        let versions = ["4.9.7", NEWEST].into_iter().filter(|version| class_path(version).is_some());
        let _name_server = class_path(NEWEST).map(|_| {
            let jvm =
                Jvm::start(NEWEST, "namesrv.NamesrvStartup", "256m", &format!("listenPort={NAME_PORT}"));
            wait_until("the name server", || Client::connect((Ipv4Addr::LOCALHOST, NAME_PORT)).is_ok());
            jvm
        });
        Field { names: [DUEMQ].into_iter().chain(versions).collect(), _name_server }
    }
}

enum Process {
    Duemq(Broker),
    RocketMq(Jvm),
}

pub struct Contender {
    pub name: &'static str,
    pub flush: Flush,
    pub address: SocketAddr,
    pub name_server: SocketAddr,
    /// From the command to the first answer, on a new store.
    pub start: Duration,
    process: Process,
}

impl Contender {
    pub fn start(name: &'static str, flush: Flush) -> Contender {
        let settings = format!("flushDiskType={}", flush.name());
        let started = Instant::now();
        let (mut process, address, name_port) = if name == DUEMQ {
            let mut broker = default_settings(&settings);
            broker.launch();
            let address = broker.address();
            (Process::Duemq(broker), address, 9876)
        } else {
            static PORT: AtomicU16 = AtomicU16::new(20911);
            let port = PORT.fetch_add(10, Ordering::Relaxed);
            let jvm = Jvm::start(
                name,
                "broker.BrokerStartup",
                "2g",
                &format!("{settings}\n{}", tuning(port, flush)),
            );
            (Process::RocketMq(jvm), (Ipv4Addr::LOCALHOST, port).into(), NAME_PORT)
        };
        wait_for(name, || BenchTarget::at(address).levels().ok());
        let start = started.elapsed();
        if let Process::Duemq(broker) = &mut process {
            broker.await_ready();
        }
        Contender {
            name,
            flush,
            address,
            name_server: SocketAddr::new(address.ip(), name_port),
            start,
            process,
        }
    }

    pub fn has_timers(&self) -> bool {
        !self.name.starts_with('4')
    }

    /// Without RocketMQ's name server.
    pub fn processes(&self) -> Vec<Pid> {
        match &self.process {
            Process::Duemq(broker) => broker.processes(),
            Process::RocketMq(jvm) => vec![jvm.pid()],
        }
    }

    pub fn freeze(&self) {
        self.processes().into_iter().rev().for_each(|pid| kill(pid, Signal::SIGSTOP).unwrap());
    }

    pub fn thaw(&self) {
        self.processes().into_iter().for_each(|pid| kill(pid, Signal::SIGCONT).unwrap());
    }
}

fn tuning(port: u16, flush: Flush) -> String {
    let lines = [
        &format!(
            "namesrvAddr=127.0.0.1:{NAME_PORT}\nbrokerIP1=127.0.0.1\nbrokerName=b{port}\nlistenPort={port}"
        ),
        // It would refuse sends under load, or on a well-filled disk.
        "brokerFastFailureEnable=false\nosPageCacheBusyTimeOutMills=60000\ndiskSpaceWarningLevelRatio=99",
        "diskSpaceCleanForciblyRatio=99\ndiskMaxUsedSpaceRatio=95",
        "useEpollNativeSelector=true\ntimerPrecisionMs=100",
        // Otherwise it waits for the disk after each release.
        &format!("enableScheduleAsyncDeliver={}", flush == Flush::Sync),
    ];
    lines.join("\n")
}
