//! What applications do by key: send once, move, stop retries, and any of that in a transaction.

mod conditions;
mod moves;
mod retries;
mod send_once;
mod transactions;

use duemq_client::{Client, ClientError, OutgoingMessage};
use duemq_model::admin::{Action, PendingMessage};
use duemq_remoting::Frame;
use duemq_remoting::codes::request;

use crate::support::messages::{act, join, key};
use crate::support::requests::batch_entry;

type Properties<'a> = &'a [(&'a str, &'a str)];

const IN_AN_HOUR: (&str, &str) = ("TIMER_DELAY_SEC", "3600");
const AT_ONCE: (&str, &str) = ("TIMER_DELAY_MS", "1");
const ORDER: (&str, &str) = ("KEYS", "order");
const CANCEL_ORDER: (&str, &str) = ("DUEMQ_CANCEL_KEY", "order");
const MOVE_ORDER: (&str, &str) = ("DUEMQ_MOVE_KEY", "order");

/// Sends to the topic `t`, and gives the whole response.
fn submit(client: &mut Client, properties: Properties, body: &str) -> Result<Frame<'static>, ClientError> {
    let properties = &join(properties);
    client.send(&OutgoingMessage { topic: "t", properties, body: body.as_bytes(), ..Default::default() })
}

/// How many messages a cancel or a move has taken.
fn count_of(client: &mut Client, properties: Properties) -> Result<u64, ClientError> {
    Ok(submit(client, properties, "")?.number("queueOffset")?)
}

/// Sends a batch to the topic `t`, and gives the broker's id for each of its messages.
fn submit_batch(client: &mut Client, messages: &[(Properties, &str)]) -> Result<Vec<String>, ClientError> {
    let mut body = Vec::new();
    for (properties, text) in messages {
        body.extend(batch_entry(0, &join(properties), text.as_bytes()));
    }
    let fields = [("b", "t".into()), ("e", 0.into()), ("m", "true".into())];
    Ok(client
        .call(request::SEND_BATCH, &fields, &body)?
        .text("msgId")?
        .split(',')
        .map(String::from)
        .collect())
}

/// What is pending under the key `order`, without open transactions.
fn pending_order(client: &mut Client) -> Vec<PendingMessage> {
    act(client, key("t", "order"), Action::Find).unwrap().pending
}
