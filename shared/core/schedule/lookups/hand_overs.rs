//! Requests in the lines that this broker's gateway carries out, because other brokers have their topic.
//!
//! Such a *hand-over* starts as soon as nothing ahead of it in its line has one of its keys. It leaves the
//! line in its turn, so its connection's later sends wait for it as they do for a search.

use duemq_model::limits::HAND_OVER_TIME;
use duemq_model::link::JobId;
use duemq_model::units::Monotonic;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::{Lookup, PendingAction};
use super::{Lookups, RETRY_DELAY};
use crate::context::{Context, Handled};
use crate::error::{Busy, Error};
use crate::input::HandOverOutcome;
use crate::produce::{Offer, SharedRequest};
use crate::session::{SessionId, Via};

/// A hand-over starts only once it is among so many at the front of its line.
const STARTED_PER_LINE: usize = 128;

pub struct HandOver {
    request: SharedRequest,
    stage: Stage,
    /// The end of the wait for a gateway, and once it has started, of the wait for its outcome.
    give_up_at: Monotonic,
}

enum Stage {
    Waiting,
    Started { number: u64 },
    Ended(HandOverOutcome),
}

/// The gateway, and what it has been given.
#[derive(Default)]
pub(super) struct HandOvers {
    gateway: Option<SessionId>,
    is_cut_off: bool,
    /// Those whose outcome is awaited, by their numbers.
    started: FxHashMap<u64, JobId>,
    last_number: u64,
    /// How many are in all lines, at any stage.
    pub count: usize,
}

impl HandOver {
    pub fn action(context: &Context, request: SharedRequest) -> PendingAction {
        let give_up_at = context.monotonic + HAND_OVER_TIME;
        PendingAction::HandOver(Box::new(HandOver { request, stage: Stage::Waiting, give_up_at }))
    }

    pub(super) fn request(&self) -> &SharedRequest {
        &self.request
    }

    /// `None` once it has ended.
    pub(super) fn deadline(&self) -> Option<Monotonic> {
        (!matches!(self.stage, Stage::Ended(_))).then_some(self.give_up_at)
    }

    /// For one that has left its line.
    pub fn into_outcome(self) -> (SharedRequest, HandOverOutcome) {
        let Stage::Ended(outcome) = self.stage else { unreachable!("a hand-over ends in its line") };
        (self.request, outcome)
    }

    fn refuse(&mut self, error: impl Into<Error>) {
        self.stage = Stage::Ended(HandOverOutcome::Refused(error.into()));
    }
}

impl HandOvers {
    fn try_to_start(&mut self, context: &Context, id: JobId, hand_over: &mut HandOver) {
        if self.is_cut_off {
            return hand_over.refuse(Error::Stopping);
        }
        // The time keeps the numbers apart from those that an earlier ingest has given to the same gateway.
        let number = (self.last_number + 1).max(context.monotonic.0 as u64);
        let give_up_at = context.monotonic + HAND_OVER_TIME;
        match self
            .gateway
            .map_or(Offer::NotTaken, |to| hand_over.request.offer(context, to, number, give_up_at))
        {
            Offer::Taken => {
                self.last_number = number;
                self.started.insert(number, id);
                hand_over.stage = Stage::Started { number };
                hand_over.give_up_at = give_up_at;
            }
            Offer::Needless => hand_over.stage = Stage::Ended(HandOverOutcome::Alone),
            Offer::NotTaken if context.monotonic >= hand_over.give_up_at => hand_over.refuse(Busy::NoGateway),
            Offer::NotTaken => {}
        }
    }
}

fn is_waiting(lookup: &Lookup) -> bool {
    lookup.hand_over().is_some_and(|hand_over| matches!(hand_over.stage, Stage::Waiting))
}

