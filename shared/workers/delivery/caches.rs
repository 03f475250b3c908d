//! The sorted keys and tickets that are kept open from one job to the next.
//!
//! Steps and cold reads share the caches. No lock is held while the disk is read.

use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use duemq_model::keys::KeyedPosition;
use duemq_model::units::{Monotonic, Position};
use duemq_store::ReadMode;
use duemq_store::log::Log;
use duemq_store::sorted::timers::Timers;
use duemq_store::sorted::{RunSet, TicketsByTopic};

/// How long tickets stay in memory without a listing that uses them.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Caches {
    keys: Mutex<RunSet<KeyedPosition>>,
    pub timers: Lender<Timers>,
    pub by_topic: Lender<TicketsByTopic>,
}

/// Keeps a reader between the jobs that use it. It has none while a job does, and after it has been idle.
#[derive(Default)]
pub(super) struct Lender<T>(Mutex<Option<Idle<T>>>);

struct Idle<T> {
    reader: T,
    /// When `tidy` first saw the reader after its last use.
    since: Option<Monotonic>,
}

impl<T: Default> Lender<T> {
    /// Lends the reader to `work`. A second job at the same time builds its own, and a failure drops it.
    pub fn lend<R>(&self, work: impl FnOnce(&mut T) -> io::Result<R>) -> io::Result<R> {
        let idle = lock(&self.0).take();
        let mut reader = idle.map(|idle| idle.reader).unwrap_or_default();
        let outcome = work(&mut reader)?;
        *lock(&self.0) = Some(Idle { reader, since: None });
        Ok(outcome)
    }

    fn tidy(&self, now: Monotonic) {
        lock(&self.0).take_if(|idle| now - *idle.since.get_or_insert(now) >= IDLE_TIMEOUT);
    }
}

impl Caches {
    /// The runs of keys, or `None` if the dispatcher has not sorted them up to `sorted` yet.
    pub fn keys_up_to(
        &self,
        log: &Log,
        sorted: Position,
        mode: ReadMode,
    ) -> io::Result<Option<RunSet<KeyedPosition>>> {
        let mut keys = lock(&self.keys).clone();
        if keys.covered() < sorted {
            if mode == ReadMode::CachedOnly {
                return Err(ErrorKind::WouldBlock.into());
            }
            keys = keys.reopened(log)?;
            lock(&self.keys).clone_from(&keys);
        }
        Ok((keys.covered() >= sorted).then_some(keys))
    }

    /// The runs of keys as they are on the disk now.
    pub fn latest_keys(&self, log: &Log) -> io::Result<RunSet<KeyedPosition>> {
        let cached = lock(&self.keys).clone();
        cached.reopened(log)
    }

    /// Closes the runs of keys, so that a damaged one is not read again once it has been rebuilt.
    pub fn forget_keys(&self) {
        *lock(&self.keys) = RunSet::default();
    }

    /// Closes removed files, and frees idle memory.
    pub fn tidy(&self, now: Monotonic) {
        let mut keys = lock(&self.keys);
        if keys.is_outdated() {
            *keys = RunSet::default();
        }
        self.timers.tidy(now);
        self.by_topic.tidy(now);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
