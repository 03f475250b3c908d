//! Whether the broker would survive the loss of a machine.

use duemq_model::replication::ReplicaStatus;
use duemq_model::units::MIB;
use indicatif::HumanBytes;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;

/// Without etcd, a follower may be meant to trail its leader, so only a larger lag than this is a finding.
const FOLLOWER_LAG_BYTES_MAX: u64 = 64 * MIB;

/// Checks this replica, its followers and its connection to etcd.
pub fn examine(view: &StoreView) -> Vec<Finding> {
    let Some(status) = &view.replica_status else { return Vec::new() };
    let own = if status.is_leader { as_leader(view, status) } else { as_follower(view, status) };
    let mut findings = Vec::from_iter(own);
    for follower in status.followers.iter().filter(|follower| !follower.is_in_sync) {
        let address = follower.address;
        let lag = HumanBytes(follower.lag_bytes);
        let text = if follower.is_connected {
            localized!(
                "The follower {address} is catching up, with {lag} to go.",
                "从节点 {address} 正在追赶，还差 {lag}。"
            )
        } else {
            localized!("The follower {address} is silent.", "从节点 {address} 没有响应。")
        };
        findings.push(finding(view, Severity::Warning, text));
    }
    if let Some(cause) = &status.etcd_trouble {
        let text = localized!("There can be no failover now: {cause}.", "当前无法故障转移：{cause}。");
        findings.push(finding(view, Severity::Warning, text));
    }
    if status.is_leader && view.config.replication.replica_of.is_some() {
        let text = localized!(
            "This broker was promoted. Remove replicaOf from broker.conf.",
            "本 Broker 已被提升为主节点，请从 broker.conf 中删除 replicaOf。"
        );
        findings.push(finding(view, Severity::Note, text));
    }
    findings
}

fn as_leader(view: &StoreView, status: &ReplicaStatus) -> Option<Finding> {
    if let Some(cause) = &status.trouble {
        let text = localized!(
            "The broker refuses requests and releases nothing: {cause}.",
            "Broker 正在拒绝请求，也不投放消息：{cause}。"
        );
        return Some(finding(view, Severity::Critical, text));
    }
    let has_follower_in_sync = status.followers.iter().any(|follower| follower.is_in_sync);
    if has_follower_in_sync || !view.config.replication.is_required() {
        return None;
    }
    let text = localized!(
        "No follower is in sync, so this host has the only copy of what is new.",
        "没有同步中的从节点，新数据只有本机这一份。"
    );
    Some(finding(view, Severity::Warning, text))
}

fn as_follower(view: &StoreView, status: &ReplicaStatus) -> Option<Finding> {
    if let Some(cause) = &status.trouble {
        let text = localized!("This follower copies nothing: {cause}.", "本从节点没有在复制：{cause}。");
        return Some(finding(view, Severity::Critical, text));
    }
    let may_trail = view.config.replication.etcd.is_none()
        && status.is_whole
        && status.lag_bytes <= FOLLOWER_LAG_BYTES_MAX;
    if status.is_in_sync || may_trail {
        return None;
    }
    let lag = HumanBytes(status.lag_bytes);
    let text =
        localized!("This follower is catching up, with {lag} to go.", "本从节点正在追赶，还差 {lag}。");
    Some(finding(view, Severity::Warning, text))
}

/// For a follower whose leader has not answered a request that was passed on to it.
pub fn silent_leader(view: &StoreView) -> Finding {
    let text = localized!(
        "The leader does not answer requests. Look at its own console or duemq doctor there.",
        "主节点没有应答请求。请查看它的控制台，或在该主机上运行 duemq doctor。"
    );
    finding(view, Severity::Critical, text)
}

fn finding(view: &StoreView, severity: Severity, text: LocalizedText) -> Finding {
    DoctorCheck::Replicas.finds(severity, text, view.command("cluster status"))
}
