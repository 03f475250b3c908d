//! Accounts and TLS at the gateway, and what keeps anybody else from speaking for its clients.

use duemq_client::{Client, ClientError};
use duemq_gateway::proto::*;
use duemq_host::config::ConfigSource;
use duemq_host::replication::connection::proof;
use duemq_model::link::Role;
use duemq_remoting::codes::{request, result};
use duemq_remoting::gateway::{OnBehalfOf, PROOF, PROOF_PURPOSE};
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::certificates::CertificateAuthority;
use crate::support::grpc::*;
use crate::support::messages::{assert_refused, read};
use crate::support::wait_until;

const SHOP: (&str, &str) = ("the-shop", "topicPerms: [t=PUB]");
const CLOSER: (&str, &str) = ("the-closer", "topicPerms: [t=SUB], groupPerms: [g=SUB]");

fn guarded(settings: &str, accounts: &[(&str, &str)]) -> Broker {
    let mut broker = Broker::prepare(&format!("aclEnable=true\n{settings}"));
    broker.write_acl(accounts);
    broker.up();
    broker
}

#[test]
fn each_call_is_judged_by_its_own_account() {
    let broker = guarded(
        "",
        &[
            SHOP,
            CLOSER,
            ("at-home", "defaultTopicPerm: PUB, whiteRemoteAddress: 127.*.*.*"),
            ("far-away", "defaultTopicPerm: PUB, whiteRemoteAddress: 10.0.0.1"),
        ],
    );
    let [shop, closer] = ["the-shop", "the-closer"].map(|account| broker.grpc_of(account));
    let sent = message("t", "x");
    shop.send(&sent).unwrap();
    // All clients share the gateway's connection to ingest, where the shop has just made a request.
    assert_status(broker.grpc().send(&sent), code::UNAUTHORIZED, "not signed");
    assert_status(
        broker.grpc().signed("the-shop", "a guess").send(&sent),
        code::UNAUTHORIZED,
        "does not fit",
    );
    assert_status(broker.grpc().signed("local:gateway", "").send(&sent), code::UNAUTHORIZED, "no account");
    assert_status(broker.grpc().route("t"), code::UNAUTHORIZED, "not signed");
    assert_status(closer.send(&sent), code::FORBIDDEN, "no PUB");
    assert_status(closer.cancel("t", "k"), code::FORBIDDEN, "no PUB");
    assert_status(shop.send(&message("other", "x")), code::FORBIDDEN, "no PUB");
    assert_status(broker.grpc().signed("far-away", "").send(&sent), code::UNAUTHORIZED, "does not fit");
    broker.grpc().signed("at-home", "").send(&message("other", "x")).unwrap();

    assert_status(shop.receive(&receive_request("g", "t")), code::FORBIDDEN, "no SUB");
    assert_status(closer.receive(&receive_request("h", "t")), code::FORBIDDEN, "group");
    assert_status(closer.receive(&receive_request("g", "not-there-yet")), code::FORBIDDEN, "no SUB");
    assert!(shop.start(consumer_settings(client_type::PUSH_CONSUMER, "g")).is_err());
    let got = closer.receive_one("g", "t");
    assert_status(shop.acknowledge("g", &got), code::FORBIDDEN, "no SUB");
    closer.acknowledge("g", &got).unwrap();
}

#[test]
fn a_receive_that_waits_ends_when_its_account_is_removed() {
    let other = ("another", CLOSER.1);
    let broker = guarded("", &[SHOP, CLOSER, other]);
    broker.grpc_of("the-shop").send(&message("t", "x")).unwrap();
    let closer = broker.grpc_of("the-closer");
    closer.receive_one("g", "t");
    let long = ReceiveMessageRequest {
        polling_time: Some(std::time::Duration::from_secs(50).into()),
        ..receive_request("g", "t")
    };
    let waiting = std::thread::spawn(move || closer.receive(&long));
    // The latest request on the shared connection is then that of an account which stays.
    for _ in 0..20 {
        broker.grpc_of("another").poll("g", "t");
    }
    broker.write_acl(&[SHOP, other]);
    assert_status(waiting.join().unwrap(), code::UNAUTHORIZED, "no account");
}

/// Passes for the gateway of a broker with these settings.
fn greet(client: &mut Client, settings: &str) -> Result<(), ClientError> {
    let replication = ConfigSource::of_file(None, settings.into()).parse().unwrap().replication;
    let challenge = client.call(request::GATEWAY, &[], &[]).unwrap().body;
    let proof = proof(&replication, PROOF_PURPOSE, &challenge);
    client.call(request::GATEWAY, &[(PROOF, proof.as_str().into())], &[]).map(drop)
}

