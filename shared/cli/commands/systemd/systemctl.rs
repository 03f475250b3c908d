//! Asking systemd to start, stop or reload units.

use anyhow::{Context, Result, ensure};

/// Runs `systemctl`. Jobs are queued and not awaited, since they may be ordered after the caller's own.
pub fn systemctl(arguments: &[&str]) -> Result<()> {
    let output = std::process::Command::new("systemctl")
        .arg("--no-block")
        .args(arguments)
        // systemctl would send its own exit status to the caller's supervisor.
        .env_remove("NOTIFY_SOCKET")
        .output()
        .context("cannot run systemctl")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "systemctl {}: {}", arguments.join(" "), stderr.trim());
    Ok(())
}
