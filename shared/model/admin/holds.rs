//! Showing and ending holds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lane::Lane;
use crate::state::{ClockDoubtOrigin, Hold, HoldCause, State};
use crate::units::Time;

/// Names one hold, so that an operator ends only what they have seen. A hold that grows gets another name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldId {
    pub cause: HoldCause,
    /// When the hold began, by the broker's time. The log does not tell that of an export's.
    pub since_ms: Option<i64>,
}

/// One hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldReport {
    #[serde(flatten)]
    pub id: HoldId,
    /// The pending messages that the hold covers, due or not.
    pub covered: u64,
    /// The span of time from which records are missing, if that is the cause.
    pub missing_from_ms: Option<i64>,
    pub missing_until_ms: Option<i64>,
    /// How far the wall clock is ahead of the broker's time, if that is the cause.
    pub clock_ahead_ms: Option<i64>,
    pub clock_origin: Option<ClockDoubtOrigin>,
    /// The broker that an export was sending to, if that is the cause.
    pub export_target: Option<String>,
}

/// The holds that are in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldsReport {
    pub holds: Vec<HoldReport>,
    /// The messages that have fallen due by the broker's time and wait for the holds to end.
    pub waiting: u64,
    /// Whether any pending message is due later than its record says, because the broker's time has jumped.
    /// The few milliseconds that a change of leader adds do not count.
    #[serde(default)]
    pub has_postponed: bool,
}

/// Asks for these holds to be ended, all or none. The response is the holds that are left.
#[derive(Debug, Serialize, Deserialize)]
pub struct EndHolds {
    pub holds: Vec<HoldId>,
}

impl HoldReport {
    fn new(cause: HoldCause, since: Option<Time>, covered: u64) -> HoldReport {
        HoldReport {
            id: HoldId { cause, since_ms: since.map(Time::millis) },
            covered,
            missing_from_ms: None,
            missing_until_ms: None,
            clock_ahead_ms: None,
            clock_origin: None,
            export_target: None,
        }
    }

    fn of_missing_records(state: &State, hold: &Hold) -> HoldReport {
        HoldReport {
            missing_from_ms: Some(hold.missing_from.millis()),
            missing_until_ms: Some(hold.missing_until.millis_rounded_up()),
            ..HoldReport::new(hold.cause, Some(hold.since), state.pending_under(hold))
        }
    }

    /// The broker's time goes on by what has elapsed, so this hold covers whatever is not due by that.
    fn of_clock(state: &State) -> HoldReport {
        let doubt = state.doubts.clock;
        let before = &state.doubts.tickets_before_clock_doubt;
        let covered =
            state.lanes.iter().map(|(&lane, tickets)| tickets.pending_among(0..before.of(lane))).sum();
        HoldReport {
            clock_ahead_ms: Some(state.clock.held_back / 1000),
            clock_origin: doubt.map(|doubt| doubt.origin),
            ..HoldReport::new(HoldCause::Clock, doubt.map(|doubt| doubt.since), covered)
        }
    }

    fn of_export(state: &State) -> HoldReport {
        HoldReport {
            export_target: Some(state.claim.target.clone()),
            ..HoldReport::new(HoldCause::Export, None, state.claim.positions.len() as u64)
        }
    }
}

/// The cause, what is covered and the way out, as the broker's log says them.
impl fmt::Display for HoldReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "holding {} pending messages: {}", self.covered, self.id.cause)?;
        if let Some((from, until)) = self.missing_from_ms.zip(self.missing_until_ms) {
            let [from, until] = [from, until].map(Time::from_millis);
            write!(f, ", so cancels and releases from {from} to {until} may be missing")?;
        }
        match self.clock_ahead_ms {
            Some(millis) => write!(
                f,
                "; the clock has leapt {} s ahead, so releases and retention go by elapsed time; \
                 correct the clock, or run `duemq clock accept` if it is right",
                millis / 1000
            ),
            None => f.write_str("; cancel what must not arrive, and then run `duemq hold end`"),
        }
    }
}

impl HoldsReport {
    pub fn of(state: &State) -> HoldsReport {
        let stored = state.doubts.holds.iter().map(|hold| HoldReport::of_missing_records(state, hold));
        let clock = (state.clock.held_back > 0).then(|| HoldReport::of_clock(state));
        let export = (!state.claim.positions.is_empty()).then(|| HoldReport::of_export(state));
        HoldsReport {
            holds: stored.chain(clock).chain(export).collect(),
            waiting: state.pending_in(Lane::HOLD),
            has_postponed: state
                .doubts
                .postponements
                .iter()
                .any(|jump| !jump.covers_dates && state.has_pending_under(jump)),
        }
    }
}
