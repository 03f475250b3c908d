//! A topic that fills the disk is the one that is refused, and its room comes back.

use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::result;

use crate::support::broker::Broker;
use crate::support::disk::Disk;
use crate::support::messages::*;
use crate::support::wait_until;

const TOMORROW: (&str, &str) = ("TIMER_DELAY_SEC", "86400");

#[test]
fn a_campaign_is_refused_while_orders_go_on_and_a_cancel_or_a_deletion_frees_its_room() {
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=1G");
    let _disk = Disk::for_broker(&mut broker, 128);
    broker.up();
    let client = &mut broker.client();
    let body = "x".repeat(50_000);
    let mut orders = 0;
    for remedy in
        [&["cancel", "-t", "campaign", "--yes"][..], &["topic", "delete", "-t", "campaign", "--yes"]]
    {
        let refusal = loop {
            send(client, "orders", 0, &orders.to_string()).unwrap();
            orders += 1;
            if let refusal @ Err(_) = send_with(client, "campaign", &[TOMORROW], &body) {
                break refusal;
            }
        };
        assert_refused(refusal, result::UNAVAILABLE, "the topic campaign holds");
        flood_with(client, "timeouts", 500, 1000, |_| join(&[TOMORROW]));
        let finding = broker.await_finding("disk", "The topics that hold most: campaign");
        assert!(finding.to_string().contains("full in"), "{finding}");
        wait_until("the metric", || {
            broker.metric(r#"duemq_topic_over_share{topic="campaign"}"#) == Some(1.0)
        });

        let full = broker.log_bytes();
        assert!(full > 50 << 20, "the campaign got only {full} bytes");
        broker.json(remedy);
        wait_until("the room", || broker.counter(Role::Ingest, Counter::SpareBytes) > full / 10 * 9);
        assert!(broker.log_bytes() < full / 4);
        send_with(client, "campaign", &[TOMORROW], &body).unwrap();
    }
    assert_eq!(bodies(&read(client, "orders", 0, orders)), numbers(orders));
    assert_eq!(broker.topic("timeouts")["pending"], 1000);
    broker.json(&["verify"]);
}

#[test]
fn one_of_many_equal_topics_gives_its_room_back_and_the_copying_leaves_room_for_sends() {
    const TOPICS: usize = 6;
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=1G");
    let _disk = Disk::for_broker(&mut broker, 96);
    broker.up();
    let client = &mut broker.client();
    let body = "x".repeat(20_000);
    let is_accepted =
        |number: &usize| send_with(client, &format!("t{}", number % TOPICS), &[TOMORROW], &body).is_ok();
    assert!((0..).take_while(is_accepted).count() > 2000);

    let full = broker.log_bytes();
    broker.json(&["topic", "delete", "-t", "t0", "--yes"]);
    wait_until("the room", || {
        send(client, "orders", 0, "x").unwrap();
        broker.log_bytes() < full - full / TOPICS as u64 / 2
    });
}
