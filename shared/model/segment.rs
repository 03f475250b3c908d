//! The first bytes of every segment, and the whole of the identity file.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use crate::units::Position;

/// The newest store format that this build knows. New stores get it, and others keep theirs until they are
/// upgraded.
pub const FORMAT: u32 = 4;
/// The format of release 0.1.0. No release wrote a lower one.
const OLDEST_FORMAT: u32 = 3;
const MAGIC: &[u8; 8] = b"DUEMQLOG";
/// The magic, the format and their checksum. These bytes mean the same in every format.
const LASTING_LEN: usize = 16;

/// Seeds every checksum, so that a message body or another store's bytes never pass for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreSecret(pub u64);

impl StoreSecret {
    /// Tells stores apart without giving the secret away.
    pub fn fingerprint(self) -> u64 {
        crc32fast::hash(&self.0.to_le_bytes()).into()
    }
}

/// A file has a store format that this build cannot read. The text follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("has store format {0}, and this duemq reads up to {FORMAT}: run a newer duemq")]
    TooNew(u32),
    #[error("has store format {0}, which no release of duemq wrote")]
    TooOld(u32),
}

/// Says which store a segment belongs to, and which positions it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentHeader {
    pub format: u32,
    pub secret: StoreSecret,
    /// The position of the segment's first byte.
    pub base: Position,
    /// How many positions the segment owns, from `base` on.
    pub span: u64,
}

const _: () = assert!(SegmentHeader::MAX_SIZE + SegmentHeader::HEADROOM <= SegmentHeader::MAX_SPAN);

impl SegmentHeader {
    /// The length of the stored form.
    pub const LEN: usize = 48;
    /// The positions that a segment owns beyond its intended size, so that the records
    /// of one step always fit.
    pub const HEADROOM: u64 = 64 << 20;
    /// The largest `mappedFileSizeCommitLog`.
    pub const MAX_SIZE: u64 = 2 << 30;
    /// No segment's span is larger, so this is a safe step past a segment whose header is damaged. It also
    /// keeps every distance within a segment to the 32 bits that a compacted one has for it.
    pub const MAX_SPAN: u64 = 4 << 30;

    /// The first position that the segment does not own.
    pub fn span_end(&self) -> Position {
        self.base + self.span
    }

    /// The span without its headroom: how many bytes to allocate for a copy of the segment. Release 0.1.0
    /// added no headroom, so for its larger segments this is too little, and the copy has to grow.
    pub fn intended_size(&self) -> u64 {
        if self.span > SegmentHeader::HEADROOM { self.span - SegmentHeader::HEADROOM } else { self.span }
    }

    /// The stored form.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(self.format);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes.put_u64_le(self.secret.0);
        bytes.put_u64_le(self.base.0);
        bytes.put_u64_le(self.span);
        bytes.put_u32_le(0);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    /// Reads the first bytes of a file. `None` if the header is damaged or cut short.
    pub fn decode(bytes: &[u8]) -> Result<Option<SegmentHeader>, FormatError> {
        let Some(mut lasting) = checked(bytes, LASTING_LEN) else { return Ok(None) };
        lasting.advance(MAGIC.len());
        let format = lasting.get_u32_le();
        if format > FORMAT {
            return Err(FormatError::TooNew(format));
        }
        if format < OLDEST_FORMAT {
            return Err(FormatError::TooOld(format));
        }
        let Some(mut fields) = checked(bytes, SegmentHeader::LEN) else { return Ok(None) };
        fields.advance(LASTING_LEN);
        Ok(Some(SegmentHeader {
            format,
            secret: StoreSecret(fields.get_u64_le()),
            base: Position(fields.get_u64_le()),
            span: fields.get_u64_le(),
        }))
    }
}

/// The first `len` bytes without the CRC-32 that ends them, if that matches and they start with the magic.
fn checked(bytes: &[u8], len: usize) -> Option<&[u8]> {
    let (covered, crc) = bytes.get(..len)?.split_last_chunk()?;
    let is_intact = covered.starts_with(MAGIC) && u32::from_le_bytes(*crc) == crc32fast::hash(covered);
    is_intact.then_some(covered)
}
