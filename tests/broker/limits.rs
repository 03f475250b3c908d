//! What clients can take of a broker, and what they are told at each limit.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_host::storage::file_system;
use duemq_model::admin::SetBrake;
use duemq_model::limits;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::migration::Import;
use duemq_model::offset_id::OffsetId;
use duemq_model::record::{Message, Placement, Record};
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_store::log::Log;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::crowd::{self, send_frame};
use crate::support::messages::*;
use crate::support::pipeline::*;
use crate::support::requests::*;
use crate::support::{DEADLINE, files, wait_for, wait_until};

fn is_closed(mut socket: &TcpStream) -> bool {
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket
        .read_to_end(&mut Vec::new())
        .is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionReset)
}

#[test]
fn a_connection_beyond_the_limit_is_told_so_and_one_that_asks_nothing_makes_way() {
    let broker = Broker::start("maxConnections=8");
    let mut known: Vec<_> = (0..7).map(|_| broker.client()).collect();
    for client in &mut known {
        send(client, "t", 0, "").unwrap();
    }
    let idle = crowd::connect(&broker, 1, b"");
    let _last = wait_for("the idle one's place", || {
        let mut client = broker.client();
        send(&mut client, "t", 0, "").ok().map(|()| client)
    });
    assert!(is_closed(&idle[0]));
    assert_refused(
        send(&mut broker.client(), "t", 0, ""),
        result::BUSY,
        "8 connections, which is all that maxConnections",
    );
    assert_eq!(read(&mut known[0], "t", 0, 8).len(), 8);
}

#[test]
fn the_log_and_the_other_processes_keep_their_files_when_clients_want_them_all() {
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=64K");
    broker.set_ulimits(&["-n 200"]);
    broker.up();
    let client = &mut broker.client();
    send(client, "t", 0, "first").unwrap();
    let _crowd = crowd::connect(&broker, 300, &send_frame(1));
    broker.await_log("all that the limit on open files allows");
    broker.restart_role(Role::Dispatcher, Signal::SIGKILL);
    // Through several segments.
    flood(client, "t", 1, 300, 1000);
    assert_eq!(read(client, "t", 1, 300).len(), 300);
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
    broker.assert_no_error();
}

#[test]
fn a_frame_has_to_be_finished_in_time_however_it_trickles() {
    let broker = Broker::start("maxFrameSeconds=1");
    let quiet = &mut broker.client();
    let mut slow = crowd::connect(&broker, 1, b"").remove(0);
    send(quiet, "t", 0, "").unwrap();
    let mut bytes = send_frame(1 << 20).into_iter();
    wait_until("the close", || slow.write_all(&[bytes.next().unwrap()]).is_err());
    broker.await_log("did not finish a frame within 1 s");
    send(quiet, "t", 0, "").unwrap();
    assert_eq!(broker.metric("duemq_dropped_connections_total"), Some(1.0));
}

#[test]
fn short_of_memory_large_sends_are_told_busy_and_small_ones_go_on() {
    let broker = Broker::start("maxBufferedBytes=32M");
    let client = &mut broker.client();
    let buffered = || broker.counter(Role::Ingest, Counter::BufferedBytes);
    let large = OutgoingMessage { topic: "t", body: &[0; 2 << 20], ..Default::default() };
    let mut crowd = Vec::new();
    crowd.extend(crowd::connect(&broker, 5, &send_frame(4 << 20)[..2 << 20]));
    while buffered() < 26 << 20 {
        crowd.extend(crowd::connect(&broker, 1, &send_frame(62_000)[..60_000]));
        send(client, "t", 0, "small").unwrap();
    }
    assert_refused(client.send(&large), result::BUSY, "near maxBufferedBytes");
    send(client, "t", 0, "small").unwrap();
    drop(crowd);
    wait_until("the memory to come back", || buffered() < 1 << 20);
    client.send(&large).unwrap();
}

#[test]
fn readers_that_never_read_hold_no_more_than_the_limit() {
    let mut broker = Broker::prepare(crowd::SETTINGS);
    broker.cap_memory();
    broker.up();
    let _deaf = crowd::deaf_readers(&broker, 60);
    wait_until("the pressure", || broker.counter(Role::Ingest, Counter::BufferedBytes) > 16 << 20);
    send(&mut broker.client(), "t", 1, "on time").unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["on time"]);
    assert!(broker.counter(Role::Ingest, Counter::BufferedBytes) <= 32 << 20);
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
}

