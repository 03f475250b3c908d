//! Transactions, and the checks that reach a producer through its telemetry stream.

use duemq_gateway::proto::resolution::{COMMIT, ROLLBACK};
use duemq_gateway::proto::*;
use duemq_model::link::Role;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::grpc::*;

const QUICK_CHECKS: &str = "transactionTimeOut=100\ntransactionCheckInterval=100";

#[test]
fn a_transaction_ends_once_whichever_gateway_process_hears_of_it() {
    let broker = Broker::start("");
    let begin = |body| broker.grpc().send(&message("t", body).in_transaction()).unwrap();
    let [committed, rolled_back] = ["committed", "rolled back"].map(begin);
    assert_eq!((&committed.transaction_id, committed.recall_handle.as_str()), (&committed.message_id, ""));
    broker.restart_role(Role::Gateway, Signal::SIGKILL);
    let client = broker.grpc();
    let end =
        |result: &SendResult, resolution| client.end_transaction("t", &result.transaction_id, resolution);
    end(&committed, 0).unwrap();
    assert_eq!(client.poll("g", "t"), []);

    for _ in 0..2 {
        end(&rolled_back, ROLLBACK).unwrap();
        end(&committed, COMMIT).unwrap();
    }
    assert_status(end(&rolled_back, COMMIT), code::BAD_REQUEST, "has been rolled back");
    assert_status(end(&committed, ROLLBACK), code::BAD_REQUEST, "has been committed");
    assert_status(client.end_transaction("t", "junk", COMMIT), code::BAD_TRANSACTION_ID, "no transaction");
    assert_eq!(client.receive_one("g", "t").text(), "committed");
    assert_eq!(client.poll("g", "t"), []);
}

#[test]
fn an_open_transaction_waits_for_a_producer_and_is_asked_about_after_a_restart() {
    let broker = Broker::start(&format!("{QUICK_CHECKS}\ntransactionCheckMax=1000"));
    let sent =
        broker.grpc().send(&message("t", "in doubt").with_property("order", "42").in_transaction()).unwrap();
    let client = broker.grpc();
    let mut telemetry = client.start(producer_settings(&["t"])).unwrap();
    let check = telemetry.next_check();
    let shown = check.message.unwrap();
    assert_eq!((&check.transaction_id, shown.text()), (&sent.transaction_id, "in doubt"));
    assert_eq!(Vec::from_iter(shown.user_properties), [("order".into(), "42".into())]);
    client.end_transaction("t", &check.transaction_id, COMMIT).unwrap();
    assert_eq!(client.receive_one("g", "t").text(), "in doubt");

    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    let later = client.send(&message("t", "later").in_transaction()).unwrap();
    while telemetry.next_check().transaction_id != later.transaction_id {}
}

#[test]
fn only_a_producer_that_may_send_to_the_topic_is_shown_its_transactions() {
    let mut broker = Broker::prepare(&format!("aclEnable=true\n{QUICK_CHECKS}\ntransactionCheckMax=1000"));
    let shop = ("the-shop", "defaultTopicPerm: PUB");
    broker.write_acl(&[
        shop,
        ("a-reader", "defaultTopicPerm: SUB"),
        ("a-former-shop", "defaultTopicPerm: PUB"),
    ]);
    broker.up();
    let clients = [broker.grpc(), broker.grpc_of("a-reader"), broker.grpc_of("a-former-shop")];
    let mut strangers = clients.each_ref().map(|client| client.start(producer_settings(&["t"])).unwrap());
    broker.write_acl(&[shop, ("a-reader", "defaultTopicPerm: SUB")]);
    crate::support::wait_until("the new rules", || clients[2].route("t").is_err());

    let sent = broker.grpc_of("the-shop").send(&message("t", "secret").in_transaction()).unwrap();
    assert_status(clients[1].end_transaction("t", &sent.transaction_id, ROLLBACK), code::FORBIDDEN, "PUB");
    let owner = broker.grpc_of("the-shop");
    let mut telemetry = owner.start(producer_settings(&["t"])).unwrap();
    for _ in 0..8 {
        assert_eq!(telemetry.next_check().transaction_id, sent.transaction_id);
    }
    assert!(strangers.iter_mut().all(|stranger| !stranger.has_command()));
}
