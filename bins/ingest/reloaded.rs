//! Files that are read again when they change. A thread does that, so that no request waits for their disk.

use std::path::PathBuf;

use anyhow::Result;
use crossbeam::channel::{Receiver, unbounded};
use duemq_host::config::read_small_file;
use duemq_host::process::{AUDIT, Runtime, Watchdog};
use duemq_host::storage::FileSystem;
use duemq_store::side_file;

type Contents = Vec<Vec<u8>>;

/// Gives what the files mean now, and then each change. Only after a crash do broken files not stop the start.
pub fn watch<T: Send + 'static>(
    (what, paths): (&'static str, Vec<PathBuf>),
    runtime: &Runtime,
    has_crashed: bool,
    parse: impl Fn(&[Vec<u8>]) -> Result<T> + Send + 'static,
) -> Result<(T, Receiver<T>)> {
    let read = move || {
        paths.iter().map(|path| read_small_file(path).map_err(|error| format!("{error:#}"))).collect()
    };
    let (last_good, mut taken): (_, Result<Contents, String>) = (runtime.last_good(what), read());
    let kept = side_file::read::<Contents>(&FileSystem, &last_good)
        .filter(|_| has_crashed)
        .and_then(|contents| parse(&contents).ok());
    let take = move |contents: &Result<Contents, String>| {
        let contents = contents.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))?;
        let value = parse(contents)?;
        side_file::write(&FileSystem, &last_good, contents)?;
        anyhow::Ok(value)
    };
    let complain = move |error: anyhow::Error| log::error!("the {what} stays as it was: {error:#}");
    let first = match (take(&taken), kept) {
        (Err(error), Some(kept)) => {
            complain(error);
            kept
        }
        (first, _) => first?,
    };
    let (changes, changed) = unbounded();
    std::thread::spawn(move || {
        let mut seen = taken.clone();
        loop {
            std::thread::sleep(Watchdog::INTERVAL / 2);
            // A file that is still being written may make sense, and the wrong one.
            if std::mem::replace(&mut seen, read()) == seen && seen != taken {
                taken.clone_from(&seen);
                match take(&taken).map(|value| changes.send(value)) {
                    Ok(_) => log::info!(target: AUDIT, "audit: the {what} has changed, and is reloaded"),
                    Err(error) => complain(error),
                }
            }
        }
    });
    Ok((first, changed))
}
