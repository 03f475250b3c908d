//! Verdicts on a message that has reached its queue, one for each group.

use std::time::Duration;

use duemq_model::diagnostics::{Denial, GroupDiagnostics, Puller, Selection, SubscriptionVariant};
use duemq_model::entry::IndexId;
use duemq_model::link::Role;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{TAGS, tags};
use duemq_model::sql;
use duemq_model::state::{AdvanceReason, OffsetHistoryEntry, PERM_READ};
use duemq_store::index::Index;

use super::Inquiry;
use super::trail::{Arrival, Trail};
use super::verdict::{Kind, Verdict};
use crate::context::{local_time, quoted, span};
use crate::sight::{Say, Sight, say};

/// Stock clients commit every five seconds.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// A lite pull consumer commits only between its polls, which may be long.
const PULLER_STUCK_AFTER: Duration = Duration::from_secs(120);

/// One group, and a message in one of its queues.
pub struct Case<'a> {
    pub inquiry: &'a Inquiry<'a>,
    pub trail: &'a Trail<'a>,
    pub arrival: Arrival,
    pub readers: &'a GroupDiagnostics,
}

impl Case<'_> {
    pub fn judge(&self) -> Verdict {
        let verdict = self.judge_progress();
        let twins = self.readers.shared_ids.iter().map(|shared| Say::of_shared_id(self.group(), shared));
        Verdict { say: twins.fold(verdict.say, Say::and), ..verdict }
    }

    fn judge_progress(&self) -> Verdict {
        let (Arrival { queue, offset, .. }, state) = (self.arrival, &self.sight().state);
        let committed = state.offset(self.group(), queue);
        if committed > Some(offset) {
            return self.passed(state.history_entry(self.group(), queue, offset));
        }
        let puller = self.readers.puller.as_ref();
        self.denied()
            .or_else(|| self.forbidden())
            .or_else(|| self.unserved())
            .or_else(|| self.mismatched(puller.is_some()))
            .unwrap_or_else(|| self.under_way(committed, puller))
    }

    fn sight(&self) -> &Sight {
        self.inquiry.sight
    }

    fn group(&self) -> &str {
        &self.readers.group
    }

    fn topic(&self) -> &str {
        self.sight().topic_name(self.arrival.queue.topic)
    }

    fn lag_command(&self) -> String {
        format!("{} group lag -g {}", self.sight().duemq, quoted(self.group()))
    }

    fn rewind_command(&self) -> String {
        let (group, topic) = (quoted(self.group()), quoted(self.topic()));
        let time = quoted(&local_time(self.arrival.time));
        // In another queue, the same time could lie ahead of the group.
        format!(
            "{} group reset -g {group} -t {topic} --queue {} --to {time}",
            self.sight().duemq,
            self.arrival.queue.id
        )
    }

    /// The group's offset is beyond the message.
    fn passed(&self, stint: Option<&OffsetHistoryEntry>) -> Verdict {
        let rewind = say!(
            "Moving the group back gives it this message, and all since in its queue.",
            "把消费组的位点回拨后，它会收到这条消息以及同一队列中之后的所有消息。"
        );
        if let Some(OffsetHistoryEntry {
            reason: passage @ (AdvanceReason::StartedPast | AdvanceReason::Reset),
            began,
            offsets,
            ..
        }) = stint
        {
            let (at, start) = (local_time(*began), offsets.end);
            let (kind, say) = match passage {
                AdvanceReason::Reset => (
                    Kind::SkippedByReset,
                    say!(
                        "The group was moved past it at {at}, to offset {start}.",
                        "消费组的位点于 {at} 被重置到 {start}，跳过了它。"
                    ),
                ),
                _ => (
                    Kind::StartedPast,
                    say!(
                        "The group started after it, at offset {start}, at {at}.",
                        "消费组于 {at} 从位点 {start} 开始消费，在它之后。"
                    ),
                ),
            };
            return Verdict::new(kind, say.and(rewind)).mended_by(self.rewind_command());
        }
        let then = stint
            .filter(|stint| !stint.filter.is_empty())
            .map(|stint| Selection { expression: stint.filter.clone(), is_sql: stint.is_sql });
        if let Some(exclusion) =
            then.clone().or_else(|| self.selection_now()).and_then(|selection| self.exclusion(&selection))
        {
            let (kind, say) = match self.disagreement() {
                Some(disagreement) => (Kind::SubscriptionsDiffer, exclusion.and(disagreement)),
                None if then.is_some() => (
                    Kind::FilteredOut,
                    exclusion.and(say!(
                        "Correct the filter if that is wrong.",
                        "如果这不是本意，请修改过滤条件。"
                    )),
                ),
                None => (
                    Kind::FilteredOut,
                    exclusion.and(say!(
                        "The filter that it had at the time is not known.",
                        "它当时使用的过滤条件已无从得知。"
                    )),
                ),
            };
            return Verdict::new(kind, say.and(rewind)).mended_by(self.rewind_command());
        }
        let unsure = say!(
            "Its filter at the time is not on record, and may have left it out.",
            "它当时的过滤条件没有记录，这条消息可能被过滤掉了。"
        );
        let say = match stint.map(|stint| &stint.client).filter(|client| !client.is_empty()) {
            Some(client) if then.is_some() => say!(
                "The client {client} consumed it, and committed its offset.",
                "客户端 {client} 已消费它并提交了位点。"
            ),
            Some(client) => {
                say!("The client {client} has committed its offset.", "客户端 {client} 已提交它的位点。")
                    .and(unsure)
            }
            None => say!("The group has committed its offset.", "消费组已提交它的位点。").and(unsure),
        };
        Verdict::new(Kind::Committed, say)
    }

    fn selection_now(&self) -> Option<Selection> {
        match &self.readers.subscriptions[..] {
            [only] => only.subscription.clone(),
            [] => {
                let stored = self.sight().state.sql_filters.get(&(self.group().into(), self.topic().into()));
                stored.map(|sql| Selection { expression: sql.clone(), is_sql: true })
            }
            _ => None,
        }
    }

    fn exclusion(&self, Selection { expression, is_sql }: &Selection) -> Option<Say> {
        if *is_sql {
            let excludes =
                sql::parse(expression).is_ok_and(|filter| !filter.matches(self.trail.message.properties));
            return excludes.then(|| {
                say!(
                    "The group's SQL filter {expression:?} does not match it.",
                    "消费组的 SQL 过滤条件 {expression:?} 与它不匹配。"
                )
            });
        }
        let tag = self.trail.property(TAGS).unwrap_or_default();
        let excludes = tags(expression).next().is_some() && !tags(expression).any(|wanted| wanted == tag);
        excludes.then(|| {
            say!(
                "Its tag is {tag:?}, and the group's filter {expression:?} leaves that out.",
                "它的 tag 是 {tag:?}，不在消费组的过滤条件 {expression:?} 之内。"
            )
        })
    }

    fn disagreement(&self) -> Option<Say> {
        let describe = |SubscriptionVariant { subscription, clients }: &SubscriptionVariant| {
            let clients = clients.join(", ");
            match subscription.as_ref().map(|selection| &selection.expression) {
                Some(filter) => say!("{clients}: {filter:?}.", "{clients}：{filter:?}。"),
                None => say!("{clients}: not this topic.", "{clients}：未订阅该主题。"),
            }
        };
        let opening = say!("The group's members subscribe to different things.", "消费组成员的订阅不一致。");
        let advice = say!(
            "Each queue goes to one member, whatever that wants. Give all the same subscriptions, or each its own group.",
            "每个队列只分给一个成员，不论它订阅了什么。请让所有成员订阅一致，或分成不同的消费组。"
        );
        (self.readers.subscriptions.len() > 1 && !self.readers.broadcasts)
            .then(|| self.readers.subscriptions.iter().map(describe).fold(opening, Say::and).and(advice))
    }

    fn denied(&self) -> Option<Verdict> {
        let (Denial { time, from, cause }, group) = (self.readers.denied.as_ref()?, self.group());
        let at = local_time(*time);
        let say = say!(
            "The group {group} asked from {from} at {at}, and was {cause}. The message is waiting in its queue.",
            "消费组 {group} 于 {at} 从 {from} 发起的请求被 ACL 拒绝（{cause}）。消息仍在队列中。"
        );
        Some(Verdict::new(Kind::Denied, say).mended_by(format!("{} acl show", self.sight().duemq)))
    }

    fn forbidden(&self) -> Option<Verdict> {
        let Sight { state, config, duemq, .. } = self.sight();
        let (topic, settings) = (state.topics.get(self.arrival.queue.topic)?, state.groups.get(self.group()));
        let (name, group, queue) = (&topic.name, quoted(self.group()), self.arrival.queue.id);
        let change_topic = format!("{duemq} topic change -t {}", quoted(name));
        let (say, command) = if config.perm & PERM_READ == 0 {
            let command =
                format!("mqadmin updateBrokerConfig -b {} -k brokerPermission -v 6", self.inquiry.broker);
            (
                say!(
                    "brokerPermission closes the broker to readers.",
                    "brokerPermission 禁止读取这个 Broker。"
                ),
                command,
            )
        } else if topic.perm & PERM_READ == 0 {
            (
                say!("The topic {name} is closed to readers.", "主题 {name} 不可读。"),
                format!("{change_topic} --readable true"),
            )
        } else if queue >= topic.read_queues {
            let count = topic.read_queues;
            (
                say!(
                    "It is in queue {queue}, and consumers read only the first {count}.",
                    "它在队列 {queue} 中，而消费者只读前 {count} 个队列。"
                ),
                format!("{change_topic} --queues {}", queue + 1),
            )
        } else if settings.is_some_and(|settings| !settings.can_consume) {
            (
                say!("The group may not consume.", "该消费组被禁止消费。"),
                format!("{duemq} group change -g {group} --consume true"),
            )
        } else if self.readers.broadcasts && settings.is_some_and(|settings| !settings.can_broadcast) {
            (
                say!("The group may not broadcast.", "该消费组被禁止广播消费。"),
                format!("{duemq} group change -g {group} --broadcast true"),
            )
        } else if settings.is_none() && !config.auto_create_groups {
            (
                say!(
                    "The group does not exist, and autoCreateSubscriptionGroup is false.",
                    "消费组不存在，且 autoCreateSubscriptionGroup 为 false。"
                ),
                format!("{duemq} group create -g {group}"),
            )
        } else {
            return None;
        };
        Some(Verdict::new(Kind::MayNotRead, say).mended_by(command))
    }

    fn unserved(&self) -> Option<Verdict> {
        let blocked = [(Role::Ingest, Kind::BrokerDown), (Role::Delivery, Kind::DeliveryDown)]
            .into_iter()
            .find_map(|(role, kind)| {
                let process = Some(self.sight().process(role)).filter(|process| !process.is_up())?;
                Some(
                    Verdict::new(
                        kind,
                        say!(
                            "It is in its queue, and no pull is answered.",
                            "消息已在队列中，但拉取请求无人应答。"
                        ),
                    )
                    .because(self.sight().trouble(&process)),
                )
            });
        blocked.or_else(|| {
            let say = say!(
                "It is in its queue, and ingest is too slow to say who reads that.",
                "消息已在队列中，但 ingest 没能及时回答谁在消费。"
            );
            self.inquiry
                .ingest
                .has_failed()
                .then(|| Verdict::new(Kind::DiskSlow, say).mended_by("iostat -x 1".into()))
        })
    }

    fn mismatched(&self, is_pulling: bool) -> Option<Verdict> {
        let (topic, factions) = (self.topic(), &self.readers.subscriptions);
        let has_read_topic = self.sight().state.has_offsets_in(self.group(), self.arrival.queue.topic);
        let verdict = if let Some(disagreement) = self.disagreement() {
            Verdict::new(Kind::SubscriptionsDiffer, disagreement)
        } else if let Some(exclusion) = self.selection_now().and_then(|selection| self.exclusion(&selection))
        {
            Verdict::new(Kind::FilteredOut, exclusion)
        } else if is_pulling || factions.iter().any(|faction| faction.subscription.is_some()) {
            return None;
        } else if !factions.is_empty() {
            Verdict::new(
                Kind::NotSubscribed,
                say!(
                    "The group is online, and does not subscribe to {topic}.",
                    "消费组在线，但没有订阅 {topic}。"
                ),
            )
        } else if !has_read_topic && self.sight().state.groups.contains_key(self.group()) {
            Verdict::new(
                Kind::GroupOffline,
                say!(
                    "No consumer of the group is connected, and it has no offset in {topic}. It has not read that topic, its offsets were dropped, or it broadcasts.",
                    "消费组没有在线的消费者，在 {topic} 上也没有位点。它没有读过这个主题，或位点已被删除，或者是广播模式。"
                ),
            )
        } else if has_read_topic {
            Verdict::new(
                Kind::GroupOffline,
                say!(
                    "No consumer of the group is connected. Start one: the message is waiting in its queue.",
                    "消费组没有在线的消费者。消息仍在队列中，请启动一个消费者。"
                ),
            )
        } else {
            let say = say!("The broker knows no group with this name.", "Broker 没有这个名字的消费组。");
            return Some(
                Verdict::new(Kind::NotSubscribed, say)
                    .mended_by(format!("{} group list", self.sight().duemq)),
            );
        };
        Some(verdict.mended_by(self.lag_command()))
    }

    fn under_way(&self, committed: Option<u64>, puller: Option<&Puller>) -> Verdict {
        let Arrival { queue, offset, .. } = self.arrival;
        if self.readers.broadcasts {
            let say = say!(
                "The group broadcasts. Each member keeps its offsets on its own disk, so the broker cannot tell who has it.",
                "该消费组是广播模式，位点保存在各成员本地，Broker 无法得知谁已消费。"
            );
            return Verdict::new(Kind::Broadcast, say);
        }
        let next = committed
            .or(puller.map(|puller| puller.first))
            .unwrap_or(0)
            .max(self.sight().state.topics.span(queue).start);
        let (ahead, id) = (offset.saturating_sub(next), queue.id);
        let Some(Puller { client, reached, stalled_ms: standing_ms, .. }) = puller else {
            let say = say!(
                "No member is pulling queue {id}, where it has {ahead} message{} before it. Members share out the queues every 20 s.",
                "没有成员在拉取队列 {id}，它前面还有 {ahead} 条消息。成员每 20 秒重新分配一次队列。",
                ahead
            );
            return Verdict::new(Kind::Behind, say).mended_by(self.lag_command());
        };
        let standing = Duration::from_millis(*standing_ms);
        let patience = if self.readers.commits_by_itself { PULLER_STUCK_AFTER } else { STUCK_AFTER };
        if self.readers.subscriptions.is_empty() {
            let say = say!(
                "A client at {client} pulls its queue, and has not said what it subscribes to. After a restart of ingest, that takes up to 30 s.",
                "{client} 上的客户端正在拉取它所在的队列，但还没有上报订阅。ingest 重启后，这最多需要 30 秒。"
            );
            Verdict::new(Kind::NoHeartbeat, say).mended_by(self.lag_command())
        } else if next > offset {
            let say = say!(
                "The client {client} started after it, at offset {next}.",
                "客户端 {client} 从位点 {next} 开始消费，在它之后。"
            );
            Verdict::new(Kind::StartedPast, say).mended_by(self.rewind_command())
        } else if *reached > next && standing >= patience {
            self.stuck(client, next, &span(standing), *reached > offset)
        } else if *reached > offset {
            Verdict::new(
                Kind::InProgress,
                say!(
                    "The client {client} has been given it, and has not committed it yet.",
                    "客户端 {client} 已拉取它，尚未提交位点。"
                ),
            )
        } else {
            let say = say!(
                "The client {client} is {ahead} message{} behind it in queue {id}.",
                "客户端 {client} 在队列 {id} 中落后它 {ahead} 条消息。",
                ahead
            );
            Verdict::new(Kind::Behind, say).mended_by(self.lag_command())
        }
    }

    fn stuck(&self, client: &str, at: u64, standing: &str, is_given: bool) -> Verdict {
        let index = Index { store: self.sight().log.store(), id: IndexId::Queue(self.arrival.queue) };
        let position = index.entry(at).ok().flatten().map(|entry| entry.position).unwrap_or_default();
        let (id, ahead) = (OffsetId::new(self.inquiry.broker, position), self.arrival.offset - at);
        let id = id.as_str();
        let say = match ahead {
            0 => say!(
                "The client {client} has had this very message for {standing}, and has not committed it.",
                "客户端 {client} 处理这条消息已有 {standing}，仍未提交。"
            ),
            _ => say!(
                "The client {client} has been stuck for {standing} on the message {id}, {ahead} before this one.",
                "客户端 {client} 在消息 {id} 上卡了 {standing}，它在这条消息之前 {ahead} 条。"
            ),
        };
        let advice =
            say!("See what its threads are doing, or restart it.", "请查看它的线程在做什么，或重启它。");
        let names = quoted(&self.sight().config.network.name_service(self.inquiry.broker.ip()));
        let given = (is_given && ahead > 0).then(|| {
            say!(
                "It has been given this one too. If it has processed it, a restart will repeat it.",
                "这条消息也已被它拉取；如果已经处理过，重启后会重复消费。"
            )
        });
        Verdict::new(Kind::Stuck, say.and(given).and(advice))
            .mended_by(format!("mqadmin consumerStatus -n {names} -g {} -s", quoted(self.group())))
    }
}
