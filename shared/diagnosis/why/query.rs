//! What `duemq why` is asked.

use anyhow::{Result, bail, ensure};
use duemq_model::diagnostics::MessageName;
use duemq_model::limits;
use serde::{Deserialize, Serialize};

use crate::localized::localized;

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
            _ => bail!(localized!(
                "give a message's id, or its topic and key",
                "请给出消息的 ID，或它的主题和 key。"
            )),
        };
        checked_word(word_of(&name))?;
        Ok(name)
    }
}

/// The id or the key in `text`, without the spaces that pasting adds.
pub fn checked_word(text: &str) -> Result<&str> {
    let word = text.trim();
    let len_max = limits::QUERIED_KEY;
    ensure!(
        (1..=len_max).contains(&word.len()) && !word.contains(' '),
        localized!(
            "an id or a key is one word of up to {len_max} bytes",
            "ID 或 key 不能含有空格，且最长 {len_max} 字节。"
        )
    );
    Ok(word)
}

/// The id or the business key, whichever `name` holds.
pub fn word_of(name: &MessageName) -> &str {
    let (MessageName::Id(word) | MessageName::Key { key: word, .. }) = name;
    word
}
