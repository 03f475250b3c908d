//! Moves and send-once keys over gRPC, and what acts on a key in a transaction.

use std::time::Duration;

use duemq_gateway::proto::{code, resolution};
use duemq_model::properties::{CANCEL_KEY, DEDUP_KEY, MOVE_KEY, REPLACE_KEY};

use crate::support::broker::Broker;
use crate::support::grpc::*;
use crate::support::wait_until;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_move_needs_no_body_and_delivers_the_message_that_was_pending() {
    let broker = Broker::start("");
    let client = broker.grpc();
    let armed = client.send(&message("t", "timeout").with_property(REPLACE_KEY, "k").due_in(HOUR)).unwrap();
    let move_of = |key| message("t", "").with_property(MOVE_KEY, key).due_in(Duration::ZERO);
    assert_status(client.send(&move_of("other")), code::NOT_FOUND, "other");
    assert_eq!(client.send(&move_of("k")).unwrap().offset, 1);
    assert_eq!(client.receive_one("g", "t").system().message_id, armed.message_id);
    assert_status(client.send(&move_of("k")), code::BAD_REQUEST, "released");
}

#[test]
fn a_repeat_gets_the_first_id_and_a_handle_that_recalls_the_first_message() {
    let broker = Broker::start("");
    let client = broker.grpc();
    let once = || message("t", "x").with_property(DEDUP_KEY, "once").due_in(HOUR);
    let first = client.send(&once()).unwrap();
    let repeat = client.send(&once()).unwrap();
    assert_eq!((&repeat.message_id, broker.pending()), (&first.message_id, 1));
    client.recall("t", &repeat.recall_handle).unwrap();
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_cancel_in_a_transaction_takes_effect_only_at_its_commit() {
    let broker = Broker::start("");
    let client = broker.grpc();
    client.send(&message("t", "timeout").with_property(REPLACE_KEY, "k").due_in(HOUR)).unwrap();
    let is_armed = || broker.api().get("t/timers/k").status == 200;
    for outcome in [resolution::ROLLBACK, resolution::COMMIT] {
        let half = client.send(&message("t", "").with_property(CANCEL_KEY, "k").in_transaction()).unwrap();
        assert!(is_armed());
        client.end_transaction("t", &half.transaction_id, outcome).unwrap();
    }
    wait_until("the cancel", || !is_armed());
    assert!(client.poll("g", "t").is_empty());
}
