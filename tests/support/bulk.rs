//! Very many requests at once, to take a broker to its limits.

use std::collections::BTreeMap;

use duemq_client::{Client, OutgoingMessage};
use duemq_remoting::codes::{message_flag, request, result};
use duemq_remoting::frame::Kind;
use serde_json::{Value, json};

use super::DEADLINE;
use super::messages::join;

const IN_FLIGHT: usize = 256;

/// Calls `post` with each number below `count`. It posts one request. Returns how many answers had each result code.
pub fn pipeline(
    client: &mut Client,
    count: usize,
    mut post: impl FnMut(&mut Client, usize),
) -> BTreeMap<i32, usize> {
    let mut codes = BTreeMap::new();
    for first in (0..count).step_by(IN_FLIGHT) {
        let numbers = first..count.min(first + IN_FLIGHT);
        numbers.clone().for_each(|number| post(client, number));
        for _ in numbers {
            *codes.entry(next_result(client)).or_default() += 1;
        }
    }
    codes
}

#[track_caller]
pub fn all_succeed(client: &mut Client, count: usize, post: impl FnMut(&mut Client, usize)) {
    assert_eq!(pipeline(client, count, post), BTreeMap::from([(result::SUCCESS, count)]));
}

/// The code of the next answer. It passes over the broker's own requests.
pub fn next_result(client: &mut Client) -> i32 {
    loop {
        let frame = client.receive(DEADLINE).unwrap().expect("an answer");
        if frame.kind == Kind::Reply {
            return frame.code;
        }
    }
}

pub fn post_topic(client: &mut Client, topic: &str, queues: u16) {
    let fields = [
        ("topic", topic.into()),
        ("readQueueNums", queues.into()),
        ("writeQueueNums", queues.into()),
        ("perm", 6.into()),
    ];
    client.post(Kind::Request, request::UPDATE_TOPIC, &fields, &[]);
}

pub fn post_group(client: &mut Client, group: &str) {
    let body = json!({ "groupName": group }).to_string();
    client.post(Kind::Request, request::UPDATE_GROUP, &[], body.as_bytes());
}

pub fn post_message(client: &mut Client, topic: &str, queue: u16, properties: &str) {
    let send =
        OutgoingMessage { topic, queue: queue.into(), properties, body: b"x", ..OutgoingMessage::default() };
    client.post_send(Kind::Request, &send);
}

/// To the topic `t`.
pub fn post_transaction(client: &mut Client, producer_group: &str) {
    let properties = join(&[("TRAN_MSG", "true"), ("PGROUP", producer_group)]);
    let sys_flag = message_flag::TRANSACTION_PREPARED;
    let send = OutgoingMessage {
        topic: "t",
        sys_flag,
        properties: &properties,
        body: b"x",
        ..OutgoingMessage::default()
    };
    client.post_send(Kind::Request, &send);
}

/// A consumer's part of a heartbeat. Each subscription is a topic and its expression.
pub fn consumer<'a>(
    group: &str,
    language: &str,
    subscriptions: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Value {
    let describe = |(topic, text)| json!({ "topic": topic, "subString": text, "expressionType": language });
    json!({ "groupName": group, "subscriptionDataSet": Vec::from_iter(subscriptions.into_iter().map(describe)) })
}

pub fn heartbeat(client_id: &str, consumers: &[Value], producer_groups: &[String]) -> Vec<u8> {
    let producers: Vec<_> = producer_groups.iter().map(|group| json!({ "groupName": group })).collect();
    json!({ "clientID": client_id, "consumerDataSet": consumers, "producerDataSet": producers })
        .to_string()
        .into()
}

/// The body of a request to lock or unlock the first `queues` queues of each topic.
pub fn locking(client_id: &str, group: &str, topics: &[String], queues: u16) -> Vec<u8> {
    let named = topics.iter().flat_map(|topic| {
        (0..queues).map(move |id| json!({ "brokerName": "b", "topic": topic, "queueId": id }))
    });
    json!({ "clientId": client_id, "consumerGroup": group, "mqSet": Vec::from_iter(named) })
        .to_string()
        .into()
}
