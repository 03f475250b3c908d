//! The sorted keys and timers that are kept open from one job to the next.
//!
//! Steps and cold reads share the caches. No lock is held while the disk is read.

use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use duemq_model::keys::KeyedPosition;
use duemq_model::units::{Monotonic, Position};
use duemq_store::ReadMode;
use duemq_store::log::Log;
use duemq_store::sorted::RunSet;
use duemq_store::sorted::timers::Timers;

/// How long the timers stay in memory without a listing that uses them.
const TIMERS_IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Caches {
    keys: Mutex<RunSet<KeyedPosition>>,
    /// Absent while a job uses them, and after they have been idle.
    timers: Mutex<Option<CachedTimers>>,
}

struct CachedTimers {
    timers: Timers,
    /// When `tidy` first saw the timers after their last use.
    idle_since: Option<Monotonic>,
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

    /// Lends the timers to `work`. A second job at the same time builds its own, and a failure drops them.
    pub fn with_timers<T>(&self, work: impl FnOnce(&mut Timers) -> io::Result<T>) -> io::Result<T> {
        let cached = lock(&self.timers).take();
        let mut timers = cached.map(|cached| cached.timers).unwrap_or_default();
        let outcome = work(&mut timers)?;
        *lock(&self.timers) = Some(CachedTimers { timers, idle_since: None });
        Ok(outcome)
    }

    /// Closes removed files, and frees idle memory.
    pub fn tidy(&self, now: Monotonic) {
        let mut keys = lock(&self.keys);
        if keys.is_outdated() {
            *keys = RunSet::default();
        }
        let mut timers = lock(&self.timers);
        if let Some(cached) = &mut *timers {
            let idle_since = *cached.idle_since.get_or_insert(now);
            if now - idle_since >= TIMERS_IDLE_TIMEOUT {
                *timers = None;
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
