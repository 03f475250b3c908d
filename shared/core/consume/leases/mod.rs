//! Leases: consumers take single messages for a time, and then acknowledge, extend or give up each.
//!
//! The state has the open leases. This service has the receives that wait, each in a line (`lines`). A line
//! is woken by whatever may give it a message. Delivery then reads for it (`planning`), and what it has read
//! is leased and sent in one step (`handout`). A message whose lease ends is read again from the same offset.

mod alarms;
mod clock;
mod dead_letters;
mod handout;
mod lines;
mod peek;
mod planning;
mod position;
mod reads;
mod receive;
mod repeats;
mod retry_limits;
mod settle;

use std::rc::Rc;
use std::time::Duration;

use duemq_model::link::Outcome;
use duemq_model::record::Record;
use duemq_model::state::State;
use duemq_model::units::{Monotonic, Queue, TopicId};

use dead_letters::DeadLetters;
use handout::Handout;
use lines::{LineId, Lines, ReceiveId, Subscription};
pub use peek::peek;
use planning::Planner;
pub use reads::LeaseRead;
use reads::OpenReads;
use repeats::Repeats;
use retry_limits::RetryLimits;

use super::pulls;
use crate::context::{Budget, Context, Handled};
use crate::error::Error;
use crate::reads::Reads;
use crate::reply::{RelayedResponse, Reply};
use crate::session::SessionId;

/// A line whose read has failed waits this long before its next.
const REST_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// A receive whose time is up while messages are on their way is looked at again after this long.
const OVERTIME_STEP: Duration = Duration::from_millis(2);
/// What is asked of a full disk for the records of one request.
const RECORD_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Leases {
    lines: Lines,
    open_reads: OpenReads,
    /// The outcomes of this step. They are shared out together, so that one receive can get several queues'.
    outcomes: Vec<(LeaseRead, Option<Outcome>)>,
    dead_letters: DeadLetters,
    repeats: Repeats,
    retry_limits: RetryLimits,
    has_started: bool,
}

pub fn require_format(context: &Context) -> Handled {
    match context.journal.format() {
        format if format < Record::LEASE_FORMAT => Err(Error::LeasesNeedUpgrade { format }),
        _ => Ok(()),
    }
}

/// Leases go on while sends are refused, but leave the reserve to releases.
fn require_disk_space(context: &Context) -> Handled {
    context
        .journal
        .shortage_for_retry(RECORD_BYTES)
        .map_or(Ok(()), |cause| Err(Error::DiskFull(cause.into())))
}

impl Leases {
    // The turn

    /// When `work` has something to do even if nothing happens.
    pub fn deadline(&self) -> Option<Monotonic> {
        let woken = self.lines.has_woken().then_some(Monotonic(0));
        let alarms =
            [self.lines.alarms.deadline(), self.lines.timeouts.deadline(), self.dead_letters.deadline()];
        alarms.into_iter().flatten().chain(woken).min()
    }

