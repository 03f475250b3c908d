//! Creating, changing and deleting consumer groups.

use std::collections::BTreeSet;

use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, TOOLS_GROUP, check_name};
use duemq_model::record::Record;
use duemq_model::state::{GroupConfig, TopicConfig};

use super::topics;
use crate::context::{Context, Handled};
use crate::error::{Error, Limit};
use crate::reply::Reply;
use crate::session::Caller;

/// These exist whatever `autoCreateSubscriptionGroup` says.
const BUILT_IN_GROUPS: [&str; 2] = [TOOLS_GROUP, "duemq-consume"];

/// A group's settings, which are the usual ones if it may be created.
pub fn find(context: &Context, name: &str) -> Result<GroupConfig, Error> {
    match context.state().groups.get(name) {
        Some(&config) => Ok(config),
        None if context.live.auto_create_groups || BUILT_IN_GROUPS.contains(&name) => {
            Ok(GroupConfig::default())
        }
        None => Err(Error::GroupNotCreated(name.into())),
    }
}

/// Says whether the group exists now.
pub fn create_if_allowed(context: &mut Context, name: &str) -> Result<bool, Limit> {
    let Ok(config) = find(context, name) else { return Ok(false) };
    store(context, name, config)?;
    Ok(true)
}

/// A group's settings. The group exists afterwards.
pub fn find_or_create(context: &mut Context, name: &str) -> Result<GroupConfig, Error> {
    check_name("group", name, limits::GROUP_NAME)?;
    let config = find(context, name)?;
    store(context, name, config)?;
    Ok(config)
}

fn store(context: &mut Context, name: &str, config: GroupConfig) -> Result<(), Limit> {
    let groups = &context.state().groups;
    match groups.get(name) {
        Some(stored) if *stored == config => {}
        None if groups.len() >= limits::GROUPS => return Err(Limit::Groups),
        _ => context.journal.append_twice(&Record::Group { name, config }),
    }
    Ok(())
}

/// Creates or changes groups. If one of them is refused, none is set.
pub fn set_groups(context: &mut Context, caller: Caller, groups: &[(String, GroupConfig)]) -> Handled {
    if groups.len() > limits::CONFIGS_PER_REQUEST {
        return Err(Limit::ConfigsInRequest.into());
    }
    let state = context.state();
    let mut names = BTreeSet::new();
    let mut usage = topics::Usage::of(&state.topics);
    let mut retry_topics = Vec::new();
    for (name, config) in groups {
        check(context, name, config)?;
        if !names.insert(name) {
            return Err(Error::GroupListedTwice(name.clone()));
        }
        if let Some(retries) = state.topics.named(&format!("{RETRY_PREFIX}{name}")) {
            let resized = with_retry_queues(retries, config.retry_queues);
            usage.change(Some(retries), &resized)?;
            retry_topics.push(resized);
        }
    }
    let new_count = names.iter().filter(|name| !state.groups.contains_key(name.as_str())).count();
    if new_count > 0 && state.groups.len() + new_count > limits::GROUPS {
        return Err(Limit::Groups.into());
    }

    for (name, config) in groups {
        store(context, name, *config)?;
        log::info!("the group {name} is set to {config:?}");
    }
    for topic in retry_topics {
        topics::store(context, topic)?;
    }
    context.succeed(caller, Reply::Done)
}

fn check(context: &Context, name: &str, config: &GroupConfig) -> Handled {
    check_name("group", name, limits::GROUP_NAME)?;
    if config.max_retries < 0 {
        return Err(Error::NegativeRetries);
    }
    if config.retry_queues > limits::QUEUES_PER_TOPIC {
        return Err(Limit::RetryQueues.into());
    }
    let format = context.journal.format();
    if format < Record::LEASE_FORMAT {
        if config.is_ordered {
            return Err(Error::GroupNeedsUpgrade { setting: "an ordered group", format });
        }
        if config.backoff.is_some() {
            return Err(Error::GroupNeedsUpgrade { setting: "a retry policy", format });
        }
    }
    Ok(())
}

fn with_retry_queues(retries: &TopicConfig, queues: u16) -> TopicConfig {
    TopicConfig {
        // Retries that are in a queue already must stay readable.
        read_queues: retries.read_queues.max(queues),
        write_queues: queues.max(1),
        ..retries.clone()
    }
}

pub fn delete_group(context: &mut Context, caller: Caller, name: &str, with_offsets: bool) -> Handled {
    let state = context.state();
    if state.groups.contains_key(name) || state.offsets.contains_key(name) {
        log::warn!(
            "the group {name} is deleted, and its offsets {}",
            if with_offsets { "too" } else { "are kept" }
        );
        context.journal.append_twice(&Record::DeleteGroup { name, with_offsets });
        context.statistics.forget_group(name);
    }
    context.succeed(caller, Reply::Done)
}
