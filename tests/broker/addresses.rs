//! The address that clients are given, and ids that outlive a change of it.

use std::net::SocketAddr;

use duemq_client::Client;
use duemq_model::offset_id::OffsetId;
use duemq_model::units::Position;
use duemq_remoting::codes::request;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::transactions::{COMMIT, end, open};

/// Its first label is too long for DNS, so it fails to resolve without a query to any server.
const UNKNOWN_HOST: &str = "a-name-that-only-clients-know-and-that-is-too-long-for-any-dns-query.invalid";
const IN_AN_HOUR: (&str, &str) = ("DELAY", "3");

/// The broker's address in a route, which has to be the one in the list of brokers too.
fn routed_address(name_server: SocketAddr) -> String {
    let mut client = Client::connect(name_server).unwrap();
    let listed = client.brokers().unwrap().remove("duemq").unwrap().address;
    let route = client.call(request::ROUTE, &[("topic", "TBW102".into())], &[]).unwrap();
    let route = String::from_utf8_lossy(&route.body);
    assert!(route.contains(&format!(r#"{{"0":"{listed}"}}"#)), "{route}");
    listed
}

fn park(client: &mut Client, body: &str) -> String {
    send_with(client, "t", &[IN_AN_HOUR], body).unwrap()
}

fn id_at(address: SocketAddr, id: &str) -> String {
    OffsetId::new(address, Position(position_in(id))).as_str().into()
}

#[test]
fn a_name_is_given_to_clients_even_if_the_broker_cannot_resolve_it() {
    let broker = Broker::start(&format!("brokerIP1={UNKNOWN_HOST}\nadvertisedPort=30911"));
    assert_eq!(routed_address(broker.name_server()), format!("{UNKNOWN_HOST}:30911"));
    let id = park(&mut broker.client(), "x");
    assert_eq!(id, id_at(broker.address(), &id));

    let name_server = broker.name_server().to_string();
    assert_eq!(broker.json(&["pending"])[0]["offset_msg_id"], id);
    assert_eq!(broker.json(&["pending", "-n", &name_server])[0]["offset_msg_id"], id);
    assert_eq!(broker.api().with("host", UNKNOWN_HOST).count("t", ""), 1);
    assert_eq!(broker.json(&["cancel", &id, "-n", &name_server])[0]["verdict"], "cancelled");
}

#[test]
fn the_advertised_port_is_in_routes_ids_and_store_hosts() {
    let broker = Broker::start("advertisedPort=30911");
    let advertised = SocketAddr::from((broker.ip, 30911));
    assert_eq!(routed_address(broker.name_server()), advertised.to_string());
    let id = send_with(&mut broker.client(), "t", &[], "x").unwrap();
    assert_eq!(id, id_at(advertised, &id));
    assert_eq!(read(&mut broker.client(), "t", 0, 1)[0].store_host, advertised);
    broker.json(&["send", "-t", "t", "from the command line"]);
}

#[test]
fn clients_of_the_external_port_get_the_external_address_and_ids_work_on_both_sides() {
    // With I/O threads, a send's response is written in another place.
    let broker = Broker::start("externalListenPort=19876\nexternalAddress=192.0.2.7:20911\nioThreads=2");
    let external_port = SocketAddr::from((broker.ip, 19876));
    let external_address = SocketAddr::from(([192, 0, 2, 7], 20911));
    assert_eq!(routed_address(external_port), external_address.to_string());
    assert_eq!(routed_address(broker.name_server()), broker.address().to_string());

    let outside = &mut Client::connect(external_port).unwrap();
    let inside = &mut broker.client();
    send(inside, "t", 0, "now").unwrap();
    for (client, address) in [(outside, external_address), (inside, broker.address())] {
        assert_eq!(read(client, "t", 0, 1)[0].store_host, address);
        let id = park(client, "later");
        assert_eq!(id, id_at(address, &id));
        assert_eq!(broker.json(&["cancel", &id])[0]["verdict"], "cancelled");
    }
}

#[test]
fn ids_and_transactions_outlive_changes_of_address() {
    let mut broker = Broker::start("transactionTimeOut=600000");
    let first_address = broker.address();
    let [cancelled, moved] = ["cancelled", "moved"].map(|body| park(&mut broker.client(), body));
    let transaction = open(&mut broker.client(), "committed", &[]);
    for change in ["advertisedPort=30911", "brokerIP1=192.0.2.7"] {
        broker.crash();
        broker.set(change);
        broker.up();
    }

    broker.await_verdicts(&[&cancelled], &["waiting"]);
    assert!(!broker.json(&["dump", "--id", &cancelled]).is_empty());
    assert_eq!(broker.json(&["cancel", &cancelled])[0]["verdict"], "cancelled");
    end(&mut broker.client(), "shop", transaction, COMMIT).unwrap();
    broker.json(&["reschedule", &moved, "--now"]);
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["committed", "moved"]);

    // Whoever has the first address now gives out such ids, and they must not reach this broker's messages.
    let foreign = id_at(first_address, &park(&mut broker.client(), "new"));
    assert!(broker.failure(&["cancel", &foreign]).contains("unknown"));
    assert_eq!(broker.pending(), 1);
}

#[test]
fn a_standby_follows_a_leader_that_gives_clients_a_name() {
    let leader = Broker::start(&format!("brokerRole=SYNC_MASTER\nbrokerIP1={UNKNOWN_HOST}"));
    let standby = Broker::start(&format!("brokerRole=SYNC_MASTER\nreplicaOf={}", leader.address()));
    leader.await_followers(1);
    let id = park(&mut standby.client(), "x");
    assert_eq!(routed_address(standby.name_server()), format!("{UNKNOWN_HOST}:10911"));
    assert_eq!(standby.json(&["cancel", &id])[0]["verdict"], "cancelled");
}
