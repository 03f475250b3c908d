//! Requests that `Client` has no method for, or none that only posts them, and the bodies of such requests.

use duemq_client::{Client, ClientError, OutgoingMessage};
use duemq_remoting::codes::{message_flag, request};
use duemq_remoting::frame::Kind;
use serde_json::{Value, json};

use super::messages::join;

/// Posts the creation of a topic that can be read and written.
pub fn post_topic(client: &mut Client, topic: &str, queues: u16) {
    let fields = [
        ("topic", topic.into()),
        ("readQueueNums", queues.into()),
        ("writeQueueNums", queues.into()),
        ("perm", 6.into()),
    ];
    client.post(Kind::Request, request::UPDATE_TOPIC, &fields, &[]);
}

/// Posts the deletion of a topic.
pub fn post_delete_topic(client: &mut Client, topic: &str) {
    client.post(Kind::Request, request::DELETE_TOPIC, &[("topic", topic.into())], &[]);
}

/// Posts the creation of a consumer group.
pub fn post_group(client: &mut Client, group: &str) {
    let body = json!({ "groupName": group }).to_string();
    client.post(Kind::Request, request::UPDATE_GROUP, &[], body.as_bytes());
}

/// Posts a message of one byte.
pub fn post_message(client: &mut Client, topic: &str, queue: u16, properties: &str) {
    let message = OutgoingMessage { topic, queue: queue.into(), sys_flag: 0, properties, body: b"x" };
    client.post_send(Kind::Request, &message);
}

/// Posts a message that opens a transaction in the topic `t`.
pub fn post_transaction(client: &mut Client, producer_group: &str) {
    let message = OutgoingMessage {
        topic: "t",
        queue: 0,
        sys_flag: message_flag::TRANSACTION_PREPARED,
        properties: &join(&[("TRAN_MSG", "true"), ("PGROUP", producer_group)]),
        body: b"x",
    };
    client.post_send(Kind::Request, &message);
}

/// Posts a frame with this JSON header. It can say what `Client` cannot, such as a stock client's language.
pub fn post_header(client: &mut Client, header: &Value, body: &[u8]) {
    let header = header.to_string().into_bytes();
    let frame_len = 4 + header.len() + body.len();
    let out = client.unsent();
    out.extend((frame_len as u32).to_be_bytes());
    out.extend((header.len() as u32).to_be_bytes());
    out.extend(header);
    out.extend(body);
}

/// Makes a request that changes nothing. Its reply shows that the broker has read all that was posted before.
pub fn round_trip(client: &mut Client) {
    client.call(request::CLUSTER, &[], &[]).unwrap();
}

/// Cancels a message by its recall handle, as a 5.x client does. Returns the id that the broker reports.
pub fn recall(client: &mut Client, topic: &str, handle: &str) -> Result<String, ClientError> {
    let fields = [("topic", topic.into()), ("recallHandle", handle.into())];
    let reply = client.call(request::RECALL, &fields, &[])?;
    Ok(reply.text("msgId")?.into())
}

/// A consumer's part of a heartbeat. Each subscription is a topic and an expression in `language`.
pub fn consumer<'a>(
    group: &str,
    language: &str,
    subscriptions: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Value {
    let describe = |(topic, text)| json!({ "topic": topic, "subString": text, "expressionType": language });
    let subscriptions: Vec<_> = subscriptions.into_iter().map(describe).collect();
    json!({ "groupName": group, "subscriptionDataSet": subscriptions })
}

/// The body of a heartbeat. `consumer` makes each of `consumers`.
pub fn heartbeat(client_id: &str, consumers: &[Value], producer_groups: &[String]) -> Vec<u8> {
    let producers: Vec<_> = producer_groups.iter().map(|group| json!({ "groupName": group })).collect();
    let body = json!({ "clientID": client_id, "consumerDataSet": consumers, "producerDataSet": producers });
    body.to_string().into()
}

/// The body of a request to lock or unlock the first `queues` queues of each topic.
pub fn lock_request(client_id: &str, group: &str, topics: &[String], queues: u16) -> Vec<u8> {
    let mut named = Vec::new();
    for topic in topics {
        named.extend((0..queues).map(|id| json!({ "brokerName": "b", "topic": topic, "queueId": id })));
    }
    let body = json!({ "clientId": client_id, "consumerGroup": group, "mqSet": named });
    body.to_string().into()
}

/// One message in the body of a batch. `flag` is the application's own.
pub fn batch_entry(flag: usize, properties: &str, body: &[u8]) -> Vec<u8> {
    // Five numbers of four bytes come before the body, and one of two bytes before the properties.
    let total_len = 22 + body.len() + properties.len();
    let unused_magic = 0;
    let unused_crc = 0;
    let mut entry = Vec::new();
    for number in [total_len, unused_magic, unused_crc, flag, body.len()] {
        entry.extend((number as u32).to_be_bytes());
    }
    entry.extend(body);
    entry.extend((properties.len() as u16).to_be_bytes());
    entry.extend(properties.as_bytes());
    entry
}
