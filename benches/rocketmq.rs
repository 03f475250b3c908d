//! A real RocketMQ broker to compare with. `benches/beside-rocketmq` provides its class path.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command};

use duemq::wire::client::Client;
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::wait_for;

pub const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 20911);

pub struct RocketMq {
    process: Child,
    _home: TempDir,
}

impl RocketMq {
    /// `None` without a class path.
    pub fn start(flush: &str) -> Option<RocketMq> {
        let class_path = std::env::var_os("ROCKETMQ_CLASSPATH")?;
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let file = |name: &str| home.path().join(name);
        fs::create_dir(file("conf")).unwrap();
        fs::write(file("conf/logback_broker.xml"), "<configuration/>").unwrap();
        // No name server is needed, as the benchmark dials the broker. Without an address it would look for one.
        let settings = format!(
            "namesrvAddr=127.0.0.1:19876\nbrokerIP1=127.0.0.1\nlistenPort={}\nflushDiskType={flush}\n\
             waitTimeMillsInSendQueue=5000\ndiskSpaceWarningLevelRatio=99\n",
            ADDRESS.port()
        );
        fs::write(file("broker.conf"), settings).unwrap();
        let opens = ["java.nio", "sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref"];
        let mut java = Command::new("java");
        java.args(opens.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
        java.args(["-Xms2g", "-Xmx2g", &format!("-Duser.home={}", home.path().display()), "-cp"])
            .arg(class_path);
        java.args(["org.apache.rocketmq.broker.BrokerStartup", "-c"]).arg(file("broker.conf"));
        let output = File::create(file("output")).unwrap();
        java.env("ROCKETMQ_HOME", home.path()).stdout(output.try_clone().unwrap()).stderr(output);
        let broker = RocketMq { process: java.spawn().unwrap(), _home: home };
        wait_for("RocketMQ", || Client::connect(ADDRESS).ok()?.update_topic("ready", 1, 6).ok());
        Some(broker)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id() as i32)
    }
}

impl Drop for RocketMq {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
