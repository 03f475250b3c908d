//! `duemq backup`: copies the log up to one moment. All else is rebuilt from it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use duemq_admin::local::open_log;
use duemq_host::clock::wall_time;
use duemq_host::storage::FileSystem;
use duemq_model::metrics::Metrics;
use duemq_model::units::MIB;
use duemq_store::log::Log;
use duemq_store::{Layout, Mender, Storage, Store, if_found, parity, side_file};
use indicatif::HumanBytes;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::output::log_progress_bar;

/// The copy is synced after each chunk, so that it does not fill the host's memory with dirty pages.
const CHUNK_BYTES: usize = 8 * MIB as usize;

/// The arguments of `duemq backup`.
#[derive(clap::Args)]
pub struct BackupArgs {
    /// A new or empty directory. It becomes a store, fit for storePathRootDir
    directory: PathBuf,
}

/// Copies the committed log to a directory that is new or empty.
pub fn run(options: &GlobalOptions, BackupArgs { directory }: &BackupArgs) -> Result<()> {
    let log = open_log(&options.config()?)?;
    let backup = Layout::new(std::path::absolute(directory)?, None);
    let name = backup.root().display();
    let has_entries = fs::read_dir(backup.root()).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!has_entries, "{name} is not empty");
    let bytes = copy(&log, &backup).with_context(|| format!("the backup in {name} is incomplete"))?;
    let report = json!({ "directory": name.to_string(), "bytes": bytes, "position": log.end() });
    options.print(&report, |_| format!("Copied {} to {name}.", HumanBytes(bytes)))
}

/// Returns how many bytes were copied.
fn copy(log: &Log, backup: &Layout) -> Result<u64> {
    // With an identity and no log, a broker refuses the directory until the copy is whole.
    let unfinished = backup.log().with_extension("new");
    FileSystem.create_directory(&unfinished)?;
    let store = Store { layout: backup.clone(), ..log.store().clone() };
    store.write_identity(log.store().format()?)?;
    side_file::write(&FileSystem, &backup.backup_time(), &wall_time())?;

    let progress = log_progress_bar(log)?;
    for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
        let path = segment.name.path(&unfinished);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        for chunk in segment.contents(log.end()).chunks(CHUNK_BYTES) {
            file.write_all(chunk)?;
            file.sync_data()?;
            progress.inc(chunk.len() as u64);
        }
    }
    copy_parity(
        log,
        &Store { layout: Layout::new(backup.root().into(), Some(unfinished.clone())), ..store },
    )?;
    FileSystem.sync_directory(&unfinished)?;
    fs::rename(unfinished, backup.log())?;
    FileSystem.sync_directory(backup.root())?;
    progress.finish_and_clear();
    Ok(progress.position())
}

/// The parity is copied rather than made anew, so that it can mend damage which the copy has inherited.
fn copy_parity(log: &Log, copy: &Store) -> Result<()> {
    for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
        let from = parity::path(segment.name, log.store().layout.log());
        let to = parity::path(segment.name, copy.layout.log());
        if if_found(fs::copy(from, &to))?.is_some() {
            File::open(to)?.sync_data()?;
        }
    }
    // The original's parity may be ahead of the copy, or behind it.
    let mender = Mender::alone(Metrics::in_memory());
    mender.forget_from(copy, log.end())?;
    mender.protect(copy, log.end());
    Ok(())
}
