//! `duemq export`, from one duemq to another.

use std::fs::File;
use std::process::Stdio;

use duemq_model::admin::{Action, MessageSelector};
use duemq_model::link::Role;
use duemq_model::migration::{Claim, SetClaim};
use duemq_model::properties::EXPORTED_AS;
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::support::broker::{Broker, DUEMQ};
use crate::support::messages::*;
use crate::support::wait_until;

fn two_brokers() -> (Broker, Broker, String) {
    let from = Broker::start("brokerName=from");
    let to = Broker::start("brokerName=to");
    to.client().update_topic("orders", 1, 6).unwrap();
    let names = to.name_server().to_string();
    (from, to, names)
}

#[test]
fn what_fits_goes_and_is_no_earlier_and_the_rest_is_listed() {
    let (from, to, names) = two_brokers();
    let client = &mut from.client();
    let id = send_with(
        client,
        "orders",
        &[("TIMER_DELAY_SEC", "31536000"), ("KEYS", "year"), ("TAGS", "tag")],
        "year",
    )
    .unwrap();
    send_with(client, "orders", &[("DELAY", "3"), ("DUEMQ_REPLACE_KEY", "hour")], "hour").unwrap();
    send_with(client, "orders", &[("TIMER_DELAY_SEC", "50")], "soon").unwrap();
    send(client, "unknown-there", 3, "stays").unwrap();
    let dues = |broker: &Broker| -> Vec<_> {
        broker.json(&["pending", "-t", "orders"]).iter().map(|row| row["due_ms"].as_i64().unwrap()).collect()
    };
    let before = dues(&from);

    assert!(from.failure(&["export", "--to", &names]).contains("add --yes"));
    assert_eq!(from.json(&["export", "--to", &names, "--dry-run"])[2]["exported"], 2);
    assert_eq!((from.pending(), to.pending()), (4, 0));
    for (brake, going) in [(["--level", "3"], 1), (["-t", "orders"], 0)] {
        from.json(&[&["pause"], &brake[..]].concat());
        assert_eq!(from.json(&["export", "--to", &names, "--dry-run"]).last().unwrap()["exported"], going);
        from.json(&[&["resume"], &brake[..]].concat());
    }
    let report = from.json(&["export", "--to", &names, "--yes"]);
    let causes: Vec<_> = report.iter().filter_map(|row| row["stays_because"].as_str()).collect();
    assert!(causes[0].contains("due soon") && causes[1].contains("no topic unknown-there"), "{causes:?}");
    assert_eq!((from.pending(), to.pending()), (2, 2));
    assert!(before[1..].iter().zip(dues(&to)).all(|(&old, new)| (old..old + 30_000).contains(&new)));
    from.await_verdict(&[&id], "exported", "another broker");
    assert_eq!(act(client, key("orders", "year"), Action::Cancel).unwrap().done, 0);
    assert_eq!(
        ["year", "hour"].map(|name| act(&mut to.client(), key("orders", name), Action::Cancel).unwrap().done),
        [1, 1]
    );
}

#[test]
fn an_interrupted_export_goes_on_with_nothing_lost_or_doubled() {
    let (mut from, to, names) = two_brokers();
    let count = 3000;
    flood_with(&mut from.client(), "orders", count, 10, |number| {
        join(&[("DELAY", "3"), ("UNIQ_KEY", &format!("id{number}"))])
    });
    let claimed = |from: &Broker| {
        from.client().call_json::<Value>(request::CLAIM, &SetClaim::default()).unwrap()["positions"]
            .as_array()
            .unwrap()
            .len()
    };
    // The other broker gets a batch that the export never hears the answer to.
    loop {
        let mut export = from
            .command(DUEMQ)
            .args(["export", "--to", &names, "--yes"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("a batch to arrive", || to.pending() > 0);
        let frozen = to.freeze(Role::Ingest);
        std::thread::sleep(std::time::Duration::from_millis(200));
        let second = from.failure(&["export", "--to", &names, "--yes"]);
        assert!(second.contains("another export is running"), "{second}");
        export.kill().and_then(|()| export.wait()).unwrap();
        kill(frozen, Signal::SIGCONT).unwrap();
        if claimed(&from) > 0 {
            break;
        }
        assert!(from.pending() > 0, "the export was too quick to interrupt");
    }
    from.crash();
    from.up();
    let first = from.json(&["pending", "--limit", "1"])[0]["msg_id"].as_str().unwrap().to_string();
    assert_refused(
        act(&mut from.client(), MessageSelector::Id(first), Action::Cancel),
        result::BUSY,
        "being exported",
    );
    from.await_finding("export", "An export to to");
    from.json(&["export", "--to", &names, "--yes"]);
    assert_eq!((from.pending(), to.pending(), claimed(&from)), (0, count as u64, 0));
}

/// Leaves what an export that was interrupted before its sends leaves: a claim on a message in `orders`,
/// which has fallen due since. Returns the message's id.
fn claim_a_message_that_falls_due(from: &Broker, name: &str) -> String {
    from.json(&["pause", "--level", "1"]);
    let id = send_with(&mut from.client(), "orders", &[("DELAY", "1"), ("UNIQ_KEY", name)], name).unwrap();
    let client = &mut from.client();
    let expected: Claim = client.call_json(request::CLAIM, &SetClaim::default()).unwrap();
    let positions = [&expected.positions[..], &[Position(position_in(&id))]].concat();
    let count = positions.len() as u64;
    let claim = Claim { target: "to".into(), positions };
    client.call_json::<Claim>(request::CLAIM, &SetClaim { expected, claim }).unwrap();
    from.json(&["resume", "--level", "1"]);
    wait_until("the hold's lane", || from.levels().hold.waiting == count);
    id
}

#[test]
fn what_an_interrupted_export_has_claimed_is_held_and_then_released_by_one_broker() {
    let (mut from, to, names) = two_brokers();
    let arrived = claim_a_message_that_falls_due(&from, "arrived");
    claim_a_message_that_falls_due(&from, "left behind");
    let copy = [("UNIQ_KEY", "arrived"), (EXPORTED_AS, &arrived)];
    send_with(&mut to.client(), "orders", &copy, "arrived").unwrap();
    read(&mut to.client(), "orders", 0, 1);

    from.crash();
    from.up();
    from.await_verdict(&[&arrived], "held", "An export to to is running or was interrupted");
    assert_eq!(
        from.await_finding("export", "2 messages that the export has claimed")["severity"],
        "critical"
    );
    assert_eq!(bounds(&mut from.client(), "orders"), (0, 0));

    from.json(&["export", "--to", &names, "--yes"]);
    wait_until("the release", || from.pending() == 0);
    assert_eq!(bodies(&read(&mut from.client(), "orders", 0, 1)), ["left behind"]);
    assert_eq!(bodies(&read(&mut to.client(), "orders", 0, 1)), ["arrived"]);
    assert!(from.levels().hold.holds.is_empty());
}

#[test]
fn the_claim_of_an_export_can_be_ended_unless_it_is_running() {
    let from = Broker::start("");
    claim_a_message_that_falls_due(&from, "claimed");
    let of_running_export = File::create(from.runtime().export_lock()).unwrap();
    of_running_export.lock().unwrap();
    assert!(from.failure(&["hold", "end", "--yes"]).contains("an export is running"));
    of_running_export.unlock().unwrap();

    assert_eq!(from.json(&["hold", "end", "--yes"])[0]["at_once"], 1);
    assert_eq!(bodies(&read(&mut from.client(), "orders", 0, 1)), ["claimed"]);
}
