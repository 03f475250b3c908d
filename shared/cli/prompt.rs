//! Asking the user before a change that cannot be undone.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

/// Asks whether to do `what`, and fails unless the user agrees.
///
/// The user may take long, so a connection that was open before may have been closed for its silence.
pub fn confirm(what: &str) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "this would {what}: add --yes to do it");
    eprint!("This will {what}. Go on? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
    Ok(())
}
