//! Who may do what.

use std::time::Duration;

use duemq_client::{Client, ClientError, PullRequest, PullResult};
use duemq_model::access::Secret;
use duemq_model::admin::{Action, LaneRanges, MessageSelector, ScanRequest, When};
use duemq_model::link::Role;
use duemq_model::offset_id::OffsetId;
use duemq_model::recall::RecallHandle;
use duemq_remoting::adapter::{RequiredPermission, required_permission};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Encoding;
use duemq_remoting::frame::{Fields, Kind};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::broker::{Broker, DUEMQ, secret_of};
use crate::support::messages::*;
use crate::support::{DEADLINE, requests, wait_until};

const ACCOUNTS: [(&str, &str); 4] = [
    ("operator", "admin: true"),
    ("shop-app", "topicPerms: [orders=PUB|SUB], groupPerms: [tests=SUB]"),
    ("everyone", "defaultTopicPerm: PUB|SUB, defaultGroupPerm: SUB"),
    ("stranger", "admin: false"),
];

fn guarded(settings: &str) -> Broker {
    let mut broker = Broker::prepare(&format!("aclEnable=true\n{settings}"));
    broker.write_acl(&ACCOUNTS);
    broker.up();
    broker
}

#[track_caller]
fn assert_denied<T>(outcome: Result<T, ClientError>, cause: &str) {
    assert_refused(outcome, result::NO_PERMISSION, cause);
}

/// The result of a request that names the topic `orders` and the group `tests` in every way.
fn result_of(client: &mut Client, code: i32) -> i32 {
    let names = [("topic", "orders"), ("b", "orders"), ("consumerGroup", "tests"), ("group", "tests")];
    let opaque = client.post(Kind::Request, code, &names.map(|(key, name)| (key, name.into())), &[]);
    let next = client.post(Kind::Request, request::ROUTE, &[("topic", "orders".into())], &[]);
    if code == request::SEND_BACK {
        // A denial of this one has no answer.
        client.reply_to(next).unwrap();
        return client.receive(Duration::ZERO).unwrap().map_or(result::NO_PERMISSION, |reply| reply.code);
    }
    let reply = client.reply_to(opaque).unwrap();
    client.reply_to(next).unwrap();
    if reply.code == result::NO_PERMISSION && !reply.remark.contains("ACL") {
        result::ERROR
    } else {
        reply.code
    }
}

#[test]
fn every_request_is_denied_unless_the_table_says_what_it_needs_and_that_is_met() {
    let broker = guarded("");
    let mut forger = broker.client_of("operator");
    forger.credentials.as_mut().unwrap().secret = Secret::new("a wrong secret");
    let mut clients = [
        broker.client(),
        broker.client_of("unknown"),
        forger,
        broker.client_of("stranger"),
        broker.client_of("everyone"),
        broker.client_of("operator"),
    ];
    for client in &mut clients {
        client.encoding = Encoding::Json;
    }
    let codes = (-1..1000).chain(28_000..28_200).chain(request::POP..=request::ACKNOWLEDGE_BATCH);
    assert!(
        (0..1_000_000)
            .filter(|&code| required_permission(code).is_some())
            .all(|code| codes.clone().any(|walked| walked == code))
    );
    for code in codes {
        let first_allowed = match required_permission(code) {
            Some(RequiredPermission::Nothing) => 0,
            None | Some(RequiredPermission::Account | RequiredPermission::Contents) => 3,
            Some(
                RequiredPermission::Send
                | RequiredPermission::Topic(_)
                | RequiredPermission::Group(_)
                | RequiredPermission::GroupIfAny
                | RequiredPermission::Reader,
            ) => 4,
            Some(RequiredPermission::Admin | RequiredPermission::Change(_)) => 5,
        };
        for (rank, client) in clients.iter_mut().enumerate() {
            let result = result_of(client, code);
            assert_eq!(
                result == result::NO_PERMISSION,
                rank < first_allowed,
                "request {code} of client {rank}"
            );
            assert_eq!(
                result == result::NOT_SUPPORTED,
                rank >= first_allowed && required_permission(code).is_none(),
                "request {code}"
            );
        }
    }
}

