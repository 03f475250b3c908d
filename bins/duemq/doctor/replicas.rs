//! Whether the broker would survive the loss of a machine.

use indicatif::HumanBytes;

use super::{Check, Finding, Severity};
use crate::sight::{Sight, say};

pub fn examine(sight: &Sight) -> Vec<Finding> {
    let Some(standing) = &sight.standing else { return Vec::new() };
    let (settings, mut found) = (&sight.config.replication, Vec::new());
    match (&standing.trouble, standing.is_leader) {
        (Some(cause), true) => found.push((
            Severity::Critical,
            say!(
                "The broker refuses requests and releases nothing: {cause}.",
                "Broker 正在拒绝请求，也不投放消息：{cause}。"
            ),
        )),
        (Some(cause), false) => found.push((
            Severity::Critical,
            say!("This follower copies nothing: {cause}.", "本从节点没有在复制：{cause}。"),
        )),
        (None, false)
            if !standing.is_in_sync
                && (settings.etcd.is_some() || !standing.is_whole || standing.lag_bytes > 64 << 20) =>
        {
            let lag = HumanBytes(standing.lag_bytes);
            found.push((
                Severity::Warning,
                say!("This follower is catching up, with {lag} to go.", "本从节点正在追赶，还差 {lag}。"),
            ));
        }
        (None, true)
            if settings.is_required() && !standing.followers.iter().any(|follower| follower.is_in_sync) =>
        {
            found.push((
                Severity::Warning,
                say!(
                    "No follower is in sync, so this host has the only copy of what is new.",
                    "没有同步中的从节点，新数据只有本机这一份。"
                ),
            ));
        }
        _ => {}
    }
    for follower in standing.followers.iter().filter(|follower| !follower.is_in_sync) {
        let (address, lag) = (follower.address, HumanBytes(follower.lag_bytes));
        found.push((
            Severity::Warning,
            match follower.is_connected {
                true => say!(
                    "The follower {address} is catching up, with {lag} to go.",
                    "从节点 {address} 正在追赶，还差 {lag}。"
                ),
                false => say!("The follower {address} is silent.", "从节点 {address} 没有响应。"),
            },
        ));
    }
    if let Some(cause) = &standing.etcd_trouble {
        found.push((
            Severity::Warning,
            say!("There can be no failover now: {cause}.", "当前无法故障转移：{cause}。"),
        ));
    }
    if standing.is_leader && settings.replica_of.is_some() {
        found.push((
            Severity::Note,
            say!(
                "This broker was promoted. Remove replicaOf from broker.conf.",
                "本 Broker 已被提升为主节点，请从 broker.conf 中删除 replicaOf。"
            ),
        ));
    }
    found
        .into_iter()
        .map(|(severity, say)| {
            Check::Replicas.finds(severity, (say, format!("{} cluster status", sight.duemq)))
        })
        .collect()
}
