//! The way back to RocketMQ.

use duemq_client::{PullRequest, PullResult};
use duemq_host::clock::wall_time;
use duemq_model::admin::{Action, MessageSelector};
use duemq_model::migration::{Claim, SetClaim};
use duemq_remoting::codes::request;

use crate::stock::{LEVELS, NEW, OLD, Server};
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::wait_until;

const COUNT: usize = 600;

fn export(version: &str, cause: &str) {
    let names = Server::name_server(version);
    let rocket = Server::broker(version, &names);
    let list = names.address.to_string();
    rocket.create_topic("orders");
    names.await_routes("orders", &["rocket"]);
    let broker = Broker::start(LEVELS);
    let client = &mut broker.client();
    let due = wall_time().millis() + 19_500;
    flood_with(client, "orders", COUNT, 100, |number| {
        join(&[("TIMER_DELIVER_MS", &due.to_string()), ("UNIQ_KEY", &format!("id{number}"))])
    });
    send_with(client, "orders", &[("TIMER_DELAY_SEC", "31536000")], "next year").unwrap();
    client.call(request::UPDATE_CONFIG, &[], b"brokerPermission=4").unwrap();
    assert!(send(client, "orders", 1, "refused").is_err());

    // As if an export had died after its claim.
    let positions = act(client, MessageSelector::Id("id0".into()), Action::Find)
        .unwrap()
        .pending
        .iter()
        .map(|pending| pending.position)
        .collect();
    client
        .call_json::<Claim>(
            request::CLAIM,
            &SetClaim { claim: Claim { target: "rocket".into(), positions }, ..SetClaim::default() },
        )
        .unwrap();
    let report = broker.json(&["export", "--to", &list, "--soonest", "1s", "--yes"]);
    assert!(report[0]["stays_because"].as_str().unwrap().contains(cause), "{report:?}");
    assert!(
        report[1]["exported"] == COUNT && report[1]["staying"] == 1 && broker.pending() == 1,
        "{report:?}"
    );

    let there = &mut rocket.client();
    let mut arrived = Vec::new();
    wait_until("the messages to arrive there", || {
        let PullResult { messages, .. } = there
            .pull(&PullRequest { group: "orders", max_messages: 32, ..pull("orders", arrived.len() as u64) })
            .unwrap();
        assert!(messages.is_empty() || wall_time().millis() >= due, "it is early");
        arrived.extend(messages);
        arrived.len() >= COUNT
    });
    let mut ids: Vec<usize> =
        arrived.iter().map(|message| message.property("UNIQ_KEY").unwrap()[2..].parse().unwrap()).collect();
    ids.sort();
    assert_eq!((ids, bounds(client, "orders").1), (Vec::from_iter(0..COUNT), 0));
}

#[test]
fn rocketmq_4_takes_what_fits_a_level() {
    export(OLD, "has no timers");
}

#[test]
fn rocketmq_5_takes_what_its_timers_reach() {
    export(NEW, "reach only");
}
