//! RocketMQ's own servers. `tests/cluster/run` and `benches/beside-rocketmq` provide their class paths.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub fn class_path(version: &str) -> Option<OsString> {
    std::env::var_os(format!("ROCKETMQ_{}", version.replace('.', "_")))
}

pub struct Jvm {
    command: Command,
    process: Child,
    home: TempDir,
}

impl Jvm {
    pub fn start(version: &str, main: &str, heap: &str, settings: &str) -> Jvm {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let file = |name: &str| home.path().join(name);
        fs::create_dir(file("conf")).unwrap();
        for role in ["broker", "namesrv"] {
            fs::write(file(&format!("conf/logback_{role}.xml")), "<configuration/>").unwrap();
        }
        fs::write(file("settings"), settings).unwrap();
        let opens = ["java.nio", "sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref"];
        let mut command = Command::new("java");
        command.args(opens.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
        command.args([
            format!("-Xms{heap}"),
            format!("-Xmx{heap}"),
            format!("-Duser.home={}", home.path().display()),
        ]);
        command
            .args(["-XX:+UseG1GC", "-cp"])
            .arg(class_path(version).expect("the suite's script sets the class path"));
        command.args([&format!("org.apache.rocketmq.{main}"), "-c"]).arg(file("settings"));
        let output = File::create(file("output")).unwrap();
        command.env("ROCKETMQ_HOME", home.path()).stdout(output.try_clone().unwrap()).stderr(output);
        Jvm { process: command.spawn().unwrap(), command, home }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id() as i32)
    }

    pub fn store(&self) -> PathBuf {
        self.home.path().join("store")
    }

    pub fn end(&mut self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
        self.process.wait().unwrap();
    }

    pub fn start_again(&mut self) {
        self.process = self.command.spawn().unwrap();
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
