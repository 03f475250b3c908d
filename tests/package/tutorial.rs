//! The tutorial after each way of installing, over a new store and over one of the latest release.

use std::process::Command;

use crate::format::Format;
use crate::host::{Host, eventually, stdout};
use crate::support::tutorial;

/// Where the host sees `target/package`.
const BUILT: &str = "/run/source/target/package";
/// Where the latest release's programs are copied to.
const RELEASE: &str = "/srv/release";
const HOME: &str = "/home/ada";

#[derive(Clone, Copy)]
enum Way {
    /// systemd runs the broker, and root gives the commands.
    Package(Format),
    /// An ordinary user has run `cargo install --git`, and runs `duemq up`.
    Cargo,
}

/// A host on which duemq is installed, and has not run yet.
struct Installation {
    host: Host,
    way: Way,
}

impl Installation {
    fn new(way: Way) -> Installation {
        let host = Host::boot_with(None);
        match way {
            Way::Package(format) => format.install(&host, "first"),
            Way::Cargo => {
                host.run(&format!("echo ada:x:1000:1000::{HOME}:/bin/sh >>/etc/passwd"));
                host.run("echo ada:x:1000: >>/etc/group");
                host.run(&format!("install -D -t {HOME}/.cargo/bin {BUILT}/from-git/bin/*"));
                host.run(&format!("install -m 644 /dev/null {HOME}/broker.conf; chown -R ada: {HOME}"));
            }
        }
        Installation { host, way }
    }

    /// The user that the broker runs as, and its `broker.conf`.
    fn user_and_config(&self) -> (&'static str, String) {
        match self.way {
            Way::Package(_) => ("duemq", "/etc/duemq/broker.conf".into()),
            Way::Cargo => ("ada", format!("{HOME}/broker.conf")),
        }
    }

    /// A line as the person who has installed duemq types it.
    fn shell(&self, line: &str) -> Command {
        let Way::Cargo = self.way else { return self.host.command(line) };
        let mut command = self.host.command(&format!(
            "cd {HOME}; export HOME={HOME} PATH={HOME}/.cargo/bin:$PATH DUEMQ_CONF={HOME}/broker.conf
             exec setpriv --reuid ada --regid ada --clear-groups sh -ec \"$LINE\""
        ));
        command.env("LINE", line);
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        stdout(self.shell(line).output().unwrap())
    }

    /// Starts `duemq up` from `directory`, as the unit `unit`.
    fn up(&self, unit: &str, directory: &str) {
        let (user, config) = self.user_and_config();
        let options = format!("--unit {unit} --uid {user} --property KillMode=mixed");
        self.host.run(&format!("systemd-run {options} {directory}/duemq --config {config} up"));
    }

    fn wait_until_well(&self, duemq: &str) {
        let status = format!("{duemq} status");
        eventually("every process is up", || self.shell(&status).output().unwrap().status.success());
    }

    fn start(&self) {
        match self.way {
            Way::Package(_) => drop(self.run("systemctl enable --now duemq.target")),
            Way::Cargo => self.up("up", &format!("{HOME}/.cargo/bin")),
        }
        self.wait_until_well("duemq");
    }

    /// Lets the latest release make the store, with its own `broker.conf` and a level table that was edited.
    fn run_the_release(&self) {
        let (_, config) = self.user_and_config();
        self.host.run(&format!("install -D -t {RELEASE} {BUILT}/previous/bin/*"));
        self.host.run(&format!("cat {BUILT}/previous/broker.conf >{config}"));
        self.host.run(&format!("echo 'messageDelayLevel=1s 3s 1h' >>{config}"));
        // The units' StateDirectory= would make this.
        if let Way::Package(_) = self.way {
            self.host.run("install -d -o duemq -g duemq -m 700 /var/lib/duemq");
        }
        self.up("release", RELEASE);
        self.wait_until_well(&format!("{RELEASE}/duemq"));
        for arguments in [
            "send -t released first",
            "send -t pending --level 3 --key by-level second",
            "send -t pending --delay 1h --key by-timer third",
            "send -t soon --level 2 fourth",
        ] {
            self.run(&format!("{RELEASE}/duemq {arguments}"));
        }
        self.host.run("systemctl stop release");
    }
}

fn check_new_store(way: Way) {
    let installation = Installation::new(way);
    installation.start();
    tutorial::follow(tutorial::ENGLISH, |line| installation.shell(line));
}

fn check_released_store(way: Way) {
    let installation = Installation::new(way);
    installation.run_the_release();
    installation.start();
    for (topic, body) in [("released", "first"), ("soon", "fourth")] {
        assert!(installation.run(&format!("duemq consume -t {topic} --count 1")).ends_with(body));
    }
    tutorial::follow(tutorial::ENGLISH, |line| installation.shell(line));
    for key in ["by-level", "by-timer"] {
        assert_eq!(installation.run(&format!("duemq cancel -t pending --key {key}")), "Cancelled 1 message.");
    }
    installation.run("duemq verify");
}

#[test]
fn the_debian_package_runs_it() {
    check_new_store(Way::Package(Format::Debian));
}

#[test]
fn the_rpm_runs_it() {
    check_new_store(Way::Package(Format::Rpm));
}

#[test]
fn what_cargo_installs_runs_it() {
    check_new_store(Way::Cargo);
}

#[test]
#[ignore = "it needs the history, so tests/package/run decides"]
fn the_debian_package_runs_it_over_a_store_of_the_release() {
    check_released_store(Way::Package(Format::Debian));
}

#[test]
#[ignore = "it needs the history, so tests/package/run decides"]
fn the_rpm_runs_it_over_a_store_of_the_release() {
    check_released_store(Way::Package(Format::Rpm));
}

#[test]
#[ignore = "it needs the history, so tests/package/run decides"]
fn what_cargo_installs_runs_it_over_a_store_of_the_release() {
    check_released_store(Way::Cargo);
}
