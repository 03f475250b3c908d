//! Checks the messages of a send, and gives them the broker's form.

use std::io::Read;

use bytes::{Buf, Bytes};
use duemq_core::command::BatchEntry;
use duemq_model::limits as broker_limits;
use duemq_model::message_type::MessageType;
use duemq_model::names::check_topic_name;
use duemq_model::properties::{
    self, CANCEL_ID, CANCEL_KEY, CHECK_AFTER_SECONDS, DEDUP_KEY, DEDUP_QUERY, DELIVER_MILLIS, KEYS,
    MESSAGE_GROUP, MOVE_KEY, PRODUCER_GROUP, REPLACE_KEY, TAGS, TRANSACTION, UNIQUE_KEY,
};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use prost::Message as _;

use super::{BORN_HOST, PRODUCER_GROUP_PREFIX, TRACE_CONTEXT, is_system_name};
use crate::limits;
use crate::proto::{Message, Resource, SystemProperties, code, encoding};
use crate::refusal::Refusal;

/// The numbers of `SendMessageRequest::messages` and of `Message::body`.
const MESSAGES_FIELD: u64 = 1;
const BODY_FIELD: u64 = 4;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A message that has passed the gateway's checks, or those of its ingest.
#[derive(Clone)]
pub struct IncomingMessage {
    pub topic: String,
    pub id: String,
    pub message_type: MessageType,
    pub message_group: Option<String>,
    pub keyed_action: Option<KeyedAction>,
    /// The key under which the message is to be stored only once.
    pub dedup_key: Option<String>,
    pub born_millis: i64,
    /// The application's own. Only remoting has it.
    pub flag: i32,
    /// They hold nothing that differs between two attempts of one send, so the broker can recognise a retry.
    pub properties: String,
    pub body: Bytes,
    /// Until `unpack_bodies`.
    pub is_packed: bool,
}

/// What a send does about the messages of a key.
#[derive(Clone)]
pub enum KeyedAction {
    Cancel,
    /// RocketMQ's marker, which only remoting has.
    CancelById,
    /// It only asks whether a message has had this send-once key.
    Ask(String),
    Move,
    Replace(String),
}

/// Reads a `SendMessageRequest`. It has at least one message.
///
/// Each message is measured before it is decoded, as two bytes can stand for a structure of hundreds.
pub fn read_send(mut request: Bytes) -> Result<Vec<IncomingMessage>, Refusal> {
    let wrong_count = || {
        Refusal::new(
            code::BAD_REQUEST,
            format!("a send has 1 to {} messages", broker_limits::MESSAGES_PER_BATCH),
        )
    };
    let mut messages = Vec::new();
    while let Some(encoded) = next_field(&mut request, MESSAGES_FIELD)? {
        if messages.len() == broker_limits::MESSAGES_PER_BATCH {
            return Err(wrong_count());
        }
        let body_len = next_field(&mut encoded.clone(), BODY_FIELD)?.map_or(0, |body| body.len());
        if encoded.len() - body_len > limits::MESSAGE_WITHOUT_BODY {
            return Err(properties_too_large());
        }
        let message = IncomingMessage::new(Message::decode(encoded).map_err(Refusal::malformed_request)?)?;
        if message.body.is_empty() && message.is_for_delivery() {
            return Err(Refusal::new(code::BODY_EMPTY, "the body is empty"));
        }
        messages.push(message);
    }
    if messages.is_empty() { Err(wrong_count()) } else { Ok(messages) }
}