/// Sends to the topic `t`, and claims to do so for a client at 10.0.0.1.
fn send_from_afar(client: &mut Client) -> Result<(), ClientError> {
    let forged = OnBehalfOf { address: "10.0.0.1:1", access_key: "far-away", date: "", signature: "" };
    let fields = Vec::from_iter(forged.fields().chain([("b", "t".into()), ("e", 0.into())]));
    client.call(request::SEND_SHORT, &fields, b"x").map(drop)
}

#[test]
fn without_access_control_any_gateway_is_served_and_only_a_proven_one_is_believed() {
    let broker = Broker::start("replicationSecret=0123456789abcdef");
    for settings in ["", "replicationSecret=0123456789abcdef"] {
        let client = &mut broker.client();
        greet(client, settings).unwrap();
        send_from_afar(client).unwrap();
    }
    let [unproven, proven] = &read(&mut broker.client(), "t", 0, 2)[..] else { panic!() };
    assert!(unproven.born_host.ip().is_loopback());
    assert_eq!(proven.born_host.to_string(), "10.0.0.1:1");
}

#[test]
fn only_a_gateway_with_the_secret_can_name_a_clients_address() {
    let broker = guarded(
        "replicationSecret=0123456789abcdef",
        &[("far-away", "defaultTopicPerm: PUB, whiteRemoteAddress: 10.0.0.1")],
    );
    let client = &mut broker.client();
    assert_refused(send_from_afar(client), result::NO_PERMISSION, "not signed");

    for guess in ["", "replicationSecret=fedcba9876543210"] {
        assert_refused(greet(client, guess), result::NO_PERMISSION, "replicationSecret");
        assert_refused(send_from_afar(client), result::NO_PERMISSION, "not signed");
    }
    greet(client, "replicationSecret=0123456789abcdef").unwrap();
    send_from_afar(client).unwrap();
    let in_own_name = client.call(request::DELETE_TOPIC, &[("topic", "t".into())], &[]);
    assert_refused(in_own_name, result::UNIDENTIFIED, "whose request");
}

/// Whether a client that trusts the authority in this file, and shows the certificate `own`, is served.
fn is_served_over_tls(broker: &Broker, trusted: &str, own: Option<&str>) -> bool {
    let own = own.map(|name| format!("tls.client.certPath={name}.pem\ntls.client.keyPath={name}.key"));
    let bytes = format!("tls.client.trustCertPath={trusted}\n{}", own.unwrap_or_default()).into();
    let settings = ConfigSource::of_file(Some(broker.conf()), bytes).parse().unwrap().security.tls;
    let client = GrpcClient::connect(broker.gateway(), Some(duemq_host::tls::client(&settings).unwrap()));
    client.is_ok_and(|client| {
        client.try_call::<StatusReply>("Heartbeat", &()).is_ok_and(|reply| checked(reply.status).is_ok())
    })
}

#[test]
fn the_gateway_follows_ingests_certificate_and_tls_mode() {
    let mut broker = Broker::prepare("tls.server.certPath=broker.pem\ntls.server.keyPath=broker.key");
    let authority = CertificateAuthority::new();
    authority.issue(&broker, "broker");
    authority.issue(&broker, "client");
    broker.write("authority.pem", &authority.pem());
    broker.up();
    assert!(is_served_over_tls(&broker, "authority.pem", None));
    broker.grpc().send(&message("t", "plain")).unwrap();

    let renewer = CertificateAuthority::new();
    broker.write("renewer.pem", &renewer.pem());
    renewer.issue(&broker, "broker");
    wait_until("the renewal", || is_served_over_tls(&broker, "renewer.pem", None));

    // Only ingest is restarted, as the manual has it for such a change.
    broker.set("tls.server.mode=enforcing\ntls.server.need.client.auth=require\ntls.server.trustCertPath=authority.pem");
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    broker.await_log("ingest has new settings");
    assert_status(broker.grpc().send(&message("t", "plain")), code::FORBIDDEN, "over TLS only");
    assert!(!is_served_over_tls(&broker, "renewer.pem", None));
    assert!(is_served_over_tls(&broker, "renewer.pem", Some("client")));

    broker.stop();
    broker.set("tls.server.mode=disabled\ntls.server.need.client.auth=none");
    broker.up();
    assert!(!is_served_over_tls(&broker, "renewer.pem", None));
    broker.await_log("tls.server.mode is disabled");
}
