//! Which records are about the topic, the key or the id that `duemq dump` is asked for.

use std::collections::{BTreeMap, HashMap};

use duemq_host::config::Config;
use duemq_model::entry::Parked;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::properties::{self, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::{Message, Record, Stored};
use duemq_model::state::State;
use duemq_model::units::{Position, TopicId};
use duemq_store::log::{Log, latest_snapshot, replay};
use roaring::RoaringTreemap;

use super::args::DumpArgs;
use super::fields;

/// Judges the log's records in order, and remembers what it needs to judge the later ones.
pub struct RecordFilter<'a> {
    args: &'a DumpArgs,
    /// The position of the message, if the id that is asked for is one of the broker's own.
    named_position: Option<Position>,
    topic_names: HashMap<TopicId, String>,
    /// The open tickets of the messages that have passed.
    open_tickets: BTreeMap<Lane, RoaringTreemap>,
}

impl<'a> RecordFilter<'a> {
    /// Starts with the topics that the log has at its end.
    pub fn new(args: &'a DumpArgs, config: &Config, log: &Log) -> RecordFilter<'a> {
        let mut filter = RecordFilter {
            args,
            named_position: args.id.as_ref().and_then(|id| message_position(config, log, id.trim())),
            topic_names: HashMap::new(),
            open_tickets: BTreeMap::new(),
        };
        if let Some(state) = replay(log) {
            filter.learn_topics(&state);
        }
        filter
    }

    /// The name of each topic that has been met so far.
    pub fn topic_names(&self) -> &HashMap<TopicId, String> {
        &self.topic_names
    }

    /// Whether the record is about what was asked for.
    pub fn passes(&mut self, stored: &Stored) -> bool {
        if let Some(state) = State::restore(stored) {
            self.learn_topics(&state);
        }
        if let Record::Topic(topic) = &stored.record {
            self.topic_names.insert(topic.id, topic.name.clone());
        }
        let is_framing =
            matches!(stored.record, Record::Snapshot { .. } | Record::Batch(_) | Record::Seal(_));
        if self.args.wants_every_subject() {
            return self.args.all || !is_framing;
        }
        let passes = match &stored.record {
            _ if is_framing => false,
            Record::Message(message) => {
                self.is_in_topic(stored) && self.has_key_and_id(stored.position, message)
            }
            Record::Release(release) => self.close(release.ticket),
            Record::Close { ticket, .. } | Record::Move { from: ticket, .. } => self.close(*ticket),
            _ => !self.args.follows_messages() && self.is_in_topic(stored),
        };
        if passes && let Some(Parked { ticket, .. }) = Parked::of(stored) {
            self.open_tickets.entry(ticket.lane).or_default().insert(ticket.offset);
        }
        passes
    }

    fn learn_topics(&mut self, state: &State) {
        self.topic_names
            .extend(state.topics.iter().map(|topic| (topic.config.id, topic.config.name.clone())));
        self.topic_names.extend(state.deleted_topics.clone());
    }

    fn is_in_topic(&self, stored: &Stored) -> bool {
        let Some(wanted) = &self.args.topic else { return true };
        fields::topic_of(&stored.record).and_then(|id| self.topic_names.get(&id)) == Some(wanted)
    }

    fn has_key_and_id(&self, position: Position, message: &Message) -> bool {
        let property = |name| properties::get(message.properties, name);
        let has_key = |wanted: &str| {
            let mut keys =
                [KEYS, REPLACE_KEY].into_iter().filter_map(property).flat_map(|keys| keys.split(' '));
            keys.any(|key| key == wanted.trim())
        };
        let has_id = |wanted: &str| {
            self.named_position == Some(position) || property(UNIQUE_KEY) == Some(wanted.trim())
        };
        self.args.key.as_deref().is_none_or(has_key) && self.args.id.as_deref().is_none_or(has_id)
    }

    /// Returns whether the ticket was one of a message that has passed.
    fn close(&mut self, ticket: Ticket) -> bool {
        self.open_tickets.get_mut(&ticket.lane).is_some_and(|open| open.remove(ticket.offset))
    }
}

/// Where the message is that one of the broker's ids names, be that the id of the message or of its release.
fn message_position(config: &Config, log: &Log, id: &str) -> Option<Position> {
    let (_, state) = latest_snapshot(log).unwrap_or_default();
    let position = state.position_of(config.network.advertised().ok()?, id)?;
    match log.read(position) {
        Some(Stored { record: Record::Release(release), .. }) => Some(release.parked),
        _ => Some(position),
    }
}
