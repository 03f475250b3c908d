//! Damage to a store's files, and which of it is beyond repair.
//!
//! The judge excuses nothing for a page that parity covers, or that another replica has. Of any other damage
//! it is told which records were hit.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duemq_model::entry::Parked;
use duemq_model::metrics::Counter as Metric;
use duemq_model::record::{Record, Stored};
use duemq_model::units::Position;
use duemq_store::{Log, ProgressNote, SegmentName, parity};

use super::Fault;
use crate::counters::Counter;
use crate::disk::{Damage, FileImage, PAGE_LEN};
use crate::host::{Host, HostId};
use crate::judge::{LossKind, LostRecords};
use crate::message::{Body, MessageNumber};
use crate::random::Random;
use crate::trace::trace;
use crate::world::World;

const NO_LIMIT: Position = Position(u64::MAX);

/// Damaged bytes in a file of the log.
pub struct Flaw {
    segment: SegmentName,
    offsets: Range<usize>,
    /// What the file has at the first and the last of them, until it is mended or replaced.
    /// Parity may cover only the first.
    bad_ends: [u8; 2],
    /// `None` once the judge has been told of them.
    records: Option<LostRecords>,
}

/// A change of a file that has yet to be made.
struct Tampering {
    path: PathBuf,
    before: FileImage,
    /// `None` if the file is lost.
    after: Option<FileImage>,
}

impl World {
    pub(super) fn damage_index(&mut self, host: HostId) {
        let kinds = self.rng.pick(&[Damage::WITHIN_A_PAGE, Damage::OF_A_WHOLE_FILE]);
        let damage = self.rng.pick(&kinds);
        let Host { disk, layout, .. } = &self.hosts[host.0];
        let paths = disk.written_files(&layout.indexes());
        if let Some(tampering) = self.plan_tampering(host, damage, paths) {
            self.hosts[host.0].disk.tamper(&tampering.path, tampering.after.as_ref());
        }
        if damage == Damage::OlderFile {
            self.copy_disk(host);
        }
    }

    /// A page goes bad under the running broker. A whole file changes only while the broker is down.
    pub(super) fn damage_log(&mut self, host: HostId, downtime: Duration) {
        if self.rng.percent(75) {
            let damage = self.rng.pick(&Damage::WITHIN_A_PAGE);
            self.damage_store_file(host, damage);
        } else if self.hosts[host.0].old_copy.is_none() {
            self.copy_disk(host);
        } else if self.may_set_back(host) {
            self.stop_broker(host, downtime);
            let damage = self.rng.pick(&Damage::OF_A_WHOLE_FILE);
            self.damage_store_file(host, damage);
        }
    }

    /// Tells the judge of the flaws that parity has ceased to cover, as when a crash has torn it.
    pub fn review_flaws(&mut self, host: HostId) {
        let machine = &mut self.hosts[host.0];
        machine.forget_mended_flaws();
        if self.replicas.is_some() {
            return;
        }
        for slot in 0..self.hosts[host.0].flaws.len() {
            let machine = &mut self.hosts[host.0];
            if !machine.has_parity_for(&machine.flaws[slot])
                && let Some(records) = machine.flaws[slot].records.take()
            {
                self.lose_records(host, LossKind::Damage, records);
            }
        }
    }

    /// Tells the judge and the operator of a loss that nothing can mend.
    pub(super) fn lose_records(&mut self, host: HostId, kind: LossKind, records: LostRecords) {
        trace!("{kind:?} beyond repair: {records:?}");
        self.counters.count(Counter::LossBeyondRepair);
        let written = self.history.times_of_writing(&records.positions).unwrap_or(self.now..=self.now);
        self.judge.records_lost(kind, records, written);
        self.distrust_brakes();
        self.clock_evidence.is_damaged = true;
        // A copy from before the loss would bring back a history that the broker has left.
        self.hosts[host.0].old_copy = None;
    }

    /// Comes before a recovery, to which a loss beyond all that is proved to be committed looks like a
    /// torn write.
    pub fn note_unproven_end(&mut self, host: HostId) {
        if !self.judge.has_unnoticed_loss() {
            return;
        }
        let proven_end = self.hosts[host.0].proven_end();
        if let Some(written) = self.history.times_of_writing(std::slice::from_ref(&(proven_end..NO_LIMIT))) {
            self.judge.end_unproven(proven_end, *written.start(), self.history.end());
        }
    }

    /// Damages the newest segment, and takes its parity away.
    pub fn damage_beyond_parity(&mut self, host: HostId) {
        let machine = &mut self.hosts[host.0];
        let Some(newest) = machine.segments().pop().filter(|_| machine.flaws.is_empty()) else { return };
        let directory = machine.layout.log();
        let segment = newest.path(directory).display().to_string();
        let parity = parity::path(newest, directory);
        if machine.disk.content(&parity).is_some() {
            machine.disk.tamper(&parity, None);
        }
        let damage = self.rng.pick(&Damage::WITHIN_A_PAGE);
        self.damage_one_of(host, damage, vec![segment]);
    }

