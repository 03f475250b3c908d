//! `duemq backup`: the log up to one moment. All else is rebuilt from it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use duemq_host::clock::wall_time;
use duemq_host::storage::FileSystem;
use duemq_model::units::MIB;
use duemq_store::Storage;
use duemq_store::log::Log;
use duemq_store::{Layout, Store, side_file};
use indicatif::HumanBytes;
use serde_json::json;

use crate::context::Options;

/// Synced after each, so that a backup does not fill the host's memory with dirty pages.
const CHUNK: usize = 8 * MIB as usize;

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty directory. It becomes a store, fit for storePathRootDir
    directory: PathBuf,
}

pub fn run(options: &Options, Arguments { directory }: &Arguments) -> Result<()> {
    let log = super::open_log(&options.config()?)?;
    let target = Layout::new(std::path::absolute(directory)?, None);
    let name = target.root().display();
    ensure!(fs::read_dir(target.root()).into_iter().flatten().next().is_none(), "{name} is not empty");
    let bytes = copy(&log, &target).with_context(|| format!("the backup in {name} is incomplete"))?;
    let done = json!({ "directory": name.to_string(), "bytes": bytes, "position": log.end() });
    options.print(&done, |_| format!("Copied {} to {name}.", HumanBytes(bytes)))
}

fn copy(log: &Log, target: &Layout) -> Result<u64> {
    // With an identity and no log, a broker refuses the directory until the copy is whole.
    let unfinished = target.log().with_extension("new");
    FileSystem.create_directory(&unfinished)?;
    Store { layout: target.clone(), ..log.store().clone() }
        .write_identity(log.store().layout.format(&FileSystem)?)?;
    side_file::write(&FileSystem, &target.backup_time(), &wall_time())?;
    let progress = super::progress_bar(log)?;
    for segment in log.segments().iter().filter(|segment| segment.name.base < log.end()) {
        let mut file =
            File::options().write(true).create_new(true).mode(0o600).open(segment.name.path(&unfinished))?;
        for chunk in segment.contents(log.end()).chunks(CHUNK) {
            file.write_all(chunk)?;
            file.sync_data()?;
            progress.inc(chunk.len() as u64);
        }
    }
    FileSystem.sync_directory(&unfinished)?;
    fs::rename(unfinished, target.log())?;
    FileSystem.sync_directory(target.root())?;
    progress.finish_and_clear();
    Ok(progress.position())
}
