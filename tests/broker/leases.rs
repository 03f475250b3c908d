//! Consumers that take single messages for a time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use duemq_client::{OutgoingMessage, PullRequest, succeeded};
use duemq_model::admin::LeaseAction::{self, Acknowledge, DeadLetter};
use duemq_model::admin::LeaseStatus::{self, Done, Invalid, Settled, Stale};
use duemq_model::admin::{ReceiveRequest, SettleRequest};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::leases::*;
use crate::support::messages::*;
use crate::support::requests::round_trip;
use crate::support::{DEADLINE, wait_until};
use crate::upgrades::with_released_store;

/// A broker whose topic `t` has the messages `0` to `count - 1` in its first queue.
fn broker_with(count: usize) -> Broker {
    let broker = Broker::start("");
    flood(&mut broker.client(), "t", 0, count, 0);
    broker
}

fn post_long_receive(client: &mut duemq_client::Client, request: ReceiveRequest) -> i32 {
    let body =
        serde_json::to_vec(&ReceiveRequest { wait_ms: DEADLINE.as_millis() as u64, ..request }).unwrap();
    let opaque = client.post(Kind::Request, request::RECEIVE, &[], &body);
    round_trip(client);
    opaque
}

#[test]
fn consumers_share_a_queue_and_a_slow_message_holds_up_no_other() {
    let broker = broker_with(300);
    let slow = take(&mut broker.client(), &receive_from("t"), 1);
    let mut clients = [broker.client(), broker.client(), broker.client()];
    let mut seen = BTreeSet::from([slow[0].body().to_string()]);
    for round in 0..23 {
        let client = &mut clients[round % 3];
        let leased = take(client, &receive_from("t"), 13);
        assert!(leased.iter().all(|leased| leased.lease.attempt == 1 && seen.insert(leased.body().into())));
        settle_all(client, &leased, Acknowledge);
    }
    let client = &mut clients[0];
    assert_nothing_to_lease(client, &receive_from("t"));
    let lag = &broker.json(&["group", "lag", "-g", GROUP])[0];
    assert_eq!([&lag["committed"], &lag["lag"], &lag["leased"]], [0, 1, 1]);
    settle_all(client, &slow, Acknowledge);
    assert_eq!(client.committed_offset(GROUP, "t", 0).unwrap(), Some(300));
    broker.assert_no_error();
}

#[test]
fn a_waiting_receive_gets_a_message_of_any_queue_with_its_due_time() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 4, 6).unwrap();
    let waiting = post_long_receive(client, receive_from("t"));
    let properties = &join(&[("TIMER_DELAY_MS", "50")]);
    broker
        .client()
        .send(&OutgoingMessage { topic: "t", queue: 3, properties, body: b"x", sys_flag: 0 })
        .unwrap();
    let leased = leased_in(&client.reply_to(waiting).unwrap()).remove(0);
    assert_eq!((leased.message.queue, leased.body()), (3, "x"));
    assert_eq!(leased.lease.due_ms.unwrap().to_string(), leased.message.property("DUEMQ_DUE_MS").unwrap());
    assert!(leased.lease.deadline_ms >= leased.message.store_millis + HOUR_MS as i64);
}

#[test]
fn one_receive_gathers_the_messages_of_several_queues() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 4, 6).unwrap();
    for queue in 0..4 {
        client.send(&OutgoingMessage { topic: "t", queue, body: b"x", ..Default::default() }).unwrap();
    }
    client.pull(&PullRequest { queue: 3, hold: DEADLINE, ..pull("t", 0) }).unwrap();
    let leased = receive(client, &ReceiveRequest { wait_ms: 60_000, ..receive_from("t") }).unwrap();
    assert_eq!(Vec::from_iter(leased.iter().map(|leased| leased.message.queue)), [0, 1, 2, 3]);
}

