//! What RocketMQ's admin tools ask for, where that needs frozen processes, an old store or exact counts.
//! `tests/mqadmin` runs the tools' own code.

use duemq_client::{Client, ClientError};
use duemq_host::clock::wall_time;
use duemq_model::admin::ReceiveRequest;
use duemq_model::limits;
use duemq_model::link::Role;
use duemq_model::state::{PERM_READ, PERM_WRITE};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Frame, Kind};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::leases::{receive_from, take};
use crate::support::messages::*;
use crate::support::wait_until;
use crate::upgrades::with_released_store;

/// The count of the last hour.
fn counted(client: &mut Client, name: &str, key: &str) -> u64 {
    let reply = client.call(request::RATES, &[("statsName", name.into()), ("statsKey", key.into())], &[]);
    reply.unwrap().json_body::<Value>().unwrap()["statsHour"]["sum"].as_u64().unwrap()
}

fn set_write_permission(client: &mut Client, code: i32, broker: &str) -> Result<Frame<'static>, ClientError> {
    client.call(code, &[("brokerName", broker.into())], &[])
}

fn routed_permission(client: &mut Client, topic: &str) -> u8 {
    client.route(topic).unwrap()[0].perm
}

fn set_list(client: &mut Client, code: i32, list: &[Value]) -> Result<Frame<'static>, ClientError> {
    let key = if code == request::UPDATE_TOPICS { "topicConfigList" } else { "groupConfigList" };
    client.call(code, &[], json!({ key: list }).to_string().as_bytes())
}

fn topic(name: &str) -> Value {
    json!({ "topicName": name, "readQueueNums": 2, "writeQueueNums": 2, "perm": 6 })
}

#[test]
fn each_message_counts_once_where_it_is_stored_released_given_and_sent_back() {
    const BODY_LEN: u64 = 1000;
    let broker = Broker::start("");
    let client = &mut broker.client();
    flood(client, "t", 0, 3, BODY_LEN as usize);
    flood(client, "t", 1, 2, BODY_LEN as usize);
    flood_with(client, "t", 4, BODY_LEN as usize, |_| join(&[("TIMER_DELAY_SEC", "9999")]));
    let messages = read(client, "t", 0, 5);
    take(client, &ReceiveRequest { group: "leasers".into(), ..receive_from("t") }, 5);

    assert_eq!(counted(client, "BROKER_PUT_NUMS", "DefaultCluster"), 9);
    assert_eq!(counted(client, "BROKER_GET_NUMS", "DefaultCluster"), 10);
    let entered = ["t", "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer", "unknown"];
    assert_eq!(entered.map(|topic| counted(client, "TOPIC_PUT_NUMS", topic)), [5, 2, 4, 0]);
    let bytes = counted(client, "TOPIC_PUT_SIZE", "t");
    assert!((5 * BODY_LEN..5 * (BODY_LEN + 200)).contains(&bytes), "{bytes}");
    for key in ["t@tests", "t@leasers"] {
        assert_eq!(["GROUP_GET_NUMS", "GROUP_GET_SIZE"].map(|name| counted(client, name, key)), [5, bytes]);
    }

    send_back(client, "tests", &messages[0], 1, 16).unwrap();
    let retry = read(client, "%RETRY%tests", 0, 1).remove(0);
    send_back(client, "tests", &retry, -1, 16).unwrap();
    assert_eq!(["t@tests", "t@leasers"].map(|key| counted(client, "SNDBCK_PUT_NUMS", key)), [2, 0]);
}

#[test]
fn the_status_has_the_oldest_message_of_all_queues_and_comes_without_it_if_delivery_is_frozen() {
    let broker = Broker::start("watchdogSeconds=600");
    let client = &mut broker.client();
    let earliest = |client: &mut Client| client.runtime_info().unwrap()["earliestMessageTimeStamp"].clone();
    assert_eq!(earliest(client), "-1");
    client.update_topic("younger", 1, 6).unwrap();
    send(client, "older", 0, "x").unwrap();
    let oldest = read(client, "older", 0, 1)[0].store_millis;
    wait_until("the next millisecond", || wall_time().millis() > oldest);
    send(client, "younger", 0, "x").unwrap();
    wait_until("the oldest message", || earliest(client) == oldest.to_string());

    broker.freeze(Role::Delivery);
    assert_eq!(earliest(client), "-1");
}

