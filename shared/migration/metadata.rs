//! The topics, groups and offsets of a RocketMQ broker, which it gives alike over the wire and in its files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use duemq_client::Client;
use duemq_host::config::Config;
use duemq_host::storage::FileSystem;
use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, TOOLS_GROUP, check_name, check_topic_name};
use duemq_model::record::Record;
use duemq_model::state::{GroupConfig, PERM_INHERIT, TopicConfig};
use duemq_model::units::TopicId;
use duemq_remoting::bodies::{GroupSettings, TopicSettings};
use duemq_remoting::codes::request;
use duemq_remoting::fastjson;
use duemq_remoting::retry_policy::RetryPolicy;
use serde::Deserialize;

/// The group by which RocketMQ works off its transactions.
pub const TRANSACTION_GROUP: &str = "CID_RMQ_SYS_TRANS";
/// A topic of half messages, of which only RocksDB knows whether they are settled.
pub const ROCKSDB_HALF_TOPIC: &str = "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC";
/// The start of the names of the topics that RocketMQ keeps for RocksDB.
pub const ROCKSDB_TOPIC_PREFIX: &str = "RMQ_SYS_ROCKSDB_";
/// After a cluster's name, this makes the topic of its replies to requests.
pub const REPLY_TOPIC_SUFFIX: &str = "_REPLY_TOPIC";

/// The JSON in which a broker lists its topics, or its groups.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConfigTables {
    topic_config_table: BTreeMap<String, TopicSettings>,
    subscription_group_table: BTreeMap<String, GroupSettings>,
}

/// Every topic of a running broker, by name.
pub fn all_topics(client: &mut Client) -> Result<BTreeMap<String, TopicSettings>> {
    Ok(client.call(request::ALL_TOPICS, &[], &[])?.json_body::<ConfigTables>()?.topic_config_table)
}

/// Every consumer group of a running broker, by name.
pub fn all_groups(client: &mut Client) -> Result<BTreeMap<String, GroupSettings>> {
    Ok(client.call(request::ALL_GROUPS, &[], &[])?.json_body::<ConfigTables>()?.subscription_group_table)
}

/// The JSON in which RocketMQ keeps offsets: the consumers' by `topic@group`, and the levels' by number.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OffsetTable<K: Ord, V> {
    pub offset_table: BTreeMap<K, V>,
}

/// One group's offset in each queue of one topic.
type QueueOffsets = BTreeMap<u16, i64>;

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

/// What a RocketMQ broker knows besides its messages, as far as it is the users' own.
#[derive(Default)]
pub struct BrokerMetadata {
    /// The users' topics, by name.
    pub topics: BTreeMap<String, TopicConfig>,
    /// The retry topics of POP consumers, by RocketMQ's name for them.
    pub pop_retries: BTreeMap<String, PopRetry>,
    /// The users' consumer groups.
    pub groups: Vec<GroupSettings>,
    /// Committed offsets by topic and group, also those of RocketMQ's own.
    offsets: BTreeMap<(String, String), QueueOffsets>,
    /// Sentences on what cannot be carried over.
    pub notes: Vec<String>,
}

impl BrokerMetadata {
    /// Asks a running broker.
    pub fn fetch(client: &mut Client) -> Result<BrokerMetadata> {
        let mut fetch = |code| client.call(code, &[], &[]).map(|reply| reply.body.into_owned());
        let topics = fetch(request::ALL_TOPICS)?;
        let groups = fetch(request::ALL_GROUPS)?;
        let offsets = fetch(request::ALL_OFFSETS)?;
        BrokerMetadata::parse(&topics, &groups, &offsets, &BTreeSet::new())
    }

