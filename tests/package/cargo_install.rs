//! The binaries that `cargo install` brings.

use std::fs;
use std::process::Command;

use crate::host::stdout;
use crate::support::broker::Broker;
use crate::support::messages::*;

#[test]
fn what_cargo_installs_works_outside_the_checkout() {
    for source in ["from-path", "from-git"] {
        let elsewhere = tempfile::tempdir().unwrap();
        let mut broker = Broker::prepare("");
        stdout(
            Command::new("cp")
                .arg("-r")
                .arg(crate::built(source).join("bin"))
                .arg(elsewhere.path())
                .output()
                .unwrap(),
        );
        broker.supervisor = elsewhere.path().join("bin/duemq");
        broker.up();
        for role in broker.roles() {
            assert!(
                fs::read_link(format!("/proc/{}/exe", broker.pid(role).unwrap()))
                    .unwrap()
                    .starts_with(elsewhere.path())
            );
        }
        send(&mut broker.client(), "t", 1, "hello").unwrap();
        assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["hello"]);
        assert_eq!(broker.http("GET /app.js", "").0, 200);
        broker.stop();
    }
}
