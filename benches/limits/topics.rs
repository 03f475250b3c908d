//! The limits on topics, queues and groups, and on what is kept for each group and queue.

use std::net::TcpListener;
use std::time::Duration;

use duemq_client::{Client, PullRequest};
use duemq_model::diagnostics::GroupDiagnosticsRequest;
use duemq_model::limits;
use duemq_model::link::Role;
use duemq_model::units::{Queue, TopicId};
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Fields, Kind};

use super::meter::{BRIEF_RETENTION, configure, measure, snapshot_and_roll, start};
use crate::support::broker::Broker;
use crate::support::messages::{bounds, pull};
use crate::support::pipeline::*;
use crate::support::requests::*;
use crate::support::wait_until;

/// A topic's name of the greatest length.
fn long_topic(number: usize) -> String {
    format!("{number:0width$}", width = limits::TOPIC_NAME)
}

/// A group's name of the greatest length.
fn long_group(number: usize) -> String {
    format!("{number:0width$}", width = limits::GROUP_NAME)
}

/// Topics have 12 and 13 queues in turn, so that 20,000 topics have 250,000.
fn queue_count(topic: usize) -> u16 {
    12 + topic as u16 % 2
}

/// Measures one request on a new connection.
fn report(broker: &Broker, what: &str, code: i32, fields: &Fields, body: &[u8]) {
    measure(broker, what, || broker.client().call(code, fields, body).unwrap());
}

/// Commits an offset in each of the first `queues` queues, one-way as stock clients do.
fn commit_all(client: &mut Client, group: &str, topic: &str, queues: u16) {
    for queue in 0..queues {
        client.commit(Kind::OneWay, group, topic, queue, 1).unwrap();
    }
    client.flush().unwrap();
}

/// The most topics, queues, groups and offsets, with the longest names, from their creation to their
/// deletion.
pub fn topics_and_offsets() {
    // These name servers take a connection and never reply, which makes no difference to ingest's main
    // thread.
    let name_servers: Vec<_> = (0..32).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    let addresses: Vec<_> =
        name_servers.iter().map(|server| server.local_addr().unwrap().to_string()).collect();
    let broker = start(&format!("namesrvAddr={}", addresses.join(";")));
    let client = &mut broker.client();
    // An index file for each of 250,000 queues would take minutes and gigabytes.
    broker.freeze(Role::Dispatcher);
    let queues: Vec<_> = (0..limits::TOPICS)
        .flat_map(|topic| (0..queue_count(topic)).map(move |queue| (topic, queue)))
        .collect();
    assert_eq!(queues.len(), limits::QUEUES);
    measure(&broker, "creating 20,000 topics with 250,000 queues, for 32 name servers", || {
        all_succeed(client, limits::TOPICS, |client, topic| {
            post_topic(client, &long_topic(topic), queue_count(topic))
        })
    });
    measure(&broker, "a message to each queue", || {
        all_succeed(client, queues.len(), |client, number| {
            let (topic, queue) = queues[number];
            post_message(client, &long_topic(topic), queue, "")
        })
    });
    snapshot_and_roll(&broker, &long_topic(0), "250,000 queues");
    measure(&broker, "creating 20,000 groups", || {
        all_succeed(client, limits::GROUPS, |client, group| post_group(client, &long_group(group)))
    });
    measure(&broker, "committing 500,000 offsets", || {
        for group in 0..limits::GROUPS {
            for topic in [group, (group + 1) % limits::TOPICS] {
                commit_all(client, &long_group(group), &long_topic(topic), queue_count(topic));
            }
        }
        round_trip(client);
    });
    measure(&broker, "ticks", || std::thread::sleep(Duration::from_secs(2)));
    report_on_everything(&broker);
    snapshot_and_roll(&broker, &long_topic(0), "250,000 queues, 20,000 groups and 500,000 offsets");
    expire_and_delete(&broker);
}

