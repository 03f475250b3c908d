//! The jobs that pick messages for a consumer.
//!
//! A picked message's body has been checked, which also brings it into memory. So ingest can copy it to
//! a socket without waiting for the disk.

use std::io;
use std::ops::Range;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::link::{Filter, Outcome};
use duemq_model::metrics::Counter;
use duemq_model::record::{Record, Stored};
use duemq_model::units::Position;
use duemq_model::{limits, sql};

use super::reader::{DamageMet, Reader};

/// A pull ends once its SQL92 filter has gone through this many bytes of properties.
const PROPERTY_BYTES_PER_PULL: usize = 512 << 10;
/// The entries that a pull examines, multiplied by the length of its SQL92 filter, stay below this.
const FILTER_BYTES_PER_PULL: usize = 256 << 10;
/// In that product, a shorter filter counts as this long.
const MIN_FILTER_LEN: usize = 256;
/// If the lengths of a filter and of one message's properties multiply to more than this, that message
/// alone can take a millisecond.
const SLOW_FILTER_COST: usize = 16 << 20;

/// A consumer's filter, ready for use.
enum PullFilter<'a> {
    All,
    /// Sorted hashes of the tags.
    Tags(&'a [i32]),
    Sql(SqlFilter<'a>),
}

struct SqlFilter<'a> {
    expression: sql::Expression<'a>,
    text_len: usize,
    /// The bytes of properties that this pull has gone through.
    bytes_examined: usize,
}

impl PullFilter<'_> {
    fn prepare(filter: &Filter) -> io::Result<PullFilter<'_>> {
        Ok(match filter {
            Filter::All => PullFilter::All,
            Filter::Tags(hashes) => PullFilter::Tags(hashes),
            Filter::Sql(text) => {
                let expression = sql::parse(text).map_err(io::Error::other)?;
                PullFilter::Sql(SqlFilter { expression, text_len: text.len(), bytes_examined: 0 })
            }
        })
    }

    /// How many entries one pull may examine.
    fn max_entries(&self, max_messages: usize) -> u64 {
        match self {
            PullFilter::All => max_messages as u64,
            PullFilter::Tags(_) => limits::ENTRIES_EXAMINED_PER_PULL,
            PullFilter::Sql(sql) => (FILTER_BYTES_PER_PULL / sql.text_len.max(MIN_FILTER_LEN)) as u64,
        }
    }

    fn has_spent_its_budget(&self) -> bool {
        matches!(self, PullFilter::Sql(sql) if sql.bytes_examined >= PROPERTY_BYTES_PER_PULL)
    }

    /// Judges by the index alone.
    fn accepts_entry(&self, entry: &Entry) -> bool {
        match self {
            PullFilter::Tags(hashes) => hashes.binary_search(&entry.tag_hash).is_ok(),
            PullFilter::All | PullFilter::Sql(_) => true,
        }
    }

    /// Judges by the message's properties.
    fn accepts_message(&mut self, reader: &Reader, stored: &Stored) -> io::Result<bool> {
        let PullFilter::Sql(sql) = self else { return Ok(true) };
        let Record::Message(message) = &stored.record else { return Ok(true) };
        if sql.text_len * message.properties.len() > SLOW_FILTER_COST {
            reader.require_background()?;
        }
        let evaluation = sql.expression.evaluate(message.properties);
        sql.bytes_examined += evaluation.bytes_examined;
        Ok(evaluation.matches)
    }
}

/// The messages that a job has picked so far.
struct Selection {
    positions: Vec<Position>,
    bytes: usize,
    max_bytes: usize,
}

impl Selection {
    fn new(max_bytes: usize) -> Selection {
        Selection { positions: Vec::new(), bytes: 0, max_bytes }
    }

    /// The first message always fits, so that a large one cannot block its queue.
    fn has_room_for(&self, message: &Stored) -> bool {
        self.positions.is_empty() || self.bytes + message.bytes.len() <= self.max_bytes
    }

    /// `position` is that of the message, or of its release.
    fn add(&mut self, position: Position, message: &Stored) {
        self.positions.push(position);
        self.bytes += message.bytes.len();
    }
}

/// What a pull makes of one entry.
enum Examined<'a> {
    Picked(Stored<'a>),
    Unwanted,
    /// The message is left for the next pull.
    TooLarge,
    /// The record at this position is damaged for good.
    Lost(Position),
}

