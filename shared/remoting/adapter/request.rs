//! From a frame to the core's input.

use std::collections::BTreeMap;

use duemq_core::command::{BatchEntry, Command, LockAction};
use duemq_core::reply::RelayedResponse;
use duemq_core::{AuditText, Caller, ConnectionPath, Error, ErrorKind, Input, Principal, SessionId};
use duemq_model::limits;
use duemq_model::state::Setting;
use duemq_model::units::KIB;

use super::broker::SettingsFile;
use super::errors::{self, rejection};
use super::permission::{RequiredPermission, required_permission};
use super::produce::ReadSend;
use super::{
    assignment, audit, broker, consume, gateway, groups, leases, offsets, pop, produce, quirks, routes,
    topics,
};
use crate::codes::request;
use crate::frame::{Frame, Kind, Value};
use crate::gateway::INCLUDES_LEADERLESS;

/// A longer heartbeat is not read if its sender is unknown, who would otherwise get
/// much of the broker's time.
const DENIED_HEARTBEAT_LEN_MAX: usize = 64 * KIB as usize;

/// A frame that a client has sent, on its way to the core.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    frame: &'a Frame<'a>,
    caller: Caller,
    /// `None` if the request is not supported.
    permission: Option<RequiredPermission>,
}

/// What some requests need besides their frame.
pub struct RequestContext<'a> {
    /// Who has made the request.
    pub principal: &'a Principal,
    /// Finds the way by which the connection reaches the broker, which few requests need.
    pub find_path: &'a dyn Fn() -> Option<ConnectionPath>,
    pub settings_file: &'a dyn SettingsFile,
    /// The settings that were changed while the broker ran, from the core's state.
    pub stored_settings: &'a BTreeMap<String, Setting>,
}

/// Holds the parts of a command that cannot be borrowed from its frame. An empty one allocates nothing.
#[derive(Default)]
pub struct RequestBuffers<'a> {
    batch: Vec<BatchEntry<'a>>,
    /// A group's name or a filter, from a body in JSON.
    text: String,
}

/// A follower's first request on a connection.
/// The rest of the connection is that of the client that it names.
pub struct ForwardedClient<'a> {
    pub address: &'a str,
    /// A signature of the address, made with the `replicationSecret`.
    pub proof: &'a str,
}

impl<'a> ForwardedClient<'a> {
    /// The field with the address. The proof signs this name too, so that it serves no other purpose.
    pub const ADDRESS_FIELD: &'static str = "client";
    const PROOF_FIELD: &'static str = "proof";

    /// The fields of the request, for the follower that makes it.
    pub fn fields(&self) -> [(&'static str, Value<'a>); 2] {
        [(Self::ADDRESS_FIELD, self.address.into()), (Self::PROOF_FIELD, self.proof.into())]
    }
}

