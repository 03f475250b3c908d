//! What the store tells the core about its disk.

/// The room on the store's file system, at its latest review.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiskReport {
    /// Why sends are refused, if there is too little room for them.
    pub shortage: Option<String>,
    /// In bytes.
    pub free: u64,
    /// As `df` shows it.
    pub used_percent: u64,
}
