//! Managing topics, groups and live settings.

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_model::link::Role;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn deleting_a_topic_cancels_what_is_pending_and_a_new_one_of_its_name_gets_none() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    broker.json(&["pause", "--level", "1"]);
    flood(client, "t", 0, 10, 1);
    flood_with(client, "t", 3000, 1, |number| {
        join(&[[("DELAY", "1"), ("DELAY", "3"), ("TIMER_DELAY_SEC", "9999")][number % 3], ("UNIQ_KEY", "ID")])
    });
    send_with(client, "t", &[("TRAN_MSG", "true"), ("PGROUP", "p")], "half").unwrap();
    send(client, "other", 3, "stays").unwrap();
    client.commit(Kind::Request, "g", "t", 0, 10).unwrap();
    assert!(broker.failure(&["topic", "delete", "-t", "t"]).contains("10 messages, and cancel 3000"));
    broker.freeze(Role::Delivery);
    client.delete_topic("t").unwrap();
    send(client, "t", 1, "new").unwrap();
    broker.crash();
    broker.up();
    broker.await_log("cancelled 3000 pending messages of the deleted topic t");
    broker.json(&["resume", "--level", "1"]);
    let client = &mut broker.client();
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["new"]);
    assert_eq!((broker.pending(), broker.levels().open_transactions), (1, 0));
    assert_eq!(client.committed_offset("g", "t", 0).unwrap(), Some(0));
    assert_eq!(broker.json(&["cancel", "ID"])[0]["already_cancelled"], 3000);
    wait_until("its index to go", || !broker.path("store/indexes/topic-1-queue-0").exists());
    broker.json(&["verify"]);
    broker.assert_no_error();
}

#[test]
fn a_topics_permissions_hold_for_senders_and_readers() {
    let broker = Broker::start("autoCreateTopicEnable=false");
    let client = &mut broker.client();
    assert!(broker.failure(&["topic", "change", "-t", "t", "--queues", "2"]).contains("does not exist"));
    broker.json(&["topic", "create", "-t", "t", "--queues", "2"]);
    assert!(broker.failure(&["topic", "create", "-t", "t"]).contains("exists already"));
    send(client, "t", 0, "x").unwrap();
    broker.json(&["topic", "change", "-t", "t", "--writable", "false"]);
    assert_refused(send(client, "t", 0, "x"), result::NO_PERMISSION, "closed to senders");
    read(client, "t", 0, 1);
    broker.json(&["topic", "change", "-t", "t", "--readable", "false"]);
    assert_refused(client.pull(&pull("t", 0)), result::NO_PERMISSION, "closed to readers");
    let expected = json!({
        "topic": "t",
        "read_queues": 2,
        "write_queues": 2,
        "readable": false,
        "writable": false,
        "messages": 1,
    });
    let listed = broker.json(&["topic", "list"]);
    assert_eq!(listed.len(), 1);
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(listed[0][field], *value, "{field}");
    }
}

#[test]
fn a_group_is_created_closed_moved_and_deleted() {
    let broker = Broker::start("autoCreateSubscriptionGroup=false");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    flood(client, "t", 0, 3, 1);
    send(client, "t", 1, "released later").unwrap();
    assert_refused(client.pull(&pull("t", 0)), result::NO_SUCH_GROUP, "does not exist");
    broker.json(&["group", "create", "-g", "tests", "--consume", "false"]);
    assert_refused(client.pull(&pull("t", 0)), result::NO_PERMISSION, "may not consume");
    broker.json(&["group", "change", "-g", "tests", "--consume", "true"]);
    let released = read(client, "t", 0, 4)[3].store_millis.to_string();
    for (place, lag) in [("end", 0), ("start", 4), (&released, 1)] {
        assert_eq!(
            column(
                &broker.json(&["group", "reset", "-g", "tests", "-t", "t", "--to", place, "--yes"]),
                "lag"
            ),
            json!([lag])
        );
    }
    assert_eq!(client.committed_offset("tests", "t", 0).unwrap(), Some(3));
    send(client, "%DLQ%tests", 0, "dead").unwrap();
    send(client, "%RETRY%tests", 3, "retry").unwrap();
    let groups = broker.json(&["group", "list"]);
    assert_eq!(
        ["group", "lag", "dead_letters"].map(|name| column(&groups, name)),
        [json!(["tests"]), json!([1]), json!([1])]
    );
    assert_eq!(broker.json(&["group", "delete", "-g", "tests", "--yes"])[0]["retries"], 1);
    assert_eq!(
        (broker.json(&["group", "list"]).len(), column(&broker.json(&["topic", "list"]), "topic")),
        (0, json!(["t"]))
    );
    assert_eq!(broker.json(&["pending", "--count"])[0]["count"], 0);
}

