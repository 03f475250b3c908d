//! From a command to its handler, by way of the checks that every command passes.

use duemq_model::admin::{ClockAccepted, HoldsReport};

use super::Services;
use crate::command::Command;
use crate::consume::{
    DirectConsumption, LockRequest, assignment, leases, parse_filter, pulls, queries, reset, retries,
};
use crate::context::{Budget, Context, Handled};
use crate::error::{Error, ErrorKind};
use crate::input::AuditText;
use crate::long_requests::LongRequest;
use crate::metadata::{self, group_configs, ordered_topics, routes, settings, topics};
use crate::produce::{self, SendServices};
use crate::reads::PendingRequest;
use crate::reply::Reply;
use crate::reports::{self, BrokerOffsetsQuery, GroupOffsetsQuery, Report, RuntimeQuery};
use crate::schedule::{brakes, cancel, export, holds, listing};
use crate::session::Caller;

impl Services {
    pub(super) fn take_command(
        &mut self,
        context: &mut Context,
        caller: Caller,
        command: Command,
        audit: Option<AuditText>,
    ) {
        if let Err(error) = admit(context, caller, &command) {
            return self.take_rejection(context, caller, Some(&command), &error, None);
        }
        if !command.ignores_unlogged_offsets() || self.offsets.is_full() {
            self.log_offsets(context);
        }
        let handled = self.run_command(context, caller, command);
        if let Some(text) = audit {
            self.audit.record_request(context, caller, &text, handled.as_ref().err());
        }
        context.conclude(caller, handled);
        // A request that has joined its connection's line may have nothing to wait for.
        if self.lookups.has_line(caller.session) {
            self.serve_line(context, caller.session, &mut Budget::default());
        }
    }

    /// Refuses a request that has not reached its handler.
    pub(super) fn take_rejection(
        &mut self,
        context: &mut Context,
        caller: Caller,
        command: Option<&Command>,
        error: &Error,
        audit: Option<AuditText>,
    ) {
        let is_denial = error.kind() == ErrorKind::Denied;
        match command {
            Some(&Command::Send(send)) => self.refused_sends.note(context, caller, send, error),
            Some(command) if is_denial => self.denials.note(context, caller, command, error),
            _ => {}
        }
        if let Some(text) = audit.filter(|_| !is_denial && context.principal(caller).is_admin()) {
            self.audit.record_request(context, caller, &text, Some(error));
        }
        context.refuse(caller, error);
    }

