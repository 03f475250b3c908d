//! The console over plain HTTP. `tests/console` has the page in a browser.

use std::net::TcpListener;

use duemq_host::clock::wall_time;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::broker::Broker;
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
