//! What every process of a broker does: logging, counters, and showing that it is alive.

mod budget;
mod counters;
mod runtime;
mod tallies;
mod watchdog;

use std::io::Write;
use std::process::ExitCode;

use duemq_model::link::Role;
use log::Level;

pub use budget::Budget;
pub use counters::CounterFile;
pub use duemq_model::metrics::AUDIT;
pub use runtime::{Location, Runtime};
pub use watchdog::Watchdog;

use crate::clock::wall_time;

/// The whole of a role's `main`: a failure becomes one line in the log.
pub fn run(role: Role, work: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    start_logging(role.to_string());
    match die_with_supervisor().and_then(|()| work()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Holds the process id of `duemq up`, in its children.
pub const SUPERVISOR: &str = "DUEMQ_SUPERVISOR";

fn die_with_supervisor() -> anyhow::Result<()> {
    if let Ok(supervisor) = std::env::var(SUPERVISOR) {
        nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
        if nix::unistd::getppid().to_string() != supervisor {
            // It died too soon for the kernel to send this.
            nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL)?;
        }
    }
    Ok(())
}

/// One line for each event, on standard error. `DUEMQ_LOG` sets the level.
pub fn start_logging(name: String) {
    let journal = stderr_is_the_journal();
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("DUEMQ_LOG", "info"))
        .filter_module(AUDIT, log::LevelFilter::Info)
        .format(move |out, record| {
            let text = printable(&record.args().to_string());
            let priority = match record.level() {
                Level::Error => 3,
                Level::Warn => 4,
                Level::Info => 6,
                Level::Debug | Level::Trace => 7,
            };
            if journal {
                writeln!(out, "<{priority}>{text}")
            } else {
                writeln!(out, "{} {:5} {name}: {text}", wall_time(), record.level())
            }
        })
        .init();
}

/// The variable is inherited by everything that a service starts, so it has to be compared.
fn stderr_is_the_journal() -> bool {
    let stream =
        nix::sys::stat::fstat(std::io::stderr()).map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM").is_ok_and(|journal| journal == stream))
}

/// Escapes whatever would let a user's text start a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}
