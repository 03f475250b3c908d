//! All about one message: its timeline with those of its retries, and the verdicts.

use std::collections::BTreeSet;
use std::time::Duration;

use duemq_host::clock::wall_time;
use duemq_model::entry::IndexId;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::names::{DEAD_LETTER_PREFIX, UNSETTLED_TOPIC, group_of};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{KEYS, ORIGINAL_ID, TAGS, UNIQUE_KEY};
use duemq_model::units::Time;
use duemq_store::index::Index;
use serde::Serialize;

use super::queued::Case;
use super::timeline::{self, Event, Note};
use super::trail::{Arrival, Trail};
use super::verdict::{Kind, Verdict};
use super::{Inquiry, absent};
use crate::context::{body_of, key_list, local_time, quoted};
use crate::sight::say;

const BODY_SHOWN: u64 = 256;
/// That of the stock clients.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default, Serialize)]
pub struct Story {
    /// Absent if the log does not have it.
    pub message: Option<Summary>,
    pub timeline: Vec<Event>,
    pub notes: Vec<Note>,
    pub verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
pub struct Summary {
    pub msg_id: String,
    pub offset_msg_id: String,
    pub topic: String,
    pub tag: Option<String>,
    pub keys: Vec<String>,
    /// Its start. Bytes that are not UTF-8 show as U+FFFD.
    pub body: String,
    pub is_pending: bool,
}

impl From<Verdict> for Story {
    fn from(verdict: Verdict) -> Story {
        Story { verdicts: vec![verdict], ..Story::default() }
    }
}

impl Inquiry<'_> {
    pub(super) fn id_of(&self, trail: &Trail) -> String {
        OffsetId::new(self.broker, trail.position).as_str().into()
    }

    /// The group whose retry or dead letter it is.
    pub(super) fn owner(&self, trail: &Trail) -> Option<&str> {
        group_of(self.sight.topic_name(trail.message.queue.topic))
    }

    fn is_copy_of(&self, copy: &Trail, original: &Trail) -> bool {
        if self.owner(copy).is_none() {
            return false;
        }
        let origin = |trail: &Trail| {
            trail.property(ORIGINAL_ID).and_then(|id| self.sight.state.position_of(self.broker, id))
        };
        let is_related = match origin(copy) {
            Some(delivered) => {
                original.arrival.is_some_and(|arrival| arrival.position == delivered)
                    || origin(original) == Some(delivered)
            }
            // A consumer sent this copy itself. Of the sends with its id, it is of one that had arrived.
            None => {
                copy.property(UNIQUE_KEY).is_some_and(|id| Some(id) == original.property(UNIQUE_KEY))
                    && original.arrival.is_some_and(|arrival| arrival.position < copy.position)
                    && body_of(&copy.message, BODY_SHOWN) == body_of(&original.message, BODY_SHOWN)
            }
        };
        is_related && copy.position > original.position
    }

