//! `duemq import`: brings a stopped RocketMQ store over, with every offset as it was.
//!
//! The broker notes how far it has got in the same step as it stores each part, so an import that is run again goes on from there.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use duemq::lane::Lane;
use duemq::process::printable;
use duemq::state::TopicConfig;
use duemq::units::{MIB, Time};
use duemq::wire::client::{Client, unless};
use duemq::wire::codes::{request, result};
use duemq::wire::frame::Kind;
use duemq::wire::message::Received;
use duemq::wire::moving::{Foreign, ITEMS_PER_IMPORT, Import, Item, Place};
use duemq::wire::properties::{self, REAL_QUEUE, REAL_TOPIC};
use serde::Serialize;

use super::catalogue::{Catalogue, Tables};
use super::parked::{TIMER_OUT, real_queue};
use super::progress_bar;
use super::survey::{OldStore, Survey};
use crate::context::{Options, connect};

/// How far an import has got is one of these, plus a count of queues or a position in RocketMQ's log.
const QUEUED: u64 = 1 << 60;
const PARKED: u64 = 2 << 60;
const DONE: u64 = 3 << 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// RocketMQ's storePathRootDir. It is only read
    directory: PathBuf,
    /// Its storePathCommitLog, if that is elsewhere
    #[arg(long, value_name = "DIRECTORY")]
    commit_log: Option<PathBuf>,
    /// Go on although transactions are open. Their messages are not brought over
    #[arg(long)]
    without_transactions: bool,
    /// Count what would be brought over, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    /// `imported`, `resumed`, `already_imported` or `dry_run`.
    verdict: &'static str,
    topics: usize,
    groups: usize,
    unconsumed: u64,
    delayed: usize,
    timers: usize,
    open_transactions: u64,
    notes: Vec<String>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    let (config, store) =
        (options.config()?, OldStore::open(&arguments.directory, arguments.commit_log.as_deref())?);
    connect(&config)?;
    let progress = progress_bar("Reading", store.bytes())?;
    let (survey, catalogue) = (store.survey(&progress)?, &store.catalogue);
    progress.finish_and_clear();
    let open = survey.open_transactions;
    ensure!(
        open == 0 || arguments.without_transactions || arguments.dry_run,
        "{open} transactions are open: let RocketMQ settle them, or add --without-transactions"
    );
    let mut parcel = Parcel {
        client: connect(&config)?,
        source: survey.fingerprint,
        reached: 0,
        messages: Vec::new(),
        bytes: 0,
    };
    parcel.reached = parcel.post(&Import { source: parcel.source, ..Import::default() })?;
    if parcel.reached == 0 {
        check_unused(&mut parcel.client, &survey)?;
    }
    let verdict = match parcel.reached {
        DONE => "already_imported",
        _ if arguments.dry_run => "dry_run",
        0 => "imported",
        _ => "resumed",
    };
    if parcel.reached < DONE && !arguments.dry_run {
        bring_over(&store, &survey, &mut parcel)
            .context("the import is incomplete, and its topics are closed; run it again to go on")?;
    }
    let timers = survey.pending.values().filter(|(lane, _)| *lane == Lane::TIMER).count();
    let orphans = survey.orphans.iter().map(|(topic, count)| {
        format!("{count} pending messages are for {topic}, which has been deleted. They are left out.")
    });
    let deleted = survey.deleted.iter().map(|(topic, count)| {
        format!("{count} messages of {topic} are in none of RocketMQ's queues, as after a deletion of the topic. They are left out.")
    });
    let report = Report {
        verdict,
        topics: catalogue.topics.len(),
        groups: catalogue.groups.len(),
        unconsumed: survey.queues.values().map(|span| span.end - span.start).sum(),
        delayed: survey.pending.len() - timers,
        timers,
        open_transactions: open,
        notes: catalogue.notes.iter().cloned().chain(orphans).chain(deleted).collect(),
    };
    options.print(&report, describe)
}

fn check_unused(client: &mut Client, survey: &Survey) -> Result<()> {
    let here = client.call(request::ALL_TOPICS, &[], &[])?.json_body::<Tables>()?.topic_config_table;
    for (name, topic) in here.iter().filter(|(name, _)| survey.queues.contains_key(&(name.to_string(), 0))) {
        let ends = (0..topic.config().queue_count())
            .map(|queue| client.offset(request::MAX_OFFSET, name, queue, &[]))
            .sum::<Result<u64>>()?;
        ensure!(
            ends == 0 && crate::pending::count_in(client, name)? == 0,
            "the topic {name} has had messages here already, so its offsets cannot be kept: import into a new store"
        );
    }
    Ok(())
}

