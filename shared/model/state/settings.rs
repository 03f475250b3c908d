//! Settings that were changed while the broker ran.

use crate::record::codec::stored_as_fields;

/// A value that overrides `broker.conf` until somebody edits that key in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub value: String,
    /// What `broker.conf` said at the time of the change, or empty if it lacked the key.
    pub in_file: String,
}
stored_as_fields!(Setting { value, in_file });
