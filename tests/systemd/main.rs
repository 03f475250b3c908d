//! The shipped units under real systemd. Run as root: `cargo test --test systemd`.

mod broker;
mod gateway;
#[expect(dead_code, reason = "the package's suite uses the rest")]
mod host;
mod install;
mod lanes;
mod restarts;
mod rhel;
mod settings;