fn bring_over(store: &OldStore, survey: &Survey, parcel: &mut Parcel) -> Result<()> {
    let catalogue = &store.catalogue;
    for group in &catalogue.groups {
        parcel.client.call(request::UPDATE_GROUP, &[], &serde_json::to_vec(group)?)?;
    }
    // Until all is there, a client could only do harm.
    catalogue
        .topics
        .values()
        .try_for_each(|topic| parcel.client.set_topic(&TopicConfig { perm: 0, ..topic.clone() }))?;
    let queues: Vec<_> = survey.queues.iter().collect();
    for some in queues.get(parcel.reached as usize..).unwrap_or_default().chunks(ITEMS_PER_IMPORT) {
        let items = some.iter().map(|((topic, queue), span)| Item {
            topic,
            queue: *queue,
            place: Place::Start(span.start),
            message: None,
        });
        parcel.send(items.collect(), parcel.reached + some.len() as u64)?;
    }
    let progress = progress_bar("Importing", 2 * store.bytes())?;
    // A release takes the queue's next offset, so all that is queued has to be there first.
    parcel.phase(store, QUEUED..PARKED, &progress, |message| {
        let key = (message.topic.clone(), message.queue);
        let is_current = survey.restarts.get(&key).is_none_or(|&position| message.position.0 >= position);
        survey
            .queues
            .get(&key)
            .filter(|span| is_current && span.contains(&message.offset))
            .map(|_| Place::Queued(message.offset))
    })?;
    parcel.phase(store, PARKED..DONE - 1, &progress, |message| {
        survey.pending.get(&message.position.0).map(|&(lane, due)| Place::Parked(lane, due))
    })?;
    progress.finish_and_clear();
    open_topics(catalogue, &mut parcel.client)?;
    parcel.send(Vec::new(), DONE)
}

fn open_topics(catalogue: &Catalogue, client: &mut Client) -> Result<()> {
    for (name, topic) in &catalogue.topics {
        for (group, queue) in catalogue
            .readers(name)
            .flat_map(|group| (0..topic.queue_count()).map(move |queue| (group, queue)))
        {
            let fields = [("consumerGroup", group.into()), ("setZeroIfNotFound", "false".into())];
            // A consumer that has kept running may be further than RocketMQ's file says.
            let known = unless(result::NOT_FOUND, client.offset(request::READ_OFFSET, name, queue, &fields))?;
            let start = client.offset(request::MIN_OFFSET, name, queue, &[])?;
            client.commit(
                Kind::Request,
                group,
                name,
                queue,
                catalogue.offset(name, group, queue).max(known.unwrap_or(0)).max(start),
            )?;
        }
        client.set_topic(topic)?;
    }
    Ok(())
}

/// The messages that go to the broker in one step.
struct Parcel {
    client: Client,
    source: u64,
    reached: u64,
    messages: Vec<(Received, Place)>,
    bytes: usize,
}

impl Parcel {
    fn phase(
        &mut self,
        store: &OldStore,
        marks: std::ops::Range<u64>,
        progress: &indicatif::ProgressBar,
        place_of: impl Fn(&Received) -> Option<Place>,
    ) -> Result<()> {
        if self.reached >= marks.end {
            return Ok(());
        }
        store.each_message(self.reached.saturating_sub(marks.start), progress, |message, _| {
            let Some(place) = place_of(&message) else { return Ok(()) };
            let len = message.body.len() + message.properties.len() + message.topic.len();
            if self.messages.len() == ITEMS_PER_IMPORT || (self.bytes > 0 && self.bytes + len > MIB as usize)
            {
                self.send_messages(marks.start + message.position.0)?;
            }
            self.bytes += len;
            self.messages.push((message, place));
            Ok(())
        })?;
        self.send_messages(marks.end)
    }

    fn send_messages(&mut self, reached: u64) -> Result<()> {
        let is_rocketmqs = |name: &str| {
            [REAL_TOPIC, REAL_QUEUE, TIMER_OUT, "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES"]
                .contains(&name)
        };
        let (messages, mut items) = (std::mem::take(&mut self.messages), Vec::new());
        let texts: Vec<_> = messages
            .iter()
            .map(|(message, place)| {
                properties::rejoin(
                    properties::pairs(&message.properties)
                        .filter(|(name, _)| matches!(place, Place::Queued(_)) || !is_rocketmqs(name)),
                )
            })
            .collect();
        for ((message, place), properties) in messages.iter().zip(&texts) {
            let (topic, queue) = if matches!(place, Place::Queued(_)) {
                (&*message.topic, message.queue)
            } else {
                real_queue(message)?
            };
            let Received { born_millis, born_host, flag, sys_flag, reconsume_times, .. } = *message;
            let stored = Time::from_millis(message.store_millis);
            let message = Some(Foreign {
                stored,
                born_millis,
                born_host,
                flag,
                sys_flag,
                reconsume_times,
                properties,
                body: &message.body,
            });
            items.push(Item { topic, queue, place: *place, message });
        }
        self.bytes = 0;
        self.send(items, reached)
    }

    fn send(&mut self, items: Vec<Item>, reached: u64) -> Result<()> {
        self.reached = self.post(&Import { source: self.source, from: self.reached, reached, items })?;
        ensure!(self.reached == reached, "another import of this store is running");
        Ok(())
    }

    fn post(&mut self, import: &Import) -> Result<u64> {
        Ok(self.client.call(request::IMPORT, &[], &import.encode())?.json_body()?)
    }
}

fn describe(
    Report { verdict, topics, groups, unconsumed, delayed, timers, open_transactions, notes }: &Report,
) -> String {
    let verb = match *verdict {
        "dry_run" => "This would import",
        "already_imported" => "Nothing was changed. An earlier run imported",
        _ => "Imported",
    };
    let mut lines: Vec<_> = notes.iter().map(|note| printable(&format!("Note: {note}"))).collect();
    lines.extend((*open_transactions > 0).then(|| {
        format!("Note: {open_transactions} transactions are open, and their messages are left out.")
    }));
    lines.push(format!("{verb}: topics {topics}, groups {groups}, unconsumed messages {unconsumed}, delayed messages {delayed}, timers {timers}."));
    lines.join("\n")
}
