//! A real broker under `duemq up`, with a store and a loopback address of its own.
//!
//! This file starts and stops it.
//! Each file beside it adds the methods for one way to look at it or to disturb it.

mod accounts;
mod commands;
mod console;
mod damage;
mod diagnosis;
mod processes;
mod replicas;
mod surroundings;
mod topics;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use duemq_client::Client;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::admin::LevelsReport;
use duemq_remoting::codes::request;
use nix::sys::signal::{Signal, kill};
use tempfile::TempDir;

pub use accounts::secret_of;
pub use replicas::{followers_in_sync, leader_after, leader_and_standby};
pub use surroundings::MEMORY_CAP_MIB;

use super::{number_from_env, pid_of, scratch_directory, wait_until};

/// The command line that was built with this suite. The other binaries are beside it.
pub const DUEMQ: &str = env!("CARGO_BIN_EXE_duemq");

const BROKER_PORT: u16 = 10911;
const GATEWAY_PORT: u16 = 8081;
const NAME_SERVER_PORT: u16 = 9876;
/// Short levels and small files, which keep the tests quick.
const TEST_SETTINGS: &str = "storePathRootDir=store
messageDelayLevel=1s 2s 1h
mappedFileSizeCommitLog=4M
diskMinFreeBytes=4M";
/// A failing test prints so many lines of the broker's log.
const LOG_LINES_ON_FAILURE: usize = 60;

/// A broker that is killed, and whose files are removed, when it is dropped.
pub struct Broker {
    /// Holds `broker.conf`, the store, the runtime directory and the log.
    pub directory: TempDir,
    pub ip: Ipv4Addr,
    /// The program that is run as `duemq up`. It starts the binaries that are beside it.
    pub supervisor: PathBuf,
    /// Environment variables for every process, from the next start on.
    pub env: Vec<(&'static str, OsString)>,
    settings: BTreeMap<String, String>,
    /// `duemq up`, while it runs.
    up: Option<Child>,
}

impl Broker {
    /// Starts a broker. `settings` are lines of `broker.conf`; without them, levels 1 to 3 are `1s 2s 1h`.
    pub fn start(settings: &str) -> Broker {
        let mut broker = Broker::prepare(settings);
        broker.up();
        broker
    }

    /// Writes a broker's settings, and does not start it yet.
    pub fn prepare(settings: &str) -> Broker {
        let mut broker = Broker {
            directory: scratch_directory(),
            ip: unused_loopback_ip(),
            supervisor: DUEMQ.into(),
            env: Vec::new(),
            settings: BTreeMap::new(),
            up: None,
        };
        broker.set(&format!(
            "{TEST_SETTINGS}\nbindAddress={}\n{}\n{settings}",
            broker.ip,
            io_threads_setting()
        ));
        broker
    }

    /// Adds or changes lines of `broker.conf`, for the next start.
    pub fn set(&mut self, settings: &str) {
        for (key, value) in settings.lines().filter_map(|line| line.split_once('=')) {
            self.settings.insert(key.into(), value.into());
        }
        let text: String = self.settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        fs::write(self.conf(), text).unwrap();
    }

    /// Starts the broker, and returns when it says that it is ready.
    pub fn up(&mut self) {
        self.launch();
        self.await_ready();
    }

    /// Starts the broker, and returns at once.
    pub fn launch(&mut self) {
        assert!(self.up.is_none());
        let log = File::options().append(true).create(true).open(self.path("log")).unwrap();
        let mut command = self.command(&self.supervisor);
        command.args(["up", "--json"]).envs(self.env.clone()).stdout(Stdio::piped()).stderr(log);
        self.up = Some(command.spawn().unwrap());
    }

