//! The client of a chaos run that cancels and reschedules messages around the moment of their release.
//! Now and then it also pauses or resumes the topic.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError};
use duemq_client::{Client, ClientError};
use duemq_host::clock::wall_time;
use duemq_model::admin::{Action, BrakeSet, CancelVerdict, MessageSelector, SetBrake, When};
use duemq_model::units::Time;
use duemq_remoting::codes::{request, result};

use super::TOPIC;
use super::connection::{Destination, reconnecting};
use super::history::{ChangeResults, RescheduleResult};
use crate::support::messages::{act, key, send_with};

/// A plan that is this late, and was never tried, is dropped.
const STALE_AFTER: Duration = Duration::from_millis(200);
/// How long the canceller waits for a candidate while it has no plan.
const IDLE_WAIT: Duration = Duration::from_millis(50);
/// A reschedule puts a message off by so much.
const POSTPONE_MILLIS: i64 = 300;

/// An acknowledged message that the canceller may change. Its key is also its id.
pub struct Candidate {
    /// About when the message is due.
    pub due: Time,
    pub key: String,
}

/// The intent to change one message at one time.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Plan {
    time: Time,
    key: String,
}

/// How a message is changed. That follows from its key alone, so a request that got no reply is made again.
struct Method {
    /// The message is rescheduled first.
    reschedules: bool,
    /// After its reschedule, the message is also cancelled, around its new due time.
    cancels_after_reschedule: bool,
    /// The cancel is a message with `DUEMQ_CANCEL_KEY`, and not an admin request.
    cancels_by_message: bool,
    /// An admin request names the message by its id, and not by its key.
    names_by_id: bool,
}

impl Method {
    fn of(key: &str) -> Method {
        let bits = crc32fast::hash(key.as_bytes());
        Method {
            reschedules: bits & 3 == 0,
            cancels_by_message: bits & 3 == 1,
            names_by_id: bits & 4 == 0,
            cancels_after_reschedule: bits & 8 == 0,
        }
    }
}

/// Makes cancels and reschedules race the releases of the messages that the producers nominate.
pub struct Canceller {
    random: fastrand::Rng,
    candidates: Receiver<Candidate>,
    /// The earliest comes first.
    plans: BTreeSet<Plan>,
    /// Has the key of each message for which a request was made, with or without a reply.
    results: HashMap<String, ChangeResults>,
}

impl Canceller {
    pub fn new(seed: u64, candidates: Receiver<Candidate>) -> Canceller {
        let random = fastrand::Rng::with_seed(!seed);
        Canceller { random, candidates, plans: BTreeSet::new(), results: HashMap::new() }
    }

    /// Works until the producers have finished, and leaves the topic resumed. Returns the results by key.
    pub fn run(mut self, destination: &Destination) -> HashMap<String, ChangeResults> {
        reconnecting(destination, |client| {
            while self.await_work() {
                if let Some(plan) = self.plans.first().filter(|plan| plan.time <= wall_time()).cloned() {
                    self.carry_out(client, plan)?;
                }
            }
            set_paused(client, false)
        });
        self.results
    }

    /// Waits for the next plan's time or for a candidate. Returns false when no more work will come.
    fn await_work(&mut self) -> bool {
        let timeout = self.plans.first().map_or(IDLE_WAIT, |plan| plan.time.since(wall_time()));
        match self.candidates.recv_timeout(timeout) {
            Ok(candidate) => self.plan(candidate),
            Err(RecvTimeoutError::Disconnected) if self.plans.is_empty() => return false,
            Err(_) => {}
        }
        while let Ok(candidate) = self.candidates.try_recv() {
            self.plan(candidate);
        }
        // After a stall, working off old plans would keep every later one from racing its release.
        let now = wall_time();
        self.plans.retain(|plan| now.since(plan.time) < STALE_AFTER || self.results.contains_key(&plan.key));
        true
    }

    fn plan(&mut self, candidate: Candidate) {
        let time = candidate.due.plus_millis(self.random.i64(-20..10));
        self.plans.insert(Plan { time, key: candidate.key });
    }

    /// Makes the plan's request. The plan stays if the broker is busy or the connection is lost.
    fn carry_out(&mut self, client: &mut Client, plan: Plan) -> Result<(), ClientError> {
        let method = Method::of(&plan.key);
        let results = self.results.entry(plan.key.clone()).or_default();
        let reschedules = method.reschedules && results.reschedule.is_none();
        let new_due = Time::from_millis(plan.time.millis() + POSTPONE_MILLIS);
        let action =
            if reschedules { Action::Reschedule(When::AtMillis(new_due.millis())) } else { Action::Cancel };
        let Some(verdict) = request_change(client, &plan.key, &method, action)? else { return Ok(()) };

        self.plans.remove(&plan);
        if reschedules {
            results.reschedule = Some(RescheduleResult { new_due, verdict });
            if method.cancels_after_reschedule {
                self.plans.insert(Plan { time: new_due, key: plan.key });
            }
        } else {
            results.cancel = Some(verdict);
        }
        if self.random.u8(..20) == 0 {
            set_paused(client, self.random.u8(..4) == 0)?;
        }
        Ok(())
    }
}

/// The broker's verdict on one cancel or reschedule, or `None` if it is busy.
fn request_change(
    client: &mut Client,
    message_key: &str,
    method: &Method,
    action: Action,
) -> Result<Option<CancelVerdict>, ClientError> {
    let outcome = if method.cancels_by_message {
        send_with(client, TOPIC, &[("DUEMQ_CANCEL_KEY", message_key)], "cancel").map(|_| CancelVerdict::Done)
    } else {
        let target = if method.names_by_id {
            MessageSelector::Id(message_key.into())
        } else {
            key(TOPIC, message_key)
        };
        act(client, target, action).map(|acted| acted.verdict())
    };
    match outcome {
        Ok(verdict) => Ok(Some(verdict)),
        Err(error) => match error.refusal_code() {
            Some(result::BUSY) => Ok(None),
            Some(result::ILLEGAL_OPERATION) => Ok(Some(CancelVerdict::TooLate)),
            Some(result::NOT_FOUND) => Ok(Some(CancelVerdict::Unknown)),
            _ => Err(error),
        },
    }
}

fn set_paused(client: &mut Client, paused: bool) -> Result<(), ClientError> {
    client.call_json::<BrakeSet>(request::BRAKE, &SetBrake::PauseTopic { topic: TOPIC.into(), paused })?;
    Ok(())
}