#[test]
fn pulls_with_large_answers_take_turns_and_all_are_answered() {
    const PULLS: usize = 20;
    let broker = Broker::start("");
    flood(&mut broker.client(), "large", 0, 1, 300_000);
    read(&mut broker.client(), "large", 0, 1);
    let ask = |_| {
        let mut client = broker.client();
        for _ in 0..PULLS {
            client.post_pull(&pull("large", 0));
        }
        client.flush().unwrap();
        client
    };
    for mut client in Vec::from_iter((0..8).map(ask)) {
        for _ in 0..PULLS {
            assert!(client.receive(DEADLINE).unwrap().unwrap().body.len() > 300_000);
        }
    }
}

#[test]
fn oversized_requests_are_refused_with_the_cause() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let deep =
        format!(r#"{{"consumerDataSet":[{{"groupName":"g","consumeType":{}}}]}}"#, "[".repeat(100_000));
    assert_refused(client.call(request::HEARTBEAT, &[], deep.as_bytes()), result::ERROR, "bad body");
    assert_refused(
        client.call(request::HEARTBEAT, &[], &[b' '; 3 << 20]),
        result::OVER_LIMIT,
        "the limit for this request",
    );
    let refused =
        (0..300).map(|number| client.update_topic(&format!("t{number}"), 1024, 6)).find(Result::is_err);
    assert_refused(refused.unwrap(), result::OVER_LIMIT, "at most 250000 queues");
    client.post(Kind::Request, request::ROUTE, &[("topic", "t".into()); 257], &[]);
    assert!(client.receive(DEADLINE).is_err());
    broker.await_log("more than 256 fields");
}

#[test]
fn beyond_the_limits_on_topics_and_groups_the_code_says_so() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    assert_refused(client.update_topic("t", 1025, 6), result::OVER_LIMIT, "1 to 1024 queues");
    all_succeed(client, limits::TOPICS, |client, number| post_topic(client, &format!("t{number}"), 1));
    assert_refused(client.update_topic("more", 1, 6), result::OVER_LIMIT, "20000 topics");
    assert_refused(send(client, "more", 0, ""), result::BROKER_FULL, "20000 topics");
    client.delete_topic("t0").unwrap();
    send(client, "more", 0, "").unwrap();

    all_succeed(client, limits::GROUPS, |client, number| post_group(client, &format!("g{number}")));
    post_group(client, "more");
    assert_eq!(next_result(client), result::OVER_LIMIT);
    assert_refused(client.join("c", "more", "t1", "*"), result::OVER_LIMIT, "20000 groups");

    // Each of these reports takes many turns.
    assert_eq!(broker.json(&["topic", "list"]).len(), limits::TOPICS);
    assert_eq!(broker.json(&["group", "list"]).len(), limits::GROUPS);
    for (code, table) in
        [(request::ALL_TOPICS, "topicConfigTable"), (request::ALL_GROUPS, "subscriptionGroupTable")]
    {
        let report: serde_json::Value = client.call(code, &[], &[]).unwrap().json_body().unwrap();
        assert_eq!(report[table].as_object().unwrap().len(), 20_000);
    }
}