#[test]
fn no_id_handle_or_position_opens_another_topic() {
    let broker = guarded("transactionTimeOut=100\ntransactionCheckInterval=100");
    let operator = &mut broker.client_of("operator");
    let shop = &mut broker.client_of("shop-app");
    send(shop, "orders", 0, "own").unwrap();
    send(operator, "wages", 0, "secret").unwrap();
    let delivered = read(operator, "wages", 0, 1).remove(0);
    let id =
        send_with(operator, "wages", &[("DELAY", "3"), ("UNIQ_KEY", "ID"), ("KEYS", "k")], "secret").unwrap();
    let half = send_with(operator, "wages", &[("TRAN_MSG", "true"), ("PGROUP", "payers")], "secret").unwrap();
    let [parked, half] = [&id, &half].map(|id| OffsetId::parse(broker.address(), id).unwrap());

    for position in [delivered.position, parked, half] {
        assert_denied(
            shop.call(request::VIEW, &[("offset", position.0.into())], &[]),
            "the topic of that message",
        );
        assert_denied(shop.call_json::<()>(request::DESCRIBE, &[position]), "the topic of that message");
    }
    for action in [Action::Find, Action::Cancel, Action::Reschedule(When::InMillis(0))] {
        for target in [
            MessageSelector::Id(id.clone()),
            MessageSelector::Id("ID".into()),
            MessageSelector::Positions(vec![parked]),
        ] {
            let acted = act(shop, target, action).unwrap();
            assert_eq!((acted.done, acted.pending.len()), (0, 0));
        }
        assert_denied(act(shop, key("wages", "k"), action), "on the topic \"wages\"");
    }
    let mut recall = |asked: &str, in_handle: &str, id: &str| {
        let handle =
            RecallHandle { topic: in_handle, broker: "duemq", due_millis: 0, id, position: None }.encode();
        requests::recall(shop, asked, &handle)
    };
    assert_denied(recall("wages", "wages", "ID"), "no PUB");
    assert_refused(recall("orders", "wages", "ID"), result::ILLEGAL_OPERATION, "handle is for");
    for id in ["ID", &id] {
        assert_refused(recall("orders", "orders", id), result::NOT_FOUND, "unknown");
    }
    assert_denied(send_with(shop, "wages", &[("DUEMQ_CANCEL_KEY", "k")], ""), "no PUB");
    assert_denied(send_with(shop, "RMQ_SYS_TRACE_TOPIC", &[("DUEMQ_CANCEL_KEY", "k")], ""), "no PUB");
    send(shop, "RMQ_SYS_TRACE_TOPIC", 0, "a trace").unwrap();

    let source = shop.call_json::<LaneRanges>(request::LANE_RANGES, &()).unwrap().sources[0];
    assert_denied(
        shop.call_json::<()>(request::SCAN, &ScanRequest { source, topic: None }),
        "has to name a topic",
    );
    assert_denied(
        shop.call_json::<()>(request::SCAN, &ScanRequest { source, topic: Some("wages".into()) }),
        "wages",
    );
    for topic in ["SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "rmq_sys_wheel_timer"] {
        assert_denied(broker.client_of("everyone").pull(&pull(topic, 0)), topic);
    }
    assert_denied(shop.join("c", "tests", "wages", "*"), "wages");
    assert_denied(shop.join("c", "others", "orders", "*"), "others");
    let locking = json!({
        "consumerGroup": "tests",
        "clientId": "c",
        "mqSet": [{ "topic": "wages", "brokerName": "duemq", "queueId": 0 }],
    });
    assert_denied(shop.call_json::<()>(request::LOCK, &locking), "wages");
    let ending: &Fields = &[
        ("producerGroup", "payers".into()),
        ("tranStateTableOffset", 0.into()),
        ("commitLogOffset", half.0.into()),
        ("commitOrRollback", 8.into()),
    ];
    assert_denied(shop.call(request::END_TRANSACTION, ending, &[]), "no PUB");

    // Neither a retry nor a check on a transaction brings it a copy.
    let denied = broker.metric("duemq_denied_requests_total").unwrap();
    shop.post(
        Kind::Request,
        request::SEND_BACK,
        &[("group", "tests".into()), ("offset", delivered.position.0.into()), ("delayLevel", (-1).into())],
        &[],
    );
    let payer = json!({ "clientID": "c", "producerDataSet": [{ "groupName": "payers" }] });
    shop.call(request::HEARTBEAT, &[], payer.to_string().as_bytes()).unwrap();
    wait_until("the denial", || broker.metric("duemq_denied_requests_total") > Some(denied));
    let mut sender_again = broker.client_of("operator");
    sender_again
        .call(request::HEARTBEAT, &[], payer.to_string().replace("\"c\"", "\"d\"").as_bytes())
        .unwrap();
    for _ in 0..5 {
        assert_eq!(sender_again.receive(DEADLINE).unwrap().unwrap().code, request::CHECK_TRANSACTION);
    }
    assert!(shop.receive(Duration::ZERO).unwrap().is_none());
    assert!(operator.queues("%DLQ%tests").unwrap().is_none());
    assert_eq!(act(operator, MessageSelector::Id(id), Action::Cancel).unwrap().done, 1);
}

