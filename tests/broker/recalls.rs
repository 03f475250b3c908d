//! RocketMQ 5's two ways to cancel: the recall handle and the cancel marker.

use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_model::recall::RecallHandle;
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::requests::{post_header, recall};
use crate::support::wait_until;

/// Sends a timer as a 5.x client does, and returns its recall handle.
fn send_timer(client: &mut Client, due_millis: i64, body: &str) -> String {
    let properties = join(&[("UNIQ_KEY", "ID"), ("TIMER_DELIVER_MS", &due_millis.to_string())]);
    let fields = json!({ "b": "t", "e": "0", "i": properties });
    let header = json!({ "code": request::SEND_SHORT, "version": 479, "opaque": -5, "extFields": fields });
    post_header(client, &header, body.as_bytes());
    client.reply_to(-5).unwrap().text("recallHandle").unwrap().into()
}

fn in_hours(hours: i64) -> i64 {
    wall_time().millis() + hours * 3_600_000
}

/// Releases all that is pending in `t`, and returns what the topic then has.
fn release_all(broker: &Broker, count: usize) -> Vec<String> {
    broker.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    bodies(&read(&mut broker.client(), "t", 0, count)).into_iter().map(String::from).collect()
}

#[test]
fn a_handle_names_one_send_of_an_object_even_of_two_with_one_due_time() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    let due = in_hours(1);
    let released = send_timer(client, wall_time().millis(), "released");
    read(client, "t", 0, 1);
    let handles = ["first", "second", "third"].map(|body| send_timer(client, due, body));
    assert_refused(recall(client, "t", &released), result::ILLEGAL_OPERATION, "too late");
    assert_eq!(recall(client, "t", &handles[0]).unwrap(), "ID");
    broker.json(&["reschedule", "ID", "--shift", "1h"]);
    broker.crash();
    broker.up();
    for handle in [&handles[0], &handles[2]] {
        recall(&mut broker.client(), "t", handle).unwrap();
    }
    assert_eq!(release_all(&broker, 2), ["released", "second"]);
}

#[test]
fn a_handle_in_rocketmqs_form_chooses_a_send_by_its_due_time() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let due = in_hours(1);
    send_timer(client, due, "first");
    send_timer(client, due + 1, "second");
    let handle = |due_millis| {
        RecallHandle { topic: "t", broker: "duemq", due_millis, id: "ID", position: None }.encode()
    };
    recall(client, "t", &handle(due)).unwrap();
    assert_refused(recall(client, "t", &handle(due + 2)), result::NOT_FOUND, "unknown");
    assert_eq!(release_all(&broker, 1), ["second"]);
}

#[test]
fn a_handle_opens_its_own_message_only() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let own = RecallHandle::decode(&send_timer(client, in_hours(1), "x")).unwrap().position;
    let other = send_with(client, "other", &[("DELAY", "3"), ("UNIQ_KEY", "OTHER")], "x").unwrap();
    let other = Some(Position(position_in(&other)));
    let handle =
        |topic, broker, id, position| RecallHandle { topic, broker, due_millis: 0, id, position }.encode();
    for (handle, code, cause) in [
        ("junk".into(), result::ILLEGAL_OPERATION, "not a recall handle"),
        (handle("other", "duemq", "OTHER", None), result::ILLEGAL_OPERATION, "for the topic"),
        (handle("t", "elsewhere", "ID", None), result::ILLEGAL_OPERATION, "on the broker"),
        (handle("t", "duemq", "OTHER", None), result::NOT_FOUND, "unknown"),
        (handle("t", "duemq", "OTHER", other), result::NOT_FOUND, "unknown"),
        (handle("t", "duemq", "OTHER", own), result::NOT_FOUND, "unknown"),
    ] {
        assert_refused(recall(client, "t", &handle), code, cause);
    }
    assert_eq!(recall(client, "t", &handle("t", "duemq", "ID", None)).unwrap(), "ID");
    assert_eq!(broker.json(&["pending"])[0]["topic"], "other");
}

#[test]
fn a_cancel_marker_cancels_the_send_that_is_due_with_it_and_is_not_delivered() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let dues = [1, 2, 3].map(in_hours);
    for (due, body) in dues.into_iter().zip(["first", "second", "third"]) {
        send_timer(client, due, body);
    }
    let mut marker = |id, due: i64| {
        send_with(client, "t", &[("TIMER_DEL_UNIQKEY", id), ("TIMER_DELIVER_MS", &due.to_string())], "marker")
    };
    marker("ID", dues[0]).unwrap();
    marker("t+ID", dues[2]).unwrap();
    assert_refused(marker("ID", in_hours(4)), result::NOT_FOUND, "unknown");
    assert_refused(marker("NEVER", dues[1]), result::NOT_FOUND, "unknown");
    assert_eq!(release_all(&broker, 1), ["second"]);
    assert_refused(marker("ID", dues[1]), result::ILLEGAL_OPERATION, "too late");
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_marker_goes_by_the_time_that_it_names_even_if_that_has_passed_and_needs_a_sound_one() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    broker.json(&["pause", "--level", "timer"]);
    send_timer(client, wall_time().millis(), "overdue");
    send_timer(client, in_hours(1), "later");
    let overdue = broker.json(&["pending"])[0]["due_ms"].as_i64().unwrap();
    wait_until("its second to pass", || wall_time().millis() > overdue + 1000);
    let mut marker = |due: &str| {
        send_with(client, "t", &[("TIMER_DEL_UNIQKEY", "ID"), ("TIMER_DELIVER_MS", due)], "marker")
    };
    assert_refused(marker("1800000"), result::ILLEGAL_MESSAGE, "a span");
    marker(&overdue.to_string()).unwrap();
    broker.json(&["resume", "--level", "timer"]);
    assert_eq!(release_all(&broker, 1), ["later"]);
}

#[test]
fn a_handle_whose_position_holds_no_such_message_goes_by_its_id_and_due_time() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let due = in_hours(1);
    send_timer(client, due + 5, "exported");
    let handle = |due_millis| {
        RecallHandle { topic: "t", broker: "duemq", due_millis, id: "ID", position: Some(Position(8)) }
            .encode()
    };
    assert_refused(recall(client, "t", &handle(due - 60_000)), result::NOT_FOUND, "unknown");
    recall(client, "t", &handle(due)).unwrap();
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_handle_from_before_an_export_takes_no_other_send_of_its_object() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let due = in_hours(1);
    // An export has moved each due time by 200 ms.
    for (shift, body) in [(200, "first"), (300, "second"), (60_200, "a minute later")] {
        send_timer(client, due + shift, body);
    }
    let handle = |due_millis| {
        RecallHandle { topic: "t", broker: "duemq", due_millis, id: "ID", position: Some(Position(8)) }
            .encode()
    };
    assert_refused(recall(client, "t", &handle(due + 100)), result::ILLEGAL_OPERATION, "fits 2 sends");
    recall(client, "t", &handle(due + 60_000)).unwrap();
    assert_eq!(release_all(&broker, 2), ["first", "second"]);
}
