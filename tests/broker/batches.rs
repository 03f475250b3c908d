use anyhow::Result;
use duemq::process::Role;
use duemq::wire::client::Client;
use duemq::wire::codes::{request, result};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;

fn entry(body: &str, properties: &[(&str, &str)]) -> Vec<u8> {
    let properties = join(&[properties, &[("UNIQ_KEY", body)]].concat());
    let lengths =
        [22 + body.len() + properties.len(), 0, 0, 7, body.len()].map(|number| (number as u32).to_be_bytes());
    [lengths.as_flattened(), body.as_bytes(), &(properties.len() as u16).to_be_bytes(), properties.as_bytes()]
        .concat()
}

fn send_batch(client: &mut Client, properties: &[(&str, &str)], body: &[u8]) -> Result<String> {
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
    let send = || {
        send_batch(&mut broker.client(), &[("TIMER_DELAY_MS", "700"), ("UNIQ_KEY", "whole")], &body).unwrap()
    };
    let ids = send();
    broker.replace(Role::Ingest, Signal::SIGKILL);
    assert_eq!((send(), ids.split(',').count()), (ids.clone(), 3));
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
        (entry("x", &[("DUEMQ_CANCEL_KEY", "k")]), "cannot cancel"),
        (entry("x", &[])[..22].to_vec(), "cut short"),
        (entry("x", &[]).repeat(10_000), "1 to 10000 messages"),
    ] {
        assert_refused(
            send_batch(client, &[], &[entry("good", &[]), last].concat()),
            result::ILLEGAL_MESSAGE,
            cause,
        );
    }
    assert_refused(send_batch(client, &[], b""), result::ILLEGAL_MESSAGE, "1 to 10000 messages");
    assert!(client.queues("t").unwrap().is_none());
}
