//! `duemq import` brings a message over, or says that it does not.

mod rocketmq_store;

use std::fs;

use duemq_remoting::codes::request;
use serde_json::{Value, json};

use self::rocketmq_store::{HOUR_MILLIS, LOG_FILE_LEN, RocketMqStore};
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;
use crate::upgrades::with_released_store;

/// Where a record's body starts.
const BODY_AT: u64 = 88;

#[track_caller]
fn import(broker: &Broker, arguments: &[&str]) -> Value {
    broker.json(&[&["import"], arguments].concat()).remove(0)
}

/// Runs an import that has to fail with this cause, and to leave the broker as it was.
#[track_caller]
fn assert_import_fails(broker: &Broker, arguments: &[&str], cause: &str) {
    let error = broker.failure(&[&["import"], arguments].concat());
    assert!(error.contains(cause), "{error}");
    assert!(!broker.client().has_topic("orders").unwrap() && broker.pending() == 0);
}

#[track_caller]
fn assert_lists(lines: &Value, words: &str) {
    assert!(lines.as_array().unwrap().iter().any(|line| line.as_str().unwrap().contains(words)), "{lines}");
}

/// Releases what is pending for `orders` at once, and gives the queue's bodies from `offset` on.
fn release_all(broker: &Broker, offset: u64) -> Vec<String> {
    let client = &mut broker.client();
    let count = bounds(client, "orders").1 - offset + broker.pending();
    wait_until("the indexes", || broker.json(&["pending"]).len() as u64 == broker.pending());
    broker.json(&["reschedule", "-t", "orders", "--now", "--yes"]);
    let mut arrived: Vec<_> =
        bodies(&read(client, "orders", offset, count as usize)).into_iter().map(String::from).collect();
    arrived.sort();
    arrived
}

#[test]
fn a_log_in_several_directories_comes_over_whole_or_not_at_all() {
    let broker = Broker::start("");
    // With two files, neither directory shows a gap.
    for (files, of_first, of_second) in
        [(2, "log is missing", "older than the log's first file"), (5, "log is missing", "log is missing")]
    {
        let mut old = RocketMqStore::with_topics(&["orders"]);
        old.log_directories = vec!["a", "b"];
        for number in 0..files * 150 {
            if number > 0 && number % 150 == 0 {
                old.fill_file();
            }
            old.delay("orders", &[], &number.to_string());
        }
        let root = old.write();
        let [a, b] = ["a", "b"].map(|name| format!("{root}/{name}"));
        assert_import_fails(&broker, &[&root], "there is no log");
        assert_import_fails(&broker, &[&root, "--commit-log", &a], of_first);
        assert_import_fails(&broker, &[&root, "--commit-log", &b], of_second);
        assert_import_fails(&broker, &[&root, "--commit-log", &format!("{a},{b},{a}")], "the same part");
        if files == 2 {
            fs::remove_file(old.log_file(2 * LOG_FILE_LEN)).unwrap();
            assert_import_fails(&broker, &[&root, "--commit-log", &a, "--without-lost"], "files end at");
        } else {
            assert_eq!(import(&broker, &[&root, "--commit-log", &format!("{a},{b}")])["delayed"], 750);
            assert_eq!(broker.pending(), 750);
        }
    }
}

#[test]
fn what_is_awaited_and_older_than_the_log_stops_the_import() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders"]);
    let due = old.now_millis + HOUR_MILLIS;
    old.send("orders", &[], "read");
    old.send("orders", &[], "unread");
    old.commit("closers", "orders", 1);
    old.delay("orders", &[], "released");
    old.delay("orders", &[], "waits");
    old.released.insert(3, 1);
    old.set_timer("orders", &[("TIMER_OUT_MS", &due.to_string())], "timer", due);
    old.fill_file();
    old.send("orders", &[], "kept");
    let root = old.write();
    fs::remove_file(old.log_file(0)).unwrap();

    assert_import_fails(&broker, &[&root], "--without-lost");
    let dry = import(&broker, &[&root, "--dry-run"]);
    for loss in
        ["1 messages of orders that a group has not read", "1 messages that wait for a level", "1 timers"]
    {
        assert_lists(&dry["lost"], loss);
    }
    assert_eq!(import(&broker, &[&root, "--without-lost"])["lost"], dry["lost"]);
    assert_eq!(bodies(&read(&mut broker.client(), "orders", 2, 1)), ["kept"]);
}