fn report_on_everything(broker: &Broker) {
    report(broker, "the names of all topics", request::TOPIC_LIST, &[], &[]);
    report(broker, "the settings of all topics", request::ALL_TOPICS, &[], &[]);
    report(broker, "the settings of all groups", request::ALL_GROUPS, &[], &[]);
    report(broker, "duemq topic list", request::TOPICS, &[], &[]);
    report(broker, "duemq group list", request::GROUPS, &[], b"null");
    report(broker, "the broker's rates", request::RUNTIME, &[], &[]);
    report(
        broker,
        "the groups of a topic",
        request::GROUPS_OF_TOPIC,
        &[("topic", long_topic(1).as_str().into())],
        &[],
    );
    let ask = GroupDiagnosticsRequest { queue: Queue { topic: TopicId(1), id: 0 }, group: None };
    report(
        broker,
        "the readers of a queue",
        request::GROUP_DIAGNOSTICS,
        &[],
        &serde_json::to_vec(&ask).unwrap(),
    );
}

fn expire_and_delete(broker: &Broker) {
    let client = &mut broker.client();
    measure(broker, "expiry in every queue", || {
        configure(broker, &format!("{BRIEF_RETENTION}\ndeleteWhen=*"));
        wait_until("expiry", || bounds(client, &long_topic(limits::TOPICS - 1)) == (1, 1));
        std::thread::sleep(Duration::from_secs(3));
        configure(broker, "fileReservedTime=72");
    });
    measure(broker, "deleting 1,000 groups", || {
        all_succeed(client, 1000, |client, group| {
            let group = long_group(group);
            let fields = [("groupName", group.as_str().into()), ("cleanOffset", "true".into())];
            client.post(Kind::Request, request::DELETE_GROUP, &fields, &[]);
        })
    });
    measure(broker, "deleting all topics", || {
        all_succeed(client, limits::TOPICS, |client, topic| {
            post_delete_topic(client, &long_topic(topic));
        })
    });
}

/// The largest reports on one group, and the most offsets in one topic.
pub fn wide_topics() {
    const QUEUES: u16 = limits::QUEUES_PER_TOPIC;
    let broker = start("");
    let client = &mut broker.client();
    client.update_topic("wide", QUEUES, 6).unwrap();
    all_succeed(client, QUEUES.into(), |client, queue| post_message(client, "wide", queue as u16, ""));
    let topics = limits::QUEUES_PER_REPORT / 1000;
    all_succeed(client, topics, |client, topic| post_topic(client, &long_topic(topic), 1000));
    for topic in 0..topics {
        commit_all(client, "reader", &long_topic(topic), 1000);
    }
    round_trip(client);
    let group = [("consumerGroup", "reader".into())];
    report(&broker, "mqadmin's report on a group with 50,000 queues", request::GROUP_OFFSETS, &group, &[]);
    report(&broker, "duemq group lag on that group", request::GROUPS, &[], br#""reader""#);
    let fields = [("groupName", "reader".into()), ("cleanOffset", "true".into())];
    report(&broker, "deleting that group", request::DELETE_GROUP, &fields, &[]);

    measure(&broker, "488 groups pull and commit in a topic of 1,024 queues", || {
        for group in (0..limits::CONSUMER_OFFSETS / usize::from(QUEUES)).map(|group| format!("g{group}")) {
            pipeline(client, QUEUES.into(), |client, queue| {
                client.post_pull(&PullRequest { group: &group, queue: queue as u16, ..pull("wide", 1) });
            });
            commit_all(client, &group, "wide", QUEUES);
        }
    });
    report(&broker, "the offsets of that topic", request::TOPIC_OFFSETS, &[("topic", "wide".into())], &[]);
    let fields = [("group", "g0".into()), ("topic", "wide".into()), ("timestamp", 0.into())];
    report(&broker, "resetting a group in it", request::RESET_OFFSETS, &fields, &[]);
    report(
        &broker,
        "deleting it, with its 500,000 offsets",
        request::DELETE_TOPIC,
        &[("topic", "wide".into())],
        &[],
    );
}

/// The most queue locks.
pub fn locks() {
    let broker = start("");
    let client = &mut broker.client();
    let topics: Vec<_> = (0..40).map(|topic| format!("t{topic}")).collect();
    all_succeed(client, topics.len(), |client, topic| post_topic(client, &topics[topic], 1000));
    let bodies: Vec<_> =
        (0..13).map(|group| lock_request("client", &format!("g{group}"), &topics, 1000)).collect();
    for (what, code) in [
        ("500,000 queue locks, 40,000 in a request", request::LOCK),
        ("renewing them", request::LOCK),
        ("unlocking them", request::UNLOCK),
    ] {
        measure(&broker, what, || {
            for body in &bodies {
                client.call(code, &[], body).unwrap();
            }
        });
    }
}