    fn run_command(&mut self, context: &mut Context, caller: Caller, command: Command) -> Handled {
        let consumers = self.groups.consumers();
        let producers = self.groups.producers();
        let reads = &mut self.reads;
        match command {
            // Producing
            Command::Send(send) => {
                let services = SendServices {
                    unanswered: &mut self.unanswered_sends,
                    recent: &mut self.recent_sends,
                    transactions: &mut self.transactions,
                    rates: &mut self.send_rates,
                    locks: &self.locks,
                };
                produce::send(context, services, &mut self.lookups, caller, send)
                    .inspect_err(|error| self.refused_sends.note(context, caller, send, error))
            }
            Command::EndTransaction(end) => produce::end_transaction(context, &mut self.lookups, caller, end),
            Command::EndTransactionById { topic, id, outcome } => {
                produce::end_transaction_by_id(context, &mut self.lookups, caller, topic, id, outcome)
            }
            Command::ReplyToRequester(reply) => {
                self.relays.reply_to_requester(context, producers, caller, reply)
            }

            // What is pending
            Command::Recall { topic, handle } => {
                cancel::recall(context, &mut self.lookups, caller, topic, handle)
            }
            Command::Act(request) => {
                let followers = self.replicas.follower_addresses();
                cancel::act(context, &mut self.lookups, &mut self.audit, &followers, caller, request)
            }
            Command::ListLaneRanges => {
                context.succeed(caller, Reply::LaneRanges(listing::lane_ranges(context.state())))
            }
            Command::ScanLane(request) => listing::scan(context, reads, caller, request),
            Command::Describe(positions) => listing::describe(context, reads, caller, positions),
            Command::SetBrake(request) => brakes::set_brake(context, &mut self.lanes, caller, request),
            Command::ReportLevels => reads.suspend(context, caller, PendingRequest::Levels),
            Command::AcceptClock => self.accept_clock(context, caller),
            Command::ReportHolds => context.succeed(caller, Reply::Holds(HoldsReport::of(context.state()))),
            Command::EndHolds(request) => {
                holds::end(context, &mut self.clock, &request)?;
                self.log_clock(context);
                context.succeed(caller, Reply::Holds(HoldsReport::of(context.state())))
            }

            // Consuming
            Command::Pull(pull) => {
                self.denials.forget(pull.queue.topic, pull.group);
                pulls::pull(context, consumers, &mut self.offsets, reads, caller, &pull)
            }
            Command::SendBack(request) => self.send_backs.send_back(context, reads, caller, request),
            Command::ReadOffset { group, queue, if_missing } => {
                self.offsets.read(context, consumers, caller, group, queue, if_missing)
            }
            Command::CommitOffset { group, queue, offset } => {
                let queue = topics::find_queue(context.state(), queue)?;
                self.offsets.commit(context, caller.session, group, queue, offset)?;
                if caller.wants_response {
                    self.log_offsets(context);
                    context.respond(caller, Reply::Done);
                }
                Ok(())
            }
            Command::SearchOffset { queue, time, or_before } => {
                let index = topics::find_index(context.state(), queue)?;
                let visible_end = context.visible(index).end;
                reads.suspend(
                    context,
                    caller,
                    PendingRequest::SearchOffset { index, visible_end, time, or_before },
                )
            }
            Command::ReadQueueStart(queue) => {
                let index = topics::find_index(context.state(), queue)?;
                context.succeed(caller, Reply::Offset(context.state().span(index).start))
            }
            Command::ReadQueueEnd(queue) => {
                let index = topics::find_index(context.state(), queue)?;
                context.succeed(caller, Reply::Offset(context.state().span(index).end))
            }
            Command::ReadEarliestTime(queue) => queries::earliest_time(context, reads, caller, queue),
            Command::ResetOffsets(request) => {
                reset::reset_offsets(context, consumers, &mut self.offsets, reads, caller, request)
            }
            Command::ForgetOffsets { group, topic } => {
                reset::forget_offsets(context, consumers, caller, group, topic)
            }
            Command::RemoveDeadLetters(request) => {
                retries::remove_dead_letters(context, reads, caller, request)
            }
            Command::ViewMessage(position) => queries::view(context, reads, caller, position),
            Command::QueryMessages(query) => queries::query(context, reads, caller, query),

            // Leases
            Command::Receive(receive) => {
                self.denials.forget(&receive.request.topic, &receive.request.group);
                self.leases.receive(context, consumers, &mut self.relays, caller, &receive)
            }
            Command::Settle(request) => self.leases.settle(context, caller, &request),
            Command::AwaitMessages(receive) => self.leases.await_messages(context, caller, &receive),
            Command::Peek(request) => leases::peek(context, reads, caller, &request),
            Command::CountReceives { group, topic } => {
                let topic = topics::find(context.state(), topic)?.id;
                context.succeed(caller, Reply::WaitingReceives(self.leases.count_receives(group, topic)))
            }
            Command::AskAssignment(request) => assignment::assign(
                context,
                &mut self.listed_routes,
                consumers,
                self.replicas.cluster(),
                caller,
                &request,
            ),
            Command::SetPopMode { group, topic, is_on } => {
                assignment::set_pop_mode(context, &mut self.groups, caller, &group, &topic, is_on)
            }

            // Groups
            Command::Heartbeat(heartbeat) => {
                let checked = self.groups.check_heartbeat(context, caller, heartbeat)?;
                self.start_long_request(context, caller, LongRequest::Heartbeat(Box::new(checked)))
            }
            Command::Unregister { client_id, consumer_group, producer_group } => {
                self.leases.note_unregistered(caller.session, consumer_group.unwrap_or_default());
                self.groups.unregister(context, caller, client_id, consumer_group, producer_group)
            }
            Command::CheckFilter(filter) => {
                parse_filter(filter.language, filter.text)?;
                context.succeed(caller, Reply::Done)
            }
            Command::ListMembers { group } => self.groups.list_members(context, caller, group),
            Command::ChangeLocks(request) => {
                let checked = LockRequest::check(context, consumers, caller, request)?;
                self.start_long_request(context, caller, LongRequest::Locks(checked))
            }
            Command::AskConsumerStatus { group, client_id, with_stacks } => {
                self.relays.ask_consumer_status(context, consumers, caller, group, client_id, with_stacks)
            }
            Command::ConsumeDirectly { group, client_id, offset_id } => {
                let position =
                    cancel::position_in_offset_id(context, &self.replicas.follower_addresses(), offset_id);
                DirectConsumption::new(context, consumers, caller, group, client_id, offset_id)?
                    .read(context, reads, caller, position)
            }
            Command::SetGroup { name, config } => {
                group_configs::set_groups(context, caller, &[(name.into(), config)])
            }
            Command::SetGroups(groups) => group_configs::set_groups(context, caller, &groups),
            Command::DeleteGroup { name, with_offsets } => {
                group_configs::delete_group(context, caller, name, with_offsets)
            }
            Command::ReadGroupConfig { group } => context.succeed(
                caller,
                Reply::GroupConfig { name: group, config: group_configs::find(context, group)? },
            ),
            Command::ListGroupConfigs => {
                self.start_report(context, caller, Report::of_group_configs(context))
            }
            Command::ReportGroups => self.start_report(context, caller, Report::of_groups()),
            Command::ReportGroup { group } => {
                let report = reports::groups::report_group(context, consumers, group);
                self.start_report(context, caller, report)
            }
            Command::ReportGroupOffsets { group, topic } => {
                GroupOffsetsQuery::new(context, consumers, group, topic)?.read(context, reads, caller)
            }
            Command::ReportBrokerOffsets { only_ordered_topics } => {
                self.advance_broker_offsets(context, caller, BrokerOffsetsQuery::new(only_ordered_topics))
            }
            Command::ListAllProducers => self.start_report(context, caller, Report::of_producers()),
            Command::ListConsumers { group } => {
                reports::groups::list_consumers(context, consumers, caller, group)
            }
            Command::ListProducers { group } => {
                reports::groups::list_producers(context, producers, caller, group)
            }
            Command::ListGroupsOfTopic { topic } => {
                reports::groups::list_groups_of_topic(context, consumers, caller, topic)
            }

            // Topics and routes
            Command::SetTopicWithPolicy(request) => topics::set_topic_with_policy(context, caller, request),
            Command::SetTopic(topic) => topics::set_topics(context, caller, vec![topic]),
            Command::SetTopics(list) => topics::set_topics(context, caller, list),
            Command::DeleteTopic { topic } => metadata::delete_topic(context, caller, topic),
            Command::DeleteRoute { topic } => metadata::delete_route(context, caller, topic),
            Command::DeleteNameServerSetting => context.succeed(caller, Reply::Done),
            Command::ReadOrderedQueues { topic } => {
                ordered_topics::read(context, self.replicas.cluster(), caller, topic)
            }
            Command::SetOrderedQueues { topic, brokers } => {
                ordered_topics::set(context, self.replicas.cluster(), caller, topic, &brokers)
            }
            Command::ReadTopicConfig { topic } => reports::topics::read_config(context, caller, topic),
            Command::ListTopicConfigs => {
                self.start_report(context, caller, Report::of_topic_configs(context))
            }
            Command::ReportTopics(request) => {
                self.refused_sends.log_counts(context);
                match self.due_times.ask(context, caller, &request)? {
                    Some(report) => self.start_report(context, caller, report),
                    None => Ok(()),
                }
            }
            Command::ReportTopicOffsets { topic } => {
                reports::topics::report_offsets(context, reads, caller, topic)
            }
            Command::ReportRates { subject, unit } => {
                reports::topics::report_rates(context, caller, subject, unit)
            }
            Command::CheckAccess { .. } => context.succeed(caller, Reply::Done),
            Command::ReadRoute { topic, includes_leaderless } => {
                routes::read_route(context, self.replicas.cluster(), caller, topic, includes_leaderless)?;
                self.groups.note_route_request(caller.session, topic);
                Ok(())
            }
            Command::ReadCluster => routes::read_cluster(context, self.replicas.cluster(), caller),
            Command::ListTopicNames => routes::list_topic_names(context, self.replicas.cluster(), caller),
            Command::ListSystemTopics => routes::list_system_topics(context, caller),
            Command::SetWritePermission { broker, is_wiped } => {
                routes::set_write_permission(context, self.replicas.cluster(), caller, broker, is_wiped)
            }

            // The broker
            Command::ReadSettings => settings::read(context, caller),
            Command::ChangeSettings(request) => settings::change(context, caller, *request),
            Command::ReportRuntime => RuntimeQuery::start(context, reads, caller),
            Command::RemoveExpired => self.retention.remove_now(context, caller),
            Command::CleanIndexes => self.index_cleanups.start(context, caller),
            Command::UpgradeStore => settings::upgrade_store(context, caller),
            Command::Import(import) => produce::import(context, &mut self.audit, caller, import),
            Command::SetClaim(request) => export::set_claim(context, &mut self.audit, caller, request),
            Command::ListRefusedSends(name) => self.refused_sends.list(context, caller, &name),
            Command::DiagnoseGroups(request) => reports::diagnostics::diagnose_groups(
                context,
                consumers,
                &self.offsets,
                &self.leases,
                &self.denials,
                caller,
                request,
            ),
            Command::Inquire { question } => self.inquiries.start(context, caller, question),
        }
    }

    fn accept_clock(&mut self, context: &mut Context, caller: Caller) -> Handled {
        let step = self.clock.held_back();
        if step.is_zero() {
            return Err(Error::NoStepToAccept);
        }
        log::warn!("the clock's step of {} s is accepted, and what is due by it is released", step.as_secs());
        self.clock.accept();
        self.log_clock(context);
        context.succeed(caller, Reply::ClockAccepted(ClockAccepted { stepped_ms: step.as_millis() as i64 }))
    }
}

/// The checks that come before every handler.
fn admit(context: &Context, caller: Caller, command: &Command) -> Handled {
    if let Some(cause) = context.journal.replica_stall().filter(|_| !command.works_without_replicas()) {
        return Err(Error::ReplicaMissing(cause.into()));
    }
    let authorised = context.with_session(caller.session, |session| command.authorise(&session.principal));
    authorised.expect("a command comes from an open session")
}
