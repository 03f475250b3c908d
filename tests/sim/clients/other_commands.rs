//! The commands whose responses the judge does not read: reports, queries, and the life of a second group.
//!
//! They still have to get a response, and must neither break an assertion nor disturb a message.

use duemq_core::command::{
    AskAssignment, ChangeLocks, Command, ConsumeSettings, ConsumerRegistration, FilterExpression,
    FilterLanguage, Heartbeat, LockAction, MessageQuery, NamedQueue, Peek, Pull, PullFilter, QueueDivision,
    RateSubject, RateUnit, Receive, ResetOffsets, ResetTarget, Subscription, TransactionOutcome,
};
use duemq_model::access::Perm;
use duemq_model::admin::{ReceiveRequest, TopicsRequest};
use duemq_model::diagnostics::{GroupDiagnosticsRequest, MessageName};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties;
use duemq_model::state::{GroupConfig, TopicConfig};
use duemq_model::units::{Position, Queue, Time, TopicId};

use super::readers::{plain_pull, queue_name};
use super::wire::{OutgoingMessage, Request};
use super::{Client, PRODUCER_GROUP, Purpose};
use crate::message::{Body, GROUP, MessageNumber, Topic};
use crate::random::Random;
use crate::scenario::BROKER_NAME;
use crate::world::World;

/// A group and a topic that the judge knows nothing of, so that anything may be done to them.
const OTHER_GROUP: &str = "browsers";
const OTHER_TOPIC: &str = "drafts";
const CLIENT_ID: &str = "10.0.1.1@1";
const SQL_FILTER: &str = "TAGS = 'paid'";

impl World {
    pub(super) fn send_other_command(&mut self) {
        let position = self.random_position();
        let content = match self.rng.u32(..23) {
            0 => Request::ConsumeDirectly {
                group: OTHER_GROUP,
                client_id: CLIENT_ID,
                offset_id: OffsetId::new(self.scenario.settings.identity.address, position).as_str().into(),
            },
            1 => Request::ReplyToRequester(OutgoingMessage {
                properties: properties::rejoin([(properties::REPLY_TO, CLIENT_ID)]),
                body: Body { number: MessageNumber(0), padding: 0 },
            }),
            2..=4 => Request::Command(Command::Heartbeat(self.random_heartbeat())),
            5..=9 => Request::Command(self.random_group_command()),
            10..=14 => Request::Command(self.random_query(position)),
            15..=17 => Request::Command(self.random_tool_command()),
            _ => Request::Command(self.random_report()),
        };
        let client = if self.rng.bool() { Client::Consumer } else { self.random_producer() };
        let request = self.begin_request(client);
        self.transmit(client, request, content, Some(Purpose::Other));
    }

    /// Mostly that of a message.
    fn random_position(&mut self) -> Position {
        let receipt = self.random_message().and_then(|number| self.clients.receipts.get(&number));
        receipt.map_or(Position(self.rng.u64(..4096)), |copy| copy.position)
    }

    fn random_heartbeat(&mut self) -> Heartbeat {
        let filter = match self.rng.bool() {
            true => FilterExpression { language: FilterLanguage::Sql, text: SQL_FILTER.into() },
            false => FilterExpression { language: FilterLanguage::Tags, text: "paid".into() },
        };
        let subscription =
            Subscription { topic: Topic::Orders.name().into(), filter, version: self.now.wall().millis() };
        Heartbeat {
            client_id: CLIENT_ID.into(),
            language: "JAVA".into(),
            version: 1,
            relies_on_broker_filters: self.rng.bool(),
            path: None,
            producer_groups: vec![PRODUCER_GROUP.into()],
            consumers: vec![ConsumerRegistration {
                group: OTHER_GROUP.into(),
                settings: ConsumeSettings::default(),
                subscriptions: vec![subscription],
            }],
        }
    }

