//! Keeps room on the disk for releasing every pending message, and says when sends must wait.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use duemq_model::disk::DiskReport;
use duemq_model::units::MIB;

use crate::{Disk, OpenMode, StorageFile, Store};

/// The records and index entries of a release, and of a brake's hold before it.
const BYTES_PER_RELEASE: u64 = 256;
/// The reserve of a broker with nothing pending: for snapshots, consumer offsets and a few restarts.
const MIN_RESERVE: u64 = 8 * MIB;
/// The size of segments on a disk that is nearly full, and of the steps in which the reserve is given back.
const SMALL_SEGMENT: u64 = MIB;
/// The free space that neither the reserve nor a retry takes, because the indexes need it.
const ROOM_FOR_INDEXES: u64 = 2 * MIB;
const PAGE: u64 = 4096;

/// How many bytes to allocate for a new segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentSize {
    /// The size on a disk with enough room.
    pub preferred: u64,
    /// The size below which the segment is of no use. It goes before `preferred` if it is larger.
    pub min: u64,
}

/// A leader's account of its disks.
pub struct Space {
    store: Store,
    /// The configured floor of free space, if there is one.
    min_free: Option<u64>,
    /// A file that only holds space, so that no other program can take it.
    reserve: Arc<dyn StorageFile>,
    /// The length of `reserve`.
    reserved: u64,
    /// Whether the file system has set no space aside for `reserve`. Sends then have to leave that much free.
    is_reserve_hollow: bool,
    report: DiskReport,
}

impl Space {
    /// Opens or creates the reserve. It is not sized, and no shortage is known, before the first review.
    pub fn open(store: &Store, min_free: Option<u64>) -> io::Result<Space> {
        let reserve = store.storage.open(&store.layout.reserve(), OpenMode::Create)?;
        // A copy of the store may have left out the file's space, which the first review then takes anew.
        if reserve.is_sparse()? {
            reserve.set_len(0)?;
        }
        let reserved = reserve.info()?.len;
        Ok(Space {
            store: store.clone(),
            min_free,
            reserve,
            reserved,
            is_reserve_hollow: false,
            report: DiskReport::default(),
        })
    }

    /// What the last review found.
    pub fn report(&self) -> &DiskReport {
        &self.report
    }

    /// Sizes the reserve for `pending` open tickets, and looks at the disks. If that fails, the failure is
    /// logged and the last report stands.
    pub fn review(&mut self, pending: u64) -> DiskReport {
        if let Err(error) = self.try_review(pending) {
            log::error!("cannot reserve disk space: {error}");
        }
        self.report.clone()
    }

    /// Like `review`, for a start, at which a disk that cannot be looked at is a reason to stop.
    pub fn try_review(&mut self, pending: u64) -> io::Result<()> {
        let needed = MIN_RESERVE + pending * BYTES_PER_RELEASE;
        self.resize_reserve(needed)?;
        let held = self.space_in_reserve()?;

        let layout = &self.store.layout;
        let log_disk = self.log_disk()?;
        let root_disk = Disk::of(&*self.store.storage, layout.root(), self.min_free)?;
        let unreserved = needed.saturating_sub(held);
        let shortage = describe_shortage(layout.log(), log_disk, unreserved)
            .or_else(|| describe_shortage(layout.root(), root_disk, unreserved));
        match (&self.report.shortage, &shortage) {
            (None, Some(cause)) => log::error!("{cause}; sends are refused, while releases and pulls go on"),
            (Some(_), None) => log::info!("the disk has room again, and sends are accepted"),
            _ => {}
        }
        let spare = log_disk.free.saturating_sub(log_disk.floor + unreserved);
        self.report = DiskReport {
            shortage,
            size: log_disk.size,
            free: log_disk.free,
            used_percent: log_disk.used_percent,
            index_used_percent: root_disk.used_percent,
            spare,
            pending,
            ..DiskReport::default()
        };
        Ok(())
    }

    /// How much room the reserve really holds.
    fn space_in_reserve(&mut self) -> io::Result<u64> {
        let was_hollow = std::mem::replace(&mut self.is_reserve_hollow, self.reserve.is_sparse()?);
        if self.is_reserve_hollow && !was_hollow {
            log::warn!(
                "the file system sets no space aside for {}, so sends leave room for the releases instead; \
                 another program can take that room",
                self.store.layout.reserve().display()
            );
        }
        Ok(if self.is_reserve_hollow { 0 } else { self.reserved })
    }

    fn resize_reserve(&mut self, needed: u64) -> io::Result<()> {
        let Disk { free, floor, .. } = self.log_disk()?;
        // A quarter more than is needed, so that the reserve changes seldom. That must not be what fills the disk.
        let spare = (free + self.reserved).saturating_sub(floor + needed);
        let target = needed + needed.min(spare) / 4;
        if self.reserved > 2 * needed {
            self.give_back(self.reserved - target)?;
        } else if self.reserved < needed && free > target - self.reserved + ROOM_FOR_INDEXES {
            match self.reserve.allocate(0..target) {
                Ok(()) => self.reserved = target,
                Err(error) if is_full(&error) => self.reserve.set_len(self.reserved)?,
                Err(error) => return Err(error),
            }
        } else if free < SMALL_SEGMENT && self.reserved > needed / 2 {
            // The indexes have no reserve of their own, and live on this part of the log's.
            self.give_back(SMALL_SEGMENT)?;
        }
        Ok(())
    }

    /// Allocates the empty `file` of a new segment, and returns its length. That is at most an eighth of what
    /// is free above the floor, unless the segment would be small then.
    pub(crate) fn allocate_segment(&mut self, file: &dyn StorageFile, size: SegmentSize) -> io::Result<u64> {
        let Disk { free, floor, .. } = self.log_disk()?;
        let small = SMALL_SEGMENT.min(size.preferred).max(size.min).next_multiple_of(PAGE);
        let len = (free.saturating_sub(floor) / 8).min(size.preferred).max(small).next_multiple_of(PAGE);
        match file.allocate(0..len) {
            Err(error) if is_full(&error) => {
                file.set_len(0)?;
                self.extend_segment(file, 0..small)?;
                Ok(small)
            }
            allocated => allocated.map(|()| len),
        }
    }

    /// Allocates `range` at the end of a segment's `file`, out of the reserve if the disk is full.
    pub(crate) fn extend_segment(&mut self, file: &dyn StorageFile, range: Range<u64>) -> io::Result<()> {
        loop {
            // A failed attempt may keep a part of the range. Cutting that off again could make the file
            // shorter than a reader has mapped it, and the next attempt wants that part anyway.
            match file.allocate(range.clone()) {
                Err(error) if is_full(&error) && self.reserved > 0 => {
                    self.give_back(range.end - range.start)?
                }
                result => return result,
            }
        }
    }

    /// Frees up to `bytes` of the reserve.
    fn give_back(&mut self, bytes: u64) -> io::Result<()> {
        self.reserved = self.reserved.saturating_sub(bytes);
        self.reserve.set_len(self.reserved)
    }

    fn log_disk(&self) -> io::Result<Disk> {
        Disk::of(&*self.store.storage, self.store.layout.log(), self.min_free)
    }
}

/// Why sends are refused, if `disk` lacks its floor and the `unreserved` bytes that releases will need.
fn describe_shortage(directory: &Path, disk: Disk, unreserved: u64) -> Option<String> {
    let wanted = disk.floor + unreserved;
    (disk.free < wanted).then(|| {
        format!(
            "the disk of {} is full: {} MiB are free and sends need {} MiB",
            directory.display(),
            disk.free / MIB,
            wanted.div_ceil(MIB)
        )
    })
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
