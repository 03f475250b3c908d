//! The view of a store, `why` and `doctor`.