    fn random_group_command(&mut self) -> Command<'static> {
        let group = OTHER_GROUP;
        let queue = self.random_queue();
        let topic = queue.topic.name();
        let subscribed =
            PullFilter::Subscribed { version: 0, language: None, relies_on_broker: self.rng.bool() };
        let locks = ChangeLocks {
            action: self.rng.pick(&[LockAction::Lock, LockAction::Unlock]),
            group: group.into(),
            client_id: CLIENT_ID.into(),
            path: None,
            queues: vec![NamedQueue { broker: BROKER_NAME.into(), topic: topic.into(), id: queue.id }],
        };
        let receive = || {
            let request = ReceiveRequest {
                group: group.into(),
                topic: topic.into(),
                filter: SQL_FILTER.into(),
                is_sql: true,
                max_messages: 2,
                invisible_ms: 50,
                wait_ms: 200,
                wait_id: Some(0),
                is_withdrawal: queue.id == 1,
                ..ReceiveRequest::default()
            };
            Box::new(Receive { request, has_own_retry_limit: true, ..Receive::default() })
        };
        let assignment = AskAssignment {
            group: group.into(),
            topic: topic.into(),
            client_id: CLIENT_ID.into(),
            division: QueueDivision::Runs,
        };
        let reset = ResetOffsets {
            group,
            topic,
            queue_id: None,
            target: ResetTarget::Offset(self.rng.u64(..8)),
            stated_millis: 0,
            may_skip: self.rng.bool(),
        };
        let is_on = self.rng.bool();
        self.one_of([
            Command::Receive(receive()),
            Command::Receive(receive()),
            Command::AwaitMessages(receive()),
            Command::Peek(Peek { group, topic, queue_id: None, max_messages: 2 }),
            Command::CountReceives { group, topic },
            Command::AskAssignment(assignment),
            Command::SetPopMode { group: group.into(), topic: topic.into(), is_on },
            Command::ResetOffsets(reset),
            Command::Pull(Pull {
                filter: subscribed,
                commit_offset: Some(1),
                ..plain_pull(group, queue, 0, None)
            }),
            Command::Unregister { client_id: CLIENT_ID, consumer_group: Some(group), producer_group: None },
            Command::CheckFilter(FilterExpression { language: FilterLanguage::Sql, text: SQL_FILTER }),
            Command::ListMembers { group },
            Command::ChangeLocks(locks),
            Command::AskConsumerStatus { group, client_id: CLIENT_ID, with_stacks: false },
            Command::SetGroup { name: group, config: GroupConfig::default() },
            Command::DeleteGroup { name: group, with_offsets: true },
            Command::ForgetOffsets { group, topic },
            Command::ReadGroupConfig { group },
            Command::ListConsumers { group },
            Command::ListProducers { group: PRODUCER_GROUP },
        ])
    }

    fn random_query(&mut self, position: Position) -> Command<'static> {
        let queue = queue_name(self.random_queue());
        let time = self.now.wall() - self.random_wait();
        let times = Time::default()..Time(i64::MAX);
        let first_queue = Queue { topic: TopicId(1), id: 0 };
        self.one_of([
            Command::Describe(vec![position]),
            Command::ViewMessage(position),
            Command::QueryMessages(MessageQuery {
                topic: queue.topic,
                key: "k0",
                is_id: false,
                times,
                max_messages: 8,
            }),
            Command::SearchOffset { queue, time, or_before: false },
            Command::ReadQueueStart(queue),
            Command::ReadQueueEnd(queue),
            Command::ReadEarliestTime(queue),
            Command::ListRefusedSends(MessageName::Id("m1".into())),
            Command::DiagnoseGroups(GroupDiagnosticsRequest { queue: first_queue, group: None }),
            Command::Inquire { question: b"{}" },
        ])
    }

    fn random_report(&mut self) -> Command<'static> {
        let topic = self.random_queue().topic.name();
        let queues = self.rng.u16(1..=3);
        self.one_of([
            Command::ReportLevels,
            Command::ListGroupConfigs,
            Command::ReportGroups,
            Command::ReportGroup { group: GROUP },
            Command::ReportGroupOffsets { group: GROUP, topic: None },
            Command::ListGroupsOfTopic { topic },
            Command::SetTopic(TopicConfig::new(TopicId::default(), OTHER_TOPIC, queues)),
            Command::DeleteTopic { topic: OTHER_TOPIC },
            Command::DeleteRoute { topic: OTHER_TOPIC },
            Command::DeleteNameServerSetting,
            Command::ReadTopicConfig { topic },
            Command::ListTopicConfigs,
            Command::ReportTopics(TopicsRequest { topic: Some(topic.into()), with_due_times: true }),
            Command::ReportTopicOffsets { topic },
            Command::ReadRoute { topic, includes_leaderless: false },
            Command::CheckAccess { topic, needed: Perm::PUB },
            Command::EndTransactionById {
                topic,
                id: "no such transaction",
                outcome: TransactionOutcome::Commit,
            },
            Command::ReadCluster,
            Command::ListTopicNames,
            Command::ReadSettings,
            Command::ReportRuntime,
            Command::UpgradeStore,
        ])
    }

    /// What only RocketMQ's admin tools ask.
    fn random_tool_command(&mut self) -> Command<'static> {
        let topic = self.random_queue().topic.name();
        let queues = self.rng.u16(1..=3);
        let is_wiped = self.rng.bool();
        let only_ordered_topics = self.rng.bool();
        let subject = self.rng.pick(&[
            RateSubject::Stored,
            RateSubject::Delivered,
            RateSubject::Entered { topic },
            RateSubject::DeliveredTo { topic, group: GROUP },
            RateSubject::SentBackBy { topic, group: GROUP },
        ]);
        self.one_of([
            Command::ReportRates { subject, unit: RateUnit::Bytes },
            Command::ReportBrokerOffsets { only_ordered_topics },
            Command::ListAllProducers,
            Command::ListSystemTopics,
            Command::SetWritePermission { broker: BROKER_NAME, is_wiped },
            Command::SetTopics(vec![TopicConfig::new(TopicId::default(), OTHER_TOPIC, queues)]),
            Command::SetGroups(vec![(OTHER_GROUP.into(), GroupConfig::default())]),
            Command::SetOrderedQueues { topic: OTHER_TOPIC, brokers: vec![(BROKER_NAME, queues)] },
            Command::ReadOrderedQueues { topic: OTHER_TOPIC },
            Command::RemoveExpired,
            Command::CleanIndexes,
        ])
    }

    fn one_of<const COUNT: usize>(&mut self, commands: [Command<'static>; COUNT]) -> Command<'static> {
        self.rng.choice(commands).expect("there are some")
    }
}