#[test]
fn a_queue_whose_messages_have_all_expired_keeps_its_end() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders", "audit"]);
    old.send("orders", &[], "expired");
    old.fill_file();
    old.send("audit", &[], "kept");
    let root = old.write();
    fs::remove_file(old.log_file(0)).unwrap();
    assert_lists(&import(&broker, &[&root])["notes"], "1 indexed messages are older");
    assert_eq!(bounds(&mut broker.client(), "orders"), (1, 1));
}

#[test]
fn a_torn_last_record_is_left_out_with_a_note() {
    // The tear is in the prefix, in the body, or after the body, where no checksum reaches.
    for (tear_at, is_indexed) in [(6, false), (BODY_AT + 2, false), (BODY_AT + 2, true), (BODY_AT + 4, true)]
    {
        let broker = Broker::start("");
        let mut old = RocketMqStore::with_topics(&["orders"]);
        old.send("orders", &[], "whole");
        let torn = old.send("orders", &[("KEYS", "k")], "torn");
        let root = old.write();
        old.overwrite(torn + tear_at, &vec![0; (old.log_end() - torn - tear_at) as usize]);
        if !is_indexed {
            let path = old.path("consumequeue/orders/0/00000000000000000000");
            let mut index = fs::read(&path).unwrap();
            index[20..].fill(0);
            fs::write(path, index).unwrap();
        }
        assert_lists(&import(&broker, &[&root])["notes"], &format!("torn record at position {torn}"));
        assert_eq!(bodies(&read(&mut broker.client(), "orders", 0, 1)), ["whole"]);
    }
}

#[test]
fn damage_before_the_logs_end_stops_the_import() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders"]);
    let in_first_file = old.send("orders", &[], "0");
    old.fill_file();
    let in_last_file = old.send("orders", &[], "1");
    old.delay("orders", &[], "2");
    for (position, bytes, cause) in [
        (in_first_file, &[0; 8][..], "damaged at position 0, and goes on"),
        (in_first_file + BODY_AT, b"x", "damaged at position 0, and goes on"),
        (in_last_file, &[0; 8], "lacks 2 messages"),
        (in_last_file + BODY_AT, b"x", "lacks 2 messages"),
    ] {
        let root = old.write();
        old.overwrite(position, bytes);
        assert_import_fails(&broker, &[&root], cause);
    }
}

#[test]
fn an_index_that_lacks_messages_of_the_log_stops_the_import() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders"]);
    for number in numbers(250) {
        old.send("orders", &[], &number);
    }
    old.delay("orders", &[], "waits");
    old.commit("closers", "orders", 5);
    for base in [0, 2000, 4000] {
        let root = old.write();
        fs::remove_file(old.path(&format!("consumequeue/orders/0/{base:020}"))).unwrap();
        assert_import_fails(&broker, &[&root], &format!("offset {} of queue 0 of orders", base / 20));
    }
    for (topic, cause) in
        [("orders", "250 messages in the log and no index"), ("SCHEDULE_TOPIC_XXXX", "does not")]
    {
        let root = old.write();
        fs::remove_dir_all(old.path(&format!("consumequeue/{topic}"))).unwrap();
        assert_import_fails(&broker, &[&root], cause);
    }
}

