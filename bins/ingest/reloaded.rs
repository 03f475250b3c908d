//! Files that are read again when they change. A thread does that, so that no request waits for their disk.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use crossbeam::channel::{Receiver, Sender, unbounded};
use duemq_host::config::read_small_file;
use duemq_host::process::{Runtime, Watchdog};
use duemq_host::storage::FileSystem;
use duemq_model::metrics::AUDIT;
use duemq_store::side_file;

/// The bytes of each file.
type Contents = Vec<Vec<u8>>;
/// The contents, or why a file cannot be read. That cause is text, so that two readings can be compared.
type Reading = Result<Contents, String>;

/// What some files mean, and what they come to mean later.
pub struct Reloaded<T> {
    pub current: T,
    pub changes: Changes<T>,
}

impl<T> Reloaded<T> {
    pub fn refresh(&mut self) {
        if let Some(latest) = self.changes.latest() {
            self.current = latest;
        }
    }
}

/// The meanings of edited files that have been parsed without a fault.
pub struct Changes<T>(Receiver<T>);

impl<T> Changes<T> {
    /// `None` if nothing has changed since the last call.
    pub fn latest(&self) -> Option<T> {
        self.0.try_iter().last()
    }
}

/// Files that only make sense together, such as a certificate and its key.
pub struct WatchedFiles<Parse> {
    /// What the log calls them.
    name: &'static str,
    paths: Vec<PathBuf>,
    /// Where the last contents that could be parsed are kept, for a restart after a crash.
    last_good: PathBuf,
    parse: Parse,
}

impl<T, Parse> WatchedFiles<Parse>
where
    T: Send + 'static,
    Parse: Fn(&[Vec<u8>]) -> Result<T> + Send + 'static,
{
    pub fn new(name: &'static str, paths: Vec<PathBuf>, runtime: &Runtime, parse: Parse) -> Self {
        WatchedFiles { name, paths, last_good: runtime.last_good(name), parse }
    }

    /// Reads the files, and starts their thread. Broken files stop the start, unless it follows a crash.
    pub fn watch(self, has_crashed: bool) -> Result<Reloaded<T>> {
        let reading = self.read();
        let current = match self.adopt(&reading) {
            Ok(value) => value,
            Err(error) => {
                let Some(kept) = self.parse_last_good().filter(|_| has_crashed) else { return Err(error) };
                self.log_failure(&error);
                kept
            }
        };
        let (sender, changes) = unbounded();
        std::thread::spawn(move || self.report_changes(reading, &sender));
        Ok(Reloaded { current, changes: Changes(changes) })
    }

    /// Runs for as long as the process does. `adopted` is the reading that was last acted on.
    fn report_changes(&self, mut adopted: Reading, changes: &Sender<T>) {
        let mut previous = adopted.clone();
        loop {
            std::thread::sleep(Watchdog::INTERVAL / 2);
            let reading = self.read();
            // A file that is still being written may make sense, and the wrong one.
            // So two readings have to agree.
            if reading == previous && reading != adopted {
                adopted.clone_from(&reading);
                match self.adopt(&adopted).map(|value| changes.send(value)) {
                    Ok(_) => {
                        log::info!(target: AUDIT, "audit: the {} has changed, and is reloaded", self.name)
                    }
                    Err(error) => self.log_failure(&error),
                }
            }
            previous = reading;
        }
    }

    fn read(&self) -> Reading {
        self.paths.iter().map(|path| read_small_file(path).map_err(|error| format!("{error:#}"))).collect()
    }

    /// Parses a reading, and keeps it as the last good one.
    fn adopt(&self, reading: &Reading) -> Result<T> {
        let contents = reading.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        let value = (self.parse)(contents)?;
        side_file::write(&FileSystem, &self.last_good, contents)?;
        Ok(value)
    }

    fn parse_last_good(&self) -> Option<T> {
        (self.parse)(&side_file::read::<Contents>(&FileSystem, &self.last_good)?).ok()
    }

    fn log_failure(&self, error: &anyhow::Error) {
        log::error!("the {} stays as it was: {error:#}", self.name);
    }
}
