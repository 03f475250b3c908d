//! A small client of RocketMQ's gRPC protocol. `Channel` is asynchronous, and `GrpcClient` blocks.

mod channel;
mod requests;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::Engine;
use bytes::Bytes;
use duemq_gateway::proto::*;
use duemq_model::access::Secret;
use rustls::ClientConfig;
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;

pub use channel::{CallError, Channel, Replies, framed};
pub use requests::*;

use super::broker::{Broker, secret_of};
use super::{DEADLINE, wait_for};

/// One thread drives the connections of all tests.
static EXECUTOR: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

/// Waits for a future, and panics at the tests' deadline.
#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    EXECUTOR.block_on(async { tokio::time::timeout(DEADLINE, future).await }).expect("the call ends")
}

/// Runs a future in the background.
pub fn spawn<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> tokio::task::JoinHandle<T> {
    EXECUTOR.spawn(future)
}

/// A client with an id of its own. Its methods panic if a call fails outside its reply.
#[derive(Clone)]
pub struct GrpcClient {
    pub channel: Channel,
}

/// A telemetry stream, which ends when this is dropped.
pub struct Telemetry {
    /// The server's answer to the client's settings.
    pub settings: Settings,
    replies: Replies,
    _requests: mpsc::UnboundedSender<Bytes>,
}

impl Telemetry {
    pub fn next_check(&mut self) -> TransactionCheck {
        block_on(self.replies.next::<TelemetryCommand>()).unwrap().unwrap().check.unwrap()
    }

    /// Whether the server has sent anything that has not been read.
    pub fn has_command(&mut self) -> bool {
        let next = self.replies.next::<TelemetryCommand>();
        block_on(async { tokio::time::timeout(Duration::from_millis(100), next).await }).is_ok()
    }
}

impl Broker {
    /// A new connection to the gateway.
    pub fn grpc(&self) -> GrpcClient {
        GrpcClient::connect(self.gateway(), None).unwrap()
    }

    /// The same, with the keys that `write_acl` gives this account.
    pub fn grpc_of(&self, account: &str) -> GrpcClient {
        self.grpc().signed(account, &secret_of(account))
    }
}

