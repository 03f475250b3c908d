//! Whether a group's pulls are allowed, and whether anybody serves them.

use duemq_admin::text::{local_time, shell_quote};
use duemq_model::diagnostics::DeniedGroup;
use duemq_model::link::Role;
use duemq_model::state::PERM_READ;

use super::case::GroupCase;
use crate::localized::{Problem, localized};
use crate::view::SHOW_DISK_LOAD;
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict if the ACL has lately kept the group from the topic.
pub fn denied_by_acl(case: &GroupCase) -> Option<Verdict> {
    let DeniedGroup { time, from, cause } = case.diagnostics.denied.as_ref()?;
    let group = case.group;
    let at = local_time(*time);
    let text = localized!(
        "The group {group} asked from {from} at {at}, and was {cause}. The message is waiting in its queue.",
        "消费组 {group} 于 {at} 从 {from} 发起的请求被 ACL 拒绝（{cause}）。消息仍在队列中。"
    );
    Some(Verdict::new(VerdictKind::Denied, text).with_command(case.view.command("acl show")))
}

/// The verdict if a setting of the broker, the topic or the group forbids reading the message.
pub fn forbidden_by_settings(case: &GroupCase) -> Option<Verdict> {
    let problem = closed_broker(case).or_else(|| closed_queue(case)).or_else(|| closed_group(case))?;
    Some(Verdict::new(VerdictKind::MayNotRead, problem.text).with_command(problem.command))
}

fn closed_broker(case: &GroupCase) -> Option<Problem> {
    if case.view.config.perm & PERM_READ != 0 {
        return None;
    }
    let text = localized!(
        "brokerPermission closes the broker to readers.",
        "brokerPermission 禁止读取这个 Broker。"
    );
    let address = case.context.address;
    Some(Problem::new(text, format!("mqadmin updateBrokerConfig -b {address} -k brokerPermission -v 6")))
}

fn closed_queue(case: &GroupCase) -> Option<Problem> {
    let topic = case.view.state.topics.get(case.place.queue.topic)?;
    let name = &topic.name;
    let change_topic = case.view.command(format!("topic change -t {}", shell_quote(name)));
    if topic.perm & PERM_READ == 0 {
        let text = localized!("The topic {name} is closed to readers.", "主题 {name} 不可读。");
        return Some(Problem::new(text, format!("{change_topic} --readable true")));
    }
    let queue = case.place.queue.id;
    let count = topic.read_queues;
    if queue >= count {
        let text = localized!(
            "It is in queue {queue}, and consumers read only the first {count}.",
            "它在队列 {queue} 中，而消费者只读前 {count} 个队列。"
        );
        return Some(Problem::new(text, format!("{change_topic} --queues {}", queue + 1)));
    }
    None
}

fn closed_group(case: &GroupCase) -> Option<Problem> {
    let view = case.view;
    let group = shell_quote(case.group);
    match view.state.groups.get(case.group) {
        Some(settings) if !settings.can_consume => {
            let text = localized!("The group may not consume.", "该消费组被禁止消费。");
            Some(Problem::new(text, view.command(format!("group change -g {group} --consume true"))))
        }
        Some(settings) if !settings.can_broadcast && case.diagnostics.broadcasts => {
            let text = localized!("The group may not broadcast.", "该消费组被禁止广播消费。");
            Some(Problem::new(text, view.command(format!("group change -g {group} --broadcast true"))))
        }
        None if !view.config.auto_create_groups => {
            let text = localized!(
                "The group does not exist, and autoCreateSubscriptionGroup is false.",
                "消费组不存在，且 autoCreateSubscriptionGroup 为 false。"
            );
            Some(Problem::new(text, view.command(format!("group create -g {group}"))))
        }
        _ => None,
    }
}

/// The verdict if a process that pulls need is not up, or if ingest is too slow to respond.
pub fn unserved(case: &GroupCase) -> Option<Verdict> {
    let needed = [(Role::Ingest, VerdictKind::BrokerDown), (Role::Delivery, VerdictKind::DeliveryDown)];
    for (role, kind) in needed {
        let process = case.view.process(role);
        if !process.is_up() {
            let text = localized!(
                "It is in its queue, and no pull is answered.",
                "消息已在队列中，但拉取请求无人应答。"
            );
            return Some(Verdict::new(kind, text).because(case.view.process_problem(&process)));
        }
    }
    if case.context.ingest.has_failed() {
        let text = localized!(
            "It is in its queue, and ingest is too slow to say who reads that.",
            "消息已在队列中，但 ingest 没能及时回答谁在消费。"
        );
        return Some(Verdict::new(VerdictKind::DiskSlow, text).with_command(SHOW_DISK_LOAD));
    }
    None
}
