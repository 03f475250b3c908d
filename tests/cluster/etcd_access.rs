//! Reaching an etcd that has TLS, accounts, or no gateway.

use serde_json::json;

use crate::support::broker::Broker;
use crate::support::certificates::CertificateAuthority;
use crate::support::etcd::Etcd;
use crate::support::messages::send;
use crate::support::wait_until;

const ACCOUNT: &str = "etcdUser=root\netcdPassword=hush-etcd";

/// An etcd that takes only clients with a certificate.
struct GuardedEtcd {
    etcd: Etcd,
    /// Never started. Its directory has the certificates `named` and `nameless`, of which the first has a CN.
    keeper: Broker,
}

impl GuardedEtcd {
    fn start() -> GuardedEtcd {
        let authority = CertificateAuthority::new();
        let keeper = Broker::prepare("");
        authority.issue(&keeper, "named");
        authority.issue_without_common_name(&keeper, "nameless");
        keeper.write("authority.pem", &authority.pem());
        let arguments = [
            format!("--cert-file={}", keeper.path("named.pem").display()),
            format!("--key-file={}", keeper.path("named.key").display()),
            format!("--trusted-ca-file={}", keeper.path("authority.pem").display()),
            "--client-cert-auth".into(),
        ];
        GuardedEtcd { etcd: Etcd::start(keeper.ip.into(), 1, &arguments), keeper }
    }

    fn settings(&self, certificate: &str) -> String {
        let files = self.keeper.directory.path().display();
        format!(
            "{}\netcdTrustCertPath={files}/authority.pem\n\
             etcdCertPath={files}/{certificate}.pem\netcdKeyPath={files}/{certificate}.key",
            self.etcd.setting()
        )
    }

    fn enable_accounts(&self) {
        let settings = Broker::prepare(&self.settings("nameless")).config().replication.etcd.unwrap();
        let tls = duemq_host::tls::for_etcd(&settings.tls).unwrap();
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).tls_config(tls).build().into();
        for (path, body) in [
            ("user/add", json!({ "name": "root", "password": "hush-etcd" })),
            ("role/add", json!({ "name": "root" })),
            ("user/grant", json!({ "user": "root", "role": "root" })),
            ("enable", json!({})),
        ] {
            let url = format!("{}/v3/auth/{path}", self.etcd.endpoints[0]);
            wait_until(path, || agent.post(&url).send_json(&body).is_ok());
        }
    }
}

#[track_caller]
fn assert_leads(broker: &Broker) {
    broker.await_replica_status("it to lead", |status| status.is_leader);
    send(&mut broker.client(), "t", 1, "x").unwrap();
}

#[test]
fn a_certificate_is_enough_for_an_etcd_without_accounts() {
    let guarded = GuardedEtcd::start();
    assert_leads(&Broker::start(&guarded.settings("named")));
}

#[test]
fn an_etcd_with_accounts_takes_a_password_and_a_certificate_without_a_common_name() {
    let guarded = GuardedEtcd::start();
    guarded.enable_accounts();
    let nameless = guarded.settings("nameless");
    for (settings, etcds_words, remedy) in [
        (format!("{}\n{ACCOUNT}", guarded.settings("named")), "CommonName of client", "has no common name"),
        (nameless.clone(), "user name is empty", "set etcdUser"),
        (format!("{nameless}\netcdUser=root\netcdPassword=guess"), "authentication failed", "password"),
    ] {
        let refused = Broker::start(&settings);
        refused.await_log(etcds_words);
        refused.await_log(remedy);
    }

    let broker = Broker::start(&format!("{nameless}\n{ACCOUNT}"));
    assert_leads(&broker);
    assert!(
        !broker.log().contains("hush") && !broker.json(&["check-config"])[0].to_string().contains("hush")
    );
}

#[test]
fn an_etcd_without_its_gateway_is_named_with_the_remedy() {
    let etcd = Etcd::start_without_gateway();
    let broker = Broker::start(&etcd.setting());
    broker.await_log("404 page not found");
    broker.await_log("enable-grpc-gateway: true");
}
