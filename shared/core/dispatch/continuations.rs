//! From a suspended request to the handler that finishes it: after a read, after a look-up, or in steps.

use duemq_model::access::Perm;
use duemq_model::link::{Done, Outcome};

use super::Services;
use crate::consume::{pulls, queries, retries};
use crate::context::{Budget, Context, Handled, JobState};
use crate::error::Error;
use crate::input::GatewayNews;
use crate::long_requests::{LongRequest, Progress};
use crate::ports::StoreRequest;
use crate::produce::{self, SendServices};
use crate::reads::{FinishedRead, PendingRequest, ReadPurpose};
use crate::reply::Reply;
use crate::reports::{BrokerOffsetsQuery, Report};
use crate::schedule::{FinishedLookup, Lookups, PendingAction, cancel, levels, listing};
use crate::session::{Caller, SessionId};

impl Services {
    // After a read

    pub(super) fn take_outcomes(&mut self, context: &mut Context, done: Done) {
        context.statistics.note_delivery_done(context.monotonic);
        for (id, outcome) in self.reads.receive(done) {
            if let Outcome::BrokenRun(run) = outcome {
                context.ask_store(StoreRequest::DiscardRun(run));
            }
            if Lookups::owns(id) {
                self.lookups.finish_job(context, id, outcome);
            } else if let Some(read) = self.reads.finish_job(context, id, outcome) {
                self.finish_read(context, read);
            }
        }
        self.leases.hand_out(context);
    }

    pub(super) fn finish_read(&mut self, context: &mut Context, read: FinishedRead) {
        let FinishedRead { caller, request, outcome } = read;
        let handled = match (request, outcome) {
            (PendingRequest::Pull(pull), Some(Outcome::Picked { positions, next_offset })) => {
                pulls::finish(context, self.groups.consumers(), caller, &pull, &positions, next_offset)
            }
            (PendingRequest::SearchOffset { index, or_before, .. }, Some(Outcome::Found(offsets))) => {
                let offset = offsets[0].saturating_sub(or_before.into());
                context.succeed(caller, Reply::Offset(offset.max(context.state().span(index).start)))
            }
            (PendingRequest::Levels, Some(Outcome::Times(times))) => {
                levels::report(context, &self.lanes, caller, &times)
            }
            (PendingRequest::Levels, None) => levels::report(context, &self.lanes, caller, &[]),
            (PendingRequest::Scan { range, .. }, Some(Outcome::Scanned { found, last })) => {
                listing::finish_scan(context, caller, range, &found, last)
            }
            (PendingRequest::Lease(read), outcome) => return self.leases.take_outcome(*read, outcome),
            (PendingRequest::Read { purpose, .. }, outcome) => {
                self.fulfil(context, caller, *purpose, outcome)
            }
            (_, outcome) => unreachable!("no such job has the outcome {outcome:?}"),
        };
        context.conclude(caller, handled);
        context.end_step();
    }

    fn fulfil(
        &mut self,
        context: &mut Context,
        caller: Caller,
        purpose: ReadPurpose,
        outcome: Option<Outcome>,
    ) -> Handled {
        match (purpose, outcome) {
            (ReadPurpose::SendBack(send_back), _) => {
                self.send_backs.finish(context, &send_back);
                Ok(())
            }
            (ReadPurpose::ViewMessage { principal, position }, Some(Outcome::Picked { positions, .. })) => {
                queries::finish_view(context, caller, &principal, position, positions)
            }
            (ReadPurpose::Peek, Some(Outcome::Picked { positions, .. })) => context
                .succeed(caller, Reply::Peeked(context.messages(&queries::still_held(context, positions)))),
            (ReadPurpose::QueryMessages, Some(Outcome::Picked { positions, .. })) => {
                queries::finish_query(context, caller, positions)
            }
            (ReadPurpose::RemoveDeadLetters { request, topic }, Some(Outcome::Picked { positions, .. })) => {
                retries::finish_removal(context, caller, &request, topic, &positions)
            }
            (ReadPurpose::ConsumeDirectly(request), Some(Outcome::Picked { positions, .. })) => {
                self.relays.consume_directly(context, caller, &request, positions)
            }
            (ReadPurpose::CheckTransaction(check), Some(Outcome::Picked { positions, .. })) => {
                self.transactions.finish_check(context, check, &positions)
            }
            (ReadPurpose::Describe { principal, positions }, Some(Outcome::Described(details))) => {
                principal.require_messages(context, &positions, Perm::BOTH)?;
                context.succeed(caller, Reply::Described(details))
            }
            (ReadPurpose::EarliestTime, Some(Outcome::Times(times))) => {
                context.succeed(caller, Reply::EarliestTime(times.first().map(|&(_, time)| time)))
            }
            (ReadPurpose::TopicOffsets(query), Some(Outcome::Times(times))) => {
                query.finish(context, caller, times)
            }
            (ReadPurpose::GroupOffsets(query), Some(Outcome::Times(times))) => {
                self.start_report(context, caller, query.into_report(times))
            }
            (ReadPurpose::BrokerOffsets(mut query), Some(Outcome::Times(times))) => {
                query.take_times(&times);
                self.advance_broker_offsets(context, caller, query)
            }
            (ReadPurpose::Runtime(query), Some(Outcome::Times(times))) => {
                query.take_page(context, &mut self.reads, caller, Some(times))
            }
            (ReadPurpose::Runtime(query), None) => query.take_page(context, &mut self.reads, caller, None),
            (ReadPurpose::ResetOffsets(reset), Some(Outcome::Found(targets))) => {
                reset.finish(context, self.groups.consumers(), &mut self.offsets, caller, &targets)
            }
            (ReadPurpose::DrainTopic { topic, range }, Some(Outcome::Scanned { found, last })) => {
                self.topic_drain.take_page(context, topic, range, found, last);
                Ok(())
            }
            (_, outcome) => unreachable!("no such job has the outcome {outcome:?}"),
        }
    }

