//! A consumer's requests: joining a group, pulling messages, and reading and committing offsets.

use std::io::{self, ErrorKind};
use std::time::Duration;

use duemq_remoting::Frame;
use duemq_remoting::bodies::{ConsumerData, FROM_FIRST, HeartbeatData, Members, SubscriptionData};
use duemq_remoting::codes::{pull_flag, request, result};
use duemq_remoting::frame::{Fields, Kind};
use duemq_remoting::message::Received;

use crate::connection::to_json;
use crate::{Client, ClientError, none_if_refused, succeeded};

/// A request for the messages of one queue, from an offset on.
#[derive(Clone, Copy, Default)]
pub struct PullRequest<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub queue: u16,
    pub offset: u64,
    pub max_messages: u16,
    /// How long the broker may hold the pull while the queue has nothing new.
    pub hold: Duration,
    /// A tag expression. Without one, the broker filters by the group's heartbeat.
    pub tags: Option<&'a str>,
}

/// What a pull returned.
pub struct PullResult {
    /// Success, or the result code that says why there are no messages.
    pub code: i32,
    /// Where the next pull starts.
    pub next_offset: u64,
    pub messages: Vec<Received>,
}

impl PullResult {
    /// Reads the reply to a pull that was posted.
    pub fn from_reply(reply: Frame) -> Result<PullResult, ClientError> {
        let reply = match reply.code {
            result::NOTHING_NEW | result::PULL_AGAIN | result::OFFSET_MOVED => reply,
            // The broker is going away, so the caller should do what it does about a lost connection.
            result::UNAVAILABLE => {
                return Err(io::Error::new(ErrorKind::ConnectionAborted, &*reply.remark).into());
            }
            _ => succeeded(reply)?,
        };
        Ok(PullResult {
            code: reply.code,
            next_offset: reply.number("nextBeginOffset").map_err(ClientError::bad_reply)?,
            messages: Received::decode_all(&reply.body).map_err(ClientError::bad_reply)?,
        })
    }
}

impl Client {
    /// Pulls once, and waits for the result.
    pub fn pull(&mut self, pull: &PullRequest) -> Result<PullResult, ClientError> {
        let opaque = self.post_pull(pull);
        PullResult::from_reply(self.reply_to(opaque)?)
    }

    /// Buffers a pull. `PullResult::from_reply` reads its reply.
    pub fn post_pull(&mut self, pull: &PullRequest) -> i32 {
        let mut sys_flag = 0;
        if !pull.hold.is_zero() {
            sys_flag |= pull_flag::HOLD;
        }
        if pull.tags.is_some() {
            sys_flag |= pull_flag::SUBSCRIPTION;
        }
        let fields = [
            ("consumerGroup", pull.group.into()),
            ("topic", pull.topic.into()),
            ("queueId", pull.queue.into()),
            ("queueOffset", pull.offset.into()),
            ("maxMsgNums", pull.max_messages.into()),
            ("sysFlag", sys_flag.into()),
            ("commitOffset", 0.into()),
            ("suspendTimeoutMillis", (pull.hold.as_millis() as u64).into()),
            ("subVersion", 0.into()),
            ("subscription", pull.tags.unwrap_or_default().into()),
        ];
        self.post(Kind::Request, request::PULL, &fields, &[])
    }

    /// Joins a consumer group, with a heartbeat that subscribes to one topic.
    pub fn join(&mut self, client_id: &str, group: &str, topic: &str, tags: &str) -> Result<(), ClientError> {
        let subscription = SubscriptionData {
            topic: topic.into(),
            sub_string: Some(tags.into()),
            expression_type: Some("TAG".into()),
            sub_version: "0".into(),
        };
        let consumer = ConsumerData {
            group_name: group.into(),
            subscription_data_set: Some(vec![subscription]),
            consume_from_where: FROM_FIRST.into(),
            ..ConsumerData::default()
        };
        let heartbeat = HeartbeatData {
            client_id: client_id.into(),
            consumer_data_set: Some(vec![consumer]),
            ..HeartbeatData::default()
        };
        self.call(request::HEARTBEAT, &[], &to_json(&heartbeat))?;
        Ok(())
    }

    /// The client ids of a group's members.
    pub fn members(&mut self, group: &str) -> Result<Vec<String>, ClientError> {
        let reply = self.call(request::MEMBERS, &[("consumerGroup", group.into())], &[])?;
        let members: Members = reply.json_body().map_err(ClientError::bad_reply)?;
        Ok(members.consumer_id_list)
    }

    /// Makes one of the requests whose reply is an offset in a queue, such as `MAX_OFFSET`.
    pub fn offset(
        &mut self,
        code: i32,
        topic: &str,
        queue: u16,
        more_fields: &Fields,
    ) -> Result<u64, ClientError> {
        let mut fields = vec![("topic", topic.into()), ("queueId", queue.into())];
        fields.extend_from_slice(more_fields);
        let reply = self.call(code, &fields, &[])?;
        reply.number("offset").map_err(ClientError::bad_reply)
    }

    /// A group's offset in a queue. `None` if the group has committed none and the queue's start has expired.
    pub fn committed_offset(
        &mut self,
        group: &str,
        topic: &str,
        queue: u16,
    ) -> Result<Option<u64>, ClientError> {
        let offset = self.offset(request::READ_OFFSET, topic, queue, &[("consumerGroup", group.into())]);
        none_if_refused(result::NOT_FOUND, offset)
    }

    /// Commits a group's offset. A one-way commit, which is what stock clients send, is only buffered.
    pub fn commit(
        &mut self,
        kind: Kind,
        group: &str,
        topic: &str,
        queue: u16,
        offset: u64,
    ) -> Result<(), ClientError> {
        let fields = [
            ("consumerGroup", group.into()),
            ("topic", topic.into()),
            ("queueId", queue.into()),
            ("commitOffset", offset.into()),
        ];
        let opaque = self.post(kind, request::COMMIT_OFFSET, &fields, &[]);
        if kind == Kind::Request {
            succeeded(self.reply_to(opaque)?)?;
        }
        Ok(())
    }
}