#[test]
fn what_is_too_large_is_told_from_what_is_wrong() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 0, "").unwrap();
    assert_refused(client.update_topic(&"t".repeat(128), 1, 6), result::OVER_LIMIT, "1 to 127");
    assert_refused(client.join("c", &"g".repeat(256), "t", "*"), result::OVER_LIMIT, "1 to 255");
    assert_refused(client.join(&"c".repeat(1025), "g", "t", "*"), result::OVER_LIMIT, "1024 bytes");
    let groups = heartbeat("c", &[], &vec!["g".into(); limits::GROUPS_PER_HEARTBEAT + 1]);
    assert_refused(client.call(request::HEARTBEAT, &[], &groups), result::OVER_LIMIT, "4096 groups");
    let key = "k".repeat(limits::QUERIED_KEY + 1);
    let query = [
        ("topic", "t".into()),
        ("key", key.as_str().into()),
        ("beginTimestamp", 0.into()),
        ("endTimestamp", 1.into()),
        ("maxNum", 1.into()),
    ];
    assert_refused(client.call(request::QUERY, &query, &[]), result::OVER_LIMIT, "1024 bytes");
    for (language, text, code, cause) in [
        ("TAG", "a||".repeat(257), result::OVER_LIMIT, "256 tags"),
        ("SQL92", " ".repeat(limits::SQL_FILTER + 1), result::OVER_LIMIT, "the limit is 16384"),
        ("SQL92", "(".repeat(65), result::OVER_LIMIT, "64 deep"),
        ("SQL92", "(".repeat(64), result::BAD_SUBSCRIPTION, "expected"),
    ] {
        let filter = serde_json::json!({ "topic": "t", "expressionType": language, "subString": text });
        let body = serde_json::json!({ "subscriptionData": filter }).to_string();
        assert_refused(client.call(request::CHECK_FILTER, &[], body.as_bytes()), code, cause);
    }
    let mut brake = |number| {
        let topic = format!("braked-{number}");
        client.update_topic(&topic, 1, 6).unwrap();
        client.call_json::<serde_json::Value>(request::BRAKE, &SetBrake::PauseTopic { topic, paused: true })
    };
    for number in 0..limits::BRAKED_TOPICS {
        brake(number).unwrap();
    }
    assert_refused(brake(limits::BRAKED_TOPICS), result::OVER_LIMIT, "128 topics have a brake");
}

#[test]
fn the_limit_on_offsets_has_room_again_for_each_that_is_removed() {
    let broker = Broker::start("mappedFileSizeCommitLog=256M");
    let client = &mut broker.client();
    let topics: Vec<_> = (0..100).map(|number| format!("t{number}")).collect();
    all_succeed(client, topics.len(), |client, number| post_topic(client, &topics[number], 1000));
    let commit_all = |client: &mut Client, group: &str, topics: &[String]| {
        for topic in topics {
            for queue in 0..1000 {
                client.commit(Kind::OneWay, group, topic, queue, 0).unwrap();
            }
            client.flush().unwrap();
        }
        assert_eq!(client.committed_offset(group, &topics[topics.len() - 1], 999).unwrap(), Some(0));
    };
    let assert_full = |client: &mut Client| {
        let refused = client.commit(Kind::Request, "more", "t99", 0, 0);
        assert_refused(refused, result::OVER_LIMIT, "500000 consumer offsets");
    };
    for group in 0..5 {
        commit_all(client, &format!("g{group}"), &topics);
    }
    assert_full(client);
    let report = client.call(request::GROUP_OFFSETS, &[("consumerGroup", "g0".into())], &[]);
    assert_refused(report, result::OVER_LIMIT, "more than 50000 queues");
    broker.json(&["topic", "delete", "-t", "t0", "--yes"]);
    broker.json(&["group", "forget", "-g", "g0", "-t", "t1", "--yes"]);
    broker.json(&["group", "delete", "-g", "g1", "--yes"]);
    commit_all(client, "g5", &topics[1..]);
    commit_all(client, "g6", &topics[1..7]);
    assert_full(client);
    assert_eq!(broker.log().matches("which is the limit").count(), 2);
}

#[test]
fn a_heartbeat_of_many_turns_is_applied_before_the_next_request_and_undone_when_its_client_goes() {
    let broker = Broker::start("");
    let groups: Vec<_> = (0..limits::GROUPS_PER_HEARTBEAT).map(|number| format!("g{number}")).collect();
    let consumers: Vec<_> = groups.iter().map(|group| consumer(group, "TAG", [("t", "*")])).collect();
    let last = &groups[groups.len() - 1];
    let mut watcher = broker.client();
    watcher.join("watcher", last, "t", "*").unwrap();
    let mut client = broker.client();
    client.post(Kind::Request, request::HEARTBEAT, &[], &heartbeat("many", &consumers, &[]));
    assert_eq!(client.members(last).unwrap(), ["many", "watcher"]);
    drop(client);
    wait_until("the departure", || watcher.members(last).unwrap() == ["watcher"]);
}

#[test]
fn more_held_pulls_than_one_turn_takes_are_all_answered_by_a_message_or_by_the_time() {
    const PULLS: usize = 10_000;
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    for (offset, hold, expected) in
        [(0, DEADLINE, result::SUCCESS), (1, Duration::from_secs(1), result::NOTHING_NEW)]
    {
        for _ in 0..PULLS {
            client.post_pull(&PullRequest { hold, ..pull("t", offset) });
        }
        round_trip(client);
        if expected == result::SUCCESS {
            send(&mut broker.client(), "t", 0, "").unwrap();
        }
        for _ in 0..PULLS {
            assert_eq!(next_result(client), expected);
        }
    }
}

