//! Imports of the less common stores that a real RocketMQ writes.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;
use duemq_remoting::frame::Encoding;
use duemq_remoting::message::Received;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::stock::{LEVELS, NEW, OLD, Server};
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{files, scratch_directory, wait_for, wait_until};

/// Zeroes the end of the record at `position`, as a power cut can.
fn tear(log: &Path, position: u64) {
    let base_of = |path: &Path| path.file_name().unwrap().to_str().unwrap().parse::<u64>().unwrap();
    let earlier = files(log).into_iter().filter(|path| base_of(path) <= position);
    let path = earlier.max_by_key(|path| base_of(path)).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.write_all_at(&[0; 2000], position - base_of(&path) + 500).unwrap();
}

fn import_a_torn_log_from_two_directories(version: &str) {
    let log = scratch_directory();
    let [a, b] = ["a", "b"].map(|name| log.path().join(name).display().to_string());
    let both = format!("{a},{b}");
    let names = Server::name_server(version);
    let mut rocket = Server::broker_with(version, &names, &format!("storePathCommitLog={both}"));
    rocket.create_topic("orders");
    let old = &mut rocket.client();
    flood(old, "orders", 4, 3000, 1000);
    let mut pending = 3000;
    if version == NEW {
        flood_with(old, "orders", 1000, 1000, |_| join(&[("TIMER_DELAY_SEC", "3600")]));
        pending += 1000;
    }
    send(old, "orders", 0, "whole").unwrap();
    let torn = send_with(old, "orders", &[], &"x".repeat(1000)).unwrap();
    rocket.jvm.end(Signal::SIGTERM);
    tear(log.path(), position_in(&torn));
    let store = rocket.jvm.store();
    fs::write(store.join("abort"), "").unwrap();
    rocket.jvm.start_again();
    let end = wait_for("RocketMQ to recover", || {
        rocket.client().offset(request::MAX_OFFSET, "orders", 0, &[]).ok()
    });
    assert_eq!(end, 1);
    wait_until("RocketMQ to register", || names.client().brokers().unwrap().contains_key("rocket"));
    rocket.jvm.end(Signal::SIGTERM);

    let new = Broker::start(LEVELS);
    let import = ["import", store.to_str().unwrap(), "--commit-log"];
    for one in [&a, &b] {
        assert!(new.failure(&[&import[..], &[one]].concat()).contains("the log is missing"));
    }
    // Without its first file, the log looks as it does after retention.
    let first = Path::new(&a).join(format!("{:020}", 0));
    fs::rename(&first, store.join("aside")).unwrap();
    assert!(new.failure(&[&import[..], &[&both]].concat()).contains("wait for a level are older"));
    fs::rename(store.join("aside"), first).unwrap();

    let report = new.json(&[&import[..], &[&both]].concat()).remove(0);
    assert!(report["notes"].to_string().contains("torn record"), "{report}");
    assert_eq!(new.pending(), pending);
    assert_eq!(bodies(&read(&mut new.client(), "orders", 0, 1)), ["whole"]);
}

#[test]
fn rocketmq_4_with_a_torn_log_in_two_directories_is_imported() {
    import_a_torn_log_from_two_directories(OLD);
}

#[test]
fn rocketmq_5_with_a_torn_log_in_two_directories_is_imported() {
    import_a_torn_log_from_two_directories(NEW);
}

/// Takes the topic's one message for the group `orders`, and never acknowledges it.
fn pop(client: &mut Client, topic: &str) {
    // The request's number does not fit in a binary header.
    client.encoding = Encoding::Json;
    wait_until("a message to pop", || {
        let fields = [
            ("consumerGroup", "orders".into()),
            ("topic", topic.into()),
            ("queueId", 0.into()),
            ("maxMsgNums", 1.into()),
            ("invisibleTime", 5000.into()),
            ("pollTime", 0.into()),
            ("bornTime", wall_time().millis().into()),
            ("initMode", 0.into()),
            ("expType", "TAG".into()),
            ("exp", "*".into()),
        ];
        let reply = client.call(request::POP, &fields, &[]);
        reply.is_ok_and(|reply| Received::decode_all(&reply.body).unwrap().len() == 1)
    });
}

