//! Several messages in one send.

use duemq_client::{Client, ClientError};
use duemq_remoting::codes::{request, result};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::requests::batch_entry;

fn entry(body: &str, properties: &[(&str, &str)]) -> Vec<u8> {
    let properties = join(&[properties, &[("UNIQ_KEY", body)]].concat());
    batch_entry(7, &properties, body.as_bytes())
}

fn send_batch(client: &mut Client, properties: &[(&str, &str)], body: &[u8]) -> Result<String, ClientError> {
    let properties = join(properties);
    let fields =
        [("b", "t".into()), ("e", 0.into()), ("i", properties.as_str().into()), ("m", "true".into())];
    Ok(client.call(request::SEND_BATCH, &fields, body)?.text("msgId")?.into())
}

#[test]
fn each_message_of_a_batch_has_its_own_delay_or_else_the_batchs() {
    let broker = Broker::start("");
    let body =
        [entry("later", &[("DELAY", "3")]), entry("timer", &[]), entry("now", &[("TIMER_DELAY_MS", "0")])]
            .concat();
    let shared = [("TIMER_DELAY_MS", "700"), ("UNIQ_KEY", "whole")];
    let ids = send_batch(&mut broker.client(), &shared, &body).unwrap();
    assert_eq!(ids.split(',').count(), 3);
    let messages = read(&mut broker.client(), "t", 0, 2);
    assert_eq!((bodies(&messages), broker.pending()), (vec!["now", "timer"], 1));
    assert_eq!((messages[0].flag, messages[0].property("UNIQ_KEY")), (7, Some("now")));
    assert_eq!(messages[1].due_millis().unwrap() - messages[0].due_millis().unwrap(), 700);
}

#[test]
fn one_bad_message_refuses_the_whole_batch() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    for (last, cause) in [
        (entry("x", &[("DELAY", "soon")]), "DELAY must be"),
        (entry("x", &[("DUEMQ_CANCEL", "k")]), "did you mean"),
        (entry("x", &[("TRAN_MSG", "true")]), "cannot hold a transaction"),
        (entry("x", &[])[..22].to_vec(), "cut short"),
    ] {
        assert_refused(
            send_batch(client, &[], &[entry("good", &[]), last].concat()),
            result::ILLEGAL_MESSAGE,
            cause,
        );
    }
    let too_many = entry("x", &[]).repeat(10_001);
    assert_refused(send_batch(client, &[], &too_many), result::OVER_LIMIT, "1 to 10000 messages");
    assert_refused(send_batch(client, &[], b""), result::ILLEGAL_MESSAGE, "1 to 10000 messages");
    assert!(client.queues("t").unwrap().is_none());
}

#[test]
fn inherited_properties_count_against_the_limit() {
    let broker = Broker::start("");
    let names = |prefix: &str| (0..2500).map(|number| format!("{prefix}{number}")).collect::<Vec<_>>();
    let [own, shared] = ["a", "b"].map(names);
    let [own, shared] =
        [&own, &shared].map(|names| names.iter().map(|name| (name.as_str(), "1")).collect::<Vec<_>>());
    let body = entry("x", &own).repeat(20);
    let client = &mut broker.client();
    assert_refused(send_batch(client, &shared, &body), result::ILLEGAL_MESSAGE, "the limit is 31743");
    send_batch(client, &own, &body).unwrap();
}

#[test]
fn cancels_in_a_batch_take_what_was_sent_before_them_and_fail_no_other_message() {
    let mut broker = Broker::start("");
    let timer = |key| [("TIMER_DELAY_SEC", "3600"), ("KEYS", key)];
    let cancel = |key| entry("cancel", &[("DUEMQ_CANCEL_KEY", key)]);
    for key in ["paid", "renewed", "kept"] {
        send_with(&mut broker.client(), "t", &timer(key), key).unwrap();
    }
    broker.stop();
    broker.up();
    let client = &mut broker.client();
    let body = [
        entry("plain", &[]),
        cancel("paid"),
        cancel("never"),
        entry("before", &timer("both again")),
        cancel("both"),
        cancel("again"),
        entry("after", &timer("both")),
        entry("replacement", &[("TIMER_DELAY_SEC", "3600"), ("DUEMQ_REPLACE_KEY", "renewed")]),
    ];
    let ids = send_batch(client, &[], &body.concat()).unwrap();
    let has_failed: Vec<_> = ids.split(',').map(|id| id.ends_with("FFFFFFFFFFFFFFFF")).collect();
    assert_eq!(has_failed, [false, false, true, false, false, false, false, false]);
    broker.await_log("a cancel in a batch failed: unknown: the key \"never\" of t");

    // A batch that does nothing at all is no success.
    assert_refused(send_batch(client, &[], &cancel("never")), result::NOT_FOUND, "unknown");
    let refused = send_batch(client, &[], &[cancel("kept"), entry("x", &[("DELAY", "soon")])].concat());
    assert_refused(refused, result::ILLEGAL_MESSAGE, "DELAY must be");
    broker.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    assert_eq!(bodies(&read(client, "t", 0, 4)), ["plain", "kept", "after", "replacement"]);
    broker.json(&["verify"]);
}

#[test]
fn the_keys_that_a_client_gathers_on_a_batch_do_not_pass_to_a_message_without_keys() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let body = [entry("keyed", &[("KEYS", "order")]), entry("keyless", &[])].concat();
    send_batch(client, &[("KEYS", "order"), ("DELAY", "3")], &body).unwrap();
    send_with(client, "t", &[("DUEMQ_CANCEL_KEY", "order")], "cancel").unwrap();
    assert_eq!(broker.json(&["pending"])[0]["msg_id"], "keyless");
    let refused = send_batch(client, &[("DUEMQ_CANCEL_KEY", "order")], &body);
    assert_refused(refused, result::ILLEGAL_MESSAGE, "belongs on a message");
}
