//! The log of a process: one line for each event, on standard error.

use std::io::Write;

use duemq_model::metrics::AUDIT;
use log::Level;

use crate::clock::wall_time;

/// Starts logging under `name`. `DUEMQ_LOG` sets the level.
pub fn start_logging(name: String) {
    let is_journal = stderr_is_the_journal();
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("DUEMQ_LOG", "info"))
        .filter_module(AUDIT, log::LevelFilter::Info)
        .format(move |out, record| {
            let text = printable(&record.args().to_string());
            if is_journal {
                writeln!(out, "<{}>{text}", syslog_priority(record.level()))
            } else {
                writeln!(out, "{} {:5} {name}: {text}", wall_time(), record.level())
            }
        })
        .init();
}

fn syslog_priority(level: Level) -> u8 {
    match level {
        Level::Error => 3,
        Level::Warn => 4,
        Level::Info => 6,
        Level::Debug | Level::Trace => 7,
    }
}

/// Everything that a service starts inherits `JOURNAL_STREAM`, so its value has to be
/// compared with the stream.
fn stderr_is_the_journal() -> bool {
    let Ok(journal) = std::env::var("JOURNAL_STREAM") else { return false };
    let Ok(stderr) = nix::sys::stat::fstat(std::io::stderr()) else { return false };
    journal == format!("{}:{}", stderr.st_dev, stderr.st_ino)
}

/// Escapes whatever would let a user's text start a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let is_separator_or_direction = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || is_separator_or_direction {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}
