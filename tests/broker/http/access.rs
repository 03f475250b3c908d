//! Accounts, TLS, and web pages in the operator's browser.

use std::io::Write;

use duemq_host::config::ConfigSource;
use rustls::{ClientConnection, StreamOwned};
use serde_json::json;

use crate::support::broker::Broker;
use crate::support::certificates::CertificateAuthority;
use crate::support::http::HttpResponse;

/// One request of each kind. All are about the timer `k` of the topic `t`.
const REQUESTS: [(&str, &str, &str); 10] = [
    ("POST", "t/messages", r#"{"body": "x"}"#),
    ("PUT", "t/timers/k", r#"{"delay": "1h"}"#),
    ("PATCH", "t/timers/k", r#"{"delay": "1h"}"#),
    ("DELETE", "t/timers/k", ""),
    ("GET", "t/timers/k", ""),
    ("GET", "t/timers", ""),
    ("GET", "t/timers?key=k", ""),
    ("GET", "t/timers/k/why", ""),
    ("GET", "t/messages/id/why", ""),
    ("POST", "t/groups/g/receive", "{}"),
];

#[test]
fn each_request_is_judged_by_its_own_account() {
    let mut broker = Broker::prepare("aclEnable=true");
    broker.write_acl(&[
        ("the-shop", "topicPerms: [t=PUB]"),
        ("the-closer", "topicPerms: [t=SUB], groupPerms: [g=SUB]"),
        ("a-stranger", "topicPerms: [other=PUB|SUB]"),
        ("operator", "admin: true"),
    ]);
    broker.up();
    let [shop, closer, stranger] = ["the-shop", "the-closer", "a-stranger"].map(|name| broker.api_of(name));
    let armed = shop.put("t/timers/k", json!({ "delay": "1h" })).ok();
    for (method, path, body) in REQUESTS {
        let anonymous = broker.api().call(method, path, body);
        anonymous.assert_problem(401, "unauthorized", "access key");
        assert!(anonymous.head.contains("www-authenticate: basic"));
        let guesser = broker.api().signed("the-shop", "a-wrong-guess");
        guesser.call(method, path, body).assert_problem(401, "unauthorized", "secret key");
        stranger.call(method, path, body).assert_problem(403, "forbidden", "a-stranger");
    }
    broker.api().with("Authorization", "Bearer x").get("t/timers").assert_problem(
        401,
        "unauthorized",
        "Basic",
    );
    closer.delete("t/timers/k").assert_problem(403, "forbidden", "PUB");
    shop.post("t/groups/g/receive", json!({})).assert_problem(403, "forbidden", "the-shop");
    shop.get("t/timers/k/why").assert_problem(403, "forbidden", "admin");
    broker.api_of("operator").get("t/timers/k/why").ok();
    assert_eq!(closer.get("t/timers/k").ok()["due_at"], armed["due_at"]);
    assert_eq!(shop.count("t", ""), 1);

    shop.send("t", json!({ "body": "x" }));
    let handles = json!({ "handles": [closer.gather("t", 1)[0]["handle"]] });
    stranger.post("t/groups/g/acknowledge", handles.clone()).assert_problem(403, "forbidden", "a-stranger");
    closer.post("t/groups/g/acknowledge", handles).ok();
    assert!(!broker.log().contains("hush-") && !broker.log().contains("a-wrong-guess"));
}

#[test]
fn a_web_page_can_neither_send_nor_cancel_nor_read() {
    let broker = Broker::start("gatewayHostNames=duemq, mq.example.com");
    let api = broker.api();
    let armed = api.put("t/timers/k", json!({ "delay": "1h" })).ok();
    let rebound = api.with("Host", "pages.example.com:8081");
    for (page, cause) in [
        (api.with("Origin", "https://pages.example.com"), "web page"),
        (api.with("Origin", "null"), "web page"),
        (api.with("Sec-Fetch-Site", "cross-site"), "web page"),
        (api.with("Sec-Fetch-Site", "same-site"), "web page"),
        (rebound.clone(), "gatewayHostNames"),
        (rebound.signed("made", "up"), "gatewayHostNames"),
    ] {
        for (method, path, body) in REQUESTS.into_iter().chain([("OPTIONS", "t/timers/k", "")]) {
            let response = page.call(method, path, body);
            response.assert_problem(403, "forbidden", cause);
            assert!(!response.head.contains("access-control"));
        }
    }
    // That is what a form can send, in a browser that is too old to give its origin.
    let form = api.with("Content-Type", "text/plain");
    form.post("t/messages", json!({ "body": "x" })).assert_problem(
        415,
        "wrong_media_type",
        "application/json",
    );
    let posing = rebound.with("Content-Type", "application/grpc").with("x-mq-client-id", "page");
    posing.post("t/messages", json!({})).assert_problem(403, "forbidden", "gatewayHostNames");

    for host in ["localhost:8081", "[::1]:8081", "duemq", "MQ.example.com:80"] {
        let typed = api.with("Host", host).with("Sec-Fetch-Site", "none");
        assert_eq!(typed.get("t/timers/k").ok()["due_at"], armed["due_at"]);
    }
    assert_eq!(api.post("t/groups/g/receive", json!({})).ok(), json!({ "messages": [] }));
}

#[test]
fn a_broker_that_enforces_tls_serves_http_only_over_that_and_under_any_name() {
    let mut broker = Broker::prepare(
        "tls.server.certPath=broker.pem\ntls.server.keyPath=broker.key\ntls.server.mode=enforcing",
    );
    let authority = CertificateAuthority::new();
    authority.issue(&broker, "broker");
    broker.write("authority.pem", &authority.pem());
    broker.up();
    let body = r#"{"delay": "1h"}"#;
    broker.api().call("PUT", "t/timers/k", body).assert_problem(403, "forbidden", "over TLS only");

    let bytes = "tls.client.trustCertPath=authority.pem".into();
    let settings = ConfigSource::of_file(Some(broker.conf()), bytes).parse().unwrap().security.tls;
    let session =
        ClientConnection::new(duemq_host::tls::client(&settings).unwrap(), broker.ip.into()).unwrap();
    let api = broker.api().with("Host", "mq.example.com");
    let mut stream = StreamOwned::new(session, api.connect());
    stream.write_all((api.head("PUT", "t/timers/k", body.len()) + body).as_bytes()).unwrap();
    assert_eq!(HttpResponse::read(stream).ok()["repeated"], false);
}
