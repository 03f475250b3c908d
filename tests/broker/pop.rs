//! RocketMQ's POP requests that its push consumer does not make. The Java suite has those that it does.

use duemq_client::{Client, ClientError};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Encoding, Fields, Frame, Kind, Value};
use duemq_remoting::message::Received;
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::leases::HOUR_MS;
use crate::support::messages::*;
use crate::support::wait_for;

/// A client of a broker whose topic `t` has two queues. POP's codes do not fit in a binary header.
fn client_of(broker: &Broker) -> Client {
    let mut client = broker.client();
    client.encoding = Encoding::Json;
    client.update_topic("t", 2, 6).unwrap();
    client
}

fn with_names<'a>(queue: i32, fields: &Fields<'a>) -> Vec<(&'static str, Value<'a>)> {
    [&[("consumerGroup", "g".into()), ("topic", "t".into()), ("queueId", queue.into())], fields].concat()
}

fn call(client: &mut Client, code: i32, queue: i32, fields: &Fields) -> Result<Frame<'static>, ClientError> {
    client.call(code, &with_names(queue, fields), &[])
}

fn pop(client: &mut Client, queue: i32, wait_ms: u64) -> Result<Frame<'static>, ClientError> {
    let fields = [("maxMsgNums", 32.into()), ("invisibleTime", HOUR_MS.into()), ("pollTime", wait_ms.into())];
    call(client, request::POP, queue, &fields)
}

#[test]
fn a_notification_and_a_peek_tell_of_a_message_and_hide_nothing() {
    let broker = Broker::start("");
    let client = &mut client_of(&broker);
    assert_eq!(call(client, request::NOTIFICATION, -1, &[]).unwrap().get("hasMsg"), Some("false"));
    let waiting = client.post(
        Kind::Request,
        request::NOTIFICATION,
        &with_names(-1, &[("pollTime", 60_000.into())]),
        &[],
    );
    assert_eq!(call(client, request::POLL_COUNT, -1, &[]).unwrap().get("pollingNum"), Some("1"));
    send(&mut broker.client(), "t", 0, "x").unwrap();
    assert_eq!(client.reply_to(waiting).unwrap().get("hasMsg"), Some("true"));

    let peek = |client: &mut Client| call(client, request::PEEK, -1, &[("maxMsgNums", 32.into())]);
    let peeked = wait_for("the index", || peek(client).ok());
    assert_eq!(bodies(&Received::decode_all(&peeked.body).unwrap()), ["x"]);
    assert_refused(pop(client, 1, 0), result::POLL_TIMED_OUT, "");
    assert_eq!(pop(client, 0, 60_000).unwrap().get("msgOffsetInfo"), Some("0 0 0"));
    assert_refused(peek(client), result::NOTHING_NEW, "");
}

#[test]
fn a_handle_with_another_time_or_nonce_acknowledges_nothing() {
    let broker = Broker::start("");
    let client = &mut client_of(&broker);
    send_with(client, "t", &[("POP_CK", "left from an earlier delivery")], "x").unwrap();
    let popped = pop(client, -1, 60_000).unwrap();
    assert_eq!(Received::decode_all(&popped.body).unwrap()[0].property("POP_CK"), None);
    let [time, nonce] = ["popTime", "reviveQid"].map(|field| popped.number::<i64>(field).unwrap());
    let mut acknowledge = |handle: String| {
        call(client, request::ACKNOWLEDGE, 0, &[("offset", 0.into()), ("extraInfo", handle.as_str().into())])
    };
    let handle = |time, nonce| format!("0 {time} {HOUR_MS} {nonce} 0 duemq 0 0");
    assert_refused(acknowledge(handle(time + 1, nonce)), result::NO_SUCH_LEASE, "no open lease");
    assert_refused(acknowledge(handle(time, nonce + 1)), result::NO_SUCH_LEASE, "no open lease");
    assert_refused(acknowledge("junk".into()), result::ERROR, "no POP handle");
    acknowledge(handle(time, nonce)).unwrap();
}

#[test]
fn the_broker_divides_queues_that_are_pulled_and_remembers_who_pops() {
    let mut broker = Broker::start("");
    let assignment = |client: &mut Client, id: &str| {
        let question = json!({
            "topic": "t", "consumerGroup": "g", "clientId": id,
            "strategyName": "AVG", "messageModel": "CLUSTERING"
        });
        let mut answer: serde_json::Value = client.call_json(request::ASSIGNMENT, &question).unwrap();
        answer["messageQueueAssignments"].take()
    };
    let only = |id: i32, mode: &str| {
        let queue = json!({ "brokerName": "duemq", "queueId": id, "topic": "t" });
        json!([{ "messageQueue": queue, "mode": mode }])
    };
    let mut clients = [client_of(&broker), client_of(&broker)];
    for (client, id) in clients.iter_mut().zip(["b", "a"]) {
        client.join(id, "g", "t", "*").unwrap();
    }
    let client = &mut clients[0];
    assert_eq!([assignment(client, "a"), assignment(client, "b")], [only(0, "PULL"), only(1, "PULL")]);
    assert!(assignment(client, "stranger").is_null());

    let mode = json!({ "topic": "t", "consumerGroup": "g", "mode": "POP" }).to_string();
    client.call(request::SET_CONSUMPTION_MODE, &[], mode.as_bytes()).unwrap();
    for _ in 0..2 {
        broker.crash();
        broker.up();
    }
    assert_eq!(assignment(&mut client_of(&broker), "a"), only(-1, "POP"));
}
