//! The shipped units under real systemd. Run as root: `cargo test --test systemd`.

mod broker;
mod host;
mod install;
mod lanes;
mod restarts;
mod settings;