#[test]
fn an_ended_lease_is_offered_again_never_early_and_its_last_attempt_ends_as_a_dead_letter() {
    let broker = broker_with(1);
    broker.json(&["group", "create", "-g", GROUP, "--max-retries", "2"]);
    let client = &mut broker.client();
    let briefly = ReceiveRequest { invisible_ms: 200, ..receive_from("t") };
    let started = Instant::now();
    let mut deliveries = Vec::new();
    for attempt in 1..=3 {
        let leased = take(client, &briefly, 1).remove(0);
        assert!(started.elapsed() >= Duration::from_millis(200) * (attempt - 1));
        assert_eq!((leased.lease.attempt, leased.message.reconsume_times as u32), (attempt, attempt - 1));
        deliveries.push(leased);
    }
    assert_eq!(settle(client, &deliveries[..2], Acknowledge).unwrap()[0], Stale);

    // No receive waits now.
    wait_until("a dead letter", || client.has_topic("%DLQ%g").unwrap());
    let letter = read(client, "%DLQ%g", 0, 1).remove(0);
    assert_eq!((letter.reconsume_times, letter.property("RETRY_TOPIC")), (3, Some("t")));
    assert_nothing_to_lease(client, &briefly);

    broker.json(&["dlq", "replay", "-g", GROUP, "--yes"]);
    let replayed = take(client, &receive_from("t"), 1).remove(0);
    assert_eq!((&*replayed.message.topic, replayed.body(), replayed.lease.attempt), ("t", "0", 1));
    settle_all(client, [&replayed], Acknowledge);
}

#[test]
fn a_lease_is_extended_returned_or_given_up_under_its_first_handle() {
    let broker = broker_with(3);
    let client = &mut broker.client();
    let leased = take(client, &receive_from("t"), 3);
    settle_all(client, &leased, extend_to(2 * HOUR_MS));
    settle_all(client, [&leased[0]], extend_to(0));
    settle_all(client, [&leased[1]], LeaseAction::Extend { invisible_ms: 0, is_uncounted: true });
    settle_all(client, [&leased[2]], DeadLetter);
    assert_eq!(settle(client, [&leased[2]], extend_to(0)).unwrap(), [Settled]);

    let again = take(client, &receive_from("t"), 2);
    assert_eq!(
        Vec::from_iter(again.iter().map(|again| (again.body(), again.lease.attempt))),
        [("0", 2), ("1", 1)]
    );
    wait_until("a dead letter", || client.has_topic("%DLQ%g").unwrap());
    assert_eq!(bodies(&read(client, "%DLQ%g", 0, 1)), ["2"]);
    assert_refused(settle(client, &again, extend_to(13 * HOUR_MS)), result::OVER_LIMIT, "12 h");
}

#[test]
fn a_stale_or_forged_handle_changes_nothing() {
    let broker = broker_with(1);
    let client = &mut broker.client();
    let stale = take(client, &receive_from("t"), 1).remove(0);
    settle_all(client, [&stale], extend_to(0));
    let live = take(client, &receive_from("t"), 1).remove(0);
    let foreign = take(client, &ReceiveRequest { group: "other".into(), ..receive_from("t") }, 1).remove(0);

    let altered = live.lease.handle.replacen('A', "B", 1);
    let handles = vec![stale.lease.handle, foreign.lease.handle, altered, "junk".into(), String::new()];
    for action in [Acknowledge, extend_to(0), DeadLetter] {
        let request = SettleRequest { group: GROUP.into(), handles: handles.clone(), action };
        let statuses: Vec<LeaseStatus> = client.call_json(request::SETTLE, &request).unwrap();
        assert_eq!(statuses, [Stale, Invalid, Invalid, Invalid, Invalid]);
    }
    assert_nothing_to_lease(client, &receive_from("t"));
    assert_eq!(broker.counter(Role::Ingest, Counter::OpenLeases), 2);
    assert_eq!(settle(client, [&live], Acknowledge).unwrap(), [Done]);
    assert_eq!(settle(client, [&live], Acknowledge).unwrap(), [Settled]);
}

