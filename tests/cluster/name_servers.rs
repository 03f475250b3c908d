//! duemq among RocketMQ's name servers and brokers.

use std::net::TcpListener;
use std::time::Duration;

use duemq_client::Client;
use duemq_model::link::Role;
use duemq_remoting::codes::request;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::stock::{LEVELS, NEW, OLD, Server, Traffic};
use crate::support::broker::Broker;
use crate::support::messages::send_with;
use crate::support::{free_address, wait_until};

fn registered(name: &str, name_servers: &str) -> Broker {
    Broker::start(&format!("brokerName={name}\nnamesrvAddr={name_servers}\n{LEVELS}\nwatchdogSeconds=600"))
}

#[test]
fn routes_follow_the_topics_the_name_servers_and_the_broker() {
    let mut servers = [OLD, NEW].map(Server::name_server);
    let silent = TcpListener::bind(free_address()).unwrap();
    let list = format!(
        "{};{};{};{}",
        silent.local_addr().unwrap(),
        free_address(),
        servers[0].address,
        servers[1].address
    );
    let mut a = registered("a", &list);
    let b = registered("b", &list);
    assert!(std::net::TcpStream::connect(a.name_server()).is_err(), "it serves names itself");
    for (broker, topic) in [(&a, "shared"), (&b, "shared"), (&a, "own")] {
        broker.client().update_topic(topic, 2, 6).unwrap();
    }
    for server in &mut servers {
        server.await_routes("shared", &["a", "b"]);
        server.jvm.end(Signal::SIGKILL);
        server.jvm.start_again();
    }
    for server in &servers {
        server.await_routes("shared", &["a", "b"]);
    }
    a.await_finding("name_servers", "with 2 of its 4");

    let twin = registered("a", &list);
    twin.await_log("has the brokerName a there already");
    for topic in ["shared", "own"] {
        a.json(&["topic", "delete", "-t", topic, "--yes"]);
    }
    for server in &servers {
        server.await_routes("shared", &["b"]);
        server.await_routes("own", &[]);
    }
    drop(twin);
    a.stop();
    for server in &servers {
        wait_until("it to go", || server.client().brokers().unwrap().keys().eq(["b"]));
    }
}

#[test]
fn two_duemq_and_one_rocketmq_share_a_topic_while_one_goes_down() {
    let names = Server::name_server(NEW);
    let rocket = Server::broker(OLD, &names);
    let list = names.address.to_string();
    let mut a = registered("a", &list);
    let b = registered("b", &list);
    rocket.create_topic("orders");
    for broker in [&a, &b] {
        broker.client().update_topic("orders", 4, 6).unwrap();
    }
    names.await_routes("orders", &["a", "b", "rocket"]);

    // A cancel passes RocketMQ over, which would deliver it.
    send_with(&mut b.client(), "orders", &[("DELAY", "4"), ("KEYS", "paid")], "x").unwrap();
    let cancel = [("DUEMQ_CANCEL_KEY", "paid")];
    wait_until("the cancel", || send_with(&mut a.client(), "orders", &cancel, "x").is_ok());
    assert_eq!(b.pending(), 0);
    assert_eq!(rocket.client().offset(request::MAX_OFFSET, "orders", 0, &[]).unwrap(), 0);

    let mut traffic = Traffic::start(&list, "orders", Duration::from_secs(1));
    traffic.await_arrivals(&["a", "b", "rocket"], 50);
    a.crash();
    names.await_routes("orders", &["b", "rocket"]);
    traffic.await_arrivals(&["b", "rocket"], 200);
    a.up();
    traffic.await_arrivals(&["a"], 200);
    assert_eq!(traffic.finish(), 0);
}

