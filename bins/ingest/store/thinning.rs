//! Rewrites expired segments with only the records that are still needed, under their old positions.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use duemq::index::IndexId;
use duemq::log::{Found, Log, Placement, Record, Segment, SegmentName, Stored, thin};
use duemq::state::State;
use duemq::store::{Header, Store, if_found, sync_directory};
use duemq::units::{Position, TopicId};
use duemq::wire::DEAD_LETTER_PREFIX;

/// The start of a segment, and the state there. What was in a queue by then has expired. What was
/// pending then is either pending still, or was released later and has not expired.
pub struct Horizon {
    pub position: Position,
    state: State,
    dead_letter_topics: HashSet<TopicId>,
}

impl Horizon {
    pub fn new(position: Position, state: State) -> Horizon {
        let topics = state.topics.iter().map(|topic| &topic.config);
        let dead =
            topics.filter(|topic| topic.name.starts_with(DEAD_LETTER_PREFIX)).map(|topic| topic.id).collect();
        Horizon { position, state, dead_letter_topics: dead }
    }

    /// The first offset that each index keeps.
    pub fn starts(&self) -> impl Iterator<Item = (IndexId, u64)> {
        self.state.indexes().filter_map(|index| match index {
            IndexId::Queue(queue) if self.dead_letter_topics.contains(&queue.topic) => None,
            IndexId::Queue(_) => Some((index, self.state.span(index).end)),
            IndexId::Lane(lane) => {
                self.state.lanes.get(&lane).map(|lane| (index, lane.first_open().unwrap_or(lane.end)))
            }
        })
    }

    fn keeps(&self, stored: &Stored) -> bool {
        match &stored.record {
            Record::Message(message) => {
                self.dead_letter_topics.contains(&message.queue.topic)
                    || matches!(message.placement, Placement::Parked { ticket, .. } if self.state.is_open(ticket))
            }
            Record::Release(release) => self.dead_letter_topics.contains(&release.queue.topic),
            _ => false,
        }
    }
}

pub fn unfinished(store: &Store) -> PathBuf {
    store.layout.log().join("thin.new")
}

/// Thins every segment before the horizon, and says whether all went well.
pub fn sweep(log: &Log, horizon: &Horizon, dirty_budget: u64) -> bool {
    let mut complete = true;
    for segment in log.segments().iter().take_while(|segment| segment.name.base < horizon.position) {
        if let Err(error) = thin_segment(log, segment, horizon, dirty_budget) {
            log::error!("cannot thin {}: {error}", segment.name.path(log.store().layout.log()).display());
            let _ = fs::remove_file(unfinished(log.store()));
            complete = false;
        }
    }
    complete
}

fn thin_segment(log: &Log, segment: &Segment, horizon: &Horizon, dirty_budget: u64) -> io::Result<()> {
    let (store, base) = (log.store(), segment.name.base);
    let directory = store.layout.log();
    let (mut kept, mut dropped) = (0, 0);
    for found in log.scan_segment(segment) {
        match found {
            Found::Record(stored) if horizon.keeps(&stored) => kept += stored.bytes.len(),
            Found::Record(stored) => dropped += stored.bytes.len(),
            Found::Damage(range) => log::error!("retention passed over damage at position {}", range.start),
        }
    }
    let (full, thin) =
        (SegmentName { base, thin: false }.path(directory), SegmentName { base, thin: true }.path(directory));
    if kept == 0 {
        if_found(fs::remove_file(full))?;
        return if_found(fs::remove_file(thin)).map(drop);
    }
    if segment.name.thin && dropped < kept / 4 {
        return Ok(());
    }
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(unfinished(store))?;
    let out = BufWriter::new(Paced { file, unsynced: 0, dirty_budget });
    let mut writer = thin::Writer::new(out, Header { secret: store.secret, base, span: 0 })?;
    for stored in log.scan_segment(segment).records().filter(|stored| horizon.keeps(stored)) {
        writer.push(&stored)?;
    }
    writer.finish()?.flush()?;
    fs::rename(unfinished(store), thin)?;
    sync_directory(directory)?;
    if_found(fs::remove_file(full)).map(drop)
}

/// A file that never has much more than its budget unsynced.
struct Paced {
    file: File,
    unsynced: u64,
    dirty_budget: u64,
}

impl Write for Paced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= self.dirty_budget {
            self.flush()?;
        }
        let written = self.file.write(&bytes[..bytes.len().min(self.dirty_budget as usize)])?;
        self.unsynced += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unsynced = 0;
        self.file.sync_data()
    }
}
