//! A broker under `duemq up`, with a store and a loopback address of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use duemq_client::Client;
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_model::admin::LevelsReport;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{wait_for, wait_until};

pub const DUEMQ: &str = env!("CARGO_BIN_EXE_duemq");

pub struct Broker {
    pub directory: TempDir,
    pub ip: Ipv4Addr,
    /// The one that runs `duemq up`, with the other binaries beside it.
    pub supervisor: PathBuf,
    pub env: Vec<(&'static str, OsString)>,
    settings: BTreeMap<String, String>,
    up: Option<Child>,
}

impl Broker {
    /// `settings` are lines of `broker.conf`. Without them, levels 1 to 3 are `1s 2s 1h`.
    pub fn start(settings: &str) -> Broker {
        let mut broker = Broker::prepare(settings);
        broker.up();
        broker
    }

    pub fn prepare(settings: &str) -> Broker {
        static BROKERS: AtomicU8 = AtomicU8::new(1);
        let [_, _, high, low] = std::process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high.max(1), low, BROKERS.fetch_add(1, Ordering::Relaxed));
        // Under `target`, because `/tmp` is often not a disk.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut broker = Broker {
            directory,
            ip,
            supervisor: DUEMQ.into(),
            env: Vec::new(),
            settings: BTreeMap::new(),
            up: None,
        };
        broker.set("storePathRootDir=store\nmessageDelayLevel=1s 2s 1h\nmappedFileSizeCommitLog=4M\ndiskMinFreeBytes=4M");
        broker.set(&format!("bindAddress={ip}\n{settings}"));
        broker
    }

    /// Takes effect at the next start.
    pub fn set(&mut self, settings: &str) {
        self.settings.extend(
            settings.lines().filter_map(|line| line.split_once('=')).map(|(k, v)| (k.into(), v.into())),
        );
        fs::write(
            self.conf(),
            self.settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect::<String>(),
        )
        .unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn conf(&self) -> PathBuf {
        self.path("broker.conf")
    }

    pub fn config(&self) -> Config {
        Config::load(Some(&self.conf())).unwrap()
    }

    pub fn store(&self) -> PathBuf {
        self.config().store.root().into()
    }

    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.ip.into(), 10911)
    }

    pub fn runtime(&self) -> Runtime {
        Runtime::at(self.path("run"))
    }

    pub fn command(&self, binary: impl AsRef<Path>) -> Command {
        let mut command = Command::new(binary.as_ref());
        command.arg("-c").arg(self.conf()).env(Runtime::ENV, self.runtime().path());
        command
    }

    /// Returns when the broker says that it is ready.
    pub fn up(&mut self) {
        self.launch();
        self.await_ready();
    }

    pub fn launch(&mut self) {
        assert!(self.up.is_none());
        let log = File::options().append(true).create(true).open(self.path("log")).unwrap();
        let mut command = self.command(&self.supervisor);
        command.args(["up", "--json"]).envs(self.env.clone()).stdout(Stdio::piped()).stderr(log);
        self.up = Some(command.spawn().unwrap());
    }

    pub fn await_ready(&mut self) {
        let up = self.up.as_mut().expect("the broker is running");
        let mut line = String::new();
        BufReader::new(up.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains(r#""ready":true"#), "the broker did not start");
    }

    /// Signals `duemq up`, and returns when it and all its children have gone.
    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        let mut up = self.up.take().expect("the broker is running");
        let children = self.children_of(&up);
        kill(Pid::from_raw(up.id() as i32), signal).unwrap();
        let status = up.wait().unwrap();
        let is_alive = |pid: &String| {
            let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            threads
                .filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok())
                .any(|stat| !stat.contains(") Z "))
        };
        wait_until("every child to end", || {
            !children.iter().any(is_alive) && self.roles().iter().all(|&role| self.pid(role).is_none())
        });
        status
    }

    fn children_of(&self, up: &Child) -> Vec<String> {
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", up.id())).unwrap_or_default();
        children.split_whitespace().map(String::from).collect()
    }

    pub fn stop(&mut self) {
        assert!(self.end(Signal::SIGTERM).success());
    }

    pub fn crash(&mut self) {
        self.end(Signal::SIGKILL);
    }

    pub fn roles(&self) -> Vec<Role> {
        Role::all(self.runtime().lanes()).collect()
    }

    pub fn supervisor_pid(&self) -> Option<Pid> {
        self.up.as_ref().map(|up| Pid::from_raw(up.id() as i32))
    }

    pub fn processes(&self) -> Vec<Pid> {
        let roles = self.roles().into_iter().chain([Role::Console]);
        roles.filter_map(|role| self.pid(role)).chain(self.supervisor_pid()).collect()
    }

    pub fn pid(&self, role: Role) -> Option<Pid> {
        let counters = self.runtime().watch(role).filter(|counters| counters.owner_is_alive())?;
        Some(Pid::from_raw(counters.get(Counter::Pid) as i32)).filter(|pid| pid.as_raw() != 0)
    }

    pub fn signal(&self, role: Role, signal: Signal) -> Pid {
        wait_for("the process to run", || self.pid(role).filter(|&pid| kill(pid, signal).is_ok()))
    }

    /// Returns when the process can no longer run.
    pub fn freeze(&self, role: Role) -> Pid {
        let pid = self.signal(role, Signal::SIGSTOP);
        wait_until("the process to stop", || {
            fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
        });
        pid
    }

    /// Ends a process, and returns when its successor is at work.
    pub fn replace(&self, role: Role, signal: Signal) {
        let old = self.signal(role, signal);
        self.await_successor(role, old);
    }

    pub fn await_successor(&self, role: Role, old: Pid) {
        wait_until("a successor", || {
            self.pid(role).is_some_and(|pid| pid != old) && self.counter(role, Counter::Ready) == 1
        });
    }

    pub fn counter(&self, role: Role, counter: Counter) -> u64 {
        self.runtime().watch(role).map_or(0, |counters| counters.get(counter))
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address()).unwrap()
    }

    pub fn levels(&self) -> LevelsReport {
        self.client().call(request::LEVELS, &[], &[]).unwrap().json_body().unwrap()
    }

    pub fn pending(&self) -> u64 {
        self.levels().pending()
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut command = self.command(DUEMQ);
        let mut child = command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that fails may not read its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    /// Runs a command that has to succeed, and returns the objects that it prints.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Vec<serde_json::Value> {
        let output = self.run(&[arguments, &["--json"]].concat(), b"");
        assert!(output.status.success(), "{output:?}");
        output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
    }

    /// Runs a command that has to fail, and returns its one line of error.
    #[track_caller]
    pub fn failure(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments, b"");
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.lines().count() == 1, "{error}");
        error
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_no_error(&self) {
        assert_eq!(self.log().lines().find(|line| line.contains(" ERROR ")), None);
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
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
            eprintln!("The end of the broker's log:\n{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}
