//! Installing and upgrading, on what `tests/package/build` has put under `target/package`.

#[path = "../systemd/broker.rs"]
#[expect(dead_code, reason = "the units' suite uses the rest")]
mod broker;
#[path = "../systemd/host.rs"]
mod host;
#[path = "../support/mod.rs"]
mod support;

mod cargo_install;
#[path = "../container/mod.rs"]
mod container;
mod contents;
mod format;
mod life_cycle;
mod neighbours;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn built(name: &str) -> PathBuf {
    let path = Path::new(host::SOURCE).join("target/package").join(name);
    assert!(path.exists(), "tests/package/run builds {}", path.display());
    path
}

/// Makes `java` run one of this directory's programs, with RocketMQ's client.
fn with_stock_client(mut java: Command, program: &str) -> Command {
    java.args(["-cp", &fs::read_to_string(built("client.classpath")).unwrap()]);
    java.arg(format!("-Drocketmq.client.logRoot={}", built("").display()));
    java.arg(Path::new(host::SOURCE).join("tests/package").join(program));
    java
}
