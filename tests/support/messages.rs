//! Short ways to send and read.

use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_client::{Client, OutgoingMessage, PullRequest, succeeded};
use duemq_model::admin::{Action, ActionRequest, ActionResult, MessageSelector};
use duemq_model::properties;
use duemq_remoting::Refusal;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;

use super::DEADLINE;

pub fn join(pairs: &[(&str, &str)]) -> String {
    properties::join(pairs.iter().copied()).unwrap()
}

pub fn delay(level: u8) -> String {
    join(&[("DELAY", &level.to_string())])
}

/// To queue 0.
pub fn send(client: &mut Client, topic: &str, level: u8, body: &str) -> Result<()> {
    client
        .send(&OutgoingMessage {
            topic,
            properties: &delay(level),
            body: body.as_bytes(),
            ..OutgoingMessage::default()
        })
        .map(drop)
}

/// To queue 0. It returns the broker's id for the message.
pub fn send_with(
    client: &mut Client,
    topic: &str,
    properties: &[(&str, &str)],
    body: &str,
) -> Result<String> {
    let reply = client.send(&OutgoingMessage {
        topic,
        properties: &join(properties),
        body: body.as_bytes(),
        ..OutgoingMessage::default()
    })?;
    Ok(reply.text("msgId")?.into())
}

pub fn act(client: &mut Client, target: MessageSelector, action: Action) -> Result<ActionResult> {
    client.call_json(request::ACT, &ActionRequest { target, action })
}

pub fn send_back(client: &mut Client, group: &str, message: &Received, level: i32, most: i32) -> Result<()> {
    let fields = [
        ("group", group.into()),
        ("offset", message.position.0.into()),
        ("delayLevel", level.into()),
        ("maxReconsumeTimes", most.into()),
    ];
    client.call(request::SEND_BACK, &fields, &[]).map(drop)
}

/// For what `Client` does not let a request say, such as a stock client's language or version.
pub fn post_header(client: &mut Client, header: &serde_json::Value, body: &[u8]) {
    let header = header.to_string().into_bytes();
    let lengths = [4 + header.len() + body.len(), header.len()].map(|len| (len as u32).to_be_bytes());
    client.unsent().extend([lengths.as_flattened(), &header, body].concat());
}

pub fn key(topic: &str, key: &str) -> MessageSelector {
    MessageSelector::Key { topic: topic.into(), key: key.into() }
}

/// Sends the numbers below `count` to queue 0, each padded to `size` bytes, many at a time.
pub fn flood(client: &mut Client, topic: &str, level: u8, count: usize, size: usize) {
    flood_with(client, topic, count, size, |_| delay(level));
}

pub fn flood_with(
    client: &mut Client,
    topic: &str,
    count: usize,
    size: usize,
    mut properties: impl FnMut(usize) -> String,
) {
    let mut answered = 0;
    for number in 0..count {
        let mut body = number.to_string().into_bytes();
        body.resize(size.max(body.len()), b' ');
        client.post_send(
            Kind::Request,
            &OutgoingMessage {
                topic,
                properties: &properties(number),
                body: &body,
                ..OutgoingMessage::default()
            },
        );
        let allowed = if number + 1 == count {
            0
        } else if number % 256 == 0 {
            512
        } else {
            usize::MAX
        };
        while number + 1 - answered > allowed {
            succeeded(client.receive(DEADLINE).unwrap().expect("an answer")).unwrap();
            answered += 1;
        }
    }
}

pub fn pull(topic: &str, offset: u64) -> PullRequest<'_> {
    PullRequest {
        group: "tests",
        topic,
        queue: 0,
        offset,
        max_messages: 128,
        hold: Duration::ZERO,
        tags: Some("*"),
    }
}

/// Waits until queue 0 has `count` messages from `offset` on, and returns all that it has.
#[track_caller]
pub fn read(client: &mut Client, topic: &str, mut offset: u64, count: usize) -> Vec<Received> {
    let (mut messages, started) = (Vec::new(), Instant::now());
    loop {
        let hold = Duration::from_secs((messages.len() < count).into());
        let pulled = client.pull(&PullRequest { hold, ..pull(topic, offset) }).unwrap();
        if pulled.code == result::NOTHING_NEW && hold.is_zero() {
            return messages;
        }
        assert!(started.elapsed() < DEADLINE, "{topic} has {} of {count} messages", messages.len());
        offset = pulled.next_offset;
        messages.extend(pulled.messages);
    }
}

pub fn bodies(messages: &[Received]) -> Vec<&str> {
    messages.iter().map(|message| str::from_utf8(&message.body).unwrap().trim_end()).collect()
}

/// What `flood` sent.
pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// The start and end of queue 0.
pub fn bounds(client: &mut Client, topic: &str) -> (u64, u64) {
    [request::MIN_OFFSET, request::MAX_OFFSET].map(|code| client.offset(code, topic, 0, &[]).unwrap()).into()
}

#[track_caller]
pub fn assert_refused<T>(answer: Result<T>, code: i32, cause: &str) {
    let Err(error) = answer else { panic!("it was accepted, and should be refused with {cause:?}") };
    let refusal: Refusal = error.downcast().unwrap();
    assert!(refusal.code == code && refusal.cause.contains(cause), "{refusal:?}");
}