#[test]
fn broadcasting_consumers_find_what_every_clustering_group_has_read() {
    let mut old = RocketMqStore::with_topics(&["orders", "%RETRY%closers"]);
    for number in numbers(10) {
        old.send("orders", &[], &number);
        old.send("%RETRY%closers", &[], &number);
    }
    old.commit("closers", "orders", 8);
    old.commit("closers", "%RETRY%closers", 9);
    // RocketMQ 5 keeps this for consumers that broadcast through its proxy.
    old.commit("caches@broadcast", "orders", 6);
    let root = old.write();
    for (flags, start) in [(&[][..], 0), (&["--skip-consumed"], 6)] {
        let broker = Broker::start("");
        let report = import(&broker, &[&[root.as_str()], flags].concat());
        assert!(report["unconsumed"] == 5 && report["consumed"] == 6 - start, "{report}");
        let client = &mut broker.client();
        assert_eq!(
            bodies(&read(client, "orders", start, 10 - start as usize)),
            numbers(10)[start as usize..]
        );
        assert_eq!(bounds(client, "orders"), (start, 10));
        assert_eq!(bounds(client, "%RETRY%closers"), (9, 10));
        assert_eq!(client.committed_offset("closers", "orders", 0).unwrap(), Some(8));
    }
}

#[test]
fn an_oversize_message_stops_the_import_only_while_it_is_awaited() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders"]);
    let text = "x".repeat(32_000);
    let oversize = [("note", text.as_str())];
    old.send("orders", &[], "before");
    old.send("orders", &oversize, "oversize");
    old.send("orders", &[], "after");
    assert_import_fails(&broker, &[&old.write()], "offset 1 of queue 0 of orders is beyond duemq's limits");
    old.commit("closers", "orders", 1);
    assert_import_fails(&broker, &[&old.write()], "not consumed yet");
    old.commit("closers", "orders", 2);
    old.delay("orders", &oversize, "parked");
    assert_import_fails(&broker, &[&old.write()], "the pending message for orders");
    old.released.insert(3, 1);
    assert_lists(&import(&broker, &[&old.write()])["notes"], "starts after it, without 2 messages");
    assert_eq!(bodies(&read(&mut broker.client(), "orders", 2, 1)), ["after"]);
}

#[test]
fn the_retries_of_pop_consumers_go_to_their_groups_retry_topic() {
    let broker = Broker::start("");
    let pop_topics = ["%RETRY%my_group_my_orders", "%RETRY%my_group+audit"];
    let mut old =
        RocketMqStore::with_topics(&[&pop_topics[..], &["my_orders", "audit", "%RETRY%my_audit"]].concat());
    for topic in pop_topics {
        old.send(topic, &[], "done");
        old.send(topic, &[], "again");
        old.commit("my_group", topic, 1);
    }
    // This only looks like the retries of the group `my` from `audit`.
    old.send("%RETRY%my_audit", &[], "ordinary");
    old.commit("my_audit", "%RETRY%my_audit", 0);
    old.commit("my", "audit", 0);

    let checkpoints = "rmq_sys_REVIVE_LOG_DefaultCluster";
    old.send(checkpoints, &[("TAGS", "ck")], "{}");
    assert_import_fails(&broker, &[&old.write()], "POP consumers have messages in flight");
    old.commit("CID_RMQ_SYS_REVIVE_GROUP", checkpoints, 0);
    assert_eq!(import(&broker, &[&old.write()])["unconsumed"], 3);

    let client = &mut broker.client();
    let retries = read(client, "%RETRY%my_group", 0, 2);
    assert_eq!(bodies(&retries), ["again"; 2]);
    assert!(retries.iter().map(|retry| retry.property("RETRY_TOPIC").unwrap()).eq(["my_orders", "audit"]));
    assert_eq!(client.committed_offset("my_group", "%RETRY%my_group", 0).unwrap(), Some(0));
    let topics = broker.json(&["topic", "list"]);
    assert!(topics.iter().all(|row| !pop_topics.contains(&row["topic"].as_str().unwrap())), "{topics:?}");
    assert_eq!(bodies(&read(client, "%RETRY%my_audit", 0, 1)), ["ordinary"]);
}

