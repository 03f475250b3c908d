//! `DUEMQ_MOVE_KEY`.

use duemq_host::clock::wall_time;
use duemq_remoting::codes::result;

use super::*;
use crate::support::broker::Broker;
use crate::support::messages::{assert_refused, bodies, position_in, read, send_with};

#[test]
fn a_move_keeps_the_body_and_the_ids_and_outlives_a_crash() {
    let mut broker = Broker::start("flushDiskType=ASYNC_FLUSH");
    let client = &mut broker.client();
    let id = send_with(client, "t", &[("DELAY", "3"), ORDER, ("UNIQ_KEY", "FIRST")], "close it").unwrap();
    let due = wall_time().millis() + 5 * 3_600_000;
    assert_eq!(count_of(client, &[MOVE_ORDER, ("TIMER_DELIVER_MS", &due.to_string())]).unwrap(), 1);
    broker.crash();
    broker.up();

    let client = &mut broker.client();
    let pending = pending_order(client);
    assert_eq!(
        Vec::from_iter(pending.iter().map(|one| (one.position.0, one.due.millis()))),
        [(position_in(&id), due)]
    );
    let moved = wall_time().millis();
    assert_eq!(count_of(client, &[MOVE_ORDER, ("DELAY", "1")]).unwrap(), 1);
    let messages = read(client, "t", 0, 1);
    assert_eq!((bodies(&messages), messages[0].property("UNIQ_KEY")), (vec!["close it"], Some("FIRST")));
    assert!(messages[0].due_millis().unwrap() >= moved + 1000);
}

#[test]
fn a_move_that_finds_nothing_pending_says_why_and_creates_nothing() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let extend = [MOVE_ORDER, IN_AN_HOUR];
    assert_refused(count_of(client, &extend), result::NOT_FOUND, "unknown");
    submit(client, &[ORDER, IN_AN_HOUR], "paid in time").unwrap();
    count_of(client, &[CANCEL_ORDER]).unwrap();
    assert_refused(count_of(client, &extend), result::ILLEGAL_OPERATION, "has been cancelled");
    submit(client, &[ORDER, AT_ONCE], "not paid").unwrap();
    read(client, "t", 0, 1);
    assert_refused(count_of(client, &extend), result::ILLEGAL_OPERATION, "has been released");
    assert_refused(count_of(client, &[MOVE_ORDER]), result::ILLEGAL_MESSAGE, "needs a delay");
    assert_eq!((broker.pending(), bodies(&read(client, "t", 0, 1))), (0, vec!["not paid"]));
}

#[test]
fn a_cancel_later_in_a_batch_follows_a_message_that_was_moved_under_another_key() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    submit(client, &[("KEYS", "order customer"), IN_AN_HOUR], "old").unwrap();
    let batch: [(Properties, _); 4] = [
        (&[ORDER, IN_AN_HOUR], "new"),
        (&[MOVE_ORDER, IN_AN_HOUR], ""),
        (&[("DUEMQ_CANCEL_KEY", "customer")], ""),
        (&[MOVE_ORDER, AT_ONCE], ""),
    ];
    submit_batch(client, &batch).unwrap();
    assert_eq!((bodies(&read(client, "t", 0, 1)), broker.pending()), (vec!["new"], 0));
}
