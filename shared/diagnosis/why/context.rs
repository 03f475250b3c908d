//! What every step of an explanation is handed: the question, the store and ingest.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use duemq_admin::message::offset_id;
use duemq_model::diagnostics::{GROUPS_PER_RESPONSE, GroupDiagnostics, GroupDiagnosticsRequest, MessageName};
use duemq_model::keys::{self, KeyHash};
use duemq_model::names::group_of;
use duemq_model::record::Record;
use duemq_model::units::{Position, Queue, TopicId};
use duemq_remoting::codes::request;

use super::history::MessageHistory;
use super::search::LogSearch;
use crate::ingest::IngestProbe;
use crate::view::StoreView;

/// One question, and the broker that it is put to.
pub struct WhyContext<'a> {
    pub view: &'a StoreView,
    /// The address in the broker's ids.
    pub address: SocketAddr,
    /// The id or the key that is asked for.
    pub name: &'a MessageName,
    /// The only consumer group to give a verdict for.
    pub group: Option<&'a str>,
    pub ingest: IngestProbe,
    /// How many records a search may read beyond the key index.
    pub scanned_records_max: usize,
}

impl<'a> WhyContext<'a> {
    /// The position that the question names, if it is one of this broker's own ids.
    pub fn position_asked_for(&self) -> Option<Position> {
        let MessageName::Id(id) = self.name else { return None };
        self.view.state.position_of(self.address, id)
    }

    /// The hashes under which the key index has the messages that are asked for.
    pub fn hashes_asked_for(&self) -> Vec<KeyHash> {
        match self.name {
            MessageName::Id(_) if self.position_asked_for().is_some() => Vec::new(),
            MessageName::Id(id) => {
                [id, &id.to_uppercase(), &id.to_lowercase()].map(|id| self.hash_of_id(id)).into()
            }
            MessageName::Key { topic, key } => {
                self.topics_named(topic).map(|topic| self.hash_of_key(topic, key)).collect()
            }
        }
    }

    /// A deleted topic keeps its name for as long as it has pending messages, so a name can have several ids.
    fn topics_named(&self, name: &str) -> impl Iterator<Item = TopicId> {
        let state = &self.view.state;
        let deleted =
            state.deleted_topics.iter().filter(move |(_, deleted)| *deleted == name).map(|(&id, _)| id);
        deleted.chain(state.topics.named(name).map(|topic| topic.id))
    }

    /// The key index's hash of a client's id.
    pub fn hash_of_id(&self, id: &str) -> KeyHash {
        keys::of_id(self.view.log.store().secret, id)
    }

    /// The key index's hash of a business key in a topic.
    pub fn hash_of_key(&self, topic: TopicId, key: &str) -> KeyHash {
        keys::of_key(self.view.log.store().secret, topic, key)
    }

    /// Whether the key index has the message under any of `hashes`.
    pub fn has_any_hash(&self, history: &MessageHistory, hashes: &[KeyHash]) -> bool {
        let mut has_any = false;
        keys::for_each_hash(self.view.log.store().secret, &Record::Message(history.message), |hash| {
            has_any |= hashes.contains(&hash) || hashes.contains(&keys::undelayed(hash));
        });
        has_any
    }

    /// A search that wants nothing yet.
    pub fn empty_search(&self) -> LogSearch<'a> {
        let addresses = Vec::from_iter(self.view.state.addresses_in_ids(self.address));
        LogSearch::new(&self.view.log, addresses, self.scanned_records_max)
    }

    /// A search for what is asked for, which has yet to be run.
    pub fn new_search(&self) -> LogSearch<'a> {
        let mut search = self.empty_search();
        if let Some(position) = self.position_asked_for() {
            search.add_position(position);
        }
        for hash in self.hashes_asked_for() {
            match self.name {
                MessageName::Id(_) => search.add_id(hash),
                MessageName::Key { .. } => search.add_key(hash),
            }
        }
        search
    }

    /// The broker's id of a message.
    pub fn id_of(&self, history: &MessageHistory) -> String {
        offset_id(self.address, history.position)
    }

    /// The name of the topic that a message was sent to.
    pub fn topic_of(&self, history: &MessageHistory) -> &'a str {
        self.view.topic_name(history.message.queue.topic)
    }

    /// The group whose retry or dead letter a message is. Any other message has none.
    pub fn retry_group_of(&self, history: &MessageHistory) -> Option<&'a str> {
        group_of(self.topic_of(history))
    }

    /// What ingest knows of `group`, or of every group that reads `queue`.
    ///
    /// Without ingest, only the names of the groups that have an offset are known.
    pub fn group_diagnostics(&self, queue: Queue, group: Option<&str>) -> Vec<GroupDiagnostics> {
        let question = GroupDiagnosticsRequest { queue, group: group.map(String::from) };
        if let Some(diagnostics) = self.ingest.request(request::GROUP_DIAGNOSTICS, &question) {
            return diagnostics;
        }
        let state = &self.view.state;
        let groups: BTreeSet<&str> = match group {
            Some(group) => [group].into(),
            None => state
                .offsets
                .keys()
                .map(String::as_str)
                .filter(|group| state.has_offsets_in(group, queue.topic))
                .collect(),
        };
        groups
            .into_iter()
            .take(GROUPS_PER_RESPONSE)
            .map(|group| GroupDiagnostics { group: group.into(), ..GroupDiagnostics::default() })
            .collect()
    }
}
