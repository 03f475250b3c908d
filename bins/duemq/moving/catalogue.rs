//! The topics, groups and offsets of a RocketMQ broker, which it gives alike over the wire and in its files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use duemq_client::Client;
use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, TOOLS_GROUP, check_name, check_topic_name};
use duemq_model::state::{PERM_INHERIT, TopicConfig};
use duemq_model::units::TopicId;
use duemq_remoting::bodies::{GroupSettings, TopicSettings};
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;
use serde::Deserialize;

/// The group by which RocketMQ works off its transactions.
pub const TRANSACTION_GROUP: &str = "CID_RMQ_SYS_TRANS";
/// What is in it has been settled or not, and only RocksDB knows which.
pub const ROCKSDB_HALF_TOPIC: &str = "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tables {
    pub topic_config_table: BTreeMap<String, TopicSettings>,
    pub subscription_group_table: BTreeMap<String, GroupSettings>,
}

/// Consumers' offsets are by `topic@group`, and the levels' by number.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OffsetTable<K: Ord, V> {
    pub offset_table: BTreeMap<K, V>,
}

pub type QueueOffsets = BTreeMap<u16, i64>;

/// A topic in which RocketMQ keeps what one group's POP consumers have to try again from one topic.
pub struct PopRetry {
    pub group: String,
    pub topic: String,
    pub queues: u16,
}

impl PopRetry {
    /// Where the group's consumers look for retries when they pull, as they do from duemq.
    pub fn new_topic(&self) -> String {
        format!("{RETRY_PREFIX}{}", self.group)
    }
}

#[derive(Default)]
pub struct Catalogue {
    /// Without RocketMQ's own.
    pub topics: BTreeMap<String, TopicConfig>,
    /// By the name of RocketMQ's topic.
    pub pop_retries: BTreeMap<String, PopRetry>,
    pub groups: Vec<GroupSettings>,
    /// By topic and group, also of RocketMQ's own.
    offsets: BTreeMap<(String, String), QueueOffsets>,
    /// What cannot be carried over.
    pub notes: Vec<String>,
}

impl Catalogue {
    pub fn ask(client: &mut Client) -> Result<Catalogue> {
        let mut body = |code| client.call(code, &[], &[]).map(|reply| reply.body.into_owned());
        Catalogue::parse(
            &body(request::ALL_TOPICS)?,
            &body(request::ALL_GROUPS)?,
            &body(request::ALL_OFFSETS)?,
            &BTreeSet::new(),
        )
    }

    /// `used` are the topics that are known to have had messages.
    pub fn parse(topics: &[u8], groups: &[u8], offsets: &[u8], used: &BTreeSet<String>) -> Result<Catalogue> {
        let topics =
            fastjson::from_slice::<Tables>(topics).context("cannot read the topics")?.topic_config_table;
        let groups = fastjson::from_slice::<Tables>(groups)
            .context("cannot read the groups")?
            .subscription_group_table;
        let offsets: OffsetTable<String, QueueOffsets> =
            fastjson::from_slice(offsets).context("cannot read the offsets")?;
        // RocketMQ makes these for every cluster, and for every broker a template with one queue that nobody reads.
        let clusters: Vec<_> = topics.keys().filter_map(|name| name.strip_suffix("_REPLY_TOPIC")).collect();
        let is_read = |name: &str| offsets.offset_table.keys().any(|key| key.split('@').next() == Some(name));
        let is_users = |topic: &TopicSettings| {
            let name = &topic.topic_name;
            let is_template = topic.perm & PERM_INHERIT != 0
                && (clusters.contains(&name.as_str()) || topic.read_queue_nums == 1);
            let is_reserved = check_topic_name(name).is_err_and(|error| error.is_reserved());
            let is_for_replies = name
                .strip_suffix("_REPLY_TOPIC")
                .and_then(|cluster| topics.get(cluster))
                .is_some_and(|cluster| cluster.perm & PERM_INHERIT != 0);
            let is_unused = (is_template || name == "BenchmarkTest") && !used.contains(name);
            !is_reserved
                && !name.starts_with("RMQ_SYS_ROCKSDB_")
                && (!(is_unused || is_for_replies) || is_read(name))
        };
        let mut catalogue = Catalogue::default();
        for (key, offsets) in &offsets.offset_table {
            if let Some((topic, group)) = key.split_once('@') {
                catalogue.offsets.insert((topic.into(), group.into()), offsets.clone());
            }
        }
        let mut ordered = Vec::new();
        for topic in topics.values().filter(|topic| is_users(topic)) {
            if let Some(retry) = catalogue.pop_retry_of(topic, &topics, &groups) {
                check_name("group", &retry.group, limits::GROUP_NAME)?;
                catalogue.pop_retries.insert(topic.topic_name.clone(), retry);
                // `%RETRY%a_b` can be the ordinary retry topic of a group `a_b` as well.
                if !groups.contains_key(&topic.topic_name[RETRY_PREFIX.len()..]) {
                    continue;
                }
            }
            let config = topic.config();
            check_topic_name(&config.name)?;
            ensure!(
                (1..=limits::QUEUES_PER_TOPIC).contains(&config.queue_count()),
                "the topic {} needs 1 to {} queues",
                config.name,
                limits::QUEUES_PER_TOPIC
            );
            ensure!(
                topic.attributes.get("cleanup.policy").is_none_or(|policy| policy != "COMPACTION"),
                "the topic {} is compacted, which duemq cannot do",
                config.name
            );
            for group in catalogue.groups_of(&config.name) {
                check_name("group", group, limits::GROUP_NAME)?;
            }
            ordered.extend(topic.order.then_some(config.name.clone()));
            catalogue.topics.insert(config.name.clone(), config);
        }
        if !ordered.is_empty() {
            catalogue.notes.push(format!("These topics have order=true. The name server's ORDER_TOPIC_CONFIG has to name the new broker: {}.", ordered.join(", ")));
        }
        for group in groups.into_values().filter(|group| !is_rocketmqs(&group.group_name)) {
            check_name("group", &group.group_name, limits::GROUP_NAME)?;
            catalogue.groups.push(group);
        }
        Ok(catalogue)
    }

