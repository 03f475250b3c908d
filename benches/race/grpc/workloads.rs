//! The loads of the gRPC benchmark. Each has a new topic and a new group, and checks what it receives.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use duemq_client::Client;
use duemq_client::bench::DeliveryFaults;
use duemq_gateway::proto::*;
use duemq_host::clock::wall_time;
use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use futures_util::future::{join, join_all, select_all};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep_until;

use crate::race::brokers::BrokerUnderTest;
use crate::support::grpc::*;
use crate::support::{wait_for, wait_until};

const CONNECTIONS: usize = 4;
const SENDS_IN_FLIGHT_EACH: usize = 16;
const RECEIVES_IN_FLIGHT_EACH: usize = 2;
const BODY_BYTES: usize = 1024;
/// Bounds the bytes of a round on a fast machine.
const SENDS_MAX: u64 = 500_000;
/// The messages whose lateness is measured fall due this far apart, and this long after their request.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
const SAMPLE_DELAY: Duration = Duration::from_secs(2);
/// What has not come after so long without any other message is missing.
const SILENCE_MAX: Duration = Duration::from_secs(30);

/// Connections to one broker, as simple consumers of a topic that has nothing in it yet.
pub struct Workbench {
    /// Of both the topic and the group.
    name: String,
    /// Drives the load and its connections on the caller's thread, so that no call changes threads.
    runtime: Runtime,
    channels: Vec<Channel>,
    /// For what is not measured. All connections have its client id, and so its settings.
    client: GrpcClient,
    /// As the route has it. RocketMQ wants its own broker's name back.
    queue: MessageQueue,
    _stream: Telemetry,
}

impl Workbench {
    pub fn prepare(broker: &BrokerUnderTest, message_type: &str) -> Workbench {
        let name = format!("grpc-{:x}", fastrand::u64(..));
        create_topic_and_group(broker, &name, message_type);
        let address = broker.grpc_address();
        let client = wait_for("gRPC", || GrpcClient::connect(address, None).ok());
        // The gateway then does the work of recognising retries, as it does for that SDK.
        let client = client.with_header("x-mq-language", "JAVA").with_header("grpc-timeout", "60S");
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let connect = |_| {
            let mut channel = runtime.block_on(Channel::connect(address, None)).unwrap();
            channel.headers.clone_from(&client.channel.headers);
            channel
        };
        let channels = (0..CONNECTIONS).map(connect).collect();
        let queue = wait_for("the route", || client.route(&name).ok()?.pop());
        let mut settings = consumer_settings(client_type::SIMPLE_CONSUMER, &name);
        settings
            .subscription
            .as_mut()
            .unwrap()
            .entries
            .push(SubscriptionEntry { topic: Resource::named(&name) });
        let _stream = client.clone().with_header("grpc-timeout", "1H").start(settings).unwrap();
        let bench = Workbench { name, runtime, channels, client, queue, _stream };
        // A group that began later would start at the end of the queues.
        let first =
            ReceiveMessageRequest { polling_time: Some(Duration::ZERO.into()), ..bench.receive_request() };
        bench.client.receive(&first).unwrap();
        bench
    }

    fn receive_request(&self) -> ReceiveMessageRequest {
        ReceiveMessageRequest { queue: Some(self.queue.clone()), ..receive_request(&self.name, &self.name) }
    }

    /// Each connection's channel, `count` times.
    fn channels(&self, count: usize) -> impl Iterator<Item = &Channel> {
        self.channels.iter().flat_map(move |channel| std::iter::repeat_n(channel, count))
    }

    fn numbered(&self, number: u64) -> Message {
        static BODY: [u8; BODY_BYTES] = [b'x'; BODY_BYTES];
        let plain = Message { body: Bytes::from_static(&BODY), ..message(&self.name, "") };
        plain.with_property("number", &number.to_string())
    }

    /// Gives how many messages were sent, and how many of those in a second.
    pub fn send_for(&self, time: Duration) -> (u64, f64) {
        let sent = Cell::new(0);
        let started = Instant::now();
        let sender = async |channel| {
            while started.elapsed() < time && sent.get() < SENDS_MAX {
                send(channel, self.numbered(sent.replace(sent.get() + 1))).await;
            }
        };
        self.runtime.block_on(join_all(self.channels(SENDS_IN_FLIGHT_EACH).map(sender)));
        (sent.get(), sent.get() as f64 / started.elapsed().as_secs_f64())
    }

    /// Receives `count` messages, and acknowledges each by a call of its own as the SDKs do.
    /// Gives their faults, and how many were done in a second.
    pub fn consume(&self, count: u64) -> (DeliveryFaults, f64) {
        let started = Instant::now();
        let (faults, arrivals) = self.runtime.block_on(self.collect(count, true));
        (faults, arrivals.len() as f64 / started.elapsed().as_secs_f64())
    }

    /// In milliseconds, from each message's due time to its arrival.
    pub fn lateness_of_timers(&self, count: usize) -> (DeliveryFaults, Vec<f64>) {
        self.lateness(count, async |channel, number| {
            let due = Time::from_millis((wall_time() + SAMPLE_DELAY).millis());
            send(channel, self.numbered(number).due_at(due.millis())).await;
            (number, due)
        })
    }

