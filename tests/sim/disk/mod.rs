//! A host's disk, in memory: a page cache over a durable image.
//!
//! The disk promises only what POSIX does. At a power cut each unsynced write may be lost, torn at a
//! sector or overtaken by a later one, and each unsynced change of a directory may be lost.

mod buffer;
mod damage;
mod file;
mod storage;
#[cfg(test)]
mod tests;
mod tree;

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duemq_model::units::GIB;
use duemq_store::Storage;
use fastrand::Rng;

pub use damage::{Damage, PAGE_LEN};
pub use file::FileImage;
pub use tree::DiskImage;

use storage::ProcessStorage;
use tree::Tree;

const DISK_SIZE: usize = 64 * GIB as usize;

/// How a disk behaves while nothing is wrong.
#[derive(Clone, Copy, Debug)]
pub struct DiskSettings {
    /// The unit in which writes are torn.
    pub sector_len: usize,
    /// How many reads of a hundred find their bytes missing from the page cache.
    pub cold_percent: u32,
}

/// A fault that strikes a process in the middle of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    pub kind: TrapKind,
    /// How many of the calls that the trap could strike are let through first.
    pub calls_left: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrapKind {
    /// The process dies at a call that changes the disk.
    Kill,
    /// The host loses power at a call that changes the disk.
    PowerCut,
    /// A write fails, perhaps after a part of it.
    FailWrite,
    /// The sync of a file or a directory fails.
    FailSync,
}

/// What the stack of a process is unwound with when a trap ends that process.
pub struct Killed(pub TrapKind);

/// The kinds of call that change the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    Write,
    Sync,
    Other,
}

#[derive(Clone)]
pub struct Disk(Arc<Mutex<DiskState>>);

struct DiskState {
    tree: Tree,
    settings: DiskSettings,
    rng: Rng,
    /// The space that other programs have taken.
    taken_by_others: usize,
    /// Whether a process is at work. The destructors of a dead one must not change the disk.
    is_process_running: bool,
    /// The trap that is set for the running process.
    trap: Option<Trap>,
    /// How often a file that had content was given more space.
    growths: u64,
}

impl Disk {
    /// A disk that holds one empty directory, as an administrator would have made it.
    pub fn new(directory: &str, settings: DiskSettings, seed: u64) -> Disk {
        Disk(Arc::new(Mutex::new(DiskState {
            tree: Tree::from_image(DiskImage::from([(directory.to_owned(), None)])),
            settings,
            rng: Rng::with_seed(seed),
            taken_by_others: 0,
            is_process_running: false,
            trap: None,
            growths: 0,
        })))
    }

    /// A new process's way to this disk.
    pub fn storage(&self) -> Arc<dyn Storage> {
        Arc::new(ProcessStorage::new(self.clone()))
    }

    /// Lets a process change the disk until [`Disk::leave`].
    pub fn enter(&self, trap: Option<Trap>) {
        let mut state = self.state();
        state.is_process_running = true;
        state.trap = trap;
    }

    /// Returns the process's trap, unless that has struck.
    pub fn leave(&self) -> Option<Trap> {
        let mut state = self.state();
        state.is_process_running = false;
        state.trap.take()
    }

    /// Empties the page cache, of which some parts reach the disk. No process may survive this.
    pub fn cut_power(&self) {
        let state = &mut *self.state();
        let tree = std::mem::replace(&mut state.tree, Tree::from_image(DiskImage::new()));
        state.tree = Tree::from_image(tree.lose_power(&mut state.rng, state.settings.sector_len));
    }

    /// Has other programs take all but `free` bytes.
    pub fn fill(&self, free: usize) {
        let mut state = self.state();
        state.taken_by_others += state.free().saturating_sub(free);
    }

    /// Has other programs give their space back.
    pub fn make_room(&self) {
        self.state().taken_by_others = 0;
    }

    /// How often, since the last call, a file that had content was given more space. Only a segment is.
    pub fn take_growths(&self) -> u64 {
        std::mem::take(&mut self.state().growths)
    }

    /// All files as readers see them now, as a snapshot of the file system would keep them.
    pub fn image(&self) -> DiskImage {
        self.state().tree.visible_image()
    }

    /// Puts an image in the place of all files. No process may be using the disk.
    pub fn restore(&self, image: DiskImage) {
        self.state().tree = Tree::from_image(image);
    }

    fn state(&self) -> MutexGuard<'_, DiskState> {
        lock(&self.0)
    }
}

impl DiskState {
    fn free(&self) -> usize {
        DISK_SIZE.saturating_sub(self.tree.used + self.taken_by_others)
    }

    /// Counts a call that is about to change the disk, and returns the trap that strikes it.
    fn begin(&mut self, call: Call) -> io::Result<Option<TrapKind>> {
        if !self.is_process_running {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let Some(trap) = &mut self.trap else { return Ok(None) };
        let can_strike = match trap.kind {
            TrapKind::Kill | TrapKind::PowerCut => true,
            TrapKind::FailWrite => call == Call::Write,
            TrapKind::FailSync => call == Call::Sync,
        };
        if !can_strike {
            return Ok(None);
        }
        if trap.calls_left > 0 {
            trap.calls_left -= 1;
            return Ok(None);
        }
        Ok(self.trap.take().map(|trap| trap.kind))
    }

    /// Carries out a trap: unwinds the process's stack, or returns the error for its call.
    fn strike(&mut self, kind: TrapKind) -> io::Error {
        match kind {
            TrapKind::FailWrite | TrapKind::FailSync => io::Error::other("simulated input/output error"),
            TrapKind::Kill | TrapKind::PowerCut => {
                self.is_process_running = false;
                std::panic::resume_unwind(Box::new(Killed(kind)))
            }
        }
    }

    /// Lets a call through that a trap can only prevent as a whole.
    fn admit(&mut self, call: Call) -> io::Result<()> {
        match self.begin(call)? {
            Some(kind) => Err(self.strike(kind)),
            None => Ok(()),
        }
    }
}

/// A kill unwinds through held locks, and leaves the data behind them whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