    /// Starts reads, and ends the waits whose time is up. What the budget leaves undone shows in `deadline`.
    pub fn work(&mut self, context: &mut Context, reads: &mut Reads) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.start(context);
        }
        if self.deadline().is_none_or(|deadline| deadline > context.monotonic) {
            return;
        }
        let mut budget = Budget::default();
        while !budget.is_spent(context) {
            let line = self.lines.next_woken(context.monotonic);
            if let Some(line) = line {
                self.serve(context, reads, line);
            }
            let timeout = self.lines.timeouts.pop_rung(context.monotonic);
            if let Some(receive) = timeout {
                self.time_out(context, receive);
            }
            let had_dead_letters = self.dead_letters.read_next(context, &mut self.open_reads, reads);
            if line.is_none() && timeout.is_none() && !had_dead_letters {
                return;
            }
        }
    }

    fn start(&mut self, context: &mut Context) {
        position::forget_beyond_ends(context);
        self.tick(context);
        for (group, queue, _) in context.state().leases.iter() {
            self.dead_letters.watch(context, &Rc::from(group), queue);
        }
    }

    pub fn tick(&mut self, context: &mut Context) {
        if context.state().leases.open_count() > 0 {
            clock::keep_running(context);
        }
    }

    fn serve(&mut self, context: &mut Context, reads: &mut Reads, id: LineId) {
        let line = self.lines.line(id);
        let subscription = line.subscription.clone();
        if line.is_unused() {
            self.log_skipped(context, id);
            return self.lines.close(id);
        }
        let rests_until = line.rests_until;
        match open_queues(context, &subscription) {
            Err(error) => self.refuse_line(context, id, &error),
            Ok(queues) if subscription.only_notifies => {
                self.notify(context, id, &subscription.group, &queues)
            }
            Ok(_) if context.monotonic < rests_until => self.lines.alarms.set(id, Some(rests_until)),
            Ok(queues) => {
                let Leases { lines, open_reads, .. } = self;
                Planner { lines, open_reads, reads, line: id, subscription }.plan(context, queues);
            }
        }
    }

    fn notify(&mut self, context: &Context, id: LineId, group: &str, queues: &[Queue]) {
        if !queues.iter().any(|&queue| planning::has_messages(context, group, queue)) {
            return self.lines.alarms.set(id, planning::next_lease_end(context, group, queues));
        }
        for receive in Vec::from_iter(self.lines.line(id).receives()) {
            if let Some((_, receive)) = self.lines.take(context, receive) {
                context.respond(receive.caller, Reply::HasMessages(true));
            }
        }
    }

    fn refuse_line(&mut self, context: &mut Context, id: LineId, error: &Error) {
        for receive in Vec::from_iter(self.lines.line(id).receives()) {
            if let Some((_, receive)) = self.lines.take(context, receive) {
                context.refuse(receive.caller, error);
            }
        }
    }

    fn time_out(&mut self, context: &mut Context, id: ReceiveId) {
        let Some((line, receive)) = self.lines.receive(id) else { return };
        if line.is_busy() && context.monotonic < receive.patient_until {
            return self.lines.timeouts.set(id, Some(context.monotonic + OVERTIME_STEP));
        }
        self.end_wait(context, id);
    }

    /// Tells a receive that no message has come.
    fn end_wait(&mut self, context: &mut Context, id: ReceiveId) {
        let Some((line, receive)) = self.lines.take(context, id) else { return };
        self.log_skipped(context, line);
        if self.lines.line(line).subscription.only_notifies {
            context.respond(receive.caller, Reply::HasMessages(false));
        } else {
            handout::respond_with_nothing(context, receive.caller);
        }
    }

    fn log_skipped(&mut self, context: &mut Context, id: LineId) {
        let line = self.lines.line(id);
        for (queue, skipped) in std::mem::take(&mut line.skipped) {
            position::append_skipped(context, &line.subscription, queue, skipped);
        }
    }

    // After a read

    /// `hand_out` has to follow in the same step, while the messages are in memory.
    pub fn take_outcome(&mut self, read: LeaseRead, outcome: Option<Outcome>) {
        self.outcomes.push((read, outcome));
    }

    pub fn hand_out(&mut self, context: &mut Context) {
        let mut outcomes = std::mem::take(&mut self.outcomes);
        // Ended leases come before new messages.
        outcomes.sort_by_key(|(read, _)| (read.line, std::cmp::Reverse(read.kind)));
        let mut finished = Vec::new();
        for (read, outcome) in outcomes {
            self.open_reads.finish(&read);
            let is_obsolete = read.is_obsolete(context.state());
            let picked = if is_obsolete { None } else { read.picked(context, outcome) };
            let Some(line) = read.line else {
                self.dead_letters.finish_read(context, &read, picked);
                self.lines.wake_group(context.state(), &read.group, read.queue.topic, None);
                context.end_step();
                continue;
            };
            let line = self.lines.line(line);
            line.reads -= 1;
            line.requested -= read.max_messages();
            if picked.is_none() && !is_obsolete {
                line.rests_until = context.monotonic + REST_AFTER_FAILURE;
            }
            finished.push((read, picked));
        }
        for of_line in finished.chunk_by(|(one, _), (other, _)| one.line == other.line) {
            let Some(line) = of_line[0].0.line else { continue };
            let mut handout = Handout::new(&mut self.lines, &mut self.repeats, &self.retry_limits, line);
            for (read, picked) in of_line {
                if let Some(picked) = picked {
                    handout.take(context, read, picked);
                }
            }
            handout.respond(context);
            for (read, _) in of_line {
                self.dead_letters.watch(context, &read.group, read.queue);
                self.lines.wake_group(context.state(), &read.group, read.queue.topic, Some(line));
            }
            self.lines.wake(line);
            context.end_step();
        }
    }

    // What other services tell

    /// A topic has more to read, has changed or has gone, or a group has been moved in it.
    pub fn wake_topic(&mut self, state: &State, topic: TopicId) {
        self.lines.wake_topic(state, topic);
    }

    pub fn wake_all(&mut self) {
        self.lines.wake_all();
    }

    pub fn take_client_response(&mut self, session: SessionId, id: i32, response: &RelayedResponse) {
        self.retry_limits.receive(session, id, response);
    }

    pub fn note_unregistered(&mut self, session: SessionId, group: &str) {
        self.retry_limits.forget(session, group);
    }

    /// Ends a session's receives.
    /// Its consumers ask again at once, and are judged by the rules as they are then.
    pub fn return_receives_of(&mut self, context: &mut Context, session: SessionId) {
        while let Some(id) = self.lines.first_of_session(session) {
            self.end_wait(context, id);
        }
    }

    /// Drops one receive of a closed connection, and says whether it had one.
    pub fn drop_one_of(&mut self, context: &Context, session: SessionId) -> bool {
        self.retry_limits.forget_session(session);
        self.lines.first_of_session(session).and_then(|id| self.lines.take(context, id)).is_some()
    }

    /// Refuses what is still waiting at a stop.
    pub fn dismiss_all(&mut self, context: &mut Context) {
        for id in self.lines.all_receives() {
            if let Some((_, receive)) = self.lines.take(context, id) {
                context.refuse(receive.caller, &Error::Stopping);
            }
        }
    }
}

/// The queues of a subscription, if its group may still lease them. It begins in those that are new to it.
fn open_queues(context: &mut Context, subscription: &Subscription) -> Result<Vec<Queue>, Error> {
    let topic = context.state().topics.get(subscription.topic).ok_or(Error::TopicDeleted)?;
    pulls::check_is_open(context, &subscription.group, &topic.name)?;
    require_disk_space(context)?;
    let queues = subscription.queues(context.state());
    position::begin(context, &subscription.group, &queues, false)?;
    Ok(queues)
}
