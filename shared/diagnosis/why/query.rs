//! What `duemq why` is asked.

use anyhow::{Result, bail, ensure};
use duemq_model::diagnostics::MessageName;
use duemq_model::limits;
use serde::{Deserialize, Serialize};

/// A message, named by its id or by its topic and key.
///
/// Other versions of duemq send and read this as JSON, and the console takes it from a URL's query.
#[derive(Serialize, Deserialize)]
pub struct WhyQuery {
    /// The client's id of the message, or the broker's.
    pub id: Option<String>,
    pub topic: Option<String>,
    pub key: Option<String>,
    /// The only consumer group to give a verdict for.
    pub group: Option<String>,
}

impl WhyQuery {
    /// The id or the key to look up, without the spaces that pasting adds.
    pub(super) fn message_name(&self) -> Result<MessageName> {
        let name = match (&self.id, &self.topic, &self.key) {
            (Some(id), ..) => MessageName::Id(id.trim().into()),
            (_, Some(topic), Some(key)) => {
                MessageName::Key { topic: topic.trim().into(), key: key.trim().into() }
            }
            _ => bail!("give a message's id, or its topic and key"),
        };
        let word = word_of(&name);
        ensure!(
            (1..=limits::QUERIED_KEY).contains(&word.len()) && !word.contains(' '),
            "an id or a key is one word of up to {} bytes",
            limits::QUERIED_KEY
        );
        Ok(name)
    }
}

/// The id or the business key, whichever `name` holds.
pub fn word_of(name: &MessageName) -> &str {
    let (MessageName::Id(word) | MessageName::Key { key: word, .. }) = name;
    word
}
