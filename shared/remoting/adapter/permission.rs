//! The table of supported requests, with what each asks of its sender's account.
//!
//! The core judges every command that can be read.
//! This table says which requests have to be signed and which are audited.
//! It also decides for a request that cannot be read: a sender who may not make it is told only that.

use duemq_core::{Error, Principal};
use duemq_model::access::Perm;

use super::produce;
use crate::codes::request::*;
use crate::frame::Frame;

/// What an account needs for one kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequiredPermission {
    /// Not even an account.
    Nothing,
    /// Any account.
    Account,
    /// `PUB` on the topic that a send names.
    Send,
    /// This permission on the topic in the field `topic`.
    Topic(Perm),
    /// `SUB` on the group in this field.
    Group(&'static str),
    /// `SUB` on the fields `topic` and `consumerGroup`.
    Reader,
    /// `SUB` on the group in the field `consumerGroup`, if there is one.
    GroupIfAny,
    /// A permission on each topic and group that its body names, or that its ids and positions lead to.
    Contents,
    Admin,
    /// An admin, and the request is audited in these words.
    Change(&'static str),
}

/// `None` for a request that duemq does not support.
pub fn required_permission(code: i32) -> Option<RequiredPermission> {
    use RequiredPermission::*;
    Some(match code {
        SEND | SEND_SHORT | SEND_BATCH | SEND_REPLY | SEND_REPLY_SHORT => Send,
        // RocketMQ's name server asks for no signature, so some clients give none.
        ROUTE => Nothing,
        // A follower or a gateway signs these with the replicationSecret.
        FORWARDED | GATEWAY => Nothing,
        CLUSTER | TOPIC_LIST | CLUSTER_TOPICS | READ_NAME_SETTING | NAME_SETTINGS | CHECK_FILTER
        | RUNTIME | LEVELS | HOLDS | LANE_RANGES | READ_CONFIG => Account,
        SYSTEM_TOPICS_OF_CLUSTER | SYSTEM_TOPICS_OF_BROKER => Account,
        RECALL | END_TRANSACTION_BY_ID => Topic(Perm::PUB),
        CHECK_ACCESS => Topic(Perm::BOTH),
        QUERY => Topic(Perm::SUB),
        SEARCH_OFFSET | MAX_OFFSET | MIN_OFFSET | EARLIEST_TIME | TOPIC_CONFIG | TOPIC_OFFSETS
        | GROUPS_OF_TOPIC => Topic(Perm::BOTH),
        MEMBERS | CONSUMER_CONNECTIONS | GROUP_OFFSETS => Group("consumerGroup"),
        GROUP_CONFIG | SEND_BACK => Group("group"),
        PULL | LITE_PULL | READ_OFFSET | COMMIT_OFFSET => Reader,
        POP | ACKNOWLEDGE | CHANGE_INVISIBILITY | PEEK | NOTIFICATION | POLL_COUNT => Reader,
        RECEIVE | SETTLE | ACKNOWLEDGE_BATCH | ASSIGNMENT => Contents,
        UNREGISTER => GroupIfAny,
        HEARTBEAT | LOCK | UNLOCK | VIEW | END_TRANSACTION | ACT | SCAN | DESCRIBE => Contents,
        ALL_TOPICS | ALL_GROUPS | TOPICS | GROUPS | RATES | PRODUCER_CONNECTIONS | CONSUMER_STATUS
        | REFUSALS | GROUP_DIAGNOSTICS | INQUIRE | IMPORT | CLAIM | ALL_PRODUCERS | BROKER_OFFSETS => Admin,
        UPDATE_TOPIC | SET_TOPIC => Change("set a topic"),
        UPDATE_TOPICS => Change("set topics"),
        DELETE_TOPIC => Change("delete a topic"),
        DELETE_ROUTE => Change("delete a route"),
        WIPE_WRITE_PERMISSION => Change("wipe the write permission"),
        ADD_WRITE_PERMISSION => Change("add the write permission"),
        PUT_NAME_SETTING => Change("change a setting of the name service"),
        DELETE_NAME_SETTING => Change("delete a setting of the name service"),
        UPDATE_GROUP => Change("set a group"),
        UPDATE_GROUPS => Change("set groups"),
        SET_CONSUMPTION_MODE => Change("set how a group consumes"),
        DELETE_GROUP => Change("delete a group"),
        RESET_OFFSETS => Change("reset offsets"),
        FORGET_OFFSETS => Change("forget offsets"),
        DEAD_LETTERS => Change("replay or purge dead letters"),
        CONSUME_DIRECTLY => Change("push a message to a consumer"),
        UPDATE_CONFIG => Change("change settings"),
        BRAKE => Change("set a brake"),
        ACCEPT_CLOCK => Change("accept the clock"),
        END_HOLDS => Change("end holds"),
        REMOVE_EXPIRED => Change("remove expired messages"),
        CLEAN_EXPIRED_INDEXES => Change("remove the indexes of expired messages"),
        CLEAN_UNUSED_INDEXES => Change("remove the indexes of deleted topics"),
        UPGRADE_STORE => Change("upgrade the store"),
        _ => return None,
    })
}

impl RequiredPermission {
    /// Checks the names in a request's header, as far as it has them.
    pub(super) fn check_header(self, frame: &Frame, principal: &Principal) -> Result<(), Error> {
        use RequiredPermission::*;
        let check_topic = |topic: Option<&str>, needed| match topic {
            Some(topic) => principal.require_topic(topic, needed),
            None => Ok(()),
        };
        let check_group = |key| match frame.get(key) {
            Some(group) => principal.require_group(group),
            None => Ok(()),
        };
        match self {
            Nothing | Account | Contents => Ok(()),
            Send => check_topic(produce::topic_of_send(frame), Perm::PUB),
            Topic(needed) => check_topic(frame.get("topic"), needed),
            Group(key) => check_group(key),
            GroupIfAny => check_group("consumerGroup"),
            Reader => {
                check_group("consumerGroup")?;
                check_topic(frame.get("topic"), Perm::SUB)
            }
            Admin | Change(_) => principal.require_admin(),
        }
    }
}
