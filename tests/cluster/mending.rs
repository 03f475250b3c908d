//! The replicas of a group mend each other's logs.

use duemq_model::admin::Action;
use duemq_model::record::Record;

use crate::failover::{etcd, group};
use crate::support::broker::{Broker, leader_after};
use crate::support::messages::*;

const MESSAGES: usize = 900;
const CANCELS: usize = 3;

#[test]
fn three_replicas_that_are_each_damaged_in_other_places_lose_nothing() {
    let etcd = etcd(1);
    let mut brokers = group(&etcd, 3, "mappedFileSizeCommitLog=512K\nscrubIntervalSeconds=1");
    let client = &mut brokers[0].client();
    flood(client, "t", 3, MESSAGES, 1000);
    for _ in 0..CANCELS {
        send_with(client, "t", &[("DELAY", "3"), ("KEYS", "k")], "cancelled").unwrap();
        assert_eq!(act(client, key("t", "k"), Action::Cancel).unwrap().done, 1);
        flood(client, "padding", 0, 20, 1000);
    }
    // The followers stop first, so that no new term begins and recovery has to read the cancels.
    brokers.iter_mut().rev().for_each(Broker::stop);

    let messages = brokers[0].positions_of(|record| matches!(record, Record::Message(_)));
    let cancels = brokers[0].positions_of(|record| matches!(record, Record::Close { .. }));
    for (number, broker) in brokers.iter().enumerate() {
        // Each place is whole on one replica only.
        for place in [number, (number + 1) % 3] {
            broker.destroy_pages_around(cancels[place]);
            broker.destroy_pages_around(messages[100 + 200 * place]);
        }
    }
    brokers.iter_mut().for_each(Broker::launch);
    brokers.iter_mut().for_each(Broker::await_ready);

    let leader = &brokers[leader_after(&brokers, 1).0];
    leader.await_followers(2);
    for broker in &brokers {
        broker.await_whole_store();
        assert!(broker.log().contains("from another replica"));
    }
    assert_eq!((leader.pending(), leader.hold_causes()), (MESSAGES as u64, vec![]));
    leader.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    assert_eq!(bodies(&read(&mut leader.client(), "t", 0, MESSAGES)), numbers(MESSAGES));
}
