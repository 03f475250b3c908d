//! Writing to standard output.

use std::fmt::Debug;
use std::io::{self, Write};

use anyhow::Result;
use duemq_admin::local::log_bytes;
use duemq_host::process::printable;
use duemq_store::log::Log;
use indicatif::{ProgressBar, ProgressStyle};

/// A failed write to standard output.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct OutputError(pub io::Error);

impl OutputError {
    /// Whether the program that read the output has ended.
    pub fn is_broken_pipe(&self) -> bool {
        self.0.kind() == io::ErrorKind::BrokenPipe
    }
}

/// Prints a line. Unlike `println!`, this does not panic when the reader has gone.
pub fn print_line(line: &str) -> Result<(), OutputError> {
    writeln!(io::stdout(), "{line}").map_err(OutputError)
}

/// Joins lines that may hold users' text, with every control character in them escaped.
pub fn printable_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| printable(line.as_ref())).collect::<Vec<_>>().join("\n")
}

/// A bar that counts the bytes of `log`. It shows only on a terminal.
pub fn log_progress_bar(log: &Log) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    Ok(ProgressBar::new(log_bytes(log)).with_style(style))
}
