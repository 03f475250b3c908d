//! The handle by which a 5.x client recalls a message. The client reads it too, to find the broker.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;

pub struct Handle {
    pub topic: String,
    pub broker: String,
    /// The client's id for the message, or else the broker's.
    pub id: String,
}

impl Handle {
    pub fn encode(topic: &str, broker: &str, due_millis: i64, id: &str) -> String {
        URL_SAFE.encode(format!("v1 {topic} {broker} {} {id}", due_millis + 1))
    }

    pub fn decode(handle: &str) -> Option<Handle> {
        let text = String::from_utf8(URL_SAFE.decode(handle).ok()?).ok()?;
        let ["v1", topic, broker, _due, id] = text.splitn(5, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Handle { topic: topic.into(), broker: broker.into(), id: id.into() })
    }
}
