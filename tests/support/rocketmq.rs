//! RocketMQ's own servers. `tests/cluster/run` and `benches/beside-rocketmq` provide their class paths.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use tempfile::TempDir;

use super::{pid_of, scratch_directory};

/// The packages whose insides RocketMQ uses, which a JVM from version 17 on has to open.
const OPENED_PACKAGES: [&str; 4] = ["java.nio", "sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref"];

/// What `class_path` knows RocketMQ 5.5.0 with its proxy by.
pub const PROXY: &str = "PROXY";

/// The class path of a version of RocketMQ, if the suite's script has provided it.
pub fn class_path(version: &str) -> Option<OsString> {
    std::env::var_os(format!("ROCKETMQ_{}", version.replace('.', "_")))
}

/// A RocketMQ broker or name server, which is killed when it is dropped.
pub struct Jvm {
    /// Kept so that the server can be started again.
    command: Command,
    process: Child,
    /// Holds the server's settings, output and store.
    home: TempDir,
}

impl Jvm {
    /// Starts a server.
    /// `main_class` is below `org.apache.rocketmq`, and `settings` are lines of its settings file.
    pub fn start(version: &str, main_class: &str, heap: &str, settings: &str) -> Jvm {
        Jvm::start_in(
            scratch_directory(),
            version,
            &[&format!("org.apache.rocketmq.{main_class}"), "-c"],
            heap,
            settings,
        )
    }

    /// Starts the proxy with a broker in the same process. `settings` are that broker's.
    pub fn start_proxy(heap: &str, name_server: SocketAddr, grpc_port: u16, settings: &str) -> Jvm {
        let home = scratch_directory();
        let proxy_settings = home.path().join("proxy.json");
        let json = json!({
            "rocketMQClusterName": "DefaultCluster",
            "grpcServerPort": grpc_port,
            "remotingListenPort": grpc_port + 1,
        });
        fs::write(&proxy_settings, json.to_string()).unwrap();
        let name_server = name_server.to_string();
        let main_class = "org.apache.rocketmq.proxy.ProxyStartup";
        let arguments =
            [main_class, "-pm", "local", "-n", &name_server, "-pc", proxy_settings.to_str().unwrap(), "-bc"];
        Jvm::start_in(home, PROXY, &arguments, heap, settings)
    }

    /// `arguments` start with the main class, and end with the option that names the file of settings.
    fn start_in(home: TempDir, version: &str, arguments: &[&str], heap: &str, settings: &str) -> Jvm {
        let path = |name: &str| home.path().join(name);
        fs::create_dir(path("conf")).unwrap();
        for role in ["broker", "namesrv"] {
            fs::write(path(&format!("conf/logback_{role}.xml")), "<configuration/>").unwrap();
        }
        fs::write(path("settings"), settings).unwrap();
        let output = File::create(path("output")).unwrap();

        let mut command = Command::new("java");
        command
            .args(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")))
            .args([format!("-Xms{heap}"), format!("-Xmx{heap}")])
            .arg(format!("-Duser.home={}", home.path().display()))
            .args(["-XX:+UseG1GC", "-cp"])
            .arg(class_path(version).expect("the suite's script sets the class path"))
            .args(arguments)
            .arg(path("settings"))
            .env("ROCKETMQ_HOME", home.path())
            .env("RMQ_PROXY_HOME", home.path())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Jvm { process: command.spawn().unwrap(), command, home }
    }

    pub fn pid(&self) -> Pid {
        pid_of(&self.process)
    }

    /// The root directory of a broker's store.
    pub fn store(&self) -> PathBuf {
        self.home.path().join("store")
    }

    /// Signals the server, and returns when it has gone.
    pub fn end(&mut self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
        self.process.wait().unwrap();
    }

    /// Starts a server that has ended, with the store that it had.
    pub fn start_again(&mut self) {
        self.process = self.command.spawn().unwrap();
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
