//! What each request needs. One that is not in this table is never carried out.

use duemq_model::access::Perm;

use crate::codes::request::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Any account.
    Account,
    /// `PUB` on the topic that a send names.
    Send,
    /// On the field `topic`.
    Topic(Perm),
    /// `SUB` on the group in this field.
    Group(&'static str),
    /// `SUB` on the fields `topic` and `consumerGroup`.
    Reader,
    /// `SUB` on the group in the field `consumerGroup`, if there is one.
    GroupIfAny,
    /// Its handler checks each topic and group that its body names, or that its ids and positions lead to.
    Contents,
    Admin,
    /// An admin, and it is audited in these words.
    Change(&'static str),
}

pub fn need_of(code: i32) -> Option<Need> {
    Some(match code {
        SEND | SEND_SHORT | SEND_BATCH | SEND_REPLY | SEND_REPLY_SHORT => Need::Send,
        // RocketMQ's name server asks for no signature, so some clients give none.
        ROUTE => Need::Nothing,
        // It is signed with the replicationSecret.
        FORWARDED => Need::Nothing,
        CLUSTER | TOPIC_LIST | CLUSTER_TOPICS | READ_NAME_SETTING | NAME_SETTINGS | CHECK_FILTER
        | RUNTIME | LEVELS | SOURCES | READ_CONFIG => Need::Account,
        RECALL => Need::Topic(Perm::PUB),
        QUERY => Need::Topic(Perm::SUB),
        SEARCH_OFFSET | MAX_OFFSET | MIN_OFFSET | EARLIEST_TIME | TOPIC_CONFIG | TOPIC_OFFSETS
        | GROUPS_OF_TOPIC => Need::Topic(Perm::BOTH),
        MEMBERS | CONSUMER_CONNECTIONS | GROUP_OFFSETS => Need::Group("consumerGroup"),
        GROUP_CONFIG | SEND_BACK => Need::Group("group"),
        PULL | LITE_PULL | READ_OFFSET | COMMIT_OFFSET => Need::Reader,
        UNREGISTER => Need::GroupIfAny,
        HEARTBEAT | LOCK | UNLOCK | VIEW | END_TRANSACTION | ACT | SCAN | DESCRIBE => Need::Contents,
        ALL_TOPICS | ALL_GROUPS | TOPICS | GROUPS | RATES | PRODUCER_CONNECTIONS | CONSUMER_STATUS
        | REFUSALS | READERSHIP | INQUIRE | IMPORT | CLAIM => Need::Admin,
        UPDATE_TOPIC => Need::Change("set a topic"),
        DELETE_TOPIC => Need::Change("delete a topic"),
        DELETE_ROUTE => Need::Change("delete a route"),
        DELETE_NAME_SETTING => Need::Change("delete a setting of the name service"),
        UPDATE_GROUP => Need::Change("set a group"),
        DELETE_GROUP => Need::Change("delete a group"),
        RESET_OFFSETS => Need::Change("reset offsets"),
        FORGET_OFFSETS => Need::Change("forget offsets"),
        DEAD_LETTERS => Need::Change("replay or purge dead letters"),
        CONSUME_DIRECTLY => Need::Change("push a message to a consumer"),
        UPDATE_CONFIG => Need::Change("change settings"),
        BRAKE => Need::Change("set a brake"),
        ACCEPT_CLOCK => Need::Change("accept the clock"),
        UPGRADE_STORE => Need::Change("upgrade the store"),
        _ => return None,
    })
}
