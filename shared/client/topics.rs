//! Requests that read, create and change the topics of one broker.

use duemq_model::names::TEMPLATE_TOPIC;
use duemq_model::replication::QueueData;
use duemq_model::state::TopicConfig;
use duemq_model::units::TopicId;
use duemq_remoting::bodies::TopicSettings;
use duemq_remoting::codes::{request, result};
use duemq_remoting::fastjson;

use crate::{Client, ClientError, none_if_refused};

impl Client {
    /// Whether this broker has the topic.
    pub fn has_topic(&mut self, topic: &str) -> Result<bool, ClientError> {
        Ok(self.read_queues(topic)?.is_some())
    }

    /// How many queues of the topic can be read on this broker, or `None` if it does not have the topic.
    pub fn read_queues(&mut self, topic: &str) -> Result<Option<u16>, ClientError> {
        let reply = self.call(request::TOPIC_CONFIG, &[("topic", topic.into())], &[]);
        let Some(reply) = none_if_refused(result::NO_SUCH_TOPIC, reply)? else { return Ok(None) };
        let settings: TopicSettings = fastjson::from_slice(&reply.body).map_err(ClientError::bad_reply)?;
        Ok(Some(settings.read_queue_nums))
    }

    /// The topic's queues on the last broker of its route, which need not be this broker.
    /// `None` if no broker has the topic.
    pub fn queues(&mut self, topic: &str) -> Result<Option<QueueData>, ClientError> {
        Ok(self.route(topic)?.pop())
    }

    /// Creates or changes a topic that has as many queues for reading as for writing.
    pub fn update_topic(&mut self, topic: &str, queues: u16, perm: u16) -> Result<(), ClientError> {
        let mut config = TopicConfig::new(TopicId::default(), topic, queues);
        config.perm = perm as u8;
        self.set_topic(&config)
    }

    /// Creates or changes a topic. The id in `topic` is ignored, since the broker chooses its own.
    pub fn set_topic(&mut self, topic: &TopicConfig) -> Result<(), ClientError> {
        let fields = [
            ("topic", topic.name.as_str().into()),
            ("topicSysFlag", topic.sys_flag.into()),
            ("defaultTopic", TEMPLATE_TOPIC.into()),
            ("readQueueNums", topic.read_queues.into()),
            ("writeQueueNums", topic.write_queues.into()),
            ("perm", u16::from(topic.perm).into()),
            ("topicFilterType", "SINGLE_TAG".into()),
            ("order", "false".into()),
        ];
        self.call(request::UPDATE_TOPIC, &fields, &[])?;
        Ok(())
    }

    /// Deletes a topic, with its pending messages and its groups' offsets.
    pub fn delete_topic(&mut self, topic: &str) -> Result<(), ClientError> {
        self.call(request::DELETE_TOPIC, &[("topic", topic.into())], &[])?;
        Ok(())
    }
}
