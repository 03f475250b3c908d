//! What is kept between jobs of the sorted keys and timers.

use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use duemq_model::keys::KeyedPosition;
use duemq_model::units::Position;
use duemq_store::index::ReadMode;
use duemq_store::log::Log;
use duemq_store::sorted::RunSet;
use duemq_store::sorted::timers::Timers;

const TIMERS_KEPT_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Caches {
    keys: Mutex<RunSet<KeyedPosition>>,
    /// With the time of their last use.
    timers: Mutex<Option<(Timers, Instant)>>,
}

impl Caches {
    /// `None` if the keys are not sorted up to `sorted`.
    pub fn keys(
        &self,
        log: &Log,
        sorted: Position,
        patience: ReadMode,
    ) -> io::Result<Option<RunSet<KeyedPosition>>> {
        let mut shelf = lock(&self.keys).clone();
        if shelf.covered() < sorted {
            if patience == ReadMode::CachedOnly {
                return Err(ErrorKind::WouldBlock.into());
            }
            shelf = shelf.reopened(log)?;
            lock(&self.keys).clone_from(&shelf);
        }
        Ok((shelf.covered() >= sorted).then_some(shelf))
    }

    pub fn latest_keys(&self, log: &Log) -> io::Result<RunSet<KeyedPosition>> {
        let known = lock(&self.keys).clone();
        known.reopened(log)
    }

    pub fn with_timers<T>(&self, work: impl FnOnce(&mut Timers) -> io::Result<T>) -> io::Result<T> {
        let mut timers = lock(&self.timers).take().map(|(timers, _)| timers).unwrap_or_default();
        let outcome = work(&mut timers)?;
        *lock(&self.timers) = Some((timers, Instant::now()));
        Ok(outcome)
    }

    /// Lets go of removed files and of idle memory.
    pub fn tidy(&self) {
        let mut keys = lock(&self.keys);
        if keys.is_outdated() {
            *keys = RunSet::default();
        }
        lock(&self.timers).take_if(|(_, used)| used.elapsed() >= TIMERS_KEPT_FOR);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
