//! Short ways to send, read and change messages. They use queue 0 of a topic.

use std::time::{Duration, Instant};

use duemq_client::{Client, ClientError, OutgoingMessage, PullRequest, succeeded};
use duemq_model::admin::{Action, ActionRequest, ActionResult, MessageSelector};
use duemq_model::properties;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;

use super::DEADLINE;

/// A flood stops to read acknowledgements after each so many sends.
const FLOOD_SENDS_PER_WRITE: usize = 256;
/// The flood goes on once no more than so many of its sends are unacknowledged.
const FLOOD_IN_FLIGHT: usize = 512;

/// Properties in their wire form, from names and values.
pub fn join(pairs: &[(&str, &str)]) -> String {
    properties::join(pairs.iter().copied()).unwrap()
}

/// The properties of a message that has a delay level and nothing else.
pub fn delay(level: u8) -> String {
    join(&[("DELAY", &level.to_string())])
}

/// Sends a message with a delay level. Level 0 is no delay.
pub fn send(client: &mut Client, topic: &str, level: u8, body: &str) -> Result<(), ClientError> {
    let properties = &delay(level);
    client.send(&OutgoingMessage { topic, properties, body: body.as_bytes(), ..Default::default() })?;
    Ok(())
}

/// Sends a message with these properties, and returns the broker's id for it.
pub fn send_with(
    client: &mut Client,
    topic: &str,
    properties: &[(&str, &str)],
    body: &str,
) -> Result<String, ClientError> {
    let properties = &join(properties);
    let message = OutgoingMessage { topic, properties, body: body.as_bytes(), ..Default::default() };
    Ok(client.send(&message)?.text("msgId")?.into())
}

/// The position in the log that one of the broker's message ids ends with.
pub fn position_in(id: &str) -> u64 {
    u64::from_str_radix(&id[id.len() - 16..], 16).unwrap()
}

/// Sends `count` messages, many at a time. Each body is its number, padded with spaces to `size` bytes.
pub fn flood(client: &mut Client, topic: &str, level: u8, count: usize, size: usize) {
    flood_with(client, topic, count, size, |_| delay(level));
}

/// Like `flood`, with the properties that `properties_of` gives each number.
pub fn flood_with(
    client: &mut Client,
    topic: &str,
    count: usize,
    size: usize,
    mut properties_of: impl FnMut(usize) -> String,
) {
    let mut in_flight = 0;
    for number in 0..count {
        let mut body = number.to_string().into_bytes();
        body.resize(size.max(body.len()), b' ');
        let properties = &properties_of(number);
        client.post_send(
            Kind::Request,
            &OutgoingMessage { topic, properties, body: &body, ..Default::default() },
        );
        in_flight += 1;
        while number % FLOOD_SENDS_PER_WRITE == 0 && in_flight > FLOOD_IN_FLIGHT {
            await_success(client);
            in_flight -= 1;
        }
    }
    for _ in 0..in_flight {
        await_success(client);
    }
}

/// Reads the next frame, which has to report success.
#[track_caller]
pub fn await_success(client: &mut Client) {
    succeeded(client.receive(DEADLINE).unwrap().expect("a reply")).unwrap();
}

/// The bodies that a flood of `count` messages has, without their padding.
pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// A pull by the group `tests` that is answered at once.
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

/// Waits until the queue has `count` messages from `offset` on, and returns all that it has from there.
#[track_caller]
pub fn read(client: &mut Client, topic: &str, mut offset: u64, count: usize) -> Vec<Received> {
    let started = Instant::now();
    let mut messages = Vec::new();
    loop {
        let has_enough = messages.len() >= count;
        let hold = if has_enough { Duration::ZERO } else { Duration::from_secs(1) };
        let pulled = client.pull(&PullRequest { hold, ..pull(topic, offset) }).unwrap();
        if has_enough && pulled.code == result::NOTHING_NEW {
            return messages;
        }
        assert!(started.elapsed() < DEADLINE, "{topic} has {} of {count} messages", messages.len());
        offset = pulled.next_offset;
        messages.extend(pulled.messages);
    }
}

/// The bodies as text, without a flood's padding.
pub fn bodies(messages: &[Received]) -> Vec<&str> {
    messages.iter().map(|message| str::from_utf8(&message.body).unwrap().trim_end()).collect()
}

/// The offsets at which the queue starts and ends.
pub fn bounds(client: &mut Client, topic: &str) -> (u64, u64) {
    let start = client.offset(request::MIN_OFFSET, topic, 0, &[]).unwrap();
    let end = client.offset(request::MAX_OFFSET, topic, 0, &[]).unwrap();
    (start, end)
}

/// Sends a message back for a retry, as a consumer does that has failed to handle it.
pub fn send_back(
    client: &mut Client,
    group: &str,
    message: &Received,
    level: i32,
    max_retries: i32,
) -> Result<(), ClientError> {
    let fields = [
        ("group", group.into()),
        ("offset", message.position.0.into()),
        ("delayLevel", level.into()),
        ("maxReconsumeTimes", max_retries.into()),
    ];
    client.call(request::SEND_BACK, &fields, &[])?;
    Ok(())
}

/// Finds, cancels or reschedules pending messages, as the command line does.
pub fn act(
    client: &mut Client,
    target: MessageSelector,
    action: Action,
) -> Result<ActionResult, ClientError> {
    client.call_json(request::ACT, &ActionRequest { target, action })
}

/// The target for `act` that names every message of a topic with this key.
pub fn key(topic: &str, key: &str) -> MessageSelector {
    MessageSelector::Key { topic: topic.into(), key: key.into() }
}

/// Fails unless the broker refused the request with this code, and with a text that contains `cause`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, ClientError>, code: i32, cause: &str) {
    match outcome {
        Ok(_) => panic!("it was accepted, and should be refused with {cause:?}"),
        Err(ClientError::Refused(refusal)) => {
            assert!(refusal.code == code && refusal.cause.contains(cause), "{refusal:?}");
        }
        Err(error) => panic!("it should be refused with {cause:?}, and failed with {error:?}"),
    }
}
