//! Keeps room on the disk for releasing every pending message, and says when sends must wait.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use duemq_host::config::Config;
use duemq_model::units::MIB;
use duemq_store::{Disk, Layout};

/// The records and index entries of a release, and of a brake's hold before it.
const BYTES_PER_RELEASE: u64 = 256;
/// For snapshots, consumer offsets and a few restarts.
const LEAST_RESERVE: u64 = 8 * MIB;
/// The size of segments on a disk that is nearly full, and of the steps in which the reserve is given back.
const SMALL: u64 = MIB;

pub struct Space {
    layout: Layout,
    segment_size: u64,
    min_free: Option<u64>,
    /// A file that only holds space, so that no other program can take it.
    reserve: File,
    reserved: u64,
    /// Why sends are refused.
    shortage: Option<String>,
}

impl Space {
    pub fn open(config: &Config) -> io::Result<Space> {
        let reserve = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(config.store.reserve())?;
        Ok(Space {
            layout: config.store.clone(),
            segment_size: config.segment_size,
            min_free: config.min_free_bytes,
            reserved: reserve.metadata()?.len(),
            reserve,
            shortage: None,
        })
    }

    pub fn shortage(&self) -> Option<&str> {
        self.shortage.as_deref()
    }

    /// Looks at the disk, and sizes the reserve for this many open tickets.
    pub fn review(&mut self, pending: u64) -> io::Result<()> {
        let needed = LEAST_RESERVE + pending * BYTES_PER_RELEASE;
        let log = self.disk(self.layout.log())?;
        // A quarter more than is needed, so that it changes seldom.
        let roomy = needed + needed / 4;
        if self.reserved > 2 * needed {
            self.give_back(self.reserved - roomy)?;
        } else if self.reserved < needed && log.free > roomy - self.reserved + 2 * SMALL {
            match allocate(&self.reserve, roomy) {
                Ok(()) => self.reserved = roomy,
                Err(error) if is_full(&error) => self.reserve.set_len(self.reserved)?,
                Err(error) => return Err(error),
            }
        } else if log.free < SMALL && self.reserved > needed / 2 {
            // The indexes have no reserve of their own, and live on this part of the log's.
            self.give_back(SMALL)?;
        }
        let mut shortage = None;
        for directory in [self.layout.root(), self.layout.log()] {
            let Disk { free, floor, .. } = self.disk(directory)?;
            let wanted = floor + needed.saturating_sub(self.reserved);
            if free < wanted {
                let (path, free, wanted) = (directory.display(), free / MIB, wanted.div_ceil(MIB));
                shortage = Some(format!(
                    "the disk of {path} is full: {free} MiB are free and sends need {wanted} MiB"
                ));
            }
        }
        match (&self.shortage, &shortage) {
            (None, Some(cause)) => log::error!("{cause}; sends are refused, while releases and pulls go on"),
            (Some(_), None) => log::info!("the disk has room again, and sends are accepted"),
            _ => {}
        }
        self.shortage = shortage;
        Ok(())
    }

    /// Whether a segment of at least `least` bytes leaves the reserve whole, and the indexes some room.
    pub fn has_room_for_segment(&self, least: u64) -> bool {
        self.disk(self.layout.log()).is_ok_and(|disk| disk.free >= least.max(SMALL) + 2 * SMALL)
    }

    /// Allocates a new segment of at least `least` bytes, and returns its size.
    pub fn allocate_segment(&mut self, file: &File, least: u64) -> io::Result<u64> {
        let Disk { free, floor, .. } = self.disk(self.layout.log())?;
        let smallest = SMALL.min(self.segment_size).max(least).next_multiple_of(4096);
        let size =
            (free.saturating_sub(floor) / 2).min(self.segment_size).max(smallest).next_multiple_of(4096);
        let mut attempt = allocate(file, size).map(|()| size);
        while attempt.as_ref().is_err_and(is_full) && self.reserved > 0 {
            file.set_len(0)?;
            self.give_back(smallest)?;
            attempt = allocate(file, smallest).map(|()| smallest);
        }
        attempt
    }

    fn give_back(&mut self, bytes: u64) -> io::Result<()> {
        self.reserved = self.reserved.saturating_sub(bytes);
        self.reserve.set_len(self.reserved)
    }

    fn disk(&self, directory: &Path) -> io::Result<Disk> {
        Disk::of(directory, self.min_free)
    }
}

pub(super) fn allocate(file: &File, len: u64) -> io::Result<()> {
    Ok(nix::fcntl::posix_fallocate(file, 0, len as i64)?)
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
