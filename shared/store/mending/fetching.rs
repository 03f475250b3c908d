//! Asks the other copies for a stretch of the log, and checks what they give.

use std::collections::BTreeMap;
use std::ops::Range;

use duemq_model::record::Stored;
use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::units::Position;

use super::OtherCopies;

/// Checked records in their stored form.
pub(super) type Records = BTreeMap<Position, Vec<u8>>;

/// The records that other copies have of a stretch, a few at a time.
pub(super) struct Fetch<'a> {
    pub copies: &'a dyn OtherCopies,
    pub secret: StoreSecret,
    /// What has not been asked for yet.
    pub positions: Range<Position>,
}

impl Iterator for Fetch<'_> {
    type Item = Records;

    fn next(&mut self) -> Option<Records> {
        if self.positions.is_empty() {
            return None;
        }
        let mut records = Records::new();
        let mut reached = self.positions.end;
        for excerpt in self.copies.fetch(self.secret, self.positions.clone()) {
            let good: Records = excerpt.records.into_iter().filter(|record| self.is_good(record)).collect();
            if let Some((&position, bytes)) = good.last_key_value() {
                // One copy may have what another lacks, so none is skipped ahead.
                reached = reached.min(position + bytes.len() as u64);
            }
            records.extend(good);
        }
        records.retain(|&position, _| position < reached);
        self.positions.start = reached;
        (!records.is_empty()).then_some(records)
    }
}

impl Fetch<'_> {
    fn is_good(&self, (position, bytes): &(Position, Vec<u8>)) -> bool {
        let stored = Stored::decode(self.secret, *position, bytes);
        self.positions.contains(position)
            && stored.is_some_and(|stored| stored.bytes.len() == bytes.len() && stored.body_is_intact())
    }
}

/// The header of the full segment at `base`, if another copy has it.
pub(super) fn fetch_header(
    copies: &dyn OtherCopies,
    secret: StoreSecret,
    base: Position,
) -> Option<SegmentHeader> {
    let excerpts = copies.fetch(secret, base..base + SegmentHeader::LEN as u64);
    let mut headers =
        excerpts.iter().filter_map(|excerpt| SegmentHeader::decode(excerpt.header.as_ref()?).ok()?);
    headers.find(|header| header.secret == secret && header.base == base && header.span > 0)
}