impl Lookups {
    /// Gives the gateway those of a line's hand-overs that need not wait for a request ahead of them.
    pub fn start_hand_overs(&mut self, context: &Context, session: SessionId) {
        if self.hand_overs.count == 0 {
            return;
        }
        let Some(line) = self.lines.get(&session) else { return };
        let mut front = line.iter().take(STARTED_PER_LINE);
        let Some(last_waiting) = front.rposition(|id| is_waiting(&self.by_id[id])) else { return };

        let mut keys_ahead = FxHashSet::default();
        for (place, &id) in line.iter().enumerate().take(last_waiting + 1) {
            let lookup = self.by_id.get_mut(&id).expect("a line has only known requests");
            let keys = lookup.key_hashes();
            let has_any_key = keys.is_none();
            let is_free = keys.map_or(place == 0, |keys| keys.iter().all(|key| !keys_ahead.contains(key)));
            keys_ahead.extend(keys.unwrap_or_default().iter().copied());
            if is_free
                && is_waiting(lookup)
                && let Some(hand_over) = lookup.hand_over_mut()
            {
                self.hand_overs.try_to_start(context, id, hand_over);
                if matches!(hand_over.stage, Stage::Waiting) {
                    self.retry_at.get_or_insert(context.monotonic + RETRY_DELAY);
                }
            }
            if has_any_key {
                return;
            }
        }
    }

    /// Ends the hand-over at the front of a line if its time is up.
    ///
    /// Those behind it that have yet to start end too. Each would hold up the connection for as long again.
    pub(super) fn expire_hand_over(&mut self, context: &Context, session: SessionId) {
        if self.hand_overs.count == 0 {
            return;
        }
        let Some(line) = self.lines.get(&session) else { return };
        let Some(&HandOver { stage: Stage::Started { number }, give_up_at, .. }) =
            self.by_id[&line[0]].hand_over()
        else {
            return;
        };
        if context.monotonic < give_up_at {
            return;
        }
        for id in line {
            let waiting = self.by_id.get_mut(id).filter(|lookup| is_waiting(lookup));
            if let Some(hand_over) = waiting.and_then(Lookup::hand_over_mut) {
                hand_over.refuse(Busy::BehindUnanswered);
            }
        }
        self.end_hand_over(number, HandOverOutcome::Refused(Busy::HandOverUnanswered.into()));
    }

    /// Gives the session whose line has the hand-over, unless that has ended before.
    pub fn end_hand_over(&mut self, number: u64, outcome: HandOverOutcome) -> Option<SessionId> {
        let lookup = self.by_id.get_mut(&self.hand_overs.started.remove(&number)?)?;
        lookup.hand_over_mut()?.stage = Stage::Ended(outcome);
        Some(lookup.caller.session)
    }

    /// Refuses the gateway's request for a hand-over that has ended. That connection's later sends have
    /// gone ahead, and a late cancel could take them.
    pub fn check_hand_over(&self, via: Via) -> Handled {
        match via {
            Via::Gateway { hand_over: Some(number) } if !self.hand_overs.started.contains_key(&number) => {
                Err(Busy::HandOverHasEnded.into())
            }
            _ => Ok(()),
        }
    }

    pub fn connect_gateway(&mut self, session: SessionId) {
        if self.hand_overs.gateway != Some(session) {
            self.disconnect_gateway();
            self.hand_overs.gateway = Some(session);
        }
    }

    pub fn note_closed(&mut self, session: SessionId) {
        if self.hand_overs.gateway == Some(session) {
            self.disconnect_gateway();
        }
    }

    /// From now on, no hand-over waits for a gateway.
    pub fn cut_gateway_off(&mut self, context: &Context) {
        self.disconnect_gateway();
        if !std::mem::replace(&mut self.hand_overs.is_cut_off, true) {
            self.retry_at = Some(context.monotonic);
        }
    }

    fn disconnect_gateway(&mut self) {
        self.hand_overs.gateway = None;
        for number in Vec::from_iter(self.hand_overs.started.keys().copied()) {
            self.end_hand_over(number, HandOverOutcome::Refused(Busy::HandOverUnanswered.into()));
        }
    }
}