#[test]
fn any_broker_assigns_the_queues_of_all_that_the_name_server_lists() {
    let names = Server::name_server(OLD);
    let brokers = ["a", "b"].map(|name| registered(name, &names.address.to_string()));
    for broker in &brokers {
        broker.client().update_topic("orders", 4, 6).unwrap();
    }
    names.await_routes("orders", &["a", "b"]);
    let client = &mut brokers[1].client();
    let question = serde_json::json!({
        "topic": "orders", "consumerGroup": "g", "mode": "POP",
        "clientId": "c", "strategyName": "AVG", "messageModel": "CLUSTERING",
    });
    client.call(request::SET_CONSUMPTION_MODE, &[], question.to_string().as_bytes()).unwrap();
    wait_until("an assignment on both brokers", || {
        let answer: Value = client.call_json(request::ASSIGNMENT, &question).unwrap();
        let assigned = answer["messageQueueAssignments"].as_array().into_iter().flatten();
        assigned.map(|assigned| &assigned["messageQueue"]["brokerName"]).eq(["a", "b"])
    });
}

#[test]
fn commands_ask_every_broker_and_say_which_did_not_answer() {
    let names = Server::name_server(OLD);
    let list = names.address.to_string();
    let a = registered("a", &list);
    let mut b = registered("b", &list);
    let laptop = Broker::prepare("");
    for (broker, key) in [(&a, "on-a"), (&b, "on-b"), (&b, "stays")] {
        send_with(&mut broker.client(), "orders", &[("DELAY", "4"), ("KEYS", key)], key).unwrap();
    }
    names.await_routes("orders", &["a", "b"]);
    let ask = |words: &[&str]| laptop.json(&[&["-n", &list], words].concat());
    let brokers = |rows: Vec<Value>| {
        rows.iter().map(|row| row["broker"].as_str().unwrap().to_string()).collect::<Vec<_>>()
    };
    assert_eq!(brokers(ask(&["pending"])), ["a", "b", "b"]);
    assert_eq!(brokers(ask(&["levels"])), ["a", "b"]);
    let story = ask(&["why", "-t", "orders", "--key", "on-b"]);
    assert_eq!(
        (story[0]["verdicts"][0]["verdict"].as_str(), brokers(story.clone())),
        (Some("waiting"), vec!["b".into()])
    );
    assert_eq!(ask(&["reschedule", "-t", "orders", "--key", "on-b", "--delay", "2h"])[0]["count"], 1);
    assert_eq!(ask(&["cancel", "-t", "orders", "--key", "on-b"])[0]["count"], 1);
    assert_eq!((a.pending(), b.pending()), (1, 1));
    ask(&["pause", "--level", "4"]);
    assert!(a.levels().levels[3].lane.paused && b.levels().levels[3].lane.paused);
    ask(&["resume", "--level", "4"]);

    let doctor = || String::from_utf8(laptop.run(&["-n", &list, "doctor"], b"").stdout).unwrap();
    assert!(!doctor().contains("tables differ"));
    b.json(&["levels", "set", "1s 2s 20s 1h 2h"]);
    assert!(doctor().contains("The level tables differ"));

    let frozen = b.freeze(Role::Ingest);
    assert!(laptop.failure(&["-n", &list, "levels"]).contains("did not answer: b ("));
    nix::sys::signal::kill(frozen, Signal::SIGCONT).unwrap();
    b.crash();
    names.await_routes("orders", &["a"]);
    for words in [
        &["pending", "--count"][..],
        &["cancel", "-t", "orders", "--key", "on-a"],
        &["why", "-t", "orders", "--key", "stays"],
        &["pause", "-t", "orders"],
    ] {
        assert!(
            laptop.failure(&[&["-n", &list], words].concat()).contains("did not answer: b ("),
            "{words:?}"
        );
    }
    assert!(doctor().contains("Critical, brokers on b: It did not answer"));
}

#[test]
fn namesrv_addr_has_a_broker_register_under_its_name_and_advertised_port() {
    let server = Server::name_server(NEW);
    let mut broker = Broker::prepare("brokerName=a\nbrokerIP1=mq.invalid\nadvertisedPort=30911");
    broker.env = vec![("NAMESRV_ADDR", server.address.to_string().into())];
    broker.up();
    let id = send_with(&mut broker.client(), "t", &[("DELAY", "3")], "x").unwrap();
    server.await_routes("t", &["a"]);
    let listed = Client::connect(server.address).unwrap().brokers().unwrap();
    assert_eq!(listed["a"].address, "mq.invalid:30911");
    assert_eq!(broker.json(&["cancel", &id, "-n", &server.address.to_string()])[0]["verdict"], "cancelled");
}