    /// Waits until a broker that was launched says that it is ready.
    pub fn await_ready(&mut self) {
        let up = self.up.as_mut().expect("the broker is running");
        let mut line = String::new();
        BufReader::new(up.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains(r#""ready":true"#), "the broker did not start");
    }

    /// Stops the broker in order.
    pub fn stop(&mut self) {
        assert!(self.end(Signal::SIGTERM).success());
    }

    /// Kills the broker. What it has written stays in the page cache, so this is no power cut.
    pub fn crash(&mut self) {
        self.end(Signal::SIGKILL);
    }

    /// Signals `duemq up`, and returns when it and all its children have gone.
    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        let mut up = self.up.take().expect("the broker is running");
        let children = processes::children_of(pid_of(&up));
        kill(pid_of(&up), signal).unwrap();
        let status = up.wait().unwrap();
        wait_until("every child to end", || {
            !children.iter().any(|&child| processes::has_live_thread(child))
                && self.roles().iter().all(|&role| self.pid(role).is_none())
        });
        status
    }

    /// A path in the broker's own directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file in the broker's directory as an operator should: whole, and closed to other users.
    pub fn write(&self, name: &str, text: &str) {
        let unfinished = self.path("unfinished");
        fs::write(&unfinished, text).unwrap();
        fs::set_permissions(&unfinished, fs::Permissions::from_mode(0o600)).unwrap();
        fs::rename(&unfinished, self.path(name)).unwrap();
    }

    /// The path of `broker.conf`.
    pub fn conf(&self) -> PathBuf {
        self.path("broker.conf")
    }

    /// The settings, as the broker would read them now.
    pub fn config(&self) -> Config {
        Config::load(Some(&self.conf())).unwrap()
    }

    /// The root directory of the store.
    pub fn store(&self) -> PathBuf {
        self.config().store.root().into()
    }

    /// The runtime directory, which holds the counter files and the sockets of the links.
    pub fn runtime(&self) -> Runtime {
        Runtime::at(self.path("run"))
    }

    /// Where clients send and pull.
    pub fn address(&self) -> SocketAddr {
        (self.ip, BROKER_PORT).into()
    }

    /// The broker's own name server.
    pub fn name_server(&self) -> SocketAddr {
        (self.ip, NAME_SERVER_PORT).into()
    }

    /// Where the gateway listens by default.
    pub fn gateway(&self) -> SocketAddr {
        (self.ip, GATEWAY_PORT).into()
    }

    /// A new connection.
    pub fn client(&self) -> Client {
        Client::connect(self.address()).unwrap()
    }

    /// The report that `duemq levels` prints.
    pub fn levels(&self) -> LevelsReport {
        self.client().call(request::LEVELS, &[], &[]).unwrap().json_body().unwrap()
    }

    /// How many messages are yet to be released.
    pub fn pending(&self) -> u64 {
        self.levels().pending()
    }

    /// What all processes have written to their standard error, in all starts so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// Waits until the log has `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    /// Fails if any process has logged an error.
    #[track_caller]
    pub fn assert_no_error(&self) {
        assert_eq!(self.log().lines().find(|line| line.contains(" ERROR ")), None);
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(mut up) = self.up.take() {
            let _ = up.kill().and_then(|()| up.wait());
        }
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last_lines = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
            eprintln!("The end of the broker's log:\n{}", last_lines.join("\n"));
        }
    }
}

/// An address that is made of this process's id and a count, so that every broker can have the default ports.
fn unused_loopback_ip() -> Ipv4Addr {
    static NEXT_BROKER: AtomicU8 = AtomicU8::new(1);
    let [_, _, pid_high, pid_low] = std::process::id().to_be_bytes();
    Ipv4Addr::new(127, pid_high.max(1), pid_low, NEXT_BROKER.fetch_add(1, Ordering::Relaxed))
}

/// Half of the tests of the suite `broker` have I/O threads, whatever the host's cores. A test's name decides,
/// unless `TEST_IO_THREADS` does. Other suites and the benchmarks keep the default, as some of them start
/// older releases.
fn io_threads_setting() -> String {
    // This file's path starts with that of the suite which includes it. The crate's name would not tell,
    // as the benchmarks are named `broker` too.
    if !file!().starts_with("tests/broker/") {
        return String::new();
    }
    let name_len = std::thread::current().name().unwrap_or_default().len();
    let by_name = if name_len.is_multiple_of(2) { 0 } else { 2 };
    format!("ioThreads={}", number_from_env("TEST_IO_THREADS", by_name))
}