#[test]
fn at_the_limit_on_locks_a_new_one_is_refused_and_an_old_one_is_renewed() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let topics: Vec<_> = (0..20).map(|number| format!("t{number}")).collect();
    all_succeed(client, topics.len(), |client, number| post_topic(client, &topics[number], 1000));
    let body = String::from_utf8(lock_request("c", "GROUP", &topics, 1000)).unwrap();
    let mut lock = |code, group: &str| client.call(code, &[], body.replace("GROUP", group).as_bytes());
    for group in 0..25 {
        lock(request::LOCK, &format!("g{group}")).unwrap();
    }
    assert_refused(lock(request::LOCK, "more"), result::OVER_LIMIT, "500000 queue locks");
    let renewed: serde_json::Value = lock(request::LOCK, "g0").unwrap().json_body().unwrap();
    assert_eq!(renewed["lockOKMQSet"].as_array().unwrap().len(), 20_000);
    lock(request::UNLOCK, "g0").unwrap();
    lock(request::LOCK, "more").unwrap();
}

#[test]
fn waiting_requests_and_imports_beyond_their_limits_are_refused_at_once() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    let held = PullRequest { hold: DEADLINE, ..pull("t", 0) };
    for _ in 0..limits::WAITING_REQUESTS_PER_CONNECTION {
        client.post_pull(&held);
    }
    assert_refused(client.pull(&held), result::OVER_LIMIT, "16384 requests waiting");

    let client = &mut broker.client();
    client.join("silent", "g", "t", "*").unwrap();
    let status = [("consumerGroup", "g".into()), ("clientId", "silent".into())];
    let asker = &mut broker.client();
    for _ in 0..=limits::RELAYED_REQUESTS {
        asker.post(Kind::Request, request::CONSUMER_STATUS, &status, &[]);
    }
    assert_eq!(next_result(asker), result::OVER_LIMIT);

    let codes = pipeline(&mut broker.client(), 1025, |client, number| {
        let import = Import { source: number as u64, reached: 1, ..Import::default() };
        client.post(Kind::Request, request::IMPORT, &[], &import.encode());
    });
    assert_eq!(codes, [(result::SUCCESS, 1024), (result::OVER_LIMIT, 1)].into());
}

#[test]
fn the_last_of_the_most_transactions_is_checked_and_one_more_goes_to_another_broker() {
    let broker = Broker::start("transactionTimeOut=100\nmappedFileSizeCommitLog=256M");
    let mut gone = broker.client();
    all_succeed(&mut gone, limits::OPEN_TRANSACTIONS - 1, |client, _| post_transaction(client, "gone"));
    drop(gone);
    let client = &mut broker.client();
    all_succeed(client, 1, |client, _| post_transaction(client, "stays"));
    let check = client.receive(DEADLINE).unwrap().expect("a check");
    assert_eq!(check.get("tranStateTableOffset"), Some("99999"));
    post_transaction(client, "stays");
    assert_eq!(next_result(client), result::BROKER_FULL);
    client.delete_topic("t").unwrap();
    broker.await_log("cancelled 100000 pending messages of the deleted topic t");
}

