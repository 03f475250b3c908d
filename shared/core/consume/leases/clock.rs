//! Reading the lease clock, and keeping its readings in the log.

use std::time::Duration;

use duemq_model::lease::{LeaseClock, LeaseTime};
use duemq_model::record::Record;
use duemq_model::units::{Monotonic, Time};

use crate::context::Context;

/// While leases are open, a reading is logged this often. A boot or a failover makes them longer by up to
/// this much, and by its own length.
const READING_INTERVAL: Duration = Duration::from_secs(5);

fn age_of_reading(context: &Context) -> Option<Duration> {
    let state = context.state();
    state.leases.clock.age(state.clock.boot, state.epoch_history.epoch(), context.monotonic)
}

/// In a new boot or term, this time stands still until `keep_running` is called.
pub fn now(context: &Context) -> LeaseTime {
    context.state().leases.clock.reading + age_of_reading(context).unwrap_or_default()
}

/// Logs a reading if the last is old, and returns the time. It comes before every new deadline.
pub fn keep_running(context: &mut Context) -> LeaseTime {
    let reading = now(context);
    if age_of_reading(context).is_none_or(|age| age >= READING_INTERVAL) {
        let state = context.state();
        let clock = LeaseClock {
            reading,
            boot: state.clock.boot,
            epoch: state.epoch_history.epoch(),
            monotonic: context.monotonic.0,
            time: context.time,
        };
        context.journal.append(&Record::LeaseClock(clock));
    }
    reading
}

pub fn monotonic_at(context: &Context, deadline: LeaseTime) -> Monotonic {
    context.monotonic + deadline.since(now(context))
}

/// What the host's clock says, even if the broker does not follow it. Clients compare it with their own.
pub fn wall_time(context: &Context) -> Time {
    Time(context.time.0.saturating_add(context.state().clock.held_back))
}