#[test]
fn a_change_of_the_file_applies_to_waiting_pulls_and_a_broken_one_changes_nothing() {
    let mut broker = guarded("");
    let shop = &mut broker.client_of("shop-app");
    send(shop, "orders", 0, "before").unwrap();
    let waiting = shop.post_pull(&PullRequest { hold: DEADLINE, ..pull("orders", 1) });
    shop.queues("orders").unwrap();
    broker.write_acl(&[ACCOUNTS[0], ("shop-app", "topicPerms: [orders=PUB], groupPerms: [tests=SUB]")]);
    assert_eq!(PullResult::from_reply(shop.reply_to(waiting).unwrap()).unwrap().code, result::NOTHING_NEW);
    assert_denied(shop.pull(&pull("orders", 0)), "no SUB on the topic");
    let id = send_with(shop, "orders", &[], "after").unwrap();
    let verdict = broker.await_verdict(&[&id], "denied", "The group tests");
    assert!(verdict["text"].as_str().unwrap().contains("\"shop-app\" has no SUB on the topic"));
    broker.follow_advice(&verdict, "");

    broker.write("plain_acl.yml", "accounts:\n- accessKey: shop-app\n  secretKey: [hush-shop-app\n");
    broker.await_log("the ACL stays as it was");
    broker.await_finding("secrets", "will not start again");
    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    send(&mut broker.client_of("shop-app"), "orders", 0, "by the last good rules").unwrap();
    assert_eq!(
        broker.json(&["acl", "show"])[1]["topics"],
        json!({ "listed": { "orders": "PUB" }, "default": "DENY" })
    );
    broker.stop();
    assert!(broker.failure(&["up"]).contains("plain_acl.yml: line "));
    assert!(!broker.log().contains("hush"));
}

#[test]
fn listed_addresses_need_no_signature() {
    let broker = guarded("");
    broker.write_acl(&[
        ("shop-app", "whiteRemoteAddress: '127.*.*.*', topicPerms: [orders=PUB]"),
        ("far-away", "whiteRemoteAddress: 192.0.2.1, admin: true"),
    ]);
    let unsigned = |account: &str| {
        let mut client = broker.client_of(account);
        client.credentials.as_mut().unwrap().secret = Secret::new("none");
        client
    };
    wait_until("the reload", || send(&mut unsigned("shop-app"), "orders", 0, "").is_ok());
    assert_denied(send(&mut unsigned("shop-app"), "wages", 0, ""), "no PUB");
    assert_denied(send(&mut unsigned("far-away"), "orders", 0, ""), "signature");
    assert_denied(send(&mut unsigned("local:root"), "orders", 0, ""), "no account");
    broker.write("plain_acl.yml", "globalWhiteRemoteAddresses: [127.0.0.0-255]");
    wait_until("the reload", || broker.client().update_topic("wages", 1, 6).is_ok());
}

