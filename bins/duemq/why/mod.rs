//! `duemq why`: where a message is, and what keeps it from each group.
//!
//! It reads the store itself, and asks ingest only for what is not in the log.

mod absent;
mod parked;
mod print;
mod queued;
mod search;
mod story;
mod timeline;
mod trail;
mod verdict;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use duemq::limits;
use duemq::process::{Counter, Runtime};
use duemq::sorted::keys;
use duemq::units::Queue;
use duemq::wire::client::{Client, succeeded};
use duemq::wire::codes::request;
use duemq::wire::frame::Kind;
use duemq::wire::inquiry::{AskReadership, GROUPS_PER_ANSWER, Readership, RefusedSend, Sought, Told};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::context::{Options, connect};
use crate::fleet::{Fleet, Of};
use crate::inquire::{self, Question};
use crate::sight::{OVERDUE_AFTER, Processes, Sight, say};
use search::Search;
use story::Story;
use timeline::Note;
use trail::Trail;

const MESSAGES_SHOWN: usize = 10;
/// With their retries.
const MESSAGES_EXAMINED: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Arguments {
    /// Either of the message's ids: the client's msgId or the broker's offsetMsgId
    #[arg(required_unless_present = "key", conflicts_with_all = ["topic", "key"])]
    id: Option<String>,
    /// The topic that it was sent to
    #[arg(short, long, requires = "key")]
    topic: Option<String>,
    /// One of its business keys
    #[arg(long, requires = "topic")]
    key: Option<String>,
    /// Give the verdict for this consumer group only
    #[arg(short, long)]
    group: Option<String>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    if options.namesrv.is_some() {
        return ask_fleet(options, arguments);
    }
    for (number, story) in explain(options, arguments)?.iter().enumerate() {
        options
            .print(story, |story| if number > 0 { "\n" } else { "" }.to_string() + &print::story(story))?;
    }
    Ok(())
}

/// The brokers that know nothing of the message are shown only if none does.
fn ask_fleet(options: &Options, arguments: &Arguments) -> Result<()> {
    let mut fleet = Fleet::reach(options, arguments.topic.as_deref())?;
    let answers = inquire::ask(&mut fleet, Question::Why(arguments))?;
    let knows = |told: &Told| {
        !told.json["verdicts"][0]["verdict"].as_str().unwrap_or_default().starts_with("never_stored")
    };
    let is_known = answers.iter().flat_map(|answer| &answer.value).any(knows);
    for Of { broker, value } in answers {
        value
            .into_iter()
            .filter(|told| !is_known || knows(told))
            .try_for_each(|told| inquire::print(options, broker.clone(), told))?;
    }
    fleet.finish(options)
}

pub fn tell(options: &Options, arguments: &Arguments) -> Result<Vec<Told>> {
    let tell = |story: &Story| Told { json: serde_json::json!(story), text: print::story(story) };
    Ok(explain(options, arguments)?.iter().map(tell).collect())
}

/// One story for each of the newest messages that fit, oldest first, and one for the latest refusal.
pub fn explain(options: &Options, Arguments { id, topic, key, group }: &Arguments) -> Result<Vec<Story>> {
    let sought = match (id, topic, key) {
        (Some(id), ..) => Sought::Id(id.trim().into()),
        (_, Some(topic), Some(key)) => Sought::Key { topic: topic.trim().into(), key: key.trim().into() },
        _ => bail!("give a message's id, or its topic and key"),
    };
    let (Sought::Id(word) | Sought::Key { key: word, .. }) = &sought;
    ensure!(
        (1..=limits::QUERIED_KEY).contains(&word.len()) && !word.contains(' '),
        "an id or a key is one word of up to {} bytes",
        limits::QUERIED_KEY
    );
    let ingest = Ingest::reach(options)?;
    let refusals: Option<Vec<RefusedSend>> = ingest.ask(request::REFUSALS, &sought);
    let sight = &Sight::take(options)?;
    let inquiry =
        Inquiry { sight, broker: sight.config.network.advertised()?, group: group.as_deref(), ingest };
    let mut stories = inquiry.stories(&sought);
    stories.extend(refusals.iter().flatten().next().map(|refused| absent::refused(sight, refused).into()));
    stories.extend(stories.is_empty().then(|| absent::never_stored(sight, refusals.is_some()).into()));
    if let [Story { message: None, notes, .. }] = &mut stories[..] {
        notes.extend(match &sought {
            Sought::Id(id) => other_broker(id, inquiry.broker)
                .filter(|_| sight.state.position_of(inquiry.broker, id).is_none())
                .map(|address| Note {
                    note: "other_broker",
                    say: say!(
                        "The id names the broker {address}, which is not this one.",
                        "这个 ID 指向 Broker {address}，而不是本机。"
                    ),
                }),
            Sought::Key { topic, .. } => sight.state.topics.named(topic).is_none().then(|| Note {
                note: "no_such_topic",
                say: say!(
                    "There is no topic {topic:?}. If it was deleted, ask by id.",
                    "主题 {topic:?} 不存在。如果它已被删除，请按 ID 查询。"
                ),
            }),
        });
    }
    Ok(stories)
}