#[test]
fn a_delete_marker_withdraws_its_timer_and_is_never_delivered() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders", "audit"]);
    let due = old.now_millis + HOUR_MILLIS;
    let rounded = due.to_string();
    let later = (due + 1000).to_string();
    for id in ["by-id", "by-topic-and-id", "from-elsewhere", "other-time", "other-topic"] {
        old.set_timer("orders", &[("UNIQ_KEY", id), ("TIMER_OUT_MS", &rounded)], id, due);
    }
    for (topic, key, time) in [
        ("orders", "by-id", &rounded),
        ("orders", "orders+by-topic-and-id", &rounded),
        ("audit", "orders+from-elsewhere", &rounded),
        ("orders", "orders+other-time", &later),
        ("orders", "audit+other-topic", &rounded),
    ] {
        old.set_timer(topic, &[("TIMER_DEL_UNIQKEY", key), ("TIMER_OUT_MS", time)], "marker", due);
    }
    old.delay("orders", &[("TIMER_DEL_UNIQKEY", "other-time")], "marker");
    assert_lists(&import(&broker, &[&old.write()])["notes"], "1 messages with TIMER_DEL_UNIQKEY");
    assert_eq!(release_all(&broker, 0), ["other-time", "other-topic"]);
}

#[test]
fn the_release_of_one_message_does_not_hide_its_twin() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["orders"]);
    old.now_millis -= HOUR_MILLIS;
    let id = [("UNIQ_KEY", "reused")];
    let copy = [id[0], ("DELAY", "3")];
    for body in ["level", "level", "unrecorded"] {
        old.delay("orders", &id, body);
    }
    old.now_millis += HOUR_MILLIS;
    // RocketMQ's progress file has the first release, and not yet the second.
    old.send("orders", &copy, "level");
    old.released.insert(3, 1);
    old.send("orders", &copy, "unrecorded");

    // The original of this copy has expired.
    old.delay("orders", &id, "young");
    old.send("orders", &copy, "young");

    let due = old.now_millis + HOUR_MILLIS;
    let rounded = due.to_string();
    let timer = [id[0], ("TIMER_OUT_MS", &rounded)];
    let rolled = [timer[0], timer[1], ("TIMER_ROLL_TIMES", "1")];
    old.set_timer("orders", &timer, "rolled", old.now_millis - 1000);
    old.set_timer("orders", &rolled, "rolled", due);
    // The original of the second has expired too.
    old.set_timer("orders", &timer, "timer", due);
    old.set_timer("orders", &rolled, "timer", due);

    import(&broker, &[&old.write()]);
    assert_eq!(release_all(&broker, 3), ["level", "rolled", "timer", "timer", "young"]);
}

#[test]
fn topics_and_groups_that_look_like_rocketmqs_own_come_over_and_the_rest_is_noted() {
    let broker = Broker::start("");
    let mut old = RocketMqStore::with_topics(&["BenchmarkTest", "inherits", "orders"]);
    old.topics.get_mut("inherits").unwrap()["perm"] = 7.into();
    for topic in ["BenchmarkTest", "inherits", "orders", "deleted", "TRANS_CHECK_MAX_TIME_TOPIC"] {
        old.send(topic, &[], topic);
    }
    old.delay("deleted", &[], "orphan");
    old.commit("CID_ONS_closers", "orders", 1);
    old.commit("stale", "orders", 50);
    let root = old.write();
    fs::rename(old.path("config/consumerOffset.json"), old.path("config/consumerOffset.json.bak")).unwrap();

    let notes = &import(&broker, &[&root])["notes"];
    for note in [
        "1 messages are in deleted",
        "1 pending messages are for deleted",
        "RocketMQ gave up on",
        "stale is at offset 50",
    ] {
        assert_lists(notes, note);
    }
    let client = &mut broker.client();
    for topic in ["BenchmarkTest", "inherits"] {
        assert_eq!(bodies(&read(client, topic, 0, 1)), [topic]);
    }
    assert_eq!(client.committed_offset("CID_ONS_closers", "orders", 0).unwrap(), Some(1));
}

