//! The store on a real file system. The simulator tests it on a disk that loses power.

mod bad_disk;
mod compaction;
mod excerpts;
mod mending;
mod recovery;
mod replica_log;
mod support;
mod writer;
