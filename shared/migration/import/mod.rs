//! Brings a stopped RocketMQ store over, with every offset as it was.
//!
//! The broker notes how far the import has got in the same step as it stores each part, so an import that
//! is run again goes on from there.

mod phases;
mod uploader;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use duemq_admin::connection::connect;
use duemq_admin::pending::count_pending_in;
use duemq_client::Client;
use duemq_host::config::Config;
use duemq_model::lane::Lane;
use duemq_remoting::codes::request;
use serde::Serialize;

use crate::metadata::{BrokerMetadata, all_topics};
use crate::progress::progress_bar;
use crate::rocketmq_store::{GIVE_EVERY_DIRECTORY, RocketMqStore};
use crate::scan::{StoreScan, scan_store};
use uploader::Uploader;

/// What to import, and what may be left out.
pub struct ImportOptions<'a> {
    /// RocketMQ's `storePathRootDir`.
    pub root: &'a Path,
    /// The directories of RocketMQ's log, if that is not in its default place.
    pub log_directories: &'a [PathBuf],
    /// Leave out what every clustering group has read.
    pub skip_consumed: bool,
    /// Go on although the log lacks messages that somebody waits for.
    pub without_lost: bool,
    /// Go on although transactions are open.
    pub without_transactions: bool,
    pub dry_run: bool,
}

/// What a run of the import did. The names are part of `--json`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportOutcome {
    Imported,
    /// The run finished an import that had been interrupted.
    Resumed,
    AlreadyImported,
    DryRun,
}

/// What the store holds that is brought over. The fields' names are part of `--json`.
#[derive(Serialize)]
pub struct ImportReport {
    #[serde(rename = "verdict")]
    pub outcome: ImportOutcome,
    pub topics: usize,
    pub groups: usize,
    pub unconsumed: u64,
    /// Messages that are brought over for broadcasting consumers,
    /// though every group with an offset has read them.
    pub consumed: u64,
    pub delayed: usize,
    pub timers: usize,
    pub open_transactions: u64,
    pub notes: Vec<String>,
    /// Sentences on what `--without-lost` leaves out.
    pub lost: Vec<String>,
}

/// Imports a store into the running broker of `config`.
pub fn run(config: &Config, options: &ImportOptions) -> Result<ImportReport> {
    let mut store = RocketMqStore::open(options.root, options.log_directories)?;
    store.metadata.fit_groups_to(config);
    // The scan can take long, so a broker that is not running is reported before it.
    connect(config)?;
    let progress = progress_bar("Reading", store.log.bytes())?;
    let scan = scan_store(&store, options.skip_consumed, &progress)?;
    progress.finish_and_clear();
    if !options.dry_run {
        check_complete(&scan, options)?;
    }

    // An import cannot go on with other queue starts than it began with, so the option is part of its name.
    let source = scan.fingerprint ^ u64::from(options.skip_consumed);
    let mut uploader = Uploader::resume(connect(config)?, source)?;
    if uploader.mark() == 0 {
        check_topics_unused(&mut uploader.client, &store.metadata)?;
    }
    let outcome = match uploader.mark() {
        phases::DONE => ImportOutcome::AlreadyImported,
        _ if options.dry_run => ImportOutcome::DryRun,
        0 => ImportOutcome::Imported,
        _ => ImportOutcome::Resumed,
    };
    if matches!(outcome, ImportOutcome::Imported | ImportOutcome::Resumed) {
        phases::upload_all(&store, &scan, &mut uploader)
            .context("the import is incomplete, and its topics are closed; run it again to go on")?;
    }
    Ok(report(outcome, &store.metadata, scan))
}

/// Refuses to leave out messages, unless the options allow it.
fn check_complete(scan: &StoreScan, options: &ImportOptions) -> Result<()> {
    if let Some(first) = scan.losses.first()
        && !options.without_lost
    {
        bail!(
            "RocketMQ's log and indexes disagree, so nothing was imported. \
             {first} See all that is missing with --dry-run, \
             and {GIVE_EVERY_DIRECTORY}; if it is gone for good, add --without-lost"
        );
    }
    let open = scan.open_transactions;
    ensure!(
        open == 0 || options.without_transactions,
        "{open} transactions are open: let RocketMQ settle them, or add --without-transactions"
    );
    Ok(())
}

fn check_topics_unused(client: &mut Client, metadata: &BrokerMetadata) -> Result<()> {
    for (name, topic) in all_topics(client)? {
        if !metadata.topics.contains_key(&name) {
            continue;
        }
        let mut queued = 0;
        for queue in 0..topic.config().queue_count() {
            queued += client.offset(request::MAX_OFFSET, &name, queue, &[])?;
        }
        ensure!(
            queued == 0 && count_pending_in(client, &name)? == 0,
            "the topic {name} has had messages here already, so its offsets cannot be kept: \
             import into a new store"
        );
    }
    Ok(())
}

fn report(outcome: ImportOutcome, metadata: &BrokerMetadata, scan: StoreScan) -> ImportReport {
    let timers = scan.pending.values().filter(|(lane, _)| *lane == Lane::TIMER).count();
    ImportReport {
        outcome,
        topics: metadata.topics.len(),
        groups: metadata.groups.len(),
        unconsumed: scan.unconsumed,
        consumed: scan.consumed,
        delayed: scan.pending.len() - timers,
        timers,
        open_transactions: scan.open_transactions,
        notes: [&metadata.notes[..], &scan.notes].concat(),
        lost: scan.losses,
    }
}
