//! `duemq verify`: checks every record of the log, and every index entry against its record.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use duemq_admin::local::open_log;
use duemq_host::storage::FileSystem;
use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::record::{Record, Stored};
use duemq_model::state::State;
use duemq_model::units::{Position, TopicId};
use duemq_store::index::{Checkpoint, Index, ReadMode};
use duemq_store::log::{Found, Log, Segment, replay};
use duemq_store::read_header;
use indicatif::ProgressBar;
use serde::Serialize;

use crate::options::GlobalOptions;
use crate::output::{log_progress_bar, printable_lines};

const FAULTS_LISTED_MAX: usize = 1000;
const ENTRIES_PER_READ: u64 = 128;

/// The result of `duemq verify`. The fields' names are part of `--json`.
#[derive(Default, Serialize)]
struct VerifyReport {
    segments: usize,
    records: u64,
    messages: u64,
    pending: u64,
    /// The damaged index entries, which the broker rebuilds by itself when it needs them.
    index_entries_to_rebuild: u64,
    fault_count: usize,
    /// The first of the faults.
    faults: Vec<StoreFault>,
}

#[derive(Serialize)]
struct StoreFault {
    /// Absent for a loss that has left no trace in the log.
    position: Option<Position>,
    what: String,
}

/// Checks the store, and fails if the log is damaged.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let log = open_log(&options.config()?)?;
    let mut verifier = StoreVerifier::new(&log)?;
    let progress = log_progress_bar(&log)?;
    for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
        verifier.check_segment(segment, &progress)?;
    }
    progress.finish_and_clear();
    let report = verifier.finish();
    options.print(&report, describe)?;
    ensure!(
        report.fault_count == 0,
        "the store is damaged; the broker skips what is listed and serves the rest"
    );
    Ok(())
}

/// The entries that were last read from one index.
#[derive(Default)]
struct IndexWindow {
    first_offset: u64,
    /// `None` stands for an entry that is damaged or missing.
    slots: Vec<Option<Entry>>,
}

impl IndexWindow {
    fn entry(&mut self, index: &Index, offset: u64) -> Result<Option<Entry>> {
        let offsets = self.first_offset..self.first_offset + self.slots.len() as u64;
        if !offsets.contains(&offset) {
            self.first_offset = offset;
            self.slots = index.read_slots(offset..offset + ENTRIES_PER_READ, ReadMode::Wait)?;
        }
        Ok(self.slots[(offset - self.first_offset) as usize])
    }
}

/// Compares the log's records with the state that they add up to, and with the indexes.
struct StoreVerifier<'a> {
    log: &'a Log,
    /// The state at the log's end.
    state: State,
    /// The indexes have been synced for the log up to here.
    indexed: Position,
    windows: HashMap<IndexId, IndexWindow>,
    /// How many pending messages have been found.
    pending_found: u64,
    /// How many messages that have not expired have been found in each lane and queue.
    kept_found: HashMap<IndexId, u64>,
    report: VerifyReport,
}