#[test]
fn leases_and_acknowledgements_outlive_a_crash_and_the_loss_of_delivery() {
    let mut broker = broker_with(4);
    let leased = take(&mut broker.client(), &receive_from("t"), 3);
    settle_all(&mut broker.client(), [&leased[1]], Acknowledge);
    for _ in 0..2 {
        broker.crash();
        broker.up();
    }
    let client = &mut broker.client();
    broker.freeze(Role::Delivery);
    let waiting = post_long_receive(client, receive_from("t"));
    broker.restart_role(Role::Delivery, Signal::SIGKILL);
    assert_eq!(bodies_of(&leased_in(&client.reply_to(waiting).unwrap())), ["3"]);
    assert_eq!(settle(client, &leased, extend_to(0)).unwrap(), [Done, Settled, Done]);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 2)), ["0", "2"]);
    assert_nothing_to_lease(client, &receive_from("t"));
}

#[test]
fn a_promoted_standby_knows_every_lease() {
    let (mut leader, standby) = leader_and_standby();
    let client = &mut leader.client();
    flood(client, "t", 0, 3, 0);
    let leased = take(client, &receive_from("t"), 3);
    settle_all(client, [&leased[1]], Acknowledge);
    leader.crash();
    standby.await_replica_status("the leader to be missed", |status| status.trouble.is_some());
    standby.json(&["promote"]);
    let client = &mut standby.client();
    assert_nothing_to_lease(client, &receive_from("t"));
    assert_eq!(settle(client, &leased, extend_to(1)).unwrap(), [Done, Settled, Done]);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 2)), ["0", "2"]);
}

#[test]
fn an_ordered_group_gets_each_key_in_order_and_a_stuck_key_blocks_no_other() {
    let broker = Broker::start("");
    broker.json(&["group", "create", "-g", GROUP, "--ordered", "true"]);
    let client = &mut broker.client();
    let key_of = |number: usize| if number < 200 { "stuck" } else { "free" };
    flood_with(client, "t", 203, 0, |number| join(&[("__SHARDINGKEY", key_of(number))]));
    let stuck = take(client, &receive_from("t"), 1);
    for number in 200..203 {
        let free = take(client, &receive_from("t"), 1);
        assert_eq!(bodies_of(&free), [number.to_string()]);
        assert_nothing_to_lease(client, &receive_from("t"));
        settle_all(client, &free, Acknowledge);
    }
    settle_all(client, &stuck, extend_to(0));
    let again = receive(client, &ReceiveRequest { wait_ms: 60_000, ..receive_from("t") }).unwrap();
    assert_eq!(bodies_of(&again), ["0"]);
    let waiting = post_long_receive(client, receive_from("t"));
    settle_all(&mut broker.client(), &again, DeadLetter);
    let next = leased_in(&client.reply_to(waiting).unwrap());
    assert_eq!((bodies_of(&next), next[0].lease.attempt), (vec!["1"], 1));
}

#[test]
fn filters_leave_out_what_does_not_match_even_with_the_same_hash() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    // The first two tags have one hash.
    flood_with(client, "t", 6000, 0, |number| {
        join(&[
            (
                "TAGS",
                match number {
                    5000 => "Aa",
                    4990..5010 => "BB",
                    _ => "C",
                },
            ),
            ("n", &number.to_string()),
        ])
    });
    let by_tag = ReceiveRequest { filter: "Aa || other".into(), ..receive_from("t") };
    let by_sql =
        ReceiveRequest { group: "sql".into(), filter: "n = 5000".into(), is_sql: true, ..by_tag.clone() };
    let leased = take(client, &by_tag, 1);
    assert_eq!((bodies_of(&leased), take(client, &by_sql, 1)[0].body()), (vec!["5000"], "5000"));
    settle_all(client, &leased, Acknowledge);
    wait_until("the rest to be passed", || {
        assert_nothing_to_lease(client, &by_tag);
        client.committed_offset(GROUP, "t", 0).unwrap() == Some(6000)
    });
    assert_refused(
        receive(client, &ReceiveRequest { filter: "n =".into(), ..by_sql }),
        result::BAD_SUBSCRIPTION,
        "SQL92",
    );
}

