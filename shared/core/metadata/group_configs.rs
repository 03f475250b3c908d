//! Creating, changing and deleting consumer groups.

use duemq_model::limits;
use duemq_model::names::{RETRY_PREFIX, TOOLS_GROUP, check_name};
use duemq_model::record::Record;
use duemq_model::state::{GroupConfig, TopicConfig};

use super::topics;
use crate::consume::leases;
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

/// Creates or changes groups. If one of them is not valid, none is set.
pub fn set_groups(context: &mut Context, caller: Caller, groups: &[(String, GroupConfig)]) -> Handled {
    if groups.len() > limits::CONFIGS_PER_REQUEST {
        return Err(Limit::ConfigsInRequest.into());
    }
    for (name, config) in groups {
        check(context, name, config)?;
    }
    let stored = &context.state().groups;
    let new_count = groups.iter().filter(|(name, _)| !stored.contains_key(name)).count();
    if new_count > 0 && stored.len() + new_count > limits::GROUPS {
        return Err(Limit::Groups.into());
    }
    for (name, config) in groups {
        set_group(context, name, *config)?;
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
    if config.backoff.is_some() && leases::require_format(context).is_err() {
        return Err(Error::RetryPolicyNeedsUpgrade { format: context.journal.format() });
    }
    Ok(())
}

fn set_group(context: &mut Context, name: &str, mut config: GroupConfig) -> Result<(), Limit> {
    // Admin tools set this for consumers that pull, too, so it is no reason to refuse the rest.
    if config.is_ordered
        && let Err(error) = leases::require_format(context)
    {
        log::warn!("the group {name} is not stored as ordered: {error}");
        config.is_ordered = false;
    }
    store(context, name, config)?;
    log::info!("the group {name} is set to {config:?}");
    if let Some(retries) = context.state().topics.named(&format!("{RETRY_PREFIX}{name}")) {
        let changed = TopicConfig {
            // Retries that are in a queue already must stay readable.
            read_queues: retries.read_queues.max(config.retry_queues),
            write_queues: config.retry_queues.max(1),
            ..retries.clone()
        };
        topics::store(context, changed)?;
    }
    Ok(())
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
