//! This version beside the latest release, which `tests/package/build` names.

use std::fs;
use std::path::Path;

use duemq_host::storage::FileSystem;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::host::binaries;
use crate::support::broker::Broker;
use crate::support::messages::*;

/// The store format of the latest release.
const RELEASED_FORMAT: u32 = 3;

fn put(from: &Path, role: Role, broker: &Broker) {
    let link = broker.path(&fastrand::u64(..).to_string());
    fs::hard_link(from.join(role.binary()), &link)
        .and_then(|()| fs::rename(link, broker.path(role.binary())))
        .unwrap();
}

#[test]
#[ignore = "it needs the history, so tests/package/run decides"]
fn processes_are_upgraded_and_rolled_back_one_at_a_time() {
    let old = crate::built("previous/bin");
    let mut broker = Broker::prepare("messageDelayLevel=1s");
    for role in Role::all([Lane(1)]).chain([Role::Console]) {
        put(&old, role, &broker);
    }
    broker.supervisor = broker.path("duemq");
    // The release creates the store, so it has to be able to read all that this version adds to it.
    broker.up();
    let mut topics = Vec::new();
    for version in [binaries(), &old] {
        for role in broker.roles() {
            let topic = format!("t{}", topics.len());
            flood_with(&mut broker.client(), &topic, 200, 1, |n| {
                join(&[[("DELAY", "1"), ("TIMER_DELAY_MS", "1000")][n % 2]])
            });
            send_with(&mut broker.client(), &topic, &[("KEYS", "k"), ("TIMER_DELAY_SEC", "999")], "")
                .unwrap();
            put(version, role, &broker);
            broker.restart_role(role, Signal::SIGTERM);
            assert_eq!(broker.json(&["cancel", "-t", &topic, "--key", "k"])[0]["count"], 1);
            assert_eq!(read(&mut broker.client(), &topic, 0, 200).len(), 200);
            broker.client().commit(Kind::Request, "g", &topic, 0, 200).unwrap();
            topics.push(topic);
        }
    }
    broker.stop();
    broker.up();
    assert!(
        topics.iter().all(|topic| bounds(&mut broker.client(), topic) == (0, 200)) && broker.pending() == 0
    );
    assert_eq!(broker.config().store.format(&FileSystem).unwrap(), RELEASED_FORMAT);
    let verified = broker.command(old.join("duemq")).arg("verify").output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
    broker.assert_no_error();
}