/// A client's id has the same length, and hardly ever two zero bytes where the broker's has its port.
fn other_broker(id: &str, own: SocketAddr) -> Option<SocketAddr> {
    let bits = u128::from_str_radix(id, 16).ok().filter(|_| id.len() == 32)?;
    let address = SocketAddr::new(
        std::net::Ipv4Addr::from_bits((bits >> 96) as u32).into(),
        u16::try_from((bits >> 64) as u32).ok()?,
    );
    (address != own).then_some(address)
}

/// It is dropped at its first failure, and the rest is told from the files.
struct Ingest(RefCell<Option<Client>>);

impl Ingest {
    fn reach(options: &Options) -> Result<Ingest> {
        let config = options.config()?;
        let processes = Processes::watch(&Runtime::of_store(&config.store), &config);
        // A connection would wait in vain, or have systemd start a broker that was stopped.
        let can_answer = processes.ingest().is_up() && processes.sync_wait() < OVERDUE_AFTER;
        Ok(Ingest(can_answer.then(|| connect(&config).ok()).flatten().into()))
    }

    fn ask<T: DeserializeOwned>(&self, code: i32, body: &impl Serialize) -> Option<T> {
        let mut client = self.0.take()?;
        client.post(Kind::Request, code, &[], &serde_json::to_vec(body).ok()?);
        let answer = succeeded(client.receive(PATIENCE).ok()??).ok()?.json_body().ok()?;
        self.0.replace(Some(client));
        Some(answer)
    }
}

struct Inquiry<'a> {
    sight: &'a Sight,
    broker: SocketAddr,
    group: Option<&'a str>,
    ingest: Ingest,
}

impl Inquiry<'_> {
    fn stories(&self, sought: &Sought) -> Vec<Story> {
        let Sight { log, state, .. } = self.sight;
        let mut search = Search::new(log, state.lineage.addresses_with(self.broker).collect());
        match sought {
            Sought::Id(id) => match state.position_of(self.broker, id) {
                Some(position) => search.for_position(position),
                None => [id.clone(), id.to_uppercase()].iter().for_each(|id| search.for_id(id)),
            },
            Sought::Key { topic, key } => {
                let deleted =
                    state.deleted_topics.iter().filter(|(_, name)| *name == topic).map(|(&id, _)| id);
                for id in deleted.chain(state.topics.named(topic).map(|topic| topic.id)) {
                    search.for_key(keys::of_key(log.store().secret, id, key));
                }
            }
        }
        search.run();
        let mut trails = Trail::all(&search.records);
        trails.drain(..trails.len().saturating_sub(MESSAGES_EXAMINED));
        let is_first = |trail: &&Trail| {
            self.owner(trail).is_none() || !trails.iter().any(|other| self.is_copy_of(trail, other))
        };
        let mut newest = trails.iter().rev().filter(is_first);
        let mut stories: Vec<_> =
            newest.by_ref().take(MESSAGES_SHOWN).map(|trail| self.story(trail, &trails)).collect();
        stories.reverse();
        match stories.first_mut() {
            Some(oldest) => oldest.notes.extend(newest.next().map(|_| Note {
                note: "older_left_out",
                say: say!(
                    "Older messages fit too. `duemq dump` prints them all.",
                    "还有更早的消息符合条件，可用 `duemq dump` 查看全部。"
                ),
            })),
            None => stories.extend(
                search
                    .unreadable
                    .iter()
                    .rev()
                    .find_map(|&position| absent::unreadable(self.sight, position))
                    .map(Story::from),
            ),
        }
        if stories.is_empty() && (search.met_damage || self.sight.processes.total(Counter::Damaged) > 0) {
            stories.push(absent::perhaps_damaged(self.sight).into());
        }
        stories
    }

    fn is_unanswered(&self) -> bool {
        self.ingest.0.borrow().is_none()
    }

    /// Without ingest, it knows only the names of the groups that have an offset.
    fn readerships(&self, queue: Queue, group: Option<&str>) -> Vec<Readership> {
        self.ingest
            .ask(request::READERSHIP, &AskReadership { queue, group: group.map(String::from) })
            .unwrap_or_else(|| {
                let state = &self.sight.state;
                let readers = state
                    .offsets
                    .keys()
                    .map(String::as_str)
                    .filter(|group| state.has_offsets_in(group, queue.topic));
                let groups: BTreeSet<_> = group.map_or_else(|| readers.collect(), |group| [group].into());
                groups
                    .into_iter()
                    .take(GROUPS_PER_ANSWER)
                    .map(|group| Readership { group: group.into(), ..Readership::default() })
                    .collect()
            })
    }
}
