//! The order of requests, and the faults that excuse a loss, a late release or a wrong time.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::units::Time;

use crate::time::SimTime;

/// How long a broker that nothing disturbs may take over a release or a sync. The slowest links and
/// the smallest batches of any scenario need a fraction of it.
const MAX_CALM_DELAY: Duration = Duration::from_secs(60);

/// A point in a run. No two are equal, even within one microsecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: SimTime,
    sequence: u64,
}

/// Names one request, or one message of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(usize);

/// The way that a request takes.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub connection: u64,
    /// Differs for each start of any host's ingest.
    pub ingest: u64,
}

struct RequestSpan {
    route: Route,
    sent: Moment,
    /// By then the request has taken effect, if it ever does.
    ended: Option<Moment>,
}

/// Something that may hold releases up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disturbance {
    /// A fault of ingest, the dispatcher or the disk, which delays every lane.
    Broker,
    /// The lane's scheduler is not at work.
    Scheduler(Lane),
    /// An operator may have paused the lane.
    Pause(Lane),
}

struct PowerCut {
    moment: Moment,
    /// What was acknowledged before this was known to be on the disk.
    durable_before: Moment,
}

#[derive(Default)]
pub struct Timeline {
    now: Moment,
    requests: Vec<RequestSpan>,
    open_requests: Vec<RequestId>,
    durable_before: Moment,
    power_cuts: Vec<PowerCut>,
    /// How far the broker's time may have been from true time, and from itself at another moment.
    pub clock_error: Duration,
    /// How much further it may have been behind, which excuses lateness and nothing else.
    pub clock_lag: Duration,
    /// Those that last, each with its start.
    disturbances: BTreeMap<Disturbance, SimTime>,
    past_disturbances: Vec<(Disturbance, Range<SimTime>)>,
}

impl Timeline {
    pub fn advance(&mut self, time: SimTime) {
        self.now.time = time;
    }

    pub fn now(&self) -> SimTime {
        self.now.time
    }

    pub fn begin(&mut self, route: Route) -> RequestId {
        let request = RequestId(self.requests.len());
        let sent = self.next_moment();
        self.requests.push(RequestSpan { route, sent, ended: None });
        self.open_requests.push(request);
        request
    }

    /// The request has been answered.
    pub fn end(&mut self, request: RequestId) {
        let now = self.next_moment();
        self.requests[request.0].ended.get_or_insert(now);
    }

    /// The request has had a response that waits for a commit, so all that came before it is durable.
    pub fn end_durably(&mut self, request: RequestId) {
        self.end(request);
        self.durable_before = self.durable_before.max(self.sent(request));
    }

    /// An ingest has gone, so its unanswered requests can no longer take effect.
    pub fn end_ingest(&mut self, ingest: u64) {
        let now = self.next_moment();
        self.open_requests.retain(|request| {
            let span = &mut self.requests[request.0];
            if span.route.ingest == ingest {
                span.ended.get_or_insert(now);
            }
            span.ended.is_none()
        });
    }

    pub fn note_power_cut(&mut self) {
        let moment = self.next_moment();
        self.power_cuts.push(PowerCut { moment, durable_before: self.durable_before });
    }

    pub fn set_disturbed(&mut self, disturbance: Disturbance, is_disturbed: bool) {
        if is_disturbed {
            self.disturbances.entry(disturbance).or_insert(self.now.time);
        } else if let Some(start) = self.disturbances.remove(&disturbance) {
            self.past_disturbances.push((disturbance, start..self.now.time));
        }
    }

    pub fn sent(&self, request: RequestId) -> Moment {
        self.requests[request.0].sent
    }

    /// For a request that may still take effect, this is now.
    pub fn ended(&self, request: RequestId) -> Moment {
        self.requests[request.0].ended.unwrap_or(self.now)
    }

    /// The true times between which the request may have taken effect.
    pub fn span_of(&self, request: RequestId) -> RangeInclusive<SimTime> {
        self.sent(request).time..=self.ended(request).time
    }

    /// Whether `first` was over before `second` was sent.
    pub fn ended_before(&self, first: RequestId, second: RequestId) -> bool {
        self.ended(first) < self.sent(second)
    }

    /// The same, for sends, cancels and reschedules, which also keep their order on one connection.
    pub fn precedes(&self, first: RequestId, second: RequestId) -> bool {
        let connection = |request: RequestId| self.requests[request.0].route.connection;
        self.ended_before(first, second) || (connection(first) == connection(second) && first.0 < second.0)
    }

    /// The earliest that the broker's time can have been when it carried out the request.
    pub fn earliest_time_of(&self, request: RequestId) -> Time {
        self.sent(request).time.wall() - self.clock_error
    }

    /// The latest that the broker's time can have been when it carried out the request.
    pub fn latest_time_of(&self, request: RequestId) -> Time {
        self.ended(request).time.wall() + self.clock_error
    }

    /// Whether a power cut may have taken a send whose response did not wait for the disk.
    pub fn may_be_cut_off(&self, send: RequestId) -> bool {
        let acknowledged = self.ended(send);
        self.power_cuts.iter().any(|cut| {
            cut.moment > self.sent(send)
                && cut.durable_before < acknowledged
                && !self.has_calm(acknowledged.time..cut.moment.time, None)
        })
    }

    /// Whether `span` has a stretch in which nothing held up the broker or `lane` for long enough to work.
    pub fn has_calm(&self, span: Range<SimTime>, lane: Option<Lane>) -> bool {
        if span.end - span.start <= MAX_CALM_DELAY {
            return false;
        }
        let counts = |disturbance: Disturbance| match disturbance {
            Disturbance::Broker => true,
            Disturbance::Scheduler(own) | Disturbance::Pause(own) => Some(own) == lane,
        };
        let lasting =
            self.disturbances.iter().map(|(&disturbance, &start)| (disturbance, start..self.now.time));
        let mut disturbed: Vec<_> = lasting
            .chain(self.past_disturbances.iter().cloned())
            .filter(|(disturbance, stretch)| counts(*disturbance) && stretch.start < span.end)
            .map(|(_, stretch)| stretch)
            .collect();
        disturbed.sort_by_key(|stretch| stretch.start);

        let mut calm_since = span.start;
        for stretch in disturbed {
            if stretch.start - calm_since > MAX_CALM_DELAY {
                return true;
            }
            calm_since = calm_since.max(stretch.end);
        }
        span.end - calm_since > MAX_CALM_DELAY
    }

    /// A request's span in words, for the report of a failure.
    pub fn describe(&self, request: RequestId) -> String {
        format!("from {} to {}", self.sent(request).time, self.ended(request).time)
    }

    fn next_moment(&mut self) -> Moment {
        self.now.sequence += 1;
        self.now
    }
}