    fn damage_store_file(&mut self, host: HostId, damage: Damage) {
        let paths = self.likely_targets(host);
        self.damage_one_of(host, damage, paths);
    }

    fn damage_one_of(&mut self, host: HostId, damage: Damage, paths: Vec<String>) {
        let Some(tampering) = self.plan_tampering(host, damage, paths) else { return };
        let machine = &self.hosts[host.0];
        let segment =
            machine.segments().into_iter().find(|name| name.path(machine.layout.log()) == tampering.path);
        let records = segment.map(|name| machine.records_hit(name, &tampering)).unwrap_or_default();
        let may_lose = self.scenario.faults.iter().any(|&(fault, _)| fault == Fault::DamageBeyondRepair);
        let is_mendable =
            |name| Damage::WITHIN_A_PAGE.contains(&damage) && self.hosts[host.0].can_bear_damage_to(name);
        let is_spared = match segment {
            // Without parity, the broker can spend seconds on the search for a compacted record's position.
            Some(name) if name.compacted && damage != Damage::LostFile => {
                Damage::OF_A_WHOLE_FILE.contains(&damage) || !self.hosts[host.0].can_bear_damage_to(name)
            }
            Some(name) if self.replicas.is_none() => !may_lose && !is_mendable(name),
            // It would lead again even while the standby, which could mend it, is not there.
            Some(name) if self.is_bound_to_lead(host) => !self.hosts[host.0].can_bear_damage_to(name),
            Some(name) => !is_mendable(name) && !self.is_kept_elsewhere(host, &records),
            None if self.replicas.is_none() => !may_lose && !self.hosts[host.0].flaws.is_empty(),
            None => !self.may_set_back(host),
        };
        if is_spared {
            return trace!("it is spared");
        }

        self.judge.records_damaged(&records);
        let is_whole_file = Damage::OF_A_WHOLE_FILE.contains(&damage);
        if is_whole_file || segment.is_none() {
            self.note_setback(host);
        }
        let machine = &mut self.hosts[host.0];
        self.clock_evidence.is_damaged |= tampering.path == machine.layout.progress();
        machine.forget_mended_flaws();
        machine.disk.tamper(&tampering.path, tampering.after.as_ref());
        machine.was_damaged |= segment.is_some();
        match segment {
            Some(_) if is_whole_file => {
                machine.has_lost_a_file = true;
                if self.replicas.is_none() {
                    self.lose_records(
                        host,
                        LossKind::Damage,
                        LostRecords { is_end_of_file: true, ..records },
                    );
                }
            }
            Some(segment) => machine.flaws.extend(tampering.into_flaw(segment, records)),
            None => {}
        }
        self.review_flaws(host);
    }

    /// The segments, since most is at stake there, or else every file but the indexes.
    fn likely_targets(&mut self, host: HostId) -> Vec<String> {
        let machine = &self.hosts[host.0];
        let mut paths = machine.disk.written_files(machine.layout.root());
        let indexes = machine.layout.indexes();
        paths.retain(|path| !Path::new(path).starts_with(&indexes));
        if self.rng.percent(70) {
            let segments = machine.segments();
            let count = self.rng.pick(&[2, segments.len()]);
            let newest: Vec<_> =
                segments.iter().rev().take(count).map(|name| name.path(machine.layout.log())).collect();
            paths.retain(|path| newest.iter().any(|segment| segment == Path::new(path)));
        }
        paths
    }

    fn plan_tampering(&mut self, host: HostId, damage: Damage, mut paths: Vec<String>) -> Option<Tampering> {
        let machine = &self.hosts[host.0];
        let older = |path: &str| machine.old_copy.as_ref()?.image.get(path)?.as_ref();
        paths.retain(|path| damage != Damage::OlderFile || older(path).is_some());
        let path = self.rng.choice(paths)?;
        trace!("{damage:?} of {path}");
        let before = machine.disk.content(Path::new(&path))?;
        let after = damage.apply(before.clone(), older(&path), &mut self.rng);
        Some(Tampering { path: path.into(), before, after })
    }

    /// Whether every replica that `host` would wait for has the records, and there always is one.
    fn is_kept_elsewhere(&self, host: HostId, records: &LostRecords) -> bool {
        let has_all = |log: Log| records.positions.iter().all(|record| log.has_whole_record(record.start));
        let peers = self.lasting_peers_of(host);
        !peers.is_empty() && peers.iter().all(|peer| self.hosts[peer.0].open_log().is_some_and(has_all))
    }
}

impl Tampering {
    /// `None` if no byte changes.
    fn into_flaw(self, segment: SegmentName, records: LostRecords) -> Option<Flaw> {
        let after = self.after?.bytes;
        let differences = || self.before.bytes.iter().zip(&after);
        let first = differences().position(|(old, new)| old != new)?;
        let last = differences().rposition(|(old, new)| old != new)?;
        let bad_ends = [after[first], after[last]];
        Some(Flaw { segment, offsets: first..last + 1, bad_ends, records: Some(records) })
    }
}