#[test]
fn the_pop_retries_rolled_timers_and_batch_queues_of_rocketmq_5_are_imported() {
    let names = Server::name_server(NEW);
    let mut rocket = Server::broker_with(NEW, &names, "timerRollWindowSlot=4");
    rocket.create_topic("orders");
    rocket.create_topic("audit");
    let old = &mut rocket.client();
    let batch_topic = [
        ("topic", "batches".into()),
        ("defaultTopic", "TBW102".into()),
        ("readQueueNums", 1.into()),
        ("writeQueueNums", 1.into()),
        ("perm", 6.into()),
        ("topicFilterType", "SINGLE_TAG".into()),
        ("order", "false".into()),
        ("attributes", "+queue.type=BatchCQ".into()),
    ];
    old.call(request::UPDATE_TOPIC, &batch_topic, &[]).unwrap();
    for number in numbers(3).iter() {
        send(old, "batches", 0, number).unwrap();
    }
    let due = (wall_time().millis() + 3_600_000).to_string();
    for id in ["kept", "withdrawn"] {
        send_with(old, "orders", &[("TIMER_DELIVER_MS", &due), ("UNIQ_KEY", id)], id).unwrap();
    }
    send_with(old, "orders", &[("TIMER_DELIVER_MS", &due), ("TIMER_DEL_UNIQKEY", "withdrawn")], "-").unwrap();
    for (topic, retry_topic, is_v2) in
        [("orders", "%RETRY%orders_orders", false), ("audit", "%RETRY%orders+audit", true)]
    {
        old.call(request::UPDATE_CONFIG, &[], format!("enableRetryTopicV2={is_v2}").as_bytes()).unwrap();
        send(old, topic, 0, topic).unwrap();
        pop(old, topic);
        wait_until("the retry", || bounds(old, retry_topic).1 == 1);
    }
    assert!(bounds(old, "rmq_sys_wheel_timer").1 > 6, "the timers have been parked again");

    let new = Broker::start(LEVELS);
    let status = new.json(&["migrate", "status", "--from", &names.address.to_string()]).remove(0);
    assert_eq!(status["retries"], 2, "{status}");
    wait_until("RocketMQ to be done with its checkpoints", || {
        let offsets = old.call(request::ALL_OFFSETS, &[], &[]).unwrap();
        let offsets: Value = fastjson::from_slice(&offsets.body).unwrap();
        let by_queue =
            offsets["offsetTable"]["rmq_sys_REVIVE_LOG_DefaultCluster@CID_RMQ_SYS_REVIVE_GROUP"].as_object();
        by_queue.is_some_and(|offsets| offsets.values().filter(|offset| **offset == 0).count() == 2)
    });
    rocket.jvm.end(Signal::SIGTERM);

    let report = new.json(&["import", rocket.jvm.store().to_str().unwrap()]).remove(0);
    assert_eq!(report["timers"], 1, "{report}");
    assert!(rocket.jvm.store().join("batchconsumequeue/batches").exists());
    assert_eq!(bodies(&read(&mut new.client(), "batches", 0, 3)), numbers(3));
    let retries = read(&mut new.client(), "%RETRY%orders", 0, 2);
    assert_eq!(bodies(&retries), ["orders", "audit"]);
    assert!(retries.iter().map(|retry| retry.property("RETRY_TOPIC").unwrap()).eq(["orders", "audit"]));
    let pending = new.json(&["pending"]);
    assert!(pending.len() == 1 && pending[0]["msg_id"] == "kept", "{pending:?}");
    assert_eq!(pending[0]["due_ms"].to_string(), due);
}
