//! Changing the table of delay levels.

use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::codes::{request, result};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

fn restart(broker: &mut Broker) -> (String, Option<String>) {
    broker.stop();
    broker.up();
    let levels = broker.levels();
    (levels.table, levels.unaccepted_table)
}

#[test]
fn added_levels_just_work_and_an_unedited_file_does_not_undo_them() {
    let mut broker = Broker::start("messageDelayLevel=1h");
    assert_eq!(broker.json(&["levels", "set", "1h 1s"])[0]["changed"], true);
    broker.client().call(request::UPDATE_CONFIG, &[], b"messageDelayLevel=1h 1s 2s\n").unwrap();
    assert_eq!(broker.json(&["send", "-t", "cli", "--level", "3", "x"])[0]["delay_ms"], 2000);
    send(&mut broker.client(), "t", 3, "new level").unwrap();
    assert_eq!(read(&mut broker.client(), "t", 0, 1)[0].property("DELAY"), Some("3"));
    assert_eq!(restart(&mut broker), ("1h 1s 2s".into(), None));
    broker.set("messageDelayLevel=1h 1s 2s 1d");
    assert_eq!(restart(&mut broker), ("1h 1s 2s 1d".into(), None));
}

#[test]
fn a_new_meaning_is_refused_with_what_it_would_change() {
    let broker = Broker::start("");
    let output = broker.run(&["levels", "set", "1s 2s 15m"], b"");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && text.starts_with("level 3: 1h → 15m\nretry 1: 1h → 15m\n"), "{text}");
    let update = |body: &str| broker.client().call(request::UPDATE_CONFIG, &[], body.as_bytes());
    assert_refused(update("messageDelayLevel=1s 2s"), result::NO_PERMISSION, "level 3: 1h → removed");
    assert_refused(update("messageDelayLevel=1s 2s 1h 5"), result::ERROR, "level 4 is \"5\"");
    assert_refused(
        update("messageDelayLevel=1s 2s 1h 5h\nlistenPort=1"),
        result::NO_PERMISSION,
        "listenPort cannot change",
    );
    assert_eq!(broker.levels().table, "1s 2s 1h");
}

#[test]
fn an_edited_file_is_neither_fatal_nor_applied_until_it_is_accepted() {
    let mut broker = Broker::start("");
    broker.set("messageDelayLevel=1s 5s");
    for _ in 0..2 {
        assert_eq!(restart(&mut broker), ("1s 2s 1h".into(), Some("1s 5s".into())));
    }
    let remedy = "duemq levels set --remap \"1s 5s\"";
    broker.await_log(remedy);
    assert!(String::from_utf8(broker.run(&["levels"], b"").stdout).unwrap().contains(remedy));
    broker.json(&["levels", "set", "--remap", "1s 5s"]);
    assert_eq!(broker.levels().unaccepted_table, None);
    assert_eq!(restart(&mut broker), ("1s 5s".into(), None));
}

#[test]
fn a_remap_leaves_pending_messages_their_due_times_and_their_schedulers() {
    let broker = Broker::start("messageDelayLevel=1h 1h 2s");
    let client = &mut broker.client();
    send(client, "t", 1, "in an hour").unwrap();
    send(client, "t", 3, "of a removed level").unwrap();
    broker.json(&["levels", "set", "--remap", "1s"]);
    send(client, "t", 1, "shortened").unwrap();
    let messages = read(client, "t", 0, 2);
    let mut arrived = bodies(&messages);
    arrived.sort();
    assert_eq!((arrived, broker.pending()), (vec!["of a removed level", "shortened"], 1));
    wait_until("the drained lane's scheduler to go", || broker.pid(Role::Scheduler(Lane(3))).is_none());
}

#[test]
fn a_refused_edit_stays_refused_when_the_table_changes_under_it() {
    let mut broker = Broker::start("");
    broker.set("messageDelayLevel=1s 2s 15m");
    restart(&mut broker);
    broker.json(&["levels", "set", "--remap", "1s 2s"]);
    assert_eq!(restart(&mut broker), ("1s 2s".into(), Some("1s 2s 15m".into())));
    broker.set("messageDelayLevel=1s 2s 1h");
    assert_eq!(restart(&mut broker), ("1s 2s".into(), None));
}
