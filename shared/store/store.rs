//! A store that exists, and its identity file.

use std::fmt;
use std::sync::Arc;

use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::units::Position;
use serde::{Deserialize, Serialize};

use crate::{Layout, Storage, StoreError, read_header, side_file};

/// All that is needed to read or write a store's files.
#[derive(Clone)]
pub struct Store {
    pub layout: Layout,
    pub secret: StoreSecret,
    pub storage: Arc<dyn Storage>,
}

/// A store without its storage, as ingest names it to the other processes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreLocation {
    pub layout: Layout,
    pub secret: StoreSecret,
}

impl StoreLocation {
    /// The store at this location on `storage`.
    pub fn on(self, storage: Arc<dyn Storage>) -> Store {
        Store { layout: self.layout, secret: self.secret, storage }
    }
}

impl Store {
    /// What another process needs to open this store.
    pub fn location(&self) -> StoreLocation {
        StoreLocation { layout: self.layout.clone(), secret: self.secret }
    }

    /// The format that the store's files have, or the newest if there are none yet.
    pub fn format(&self) -> Result<u32, StoreError> {
        self.layout.format(&*self.storage)
    }

    /// The content of the identity file: a header that stands for no segment.
    pub fn identity(&self, format: u32) -> SegmentHeader {
        SegmentHeader { format, secret: self.secret, base: Position::default(), span: 0 }
    }

    /// Replaces the identity file durably. From then on, a duemq that lacks `format` refuses the store.
    pub fn write_identity(&self, format: u32) -> Result<(), StoreError> {
        let path = self.layout.identity();
        side_file::replace(&*self.storage, &path, &self.identity(format).encode())
            .and_then(|()| self.storage.sync_directory(self.layout.root()))
            .map_err(StoreError::io("write", &path))
    }

    /// The content of the identity file, if it is there and undamaged.
    pub(crate) fn read_identity(&self) -> Result<Option<SegmentHeader>, StoreError> {
        read_header(&*self.storage, &self.layout.identity())
    }
}

/// Stores are equal if they have the same directories and the same secret.
impl PartialEq for Store {
    fn eq(&self, other: &Store) -> bool {
        self.layout == other.layout && self.secret == other.secret
    }
}

impl Eq for Store {}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Store").field("layout", &self.layout).finish_non_exhaustive()
    }
}
