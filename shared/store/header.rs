//! Reads the header of a segment or of the identity file.

use std::path::Path;

use duemq_model::segment::SegmentHeader;

use crate::storage::read_if_readable;
use crate::{Storage, StoreError, if_found};

/// `None` if the file is missing or its header damaged. A format that this build cannot read is an error.
pub fn read_header(storage: &dyn Storage, path: &Path) -> Result<Option<SegmentHeader>, StoreError> {
    let bytes = if_found(read_if_readable(storage, path, SegmentHeader::LEN))
        .map_err(StoreError::io("read", path))?;
    SegmentHeader::decode(&bytes.unwrap_or_default())
        .map_err(|cause| StoreError::Format { path: path.to_owned(), cause })
}