    /// What a retry or a dead letter is a copy of, oldest first. Any other message has none.
    pub(super) fn originals_of<'t>(
        &self,
        copy: &Trail,
        all: &'t [Trail<'t>],
    ) -> impl Iterator<Item = &'t Trail<'t>> {
        let candidates = if self.owner(copy).is_some() { all } else { &[] };
        candidates.iter().filter(move |original| self.is_copy_of(copy, original))
    }

    fn note_on_copies(&self, copies: &[&Trail], all: &[Trail]) -> Option<Note> {
        let sends = self.originals_of(copies.last()?, all).filter(|original| self.owner(original).is_none());
        (sends.take(2).count() == 2).then(|| Note {
            note: "retry_ambiguous",
            say: say!(
                "The retry does not say which of several sends with this id it is of, and is shown with each.",
                "这个 ID 被发送过多次，无法确定重试属于哪一次，因此每一次都显示了它。"
            ),
        })
    }

    pub(super) fn story(&self, trail: &Trail, all: &[Trail]) -> Story {
        let is_asked_for = |copy: &Trail| self.group.is_none_or(|group| Some(group) == self.owner(copy));
        let copies: Vec<_> =
            all.iter().filter(|copy| self.is_copy_of(copy, trail) && is_asked_for(copy)).collect();
        let mut timeline: Vec<_> =
            [trail].iter().chain(&copies).flat_map(|trail| timeline::of(self.sight, trail)).collect();
        timeline.sort_by_key(|event| event.time);
        let summary = Summary {
            msg_id: trail.property(UNIQUE_KEY).map_or_else(|| self.id_of(trail), String::from),
            offset_msg_id: self.id_of(trail),
            topic: self.sight.topic_name(trail.message.queue.topic).into(),
            tag: trail.property(TAGS).map(String::from),
            keys: key_list(trail.property(KEYS)),
            body: String::from_utf8_lossy(&body_of(&trail.message, BODY_SHOWN)).into(),
            is_pending: trail.ticket.is_some_and(|(parked, _)| self.sight.state.is_open(parked.ticket)),
        };
        let mut notes = timeline::notes_on_level(self.sight, trail);
        notes.extend(self.note_on_copies(&copies, all));
        let verdicts = self.verdicts(trail, &copies);
        notes.extend(self.note_on_a_fresh_start(&verdicts));
        Story { message: Some(summary), timeline, notes, verdicts }
    }

    /// Ingest learns who is connected from heartbeats.
    fn note_on_a_fresh_start(&self, verdicts: &[Verdict]) -> Option<Note> {
        let started = self.sight.processes.ingest().counter(Counter::StartedMillis);
        let is_fresh = wall_time().since(Time::from_millis(started as i64)) < HEARTBEAT_INTERVAL;
        let misses_consumers =
            verdicts.iter().any(|verdict| matches!(verdict.verdict, Kind::NoGroup | Kind::GroupOffline));
        (is_fresh && misses_consumers).then(|| Note {
            note: "fresh_start",
            say: say!(
                "Ingest has just started. A consumer that is running may take 30 s to show.",
                "ingest 刚刚启动，正在运行的消费者最多需要 30 秒才会显示。"
            ),
        })
    }

    fn verdicts(&self, trail: &Trail, copies: &[&Trail]) -> Vec<Verdict> {
        let (mut verdicts, mut judged) = (Vec::new(), BTreeSet::new());
        // For a group that handed it back, the latest copy is what counts.
        for copy in copies.iter().rev().chain([&trail]) {
            if let Some(group) = self.owner(copy).filter(|&group| judged.insert(group)) {
                verdicts.push(Verdict { group: Some(group.into()), ..self.judge_copy(copy, group) });
            }
        }
        if self.owner(trail).is_some() || self.group.is_some_and(|group| judged.contains(group)) {
            return verdicts;
        }
        match self.readable(trail) {
            Err(verdict) => verdicts.insert(0, verdict),
            Ok(arrival) => {
                for readers in self
                    .readerships(arrival.queue, self.group)
                    .iter()
                    .filter(|readers| !judged.contains(&*readers.group))
                {
                    let verdict = Case { inquiry: self, trail, arrival, readers }.judge();
                    verdicts.push(Verdict { group: Some(readers.group.clone()), ..verdict });
                }
                verdicts.sort_by(|a, b| a.group.cmp(&b.group));
                verdicts.extend(verdicts.is_empty().then(|| self.no_group(arrival)));
            }
        }
        verdicts
    }

    /// Its place in its queue, or what keeps it from every group.
    fn readable(&self, trail: &Trail) -> Result<Arrival, Verdict> {
        let (sight, state) = (self.sight, &self.sight.state);
        let arrival = match (trail.arrival, trail.ticket) {
            _ if !trail.is_intact => return Err(absent::damaged(sight, trail.position)),
            (Some(arrival), _) => arrival,
            (None, ticket) => {
                return Err(self.judge_parked(trail, ticket.expect("a message is queued or parked")));
            }
        };
        let index = Index { store: sight.log.store(), id: IndexId::Queue(arrival.queue) };
        if state.topics.get(arrival.queue.topic).is_none() {
            Err(self.topic_deleted())
        } else if !state.holds(arrival.queue, arrival.offset) {
            Err(absent::expired(sight))
        } else if arrival.queue.topic != trail.message.queue.topic {
            let say = say!(
                "No producer settled its transaction, so it went to {UNSETTLED_TOPIC}.",
                "没有生产者确认它的事务，消息已转入 {UNSETTLED_TOPIC}。"
            );
            Err(Verdict::new(Kind::TransactionAbandoned, say)
                .mended_by(format!("{} consume -t {UNSETTLED_TOPIC}", sight.duemq)))
        } else if sight.processes.ingest().is_up()
            && arrival.position >= sight.indexed
            && !matches!(index.entry(arrival.offset), Ok(Some(_)))
        {
            let verdict = Verdict::new(
                Kind::NotIndexed,
                say!(
                    "It is released, and consumers see it once the dispatcher has indexed it.",
                    "消息已投放，dispatcher 建立索引后消费者才能看到它。"
                ),
            );
            match sight.process(Role::Dispatcher) {
                dispatcher if dispatcher.is_up() => Err(verdict.mended_by(format!("{} status", sight.duemq))),
                dispatcher => Err(verdict.because(sight.trouble(&dispatcher))),
            }
        } else {
            Ok(arrival)
        }
    }

    fn no_group(&self, arrival: Arrival) -> Verdict {
        let (topic, ingest) = (self.sight.topic_name(arrival.queue.topic), self.sight.processes.ingest());
        let say = say!(
            "It is in its queue, and no group subscribes to {topic}.",
            "消息已在队列中，但没有消费组订阅 {topic}。"
        );
        if ingest.is_up() {
            let advice = say!(
                "Check the consumer's topic, namespace and name server. A broadcasting group shows only while it is online.",
                "请检查消费者的主题、命名空间和 NameServer 地址。广播模式的消费组只有在线时才会显示。"
            );
            Verdict::new(Kind::NoGroup, say.and(advice)).mended_by(format!("{} group list", self.sight.duemq))
        } else {
            let say = say!(
                "It is in its queue, and no group has an offset in {topic}.",
                "消息已在队列中，但没有消费组在 {topic} 上有位点。"
            );
            Verdict::new(Kind::BrokerDown, say).because(self.sight.trouble(ingest))
        }
    }

    fn judge_copy(&self, copy: &Trail, group: &str) -> Verdict {
        let (sight, times) = (self.sight, copy.message.reconsume_times);
        let is_dead = sight.topic_name(copy.message.queue.topic).starts_with(DEAD_LETTER_PREFIX);
        let retry = (times > 0).then(|| {
            say!(
                "The group has failed it, and this is about retry {times}.",
                "消费组处理失败，以下是第 {times} 次重试的情况。"
            )
        });
        let verdict = match self.readable(copy) {
            Err(Verdict { verdict: Kind::Expired, .. }) if is_dead => {
                return Verdict::new(
                    Kind::Purged,
                    say!("It was a dead letter, and has been purged.", "它曾是死信，已被清除。"),
                );
            }
            Ok(arrival) if is_dead => {
                let at = local_time(arrival.time);
                let say = say!(
                    "It has been a dead letter since {at}. Mend the consumer, then replay it.",
                    "消息于 {at} 成为死信。请修复消费者后重放。"
                );
                return Verdict::new(Kind::DeadLettered, say).mended_by(format!(
                    "{} dlq replay -g {} {}",
                    sight.duemq,
                    quoted(group),
                    self.id_of(copy)
                ));
            }
            Err(waiting @ Verdict { verdict: Kind::Waiting | Kind::Rescheduled, .. }) => {
                Verdict { verdict: Kind::InRetry, ..waiting }
            }
            Err(verdict) => verdict,
            Ok(arrival) => {
                let readers = &self.readerships(arrival.queue, Some(group)).remove(0);
                Case { inquiry: self, trail: copy, arrival, readers }.judge()
            }
        };
        Verdict { say: retry.into_iter().rfold(verdict.say, |rest, first| first.and(rest)), ..verdict }
    }
}
