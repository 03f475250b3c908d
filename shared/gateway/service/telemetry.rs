//! A client's telemetry stream. The client sends its settings on it, and the gateway answers those and asks
//! about transactions. Its end tells that the client has gone.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duemq_model::access::Perm;
use futures_util::stream::{self, BoxStream};
use prost::Message;
use tokio::sync::mpsc;
use tonic::Streaming;

use super::settings::Role;
use super::{Gateway, Method, decode};
use crate::call::Call;
use crate::memory::Reservation;
use crate::proto::{Settings, Status, TelemetryCommand, code};
use crate::refusal::Refusal;
use crate::upstream::Target;

/// Commands that wait for the client to read them. A broker asks about up to 512 transactions at a time.
const UNSENT_COMMANDS: usize = 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// The way to a client. The stream ends when the last copy of this is dropped, or with an error.
#[derive(Clone)]
pub struct Outbox(mpsc::Sender<Result<(Bytes, Reservation), Box<tonic::Status>>>);

impl Outbox {
    /// Fails rather than waits for a client that does not read.
    pub fn offer(&self, call: &Call, command: &TelemetryCommand) -> Result<(), Refusal> {
        let memory = call.connection.memory.reserve(command.encoded_len())?;
        let offered = self.0.try_send(Ok((command.encode_to_vec().into(), memory)));
        offered.map_err(|_| {
            Refusal::new(code::TOO_MANY_REQUESTS, "the client does not read its telemetry stream")
        })
    }

    pub fn is_same(&self, other: &Outbox) -> bool {
        self.0.same_channel(&other.0)
    }
}

impl Gateway {
    pub fn open_telemetry(
        self: &Arc<Self>,
        call: Call,
        mut commands: Streaming<Bytes>,
    ) -> BoxStream<'static, Result<Bytes, tonic::Status>> {
        let (sender, mut unsent) = mpsc::channel(UNSENT_COMMANDS);
        let outbox = Outbox(sender);
        let gateway = self.clone();
        tokio::spawn(async move {
            if let Err(refusal) = gateway.follow_stream(&call, &mut commands, &outbox).await {
                gateway.note_refusal(&call.connection, Method::Telemetry, &refusal);
                // If there is no room for the cause, the stream ends without it.
                let _ = outbox.0.try_send(Err(Box::new(refusal.grpc_status())));
            }
            gateway.producers.remove_stream(&call, &outbox);
            gateway.renewals.note_gone(&call);
        });
        Box::pin(stream::poll_fn(move |context| {
            let next = unsent.poll_recv(context);
            next.map(|next| next.map(|item| item.map(|(command, _memory)| command).map_err(|status| *status)))
        }))
    }

    /// Returns when the client has closed its side, or has gone.
    async fn follow_stream(
        &self,
        call: &Call,
        commands: &mut Streaming<Bytes>,
        outbox: &Outbox,
    ) -> Result<(), Refusal> {
        while let Ok(Some(command)) = commands.message().await {
            let Some(settings) = decode::<TelemetryCommand>(command)?.settings else { continue };
            let role = Role::of(settings)?;
            let Some(answer) = self.await_settings(call, &role, outbox).await? else { break };
            if matches!(role, Role::Producer { .. }) {
                self.producers.add(call, outbox);
            }
            outbox.offer(
                call,
                &TelemetryCommand { status: Status::ok(), settings: Some(answer), check: None },
            )?;
            if let Role::Producer { topics } = &role {
                self.register_topics(call, topics, outbox).await;
            }
        }
        Ok(())
    }

    /// Some SDKs never open a second stream, so this one outlasts a broker's restart.
    /// `None` if the client has gone meanwhile.
    async fn await_settings(
        &self,
        call: &Call,
        role: &Role,
        outbox: &Outbox,
    ) -> Result<Option<Settings>, Refusal> {
        while !outbox.0.is_closed() {
            match self.settings_for(call, role).await {
                Err(refusal) if refusal.is_passing() => tokio::time::sleep(RETRY_INTERVAL).await,
                answered => return answered.map(Some),
            }
        }
        Ok(None)
    }

    /// Only a producer that may send to a topic is asked about its transactions.
    async fn register_topics(&self, call: &Call, topics: &[String], outbox: &Outbox) {
        for topic in topics {
            while !self.producers.has_topic(call, topic) && !outbox.0.is_closed() {
                match self.upstream.check_access(&Target::Home, call, topic, Perm::PUB).await {
                    Err(refusal) if refusal.is_passing() => tokio::time::sleep(RETRY_INTERVAL).await,
                    Err(_) => break,
                    Ok(()) => {
                        self.producers.note_topic(call, topic);
                        break;
                    }
                }
            }
        }
    }
}
