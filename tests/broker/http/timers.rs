//! Timers by key, and `why`.

use duemq_model::link::Role;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::wait_until;

#[test]
fn a_timer_is_armed_replaced_read_and_cancelled_by_its_key() {
    let broker = Broker::start("");
    let api = broker.api();
    let timer = "t/timers/%E8%AE%A2%2F42";
    api.get(timer).assert_problem(404, "unknown", "订/42");
    api.delete(timer).assert_problem(404, "unknown", "订/42");
    api.put(timer, json!({ "body": "x" })).assert_invalid("one of delay, at and level");
    api.put(timer, json!({ "level": 3 })).ok();
    let armed = api.put(timer, json!({ "delay": "2h", "tag": "a", "keys": ["other"] })).ok();

    let read = api.get(timer).ok();
    let expected = json!({
        "id": armed["id"], "due_at": armed["due_at"], "keys": ["订/42", "other"], "tag": "a", "held": false,
        "braked": false, "count": 1, "sent_at": read["sent_at"], "broker": broker.config().broker_name,
    });
    assert_eq!(read, expected);
    api.call("DELETE", timer, r#"{"retries": true}"#).assert_invalid("has no body");
    api.delete(&format!("{timer}?retry=true")).assert_invalid("unknown field `retry`");
    assert_eq!(api.delete(timer).ok(), json!({ "cancelled": 1 }));
    assert_eq!(api.delete(timer).ok(), json!({ "cancelled": 0 }));
    api.get(timer).assert_problem(404, "not_pending", "cancelled");
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_move_keeps_the_message_and_never_arms_a_timer() {
    let broker = Broker::start("");
    let api = broker.api();
    let soon = || json!({ "delay": "1ms" });
    let armed = api.put("t/timers/k", json!({ "delay": "1h" })).ok();
    api.patch("t/timers/other", soon()).assert_problem(404, "unknown", "other");
    api.patch("t/timers/k", json!({})).assert_invalid("one of delay, at and level");
    api.with("Idempotency-Key", "x").patch("t/timers/k", soon()).assert_invalid("Idempotency-Key");
    let moved = api.patch("t/timers/k", json!({ "delay": "2h" })).ok();
    assert_eq!((&moved["moved"], &moved["due_at"]), (&json!(1), &api.get("t/timers/k").ok()["due_at"]));
    assert!(moved["due_at"].as_str() > armed["due_at"].as_str());

    api.patch("t/timers/k", soon()).ok();
    let received = api.gather("t", 1).remove(0);
    assert_eq!(
        (&received["id"], &received["body"], &received["keys"]),
        (&armed["id"], &json!("k"), &json!(["k"]))
    );
    api.patch("t/timers/k", soon()).assert_problem(409, "too_late", "released");
    api.delete("t/timers/k").assert_problem(409, "too_late", "released");

    api.put("t/timers/paid", json!({ "delay": "1h" })).ok();
    api.delete("t/timers/paid").ok();
    api.patch("t/timers/paid", json!({ "delay": "1h" })).assert_problem(409, "too_late", "cancelled");
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_late_repeat_does_not_arm_a_cancelled_timer_again() {
    let broker = Broker::start("");
    let api = broker.api();
    let arm = || api.with("Idempotency-Key", "placed-42").put("t/timers/42", json!({ "delay": "1h" })).ok();
    let first = arm();
    api.delete("t/timers/42").ok();
    let repeat = arm();
    assert_eq!((&repeat["id"], &repeat["repeated"]), (&first["id"], &json!(true)));
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_cancel_can_end_the_lease_of_a_released_timer() {
    let broker = Broker::start("");
    let api = broker.api();
    api.put("t/timers/k", json!({ "delay": "1ms" })).ok();
    let handles = json!({ "handles": [api.gather("t", 1)[0]["handle"]] });
    api.delete("t/timers/k").assert_problem(409, "too_late", "released");
    assert_eq!(api.delete("t/timers/k?retries=true").ok(), json!({ "cancelled": 1 }));
    api.post("t/groups/g/return", handles).assert_problem(409, "bad_handle", "");
    assert_eq!(api.post("t/groups/g/receive", json!({})).ok(), json!({ "messages": [] }));
}

#[test]
fn why_answers_by_key_and_by_id() {
    let broker = Broker::start("");
    let api = broker.api();
    let id = api.put("t/timers/k", json!({ "delay": "1h" })).ok()["id"].take();
    let explain = |path: &str| api.get(path).ok()["explanations"][0].take();
    let by_id = format!("t/messages/{}/why", id.as_str().unwrap());
    wait_until("the index", || explain(&by_id)["verdicts"][0]["verdict"] == "waiting");
    api.delete("t/timers/k").ok();
    let explanation = explain("t/timers/k/why?group=g");
    assert_eq!(
        (&explanation["message"]["id"], &explanation["verdicts"][0]["verdict"]),
        (&id, &json!("cancelled"))
    );
    assert!(explanation["timeline"][0]["at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(explain("t/timers/other/why").get("message"), None);
    api.get(&by_id.replacen("t/", "another/", 1)).assert_problem(404, "unknown", "not in the topic another");
}

#[test]
fn a_timer_shows_only_whole_keys() {
    let broker = Broker::start("");
    let api = broker.api();
    let [first, second] = ["a", "b"].map(|letter| letter.repeat(600));
    api.put("t/timers/k", json!({ "delay": "1h", "keys": [first, second] })).ok();
    let read = api.get("t/timers/k").ok();
    assert_eq!((&read["keys"], &read["more_keys"]), (&json!(["k", first]), &json!(true)));
}

#[test]
fn a_broker_that_is_down_is_busy_and_not_ignorant() {
    let broker = Broker::start("watchdogSeconds=600");
    let api = broker.api();
    api.put("t/timers/k", json!({ "delay": "1h" })).ok();
    // The supervisor cannot start another ingest while it is frozen.
    let supervisor = broker.supervisor_pid().unwrap();
    nix::sys::signal::kill(supervisor, Signal::SIGSTOP).unwrap();
    broker.signal(Role::Ingest, Signal::SIGKILL);
    let responses = std::thread::scope(|scope| {
        let calls =
            [("GET", "t/timers/k"), ("DELETE", "t/timers/k"), ("GET", "t/timers"), ("GET", "t/timers/k/why")];
        let api = &api;
        calls
            .map(|(method, path)| scope.spawn(move || api.call(method, path, "")))
            .map(|call| call.join().unwrap())
    });
    nix::sys::signal::kill(supervisor, Signal::SIGCONT).unwrap();
    for response in responses {
        response.assert_problem(503, "busy", "");
        assert!(response.head.contains("retry-after: 1"));
    }
    wait_until("the cancel", || api.delete("t/timers/k").status == 200);
    assert_eq!(broker.pending(), 0);
}
