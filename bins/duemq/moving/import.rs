//! `duemq import`: brings a stopped RocketMQ store over, with every offset as it was.
//!
//! The broker notes how far it has got in the same step as it stores each part, so an import that is run again goes on from there.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use duemq_client::{Client, none_if_refused};
use duemq_host::process::printable;
use duemq_model::lane::Lane;
use duemq_model::migration::{ITEMS_PER_IMPORT, Import, ImportItem, ImportPlacement, ImportedMessage};
use duemq_model::properties::{self, REAL_QUEUE, REAL_TOPIC, RETRY_TOPIC};
use duemq_model::state::TopicConfig;
use duemq_model::units::{MIB, Time};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_remoting::message::Received;
use serde::Serialize;

use super::catalogue::{Catalogue, PopRetry, Tables};
use super::old_store::{GIVE_EVERY_DIRECTORY, OldStore, QueueName};
use super::parked::{PARKING_PROPERTIES, real_queue};
use super::progress_bar;
use super::survey::Survey;
use crate::context::{Options, connect};

/// How far an import has got is one of these, plus a count of queues or a position in RocketMQ's log.
const QUEUED: u64 = 1 << 60;
const PARKED: u64 = 2 << 60;
const DONE: u64 = 3 << 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// RocketMQ's storePathRootDir. It is only read
    directory: PathBuf,
    /// The directories of its storePathCommitLog and readOnlyCommitLogStorePaths, if the log is elsewhere
    #[arg(long, value_name = "DIRECTORY,…", value_delimiter = ',')]
    commit_log: Vec<PathBuf>,
    /// Leave out what every clustering group has read. Broadcasting consumers may not have read it
    #[arg(long)]
    skip_consumed: bool,
    /// Go on although RocketMQ's indexes name unread or pending messages that its log no longer has
    #[arg(long)]
    without_lost: bool,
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
    /// Brought over for broadcasting consumers, though every group with an offset has read them.
    consumed: u64,
    delayed: usize,
    timers: usize,
    open_transactions: u64,
    notes: Vec<String>,
    /// What `--without-lost` leaves out.
    lost: Vec<String>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    let config = options.config()?;
    let store = OldStore::open(&arguments.directory, &arguments.commit_log)?;
    let catalogue = &store.catalogue;
    connect(&config)?;
    let progress = progress_bar("Reading", store.log.bytes())?;
    let survey = Survey::of(&store, arguments.skip_consumed, &progress)?;
    progress.finish_and_clear();
    if let Some(first) = survey.losses.first().filter(|_| !arguments.without_lost && !arguments.dry_run) {
        bail!(
            "RocketMQ's log and indexes disagree, so nothing was imported. {first} See all that is missing with --dry-run, \
             and {GIVE_EVERY_DIRECTORY}; if it is gone for good, add --without-lost"
        );
    }
    let open = survey.open_transactions;
    ensure!(
        open == 0 || arguments.without_transactions || arguments.dry_run,
        "{open} transactions are open: let RocketMQ settle them, or add --without-transactions"
    );
    let mut parcel = Parcel {
        client: connect(&config)?,
        // An import cannot go on with other queue starts than it began with.
        source: survey.fingerprint ^ u64::from(arguments.skip_consumed),
        reached: 0,
        messages: Vec::new(),
        bytes: 0,
    };
    parcel.reached = parcel.post(&Import { source: parcel.source, ..Import::default() })?;
    if parcel.reached == 0 {
        check_unused(&mut parcel.client, catalogue)?;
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
    let report = Report {
        verdict,
        topics: catalogue.topics.len(),
        groups: catalogue.groups.len(),
        unconsumed: survey.unconsumed,
        consumed: survey.consumed,
        delayed: survey.pending.len() - timers,
        timers,
        open_transactions: open,
        notes: [&catalogue.notes[..], &survey.notes].concat(),
        lost: survey.losses,
    };
    options.print(&report, describe)
}

fn check_unused(client: &mut Client, catalogue: &Catalogue) -> Result<()> {
    let here = client.call(request::ALL_TOPICS, &[], &[])?.json_body::<Tables>()?.topic_config_table;
    for (name, topic) in here.iter().filter(|(name, _)| catalogue.topics.contains_key(*name)) {
        let ends = (0..topic.config().queue_count())
            .map(|queue| client.offset(request::MAX_OFFSET, name, queue, &[]))
            .sum::<Result<u64, _>>()?;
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
        let items = some.iter().map(|(queue, span)| ImportItem {
            topic: &queue.topic,
            queue: queue.id,
            place: ImportPlacement::Start(span.offsets.start),
            message: None,
        });
        parcel.send(items.collect(), parcel.reached + some.len() as u64)?;
    }
    let progress = progress_bar("Importing", 2 * store.log.bytes())?;
    // A release takes the queue's next offset, so all that is queued has to be there first.
    parcel.phase(store, QUEUED..PARKED, &progress, |message| {
        survey
            .queues
            .get(&queue_of(message))?
            .holds(message)
            .then_some(ImportPlacement::Queued(message.offset))
    })?;
    parcel.phase(store, PARKED..DONE - 1, &progress, |message| {
        if let Some(&(lane, due)) = survey.pending.get(&message.position.0) {
            return Some(ImportPlacement::Parked(lane, due));
        }
        let retry = catalogue.pop_retries.get(&message.topic)?;
        survey.pop_retries.get(&queue_of(message))?.holds(message).then(|| park_as_retry(message, retry))
    })?;
    progress.finish_and_clear();
    open_topics(catalogue, &mut parcel.client)?;
    parcel.send(Vec::new(), DONE)
}