    /// Such a topic is `%RETRY%group_topic`, or with `enableRetryTopicV2` `%RETRY%group+topic`.
    fn pop_retry_of(
        &self,
        settings: &TopicSettings,
        topics: &BTreeMap<String, TopicSettings>,
        groups: &BTreeMap<String, GroupSettings>,
    ) -> Option<PopRetry> {
        let name = &settings.topic_name;
        let both = name.strip_prefix(RETRY_PREFIX)?;
        // Names may hold a `_` too. RocketMQ gives the group an offset when it makes the topic, which tells them apart.
        let splits = || both.match_indices('_').map(|(at, _)| (&both[..at], &both[at + 1..]));
        let is_reader = |group| self.readers(name).any(|reader| reader == group);
        let are_known = |group, topic| groups.contains_key(group) && topics.contains_key(topic);
        let (group, topic) =
            both.split_once('+').or_else(|| splits().find(|&(group, _)| is_reader(group))).or_else(|| {
                splits().find(|&(group, topic)| !groups.contains_key(both) && are_known(group, topic))
            })?;
        Some(PopRetry { group: group.into(), topic: topic.into(), queues: settings.config().queue_count() })
    }

    /// Gives each group that has popped a retry topic and an offset there, if it has none.
    pub fn add_retry_topics_of_pop_groups(&mut self) {
        for retry in self.pop_retries.values() {
            let name = retry.new_topic();
            self.topics.entry(name.clone()).or_insert_with(|| TopicConfig::new(TopicId::default(), &name, 1));
            self.offsets.entry((name, retry.group.clone())).or_default();
        }
    }

    /// Whether the topic's messages are for consumers, and not for RocketMQ itself or of a deleted topic.
    pub fn is_users(&self, topic: &str) -> bool {
        self.topics.contains_key(topic) || self.pop_retries.contains_key(topic)
    }

    /// The users' groups that have an offset in the topic, and as `group@broadcast` those that broadcast through a proxy.
    pub fn readers<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self.offsets.range((topic.to_string(), String::new())..).map(|(key, _)| key);
        keys.take_while(move |(other, _)| other == topic)
            .map(|(_, group)| group.as_str())
            .filter(|group| !is_rocketmqs(group))
    }

    /// The readers whose offsets are their group's own.
    pub fn groups_of<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        self.readers(topic).filter(|reader| !reader.ends_with("@broadcast"))
    }

    pub fn committed(&self, topic: &str, group: &str, queue: u16) -> Option<u64> {
        u64::try_from(*self.offsets.get(&(topic.into(), group.into()))?.get(&queue)?).ok()
    }

    /// A group that has none in this queue has read nothing there.
    pub fn offset(&self, topic: &str, group: &str, queue: u16) -> u64 {
        self.committed(topic, group, queue).unwrap_or(0)
    }

    /// The lowest offset of the topic's readers, if it has any.
    pub fn slowest(&self, topic: &str, queue: u16) -> Option<u64> {
        self.readers(topic).map(|group| self.offset(topic, group, queue)).min()
    }
}

fn is_rocketmqs(group: &str) -> bool {
    let prefixes = [
        "CID_RMQ_SYS_",
        "CID_ONSAPI_",
        "CID_ONS-HTTP-PROXY",
        "CID_DefaultHeartBeatSyncerTopicGroup",
        "CID_SYS_RMQ_",
    ];
    [TOOLS_GROUP, "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP"].contains(&group)
        || prefixes.iter().any(|prefix| group.starts_with(prefix))
}