    /// In milliseconds, from the end of each lease to the message's return. A lease's end is reckoned from
    /// before the request that sets it, so the way of that request counts as lateness.
    pub fn lateness_of_leases(&self, count: usize) -> (DeliveryFaults, Vec<f64>) {
        for number in 0..count {
            self.client.send(&self.numbered(number as u64)).unwrap();
        }
        let leased = self.client.gather(&self.receive_request(), count);
        self.lateness(count, async |channel, place| {
            let message = &leased[place as usize];
            let request = ChangeInvisibleDurationRequest {
                group: Resource::named(&self.name),
                topic: Resource::named(&self.name),
                receipt_handle: message.handle().into(),
                invisible_for: Some(SAMPLE_DELAY.into()),
                is_uncounted: None,
            };
            let due = wall_time() + SAMPLE_DELAY;
            checked(channel.call::<StatusReply>("ChangeInvisibleDuration", &request).await.unwrap().status)
                .unwrap();
            (number_of(message), due)
        })
    }

    /// `schedule` makes one message fall due, and gives its number and its due time.
    fn lateness(
        &self,
        count: usize,
        schedule: impl AsyncFn(&Channel, u64) -> (u64, Time),
    ) -> (DeliveryFaults, Vec<f64>) {
        let started = tokio::time::Instant::now();
        let scheduling = join_all((0..count as u32).map(async |place| {
            sleep_until(started + place * SAMPLE_INTERVAL).await;
            schedule(&self.channels[0], place.into()).await
        }));
        let (due_times, (mut faults, arrivals)) =
            self.runtime.block_on(join(scheduling, self.collect(count as u64, false)));
        let micros = due_times.iter().filter_map(|(number, due)| Some(arrivals.get(number)?.0 - due.0));
        let millis = Vec::from_iter(micros.map(|micros| micros as f64 / 1000.0));
        faults.early = millis.iter().filter(|&&late| late < 0.0).count() as u64;
        (faults, millis)
    }

    /// When each of `count` messages first arrived, by its number.
    async fn collect(&self, count: u64, acknowledges: bool) -> (DeliveryFaults, HashMap<u64, Time>) {
        let arrivals = RefCell::new(HashMap::new());
        let handled = Cell::new(0);
        let repeated = Cell::new(0);
        let last_arrival = Cell::new(Instant::now());
        let request = self.receive_request();
        let receiver = async |channel: &Channel| {
            while handled.get() < count && last_arrival.get().elapsed() < SILENCE_MAX {
                let messages =
                    received(channel.call_for_all("ReceiveMessage", &request).await.unwrap()).unwrap();
                let now = wall_time();
                let known_before = arrivals.borrow().len();
                for message in &messages {
                    arrivals.borrow_mut().entry(number_of(message)).or_insert(now);
                    last_arrival.set(Instant::now());
                }
                let new = arrivals.borrow().len() - known_before;
                repeated.set(repeated.get() + (messages.len() - new) as u64);
                if acknowledges {
                    join_all(messages.iter().map(|message| self.acknowledge(channel, message))).await;
                }
                handled.set(handled.get() + new as u64);
            }
        };
        // The other receivers wait in vain once one has seen the end.
        select_all(self.channels(RECEIVES_IN_FLIGHT_EACH).map(|channel| Box::pin(receiver(channel)))).await;
        let arrivals = arrivals.take();
        (
            DeliveryFaults { early: 0, missing: count - arrivals.len() as u64, repeated: repeated.get() },
            arrivals,
        )
    }

    async fn acknowledge(&self, channel: &Channel, message: &Message) {
        let mut request = ack_request(&self.name, &self.name, [message.handle()]);
        request.entries[0].message_id.clone_from(&message.system().message_id);
        checked(channel.call::<StatusReply>("AckMessage", &request).await.unwrap().status).unwrap();
    }
}

async fn send(channel: &Channel, message: Message) {
    let request = SendMessageRequest { messages: vec![message] };
    checked(channel.call::<StatusReply>("SendMessage", &request).await.unwrap().status).unwrap();
}

fn number_of(message: &Message) -> u64 {
    message.user_properties["number"].parse().unwrap()
}

fn create_topic_and_group(broker: &BrokerUnderTest, name: &str, message_type: &str) {
    let attributes = format!("+message.type={message_type}");
    let fields = [
        ("topic", name.into()),
        ("defaultTopic", TEMPLATE_TOPIC.into()),
        ("readQueueNums", 4.into()),
        ("writeQueueNums", 4.into()),
        ("perm", 6.into()),
        ("topicFilterType", "SINGLE_TAG".into()),
        ("order", "false".into()),
        ("attributes", attributes.as_str().into()),
    ];
    let admin = &mut Client::connect(broker.address).unwrap();
    admin.call(request::UPDATE_TOPIC, &fields, &[]).unwrap();
    admin.call(request::UPDATE_GROUP, &[], format!(r#"{{"groupName":"{name}"}}"#).as_bytes()).unwrap();
    // The proxy would remember that the topic has no route.
    wait_until("the name server", || {
        !Client::connect(broker.name_server).unwrap().route(name).unwrap().is_empty()
    });
}