impl Host {
    pub fn forget_mended_flaws(&mut self) {
        self.flaws.retain(|flaw| {
            // A power cut undoes a mend that has not been synced.
            let content = self.disk.durable_content(&flaw.segment.path(self.layout.log()));
            let mut ends = [flaw.offsets.start, flaw.offsets.end - 1].into_iter().zip(&flaw.bad_ends);
            content
                .is_some_and(|file| ends.any(|(offset, bad_byte)| file.bytes.get(offset) == Some(bad_byte)))
        });
    }

    /// Whether ingest's `error` says that too little is left of the store to start from, and that may
    /// be true.
    pub fn may_be_refused_for(&self, error: &str) -> bool {
        let has_no_state = error.contains("no undamaged snapshot") || error.contains("has no log in");
        let has_no_header = error.contains("neither a readable identity nor a readable segment");
        let is_beyond_parity =
            self.has_lost_a_file || self.flaws.iter().any(|flaw| !self.has_parity_for(flaw));
        (has_no_state && is_beyond_parity) || (has_no_header && (is_beyond_parity || !self.flaws.is_empty()))
    }

    /// The whole log, as far as it has been written.
    pub(super) fn open_log(&self) -> Option<Log> {
        Log::open(&self.store()?, NO_LIMIT).ok()
    }

    fn segments(&self) -> Vec<SegmentName> {
        SegmentName::list(&*self.disk.storage(), self.layout.log()).unwrap_or_default()
    }

    /// Whether the segment is whole, and parity covers all of it.
    fn can_bear_damage_to(&self, name: SegmentName) -> bool {
        let len = self.disk.content(&name.path(self.layout.log())).map_or(0, |file| file.len as u64);
        self.covered_len(name) == len && self.flaws.iter().all(|flaw| flaw.segment != name)
    }

    fn covered_len(&self, name: SegmentName) -> u64 {
        self.store().and_then(|store| parity::covered_len(&store, name).ok()).unwrap_or(0)
    }

    /// Parity mends one page of a stripe, and a simulated segment is no longer than a stripe.
    fn has_parity_for(&self, flaw: &Flaw) -> bool {
        let page = |flaw: &Flaw| flaw.offsets.start / PAGE_LEN;
        let mut in_segment = self.flaws.iter().filter(|other| other.segment == flaw.segment);
        let covered = self.covered_len(flaw.segment);
        let file = self.disk.content(&flaw.segment.path(self.layout.log()));
        let is_cut = file.is_none_or(|file| (file.len as u64) < covered);
        !is_cut && in_segment.all(|other| page(other) == page(flaw) && other.offsets.end as u64 <= covered)
    }

    /// How far `progress`, the parity and the counter file say that the log was committed. A boot
    /// empties the last.
    fn proven_end(&self) -> Position {
        let Some(store) = self.store() else { return Position::default() };
        let covered_end = |name: SegmentName| {
            let len = parity::covered_len(&store, name).ok().filter(|&len| len > 0 && !name.compacted)?;
            Some(name.base + len)
        };
        let counted = Position(self.ingest_metrics.get(Metric::Committed));
        let noted = ProgressNote::read(&store).map(|note| note.committed);
        self.segments()
            .into_iter()
            .filter_map(covered_end)
            .chain(noted)
            .chain([counted])
            .max()
            .unwrap_or_default()
    }

    /// The records of a segment that would no longer have their bytes.
    fn records_hit(&self, name: SegmentName, tampering: &Tampering) -> LostRecords {
        let mut records = LostRecords::default();
        let Some(log) = self.open_log() else { return records };
        let Some(segment) = log.segments().iter().find(|segment| segment.name == name) else {
            return records;
        };
        let file_start = segment.contents(NO_LIMIT).as_ptr().addr();
        let after = tampering.after.as_ref().map_or(&[][..], |file| &file.bytes);
        for stored in log.scan_segment(segment).records() {
            let offset = stored.bytes.as_ptr().addr() - file_start;
            if after.get(offset..offset + stored.bytes.len()) != Some(stored.bytes) {
                records.positions.push(stored.position..stored.end());
                records.bodies.extend(body_behind(&log, &stored));
                if let Record::Topic(topic) = &stored.record {
                    records.topics.push(topic.name.to_string());
                }
            }
        }
        records
    }
}

/// The body that a record holds, or that it is the only way to.
fn body_behind(log: &Log, stored: &Stored) -> Option<MessageNumber> {
    let position = match &stored.record {
        Record::Message(_) => stored.position,
        Record::Release(release) => release.parked,
        _ => Parked::of(stored)?.entry.position,
    };
    let Record::Message(message) = log.read(position)?.record else { return None };
    Body::parse(message.body).map(|body| body.number)
}
