//! Topics that have something due take turns. These tests go by the order of the log, and not by time.

use duemq_model::link::Role;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

const BURST: usize = 100_000;

/// Parks a burst and then a few messages of another topic behind a paused lane, and resumes it.
fn release_behind_burst(broker: &Broker, lane: &str, delay: (&str, &str)) {
    let client = &mut broker.client();
    broker.json(&["pause", "--level", lane]);
    flood_with(client, "campaign", BURST, 1, |_| join(&[delay]));
    flood_with(client, "orders", 5, 1, |_| join(&[delay]));
    // All that came before this message is due and indexed once it has arrived.
    send(client, "clock", 2, "x").unwrap();
    read(client, "clock", 0, 1);
    broker.json(&["resume", "--level", lane]);
}

#[test]
fn a_topic_goes_ahead_of_anothers_burst_and_both_keep_their_own_order() {
    for (lane, delay) in [("timer", ("TIMER_DELAY_MS", "1")), ("1", ("DELAY", "1"))] {
        let broker = Broker::start("messageDelayLevel=1s 2s");
        release_behind_burst(&broker, lane, delay);
        let client = &mut broker.client();
        let orders = read(client, "orders", 0, 5);
        let campaign = read(client, "campaign", 0, BURST);
        assert_eq!(bodies(&orders), numbers(5));
        assert_eq!(bodies(&campaign), numbers(BURST));
        let ahead = campaign.iter().filter(|message| message.position < orders[4].position).count();
        assert!(ahead < BURST / 2, "{ahead} of the burst went first in the lane {lane}");
        broker.assert_no_error();
    }
}

#[test]
fn a_crash_in_the_midst_of_turns_releases_everything_once() {
    let broker = Broker::start("messageDelayLevel=1s 2s");
    release_behind_burst(&broker, "1", ("DELAY", "1"));
    broker.restart_role(Role::Ingest, Signal::SIGKILL);
    wait_until("the releases", || broker.pending() == 0);
    let client = &mut broker.client();
    assert_eq!(bodies(&read(client, "orders", 0, 5)), numbers(5));
    assert_eq!(bodies(&read(client, "campaign", 0, BURST)), numbers(BURST));
}