    pub(super) fn advance_broker_offsets(
        &mut self,
        context: &mut Context,
        caller: Caller,
        query: BrokerOffsetsQuery,
    ) -> Handled {
        if let Some(report) = query.advance(context, self.groups.consumers(), &mut self.reads, caller)? {
            self.give_report(context, caller, report);
        }
        Ok(())
    }

    // After a look-up

    pub(super) fn serve_lines(&mut self, context: &mut Context) {
        let mut budget = Budget::default();
        for session in self.lookups.begin_turn(context) {
            self.serve_line(context, session, &mut budget);
        }
    }

    /// Carries out the requests at the front of a connection's line whose searches have ended.
    pub(super) fn serve_line(&mut self, context: &mut Context, session: SessionId, budget: &mut Budget) {
        while context.journal.has_room_for_sends()
            && !budget.is_spent(context)
            && let Some(lookup) = self.lookups.pop_finished(context, session)
        {
            let caller = lookup.caller;
            let handled = self.finish_lookup(context, lookup);
            context.conclude(caller, handled);
            context.end_step();
        }
        self.lookups.start_hand_overs(context, session);
    }

    pub(super) fn take_gateway_news(&mut self, context: &mut Context, news: GatewayNews) {
        match news {
            GatewayNews::Ready(session) => self.lookups.connect_gateway(session),
            GatewayNews::HandOverEnded { number, outcome } => {
                if let Some(session) = self.lookups.end_hand_over(number, outcome) {
                    self.serve_line(context, session, &mut Budget::default());
                }
            }
            GatewayNews::CutOff => self.lookups.cut_gateway_off(context),
        }
    }

    fn finish_lookup(&mut self, context: &mut Context, lookup: FinishedLookup) -> Handled {
        let FinishedLookup { caller, action, subjects, found } = lookup;
        match action {
            PendingAction::Send(send)
                if found.as_ref().is_ok_and(|found| produce::is_late_cancel(&send, found)) =>
            {
                produce::look_for_retries(context, &mut self.lookups, caller, send);
                Ok(())
            }
            PendingAction::Send(send) => {
                let services = SendServices {
                    unanswered: &mut self.unanswered_sends,
                    recent: &mut self.recent_sends,
                    transactions: &mut self.transactions,
                    rates: &mut self.send_rates,
                    locks: &self.locks,
                };
                self.lookups
                    .check_hand_over(send.via)
                    .and(found)
                    .and_then(|found| produce::resume_send(context, services, caller, &send, found))
                    .inspect_err(|error| {
                        self.refused_sends.note(context, caller, send.request(&send.entries()), error)
                    })
            }
            PendingAction::Recall(recall) => {
                cancel::finish_recall(context, &mut self.lookups, caller, recall, found?.remove(0))
            }
            PendingAction::EndTransaction(end) => {
                produce::finish_end_by_id(context, &mut self.lookups, caller, end, found?.remove(0))
            }
            PendingAction::Commit(commit) => {
                produce::finish_commit(context, &mut self.lookups, caller, commit, found?)
            }
            PendingAction::HandOver(hand_over) => produce::finish_hand_over(
                context,
                &mut self.lookups,
                &mut self.refused_sends,
                caller,
                *hand_over,
            ),
            PendingAction::Act(action) => {
                match cancel::finish_act(context, caller, action, &subjects[0], found?)? {
                    Some(report) => self.start_report(context, caller, report),
                    None => Ok(()),
                }
            }
        }
    }

    // In steps

    pub(super) fn start_report(&mut self, context: &mut Context, caller: Caller, report: Report) -> Handled {
        self.start_long_request(context, caller, LongRequest::Report(report))
    }

    /// Starts a report that has waited for something.
    pub(super) fn give_report(&mut self, context: &mut Context, caller: Caller, report: Report) {
        if context.is_connected(caller.session) {
            let handled = self.start_report(context, caller, report);
            context.conclude(caller, handled);
        }
    }

    /// A request that turns out to be short is done when this returns.
    pub(super) fn start_long_request(
        &mut self,
        context: &mut Context,
        caller: Caller,
        mut request: LongRequest,
    ) -> Handled {
        if self.take_steps(context, caller, &mut request, &mut Budget::default())? == Progress::Unfinished {
            self.long_requests.enqueue(context, caller, request);
        }
        Ok(())
    }

    pub(super) fn continue_long_requests(&mut self, context: &mut Context) -> JobState {
        let mut budget = Budget::default();
        while let Some(mut queued) = self.long_requests.pop(context) {
            match self.take_steps(context, queued.caller, &mut queued.request, &mut budget) {
                Ok(Progress::Unfinished) => {
                    self.long_requests.put_back(context, queued);
                    return JobState::HasMore;
                }
                Ok(Progress::Finished) => {}
                Err(error) => context.refuse(queued.caller, &error),
            }
        }
        JobState::Idle
    }

    fn take_steps(
        &mut self,
        context: &mut Context,
        caller: Caller,
        request: &mut LongRequest,
        budget: &mut Budget,
    ) -> Result<Progress, Error> {
        let mut progress = Progress::Unfinished;
        while progress == Progress::Unfinished && !budget.is_spent(context) {
            progress = match request {
                LongRequest::Heartbeat(heartbeat) => {
                    self.groups.continue_heartbeat(context, caller, heartbeat)?
                }
                LongRequest::Locks(locks) => self.locks.continue_request(context, caller, locks)?,
                LongRequest::Report(report) => report.step(context, &self.groups, caller),
            };
        }
        Ok(progress)
    }
}