#[test]
fn a_live_setting_lasts_until_its_key_is_edited() {
    let mut broker = Broker::start("maxMessageSize=100");
    let update =
        |broker: &Broker, lines: &str| broker.client().call(request::UPDATE_CONFIG, &[], lines.as_bytes());
    let send_of = |broker: &Broker, size| {
        broker.client().send(&OutgoingMessage { topic: "t", body: &vec![0; size], ..Default::default() })
    };
    assert_refused(
        update(&broker, "maxMessageSize=200\nstorePathRootDir=/x"),
        result::NO_PERMISSION,
        "storePathRootDir cannot change",
    );
    assert_refused(update(&broker, "maxMessageSize=200\nbrokerPermission=9"), result::ERROR, "from 0 to 7");
    assert_refused(update(&broker, ""), result::NO_PERMISSION, "no setting");
    assert!(send_of(&broker, 101).is_err());
    update(&broker, "maxMessageSize=200").unwrap();
    for (edit, largest) in
        [("fileReservedTime=5", 200), ("maxMessageSize=150", 150), ("maxMessageSize=100", 100)]
    {
        broker.crash();
        broker.set(edit);
        broker.up();
        assert!(send_of(&broker, largest).is_ok() && send_of(&broker, largest + 1).is_err(), "{edit}");
    }
    update(&broker, "brokerPermission=4").unwrap();
    assert_refused(send_of(&broker, 1), result::NO_PERMISSION, "brokerPermission");
    assert_eq!(broker.client().queues("t").unwrap().unwrap().perm, 4);
}

#[test]
fn an_sql_filter_holds_after_a_restart_and_before_the_next_heartbeat() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    flood_with(client, "t", 5000, 1, |number| join(&[("number", &number.to_string())]));
    let subscription =
        json!({ "topic": "t", "expressionType": "SQL92", "subString": "number = 7 OR number > 4998" });
    let heartbeat = json!({
        "clientID": "c",
        "consumerDataSet": [{ "groupName": "tests", "subscriptionDataSet": [subscription] }],
    });
    client.call(request::HEARTBEAT, &[], heartbeat.to_string().as_bytes()).unwrap();
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    let mut offset = 0;
    let mut messages = Vec::new();
    while offset < 5000 {
        let pulled = client.pull(&PullRequest { tags: None, ..pull("t", offset) }).unwrap();
        offset = pulled.next_offset;
        messages.extend(pulled.messages);
    }
    assert_eq!(bodies(&messages), ["7", "4999"]);
}

#[test]
fn a_queue_is_locked_for_one_member_of_a_group_at_a_time() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 2, 6).unwrap();
    let ask = |client: &mut Client, code, group: &str, member: &str, ids: &[u16]| {
        let queues: Vec<_> =
            ids.iter().map(|id| json!({ "brokerName": "duemq", "topic": "t", "queueId": id })).collect();
        let body = json!({ "consumerGroup": group, "clientId": member, "mqSet": queues }).to_string();
        let locked =
            client.call(code, &[], body.as_bytes()).unwrap().json_body::<Value>().unwrap_or_default();
        locked["lockOKMQSet"].as_array().map_or(Value::Null, |queues| column(queues, "queueId"))
    };
    assert_eq!(ask(client, request::LOCK, "g", "one", &[0, 2]), json!([0]));
    ask(client, request::UNLOCK, "g", "two", &[0]);
    assert_eq!(ask(client, request::LOCK, "g", "two", &[0, 1]), json!([1]));
    assert_eq!(ask(client, request::LOCK, "other", "two", &[0]), json!([0]));
    ask(client, request::UNLOCK, "g", "one", &[0]);
    assert_eq!(ask(client, request::LOCK, "g", "two", &[0, 1]), json!([0, 1]));
}
