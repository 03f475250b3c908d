//! Installing and upgrading, on what `tests/package/build` has put under `target/package`.

#[path = "../systemd/broker.rs"]
#[expect(dead_code, reason = "the units' suite uses the rest")]
mod broker;
#[path = "../systemd/host.rs"]
mod host;
#[path = "../support/mod.rs"]
mod support;

mod cargo_install;
mod debian;
mod neighbours;

use std::path::{Path, PathBuf};

fn built(name: &str) -> PathBuf {
    let path = Path::new(host::SOURCE).join("target/package").join(name);
    assert!(path.exists(), "tests/package/run builds {}", path.display());
    path
}
