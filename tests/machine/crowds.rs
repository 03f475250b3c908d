//! Thousands of connections, which need a high limit on open files, and other users of the host.

use std::os::unix::process::CommandExt;
use std::process::Command;

use duemq_host::process::Runtime;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;

use crate::support::broker::Broker;
use crate::support::crowd::{self, SETTINGS};
use crate::support::messages::*;
use crate::support::{files, wait_until};

#[test]
fn an_ordinary_client_is_served_in_a_crowd_under_a_memory_cap() {
    let mut broker = Broker::prepare(SETTINGS);
    broker.cap_memory();
    broker.up();
    let mut served = 0;
    let mut serve = |broker: &Broker| {
        send(&mut broker.client(), "t", 1, "on time").unwrap();
        assert_eq!(bodies(&read(&mut broker.client(), "t", served, 1)), ["on time"]);
        served += 1;
    };
    let counter = |counter| broker.counter(Role::Ingest, counter);

    let idle = crowd::connect(&broker, 5000, b"");
    wait_until("all to be accepted", || counter(Counter::Connections) >= 5000);
    serve(&broker);
    drop(idle);

    let half = crowd::half_senders(&broker);
    serve(&broker);
    broker.await_log("more than maxBufferedBytes");
    drop(half);

    let _deaf = crowd::deaf_readers(&broker, 200);
    serve(&broker);
    assert_eq!(counter(Counter::Starts), 1);
    broker.assert_no_error();
}

#[test]
fn another_user_can_reach_neither_the_store_nor_the_runtime_directory() {
    const NOBODY: u32 = 65_534;
    let mut broker = Broker::prepare("aclEnable=true");
    broker.write_acl(&[("account", "admin: true")]);
    // Above the store and the runtime directory, all is open.
    let open = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .tempdir()
        .unwrap();
    broker.set(&format!("storePathRootDir={}/store", open.path().display()));
    broker.env.push((Runtime::ENV, open.path().join("run").into()));
    broker.set_ulimits(&["-c 0; umask 0"]);
    broker.up();
    send(&mut broker.client_of("account"), "t", 1, "private").unwrap();
    read(&mut broker.client_of("account"), "t", 0, 1);
    let may = |test: &str, path: &std::path::Path| {
        Command::new("test").arg(test).arg(path).uid(NOBODY).gid(NOBODY).status().unwrap().success()
    };
    let paths = files(open.path());
    assert!(may("-r", open.path()) && paths.iter().any(|path| path.ends_with("ingest.sock")));
    assert_eq!(paths.iter().find(|path| may("-r", path) || may("-w", path)), None);
}