impl GrpcClient {
    pub fn connect(address: SocketAddr, tls: Option<Arc<ClientConfig>>) -> io::Result<GrpcClient> {
        Ok(GrpcClient { channel: block_on(Channel::connect(address, tls))? })
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> GrpcClient {
        self.channel.set_header(name, value);
        self
    }

    pub fn signed(self, access_key: &str, secret: &str) -> GrpcClient {
        const DATE: &str = "20261229T165521Z";
        let signature = Secret::new(secret).sign(Vec::new(), DATE.as_bytes());
        let signature = base64::engine::general_purpose::STANDARD.decode(signature).unwrap();
        let hex: String = signature.iter().map(|byte| format!("{byte:02x}")).collect();
        let header =
            format!("MQv2-HMAC-SHA1 Credential={access_key}, SignedHeaders=x-mq-date-time, Signature={hex}");
        self.with_header("x-mq-date-time", DATE).with_header("authorization", &header)
    }

    pub fn try_call<R: prost::Message + Default>(
        &self,
        method: &str,
        request: &impl prost::Message,
    ) -> Result<R, CallError> {
        block_on(self.channel.call(method, request))
    }

    #[track_caller]
    pub fn call<R: prost::Message + Default>(&self, method: &str, request: &impl prost::Message) -> R {
        self.try_call(method, request).unwrap()
    }

    pub fn route(&self, topic: &str) -> Result<Vec<MessageQueue>, Status> {
        let endpoints =
            Endpoints { scheme: 3, addresses: vec![Address { host: "mapped.test".into(), port: 443 }] };
        let request = QueryRouteRequest { topic: Resource::named(topic), endpoints: Some(endpoints) };
        let reply: QueryRouteReply = self.call("QueryRoute", &request);
        checked(reply.status).map(|()| reply.queues)
    }

    pub fn send_all(&self, messages: &[Message]) -> SendMessageReply {
        self.call("SendMessage", &SendMessageRequest { messages: messages.into() })
    }

    pub fn send(&self, message: &Message) -> Result<SendResult, Status> {
        let mut reply = self.send_all(std::slice::from_ref(message));
        checked(reply.status).map(|()| reply.entries.remove(0))
    }

    /// Sends a cancel of the key's messages, and gives their number.
    pub fn cancel(&self, topic: &str, key: &str) -> Result<i64, Status> {
        self.send(&message(topic, "").with_property("DUEMQ_CANCEL_KEY", key)).map(|result| result.offset)
    }

    pub fn recall(&self, topic: &str, handle: &str) -> Result<String, Status> {
        let request = RecallMessageRequest { topic: Resource::named(topic), recall_handle: handle.into() };
        let reply: RecallMessageReply = self.call("RecallMessage", &request);
        checked(reply.status).map(|()| reply.message_id)
    }

    pub fn end_transaction(&self, topic: &str, id: &str, resolution: i32) -> Result<(), Status> {
        let request =
            EndTransactionRequest { topic: Resource::named(topic), transaction_id: id.into(), resolution };
        checked(self.call::<StatusReply>("EndTransaction", &request).status)
    }

    pub fn receive(&self, request: &ReceiveMessageRequest) -> Result<Vec<Message>, Status> {
        received(block_on(self.channel.call_for_all("ReceiveMessage", request)).unwrap())
    }

    /// Receives without waiting.
    pub fn poll(&self, group: &str, topic: &str) -> Vec<Message> {
        let polling_time = Some(Duration::ZERO.into());
        self.receive(&ReceiveMessageRequest { polling_time, ..receive_request(group, topic) }).unwrap()
    }

    /// Repeats a receive until at least `count` messages have come.
    #[track_caller]
    pub fn gather(&self, request: &ReceiveMessageRequest, count: usize) -> Vec<Message> {
        let mut messages = Vec::new();
        wait_for("the messages", || {
            messages.extend(self.receive(request).unwrap());
            (messages.len() >= count).then(|| std::mem::take(&mut messages))
        })
    }

    /// Waits for the one message that the topic has for the group.
    #[track_caller]
    pub fn receive_one(&self, group: &str, topic: &str) -> Message {
        let [message] = self.gather(&receive_request(group, topic), 1).try_into().unwrap();
        message
    }

    pub fn acknowledge(&self, group: &str, message: &Message) -> Result<(), Status> {
        let request = ack_request(group, Resource::name_of(&message.topic), [message.handle()]);
        checked(self.call::<AckMessageReply>("AckMessage", &request).status)
    }

    pub fn change_invisibility(&self, group: &str, message: &Message, time: Duration) -> Result<(), Status> {
        let request = ChangeInvisibleDurationRequest {
            group: Resource::named(group),
            topic: message.topic.clone(),
            receipt_handle: message.handle().into(),
            invisible_for: Some(time.into()),
            is_uncounted: None,
        };
        let reply: ChangeInvisibleDurationReply = self.call("ChangeInvisibleDuration", &request);
        assert_eq!(reply.receipt_handle, message.handle());
        checked(reply.status)
    }

    /// Opens a telemetry stream, and waits for the answer to these settings.
    pub fn start(&self, settings: Settings) -> Result<Telemetry, CallError> {
        let (requests, unsent) = mpsc::unbounded_channel();
        requests
            .send(framed(&TelemetryCommand { settings: Some(settings), ..TelemetryCommand::default() }))
            .unwrap();
        let mut replies = block_on(self.channel.begin_stream("Telemetry", unsent))?;
        let answer: TelemetryCommand = block_on(replies.next())?.unwrap();
        checked(answer.status).unwrap();
        Ok(Telemetry { settings: answer.settings.unwrap(), replies, _requests: requests })
    }
}

/// Fails unless the call was refused with this code, and with a text that contains `cause`.
#[track_caller]
pub fn assert_status<T: std::fmt::Debug>(outcome: Result<T, Status>, code: i32, cause: &str) {
    let status = outcome.unwrap_err();
    assert!(status.code == code && status.message.contains(cause), "{status:?} is not {code} with {cause:?}");
}

/// The bodies as text, sorted.
pub fn sorted_texts(messages: &[Message]) -> Vec<&str> {
    let mut texts = Vec::from_iter(messages.iter().map(MessageParts::text));
    texts.sort_unstable();
    texts
}
