//! `duemq dump`. It reads the log in order and needs no index, so it works on whatever is left of a store.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use duemq_host::process::printable;
use duemq_model::entry::Parked;
use duemq_model::lane::{Lane, Ticket};
use duemq_model::properties::{self, KEYS, REPLACE_KEY, UNIQUE_KEY};
use duemq_model::record::{Message, Record, Stored};
use duemq_model::state::State;
use duemq_model::units::{GIB, Position, Time, TopicId};
use duemq_store::log::{Found, Log, Segment, latest_snapshot, replay};

use roaring::RoaringTreemap;
use serde_json::{Value, json};

use super::describe;
use crate::context::{Options, local_time};
use crate::times;

const BODY_IN_A_LINE: u64 = 80;
const BODY_IN_JSON: u64 = GIB / 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the records about this topic
    #[arg(short, long)]
    topic: Option<String>,
    /// Only the messages with this business key, and what became of them
    #[arg(long)]
    key: Option<String>,
    /// Only the message with this id, either of its two, and what became of it
    #[arg(long)]
    id: Option<String>,
    /// Start at this position in the log
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    position: u64,
    /// Only what was written at or after this time: "2030-01-31 09:30" or -10m
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Only what was written before this time
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    until: Option<Time>,
    /// At most this many records
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Also the records that only frame the others: batches, seals and snapshots
    #[arg(long)]
    all: bool,
}

struct Sieve<'a> {
    arguments: &'a Arguments,
    /// Where the broker's id leads, if the id is that.
    named: Option<Position>,
    topics: HashMap<TopicId, String>,
    /// The open tickets of the messages that passed.
    tickets: BTreeMap<Lane, RoaringTreemap>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    let config = options.config()?;
    let log = super::open_log(&config)?;
    let state = || latest_snapshot(&log).unwrap_or_default().1;
    let named = arguments
        .id
        .as_ref()
        .and_then(|id| state().position_of(config.network.advertised().ok()?, id.trim()));
    let named = named.map(|position| match log.read(position) {
        Some(Stored { record: Record::Release(release), .. }) => release.parked,
        _ => position,
    });
    let mut sieve = Sieve { arguments, named, topics: HashMap::new(), tickets: BTreeMap::new() };
    replay(&log).iter().for_each(|state| sieve.learn_topics(state));
    let (mut printed, mut damage, mut time) = (0, 0, Time::default());
    for found in log.scan(sieve.start(&log)) {
        let (position, (kind, fields)) = match &found {
            Found::Damage(range) if range.end.0 <= arguments.position => continue,
            Found::Damage(range) => {
                damage += 1;
                (range.start, ("damage", json!({ "bytes": range.end - range.start })))
            }
            Found::Record(stored) => {
                time = describe::time_of(&stored.record).unwrap_or(time);
                let is_within = stored.position.0 >= arguments.position
                    && arguments.since.is_none_or(|since| time >= since)
                    && arguments.until.is_none_or(|until| time < until);
                if !(sieve.passes(stored) && is_within) {
                    continue;
                }
                printed += 1;
                (
                    stored.position,
                    describe::fields(
                        stored,
                        &sieve.topics,
                        if options.json { BODY_IN_JSON } else { BODY_IN_A_LINE },
                    ),
                )
            }
        };
        print(options, position, time, kind, fields)?;
        if Some(printed) == arguments.limit {
            break;
        }
    }
    ensure!(
        printed > 0,
        "no record matches{}",
        if damage > 0 { ", unless it was in the damage" } else { "" }
    );
    Ok(())
}

/// A record without a time has that of the one before.
fn print(options: &Options, position: Position, time: Time, kind: &str, mut fields: Value) -> Result<()> {
    if options.json {
        (fields["position"], fields["time_ms"], fields["kind"]) =
            (position.0.into(), time.millis().into(), kind.into());
    }
    options.print(&fields, |fields| {
        let pairs: String = fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!(" {name}={value}"))
            .collect();
        printable(&format!("{:>12} {} {kind:8}{pairs}", position.0, local_time(time)))
    })
}

impl Sieve<'_> {
    fn follows_messages(&self) -> bool {
        self.arguments.key.is_some() || self.arguments.id.is_some()
    }

    /// Whole segments are passed over, unless a message in them could make a later record pass.
    fn start(&self, log: &Log) -> Position {
        let Arguments { topic, position, since, .. } = self.arguments;
        let is_early = |segment: &&Segment| {
            segment.name.base.0 <= *position
                || since.is_some_and(|since| log.opened(segment).is_some_and(|opened| opened < since))
        };
        let skippable = log.segments().iter().filter(|_| topic.is_none() && !self.follows_messages());
        skippable
            .filter(|segment| !segment.name.compacted)
            .take_while(is_early)
            .last()
            .map_or(Position(0), |segment| segment.name.base)
    }

    fn learn_topics(&mut self, state: &State) {
        self.topics.extend(state.topics.iter().map(|topic| (topic.config.id, topic.config.name.clone())));
        self.topics.extend(state.deleted_topics.clone());
    }

    fn passes(&mut self, stored: &Stored) -> bool {
        let Arguments { topic, all, .. } = self.arguments;
        let is_unfiltered = topic.is_none() && !self.follows_messages();
        let in_topic = |topics: &HashMap<_, _>| {
            topic.is_none()
                || describe::topic_of(&stored.record).and_then(|id| topics.get(&id)) == topic.as_ref()
        };
        let passes = match &stored.record {
            Record::Snapshot { .. } | Record::Batch(_) | Record::Seal(_) => {
                State::restore(stored).iter().for_each(|state| self.learn_topics(state));
                *all && is_unfiltered
            }
            Record::Topic(config) => {
                self.topics.insert(config.id, config.name.clone());
                !self.follows_messages() && in_topic(&self.topics)
            }
            _ if is_unfiltered => return true,
            Record::Message(message) => in_topic(&self.topics) && self.is_sought(stored.position, message),
            Record::Release(release) => self.close(release.ticket),
            Record::Close { ticket, .. } | Record::Move { from: ticket, .. } => self.close(*ticket),
            _ => !self.follows_messages() && in_topic(&self.topics),
        };
        if let Some(Parked { ticket, .. }) = Parked::of(stored).filter(|_| passes) {
            self.tickets.entry(ticket.lane).or_default().insert(ticket.offset);
        }
        passes
    }

    fn is_sought(&self, position: Position, message: &Message) -> bool {
        let property = |name| properties::get(message.properties, name);
        let has_key = |key: &String| {
            [KEYS, REPLACE_KEY]
                .into_iter()
                .filter_map(property)
                .flat_map(|keys| keys.split(' '))
                .any(|own| own == key.trim())
        };
        self.arguments.key.as_ref().is_none_or(has_key)
            && self
                .arguments
                .id
                .as_ref()
                .is_none_or(|id| self.named == Some(position) || property(UNIQUE_KEY) == Some(id.trim()))
    }

    fn close(&mut self, ticket: Ticket) -> bool {
        self.tickets.get_mut(&ticket.lane).is_some_and(|open| open.remove(ticket.offset))
    }
}
