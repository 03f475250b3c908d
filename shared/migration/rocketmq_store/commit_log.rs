//! RocketMQ's commit log: files of one size, which may take turns among several directories.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use duemq_remoting::message::Received;
use indicatif::ProgressBar;

use super::files::{FilePart, cannot_read};

/// The remedy for a log that seems to lack files.
pub const GIVE_EVERY_DIRECTORY: &str =
    "give every directory of storePathCommitLog and readOnlyCommitLogStorePaths with --commit-log";

/// A record starts with its length and a magic number.
const PREFIX_LEN: usize = 8;
/// The magic number of the padding that fills a file's end.
const PADDING_MAGIC: [u8; 4] = 0xCBD4_3194_u32.to_be_bytes();

/// The files of RocketMQ's commit log.
pub struct RocketMqLog {
    /// There is at least one file, and each starts where the one before ends.
    files: Vec<FilePart>,
}

/// Where the last whole record ends, and what follows it.
pub struct RocketMqLogEnd {
    pub position: u64,
    /// Whether part of a record follows. RocketMQ ignores that after a crash, but does not erase it.
    pub is_torn: bool,
    /// Whether the last file is full, so that any later record is in a file that was not found.
    pub is_at_end_of_files: bool,
}

impl RocketMqLog {
    /// Lists the files in `directories`, which together must have no gap and no overlap.
    pub fn open(directories: &[PathBuf]) -> Result<RocketMqLog> {
        let mut files = Vec::new();
        for directory in directories {
            files.extend(FilePart::all_in(directory)?);
        }
        files.sort_by_key(|file| file.base);
        let places: Vec<_> = directories.iter().map(|directory| directory.display().to_string()).collect();
        ensure!(!files.is_empty(), "there is no log in {}: {GIVE_EVERY_DIRECTORY}", places.join(" or "));
        for (file, next) in files.iter().zip(&files[1..]) {
            ensure!(
                file.end() <= next.base,
                "{} and {} hold the same part of the log",
                file.path.display(),
                next.path.display()
            );
            ensure!(
                file.end() == next.base,
                "the log is missing from position {} to {}: {GIVE_EVERY_DIRECTORY}",
                file.end(),
                next.base
            );
        }
        Ok(RocketMqLog { files })
    }

    /// The position of the first record.
    pub fn start(&self) -> u64 {
        self.files[0].base
    }

    /// The size of all files, which is what `each_message` adds to a progress bar.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.len).sum()
    }

    /// Calls `take` with each message from the position `from` on, and with the position after that message.
    pub fn each_message(
        &self,
        from: u64,
        progress: &ProgressBar,
        mut take: impl FnMut(Received, u64) -> Result<()>,
    ) -> Result<RocketMqLogEnd> {
        let progress_before = progress.position();
        let mut end = RocketMqLogEnd { position: self.start(), is_torn: false, is_at_end_of_files: true };
        for file in self.files.iter().filter(|file| file.end() > from) {
            let map = File::open(&file.path)
                .and_then(|opened| duemq_host::sys::map::segment(&opened))
                .with_context(|| cannot_read(&file.path))?;
            if !end.is_at_end_of_files {
                // RocketMQ makes files ahead of need. One that it has used means that the log did not end.
                if !is_unused(&map) {
                    bail!(
                        "the log is damaged at position {}, and goes on in {}",
                        end.position,
                        file.path.display()
                    );
                }
                continue;
            }
            let mut position = from.max(file.base);
            let rest_at = |position: u64| map.get((position - file.base) as usize..).unwrap_or_default();
            while let Some((message, len)) = message_at(position, rest_at(position)) {
                position += len;
                take(message, position)?;
                progress.set_position(progress_before + position - self.start());
            }
            let rest = rest_at(position);
            let is_full = rest.get(4..PREFIX_LEN) == Some(&PADDING_MAGIC[..]);
            end = RocketMqLogEnd {
                position,
                is_torn: !is_full && !is_unused(rest),
                is_at_end_of_files: is_full,
            };
        }
        progress.set_position(progress_before + self.bytes());
        Ok(end)
    }
}

fn is_unused(bytes: &[u8]) -> bool {
    bytes.iter().take(PREFIX_LEN).all(|&byte| byte == 0)
}

/// The message that `bytes` start with and its length, if it is whole and was written at this position.
fn message_at(position: u64, bytes: &[u8]) -> Option<(Received, u64)> {
    let len = u32::from_be_bytes(*bytes.first_chunk()?);
    let mut record = bytes.get(..len as usize)?;
    let message = Received::decode(&mut record).ok()?;
    // The checksum covers only the body. A tear after that shows in the lengths.
    (record.is_empty() && message.position.0 == position).then_some((message, len.into()))
}
