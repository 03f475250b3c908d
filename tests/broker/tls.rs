//! TLS in its three modes.

use duemq_client::{Client, Dialer};
use duemq_host::config::ConfigSource;
use duemq_remoting::codes::result;

use crate::support::broker::Broker;
use crate::support::certificates::CertificateAuthority;
use crate::support::messages::*;
use crate::support::wait_until;

const CERTIFICATE: &str = "tls.server.certPath=broker.pem\ntls.server.keyPath=broker.key";

fn secured(settings: &str) -> (Broker, CertificateAuthority) {
    let mut broker = Broker::prepare(&format!("{CERTIFICATE}\n{settings}"));
    let authority = CertificateAuthority::new();
    authority.issue(&broker, "broker");
    authority.issue(&broker, "client");
    broker.write("authority.pem", &authority.pem());
    broker.up();
    (broker, authority)
}

/// Connects as a client that trusts the authority in the file `trusted`, and shows the certificate `own`.
fn dial(broker: &Broker, port: u16, trusted: &str, own: Option<&str>) -> anyhow::Result<Client> {
    let own = own.map(|name| format!("tls.client.certPath={name}.pem\ntls.client.keyPath={name}.key"));
    let bytes =
        format!("useTLS=true\ntls.client.trustCertPath={trusted}\n{}", own.unwrap_or_default()).into();
    let mut client = Dialer::of(&ConfigSource::of_file(Some(broker.conf()), bytes).parse()?)?
        .dial(&format!("{}:{port}", broker.ip))?;
    client.queues("t")?;
    Ok(client)
}

#[test]
fn each_mode_admits_what_it_says_on_every_port() {
    for (mode, takes_plain, takes_tls) in
        [("disabled", true, false), ("permissive", true, true), ("enforcing", false, true)]
    {
        let (broker, _) = secured(&format!("tls.server.mode={mode}"));
        for port in [9876, 10909, 10911] {
            assert_eq!(dial(&broker, port, "authority.pem", None).is_ok(), takes_tls, "{mode}");
        }
        match send(&mut broker.client(), "t", 0, "plain") {
            sent if takes_plain => sent.unwrap(),
            sent => assert_refused(sent, result::NO_PERMISSION, "over TLS only"),
        }
        if !takes_tls {
            broker.await_log("it speaks TLS");
        }
        broker.json(&["send", "-t", "own", "--level", "1", "by a command"]);
        assert_eq!(broker.json(&["consume", "-t", "own", "--count", "1"])[0]["body"], "by a command");
    }
}

#[test]
fn floods_and_large_messages_arrive_whole() {
    let (broker, _) = secured("tls.server.mode=enforcing");
    let client = &mut dial(&broker, 10911, "authority.pem", None).unwrap();
    flood(client, "t", 0, 5000, 1000);
    flood(client, "large", 0, 6, 4_000_000);
    assert_eq!(bodies(&read(client, "t", 0, 5000)), numbers(5000));
    assert_eq!(bodies(&read(client, "large", 0, 6)), numbers(6));
    assert_eq!(
        broker.json(&["bench", "--measure", "sends", "--seconds", "1", "--max-mib", "8"])[0]["missing"],
        0
    );
}

#[test]
fn a_clients_certificate_has_to_come_from_the_authority() {
    for (need, takes_none) in [("optional", true), ("require", false)] {
        let (broker, _) = secured(&format!(
            "tls.server.mode=enforcing\n\
             tls.server.need.client.auth={need}\n\
             tls.server.trustCertPath=authority.pem\n\
             tls.client.certPath=client.pem\n\
             tls.client.keyPath=client.key\n\
             tls.client.trustCertPath=authority.pem"
        ));
        CertificateAuthority::new().issue(&broker, "foreign");
        let admitted = [Some("client"), None, Some("foreign")]
            .map(|own| dial(&broker, 10911, "authority.pem", own).is_ok());
        assert_eq!(admitted, [true, takes_none, false]);
        broker.await_log("TLS failed: invalid peer certificate");
        broker.json(&["levels"]);
    }
}

#[test]
fn a_renewed_certificate_is_taken_without_a_break_and_a_broken_one_is_not() {
    let (mut broker, _) = secured("tls.server.mode=enforcing");
    let old = &mut dial(&broker, 10911, "authority.pem", None).unwrap();
    let renewer = CertificateAuthority::new();
    broker.write("renewer.pem", &renewer.pem());
    assert!(dial(&broker, 10911, "renewer.pem", None).is_err());
    renewer.issue(&broker, "broker");
    wait_until("the renewal", || dial(&broker, 10911, "renewer.pem", None).is_ok());
    send(old, "t", 0, "on the old connection").unwrap();
    broker.json(&["levels"]);

    std::fs::copy(broker.path("client.pem"), broker.path("broker.pem")).unwrap();
    broker.await_log("the certificate stays as it was: tls.server.keyPath is not the key");
    dial(&broker, 10911, "renewer.pem", None).unwrap();
    assert!(broker.failure(&["levels"]).contains("not the one in tls.server.certPath"));
    broker.stop();
    assert!(broker.failure(&["up"]).contains("is not the key"));
}
