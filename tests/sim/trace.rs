//! The log of a run: the simulator's events and the product's own log lines, in one order.
//!
//! The product logs through the global `log` macros, so the trace belongs to the thread that runs the seed.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Write};
use std::sync::Once;

use crate::counters::{Counter, Counters};
use crate::time::SimTime;

/// Adds a line to the trace. Its arguments are not evaluated while tracing is off.
macro_rules! trace {
    ($($arguments:tt)*) => {
        if $crate::trace::is_on() {
            $crate::trace::add_line(format_args!($($arguments)*));
        }
    };
}
pub(crate) use trace;

/// What a run has logged.
#[derive(Default)]
pub struct Recording {
    /// Empty while tracing is off.
    pub lines: Vec<String>,
    /// All bytes that were written to any disk, in that order. Empty while tracing is off.
    pub written: Vec<u8>,
    /// The rare paths that the product's log lines have told of.
    pub counters: Counters,
    /// The message and the place of the panic that ended the run.
    pub panic: Option<String>,
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static NOW: Cell<SimTime> = const { Cell::new(SimTime(0)) };
    /// `None` outside a run.
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Starts to record on this thread. Only with `is_on` are lines kept.
pub fn start(is_on: bool) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&ProductLog).expect("the simulator is the only logger");
        log::set_max_level(log::LevelFilter::Info);
        let default_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if record(|recording| recording.panic = Some(panic.to_string())).is_none() {
                default_hook(panic);
            }
        }));
    });
    IS_ON.set(is_on);
    NOW.set(SimTime::default());
    RECORDING.set(Some(Recording::default()));
}

pub fn finish() -> Recording {
    IS_ON.set(false);
    RECORDING.take().unwrap_or_default()
}

pub fn is_on() -> bool {
    IS_ON.get()
}

/// Sets the time that the following lines start with.
pub fn set_time(now: SimTime) {
    NOW.set(now);
}

pub fn add_line(text: fmt::Arguments) {
    let line = format!("{} {text}", NOW.get());
    record(|recording| recording.lines.push(line));
}

pub fn add_written(bytes: &[u8]) {
    if is_on() {
        record(|recording| recording.written.extend_from_slice(bytes));
    }
}

/// `None` outside a run.
fn record(change: impl FnOnce(&mut Recording)) -> Option<()> {
    RECORDING.with_borrow_mut(|recording| recording.as_mut().map(change))
}

struct ProductLog;

impl log::Log for ProductLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, line: &log::Record) {
        trace!("    {} {}: {}", line.level(), line.target(), line.args());
        if line.level() > log::Level::Warn {
            return;
        }
        let mut text = String::with_capacity(256);
        let _ = text.write_fmt(*line.args());
        for (counter, pattern) in Counter::LOG_PATTERNS {
            if text.contains(pattern) {
                record(|recording| recording.counters.count(counter));
            }
        }
    }

    fn flush(&self) {}
}