    /// Reads RocketMQ's three JSON documents. `used` are the topics that are known to have had messages.
    pub fn parse(
        topics: &[u8],
        groups: &[u8],
        offsets: &[u8],
        used: &BTreeSet<String>,
    ) -> Result<BrokerMetadata> {
        let topics: ConfigTables = fastjson::from_slice(topics).context("cannot read the topics")?;
        let groups: ConfigTables = fastjson::from_slice(groups).context("cannot read the groups")?;
        let offsets: OffsetTable<String, QueueOffsets> =
            fastjson::from_slice(offsets).context("cannot read the offsets")?;
        let tables = ConfigTables { topic_config_table: topics.topic_config_table, ..groups };

        let mut metadata = BrokerMetadata::default();
        for (key, offsets) in offsets.offset_table {
            if let Some((topic, group)) = key.split_once('@') {
                metadata.offsets.insert((topic.into(), group.into()), offsets);
            }
        }
        metadata.add_topics(&tables, used)?;
        for group in tables.subscription_group_table.into_values() {
            if !is_system_group(&group.group_name) {
                check_name("group", &group.group_name, limits::GROUP_NAME)?;
                metadata.groups.push(group);
            }
        }
        Ok(metadata)
    }

    /// Takes from the groups the settings that the broker of `config` would refuse, and notes each.
    pub fn fit_groups_to(&mut self, config: &Config) {
        // If this user cannot read the store, the broker's refusal says what to do.
        let is_old_store = config.store.format(&FileSystem).is_ok_and(|format| format < Record::LEASE_FORMAT);
        for group in &mut self.groups {
            let name = &group.group_name;
            if let Some(Err(error)) = group.group_retry_policy.as_ref().map(RetryPolicy::backoff) {
                self.notes.push(format!("The retry policy of the group {name} is left out: {error}."));
                group.group_retry_policy = None;
            }
            if !is_old_store {
                continue;
            }
            let GroupConfig { is_ordered, backoff, .. } = group.config();
            for (is_set, setting) in
                [(is_ordered, "consumeMessageOrderly"), (backoff.is_some(), "retry policy")]
            {
                if is_set {
                    self.notes.push(format!(
                        "The {setting} of the group {name} is left out, because it needs store format 4: \
                         run `duemq upgrade-store`, and set it again."
                    ));
                }
            }
            group.consume_message_orderly = false;
            group.group_retry_policy = None;
        }
    }

    fn add_topics(&mut self, tables: &ConfigTables, used: &BTreeSet<String>) -> Result<()> {
        let mut ordered = Vec::new();
        for topic in tables.topic_config_table.values() {
            let name = &topic.topic_name;
            if self.is_system_topic(topic, tables, used) {
                continue;
            }
            if let Some(retry) = self.pop_retry_of(topic, tables) {
                check_name("group", &retry.group, limits::GROUP_NAME)?;
                self.pop_retries.insert(name.clone(), retry);
                // `%RETRY%a_b` can be the ordinary retry topic of a group `a_b` as well.
                if !tables.subscription_group_table.contains_key(&name[RETRY_PREFIX.len()..]) {
                    continue;
                }
            }
            self.check_supported(topic)?;
            self.topics.insert(name.clone(), topic.config());
            if topic.order {
                ordered.push(name.as_str());
            }
        }
        if !ordered.is_empty() {
            self.notes.push(format!(
                "These topics have order=true. The name server's ORDER_TOPIC_CONFIG has to name the new \
                 broker: {}.",
                ordered.join(", ")
            ));
        }
        Ok(())
    }

    /// Whether RocketMQ has made the topic for itself, and no user has adopted it.
    fn is_system_topic(&self, topic: &TopicSettings, tables: &ConfigTables, used: &BTreeSet<String>) -> bool {
        let name = &topic.topic_name;
        let topics = &tables.topic_config_table;
        if check_topic_name(name).is_err_and(|error| error.is_reserved())
            || name.starts_with(ROCKSDB_TOPIC_PREFIX)
        {
            return true;
        }
        // RocketMQ makes a template and a reply topic for every cluster, and for every broker a template
        // with one queue.
        let is_named_for_a_cluster = topics.contains_key(&format!("{name}{REPLY_TOPIC_SUFFIX}"));
        let is_template =
            topic.perm & PERM_INHERIT != 0 && (is_named_for_a_cluster || topic.read_queue_nums == 1);
        let is_for_replies = name
            .strip_suffix(REPLY_TOPIC_SUFFIX)
            .and_then(|cluster| topics.get(cluster))
            .is_some_and(|cluster| cluster.perm & PERM_INHERIT != 0);
        let is_unused = (is_template || name == "BenchmarkTest") && !used.contains(name);
        let is_read = self.offset_owners(name).next().is_some();
        (is_unused || is_for_replies) && !is_read
    }