fn queue_of(message: &Received) -> QueueName {
    QueueName { topic: message.topic.clone(), id: message.queue }
}

/// Makes a POP consumer's retry a timer that is overdue, so that it follows what its group's retry topic has already.
fn park_as_retry(message: &mut Received, retry: &PopRetry) -> ImportPlacement {
    let new_topic = retry.new_topic();
    let added = [(RETRY_TOPIC, retry.topic.as_str()), (REAL_TOPIC, &new_topic), (REAL_QUEUE, "0")];
    let kept = properties::pairs(&message.properties).filter(|&(name, _)| name != RETRY_TOPIC);
    message.properties = properties::rejoin(kept.chain(added));
    ImportPlacement::Parked(Lane::TIMER, Time::from_millis(message.store_millis))
}

fn open_topics(catalogue: &Catalogue, client: &mut Client) -> Result<()> {
    for (name, topic) in &catalogue.topics {
        for (group, queue) in catalogue
            .groups_of(name)
            .flat_map(|group| (0..topic.queue_count()).map(move |queue| (group, queue)))
        {
            let fields = [("consumerGroup", group.into()), ("setZeroIfNotFound", "false".into())];
            // A consumer that has kept running may be further than RocketMQ's file says.
            let known = none_if_refused(
                result::NOT_FOUND,
                client.offset(request::READ_OFFSET, name, queue, &fields),
            )?;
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
    messages: Vec<(Received, ImportPlacement)>,
    bytes: usize,
}

impl Parcel {
    fn phase(
        &mut self,
        store: &OldStore,
        marks: std::ops::Range<u64>,
        progress: &indicatif::ProgressBar,
        place_of: impl Fn(&mut Received) -> Option<ImportPlacement>,
    ) -> Result<()> {
        if self.reached >= marks.end {
            return Ok(());
        }
        store.log.each_message(self.reached.saturating_sub(marks.start), progress, |mut message, _| {
            let Some(place) = place_of(&mut message) else { return Ok(()) };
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
        let (messages, mut items) = (std::mem::take(&mut self.messages), Vec::new());
        let texts: Vec<_> = messages
            .iter()
            .map(|(message, place)| {
                properties::rejoin(properties::pairs(&message.properties).filter(|(name, _)| {
                    matches!(place, ImportPlacement::Queued(_)) || !PARKING_PROPERTIES.contains(name)
                }))
            })
            .collect();
        for ((message, place), properties) in messages.iter().zip(&texts) {
            let (topic, queue) = if matches!(place, ImportPlacement::Queued(_)) {
                (&*message.topic, message.queue)
            } else {
                real_queue(message)?
            };
            let Received { born_millis, born_host, flag, sys_flag, reconsume_times, .. } = *message;
            let stored = Time::from_millis(message.store_millis);
            let message = Some(ImportedMessage {
                stored,
                born_millis,
                born_host,
                flag,
                sys_flag,
                reconsume_times,
                properties,
                body: &message.body,
            });
            items.push(ImportItem { topic, queue, place: *place, message });
        }
        self.bytes = 0;
        self.send(items, reached)
    }

    fn send(&mut self, items: Vec<ImportItem>, reached: u64) -> Result<()> {
        self.reached = self.post(&Import { source: self.source, from: self.reached, reached, items })?;
        ensure!(self.reached == reached, "another import of this store is running");
        Ok(())
    }

    fn post(&mut self, import: &Import) -> Result<u64> {
        Ok(self.client.call(request::IMPORT, &[], &import.encode())?.json_body()?)
    }
}

fn describe(report: &Report) -> String {
    let Report {
        verdict,
        topics,
        groups,
        unconsumed,
        consumed,
        delayed,
        timers,
        open_transactions,
        notes,
        lost,
    } = report;
    let verb = match *verdict {
        "dry_run" => "This would import",
        "already_imported" => "Nothing was changed. An earlier run imported",
        _ => "Imported",
    };
    let mut lines: Vec<_> = notes.iter().map(|note| printable(&format!("Note: {note}"))).collect();
    lines.extend(lost.iter().map(|loss| printable(&format!("Lost: {loss}"))));
    if *verdict == "dry_run" && !lost.is_empty() {
        lines.push("The import refuses to go on without those, unless you add --without-lost.".into());
    }
    lines.extend((*open_transactions > 0).then(|| {
        format!("Note: {open_transactions} transactions are open, and their messages are left out.")
    }));
    lines.push(format!("{verb}: topics {topics}, groups {groups}, unconsumed messages {unconsumed}, consumed messages {consumed}, delayed messages {delayed}, timers {timers}."));
    lines.join("\n")
}
