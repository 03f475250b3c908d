//! The gateway in its unit's sandbox.

use duemq_gateway::proto::{Message, Resource, SendMessageRequest, SystemProperties};
use prost::Message as _;

use crate::broker::THREE_LEVELS;
use crate::host::{Host, eventually};

/// Sends a message over gRPC to a new topic, and reads it over remoting.
#[track_caller]
fn assert_gateway_serves(host: &Host, url: &str) {
    let topic = format!("t{}", fastrand::u32(..));
    let message = Message {
        topic: Resource::named(&topic),
        system: Some(SystemProperties { message_id: topic.clone(), ..SystemProperties::default() }),
        body: "hello".into(),
        ..Message::default()
    };
    let request = SendMessageRequest { messages: vec![message] }.encode_to_vec();
    host.write("/run/request", [&[0][..], &(request.len() as u32).to_be_bytes(), &request].concat());
    let options = "--silent --insecure --noproxy '*' --http2-prior-knowledge --data-binary @/run/request";
    let headers = "-H content-type:application/grpc -H x-mq-client-id:curl";
    let send = format!("curl {options} {headers} {url}/apache.rocketmq.v2.MessagingService/SendMessage");
    eventually("the gateway answers", || host.succeeds(&send));
    assert_eq!(host.consume_one(&topic), "hello");
}

#[test]
fn the_gateway_serves_with_and_without_tls_and_follows_the_configuration() {
    let host = Host::with_broker(THREE_LEVELS);
    assert_gateway_serves(&host, "http://127.0.0.1:8081");
    host.replace("gateway", "KILL");
    assert_gateway_serves(&host, "https://127.0.0.1:8081");

    host.edit_config(&format!("{THREE_LEVELS}gatewayAddress=off"));
    host.run("systemctl restart duemq-ingest");
    eventually("the gateway has ended", || host.property("gateway", "ActiveState") == "inactive");
    host.wait_until_well();

    host.edit_config(&format!("{THREE_LEVELS}gatewayAddress=127.0.0.2:18081"));
    host.run("systemctl restart duemq-ingest");
    assert_gateway_serves(&host, "http://127.0.0.2:18081");
}
