//! Reading a group's dead letters, and replaying or purging them.

use anyhow::{Context, Result, ensure};
use duemq_client::Client;
use duemq_model::admin::{POSITIONS_PER_REQUEST, RemoveDeadLetters};
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::properties::{KEYS, ORIGINAL_ID, RETRY_TOPIC, TAGS};
use duemq_remoting::codes::request;
use duemq_remoting::message::Received;
use serde::Serialize;

use crate::message::{message_id, offset_id, split_keys};
use crate::requests::{group_report, request_one, tools_pull};
use crate::text::message_count;

/// How many characters of a body fit in a table's cell.
pub const BODY_CHARS_IN_A_TABLE: usize = 60;
const MESSAGES_PER_PULL: u16 = 128;

/// A dead letter as `duemq dlq list` and the console show it.
#[derive(Serialize)]
pub struct DeadLetterRow {
    pub msg_id: String,
    pub offset_msg_id: String,
    /// The topic that the message was first sent to.
    pub topic: Option<String>,
    pub tag: Option<String>,
    pub keys: Vec<String>,
    pub reconsume_times: i32,
    pub born_ms: i64,
    pub died_ms: i64,
    /// The body's start. Bytes that are not UTF-8 show as U+FFFD.
    pub body: String,
}

impl DeadLetterRow {
    /// Describes `letter`, with up to `body_chars_max` characters of its body.
    pub fn new(letter: &Received, body_chars_max: usize) -> DeadLetterRow {
        let body = letter.plain_body().unwrap_or_else(|_| letter.body.clone());
        DeadLetterRow {
            msg_id: message_id(letter),
            offset_msg_id: offset_id(letter.store_host, letter.position),
            topic: letter.property(RETRY_TOPIC).map(String::from),
            tag: letter.property(TAGS).map(String::from),
            keys: split_keys(letter.property(KEYS)),
            reconsume_times: letter.reconsume_times,
            born_ms: letter.born_millis,
            died_ms: letter.store_millis,
            body: String::from_utf8_lossy(&body).chars().take(body_chars_max).collect(),
        }
    }
}

/// Which dead letters are meant.
pub struct DeadLetterSelection<'a> {
    pub group: &'a str,
    /// Any of a message's ids. Without one, all of the group's dead letters are meant.
    pub id: Option<&'a str>,
}

/// A dead letter's place in its group's topic.
#[derive(Clone, Copy, Default)]
pub struct DeadLetterPlace {
    pub queue: u16,
    pub offset: u64,
}

/// Up to `count_max` of the dead letters in `topic` from a place on, and the place of the one after them.
pub fn read_dead_letters(
    client: &mut Client,
    topic: &str,
    from: DeadLetterPlace,
    count_max: usize,
) -> Result<(Vec<DeadLetterRow>, Option<DeadLetterPlace>)> {
    let queue_count = client.read_queues(topic)?.unwrap_or(0);
    let mut rows = Vec::new();
    for queue in from.queue..queue_count {
        let end = client.offset(request::MAX_OFFSET, topic, queue, &[])?;
        let mut offset = if queue == from.queue { from.offset } else { 0 };
        while offset < end {
            let wanted = (count_max + 1 - rows.len()).min(MESSAGES_PER_PULL.into()) as u16;
            let pulled = client.pull(&tools_pull(topic, queue, offset, wanted))?;
            ensure!(pulled.next_offset > offset, "the dispatcher or delivery is not answering");
            offset = pulled.next_offset;
            for letter in &pulled.messages {
                if rows.len() == count_max {
                    return Ok((rows, Some(DeadLetterPlace { queue, offset: letter.offset })));
                }
                rows.push(DeadLetterRow::new(letter, BODY_CHARS_IN_A_TABLE));
            }
        }
    }
    Ok((rows, None))
}

/// The dead letter at one place in `topic`, unless it has been removed.
pub fn read_dead_letter(
    client: &mut Client,
    topic: &str,
    place: DeadLetterPlace,
) -> Result<Option<DeadLetterRow>> {
    let pulled = client.pull(&tools_pull(topic, place.queue, place.offset, 1))?;
    let letter = pulled.messages.iter().find(|letter| letter.offset == place.offset);
    Ok(letter.map(|letter| DeadLetterRow::new(letter, BODY_CHARS_IN_A_TABLE)))
}

impl DeadLetterSelection<'_> {
    /// Counts the selected dead letters.
    pub fn count(&self, client: &mut Client) -> Result<u64> {
        self.visit_pages(client, u64::MAX, |_, _| Ok(()))
    }

    /// Removes the selected dead letters and returns how many. With `replay`, the group gets each again.
    pub fn remove(&self, client: &mut Client, replay: bool) -> Result<u64> {
        let mut removed = 0;
        let visited = self.visit_pages(client, u64::MAX, |client, page| {
            // One request at a time, or one that waits for the disk would be overtaken.
            for letters in page.chunks(POSITIONS_PER_REQUEST) {
                let positions = letters.iter().map(|letter| letter.position).collect();
                let removal = RemoveDeadLetters { group: self.group.into(), positions, replay };
                removed += request_one::<u64>(client, request::DEAD_LETTERS, &removal)?;
            }
            Ok(())
        });
        visited.with_context(|| format!("stopped after {}", message_count(removed)))?;
        Ok(removed)
    }

    /// Calls `visit` with each page until it has had `enough` dead letters, and returns how many it has had.
    ///
    /// Only what a queue holds at the start is visited, so a replay ends even if its messages die again.
    pub fn visit_pages(
        &self,
        client: &mut Client,
        enough: u64,
        mut visit: impl FnMut(&mut Client, &[Received]) -> Result<()>,
    ) -> Result<u64> {
        let topic = &format!("{DEAD_LETTER_PREFIX}{}", self.group);
        let Some(queue_count) = client.read_queues(topic)? else {
            // The group has never had a dead letter, or it does not exist, which is an error.
            group_report(client, self.group)?;
            return Ok(0);
        };
        let mut count = 0;
        for queue in 0..queue_count {
            let end = client.offset(request::MAX_OFFSET, topic, queue, &[])?;
            let mut offset = 0;
            while offset < end && count < enough {
                let mut pulled = client.pull(&tools_pull(topic, queue, offset, MESSAGES_PER_PULL))?;
                ensure!(pulled.next_offset > offset, "the dispatcher or delivery is not answering");
                offset = pulled.next_offset;
                pulled.messages.retain(|letter| letter.offset < end && self.includes(letter));
                count += pulled.messages.len() as u64;
                visit(client, &pulled.messages)?;
            }
        }
        Ok(count)
    }

    fn includes(&self, letter: &Received) -> bool {
        let Some(id) = self.id.map(str::trim) else { return true };
        // After a failover, the broker's id has another address, so only its position is compared.
        let own_id = offset_id(letter.store_host, letter.position);
        let is_own_id = id.len() == own_id.len() && id.ends_with(&format!("{:016X}", letter.position.0));
        is_own_id || id == message_id(letter) || id == letter.property(ORIGINAL_ID).unwrap_or_default()
    }
}