impl<'a> Reader<'a> {
    /// Picks up to `max_messages` from the start of `offsets`. It stops before a damaged one, and skips
    /// that only once ingest has failed to mend it.
    pub fn pull(
        &self,
        index: IndexId,
        offsets: &Range<u64>,
        max_messages: usize,
        filter: &Filter,
    ) -> io::Result<Outcome> {
        let mut filter = PullFilter::prepare(filter)?;
        let end = offsets.end.min(offsets.start + filter.max_entries(max_messages));
        let entries = self.entries(index, offsets.start..end)?;
        if entries.is_empty() {
            return Ok(Outcome::Broken(index, offsets.start));
        }

        let mut selection = Selection::new(limits::BYTES_PER_PULL);
        let mut damaged = Vec::new();
        let mut next_offset = offsets.start;
        for entry in entries {
            if selection.positions.len() == max_messages || filter.has_spent_its_budget() {
                break;
            }
            if !entry.is_gap() && filter.accepts_entry(&entry) {
                match self.examine(index, entry.position, &mut filter, &selection) {
                    Ok(Examined::Picked(message)) => selection.add(entry.position, &message),
                    Ok(Examined::Unwanted) => {}
                    Ok(Examined::TooLarge) => break,
                    Ok(Examined::Lost(position)) => damaged.push((next_offset, position)),
                    Err(error) if next_offset > offsets.start && DamageMet::of(&error).is_some() => break,
                    Err(error) => return Err(error),
                }
            }
            next_offset += 1;
        }
        assert!(next_offset <= offsets.end, "a pull of {index} went beyond {offsets:?}");
        // Damage is reported last, because a pull that has to wait for the disk starts again.
        self.report_skipped(index, &damaged);
        Ok(Outcome::Picked { positions: selection.positions, next_offset })
    }

    /// As `pull`, for the messages at scattered offsets.
    pub fn pick(&self, index: IndexId, offsets: &[u64]) -> io::Result<Outcome> {
        let mut selection = Selection::new(limits::BYTES_PER_PULL);
        let mut damaged = Vec::new();
        let mut next_offset = 0;
        for &offset in offsets {
            let is_first = next_offset == 0;
            match self.entries(index, offset..offset + 1)?.first() {
                None if is_first => return Ok(Outcome::Broken(index, offset)),
                None => break,
                Some(entry) if entry.is_gap() => {}
                Some(entry) => match self.examine(index, entry.position, &mut PullFilter::All, &selection) {
                    Ok(Examined::Picked(message)) => selection.add(entry.position, &message),
                    Ok(Examined::Unwanted) => {}
                    Ok(Examined::TooLarge) => break,
                    Ok(Examined::Lost(position)) => damaged.push((offset, position)),
                    Err(error) if !is_first && DamageMet::of(&error).is_some() => break,
                    Err(error) => return Err(error),
                },
            }
            next_offset = offset + 1;
        }
        self.report_skipped(index, &damaged);
        Ok(Outcome::Picked { positions: selection.positions, next_offset })
    }

    /// `damaged` has the offset of each message, and the position of its damage.
    fn report_skipped(&self, index: IndexId, damaged: &[(u64, Position)]) {
        for &(offset, position) in damaged {
            if !self.unmendable.is_counted(position) {
                self.shared.metrics.add(Counter::Damaged, 1);
            }
            log::error!("skipped a damaged message: offset {offset} of {index}, at position {position}");
        }
    }

    /// Judges the message that an entry of `index` leads to.
    fn examine(
        &self,
        index: IndexId,
        position: Position,
        filter: &mut PullFilter,
        selection: &Selection,
    ) -> io::Result<Examined<'a>> {
        Ok(match self.message(position)? {
            Some(message) if !filter.accepts_message(self, &message)? => Examined::Unwanted,
            Some(message) if !selection.has_room_for(&message) => Examined::TooLarge,
            Some(message) if self.is_intact(&message)? => Examined::Picked(message),
            Some(message) => Examined::Lost(message.position),
            // In a lane, closed tickets expire before their neighbours.
            None if matches!(index, IndexId::Lane(_)) => Examined::Unwanted,
            None => {
                let lost = match self.head(position)? {
                    Some(Stored { record: Record::Release(release), .. }) => release.parked,
                    _ => position,
                };
                self.report_damage(lost)?;
                Examined::Lost(lost)
            }
        })
    }

    /// Picks those of `positions` that lead to a whole message, up to `max_bytes`.
    pub fn fetch(&self, positions: &[Position], max_bytes: usize) -> io::Result<Outcome> {
        let mut selection = Selection::new(max_bytes);
        for &position in positions {
            let Some(stored) = self.message(position)? else { continue };
            if !matches!(stored.record, Record::Message(_)) || !self.is_intact(&stored)? {
                continue;
            }
            if !selection.has_room_for(&stored) {
                break;
            }
            selection.add(position, &stored);
        }
        Ok(Outcome::Picked { positions: selection.positions, next_offset: 0 })
    }
}