#[test]
fn deleted_topics_leave_no_memory_behind() {
    const TOPICS: usize = 200;
    let broker = Broker::start("");
    let client = &mut broker.client();
    let mut memory_after_round = |round| {
        let topic = |number: usize| format!("r{round}-{number}");
        all_succeed(client, TOPICS, |client, number| post_message(client, &topic(number), 0, ""));
        for number in 0..50 * TOPICS {
            client
                .commit(Kind::OneWay, &format!("g{}", number / TOPICS), &topic(number % TOPICS), 0, 1)
                .unwrap();
        }
        all_succeed(client, TOPICS, |client, number| {
            post_delete_topic(client, &topic(number));
        });
        broker.metric(r#"duemq_process_memory_bytes{process="ingest"}"#).unwrap()
    };
    // The rates alone of one round's topics take 6 MB.
    let memory: Vec<_> = (0..6).map(&mut memory_after_round).collect();
    assert!(memory[5] - memory[1] < 10e6, "{memory:?}");
}

#[test]
fn the_longest_turn_is_a_metric() {
    let broker = Broker::start("");
    send(&mut broker.client(), "t", 0, "").unwrap();
    for name in ["duemq_longest_turn_seconds", "duemq_longest_turn_cpu_seconds"] {
        wait_until(name, || broker.metric(name).is_some_and(|seconds| seconds > 0.0));
    }
}

#[test]
fn a_filter_that_takes_long_for_each_message_still_finds_every_match() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let long = "x".repeat(8000);
    flood_with(client, "t", 20, 1, |number| join(&[("long", &long), ("n", &number.to_string())]));
    let sql = format!("{}n >= 18", "long CONTAINS 'y' OR ".repeat(200));
    client
        .call(request::HEARTBEAT, &[], &heartbeat("c", &[consumer("g", "SQL92", [("t", &*sql)])], &[]))
        .unwrap();
    let mut found = Vec::new();
    let mut offset = 0;
    while offset < 20 {
        let pulled = client
            .pull(&PullRequest { group: "g", tags: None, hold: DEADLINE, ..pull("t", offset) })
            .unwrap();
        assert!(pulled.next_offset <= offset + 1, "one such message is all that a pull examines");
        offset = pulled.next_offset;
        found.extend(pulled.messages);
    }
    assert_eq!(bodies(&found), ["18", "19"]);
}

#[test]
fn no_name_becomes_a_path() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    for name in ["../telltale", "/telltale", "..", "%RETRY%../telltale"] {
        assert_refused(send(client, name, 0, ""), result::ERROR, "name has 1 to");
    }
    send_with(client, "telltale", &[("DELAY", "1"), ("KEYS", "../telltale"), ("TAGS", "/telltale")], "")
        .unwrap();
    client.join("../telltale", "telltale", "telltale", "*").unwrap();
    let message = read(client, "telltale", 0, 1).remove(0);
    send_back(client, "telltale", &message, 1, 16).unwrap();
    client.commit(Kind::Request, "telltale", "telltale", 0, 1).unwrap();
    broker.stop();
    assert_eq!(
        files(broker.directory.path()).iter().find(|path| path.to_string_lossy().contains("telltale")),
        None
    );
}

#[test]
fn a_body_that_looks_like_a_record_is_neither_fetched_nor_recovered() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    let address = broker.address();
    let position = |id: &str| OffsetId::parse(address, id).unwrap();
    let genuine = position(&send_with(client, "t", &[], "genuine").unwrap());
    let store = broker.config().store.inspect(&file_system()).unwrap().unwrap();
    let log = Log::open(&store, Position(u64::MAX)).unwrap();
    let stored = log.read(genuine).unwrap();
    let Record::Message(message) = stored.record else { panic!() };
    // A forger knows all but the secret: a true record, and the form of one for each place where the body may
    // land.
    let mut body = Vec::new();
    let end = stored.end();
    for (shift, guess) in (0..8).flat_map(|shift| (0..400).map(move |step| (shift, end + 8 * step))) {
        body.resize(body.len().next_multiple_of(8) + shift, 0);
        let forged = Message { placement: Placement::Queued { offset: 9 }, body: b"forged", ..message };
        match guess.0 % 16 {
            0 => body.extend(stored.bytes),
            _ => Record::Message(forged).encode(StoreSecret(0), guess + body.len() as u64, &mut body),
        }
    }
    let carrier = position(
        client
            .send(&OutgoingMessage { topic: "t", body: &body, ..Default::default() })
            .unwrap()
            .text("msgId")
            .unwrap(),
    );
    send(client, "t", 0, "last").unwrap();
    for offset in (carrier + 1).0..(carrier + 1500).0 {
        assert_refused(
            client.call(request::VIEW, &[("offset", offset.into())], &[]),
            result::ERROR,
            "no message",
        );
    }
    // With the carrier's head damaged, recovery searches its body for the next record.
    broker.crash();
    let layout = &store.layout;
    let file = std::fs::File::options().write(true).open(log.segments()[0].name.path(layout.log())).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, b"damage", carrier.0).unwrap();
    crate::support::remove_parity(layout.log());
    std::fs::remove_dir_all(layout.indexes()).unwrap();
    broker.up();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["genuine", "last"]);
    assert_eq!(bounds(&mut broker.client(), "t"), (0, 3));
}
