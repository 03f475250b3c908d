//! The console over plain HTTP. `tests/console` has the page in a browser.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::time::Duration;

use duemq_admin::pending::PendingFilter;
use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::leases::{receive_from, take};
use crate::support::messages::*;
use crate::support::wait_until;

const TOKEN: &str = "0123456789abcdef";

#[test]
fn metrics_count_what_happened_and_go_on_while_every_other_process_is_frozen() {
    let broker = Broker::start("watchdogSeconds=600\nmaxMessageSize=10");
    let client = &mut broker.client();
    flood(client, "t", 1, 5, 1);
    let released = read(client, "t", 0, 5);
    send_back(client, "g", &released[0], 3, 16).unwrap();
    send_back(client, "g", &released[1], -1, 16).unwrap();
    client.commit(Kind::Request, "g", "t", 0, 2).unwrap();
    send(client, "t", 1, "more than ten bytes").unwrap_err();
    assert_eq!(broker.http("GET /healthz", ""), (200, "ok\n".into()));

    // Two of each lane are indexed before the freeze, and two are not. Of each two, one is cancelled.
    broker.freeze(Role::Scheduler(Lane(2)));
    broker.freeze(Role::Scheduler(Lane::TIMER));
    for _ in 0..2 {
        for delay in [("DELAY", "2"), ("TIMER_DELAY_MS", "500")] {
            send_with(client, "t", &[delay], "").unwrap();
            broker.json(&["cancel", &send_with(client, "t", &[delay], "").unwrap()]);
        }
        broker.freeze(Role::Dispatcher);
    }
    for role in broker.roles() {
        broker.freeze(role);
    }
    wait_until("ingest to count as stuck", || {
        broker.metric(r#"duemq_process_up{process="ingest"}"#) == Some(0.0)
    });
    for (series, value) in [
        (r#"lane_pending{lane="2"}"#, 2),
        (r#"lane_overdue{lane="2"}"#, 2),
        (r#"lane_overdue{lane="timer"}"#, 2),
        (r#"lane_pending{lane="3"}"#, 1),
        (r#"lane_overdue{lane="3"}"#, 0),
        (r#"lane_lateness_seconds_count{lane="1"}"#, 5),
        (r#"refusals_total{cause="bad_message"}"#, 1),
        (r#"group_lag_messages{group="g",topic="t"}"#, 3),
        (r#"group_dead_letters{group="g"}"#, 1),
        (r#"process_up{process="console"}"#, 1),
        ("sends_total", 13),
        ("cancels_total", 4),
        ("retries_total", 1),
        ("dead_letters_total", 1),
    ] {
        assert_eq!(broker.metric(&format!("duemq_{series}")), Some(value.into()), "{series}");
    }
    for series in [
        r#"lane_oldest_overdue_seconds{lane="timer"}"#,
        r#"process_heartbeat_age_seconds{process="ingest"}"#,
        "sync_seconds_count",
    ] {
        assert!(broker.metric(&format!("duemq_{series}")) > Some(1.0), "{series}");
    }
    let (status, text) = broker.http("GET /healthz", "");
    assert!(status == 503 && text.contains("ingest is stuck"));
    assert_eq!(broker.http("GET /api/overview", "").0, 200);
}

#[test]
fn the_forecast_puts_each_pending_message_in_its_bar() {
    let broker = Broker::start("messageDelayLevel=630s 20d\nmappedFileSizeCommitLog=256K");
    let client = &mut broker.client();
    let mut random = fastrand::Rng::with_seed(3);
    let mut dues: Vec<_> = (0..3000)
        .map(|_| wall_time().millis() + 300_000 + random.i64(0..4_000_000) * [1, 30, 1000][random.usize(..3)])
        .collect();
    flood_with(client, "t", dues.len(), 200, |n| {
        join(&[("TIMER_DELIVER_MS", &dues[n].to_string()), ("KEYS", ["kept", "gone"][n % 2])])
    });
    for level in ["1", "2", "1"] {
        flood_with(client, "t", 10, 1, |n| join(&[("DELAY", level), ("KEYS", ["kept", "gone"][n % 2])]));
    }
    broker.json(&["cancel", "-t", "t", "--key", "gone"]);
    dues = broker
        .json(&["pending", "--limit", "9999"])
        .iter()
        .map(|pending| pending["due_ms"].as_i64().unwrap())
        .collect();
    assert_eq!(dues.len(), 1515);
    let forecast: Value = serde_json::from_str(&broker.http("GET /api/forecast", "").1).unwrap();
    for horizon in ["hour", "day", "month"].map(|name| &forecast[name]) {
        let [start, step] = ["start_ms", "step_ms"].map(|field| horizon[field].as_i64().unwrap());
        for (bar, count) in (0..).zip(horizon["counts"].as_array().unwrap()) {
            // One that is due within the millisecond of an edge may be on either side.
            let within = |slack: i64| {
                dues.iter()
                    .filter(|due| {
                        (start + bar * step - slack..=start + (bar + 1) * step + slack).contains(*due)
                    })
                    .count() as u64
            };
            assert!((within(-1)..=within(1)).contains(&count.as_u64().unwrap()), "bar {bar} of {horizon}");
        }
    }
}

#[test]
fn a_change_needs_the_token_and_so_does_a_visit_under_another_name() {
    let mut broker = Broker::start("");
    let body =
        &json!({ "id": send_with(&mut broker.client(), "t", &[("DELAY", "3")], "").unwrap() }).to_string();
    let with = |token| format!("POST /api/cancel\nAuthorization: Bearer {token}\n");
    assert_eq!(broker.http(&with(""), body).0, 403);
    broker.set(&format!("consoleToken={TOKEN}"));
    broker.restart_role(Role::Console, Signal::SIGTERM);
    for request in
        ["POST /api/cancel", &with(""), &with(&TOKEN[1..]), "GET /api/pending\nHost: shop.example\n"]
    {
        assert_eq!(broker.http(request, body).0, 401, "{request}");
    }
    for change in ["reschedule", "replay", "pause", "resume", "throttle"] {
        assert_eq!(broker.http(&format!("POST /api/{change}"), body).0, 401, "{change}");
    }
    assert_eq!((broker.http("GET /api/cancel", body).0, broker.pending()), (404, 1));
    assert_eq!(broker.http("GET /metrics\nHost: shop.example\n", "").0, 200);
    assert_eq!((broker.http(&with(TOKEN), body).0, broker.pending()), (200, 0));
    assert!(broker.http(&with(TOKEN), body).1.contains("cancelled already"));
    assert_eq!([broker.http(&with(TOKEN), "{").0, broker.http("GET /../broker.conf", "").0], [422, 404]);
}

#[test]
fn the_broker_starts_without_a_console_whose_port_is_taken_or_that_is_off() {
    let mut broker = Broker::prepare("");
    let taken = TcpListener::bind((broker.ip, 5557)).unwrap();
    broker.up();
    broker.await_log("there is no console: cannot listen");
    broker.json(&["status"]);
    broker.stop();
    drop(taken);
    broker.set("consoleAddress=off");
    broker.up();
    assert_eq!(broker.pid(Role::Console), None);
}

fn get(broker: &Broker, path: &str) -> Value {
    serde_json::from_str(&broker.http(&format!("GET /api/{path}"), "").1).unwrap()
}

/// The rows of all pages of a list.
fn all_rows(broker: &Broker, path: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    let mut page = get(broker, path);
    loop {
        rows.extend(page["rows"].as_array().unwrap_or_else(|| panic!("{page}")).clone());
        let Some(next) = page["next"].as_str() else { return rows };
        page = get(broker, &format!("{path}&from={next}"));
    }
}

#[test]
fn a_key_is_found_in_every_topic_newest_first_and_each_send_once() {
    let mut broker = Broker::start("messageDelayLevel=1s 1h 2h\nmappedFileSizeCommitLog=256K");
    let send_some = |broker: &Broker, numbers: std::ops::Range<usize>| {
        let client = &mut broker.client();
        for number in numbers {
            let properties = [("KEYS", "other order-1"), ("DELAY", ["0", "2"][number % 2])];
            send_with(client, &format!("t{}", number % 5), &properties, &number.to_string()).unwrap();
        }
    };
    send_some(&broker, 0..17);
    let client = &mut broker.client();
    let first = read(client, "t0", 0, 1).remove(0);
    send_back(client, "g", &first, 3, 16).unwrap();
    // The first sends are then in the key index, and the others only in the log beyond it.
    flood(client, "filler", 0, 600, 1000);
    broker.stop();
    broker.up();
    let key_index = broker.directory.path().join("store/indexes/keys");
    wait_until("a file of the key index", || {
        key_index.read_dir().is_ok_and(|mut files| files.next().is_some())
    });
    send_some(&broker, 17..25);

    let rows = all_rows(&broker, "search?q=order-1");
    let bodies: Vec<_> = rows.iter().map(|row| row["message"]["body"].as_str().unwrap()).collect();
    assert_eq!(bodies, Vec::from_iter(numbers(25).into_iter().rev()));
    assert!(rows[24]["verdicts"].to_string().contains("in_retry"), "{}", rows[24]);
    assert!(rows[23]["message"]["due_ms"].is_i64() && rows[22]["message"]["due_ms"].is_null());
    let id = rows[3]["message"]["offset_msg_id"].as_str().unwrap();
    assert_eq!(all_rows(&broker, &format!("search?q={id}"))[0]["message"]["body"], "21");
    assert_eq!(all_rows(&broker, "search?q=order-2")[0]["verdicts"][0]["verdict"], "never_stored");
}

#[test]
fn a_search_by_key_tells_of_a_send_that_was_refused() {
    let broker = Broker::start("maxMessageSize=10");
    send_with(&mut broker.client(), "t", &[("KEYS", "order-1")], "more than ten bytes").unwrap_err();
    assert_eq!(get(&broker, "search?q=order-1")["rows"][0]["verdicts"][0]["verdict"], "refused");
}

#[test]
fn the_pages_of_each_list_have_every_row_once() {
    let broker = Broker::start("messageDelayLevel=1h");
    let client = &mut broker.client();
    for number in 0..7 {
        send_with(client, &format!("t{number}"), &[("DELAY", "1")], "").unwrap();
        send_with(client, &format!("%DLQ%shop{number}"), &[], "").unwrap();
        send_with(client, "%DLQ%many", &[("KEYS", "shared")], "").unwrap();
    }
    flood(client, "leased", 0, 7, 1);
    take(client, &receive_from("leased"), 7);
    for (list, name) in [
        ("pending?", "topic"),
        ("topics?topic=shop", "topic"),
        ("groups?name=shop", "group"),
        ("dead-letters?group=many", "offset_msg_id"),
        ("dead-letters?group=many&q=shared", "offset_msg_id"),
        ("leases?topic=leased", "offset"),
    ] {
        let rows = all_rows(&broker, &format!("{list}&limit=3"));
        let names = BTreeSet::from_iter(rows.iter().map(|row| row[name].to_string()));
        assert_eq!((rows.len(), names.len()), (7, 7), "{list}");
    }
    assert_eq!(get(&broker, "pending?from=x")["error_zh"], "列表中没有这一页。");
}

#[test]
fn a_group_that_has_never_committed_has_a_lag_and_so_has_a_replayed_letter() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    flood(client, "t", 0, 3, 1);
    client.join("member", "g", "t", "*").unwrap();
    send_with(client, "%DLQ%g", &[], "").unwrap();
    broker.json(&["dlq", "replay", "-g", "g", "--yes"]);
    let group = &get(&broker, "groups?name=g")["rows"][0];
    let lags = group["topics"].as_array().unwrap().iter().map(|lag| json!([lag["topic"], lag["lag"]]));
    assert_eq!(json!(Vec::from_iter(lags)), json!([["%RETRY%g", 1], ["t", 3]]));
    assert_eq!(broker.metric(r#"duemq_group_lag_messages{group="g",topic="%RETRY%g"}"#), Some(1.0));
}

#[test]
fn what_a_throttle_lets_through_counts_as_released_and_no_brake_counts_as_a_restart() {
    let broker = Broker::start("messageDelayLevel=1s");
    let scheduler = Role::Scheduler("held1".parse().unwrap());
    let client = &mut broker.client();
    flood(client, "first", 0, 1, 1);
    flood(client, "second", 0, 1, 1);
    broker.json(&["pause", "-t", "first"]);
    wait_until("the brake's scheduler", || broker.pid(scheduler).is_some());
    broker.json(&["resume", "-t", "first"]);
    wait_until("the brake's scheduler to stop", || broker.pid(scheduler).is_none());

    broker.json(&["throttle", "-t", "second", "--per-second", "100"]);
    let released = || get(&broker, "overview")["history"]["released"].as_array().unwrap().clone();
    wait_until("a first sample", || !released().is_empty());
    flood(client, "second", 1, 50, 1);
    wait_until("the releases to count", || released().iter().filter_map(Value::as_u64).sum::<u64>() == 50);
    assert_eq!(broker.metric(r#"duemq_process_restarts_total{process="scheduler@held1"}"#), Some(0.0));
}

#[test]
fn a_change_whose_answer_is_lost_is_told_from_one_that_failed() {
    let broker = Broker::start(&format!("consoleToken={TOKEN}"));
    let id = send_with(&mut broker.client(), "%DLQ%g", &[], "").unwrap();
    let post = |name: &str, body: Value| {
        let request = format!("POST /api/{name}\nAuthorization: Bearer {TOKEN}\n");
        let (status, text) = broker.http(&request, &body.to_string());
        let body: Value = serde_json::from_str(&text).unwrap();
        json!([status, body["is_outcome_unknown"], body["error_zh"]])
    };
    assert_eq!(post("pause", json!({ "topic": "missing" })), json!([422, false, "该主题不存在。"]));

    // Ingest takes the replay, and waits for delivery to read the letter.
    broker.freeze(Role::Delivery);
    std::thread::scope(|scope| {
        let replay = scope.spawn(|| post("replay", json!({ "group": "g", "id": id })));
        broker.await_log("asks to replay");
        broker.signal(Role::Ingest, Signal::SIGKILL);
        assert_eq!(replay.join().unwrap(), json!([504, true, "ingest 没有应答，该操作仍可能生效。"]));
    });
}

#[test]
fn a_page_of_pending_messages_is_not_empty_because_ingest_was_frozen() {
    let broker = Broker::start("messageDelayLevel=1h");
    let client = &mut broker.client();
    send(client, "t", 1, "pending").unwrap();
    let search_time = Duration::from_secs(1);
    let address = "127.0.0.1:10911".parse().unwrap();
    broker.freeze(Role::Ingest);
    std::thread::scope(|scope| {
        let page = scope.spawn(|| PendingFilter::default().page(client, address, 0..50, search_time));
        std::thread::sleep(2 * search_time);
        broker.signal(Role::Ingest, Signal::SIGCONT);
        assert_eq!(page.join().unwrap().unwrap().rows.len(), 1);
    });
}