#[test]
fn a_store_with_messages_in_places_that_import_cannot_read_is_refused() {
    let broker = Broker::start("");
    for (file, content, cause) in [
        ("kvStore/CURRENT", "x", "POP consumers"),
        ("consumequeue/%LMQ%device/0/00000000000000000000", "x", "light message queues"),
        ("config/topicQueueMapping.json", r#"{"topicQueueMappingInfoMap":{"orders":{}}}"#, "static topics"),
    ] {
        let mut old = RocketMqStore::with_topics(&["orders"]);
        old.send("orders", &[], "");
        let root = old.write();
        fs::create_dir_all(old.path(file).parent().unwrap()).unwrap();
        fs::write(old.path(file), content).unwrap();
        assert_import_fails(&broker, &[&root], cause);
    }
}

#[test]
fn imported_messages_are_exported_with_their_due_times_whatever_properties_they_have() {
    let from = Broker::start("brokerName=from");
    let to = Broker::start("brokerName=to");
    to.client().update_topic("orders", 1, 6).unwrap();
    let mut old = RocketMqStore::with_topics(&["orders"]);
    let leftovers = [
        ("TIMER_DELAY_SEC", "5"),
        ("TIMER_DELIVER_MS", "1800000"),
        ("__STARTDELIVERTIME", "1"),
        ("DUEMQ_DUE_MS", "1"),
        ("DUEMQ_CANCEL_KEY", "k"),
        ("DUEMQ_UNKNOWN", "1"),
        ("duemq-misspelt", "1"),
        ("TRAN_MSG", "true"),
    ];
    for leftover in leftovers {
        // These are sends of one object, which the other broker must not take for resends.
        old.delay("orders", &[leftover, ("UNIQ_KEY", "reused"), ("KEYS", "k"), ("own", "kept")], leftover.0);
    }
    import(&from, &[&old.write()]);
    wait_until("the indexes", || from.json(&["pending"]).len() == leftovers.len());
    let report = from.json(&["export", "--to", &to.name_server().to_string(), "--yes"]);
    assert_eq!(report[0]["exported"], leftovers.len(), "{report:?}");

    let due = old.now_millis + HOUR_MILLIS;
    let arrived: Vec<_> =
        to.json(&["dump"]).into_iter().filter(|record| record["kind"] == "message").collect();
    assert_eq!((arrived.len(), to.pending()), (leftovers.len(), leftovers.len() as u64));
    for message in arrived {
        assert!((due..due + 30_000).contains(&message["due_ms"].as_i64().unwrap()), "{message}");
        assert_eq!(message["properties"]["own"], "kept");
    }
}

#[test]
fn a_groups_setting_that_the_broker_cannot_keep_is_left_out_with_a_note() {
    let mut old = RocketMqStore::with_topics(&["moved"]);
    old.send("moved", &[], "x");
    let waits = |millis: i64| json!({ "customizedRetryPolicy": { "next": [millis] } });
    for (name, key, value) in [
        ("usual", "groupRetryPolicy", json!({ "type": "CUSTOMIZED" })),
        ("hasty", "groupRetryPolicy", waits(7)),
        ("patient", "groupRetryPolicy", waits(13 * HOUR_MILLIS)),
        ("fifo", "consumeMessageOrderly", true.into()),
    ] {
        old.groups.insert(name.into(), json!({ "groupName": name, key: value }));
    }
    let root = old.write();

    let mut of_format_3 = with_released_store();
    of_format_3.up();
    let notes = &import(&of_format_3, &[&root])["notes"];
    for words in ["patient is left out: ", "hasty is left out, because", "fifo is left out, because"] {
        assert_lists(notes, words);
    }
    assert!(!notes.to_string().contains("usual"), "{notes}");

    let broker = Broker::start("");
    let notes = &import(&broker, &[&root])["notes"];
    assert_lists(notes, "patient is left out: ");
    let stored = |group: &str| -> Value {
        broker
            .client()
            .call(request::GROUP_CONFIG, &[("group", group.into())], &[])
            .unwrap()
            .json_body()
            .unwrap()
    };
    assert_eq!(stored("hasty")["groupRetryPolicy"]["customizedRetryPolicy"]["next"], json!([7]));
    assert_eq!(stored("fifo")["consumeMessageOrderly"], true);
}
