//! Transactional messages: their outcomes, and the checks on those that have none.

use duemq_client::{Client, ClientError, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_remoting::Frame;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;

use crate::support::DEADLINE;
use crate::support::broker::Broker;
use crate::support::messages::*;

pub const COMMIT: i32 = 8;
pub const ROLL_BACK: i32 = 12;

/// Opens a transaction, and returns its offset and position.
pub fn open(client: &mut Client, id: &str, more: &[(&str, &str)]) -> (u64, u64) {
    let properties = join(&[&[("TRAN_MSG", "true"), ("PGROUP", "shop"), ("UNIQ_KEY", id)], more].concat());
    let reply = client
        .send(&OutgoingMessage {
            topic: "t",
            sys_flag: 4,
            properties: &properties,
            body: id.as_bytes(),
            ..Default::default()
        })
        .unwrap();
    (reply.number("queueOffset").unwrap(), position_in(reply.text("msgId").unwrap()))
}

pub fn end(
    client: &mut Client,
    group: &str,
    (offset, position): (u64, u64),
    outcome: i32,
) -> Result<(), ClientError> {
    let fields = [
        ("producerGroup", group.into()),
        ("tranStateTableOffset", offset.into()),
        ("commitLogOffset", position.into()),
        ("commitOrRollback", outcome.into()),
    ];
    client.call(request::END_TRANSACTION, &fields, &[]).map(drop)
}

pub fn next_check(client: &mut Client) -> (Frame<'static>, Received) {
    let check = client.receive(DEADLINE).unwrap().expect("a check");
    assert_eq!((check.kind, check.code), (Kind::OneWay, request::CHECK_TRANSACTION));
    let message = Received::decode_all(&check.body).unwrap().remove(0);
    (check, message)
}

#[test]
fn the_first_outcome_counts_and_a_delay_counts_from_the_commit() {
    let mut broker = Broker::start("transactionTimeOut=600000");
    let client = &mut broker.client();
    let [plain, rolled_back] = ["plain", "rolled back"].map(|id| open(client, id, &[]));
    let [level, timer] =
        [("DELAY", "1"), ("TIMER_DELAY_MS", "1200")].map(|delay| open(client, delay.0, &[delay]));
    assert!(broker.failure(&["reschedule", "plain", "--now"]).contains("until its transaction is committed"));
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    assert_eq!((bounds(client, "t"), broker.pending(), broker.levels().open_transactions), ((0, 0), 0, 4));
    assert_refused(end(client, "other", plain, COMMIT), result::ERROR, "no open transaction");
    assert_refused(end(client, "shop", (plain.0, level.1), COMMIT), result::ERROR, "no open transaction");
    let committed = wall_time().millis();
    for (half, outcome) in [(plain, COMMIT), (rolled_back, ROLL_BACK), (level, COMMIT), (timer, COMMIT)] {
        end(client, "shop", half, 0).unwrap();
        end(client, "shop", half, outcome).unwrap();
        assert_refused(end(client, "shop", half, COMMIT), result::ERROR, "no open transaction");
    }
    let messages = read(client, "t", 0, 3);
    let find = |id: &str| messages.iter().find(|message| message.body == id.as_bytes()).unwrap();
    assert!(
        find("DELAY").due_millis() >= Some(committed + 1000)
            && find("TIMER_DELAY_MS").due_millis() >= Some(committed + 1200)
    );
    assert_eq!(
        (find("plain").due_millis(), find("plain").sys_flag, find("plain").property("TRAN_MSG")),
        (None, COMMIT, Some("true"))
    );
    assert_eq!((messages.len(), broker.levels().open_transactions), (3, 0));
}

#[test]
fn any_producer_of_the_group_is_asked_and_what_none_settles_is_kept() {
    let mut broker =
        Broker::start("transactionTimeOut=100\ntransactionCheckInterval=100\ntransactionCheckMax=2");
    let client = &mut broker.client();
    let first = open(client, "first", &[]);
    let (check, message) = next_check(client);
    assert_eq!(
        (check.number("commitLogOffset").ok(), &*message.topic, message.property("PGROUP")),
        (Some(first.1), "t", Some("shop"))
    );
    open(&mut broker.client(), "second", &[("CHECK_IMMUNITY_TIME_IN_SECONDS", "3600")]);
    broker.crash();
    broker.up();
    let successor = &mut broker.client();
    successor
        .call(request::HEARTBEAT, &[], br#"{"clientID":"new","producerDataSet":[{"groupName":"shop"}]}"#)
        .unwrap();
    for times in ["1", "2"] {
        let (check, message) = next_check(successor);
        assert_eq!(
            (check.get("transactionId"), message.property("TRANSACTION_CHECK_TIMES")),
            (Some("first"), Some(times))
        );
    }
    broker.await_log("goes to TRANS_CHECK_MAX_TIME_TOPIC");
    assert_eq!(read(successor, "TRANS_CHECK_MAX_TIME_TOPIC", 0, 1)[0].property("REAL_TOPIC"), Some("t"));
    assert_eq!((bounds(successor, "t"), broker.levels().open_transactions), ((0, 0), 1));
}