#[test]
fn a_repeated_attempt_id_gets_the_same_messages_at_the_same_attempt() {
    let broker = broker_with(4);
    let client = &mut broker.client();
    read(client, "t", 0, 4);
    let request = ReceiveRequest {
        attempt_id: Some("a".into()),
        max_messages: 2,
        wait_ms: 60_000,
        ..receive_from("t")
    };
    let lost = receive(client, &request).unwrap();
    let repeated = receive(client, &request).unwrap();
    assert_eq!((bodies_of(&repeated), repeated[0].lease.attempt), (bodies_of(&lost), 1));
    assert_eq!(settle(client, &lost, Acknowledge).unwrap(), [Stale, Stale]);
    settle_all(client, &repeated, Acknowledge);
    assert_eq!(bodies_of(&receive(client, &request).unwrap()), ["2", "3"]);
}

#[test]
fn a_group_moves_between_pulling_and_leasing_without_a_loss_or_a_return() {
    let broker = Broker::start("messageDelayLevel=0s");
    let client = &mut broker.client();
    flood(client, "t", 0, 6, 0);
    let pulled = read(client, "t", 0, 6);
    send_back(client, GROUP, &pulled[0], 1, 16).unwrap();
    client.commit(Kind::Request, GROUP, "t", 0, 2).unwrap();

    let mut leased = take(client, &receive_from("t"), 5);
    leased.sort_by_key(|leased| leased.body().to_string());
    assert_eq!(bodies_of(&leased), ["0", "2", "3", "4", "5"]);
    assert_eq!((&*leased[0].message.topic, leased[0].lease.attempt), ("t", 2));
    settle_all(client, [&leased[0], &leased[1], &leased[3]], Acknowledge);
    assert_refused(client.commit(Kind::Request, GROUP, "t", 0, 2), result::ERROR, "duemq group reset");

    assert_eq!(client.committed_offset(GROUP, "t", 0).unwrap(), Some(3));
    let rest = client.pull(&PullRequest { group: GROUP, ..pull("t", 3) }).unwrap();
    assert_eq!(bodies(&rest.messages), ["3", "5"]);
    client.commit(Kind::Request, GROUP, "t", 0, rest.next_offset).unwrap();
    assert_eq!(broker.counter(Role::Ingest, Counter::OpenLeases), 0);
    assert_nothing_to_lease(client, &receive_from("t"));
}

#[test]
fn a_reset_ends_the_leases_and_wakes_the_receives() {
    let broker = broker_with(2);
    let client = &mut broker.client();
    let before = take(client, &receive_from("t"), 2);
    settle_all(client, [&before[0]], Acknowledge);
    let waiting = post_long_receive(client, receive_from("t"));
    broker.json(&["group", "reset", "-g", GROUP, "-t", "t", "--to", "start", "--yes"]);
    let after = leased_in(&client.reply_to(waiting).unwrap());
    assert_eq!((bodies_of(&after), after[1].lease.attempt), (vec!["0", "1"], 1));
    assert_eq!(settle(client, &before, Acknowledge).unwrap(), [Stale, Stale]);
    broker.json(&["group", "reset", "-g", GROUP, "-t", "t", "--to", "end", "--yes"]);
    assert_eq!(settle(client, &after, extend_to(0)).unwrap(), [Settled, Settled]);
}

#[test]
fn a_deleted_topic_takes_its_leases_along_and_refuses_its_receives() {
    let broker = broker_with(1);
    let client = &mut broker.client();
    let leased = take(client, &receive_from("t"), 1);
    let waiting = post_long_receive(client, receive_from("t"));
    broker.client().delete_topic("t").unwrap();
    assert_eq!(succeeded(client.reply_to(waiting).unwrap()).unwrap_err().code, result::NO_SUCH_TOPIC);
    send(client, "t", 0, "new").unwrap();
    let new = take(client, &receive_from("t"), 1);
    assert_eq!(settle(client, leased.iter().chain(&new), Acknowledge).unwrap(), [Settled, Done]);
}

