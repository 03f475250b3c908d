//! Every send that is answered with success is a message.
//! Only one that was stored and never answered can be repeated.

use duemq_client::{Client, OutgoingMessage};
use duemq_model::admin::Action;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::request;
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::messages::*;
use crate::support::wait_until;

/// One message object, which keeps its id.
const ORDER: [(&str, &str); 3] = [("UNIQ_KEY", "ORDER"), ("KEYS", "order"), ("DELAY", "3")];

fn send_to(client: &mut Client, queue: i32, properties: &[(&str, &str)]) -> String {
    let send = OutgoingMessage {
        topic: "t",
        queue,
        properties: &join(properties),
        body: b"x",
        ..Default::default()
    };
    client.send(&send).unwrap().text("msgId").unwrap().into()
}

#[test]
fn an_object_that_is_sent_again_after_an_answer_is_another_message() {
    for flush in ["SYNC_FLUSH", "ASYNC_FLUSH"] {
        let mut broker = Broker::start(&format!("flushDiskType={flush}"));
        send_to(&mut broker.client(), 0, &ORDER);
        for signal in [Signal::SIGKILL, Signal::SIGTERM] {
            broker.restart_role(Role::Ingest, signal);
            send_to(&mut broker.client(), 0, &ORDER);
        }
        broker.crash();
        broker.up();
        for queue in 0..4 {
            send_to(&mut broker.client(), queue, &ORDER);
        }
        assert_eq!(broker.pending(), 7, "{flush}");
    }
}

#[test]
fn a_transaction_that_was_rolled_back_can_be_committed_after_a_restart() {
    let broker = Broker::start("");
    let properties = join(&[("UNIQ_KEY", "ORDER"), ("TRAN_MSG", "true"), ("PGROUP", "p")]);
    let half = OutgoingMessage { topic: "t", properties: &properties, body: b"paid", ..Default::default() };
    for outcome in [12, 8] {
        let client = &mut broker.client();
        let reply = client.send(&half).unwrap();
        let position = position_in(reply.text("msgId").unwrap());
        let fields = [
            ("producerGroup", "p".into()),
            ("tranStateTableOffset", reply.text("queueOffset").unwrap().into()),
            ("commitLogOffset", position.into()),
            ("commitOrRollback", outcome.into()),
        ];
        client.call(request::END_TRANSACTION, &fields, &[]).unwrap();
        broker.restart_role(Role::Ingest, Signal::SIGKILL);
    }
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["paid"]);
}

/// Kills a leader's ingest when it has stored what `post` sends, and still waits for its standby's copy.
fn kill_before_the_answers(leader: &Broker, post: impl FnOnce(&mut Client)) {
    let client = &mut leader.client();
    let shipper = leader.freeze(Role::Shipper);
    post(client);
    // The name server answers without a commit, after the sends before it on its connection are written.
    client.queues("t").unwrap();
    leader.restart_role(Role::Ingest, Signal::SIGKILL);
    nix::sys::signal::kill(shipper, Signal::SIGCONT).unwrap();
    wait_until("commits", || send(&mut leader.client(), "other", 0, "x").is_ok());
}

fn post(client: &mut Client, kind: Kind, properties: &[(&str, &str)]) {
    client.post_send(
        kind,
        &OutgoingMessage { topic: "t", properties: &join(properties), body: b"x", ..Default::default() },
    );
}

#[test]
fn a_send_that_was_stored_and_not_answered_stands_for_one_resend() {
    let (leader, _standby) = leader_and_standby();
    let cancelled = [("UNIQ_KEY", "CANCELLED"), ("KEYS", "cancelled"), ("DELAY", "3")];
    let reused = [("UNIQ_KEY", "REUSED"), ("KEYS", "reused"), ("DELAY", "3")];
    let one_way = [("UNIQ_KEY", "ONE-WAY"), ("KEYS", "one-way"), ("DELAY", "3")];
    send_to(&mut leader.client(), 0, &reused);
    kill_before_the_answers(&leader, |client| {
        post(client, Kind::OneWay, &one_way);
        for properties in [ORDER, cancelled, reused] {
            post(client, Kind::Request, &properties);
        }
    });
    let client = &mut leader.client();
    let mut pending_under = |name| act(client, key("t", name), Action::Find).unwrap().done;
    let client = &mut leader.client();

    let resent = send_to(client, 1, &ORDER);
    assert_eq!((pending_under("order"), leader.counter(Role::Ingest, Counter::Resends)), (1, 1));
    assert_ne!(send_to(client, 1, &ORDER), resent);
    assert_eq!(pending_under("order"), 2);

    assert_eq!(act(client, key("t", "cancelled"), Action::Cancel).unwrap().done, 1);
    for properties in [cancelled, reused, one_way] {
        send_to(client, 1, &properties);
    }
    assert_eq!(["cancelled", "reused", "one-way"].map(pending_under), [1, 3, 2]);
}
