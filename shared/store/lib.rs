//! A broker's files: the log, the indexes that are derived from it, and the small files beside them.
//! `docs/store-format.md` describes their bytes.
//!
//! Every file is reached through [`Storage`], so that the simulator can run this very code on a disk
//! that loses power. The log has one writer at a time: a leader's [`SegmentWriter`], or a follower's
//! [`ReplicaLog`]. Any process may read it through a [`Log`]. The writer's [`Mender`] repairs it.

mod compaction;
mod disk;
mod error;
mod file_reader;
mod header;
pub mod index;
mod inspect;
mod layout;
pub mod log;
mod lost_records;
mod mending;
mod paced;
pub mod parity;
mod progress;
mod recount;
mod recovery;
mod replay;
mod replica_log;
mod retention;
pub mod side_file;
pub mod sorted;
mod space;
mod stale_tickets;
mod storage;
mod store;
mod writer;

pub use compaction::{compact, compact_like_the_leader, reclaim};
pub use disk::Disk;
pub use error::StoreError;
pub use header::read_header;
pub use index::{Checkpoint, Index};
pub use layout::Layout;
pub use lost_records::go_on_without_lost_records;
pub use mending::{
    DamageKind, Excerpt, ExcerptRequest, Finding, MendReport, Mender, NoOtherCopies, NotedDamage,
    OtherCopies, ScrubReport, survey_damage,
};
pub use paced::PacedWriter;
pub use progress::{ProgressNote, proven_end};
pub use recount::recount;
pub use recovery::{Recovered, RecoveryError, recover, recover_knowing};
pub use replay::BlindSpot;
pub use replica_log::{ChunkTarget, ReplicaLog, ReplicaLogError, SetAside};
pub use retention::{find_retention_point, measure_cuts};
pub use space::{SegmentSize, Space};
pub use storage::{Capacity, FileInfo, Mapping, OpenMode, ReadMode, Storage, StorageFile, if_found};
pub use store::{Store, StoreLocation};
pub use writer::{SegmentFile, SegmentWriter, WriteError};

pub use self::log::{Found, Log, Scan, Segment, SegmentName, Tail, latest_snapshot, replay};
