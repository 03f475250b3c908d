//! The progress bar of a long step.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

/// A bar that counts up to `len`, with `what` before it. It shows only on a terminal.
pub fn progress_bar(what: &'static str, len: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}%, {eta} left")?;
    Ok(ProgressBar::new(len).with_style(style).with_prefix(what))
}
