//! What each topic holds and has done, in the command line and in the metrics.

use std::fs;

use duemq_model::admin::Action;
use duemq_model::migration::{Claim, SetClaim};
use duemq_model::record::Record;
use duemq_remoting::codes::request;
use serde_json::{Value, json};

use super::TOMORROW;
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::pipeline::all_succeed;
use crate::support::requests::post_message;
use crate::support::wait_until;
use crate::upgrades::with_released_store;

const FIRST_DUE_MS: i64 = 4_000_000_000_000;

fn fields(report: &Value, names: &[&str]) -> Value {
    names.iter().map(|&name| report[name].clone()).collect()
}

#[test]
fn an_account_counts_what_was_sent_released_cancelled_and_refused_and_a_crash_changes_nothing() {
    let mut broker = Broker::start("timerMaxDelaySec=3153600000\nmappedFileSizeCommitLog=256K");
    let client = &mut broker.client();
    flood_with(client, "orders", 1000, 1000, |number| {
        join(&[
            ("TIMER_DELIVER_MS", &(FIRST_DUE_MS + number as i64).to_string()),
            ("KEYS", &format!("{number:04}")),
        ])
    });
    let size = broker.topic("orders")["pending_bytes"].as_u64().unwrap() / 1000;
    assert!((1000..1300).contains(&size), "{size}");
    flood(client, "other", 1, 30, 1);
    for key_text in ["0000", "0500", "0999"] {
        act(client, key("orders", key_text), Action::Cancel).unwrap();
    }
    broker.json(&["reschedule", "-t", "orders", "--key", "0007", "--delay", "1ms"]);
    read(client, "orders", 0, 1);
    assert!(send(client, "orders", 60, "no such level").is_err());

    let names = ["pending", "pending_bytes", "retained_bytes", "sends", "releases", "cancels", "refusals"];
    let expected = json!([996, 996 * size, size, 1000, 1, 3, 1]);
    wait_until("the refusal to be logged", || fields(&broker.topic("orders"), &names) == expected);
    // The answer to this send waits for all before it to be on the disk.
    send(client, "other", 0, "x").unwrap();
    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.up();
    assert_eq!(fields(&broker.topic("orders"), &names), expected);
    wait_until("the due times", || {
        let due_times = fields(&broker.topic("orders"), &["next_due_ms", "last_due_ms", "is_exact"]);
        due_times == json!([FIRST_DUE_MS + 1, FIRST_DUE_MS + 998, true])
    });
    assert_eq!(broker.metric(r#"duemq_topic_pending_messages{topic="orders"}"#), Some(996.0));
    assert_eq!(broker.metric(r#"duemq_topic_sends_total{topic="other"}"#), Some(31.0));
}

#[test]
fn the_metrics_name_the_largest_topics_and_sum_up_the_rest() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let properties = join(&[TOMORROW]);
    all_succeed(client, 500, |client, number| post_message(client, &format!("t{number}"), 0, &properties));
    flood_with(client, "large", 100, 1000, |_| properties.clone());
    let (_, page) = broker.http("GET /metrics", "");
    let series = page.lines().filter(|line| line.starts_with("duemq_topic_pending_messages{"));
    let values: Vec<f64> = series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    assert!(values.len() <= 101, "{} series", values.len());
    assert_eq!(values.iter().sum::<f64>(), 600.0);
    assert!(page.contains(r#"duemq_topic_pending_messages{topic="large"} 100"#));
}

#[test]
fn a_store_of_the_release_gets_its_accounts_by_a_recount_after_the_upgrade() {
    let mut broker = with_released_store();
    broker.up();
    assert_eq!(broker.topic("orders").get("pending"), None);
    let quota = ["topic", "change", "-t", "orders", "--max-pending", "100"];
    assert!(broker.failure(&quota).contains("duemq upgrade-store"));

    broker.json(&["upgrade-store", "--yes"]);
    broker.json(&quota);
    wait_until("the recount", || broker.topic("orders")["is_exact"] == true);
    assert_eq!(broker.topic("orders")["pending"], 8);
    // An export has claimed one of them.
    let client = &mut broker.client();
    let expected = client.call_json(request::CLAIM, &SetClaim::default()).unwrap();
    client.call_json::<Claim>(request::CLAIM, &SetClaim { expected, claim: Claim::default() }).unwrap();
    broker.json(&["cancel", "-t", "orders", "--yes"]);
    wait_until("an empty account", || {
        fields(&broker.topic("orders"), &["pending", "pending_bytes", "is_exact"]) == json!([0, 0, true])
    });
}

#[test]
fn the_deletion_of_a_small_topic_closes_its_messages_and_no_others() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for topic in ["large", "small", "large"] {
        flood_with(client, topic, if topic == "small" { 3 } else { 20_000 }, 1, |_| join(&[TOMORROW]));
    }
    assert_eq!(broker.json(&["pending", "-t", "small"]).len(), 3);
    broker.json(&["topic", "delete", "-t", "small", "--yes"]);
    wait_until("the drain", || broker.levels().topics_being_deleted.is_empty());
    assert_eq!(broker.pending(), 40_000);
    assert_eq!(broker.positions_of(|record| matches!(record, Record::Close { .. })).len(), 3);
}