impl<'a> StoreVerifier<'a> {
    fn new(log: &'a Log) -> Result<StoreVerifier<'a>> {
        let state = replay(log).context("the log has no undamaged snapshot")?;
        Ok(StoreVerifier {
            log,
            report: VerifyReport { pending: state.pending(), ..VerifyReport::default() },
            state,
            indexed: Checkpoint::read(log.store()).unwrap_or_default().next,
            windows: HashMap::new(),
            pending_found: 0,
            kept_found: HashMap::new(),
        })
    }

    fn check_segment(&mut self, segment: &Segment, progress: &ProgressBar) -> Result<()> {
        self.report.segments += 1;
        let path = segment.name.path(self.log.store().layout.log());
        // A running broker may have compacted the segment away meanwhile.
        if read_header(&FileSystem, &path)?.is_none() && path.exists() {
            self.add_fault(Some(segment.name.base), "a segment's header is damaged, which loses nothing");
        }
        for found in self.log.scan_segment(segment) {
            match found {
                Found::Damage(range) => {
                    let bytes = range.end - range.start;
                    self.add_fault(Some(range.start), &format!("{bytes} bytes hold no readable record"));
                }
                Found::Record(stored) => {
                    self.count_record(&stored);
                    self.check_body(&stored);
                    self.check_index_entry(&stored)?;
                    progress.inc(stored.bytes.len() as u64);
                }
            }
        }
        Ok(())
    }

    fn count_record(&mut self, stored: &Stored) {
        self.report.records += 1;
        if matches!(stored.record, Record::Message(_)) {
            self.report.messages += 1;
        }
        // A move opens a ticket for a message that is elsewhere, and may be lost.
        if let Some(Parked { ticket, entry }) = Parked::of(stored)
            && self.state.is_open(ticket)
            && (entry.position == stored.position || self.log.read(entry.position).is_some())
        {
            self.pending_found += 1;
        }
    }

    /// Only messages and snapshots have a body.
    fn check_body(&mut self, stored: &Stored) {
        if stored.body_is_intact() {
            return;
        }
        let fault = match &stored.record {
            Record::Message(message) => {
                let topic = self.topic_name(message.queue.topic);
                let id = properties::get(message.properties, UNIQUE_KEY).unwrap_or("without an id");
                format!("the body of message {id} in {topic} is damaged")
            }
            _ => "a snapshot is damaged, which loses nothing while there is another".into(),
        };
        self.add_fault(Some(stored.position), &fault);
    }

    fn check_index_entry(&mut self, stored: &Stored) -> Result<()> {
        let Some((id, offset, expected)) = Entry::of(stored) else { return Ok(()) };
        let is_kept = match id {
            IndexId::Queue(queue) => self.state.holds(queue, offset),
            IndexId::Lane(_) => self.state.span(id).contains(&offset),
        };
        if !is_kept {
            return Ok(());
        }
        *self.kept_found.entry(id).or_default() += 1;
        if stored.position < self.indexed {
            let index = Index { store: self.log.store(), id };
            if self.windows.entry(id).or_default().entry(&index, offset)? != Some(expected) {
                self.report.index_entries_to_rebuild += 1;
            }
        }
        Ok(())
    }

    /// Compares the counts, which finds a loss that has left no trace, such as a deleted segment.
    fn finish(mut self) -> VerifyReport {
        if let lost @ 1.. = self.report.pending.saturating_sub(self.pending_found) {
            self.add_fault(None, &format!("{lost} pending messages are not in the log"));
        }
        for id in self.state.indexes().collect::<Vec<_>>() {
            let IndexId::Queue(queue) = id else { continue };
            let found = self.kept_found.get(&id).copied().unwrap_or(0);
            if let lost @ 1.. = self.state.count_in(queue).saturating_sub(found) {
                let topic = self.topic_name(queue.topic);
                self.add_fault(
                    None,
                    &format!("{lost} messages of queue {} of {topic} are not in the log", queue.id),
                );
            }
        }
        self.report
    }

    fn topic_name(&self, id: TopicId) -> &str {
        self.state.topics.get(id).map_or("", |topic| &topic.name)
    }

    fn add_fault(&mut self, position: Option<Position>, what: &str) {
        self.report.fault_count += 1;
        if self.report.faults.len() < FAULTS_LISTED_MAX {
            self.report.faults.push(StoreFault { position, what: what.into() });
        }
    }
}

fn describe(report: &VerifyReport) -> String {
    let VerifyReport { segments, records, messages, pending, .. } = report;
    let mut lines = vec![format!(
        "Checked {records} records in {segments} segments: {messages} messages, {pending} of them pending."
    )];
    lines.extend(report.faults.iter().map(|fault| match fault.position {
        Some(position) => format!("At position {position}, {}.", fault.what),
        None => format!("{}.", fault.what),
    }));
    if let damaged @ 1.. = report.index_entries_to_rebuild {
        lines.push(format!("{damaged} index entries are damaged, and are rebuilt when they are read."));
    }
    lines.push(match report.fault_count {
        0 => "The log is whole.".into(),
        count => format!("Faults: {count}."),
    });
    printable_lines(lines)
}