#[test]
fn only_what_was_not_acknowledged_counts_as_expired_unread() {
    let mut broker = broker_with(10);
    let leased = take(&mut broker.client(), &receive_from("t"), 7);
    settle_all(&mut broker.client(), &leased[1..], Acknowledge);
    broker.stop();
    broker.set("fileReservedTime=0.0001\ndeleteWhen=*");
    broker.up();
    broker.await_log("4 messages in queue 0 of t expired before the group g read them");
    assert_eq!(settle(&mut broker.client(), &leased[..1], extend_to(0)).unwrap(), [Settled]);
    assert_eq!(broker.counter(Role::Ingest, Counter::OpenLeases), 0);
}

#[test]
fn leases_need_the_group_and_the_topic_also_when_a_handle_names_it() {
    let mut broker = Broker::prepare("aclEnable=true");
    broker.write_acl(&[
        ("operator", "admin: true"),
        ("in-group", "groupPerms: [g=SUB]"),
        ("on-topic", "topicPerms: [t=SUB]"),
    ]);
    broker.up();
    let operator = &mut broker.client_of("operator");
    send(operator, "t", 0, "secret").unwrap();
    let leased = take(operator, &receive_from("t"), 1);
    for account in ["in-group", "on-topic"] {
        let client = &mut broker.client_of(account);
        assert_refused(receive(client, &receive_from("t")), result::NO_PERMISSION, "has no SUB");
        assert_refused(settle(client, &leased, Acknowledge), result::NO_PERMISSION, "has no SUB");
    }
    settle_all(operator, &leased, Acknowledge);
}

#[test]
fn requests_beyond_the_limits_are_refused() {
    let broker = broker_with(1);
    let client = &mut broker.client();
    let mut check = |request, code, cause| assert_refused(receive(client, &request), code, cause);
    check(ReceiveRequest { invisible_ms: 0, ..receive_from("t") }, result::OVER_LIMIT, "1 ms");
    check(ReceiveRequest { invisible_ms: u64::MAX, ..receive_from("t") }, result::OVER_LIMIT, "12 h");
    check(ReceiveRequest { max_messages: 0, ..receive_from("t") }, result::ERROR, "at least one");
    check(ReceiveRequest { filter: "x".repeat(20_000), ..receive_from("t") }, result::OVER_LIMIT, "filter");
    check(ReceiveRequest { group: "a b".into(), ..receive_from("t") }, result::ERROR, "name");
    check(receive_from("unknown"), result::NO_SUCH_TOPIC, "does not exist");
    let leased = take(client, &receive_from("t"), 1);
    assert_refused(settle(client, [&leased[0]; 1025], Acknowledge), result::OVER_LIMIT, "1024");
}

#[test]
fn a_store_of_format_3_refuses_leases_until_it_is_upgraded() {
    let mut broker = with_released_store();
    broker.up();
    let client = &mut broker.client();
    send(client, "t", 0, "x").unwrap();
    assert_refused(receive(client, &receive_from("t")), result::NOT_SUPPORTED, "duemq upgrade-store");
    assert!(
        broker.failure(&["group", "create", "-g", "fifo", "--ordered", "true"]).contains("upgrade-store")
    );
    broker.json(&["upgrade-store", "--yes"]);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 1)), ["x"]);
}

