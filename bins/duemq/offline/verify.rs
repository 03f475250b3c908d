//! `duemq verify`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use duemq_host::process::printable;
use duemq_host::storage::FileSystem;
use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::record::{Record, Stored};
use duemq_model::state::State;
use duemq_model::units::Position;
use duemq_store::index::{Checkpoint, Index, ReadMode};
use duemq_store::log::{Found, Log, Segment, replay};
use duemq_store::read_header;
use serde::Serialize;

use crate::context::Options;

const FAULTS_LISTED: usize = 1000;
const ENTRIES_PER_READ: u64 = 128;

#[derive(Default, Serialize)]
struct Report {
    segments: usize,
    records: u64,
    messages: u64,
    pending: u64,
    /// The broker rebuilds these by itself when it needs them.
    index_entries_to_rebuild: u64,
    fault_count: usize,
    faults: Vec<Fault>,
}

#[derive(Serialize)]
struct Fault {
    position: Option<Position>,
    what: String,
}

struct Verifier<'a> {
    log: &'a Log,
    /// As of the log's end.
    state: State,
    indexed: Position,
    /// The entries last read from each index, and the offset of the first.
    entries: HashMap<IndexId, (u64, Vec<Option<Entry>>)>,
    pending_found: u64,
    /// Lanes and queues in which a message that has not expired was found, and how many.
    queued_found: HashMap<IndexId, u64>,
    report: Report,
}

pub fn run(options: &Options) -> Result<()> {
    let log = super::open_log(&options.config()?)?;
    let state = replay(&log).context("the log has no undamaged snapshot")?;
    let checkpoint = Checkpoint::read(log.store()).unwrap_or_default();
    let report = Report { pending: state.pending(), ..Report::default() };
    let (entries, queued_found) = Default::default();
    let mut verifier = Verifier {
        log: &log,
        state,
        indexed: checkpoint.next,
        entries,
        pending_found: 0,
        queued_found,
        report,
    };
    let progress = super::progress_bar(&log)?;
    for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
        verifier.check_segment(segment, |bytes| progress.inc(bytes))?;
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

impl Verifier<'_> {
    fn check_segment(&mut self, segment: &Segment, progress: impl Fn(u64)) -> Result<()> {
        self.report.segments += 1;
        if read_header(&FileSystem, &segment.name.path(self.log.store().layout.log()))?.is_none()
            && segment.name.path(self.log.store().layout.log()).exists()
        {
            self.fault(Some(segment.name.base), "a segment's header is damaged, which loses nothing".into());
        }
        for found in self.log.scan_segment(segment) {
            match found {
                Found::Damage(range) => self.fault(
                    Some(range.start),
                    format!("{} bytes hold no readable record", range.end - range.start),
                ),
                Found::Record(stored) => {
                    self.check_record(&stored)?;
                    progress(stored.bytes.len() as u64);
                }
            }
        }
        Ok(())
    }

    fn check_record(&mut self, stored: &Stored) -> Result<()> {
        self.report.records += 1;
        if let Some(Parked { entry, .. }) =
            Parked::of(stored).filter(|parked| self.state.is_open(parked.ticket))
        {
            self.pending_found +=
                u64::from(entry.position == stored.position || self.log.read(entry.position).is_some());
        }
        if let Record::Message(message) = &stored.record {
            self.report.messages += 1;
            if !stored.body_is_intact() {
                let topic = self.state.topics.get(message.queue.topic).map_or("", |topic| &topic.name);
                let id = properties::get(message.properties, UNIQUE_KEY).unwrap_or("without an id");
                self.fault(Some(stored.position), format!("the body of message {id} in {topic} is damaged"));
            }
        } else if !stored.body_is_intact() {
            self.fault(
                Some(stored.position),
                "a snapshot is damaged, which loses nothing while there is another".into(),
            );
        }
        let is_kept = |&(id, offset, _): &(IndexId, u64, Entry)| match id {
            IndexId::Queue(queue) => self.state.holds(queue, offset),
            IndexId::Lane(_) => self.state.span(id).contains(&offset),
        };
        let Some((id, offset, entry)) = Entry::of(stored).filter(is_kept) else {
            return Ok(());
        };
        *self.queued_found.entry(id).or_default() += 1;
        if stored.position < self.indexed {
            let (first, slots) = self.entries.entry(id).or_default();
            if !(*first..*first + slots.len() as u64).contains(&offset) {
                let index = Index { store: self.log.store(), id };
                (*first, *slots) =
                    (offset, index.read_slots(offset..offset + ENTRIES_PER_READ, ReadMode::Wait)?);
            }
            self.report.index_entries_to_rebuild +=
                u64::from(slots[(offset - *first) as usize] != Some(entry));
        }
        Ok(())
    }

    /// Counting finds what left no trace, such as a deleted segment.
    fn finish(mut self) -> Report {
        let lost = self.report.pending.saturating_sub(self.pending_found);
        if lost > 0 {
            self.fault(None, format!("{lost} pending messages are not in the log"));
        }
        for id in self.state.indexes().collect::<Vec<_>>() {
            let IndexId::Queue(queue) = id else { continue };
            let lost =
                self.state.count_in(queue).saturating_sub(self.queued_found.get(&id).copied().unwrap_or(0));
            if lost > 0 {
                let topic = self.state.topics.get(queue.topic).map_or("", |topic| &topic.name);
                self.fault(
                    None,
                    format!("{lost} messages of queue {} of {topic} are not in the log", queue.id),
                );
            }
        }
        self.report
    }

    fn fault(&mut self, position: Option<Position>, what: String) {
        self.report.fault_count += 1;
        if self.report.faults.len() < FAULTS_LISTED {
            self.report.faults.push(Fault { position, what });
        }
    }
}

fn describe(report: &Report) -> String {
    let Report { segments, records, messages, pending, index_entries_to_rebuild, fault_count, faults } =
        report;
    let mut lines = vec![format!(
        "Checked {records} records in {segments} segments: {messages} messages, {pending} of them pending."
    )];
    lines.extend(faults.iter().map(|fault| match fault.position {
        Some(position) => printable(&format!("At position {position}, {}.", fault.what)),
        None => format!("{}.", fault.what),
    }));
    if *index_entries_to_rebuild > 0 {
        lines.push(format!(
            "{index_entries_to_rebuild} index entries are damaged, and are rebuilt when they are read."
        ));
    }
    lines.push(if *fault_count == 0 {
        "The log is whole.".into()
    } else {
        format!("Faults: {fault_count}.")
    });
    lines.join("\n")
}
