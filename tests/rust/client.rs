//! The stock `rocketmq-client-rust` against a real broker.

// The client's futures are nested deeper than the compiler follows by default.
#![recursion_limit = "512"]

mod broker;

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use rocketmq_client_rust::{
    ClientResult, ClientRuntime, ClientRuntimeConfig, ConsumeConcurrentlyContext, ConsumeConcurrentlyStatus,
    DefaultMQProducer, DefaultMQPushConsumer, MQPushConsumer, MessageListenerConcurrently, SendStatus,
    TelemetryHandle,
};
use rocketmq_model::common::message::message_ext::MessageExt;
use rocketmq_model::common::message::message_single::Message;
use rocketmq_runtime::{RuntimeConfig, RuntimeOwner};

use broker::Broker;

const TOPIC: &str = "order-timeouts";
/// Only a broken broker gets near this.
const GENEROUS: Duration = Duration::from_secs(90);
/// The client's default of 3 s would be a timing assertion on a busy machine.
const SEND_TIMEOUT_MS: u64 = 15_000;

struct Arrival {
    body: String,
    attempt: i32,
    at: Instant,
}

/// Passes on what it gets, and fails the first attempt at the body "flaky".
struct Inbox(Sender<Arrival>);

impl MessageListenerConcurrently for Inbox {
    fn consume_message(
        &self,
        messages: &[&MessageExt],
        _: &ConsumeConcurrentlyContext,
    ) -> ClientResult<ConsumeConcurrentlyStatus> {
        // The client hands over one message at a time, unless it is told otherwise.
        let body = String::from_utf8(messages[0].body().unwrap().into()).unwrap();
        let attempt = messages[0].reconsume_times();
        let fails = body == "flaky" && attempt == 0;
        self.0.send(Arrival { body, attempt, at: Instant::now() }).unwrap();
        Ok(if fails {
            ConsumeConcurrentlyStatus::ReconsumeLater
        } else {
            ConsumeConcurrentlyStatus::ConsumeSuccess
        })
    }
}

#[test]
fn levels_timers_and_retries_arrive_by_their_tag_and_not_early() -> ClientResult<()> {
    let broker = Broker::start("1s 2s 3s");
    broker.create_topic(TOPIC);
    let owner = RuntimeOwner::plan(RuntimeConfig::default()).unwrap().build().unwrap();
    let context = owner.root_context().component("client");
    let runtime = ClientRuntime::try_new(context, ClientRuntimeConfig::default(), TelemetryHandle::noop())?;
    let (arrived, arrivals) = mpsc::channel();

    let (mut consumer, mut producer, before) = owner.block_on(async {
        let mut consumer = DefaultMQPushConsumer::builder(runtime.clone())
            .consumer_group("closers")
            .name_server_addr(broker.name_server.as_str())
            .build();
        consumer.subscribe(TOPIC, "unpaid").await?;
        consumer.register_message_listener_concurrently(Inbox(arrived));
        consumer.start().await?;
        let mut producer = DefaultMQProducer::builder(runtime.clone())
            .producer_group("shop")
            .name_server_addr(broker.name_server.as_str())
            .build();
        producer.start().await?;

        let before = Instant::now();
        let message = |body: &str| Message::builder().topic(TOPIC).tags("unpaid").body_slice(body.as_bytes());
        for message in [
            message("other tag").tags("paid"),
            message("level").delay_level(2),
            message("timer").delay_millis(2500),
            message("flaky"),
        ] {
            let result = producer.send_with_timeout(message.build_unchecked(), SEND_TIMEOUT_MS).await?;
            assert_eq!(result.unwrap().send_status, SendStatus::SendOk);
        }
        ClientResult::Ok((consumer, producer, before))
    })?;

    // Each is a body, its attempt, and the milliseconds before which it may not arrive.
    // A first retry has level 3.
    let mut expected = vec![("flaky", 0, 0), ("level", 0, 2000), ("timer", 0, 2500), ("flaky", 1, 3000)];
    while !expected.is_empty() {
        let Arrival { body, attempt, at } = arrivals.recv_timeout(GENEROUS).expect("another message");
        let found = expected.iter().position(|&(text, number, _)| text == body && number == attempt);
        let (_, _, delay_ms) =
            expected.remove(found.unwrap_or_else(|| panic!("attempt {attempt} at {body:?} is a stranger")));
        assert!(at >= before + Duration::from_millis(delay_ms), "{body:?} is early");
    }

    owner.block_on(async {
        consumer.shutdown().await;
        producer.shutdown().await;
        runtime.shutdown().await;
    });
    Ok(())
}
