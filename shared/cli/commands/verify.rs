//! `duemq verify`: checks every record of the log, and every index entry against its record.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use duemq_admin::local::{existing_store, open_log};
use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::record::{Record, Stored};
use duemq_model::state::State;
use duemq_model::units::{Position, TopicId};
use duemq_store::index::{Checkpoint, Index, ReadMode};
use duemq_store::log::{Log, replay};
use duemq_store::{DamageKind, Finding, proven_end, survey_damage};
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
    /// Whether the broker can mend it without another replica.
    is_mendable: bool,
}

/// Checks the store, and fails if the log is damaged.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let config = options.config()?;
    // A running broker's proofs only grow, so they are read before its committed position.
    let proven_end = proven_end(&existing_store(&config)?);
    let log = open_log(&config)?;
    let mut report = VerifyReport::default();

    let progress = log_progress_bar(&log)?;
    progress.inc_length(progress.length().unwrap_or(0));
    // A last segment that is missing is told of by the end that its parity proves.
    let findings = survey_damage(log.store(), log.end(), &|bytes| progress.inc(bytes))?;
    for finding in &findings {
        report.add_finding(finding);
    }
    if proven_end > log.end() {
        let what = format!(
            "the log ends, and it was committed up to position {proven_end}: the records between are lost"
        );
        report.add_fault(Some(log.end()), &what);
    }
    // To map a page that the disk cannot read would kill this process.
    if findings.iter().all(|finding| finding.kind != DamageKind::Unreadable) {
        let is_all_mendable = !findings.is_empty() && findings.iter().all(|finding| finding.is_mendable);
        match replay(&log) {
            Some(state) => StoreVerifier::new(&log, state, &mut report).run(is_all_mendable, &progress)?,
            None if is_all_mendable => {}
            None => report.add_fault(None, "the log has no undamaged snapshot"),
        }
    }
    progress.finish_and_clear();

    options.print(&report, describe)?;
    ensure!(
        report.fault_count == 0,
        "the store is damaged; the broker mends what it can, skips the rest of what is listed, and serves all else"
    );
    Ok(())
}

impl VerifyReport {
    fn add_finding(&mut self, finding: &Finding) {
        let file = finding.path.file_name().unwrap_or_default().display();
        let bytes = finding.positions.end - finding.positions.start;
        let damage = match finding.kind {
            DamageKind::MissingFile => format!("the file {file} is missing"),
            DamageKind::CutFile => format!("the file {file} is cut short"),
            DamageKind::Unreadable => format!("the disk cannot read a page of {file}"),
            DamageKind::Header => format!("the header of {file} is damaged"),
            DamageKind::Table => format!("the table of {file} is damaged"),
            DamageKind::Records => format!("the records of {bytes} positions in {file} are damaged"),
        };
        let remedy =
            if finding.is_mendable { "the broker can mend that" } else { "only another copy can mend that" };
        let what = format!("{damage}, and {remedy}");
        self.push(StoreFault {
            position: Some(finding.positions.start),
            what,
            is_mendable: finding.is_mendable,
        });
    }

    fn add_fault(&mut self, position: Option<Position>, what: &str) {
        self.push(StoreFault { position, what: what.into(), is_mendable: false });
    }

    fn push(&mut self, fault: StoreFault) {
        self.fault_count += 1;
        if self.faults.len() < FAULTS_LISTED_MAX {
            self.faults.push(fault);
        }
    }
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
    report: &'a mut VerifyReport,
}

impl<'a> StoreVerifier<'a> {
    fn new(log: &'a Log, state: State, report: &'a mut VerifyReport) -> StoreVerifier<'a> {
        report.pending = state.pending();
        StoreVerifier {
            log,
            report,
            state,
            indexed: Checkpoint::read(log.store()).unwrap_or_default().next,
            windows: HashMap::new(),
            pending_found: 0,
            kept_found: HashMap::new(),
        }
    }

    /// Damage that will be mended costs no message, so none is listed then.
    fn run(mut self, is_all_mendable: bool, progress: &ProgressBar) -> Result<()> {
        let log = self.log;
        for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
            self.report.segments += 1;
            for stored in log.scan_segment(segment).records() {
                self.count_record(&stored);
                if !is_all_mendable {
                    self.check_body(&stored);
                }
                self.check_index_entry(&stored)?;
                progress.inc(stored.bytes.len() as u64);
            }
        }
        if !is_all_mendable {
            self.compare_counts();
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

    /// Names a message whose head is all that is left of it.
    fn check_body(&mut self, stored: &Stored) {
        if let Record::Message(message) = &stored.record
            && !stored.body_is_intact()
        {
            let topic = self.topic_name(message.queue.topic);
            let id = properties::get(message.properties, UNIQUE_KEY).unwrap_or("without an id");
            let what = format!("the body of message {id} in {topic} is damaged");
            self.report.add_fault(Some(stored.position), &what);
        }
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
            let found = self.windows.entry(id).or_default().entry(&index, offset)?;
            if !found.is_some_and(|found| is_entry_right(found, expected)) {
                self.report.index_entries_to_rebuild += 1;
            }
        }
        Ok(())
    }

    /// Compares the counts, which finds a loss that has left no trace, such as a deleted segment.
    fn compare_counts(&mut self) {
        if let lost @ 1.. = self.report.pending.saturating_sub(self.pending_found) {
            self.report.add_fault(None, &format!("{lost} pending messages are not in the log"));
        }
        for id in self.state.indexes().collect::<Vec<_>>() {
            let IndexId::Queue(queue) = id else { continue };
            let found = self.kept_found.get(&id).copied().unwrap_or(0);
            if let lost @ 1.. = self.state.count_in(queue).saturating_sub(found) {
                let topic = self.topic_name(queue.topic);
                let what = format!("{lost} messages of queue {} of {topic} are not in the log", queue.id);
                self.report.add_fault(None, &what);
            }
        }
    }

    fn topic_name(&self, id: TopicId) -> &str {
        self.state.topics.get(id).map_or("", |topic| &topic.name)
    }
}

/// Release 0.1.0 wrote sizes in whole pages, and its releases have none. So only two exact sizes can disagree.
fn is_entry_right(found: Entry, expected: Entry) -> bool {
    let sizes = found.size.bytes().zip(expected.size.bytes());
    sizes.is_none_or(|(found, expected)| found == expected)
        && Entry { size: expected.size, ..found } == expected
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

#[cfg(test)]
mod tests {
    use duemq_model::record::RecordSize;

    use super::*;

    #[test]
    fn an_entry_with_its_size_in_pages_is_not_damaged() {
        let expected = Entry { position: Position(48), size: RecordSize::of(200), ..Entry::default() };
        let in_pages = Entry { size: serde_json::from_str("1").unwrap(), ..expected };
        assert!(is_entry_right(in_pages, expected));
        assert!(!is_entry_right(Entry { position: Position(56), ..in_pages }, expected));
        assert!(!is_entry_right(Entry { size: RecordSize::of(400), ..expected }, expected));
    }
}
