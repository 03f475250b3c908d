//! What each command needs of its principal. The match has no default, so a new command cannot be forgotten.

use duemq_model::access::Perm;
use duemq_model::admin::{Action, ActionRequest, MessageSelector};
use duemq_model::names::TRACE_TOPIC;
use duemq_model::properties::{self, KEYED_REQUESTS};

use super::{Command, Heartbeat, LeaseName, Peek, SendRequest};
use crate::access::Principal;
use crate::error::Error;

impl Command<'_> {
    /// Checks every topic and group that the command names.
    ///
    /// An id or a position names no topic. A handler that follows one checks the topic that it finds.
    pub(crate) fn authorise(&self, principal: &Principal) -> Result<(), Error> {
        if principal.is_unrestricted() {
            return Ok(());
        }
        match self {
            Command::ReadRoute { .. }
            | Command::ReadCluster
            | Command::ListTopicNames
            | Command::ListSystemTopics
            | Command::ReadOrderedQueues { .. }
            | Command::CheckFilter(_)
            | Command::ReportRuntime
            | Command::ReportLevels
            | Command::ReportHolds
            | Command::ListLaneRanges
            | Command::ReadSettings => Ok(()),

            Command::ViewMessage(_) | Command::Describe(_) | Command::EndTransaction(_) => Ok(()),

            Command::Send(send) if is_plain_trace(send) => Ok(()),
            Command::Send(send) => principal.require_topic(send.topic, Perm::PUB),
            Command::ReplyToRequester(reply) => principal.require_topic(reply.message.topic, Perm::PUB),
            Command::Recall { topic, .. } | Command::EndTransactionById { topic, .. } => {
                principal.require_topic(topic, Perm::PUB)
            }
            Command::CheckAccess { topic, needed } => principal.require_topic(topic, *needed),
            Command::Act(act) => authorise_act(act, principal),
            Command::ScanLane(scan) => match &scan.topic {
                Some(topic) => principal.require_topic(topic, Perm::BOTH),
                None => principal.require_every_topic(),
            },
            Command::ReportTopics(request) => match &request.topic {
                Some(topic) => principal
                    .require_topic(topic, Perm::BOTH)
                    .or_else(|denial| principal.require_admin().or(Err(denial))),
                None => principal.require_admin(),
            },
            Command::QueryMessages(query) => principal.require_topic(query.topic, Perm::SUB),

            Command::SearchOffset { queue, .. }
            | Command::ReadQueueStart(queue)
            | Command::ReadQueueEnd(queue)
            | Command::ReadEarliestTime(queue) => principal.require_topic(queue.topic, Perm::BOTH),
            Command::ReadTopicConfig { topic }
            | Command::ReportTopicOffsets { topic }
            | Command::ListGroupsOfTopic { topic } => principal.require_topic(topic, Perm::BOTH),

            Command::ListMembers { group }
            | Command::ListConsumers { group }
            | Command::ReportGroupOffsets { group, .. }
            | Command::ReadGroupConfig { group } => principal.require_group(group),
            Command::SendBack(send_back) => principal.require_group(send_back.group),
            Command::Unregister { consumer_group, .. } => {
                consumer_group.map_or(Ok(()), |group| principal.require_group(group))
            }

            Command::Pull(pull) => principal.require_reader(pull.group, [pull.queue.topic]),
            Command::ReadOffset { group, queue, .. } | Command::CommitOffset { group, queue, .. } => {
                principal.require_reader(group, [queue.topic])
            }
            Command::Receive(receive) | Command::AwaitMessages(receive) => {
                principal.require_reader(&receive.request.group, [receive.request.topic.as_str()])
            }
            Command::Settle(settle) => {
                let topics = settle.leases.iter().filter_map(|lease| match lease {
                    LeaseName::Parts { topic, .. } => Some(topic.as_str()),
                    LeaseName::Handle(_) => None,
                });
                principal.require_reader(&settle.group, topics)
            }
            Command::Peek(Peek { group, topic, .. }) | Command::CountReceives { group, topic } => {
                principal.require_reader(group, [*topic])
            }
            Command::AskAssignment(ask) => principal.require_reader(&ask.group, [ask.topic.as_str()]),
            Command::Heartbeat(heartbeat) => authorise_heartbeat(heartbeat, principal),
            Command::ChangeLocks(locks) => {
                principal.require_reader(&locks.group, locks.queues.iter().map(|queue| queue.topic.as_str()))
            }

            Command::SetBrake(_)
            | Command::AcceptClock
            | Command::EndHolds(_)
            | Command::ResetOffsets(_)
            | Command::ForgetOffsets { .. }
            | Command::RemoveDeadLetters(_)
            | Command::AskConsumerStatus { .. }
            | Command::ConsumeDirectly { .. }
            | Command::SetGroup { .. }
            | Command::SetGroups(_)
            | Command::SetPopMode { .. }
            | Command::DeleteGroup { .. }
            | Command::ListGroupConfigs
            | Command::ReportGroups
            | Command::ReportGroup { .. }
            | Command::ListProducers { .. }
            | Command::ListAllProducers
            | Command::ReportBrokerOffsets { .. }
            | Command::SetTopic(_)
            | Command::SetTopics(_)
            | Command::SetOrderedQueues { .. }
            | Command::SetWritePermission { .. }
            | Command::SetTopicWithPolicy(_)
            | Command::DeleteTopic { .. }
            | Command::DeleteRoute { .. }
            | Command::DeleteNameServerSetting
            | Command::ListTopicConfigs
            | Command::ReportRates { .. }
            | Command::ChangeSettings(_)
            | Command::RemoveExpired
            | Command::CleanIndexes
            | Command::UpgradeStore
            | Command::ListRefusedSends(_)
            | Command::DiagnoseGroups(_) => principal.require_admin(),

            Command::Import(_) | Command::SetClaim(_) | Command::Inquire { .. } => {
                principal.require_admin()?;
                principal.require_every_topic()
            }
        }
    }
}

/// Every account may add traces, and none may take another's away.
fn is_plain_trace(send: &SendRequest) -> bool {
    let removes = |properties| properties::pairs(properties).any(|(name, _)| KEYED_REQUESTS.contains(&name));
    send.topic == TRACE_TOPIC
        && !removes(send.properties)
        && !send.batch.unwrap_or_default().iter().any(|entry| removes(entry.properties))
}

fn authorise_act(act: &ActionRequest, principal: &Principal) -> Result<(), Error> {
    if let MessageSelector::Key { topic, .. } = &act.target {
        principal.require_topic(topic, crate::schedule::permission_for(act.action))?;
    }
    match act.action {
        Action::HandOver => principal.require_every_topic(),
        Action::Find | Action::Cancel | Action::CancelWithRetries | Action::Reschedule(_) => Ok(()),
    }
}

fn authorise_heartbeat(heartbeat: &Heartbeat, principal: &Principal) -> Result<(), Error> {
    for consumer in &heartbeat.consumers {
        let topics = consumer.subscriptions.iter().map(|subscription| subscription.topic.as_str());
        principal.require_reader(&consumer.group, topics)?;
    }
    Ok(())
}