#[test]
fn groups_that_share_a_queue_each_have_the_time_of_their_own_last_message() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 0, "at once").unwrap();
    send(client, "t", 1, "a second later").unwrap();
    let times = Vec::from_iter(read(client, "t", 0, 2).iter().map(|message| message.store_millis));
    for (group, offset) in [("ahead", 2), ("behind", 1), ("new", 0)] {
        client.commit(Kind::Request, group, "t", 0, offset).unwrap();
    }

    let reply = client.call(request::BROKER_OFFSETS, &[], &[]).unwrap();
    // The keys of the offset tables are objects, so the body is not JSON.
    let text = String::from_utf8_lossy(&reply.body);
    let number_after = |text: &str, key: &str| -> i64 {
        let (_, rest) = text.split_once(&format!("\"{key}\":")).unwrap();
        rest.split([',', '}']).next().unwrap().parse().unwrap()
    };
    let last_time_of = |group| number_after(text.split_once(group).unwrap().1, "lastTimestamp");
    assert_eq!(["ahead", "behind", "new"].map(last_time_of), [times[1], times[0], 0]);
    assert_eq!(number_after(&text, "totalDiff"), 3);
}

#[test]
fn a_wiped_write_permission_changes_routes_and_nothing_else_until_a_restart() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 1, "pending").unwrap();
    let unknown = set_write_permission(client, request::WIPE_WRITE_PERMISSION, "other");
    assert_refused(unknown, result::ERROR, "knows no broker \"other\"");
    assert_eq!(routed_permission(client, "t"), PERM_READ | PERM_WRITE);

    set_write_permission(client, request::WIPE_WRITE_PERMISSION, "duemq").unwrap();
    assert_eq!(routed_permission(client, "t"), PERM_READ);
    assert_eq!(routed_permission(client, "%RETRY%tests"), PERM_READ | PERM_WRITE);
    send(client, "t", 1, "from an older route").unwrap();
    assert_eq!(bodies(&read(client, "t", 0, 2)), ["pending", "from an older route"]);
    broker.await_log("asks to wipe the write permission: brokerName=\"duemq\"");

    broker.stop();
    broker.up();
    let client = &mut broker.client();
    assert_eq!(routed_permission(client, "t"), PERM_READ | PERM_WRITE);
    client.call(request::UPDATE_CONFIG, &[], b"brokerPermission=4").unwrap();
    let in_vain = set_write_permission(client, request::ADD_WRITE_PERMISSION, "duemq");
    assert_refused(in_vain, result::NO_PERMISSION, "brokerPermission");
}

#[test]
fn expired_messages_go_on_request_at_any_hour_and_pending_ones_stay() {
    let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour();
    let far_hour = (hour + 12) % 24;
    let broker = Broker::start(&format!(
        "fileReservedTime=0.0002\ndeleteWhen={far_hour:02}\ndiskMaxUsedSpaceRatio=100\nmessageDelayLevel=1h"
    ));
    let client = &mut broker.client();
    flood(client, "t", 0, 10, 1);
    send(client, "t", 1, "pending").unwrap();
    wait_until("expiry", || {
        client.call(request::REMOVE_EXPIRED, &[], &[]).unwrap();
        bounds(client, "t") == (10, 10)
    });
    assert_eq!(broker.json(&["pending"]).len(), 1);
    broker.assert_no_error();
}

#[test]
fn cleaning_succeeds_only_once_the_index_of_a_deleted_topic_is_gone() {
    let broker = Broker::start("watchdogSeconds=600");
    let client = &mut broker.client();
    let index = broker.path("store/indexes/topic-1-queue-0");
    send(client, "t", 0, "x").unwrap();
    wait_until("the index", || index.exists());
    broker.freeze(Role::Dispatcher);
    client.delete_topic("t").unwrap();
    assert_refused(client.call(request::CLEAN_UNUSED_INDEXES, &[], &[]), result::BUSY, "dispatcher");

    broker.signal(Role::Dispatcher, Signal::SIGCONT);
    wait_until("the dispatcher", || client.call(request::CLEAN_UNUSED_INDEXES, &[], &[]).is_ok());
    assert!(!index.exists());
}

