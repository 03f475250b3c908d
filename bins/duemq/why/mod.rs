//! `duemq why`: where a message is, and what keeps it from each group.
//!
//! It reads the store itself, and asks ingest only for what is not in the log.

mod absent;
mod doubts;
mod found;
mod missing;
mod parked;
mod print;
mod queued;
mod search;
mod story;
mod timeline;
mod trail;
mod verdict;

use std::collections::BTreeSet;
use std::net::SocketAddr;

use anyhow::{Result, bail, ensure};
use duemq_model::diagnostics::{
    GROUPS_PER_RESPONSE, GroupDiagnostics, GroupDiagnosticsRequest, InquiryResponse, MessageName, RefusedSend,
};
use duemq_model::limits;
use duemq_model::units::Queue;
use duemq_remoting::codes::request;
use serde::{Deserialize, Serialize};

use crate::context::Options;
use crate::fleet::{Fleet, Of};
use crate::inquire::{self, Question};
use crate::sight::{Ingest, Sight};
use story::Story;
use verdict::Kind;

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

/// The brokers that have no trace of the message are shown only if none has.
fn ask_fleet(options: &Options, arguments: &Arguments) -> Result<()> {
    let mut fleet = Fleet::reach(options, arguments.topic.as_deref())?;
    let answers = inquire::ask(&mut fleet, Question::Why(arguments))?;
    let is_any_of = |told: &InquiryResponse, kinds: &[Kind]| {
        kinds.iter().any(|kind| told.json["verdicts"][0]["verdict"] == serde_json::json!(kind))
    };
    let has_trace = |told: &InquiryResponse| {
        !told.json["message"].is_null()
            || is_any_of(told, &[Kind::Expired, Kind::Damaged, Kind::CancelMessage])
    };
    // A refusal does not count, as a producer tries the next broker after it.
    let is_found = answers.iter().flat_map(|answer| &answer.value).any(has_trace);
    for Of { broker, value } in answers {
        value
            .into_iter()
            .filter(|told| !is_found || has_trace(told) || is_any_of(told, &[Kind::Refused]))
            .try_for_each(|told| inquire::print(options, broker.clone(), told))?;
    }
    fleet.finish(options)?;
    if !is_found && arguments.topic.is_some() {
        eprintln!("Note: only the brokers that have the topic now were asked. Ask by id to reach them all.");
    }
    Ok(())
}

pub fn tell(options: &Options, arguments: &Arguments) -> Result<Vec<InquiryResponse>> {
    let tell = |story: &Story| InquiryResponse { json: serde_json::json!(story), text: print::story(story) };
    Ok(explain(options, arguments)?.iter().map(tell).collect())
}

/// One story for each of the newest messages that fit, oldest first, and one for each cause of a refusal.
pub fn explain(options: &Options, Arguments { id, topic, key, group }: &Arguments) -> Result<Vec<Story>> {
    let sought = match (id, topic, key) {
        (Some(id), ..) => MessageName::Id(id.trim().into()),
        (_, Some(topic), Some(key)) => {
            MessageName::Key { topic: topic.trim().into(), key: key.trim().into() }
        }
        _ => bail!("give a message's id, or its topic and key"),
    };
    let (MessageName::Id(word) | MessageName::Key { key: word, .. }) = &sought;
    ensure!(
        (1..=limits::QUERIED_KEY).contains(&word.len()) && !word.contains(' '),
        "an id or a key is one word of up to {} bytes",
        limits::QUERIED_KEY
    );
    let ingest = Ingest::reach(options)?;
    let refusals: Option<Vec<RefusedSend>> = ingest.ask(request::REFUSALS, &sought);
    let sight = &Sight::take(options)?;
    let broker = sight.config.network.advertised()?;
    let inquiry = Inquiry { sight, broker, sought: &sought, group: group.as_deref(), ingest };

    let mut search = inquiry.search();
    search.run();
    let mut stories = inquiry.stories(&search);
    if stories.is_empty() {
        search = inquiry.search_everywhere();
        stories = inquiry.stories(&search);
    }
    let has_ingest_answered = refusals.is_some();
    let mut refused = absent::refused(sight, refusals.unwrap_or_default(), &stories);
    if stories.is_empty() {
        match refused.last_mut() {
            // Another send of it may have been stored, and be lost to the search.
            Some(latest) => latest.notes = doubts::all(sight, &search, has_ingest_answered),
            None => stories.push(inquiry.missing(&search, has_ingest_answered)),
        }
    }
    stories.extend(refused);
    Ok(stories)
}

struct Inquiry<'a> {
    sight: &'a Sight,
    broker: SocketAddr,
    sought: &'a MessageName,
    group: Option<&'a str>,
    ingest: Ingest,
}

impl Inquiry<'_> {
    /// Without ingest, it knows only the names of the groups that have an offset.
    fn readerships(&self, queue: Queue, group: Option<&str>) -> Vec<GroupDiagnostics> {
        self.ingest
            .ask(request::READERSHIP, &GroupDiagnosticsRequest { queue, group: group.map(String::from) })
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
                    .take(GROUPS_PER_RESPONSE)
                    .map(|group| GroupDiagnostics { group: group.into(), ..GroupDiagnostics::default() })
                    .collect()
            })
    }
}