/// Takes fields off the start of an encoded message, up to the next that has this number and a length.
fn next_field(input: &mut Bytes, number: u64) -> Result<Option<Bytes>, Refusal> {
    let malformed = || Refusal::new(code::BAD_REQUEST, "the request is not protobuf");
    let varint = |input: &mut Bytes| prost::decode_length_delimiter(input).map_err(|_| malformed());
    while input.has_remaining() {
        let key = varint(input)?;
        let (len, has_length) = match key & 7 {
            0 => (varint(input).map(|_| 0)?, false),
            1 => (8, false),
            2 => (varint(input)?, true),
            5 => (4, false),
            _ => return Err(malformed()),
        };
        if len > input.len() {
            return Err(malformed());
        }
        let value = input.split_to(len);
        if has_length && key as u64 >> 3 == number {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

impl IncomingMessage {
    pub fn new(message: Message) -> Result<IncomingMessage, Refusal> {
        let topic = Resource::name_of(&message.topic);
        check_topic_name(topic).map_err(|error| Refusal::bad_name(code::BAD_TOPIC, error))?;
        let system = message.system.unwrap_or_default();
        check_system_properties(&system)?;
        let user_properties =
            message.user_properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        check_user_properties(user_properties.clone(), &system)?;

        let message_type = type_of(&system)?;
        let mut properties = system_properties(&system);
        if message_type == MessageType::Transaction {
            add_transaction(&mut properties, topic, &system)?;
        }
        let mut incoming = IncomingMessage {
            topic: topic.into(),
            message_type,
            keyed_action: None,
            dedup_key: None,
            born_millis: system.born_time.unwrap_or_default().millis_rounded_up(),
            flag: 0,
            properties,
            body: message.body,
            is_packed: system.body_encoding == encoding::GZIP,
            id: system.message_id,
            message_group: system.message_group.filter(|group| !group.is_empty()),
        };
        for (name, value) in user_properties {
            incoming.add_property(name, value);
        }
        Ok(incoming)
    }

    /// A message of remoting. Ingest has checked it, and it goes on as it is.
    pub fn handed_over(topic: &str, born_millis: i64, entry: BatchEntry) -> IncomingMessage {
        let property = |name| properties::get(entry.properties, name).map(String::from);
        let mut incoming = IncomingMessage {
            topic: topic.into(),
            id: property(UNIQUE_KEY).unwrap_or_default(),
            // A topic's type does not bind remoting, and no transaction's send is handed over.
            message_type: MessageType::Normal,
            message_group: property(MESSAGE_GROUP),
            keyed_action: None,
            dedup_key: None,
            born_millis,
            flag: entry.flag,
            properties: entry.properties.into(),
            body: Bytes::copy_from_slice(entry.body),
            is_packed: false,
        };
        for (name, value) in properties::pairs(entry.properties) {
            incoming.note_property(name, value);
        }
        incoming
    }

    /// Adds a property that has no control character, and notes what it asks of the broker.
    pub fn add_property(&mut self, name: &str, value: &str) {
        properties::extend(&mut self.properties, [(name, value)]);
        self.note_property(name, value);
    }

    fn note_property(&mut self, name: &str, value: &str) {
        match name {
            CANCEL_ID => self.keyed_action = Some(KeyedAction::CancelById),
            DEDUP_QUERY => self.keyed_action = Some(KeyedAction::Ask(value.into())),
            CANCEL_KEY => self.keyed_action = Some(KeyedAction::Cancel),
            MOVE_KEY => self.keyed_action = Some(KeyedAction::Move),
            REPLACE_KEY => self.keyed_action = Some(KeyedAction::Replace(value.into())),
            DEDUP_KEY => self.dedup_key = Some(value.into()),
            _ => {}
        }
    }

    /// False for a cancel, a move and a question, which no consumer gets.
    pub fn is_for_delivery(&self) -> bool {
        matches!(self.keyed_action, None | Some(KeyedAction::Replace(_)))
    }

    /// Whether what becomes of it depends on the messages that any of its topic's brokers has.
    pub fn is_keyed(&self) -> bool {
        self.keyed_action.is_some() || self.dedup_key.is_some()
    }
}

/// The fields say what a message is, whatever its label does. So a time is never ignored.
fn type_of(system: &SystemProperties) -> Result<MessageType, Refusal> {
    let has_lite_topic = system.lite_topic.as_ref().is_some_and(|name| !name.is_empty());
    if system.message_type > MessageType::Transaction as i32 || has_lite_topic || system.priority.is_some() {
        return Err(Refusal::new(code::UNSUPPORTED, "duemq has neither lite topics nor priorities"));
    }
    Ok(if system.message_type == MessageType::Transaction as i32 {
        MessageType::Transaction
    } else if system.delivery_time.is_some() {
        MessageType::Delay
    } else if system.message_type == MessageType::Delay as i32 {
        return Err(Refusal::new(code::BAD_DELIVERY_TIME, "a delayed message needs a delivery time"));
    } else if system.message_group.as_ref().is_some_and(|group| !group.is_empty()) {
        MessageType::Fifo
    } else {
        MessageType::Normal
    })
}

fn has_control(text: &str) -> bool {
    text.contains(char::is_control)
}

fn check_system_properties(system: &SystemProperties) -> Result<(), Refusal> {
    let is_word = |text: &str| !text.trim().is_empty() && !has_control(text);
    let is_short = |text: &str| text.len() <= limits::SYSTEM_TEXT && !has_control(text);
    let tag = system.tag.as_deref().unwrap_or_default();
    let group = system.message_group.as_deref().unwrap_or_default();
    let (code, cause) = if !is_word(&system.message_id) || !is_short(&system.message_id) {
        (code::BAD_MESSAGE_ID, format!("a message needs an id of up to {} bytes", limits::SYSTEM_TEXT))
    } else if !tag.is_empty() && (!is_word(tag) || tag.contains('|')) {
        (code::BAD_TAG, format!("a tag is not blank and has no | and no control character, unlike {tag:?}"))
    } else if let Some(key) = system.keys.iter().find(|key| !key.is_empty() && !is_word(key)) {
        (code::BAD_KEY, format!("a key is not blank and has no control character, unlike {key:?}"))
    } else if !group.is_empty() && (!is_word(group) || group.len() > limits::MESSAGE_GROUP) {
        let rule =
            format!("a message group has up to {} bytes and no control character", limits::MESSAGE_GROUP);
        (code::BAD_MESSAGE_GROUP, format!("{rule}, unlike {group:?}"))
    } else if !is_short(&system.born_host) || !system.trace_context.as_deref().is_none_or(is_short) {
        let rule = format!("up to {} bytes and no control character", limits::SYSTEM_TEXT);
        (code::BAD_REQUEST, format!("a message's host and its trace context have {rule}"))
    } else {
        return Ok(());
    };
    Err(Refusal::new(code, cause))
}

fn check_user_properties<'a>(
    pairs: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
    system: &SystemProperties,
) -> Result<(), Refusal> {
    if pairs.len() > limits::USER_PROPERTIES {
        return Err(properties_too_large());
    }
    let mut len = system.tag.iter().chain(&system.keys).map(String::len).sum::<usize>();
    for (name, value) in pairs {
        if is_system_name(name) {
            return Err(Refusal::new(code::BAD_PROPERTY, format!("the property {name} is the system's own")));
        }
        if name.is_empty() || has_control(name) || has_control(value) {
            let cause = format!("the property {name:?} has no name, or has a control character");
            return Err(Refusal::new(code::BAD_PROPERTY, cause));
        }
        len += name.len() + value.len();
    }
    // The spaces between keys are not counted, but they too have to fit in the broker's form.
    if len > limits::PROPERTY_BYTES || len + system.keys.len() > limits::PROPERTY_BYTES + limits::SYSTEM_TEXT
    {
        return Err(properties_too_large());
    }
    Ok(())
}

fn properties_too_large() -> Refusal {
    let cause = format!(
        "a message has up to {} properties, of {} bytes together with its tag and its keys",
        limits::USER_PROPERTIES,
        limits::PROPERTY_BYTES
    );
    Refusal::new(code::PROPERTIES_TOO_LARGE, cause)
}

fn system_properties(system: &SystemProperties) -> String {
    let keys = system.keys.join(" ");
    let due = system.delivery_time.map(|time| time.millis_rounded_up().to_string());
    let pairs = [
        (UNIQUE_KEY, system.message_id.as_str()),
        (TAGS, system.tag.as_deref().unwrap_or_default()),
        (KEYS, keys.trim()),
        (DELIVER_MILLIS, due.as_deref().unwrap_or_default()),
        (MESSAGE_GROUP, system.message_group.as_deref().unwrap_or_default()),
        (TRACE_CONTEXT, system.trace_context.as_deref().unwrap_or_default()),
        (BORN_HOST, &system.born_host),
    ];
    properties::rejoin(pairs.into_iter().filter(|(_, value)| !value.is_empty()))
}

fn add_transaction(properties: &mut String, topic: &str, system: &SystemProperties) -> Result<(), Refusal> {
    let group = format!("{PRODUCER_GROUP_PREFIX}{topic}");
    properties::extend(properties, [(TRANSACTION, "true"), (PRODUCER_GROUP, &group)]);
    let Some(span) = system.first_check_after else { return Ok(()) };
    let Some(wait) = span.duration().filter(|wait| *wait <= limits::FIRST_CHECK) else {
        let cause = format!("a transaction's first check is within {} s", limits::FIRST_CHECK.as_secs());
        return Err(Refusal::new(code::BAD_REQUEST, cause));
    };
    let seconds = wait.as_millis().div_ceil(1000).to_string();
    properties::extend(properties, [(CHECK_AFTER_SECONDS[0], seconds.as_str())]);
    Ok(())
}

/// Unpacks the bodies that came compressed, since remoting's consumers cannot read gzip. It may take long.
pub fn unpack_bodies(messages: &mut [IncomingMessage]) -> Result<(), Refusal> {
    let mut room = broker_limits::BODY;
    for message in messages.iter_mut().filter(|message| message.is_packed) {
        let packed = &message.body[..];
        // Older SDKs say gzip and mean zlib.
        let decoder: Box<dyn Read> = match packed.starts_with(&GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(packed)),
            false => Box::new(ZlibDecoder::new(packed)),
        };
        let mut plain = Vec::new();
        let unpacked = decoder.take(room as u64 + 1).read_to_end(&mut plain);
        unpacked.map_err(|error| {
            Refusal::new(code::CORRUPT_BODY, format!("the body cannot be unpacked: {error}"))
        })?;
        let too_large =
            || Refusal::new(code::BODY_TOO_LARGE, "the body unpacks to more than maxMessageSize can be");
        room = room.checked_sub(plain.len()).ok_or_else(too_large)?;
        message.body = plain.into();
        message.is_packed = false;
    }
    Ok(())
}