impl<'a> Request<'a> {
    pub fn new(session: SessionId, frame: &'a Frame<'a>) -> Request<'a> {
        let caller =
            Caller { session, wants_response: frame.kind == Kind::Request, tag: quirks::tag_of(frame) };
        Request { frame, caller, permission: required_permission(frame.code) }
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }

    /// Whether this is a send of one message. Several of those are cheaper together than in separate turns.
    pub fn is_single_send(&self) -> bool {
        matches!(self.frame.code, request::SEND | request::SEND_SHORT)
    }

    /// Whether the request has to wait until the core has room for sends.
    ///
    /// The code alone tells, so that a large body is neither read nor verified each time that it has to wait.
    pub fn needs_room(&self) -> bool {
        self.caller.tag.is_send || matches!(self.frame.code, request::SEND_BACK | request::IMPORT)
    }

    /// Whether the sender has to be identified before the request is decoded.
    pub fn needs_account(&self) -> bool {
        self.permission != Some(RequiredPermission::Nothing)
    }

    /// Refuses a request whose header is not UTF-8, which must not be carried out.
    pub fn check_text(&self) -> Result<(), Error> {
        if self.frame.has_invalid_text && self.frame.kind != Kind::Reply {
            return Err(errors::invalid_text(self.frame));
        }
        Ok(())
    }

    /// What a follower says of the client whose requests it passes on. The shell handles that, not the core.
    pub fn as_forwarded_client(&self) -> Option<ForwardedClient<'a>> {
        (self.frame.code == request::FORWARDED).then(|| ForwardedClient {
            address: self.frame.get(ForwardedClient::ADDRESS_FIELD).unwrap_or_default(),
            proof: self.frame.get(ForwardedClient::PROOF_FIELD).unwrap_or_default(),
        })
    }

    /// The input for a frame that is no request, but a client's response to one that
    /// the broker has passed on.
    pub fn as_relay_response(&self) -> Option<Input<'a>> {
        let frame = self.frame;
        (frame.kind == Kind::Reply).then(|| Input::RelayResponse {
            session: self.caller.session,
            id: frame.opaque,
            response: RelayedResponse {
                status: frame.code,
                remark: &frame.remark,
                body: &frame.body,
                max_retries: pop::max_retries_in(&frame.body),
            },
        })
    }

    /// The request as a command, or as a rejection if it cannot be read.
    #[inline]
    pub fn decode(mut self, context: &RequestContext, buffers: &'a mut RequestBuffers<'a>) -> Input<'a> {
        if self.caller.tag.is_send {
            return self.decode_send(context, &mut buffers.batch);
        }
        match self.check_body_len().and_then(|()| self.read_command(context, &mut buffers.text)) {
            Ok(command) => Input::Command { caller: self.caller, command, audit: self.audit_text(context) },
            Err(error) => self.refuse_unreadable(None, error, context),
        }
    }

    /// The input for a request that the shell has refused.
    ///
    /// Sends and denied consumers are read all the same, so that `duemq why` can tell of them.
    #[cold]
    pub fn reject(
        mut self,
        error: Error,
        context: &RequestContext,
        buffers: &'a mut RequestBuffers<'a>,
    ) -> Input<'a> {
        let command = if self.caller.tag.is_send {
            produce::read_send(self.frame, &mut buffers.batch).ok().map(|read| Command::Send(read.send))
        } else if error.kind() == ErrorKind::Denied && self.names_a_subscription() {
            self.read_command(context, &mut buffers.text).ok()
        } else {
            None
        };
        Input::Rejected { caller: self.caller, command, error, audit: None }
    }

    #[inline]
    fn decode_send(self, context: &RequestContext, batch: &'a mut Vec<BatchEntry<'a>>) -> Input<'a> {
        match produce::read_send(self.frame, batch) {
            Ok(ReadSend { send, is_whole: true }) => {
                Input::Command { caller: self.caller, command: Command::Send(send), audit: None }
            }
            Ok(ReadSend { send, is_whole: false }) => {
                let cause = "the batch is cut short, or has properties that are not UTF-8";
                let error = rejection(ErrorKind::IllegalMessage, cause);
                self.refuse_unreadable(Some(Command::Send(send)), error, context)
            }
            Err(error) => self.refuse_unreadable(None, error.into(), context),
        }
    }

    /// `command` is as much of the request as could be read.
    #[cold]
    fn refuse_unreadable(
        self,
        command: Option<Command<'a>>,
        error: Error,
        context: &RequestContext,
    ) -> Input<'a> {
        let permission = self.permission.unwrap_or(RequiredPermission::Account);
        match permission.check_header(self.frame, context.principal) {
            Ok(()) => {
                Input::Rejected { caller: self.caller, command, error, audit: self.audit_text(context) }
            }
            Err(denial) => Input::Rejected { caller: self.caller, command, error: denial, audit: None },
        }
    }

    fn audit_text(&self, context: &RequestContext) -> Option<AuditText> {
        let Some(RequiredPermission::Change(action)) = self.permission else { return None };
        Some(audit::text_of(action, self.frame, context.settings_file))
    }

    fn names_a_subscription(&self) -> bool {
        match self.frame.code {
            request::HEARTBEAT | request::RECEIVE => self.frame.body.len() <= DENIED_HEARTBEAT_LEN_MAX,
            _ => self.permission == Some(RequiredPermission::Reader),
        }
    }

    /// A body that holds messages is limited by the frame's size, and any other by far less.
    fn check_body_len(&self) -> Result<(), Error> {
        let len = self.frame.body.len();
        let holds_messages =
            self.permission == Some(RequiredPermission::Send) || self.frame.code == request::IMPORT;
        if len <= limits::REQUEST_BODY || holds_messages {
            return Ok(());
        }
        let cause =
            format!("the body has {len} bytes, and the limit for this request is {}", limits::REQUEST_BODY);
        Err(rejection(ErrorKind::OverLimit, cause))
    }

    /// Reads any request but a send.
    /// `text` takes a text that the command borrows, and that the frame has only in JSON.
    fn read_command(&mut self, context: &RequestContext, text: &'a mut String) -> Result<Command<'a>, Error> {
        let frame = self.frame;
        if self.permission.is_none() {
            return Err(errors::unsupported(frame.code));
        }
        Ok(match frame.code {
            request::END_TRANSACTION => produce::read_end_transaction(frame)?,
            request::SEND_REPLY | request::SEND_REPLY_SHORT => produce::read_reply(frame)?,
            request::END_TRANSACTION_BY_ID => gateway::read_end_by_id(frame)?,
            request::RECALL => produce::read_recall(frame)?,

            request::ACT => Command::Act(frame.json_body()?),
            request::LANE_RANGES => Command::ListLaneRanges,
            request::SCAN => Command::ScanLane(frame.json_body()?),
            request::DESCRIBE => Command::Describe(frame.json_body()?),
            request::BRAKE => Command::SetBrake(frame.json_body()?),
            request::LEVELS => Command::ReportLevels,
            request::ACCEPT_CLOCK => Command::AcceptClock,
            request::HOLDS => Command::ReportHolds,
            request::END_HOLDS => Command::EndHolds(frame.json_body()?),

            request::PULL | request::LITE_PULL => consume::read_pull(frame)?,
            request::SEND_BACK => consume::read_send_back(frame)?,
            request::VIEW => consume::read_view(frame)?,
            request::QUERY => consume::read_query(frame)?,
            request::DEAD_LETTERS => Command::RemoveDeadLetters(frame.json_body()?),

            request::RECEIVE => leases::read_receive(frame)?,
            request::SETTLE => leases::read_settle(frame)?,
            request::POP => pop::read_pop(frame)?,
            request::ACKNOWLEDGE => pop::read_acknowledgement(frame)?,
            request::ACKNOWLEDGE_BATCH => pop::read_batch_acknowledgement(frame)?,
            request::CHANGE_INVISIBILITY => pop::read_change(frame)?,
            request::PEEK => pop::read_peek(frame)?,
            request::NOTIFICATION => pop::read_notification(frame)?,
            request::POLL_COUNT => {
                Command::CountReceives { group: frame.text("consumerGroup")?, topic: frame.text("topic")? }
            }
            request::ASSIGNMENT => assignment::read_query(frame)?,
            request::SET_CONSUMPTION_MODE => assignment::read_mode(frame)?,

            request::READ_OFFSET => offsets::read_offset_query(frame)?,
            request::COMMIT_OFFSET => offsets::read_commit(frame)?,
            request::SEARCH_OFFSET => offsets::read_search(frame)?,
            request::MIN_OFFSET => Command::ReadQueueStart(offsets::read_queue(frame)?),
            request::MAX_OFFSET => Command::ReadQueueEnd(offsets::read_queue(frame)?),
            request::EARLIEST_TIME => Command::ReadEarliestTime(offsets::read_queue(frame)?),
            request::RESET_OFFSETS => offsets::read_reset(frame)?,
            request::FORGET_OFFSETS => {
                Command::ForgetOffsets { group: frame.text("group")?, topic: frame.text("topic")? }
            }
            request::GROUP_OFFSETS => offsets::read_group_offsets_query(frame)?,
            request::BROKER_OFFSETS => {
                Command::ReportBrokerOffsets { only_ordered_topics: frame.is_true("isOrder") }
            }

            request::HEARTBEAT => groups::read_heartbeat(frame, context, &mut self.caller.tag)?,
            request::UNREGISTER => groups::read_unregister(frame)?,
            request::CHECK_FILTER => groups::read_filter_check(frame, text)?,
            request::MEMBERS => Command::ListMembers { group: frame.text("consumerGroup")? },
            request::LOCK => groups::read_locks(frame, context, LockAction::Lock)?,
            request::UNLOCK => groups::read_locks(frame, context, LockAction::Unlock)?,
            request::CONSUMER_STATUS => groups::read_status_query(frame)?,
            request::CONSUME_DIRECTLY => groups::read_consume_directly(frame)?,
            request::UPDATE_GROUP => groups::read_group_settings(frame, text)?,
            request::UPDATE_GROUPS => groups::read_group_list(frame)?,
            request::DELETE_GROUP => groups::read_group_deletion(frame)?,
            request::GROUP_CONFIG => Command::ReadGroupConfig { group: frame.text("group")? },
            request::ALL_GROUPS => Command::ListGroupConfigs,
            request::GROUPS => groups::read_report_query(frame, text)?,
            request::CONSUMER_CONNECTIONS => Command::ListConsumers { group: frame.text("consumerGroup")? },
            request::PRODUCER_CONNECTIONS => Command::ListProducers { group: frame.text("producerGroup")? },
            request::ALL_PRODUCERS => Command::ListAllProducers,
            request::GROUPS_OF_TOPIC => Command::ListGroupsOfTopic { topic: frame.text("topic")? },

            request::UPDATE_TOPIC => topics::read_topic_settings(frame)?,
            request::UPDATE_TOPICS => topics::read_topic_list(frame)?,
            request::DELETE_TOPIC => Command::DeleteTopic { topic: frame.text("topic")? },
            request::TOPIC_CONFIG => Command::ReadTopicConfig { topic: frame.text("topic")? },
            request::ALL_TOPICS => Command::ListTopicConfigs,
            request::TOPICS => topics::read_report_query(frame)?,
            request::SET_TOPIC => Command::SetTopicWithPolicy(frame.json_body()?),
            request::TOPIC_OFFSETS => Command::ReportTopicOffsets { topic: frame.text("topic")? },
            request::RATES => topics::read_rates_query(frame)?,

            request::CHECK_ACCESS => gateway::read_access_check(frame)?,
            request::ROUTE => Command::ReadRoute {
                topic: frame.text("topic")?,
                includes_leaderless: frame.is_true(INCLUDES_LEADERLESS),
            },
            request::CLUSTER => Command::ReadCluster,
            request::TOPIC_LIST | request::CLUSTER_TOPICS => Command::ListTopicNames,
            request::DELETE_ROUTE => Command::DeleteRoute { topic: frame.text("topic")? },
            request::SYSTEM_TOPICS_OF_CLUSTER | request::SYSTEM_TOPICS_OF_BROKER => Command::ListSystemTopics,
            request::WIPE_WRITE_PERMISSION | request::ADD_WRITE_PERMISSION => Command::SetWritePermission {
                broker: frame.text("brokerName")?,
                is_wiped: frame.code == request::WIPE_WRITE_PERMISSION,
            },
            request::PUT_NAME_SETTING => routes::read_setting_change(frame)?,
            request::DELETE_NAME_SETTING => routes::read_setting_deletion(frame)?,
            request::READ_NAME_SETTING => routes::read_setting_query(frame)?,
            request::NAME_SETTINGS => return Err(routes::no_settings(frame.code)),

            request::READ_CONFIG => Command::ReadSettings,
            request::UPDATE_CONFIG => broker::read_settings_change(frame, context)?,
            request::RUNTIME => Command::ReportRuntime,
            request::REMOVE_EXPIRED => Command::RemoveExpired,
            request::CLEAN_EXPIRED_INDEXES | request::CLEAN_UNUSED_INDEXES => Command::CleanIndexes,
            request::UPGRADE_STORE => Command::UpgradeStore,
            request::IMPORT => broker::read_import(frame)?,
            request::CLAIM => Command::SetClaim(frame.json_body()?),
            request::REFUSALS => Command::ListRefusedSends(frame.json_body()?),
            request::GROUP_DIAGNOSTICS => Command::DiagnoseGroups(frame.json_body()?),
            request::INQUIRE => Command::Inquire { question: &frame.body },

            code => return Err(errors::unsupported(code)),
        })
    }
}
