//! The length of a message's record, in the 16 bits that an index entry has for it.

use serde::{Deserialize, Serialize};

use super::ALIGNMENT;
use super::codec::stored_as_fields;

const PAGE_LEN: u64 = 4096;
/// Set if the other bits count words of `ALIGNMENT` bytes. Otherwise they count pages.
const IN_WORDS: u16 = 1 << 15;
/// A record of this many pages or more is counted in pages.
const MIN_PAGES: u16 = 64;

/// A record's length: to the byte up to 252 KiB, and rounded up to whole pages above that.
///
/// Release 0.1.0 counted every record in pages, which says too little of a small one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordSize(u16);
stored_as_fields!(RecordSize { 0 });

impl RecordSize {
    pub const UNKNOWN: RecordSize = RecordSize(0);

    /// The size of a record of `len` bytes.
    #[inline]
    pub fn of(len: usize) -> RecordSize {
        let pages = (len as u64).div_ceil(PAGE_LEN) as u16;
        let words = (len as u64).div_ceil(ALIGNMENT) as u16;
        RecordSize(if pages >= MIN_PAGES { pages } else { IN_WORDS | words })
    }

    /// The bytes that a topic is charged for the record. `None` if those are not known.
    #[inline]
    pub fn bytes(self) -> Option<u64> {
        (self.0 >= MIN_PAGES).then(|| self.upper_bound())
    }

    /// The record is no longer than this, if anything is known of it.
    #[inline]
    pub fn upper_bound(self) -> u64 {
        let unit = if self.0 & IN_WORDS == 0 { PAGE_LEN } else { ALIGNMENT };
        u64::from(self.0 & !IN_WORDS) * unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits;

    #[test]
    fn a_size_is_exact_for_a_small_record_and_within_a_page_for_a_large_one() {
        for len in (8..limits::FRAME).step_by(8) {
            let bytes = RecordSize::of(len).bytes().unwrap() as usize;
            let expected = if len <= 252 << 10 { len } else { len.next_multiple_of(4096) };
            assert_eq!(bytes, expected);
        }
    }

    #[test]
    fn a_few_pages_say_nothing_exact() {
        assert_eq!([RecordSize::UNKNOWN, RecordSize(1), RecordSize(63)].map(RecordSize::bytes), [None; 3]);
        assert_eq!(RecordSize(2).upper_bound(), 8192);
    }
}
