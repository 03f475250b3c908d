//! Teams share a broker by topic, and a topic delays and fills only itself.

mod accounts;
mod quotas;
mod retention;
mod turns;

/// The properties of a timer that is due in a day.
const TOMORROW: (&str, &str) = ("TIMER_DELAY_SEC", "86400");
