//! Cancels, replacements and moves that take effect at a commit.

use duemq_host::clock::wall_time;
use duemq_model::link::Role;
use duemq_remoting::codes::result;
use nix::sys::signal::Signal;

use super::*;
use crate::support::broker::Broker;
use crate::support::messages::{assert_refused, bodies, read};
use crate::transactions::{COMMIT, ROLL_BACK, end, next_check, open};

const NO_CHECKS: &str = "transactionTimeOut=600000";
const REPLACE_ORDER: (&str, &str) = ("DUEMQ_REPLACE_KEY", "order");

#[test]
fn a_cancel_takes_effect_at_its_commit_and_not_after_a_rollback() {
    let mut broker = Broker::start(NO_CHECKS);
    let client = &mut broker.client();
    submit(client, &[ORDER, IN_AN_HOUR], "close it").unwrap();
    let [rolled_back, committed] = ["FAILED", "PAID"].map(|id| open(client, id, &[CANCEL_ORDER, ORDER]));
    end(client, "shop", rolled_back, ROLL_BACK).unwrap();
    broker.crash();
    broker.up();

    let client = &mut broker.client();
    assert_eq!(pending_order(client).len(), 1);
    end(client, "shop", committed, COMMIT).unwrap();
    assert_eq!((broker.pending(), read(client, "t", 0, 0).len()), (0, 0));
    assert_eq!(count_of(client, &[CANCEL_ORDER]).unwrap(), 0);
    broker.await_verdict(&["PAID"], "cancel_message", "took effect");
}

#[test]
fn a_moves_delay_counts_from_its_commit() {
    let broker = Broker::start(NO_CHECKS);
    let client = &mut broker.client();
    submit(client, &[ORDER, IN_AN_HOUR], "close it").unwrap();
    let extension = open(client, "EXTENSION", &[MOVE_ORDER, ("TIMER_DELAY_MS", "300")]);
    assert!(pending_order(client)[0].due.millis() > wall_time().millis() + 600_000);
    let committed = wall_time().millis();
    end(client, "shop", extension, COMMIT).unwrap();
    let messages = read(client, "t", 0, 1);
    assert_eq!((bodies(&messages), broker.pending()), (vec!["close it"], 0));
    assert!(messages[0].due_millis().unwrap() >= committed + 300);
}

#[test]
fn the_replacement_that_is_committed_last_stays_and_can_be_cancelled() {
    let mut broker = Broker::start(NO_CHECKS);
    let client = &mut broker.client();
    submit(client, &[ORDER, IN_AN_HOUR], "old").unwrap();
    let [last, first] = ["LAST", "FIRST"].map(|id| open(client, id, &[REPLACE_ORDER, IN_AN_HOUR]));
    assert_eq!(count_of(client, &[CANCEL_ORDER]).unwrap(), 1);
    for transaction in [first, last] {
        end(client, "shop", transaction, COMMIT).unwrap();
        assert_eq!(Vec::from_iter(pending_order(client).iter().map(|one| one.position.0)), [transaction.1]);
    }
    broker.crash();
    broker.up();
    assert_eq!((count_of(&mut broker.client(), &[CANCEL_ORDER]).unwrap(), broker.pending()), (1, 0));
}

#[test]
fn a_commit_that_comes_too_late_says_so() {
    let broker = Broker::start(NO_CHECKS);
    let client = &mut broker.client();
    let payment = open(client, "PAID", &[CANCEL_ORDER]);
    submit(client, &[ORDER, AT_ONCE], "close it").unwrap();
    read(client, "t", 0, 1);
    assert_refused(end(client, "shop", payment, COMMIT), result::ILLEGAL_OPERATION, "too late");
    assert_eq!(broker.pending(), 0);
    broker.await_verdict(&["PAID"], "cancel_message", "nothing was pending");
}

#[test]
fn a_commit_whose_search_fails_stays_open_and_is_asked_about() {
    let mut broker = Broker::start("transactionTimeOut=3000\nwatchdogSeconds=600");
    submit(&mut broker.client(), &[ORDER, IN_AN_HOUR], "close it").unwrap();
    // After a restart, the key has to be read from the disk.
    broker.crash();
    broker.up();
    let client = &mut broker.client();
    broker.freeze(Role::Delivery);
    let payment = open(client, "PAID", &[CANCEL_ORDER]);
    assert_refused(end(client, "shop", payment, COMMIT), result::BUSY, "");
    broker.signal(Role::Delivery, Signal::SIGCONT);

    assert_eq!(next_check(client).1.property(CANCEL_ORDER.0), Some("order"));
    end(client, "shop", payment, COMMIT).unwrap();
    assert_eq!(broker.pending(), 0);
}