    fn check_supported(&self, topic: &TopicSettings) -> Result<()> {
        let name = &topic.topic_name;
        check_topic_name(name)?;
        ensure!(
            (1..=limits::QUEUES_PER_TOPIC).contains(&topic.config().queue_count()),
            "the topic {name} needs 1 to {} queues",
            limits::QUEUES_PER_TOPIC
        );
        let is_compacted =
            topic.attributes.get("cleanup.policy").is_some_and(|policy| policy == "COMPACTION");
        ensure!(!is_compacted, "the topic {name} is compacted, which duemq cannot do");
        for group in self.groups_of(name) {
            check_name("group", group, limits::GROUP_NAME)?;
        }
        Ok(())
    }

    /// A POP retry topic is named `%RETRY%group_topic`, or with `enableRetryTopicV2`, `%RETRY%group+topic`.
    fn pop_retry_of(&self, settings: &TopicSettings, tables: &ConfigTables) -> Option<PopRetry> {
        let name = &settings.topic_name;
        let both = name.strip_prefix(RETRY_PREFIX)?;
        // Names may hold a `_` too. RocketMQ gives the group an offset when it makes the topic, which tells
        // the possible splits apart. Failing that, both parts have to exist.
        let splits = || both.match_indices('_').map(|(at, _)| (&both[..at], &both[at + 1..]));
        let by_offset = || splits().find(|&(group, _)| self.readers(name).any(|reader| reader == group));
        let is_group = |group: &str| tables.subscription_group_table.contains_key(group);
        let is_topic = |topic: &str| tables.topic_config_table.contains_key(topic);
        let by_names =
            || splits().find(|&(group, topic)| !is_group(both) && is_group(group) && is_topic(topic));
        let (group, topic) = both.split_once('+').or_else(by_offset).or_else(by_names)?;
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
    pub fn is_user_topic(&self, topic: &str) -> bool {
        self.topics.contains_key(topic) || self.pop_retries.contains_key(topic)
    }

    /// Every group that has an offset in the topic, RocketMQ's own among them.
    fn offset_owners<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self.offsets.range((topic.to_string(), String::new())..).map(|(key, _)| key);
        keys.take_while(move |(other, _)| other == topic).map(|(_, group)| group.as_str())
    }

    /// The users' groups that have an offset in the topic.
    ///
    /// A group that broadcasts through a proxy is among them as `group@broadcast`.
    pub fn readers<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        self.offset_owners(topic).filter(|group| !is_system_group(group))
    }

    /// The readers whose offsets are their group's own, and so are carried over.
    pub fn groups_of<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        self.readers(topic).filter(|reader| !reader.ends_with("@broadcast"))
    }

    /// The offset that a group has committed in a queue, if any.
    pub fn committed(&self, topic: &str, group: &str, queue: u16) -> Option<u64> {
        let offsets = self.offsets.get(&(topic.into(), group.into()))?;
        u64::try_from(*offsets.get(&queue)?).ok()
    }

    /// The next offset that a group reads. One that has committed none has read nothing.
    pub fn offset(&self, topic: &str, group: &str, queue: u16) -> u64 {
        self.committed(topic, group, queue).unwrap_or(0)
    }

    /// The lowest offset of the topic's readers, if it has any.
    pub fn slowest_offset(&self, topic: &str, queue: u16) -> Option<u64> {
        self.readers(topic).map(|group| self.offset(topic, group, queue)).min()
    }
}

/// Whether the group is one of RocketMQ's own.
fn is_system_group(group: &str) -> bool {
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

/// How many of `offsets` are `first` or higher.
pub fn count_from(first: u64, offsets: &Range<u64>) -> u64 {
    offsets.end.saturating_sub(first.max(offsets.start))
}
