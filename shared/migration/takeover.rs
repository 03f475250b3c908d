//! Makes this broker ready to take over from a running RocketMQ broker: its topics, groups and offsets.

use anyhow::{Context, Result, ensure};
use duemq_admin::connection::connect;
use duemq_admin::requests::update_group;
use duemq_client::Client;
use duemq_host::config::Config;
use duemq_model::levels::LevelTable;
use duemq_model::state::{PERM_WRITE, TopicConfig};
use duemq_remoting::bodies::TopicSettings;
use duemq_remoting::frame::Kind;
use serde::Serialize;

use crate::metadata::{BrokerMetadata, all_groups, all_topics};
use crate::progress::progress_bar;
use crate::remote::{RemoteBroker, RemoteSettings, stored_offset};

/// The settings that are worth a note if the two brokers differ in them.
const COMPARED_SETTINGS: [&str; 5] = [
    "autoCreateTopicEnable",
    "autoCreateSubscriptionGroup",
    "fileReservedTime",
    "maxMessageSize",
    "aclEnable",
];

/// What was copied, or would be. The fields' names are part of `--json`.
#[derive(Default, Serialize)]
pub struct TakeoverReport {
    /// The name of the RocketMQ broker.
    pub from: String,
    pub dry_run: bool,
    /// The topics that were new here, or different.
    pub topics: Vec<String>,
    /// The same for consumer groups.
    pub groups: Vec<String>,
    /// How many pairs of a group and a queue now start at the queue's first message.
    pub offsets: u64,
    pub notes: Vec<String>,
}

/// Copies the topics and groups of `old` to the broker of `config`. Running it again changes nothing.
pub fn prepare(config: &Config, mut old: RemoteBroker, dry_run: bool) -> Result<TakeoverReport> {
    ensure!(
        old.name != config.broker_name,
        "both brokers have the brokerName {}, and clients could not tell their queues apart: \
         give duemq another",
        old.name
    );
    let mut client = connect(config)?;
    let mut notes =
        compare_settings(&RemoteSettings::read(&mut old.client)?, &RemoteSettings::read(&mut client)?)?;
    let mut metadata = BrokerMetadata::fetch(&mut old.client)?;
    metadata.fit_groups_to(config);
    notes.extend(metadata.notes.iter().cloned());

    let report = TakeoverReport { from: old.name, dry_run, notes, ..TakeoverReport::default() };
    let mut copier = MetadataCopier { client, metadata: &metadata, report };
    copier.copy_all()?;
    Ok(copier.report)
}

/// Returns a note on each setting that differs. Level tables that differ are an error.
fn compare_settings(old: &RemoteSettings, new: &RemoteSettings) -> Result<Vec<String>> {
    let table_of = |settings: &RemoteSettings| {
        let text =
            settings.text("messageDelayLevel").context("a broker does not tell its messageDelayLevel")?;
        anyhow::Ok(text.parse::<LevelTable>()?)
    };
    let theirs = table_of(old)?;
    let ours = table_of(new)?;
    ensure!(
        theirs == ours,
        "the level tables differ ({}); make this one the same with: duemq levels set --remap \"{theirs}\"",
        ours.changes_from(&theirs).join(", ")
    );
    let mut notes = Vec::new();
    for key in COMPARED_SETTINGS {
        if let Some((theirs, ours)) = old.text(key).zip(new.text(key))
            && theirs != ours
        {
            notes.push(format!("{key} is {theirs} there, and {ours} here."));
        }
    }
    Ok(notes)
}

/// Notes each difference in its report, and removes it unless the report is of a dry run.
struct MetadataCopier<'a> {
    /// A connection to the new broker.
    client: Client,
    metadata: &'a BrokerMetadata,
    report: TakeoverReport,
}

impl MetadataCopier<'_> {
    fn copy_all(&mut self) -> Result<()> {
        let metadata = self.metadata;
        let progress = progress_bar("Copying", (metadata.topics.len() + metadata.groups.len()) as u64)?;
        let topics_here = all_topics(&mut self.client)?;
        let groups_here = all_groups(&mut self.client)?;
        for group in progress.wrap_iter(metadata.groups.iter()) {
            if groups_here.get(&group.group_name).is_none_or(|here| here.config() != group.config()) {
                self.report.groups.push(group.group_name.clone());
                if !self.report.dry_run {
                    update_group(&mut self.client, group)?;
                }
            }
        }
        for topic in progress.wrap_iter(metadata.topics.values()) {
            self.copy_topic(topic, topics_here.get(&topic.name).map(TopicSettings::config))?;
        }
        progress.finish_and_clear();
        Ok(())
    }

    fn copy_topic(&mut self, there: &TopicConfig, here: Option<TopicConfig>) -> Result<()> {
        let perm_here = here.as_ref().map_or(0, |here| here.perm);
        let topic = TopicConfig {
            // Queues that have messages must stay readable.
            read_queues: there.read_queues.max(here.as_ref().map_or(0, |here| here.read_queues)),
            // Closing the old broker to senders must not close this one.
            perm: there.perm | (perm_here & PERM_WRITE),
            ..there.clone()
        };
        let differs = here.as_ref() != Some(&topic);
        if differs {
            self.report.topics.push(topic.name.clone());
        }
        if !differs || self.report.dry_run {
            return self.start_groups(&topic);
        }
        // A new topic stays closed until its groups have their offsets, so that none can start past the
        // first messages.
        self.client.set_topic(&TopicConfig { perm: perm_here, ..topic.clone() })?;
        self.start_groups(&topic)?;
        self.client.set_topic(&topic)?;
        Ok(())
    }

    /// Gives the topic's groups offset 0 in each queue where they have none.
    fn start_groups(&mut self, topic: &TopicConfig) -> Result<()> {
        for group in self.metadata.groups_of(&topic.name) {
            for queue in 0..topic.read_queues {
                if stored_offset(&mut self.client, group, &topic.name, queue)?.is_some() {
                    continue;
                }
                self.report.offsets += 1;
                if !self.report.dry_run {
                    self.client.commit(Kind::Request, group, &topic.name, queue, 0)?;
                }
            }
        }
        Ok(())
    }
}