#[test]
fn why_says_who_has_a_message_until_when_and_at_which_attempt() {
    let broker = Broker::start("");
    broker.json(&["group", "create", "-g", GROUP, "--ordered", "true", "--max-retries", "1"]);
    let client = &mut broker.client();
    let [first, second, unwanted] =
        ["a", "a", "b"].map(|tag| send_with(client, "t", &[("TAGS", tag)], "x").unwrap());
    broker.await_verdict(&[&unwanted], "no_group", "no group");
    let request = ReceiveRequest { filter: "a".into(), ..receive_from("t") };
    let leased = take(client, &request, 1);
    let verdict = broker.await_verdict(&[&first], "leased", "leased to consumer-1 until");
    assert!(
        verdict["text"]
            .as_str()
            .unwrap()
            .contains("at attempt 1. Unless it is acknowledged by then, it is offered")
    );
    broker.await_verdict(&[&second], "behind_key", &first);
    broker.await_verdict(&[&unwanted], "filtered_out", "Correct the filter");
    let late = send_with(client, "t", &[("TAGS", "a")], "x").unwrap();
    broker.await_verdict(&[&late], "behind", "No consumer of the group is asking");

    settle_all(client, &leased, extend_to(0));
    broker.await_verdict(&[&first], "in_retry", "Attempt 1, by consumer-1, has ended");
    let leased = take(client, &request, 1);
    broker.await_verdict(&[&first], "leased", "becomes a dead letter");
    settle_all(client, &leased, extend_to(0));
    let leased = take(client, &request, 1);
    broker.await_verdict(&[&first], "dead_lettered", "has been a dead letter since");
    settle_all(client, &leased, Acknowledge);
    broker.await_verdict(&[&second], "committed", "acknowledged");
}

#[test]
fn the_metrics_count_leases_and_a_lag_that_leaves_out_what_is_acknowledged() {
    let broker = broker_with(5);
    let client = &mut broker.client();
    let leased = take(client, &receive_from("t"), 3);
    settle_all(client, [&leased[1]], Acknowledge);
    settle_all(client, [&leased[2]], extend_to(0));
    take(client, &receive_from("t"), 1);
    assert_eq!(settle(client, [&leased[2]], Acknowledge).unwrap(), [Stale]);
    for (series, expected) in [
        ("duemq_leases_total", 4.0),
        ("duemq_lease_redeliveries_total", 1.0),
        ("duemq_lease_acknowledgements_total", 1.0),
        ("duemq_lease_handles_refused_total", 1.0),
        ("duemq_open_leases", 2.0),
        ("duemq_group_leased_messages{group=\"g\",topic=\"t\"}", 2.0),
        ("duemq_group_lag_messages{group=\"g\",topic=\"t\"}", 4.0),
    ] {
        assert_eq!(broker.metric(series), Some(expected), "{series}");
    }
}

#[test]
fn the_acknowledgement_of_a_dead_letter_is_refused() {
    let broker = broker_with(1);
    broker.json(&["group", "create", "-g", GROUP, "--max-retries", "0"]);
    let client = &mut broker.client();
    let late = take(client, &ReceiveRequest { invisible_ms: 1, ..receive_from("t") }, 1);
    wait_until("a dead letter", || client.has_topic("%DLQ%g").unwrap());
    assert_eq!(settle(client, &late, Acknowledge).unwrap(), [Stale]);
    assert_eq!(settle(client, &late, DeadLetter).unwrap(), [Settled]);
}

#[test]
fn a_group_that_becomes_ordered_gets_nothing_new_before_its_earlier_leases_are_settled() {
    let broker = broker_with(3);
    let client = &mut broker.client();
    let earlier = take(client, &receive_from("t"), 1);
    broker.json(&["group", "change", "-g", GROUP, "--ordered", "true"]);
    assert_nothing_to_lease(client, &receive_from("t"));
    let waiting = post_long_receive(client, receive_from("t"));
    settle_all(client, &earlier, Acknowledge);
    assert_eq!(bodies_of(&leased_in(&client.reply_to(waiting).unwrap())), ["1"]);
}

#[test]
fn the_lag_and_a_reset_include_the_leases_in_a_queue_that_the_topic_has_lost() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 2, 6).unwrap();
    client.send(&OutgoingMessage { topic: "t", queue: 1, body: b"x", ..Default::default() }).unwrap();
    client.update_topic("t", 1, 6).unwrap();
    take(client, &receive_from("t"), 1);
    assert_eq!(broker.json(&["group", "lag", "-g", GROUP])[1]["leased"], 1);
    broker.json(&["group", "reset", "-g", GROUP, "-t", "t", "--to", "start", "--yes"]);
    assert_eq!(bodies_of(&take(client, &receive_from("t"), 1)), ["x"]);
}
