//! Creating, changing and deleting consumer groups.

use std::ops::Bound;

use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, TOOLS_GROUP, check_name};
use duemq_model::record::Record;
use duemq_model::state::{GroupConfig, TopicConfig};
use duemq_remoting::bodies::GroupSettings;
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::long_requests::write_json;
use crate::net::Caller;

const BUILT_IN_GROUPS: [&str; 2] = [TOOLS_GROUP, "duemq-consume"];

impl Broker {
    pub(super) fn group(&self, name: &str) -> Result<GroupConfig, Refusal> {
        let usual =
            (self.config.auto_create_groups || BUILT_IN_GROUPS.contains(&name)).then(GroupConfig::default);
        let missing = || {
            Refusal::new(
                result::NO_SUCH_GROUP,
                format!("the group {name:?} does not exist, and autoCreateSubscriptionGroup is false"),
            )
        };
        self.ledger.state().groups.get(name).copied().or(usual).ok_or_else(missing)
    }

    /// Says whether it exists now.
    pub(super) fn create_group_if_allowed(&mut self, name: &str) -> Result<bool, Refusal> {
        self.group(name).map_or(Ok(false), |config| self.store_group(name, config).map(|()| true))
    }

    fn store_group(&mut self, name: &str, config: GroupConfig) -> Handled {
        let groups = &self.ledger.state().groups;
        match groups.get(name) {
            Some(stored) if *stored == config => {}
            None if groups.len() >= limits::GROUPS => {
                return Err(Refusal::new(
                    result::OVER_LIMIT,
                    format!("the broker has {} groups, which is the limit", limits::GROUPS),
                ));
            }
            _ => self.append_twice(&Record::Group { name, config }),
        }
        Ok(())
    }

    pub(super) fn update_group(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let settings: GroupSettings = frame.json_body()?;
        let (name, config) = (&settings.group_name, settings.config());
        check_name("group", name, limits::GROUP_NAME)?;
        if config.retry_queues > limits::QUEUES_PER_TOPIC || config.max_retries < 0 {
            let cause = format!(
                "a group has 0 or more retries, and up to {} queues for them",
                limits::QUEUES_PER_TOPIC
            );
            let code = if config.max_retries < 0 { result::ERROR } else { result::OVER_LIMIT };
            return Err(Refusal::new(code, cause));
        }
        self.store_group(name, config)?;
        log::info!("the group {name} is set to {config:?}");
        if let Some(retries) = self.ledger.state().topics.named(&format!("{RETRY_PREFIX}{name}")) {
            // Retries that are in a queue already must stay readable.
            let (read_queues, write_queues) =
                (retries.read_queues.max(config.retry_queues), config.retry_queues.max(1));
            self.store_topic(TopicConfig { read_queues, write_queues, ..retries.clone() })?;
        }
        self.succeed(caller, &[], &[])
    }

    pub(super) fn delete_group(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let name = frame.text("groupName")?;
        self.log_offsets();
        let with_offsets = ["removeOffset", "cleanOffset"].iter().any(|key| frame.get(key) == Some("true"));
        if self.ledger.state().groups.contains_key(name) || self.ledger.state().offsets.contains_key(name) {
            log::warn!(
                "the group {name} is deleted, and its offsets {}",
                if with_offsets { "too" } else { "are kept" }
            );
            self.append_twice(&Record::DeleteGroup { name, with_offsets });
            self.rates.forget_group(name);
        }
        self.succeed(caller, &[], &[])
    }

    pub(super) fn group_config(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let name = frame.text("group")?;
        self.succeed_with_json(caller, &GroupSettings::new(name, self.group(name)?))
    }

    pub(super) fn all_groups(&mut self, caller: Caller) -> Handled {
        let opening = format!(r#"{{"dataVersion":{},"subscriptionGroupTable":{{"#, self.data_version());
        let mut after = Bound::Unbounded;
        self.answer_with_list(caller, opening, "}}", move |broker, out| {
            let rest = (after.as_ref(), Bound::Unbounded);
            let (name, &config) = broker.ledger.state().groups.range::<String, _>(rest).next()?;
            after = Bound::Excluded(name.clone());
            write_json(out, name);
            out.push(b':');
            write_json(out, &GroupSettings::new(name, config));
            Some(())
        });
        Ok(())
    }
}
