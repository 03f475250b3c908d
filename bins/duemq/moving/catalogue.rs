//! The topics, groups and offsets of a RocketMQ broker, which it gives alike over the wire and in its files.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use duemq::limits;
use duemq::state::{PERM_INHERIT, TopicConfig};
use duemq::wire::bodies::{GroupSettings, TopicSettings};
use duemq::wire::client::Client;
use duemq::wire::codes::{request, result};
use duemq::wire::names::{check_name, check_topic_name};
use duemq::wire::{TOOLS_GROUP, fastjson};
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

pub struct Catalogue {
    /// Without RocketMQ's own.
    pub topics: BTreeMap<String, TopicConfig>,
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
        )
    }

    pub fn parse(topics: &[u8], groups: &[u8], offsets: &[u8]) -> Result<Catalogue> {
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
            let is_reserved =
                check_topic_name(name).is_err_and(|refusal| refusal.code == result::NO_PERMISSION);
            let is_for_replies = name
                .strip_suffix("_REPLY_TOPIC")
                .and_then(|cluster| topics.get(cluster))
                .is_some_and(|cluster| cluster.perm & PERM_INHERIT != 0);
            !is_reserved
                && !name.starts_with("RMQ_SYS_ROCKSDB_")
                && (!(is_template || is_for_replies || name == "BenchmarkTest") || is_read(name))
        };
        let (mut catalogue, mut ordered) = (
            Catalogue {
                topics: BTreeMap::new(),
                groups: Vec::new(),
                offsets: BTreeMap::new(),
                notes: Vec::new(),
            },
            Vec::new(),
        );
        for topic in topics.values().filter(|topic| is_users(topic)) {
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
        let keyed = offsets.offset_table.into_iter().filter_map(|(key, offsets)| {
            Some((key.split_once('@').map(|(topic, group)| (topic.into(), group.into()))?, offsets))
        });
        catalogue.offsets = keyed.collect();
        Ok(catalogue)
    }

    /// The users' groups that have an offset in the topic.
    pub fn readers<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self.offsets.range((topic.to_string(), String::new())..).map(|(key, _)| key);
        keys.take_while(move |(other, _)| other == topic)
            .map(|(_, group)| group.as_str())
            .filter(|group| !is_rocketmqs(group))
    }

    /// A group that has none in this queue has read nothing there.
    pub fn offset(&self, topic: &str, group: &str, queue: u16) -> u64 {
        let offset = self.offsets.get(&(topic.into(), group.into())).and_then(|offsets| offsets.get(&queue));
        offset.map_or(0, |&offset| offset.max(0) as u64)
    }
}

fn is_rocketmqs(group: &str) -> bool {
    let prefixes = ["CID_RMQ_SYS_", "CID_ONS", "CID_DefaultHeartBeatSyncerTopicGroup", "CID_SYS_RMQ_"];
    [TOOLS_GROUP, "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP"].contains(&group)
        || prefixes.iter().any(|prefix| group.starts_with(prefix))
}