#[test]
fn commands_and_the_console_are_guarded_and_audited_and_show_no_secret() {
    const TOKEN: &str = "hush0123456789abcdef";
    let broker = guarded(&format!("consoleToken={TOKEN}"));
    let as_account = |account: &str, arguments: &[&str]| {
        let mut command = broker.command(DUEMQ);
        command
            .env("DUEMQ_ACCESS_KEY", account)
            .env("DUEMQ_SECRET_KEY", secret_of(account))
            .args(arguments)
            .output()
            .unwrap()
    };
    for order in ["1", "2", "3"] {
        assert!(
            as_account("shop-app", &["send", "-t", "orders", "--level", "3", "--key", order, "x"])
                .status
                .success()
        );
    }
    assert!(as_account("shop-app", &["cancel", "-t", "orders", "--key", "1"]).status.success());
    assert!(
        as_account("shop-app", &["reschedule", "-t", "orders", "--shift", "1m", "--yes"]).status.success()
    );
    let denied = as_account("shop-app", &["pause", "-t", "orders"]);
    assert!(String::from_utf8(denied.stderr).unwrap().contains("\"shop-app\" is not an admin"));
    assert!(as_account("operator", &["pause", "-t", "orders"]).status.success());
    // Whoever can read the runtime directory needs no account.
    broker.json(&["topic", "create", "-t", "wages"]);
    let id = broker.json(&["pending"])[0]["offset_msg_id"].clone();

    let bearer = format!("\nAuthorization: Bearer {TOKEN}\n");
    assert_eq!(
        ["overview", "pending", "why?id=1"].map(|name| broker.http(&format!("GET /api/{name}"), "").0),
        [401; 3]
    );
    assert_eq!(broker.http(&format!("POST /api/cancel{bearer}"), &json!({ "id": id }).to_string()).0, 200);
    let operator = &mut broker.client_of("operator");
    operator.call(request::UPDATE_CONFIG, &[], b"#hush\nmaxMessageSize=2048").unwrap();
    assert!(operator.call(request::UPDATE_CONFIG, &[], b"consoleToken=hush").is_err());

    let log = broker.log();
    let audit: Vec<_> = log.lines().filter(|line| line.contains(" audit: ")).collect();
    for (who, what) in [
        ("\"shop-app\" from 127.", "cancel the key \"1\" of orders"),
        ("\"shop-app\"", "reschedule listed messages: ShiftMillis(60000)"),
        ("\"operator\"", "set a brake: {\"PauseTopic\":{\"topic\":\"orders\""),
        ("\"local:", "set a topic: topic=\"wages\""),
        ("\"local:console\"", "cancel the message"),
        ("\"operator\"", "\"maxMessageSize\": \"2048\""),
        ("\"operator\"", "change settings: refused"),
    ] {
        assert!(audit.iter().any(|line| line.contains(who) && line.contains(what)), "{what}: {audit:#?}");
    }
    let settings = operator.call(request::READ_CONFIG, &[], &[]).unwrap().body.into_owned();
    let printed =
        [&["acl", "show"][..], &["acl", "show", "--json"], &["check-config"], &["doctor"], &["status"]]
            .map(|command| broker.run(command, b"").stdout);
    for shown in printed.into_iter().chain([settings, log.into(), broker.http("GET /metrics", "").1.into()]) {
        assert!(!shown.is_empty() && !String::from_utf8(shown).unwrap().contains("hush"));
    }
}

#[test]
fn a_producers_id_and_its_replies_are_not_open_to_other_accounts() {
    let broker = guarded("");
    let shop = &mut broker.client_of("shop-app");
    let stranger = &mut broker.client_of("stranger");
    let heartbeat = json!({ "clientID": "till", "producerDataSet": [{ "groupName": "payers" }] }).to_string();
    let farewell = [("clientID", "till".into()), ("producerGroup", "payers".into())];
    shop.call(request::HEARTBEAT, &[], heartbeat.as_bytes()).unwrap();
    assert_denied(
        stranger.call(request::HEARTBEAT, &[], heartbeat.replace("payers", "own").as_bytes()),
        "another account",
    );
    assert_denied(stranger.call(request::UNREGISTER, &farewell, &[]), "another account");
    assert_denied(
        stranger.call(request::SEND_REPLY_SHORT, &[("b", "RMQ_SYS_TRACE_TOPIC".into())], b"x"),
        "no PUB",
    );
    shop.call(request::UNREGISTER, &farewell, &[]).unwrap();
    stranger.call(request::HEARTBEAT, &[], heartbeat.as_bytes()).unwrap();
}
