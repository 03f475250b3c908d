//! Verdicts on a message that has not reached its queue.

use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::properties::{KEYS, PRODUCER_GROUP, REPLACE_KEY};
use duemq_model::record::CloseReason;
use duemq_model::state::TicketState;
use duemq_model::units::Position;

use super::trail::Trail;
use super::verdict::{Kind, Verdict};
use super::{Inquiry, absent};
use crate::context::{local_time, quoted, span};
use crate::sight::{Health, OVERDUE_AFTER, Say, say};

impl Inquiry<'_> {
    pub(super) fn judge_parked(&self, trail: &Trail, (parked, opened_at): (Parked, Position)) -> Verdict {
        let (state, topic) = (&self.sight.state, trail.message.queue.topic);
        match (state.ticket_state(parked.ticket), trail.close) {
            (TicketState::Pending, _) if state.topics.get(topic).is_none() => self.topic_deleted(),
            (TicketState::Pending, _) if parked.ticket.lane == Lane::HALF => self.open_transaction(trail),
            (TicketState::Pending, _) => self.pending(trail, parked, opened_at),
            (_, Some((reason, time))) => self.closed(trail, reason, &local_time(time)),
            // Only the record of it has expired.
            (TicketState::Cancelled, None) => Verdict::new(
                Kind::Cancelled,
                say!(
                    "It was withdrawn, and the record that says when and how is gone.",
                    "消息已被撤回，记载时间和方式的记录已不存在。"
                ),
            ),
            _ if self.sight.log.segment_at(opened_at).is_none_or(|segment| segment.name.compacted) => {
                absent::expired(self.sight)
            }
            _ => {
                let say = say!(
                    "It is no longer pending, and the record that says why cannot be read. It may never arrive.",
                    "它已不再等待投放，但说明原因的记录无法读取，它可能不会到达。"
                );
                Verdict::new(Kind::Damaged, say).mended_by(format!("{} verify", self.sight.duemq))
            }
        }
    }

    pub(super) fn topic_deleted(&self) -> Verdict {
        Verdict::new(
            Kind::TopicDeleted,
            say!("Its topic was deleted, and the message with it.", "它的主题已被删除，消息随之删除。"),
        )
    }

    fn closed(&self, trail: &Trail, reason: CloseReason, at: &str) -> Verdict {
        match reason {
            CloseReason::Cancelled => Verdict::new(
                Kind::Cancelled,
                say!("It was cancelled at {at}, and will never arrive.", "消息于 {at} 被取消，不会再投递。"),
            ),
            CloseReason::RolledBack => Verdict::new(
                Kind::RolledBack,
                say!("Its producer rolled the transaction back at {at}.", "生产者于 {at} 回滚了事务。"),
            ),
            CloseReason::TopicDeleted => self.topic_deleted(),
            CloseReason::Exported => Verdict::new(
                Kind::Exported,
                say!(
                    "It was exported at {at}, and another broker releases it. Ask that one.",
                    "消息已于 {at} 导出，将由另一个 Broker 投放，请向它查询。"
                ),
            ),
            CloseReason::Damaged => absent::damaged(self.sight, trail.position),
            CloseReason::Replaced => {
                let verdict = Verdict::new(
                    Kind::Replaced,
                    say!(
                        "A newer message with its key replaced it at {at}.",
                        "消息于 {at} 被相同 key 的新消息替换。"
                    ),
                );
                let key = trail
                    .property(REPLACE_KEY)
                    .or(trail.property(KEYS))
                    .and_then(|keys| keys.split_whitespace().next());
                let topic = quoted(self.sight.topic_name(trail.message.queue.topic));
                verdict.mended_by(format!(
                    "{} why -t {topic} --key={}",
                    self.sight.duemq,
                    quoted(key.unwrap_or_default())
                ))
            }
        }
    }

    fn open_transaction(&self, trail: &Trail) -> Verdict {
        let (group, age) = (
            trail.property(PRODUCER_GROUP).unwrap_or_default(),
            span(self.sight.now.since(trail.message.stored)),
        );
        let say = say!(
            "Its transaction has been open for {age}. The broker asks a producer of the group {group} how it ended, whenever one is online. Start one, or withdraw the message.",
            "事务已有 {age} 未提交也未回滚。只要生产者组 {group} 有成员在线，Broker 就会回查。请启动一个生产者，或撤回这条消息。"
        );
        Verdict::new(Kind::TransactionOpen, say).mended_by(format!(
            "{} cancel {}",
            self.sight.duemq,
            self.id_of(trail)
        ))
    }

    fn pending(&self, trail: &Trail, Parked { ticket, entry }: Parked, opened_at: Position) -> Verdict {
        let (sight, due) = (self.sight, local_time(entry.time));
        let brake = sight
            .brake(ticket.lane)
            .map(|brake| (brake, sight.state.brakes.is_paused(ticket.lane)))
            .or_else(|| {
                let of_topic =
                    sight.state.brakes.topics.get(&entry.queue.topic).filter(|brake| brake.paused)?;
                Some((sight.brake(of_topic.lane)?, true))
            });
        if entry.time <= sight.now {
            let late = span(sight.now.since(entry.time));
            let is_due =
                say!("It has been due since {due}, for {late}.", "消息自 {due} 起到期，已过 {late}。");
            return match brake {
                Some((brake, is_paused)) => {
                    Verdict::new(if is_paused { Kind::Paused } else { Kind::Throttled }, is_due)
                        .because(brake)
                }
                None => {
                    let (kind, cause, command) = self.cause_of_lateness(Parked { ticket, entry }, opened_at);
                    Verdict::new(kind, is_due).because((cause, command))
                }
            };
        }
        if entry.time <= sight.now + sight.clock_held_back() {
            let step = span(sight.clock_held_back());
            let say = say!(
                "It is due at {due}, but the clock has leapt {step} ahead and is not followed. Correct the clock, or accept the leap.",
                "消息应于 {due} 到期，但系统时钟向前跳了 {step}，Broker 没有跟随。请校正时钟，或接受这次跳变。"
            );
            return Verdict::new(Kind::HeldByClock, say).mended_by(format!("{} clock accept", sight.duemq));
        }
        let left = span(entry.time.since(sight.now));
        let verdict = if trail.moves.iter().any(|moved| moved.is_reschedule()) {
            Verdict::new(
                Kind::Rescheduled,
                say!(
                    "It was rescheduled, and waits until {due}, in {left}.",
                    "消息已改期，将等到 {due}，还有 {left}。"
                ),
            )
        } else {
            Verdict::new(
                Kind::Waiting,
                say!("It waits until {due}, in {left}.", "消息将等到 {due}，还有 {left}。"),
            )
        };
        let scheduler =
            Some(sight.process(Role::Scheduler(ticket.lane))).filter(|scheduler| !scheduler.is_up());
        match brake
            .filter(|&(_, is_paused)| is_paused)
            .map(|(brake, _)| brake)
            .or(scheduler.map(|scheduler| sight.trouble(&scheduler)))
        {
            Some(obstacle) => verdict.because(obstacle),
            None => verdict.mended_by(format!("{} reschedule {} --now", sight.duemq, self.id_of(trail))),
        }
    }

    fn cause_of_lateness(
        &self,
        Parked { ticket, entry }: Parked,
        opened_at: Position,
    ) -> (Kind, Say, String) {
        let sight = self.sight;
        let [ingest, dispatcher, scheduler] =
            [Role::Ingest, Role::Dispatcher, Role::Scheduler(ticket.lane)].map(|role| sight.process(role));
        let blame = |kind, process| {
            let (say, command) = sight.trouble(process);
            (kind, say, command)
        };
        let (levels, lane) = (format!("{} levels", sight.duemq), ticket.lane);
        match () {
            () if !ingest.is_up() && !sight.processes.ingest_waits_for_disk() => {
                blame(Kind::BrokerDown, &ingest)
            }
            () if sight.processes.sync_wait() >= OVERDUE_AFTER => {
                let wait = span(sight.processes.sync_wait());
                let say = say!(
                    "The disk is slow: a sync of the log has taken {wait} so far.",
                    "磁盘很慢：一次日志同步已耗时 {wait}。"
                );
                (Kind::DiskSlow, say, "iostat -x 1".into())
            }
            () if scheduler.state == Health::Stuck => blame(Kind::SchedulerFrozen, &scheduler),
            () if !scheduler.is_up() => blame(Kind::SchedulerDown, &scheduler),
            () if !dispatcher.is_up() => blame(Kind::NotIndexed, &dispatcher),
            () if sight.now.since(entry.time) < OVERDUE_AFTER => {
                (Kind::Waiting, say!("It is being released.", "正在投放。"), levels)
            }
            () if opened_at >= sight.indexed => (
                Kind::NotIndexed,
                say!("The dispatcher has not got to it yet.", "dispatcher 还没有为它建立索引。"),
                levels,
            ),
            () => {
                let pending = sight.state.pending_in(lane);
                let say = say!(
                    "The scheduler of lane {lane} is working off a backlog, with {pending} pending.",
                    "通道 {lane} 的调度器正在处理积压，共有 {pending} 条待投放。"
                );
                (Kind::SchedulerBehind, say, levels)
            }
        }
    }
}
