//! The checks that come before anything in a store's directories is changed.

use std::sync::Arc;

use duemq_model::segment::{FORMAT, SegmentHeader};

use crate::{Layout, SegmentName, Storage, Store, StoreError, read_header};

/// Files in the root directory that only RocketMQ writes.
const ROCKETMQ_FILES: [&str; 4] = ["consumequeue", "config/topics.json", "config/delayOffset.json", "abort"];

impl Layout {
    /// Finds the store here, or `None` if a new one may be made. Changes nothing.
    pub fn inspect(&self, storage: &Arc<dyn Storage>) -> Result<Option<Store>, StoreError> {
        self.refuse_rocketmq(&**storage)?;
        let identity = read_header(&**storage, &self.identity())?;
        let segments = self.list_segments(&**storage)?;
        let newest = self.newest_header(&**storage, &segments)?;

        let root = self.root().to_owned();
        let log = self.log().to_owned();
        let secret = match (identity, newest) {
            // These show that there was a store, even if they are damaged.
            _ if segments.is_empty()
                && [self.identity(), self.progress()].iter().any(|path| storage.exists(path)) =>
            {
                return Err(StoreError::MissingLog { root, log });
            }
            _ if segments.is_empty() => return Ok(None),
            (Some(identity), Some(newest)) if identity.secret != newest.secret => {
                return Err(StoreError::ForeignLog { root, log });
            }
            (Some(header), _) | (None, Some(header)) => header.secret,
            (None, None) => return Err(StoreError::Unreadable { root }),
        };
        Ok(Some(Store { layout: self.clone(), secret, storage: storage.clone() }))
    }

    /// The same for a replica, whose store counts even without segments, as the others can give those back.
    /// A log's directory that lacks the membership too may be a volume that is not mounted.
    pub fn inspect_replica(&self, storage: &Arc<dyn Storage>) -> Result<Option<Store>, StoreError> {
        match self.inspect(storage) {
            Err(StoreError::MissingLog { .. }) if storage.exists(&self.membership()) => {
                let identity = read_header(&**storage, &self.identity())?;
                Ok(identity.map(|header| Store {
                    layout: self.clone(),
                    secret: header.secret,
                    storage: storage.clone(),
                }))
            }
            other => other,
        }
    }

    /// The format that the store here has, or that a new one would get.
    pub fn format(&self, storage: &dyn Storage) -> Result<u32, StoreError> {
        let identity = read_header(storage, &self.identity())?;
        let newest = self.newest_header(storage, &self.list_segments(storage)?)?;
        // An upgrade changes the identity first, and a follower its segments first.
        let formats = [identity, newest].into_iter().flatten().map(|header| header.format);
        Ok(formats.max().unwrap_or(FORMAT))
    }

    fn list_segments(&self, storage: &dyn Storage) -> Result<Vec<SegmentName>, StoreError> {
        SegmentName::list(storage, self.log()).map_err(StoreError::io("read", self.log()))
    }

    /// The last undamaged header of `segments`.
    fn newest_header(
        &self,
        storage: &dyn Storage,
        segments: &[SegmentName],
    ) -> Result<Option<SegmentHeader>, StoreError> {
        for name in segments.iter().rev() {
            if let Some(header) = read_header(storage, &name.path(self.log()))? {
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    /// Both brokers use the same settings, so a copied `broker.conf` points at RocketMQ's own files.
    fn refuse_rocketmq(&self, storage: &dyn Storage) -> Result<(), StoreError> {
        if ROCKETMQ_FILES.iter().any(|name| storage.exists(&self.root().join(name))) {
            let directory = self.root().to_owned();
            return Err(StoreError::RocketMqStore { directory, key: "storePathRootDir" });
        }
        let log_files = storage.list(self.log()).unwrap_or_default();
        if log_files.iter().any(|name| is_rocketmq_segment(name)) {
            let directory = self.log().to_owned();
            return Err(StoreError::RocketMqStore { directory, key: "storePathCommitLog" });
        }
        Ok(())
    }
}

/// RocketMQ names a segment by its offset in 20 digits, without an extension.
fn is_rocketmq_segment(file_name: &str) -> bool {
    file_name.len() == 20 && file_name.bytes().all(|byte| byte.is_ascii_digit())
}