#[test]
fn a_list_with_one_bad_entry_changes_nothing() {
    let broker = Broker::start("autoCreateSubscriptionGroup=false");
    let client = &mut broker.client();
    let mut compacted = topic("b");
    compacted["attributes"] = json!({ "+cleanup.policy": "COMPACTION" });
    let too_many = (0..limits::CONFIGS_PER_REQUEST).map(|number| topic(&format!("t{number}"))).collect();
    let too_wide = (0..limits::QUEUES / 1000 + 1)
        .map(|number| json!({ "topicName": format!("t{number}"), "readQueueNums": 1000 }))
        .collect();
    for (rest, code, cause) in [
        (vec![topic("no name")], result::ERROR, "letters"),
        (vec![topic("a")], result::ERROR, "twice"),
        (vec![compacted], result::NOT_SUPPORTED, "cleanup.policy"),
        (too_many, result::OVER_LIMIT, "a list has at most"),
        (too_wide, result::OVER_LIMIT, "all topics together"),
    ] {
        assert_refused(
            set_list(client, request::UPDATE_TOPICS, &[vec![topic("a")], rest].concat()),
            code,
            cause,
        );
        assert!(!client.has_topic("a").unwrap());
    }

    let lacks_type = json!({ "exponentialRetryPolicy": { "initial": 100 } });
    let wrong_type = json!({ "type": "EXPONENTIAL", "customizedRetryPolicy": { "next": [100] } });
    for (bad, code, cause) in [
        (json!({ "groupName": "b", "retryMaxTimes": -1 }), result::ERROR, "retries"),
        (json!({ "groupName": "b", "attributes": { "+speed": "high" } }), result::NOT_SUPPORTED, "speed"),
        (json!({ "groupName": "a", "retryMaxTimes": 1 }), result::ERROR, "twice"),
        (json!({ "groupName": "b", "groupRetryPolicy": lacks_type }), result::OVER_LIMIT, "EXPONENTIAL"),
        (json!({ "groupName": "b", "groupRetryPolicy": wrong_type }), result::OVER_LIMIT, "CUSTOMIZED"),
    ] {
        assert_refused(
            set_list(client, request::UPDATE_GROUPS, &[json!({ "groupName": "a" }), bad]),
            code,
            cause,
        );
        assert!(broker.json(&["group", "list"]).is_empty());
    }
}

#[test]
fn a_list_of_groups_whose_retry_queues_pass_the_limit_changes_nothing() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let count = (limits::QUEUES + 2 * limits::GROUPS) / usize::from(limits::QUEUES_PER_TOPIC) + 1;
    let retry_topics = Vec::from_iter((0..count).map(|number| topic(&format!("%RETRY%g{number}"))));
    set_list(client, request::UPDATE_TOPICS, &retry_topics).unwrap();

    let group =
        |number| json!({ "groupName": format!("g{number}"), "retryQueueNums": limits::QUEUES_PER_TOPIC });
    let refusal = set_list(client, request::UPDATE_GROUPS, &Vec::from_iter((0..count).map(group)));
    assert_refused(refusal, result::OVER_LIMIT, "all topics together");
    let first = client.call(request::GROUP_CONFIG, &[("group", "g0".into())], &[]).unwrap();
    assert_eq!(first.json_body::<Value>().unwrap()["retryQueueNums"], 1);
    assert_eq!(client.route("%RETRY%g0").unwrap()[0].write_queue_nums, 2);
}

#[test]
fn a_store_of_format_3_refuses_order_and_a_retry_policy_until_it_is_upgraded() {
    let mut broker = with_released_store();
    broker.up();
    let client = &mut broker.client();
    let policy = json!({ "type": "CUSTOMIZED", "customizedRetryPolicy": { "next": [7, 9000] } });
    let mut set_group = |group: Value| client.call(request::UPDATE_GROUP, &[], group.to_string().as_bytes());
    for (key, value) in [("groupRetryPolicy", policy.clone()), ("consumeMessageOrderly", true.into())] {
        let refusal = set_group(json!({ "groupName": "g", key: value }));
        assert_refused(refusal, result::NOT_SUPPORTED, "duemq upgrade-store");
    }
    // RocketMQ 5's tools send this with every group.
    set_group(json!({ "groupName": "g", "groupRetryPolicy": { "type": "CUSTOMIZED" } })).unwrap();

    client.call(request::UPGRADE_STORE, &[], &[]).unwrap();
    let group = json!({ "groupName": "g", "groupRetryPolicy": policy, "consumeMessageOrderly": true });
    client.call(request::UPDATE_GROUP, &[], group.to_string().as_bytes()).unwrap();
    let stored = client.call(request::GROUP_CONFIG, &[("group", "g".into())], &[]).unwrap();
    let stored: Value = stored.json_body().unwrap();
    assert_eq!([&stored["groupRetryPolicy"], &stored["consumeMessageOrderly"]], [&policy, &true.into()]);
}
