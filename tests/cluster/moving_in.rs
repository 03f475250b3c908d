//! The steps of `docs/migration.md`, from both versions of RocketMQ.

use std::time::Duration;

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_host::clock::wall_time;
use duemq_model::recall::RecallHandle;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::stock::{LEVELS, NEW, OLD, Server, Traffic};
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{contents, wait_for, wait_until};

/// Sets a timer, and gives what recalls it.
fn recall_of(client: &mut Client, topic: &'static str) -> impl Fn(&mut Client) + use<> {
    let properties = join(&[("TIMER_DELAY_SEC", "3600"), ("UNIQ_KEY", "recalled")]);
    let sent = client
        .send(&OutgoingMessage { topic, properties: &properties, body: b"recalled", ..Default::default() })
        .unwrap();
    let handle = sent.text("recallHandle").unwrap().to_string();
    assert_eq!(RecallHandle::decode(&handle).unwrap().id, "recalled");
    move |client| {
        let fields = [
            ("topic", topic.into()),
            ("producerGroup", "shop".into()),
            ("recallHandle", handle.as_str().into()),
        ];
        client.call(request::RECALL, &fields, &[]).unwrap();
    }
}

fn migrate(version: &str) {
    let names = Server::name_server(version);
    let mut rocket = Server::broker(version, &names);
    let list = names.address.to_string();
    rocket.create_topic("orders");
    rocket.client().update_topic("PAYMENT_REPLY_TOPIC", 1, 4).unwrap();
    names.await_routes("orders", &["rocket"]);
    let mut traffic = Traffic::start(&list, "orders", Duration::from_secs(1));
    traffic.await_arrivals(&["rocket"], 100);

    let from = ["migrate", "--from", &list];
    assert!(
        Broker::start(&format!("brokerName=rocket\n{LEVELS}"))
            .failure(&from)
            .contains("both brokers have the brokerName")
    );
    assert!(Broker::start("").failure(&from).contains("the level tables differ"));
    let new = Broker::start(&format!(
        "namesrvAddr={list}\n{LEVELS}\nautoCreateTopicEnable=false\nautoCreateSubscriptionGroup=false"
    ));
    let dry = wait_for("the group's offsets", || {
        new.json(&[&from[..], &["--dry-run"]].concat()).pop().filter(|dry| dry["offsets"].as_u64() >= Some(4))
    });
    assert_eq!(
        (dry["topics"].to_string(), dry["groups"].to_string()),
        (r#"["%RETRY%orders","PAYMENT_REPLY_TOPIC","orders"]"#.into(), r#"["orders"]"#.into())
    );
    assert!(!new.client().has_topic("orders").unwrap());
    assert_eq!(new.json(&from)[0]["topics"], dry["topics"]);
    assert_eq!(
        new.client()
            .call(request::GROUP_CONFIG, &[("group", "orders".into())], &[])
            .unwrap()
            .json_body::<serde_json::Value>()
            .unwrap()["retryMaxTimes"],
        5
    );
    traffic.await_arrivals(&["rocket", "duemq"], 100);
    let again = new.json(&from).remove(0);
    assert!(again["topics"] == serde_json::json!([]) && again["offsets"] == 0, "{again}");

    let status = || new.json(&["migrate", "status", "--from", &list, "--watch", "3s"]).remove(0);
    let body = [0; 16];
    let has_timers = version == NEW;
    for properties in [delay(3)].into_iter().chain(has_timers.then(|| join(&[("TIMER_DELAY_SEC", "20")]))) {
        rocket
            .client()
            .send(&OutgoingMessage {
                topic: "orders",
                properties: &properties,
                body: &body,
                ..Default::default()
            })
            .unwrap();
    }
    assert!(status()["read_only"] == false && status()["can_switch_off"] == false);
    if has_timers {
        let recall = recall_of(&mut rocket.client(), "orders");
        for _ in 0..2 {
            recall(&mut rocket.client());
        }
        rocket.client().call(request::UPDATE_CONFIG, &[], b"brokerPermission=4").unwrap();
    } else {
        rocket.client().update_topic("orders", 4, 4).unwrap();
        assert_eq!(new.json(&from)[0]["topics"], serde_json::json!([]), "it stays open here");
    }
    let held = wait_for("only the long ones to be left", || {
        Some(status()).filter(|status| status["delayed"] == 1 && status["timers"] == u64::from(has_timers))
    });
    assert!(
        held["can_switch_off"] == false && held["last_due_ms"].as_i64() > Some(wall_time().millis()),
        "{held}"
    );
    wait_until("the old broker to drain", || status()["can_switch_off"] == true);
    // RocketMQ still takes what a client with old routes sends, though nobody may read it.
    let stale_client = || send(&mut rocket.client(), "PAYMENT_REPLY_TOPIC", 0, "late").unwrap();
    let watched = std::thread::scope(|scope| {
        let watching = scope.spawn(status);
        wait_until("the watch to end", || {
            stale_client();
            watching.is_finished()
        });
        watching.join().unwrap()
    });
    assert!(watched["still_gets_messages"] == true && watched["can_switch_off"] == false, "{watched}");
    rocket.jvm.end(Signal::SIGKILL);
    traffic.await_arrivals(&["duemq"], 200);
    assert_eq!(traffic.finish(), 0);
}

#[test]
fn a_running_rocketmq_4_is_replaced_under_load() {
    migrate(OLD);
}

#[test]
fn a_running_rocketmq_5_is_replaced_under_load() {
    migrate(NEW);
}

fn import(version: &str) {
    let names = Server::name_server(version);
    let mut rocket = Server::broker(version, &names);
    let list = names.address.to_string();
    for topic in ["orders", "audit"] {
        rocket.create_topic(topic);
    }
    names.await_routes("orders", &["rocket"]);
    let mut traffic = Traffic::start(&list, "orders", Duration::from_secs(1));
    traffic.await_arrivals(&["rocket"], 100);

    let old = &mut rocket.client();
    old.update_topic("remade", 1, 6).unwrap();
    send(old, "remade", 0, "deleted").unwrap();
    wait_until("its index", || bounds(old, "remade").1 == 1);
    old.delete_topic("remade").unwrap();
    old.update_topic("remade", 1, 6).unwrap();
    flood(old, "audit", 0, 3000, 1000);
    old.commit(Kind::Request, "audit", "audit", 0, 1000).unwrap();
    let mut waiting = vec![("DELAY", "4")];
    waiting.extend((version == NEW).then_some(("TIMER_DELAY_MS", "3600500")));
    let before = wall_time();
    for &(name, value) in &waiting {
        send_with(
            old,
            "audit",
            &[(name, value), ("KEYS", name), ("UNIQ_KEY", name), ("TAGS", "unpaid")],
            name,
        )
        .unwrap();
    }
    let after = wall_time();
    if version == NEW {
        send_with(old, "audit", &[("TIMER_DELAY_MS", "1000"), ("UNIQ_KEY", "released")], "3000").unwrap();
        recall_of(old, "audit")(old);
    } else {
        send_with(old, "audit", &[("DELAY", "1"), ("UNIQ_KEY", "released")], "3000").unwrap();
    }
    wait_until("the release", || bounds(old, "audit").1 == 3001);
    let mut unconsumed = Vec::new();
    while unconsumed.len() < 2001 {
        unconsumed.extend(
            old.pull(&PullRequest { group: "audit", ..pull("audit", 1000 + unconsumed.len() as u64) })
                .unwrap()
                .messages,
        );
    }

    // The new broker takes the old broker's name, so that the clients keep their places.
    let mut new = Broker::start(&format!("brokerName=rocket\n{LEVELS}"));
    let store = rocket.jvm.store();
    let import = ["import", store.to_str().unwrap()];
    assert!(new.failure(&import).contains("is running"));
    rocket.jvm.end(Signal::SIGTERM);
    let mark_of_rocksdb = store.join("consumequeue/CURRENT");
    std::fs::write(&mark_of_rocksdb, "").unwrap();
    assert!(new.failure(&import).contains("RocksDB"));
    std::fs::remove_file(mark_of_rocksdb).unwrap();
    let files = contents(&store);
    assert_eq!(new.json(&[&import[..], &["--dry-run"]].concat())[0]["verdict"], "dry_run");
    assert_eq!(new.pending(), 0);
    let imported = new.json(&import).remove(0);
    assert!(
        imported["verdict"] == "imported"
            && imported["delayed"].as_u64() >= Some(1)
            && imported["timers"] == waiting.len() - 1,
        "{imported}"
    );
    assert_eq!(new.json(&import)[0]["verdict"], "already_imported");
    assert!(contents(&store) == files, "the old store has changed");
    new.stop();
    new.set(&format!("namesrvAddr={list}"));
    new.up();

    let client = &mut new.client();
    assert_eq!(
        (bounds(client, "audit"), client.committed_offset("audit", "audit", 0).unwrap()),
        ((0, 3001), Some(1000))
    );
    assert_eq!(bounds(client, "remade"), (0, 0));
    assert_eq!(bodies(&read(client, "audit", 1000, 2001)), bodies(&unconsumed));
    let pending = new.json(&["pending", "-t", "audit"]);
    assert_eq!(pending.len(), waiting.len());
    for (row, delay) in pending.iter().zip([3_600_000, 3_600_500]) {
        assert!(
            (before.millis() + delay..=after.millis() + delay + 1).contains(&row["due_ms"].as_i64().unwrap()),
            "{row}"
        );
    }
    new.json(&["reschedule", "-t", "audit", "--key", "DELAY", "--now"]);
    assert_eq!(
        client
            .pull(&PullRequest { hold: Duration::from_secs(20), tags: Some("unpaid"), ..pull("audit", 3001) })
            .unwrap()
            .messages[0]
            .body,
        b"DELAY"
    );
    traffic.await_arrivals(&["rocket"], 500);
    traffic.finish();
    new.json(&["verify"]);
}

#[test]
fn a_stopped_rocketmq_4_is_imported() {
    import(OLD);
}

#[test]
fn a_stopped_rocketmq_5_is_imported() {
    import(NEW);
}
