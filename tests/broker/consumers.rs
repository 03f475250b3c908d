//! Consumer groups: their members, routes, pulls and offsets.

use std::time::{Duration, Instant};

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;

use crate::support::DEADLINE;
use crate::support::broker::Broker;
use crate::support::messages::*;

#[track_caller]
fn expect_rebalance(client: &mut Client) {
    let frame = client.receive(DEADLINE).unwrap().expect("a call to rebalance");
    assert_eq!(
        (frame.code, frame.kind, frame.get("consumerGroup")),
        (request::REBALANCE, Kind::OneWay, Some("g"))
    );
}

#[test]
fn members_are_told_of_each_join_leave_and_new_topic() {
    let broker = Broker::start("");
    let first = &mut broker.client();
    let mut second = broker.client();
    first.join("first", "g", "t", "*").unwrap();
    expect_rebalance(first);
    second.join("second", "g", "t", "*").unwrap();
    expect_rebalance(first);
    assert_eq!(first.members("g").unwrap(), ["first", "second"]);
    second
        .call(request::UNREGISTER, &[("clientID", "second".into()), ("consumerGroup", "g".into())], &[])
        .unwrap();
    expect_rebalance(first);
    second.join("second", "g", "t", "*").unwrap();
    expect_rebalance(first);
    drop(second);
    expect_rebalance(first);
    assert_eq!(first.members("g").unwrap(), ["first"]);

    send(&mut broker.client(), "t", 1, "x").unwrap();
    expect_rebalance(first);
    assert_eq!(first.queues("t").unwrap().unwrap().read_queue_nums, 4);
    expect_rebalance(first);
}

#[test]
fn the_name_service_gives_routes_in_the_form_that_each_client_reads() {
    let broker = Broker::start("brokerName=shop\nbrokerClusterName=east\ndefaultTopicQueueNums=2");
    let client = &mut Client::connect(broker.name_server()).unwrap();
    assert!(client.queues("t").unwrap().is_none());
    assert_eq!(client.queues("TBW102").unwrap().unwrap().perm, 7);
    send(client, "t", 0, "x").unwrap();
    let route: serde_json::Value =
        client.call(request::ROUTE, &[("topic", "t".into())], &[]).unwrap().json_body().unwrap();
    let expected = serde_json::json!({
        "brokerAddrs": { "0": broker.address() },
        "brokerName": "shop",
        "cluster": "east",
        "enableActingMaster": false,
    });
    assert_eq!((&route["brokerDatas"][0], &route["queueDatas"][0]["writeQueueNums"]), (&expected, &2.into()));
    assert_eq!(
        &*client.call(request::TOPIC_LIST, &[], &[]).unwrap().body,
        br#"{"topicList":["t","SCHEDULE_TOPIC_XXXX"]}"#
    );
}

#[test]
fn without_auto_creation_a_topic_takes_request_17() {
    let broker = Broker::start("autoCreateTopicEnable=false");
    let client = &mut broker.client();
    assert!(client.queues("TBW102").unwrap().is_none());
    assert_refused(send(client, "t", 0, "x"), result::NO_SUCH_TOPIC, "autoCreateTopicEnable is false");
    client.update_topic("t", 16, 2).unwrap();
    client.send(&OutgoingMessage { topic: "t", queue: 15, body: b"x", ..Default::default() }).unwrap();
    assert_refused(client.pull(&pull("t", 0)), result::NO_PERMISSION, "closed to readers");
}

#[test]
fn tags_filter_by_the_request_or_by_the_heartbeat() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for tag in ["paid", "sent", "订单", "other"] {
        let properties = join(&[("TAGS", tag), ("DELAY", "1")]);
        client
            .send(&OutgoingMessage {
                topic: "t",
                properties: &properties,
                body: tag.as_bytes(),
                ..Default::default()
            })
            .unwrap();
    }
    read(client, "t", 0, 4);
    let pulled = client.pull(&PullRequest { tags: Some("paid || 订单"), ..pull("t", 0) }).unwrap();
    assert_eq!((bodies(&pulled.messages), pulled.next_offset), (vec!["paid", "订单"], 4));
    let pulled = client.pull(&PullRequest { tags: Some("none"), ..pull("t", 0) }).unwrap();
    assert_eq!((pulled.code, pulled.next_offset), (result::PULL_AGAIN, 4));
    client.join("me", "tests", "t", "sent").unwrap();
    assert_eq!(bodies(&client.pull(&PullRequest { tags: None, ..pull("t", 0) }).unwrap().messages), ["sent"]);
}

#[test]
fn a_pull_at_or_beyond_the_end() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 0, "x").unwrap();
    let started = Instant::now();
    let hold = Duration::from_millis(200);
    let held = client.pull(&PullRequest { hold, ..pull("t", 1) }).unwrap();
    assert!(started.elapsed() >= hold && (held.code, held.next_offset) == (result::NOTHING_NEW, 1));
    let beyond = client.pull(&pull("t", 7)).unwrap();
    assert_eq!((beyond.code, beyond.next_offset), (result::OFFSET_MOVED, 1));
}

#[test]
fn offsets_are_found_by_the_time_of_release() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 0, "now").unwrap();
    send(client, "t", 1, "later").unwrap();
    let released = read(client, "t", 0, 2)[1].store_millis;
    let mut search =
        |time: i64| client.offset(request::SEARCH_OFFSET, "t", 0, &[("timestamp", time.into())]).unwrap();
    assert_eq!([0, released, released + 1, i64::MAX].map(&mut search), [0, 1, 2, 2]);
}

#[test]
fn committed_offsets_outlive_a_stop_and_acknowledged_ones_a_crash() {
    let mut broker = Broker::start("");
    flood(&mut broker.client(), "t", 0, 10, 1);
    let client = &mut broker.client();
    assert_eq!(client.committed_offset("g", "t", 0).unwrap(), Some(0));
    client.commit(Kind::OneWay, "g", "t", 0, 7).unwrap();
    bounds(client, "t");
    broker.stop();
    broker.up();
    assert_eq!(broker.client().committed_offset("g", "t", 0).unwrap(), Some(7));
    broker.client().commit(Kind::Request, "g", "t", 0, 3).unwrap();
    broker.crash();
    broker.up();
    assert_eq!(broker.client().committed_offset("g", "t", 0).unwrap(), Some(3));
}
